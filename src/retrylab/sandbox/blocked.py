"""Whether processes are blocked, or could run if they had a CPU. Only the scheduler can tell on a busy machine.

On macOS psutil calls every live process "running", so there we ask ps(1), which reads each thread's state.
"""

import functools
import os
import shutil
import subprocess
from contextlib import suppress

import psutil

from retrylab.sandbox.families import family

_IDLE = {psutil.STATUS_SLEEPING, psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE, psutil.STATUS_IDLE}
_IDLE_LETTERS = tuple("SITtZ")


@functools.cache
def _ps() -> str | None:
    """Return the path of `ps`, or None if psutil reports states correctly here or there is no `ps`.

    psutil is trusted if it has been seen to call a process asleep.
    """
    for pid in 1, os.getppid():
        with suppress(psutil.Error):
            if psutil.Process(pid).status() == psutil.STATUS_SLEEPING:
                return None
    return shutil.which("ps", path=os.defpath)


def all_idle(processes: list[psutil.Process]) -> bool:
    """Return whether each of these processes is asleep, stopped or dead."""
    if processes and (ps := _ps()):
        command = [ps, "-o", "stat=", "-p", ",".join(str(process.pid) for process in processes)]
        states = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout.split()
        return bool(states) and all(state.startswith(_IDLE_LETTERS) for state in states)
    for process in processes:
        with suppress(psutil.Error):
            if process.status() not in _IDLE:
                return False
    return True


def is_blocked(pid: int) -> bool:
    """Return whether a process and all its descendants are idle.

    It looks twice, because one look can miss work as it passes from one of them to another.
    """
    members = family(pid)
    return all_idle(members) and family(pid) == members and all_idle(members)
