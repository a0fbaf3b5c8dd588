"""A puzzle with settings as a game. It is played with the same calls as a puzzle with code."""

import itertools
import textwrap
from collections.abc import Callable
from dataclasses import asdict

from retrylab.checks.verdict import WIDTH
from retrylab.errors import UsageError
from retrylab.games.scenes.copies import Data
from retrylab.games.shown import Shown
from retrylab.learner.practice_log import remember
from retrylab.puzzles.dials.dial_puzzle import DialPuzzle, Result
from retrylab.text import counted

Labels = tuple[str, ...]
"""The label of each dial's value, in order."""


class DialGame(Shown):
    """A game in which each move gives one dial another value, as in "cap 32 s"."""

    module = "dials"

    def __init__(self, chosen: DialPuzzle) -> None:
        self.puzzle = chosen
        self.start: Labels = tuple(dial.start for dial in chosen.dials)
        self._history = [self.start]
        self._results: dict[Labels, Result] = {}
        self._notice = ""

    @property
    def moves(self) -> list[str]:
        """The moves that have been made."""
        return [move for before, after in itertools.pairwise(self._history) for move in self._between(before, after)]

    @property
    def options(self) -> list[str]:
        """The moves that are possible now."""
        return list(self.neighbours(self._history[-1]))

    @property
    def state(self) -> dict[str, str]:
        """What was measured for each target."""
        return {target.wanted: target.measured for target in self._result(self._history[-1]).targets}

    @property
    def won(self) -> bool:
        """Whether every target is met."""
        return self._wins(self._history[-1])

    def move(self, move: str) -> None:
        """Make one of the `options`."""
        if move not in self.options:
            raise UsageError(f"{move!r} is not a move now. The possible moves are {self.options}.")
        self._history.append(self.neighbours(self._history[-1])[move])
        if self.won:
            self._notice = remember(lambda record: record.note_win(self.puzzle.id, len(self.moves)))
        self._refresh()

    def undo(self) -> None:
        """Take back the last move, if there is one."""
        if len(self._history) > 1:
            self._history.pop()
        self._refresh()

    def restart(self) -> None:
        """Take back every move."""
        del self._history[1:]
        self._refresh()

    def solve(self) -> list[str] | None:
        """Return a shortest list of moves that wins from the start, or None if no settings win."""
        start, every = self._history[0], itertools.product(*(dial.values for dial in self.puzzle.dials))
        nearest_first = sorted(every, key=lambda labels: len(self._between(start, labels)))
        return next((self._between(start, labels) for labels in nearest_first if self._wins(labels)), None)

    def view(self) -> Data:
        """Return the briefing, the moves and the present result, as plain data for the browser."""
        chosen = self.puzzle
        briefing = {name: getattr(chosen, name) for name in ("title", "story", "goal", "hints", "par", "what_happened")}
        rest = {"briefing": briefing, "code": chosen.code, "moves": self.moves, "notice": self._notice}
        return rest | self.view_of(self._history[-1])

    def view_of(self, labels: Labels) -> Data:
        """Return the part of the view that depends on the settings."""
        dials = [
            {"name": dial.name, "meaning": dial.meaning, "labels": list(dial.values), "label": label}
            for dial, label in zip(self.puzzle.dials, labels, strict=True)
        ]
        return {"dials": dials, "won": self._wins(labels)} | asdict(self._result(labels))

    def act(self, action: Data, on_progress: Callable[[int], object]) -> None:
        """Carry out an action from the browser: make a move, undo, restart, or show a solution."""
        match action:
            case {"do": "move", "move": str(move)} if move in self.options:
                self.move(move)
            case {"do": "undo"}:
                self.undo()
            case {"do": "restart"}:
                self.restart()
            case {"do": "show"}:
                self.restart()
                for move in self.solve() or ():
                    self.move(move)

    def __repr__(self) -> str:
        """Return the goal and the present settings, as plain text."""
        chosen, now = self.puzzle, self._history[-1]
        goal = f"Goal: {chosen.goal} It can be done in {counted(chosen.par, 'move')}."
        dials = [
            f"{dial.name}: " + " | ".join(f"[{each}]" if each == label else each for each in dial.values)
            for dial, label in zip(chosen.dials, now, strict=True)
        ]
        targets = [
            f"{'✓' if each.is_met else '✕'} {each.wanted}: {each.measured}" for each in self._result(now).targets
        ]
        ending = textwrap.fill(f"You did it. {chosen.what_happened}", WIDTH) if self.won else ""
        opening = [chosen.title, textwrap.fill(chosen.story, WIDTH), textwrap.fill(goal, WIDTH), chosen.code.rstrip()]
        return "\n\n".join(filter(None, [*opening, "\n".join(dials), "\n".join(targets), ending]))

    def neighbours(self, now: Labels) -> dict[str, Labels]:
        """Return the settings that each move leads to from these."""
        return {
            f"{dial.name} {label}": (*now[:index], label, *now[index + 1 :])
            for index, dial in enumerate(self.puzzle.dials)
            for label in dial.values
            if label != now[index]
        }

    def _between(self, before: Labels, after: Labels) -> list[str]:
        """Return the moves that change the settings from `before` to `after`."""
        changes = zip(self.puzzle.dials, before, after, strict=True)
        return [f"{dial.name} {new}" for dial, old, new in changes if old != new]

    def _result(self, labels: Labels) -> Result:
        """Return the result of running the puzzle with these settings. Each result is cached."""
        if labels not in self._results:
            values = [dial.values[label] for dial, label in zip(self.puzzle.dials, labels, strict=True)]
            self._results[labels] = self.puzzle.run(*values)
        return self._results[labels]

    def _wins(self, labels: Labels) -> bool:
        """Return whether these settings meet all of the puzzle's targets."""
        return all(target.is_met for target in self._result(labels).targets)
