"""The sweeps as a notebook calls them: on a whole program, with a time limit, and a warning of what they missed."""

import copy
import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from retrylab.errors import UsageError
from retrylab.faults.blind_spots import blind_spots, warn_of
from retrylab.faults.jobs import Action, Function, Job, Runnable
from retrylab.faults.kill_sweep import Crashes, every_crash
from retrylab.faults.race_sweep import Race
from retrylab.faults.race_sweep import races as every_race
from retrylab.faults.shell import Script
from retrylab.sandbox import child
from retrylab.sandbox.interpreter import EXPERIMENT_LIMIT, run_sandboxed
from retrylab.sandbox.limits import LIMIT
from retrylab.sandbox.outcome import Mishap
from retrylab.sandbox.program import Program

T = TypeVar("T")
_MOST_RUNS = 1000


def crash_points(job: Runnable, inspect: Action, *, setup: Action | None = None, limit: float | None = None) -> Crashes:
    """SIGKILL `job` just before and just after each of its I/O calls, and rerun it each time.

    A `Script` is killed before each command, and part-way through each that writes. Each trial starts in a fresh
    working directory, which `setup` may fill. `inspect` describes that directory. One run may take `limit` seconds.
    """
    return _sweep(every_crash, job, inspect, setup, limit)


def races(job: Runnable, inspect: Action, *, setup: Action | None = None, limit: float | None = None) -> list[Race]:
    """Pause copy A of `job` at each point in turn, let copy B run, then let A finish.

    Each race starts in a fresh working directory, which `setup` may fill. Its result is what `inspect` sees.
    If the job marks its critical moment with a `note`, the races are run again with B held there.
    """
    return _sweep(every_race, job, inspect, setup, limit)


def _job_with_limit(job: Runnable, limit: float | None) -> Job:
    """Check the arguments, and return `job` as a `Job` with this time limit."""
    if limit is not None and not (isinstance(limit, int | float) and 0 < limit < math.inf):
        raise UsageError(f"limit must be a number of seconds above 0, not {limit!r}.")
    if isinstance(job, Script):
        job = copy.copy(job)
        job.limit = limit or job.limit
        return job
    if not callable(job):
        raise UsageError(f"A job is a function of no arguments, or a Script, not {job!r}.")
    return Function(Program(job), limit or LIMIT)


def _run(sweep: Callable[..., T], job: Job, inspect: Action, setup: Action | None) -> tuple[list[str], T]:
    """Return the job's blind spots, and the result of the sweep."""
    return blind_spots(job, setup), sweep(job, inspect, setup=setup)


def _sweep(sweep: Callable[..., T], job: Runnable, inspect: Action, setup: Action | None, limit: float | None) -> T:
    """Run a sweep in a sandbox, warn of its blind spots, and return its result."""
    run = functools.partial(_run, sweep, _job_with_limit(job, limit), inspect, setup)
    in_all = max(EXPERIMENT_LIMIT, _MOST_RUNS * (limit or 0))
    try:
        spots, result = run() if child.in_sandbox() else run_sandboxed(run, in_all).result()
    except Mishap as mishap:
        if mishap.outcome.ending != "stuck":
            raise
        raise Mishap(
            replace(mishap.outcome, summary=f"{mishap.outcome.summary}. For more time, pass limit=SECONDS")
        ) from None
    warn_of(spots)
    return result
