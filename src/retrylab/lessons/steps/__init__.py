"""The checks of the lessons' steps, with a module for each lesson."""

import importlib
import pkgutil

from retrylab.errors import UsageError, unknown
from retrylab.lessons.steps.step import DEFINED, Step

_MODULES = [f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)]


def all_steps() -> dict[str, Step]:
    """Return every lesson's steps, by id."""
    for name in _MODULES:
        importlib.import_module(name)
    return DEFINED


def find(step_id: str) -> Step:
    """Return a step. The modules of later lessons are not imported, because some of them are slow to load."""
    if not isinstance(step_id, str):
        example = getattr(step_id, "__name__", "add_line_once")
        raise UsageError(f'Give the name of the step first, and in quotes: "{example}".')
    for name in _MODULES:
        if step_id not in DEFINED:
            importlib.import_module(name)
    if step_id not in DEFINED:
        raise unknown("step", step_id, DEFINED)
    return DEFINED[step_id]
