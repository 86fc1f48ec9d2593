#!/usr/bin/env python3
"""Measures kvd, and prints medians of interleaved rounds as Markdown tables.

redis       throughput and p99 beside redis-server with appendfsync always
compaction  p99 with and without a compaction that runs throughout
recovery    start-up time and memory at one and ten million keys

It starts and stops every server itself, on loopback.
Needs redis-benchmark and redis-server (Debian: redis-tools, redis-server).
"""

import argparse
import csv
import os
import re
import resource
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

KEYS = 100_000
COMPACTION_KEYS = 500_000
LOAD_BATCH = 20_000


@dataclass
class Server:
    pid: int
    port: int

    def ask(self, command: str) -> str:
        with socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(f"{command}\r\nQUIT\r\n".encode())
            return connection.makefile().read()

    def info(self, field: str) -> int:
        """One of kvd's counters, summed over its shards."""
        return sum(map(int, re.findall(rf"\b{field}=(\d+)", self.ask("INFO"))))

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def memory_mib(self, field: str) -> float:
        return int(Path(f"/proc/{self.pid}/status").read_text().split(field)[1].split()[1]) / 1024

    def load(self, keys: int, value_size: int) -> None:
        """Sets the keys that redis-benchmark uses."""
        line = b"SET key:%012d " + b"x" * value_size + b"\r\n"
        with socket.create_connection(("127.0.0.1", self.port)) as connection:
            replies = connection.makefile("rb")
            for first in range(0, keys, LOAD_BATCH):
                batch = range(first, min(first + LOAD_BATCH, keys))
                connection.sendall(b"".join(line % key for key in batch))
                if replies.read(5 * len(batch)) != b"+OK\r\n" * len(batch):
                    sys.exit("the server refused a write")


@contextmanager
def running(command: list[str], ready: str, port: int) -> Iterator[Server]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            if not any(ready in line for line in process.stdout):
                sys.exit(f"{command[0]} did not start")
            yield Server(process.pid, port)
        finally:
            process.terminate()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def kvd(args: argparse.Namespace, directory: Path) -> Iterator[Server]:
    port = free_port()
    command = [args.kvd, "--dir", str(directory), "--port", str(port)]
    with running(command, "listening", port) as server:
        yield server


@contextmanager
def redis(directory: Path) -> Iterator[Server]:
    """Snapshots and log rewrites are off: they could only slow it down."""
    port = free_port()
    directory.mkdir()
    command = ["redis-server", "--dir", str(directory), "--port", str(port), "--bind", "127.0.0.1"]
    command += ["--appendonly", "yes", "--appendfsync", "always"]
    command += ["--save", "", "--auto-aof-rewrite-percentage", "0"]
    with running(command, "Ready to accept", port) as server:
        yield server


class Table:
    """Collects samples by row and column."""

    def __init__(self, *headings: str) -> None:
        self.headings = headings
        self.rows: dict[tuple[str, ...], dict[str, list[float]]] = {}

    def add(self, row: tuple[str, ...], samples: dict[str, float]) -> None:
        for column, sample in samples.items():
            self.rows.setdefault(row, defaultdict(list))[column].append(sample)

    def show(self) -> None:
        columns = list(dict.fromkeys(column for row in self.rows.values() for column in row))
        print("|", " | ".join([*self.headings, *columns]), "|")
        print("|" + "---|" * (len(self.headings) + len(columns)))
        for names, row in self.rows.items():
            print("|", " | ".join([*names, *(summary(row[column]) for column in columns)]), "|")


def summary(samples: list[float]) -> str:
    if not samples:
        return ""
    median = statistics.median(samples)
    digits = 2 if 0 < median < 10 else 0
    return f"{median:.{digits}f} ({min(samples):.{digits}f}-{max(samples):.{digits}f})"


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def benchmark(
    args: argparse.Namespace, server: Server, test: str, clients: int, keys: int
) -> dict[str, float]:
    requests = args.requests * args.pipeline
    command = ["redis-benchmark", "--csv", "-h", "127.0.0.1", "-p", str(server.port), "-t", test]
    command += ["-c", str(clients), "-n", str(requests), "-P", str(args.pipeline)]
    command += ["-r", str(keys), "-d", str(args.value_size)]
    server_cpu, client_cpu = server.cpu_seconds(), children_cpu_seconds()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"redis-benchmark failed: {done.stderr}")
    result = next(csv.DictReader(done.stdout[done.stdout.index('"test"') :].splitlines()))
    samples = {
        "k requests/s": float(result["rps"]) / 1000,
        "p99, ms": float(result["p99_latency_ms"]),
    }
    if args.job == "redis":
        samples["server CPU, us"] = (server.cpu_seconds() - server_cpu) / requests * 1e6
        samples["client CPU, us"] = (children_cpu_seconds() - client_cpu) / requests * 1e6
    return samples


