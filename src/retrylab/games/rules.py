"""What a game is made of, and the names of its moves."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from retrylab.faults.jobs import Action, Runnable
from retrylab.sandbox.outcome import Outcome

MAX_STEPS = 1000
"""The most steps that one run of one copy may take."""
A_MINUTE = 60
"""The seconds that pass in the move `Fault.TIME`, and after each kill, as they do before cron's next run."""


class Verb(StrEnum):
    """What a move does to one copy. The move is the verb and then the copy's name, as in "kill A"."""

    STEP = ""
    INTO = "into"
    KILL = "kill"
    TEAR = "tear"
    TEAR_LATE = "half-tear"


class Fault(StrEnum):
    """A move that causes a fault in what the copies share, and is not aimed at one copy."""

    LOST_REPLY = "lose the reply"
    HANG = "hang the server"
    TIME = "let a minute pass"
    FULL_DISK = "fill the disk"
    POWER = "cut the power"


class CopyMove(NamedTuple):
    """A move that steps or kills one copy."""

    verb: Verb
    who: str

    def __str__(self) -> str:
        """Return the move as it is written in a list of moves."""
        return f"{self.verb} {self.who}".strip()


Move = CopyMove | Fault


@dataclass(frozen=True)
class Copy:
    """One named copy of a job in a game."""

    name: str
    job: Callable[[str], Runnable]
    """A function that makes the job. It is given the address of the game's server, or "" if the game has none."""
    title: str = ""


@dataclass(frozen=True)
class Facts:
    """The facts about a position that a goal can test."""

    state: Any
    """What `inspect` returns."""
    ended: Mapping[str, Outcome]
    """How each copy that has finished did so."""
    is_over: bool
    """Whether every copy has finished, or the power has been cut."""
    inside: tuple[str, ...] = ()
    """The copies that are paused at a `note`, as they are inside a lock."""
    hung: tuple[str, ...] = ()
    """The copies that will wait for ever for the server."""
    charges: int = 0
    notes: int = 0
    """How many notes all the runs have made so far."""
    requests: int = 0
    refused_alone: bool = False
    """In a game with kills: whether a run has failed, though no other was running at any time since it started."""

    @property
    def succeeded(self) -> int:
        """The number of copies that have finished without an error."""
        return sum(outcome.ok for outcome in self.ended.values())


@dataclass(frozen=True)
class Situation:
    """Another starting state, from which clean runs must also do their job."""

    setup: Action
    works: Callable[[Facts], object]
    warning: str
    """What the player is told if clean runs fail from this state."""


@dataclass(frozen=True)
class Rules:
    """The definition of a game: its copies, the kills and faults that are allowed, and its goal."""

    copies: tuple[Copy, ...]
    inspect: Action
    setup: Action | None = None
    kills: int = 0
    faults: tuple[Fault, ...] = ()
    """The faults that the player may cause. Each can be used once."""
    goal: Callable[[Any], object] | None = None
    """A learner's goal, which is asked about the state once every copy has finished."""
    breaks: Callable[[Facts], object] | None = None
    """One of the course's goals, which is asked after every step."""
    works: Callable[[Facts], object] | None = None
    """Whether clean runs have done the job. Without this, code that does nothing would count as a repair."""
    other_situations: tuple[Situation, ...] = ()
    are_alike: bool = True
    """Whether every copy runs the same job, so that it does not matter which of them starts first."""
    has_server: bool = False
    power_file: str = ""
    """The file that a power cut can damage."""


def alike(job: Callable[[str], Runnable], count: int = 1, title: str = "Copy") -> tuple[Copy, ...]:
    """Return `count` copies of one job, named A, B and so on."""
    names = [chr(ord("A") + index) for index in range(count)]
    return tuple(Copy(name, job, f"{title} {name}") for name in names)
