#!/usr/bin/env -S python3 -B
"""Runs the workloads on this library and its peers, interleaved, and prints the comparison.

A run of all the rows also rewrites its section of docs/performance.md, and the chart. brpc,
PhotonLibOS and Argobots join when BRPC_PREFIX, PHOTON_PREFIX or ARGOBOTS_PREFIX says where they
are installed; GO names the Go command.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Optional

import render
from results import Outcome, Series, headline
from rows import ASIDE, COMPARISON, CORNER_PEERS, CORNERS, HEADLINE_TARGET, OURS, Row
from runtimes import PEERS, SOURCE, Failure, Job, Runtime, Workshop, output_of

# After the first round, a peer goes on only with the configurations this close to its best.
CONTENDER_MARGIN = 1.25


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help="only these workloads, or builds")
    parser.add_argument("--wide", action="store_true", help="the corners instead")
    parser.add_argument("--build", type=Path, default=Path(), help="the library's build directory")
    parser.add_argument("--peers", help="only these, separated by commas")
    parser.add_argument("--rounds", type=int, help="default: 5, and 3 for the corners")
    parser.add_argument("--seconds", type=float, default=0.1, help="of each timing")
    parser.add_argument("--workers", type=int, default=2, help="and CPUs; default: 2")
    parser.add_argument("--docs", type=Path, default=SOURCE / "docs", help="where to publish")
    options = parser.parse_args()
    if options.rounds is None:
        options.rounds = 3 if options.wide else 5
    if options.rounds < 1 or options.workers < 1 or not 0 < options.seconds <= 5:
        parser.error("--rounds and --workers must be positive, and --seconds from 0 to 5")

    def plain(name: str) -> str:
        return name.strip().lower().replace("-", "_")

    def pick(typed: list[str], known: set[str], what: str) -> set[str]:
        names = {plain(name) for text in typed for name in text.split(",") if name.strip()}
        for name in names - set(map(plain, known)):
            parser.error(f"there is no {what} '{name}'; choose from {', '.join(sorted(known))}")
        return {name for name in known if plain(name) in names}

    table = CORNERS if options.wide else COMPARISON
    named = pick(options.rows, {n for row in table for n in (row.workload, row.subject)}, "row")
    options.partial = bool(named) or options.peers is not None
    options.rows = [row for row in table if not named or named & {row.workload, row.subject}]
    peers = CORNER_PEERS if options.wide else tuple(PEERS)
    wanted = set(peers) if options.peers is None else pick([options.peers], set(peers), "peer")
    options.peers = [name for name in peers if name in wanted]
    return options


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def build_runtimes(options: argparse.Namespace) -> dict[str, Runtime]:
    workshop = Workshop(options.build)
    subjects = dict.fromkeys([OURS, *(row.subject for row in options.rows)])
    runtimes = {subject: workshop.ours(subject) for subject in subjects}

    def build_peer(name: str) -> Optional[Runtime]:
        try:
            return PEERS[name](workshop)
        except Failure as failure:
            note(f"leaving out {name}: {failure}")
            return None

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        runtimes.update({peer.name: peer for peer in pool.map(build_peer, options.peers) if peer})
    return runtimes


def measure(
    row: Row, runtimes: dict[str, Runtime], options: argparse.Namespace, scratch: Path
) -> Outcome:
    listing = (line.split() for line in output_of([runtimes[OURS].program]).splitlines())
    _, unit, tasks, size = next(words for words in listing if words[0] == row.workload)
    job = Job(
        row.workload,
        row.workers or options.workers,
        int(tasks) if row.tasks is None else row.tasks,
        int(size) if row.size is None else row.size,
        options.seconds,
        scratch,
    )
    outcome = Outcome(row, unit, job.tasks, job.workers)
    for name in (row.subject, *options.peers):
        runtime = runtimes.get(name)
        if runtime and row.workload in runtime.workloads and name not in row.without:
            configs = [c for c in runtime.configs if not (row.idle and c in runtime.spinning)]
            outcome.series[name] = [Series(config) for config in configs[: 1 if row.once else None]]

    entrants = [(name, series) for name, every in outcome.series.items() for series in every]
    for _ in range(1 if row.once else options.rounds):
        for name, series in entrants:
            try:
                series.samples.append(runtimes[name].run(job, series.config))
            except Failure as failure:
                series.error = str(failure)
        entrants = [entrant for entrant in entrants if is_contender(outcome, *entrant)]
        entrants = entrants[1:] + entrants[:1]  # nobody always runs first
    return outcome


def is_contender(outcome: Outcome, name: str, series: Series) -> bool:
    best = outcome.best_of(name)
    if series.error or best is None:
        return False
    return outcome.cost(series) <= CONTENDER_MARGIN * outcome.cost(best)


def describe_machine(build: Path, workers: int) -> str:
    command = [str(build / "tools/bthread-bench"), "sched", "sem", "--seconds=1ms", "--json"]
    facts = json.loads(output_of([*command, f"--workers={workers}"]))["machine"]
    simulated = "" if facts["topology"] == "real" else " (simulated)"
    return (
        f"{facts['cpu']}, {facts['cpus']} CPUs, {facts['nodes']} NUMA node(s){simulated},"
        f" {facts['kernel']}, {facts['backend']}, {facts['date'][:10]}"
    )


def latencies(build: Path, workers: int) -> str:
    """bthread-bench's own tables of delays, each under its command."""
    stuck = "stuck_sleep stuck_read blocked_sleep blocked_read"
    blocks = []
    for arguments in ("steal --seconds 5", f"sched {stuck} --seconds 2 --workers {workers}"):
        text = output_of([str(build / "tools/bthread-bench"), *arguments.split()])
        table = text.partition("\n\n")[2]
        blocks.append(f"```\n$ bthread-bench {arguments}\n{table}```\n")
    return "\n".join(blocks)


