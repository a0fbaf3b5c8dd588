"""The exercises of lesson 04."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from retrylab.checks.common.delays import LATE, WIDE, close, exact_delay, require_number
from retrylab.checks.common.retries import RetryTrial
from retrylab.checks.exercise import Exercise, Failure, given

BACKOFF_DELAY = Exercise(
    id="backoff_delay",
    points=1,
    hints=(
        "The formula is in the statement. Try it by hand with attempt 2,000: in what order does Python work it out?",
        "Python calculates the product before `min` sees it, and a float cannot be larger than about 2**1024. "
        "Stop doubling when you pass the cap, or catch the OverflowError.",
        "`math.ldexp(base, attempt)` is `base * 2**attempt`. It raises OverflowError when that is too large for any "
        "float, and then it is certainly above `cap`.",
    ),
    debrief="The cap now applies even when the power is too large for a float. A worker reaches that after about a "
    "thousand failures in a row. "
    "Every client that uses this formula waits exactly as long, and lesson 05 shows why that is dangerous.",
)


def _expect_delays(answer: Any, arguments: Sequence[tuple[int, float, float]]) -> None:
    """Fail unless the answer returns the exact backoff delay for each set of arguments."""
    for attempt, base, cap in arguments:
        given(f"backoff_delay({attempt}, {base}, {cap})")
        got, wanted = require_number(answer(attempt, base, cap)), exact_delay(attempt, base, cap)
        if not close(got, wanted):
            raise Failure(f"returned:  {got}", f"expected:  {wanted}")


@BACKOFF_DELAY.case("starts at base, and doubles")
def doubles(answer: Any) -> None:
    """Check that the delay starts at `base`, and doubles with each attempt."""
    _expect_delays(answer, [(attempt, base, 1000.0) for base in (1.0, 3.0, 0.1, 0.00025) for attempt in range(8)])


@BACKOFF_DELAY.case("stops at the cap")
def stops_at_the_cap(answer: Any) -> None:
    """Check that the delay stops growing at the cap."""
    pairs = (1.0, 5.0), (1.0, 32.0), (0.3, 2.5), (5.0, 5.0), (10.0, 3.0), (0.01, 0.5)
    _expect_delays(answer, [(attempt, base, cap) for base, cap in pairs for attempt in range(9)])


@BACKOFF_DELAY.case("works for a very late attempt")
def late_attempts(answer: Any) -> None:
    """Check that the delay is right for an attempt so late that the doubling could overflow."""
    _expect_delays(answer, [*LATE, (100, 1e300, 1e305)])


@BACKOFF_DELAY.case("keeps doubling until the cap, however far off")
def distant_caps(answer: Any) -> None:
    """Check that the delay keeps doubling until it reaches a very large cap."""
    _expect_delays(answer, [(20, 1.0, 1e9), *WIDE])


RETRY = Exercise(
    id="retry",
    points=3,
    hints=(
        "Write out what should happen for three attempts that all fail. How many calls, and how many sleeps?",
        "Return from inside the `try`, so that any result counts. In the `except`, the last attempt is special: it "
        "raises, and does not sleep.",
        "`for attempt in range(attempts):` then `try: return operation()`. Under `except Exception:`, use a bare "
        "`raise` if `attempt == attempts - 1`, and otherwise `sleep(backoff_delay(attempt, base, cap))`.",
    ),
    debrief="The loop has a limit, does not sleep after the last attempt, and gives its caller the real error. It "
    "still retries errors that will never go away, and it counts attempts and not time. Each attempt must also start "
    "from the beginning. If the operation reads a stream, open the stream inside it, or a retry sends only what the "
    "first attempt left.",
)

RETRY_WITHIN = Exercise(
    id="retry_within",
    points=3,
    hints=(
        "Start from your `retry`. There is one more reason to stop, and it is known before the sleep begins.",
        "Read the clock once at the start to fix a deadline. The operation takes time too, so read it again after "
        "each failure, and ask when the coming wait would end.",
        "`deadline = clock() + budget`. In the `except`, raise if this was the last attempt or if "
        "`clock() + delay > deadline`. Otherwise `sleep(delay)`.",
    ),
    debrief="The loop starts no wait that would end after the deadline, so it wastes no time. But an attempt that has "
    "started can still run for ever. Only a timeout on the operation itself can stop that.",
)


class StoreError(Exception):
    """An error class of our own, which an answer can catch only by catching every Exception."""


_DOWN = [ConnectionError]

_LOOP_CASES: dict[str, list[dict[str, Any]]] = {
    "returns the first result, whatever it is": [
        {"script": [result], "attempts": 3} for result in ("ok", None, False, 0, "", ValueError("only a value"))
    ],
    "retries with growing waits": [
        {"script": [ConnectionError, "ok"], "attempts": 3},
        {"script": [*_DOWN * 3, "ok"], "attempts": 4},
        {"script": [*_DOWN * 3, None], "attempts": 9, "base": 0.3},
    ],
    "gives up without a last sleep, and raises the last failure": [
        {"script": _DOWN, "attempts": 2},
        {"script": _DOWN, "attempts": 1},
        {"script": [ConnectionError, ConnectionError, TimeoutError, "too late"], "attempts": 3},
    ],
    "caps the waits": [
        {"script": _DOWN, "attempts": 6, "cap": 5.0},
        {"script": _DOWN, "attempts": 3, "base": 10.0, "cap": 3.0},
    ],
    "retries any Exception, and nothing else": [
        {"script": [ValueError, KeyError, StoreError, AssertionError, "ok"], "attempts": 5},
        {"script": [KeyboardInterrupt], "attempts": 3},
        {"script": [ConnectionError, SystemExit], "attempts": 3},
        {"script": [GeneratorExit], "attempts": 3},
    ],
}

# These go last, because a verdict can show only a part of so long a run.
_LONG_CASES: dict[str, list[dict[str, Any]]] = {
    "lasts through a very long outage": [
        {"script": _DOWN, "attempts": 1100, "cap": 5.0},
        {"script": _DOWN, "attempts": 80, "base": 1e-20, "cap": 5.0},
    ],
}

_BUDGET_CASES: dict[str, list[dict[str, Any]]] = {
    "starts no wait that would end after the budget": [
        {"script": _DOWN, "attempts": 10, "budget": 5.0},
        {"script": _DOWN, "attempts": 10, "budget": 0.5},
        {"script": _DOWN, "attempts": 10, "budget": 9.5, "cap": 2.0},
    ],
    "allows a wait that ends exactly on the budget": [{"script": _DOWN, "attempts": 10, "budget": 3.0}],
    "counts all the time that passes": [
        {"script": _DOWN, "attempts": 10, "budget": 10.0, "duration": 4.0},
        {"script": _DOWN, "attempts": 10, "budget": 4.5, "duration": 4.0},
        {"script": _DOWN, "attempts": 10, "budget": 8.0, "oversleep": 1.5},
    ],
    "always makes one call, and keeps a late result": [
        {"script": _DOWN, "attempts": 3, "budget": 0.0},
        {"script": ["ok"], "attempts": 3, "budget": 2.0, "duration": 5.0},
        {"script": [ConnectionError, "ok"], "attempts": 3, "budget": 7.0, "duration": 5.0},
    ],
}


def _run_trials(trials: list[dict[str, Any]], budget: float | None, answer: Any) -> None:
    """Test the answer's retry loop with a `RetryTrial` for each of these settings."""
    for settings in trials:
        trial = RetryTrial(**settings)
        if trial.budget is None:
            trial.budget = budget
        trial.run(answer)


for _name, _trials in (_LOOP_CASES | _LONG_CASES).items():
    RETRY.case(_name)(partial(_run_trials, _trials, None))
for _name, _trials in (_LOOP_CASES | _BUDGET_CASES | _LONG_CASES).items():
    RETRY_WITHIN.case(_name)(partial(_run_trials, _trials, 86400.0))
