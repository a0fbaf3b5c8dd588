"""The child's side of a fork: its output is captured, it has no keyboard, and it reports how it ended."""

import builtins
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from types import FrameType
from typing import Any, NoReturn

import cloudpickle

from retrylab.sandbox.outcome import How, Outcome
from retrylab.sandbox.source import is_own, running_line

KEPT_OUTPUT = 2000
WHERE_ARE_YOU = signal.SIGUSR2

parent: Connection
"""The connection to the process that forked this one."""


def in_sandbox() -> bool:
    """Return whether this process is a child that a sandbox has forked."""
    return "parent" in globals()


@dataclass(frozen=True)
class LastMessage:
    """A child's last message."""

    outcome: Outcome
    imported: tuple[str, ...] = ()
    """The libraries that it loaded."""


@dataclass(frozen=True)
class News:
    """A message that a job sends, while it runs, to whoever started the sandbox."""

    content: object


@dataclass(frozen=True)
class Question(News):
    """News that the sender waits to have answered."""


def ask(content: object) -> Any:
    """Send a `Question` to whoever started the sandbox, and return the answer."""
    parent.send(Question(content))
    return parent.recv()


class Trap(io.TextIOBase):
    """Stands in for stdout or stderr. Only the end of what both receive is kept, however much that is."""

    tail = ""
    copy: io.StringIO | None = None
    """A buffer that gets all the text of this one stream, if it is set."""
    encoding = "utf-8"

    def write(self, text: str) -> int:
        """Keep the end of what is printed, and pass the text on if there is a stream to copy it to."""
        Trap.tail = (Trap.tail + text[-KEPT_OUTPUT:])[-KEPT_OUTPUT:]
        if self.copy:
            self.copy.write(text)
        return len(text)

    def fileno(self) -> int:
        """Return the descriptor of stdout, for code that asks the stream for one."""
        return 1

    @property
    def buffer(self) -> Any:
        """The real binary stream of stdout, for code that writes bytes."""
        return sys.__stdout__.buffer if sys.__stdout__ else None


stdout, stderr = Trap(), Trap()


def run_and_exit(job: Callable[[], object], connection: Connection) -> NoReturn:
    """Run `job`, tell the parent how it ended, and exit. The parent's code never resumes in this process."""
    global parent
    try:
        gc.freeze()  # A collection would touch, and so copy, every object of the parent.
        parent = connection
        sys.stdout, sys.stderr = stdout, stderr
        Trap.tail = ""
        builtins.input = lambda prompt="": stop("called input(), but nobody is there to type")
        vars(builtins).setdefault("display", print)  # A notebook has this without an import.
        signal.signal(WHERE_ARE_YOU, _report_stuck)
        loaded = set(sys.modules)
        try:
            outcome = Outcome("returned", value=job())
        except BaseException as error:
            outcome = Outcome.of_error(error)
        files = {name: getattr(sys.modules[name], "__file__", None) for name in sys.modules.keys() - loaded}
        _report_and_exit(outcome, tuple(sorted(name for name, file in files.items() if file and not is_own(file))))
    finally:
        os._exit(1)


def stop(summary: str, ending: How = "stopped") -> NoReturn:
    """End this process now. An exception would not do: the code under test might catch it."""
    sys.setprofile(None)
    main = sys._current_frames().get(threading.main_thread().ident or 0)
    _report_and_exit(Outcome(ending, summary, line=running_line(sys._getframe()) or running_line(main)))


def _report_stuck(number: int, frame: FrameType | None) -> NoReturn:
    """Handle `WHERE_ARE_YOU`: report the running line to the parent, and exit."""
    stop("was interrupted", "stuck")


def _report_and_exit(outcome: Outcome, imported: tuple[str, ...] = ()) -> NoReturn:
    """Send the outcome to the parent, with the end of what was printed, and exit."""
    sys.setprofile(None)
    threading.setprofile(None)
    outcome = replace(outcome, printed=(Trap.tail + outcome.printed)[-KEPT_OUTPUT:])
    try:
        message = cloudpickle.dumps(LastMessage(outcome, imported))
    except Exception:
        summary = f"returned a {type(outcome.value).__name__}, which cannot be sent to another process"
        message = cloudpickle.dumps(LastMessage(Outcome("stopped", summary)))
    try:
        parent.send_bytes(message)
    finally:
        os._exit(0)
