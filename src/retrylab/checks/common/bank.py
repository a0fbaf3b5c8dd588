"""Sample answers, each marked as right, or with the case that should catch its mistake."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, TypeVar

from retrylab.checks.exercise import Exercise
from retrylab.errors import UsageError
from retrylab.sandbox.scratch import spare_folder

T = TypeVar("T")


def _marked(answer: T, **marks: object) -> T:
    """Set these attributes on an answer, and return it."""
    for name, value in marks.items():
        setattr(answer, name, value)
    return answer


def right(answer: T) -> T:
    """Mark an answer as one that passes every case."""
    return _marked(answer, fails=None)


def advised(*advice: str) -> Callable[[T], T]:
    """Mark an answer as one that passes, but fails these advice cases."""
    return lambda answer: _marked(answer, fails=None, advised=advice)


def wrong(case: str, *others: str) -> Callable[[T], T]:
    """Mark an answer as a mistake that the case named `case` should catch. Any `others` should catch it too."""
    if not isinstance(case, str):
        raise UsageError('Name the case that should catch it, as in: @wrong("survives a kill")')
    return lambda answer: _marked(answer, fails=case, also_fails=others)


@dataclass
class Bash:
    """A sample answer that is a Bash script. It is written to a file when its path is asked for."""

    text: str
    fails: str | None = None
    also_fails: tuple[str, ...] = ()

    def __fspath__(self) -> str:
        """Write the script to a scratch file, and return that file's path."""
        path = spare_folder() / "answer.sh"
        path.write_text(textwrap.dedent(self.text).lstrip("\n"), encoding="utf-8")
        return str(path)

    def but(self, old: str, new: str, *, fails: str | None, also: tuple[str, ...] = ()) -> "Bash":
        """Return a copy of the script, with `old` replaced by `new`."""
        if old not in self.text:
            raise UsageError(f"The script has no {old!r} to replace.")
        return Bash(self.text.replace(old, new), fails, also)


def answers_in(module: ModuleType) -> list[Any]:
    """Return the sample answers in a module. Each has `__name__`, and `fails`, which is None for a right one."""
    return [
        _marked(each, __name__=name) if isinstance(each, Bash) else each
        for name, each in vars(module).items()
        if isinstance(each, Bash) or (hasattr(each, "fails") and each.__module__ == module.__name__)
    ]


def catchers(answer: Any) -> set[str]:
    """Return the names of the cases that should fail this answer."""
    return {answer.fails, *answer.also_fails} if answer.fails else set()


def narrowed(exercise: Exercise, answer: Any) -> Exercise:
    """Return the exercise with only its gates and the cases that should catch this answer.

    For a right answer, every case is kept.
    """
    named = catchers(answer)
    return replace(exercise, cases=[case for case in exercise.cases if case.gate or case.name in named or not named])
