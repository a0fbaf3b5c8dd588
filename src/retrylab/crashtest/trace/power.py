"""A model of a power cut: every name stays, and each file holds what it held when it was last synced.

This is one of the outcomes that `faults/power.py` allows, in which a rename can also be lost. That model lists every
state of one file. This one gives one state of the whole folder, because a program has to be rerun from each.
"""

import os
from contextlib import suppress

from retrylab.crashtest.changes import Action, Change
from retrylab.crashtest.contain.copy import Copy
from retrylab.crashtest.contain.states import State
from retrylab.crashtest.trace.calls import descriptor_state


class Disk:
    """Tracks what each file would hold after a power cut, from the writes and syncs of a run."""

    def __init__(self, copy: Copy) -> None:
        self._copy = copy
        self._nothing = 0, copy.contents.keep(os.devnull)
        self._durable: dict[int, tuple[int, str]] = {}
        """By inode, the size and content on disk of each file that has more in memory."""

    def before(self, tid: int, change: Change) -> None:
        """Remember a file's content before its first unsynced change."""
        if change.action in (Action.WRITE, Action.RESIZE) and (inode := _inode(tid, change)) not in self._durable:
            entry = self._copy.entry(change.path)
            self._durable[inode] = (entry.size, entry.content) if entry else self._nothing

    def after(self, tid: int, change: Change) -> None:
        """Update what is safe on the disk, after a sync or after a file has been created or emptied."""
        if change.action is Action.SYNC and not change.path:
            self._durable.clear()
        elif change.action is Action.SYNC or (change.action is Action.WRITE and _is_synchronous(tid, change)):
            self._durable.pop(_inode(tid, change), None)
        elif change.action in (Action.CREATE, Action.EMPTY):
            self._durable[_inode(tid, change)] = self._nothing

    def after_a_cut(self, state: State) -> State:
        """Return the state that a power cut would leave now, in which unsynced content is lost."""
        left = dict(state)
        for path, entry in state.items():
            with suppress(OSError, KeyError):
                if entry and entry.is_file:
                    size, content = self._durable[os.lstat(path).st_ino]
                    left[path] = entry._replace(size=size, content=content)
        return left


def _inode(tid: int, change: Change) -> int:
    """Return the inode of a change's file. Its descriptor is used if there is one, because it may have no name."""
    return os.stat(f"/proc/{tid}/fd/{change.descriptor}" if change.descriptor >= 0 else change.path).st_ino


def _is_synchronous(tid: int, change: Change) -> bool:
    """Return whether a write goes straight to the disk, because its file was opened with `O_DSYNC` or `O_SYNC`."""
    return bool((change.flags | descriptor_state(tid, change.descriptor)[1]) & os.O_DSYNC)
