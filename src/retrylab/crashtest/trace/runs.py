"""One run of a command: its processes, its output, and how it ended."""

import errno
import fcntl
import os
import re
import signal
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from retrylab.crashtest.changes import Action, Change, Trouble
from retrylab.crashtest.outcomes import Exit
from retrylab.crashtest.trace import linux
from retrylab.crashtest.trace.lines import Position, Tracker

_KEPT_OUTPUT = 2**16
_PROGRESS = re.compile(rb"(?m)(?:^State|ctxt_switches):\s+(\w+)")
_LOCKING = {str(linux.NUMBERS[name]) for name in ("flock", "fcntl")}


class Watcher:
    """The hooks that the tracer calls at each change. This base class lets every change happen."""

    wants_lines = False
    wants_reads = False
    wants_looks = False
    wants_writes = False
    """Whether the tracer stops at each write. If not, a file is taken to change when it is opened for writing."""
    wants_starts = False
    """Whether `after` also hears of each program that a child process starts."""
    is_a_check = False
    """Whether the run is a check. Its requests do not count as changes, and meet no faults."""
    is_full = False
    """Whether the disk is full. While this is set, writes fail with ENOSPC."""

    def born(self, tid: int) -> None:
        """Handle the start of a process or a thread."""

    def opened(self, task: "Task", change: Change) -> None:
        """Handle a file that is being looked at, opened or mapped, whether or not that changes it."""

    def before(self, task: "Task", change: Change) -> bool:
        """Handle a change that is about to be made, and return True to have `after` called for it.

        In that case, no other change is made meanwhile.
        """
        return False

    def after(self, task: "Task", change: Change) -> None:
        """Handle a change that has been made, while its thread is still stopped."""

    def trouble_for(self, request: Change) -> Trouble | None:
        """Return the way in which this request is to fail, or None for a proper reply."""
        return None


@dataclass(slots=True)
class Task:
    """A traced thread."""

    tid: int
    pid: int
    run: "Run"
    tracker: Tracker
    arguments: list[str] = field(default_factory=list)
    making: Change | None = None
    shortened: bool = False

    def learn_program(self) -> None:
        """Read the thread's command line from /proc, unless it is known already."""
        if not self.arguments:
            self.arguments = os.fsdecode(_proc(self.tid, "cmdline")).rstrip("\0").split("\0")

    @property
    def program(self) -> str:
        """The name of the program that this thread is running."""
        self.learn_program()
        return os.path.basename(self.arguments[0])

    def shorten(self, length: int) -> None:
        """Cut the write that is about to be made to `length` bytes."""
        linux.set_length(self.tid, length)
        self.shortened = True


def _proc(tid: int, name: str) -> bytes:
    """Return the start of one of a thread's files in /proc, or b"" if it cannot be read."""
    try:
        with open(f"/proc/{tid}/{name}", "rb", buffering=0) as file:
            return file.read(4096)
    except OSError:
        return b""


def _descriptors(tid: int) -> list[str]:
    """Return the numbers of a thread's open descriptors, or an empty list if it has ended."""
    try:
        return os.listdir(f"/proc/{tid}/fdinfo")
    except OSError:
        return []


