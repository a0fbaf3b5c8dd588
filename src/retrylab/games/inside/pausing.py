"""Pauses a Python copy just before and just after each call that touches the world.

A sweep pauses at every call into C. A person needs fewer and larger steps, so here a helper such as `Path.touch` is one
call, and so is an HTTP request.
"""

import linecache
import os
import resource
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, TypeVar

from retrylab.faults.accounts import Accounts
from retrylab.faults.power import watch_syncs
from retrylab.faults.queues import Queue
from retrylab.faults.stepping import Aside, Point, io_call, is_importing, pause, unobserved
from retrylab.games.inside import clock
from retrylab.games.inside.fence import build_fence
from retrylab.games.inside.narration import Narrator
from retrylab.sandbox import child
from retrylab.sandbox.program import Program
from retrylab.sandbox.source import PACKAGE, is_own, running_line

F = TypeVar("F", bound=Callable[..., Any])
REQUEST = "request"
"""The name of the call that stands for a whole HTTP request."""
_LOOKS = Path.exists, Path.is_file, Path.is_dir, Path.is_symlink, Path.read_text, Path.read_bytes, Path.resolve
_OS_LOOKS = os.path.exists, os.path.lexists, os.path.isfile, os.path.isdir, os.path.realpath
_ONE_CALL: list[Any] = [
    *_LOOKS,
    *_OS_LOOKS,
    *(Path.touch, Path.mkdir, tempfile.mkstemp, tempfile.mkdtemp, tempfile.NamedTemporaryFile),
    *(subprocess.run, subprocess.call),
    *(Accounts.users, Accounts.groups, Accounts.groups_of, Accounts.add_user, Accounts.add_group, Accounts.add_member),
    *(Queue.send, Queue.receive, Queue.ack, Queue.release, Queue.dead_letter),
]
_WRITE_FROM_C = {("builtins", "print"), ("_pickle", "dump"), ("_csv", "writerow"), ("_csv", "writerows")}
_IGNORED_MODULES = {"http.client", "multiprocessing.connection", "selectors", "socket", "subprocess"}
_STARTS_A_THREAD = {"start_new_thread", "start_joinable_thread"}
_RUNS_A_PROGRAM = {"run", "call", "system"}


@dataclass(frozen=True)
class StepFaults:
    """The faults that a copy must act on: skipped time, a full disk and a hung server. It is sent with each step."""

    skipped: float = 0.0
    disk_is_full: bool = False
    server_hangs: bool = False


@dataclass(frozen=True)
class Setting:
    """How a copy is to be run."""

    scratch: str
    home: str
    """Its HOME and TMPDIR, which the copies share."""
    shows_memory: bool
    time_is_a_move: bool
    models_syncs: bool


@dataclass(frozen=True)
class Call(Point):
    """A pause just before or just after one call."""

    ends_a_block: bool = False
    """Whether the end of a `with` block makes this call."""
    answer: str | None = None
    """The `repr` of the call's result, if the result is known to be all that the code learned from the call."""
    ran_a_program: bool = False


class UnseenHelper:
    """The message that a copy has started a thread or a process that goes on by itself. It is sent as an `Aside`."""


@dataclass(frozen=True)
class Forever(Point):
    """A pause at which the copy waits for a reply that will never come, with no timeout."""


def one_call(function: F) -> F:
    """Make a function of ours one step of a game, however many calls it makes."""
    _ONE_CALL.append(function)
    return function


def run_as_a_copy(job: Callable[[], object], setting: Setting, order: StepFaults) -> object:
    """Run a job in this process as one copy in a game: with pauses, reports, the game's clock and the fence."""
    os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = setting.home
    clock.clock.is_on, clock.clock.stands_still = True, setting.time_is_a_move
    clock.clock.skipped = order.skipped
    if setting.models_syncs:
        watch_syncs()
    pauser = _Pauser(setting)
    build_fence(setting.scratch, pauser.notice_a_process)
    os.register_at_fork(after_in_child=lambda: sys.setprofile(None))
    return Narrator(shows_memory=setting.shows_memory).run(lambda: pauser.run(Program(job)))


