"""The loop that every stop of every traced thread goes through."""

import errno
import os
import signal
import stat
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, compress

from retrylab.crashtest.changes import Action, Change
from retrylab.crashtest.contain.layout import Layout
from retrylab.crashtest.trace import calls, kernel, lines
from retrylab.crashtest.trace.guard import Guard
from retrylab.crashtest.trace.runs import Run, Task, Watcher

_TICK = 0.02
_NEWS = {signal.SIGCHLD, signal.SIGIO}
_NO_REPLACE = 1
_OPENING = {Action.OPEN, Action.READ, Action.LOOK, Action.MAP, Action.CREATE, Action.EMPTY}
_HARMLESS = {Action.OPEN, Action.READ, Action.LOOK, Action.MAP}


class Tracer:
    """Its process must have no other threads and no other children."""

    def __init__(self, layout: Layout, touch: Callable[[Change], None]) -> None:
        self._layout, self._touch = layout, touch
        self.guard = Guard(layout)
        self._tasks: dict[int, Task] = {}
        self._early: set[int] = set()
        """New threads that stopped before their parent's report of them came."""
        self._filters: dict[tuple[bool, ...], kernel.Filter] = {}
        signal.pthread_sigmask(signal.SIG_BLOCK, _NEWS)
        kernel.prctl(kernel.CHILD_SUBREAPER, 1)

    def start(self, command: Sequence[str], environment: Mapping[str, str], watcher: Watcher) -> Run:
        # Python's hook says where it is by writing.
        wants = (
            watcher.wants_lines,
            watcher.wants_reads,
            watcher.wants_looks,
            watcher.wants_writes or watcher.wants_lines,
        )
        if wants not in self._filters:
            extra = chain.from_iterable(compress([lines.RULES, calls.READS, calls.LOOKS, calls.WRITES], wants))
            self._filters[wants] = kernel.Filter([*calls.RULES, *self.guard.rules, *extra], calls.ABSENT)
        run = Run(watcher)
        environment = lines.with_hooks(environment) if watcher.wants_lines else environment
        run.start(command, environment, self._layout.folder, self._filters[wants])
        self._tasks[run.pid] = run.tasks[run.pid] = Task(run.pid, run, lines.Tracker())
        watcher.born(run.pid)
        return run

    def advance(self, runs: Sequence[Run], until: Callable[[], object], seconds: float) -> bool:
        """False if time ran out first. The tracer's own work is not counted."""
        deadline = time.monotonic() - time.process_time() + seconds
        looked = time.monotonic()
        while not until():
            try:
                tid, status = os.waitpid(-1, os.WNOHANG | kernel.ALL_CHILDREN)
            except ChildProcessError:
                break
            if tid:
                with suppress(ProcessLookupError):  # It was killed while it was stopped.
                    self._on_status(tid, status)
            elif (news := signal.sigtimedwait(_NEWS, _TICK)) and news.si_signo == signal.SIGIO:
                for run in runs:
                    run.drain()
            if (now := time.monotonic()) - looked >= _TICK:
                for run in runs:
                    run.drain()
                    run.idle += min(now - looked, 2 * _TICK) if not tid and run.tasks and run.is_asleep else 0
                looked = now
                if now - time.process_time() > deadline:
                    return False
        return True

    def unpause(self, run: Run) -> None:
        run.paused = False
        self._release(run)

    def kill_all(self) -> None:
        """No thread makes another change: each would have to pass through here first."""
        doomed = [*self._tasks, *self._early]
        with suppress(ChildProcessError):
            while True:
                for tid in doomed:
                    kernel.signal_thread(tid, signal.SIGKILL)
                tid, status = os.waitpid(-1, kernel.ALL_CHILDREN)
                doomed = [tid] if os.WIFSTOPPED(status) else []
        self._tasks.clear()
        self._early.clear()

    def _on_status(self, tid: int, status: int) -> None:
        task = self._tasks.get(tid)
        if not os.WIFSTOPPED(status):
            self._early.discard(tid)
            if task:
                if tid == task.run.pid:
                    task.run.status = os.waitstatus_to_exitcode(status)
                self._forget(task)
            return
        event, stop = status >> 16, os.WSTOPSIG(status)
        if not task:
            self._early.add(tid)
        elif event == kernel.SECCOMP:
            self._on_call(task)
        elif stop == kernel.RETURNING:
            self._on_return(task)
        elif event in (kernel.FORK, kernel.VFORK, kernel.CLONE):
            new = kernel.event_message(tid)
            tracker = task.tracker.fork(tid, thread=event == kernel.CLONE)
            self._tasks[new] = task.run.tasks[new] = Task(new, task.run, tracker, task.arguments)
            task.run.watcher.born(new)
            if new in self._early:
                self._early.remove(new)
                kernel.resume(new)
            kernel.resume(tid)
        elif event == kernel.EXEC:
            if (former := kernel.event_message(tid)) != tid:
                self._forget(self._tasks[former])
            task.arguments, task.tracker = [], task.tracker.execute()
            kernel.resume(tid)
        elif event == kernel.STOP and stop != signal.SIGTRAP:
            kernel.leave_stopped(tid)
        else:
            kernel.resume(tid, 0 if event else stop)

    def _forget(self, task: Task) -> None:
        del self._tasks[task.tid], task.run.tasks[task.tid]
        if task.run.changing is task:
            task.run.changing = None
            self._release(task.run)

    def _on_call(self, task: Task) -> None:
        tid, answer = task.tid, None
        name, arguments = kernel.call(tid)
        try:
            if name is None:
                self.guard.doubt("runs a program for another kind of processor, whose calls cannot be read.")
                answer = -errno.ENOSYS
            elif name == "write" and arguments[0] == lines.DESCRIPTOR:
                task.tracker.hear_python(kernel.read(tid, arguments[1], min(arguments[2], 4096)))
                answer = arguments[2]
            elif name in lines.QUESTIONS and task.tracker.hear_bash(tid, arguments[lines.QUESTIONS[name]]):
                task.run.last_position = task.tracker.position
            elif name in self.guard.names:
                answer = self.guard.answer_call(tid, name, arguments, self._tasks)
            elif (path := calls.only_looks_at(tid, name, arguments))[:1] == "/" and not self._layout.is_private(path):
                pass  # A program looks at hundreds of system files as it starts, and to resolve each would be slow.
            elif change := calls.decode(tid, name, arguments):
                if self._is_private(change):
                    return self._on_change(task, change, arguments)
                answer = self.guard.answer_change(change)
        except FileNotFoundError:  # There is no such descriptor.
            answer = -errno.EBADF
        except PermissionError:
            self.guard.doubt(f"runs {task.program}, which does not let its calls be read.")
            answer = -errno.EPERM
        if answer is not None:
            kernel.answer(tid, answer)
        kernel.resume(tid)

    def _is_private(self, change: Change) -> bool:
        return all(self._layout.is_private(path) for path in (change.path, change.source) if path)

    def _on_change(self, task: Task, change: Change, arguments: list[int]) -> None:
        run = task.run
        if change.action in _OPENING:
            run.watcher.opened(task, change)
        if change.action is Action.MAP or (change.action is Action.OPEN and not run.watcher.wants_writes):
            self._touch(change)
        attribute = kernel.read(task.tid, arguments[1], 5) if change.action is Action.ATTRIBUTE else b""
        if (refusal := self.guard.answer_private_change(change, attribute)) is not None:
            kernel.answer(task.tid, refusal)
            return kernel.resume(task.tid)
        if change.action in _HARMLESS or (change.action is Action.WRITE and _is_fifo(task, change)):
            return kernel.resume(task.tid)
        change.program = task.program
        run.counts[change.program, change.action] += 1
        change.nth = run.counts[change.program, change.action]
        self._make(task, change)

    def _make(self, task: Task, change: Change) -> None:
        run = task.run
        follow = not (run.paused or run.changing) and run.watcher.before(task, change)
        if run.paused or run.changing:
            return run.held.append((task, change))
        self._touch(change)
        if change.action is Action.WRITE and run.watcher.is_full and not task.shortened:
            kernel.answer(task.tid, -errno.ENOSPC)
        elif change.action is Action.RENAME and self._layout.one_disk:
            self._rename_across_mounts(task, change)
        if follow := follow or task.shortened:
            task.making = change
            run.changing = None if change.may_block else task
        kernel.resume(task.tid, until_return=follow)

    def _rename_across_mounts(self, task: Task, change: Change) -> None:
        """The sandbox makes /tmp a mount of its own. A rename out of it must work as it does on the real machine."""
        old, new = (self._layout.behind_the_mounts(path) for path in (change.source, change.path))
        if not (old and new) or len({path.startswith(f"{self._layout.own}/tmp") for path in (old, new)}) == 1:
            return
        try:
            if change.flags == _NO_REPLACE and os.path.lexists(new):
                raise FileExistsError(errno.EEXIST, new)
            if change.flags in (0, _NO_REPLACE):
                os.rename(old, new)
                kernel.answer(task.tid, 0)
        except OSError as error:
            kernel.answer(task.tid, -(error.errno or errno.EIO))

    def _on_return(self, task: Task) -> None:
        run, change, task.making = task.run, task.making, None
        if change and task.shortened:
            kernel.set_length(task.tid, change.length)  # The program may count on that register.
            task.shortened = False
        if change and kernel.result(task.tid) >= 0:
            self._touch(change)
            run.watcher.after(task, change)
        if run.changing is task:
            run.changing = None
        run.held.append((task, None))
        self._release(run)

    def _release(self, run: Run) -> None:
        waiting, run.held = run.held, []
        for task, change in waiting:
            if run.paused:
                run.held.append((task, change))
            elif change:
                with suppress(ProcessLookupError, FileNotFoundError):
                    self._make(task, change)
            else:
                kernel.resume(task.tid)


def _is_fifo(task: Task, change: Change) -> bool:
    return stat.S_ISFIFO(os.stat(f"/proc/{task.tid}/fd/{change.descriptor}").st_mode)
