"""Remembers what the learner does in a lesson: in their workspace or, outside one, until Python exits."""

from collections.abc import Callable
from contextlib import suppress

from retrylab.errors import UsageError
from retrylab.learner.home import find_home
from retrylab.storage import explain
from retrylab.workspace import practice
from retrylab.workspace.practice import Practice

_unsaved = Practice()


def practice_so_far() -> Practice:
    """Return the record of what the learner has done in the lessons."""
    with suppress(UsageError, OSError):  # The next attempt to save says what is wrong.
        if home := find_home():
            return practice.read(home[0].state)
    return _unsaved


def remember(change: Callable[[Practice], object]) -> str:
    """Apply a change to the learner's record, and save it. Return a warning if that fails, and otherwise ""."""
    change(_unsaved)
    try:
        if home := find_home():
            with practice.editing(home[0].state) as record:
                change(record)
    except UsageError as error:
        return f"This was not saved: {error}"
    except OSError as error:
        return f"This was not saved. {explain(error)}"
    return ""
