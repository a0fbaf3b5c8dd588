"""The five standard ways to choose a wait."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numpy.random import Generator

from retrylab.errors import UsageError
from retrylab.stampede.scenario import require_seconds

Policy = Callable[[int, float, Generator], float]
"""`policy(attempt, previous, rng)` gives the seconds to wait after a client's attempt has failed.

`attempt` counts that client's attempts from 0. `previous` is what the policy last returned for that
client, and 0.0 the first time. All randomness comes from `rng`, so that a seed repeats a run.
"""


def require_policy(policy: Any) -> None:
    """Raise `UsageError` unless this can be called as `policy(attempt, previous, rng)`."""
    if any(policy is maker for maker in (fixed, exponential, full, equal, decorrelated)):
        raise UsageError(f"{policy.__name__} makes a policy when it is called. Write {policy.__name__}().")
    if not callable(policy):
        raise UsageError(f"A policy is a function of (attempt, previous, rng), not {policy!r}.")
    try:
        with suppress(ValueError):  # Some built-in functions have no signature.
            (signature := inspect.signature(policy, follow_wrapped=False)).bind(0, 0.0, None)
    except TypeError:
        raise UsageError(
            f"A policy is a function of (attempt, previous, rng), and this one takes {signature}."
        ) from None


def is_standard(policy: Any) -> bool:
    """Return whether one of the five functions below has made this policy."""
    return getattr(policy, "__globals__", None) is globals() and policy.__closure__ is not None


def _doublings(base: float, cap: float) -> tuple[list[float], int]:
    """Return the exponential delays that are below the cap, and their number.

    A table is quick, and cannot overflow as a power can.
    """
    require_seconds("base", base)
    require_seconds("cap", cap)
    delays = []
    while base < cap:
        delays.append(float(base))
        base *= 2
    return delays, len(delays)


def fixed(delay: float = 5.0) -> Policy:
    """Wait `delay` seconds every time."""
    require_seconds("delay", delay, zero=True)
    return lambda attempt, previous, rng: delay


def exponential(base: float = 1.0, cap: float = 32.0) -> Policy:
    """Wait `min(cap, base * 2**attempt)`."""
    delays, count = _doublings(base, cap)
    return lambda attempt, previous, rng: delays[attempt] if attempt < count else cap


def full(base: float = 1.0, cap: float = 32.0) -> Policy:
    """Wait anywhere from 0 to the exponential delay."""
    delays, count = _doublings(base, cap)
    return lambda attempt, previous, rng: (delays[attempt] if attempt < count else cap) * rng.random()


def equal(base: float = 1.0, cap: float = 32.0) -> Policy:
    """Wait anywhere from half of the exponential delay to all of it."""
    delays, count = _doublings(base, cap)
    return lambda attempt, previous, rng: (delays[attempt] if attempt < count else cap) * (1 + rng.random()) / 2


def decorrelated(base: float = 1.0, cap: float = 32.0) -> Policy:
    """Wait anywhere from `base` to three times the previous wait, but no longer than `cap`."""
    require_seconds("base", base)
    require_seconds("cap", cap)
    return lambda attempt, previous, rng: min(cap, base + (3 * (previous or base) - base) * rng.random())


def strategies(base: float = 1.0, cap: float = 32.0) -> dict[str, Policy]:
    """Return the five standard policies, by name. `fixed` has neither base nor cap, and waits 5 s."""
    return {
        "fixed": fixed(),
        "exponential": exponential(base, cap),
        "full": full(base, cap),
        "equal": equal(base, cap),
        "decorrelated": decorrelated(base, cap),
    }
