"""The rules of a game on a learner's own job."""

from collections.abc import Callable
from typing import Any

from retrylab.errors import UsageError
from retrylab.faults.jobs import Action, Runnable
from retrylab.faults.shell import Script, require
from retrylab.games.game import Briefing
from retrylab.games.rules import Rules, alike

MAX_COPIES, MAX_KILLS = 4, 9


def own_game(
    job: Runnable, inspect: Action, setup: Action | None, copies: int, kills: int, goal: Callable[[Any], object] | None
) -> tuple[Callable[[], Rules], Briefing]:
    """Check the arguments of `play`, and return a function that makes the game's rules, and the game's briefing."""
    if isinstance(job, Script):
        require("bash")
    elif not callable(job):
        raise UsageError(f"A job is a function of no arguments, or a Script, not {job!r}.")
    for name, function in {"inspect": inspect, "setup": setup, "goal": goal}.items():
        is_left_out = name != "inspect" and not function
        if not is_left_out and not callable(function):
            raise UsageError(f"{name} must be a function, not {function!r}. Pass its name, without the parentheses.")
    for name, value, least, most in ("copies", copies, 1, MAX_COPIES), ("kills", kills, 0, MAX_KILLS):
        if type(value) is not int or not least <= value <= most:
            raise UsageError(f"{name} must be a whole number from {least} to {most}, not {value!r}.")
    aim = "Let every copy finish, and leave a state that clean runs do not leave."
    if goal:
        aim = (goal.__doc__ or "").strip().partition("\n")[0] if hasattr(goal, "__code__") else ""
        aim = aim or "Let every copy finish, and leave a state that meets your goal."
    return lambda: Rules(alike(lambda url: job, copies), inspect, setup, kills, goal=goal), Briefing(aim)
