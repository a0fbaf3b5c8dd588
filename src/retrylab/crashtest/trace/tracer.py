"""The tracer's main loop, which handles every stop of every traced thread."""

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
_WAKING_SIGNALS = {signal.SIGCHLD, signal.SIGIO}
_NO_REPLACE = 1
_OPENING = {Action.OPEN, Action.READ, Action.LOOK, Action.MAP, Action.CREATE, Action.EMPTY}
_HARMLESS = {Action.OPEN, Action.READ, Action.LOOK, Action.MAP}


class Tracer:
    """Runs commands under ptrace, and passes each change to the run's watcher.

    Its process must have no other threads and no other children.
    """

    def __init__(self, layout: Layout, options: Options, touch: Callable[[Change], None]) -> None:
        """Set this process up to trace the command, and to adopt its orphans."""
        self._layout, self._touch = layout, touch
        self.guard = Guard(layout, has_check=bool(options.check), has_services=bool(options.services))
        self.clock = clock.Clock(touch)
        self.front: Front | None = None
        self._tasks: dict[int, Task] = {}
        self._early: set[int] = set()
        """New threads that stopped before their parent's report of them came."""
        self._filters: dict[tuple[bool, ...], linux.Filter] = {}
        signal.pthread_sigmask(signal.SIG_BLOCK, _WAKING_SIGNALS)
        linux.prctl(linux.CHILD_SUBREAPER, 1)
        if options.has_servers:
            from retrylab.crashtest.trace import front  # Its imports would slow down a test that has no server.

            self.front = front.Front(self.clock, has_api=options.api)

    def start(self, command: Sequence[str], environment: Mapping[str, str], watcher: Watcher) -> Run:
        """Start a command, with a filter that stops it only at the calls that are needed, and return its run."""
        # Python's hook reports its line with a write, so lines need writes to be traced too.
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
        """Handle the threads' stops until `until()` is true or no child is left.

        Return False if time ran out first. The tracer's own work is not counted in that time.
        """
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
                if (news := signal.sigtimedwait(_WAKING_SIGNALS, tick)) and news.si_signo == signal.SIGIO:
                    for run in runs:
                        run.drain()
            if (now := time.monotonic()) - looked >= _TICK:
                is_busy = bool(tid) or not self._paused_runs_are_still()
                _drain_and_count_idle(runs, min(now - looked, 2 * _TICK), is_busy=is_busy)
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
        is_still = all(run.is_still for run in runs) and self._paused_runs_are_still()
        if not is_still or (self.front and self.front.serve()):
            return False
        hung_for = self.front.hung_for if self.front else None
        is_long = hung_for and (hung_for > _LONG_HANG or self.clock.skips > _MANY_SKIPS)
        if self.clock.skip(hung_for / 10 if hung_for and is_long else 0):
            return True
        # There is no deadline. If a request is hung, the command would wait for its reply forever.
        self.clock.is_exhausted = hung_for is not None
        return self.clock.is_exhausted

    def _paused_runs_are_still(self) -> bool:
        """Return whether every thread of each paused run is waiting.

        A paused run can still act on its own time limit. It must have the CPU for that before more time passes.
        """
        return all(run.is_still for run in {task.run for task in self._tasks.values() if task.run.paused})

    def unpause(self, run: Run) -> None:
        """Let a paused run continue."""
        run.paused = False
        self._release(run)

    def kill_all(self) -> None:
        """Kill every traced thread, and wait until all have ended.

        No thread makes another change, because each change would have to pass through the tracer first.
        """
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
        """Handle what `waitpid` has reported about a thread."""
        task = self._tasks.get(tid)
        if not os.WIFSTOPPED(status):
            self._early.discard(tid)
            if task:
                self._on_exit(task, status)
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
            self._on_fork(task, is_thread=event == linux.CLONE)
            linux.resume(tid)
        elif event == linux.EXEC:
            self._on_exec(task)
            linux.resume(tid)
        elif event == linux.STOP and stop != signal.SIGTRAP:
            linux.leave_stopped(tid)
        else:
            linux.resume(tid, 0 if event else stop)

    def _on_exit(self, task: Task, status: int) -> None:
        """Forget a thread that has ended. If it is the run's first process, its status becomes the run's."""
        if task.tid == task.run.pid:
            task.run.status = os.waitstatus_to_exitcode(status)
        self._forget(task)

    def _on_fork(self, parent: Task, *, is_thread: bool) -> None:
        """Start to follow the process or thread that `parent` has just created."""
        run, new = parent.run, linux.event_message(parent.tid)
        tracker = parent.tracker.fork(parent.tid, thread=is_thread)
        self._tasks[new] = run.tasks[new] = Task(new, parent.pid if is_thread else new, run, tracker, parent.arguments)
        run.watcher.born(new)
        if new in self._early:
            self._early.remove(new)
            linux.resume(new)

    def _on_exec(self, task: Task) -> None:
        """Update a thread's record after it has executed a new program, and tell the clock and the watcher."""
        if (former := linux.event_message(task.tid)) != task.tid:
            self._forget(self._tasks[former])
        task.arguments, task.tracker = [], task.tracker.execute()
        run = task.run
        if self.clock.is_on:
            with suppress(PermissionError):  # Its first call raises a doubt.
                self.clock.on_exec(task.tid)
        if run.watcher.wants_starts and task.pid != run.pid:
            run.watcher.after(task, run.numbered(task, Change(Action.START, "")))

    def _forget(self, task: Task) -> None:
        """Stop tracking a thread that has ended. If it was making a change, let the run's other threads continue."""
        self.clock.forget(task.tid)
        del self._tasks[task.tid], task.run.tasks[task.tid]
        if task.run.changing is task:
            task.run.changing = None
            self._release(task.run)

    def _on_call(self, task: Task) -> None:
        """Handle a call at which the seccomp filter has stopped a thread."""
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
            elif name == "connect" and self.front and self.front.redirects(task, arguments):
                pass
            elif name in self.guard.names:
                answer = self.guard.answer_call(tid, name, arguments, self._tasks, task.run.watcher.is_a_check)
            else:
                return self._on_file_call(task, name, arguments)
        except FileNotFoundError:  # There is no such descriptor.
            answer = -errno.EBADF
        except PermissionError:
            self.guard.doubt(f"runs {task.program}, which does not let its calls be read.")
            answer = -errno.EPERM
        if answer is not None:
            linux.answer(tid, answer)
        linux.resume(tid)

    def _on_file_call(self, task: Task, name: str, arguments: list[int]) -> None:
        """Handle a call that may use a file. The guard decides about one that is not wholly private."""
        tid, is_private = task.tid, self._layout.is_private
        # A program looks at hundreds of system files as it starts, and to resolve each would be slow.
        looked_at = calls.only_looks_at(tid, name, arguments)
        looks_outside = looked_at.startswith("/") and not is_private(looked_at)
        if not looks_outside and (change := calls.decode(tid, name, arguments)):
            if all(is_private(path) for path in (change.path, change.source) if path):
                return self._on_change(task, change, arguments)
            if (refusal := self.guard.answer_change(change)) is not None:
                linux.answer(tid, refusal)
        linux.resume(tid)

    def _on_change(self, task: Task, change: Change, arguments: list[int]) -> None:
        """Handle a call on a private file: refuse it, let it pass, or treat it as a change to be made."""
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
        """Let a thread make its change. Hold it back while the run is paused, or another change is under way."""
        run = task.run
        follow = False
        if not (run.paused or run.changing):
            follow = run.watcher.before(task, change)
        if run.paused or run.changing:  # The watcher may have just paused the run.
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
        """Do a rename between two private mounts for the thread, if it would work on the real machine.

        The sandbox makes each private folder a mount, so the kernel would refuse it.
        """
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
        """Handle the end of a call that made a change, and tell the watcher if it succeeded."""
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
        """Let the threads that were held back go on, unless the run is paused."""
        waiting, run.held = run.held, []
        for task, change in waiting:
            if run.paused:
                run.held.append((task, change))
            elif change:
                with suppress(ProcessLookupError, FileNotFoundError):
                    self._make(task, change)
            else:
                linux.resume(task.tid)


def _drain_and_count_idle(runs: Sequence[Run], seconds: float, *, is_busy: bool) -> None:
    """Read each run's output, and add `seconds` to the idle time of each that is asleep, unless `is_busy`."""
    for run in runs:
        run.drain()
        if not is_busy and run.tasks and run.is_asleep:
            run.idle += seconds


def _is_fifo(task: Task, change: Change) -> bool:
    """Return whether a change goes to a pipe, and not to a file."""
    return stat.S_ISFIFO(os.stat(f"/proc/{task.tid}/fd/{change.descriptor}").st_mode)
