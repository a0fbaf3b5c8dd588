"""Tells the parent which of the learner's lines have run, and what the process holds in its memory."""

import gc
import io
import os
import reprlib
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

from retrylab.faults import stepping
from retrylab.sandbox import child
from retrylab.sandbox.source import is_own

_LONGEST_TRAIL = 500
_SHOWN_TYPES = bool, int, float, str, bytes, list, tuple, dict, set, type(None)
_NOT_REAL_ERRORS = StopIteration, GeneratorExit


class Spot(NamedTuple):
    """One line of one source file."""

    file: str
    line: int


class Event(NamedTuple):
    """The start of a line, or an `error` that the line raised. Line 0 means that the function returned."""

    spot: Spot
    function: int
    """The first line of the function that it is in."""
    error: str = ""


@dataclass(frozen=True)
class Memory:
    """The variables, open files and buffers of a process. A kill loses all of them."""

    values: tuple[tuple[str, str], ...] = ()
    open_files: tuple[int, ...] = ()
    """The inodes of the files that it has open."""
    buffers: tuple[tuple[int, bytes], ...] = ()
    """For each inode, what has been written and has not left the process."""


@dataclass(frozen=True)
class Report:
    """What a process says about itself at each pause."""

    stack: tuple[Spot, ...]
    """The learner's lines that are running, innermost first."""
    trail: tuple[Event, ...]
    """What has happened since the last report."""
    is_whole: bool = True
    """False if the trail was too long to keep."""
    memory: Memory = Memory()


class Narrator:
    """Traces the learner's lines as a job runs, and reports them to the parent process."""

    def __init__(self, *, shows_memory: bool) -> None:
        self._shows_memory = shows_memory
        self._trail: list[Event] = []

    def run(self, job: Callable[[], object]) -> object:
        """Run a stepped job, with a `Report` before each of its points, and one at its end."""
        gc.freeze()  # From here on, `gc.get_objects` lists only what the job makes.
        stepping.before_each_pause = self._report
        sys.settrace(self._trace)
        try:
            return job()
        finally:
            sys.settrace(None)
            child.parent.send(stepping.Aside(Report((), tuple(self._trail))))

    def _trace(self, frame: FrameType, event: str, argument: Any) -> Any:
        """Record each of the learner's lines that runs, and each exception in them. `sys.settrace` calls this."""
        code = frame.f_code
        if not is_own(code.co_filename):
            return None
        if len(self._trail) >= _LONGEST_TRAIL:
            sys.settrace(None)  # A long computation runs at full speed, until the next report.
        elif event == "exception":
            if not issubclass(argument[0], _NOT_REAL_ERRORS):
                error = argument[0].__name__
                self._trail.append(Event(Spot(code.co_filename, frame.f_lineno), code.co_firstlineno, error))
        elif event != "call":
            line = frame.f_lineno if event == "line" else 0
            self._trail.append(Event(Spot(code.co_filename, line or 0), code.co_firstlineno))
        return self._trace

    def _report(self) -> Report:
        """Return a report of what has run since the last one, and start a new trail."""
        frames = []
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code is not Narrator.run.__code__:
            if is_own(frame.f_code.co_filename):
                frames.append(frame)
                frame.f_trace = self._trace
            frame = frame.f_back
        trail, self._trail = tuple(self._trail), []
        sys.settrace(self._trace)
        stack = tuple(Spot(each.f_code.co_filename, each.f_lineno) for each in frames)
        return Report(stack, trail, len(trail) < _LONGEST_TRAIL, _memory(frames) if self._shows_memory else Memory())


def _memory(frames: list[FrameType]) -> Memory:
    """Return the open files and buffers of this process, and the variables of its innermost frame."""
    files = _open_files()
    writers = [file for file in files if file.writable() and not isinstance(file, io.FileIO)]
    inodes = {file: os.fstat(file.fileno()).st_ino for file in files}
    pending = _buffered_bytes(writers) if writers and threading.active_count() == 1 else {}
    buffers = {inodes[file]: pending[file.fileno()] for file in writers if pending.get(file.fileno())}
    return Memory(_values(frames[0]) if frames else (), tuple(set(inodes.values())), tuple(buffers.items()))


def _values(frame: FrameType) -> tuple[tuple[str, str], ...]:
    """Describe the function's own variables that are short enough to read."""
    own = {name: frame.f_locals[name] for name in frame.f_code.co_varnames if name in frame.f_locals}
    return tuple((name, reprlib.repr(value)) for name, value in own.items() if type(value) in _SHOWN_TYPES)


def _open_files() -> list[Any]:
    """List the file objects that are open, each wrapper before the object that it wraps."""
    kinds = io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom, io.BufferedReader, io.FileIO
    files = []
    for thing in gc.get_objects():
        if type(thing) in kinds:
            with suppress(ValueError, OSError):  # It is closed, or it has no descriptor.
                os.fstat(thing.fileno())
                files.append(thing)
    return sorted(files, key=lambda file: kinds.index(type(file)))


def _buffered_bytes(writers: list[Any]) -> dict[int, bytes]:
    """Find what the buffer of each descriptor holds. Python cannot say, so a fork flushes its own copy into a pipe."""
    found = {}
    for descriptor in {file.fileno() for file in writers}:
        near, far = os.pipe()
        if not (pid := os.fork()):
            try:
                os.dup2(far, descriptor)
                for file in writers:
                    if file.fileno() == descriptor:
                        file.flush()
            finally:
                os._exit(0)
        os.close(far)
        with open(near, "rb") as pipe:
            found[descriptor] = pipe.read()
        os.waitpid(pid, 0)
    return found
