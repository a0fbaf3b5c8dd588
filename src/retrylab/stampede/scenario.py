"""The settings of a stampede, and the limits on them."""

import math
from dataclasses import asdict, dataclass
from numbers import Integral, Real
from typing import Any

from retrylab.errors import UsageError

MAX_CLIENTS = 200_000
MAX_ATTEMPTS_PER_RUN = 20_000_000
MAX_SECONDS = 1e9  # 31 years. Far beyond it, a float's steps grow larger than a download.


def require_count(name: str, value: Any, *, least: int = 1) -> None:
    """Raise `UsageError` unless the value is a whole number, `least` or more."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise UsageError(f"{name} must be a whole number, {least} or more, not {value!r}.")


def _is_number(value: Any) -> bool:
    """Return whether a value is a real number. True and False do not count."""
    return isinstance(value, Real) and not isinstance(value, bool)


def require_number(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> None:
    """Raise `UsageError` unless the setting is a number from `least` to `most`."""
    if not (_is_number(value) and least <= value <= most):
        within = f" from {least:g} to {most:g}" if math.isfinite(least) else ""
        raise UsageError(f"{name} must be a number{within}, not {value!r}.")


def require_seconds(name: str, value: Any, *, zero: bool = False) -> None:
    """Raise `UsageError` unless the value is above 0 and at most `MAX_SECONDS`. With `zero`, 0 is allowed too."""
    if not (_is_number(value) and 0 <= value <= MAX_SECONDS and (zero or value > 0)):
        least = "from 0" if zero else "above 0 and"
        raise UsageError(f"{name} must be a number of seconds {least} up to {MAX_SECONDS:,.0f}, not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A herd of clients that each need one download, and the server they share. Times are in seconds."""

    clients: int = 80
    outage: float = 10.0
    """How long the server refuses every attempt at once, from `outage_start`. Downloads in flight carry on."""
    work: float = 0.125
    """How long a download takes when it has the server to itself."""
    timeout: float = 5.0
    """How long a client waits for a download. Then it abandons the download, and its progress is lost."""
    noise: float = 0.2
    """The longest random delay that is added to the start of each attempt."""
    max_attempts: int = 100
    outage_start: float = 0.0
    rate: float | None = None
    """How many clients arrive in a second, one by one at random. With None, they all start together."""

    def __post_init__(self) -> None:
        """Raise `UsageError` if a setting is out of range."""
        require_count("clients", self.clients)
        require_count("max_attempts", self.max_attempts)
        require_seconds("outage", self.outage, zero=True)
        require_seconds("work", self.work)
        require_seconds("timeout", self.timeout)
        require_seconds("noise", self.noise, zero=True)
        require_seconds("outage_start", self.outage_start, zero=True)
        if self.rate is not None and not (_is_number(self.rate) and 1e-3 <= self.rate <= MAX_SECONDS):
            raise UsageError(f"rate must be a number of clients a second, at least 0.001, not {self.rate!r}.")
        if self.clients > MAX_CLIENTS:
            raise UsageError(f"{self.clients:,} clients is too many: the limit is {MAX_CLIENTS:,}.")
        if self.most_attempts > MAX_ATTEMPTS_PER_RUN:
            raise UsageError(
                f"clients × max_attempts is {self.most_attempts:,}, and the limit for one run is "
                f"{MAX_ATTEMPTS_PER_RUN:,}. Lower one of them."
            )

    def __repr__(self) -> str:
        """Show the settings. Those for steady arrivals are shown only when they are in use."""
        shown = (item for item in asdict(self).items() if item not in (("outage_start", 0), ("rate", None)))
        return f"Scenario({', '.join(f'{name}={value!r}' for name, value in shown)})"

    @property
    def most_attempts(self) -> int:
        """The largest number of attempts that one run can have."""
        return int(self.clients) * int(self.max_attempts)

    @property
    def outage_end(self) -> float:
        """The time at which the outage ends, in seconds."""
        return self.outage_start + self.outage

    @property
    def capacity(self) -> float:
        """How many downloads can share the server and still all finish in time."""
        return self.timeout / self.work

    @property
    def floor_s(self) -> float:
        """A lower bound on the finishing time. No policy can serve every client sooner."""
        return (0 if self.outage_start else self.outage) + self.clients * self.work


def checked_scenario(scenario: Any) -> Scenario:
    """Return the scenario, or the default one for None. Raise `UsageError` for anything else."""
    if not isinstance(scenario, Scenario | None):
        raise UsageError(f"The settings must be a Scenario, as in Scenario(clients=80), not {scenario!r}.")
    return scenario or Scenario()
