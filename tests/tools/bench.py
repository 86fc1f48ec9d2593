#!/usr/bin/env python3
"""bthread-bench as its users run it. No time is asserted."""

import csv
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

PROGRAM = os.path.join(os.environ.get("top_builddir", "."), "tools/bthread-bench")
CPUS = sorted(os.sched_getaffinity(0))[:2]
TWO_CPUS = "--cpus=" + ",".join(map(str, CPUS))
needs_two_cpus = unittest.skipIf(len(CPUS) < 2, "a steal takes two CPUs")


def bench(*args: str, **env: str) -> "subprocess.CompletedProcess[str]":
    settings = {**os.environ, "BTHREAD_TOPOLOGY": "", **env}
    # ThreadSanitizer would sleep for a second at the end of every row's process.
    settings["TSAN_OPTIONS"] = settings.get("TSAN_OPTIONS", "") + " atexit_sleep_ms=0"
    return subprocess.run(
        [PROGRAM, *args], capture_output=True, text=True, env=settings, timeout=240, check=False
    )


class Case(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory(dir=".")
        self.addCleanup(scratch.cleanup)
        self.dir = Path(scratch.name)
        self.svg = self.dir / "picture.svg"

    def output(self, *args: str, **env: str) -> str:
        done = bench(*args, **env)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout

    def report(self, *args: str, **env: str) -> Any:
        return json.loads(self.output(*args, "--json", **env))

    def picture_text(self) -> str:
        return " ".join(ElementTree.parse(self.svg).getroot().itertext())


class Rows(Case):
    def test_every_scheduling_row_runs(self) -> None:
        listed = self.output("sched", "--help").partition("fresh process):\n")[2]
        names = [line.split()[0] for line in listed.splitlines() if line[2:3].isalpha()]
        report = self.report("sched", "-t1ms", "--tasks=3", "--size=100", "--workers=2")
        self.assertGreater(len(names), 25)
        self.assertEqual([row["row"] for row in report["results"]], names)
        self.assertEqual(report["machine"]["workers"], 2)
        for row in report["results"]:
            self.assertGreaterEqual(row["value"], 0, row)

    def test_io_rows_run_and_leave_no_files(self) -> None:
        rows = ["pread_cached", "append", "write_sync", "echo", "ticker"]
        report = self.report("io", *rows, "-t1ms", "--tasks=2", "--size=8 KiB", f"--dir={self.dir}")
        sizes = [(row["row"], row["size"]) for row in report["results"]]
        self.assertEqual(sizes, [(row, 8192) for row in rows])
        self.assertEqual(list(self.dir.iterdir()), [])

    def test_a_failed_row_is_named_escaped_and_does_not_stop_the_rest(self) -> None:
        missing = str(self.dir / 'a "b", \\<c>&')
        for option in ("--json", "--csv"):
            args = ("append", "echo", "-t1ms", "-n1", f"--dir={missing}", f"--svg={self.svg}")
            done = bench("io", *args, option)
            self.assertEqual(done.returncode, 1)
            self.assertIn("append: ", done.stderr)
            if option == "--json":
                failed, passed = json.loads(done.stdout)["results"]
            else:
                failed, passed = csv.DictReader(done.stdout.splitlines())
            self.assertEqual(failed["error"], f"{missing}: No such file or directory")
            self.assertFalse(failed["value"])
            self.assertGreater(float(passed["value"]), 0)
            self.assertIn("failed", self.picture_text())

    def test_every_format_records_the_machine_and_a_simulation(self) -> None:
        args = ("SCHED", "Spawn-Ext", "-t1ms", "-n2", f"--svg={self.svg}")
        for option in ((), ("--json",), ("--csv",)):
            text = self.output(*args, *option, BTHREAD_TOPOLOGY="0-1023;0-1023")
            for output in (text, self.picture_text()):
                self.assertIn("simulated (0-1023;0-1023)", output)
                self.assertIn(os.uname().release, output)
        self.assertNotIn("simulated", self.output(*args))

    def test_bad_input_names_its_cause(self) -> None:
        for args, cause in (
            ((), "name a command"),
            (("fly",), "'fly'"),
            (("sched", "yeild"), "'yeild'"),
            (("sched", "--workers=0"), "--workers"),
            (("sched", "--seconds=nan"), "--seconds"),
            (("sched", "--json", "--csv"), "not both"),
            (("sched", f"--svg={self.dir}/no/a.svg"), "No such file"),
            (("steal", "--by=socket"), "node or cpu"),
            (("steal", "--working-set=lots"), "--working-set"),
            (("steal", "--cpus=3-1"), "--cpus"),
        ):
            done = bench(*args)
            self.assertEqual((done.returncode, done.stdout), (2, ""), args)
            self.assertIn(cause, done.stderr)

    def test_a_full_disk_is_an_error(self) -> None:
        done = bench("sched", "sem", "-t1ms", "--svg=/dev/full")
        self.assertEqual(done.returncode, 1)
        self.assertIn("No space left", done.stderr)


class Steal(Case):
    def check_matrix(self, report: Any, ids: list[int]) -> None:
        cells = [(r["thief_state"], r["victim"], r["thief"]) for r in report["results"]]
        states = ("spinning", "napping", "parked")
        self.assertEqual(cells, [(s, v, t) for s in states for v in ids for t in ids if v != t])
        self.assertGreater(report["machine"]["timer_overhead_ns"], 0)
        self.assertEqual(report["machine"]["samples_elsewhere"], 0)
        for row in report["results"]:
            self.assertGreater(row["floor_us"], 0)
            times = [row[key] for key in ("p50_us", "p99_us", "p999_us", "max_us")]
            # On a crowded machine a thief may never be caught in some state.
            self.assertEqual(times, sorted(times) if row["samples"] else [None] * 4)

    @needs_two_cpus
    def test_by_cpu(self) -> None:
        report = self.report("steal", "--by=CPU", TWO_CPUS, "-t60ms", f"--svg={self.svg}")
        self.check_matrix(report, CPUS)
        self.assertIn("victim cpu", self.picture_text())

    @needs_two_cpus
    def test_by_simulated_node_with_a_working_set(self) -> None:
        topology = f"{CPUS[0]};{CPUS[1]}"
        args = ("-t60ms", "--working-set=64k", f"--svg={self.svg}")
        report = self.report("steal", *args, BTHREAD_TOPOLOGY=topology)
        self.check_matrix(report, [0, 1])
        self.assertTrue(report["simulated"])
        self.assertIn("simulated", self.picture_text())
        self.assertIn("thief node", self.picture_text())
        for row in report["results"]:
            self.assertGreater(row["local_touch_us"], 0)
            if row["samples"]:
                self.assertLessEqual(row["touch_us"], row["p50_us"])

    def test_one_cpu_is_too_few(self) -> None:
        done = bench("steal", f"--cpus={CPUS[0]}")
        self.assertEqual(done.returncode, 1)
        self.assertIn("two CPUs", done.stderr)


if __name__ == "__main__":
    unittest.main()