def publish(page: Path, section: str, text: str) -> None:
    pattern = re.compile(rf"(<!-- {section}: begin -->\n).*(<!-- {section}: end -->)", re.DOTALL)
    updated, found = pattern.subn(lambda match: match[1] + text + match[2], page.read_text())
    if not found:
        raise Failure(f"{page} has no '{section}' section to rewrite")
    page.write_text(updated)
    note(f"updated {page}")


def report(
    outcomes: list[Outcome], runtimes: dict[str, Runtime], options: argparse.Namespace
) -> None:
    peers = [name for name in options.peers if name in runtimes]
    machine = describe_machine(options.build, options.workers)
    versioned = [name for name in (OURS, *peers) if name != ASIDE]
    versions = ", ".join(f"{name} {runtimes[name].version}".strip() for name in versioned)
    headline_rows = sum(row.headline for row in COMPARISON)
    mean = headline(outcomes, headline_rows)
    aside = ""
    paragraphs = [
        f"Measured on {machine}.\n{options.workers} workers; medians of {options.rounds}.\n"
        f"Versions: {versions}.\n",
        render.figures_table(outcomes, peers),
        render.failures(outcomes),
        "" if options.wide else render.targets_table(outcomes),
    ]
    title = "Against the best peer of each row"
    if mean is not None:
        title = f"{mean:.2f}x the best peer of each row, over the eight scheduling rows"
        verdict = "met" if mean >= HEADLINE_TARGET else "missed"
        target = f"target {HEADLINE_TARGET}x, {verdict}"
        paragraphs.insert(0, f"**Geometric mean: {title}** ({target}).\n")
        if ASIDE in peers:
            wider = headline(outcomes, headline_rows, ASIDE)
            aside = f"It is {wider:.2f}x if Argobots may also give up stealing ({ASIDE})."
            paragraphs[0] += aside + "\n"
    text = "\n".join(filter(None, paragraphs))
    print(text, end="")
    if options.partial:
        return
    page = options.docs / "performance.md"
    publish(page, "corners" if options.wide else "comparison", text)
    if options.wide and options.workers > 1:
        publish(page, "delays", latencies(options.build, options.workers))
    if not options.wide and any(outcome.ratio() for outcome in outcomes):
        chart = render.chart(outcomes, title, [aside, machine])
        (options.docs / "performance.svg").write_text(chart)


def main() -> int:
    options = parse_arguments()
    try:
        runtimes = build_runtimes(options)
        # Threads that nobody counts, such as Go's and pthreads, get no more CPUs than the workers.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.workers])
        outcomes = []
        with tempfile.TemporaryDirectory(dir=options.build / "bench") as scratch:
            for number, row in enumerate(options.rows, 1):
                note(f"{number} of {len(options.rows)}: {row.name}")
                outcomes.append(measure(row, runtimes, options, Path(scratch)))
        report(outcomes, runtimes, options)
    except (Failure, OSError) as failure:
        note(f"compare.py: {failure}")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0 if all(outcome.ours for outcome in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
