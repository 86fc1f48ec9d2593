#!/usr/bin/env python3
"""bthread-info, as users run it."""

import json
import os
import subprocess
import unittest
from typing import Any

BUILD = os.environ["top_builddir"]
INFO = f"{BUILD}/tools/bthread-info"
DENY = f"{BUILD}/tests/support/deny"


def run(*command: str, **settings: str) -> "subprocess.CompletedProcess[str]":
    environment = {k: v for k, v in os.environ.items() if not k.startswith("BTHREAD_")}
    environment.update({f"BTHREAD_{name}": value for name, value in settings.items()})
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=60, check=False
    )


class Info(unittest.TestCase):
    def report(self, *wrapper: str, **settings: str) -> Any:
        result = run(*wrapper, INFO, "--json", **settings)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return json.loads(result.stdout)

    def test_describes_this_machine(self) -> None:
        report = self.report()
        self.assertEqual(report["kernel"], os.uname().release)
        self.assertEqual(report["workers"], report["usable_cpus"])
        self.assertFalse(report["simulated"])
        on_ring = report["features"]["io_uring"]["available"]
        self.assertEqual(report["backend"], "io_uring" if on_ring else "threads")

    def test_follows_the_affinity_mask(self) -> None:
        cpu = str(max(os.sched_getaffinity(0)))
        report = self.report("taskset", "--cpu-list", cpu)
        self.assertEqual((report["workers"], report["allowed_cpus"]), (1, cpu))
        self.assertEqual([node["cpus"] for node in report["nodes"]], [cpu])

    def test_shows_settings_and_says_simulated(self) -> None:
        topology = "0-1023;\t0-1023\n"
        report = self.report(TOPOLOGY=topology, CONCURRENCY="5", STACK_SIZE_SMALL="64kib")
        self.assertTrue(report["simulated"])
        self.assertEqual([node["id"] for node in report["nodes"]], [0, 1])
        self.assertEqual(report["workers"], 5)
        self.assertEqual(report["settings"]["TOPOLOGY"], topology)
        self.assertEqual(report["settings"]["STACK_SIZE_SMALL"], "64K")
        self.assertIn("simulated", run(INFO, TOPOLOGY=topology).stdout)

    def test_says_what_is_denied_and_what_to_do(self) -> None:
        denied = "io_uring,futex2,membarrier,numa"
        for wrapper, error in (((DENY, denied), "EPERM"), ((DENY, "--enosys", denied), "ENOSYS")):
            report = self.report(*wrapper)
            self.assertEqual(report["backend"], "threads")
            for name in ("io_uring", "futex_waitv", "membarrier", "mbind"):
                feature = report["features"][name]
                self.assertFalse(feature["available"], name)
                self.assertIn(error, feature["reason"], name)
                self.assertIn(name, feature["remedy"])
        self.assertRegex(run(DENY, denied, INFO).stdout, r"membarrier +off: denied")

    @unittest.skipIf(os.environ.get("SANITIZER") == "thread", "ThreadSanitizer needs madvise")
    def test_names_the_sysctl_without_guard_markers(self) -> None:
        limit = self.report(DENY, "madvise")["limits"]["vm.max_map_count"]
        advises = "sysctl vm.max_map_count" in limit.get("advice", "")
        self.assertEqual(advises, limit["value"] * 3 // 8 < 1000000)

    def test_fails_when_the_library_would(self) -> None:
        self.assertEqual(run(DENY, "io_uring", INFO, IO="io_uring").returncode, 1)
        result = run(INFO, PIN="socket")
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertRegex(result.stderr, r"\A[^\n]*BTHREAD_PIN[^\n]*node, cpu or none\n\Z")

    def test_usage(self) -> None:
        self.assertIn("--json", run(INFO, "--help").stdout)
        self.assertEqual(run(INFO, "--yaml").returncode, 2)
        self.assertEqual(run(INFO, "extra").returncode, 2)


if __name__ == "__main__":
    unittest.main()