def measure_redis(args: argparse.Namespace, scratch: Path) -> Table:
    table = Table("Command", "Clients", "Server")
    with kvd(args, scratch / "kvd") as ours, redis(scratch / "redis") as theirs:
        servers = [("kvd", ours), ("Redis", theirs)]
        for _, server in servers:
            server.load(KEYS, args.value_size)
        for _ in range(args.rounds):
            for test in args.tests:
                for clients in args.clients:
                    for name, server in servers:
                        samples = benchmark(args, server, test, clients, KEYS)
                        table.add((test, str(clients), name), samples)
            servers.reverse()
    return table


def during_compaction(
    args: argparse.Namespace, server: Server, test: str, clients: int
) -> dict[str, float]:
    server.ask("COMPACT")
    before, start = server.info("copied_bytes"), time.monotonic()
    samples = benchmark(args, server, test, clients, COMPACTION_KEYS)
    copied = server.info("copied_bytes") - before
    samples["copied, MB/s"] = copied / (time.monotonic() - start) / 1e6
    if not server.info("compacting"):
        sys.exit("the compaction ended before the benchmark: lower --requests")
    while server.info("compacting"):
        time.sleep(0.05)
    return samples


def measure_compaction(args: argparse.Namespace, scratch: Path) -> Table:
    table = Table("Command", "Clients", "Compaction")
    with kvd(args, scratch / "kvd") as server:
        server.load(COMPACTION_KEYS, args.value_size)
        for _ in range(args.rounds):
            for test in args.tests:
                for clients in args.clients:
                    before = server.info("copied_bytes")
                    samples = benchmark(args, server, test, clients, COMPACTION_KEYS)
                    if server.info("copied_bytes") != before:
                        sys.exit("a compaction began by itself: lower --requests")
                    table.add((test, str(clients), "none"), samples)
                    samples = during_compaction(args, server, test, clients)
                    table.add((test, str(clients), "running"), samples)
    return table


def drop_from_cache(directory: Path) -> None:
    for path in directory.iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure_recovery(args: argparse.Namespace, scratch: Path) -> Table:
    table = Table("Keys")
    for keys in (1_000_000, 10_000_000):
        directory = (args.reuse or scratch) / f"kvd-{keys}"
        if not directory.exists():
            with kvd(args, directory) as server:
                server.load(keys, args.value_size)
        for _ in range(args.rounds):
            drop_from_cache(directory)
            for source in ("from disk, s", "cached, s"):
                start = time.monotonic()
                with kvd(args, directory) as server:
                    samples = {source: time.monotonic() - start}
                    samples["resident, MiB"] = server.memory_mib("VmRSS")
                    samples["peak, MiB"] = server.memory_mib("VmHWM")
                    if server.info("keys") != keys:
                        sys.exit(f"{directory} does not hold {keys} keys")
                table.add((f"{keys:,}",), samples)
    return table


def main() -> None:
    jobs = {"redis": measure_redis, "compaction": measure_compaction, "recovery": measure_recovery}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("job", choices=jobs)
    add("--kvd", default="build/examples/kvd", help="the program (%(default)s)")
    add("--dir", default=".", help="a directory on the disk to measure (%(default)s)")
    add("--reuse", type=Path, help="recovery: keep the data in this directory between runs")
    add("--rounds", type=int, default=5)
    add("--requests", type=int, default=50_000, help="round trips in a round (%(default)s)")
    add("--clients", type=int, nargs="+", default=[50, 500])
    add("--tests", type=str.upper, nargs="+", choices=["SET", "GET"], default=["SET", "GET"])
    add("--pipeline", type=int, default=1)
    add("--value-size", type=int, default=100)
    args = parser.parse_args()

    needed = {"redis": ["redis-benchmark", "redis-server"], "compaction": ["redis-benchmark"]}
    for program in [args.kvd, *needed.get(args.job, [])]:
        if not shutil.which(program):
            parser.error(f"cannot find {program}")
    with tempfile.TemporaryDirectory(prefix="kvd-measure-", dir=args.dir) as scratch:
        jobs[args.job](args, Path(scratch).resolve()).show()


if __name__ == "__main__":
    main()
