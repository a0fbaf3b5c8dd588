"""Keeps track of the trials of one case, so that the one which failed can be shown again.

A trial is all that happens in one fresh working directory, and it is known by that directory's path.
"""

import os
from contextlib import suppress
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from collections.abc import Callable

    from retrylab.faults.api import FakeAPI
    from retrylab.faults.stepping import Point, Stepper


class Camera(Protocol):
    """Something that records the trials. A check has none until the learner asks to step through a failure."""

    def wrap(self, job: "Callable[[], object]") -> "Callable[[], object]":
        """Return the job to run in place of this one."""

    def starts(self, stepper: "Stepper") -> None:
        """Record that a process has been started."""

    def names(self, stepper: "Stepper", who: str) -> None:
        """Record the name that a process has in a race."""

    def moves(self, stepper: "Stepper", point: "Point | None") -> None:
        """Record a step of a process. `point` is None if the process has ended or is blocked."""

    def tells(self, who: str, what: str) -> None:
        """Record an event that no step shows, such as a signal."""

    def kills(self, stepper: "Stepper") -> None:
        """Record that a process has been killed as part of the trial."""

    def serves(self, api: "FakeAPI") -> None:
        """Record that a fake API has started."""


camera: Camera | None = None
_with_a_kill_or_a_race: set[str] = set()
_latest: dict[str, list["Stepper"]] = {}
_revisited: dict[str, str] = {}


class TrialResult:
    """A base for dataclasses that remember which trial made them.

    `trial` is not a field, so it is never compared or stored.
    """

    trial: str

    def __post_init__(self) -> None:
        """Record which trial is running, so that this result can be shown again."""
        object.__setattr__(self, "trial", current())


def _folder() -> str:
    """Return the working directory, or an empty string if it no longer exists."""
    with suppress(FileNotFoundError):  # An answer may have deleted it.
        return os.getcwd()
    return ""


def current() -> str:
    """Return the trial that a failure would now be about."""
    return _revisited.get(_folder(), _folder())


def revisit(trial: str) -> None:
    """Make an earlier trial, which had a kill or a race, the `current` one until the next trial starts."""
    _with_a_kill_or_a_race.add(trial)
    _revisited[_folder()] = trial


def has_a_kill_or_a_race() -> bool:
    """Return whether the current trial had a kill or a race in it."""
    return current() in _with_a_kill_or_a_race


def started(stepper: "Stepper") -> None:
    """Record a new process. If another is still running in the same trial, the trial counts as a race."""
    global _latest
    trial = _folder()
    running = [each for each in _latest.get(trial, ()) if each.outcome is None]
    _latest = {trial: [*running, stepper]}
    if running:
        _with_a_kill_or_a_race.add(trial)
    if camera:
        camera.starts(stepper)


def takes_part(stepper: "Stepper", who: str) -> None:
    """Record that a process takes part in a race, under the name `who`."""
    _with_a_kill_or_a_race.add(_folder())
    if camera:
        camera.names(stepper, who)


def kill(stepper: "Stepper") -> None:
    """SIGKILL a process as part of the trial. A kill that only cleans up after a trial does not come through here."""
    stepper.kill()
    _with_a_kill_or_a_race.add(_folder())
    if camera:
        camera.kills(stepper)
