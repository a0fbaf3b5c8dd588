"""The steps of lesson 09."""

from typing import Any

from retrylab.checks.common.delays import require_number
from retrylab.checks.exercise import expect, given
from retrylab.lessons.steps.step import step
from retrylab.lessons.steps.trying import expect_results


def _rounded(answer: Any) -> Any:
    """Return a function that calls the answer, requires a number, and rounds it to nine decimal places."""

    def call(*arguments: object) -> object:
        require_number(result := answer(*arguments))
        return round(result, 9)

    return call


@step(
    "never fills the bucket above its capacity",
    hints=("In `__init__`, add `self.capacity = capacity`.", "In `record_success`, use `min`, as you did for a cap."),
    old="""
            self.tokens = capacity

        def record_success(self):
            self.tokens = self.tokens + 0.1
    """,
    new="""
            self.tokens = capacity
            self.capacity = capacity

        def record_success(self):
            self.tokens = min(self.capacity, self.tokens + 0.1)
    """,
    why="However long the good times last, an outage can now cause at most `capacity` retries.",
)
def SmallBucket(answer: Any) -> None:
    """Check that the learner's token bucket never fills above its capacity."""
    buckets = {capacity: answer(capacity) for capacity in (10, 30)}
    for capacity, tokens, wanted in (10, 4, 4.1), (10, 10, 10), (10, 9.95, 10), (30, 20, 20.1), (30, 30, 30):
        given(f"A bucket with a capacity of {capacity} has {tokens} tokens. Then record_success() is called.")
        buckets[capacity].tokens = tokens
        buckets[capacity].record_success()
        expect("tokens", round(buckets[capacity].tokens, 9), wanted)


@step(
    "gives the average number of requests",
    hints=("`range(attempts)` gives the powers. `sum(... for k in range(attempts))` adds one term for each.",),
    old="return attempts",
    new="return sum(p**k for k in range(attempts))",
    why="When one request in ten fails, 64 attempts cost about 1.1 requests. When all of them fail, they cost 64. "
    "Three layers of four attempts act like that one loop.",
)
def average_requests(answer: Any) -> None:
    """Check that the learner's function gives the average number of requests for a failure rate."""
    examples = [((4, 1), 4), ((4, 0), 1), ((2, 0.1), 1.1), ((3, 0.5), 1.75)]
    expect_results(_rounded(answer), "average_requests", examples)


@step(
    "lets a test request through after the pause",
    hints=("Join a second condition to the first, with `or`.",),
    old="return failures < 5",
    new="return failures < 5 or now >= next_test",
    why="A breaker that sends nothing learns nothing. "
    "The whole breaker, below, also moves `next_test` forward each time.",
)
def may_send(answer: Any) -> None:
    """Check that the learner's circuit breaker lets a test request through after its pause."""
    examples = [((2, 10, 40), True), ((5, 10, 40), False), ((5, 41, 40), True), ((9, 40, 40), True)]
    expect_results(answer, "may_send", examples)
