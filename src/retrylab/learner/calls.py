"""`check`, `hint` and `progress`: the calls that a learner makes in an exercise notebook."""

import os
import sys
import textwrap
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from retrylab.checks.exercise import Picture
from retrylab.checks.runner import judge
from retrylab.checks.verdict import WIDTH, Verdict
from retrylab.errors import PlainError, UsageError
from retrylab.learner.course_map import CourseMap
from retrylab.learner.home import course_here, find_home
from retrylab.learner.practice_log import practice_so_far
from retrylab.learner.standing import LearnerStanding, standing_in
from retrylab.learner.waiting import Waiting
from retrylab.storage import explain
from retrylab.workspace import answers, place
from retrylab.workspace.answers import Answer
from retrylab.workspace.progress import Progress, editing

_unsaved = Progress()
_UNTIL_SAVED = (
    "The notebook may not be saved either, so keep it open, or copy your answer somewhere safe.\n"
    "When the cause is fixed, save the notebook and run this cell again."
)

T = TypeVar("T")


class CheckFailed(PlainError, AssertionError):
    """An answer did not pass. `verdict` has every case's result."""

    def __init__(self, verdict: Verdict) -> None:
        """Keep the verdict, and say that the exercise is not solved or why it was not tried."""
        super().__init__(verdict.headline if verdict.why_not_tried else f"{verdict.exercise.id} is not solved yet.")
        self.verdict = verdict

    def __reduce__(self) -> tuple[Any, ...]:
        """Let pickle make the error again from its verdict."""
        return CheckFailed, (self.verdict,)


def check(exercise_id: str, answer: Any) -> None:
    """Show the verdict on a function, a class or a script's `Path`. Raises `CheckFailed` unless every case passes."""
    __tracebackhide__ = True
    try:
        with Waiting(exercise := course_here().find(exercise_id), kernel_shell()) as watch:
            verdict = judge(exercise, answer, watch=watch)
    except KeyboardInterrupt:
        raise CheckInterrupted from None
    # Save before the verdict is shown, so that every pass that the learner sees has been saved.
    best = _save_verdict(exercise_id, verdict, answer)
    _show_verdict(exercise_id, verdict, best)
    if verdict.counterexample in verdict.failures_on_show or (verdict.passed and kernel_shell()):
        from retrylab.learner.own_answers import offer  # It loads the games, which most checks do not need.

        offer(verdict, answer, kernel_shell())
    if not verdict.passed:
        raise CheckFailed(verdict)


def _save_verdict(exercise_id: str, verdict: Verdict, answer: Any) -> int:
    """Save the score, and the answer's source if it earned any points. Return the best score so far."""

    def award(record: Progress) -> int:
        """Record the verdict, and return the best score so far."""
        if verdict.passed:
            record.solved.add(exercise_id)
        elif verdict.score:
            record.earn(exercise_id, verdict.score)
        return verdict.exercise.points if exercise_id in record.solved else record.credit.get(exercise_id, 0)

    def source() -> Answer:
        from retrylab.learner.answer_source import source_of  # It loads IPython, which a script may not need.

        return source_of(verdict.exercise, answer, verdict.score)

    return _remember(exercise_id, award, source if verdict.score else None)


def _show_verdict(exercise_id: str, verdict: Verdict, best: int) -> None:
    """Print the verdict, and a reminder if an earlier answer scored more. In a notebook, also draw its pictures."""
    # In a notebook, `CheckFailed` already shows the one line of an unjudged verdict.
    if not (verdict.why_not_tried and kernel_shell()):
        print(verdict)
    if verdict.properties and best > verdict.score:
        print(
            f"\nYour best score, {best} of {verdict.exercise.points}, is kept. "
            f"`retrylab answers {exercise_id}` prints that answer."
        )
        print("A hand-in is graded on the code that is in your notebook, so put your best answer there.")
    if kernel_shell():
        for picture in verdict.pictures:
            _draw(picture)


def hint(exercise_id: str) -> None:
    """Show the next of an exercise's three hints. After the last, show all three."""
    if not (hints := course_here().find(exercise_id).hints):
        print(f"{exercise_id} has no hints.")
        return

    def take_one(record: Progress) -> int:
        seen = record.hints.get(exercise_id, 0)
        record.hints[exercise_id] = min(seen + 1, len(hints))
        return seen

    shown = _remember(exercise_id, take_one)
    for index in [shown] if shown < len(hints) else range(len(hints)):
        print(textwrap.fill(f"Hint {index + 1} of {len(hints)}. {hints[index]}", WIDTH))


def progress() -> CourseMap:
    """Return the course as a map, with what is solved and what is next. A notebook shows it with links."""
    if not (home := find_home()):
        course = course_here()
        return CourseMap(LearnerStanding(course, course.originals, _unsaved, None, practice_so_far()), "..")
    workspace, folder = home
    return CourseMap(standing_in(workspace), os.path.relpath(workspace.root, folder))


class CheckInterrupted(KeyboardInterrupt):
    """The learner has interrupted a check. A notebook shows one line in place of the traceback."""

    def _render_traceback_(self) -> list[str]:
        """Give IPython a short message to show in place of a traceback."""
        return ["The check was interrupted, and its processes are gone."]


def _remember(exercise_id: str, change: Callable[[Progress], T], source: Callable[[], Answer] | None = None) -> T:
    """Apply a change to the learner's progress. Outside a workspace, and in its solutions, it lasts until exit."""
    unsaved = "Your progress was not saved" + (", and no copy of this answer was kept" if source else "")
    try:
        workspace, folder = find_home() or (None, Path())
        if workspace and not folder.is_relative_to(workspace.root / "solutions"):
            if source:  # Keep the answer first, so that an exercise never counts as solved without a saved answer.
                answers.keep(workspace.state, exercise_id, source())
                unsaved = "A copy of this answer is kept, but your progress was not saved"
            with editing(workspace.state) as record:
                result = change(record)
            if found := workspace.originals().answer_places().get(exercise_id):
                with suppress(OSError):  # A failure here is not worth a warning, and the next check tries again.
                    place.note(workspace.state, place.Place(*found))
                    workspace.remember([found[0]])
            return result
    except UsageError as error:
        print(f"{unsaved}: {error}", file=sys.stderr)
    except OSError as error:
        print(f"{unsaved}. {explain(error)}\n{_UNTIL_SAVED}", file=sys.stderr)
    return change(_unsaved)


def kernel_shell() -> Any:
    """Return the notebook's IPython shell, or None outside a notebook."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    return shell if hasattr(shell, "kernel") else None


def _draw(picture: Picture) -> None:
    """Draw a verdict's picture, and display it in the notebook."""
    from IPython.display import display

    from retrylab import plots

    display(getattr(plots, picture.plot)(*picture.arguments))  # type: ignore[no-untyped-call]
