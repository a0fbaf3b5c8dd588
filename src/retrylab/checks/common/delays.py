"""The exact backoff delay, and arguments to try it on, for the exercises on backoff and on jitter."""

import math
from fractions import Fraction
from numbers import Real
from typing import Any

from retrylab.checks.exercise import Failure, brief

LATE = [(30, 1.0, 5.0), (1023, 2.0, 5.0), (1024, 1.0, 5.0), (1025, 1.0, 5.0), (10_000, 0.5, 60.0)]
"""Values of (attempt, base, cap) for which 2**attempt is enormous."""

WIDE = [(40, 1e-9, 3600.0), (70, 1e-12, 1e12), (200, 1e-70, 1.0), (900, 1.0, 1e300), (2000, 1e-6, 1e200)]
"""Values of (attempt, base, cap) in which the cap is far from the base.

It stays within 2**1000 of the base, so that catching OverflowError is exact.
"""


def exact_delay(attempt: int, base: float, cap: float) -> float:
    """Return `min(cap, base * 2**attempt)`, worked out in fractions so that it cannot overflow."""
    return float(min(Fraction(cap), Fraction(base) * 2**attempt))


def require_number(value: Any) -> float:
    """Return an answer's result as a float. Fail if it is a bool, NaN or not a real number."""
    if isinstance(value, bool) or not isinstance(value, Real) or value != value:
        raise Failure(f"Your code returned {brief(value)}. Expected a number of seconds.")
    return float(value)


def close(got: float, wanted: float) -> bool:
    """Return whether two numbers are equal, apart from rounding."""
    return math.isclose(got, wanted, rel_tol=1e-9)
