"""What the tracer is to do at each change, for each kind of run."""

import os
import signal
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass

from retrylab.crashtest.changes import NOT_A_FILE, Action, Change, Moment, Sent, Trouble, Usage
from retrylab.crashtest.contain.copy import Copy
from retrylab.crashtest.contain.layout import Layout, within
from retrylab.crashtest.contain.states import State
from retrylab.crashtest.trace import linux
from retrylab.crashtest.trace.calls import descriptor_state
from retrylab.crashtest.trace.lines import Position
from retrylab.crashtest.trace.power import Disk
from retrylab.crashtest.trace.runs import Task, Watcher

MOST_CHANGES = 1_000_000
_DISK_BLOCK = 4096


class Checker(Watcher):
    """The watcher for a run of the user's check or invariant, which meets no faults."""

    is_a_check = True


class Survey(Watcher):
    """Lists a clean run's changes, and how it uses each file."""

    wants_writes = True

    def __init__(self, layout: Layout, *, reads: bool = False, starts: bool = False) -> None:
        self._layout, self.wants_reads, self.wants_starts = layout, reads, starts
        self.changes: list[Change] = []
        self.usage = Usage()
        self.mapped: set[str] = set()

    def born(self, tid: int) -> None:
        """Record the id of a new process or thread."""
        self.usage.pids.add(str(tid))

    def opened(self, task: Task, change: Change) -> None:
        """Record that the command reads, maps or appends to a file."""
        path = self._layout.relative(change.path)
        if change.action is Action.MAP:
            if within(change.path, self._layout.folder):
                self.mapped.add(path)
        elif change.action is Action.READ or change.flags & os.O_RDWR:
            self.usage.read.add(path)
        if change.flags & os.O_APPEND:
            self.usage.appended.add(path)

    def before(self, task: Task, change: Change) -> bool:
        """Record a write at once. For any other change, ask to see whether it succeeds."""
        if change.action is Action.WRITE:  # There may be very many, so they are taken to succeed.
            self.after(task, change)
        return change.action is not Action.WRITE

    def after(self, task: Task, change: Change) -> None:
        """Record a change, and what it shows about how the command uses each path."""
        if len(self.changes) < MOST_CHANGES:
            self.changes.append(change)
        if change.action in NOT_A_FILE:
            return
        paths = [self._layout.relative(path) for path in (change.path, change.source) if path]
        if change.action is not Action.SYNC:
            self.usage.changed.update(paths)
        self.usage.moved.update(paths[1:])
        if change.action is Action.RENAME:
            self.usage.replaced.add(paths[0])
        if change.action in (Action.REMOVE, Action.MAKE, Action.LINK) or change.flags & os.O_EXCL:
            self.usage.claimed.add(paths[0])
        if change.action is Action.EMPTY:
            self.usage.emptied.update(paths)


@dataclass
class Snapshot:
    """One change, with its place in the script and the states that a fault just after it would leave."""

    change: Change
    position: Position | None
    arguments: list[str]
    part: int
    killed: State
    cut: State | None
    """The state after a power cut."""
    sent: tuple[Sent, ...]


class Recorder(Survey):
    """A survey that also keeps the state that a kill would leave, after each of the chosen changes."""

    def __init__(
        self,
        layout: Layout,
        copy: Copy,
        sent: Callable[[], tuple[Sent, ...]],
        chosen: set[Moment],
        *,
        power: bool,
        lines: bool,
        starts: bool,
    ) -> None:
        super().__init__(layout, starts=starts)
        self._sent = sent
        self._copy, self._chosen, self.wants_lines = copy, chosen, lines
        self._disk = Disk(copy) if power else None
        self._part = 0
        self._last: tuple[int, Action, str] | None = None
        self._positions: list[tuple[Moment, Position | None]] = []
        self.snapshots: list[Snapshot] = []

    def left_out(self) -> set[Moment]:
        """Return the first change of each line and program of which no snapshot was taken."""
        firsts: dict[Hashable, Moment] = {}
        tried = set()
        for moment, position in self._positions:
            site = moment.program, moment.action, (position.caller, *position.frames()) if position else None
            firsts.setdefault(site, moment)
            if moment in self._chosen:
                tried.add(site)
        return {moment for site, moment in firsts.items() if site not in tried}

    def before(self, task: Task, change: Change) -> bool:
        """Work out how much of a chosen write a full disk would take, and ask to see the result of the change."""
        if self._disk:
            self._disk.before(task.tid, change)
        self._part = _part_that_fits(task, change) if change.moment in self._chosen else 0
        return True

    def after(self, task: Task, change: Change) -> None:
        """Record the script's line for a change, and keep a snapshot of the folder if the change is a chosen one."""
        super().after(task, change)
        if self._disk:
            self._disk.after(task.tid, change)
        # Asking Python for its line takes many calls, so it is not asked again while it keeps writing to one file.
        is_same_line = task.tracker.is_python or (self._positions and self._positions[-1][1] is task.tracker.position)
        goes_on = (
            is_same_line and change.action is Action.WRITE and self._last == (task.tid, change.action, change.path)
        )
        self._last = task.tid, change.action, change.path
        is_tried = self._disk or change.action is not Action.SYNC
        if change.moment in self._chosen or (is_tried and not goes_on):
            self._positions.append((change.moment, task.tracker.ask(task.tid)))
        if change.moment in self._chosen:
            state = self._copy.state()
            cut = self._disk.after_a_cut(state) if self._disk else None
            self.snapshots.append(
                Snapshot(change, self._positions[-1][1], task.arguments, self._part, state, cut, self._sent())
            )


