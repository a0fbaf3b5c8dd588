"""Simulates a learner's policy with a time limit. A hang that a control starts is silent, and cannot be interrupted."""

import sys
import threading
from types import FrameType
from typing import Any

from retrylab.sandbox.outcome import Outcome
from retrylab.sandbox.source import is_own
from retrylab.stampede import Policy, Run, Scenario, simulate
from retrylab.stampede.sleeping import PolicySlept

PATIENCE = 10.0
"""The time limit, in real seconds. The longest simulation that the controls allow takes less than one."""


def try_policy(policy: Policy, scenario: Scenario, seed: int) -> Run | str:
    """Simulate a policy in a thread. Return the run, or a message if the policy fails, sleeps or takes too long."""
    results: list[Run | str] = []
    abandoned = threading.Event()

    def stop_if_abandoned(frame: FrameType, event: str, argument: Any) -> Any:
        if abandoned.is_set():
            raise SystemExit
        return stop_if_abandoned if is_own(frame.f_code.co_filename) else None

    def watched(attempt: int, previous: float, rng: Any) -> float:
        sys.settrace(stop_if_abandoned)
        try:
            return policy(attempt, previous, rng)
        finally:
            sys.settrace(None)

    def work() -> None:
        try:
            results.append(simulate(watched, scenario, seed=seed))
        except PolicySlept as error:
            results.append(error.what)
        except BaseException as error:
            results.append(str(Outcome.of_error(error)))

    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    try:
        worker.join(PATIENCE)
        return results[0] if results else f"was still running after {PATIENCE:g} s. It should return at once."
    finally:
        abandoned.set()
