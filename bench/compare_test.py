#!/usr/bin/env -S python3 -B
"""The comparison's arithmetic, on made-up samples."""

import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import render
from compare import is_contender, publish
from results import Outcome, Series, headline
from rows import ASIDE, OURS, Row
from runtimes import Failure, Sample


def series(*values: float, config: str = "default") -> Series:
    return Series(config, [Sample(value) for value in values])


def outcome(row: Row, unit: str, ours: float, **peers: float) -> Outcome:
    values = {OURS: ours, **peers}
    return Outcome(row, unit, 0, 2, {name: [series(value)] for name, value in values.items()})


class Comparison(unittest.TestCase):
    def test_ratio_is_against_the_best_peer_whichever_way_the_unit_points(self) -> None:
        time = outcome(Row("a"), "ns", 10, Go=20, brpc=40)
        self.assertEqual((time.best_peer, time.ratio(), time.ratio("brpc")), ("Go", 2, 4))
        rate = outcome(Row("a"), "ops/s", 10, Go=20, brpc=40)
        self.assertEqual((rate.best_peer, rate.ratio()), ("brpc", 0.25))

    def test_a_peer_gets_its_best_working_configuration(self) -> None:
        result = outcome(Row("a"), "ns", 10)
        fast, slow = series(20, 30, 99, config="fast"), series(50, 50, 50, config="slow")
        result.series["brpc"] = [slow, Series("broken", [Sample(1)], "died"), fast]
        self.assertIs(result.best_of("brpc"), fast)
        self.assertEqual(result.ratio(), 3)
        self.assertTrue(is_contender(result, "brpc", fast))
        self.assertFalse(is_contender(result, "brpc", slow))

    def test_verdicts(self) -> None:
        row = Row("a", targets=((2, "Go"), (3, "brpc"), (1, "Photon")), at_most=9)
        holds = [holds for _, holds in outcome(row, "ns", 10, Go=20, brpc=29).verdicts()]
        self.assertEqual(holds, [True, False, None, False])

    def test_the_headline_needs_every_one_of_its_rows(self) -> None:
        rows = [outcome(Row("a", headline=True), "ns", 10, Go=peer) for peer in (5, 80)]
        rows.append(outcome(Row("b"), "ns", 1, Go=1000))
        self.assertAlmostEqual(headline(rows, 2) or 0, 2)
        self.assertIsNone(headline(rows, 3))
        rows[1].series[ASIDE] = [series(20)]
        self.assertAlmostEqual(headline(rows, 2) or 0, 2)
        self.assertAlmostEqual(headline(rows, 2, ASIDE) or 0, 1)

    def test_lost_rows_are_shown(self) -> None:
        lost = [outcome(Row("<lost>", targets=((1, "Go"),)), "ns", 40, Go=10)]
        self.assertIn("0.25x", render.figures_table(lost, ["Go"]))
        self.assertIn("missed", render.targets_table(lost))
        words = list(ElementTree.fromstring(render.chart(lost, "a & b", ["c"])).itertext())
        self.assertLessEqual({"<lost>", "0.25x", "a & b"}, set(words))

    def test_publishing_rewrites_only_its_section(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            page = Path(scratch) / "page.md"
            page.write_text("a\n<!-- x: begin -->\nold\n<!-- x: end -->\nb\n")
            publish(page, "x", "new \\1\n")
            self.assertRaises(Failure, publish, page, "y", "")
            expected = "a\n<!-- x: begin -->\nnew \\1\n<!-- x: end -->\nb\n"
            self.assertEqual(page.read_text(), expected)


if __name__ == "__main__":
    unittest.main()
