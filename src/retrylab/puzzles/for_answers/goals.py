"""The goals that games on Python answers and on Bash answers share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from retrylab.faults.jobs import Runnable
from retrylab.games.rules import Facts, Fault, Rules, alike
from retrylab.puzzles.props import count_lines, has_two_inside, nothing

Job = Callable[[Callable[[], Any], str], Runnable]
"""A function that makes one copy's job. It is given a function that loads the answer, and the server's address."""


@dataclass(frozen=True)
class AnswerGame:
    """A game in which the player tries to break a learner's answer to one exercise."""

    goal: str
    job: Job
    inspect: Callable[[], object]
    is_done: Callable[[Facts], object]
    """Whether the job has been done. An ending in which it has not is a win."""
    is_harmed: Callable[[Facts], object] = lambda facts: False
    """Whether something has happened that must not, even for a moment."""
    setup: Callable[[], object] | None = None
    copies: int = 1
    kills: int = 1
    faults: tuple[Fault, ...] = ()
    has_server: bool = False
    power_file: str = ""

    def rules(self, load: Callable[[], Any]) -> Rules:
        """Return this game's `Rules`, for the answer that `load` gives."""
        return Rules(
            alike(lambda url: self.job(load, url), self.copies),
            self.inspect,
            self.setup,
            self.kills,
            self.faults,
            breaks=self._is_broken,
            works=self.is_done,
            has_server=self.has_server,
            power_file=self.power_file,
        )

    def _is_broken(self, facts: Facts) -> bool:
        """Return whether the player has won, because harm was done or the game ended without the job done.

        After a power cut nothing is run again, so the job must be done only if it has reported success.
        """
        should_be_done = facts.succeeded if self.power_file else facts.is_over
        return bool(self.is_harmed(facts) or (should_be_done and not (facts.succeeded and self.is_done(facts))))


def lock_game(job: Job, *, kills: int, setup: Callable[[], object] | None = None) -> AnswerGame:
    """Return a game in which the player tries to get two copies inside a lock at once."""
    refused = ", or get one refused while no other is running" if kills else ""
    return AnswerGame(
        f"Get two copies inside the lock at the same time{refused}.",
        job,
        nothing,
        is_done=lambda facts: facts.notes >= facts.succeeded > 0,
        is_harmed=lambda facts: has_two_inside(facts) or facts.refused_alone,
        setup=setup,
        copies=2,
        kills=kills,
    )


def marker_game(job: Job, setup: Callable[[], object] | None = None) -> AnswerGame:
    """Return a game in which the player tries to get a step skipped, or the next run to fail."""
    goal = "Let it finish while the step has never been done, or make the next run fail."
    return AnswerGame(goal, job, lambda: count_lines("migrations"), lambda facts: facts.state, setup=setup)


def charge_game(job: Job) -> AnswerGame:
    """Return a game in which the player tries to get a customer charged twice, or not at all."""
    return AnswerGame(
        "Get the customer charged twice, or not at all.",
        job,
        nothing,
        is_done=lambda facts: facts.charges == 1,
        is_harmed=lambda facts: facts.charges > 1,
        faults=(Fault.LOST_REPLY,),
        has_server=True,
    )
