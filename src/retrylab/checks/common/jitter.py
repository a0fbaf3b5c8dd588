"""Judging random waits. The seeds are fixed, and the margins are ones that no right answer will ever cross."""

import math
import random
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retrylab.checks.common.delays import require_number
from retrylab.checks.exercise import Failure, Picture, given

_SURPRISE = 24  # A right answer misses a margin with a chance of about e**-24, whatever it does with the seed.
_ROUNDING = 1e-9


def worst_share(draws: NDArray[np.float64], low: float, high: float, top: float) -> tuple[float, float]:
    """Return the seen and the expected share of `draws` below the value at which the two differ most.

    Only values up to `top` are tried.
    """
    shares = np.linspace(0, (top - low) / (high - low), 101)[:-1]
    seen = np.searchsorted(np.sort(draws), low + (high - low) * shares) / len(draws)
    worst = np.abs(seen - shares).argmax()
    return float(seen[worst]), float(shares[worst])


def margin(count: int) -> float:
    """Return how far the shares in a sample of this size may stray from the true ones.

    The bound is the Dvoretzky-Kiefer-Wolfowitz inequality.
    """
    return math.sqrt(_SURPRISE / 2 / count)


@dataclass(frozen=True)
class JitterTrial:
    """A call whose results should be uniform from `low` to `high`, and then cut down to `cap`."""

    name: str
    arguments: tuple[float, ...]
    low: float
    high: float
    cap: float = math.inf
    count: int = 4000

    def _draw(self, answer: Any, count: int, seed: int) -> NDArray[np.float64]:
        """Call the answer `count` times with one seeded generator, and return the results."""
        call = f"{self.name}({', '.join(map(repr, self.arguments))}, rng)"
        given(f"rng = np.random.default_rng({seed})\n{call}, called {count:,} times")
        rng = np.random.default_rng(seed)
        return np.array([require_number(answer(*self.arguments, rng)) for _ in range(count)])

    def expect_spread(self, answer: Any) -> None:
        """Fail unless the answer's results are spread evenly over the range, and cut down to the cap."""
        random.seed(0)  # So that even an answer which ignores `rng` gets the same verdict every time.
        np.random.seed(0)
        draws = self._draw(answer, self.count, seed=1)
        if fault := self._fault(draws):
            wanted = f"Expected an even spread from {self.low:g} to {self.high:g}"
            wanted += f", with everything above {self.cap:g} cut to {self.cap:g}." if self.cap < self.high else "."
            drawable = bool(np.abs(draws).max() < 1e9)
            picture = Picture("spread", (draws, self.low, self.high, self.cap)) if drawable else None
            raise Failure(fault, wanted, picture=picture)

    def _fault(self, draws: NDArray[np.float64]) -> str | None:
        """Return what is wrong with the spread of these results, or None if nothing is."""
        top, width = min(self.high, self.cap), self.high - self.low
        least, most = draws.min(), draws.max()
        if least == most and top > self.low:
            return f"Every result was {least:g}."
        ran = f"The results ran from {least:.4g} to {most:.4g}."
        if least < self.low * (1 - _ROUNDING) or most > top * (1 + _ROUNDING):
            return ran
        if len(values := np.unique(draws)) < self.count * (top - self.low) / width / 20:
            return f"There were only {len(values)} different results."
        seen, share = worst_share(draws, self.low, self.high, top)
        if abs(seen - share) > margin(self.count):
            return f"{seen:.0%} of the results were below {self.low + width * share:.4g}, where {share:.0%} should be."
        gap = width * _SURPRISE / self.count
        if least > self.low + gap or most < top - gap:
            return ran
        return None

    def expect_repeatable(self, answer: Any) -> None:
        """Fail unless the same seed gives the same results, and another seed gives different ones."""
        first, again, other = (self._draw(answer, 20, seed) for seed in (1, 1, 2))
        if not np.array_equal(first, again):
            raise Failure("Two generators with the same seed gave different results: something else is random too.")
        if np.array_equal(first, other):
            raise Failure("Two generators with different seeds gave the same results: they do not depend on `rng`.")
