"""Comparing the values that an answer or an `inspect` function gives, whatever their types."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from retrylab.sandbox.outcome import Outcome


@dataclass(frozen=True, repr=False, eq=False)
class NotInspected:
    """Stands for a state in which `inspect` raised an error, as when its file is absent. It equals no other state."""

    summary: str

    def __repr__(self) -> str:
        """Say why `inspect` gave no value."""
        return f"nothing to see: inspect {self.summary}"


def inspected(inspect: Callable[[], object]) -> Any:
    """Return what `inspect` returns, or `NotInspected` if it raises. After a fault, it may find nothing to read."""
    seen = Outcome.of_call(inspect)
    return seen.value if seen.ok else NotInspected(seen.summary)


def _is_array(value: object) -> bool:
    """Return whether this is a NumPy array or scalar. If NumPy has not been imported, nothing can be one."""
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.ndarray | numpy.generic)


def plain(value: Any) -> Any:
    """Turn a NumPy scalar into a Python one, and an array into lists."""
    return value.tolist() if _is_array(value) else value


def same(one: Any, other: Any) -> bool:
    """Compare as `==` does, but compare arrays by shape and content, even inside a list or a dict. NaN equals NaN."""
    if _is_array(one) and _is_array(other) and one.shape != other.shape:
        return False
    one, other = plain(one), plain(other)
    if any(isinstance(one, kind) and isinstance(other, kind) for kind in (list, tuple)):
        return len(one) == len(other) and all(map(same, one, other))
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(value, other[key]) for key, value in one.items())
    if isinstance(one, float) and isinstance(other, float) and one != one:
        return other != other
    return bool(one == other)
