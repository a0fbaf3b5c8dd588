"""The steps of lessons 05 and 05b."""

import math
from pathlib import Path
from typing import Any

from retrylab.checks.common.bash import attempt, expect_sleeps, expect_status, failure, script
from retrylab.checks.common.delays import require_number
from retrylab.checks.exercise import Failure, brief, given
from retrylab.lessons.steps.step import step
from retrylab.lessons.steps.trying import expect_results


def _expect_full_jitter(answer: Any, attempt: int, delay: float) -> None:
    """Fail unless the policy's waits for this attempt are spread from 0 to `delay`."""
    import numpy as np  # The other steps here do not need it, and it is slow to load.

    given(f"Your policy is called 400 times with attempt={attempt}, for which the capped delay is {delay} s.")
    rng = np.random.default_rng(0)
    waits = [require_number(answer(attempt, 0.0, rng)) for _ in range(400)]
    commonest = max(waits, key=waits.count)
    if waits.count(commonest) > 4:
        raise Failure(
            f"{waits.count(commonest)} of the waits are exactly {commonest:g} s. Such clients come back together."
        )
    if not (0 <= min(waits) < 0.1 * delay and 0.9 * delay < max(waits) <= delay):
        raise Failure(f"The waits go from {min(waits):.3g} to {max(waits):.3g} s. Expected from 0 to {delay} s.")


@step(
    "waits from 0 to `delay`, and gets all 80 clients through within a minute",
    hints=("Return `rng.uniform(...)`, with 0 as the low end and `delay` as the high end.",),
    old="return delay",
    new="return rng.uniform(0, delay)",
    why="No client knows about any other, and still they no longer arrive together.",
)
def with_jitter(answer: Any) -> None:
    """Check that the learner's policy has full jitter, and gets all 80 clients through within a minute."""
    from retrylab.stampede import simulate

    given("80 clients use your policy, after a 10 s outage.")
    if (run := simulate(answer)).finished_s > 60:
        raise Failure(f"The result: {run}.")
    _expect_full_jitter(answer, 3, 8)


@step(
    "still spreads the waits in a long outage",
    hints=("Swap the two calls, so that `min` is inside `rng.uniform`.",),
    old="return min(32, rng.uniform(0, 2**attempt))",
    new="return rng.uniform(0, min(32, 2**attempt))",
    why="The cap now limits the window, and not the wait. So the clients stay spread out, however long the outage is.",
)
def cap_first(answer: Any) -> None:
    """Check that the learner's policy still spreads its waits once the delay has reached the cap."""
    _expect_full_jitter(answer, 10, 32)
    _expect_full_jitter(answer, 2, 4)


@step(
    "fills the whole window",
    hints=("Multiply before you divide. Bash throws away fractions, so `RANDOM / 32768` alone is always 0.",),
    old="ms=$((RANDOM % window))",
    new="ms=$((window * RANDOM / 32768))",
    why="`RANDOM / 32768` would be a fraction from 0 to 1. With the multiplication first, it works in whole numbers.",
)
def random_wait_sh(answer: Path) -> None:
    """Check that the learner's script prints random waits from the whole window."""
    for window in 300_000, 1000:
        waits = []
        for seed in range(8):
            expect_status(ran := attempt(script(answer, window, seed=seed), f"The window is {window:,} ms."), 0)
            if not ran.stdout.strip().isdecimal():
                raise failure(ran, f"It printed {brief(ran.stdout)}. Expected a whole number of milliseconds.")
            waits.append(int(ran.stdout))
        if not (min(waits) < window / 2 < max(waits) <= window):
            raise Failure(
                f"In 8 runs, the waits went from {min(waits):,} to {max(waits):,} ms.",
                f"Expected from 0 to {window:,}.",
            )


@step(
    "sleeps for the right time",
    hints=("Give `printf` the format, and then two numbers: the whole seconds, and the milliseconds that are left.",),
    old='sleep "$((ms / 1000)).$((ms % 1000))"',
    new="""sleep "$(printf '%d.%03d' $((ms / 1000)) $((ms % 1000)))\"""",
    why="Without the zeros, 5 ms became 500 ms. Now every wait has three digits after the point.",
)
def sleep_ms_sh(answer: Path) -> None:
    """Check that the learner's script sleeps for exactly the given milliseconds."""
    for milliseconds in 2500, 1005, 40:
        expect_sleeps(attempt(script(answer, milliseconds)), [milliseconds / 1000])


@step(
    "accepts any time within the simulated range",
    hints=("Compare `real` with `min(simulated)` and with `max(simulated)`.",),
    old="return real != statistics.median(simulated)",
    new="return not min(simulated) <= real <= max(simulated)",
    why="A real run is evidence against the model only if it differs by more than the model's own runs do.",
)
def is_a_surprise(answer: Any) -> None:
    """Check that the learner's function is true only for a time outside the simulated range."""
    times = [225.5, 176.0, 197.2, 240.1, 160.4]
    examples = {197.2: False, 217.3: False, 161.0: False, 239.0: False, 160.0: True, 60.5: True, 241.0: True}
    expect_results(answer, "is_a_surprise", [((real, times), wanted) for real, wanted in examples.items()])


@step(
    "does not reward clients that give up",
    hints=("Compare `len(finishing_times)` with `clients`.",),
    old="return max(finishing_times)",
    new="""
        if len(finishing_times) < clients:
            return math.inf
        return max(finishing_times)
    """,
    why="Our simulator does the same. Without it, a policy with one attempt could look like the fastest of all.",
)
def time_to_finish(answer: Any) -> None:
    """Check that the learner's function gives the last finishing time, or infinity if a client gave up."""
    expect_results(
        answer,
        "time_to_finish",
        [(([12, 38, 20], 3), 38), (([11, 12], 80), math.inf), (([11, 12, 14], 4), math.inf), (([], 5), math.inf)],
    )


@step(
    "gives the time of the middle run",
    hints=("The `statistics` module has a function for it.",),
    old="return statistics.mean(times)",
    new="return statistics.median(times)",
    why="The median describes a typical run. It hides the bad runs, so also report how many there were.",
)
def typical_time(answer: Any) -> None:
    """Check that the learner's function gives the median time."""
    expect_results(answer, "typical_time", [(([38, math.inf, 35],), 38), (([40, 20, 600, 25, 30],), 30)])
