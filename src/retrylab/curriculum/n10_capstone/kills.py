"""Killing a deploy at every point, and running it again.

This is done once, and several properties share the results.
"""

import pickle
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from retrylab.checks.common.locks import BUSY
from retrylab.checks.exercise import given
from retrylab.curriculum.n10_capstone.deploys import Conditions, Deploy, artifact, site
from retrylab.faults.kill_sweep import distinct_kills
from retrylab.faults.stepping import Stepper
from retrylab.faults.trials import TrialResult, revisit
from retrylab.sandbox.outcome import Outcome


@dataclass(frozen=True)
class Recovery(TrialResult):
    """The record of one kill, and of the rerun after it."""

    story: str
    notes: list[str]
    had_registered: bool
    file_after_kill: bytes | None
    rerun: Deploy
    file_after_rerun: bytes | None
    charges: int


class _Trials(ExitStack):
    """The deploy as a job to kill. Each trial has a new machine and a new server."""

    def __init__(self, answer: Any) -> None:
        """Keep the answer. If it is a Bash script, its commands can also be killed part-way through."""
        super().__init__()
        self._answer, self.can_tear = answer, isinstance(answer, Path)

    def set_up(self) -> None:
        """Replace the site and its server with fresh ones, for the next trial."""
        self.close()
        self.site = self.enter_context(site(self._answer))

    def server_activity(self) -> int:
        """Return a count that grows whenever the server gets a request or makes a charge."""
        return len(self.site.api.log) + len(self.site.api.ledger)

    def start(self) -> Stepper:
        """Start the learner's deploy, and return the stepper that controls it."""
        return Conditions().start(self._answer, self.site.api.url, stepped=True)

    def complete(self) -> Outcome:
        """Run the learner's deploy to its end, and return how it ended."""
        return self.start().wait()


def _sweep(answer: Any) -> Iterator[Recovery]:
    """Kill the deploy at each point in turn, run it again, and yield the record of each kill."""
    given("The deploy is killed at each point in turn, and run again.")
    with _Trials(answer) as trials:
        for dead in distinct_kills(trials, trials.set_up, trials.server_activity):
            place, point = trials.site, dead.history[-1]
            place.history.append(f"Run 1 is killed {'when it ' if point.when == 'note' else ''}{point}")
            left, had_registered = artifact(), bool(place.api.ledger)
            rerun = place.run()
            trials.close()  # Only then is the ledger complete.
            story = "\n".join(place.history)
            yield Recovery(story, dead.notes, had_registered, left, rerun, artifact(), len(place.api.ledger))


def recoveries(answer: Any, *, locked_out: bool = False) -> Iterator[Recovery]:
    """Yield the record of each kill, and make its story the situation that a verdict shows.

    A rerun that the lock refused shows nothing about other properties, so it is left out unless `locked_out` is true.
    """
    record = Path(tempfile.gettempdir(), "recoveries.pickle")  # Each case has its own process, in one sandbox.
    if not record.exists():
        record.write_bytes(pickle.dumps(list(_sweep(answer))))
    for each in pickle.loads(record.read_bytes()):
        if locked_out or each.rerun.status != BUSY:
            given(each.story)
            revisit(each.trial)
            yield each
