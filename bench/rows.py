"""What is measured: the rows of the comparison with their targets, and the corners."""

from dataclasses import dataclass
from typing import Optional

OURS = "bthread-uring"
BEST = "the best"
# Shown beside the peers, with a mean of its own: the targets are set against Argobots that steals.
ASIDE = "Argobots-placed"


@dataclass(frozen=True)
class Row:
    workload: str
    tasks: Optional[int] = None  # None: the workload's default
    size: Optional[int] = None
    workers: Optional[int] = None
    subject: str = OURS  # which build of this library
    headline: bool = False
    targets: tuple[tuple[float, str], ...] = ()  # so many times as fast as that peer
    at_most: Optional[float] = None  # in the row's unit, on two workers
    peak_mib: Optional[float] = None
    cpu_ns: Optional[float] = None
    cpu_of: Optional[str] = None  # no more CPU an operation than this peer
    idle: bool = False  # about an idle runtime, so workers that never sleep do not count
    once: bool = False  # a size, which does not vary from run to run
    without: tuple[str, ...] = ()  # peers that cannot hold this many tasks

    @property
    def name(self) -> str:
        settings = {"tasks": self.tasks, "size": self.size, "workers": self.workers}
        words = [f"{key}={value}" for key, value in settings.items() if value is not None]
        return " ".join([self.workload, *words, *([] if self.subject == OURS else [self.subject])])


COMPARISON = [
    Row("yield", headline=True, targets=((1, "Photon"), (3, "Argobots"))),
    Row("spawn", headline=True, targets=((2, "Photon"),)),
    Row("urgent", headline=True, targets=((2, "Photon"),)),
    Row("spawn_ext", headline=True, targets=((3, "brpc"),)),
    Row("tree", headline=True, targets=((2, "Argobots"),), peak_mib=16, without=("pthreads",)),
    Row("pingpong", headline=True, targets=((4, "Photon"),)),
    Row("queue", headline=True, targets=((3, "Go"),)),
    Row("timer", headline=True, targets=((3, "brpc"),)),
    Row("mutex", targets=((1.3, "brpc"),)),
    Row("scatter", at_most=540 * 1.06),
    Row("sleep_one", targets=((2, "pthreads"),), cpu_ns=50_000, idle=True),
    Row("sleep_many", targets=((1.2, BEST),), without=("pthreads",)),
    Row("wake_ext", targets=((1 / 1.1, "pthreads"),), idle=True),
    Row("pread_cached", tasks=1, targets=((0.9, "pthreads"),)),
    Row("pread_cached", tasks=64, targets=((0.9, "pthreads"),)),
    Row("append", tasks=1, targets=((0.8, "pthreads"),)),
    Row("append", tasks=64, targets=((0.8, "pthreads"),)),
    Row("pread_direct", targets=((1, "fio"),), cpu_of="fio"),
    Row("echo", targets=((1.1, "Photon"), (2, "brpc"))),
    Row("parked", at_most=4.6, once=True),
    Row("rwlock"),
    Row("keys"),
    Row("execq"),
    Row("butex_waitv"),
]

HEADLINE_TARGET = 2.5

KIB = 1024
MIB = 1024 * KIB
TOO_MANY = ("brpc", "pthreads")

CORNERS = [
    *(
        Row(workload, workers=workers, without=("pthreads",))
        for workload in ("yield", "spawn", "spawn_ext", "tree", "pingpong", "queue", "mutex")
        for workers in (1, 8, 64)
    ),
    Row("yield", tasks=2),
    Row("yield", tasks=10_000, without=("pthreads",)),
    Row("yield", tasks=200_000, without=TOO_MANY),
    Row("spawn", tasks=2),
    Row("spawn", tasks=1_000_000, without=("pthreads",)),
    Row("spawn_ext", tasks=1),
    *(Row("spawn", tasks=100, size=ns) for ns in (1_000, 10_000, 1_000_000)),
    Row("deep"),
    Row("pingpong_timed"),
    Row("queue_timed"),
    Row("queue", tasks=1),
    Row("queue", tasks=500),
    *(Row("mutex", tasks=tasks) for tasks in (1, 2, 1000)),
    *(Row("mutex", size=ns) for ns in (200, 5_000)),
    Row("rwlock", tasks=1),
    *(Row("rwlock", size=every) for every in (0, 2)),
    Row("broadcast", tasks=10),
    Row("broadcast", tasks=10_000, without=("pthreads",)),
    Row("timer", tasks=64),
    *(Row("timers", size=pending) for pending in (1_000, 1_000_000)),
    Row("sleep_many", tasks=100),
    Row("sleep_many", tasks=200_000, without=TOO_MANY),
    *(Row(call) for call in ("keys_fresh", "sem", "signal", "trylock", "self", "once")),
    *(Row(call) for call in ("id", "stop", "butex", "countdown", "barrier", "pool", "blocking")),
    *(Row("execq", tasks=tasks) for tasks in (1, 64)),
    Row("butex_waitv", size=128),
    *(Row("pread_cached", tasks=8, size=size) for size in (512, 64 * KIB, 4 * MIB)),
    *(Row("pread_direct", tasks=8, size=size) for size in (512, 4 * MIB)),
    Row("pread_direct", tasks=1),
    Row("echo", tasks=1),
    Row("echo", size=64 * KIB),
    # Both ends are in one process: this fits a limit of 20,000 descriptors.
    Row("echo", tasks=9_900, without=("pthreads",)),
    Row("mixed"),
    *(Row(wait) for wait in ("unlucky", "unlucky_lock", "sleep_busy")),
    *(Row(f"{hog}_{wait}") for hog in ("stuck", "blocked") for wait in ("sleep", "read")),
    # 1% and 10% of two CPUs.
    *(Row("load", size=rate, idle=True) for rate in (400, 4_000)),
    *(
        Row(call, subject="fallback")
        for call in ("sleep_one", "pread_cached", "pread_direct", "echo")
    ),
    *(Row(call, subject="C++") for call in ("yield", "spawn", "pingpong", "execq")),
    *(Row(call, subject="static") for call in ("yield", "spawn", "pingpong")),
    *(
        Row(call, tasks=tasks, subject="pthread-callers", without=("brpc", "Go"))
        for call, tasks in (
            ("pingpong", None),
            ("queue", None),
            ("mutex", 1),
            ("mutex", 8),
            ("rwlock", 8),
            ("broadcast", 10),
            ("barrier", 8),
            ("keys", None),
            ("sem", None),
            ("sleep_one", None),
            ("pread_cached", 1),
            ("echo", 1),
        )
    ),
]

CORNER_PEERS = ("brpc", "pthreads", "Go")
