"""All that a pack's checks and sample answers need. See docs/authoring.md."""

from retrylab.checks.common.bank import Bash, right, wrong
from retrylab.checks.common.bash import attempt as run
from retrylab.checks.common.bash import expect_sleeps, expect_status, script
from retrylab.checks.common.locks import add_lock_cases
from retrylab.checks.common.sweeps import expect_survives_kills, expect_survives_races
from retrylab.checks.exercise import Failure, expect, given
from retrylab.checks.pack_code import PackExercise as Exercise
from retrylab.checks.pack_code import hidden
from retrylab.faults.api import FakeAPI
from retrylab.faults.clock import VirtualClock
from retrylab.faults.shell import flaky

__all__ = [
    "Bash",
    "Exercise",
    "Failure",
    "FakeAPI",
    "VirtualClock",
    "add_lock_cases",
    "expect",
    "expect_sleeps",
    "expect_status",
    "expect_survives_kills",
    "expect_survives_races",
    "flaky",
    "given",
    "hidden",
    "right",
    "run",
    "script",
    "wrong",
]
