"""Warnings about faults that an experiment could not try.

A subprocess may change files, or the job may change none. Without a warning, either would read as "nothing broke".
"""

import warnings
from collections.abc import Iterable

from retrylab.faults.jobs import Action, Job
from retrylab.faults.kill_sweep import folder_state, prepare
from retrylab.faults.shell.simple_commands import is_simple
from retrylab.faults.stepping import Point, Stepped
from retrylab.sandbox.families import family
from retrylab.sandbox.outcome import Mishap

_WAITS = {"system", "wait", "wait3", "wait4", "waitid", "waitpid"}


class BlindSpot(UserWarning):
    """A warning that an experiment may have missed a fault."""


def blind_spots(job: Job, setup: Action | None) -> list[str]:
    """Run `job` once, and return a message for each place where a sweep could miss a fault.

    To find them, it watches the job's folder from one point to the next.
    """
    prepare(setup)
    unseen: dict[str, None] = {}
    before, had_children, changed = folder_state(), False, False
    with job.start() as scout:
        while scout.outcome is None:
            last, point = next(reversed(scout.history), None), scout.step()
            has_children = isinstance(scout, Stepped) and bool(point and family(scout.pid)[1:])
            if (after := folder_state()) != before:
                changed = True
                if job.can_tear:
                    simple = (
                        not last
                        or last.when == "note"
                        or is_simple(last.call)
                        or _only_an_empty_entry_changed(before, after)
                    )
                    where = None if simple else last
                else:
                    waited = point is not None and point.when == "after" and point.call in _WAITS
                    by_a_subprocess = had_children or has_children or waited
                    where = (point or last) if by_a_subprocess else None
                if where:
                    unseen[_describe(where)] = None
            before, had_children = after, has_children
    if scout.outcome.ending == "stuck":
        raise Mishap(scout.outcome)
    if not changed:
        return ["The job changed nothing in its working directory, so there was nothing to break. Use relative paths."]
    return list(unseen)


def _only_an_empty_entry_changed(before: dict[str, tuple[int, object]], after: dict[str, tuple[int, object]]) -> bool:
    """Return whether the only change is that one empty file or folder came or went. That cannot be half done."""
    differences = before.items() ^ after.items()
    return len(differences) == 1 and not any(content for _, (_, content) in differences)


def _describe(point: Point) -> str:
    """Return the warning for a subprocess that changed files at this point."""
    return (
        f"A subprocess changed files, at {point.line or point.name}\n"
        "It cannot be stopped between its own steps, so what a kill or a rival would do there was not tried."
    )


def warn_of(spots: Iterable[str]) -> None:
    """Issue a `BlindSpot` warning for each message."""
    for spot in spots:
        # Unlike `warn`, this shows the warning every time, and quotes no line of ours.
        warnings.warn_explicit(spot, BlindSpot, "retrylab", 0)
