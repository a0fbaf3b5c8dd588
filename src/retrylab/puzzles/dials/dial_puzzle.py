"""The types that make up a puzzle with settings. The player chooses values, and a run says which targets they meet."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Dial:
    """One setting that the player chooses from a list of values."""

    name: str
    meaning: str
    values: Mapping[str, Any]
    """The values to choose from, each under the label that a player sees."""
    start: str


@dataclass(frozen=True)
class Target:
    wanted: str
    measured: str
    is_met: bool


@dataclass(frozen=True)
class Result:
    targets: list[Target]
    picture: dict[str, Any]
    """Plain data, which `dial_pictures.js` draws."""


@dataclass(frozen=True, kw_only=True)
class DialPuzzle:
    id: str
    title: str
    story: str
    goal: str
    hints: tuple[str, ...]
    par: int
    what_happened: str
    dials: tuple[Dial, ...]
    run: Callable[..., Result]
    """The function that tries the settings. It is called with the value of each dial, in order."""
    code: str = ""
    """Code that the player needs to read."""


def seconds(*values: float) -> dict[str, float]:
    """Return a dial's values, each under a label such as "5 s"."""
    return {f"{value:g} s": value for value in values}
