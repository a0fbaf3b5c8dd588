"""A change to a file or a server, and the place in the user's script that made it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple


class Action(StrEnum):
    """The kinds of thing that a command can do to a file or a server. Each value is the verb for a report."""

    OPEN = "opened"
    """Opened for writing, with no change yet."""
    READ = "read"
    LOOK = "looked at"
    """Asked whether it exists, or for its size or times."""
    MAP = "mapped"
    CREATE = "created"
    EMPTY = "emptied"
    RESIZE = "resized"
    WRITE = "wrote to"
    RENAME = "renamed"
    LINK = "linked"
    MAKE = "made"
    """Made a folder, a symbolic link or a FIFO."""
    REMOVE = "removed"
    MODE = "set the mode of"
    OWNER = "set the owner of"
    TIMES = "set the times of"
    ATTRIBUTE = "set an attribute of"
    FLAGS = "set the flags of"
    """Set a file's flags, as chattr does."""
    SYNC = "synced"
    REQUEST = "sent"
    """Sent an HTTP request. The change's path is a route, such as "POST /charges"."""
    TALK = "talked to"
    """Sent a service some bytes that are not HTTP."""
    START = "started"
    """A child process has started a program. It changes nothing, and is only a moment at which that child can die."""


NAMING = {Action.CREATE, Action.RENAME, Action.LINK, Action.MAKE, Action.REMOVE}
"""The actions that add a name to a folder, or take one away."""
NOT_A_FILE = {Action.REQUEST, Action.TALK, Action.START}


class Trouble(StrEnum):
    """The ways in which a request can be made to fail. Each value names the same behaviour in the fake API."""

    UNAVAILABLE = "503"
    RESET = "reset"
    LOST_REPLY = "lose-reply"
    HALF_A_BODY = "truncate"
    HANG = "hang"


class Sent(NamedTuple):
    """The parts of an HTTP request that decide its effect on the server."""

    method: str
    port: int
    path: str
    query: str
    body: bytes
    key: str
    """Its Idempotency-Key, if it has one."""
    is_to_a_service: bool = False
    """Whether it goes to a server of the user's, which may ignore the key. The fake API is known to honour it."""


class Moment(NamedTuple):
    """The identity of a change: the nth action of one kind by one program.

    It finds the same change in another run, where PIDs, temporary names and the order within a pipeline differ.
    """

    program: str
    action: Action
    nth: int


@dataclass(slots=True)
class Change:
    """One action of the command on a file or a server, as the tracer saw it."""

    action: Action
    path: str
    source: str = ""
    """The old name, in a rename or a link."""
    descriptor: int = -1
    length: int = 0
    """The number of bytes in a plain write."""
    flags: int = 0
    owner: tuple[int, int] = (-1, -1)
    """The user and the group that a chown asks for."""
    may_block: bool = False
    program: str = ""
    nth: int = 0
    by_a_child: bool = False

    @property
    def moment(self) -> Moment:
        """The program, action and count that identify this change in another run of the command."""
        return Moment(self.program, self.action, self.nth)


class Line(NamedTuple):
    """A line of a script, with its file and its number."""

    file: str
    number: int
    text: str

    def __str__(self) -> str:
        """Return the file, the number and the text of the line."""
        return f"{self.file}:{self.number}   {self.text.strip()}"


class Look(NamedTuple):
    """The place where a rerun looked at something that the dead run had left."""

    program: str
    path: str
    lines: tuple[Line, ...]
    """The line that looked. If the rerun left early just after it, the lines up to that exit follow."""
    leaves_early: bool = False


@dataclass
class Usage:
    """How a clean run treated each path. Paths in the folder are relative to it."""

    changed: set[str] = field(default_factory=set)
    appended: set[str] = field(default_factory=set)
    emptied: set[str] = field(default_factory=set)
    read: set[str] = field(default_factory=set)
    replaced: set[str] = field(default_factory=set)
    """The paths that were the target of a rename."""
    claimed: set[str] = field(default_factory=set)
    """The paths that were used like a lock: removed again, or made in a way that fails if they exist already."""
    moved: set[str] = field(default_factory=set)
    """The paths that were renamed, or given another name by a link."""
    pids: set[str] = field(default_factory=set)
    gone: set[str] = field(default_factory=set)
    """The paths that the run made, and that were not there at its end."""


class Point(NamedTuple):
    """A change at which faults are tried, in words that are the same in every run."""

    moment: Moment
    path: str
    source: str
    line: Line | None
    command: str
    part: int = 0
    """How much of this write would fit in a disk that filled up during it."""
    is_rewrite: bool = False
    """Whether it is part of emptying and rewriting a file that was there before."""
    by_a_child: bool = False

    @property
    def deed(self) -> str:
        """The change in words, such as "mv renamed a to b"."""
        what = f"{self.source} to {self.path}" if self.source else self.path
        return f"{self.moment.program} {self.moment.action} {what}".rstrip()
