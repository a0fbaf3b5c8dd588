"""The jobs that a sweep can kill and race. A `Script` is one such job, and a Python function is another."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from retrylab.faults import trials
from retrylab.faults.stepping import Stepped, Stepper
from retrylab.sandbox.limits import LIMIT
from retrylab.sandbox.outcome import Outcome
from retrylab.sandbox.process import Process

Action = Callable[[], object]


class Job(Protocol):
    """Code that can be started in a new process, stepped and killed."""

    @property
    def can_tear(self) -> bool:
        """Whether its steps are whole commands, which can also be stopped part-way."""

    def start(self) -> Stepper:
        """Start the job in a new process, which moves only when it is told to."""

    def complete(self) -> Outcome:
        """Run the job to its end in a new process, and return how it ended."""


@dataclass(frozen=True)
class Function:
    """A Python function as a `Job`."""

    call: Action
    limit: float = LIMIT
    can_tear = False

    def start(self) -> Stepper:
        """Start the function in a new process, and return the stepper that controls it."""
        return Stepped(self.call, self.limit)

    def complete(self) -> Outcome:
        """Run the function to its end in a new process, and return how it ended."""
        with self.start() if trials.camera else Process(self.call, self.limit) as process:
            return process.wait()


Runnable = Job | Action


def job_of(runnable: Runnable) -> Job:
    """Wrap a plain function as a `Job`. A job is returned unchanged."""
    return Function(runnable) if callable(runnable) else runnable


def run_again(call: Action) -> Outcome:
    """Run `call` in a new process, after a kill or beside a paused rival. A learner can step through such a run."""
    return Function(call).complete()
