"""What a worker reports: how runs ended, and what was wrong afterwards."""

import signal
from enum import Enum, auto
from typing import NamedTuple

from retrylab.crashtest.changes import Look
from retrylab.crashtest.declarations import Declaration


class Exit(NamedTuple):
    """How a run ended, and what it printed."""

    status: int | None
    """The exit status. It is None if the run had to be stopped, and negative for a signal."""
    output: str = ""

    @property
    def ok(self) -> bool:
        """Whether the run exited with status 0."""
        return self.status == 0

    def __str__(self) -> str:
        """Say how the run ended, as in "exits 1"."""
        if self.status is None:
            return "does not finish"
        return f"exits {self.status}" if self.status >= 0 else f"dies ({signal.strsignal(-self.status)})"


class Harm(Enum):
    """The kinds of damage, with the most telling first."""

    SENT_TWICE = auto()
    """A request has taken effect more often than in a clean run."""
    STRANDED = auto()
    """A temporary file holds the only copy of something."""
    TORN = auto()
    REPEATED = auto()
    LOST = auto()
    KIND = auto()
    MISSING = auto()
    MODE = auto()
    """The permissions or the owner are wrong."""
    CHANGED = auto()
    REORDERED = auto()
    EXTRA = auto()
    RANDOM = auto()
    """A random value was replaced, or two files no longer share it."""
    REQUEST = auto()
    """A request is missing, or sends something else."""
    NO_TIMEOUT = auto()
    NO_LIMIT = auto()
    """The command retries without end."""
    INVARIANT = auto()
    """The invariant is false after the fault, before any rerun."""
    CHECK = auto()
    CRASH = auto()
    """One copy in a race failed."""
    BLOCKS = auto()
    """A leftover stops the next run that has work to do."""


BEFORE_A_RERUN = Harm.NO_TIMEOUT, Harm.NO_LIMIT, Harm.INVARIANT
"""The harms that are seen in the run that meets the fault, whatever a rerun would do."""


class Retries(NamedTuple):
    """The attempts at one request that met trouble."""

    calls: tuple[float, ...]
    """The seconds that each attempt took."""
    waits: tuple[float, ...]
    seconds: float
    """From the first attempt until the command ended, or was stopped."""
    ends: bool
    has_more: bool = False
    """Whether there were more attempts than are listed."""
    has_jitter: bool = False


class Versions(NamedTuple):
    """An excerpt from each of three versions of one file."""

    before: str
    clean: str
    after: str


class Damage(NamedTuple):
    """One thing that is wrong after a trial."""

    harm: Harm
    path: str
    """The damaged file, or a request's route. It is empty if a check or a copy of the command failed."""
    clause: str
    """What is wrong, in words that can stand alone, such as "out is empty"."""
    detail: tuple[str, ...] = ()
    versions: Versions | None = None
    output: str = ""


class Ask(NamedTuple):
    """A difference that is damage, unless the user makes this declaration."""

    declaration: Declaration
    damage: Damage


class Judgement(NamedTuple):
    """The damage that a trial did, and the differences that raise a question."""

    damage: tuple[Damage, ...] = ()
    asks: tuple[Ask, ...] = ()


class Trial(NamedTuple):
    """The outcome of one fault at one point."""

    exit: Exit = Exit(0)
    """How the run ended after which the folder was judged."""
    judgement: Judgement = Judgement()
    reached: bool = True
    """Whether the run came to the change at which the fault was due."""
    hidden: bool = False
    """Whether the run that met the fault did the damage, and still exited 0."""
    litter: tuple[str, ...] = ()
    blockers: tuple[str, ...] = ()
    """The leftovers that stop a later run."""
    look: Look | None = None
    doubts: tuple[str, ...] = ()
    retries: Retries | None = None
    secrets: frozenset[str] = frozenset()

    @property
    def is_bad(self) -> bool:
        """Whether the last run failed, or left some damage."""
        return not self.exit.ok or bool(self.judgement.damage)


def last_lines(output: str, most: int = 3) -> tuple[str, ...]:
    """Return the end of a program's output. Of a Python traceback, return only the error."""
    lines = [line.rstrip() for line in output.splitlines() if line.strip()]
    if any(line.startswith('  File "') for line in lines):
        lines = [line for line in lines if not line.startswith((" ", "Traceback"))][-1:]
    return tuple(line[:200] for line in lines[-most:])


def duration(seconds: float) -> str:
    """Format a number of seconds, such as "1.5 s"."""
    return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:,.0f} s"
