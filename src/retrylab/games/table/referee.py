"""Runs the learner's `inspect` and `goal`, each in a process of its own so that neither can hang or change a game."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from retrylab.faults.values import NotInspected, inspected, same
from retrylab.games.folder import Snapshot
from retrylab.games.rules import Facts, Rules
from retrylab.games.table.guide import Guide
from retrylab.sandbox.outcome import Outcome
from retrylab.sandbox.process import Process
from retrylab.sandbox.scratch import spare_folder


class CannotGoOn(Exception):
    """The game cannot go past this position. The message says why."""


class Referee:
    """Finds the state of a position, and decides whether the goal is met."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._states: dict[object, Outcome] = {}
        self._goals: dict[object, Outcome] = {}

    def state(self, snapshot: Snapshot) -> Any:
        """Return what `inspect` gives for the folder as it is now. The result is cached for these files."""
        if (key := _files_of(snapshot)) not in self._states:
            self._states[key] = _on_a_copy_of_the_folder(lambda: inspected(self._rules.inspect))
        return _value(self._states[key], "inspect")

    def is_won(self, facts: Facts, snapshot: Snapshot, guide: Guide) -> bool:
        """Return whether the player has met the game's goal in this position."""
        rules = self._rules
        if rules.breaks:
            return bool(rules.breaks(facts))
        if not facts.is_over:
            return False
        if not (goal := rules.goal):
            return not guide.is_stuck and _is_unlike_clean_runs(facts, guide)
        if isinstance(facts.state, NotInspected):
            raise CannotGoOn(f"The goal cannot be asked, because inspect {facts.state.summary}.")
        if (key := _files_of(snapshot)) not in self._goals:
            self._goals[key] = _on_a_copy_of_the_folder(lambda: bool(goal(facts.state)))
        return bool(_value(self._goals[key], "The goal"))


def _is_unlike_clean_runs(facts: Facts, guide: Guide) -> bool:
    """Say whether the game has ended in a way that clean runs do not.

    A copy that fails may have been refused by a lock. So the state after as many clean runs as have succeeded is
    allowed too.
    """
    if guide.any_succeeded and not facts.succeeded:
        return True
    allowed = guide.endings[facts.succeeded - 1], guide.endings[-1]
    return not any(_same_state(facts.state, ending) for ending in allowed)


def _same_state(one: Any, other: Any) -> bool:
    """Return whether two results of `inspect` are equal, or are the same failure."""
    if isinstance(one, NotInspected) and isinstance(other, NotInspected):
        return one.summary == other.summary
    return same(one, other)


def have_same_endings(one: Guide, other: Guide) -> bool:
    """Return whether the clean runs of two games end in the same states."""
    return all(map(_same_state, one.endings, other.endings))


def _files_of(snapshot: Snapshot) -> object:
    """Return the names, modes and contents of the files, as a key for a cache."""
    return tuple((name, file.mode, file.content) for name, file in snapshot.names.items())


def _value(outcome: Outcome, what: str) -> Any:
    """Return the outcome's value. If it failed, raise `CannotGoOn` with a message that starts with `what`."""
    if not outcome.ok:
        raise CannotGoOn(f"{what} {outcome}")
    return outcome.value


def _on_a_copy_of_the_folder(call: Callable[[], object]) -> Outcome:
    """Run `call` in a new process, in a copy of the working directory.

    The copy has no locks on it, and whatever `call` does there changes nothing in the game.
    """
    place = spare_folder()

    def run() -> object:
        with suppress(shutil.Error):  # A pipe or an unreadable file is left out.
            shutil.copytree(".", place, symlinks=True, dirs_exist_ok=True)
        os.chdir(place)
        return call()

    try:
        with Process(run) as process:
            return process.wait()
    finally:
        shutil.rmtree(place, ignore_errors=True)
