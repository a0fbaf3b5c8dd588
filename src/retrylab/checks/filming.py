"""Tries one case again while a `Camera` records it, to get the steps of the trial that fails."""

from functools import partial
from typing import Any

from retrylab.checks.exercise import Case, Failure
from retrylab.checks.packing import PackedAnswer
from retrylab.errors import UsageError
from retrylab.faults import clock, trials
from retrylab.games.camera import Camera
from retrylab.games.scenes.copies import Data
from retrylab.sandbox.interpreter import run_sandboxed
from retrylab.sandbox.process import Process
from retrylab.sandbox.scratch import fresh_folder

_SLOWER = 5  # A case gets so many times its usual limit, because the camera takes time.


def scenes_of_a_failure(case: Case, packed: PackedAnswer) -> list[Data]:
    """Try a failed case again, and return a scene for each step of the trial that fails."""
    outcome = run_sandboxed(partial(_in_the_sandbox, case, packed), _SLOWER * case.limit + 30)
    if not outcome.ok:
        raise UsageError(f"This failure cannot be stepped through. When it was tried again, the code {outcome}")
    if not outcome.value:
        raise UsageError("This failure did not happen again when it was tried step by step, so it cannot be shown.")
    return list(outcome.value)


def _in_the_sandbox(case: Case, packed: PackedAnswer) -> object:
    """Load the answer, and record the case in a fork."""
    fresh_folder()
    clock.watch_real_sleeps()
    with Process(partial(_film, case, packed.load()), _SLOWER * case.limit) as process:
        return process.wait().result()


def _film(case: Case, answer: Any) -> list[Data]:
    """Run a case under a camera, and return the scenes of the trial that fails, or none if the case passes."""
    fresh_folder()
    trials.camera = camera = Camera()
    try:
        case.trial(answer)
    except (Failure, Exception):
        return camera.scenes(trials.current())
    return []
