"""The laboratory behind a course on scripts that are safe to run again."""

from typing import TYPE_CHECKING

from retrylab.lazy import loader

if TYPE_CHECKING:
    from retrylab.learner.calls import CheckFailed, check, hint, progress
    from retrylab.learner.own_answers import play_answer, step_through
    from retrylab.learner.puzzle_games import puzzle

__all__ = ["CheckFailed", "check", "hint", "play_answer", "progress", "puzzle", "step_through"]
__getattr__, __dir__ = loader(
    globals(),
    {
        "learner.calls": "CheckFailed check hint progress",
        "learner.own_answers": "play_answer step_through",
        "learner.puzzle_games": "puzzle",
    },
)
