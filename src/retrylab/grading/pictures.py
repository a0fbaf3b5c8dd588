"""A verdict's picture as plain data, so that the grader can draw it without running anything from a student's kernel.

Drawing there would make every failing kernel import matplotlib, and draw what a hundred others have drawn.
"""

import dataclasses
import json
import signal
import sys
from enum import Enum
from typing import Any

from retrylab.checks.exercise import Picture

MAX_SKETCH = 4_000_000
_DRAWING_LIMIT = 20  # seconds of computing


@dataclasses.dataclass(frozen=True)
class Drawing:
    png: str
    description: str


def sketch(picture: Picture) -> str:
    """Return a picture as JSON: the name of its plot, and the arguments."""
    return json.dumps([picture.plot, _plain(picture.arguments)])


def draw(text: str) -> Drawing | None:
    """Draw a sketch. Return None if it makes no sense, because a student's code may have changed it."""
    from retrylab import plots

    def give_up(*_: object) -> None:
        raise TimeoutError

    before = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _DRAWING_LIMIT)
    try:
        name, arguments = json.loads(text)
        plot = getattr(plots, name)
        if plot.__annotations__["return"] not in (plots.Chart, "Chart"):
            return None
        chart = plot(*_rebuilt(arguments))
        return Drawing(chart.png, chart.description)
    except Exception:
        return None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def _plain(value: Any) -> Any:
    """Turn a value into data for JSON, from which `_rebuilt` can make it again.

    A value of an unknown type is replaced by the name of its type.
    """
    kind = type(value)
    if kind.__module__.startswith("retrylab.") and isinstance(value, Enum):
        return {"enum": [kind.__module__, kind.__name__, value.name]}
    if kind.__module__.startswith("retrylab.") and dataclasses.is_dataclass(value):
        fields = {each.name: _plain(getattr(value, each.name)) for each in dataclasses.fields(value)}
        return {"record": [kind.__module__, kind.__name__, fields]}
    if kind.__module__.startswith("retrylab.") and hasattr(value, "_fields"):
        return {"named": [kind.__module__, kind.__name__, list(map(_plain, value))]}
    if kind.__module__ == "numpy":
        return {"array": _plain(value.tolist())} if value.shape else _plain(value.item())
    if isinstance(value, dict):
        return {"dict": [[_plain(key), _plain(item)] for key, item in value.items()]}
    if isinstance(value, tuple | set | frozenset):
        return {"tuple" if isinstance(value, tuple) else "set": list(map(_plain, value))}
    if isinstance(value, list):
        return list(map(_plain, value))
    return value if value is None or isinstance(value, str | int | float) else kind.__name__


def _rebuilt(data: Any) -> Any:
    """Turn the data from `_plain` back into values.

    It makes only containers, and records of classes that are loaded already. No constructor of ours is run.
    """
    import numpy

    match data:
        case list(items):
            return list(map(_rebuilt, items))
        case {"tuple": items}:
            return tuple(_rebuilt(items))
        case {"set": items}:
            return frozenset(_rebuilt(items))
        case {"array": items}:
            return numpy.array(_rebuilt(items))
        case {"dict": pairs}:
            return dict(_rebuilt(pairs))
        case {"enum": [module, name, member]}:
            return _our_class(module, name).__members__[member]
        case {"named": [module, name, items]}:
            return tuple.__new__(_our_class(module, name), _rebuilt(items))
        case {"record": [module, name, fields]}:
            record = object.__new__(_our_class(module, name))
            for each in dataclasses.fields(record):
                object.__setattr__(record, each.name, _rebuilt(fields[each.name]))
            return record
    return data


def _our_class(module: str, name: str) -> Any:
    """Return a loaded class of retrylab by its name, and refuse anything else."""
    found = getattr(sys.modules[module], name)
    if not (isinstance(found, type) and found.__module__.startswith("retrylab.")):
        raise TypeError(name)
    return found
