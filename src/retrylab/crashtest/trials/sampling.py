"""Which of a run's changes to try faults at, when there are too many to try them all."""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from retrylab.crashtest.changes import Action, Change, Moment
from retrylab.crashtest.compare.items import shape

MOST_POINTS, FEWEST_POINTS = 300, 10
_SHORT_SCRIPT, _LONGEST_WHOLE_RUN, _FEW = 60, 6, 8
_BYTES_FOR_A_SWEEP = 2**32
_T = TypeVar("_T")


def choose(changes: Sequence[Change], size: int) -> set[Moment]:
    """Return the moments at which to try faults: all the changes, or a sample if there are too many.

    `size` is that of the files that the run leaves changed, which each point may have to copy.
    """
    kept: list[Change] = []
    for (action, _), group in itertools.groupby(changes, lambda change: (change.action, change.path)):
        run = list(group)
        is_long = action is Action.WRITE and len(run) > _LONGEST_WHOLE_RUN and len(changes) > _SHORT_SCRIPT
        kept += [run[0], run[len(run) // 2], *run[-2:]] if is_long else run
    most = max(FEWEST_POINTS, min(MOST_POINTS, _BYTES_FOR_A_SWEEP // (size + 1)))
    uses = Counter(map(_family, kept))

    def by_shape(change: Change) -> Hashable:
        return change.program, change.action, shape(change.path)

    def by_family(change: Change) -> Hashable:
        """Return a change's kind, where the files that a loop makes under many names are one kind.

        A file with few others like it is a kind of its own, because it may be a marker.
        """
        return change.program, change.action, change.path if uses[_family(change)] <= _FEW else _family(change)

    # The finest way of telling changes apart for which there is room.
    fitting = (kind for kind in (by_shape, by_family) if len(set(map(kind, kept))) <= most)
    return {change.moment for change in spread(kept, most, next(fitting, lambda change: change.moment[:2]))}


def _family(change: Change) -> Hashable:
    """Return what the changes of one loop share: the program, the action, the path's depth and its suffix."""
    suffix = os.path.splitext(change.path)[1]
    return (
        change.program,
        change.action,
        change.path.count("/"),
        suffix if suffix[1:].islower() and len(suffix) < 6 else "",
    )


def spread(items: Sequence[_T], most: int, kind: Callable[[_T], Hashable]) -> list[_T]:
    """Return about `most` items, in order. Each kind gets an equal share, which is never less than one."""
    if len(items) <= most:
        return list(items)
    kinds = defaultdict(list)
    for place, item in enumerate(items):
        kinds[kind(item)].append(place)
    groups = sorted(kinds.values(), key=len)
    chosen: list[int] = []
    for done, places in enumerate(groups):
        share = min(len(places), max(1, (most - len(chosen)) // (len(groups) - done)))
        chosen += {places[round(step * (len(places) - 1) / max(share - 1, 1))] for step in range(share)}
    return [items[place] for place in sorted(chosen)]
