"""Finding, measuring and killing our own processes. No other module lists processes, or kills more than one.

A process is ours if it descends from one that we started, or if it has inherited our mark in its environment.
Its name and its working directory prove nothing: a learner's own shell can have the same ones.
"""

import ctypes
import os
import signal
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

_MARK = "RETRYLAB_MARK_"
_PR_SET_CHILD_SUBREAPER = 36
_NOT_RUNNING = psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE
_parents: dict[int, int] = {}
_listed_at = 0.0


def _children_of_each(*, fresh: bool) -> dict[int, list[int]]:
    """List every process under its parent.

    Unless `fresh`, a process is asked again only if its parent has gone, because asking was most of a check's own work.
    That is good enough for measuring: no PID comes round again in a second.
    """
    global _parents, _listed_at
    known = {} if fresh or time.monotonic() - _listed_at > 1 else _parents
    _listed_at, pids = time.monotonic(), psutil.pids()
    alive, parents, children = {0, *pids}, {}, defaultdict(list)
    for pid in pids:
        with suppress(psutil.Error):
            parents[pid] = known[pid] if known.get(pid) in alive else psutil.Process(pid).ppid()
            children[parents[pid]].append(pid)
    _parents = parents
    return children


def _with_descendants(pid: int, children: dict[int, list[int]]) -> list[int]:
    """List `pid` and then the PIDs of all its descendants."""
    members, seen = [pid], {pid}
    for member in members:
        new = [child for child in children.get(member, ()) if child not in seen]
        members += new
        seen.update(new)
    return members


def _existing(pids: Iterable[int]) -> list[psutil.Process]:
    """Return a `psutil.Process` for each of these PIDs that still exists."""
    found = []
    for pid in pids:
        with suppress(psutil.Error):
            found.append(psutil.Process(pid))
    return found


def family(pid: int, *, fresh: bool = False) -> list[psutil.Process]:
    """List a process and then its descendants. Ask for a `fresh` list if you will kill them."""
    return _existing(_with_descendants(pid, _children_of_each(fresh=fresh)))


def is_alive(process: psutil.Process) -> bool:
    """Return whether a process still exists, and is not a zombie."""
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def command_line(process: psutil.Process) -> str:
    """Describe a process for a message."""
    with suppress(psutil.Error):
        return " ".join(process.cmdline())
    return "one that has just ended"


def new_mark() -> dict[str, str]:
    """Make a unique environment variable. Every process that starts with it, or inherits it, is `marked`."""
    return {f"{_MARK}{uuid.uuid4().hex}": "1"}


def own_marks() -> dict[str, str]:
    """Return this process's marks, to pass on to a child that gets none of our other variables."""
    return {name: value for name, value in os.environ.items() if name.startswith(_MARK)}


def _environment(process: psutil.Process) -> dict[str, str]:
    """Return a process's environment, or an empty one if it cannot be read."""
    with suppress(psutil.Error, OSError):
        return process.environ()
    return {}


def marked(mark: dict[str, str]) -> list[psutil.Process]:
    """List the live processes that have this mark, other than this one."""
    others = _existing(pid for pid in psutil.pids() if pid != os.getpid())
    return [each for each in others if mark and mark.items() <= _environment(each).items() and is_alive(each)]


@dataclass(frozen=True)
class Usage:
    """The CPU time and the memory that a group of processes has used."""

    cpu: float = 0.0
    """The CPU seconds of all the processes, with those of their children that have ended."""
    own_cpu: dict[int, float] = field(default_factory=dict)
    """The seconds of each process alone, by its PID."""
    largest: int = 0
    """The resident bytes of the largest process."""
    resident: int = 0
    """The resident bytes of them all, which counts a shared page many times."""


def usage(processes: Iterable[psutil.Process]) -> Usage:
    """Measure the CPU time and the memory of these processes."""
    cpu, own_cpu, sizes = 0.0, {}, [0]
    for process in processes:
        with suppress(psutil.Error), process.oneshot():
            times = process.cpu_times()
            cpu += sum(times[:4])
            own_cpu[process.pid] = times.user + times.system
            sizes.append(process.memory_info().rss)
    return Usage(cpu, own_cpu, max(sizes), sum(sizes))


