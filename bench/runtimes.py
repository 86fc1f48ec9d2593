"""The runtimes under test: compiling the workloads for each, and running one of them once."""

import json
import math
import os
import re
import shlex
import shutil
import subprocess
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

from rows import ASIDE, OURS

SOURCE = Path(__file__).resolve().parent.parent
WORKLOADS = SOURCE / "tools/bench/workloads"
TIMEOUT_S = 20


class Failure(Exception):
    """A runtime could not be built, or could not run a row."""


@dataclass(frozen=True)
class Job:
    workload: str
    workers: int
    tasks: int
    size: int
    seconds: float
    scratch: Path


@dataclass(frozen=True)
class Sample:
    value: float
    cpu_ns: float = math.nan
    peak_mib: float = math.nan
    tasks: int = 0


def output_of(
    command: list[str], stdin: str = "", env: Optional[dict[str, str]] = None, timeout: int = 600
) -> str:
    try:
        done = subprocess.run(
            command,
            input=stdin,
            capture_output=True,
            errors="replace",
            env={**os.environ, **(env or {})},
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired as late:
        raise Failure(f"did not finish in {timeout} s") from late
    except OSError as error:
        raise Failure(f"{command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        lines = done.stderr.strip().splitlines() or [f"status {done.returncode}"]
        raise Failure(next((line for line in lines if "error" in line), lines[-1]))
    return done.stdout


@dataclass
class Runtime:
    name: str
    version: str
    program: str
    workloads: set[str]
    configs: tuple[str, ...] = ("default",)
    spinning: tuple[str, ...] = ()  # the configurations whose idle workers never sleep
    env: dict[str, str] = field(default_factory=dict)

    def run(self, job: Job, config: str) -> Sample:
        words = (job.workload, job.workers, job.tasks, job.size, job.seconds, TIMEOUT_S, config)
        command = [self.program, *map(str, words), str(job.scratch)]
        text = output_of(command, env=self.env, timeout=TIMEOUT_S + 10)
        value, cpu_ns, peak_mib, tasks = text.rpartition("result")[2].split()
        return Sample(float(value), float(cpu_ns), float(peak_mib), int(tasks))


class Fio(Runtime):
    def run(self, job: Job, config: str) -> Sample:
        jobs = 1 if config == "one-job" else job.workers
        options = f"""--name=read --filename=fio --size=32M --ioengine=io_uring --direct=1
            --rw=randread --norandommap --fixedbufs --registerfiles --gtod_reduce=1 --time_based
            --bs={job.size} --numjobs={jobs} --iodepth={max(1, job.tasks // jobs)} --thread
            --runtime={max(1, round(job.seconds * 1000))}ms --output-format=json"""
        text = output_of([self.program, f"--directory={job.scratch}", *options.split()])
        results = json.loads(text[text.index("{") :])["jobs"]
        cpu_ns = sum((r["usr_cpu"] + r["sys_cpu"]) * r["job_runtime"] * 1e4 for r in results)
        reads = sum(r["read"]["total_ios"] for r in results)
        return Sample(sum(r["read"]["iops"] for r in results), cpu_ns / reads, tasks=job.tasks)


def tool(variable: str, default: str) -> list[str]:
    return shlex.split(os.environ.get(variable) or default)


def macro(header: Path, name: str) -> str:
    found = header.is_file() and re.search(rf'#\s*define {name}\s+"(.*)"', header.read_text())
    return found[1] if found else ""


class Workshop:
    """Compiles the drivers, each as one translation unit at -O2, when they are out of date."""

    def __init__(self, build: Path) -> None:
        self.build = build.resolve()
        self.out = self.build / "bench/drivers"
        self.out.mkdir(parents=True, exist_ok=True)
        self.argobots_lock = threading.Lock()  # two peers share that driver

    def make(self, name: str, command: list[str], inputs: list[Path], stdin: str = "") -> str:
        """`command` lacks only its output, which goes after its "-o"."""
        program = self.out / name
        stamp = self.out / f"{name}.stamp"
        state = repr((command, [(str(path), path.stat().st_mtime_ns) for path in sorted(inputs)]))
        if not (program.exists() and stamp.exists() and stamp.read_text() == state):
            at = command.index("-o") + 1
            output_of([*command[:at], str(program), *command[at:]], stdin)
            stamp.write_text(state)
        return str(program)

    def driver(
        self, name: str, adapter: str, cxx: bool, flags: list[str], inputs: list[Path]
    ) -> Runtime:
        sources = [SOURCE / "bench/driver.c", *sorted(WORKLOADS.glob("*.c"))]
        headers = [*WORKLOADS.glob("*.h"), *(SOURCE / "bench/adapters").glob("*.h")]
        compiler = [*tool("CXX", "c++"), "-std=gnu++17"] if cxx else tool("CC", "cc")
        command = [*compiler, "-O2", "-g", "-DNDEBUG", "-D_GNU_SOURCE", "-pthread"]
        command += [f'-DRT_ADAPTER="{adapter}"', f"-I{SOURCE}/tools/bench"]
        command += [f"-iquote{SOURCE}/bench/adapters", "-o"]
        command += ["-x", "c++" if cxx else "c", "-", "-x", "none", *flags, "-lm"]
        unit = "".join(f'#include "{source}"\n' for source in sources)
        program = self.make(name, command, sources + headers + inputs, unit)
        return Runtime(name, "", program, first_words(program))

    def ours(self, subject: str) -> Runtime:
        libs = self.build / ".libs"
        flags = [f"-I{SOURCE}/include"]
        inputs = list((SOURCE / "include/bthread").glob("*.h"))
        if subject == "static":
            archive = libs / "libbthread-uring.a"
            if not archive.exists():
                raise Failure("the static library has not been built")
            flags += [str(archive), "-luring", "-lnuma"]
            inputs.append(archive)
        else:
            flags += [f"-L{libs}", f"-Wl,-rpath,{libs}", "-lbthread-uring"]
        adapter = "pthread_callers.h" if subject == "pthread-callers" else "runtime_bthread.h"
        name = OURS if subject == "fallback" else subject
        runtime = self.driver(name, adapter, subject == "C++", flags, inputs)
        runtime.name = subject
        runtime.version = macro(self.build / "config.h", "PACKAGE_VERSION")
        runtime.env = {"BTHREAD_IO": "threads"} if subject == "fallback" else {}
        return runtime

    def from_prefix(self, name: str, libraries: str) -> Runtime:
        variable = f"{name.upper()}_PREFIX"
        if not os.environ.get(variable):
            raise Failure(f"set {variable} to where it is installed")
        prefix = Path(os.environ[variable]).expanduser().resolve()
        if not (prefix / "include").is_dir():
            raise Failure(f"{variable}: there is no {prefix}/include")
        flags = [f"-isystem{prefix}/include"]
        for lib in (prefix / "lib", prefix / "lib64"):
            flags += [f"-L{lib}", f"-Wl,-rpath,{lib}"]
        flags += tool(f"{name.upper()}_LIBS", libraries)
        runtime = self.driver(name, f"{name.lower()}.h", True, flags, [*prefix.glob("lib*/lib*")])
        stated = os.environ.get(f"{name.upper()}_VERSION")
        runtime.version = stated or macro(prefix / "include/abt.h", "ABT_VERSION")
        return runtime

    def brpc(self) -> Runtime:
        libraries = "-lbrpc -lgflags -lprotobuf -lleveldb -lssl -lcrypto -lz -ldl"
        runtime = self.from_prefix("brpc", libraries)
        runtime.configs = ("matched", "poller", "default")
        return runtime

    def photon(self) -> Runtime:
        runtime = self.from_prefix("Photon", "-lphoton")
        runtime.configs = ("spread", "local", "epoll")
        return runtime

    def argobots(self) -> Runtime:
        with self.argobots_lock:
            runtime = self.from_prefix("Argobots", "-labt")
        runtime.configs = runtime.spinning = ("deque", "fifo")
        return runtime

    def argobots_placed(self) -> Runtime:
        runtime = self.argobots()
        runtime.name = ASIDE
        runtime.configs = runtime.spinning = ("spread", "local")
        return runtime

    def boost(self) -> Runtime:
        libraries = ["-lboost_fiber", "-lboost_context"]
        runtime = self.driver("Boost", "boost_fiber.h", True, libraries, [])
        probe = "#include <boost/version.hpp>\nBOOST_LIB_VERSION"
        text = output_of([*tool("CXX", "c++"), "-E", "-P", "-x", "c++", "-"], probe)
        runtime.version = text.split()[-1].strip('"').replace("_", ".")
        runtime.configs = ("spin", "suspend")
        runtime.spinning = ("spin",)
        return runtime

    def pthreads(self) -> Runtime:
        runtime = self.driver("pthreads", "pthreads.h", False, [], [])
        runtime.version = os.confstr("CS_GNU_LIBC_VERSION") or ""
        return runtime

    def go(self) -> Runtime:
        go = tool("GO", "go")
        version = output_of([*go, "env", "GOVERSION"]).strip().removeprefix("go")
        sources = sorted((SOURCE / "bench/go").glob("*.go"))
        command = ["env", "CGO_ENABLED=0", *go, "build", "-o", *map(str, sources)]
        program = self.make("Go", command, sources)
        return Runtime("Go", version, program, first_words(program))

    def fio(self) -> Runtime:
        program = shutil.which("fio") or "fio"
        version = output_of([program, "--version"]).strip().removeprefix("fio-")
        return Fio("fio", version, program, {"pread_direct"}, ("one-job", "job-per-worker"))


PEERS = {
    "brpc": Workshop.brpc,
    "Photon": Workshop.photon,
    "Argobots": Workshop.argobots,
    "Boost": Workshop.boost,
    "Go": Workshop.go,
    "pthreads": Workshop.pthreads,
    "fio": Workshop.fio,
    ASIDE: Workshop.argobots_placed,
}


def first_words(program: str) -> set[str]:
    return {line.split()[0] for line in output_of([program]).splitlines()}
