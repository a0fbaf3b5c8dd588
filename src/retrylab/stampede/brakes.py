"""The interfaces of a retry budget and a circuit breaker, which clients share so that they send less.

The simulator only calls them. Lesson 09 writes both.
"""

from typing import Protocol

from retrylab.errors import UsageError


class Budget(Protocol):
    """A limit on retries, which all the clients share."""

    def allow_retry(self) -> bool:
        """Say whether a client may retry.

        If not, that client gives up. This is called after each failure that leaves attempts to spare.
        """

    def record_success(self) -> None:
        """Tell the budget that a request has succeeded."""


class Breaker(Protocol):
    """A circuit breaker, which all the clients share."""

    def allow(self, now: float) -> bool:
        """Say whether a client may make its next attempt. If not, nothing is sent, and that client gives up."""

    def record(self, now: float, succeeded: bool) -> None:
        """Tell the breaker whether a request succeeded, and when."""


def require_brakes(budget: Budget | None, breaker: Breaker | None) -> None:
    """Raise `UsageError` unless the budget and the breaker are each None or an object with the right methods."""
    wanted = ("budget", budget, ("allow_retry", "record_success")), ("breaker", breaker, ("allow", "record"))
    for name, brake, methods in wanted:
        if isinstance(brake, type):
            raise UsageError(f"{name} must be an object, as in {brake.__name__}(...), and not the class itself.")
        if brake is not None and not all(callable(getattr(brake, method, None)) for method in methods):
            raise UsageError(f"{name} must have the methods {' and '.join(methods)}, and {brake!r} does not.")
