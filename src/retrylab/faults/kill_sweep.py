"""Kill a job at every point in turn, run it again, and see what is left."""

import itertools
import os
import stat
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from retrylab.faults import trials
from retrylab.faults.jobs import Action, Job, Runnable, job_of
from retrylab.faults.stepping import Exit, Point, Stepper
from retrylab.faults.values import inspected, same
from retrylab.sandbox.outcome import Outcome
from retrylab.sandbox.scratch import fresh_folder


@dataclass(frozen=True)
class Crash(trials.TrialResult):
    """One kill and one rerun. `after_kill` and `after_rerun` are what `inspect` saw."""

    point: Point
    after_kill: Any
    rerun: Outcome
    after_rerun: Any


@dataclass(frozen=True)
class Crashes:
    """Every crash of one job, and what `inspect` saw after a run that nobody killed."""

    expected: Any
    all: tuple[Crash, ...]

    def recovered(self, crash: Crash) -> bool:
        """Return whether the rerun succeeded, and left what a clean run leaves."""
        return crash.rerun.ok and same(crash.after_rerun, self.expected)

    @property
    def broken(self) -> list[Crash]:
        """The crashes that a rerun did not repair."""
        return [crash for crash in self.all if not self.recovered(crash)]


def prepare(setup: Action | None) -> None:
    """Change to a new, empty working directory, and call `setup` there if it is given."""
    fresh_folder()
    if setup:
        setup()


def folder_state() -> dict[str, tuple[int, object]]:
    """Return the mode and content of everything in the working directory, by path. A kill would leave this."""
    found: dict[str, tuple[int, object]] = {}
    for folder, folders, files in os.walk("."):
        for path in (os.path.join(folder, name) for name in folders + files):
            with suppress(OSError):  # Part of a pipeline may still be running.
                mode = os.lstat(path).st_mode
                if stat.S_ISREG(mode):
                    found[path] = mode, Path(path).read_bytes()
                elif stat.S_ISLNK(mode):
                    found[path] = mode, os.readlink(path)
                else:
                    found[path] = mode, False
    return found


def _kills(job: Job, setup: Action | None, advance: Callable[[Stepper, int], bool]) -> Iterator[Stepper]:
    """Kill `job` at one place after another, and yield each dead process.

    For each count from 1, the job starts in a fresh folder, is advanced that far, and gets SIGKILL. Torn runs come
    last.
    """
    for count in itertools.count(1):
        prepare(setup)
        with job.start() as victim:
            if not advance(victim, count):
                victim.wait().result()
                break
            trials.kill(victim)
        yield victim
    yield from _torn_runs(job, setup)


def distinct_kills(job: Runnable, setup: Action | None = None, elsewhere: Action | None = None) -> Iterator[Stepper]:
    """Kill `job` at each point that leaves a new state, and yield each dead process.

    The state is the job's notes, its files, and what `elsewhere` returns. Other kills would only repeat a rerun.
    """

    def to_new_state(victim: Stepper, count: int) -> bool:
        seen: list[object] = []
        while len(seen) < count and victim.step():
            state = (victim.notes, folder_state(), elsewhere() if elsewhere else None)
            if state not in seen:
                seen.append(state)
        return len(seen) == count

    return _kills(job_of(job), setup, to_new_state)


def _contents() -> Counter[bytes]:
    """Return the files' contents. Names are left out, so that a rename does not count as a write."""
    return Counter(content for _, content in folder_state().values() if isinstance(content, bytes))


def _writing_commands(job: Job) -> list[tuple[int, int]]:
    """Run `job`, and find the commands that write to a file: the number of each, and a size to `tear` it at."""
    found = []
    with job.start() as scout:
        contents = _contents()
        while scout.outcome is None:
            count, earlier = len(scout.history), contents
            scout.step()
            contents = _contents()
            largest = max(map(len, contents - earlier), default=0)
            if largest and count and scout.history[count - 1].when != "note":
                found += [(count, kibibytes) for kibibytes in (0, 1) if largest > 1024 * kibibytes]
    return found


def _torn_runs(job: Job, setup: Action | None) -> Iterator[Stepper]:
    """Kill `job` part-way through each command that writes to a file, and yield each dead process."""
    if not job.can_tear:
        return
    prepare(setup)
    for count, kibibytes in _writing_commands(job):
        prepare(setup)
        with job.start() as victim:
            if not victim.run_to(count):
                continue
            victim.tear(kibibytes)
        yield victim


def _changes_at_its_end(job: Job, setup: Action | None, points: int) -> bool:
    """Run `job`, and say whether files change after the last of its points.

    They do if Python closes a file that the job left open, or if the last command of a script writes.
    """
    prepare(setup)
    with job.start() as scout:
        scout.run_to(points)
        before = folder_state()
        scout.wait().result()
    return folder_state() != before


def every_crash(job: Job, inspect: Action, *, setup: Action | None = None) -> Crashes:
    """Kill `job` at every point, rerun it each time, and return what `inspect` saw."""

    def crash_at(point: Point) -> Crash:
        return Crash(point, inspected(inspect), job.complete(), inspected(inspect))

    prepare(setup)
    job.complete().result()
    expected = inspect()
    found = [(len(dead.history), crash_at(dead.history[-1])) for dead in _kills(job, setup, Stepper.run_to)]
    found.sort(key=lambda each: each[0])
    crashes = [crash for _, crash in found]
    if _changes_at_its_end(job, setup, found[-1][0] if found else 0):
        crashes.append(crash_at(Exit()))  # A kill there leaves what that whole run has just left.
    return Crashes(expected, tuple(crashes))