class _Pauser:
    """Runs a job under a profile hook, which pauses it before and after each call that is a step."""

    def __init__(self, setting: Setting) -> None:
        self._names: dict[CodeType, str] = {each.__code__: each.__name__ for each in _ONE_CALL if _is_python(each)}
        if setting.time_is_a_move:
            self._names[clock.reading.__code__] = "time"
        self._answers = {each.__code__ for each in (*_LOOKS, *_OS_LOOKS, Path.touch, clock.reading) if _is_python(each)}
        self._order = StepFaults()
        self._within: FrameType | None = None
        self._within_c: object = None
        self._call, self._is_paused = "", False
        self._has_locked = self._ran_a_program = False

    def run(self, job: Callable[[], object]) -> object:
        """Call the job and return its result, with a pause before and after each call that touches the world."""
        sys.setprofile(self._hook)
        try:
            return job()
        finally:
            sys.setprofile(None)

    def notice_a_process(self) -> None:
        """Note that the job starts a process. Report it, unless the present call waits for it to end."""
        if self._call in _RUNS_A_PROGRAM:
            self._ran_a_program = True
        elif not self._is_paused and sys.getprofile():  # A fork during a pause is the narrator's, not the job's.
            _report_a_helper()

    def _hook(self, frame: FrameType, event: str, argument: Any) -> None:
        """Pause if this event starts or ends a call that touches the world. `sys.setprofile` calls this."""
        if self._within:
            if frame is self._within and event == "return":
                self._within = None
                self._after(repr(argument) if frame.f_code in self._answers else None)
        elif event == "call":
            if frame.f_code in self._names and not (self._call or is_importing(frame)):
                self._within = frame
                self._before(self._names[frame.f_code])
        elif event == "c_call":
            if argument.__name__ in _STARTS_A_THREAD:
                _report_a_helper()
            elif not self._call and (name := self._name(frame, argument)):
                self._within_c = argument
                self._before(name, ends_a_block=argument.__name__ == "__exit__" and is_own(frame.f_code.co_filename))
        elif self._call and event != "return" and argument == self._within_c:
            self._after(None)

    def _name(self, frame: FrameType, function: Any) -> str | None:
        """Return the name of this call into C, if it is a step."""
        owner = getattr(function, "__self__", None)
        if isinstance(owner, socket.socket):
            return self._socket_call(owner, function.__name__)
        name = io_call(function) or _writes_from_c(frame, function)
        if not name or frame.f_globals.get("__name__") in _IGNORED_MODULES or is_importing(frame):
            return None
        if frame.f_code.co_filename.startswith(PACKAGE) and not running_line(frame):
            return None
        if name == "close" and not self._has_locked and _is_only_read(owner):
            return None
        self._has_locked |= name in ("flock", "lockf", "fcntl")
        return name

    def _socket_call(self, connection: socket.socket, name: str) -> str | None:
        """Return `REQUEST` for a `connect`, because a request starts there, and None for other calls on a socket.

        If the server hangs, a `recv` times out at once, or waits for ever if it has no timeout.
        """
        if name.startswith("recv") and self._order.server_hangs:
            while (timeout := connection.gettimeout()) is None:
                pause(Forever("note", "waits for ever for a reply"))
            clock.clock.slept += timeout
            connection.settimeout(0.001)
        return REQUEST if name == "connect" else None

    def _before(self, name: str, *, ends_a_block: bool = False) -> None:
        """Pause just before the call with this name."""
        self._call = name
        self._pause(Call("before", name, ends_a_block=ends_a_block))

    def _after(self, answer: str | None) -> None:
        """Pause just after the present call, and report its `answer` if one is given."""
        name, ran_a_program, self._call, self._ran_a_program = self._call, self._ran_a_program, "", False
        self._pause(Call("after", name, answer=answer, ran_a_program=ran_a_program))

    def _pause(self, point: Point) -> None:
        """Wait at this point for the next step, and then apply the order that comes with it."""
        self._is_paused = True
        self._order = pause(point)
        self._is_paused = False
        clock.clock.skipped = self._order.skipped
        if self._order.disk_is_full:
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


def _report_a_helper() -> None:
    """Tell the parent that the job has started a thread or a process that the game cannot step."""
    with unobserved():
        child.parent.send(Aside(UnseenHelper()))


def _is_python(function: object) -> bool:
    """Say whether a function is written in Python. In some versions, one such as `os.path.exists` is written in C."""
    return hasattr(function, "__code__")


def _is_only_read(file: Any) -> bool:
    """Say whether this is a file that is closed already, or is not open for writing."""
    return hasattr(file, "writable") and (file.closed or not file.writable())


def _writes_from_c(frame: FrameType, function: Any) -> str | None:
    """Name a function that writes to a file with no call that the hook could see. `print` does so if given `file=`."""
    module = getattr(function, "__module__", None) or type(getattr(function, "__self__", None)).__module__
    if (module, function.__name__) not in _WRITE_FROM_C or not is_own(frame.f_code.co_filename):
        return None
    first, last, *_ = list(frame.f_code.co_positions())[frame.f_lasti // 2]
    text = "".join(linecache.getlines(frame.f_code.co_filename)[(first or 1) - 1 : last])
    prints_to_a_file = "file=" in text and "sys.std" not in text
    if function is print and text and not prints_to_a_file:
        return None
    return str(function.__name__)
