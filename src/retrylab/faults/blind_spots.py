"""What an experiment could not see. Without a warning, either would read as "nothing broke"."""

import warnings
from collections.abc import Iterable

from retrylab.faults.jobs import Action, Job
from retrylab.faults.kill_sweep import prepare, remains
from retrylab.faults.shell.simple_commands import is_simple
from retrylab.faults.stepping import Point, Stepped
from retrylab.sandbox.families import family
from retrylab.sandbox.outcome import Mishap

_WAITS = {"system", "wait", "wait3", "wait4", "waitid", "waitpid"}


class BlindSpot(UserWarning):
    """An experiment may have missed a fault."""


def blind_spots(job: Job, setup: Action | None) -> list[str]:
    """Run `job` once, and watch its folder from one point to the next."""
    prepare(setup)
    unseen: dict[str, None] = {}
    before, had_children, changed = remains(), False, False
    with job.start() as scout:
        while scout.outcome is None:
            last, point = next(reversed(scout.history), None), scout.step()
            has_children = isinstance(scout, Stepped) and bool(point and family(scout.pid)[1:])
            if (after := remains()) != before:
                changed = True
                if job.can_tear:
                    simple = not last or last.when == "note" or is_simple(last.call) or _only_a_name(before, after)
                    where = None if simple else last
                else:
                    waited = point is not None and point.when == "after" and point.call in _WAITS
                    where = point or last if had_children or has_children or waited else None
                unseen |= {_describe(where): None} if where else {}
            before, had_children = after, has_children
    if scout.outcome.ending == "stuck":
        raise Mishap(scout.outcome)
    if not changed:
        return ["The job changed nothing in its working directory, so there was nothing to break. Use relative paths."]
    return list(unseen)


def _only_a_name(before: dict[str, tuple[int, object]], after: dict[str, tuple[int, object]]) -> bool:
    """One empty file or folder came or went, which has no half-way."""
    differences = before.items() ^ after.items()
    return len(differences) == 1 and not any(content for _, (_, content) in differences)


def _describe(point: Point) -> str:
    return (
        f"A subprocess changed files, at {point.line or point.name}\n"
        "It cannot be stopped between its own steps, so what a kill or a rival would do there was not tried."
    )


def warn_of(spots: Iterable[str]) -> None:
    for spot in spots:
        warnings.warn_explicit(spot, BlindSpot, "retrylab", 0)  # Every time, and with no line of ours quoted.
