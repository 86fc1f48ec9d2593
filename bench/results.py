"""Medians, ratios and verdicts."""

import math
import statistics
from dataclasses import dataclass, field
from typing import Optional

from rows import ASIDE, BEST, Row
from runtimes import Sample


@dataclass
class Series:
    """One runtime's samples of one row, in one configuration."""

    config: str
    samples: list[Sample] = field(default_factory=list)
    error: str = ""

    @property
    def median(self) -> float:
        return statistics.median(sample.value for sample in self.samples)

    @property
    def cpu_ns(self) -> float:
        return statistics.median(sample.cpu_ns for sample in self.samples)

    @property
    def spread(self) -> float:
        """Half of the distance between the quartiles, as a share of the median."""
        if len(self.samples) < 2 or self.median == 0:
            return math.nan
        values = [sample.value for sample in self.samples]
        low, _, high = statistics.quantiles(values, method="inclusive")
        return (high - low) / 2 / abs(self.median)


@dataclass
class Outcome:
    row: Row
    unit: str
    tasks: int
    workers: int
    series: dict[str, list[Series]] = field(default_factory=dict)  # by runtime

    def cost(self, series: Series) -> float:
        """Lower is better, whatever the unit."""
        median = max(series.median, 1e-9)
        return 1 / median if self.unit.endswith("/s") else median

    def best_of(self, runtime: str) -> Optional[Series]:
        """Its best configuration, of those that were kept to the end."""
        working = [series for series in self.series.get(runtime, []) if not series.error]
        rounds = max((len(series.samples) for series in working), default=0)
        kept = [series for series in working if rounds and len(series.samples) == rounds]
        return min(kept, key=self.cost) if kept else None

    @property
    def ours(self) -> Optional[Series]:
        return self.best_of(self.row.subject)

    @property
    def best_peer(self) -> Optional[str]:
        peers = {n: self.best_of(n) for n in self.series if n not in (self.row.subject, ASIDE)}
        costs = {name: self.cost(series) for name, series in peers.items() if series}
        return min(costs, key=lambda name: costs[name]) if costs else None

    def ratio(self, peer: str = BEST) -> Optional[float]:
        """How many times as fast as that peer this library is."""
        theirs = self.best_of((self.best_peer or "") if peer == BEST else peer)
        return self.cost(theirs) / self.cost(self.ours) if theirs and self.ours else None

    def verdicts(self) -> list[tuple[str, Optional[bool]]]:
        """Each target with what was measured, and whether it holds (None: not known)."""
        row, ours = self.row, self.ours
        if not ours:
            return [("runs", False)]
        found: list[tuple[str, Optional[bool]]] = []
        for factor, peer in row.targets:
            ratio = self.ratio(peer)
            measured = "not run" if ratio is None else f"{ratio:.2f}x"
            holds = None if ratio is None else ratio >= factor
            found.append((f"{factor:.2g}x {peer}: {measured}", holds))
        if row.at_most is not None and self.workers == 2:
            complete = ours.samples[0].tasks == self.tasks
            found.append((f"at most {row.at_most:.3g}", complete and ours.median <= row.at_most))
        if row.peak_mib is not None:
            peak = max(sample.peak_mib for sample in ours.samples)
            found.append((f"under {row.peak_mib:g} MiB: {peak:.1f}", peak < row.peak_mib))
        if row.cpu_ns is not None:
            text = f"CPU under {row.cpu_ns / 1e3:g} us: {ours.cpu_ns / 1e3:.1f}"
            found.append((text, ours.cpu_ns < row.cpu_ns))
        if row.cpu_of and (theirs := self.best_of(row.cpu_of)):
            text = f"{row.cpu_of}'s CPU, {theirs.cpu_ns / 1e3:.1f} us: {ours.cpu_ns / 1e3:.1f}"
            found.append((text, ours.cpu_ns <= theirs.cpu_ns))
        return found


def headline(outcomes: list[Outcome], row_count: int, also: str = BEST) -> Optional[float]:
    """The geometric mean against the best of each row's peers and `also`, if every row has one."""
    ratios = [(each.ratio(), each.ratio(also)) for each in outcomes if each.row.headline]
    known = [min(best, other or best) for best, other in ratios if best is not None]
    return statistics.geometric_mean(known) if known and len(known) == row_count else None
