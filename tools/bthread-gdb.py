"""gdb commands for bthread-uring, for live processes and core files.

Load with `source bthread-gdb.py`, then see `help bthread` and `help info bthreads`.
They read the library's own debug information, and never write to the process.
"""

import os
import struct
from dataclasses import dataclass
from typing import Any, BinaryIO, Dict, Iterator, List, Optional, Tuple

import gdb
import gdb.unwinder

CONTEXT_UNSTARTED = 1
TASK_LIVE = 1
WORD = 8
RED_ZONE = 128

# A suspended context, as lib/arch saves it: registers by word, and its size in words.
X86_64 = {"r15": 1, "r14": 2, "r13": 3, "r12": 4, "rbx": 5, "rbp": 6, "rip": 7}
AARCH64 = {**{f"x{number}": number - 9 for number in range(19, 31)}, "pc": 21}
LAYOUTS = {"i386:x86-64": (X86_64, "rsp", 8), "aarch64": (AARCH64, "sp", 22)}


def library_value(name: str) -> Any:
    symbol = gdb.lookup_global_symbol(name) or gdb.lookup_static_symbol(name)
    if symbol is None:
        raise gdb.GdbError("bthread-uring is not loaded, or has no debug information")
    return symbol.value()


def read_memory(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size))


def enum_word(enum_member: str, value: int) -> str:
    """The name of a value in the enum that has the given member, without its prefix."""
    name = str(gdb.Value(value).cast(library_value(enum_member).type))
    return name.partition("_")[2].lower() or name


@dataclass
class Bthread:
    id: int
    task: Any

    @property
    def name(self) -> str:
        field = self.task["name"]
        text = read_memory(int(field.address), field.type.sizeof).partition(b"\0")[0]
        return "".join(c if c.isprintable() else "?" for c in text.decode(errors="replace"))

    @property
    def context(self) -> int:
        return int(self.task["context"]["stack_pointer"])

    @property
    def node(self) -> str:
        if self.context == CONTEXT_UNSTARTED:
            return "-"
        index = self.task["worker"]["group"]["node"]
        return str(library_value("btu_runtime")["topology"]["nodes"][index]["id"])

    @property
    def state(self) -> str:
        reason = int(self.task["wait_reason"])
        if self.context == CONTEXT_UNSTARTED:
            return "unstarted"
        # The reason outlives the wait. A bthread without a stack waits by blocking its thread.
        if reason and (self.context or int(self.task["thread_word"])):
            return "waiting: " + enum_word("WAIT_REASONS", reason)
        return "ready" if self.context else "running"

    def thread(self) -> Any:
        """The OS thread of a bthread that is on a CPU."""
        thread_id = int(self.task["worker"]["thread_id"])
        for thread in gdb.selected_inferior().threads():
            if thread.ptid[1] == thread_id:
                return thread
        raise gdb.GdbError(f"gdb does not know thread {thread_id}, which runs bthread {self.id}")

    def title(self) -> str:
        return f'bthread {self.id} "{self.name}" (node {self.node}, {self.state})'


def live_bthreads() -> Iterator[Bthread]:
    pool = library_value("btu_task_pool")
    # By way of a field, since the program may have a `struct task` of its own.
    worker_type = library_value("btu_runtime")["workers"].type.target().target()
    task_pointer = worker_type["current"].type
    size, first = int(pool["size"]), int(pool["first_position"])
    for number in range(int(pool["slab_count"])):
        start = int(pool["slabs"][number])
        slab = read_memory(start, int(pool["slab_mask"]) + 1)
        for position in range(first, first + int(pool["capacity"])):
            flags, version = struct.unpack_from("<II", slab, position * size)
            if flags & TASK_LIVE:
                slot = number << int(pool["position_bits"]) | position
                task = gdb.Value(start + position * size).cast(task_pointer).dereference()
                yield Bthread(version << 32 | slot, task)


def find_bthreads(key: str) -> List[Bthread]:
    found = [b for b in live_bthreads() if key in ("all", str(b.id), hex(b.id)) or key == b.name]
    if not found:
        raise gdb.GdbError(f"no live bthread has the id or name '{key}': see 'info bthreads'")
    return found


@dataclass
class FrameId:
    sp: Any
    pc: Any


class Splice(gdb.unwinder.Unwinder):  # type: ignore[misc]
    """Makes a suspended bthread the caller of a thread's innermost frame.

    Setting registers would be simpler, but is impossible in a core and risky in a live process.
    """

    def __init__(self) -> None:
        super().__init__("bthread")
        self.innermost: Optional[Tuple[int, int]] = None
        self.context = 0
        self.registers: Dict[str, int] = {}

    def __call__(self, frame: Any) -> Any:
        if self.innermost is None:
            return None
        sp, pc = frame.read_register("sp"), frame.read_register("pc")
        if (int(sp), int(pc)) != self.innermost:
            return None
        # gdb stops at a caller whose frame lies below its callee's, so claim to be on that stack.
        caller = frame.create_unwind_info(FrameId(gdb.Value(self.context).cast(sp.type), pc))
        for name, value in self.registers.items():
            caller.add_saved_register(name, gdb.Value(value).cast(frame.read_register(name).type))
        return caller

    def attach(self, context: int) -> Any:
        """Returns the bthread's innermost frame."""
        self.detach()
        frame = gdb.newest_frame()
        saved, stack_pointer, size = LAYOUTS[frame.architecture().name()]
        words = struct.unpack(f"<{size}Q", read_memory(context, size * WORD))
        self.context = context
        self.registers = {name: words[index] for name, index in saved.items()}
        self.registers[stack_pointer] = context + size * WORD
        self.innermost = (int(frame.read_register("sp")), int(frame.read_register("pc")))
        gdb.invalidate_cached_frames()
        frame = gdb.newest_frame()
        while frame.type() == gdb.INLINE_FRAME:
            frame = frame.older()
        return frame.older()

    def detach(self, _event: Any = None) -> None:
        if self.innermost is not None:
            self.innermost = None
            gdb.invalidate_cached_frames()


