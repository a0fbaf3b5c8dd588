"""The error for a mistake in how retrylab was called, and the wording that such errors share."""

import difflib
from collections.abc import Collection, Sequence


class PlainError(Exception):
    """An error that a notebook shows as its message alone: a traceback through the package helps nobody."""

    def _render_traceback_(self) -> list[str]:
        """Give IPython the message to show in place of a traceback."""
        return [str(self)]


class UsageError(PlainError, ValueError):
    """Bad input. The message names the cause."""


class Question(UsageError):
    """The command cannot go on without guessing. Each of the `answers` is a list of options that would settle it."""

    def __init__(self, text: str, answers: Sequence[Sequence[str]]) -> None:
        super().__init__(text)
        self.answers = answers


def unknown(kind: str, name: object, known: Collection[str]) -> UsageError:
    """Return an error that suggests the known name nearest to `name`."""
    [nearest] = difflib.get_close_matches(str(name).lower(), known, n=1, cutoff=0)
    return UsageError(f"There is no {kind} called {name!r}. Did you mean {nearest!r}?")
