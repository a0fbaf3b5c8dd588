"""How a process ended, in a form that can cross to another process and be read by a person."""

import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from retrylab.errors import PlainError, UsageError
from retrylab.sandbox.source import Line, raising_line

How = Literal["returned", "raised", "exited", "killed", "stopped", "stuck"]

_RANDOM_PLACES = re.compile(r"""(?<![^\s'"])/[^\s'"]*/retrylab-\w+/\w+/?|http://127\.0\.0\.1:\d+""")


def without_random_places(text: str) -> str:
    """Remove scratch folders and loopback addresses from `text`.

    They are random, so they tell the reader nothing, and would make two runs of one thing differ.
    """
    return _RANDOM_PLACES.sub("", text)


def _full_name(kind: type) -> str:
    """Name a class with its module, because many libraries have a `TimeoutError` that is not Python's."""
    return f"{kind.__module__}.{kind.__qualname__}"


@dataclass(frozen=True, repr=False)
class Outcome:
    """How a process or a call ended.

    `stopped` means that it broke one of retrylab's rules. `stuck` means that it ran out of time or memory.
    """

    ending: How
    summary: str = ""
    value: Any = None
    error_types: tuple[str, ...] = ()
    line: Line | None = None
    printed: str = ""
    """The end of what it printed."""
    error: Exception | None = None
    """The exception itself, if the call was made in this process."""

    @classmethod
    def of_error(cls, error: BaseException) -> "Outcome":
        """Return the outcome of code that ended with this exception."""
        if isinstance(error, Mishap):
            return error.outcome
        if isinstance(error, UsageError):
            return cls("stopped", f"broke a rule. {error}", line=raising_line(error))
        types = tuple(map(_full_name, type(error).__mro__))
        if isinstance(error, SystemExit):
            return cls("exited", f"called exit({', '.join(map(repr, error.args))})", line=raising_line(error))
        message = textwrap.shorten(
            without_random_places(str(error)[:2000]).strip().partition("\n")[0], 300, placeholder=" ..."
        )
        summary = f"raised {type(error).__name__}" + (f": {message}" if message else "")
        return cls("raised", summary, error_types=types, line=raising_line(error))

    @classmethod
    def of_call(cls, call: Callable[[], object]) -> "Outcome":
        """Call `call` in this process, and return how it ended."""
        try:
            return cls("returned", value=call())
        except Exception as error:
            return replace(cls.of_error(error), error=error)

    @property
    def ok(self) -> bool:
        """Whether the code returned normally."""
        return self.ending == "returned"

    def raised(self, kind: type[BaseException]) -> bool:
        """Return whether the code raised an exception of this class, or of a subclass."""
        return _full_name(kind) in self.error_types

    def result(self) -> Any:
        """Return what the process returned. If it did not return, raise `Mishap`."""
        if not self.ok:
            raise Mishap(self)
        return self.value

    def __repr__(self) -> str:
        """Say what the code returned, or else how and where it failed."""
        if self.ok:
            return "finished" if self.value is None else f"returned {self.value!r}"
        return f"{self.summary}\n  at {self.line}" if self.line else self.summary


class Mishap(PlainError):
    """A process that should have returned did something else."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(f"The code {outcome}")
        self.outcome = outcome
