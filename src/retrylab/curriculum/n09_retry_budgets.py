"""The exercises of lesson 09."""

import math
from fractions import Fraction
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from retrylab.checks.exercise import Exercise, Failure, Picture, Remark, brief, given
from retrylab.stampede import Scenario, full, simulate

AMPLIFICATION = Exercise(
    id="amplification",
    points=2,
    hints=(
        "Start with one layer. Its first call always happens. Its second happens only if the first failed.",
        "One layer of n attempts makes 1 + p + ... + p**(n - 1) calls. To the layer above, that whole layer is one "
        "call, which fails with the chance p**n.",
        "Start with `calls = 1`, and go through `reversed(attempts)`. For each `n`, multiply `calls` by "
        "`sum(p**k for k in range(n))`, and then set `p = p**n`.",
    ),
    debrief="The layers act as one loop, and its limit is the product of theirs. While failures are rare, that adds "
    "almost no requests, so nobody notices. But real failures come together: in an outage, every request fails.",
)


def _expect_calls(trials: list[tuple[list[int], float]], answer: Any) -> None:
    """Fail unless the answer returns the expected number of calls for each set of layers and failure rate."""
    for attempts, rate in trials:
        given(f"amplification({attempts}, {rate})")
        got = answer(layers := list(attempts), rate)
        wanted = float(sum(Fraction(str(rate)) ** made for made in range(math.prod(attempts))))
        if isinstance(got, bool) or not isinstance(got, Real) or not math.isclose(got, wanted, rel_tol=1e-6):
            raise Failure(f"returned:  {brief(got)}", f"expected:  {wanted:.7g}")
        if layers != attempts:
            raise Failure(f"The number is right, but the caller's list is now {brief(layers)}. Leave it as it was.")


_LAYERS: dict[str, list[tuple[list[int], float]]] = {
    "uses every attempt in an outage": [([3], 1.0), ([1], 1.0)],
    "multiplies the layers in an outage": [([4, 4, 4], 1.0), ([12, 3], 1.0), ([2, 1, 5], 1.0)],
    "makes one call when nothing fails or retries": [([4, 4, 4], 0.0), ([1, 1], 0.5), ([], 0.5)],
    "stops at the first success": [([3], 0.5), ([2], 0.1), ([5], 0.9)],
    "retries a layer only when all its attempts fail": [([2, 2], 0.5), ([3, 2], 0.9), ([4, 4, 4], 0.99)],
}
for _name, _trials in _LAYERS.items():
    AMPLIFICATION.case(_name)(partial(_expect_calls, _trials))


RETRY_BUDGET = Exercise(
    id="RetryBudget",
    points=4,
    hints=(
        "The whole state is one number: the tokens in the bucket now. Keep the two settings beside it.",
        "A retry needs a whole token, and a refused retry costs nothing. A full bucket must not grow. "
        "Otherwise a quiet week would save enough tokens to overload the server.",
        "In `allow_retry`: return False if `self.tokens < 1`, and otherwise take 1 and return True. In "
        "`record_success`: `self.tokens = min(self.capacity, self.tokens + self.refund)`.",
    ),
    debrief="Successes pay for retries, so the retries stop when most requests fail. The bucket works only for "
    "clients that share it. A script that starts again each time gets a full bucket each time.",
)


def _call(budget: Any, method: str) -> Any:
    """Call a method of the learner's budget, and fail the case if there is no such method."""
    if not callable(getattr(budget, method, None)):
        raise Failure(f"RetryBudget(...) gave {brief(budget)}, which has no method {method}().")
    return getattr(budget, method)()