class Run:
    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher
        self.tasks: dict[int, Task] = {}
        self.counts: Counter[tuple[str, Action]] = Counter()
        self.status: int | None = None
        self.paused = False
        self.was_held_too_long = False
        """Whether one of its own time limits ran out while it was paused."""
        self.changing: Task | None = None
        self.held: list[tuple[Task, Change | None]] = []
        """Threads that wait to make a change, or with None, to return from one."""
        self.idle = 0.0
        """Seconds for which every thread was asleep. Waiting for a busy CPU or disk does not count."""
        self.last_position: Position | None = None
        """The last line that Bash announced."""
        self._output = b""

    def start(self, command: Sequence[str], environment: Mapping[str, str], folder: str, filter: linux.Filter) -> None:
        """Fork, attach the tracer to the child, and have the child execute the command under the seccomp filter."""
        self._pipe, output = os.pipe()
        fcntl.fcntl(self._pipe, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(self._pipe, fcntl.F_SETFL, os.O_NONBLOCK | os.O_ASYNC)  # SIGIO says when to drain it.
        with suppress(OSError):
            fcntl.fcntl(self._pipe, fcntl.F_SETPIPE_SZ, 2**18)
        wait, go = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.close(go)
                os.setsid()
                os.dup2(output, 1)
                os.dup2(output, 2)
                os.chdir(folder)
                for number in signal.SIGPIPE, signal.SIGXFSZ:
                    signal.signal(number, signal.SIG_DFL)
                signal.pthread_sigmask(signal.SIG_SETMASK, ())
                if os.read(wait, 1):
                    filter.install()
                    _execute(command, environment)
            except OSError as error:
                os.write(2, f"{command[0]}: {error.strerror}\n".encode(errors="replace"))
            finally:
                os._exit(127)
        try:
            linux.seize(self.pid)
            os.write(go, b".")
        finally:
            for descriptor in output, wait, go:
                os.close(descriptor)

    def numbered(self, task: Task, change: Change) -> Change:
        """Fill in who made a change, and its number among that program's changes of its kind. Return the change."""
        change.program, change.by_a_child = task.program, task.pid != self.pid
        self.counts[change.program, change.action] += 1
        change.nth = self.counts[change.program, change.action]
        return change

    def drain(self) -> None:
        """Read the output that is waiting in the pipe. Only the end of the output is kept."""
        with suppress(BlockingIOError):
            self._output = (self._output + os.read(self._pipe, 2**18))[-_KEPT_OUTPUT:]

    def close(self) -> Exit:
        """Close the pipe for the output, and return how the run ended."""
        self.drain()
        os.close(self._pipe)
        return Exit(self.status, self._output.decode(errors="replace"))

    @property
    def is_asleep(self) -> bool:
        """Whether every thread of the run is waiting, stopped or dead."""
        return all(_proc(tid, "stat").rpartition(b") ")[2][:1] in b"STZ" for tid in self.tasks)

    @property
    def is_still(self) -> bool:
        """Whether there has just been an instant at which every thread was waiting.

        One look is not enough, because a thread that has been looked at can be woken by one that has not.
        A process that has just ended is not waiting, because its parent wakes as soon as the tracer has noticed.
        """
        held = {task.tid for task, _ in self.held} if self.paused else set()
        looks: list[list[bytes]] = []
        outlived = {task.pid for task in self.tasks.values() if task.tid != task.pid}
        for tid in [*self.tasks] * 2:
            look = _PROGRESS.findall(_proc(tid, "status"))
            waiting = b"St" if tid in held else b"S"
            states = waiting + b"Z" if tid in outlived else waiting
            if not look or look[0] not in states:
                return False
            # A thread calls itself asleep just before it sleeps. This file waits until it has really left the CPU.
            if len(looks) < len(self.tasks) and _proc(tid, "syscall").startswith(b"running"):
                return False
            looks.append(look)
        return looks[: len(self.tasks)] == looks[len(self.tasks) :]

    @property
    def holds_a_lock(self) -> bool:
        """Whether any of its descriptors holds an exclusive lock, from flock or fcntl."""
        files = ((tid, f"fdinfo/{each}") for tid in self.tasks for each in _descriptors(tid))
        return any(re.search(rb"(?m)^lock:.* WRITE ", _proc(tid, name)) for tid, name in files)

    @property
    def waits_for_a_lock(self) -> bool:
        """Whether some thread of the run is inside a system call that takes a lock."""
        return any(_proc(tid, "syscall").partition(b" ")[0].decode() in _LOCKING for tid in self.tasks)


def _execute(command: Sequence[str], environment: Mapping[str, str]) -> None:
    """Replace this process with the command. A script with no #! line is given to sh, as a shell would do."""
    try:
        os.execvpe(command[0], list(command), environment)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
        os.execve("/bin/sh", ["sh", *command], environment)