def memory_in_all(processes: Iterable[psutil.Process]) -> int:
    """Return the bytes that these hold together, with a shared page counted once. It is slower than `usage`."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            memory = process.memory_full_info()
            total += getattr(memory, "pss", memory.uss)
    return total


def kill_group(leader: int, *, reaped: bool = False) -> None:
    """SIGKILL a child of ours, and the process group that it leads.

    Once the child is `reaped`, its number stays ours only while its group has members. So a process with that number
    would be a stranger.
    """
    if reaped and psutil.pid_exists(leader):
        return
    for kill in (os.killpg,) if reaped else (os.kill, os.killpg):
        with suppress(ProcessLookupError, PermissionError):
            kill(leader, signal.SIGKILL)


def freeze_group(leader: int) -> None:
    """SIGSTOP the process group that a child of ours leads, and wait until it has stopped."""
    os.killpg(leader, signal.SIGSTOP)
    for process in family(leader):
        with suppress(psutil.Error, ProcessLookupError):
            while os.getpgid(process.pid) == leader and process.status() not in _NOT_RUNNING:
                time.sleep(0.0005)


def thaw_group(leader: int) -> None:
    """Let a process group go on after `freeze_group`."""
    os.killpg(leader, signal.SIGCONT)


def kill_all(find: Callable[[], list[psutil.Process]]) -> None:
    """SIGKILL what `find` lists, and wait until it has died. Look again, in case one of them had just forked."""
    spared = set()
    while victims := [each for each in find() if is_alive(each) and each not in spared]:
        for process in victims:
            try:
                process.kill()  # psutil first makes sure that the PID still belongs to this process.
            except psutil.Error:  # It may belong to another user, as under sudo.
                spared.add(process)
        for process in victims:
            while is_alive(process) and process not in spared:
                time.sleep(0.001)


@dataclass
class _Keeper:
    """The process that is responsible for the orphans of all its descendants."""

    pid: int
    adopts: bool
    mark: dict[str, str]
    home: str
    began: float
    verdicts: dict[psutil.Process, bool] = field(default_factory=dict)

    def strays(self, descendants: Iterable[int]) -> list[psutil.Process]:
        """List our orphans on a system that gives orphans to init.

        They are the processes outside `descendants` that have our session, or that inherited our mark or our HOME.
        """
        others = _existing(set(psutil.pids()).difference(descendants))
        self.verdicts = {each: self.verdicts[each] if each in self.verdicts else self._owns(each) for each in others}
        return [each for each in others if self.verdicts[each]]

    def _owns(self, process: psutil.Process) -> bool:
        """Return whether a process started no earlier than the keeper, and has its session, mark or HOME."""
        with suppress(psutil.Error, OSError):
            if process.create_time() < self.began:
                return False
            found = _environment(process)
            has_home = self.home and f"{found.get('HOME')}/".startswith(f"{self.home}/")
            has_mark = self.mark and self.mark.items() <= found.items()
            return bool(os.getsid(process.pid) == self.pid or has_mark or has_home)
        return False


_keeper: _Keeper | None = None


def keep_orphans(mark: dict[str, str] | None = None, home: str = "") -> None:
    """Make this process the keeper, which is responsible for the orphans of its descendants.

    It must lead a session of its own.

    On Linux they become its children. Elsewhere they are known by `mark`, or by a private folder for their `home`.
    """
    global _keeper
    prctl = getattr(ctypes.CDLL(None), "prctl", None)
    adopts = bool(prctl and prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)
    _keeper = _Keeper(os.getpid(), adopts, mark or {}, home, psutil.Process().create_time())


def orphans(member: int, *, fresh: bool = False) -> list[psutil.Process]:
    """List the keeper's orphans, with their descendants.

    Those are all the processes that the keeper is responsible for, except the branch that holds `member`.
    """
    if not _keeper:
        return []
    children = _children_of_each(fresh=fresh)
    if not _keeper.adopts:
        return _keeper.strays(_with_descendants(_keeper.pid, children))
    branches = [_with_descendants(child, children) for child in children.get(_keeper.pid, ())]
    return _existing(pid for branch in branches if member not in branch for pid in branch)


def reap_orphans_until(child: int) -> None:
    """Collect each orphan as it ends, as init does, until this child has ended.

    Call it in the keeper. The child itself is not collected.
    """
    with suppress(ChildProcessError):
        while _keeper and _keeper.adopts and (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)):
            if ended.si_pid == child or not psutil.pid_exists(child):
                return
            os.waitpid(ended.si_pid, 0)


def kill_descendants() -> None:
    """Kill all that this process has started and, if it is the keeper, their orphans too."""
    me = os.getpid()
    has_strays = _keeper is not None and _keeper.pid == me and not _keeper.adopts
    kill_all(lambda: family(me, fresh=True)[1:] + (orphans(me) if has_strays else []))


def end_descendants() -> None:
    """Kill all that this process has started, and collect them, so that not even a zombie is left."""
    with suppress(ChildProcessError):
        while True:
            kill_descendants()
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