def _play(answer: Any, capacity: float, refund: float, *steps: int | str) -> None:
    """Make a budget, run these steps on it, and check each result of `allow_retry`.

    A number stands for that many calls of `record_success`. A string has a letter for each call of `allow_retry`: y if
    it should return True, and n if it should return False.
    """
    story = [f"RetryBudget({capacity!r}, {refund!r})"]
    given(story[0])
    budget = answer(capacity, refund)
    for step in steps:
        if isinstance(step, int):
            story.append(f"record_success() × {step}")
            given("\n".join(story))
            for _ in range(step):
                _call(budget, "record_success")
            continue
        given("\n".join([*story, f"allow_retry() × {len(step)}"]))
        got, wanted = [_call(budget, "allow_retry") for _ in step], [letter == "y" for letter in step]
        if not all(isinstance(each, bool | np.bool_) for each in got) or got != wanted:
            raise Failure(f"returned:  {brief(got)}", f"expected:  {wanted}")
        story.append(f"allow_retry() × {len(step)}: {got}")


@RETRY_BUDGET.case("starts full, and spends a token on each retry", gate=True)
def spends(answer: Any) -> None:
    """Check that a new budget is full, and that each retry takes one token."""
    _play(answer, 3, 0.25, "yyyn")
    _play(answer, 1, 0.5, "yn")
    _play(answer, 0, 0.5, "n")


@RETRY_BUDGET.case("earns a part of a token for each success")
def earns(answer: Any) -> None:
    """Check that each success adds the given part of a token."""
    _play(answer, 2, 0.25, "yy", 4, "yn")
    _play(answer, 5, 1.5, "yyyyy", 2, "yyyn")
    _play(answer, 1, 0, "y", 50, "n")
    _play(answer, 1, 1 / 256, "y", 255, "n", 1, "yn")


@RETRY_BUDGET.case("needs a whole token for a retry")
def whole(answer: Any) -> None:
    """Check that the budget refuses a retry when it has less than a whole token."""
    _play(answer, 2, 0.25, "yy", 3, "n")
    _play(answer, 2.5, 0.25, "yyn", 2, "yn")


@RETRY_BUDGET.case("charges nothing for a refusal")
def refusals(answer: Any) -> None:
    """Check that a refused retry takes no token."""
    _play(answer, 1, 0.5, "ynnnnn", 2, "yn")
    _play(answer, 1, 0.5, "y", 1, "nn", 1, "yn")


@RETRY_BUDGET.case("holds no more than its capacity")
def overflow(answer: Any) -> None:
    """Check that the budget never holds more tokens than its capacity."""
    _play(answer, 2, 0.25, 100, "yyn")
    _play(answer, 2, 0.75, "y", 2, "yyn", 1, "n")


@RETRY_BUDGET.case("keeps two budgets apart")
def apart(answer: Any) -> None:
    """Check that two budgets do not share their tokens."""
    given("a = RetryBudget(1, 0.5), and b = RetryBudget(3, 0.5). Each is asked for four retries, a first.")
    budgets = answer(1, 0.5), answer(3, 0.5)
    if (allowed := [sum(budget.allow_retry() for _ in range(4)) for budget in budgets]) != [1, 3]:
        raise Failure(f"a allowed {allowed[0]}, and b allowed {allowed[1]}. Expected 1 and 3.")


@RETRY_BUDGET.case("lets the server recover")
def in_the_simulation(answer: Any) -> Remark:
    """Check that the simulated server recovers from an outage when all clients share the answer's budget."""
    scenario = Scenario(clients=1800, rate=6, outage_start=30, noise=0, max_attempts=5)
    given("The lesson's steady arrivals, with RetryBudget(10, 0.1) shared by all the clients.")
    runs = {"No budget": simulate(full(), scenario), "Your budget": simulate(full(), scenario, budget=answer(10, 0.1))}
    without, yours = (run.share_served(200, 280) for run in runs.values())
    told = f"Clients served, of those that arrive from 200 to 280 s: {yours:.0%}. With no budget: {without:.0%}."
    if yours < 0.95:
        raise Failure(told, picture=Picture("traffic", (runs, "With your budget, the server does not recover")))
    return Remark(told, Picture("traffic", (runs, "With your budget, the server recovers when the outage ends")))
