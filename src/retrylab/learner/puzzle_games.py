"""`puzzle`: one of the course's puzzles as a game, whose code the learner can repair."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from retrylab.errors import UsageError, unknown
from retrylab.faults.shell import require
from retrylab.games.game import Briefing, Game
from retrylab.games.rules import Rules
from retrylab.games.scenes.copies import Data
from retrylab.learner.practice_log import practice_so_far, remember
from retrylab.puzzles import BY_ID
from retrylab.puzzles.puzzle import MAX_CODE, Puzzle
from retrylab.text import printable
from retrylab.workspace.practice import Practice

if TYPE_CHECKING:
    from retrylab.learner.dial_games import DialGame


def rules_of(puzzle_id: str, code: str) -> Rules:
    """Return the rules of a puzzle, with `code` as the code that its copies run."""
    return BY_ID[puzzle_id].rules(code)


def briefing_of(chosen: Puzzle, *, is_edited: bool = False) -> Briefing:
    """Return the text that is shown with a puzzle.

    Edited code gets no hints, par or ending, because those are about the original code.
    """
    if is_edited:
        return Briefing(chosen.goal, chosen.title, chosen.story, shows_state=False)
    return Briefing(chosen.goal, chosen.title, chosen.story, chosen.hints, chosen.par, chosen.what_happened, False)


class PuzzleGame(Game):
    """A game on one of the course's puzzles. It saves the learner's wins, drafts and repairs."""

    def __init__(self, chosen: Puzzle) -> None:
        """Open the puzzle, with the learner's saved draft and best result."""
        self.puzzle, self.code = chosen, chosen.code
        self._notice = ""
        so_far = practice_so_far()
        self._draft, self._fewest = so_far.drafts.get(chosen.id, ""), so_far.won.get(chosen.id)
        self._is_repaired = chosen.id in so_far.repairs
        super().__init__(partial(rules_of, chosen.id, chosen.code), briefing_of(chosen))

    def edit(self, code: str) -> None:
        """Start again with this code in place of the puzzle's."""
        with self._lock:
            self.code = self.puzzle.checked(code)
            self._change_rules(partial(rules_of, self.puzzle.id, self.code))

    def act(self, action: Data, on_progress: Callable[[int], object]) -> None:
        """Carry out an action from the browser: keep a draft, play with edited code, or make an ordinary move."""
        match action:
            case {"do": "draft", "code": str(code)}:
                self._keep_draft(code)
            case {"do": "edit", "code": str(code)}:
                self._notice = ""
                self._keep_draft(code)
                try:
                    self.edit(code)
                except UsageError as error:
                    self._notice = printable(str(error))
            case {"do": "original"}:
                self._notice = ""
                self.edit(self.puzzle.code)
            case _:
                super().act(action, on_progress)

    def view(self) -> Data:
        """Return the game's view, with the state of the learner's repair added."""
        view, chosen, is_edited = super().view(), self.puzzle, self.code != self.puzzle.code
        return view | {
            "briefing": vars(briefing_of(chosen, is_edited=is_edited)),
            "repair": {
                "original": chosen.code,
                "draft": self._draft or chosen.code,
                "is_edited": is_edited,
                "job": chosen.job,
                "hints": chosen.repair_hints,
                "answer": chosen.repair,
                "notice": self._notice,
                "was_won": self._fewest is not None,
                "was_repaired": self._is_repaired,
            },
        }

    def _keep_draft(self, code: str) -> None:
        """Save the code that the learner is typing, if it has changed and is not too long."""
        if code != self._draft and len(code) <= MAX_CODE:
            self._draft = code
            self._save(lambda record: record.drafts.update({self.puzzle.id: code}))

    def _changed(self) -> None:
        """Save a new shortest win, or a repair that the search could not break. Then update the screen."""
        name, count, found = self.puzzle.id, len(self._moves), self._finding
        if self.code == self.puzzle.code:
            if count and self.won and (self._fewest is None or count < self._fewest):
                self._fewest = count
                self._save(lambda record: record.note_win(name, count))
        elif found and found.moves is None and not found.doubt:
            self._is_repaired = True
            self._save(lambda record: record.repairs.update({name: self.code}))
        super()._changed()

    def _save(self, change: Callable[[Practice], object]) -> None:
        """Apply a change to the learner's practice record, and show a notice if it cannot be saved."""
        if warning := remember(change):
            self._notice = warning


def puzzle(puzzle_id: str) -> "PuzzleGame | DialGame":
    """Return one of the course's puzzles. A notebook shows it with buttons."""
    __tracebackhide__ = True
    if not isinstance(puzzle_id, str):
        raise UsageError(f'Give the name of the puzzle in quotes, as in puzzle("half_config"), not {puzzle_id!r}.')
    if chosen := BY_ID.get(puzzle_id):
        if chosen.is_bash:
            require("bash", *chosen.needs)
        return PuzzleGame(chosen)
    from retrylab.learner.dial_games import DialGame  # These load NumPy, and every replay imports this module.
    from retrylab.puzzles.dials import DIAL_PUZZLES

    if puzzle_id not in DIAL_PUZZLES:
        raise unknown("puzzle", puzzle_id, [*BY_ID, *DIAL_PUZZLES])
    return DialGame(DIAL_PUZZLES[puzzle_id])
