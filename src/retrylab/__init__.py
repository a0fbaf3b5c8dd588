"""The laboratory behind a course on scripts that are safe to run again."""

from typing import TYPE_CHECKING

from retrylab.lazy import loader

if TYPE_CHECKING:
    from retrylab.learner.calls import CheckFailed, check, hint, progress
    from retrylab.learner.own_answers import play_answer, step_through
    from retrylab.learner.predictions import predict
    from retrylab.learner.puzzle_games import puzzle
    from retrylab.learner.steps import check_step

__all__ = ["CheckFailed", "check", "check_step", "hint", "play_answer", "predict", "progress", "puzzle", "step_through"]
__getattr__, __dir__ = loader(
    globals(),
    {
        "learner.calls": "CheckFailed check hint progress",
        "learner.own_answers": "play_answer step_through",
        "learner.predictions": "predict",
        "learner.puzzle_games": "puzzle",
        "learner.steps": "check_step",
    },
)
