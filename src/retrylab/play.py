"""Games in which you step and kill copies of your own code. See docs/play.md."""

from collections.abc import Callable
from typing import Any

from retrylab.faults.jobs import Action, Runnable
from retrylab.games.game import Game
from retrylab.games.own_code import own_game
from retrylab.puzzles import BY_ID
from retrylab.puzzles.dials import DIAL_PUZZLES

__all__ = ["PUZZLES", "Game", "play"]

PUZZLES = (*BY_ID, *DIAL_PUZZLES)
"""The ids that `retrylab.puzzle` takes."""


def play(
    job: Runnable,
    inspect: Action,
    setup: Action | None = None,
    copies: int = 1,
    kills: int = 0,
    goal: Callable[[Any], object] | None = None,
) -> Game:
    """Return a game in which you step so many `copies` of `job`, and may kill them so many times.

    `job`, `inspect` and `setup` are as for `crash_points`. `goal(state)` is asked once every copy has finished.
    With no goal, you win by leaving a state that clean runs do not leave.
    """
    return Game(*own_game(job, inspect, setup, copies, kills, goal))
