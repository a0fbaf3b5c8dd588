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
    """Scratch folders and ports are random, which says nothing, and would make two runs of one thing differ."""
    return _RANDOM_PLACES.sub("", text)


def _full_name(kind: type) -> str:
    """Name a class with its module, because many libraries have a `TimeoutError` that is not Python's."""
    return f"{kind.__module__}.{kind.__qualname__}"


@dataclass(frozen=True, repr=False)
class Outcome:
    """`stopped` means that it broke a rule of the laboratory; `stuck`, that it ran out of time or memory."""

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
        try:
            return cls("returned", value=call())
        except Exception as error:
            return replace(cls.of_error(error), error=error)

    @property
    def ok(self) -> bool:
        return self.ending == "returned"

    def raised(self, kind: type[BaseException]) -> bool:
        return _full_name(kind) in self.error_types

    def result(self) -> Any:
        """What the process returned. If it did not return, raise `Mishap`."""
        if not self.ok:
            raise Mishap(self)
        return self.value

    def __repr__(self) -> str:
        if self.ok:
            return "finished" if self.value is None else f"returned {self.value!r}"
        return f"{self.summary}\n  at {self.line}" if self.line else self.summary


class Mishap(PlainError):
    """A process that should have returned did something else."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(f"The code {outcome}")
        self.outcome = outcome
