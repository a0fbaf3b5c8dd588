"""A process that pauses just before and just after each of its I/O calls, until it is told to go on.

Python's profile hook reports every call into C, which is where all I/O happens. Line tracing would miss the
moments inside `Path.write_text`, between the `open` that empties a file and the `write` that fills it.
"""

import io
import sys
import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any, Literal, Self

from retrylab.faults import trials
from retrylab.sandbox import child
from retrylab.sandbox.limits import LIMIT
from retrylab.sandbox.outcome import Outcome
from retrylab.sandbox.process import Process
from retrylab.sandbox.program import Program
from retrylab.sandbox.source import PACKAGE, Line, is_own, running_line

_IO_MODULES = {
    "posix",
    "io",
    "_io",
    "fcntl",
    "sqlite3",
    "_sqlite3",
    "_dbm",
    "_gdbm",
    "_socket",
    "socket",
    "mmap",
}
_NOT_IO = {
    *("fspath", "text_encoding", "getpid", "urandom", "getcwd", "strerror"),
    *("fileno", "readable", "writable", "seekable", "cursor", "fetchone", "fetchall"),
}
_EVERY_VISIT = 16  # After this many visits to one place in a loop, only the late visits below count.
_LATE_VISITS = {8**power for power in range(2, 10)}
_HOT = 512  # After this many visits to one instruction, it counts as a hot loop.
_IMPORT_MACHINERY = {"importlib._bootstrap", "_frozen_importlib"}


@dataclass(frozen=True)
class Point:
    """A moment at which a process can be paused: beside an I/O call, or at a `note`."""

    when: Literal["before", "during", "after", "note"]
    call: str
    line: Line | None = None

    @property
    def name(self) -> str:
        """The call's name, as a message shows it, such as "write()"."""
        return f"{self.call}()"

    def __str__(self) -> str:
        """Say where in the job this point is, such as just before a call in some line."""
        if self.when == "note":
            return self.call
        return f"just {self.when} {self.name}" + (f" in {self.line}" if self.line else "")


@dataclass(frozen=True)
class Exit(Point):
    """The moment when a job has done everything, and has not yet exited."""

    when: Literal["before"] = "before"
    call: str = "exit"

    def __str__(self) -> str:
        return "at its very end, just before it exits"


@dataclass(frozen=True)
class Aside:
    """Something that a stepped job tells its parent without pausing."""

    content: Any


@dataclass(frozen=True)
class Statement(Aside):
    """The SQL that a stepped job has just begun to run."""


before_each_pause: Callable[[], object] | None = None
"""A function whose result is sent as an `Aside` just before each point. Set it inside a stepped job."""


def io_call(function: Any) -> str | None:
    """Return the name of this C function if it may do I/O, and otherwise None."""
    owner = getattr(function, "__self__", None)
    module = getattr(function, "__module__", None) or type(owner).__module__
    if isinstance(owner, io.StringIO | io.BytesIO) or not (module in _IO_MODULES or isinstance(owner, io.IOBase)):
        return None
    name: str = function.__name__
    if name == "__exit__":
        return "commit" if "sqlite" in module else "close"
    return None if name in _NOT_IO or name.startswith("_") else name


def pause(point: Point) -> Any:
    """Report a point from inside a stepped job, and wait for the next step. Return the parent's `order`."""
    if before_each_pause:
        child.parent.send(Aside(before_each_pause()))
    child.parent.send(point)
    return child.parent.recv()


@contextmanager
def unobserved() -> Iterator[None]:
    """Hide the I/O in this block from the stepper. It is for retrylab's own I/O, which is no place to pause."""
    hook = sys.getprofile()
    sys.setprofile(None)
    try:
        yield
    finally:
        sys.setprofile(hook)


def note(text: str) -> None:
    """Add a named point to a stepped job's history, and pause there. Call it from inside the job."""
    with unobserved():
        pause(Point("note", text))


def report_sql() -> None:
    """Make a stepped job tell its parent each statement of the SQLite connections that it opens from now on."""
    import sqlite3

    real_connect = sqlite3.connect

    def report(statement: str) -> None:
        with unobserved():
            child.parent.send(Statement(statement))

    def connect(*arguments: Any, **options: Any) -> Any:
        db = real_connect(*arguments, **options)
        if sys.getprofile():  # With no hook set, this is retrylab's own connection.
            with unobserved():
                db.set_trace_callback(report)
        return db

    vars(sqlite3)["connect"] = connect


def is_importing(frame: FrameType | None) -> bool:
    """Return whether an import is under way on this stack."""
    while frame and frame.f_globals.get("__name__") not in _IMPORT_MACHINERY:
        frame = frame.f_back  # `traceback.walk_stack` is much slower, because it works out each line number.
    return frame is not None


