"""The loop that every stop of every traced thread goes through."""

import errno
import os
import signal
import stat
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, compress
from typing import TYPE_CHECKING

from retrylab.crashtest.changes import Action, Change
from retrylab.crashtest.contain.layout import Layout
from retrylab.crashtest.options import Options
from retrylab.crashtest.trace import calls, clock, lines, linux
from retrylab.crashtest.trace.guard import Guard
from retrylab.crashtest.trace.runs import Run, Task, Watcher

if TYPE_CHECKING:
    from retrylab.crashtest.trace.front import Front

_TICK, _FIRST_TICK = 0.02, 0.0002
_LONG_HANG, _MANY_SKIPS = 60, 500
"""After so many seconds or skips in a hang, the clock skips in longer steps, and may pass a deadline by a tenth."""
_NEWS = {signal.SIGCHLD, signal.SIGIO}
_NO_REPLACE = 1
_OPENING = {Action.OPEN, Action.READ, Action.LOOK, Action.MAP, Action.CREATE, Action.EMPTY}
_HARMLESS = {Action.OPEN, Action.READ, Action.LOOK, Action.MAP}


class Tracer:
    """Its process must have no other threads and no other children."""

    def __init__(self, layout: Layout, options: Options, touch: Callable[[Change], None]) -> None:
        self._layout, self._touch = layout, touch
        self.guard = Guard(layout, has_check=bool(options.check), has_services=bool(options.services))
        self.clock = clock.Clock(touch)
        self.front: Front | None = None
        self._tasks: dict[int, Task] = {}
        self._early: set[int] = set()
        """New threads that stopped before their parent's report of them came."""
        self._filters: dict[tuple[bool, ...], linux.Filter] = {}
        signal.pthread_sigmask(signal.SIG_BLOCK, _NEWS)
        linux.prctl(linux.CHILD_SUBREAPER, 1)
        if options.has_servers:
            from retrylab.crashtest.trace import front  # Its imports would slow down a test that has no server.

            self.front = front.Front(self.clock, has_api=options.api)

    def start(self, command: Sequence[str], environment: Mapping[str, str], watcher: Watcher) -> Run:
        # Python's hook says where it is by writing.
        wants = (
            watcher.wants_lines,
            watcher.wants_reads,
            watcher.wants_looks,
            watcher.wants_writes or watcher.wants_lines,
            self.clock.is_on,
        )
        if wants not in self._filters:
            extra = chain.from_iterable(
                compress([lines.RULES, calls.READS, calls.LOOKS, calls.WRITES, clock.RULES], wants)
            )
            self._filters[wants] = linux.Filter([*calls.RULES, *self.guard.rules, *extra], calls.ABSENT)
        run = Run(watcher)
        environment = lines.with_hooks(environment) if watcher.wants_lines else environment
        run.start(command, environment, self._layout.folder, self._filters[wants])
        self._tasks[run.pid] = run.tasks[run.pid] = Task(run.pid, run.pid, run, lines.Tracker())
        watcher.born(run.pid)
        return run

    def advance(self, runs: Sequence[Run], until: Callable[[], object], seconds: float) -> bool:
        """False if time ran out first. The tracer's own work is not counted."""
        deadline = time.monotonic() - time.process_time() + seconds
        looked, tick = time.monotonic(), _FIRST_TICK
        while not until():
            try:
                tid, status = os.waitpid(-1, os.WNOHANG | linux.ALL_CHILDREN)
            except ChildProcessError:
                break
            if tid:
                with suppress(ProcessLookupError):  # It was killed while it was stopped.
                    self._on_status(tid, status)
                tick = _FIRST_TICK
            elif not (self.front and self.front.serve()) and not (self.clock.is_on and self._pass_time(runs)):
                tick = min(2 * tick, _TICK) if self.clock.can_skip else _TICK
                if (news := signal.sigtimedwait(_NEWS, tick)) and news.si_signo == signal.SIGIO:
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

    def _pass_time(self, runs: Sequence[Run]) -> bool:
        """End the waits that are due, and skip ahead if only time can change anything. Return whether it did either."""
        if self.clock.wake():
            return True
        has_ended = all(run.status is not None for run in runs)
        if has_ended or not self.clock.can_skip or (self.front and self.front.is_busy):
            return False
        if not all(run.is_still for run in runs) or (self.front and self.front.serve()):
            return False
        hung_for = self.front and self.front.hung_for
        is_long = hung_for and (hung_for > _LONG_HANG or self.clock.skips > _MANY_SKIPS)
        if self.clock.skip(hung_for / 10 if hung_for and is_long else 0):
            return True
        # With a request hung, it waits for a reply that will never come, and for nothing else.
        self.clock.is_exhausted = hung_for is not None
        return self.clock.is_exhausted

    def unpause(self, run: Run) -> None:
        run.paused = False
        self._release(run)

    def kill_all(self) -> None:
        """No thread makes another change: each would have to pass through here first."""
        doomed = [*self._tasks, *self._early]
        with suppress(ChildProcessError):
            while True:
                for tid in doomed:
                    linux.signal_thread(tid, signal.SIGKILL)
                tid, status = os.waitpid(-1, linux.ALL_CHILDREN)
                doomed = [tid] if os.WIFSTOPPED(status) else []
        self._tasks.clear()
        self._early.clear()
        self.clock.forget_all()
        if self.front:
            self.front.close_all()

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
        elif event == linux.SECCOMP:
            self._on_call(task)
        elif stop == linux.RETURNING:
            if not self.clock.on_return(tid):
                self._on_return(task)
        elif event in (linux.FORK, linux.VFORK, linux.CLONE):
            new = linux.event_message(tid)
            tracker = task.tracker.fork(tid, thread=event == linux.CLONE)
            self._tasks[new] = task.run.tasks[new] = Task(
                new, task.pid if event == linux.CLONE else new, task.run, tracker, task.arguments
            )
            task.run.watcher.born(new)
            if new in self._early:
                self._early.remove(new)
                linux.resume(new)
            linux.resume(tid)
        elif event == linux.EXEC:
            if (former := linux.event_message(tid)) != tid:
                self._forget(self._tasks[former])
            task.arguments, task.tracker = [], task.tracker.execute()
            self._on_exec(task)
            linux.resume(tid)
        elif event == linux.STOP and stop != signal.SIGTRAP:
            linux.leave_stopped(tid)
        else:
            linux.resume(tid, 0 if event else stop)

    def _on_exec(self, task: Task) -> None:
        run = task.run
        if self.clock.is_on:
            with suppress(PermissionError):  # Its first call raises a doubt.
                self.clock.on_exec(task.tid)
        if run.watcher.wants_starts and task.pid != run.pid:
            run.watcher.after(task, run.numbered(task, Change(Action.START, "")))

    def _forget(self, task: Task) -> None:
        self.clock.forget(task.tid)
        del self._tasks[task.tid], task.run.tasks[task.tid]
        if task.run.changing is task:
            task.run.changing = None
            self._release(task.run)

    def _on_call(self, task: Task) -> None:
        tid, answer = task.tid, None
        name, arguments = linux.call(tid)
        try:
            if name is None:
                self.guard.doubt("runs a program for another kind of processor, whose calls cannot be read.")
                answer = -errno.ENOSYS
            elif name == "write" and arguments[0] == lines.DESCRIPTOR:
                task.tracker.hear_python(linux.read(tid, arguments[1], min(arguments[2], 4096)))
                answer = arguments[2]
            elif name in lines.QUESTIONS and task.tracker.hear_bash(tid, arguments[lines.QUESTIONS[name]]):
                task.run.last_position = task.tracker.position
            elif name in clock.NAMES:
                return self.clock.on_call(task, name, arguments)
            elif name == "connect" and self.front and self.front.takes(task, arguments):
                pass
            elif name in self.guard.names:
                answer = self.guard.answer_call(tid, name, arguments, self._tasks, task.run.watcher.only_looks)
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
            linux.answer(tid, answer)
        linux.resume(tid)

    def _is_private(self, change: Change) -> bool:
        return all(self._layout.is_private(path) for path in (change.path, change.source) if path)

    def _on_change(self, task: Task, change: Change, arguments: list[int]) -> None:
        run = task.run
        if change.action in _OPENING:
            run.watcher.opened(task, change)
        if self.clock.is_on and change.action not in (Action.READ, Action.LOOK):
            self.clock.note(change)
        if change.action is Action.MAP or (change.action is Action.OPEN and not run.watcher.wants_writes):
            self._touch(change)
        attribute = linux.read(task.tid, arguments[1], 5) if change.action is Action.ATTRIBUTE else b""
        if (refusal := self.guard.answer_private_change(change, attribute)) is not None:
            linux.answer(task.tid, refusal)
            return linux.resume(task.tid)
        if change.action in _HARMLESS or (change.action is Action.WRITE and _is_fifo(task, change)):
            return linux.resume(task.tid)
        self._make(task, run.numbered(task, change))

    def _make(self, task: Task, change: Change) -> None:
        run = task.run
        follow = not (run.paused or run.changing) and run.watcher.before(task, change)
        if run.paused or run.changing:
            return run.held.append((task, change))
        self._touch(change)
        if change.action is Action.WRITE and run.watcher.is_full and not task.shortened:
            linux.answer(task.tid, -errno.ENOSPC)
        elif change.action is Action.RENAME:
            self._rename_across_mounts(task, change)
        if follow := follow or task.shortened:
            task.making = change
            run.changing = None if change.may_block else task
        linux.resume(task.tid, until_return=follow)

    def _rename_across_mounts(self, task: Task, change: Change) -> None:
        """The sandbox makes each private folder a mount. A rename between two must work as on the real machine."""
        source, target = self._layout.mount_of(change.source), self._layout.mount_of(change.path)
        if not (source and target) or source == target or source.device != target.device:
            return
        old, new = source.behind + change.source[len(source.path) :], target.behind + change.path[len(target.path) :]
        try:
            if change.flags == _NO_REPLACE and os.path.lexists(new):
                raise FileExistsError(errno.EEXIST, new)
            if change.flags in (0, _NO_REPLACE):
                os.rename(old, new)
                linux.answer(task.tid, 0)
        except OSError as error:
            linux.answer(task.tid, -(error.errno or errno.EIO))

    def _on_return(self, task: Task) -> None:
        run, change, task.making = task.run, task.making, None
        if change and task.shortened:
            linux.set_length(task.tid, change.length)  # The program may count on that register.
            task.shortened = False
        if change and linux.result(task.tid) >= 0:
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
                linux.resume(task.tid)


def _is_fifo(task: Task, change: Change) -> bool:
    return stat.S_ISFIFO(os.stat(f"/proc/{task.tid}/fd/{change.descriptor}").st_mode)
