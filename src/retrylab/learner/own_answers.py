"""`step_through` and `play_answer`: games on a learner's own answer to an exercise."""

from collections.abc import Callable
from functools import partial
from typing import Any

from retrylab.checks.exercise import Exercise
from retrylab.checks.filming import scenes_of_a_failure
from retrylab.checks.packing import PackedAnswer, pack_answer
from retrylab.checks.runner import judge
from retrylab.checks.verdict import CaseResult, Verdict
from retrylab.errors import UsageError
from retrylab.faults.shell import require
from retrylab.games.film import Film
from retrylab.games.game import Briefing, Game
from retrylab.games.rules import Rules
from retrylab.games.scenes.copies import Data
from retrylab.games.shown import Shown
from retrylab.learner.home import course_here
from retrylab.puzzles.for_answers import GAMES
from retrylab.text import printable


def step_through(exercise_id: str, answer: Any) -> Film:
    """Show, one step at a time, the kill or the race in which an answer fails. It takes what `check` takes."""
    __tracebackhide__ = True
    verdict = judge(exercise := course_here().find(exercise_id), answer, with_advice=False)
    if verdict.why_not_tried:
        raise UsageError(verdict.headline)
    if not verdict.counterexample:
        instead = f"Try play_answer({exercise.arguments})." if exercise.id in GAMES else f"See {exercise.call}."
        raise UsageError(
            f"No kill and no race of the check makes this answer fail, so there is none to show. {instead}"
        )
    return _film(exercise, pack_answer(exercise, answer), verdict.counterexample)


def play_answer(exercise_id: str, answer: Any) -> Game:
    """Return a game in which you try to break your own answer. It takes what `check` takes."""
    __tracebackhide__ = True
    exercise = course_here().find(exercise_id)
    if exercise.id not in GAMES:
        raise UsageError(f"{exercise.id} has no kills or races to play. These exercises do: {', '.join(GAMES)}.")
    if exercise.script:
        require("bash", *exercise.needs)
    try:
        return _game(exercise, pack_answer(exercise, answer))
    except UsageError as error:
        raise UsageError(f"{exercise.id}: {error}") from None


def _film(exercise: Exercise, packed: PackedAnswer, failure: CaseResult) -> Film:
    """Run the failed case again, and return its steps as a film."""
    [case] = [case for case in exercise.cases if case.id == failure.id]
    return Film(f'{exercise.id} fails "{case.name}"', printable(failure.detail), scenes_of_a_failure(case, packed))


def _rules(exercise_id: str, load: Callable[[], Any]) -> Rules:
    """Return the rules of the game on an exercise, for the answer that `load` gives."""
    return GAMES[exercise_id].rules(load)


def _game(exercise: Exercise, packed: PackedAnswer) -> Game:
    """Return the game in which a learner tries to break this answer."""
    briefing = Briefing(GAMES[exercise.id].goal, f"Your {exercise.id}", shows_state=False)
    return Game(partial(_rules, exercise.id, packed.load), briefing)


class _Offer(Shown):
    """A button under a verdict. Nothing is run until it is pressed."""

    how_to_start = ""

    def __init__(self, label: str, text: str, open_it: Callable[[], Shown]) -> None:
        self._label, self._text, self._open_it = label, text, open_it
        self._opened: Shown | None = None
        self._problem = ""

    def view(self) -> Data:
        """Return the view of the game once it is open, and until then the button that opens it."""
        return self._opened.view() if self._opened else {"offer": {"label": self._label, "problem": self._problem}}

    def act(self, action: Data, on_progress: Callable[[int], object]) -> None:
        """Open the game on the first click, and pass each later action on to it."""
        if self._opened:
            self._opened.act(action, on_progress)
            return
        try:
            self._opened = self._open_it()
        except UsageError as error:
            self._problem = printable(str(error))

    def prepare_for_a_click(self) -> None:
        """Let the game, if it is open, work out its next positions in advance."""
        if self._opened:
            self._opened.prepare_for_a_click()

    def __repr__(self) -> str:
        """Return the text that stands in for the button where there are no widgets."""
        return self._text


def offer(verdict: Verdict, answer: Any, shell: Any) -> None:
    """After a verdict, offer to step through its counterexample, or to play an answer that passed."""
    exercise, is_watched = verdict.exercise, shell and shell.kernel._allow_stdin  # It is false under nbval.
    if failure := verdict.counterexample:
        text = f"To step through it, run: from retrylab import step_through; step_through({exercise.arguments})"
        button = _Offer("Step through it", text, partial(_film, exercise, pack_answer(exercise, answer), failure))
    elif exercise.id in GAMES and is_watched:
        text = f"To try to break it yourself, run: from retrylab import play_answer; play_answer({exercise.arguments})"
        button = _Offer("Try to break it yourself", text, partial(_game, exercise, pack_answer(exercise, answer)))
    else:
        return
    if is_watched:
        from IPython.display import display

        display(button)  # type: ignore[no-untyped-call]
    else:
        print(f"\n{button}")
