"""The explorer's controls, and the values that each can take."""

from dataclasses import dataclass
from numbers import Real

from retrylab.errors import UsageError


@dataclass(frozen=True)
class Slider:
    label: str
    value: float
    """The value at which it starts."""
    least: float
    most: float
    step: float = 1

    def checked(self, value: object) -> float:
        """Return the value, rounded if the step is 1. Raise `UsageError` unless it is a number in the range."""
        if isinstance(value, bool) or not (isinstance(value, Real) and self.least <= float(value) <= self.most):
            raise UsageError(f"{self.label} must be a number from {self.least:g} to {self.most:g}, not {value!r}.")
        return round(float(value)) if self.step == 1 else float(value)


SHARED = {
    "clients": Slider("clients", 80, 1, 320),
    "outage": Slider("outage, s", 10, 0, 60, 0.5),
    "timeout": Slider("timeout, s", 5, 0.5, 20, 0.5),
    "max_attempts": Slider("attempt limit", 100, 1, 100),
    "seed": Slider("seed", 0, 0, 99),
}
OF_A_SIDE = {"base": Slider("base, s", 1, 0.25, 16, 0.25), "cap": Slider("cap, s", 32, 1, 128)}
