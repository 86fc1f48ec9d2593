"""The results as Markdown tables and as the chart."""

import math
from html import escape
from typing import Optional

from results import Outcome, Series


def figure(value: float) -> str:
    if abs(value) >= 100_000:
        return f"{value / 1000:,.0f}k"
    return f"{value:,.{(abs(value) < 99.95) + (abs(value) < 9.995)}f}"


def table(lines: list[list[str]], numeric: range) -> str:
    """Padded, so that it also reads well on a terminal."""
    widths = [max(3, *(len(line[i]) for line in lines)) for i in range(len(lines[0]))]
    rule = ["-" * (w - 1) + (":" if i in numeric else "-") for i, w in enumerate(widths)]

    def join(line: list[str]) -> str:
        cells = (f"{c:{'>' if i in numeric else '<'}{widths[i]}}" for i, c in enumerate(line))
        return "| " + " | ".join(cells) + " |\n"

    return "".join(map(join, [lines[0], rule, *lines[1:]]))


def cell(outcome: Outcome, runtime: str) -> str:
    series = outcome.best_of(runtime)
    if series is None:
        return "fails" if outcome.series.get(runtime) else ""
    spread = "" if math.isnan(series.spread) else f" ±{series.spread:.0%}"
    return figure(series.median) + spread


def figures_table(outcomes: list[Outcome], peers: list[str]) -> str:
    lines = [["Row", "Unit", "This library", *peers, "Against the best"]]
    for outcome in outcomes:
        ratio = outcome.ratio()
        cells = [cell(outcome, name) for name in (outcome.row.subject, *peers)]
        against = "" if ratio is None else f"{ratio:.2f}x"
        lines.append([outcome.row.name, outcome.unit, *cells, against])
    return table(lines, range(2, len(lines[0])))


def configuration(outcome: Outcome, runtime: str) -> str:
    series: Optional[Series] = outcome.best_of(runtime)
    return f"{runtime} {series.config}" if series and len(outcome.series[runtime]) > 1 else ""


def targets_table(outcomes: list[Outcome]) -> str:
    words = {True: "met", False: "**missed**", None: "unknown"}
    lines = [["Row", "Target: measured", "Best peer", "Winning configurations"]]
    for outcome in outcomes:
        verdicts = "; ".join(f"{text}, {words[holds]}" for text, holds in outcome.verdicts())
        configs = ", ".join(filter(None, (configuration(outcome, name) for name in outcome.series)))
        lines.append([outcome.row.name, verdicts, outcome.best_peer or "", configs])
    return table(lines, range(0))


def failures(outcomes: list[Outcome]) -> str:
    return "".join(
        f"- {outcome.row.name}, {name}: {series[0].error}\n"
        for outcome in outcomes
        for name, series in outcome.series.items()
        if series and outcome.best_of(name) is None
    )


def chart(outcomes: list[Outcome], title: str, subtitles: list[str]) -> str:
    """A bar for each row, on a logarithmic axis: right of 1x where this library wins."""
    rows = [(outcome, ratio) for outcome in outcomes if (ratio := outcome.ratio()) is not None]
    low = min(-1, *(math.floor(math.log2(ratio) - 0.25) for _, ratio in rows))
    high = max(2, *(math.ceil(math.log2(ratio) + 0.25) for _, ratio in rows))
    left, right, top, step, width = 190, 610, 104, 22, 880
    bottom = top + step * len(rows)

    def x_of(ratio: float) -> float:
        return left + (right - left) * (math.log2(ratio) - low) / (high - low)

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 46}"'
        f' viewBox="0 0 {width} {bottom + 46}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(20, 28, title, 'font-size="16" font-weight="bold"'),
        *(text(20, 48 + 17 * i, line, 'fill="#555"') for i, line in enumerate(subtitles)),
        text(right + 30, top - 8, "This library, and the best peer", 'fill="#555"'),
        text(
            20,
            bottom + 28,
            "Times as good as the best peer of the row, logarithmic."
            " Dark: the rows of the mean. Orange: a peer wins.",
            'fill="#555"',
        ),
    ]
    for power in range(low, high + 1):
        x, colour = x_of(2.0**power), "#333" if power == 0 else "#ddd"
        parts.append(f'<path d="M{x:.0f} {top - 4}V{bottom + 4}" stroke="{colour}"/>')
        label = f"{2**power}x" if power >= 0 else f"1/{2**-power}"
        parts.append(text(x, top - 8, label, 'text-anchor="middle" fill="#555"'))
    for index, (outcome, ratio) in enumerate(rows):
        y = top + step * index
        start, end = sorted((x_of(1), x_of(ratio)))
        colour = "#e08a2e" if ratio < 1 else "#1d5591" if outcome.row.headline else "#86b2dd"
        weight = 'font-weight="bold"' if outcome.row.headline else ""
        peer = outcome.best_peer or ""
        ours, theirs = (cell(outcome, name).split()[0] for name in (outcome.row.subject, peer))
        parts += [
            text(left - 12, y + 15, outcome.row.name, f'text-anchor="end" {weight}'),
            f'<rect x="{start:.1f}" y="{y + 3}" width="{end - start:.1f}" height="16"'
            f' fill="{colour}"/>',
            text(end + 5, y + 15, f"{ratio:.2f}x"),
            text(right + 30, y + 15, f"{ours} {outcome.unit}; {peer} {theirs}"),
        ]
    return "\n".join([*parts, "</svg>\n"])