def _point(frame: FrameType, event: str, function: Any) -> Point | None:
    """Return the point for this profile event, or None if the event is not a place to pause."""
    if not (call := io_call(function)):
        return None
    when: Literal["before", "after"] = "before" if event == "c_call" else "after"
    if is_importing(frame):
        return None
    # Another program cannot be paused, and a kill while it runs would land by luck. So it counts as one call.
    if frame.f_globals.get("__name__") in ("subprocess", "selectors") and (when, call) != ("after", "waitpid"):
        return None
    line = running_line(frame)
    if line is None and frame.f_code.co_filename.startswith(PACKAGE):
        return None
    if line and line.text and function.__name__ == "__exit__" and is_own(frame.f_code.co_filename):
        line = Line(line.number, f"(end of) {line.text}")
    return Point(when, call, line)


def _run_stepped(job: Callable[[], object]) -> object:
    """Run `job` under a profile hook that pauses it before and after each I/O call."""
    visits: Counter[object] = Counter()
    one_thread_at_a_time = threading.Lock()

    def is_due(place: object, freely: int) -> bool:
        """Count a visit to `place`, and return whether it is one of the first `freely`, or a chosen late one."""
        visits[place] = count = visits[place] + 1
        return count <= freely or count in _LATE_VISITS

    def hook(frame: FrameType, event: str, function: Any) -> None:
        if event[1] != "_":  # Not a call into C.
            return
        # Describing a point is slow, so a hot loop is thinned out first. Many lines may share a library's frame.
        place = (id(frame.f_code), frame.f_lasti, event)
        point = _point(frame, event, function) if is_due(place, _HOT) else None
        if point and (visits[place] > _HOT or is_due((point, place), _EVERY_VISIT)):
            with one_thread_at_a_time:
                pause(point)

    threading.setprofile(hook)
    sys.setprofile(hook)
    try:
        return job()
    finally:
        sys.setprofile(None)


class Stepper(ABC):
    """A process that moves from one point to the next only when told to. Leaving its `with` block kills it."""

    outcome: Outcome | None

    def __init__(self) -> None:
        self.history: list[Point] = []
        self.done: list[Point] = []
        """A point for each operation that the job has carried out."""
        self.outcome = None
        trials.started(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Kill the job if it is still running."""
        self.kill()

    @abstractmethod
    def step(self, *, patient: bool = True) -> Point | None:
        """Run to the next point, and return it.

        Return None if the job ends first or, unless `patient`, if it is blocked.
        """

    @abstractmethod
    def wait(self) -> Outcome:
        """Run to the end, and return how the job ended."""

    @abstractmethod
    def kill(self) -> Outcome:
        """Kill the process where it is, and return how it ended."""

    def _reached(self, point: Point | None) -> Point | None:
        """Record the point at which a step has ended, and return it."""
        if point:
            self.history.append(point)
        if trials.camera:
            trials.camera.moves(self, point)
        return point

    def tear(self, kibibytes: int) -> None:
        """Let the next step write no file beyond this size, and then kill the job. Only for a job that `can_tear`."""
        raise NotImplementedError

    def run_to(self, count: int) -> bool:
        """Step until `count` points are in the history. Return False if the job ends first."""
        while len(self.history) < count and self.step():
            pass
        return len(self.history) >= count

    @property
    def notes(self) -> list[str]:
        """The text of each note that the job has reached."""
        return [point.call for point in self.history if point.when == "note"]


class Stepped(Process, Stepper):
    """A Python job in a process that is moved step by step. It does no I/O until `step` lets it."""

    def __init__(self, job: Callable[[], object], limit: float = LIMIT, *, notes_only: bool = False) -> None:
        """Start the job. With `notes_only`, it runs at full speed from one `note` to the next."""
        Stepper.__init__(self)
        run = job if notes_only else lambda: _run_stepped(job)
        Process.__init__(self, trials.camera.wrap(run) if trials.camera else run, limit)
        self._paused, self.is_program = False, isinstance(job, Program)
        self.order: object = None
        """What `pause` returns in the job, each time that it is stepped on."""
        self.asides: list[Any] = []
        """The content of each `Aside` that the job has sent. Whoever reads this list empties it."""
        self.statements: list[str] = []
        """The SQL that the job has run, if it has called `report_sql`. Whoever reads this list empties it."""

    def step(self, *, patient: bool = True) -> Point | None:
        """Let the process run to its next point, and return that point.

        Return None if it ends first. If `patient` is false, also return None when it is blocked.
        """
        if self._paused and self.outcome is None:
            self.resume(self.order)
        while isinstance(point := self.receive(patient=patient), Aside):
            (self.statements if isinstance(point, Statement) else self.asides).append(point.content)
        self._paused = point is not None
        if point and point.when == "after":
            self.done.append(point)
        return self._reached(point)

    def wait(self) -> Outcome:
        """Let the process run to its end, and return how it ended."""
        while self.step():
            pass
        return super().wait()
