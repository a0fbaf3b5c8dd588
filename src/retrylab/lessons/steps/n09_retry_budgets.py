"""The steps of lesson 09."""

from typing import Any

from retrylab.checks.kit.delays import require_number
from retrylab.lessons.steps.step import step
from retrylab.lessons.steps.trying import expect_results


def _rounded(answer: Any) -> Any:
    return lambda *arguments: round(require_number(answer(*arguments)), 9)


@step(
    "never fills the bucket above its capacity",
    hints=("Use `min`, as you did for the cap on a wait.",),
    old="return tokens + 0.1",
    new="return min(capacity, tokens + 0.1)",
    why="However long the good times last, an outage can now cause at most `capacity` retries.",
)
def refill(answer: Any) -> None:
    expect_results(_rounded(answer), "refill", [((4, 10), 4.1), ((10, 10), 10), ((9.95, 10), 10), ((20, 30), 20.1)])


@step(
    "gives the average number of requests",
    hints=("`range(attempts)` gives the powers. `sum(... for k in range(attempts))` adds one term for each.",),
    old="return attempts",
    new="return sum(p**k for k in range(attempts))",
    why="When one request in ten fails, 64 attempts cost about 1.1 requests. When all of them fail, they cost 64. "
    "Three layers of four attempts act like that one loop.",
)
def average_requests(answer: Any) -> None:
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
    examples = [((2, 10, 40), True), ((5, 10, 40), False), ((5, 41, 40), True), ((9, 40, 40), True)]
    expect_results(answer, "may_send", examples)