SPLICE = Splice()


def select(bthread: Bthread) -> None:
    SPLICE.detach()
    if bthread.context == CONTEXT_UNSTARTED:
        raise gdb.GdbError("it has not started, so it has no frames")
    if bthread.context:
        SPLICE.attach(bthread.context).select()
    else:
        bthread.thread().switch()
        gdb.newest_frame().select()


def print_backtrace(options: str) -> None:
    """From the selected frame outwards."""
    depth, frame = 0, gdb.selected_frame()
    while frame is not None:
        depth, frame = depth + 1, frame.older()
    gdb.execute(f"backtrace {options} -- -{depth}")


def core_segments(core: BinaryIO) -> List[Tuple[int, int, int]]:
    """The address, size and file offset of each part of memory in an ELF64 core."""
    table, entry_size, count = struct.unpack("<32xQ14xHH", core.read(58))
    core.seek(table)
    headers = [struct.unpack_from("<I4xQQ8xQ", core.read(entry_size)) for _ in range(count)]
    return [(address, size, offset) for kind, offset, address, size in headers if kind == 1]


def write_stacks(core: BinaryIO) -> None:
    segments = core_segments(core)
    for bthread in live_bthreads():
        stack = bthread.task["stack"]
        if bthread.context == CONTEXT_UNSTARTED or not stack:
            continue
        start = max(bthread.context - RED_ZONE, int(stack["base"]))
        end = int(stack + 1)
        for address, size, offset in segments:
            if address <= start and end <= address + size:
                core.seek(offset + start - address)
                core.write(read_memory(start, end - start))


class InfoBthreads(gdb.Command):  # type: ignore[misc]
    """List the live bthreads: id, name, node, and state or wait reason.
Usage: info bthreads"""

    def __init__(self) -> None:
        super().__init__("info bthreads", gdb.COMMAND_STATUS)

    def invoke(self, _argument: str, _from_tty: bool) -> None:
        row = "{:<20} {:<20} {:<4} {}\n"
        bthreads = list(live_bthreads())
        if not bthreads:
            gdb.write("No bthreads.\n")
            return
        gdb.write(row.format("Id", "Name", "Node", "State"))
        for it in bthreads:
            gdb.write(row.format(it.id, it.name or "-", it.node, it.state))


class BthreadPrefix(gdb.Command):  # type: ignore[misc]
    """Look into bthreads. 'info bthreads' lists them."""

    def __init__(self) -> None:
        super().__init__("bthread", gdb.COMMAND_STACK, gdb.COMPLETE_NONE, True)

    def invoke(self, _argument: str, _from_tty: bool) -> None:
        gdb.execute("help bthread")


class BthreadBacktrace(gdb.Command):  # type: ignore[misc]
    """Print the backtraces of bthreads, parked or running.
Usage: bthread backtrace [-full] [ID | NAME | all]"""

    def __init__(self) -> None:
        super().__init__("bthread backtrace", gdb.COMMAND_STACK)

    def invoke(self, argument: str, _from_tty: bool) -> None:
        words = gdb.string_to_argv(argument)
        key = " ".join(word for word in words if word != "-full") or "all"
        thread = gdb.selected_thread()
        for bthread in find_bthreads(key):
            gdb.write(f"\n{bthread.title()}:\n")
            try:
                select(bthread)
                print_backtrace("-full" if "-full" in words else "")
            except (gdb.GdbError, gdb.error) as error:
                gdb.write(f"{error}\n")
            finally:
                SPLICE.detach()
                thread.switch()


class BthreadSelect(gdb.Command):  # type: ignore[misc]
    """Select a bthread's frames, for 'up', 'print' and 'info locals'.
Usage: bthread select [ID | NAME]
Without an argument, or when the program continues, the thread's own frames come back."""

    def __init__(self) -> None:
        super().__init__("bthread select", gdb.COMMAND_STACK)

    def invoke(self, argument: str, _from_tty: bool) -> None:
        SPLICE.detach()
        if argument.strip():
            bthread = find_bthreads(" ".join(gdb.string_to_argv(argument)))[0]
            gdb.write(f"{bthread.title()}:\n")
            select(bthread)
        gdb.execute("frame")


class BthreadGcore(gdb.Command):  # type: ignore[misc]
    """Save a core file that has the bthreads' stacks.
Usage: bthread gcore FILE
Plain 'gcore' gives up on a mapping at its first guard page, which from Linux 6.13 loses them."""

    def __init__(self) -> None:
        super().__init__("bthread gcore", gdb.COMMAND_FILES, gdb.COMPLETE_FILENAME)

    def invoke(self, argument: str, _from_tty: bool) -> None:
        words = gdb.string_to_argv(argument)
        if len(words) != 1:
            raise gdb.GdbError("usage: bthread gcore FILE")
        SPLICE.detach()
        path = os.path.expanduser(words[0])
        gdb.execute(f"gcore {path}")
        with open(path, "r+b") as core:
            write_stacks(core)


gdb.unwinder.register_unwinder(None, SPLICE, replace=True)
gdb.events.cont.connect(SPLICE.detach)
InfoBthreads()
BthreadPrefix()
BthreadBacktrace()
BthreadSelect()
BthreadGcore()