def _part_that_fits(task: Task, change: Change) -> int:
    """Return how many bytes of a write would fit if the disk filled up during it, or 0 if it is too short.

    A disk runs out a block at a time, so only a write that crosses into a new block can be cut short.
    """
    if change.length <= _DISK_BLOCK:
        return 0
    position, flags = descriptor_state(task.tid, change.descriptor)
    if flags & os.O_APPEND:
        position = os.stat(f"/proc/{task.tid}/fd/{change.descriptor}").st_size
    middle = position + change.length // 2
    return max(middle // _DISK_BLOCK, position // _DISK_BLOCK + 1) * _DISK_BLOCK - position


class Pauser(Watcher):
    """Holds the whole run just before or just after one change."""

    wants_writes = True

    def __init__(self, moment: Moment, *, early: bool = False, disk: Disk | None = None) -> None:
        self._moment, self._early, self._disk = moment, early, disk
        self.reached = False
        self.changed: list[str] = []
        """The paths that the run has changed, in order."""

    def before(self, task: Task, change: Change) -> bool:
        """Pause the run just before the chosen change, if an early pause was asked for."""
        if self._disk:
            self._disk.before(task.tid, change)
        if self._early:
            self._pause_at(task, change)
        return not self.reached

    def after(self, task: Task, change: Change) -> None:
        """Record the paths that were changed, and pause the run if this is the chosen change."""
        if self._disk:
            self._disk.after(task.tid, change)
        self.changed += change.source, change.path
        self._pause_at(task, change)

    def _pause_at(self, task: Task, change: Change) -> None:
        """Pause the run, the first time that it reaches the chosen change."""
        if change.moment == self._moment and not self.reached:
            self.reached = task.run.paused = True


class DiskFiller(Watcher):
    """Fills the disk at one write, or with `part`, so many bytes into it."""

    wants_writes = True

    def __init__(self, moment: Moment, part: int) -> None:
        self._moment, self._part = moment, part
        self.changed: list[str] = []
        """The paths that the run changed until the disk was full, in order."""

    def before(self, task: Task, change: Change) -> bool:
        """Mark the disk as full at the chosen change, and cut that write short if a part was asked for."""
        if not self.is_full:
            self.changed += change.source, change.path
        if change.moment == self._moment:
            self.is_full = True
            if 0 < self._part < change.length:
                task.shorten(self._part)
        return False


class ChildKiller(Watcher):
    """Kills one child process, just after it has started a program or made one change."""

    wants_writes = wants_starts = True

    def __init__(self, moment: Moment) -> None:
        self._moment = moment
        self.reached = False
        self.changed: list[str] = []
        """The paths that the run has changed, in order."""

    def before(self, task: Task, change: Change) -> bool:
        """Record the paths that will change, and ask to see the result of the chosen change."""
        self.changed += change.source, change.path
        return change.moment == self._moment

    def after(self, task: Task, change: Change) -> None:
        """Kill the child process that has just made the chosen change."""
        if change.moment == self._moment and change.by_a_child:
            self.reached = True
            linux.signal_thread(task.tid, signal.SIGKILL)


class Troublemaker(Watcher):
    """Spoils one request. If the trouble `lasts`, it spoils every later one too."""

    def __init__(self, moment: Moment, trouble: Trouble, *, lasts: bool) -> None:
        self._moment, self._trouble, self._lasts = moment, trouble, lasts
        self._has_begun = False
        self.changed: list[str] = []
        """The paths that the run has changed, in order."""

    def before(self, task: Task, change: Change) -> bool:
        """Record the paths that will change."""
        self.changed += change.source, change.path
        return False

    def trouble_for(self, request: Change) -> Trouble | None:
        """Return the trouble that a request should meet, or None if it should go through."""
        self._has_begun = request.moment == self._moment or (self._has_begun and self._lasts)
        return self._trouble if self._has_begun else None


class Looker(Watcher):
    """Notes where a run first looks at each of some paths, or reads it."""

    wants_reads = wants_looks = True

    def __init__(self, paths: Collection[str], *, lines: bool = False) -> None:
        self._paths, self.wants_lines = paths, lines
        self.looks: dict[str, tuple[str, Position | None]] = {}
        """By path, the program that looked and where it was."""

    def opened(self, task: Task, change: Change) -> None:
        """Record which program and line first look at each of the watched paths."""
        if change.action in (Action.LOOK, Action.READ) and change.path in self._paths and change.path not in self.looks:
            self.looks[change.path] = task.program, task.tracker.ask(task.tid)
