"""Tracks which line of a Bash or Python script a process is on. The code that reports the lines is in hooks/."""

import os
import re
import signal
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from retrylab.crashtest.trace import calls, linux
from retrylab.crashtest.trace.linux import Rule

DESCRIPTOR = 999_983
QUESTIONS = {"access": 0, "faccessat": 1, "faccessat2": 1}
"""The calls by which Bash may ask about a path, and the argument that holds it."""
RULES = [Rule(name) for name in QUESTIONS]
_HOOKS = os.path.join(os.path.dirname(__file__), "hooks")
_MARK = re.compile(r"/dev/null/(\d+)/(\d*)/(.+)", re.DOTALL)
_FRAME = re.compile(rb'File "(.+)", line (\d+) in ')


def with_hooks(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the environment with the hooks that make Bash and Python report their lines.

    A BASH_ENV of the user's own is kept, and then Bash reports no lines.
    """
    path = os.pathsep.join(filter(None, [_HOOKS, environment.get("PYTHONPATH")]))
    return {"BASH_ENV": f"{_HOOKS}/lines.bash", **environment, "PYTHONPATH": path}


@dataclass(slots=True)
class Position:
    """A place in a Bash or Python script, and in the scripts that started it."""

    outer: "Position | None"
    """Where the script that started this program was."""
    bash: tuple[str, int] | None = None
    caller: int = 0
    """The line that called the Bash function, if it is in one."""
    stack: bytearray = field(default_factory=bytearray)
    """Python's stack as text. Python fills this in just after it is asked."""

    def frames(self) -> Iterator[tuple[str, int]]:
        """Yield the file and the line number of each frame, innermost first."""
        if self.bash:
            yield self.bash
        for file, number in _FRAME.findall(self.stack):
            yield os.path.normpath(file.decode("unicode_escape", "replace")), int(number)
        if self.outer:
            yield from self.outer.frames()


@dataclass(slots=True)
class Tracker:
    """Keeps track of one thread's position in its script."""

    position: Position | None = None
    outer: Position | None = None
    is_python: bool = False
    files: dict[str, str] = field(default_factory=dict)
    """The whole path of each script. Bash names a script relative to the folder in which it was when it read it."""

    def fork(self, parent: int, *, thread: bool) -> "Tracker":
        """Return the tracker for a new child process or thread, which starts at its parent's position."""
        if not thread:
            self.ask(parent)
        return replace(self)

    def execute(self) -> "Tracker":
        """Return the tracker for a program that this thread has just executed."""
        return Tracker(self.position, self.position)

    def ask(self, tid: int) -> Position | None:
        """Return the thread's position. Python is sent a signal, and fills the position in when it goes on."""
        if self.is_python:
            self.position = Position(self.outer)
            linux.signal_thread(tid, signal.SIGURG)
        return self.position

    def hear_python(self, text: bytes) -> None:
        """Add text from Python's hook to the position. The hook's first write only shows that this is Python."""
        if self.is_python and self.position:
            self.position.stack += text
        self.is_python = True

    def hear_bash(self, tid: int, address: int) -> bool:
        """Note the line that Bash announces in the path at this address. Return False for an ordinary path."""
        if mark := _MARK.fullmatch(linux.read_text(tid, address)):
            if mark[3] not in self.files:
                self.files[mark[3]] = calls.resolve(tid, -100, mark[3], True)
            self.position = Position(self.outer, (self.files[mark[3]], int(mark[1])), int(mark[2] or 0))
        return bool(mark)
