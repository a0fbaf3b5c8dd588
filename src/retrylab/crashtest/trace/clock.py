"""A clock that skips ahead while every process of the command is waiting, so that sleeps and timeouts cost nothing.

A wait starts for real. When nothing else can happen, the clock jumps to the nearest deadline, and the tracer ends that
wait as if its time had run out. The command reads the time through the tracer, so it sees the jump.
"""

import errno
import math
import os
import signal
import struct
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from retrylab.crashtest.changes import Action, Change
from retrylab.crashtest.trace import linux, waits
from retrylab.crashtest.trace.linux import Rule
from retrylab.crashtest.trace.runs import Run, Task

_READING = {"clock_gettime", "gettimeofday", "time"}
_POSIX_TIMER_CALLS = {"timer_create", "timer_settime", "timer_gettime", "timer_delete"}
_TIMER_CALLS = {"alarm", "setitimer", "getitimer", *_POSIX_TIMER_CALLS}
_SENDS_SIGALRM = struct.pack("ii", signal.SIGALRM, 0)
_RECEIVE_TIMEOUT = 20
_KERNEL_TIMERS = [Rule("timerfd_settime"), Rule("setsockopt", 2, equals=_RECEIVE_TIMEOUT)]
"""The calls that set timers which stay in the kernel, and so cannot be skipped."""
RULES = [*map(Rule, sorted({*_READING, *_TIMER_CALLS, "restart_syscall"})), *waits.RULES, *_KERNEL_TIMERS]
NAMES = {rule.name for rule in RULES}
_INTERRUPTED = {-errno.EINTR, -512, -513, -514, -516}
"""The results of a call that was interrupted. The last four ask the kernel to start the call again."""
_PAIR = struct.Struct("qq")
_SHORTCUT, _IGNORED = 33, 1
"""Entries of the auxiliary vector: AT_SYSINFO_EHDR and AT_IGNORE."""
_AlarmKey = tuple[int, int | None]
"""A process, and the id of one of its POSIX timers. None stands for the timer that `alarm` and `setitimer` share."""


@dataclass
class _Timer:
    """A wait or an alarm, with its start and its deadline on the skipping clock."""

    began: float
    deadline: float
    call: tuple[str, Sequence[int]] = ("", ())
    """The call that waits, unless this is an alarm."""
    interval: float = 0
    run: Run | None = None
    """The run that set the alarm."""
    is_ending: bool = False


class Clock:
    """The time that the command sees: the real time, plus the `ahead` seconds that have been skipped."""

    def __init__(self, touch: Callable[[Change], None]) -> None:
        self._touch = touch
        self._waits: dict[int, _Timer] = {}
        self._interrupted: dict[int, _Timer] = {}
        self._alarms: dict[_AlarmKey, _Timer] = {}
        self._last_reading: dict[int, float] = {}
        self._real_timers: set[int] = set()
        """The processes that have a timer which cannot be skipped."""
        self.reset(is_on=False)

    def reset(self, *, is_on: bool, ahead: float = 0) -> None:
        """Set the clock up for a new run, `ahead` seconds after the real time."""
        self.is_on, self.ahead = is_on, ahead
        self.waited = 0.0
        """The length of all the waits that have run out. Unlike the time itself, it does not depend on the machine."""
        self._waited_until = 0.0
        self._stamps: dict[str, int] = {}
        self._stamped_at = time.time_ns()
        self.allow(0)

    def allow(self, seconds: float) -> None:
        """Let the clock skip up to so many seconds from now on. A need for more makes `is_exhausted` true."""
        self._limit, self.skips, self.is_exhausted = self.ahead + seconds, 0, False

    def now(self) -> float:
        """Return the time that the command sees, in seconds. It includes the waits that were skipped."""
        return time.monotonic() + self.ahead

    @property
    def can_skip(self) -> bool:
        """Whether the clock may skip the command's waits now."""
        return self.is_on and not (self.is_exhausted or self._real_timers)

    def forget(self, tid: int) -> None:
        """Drop the waits and the timers of a thread that has ended."""
        for table in self._waits, self._interrupted, self._last_reading:
            table.pop(tid, None)
        self._alarms = {key: alarm for key, alarm in self._alarms.items() if key[0] != tid}
        self._real_timers.discard(tid)

    def forget_all(self) -> None:
        """Forget the waits and timers of every thread."""
        for table in self._waits, self._interrupted, self._alarms, self._last_reading, self._real_timers:
            table.clear()

    def on_exec(self, tid: int) -> None:
        """Hide the kernel's shortcut for reading the time, so that the new program makes real calls for it.

        Also drop the process's POSIX timers, as the kernel does.
        """
        self._alarms = {key: alarm for key, alarm in self._alarms.items() if key[0] != tid or key[1] is None}
        start = linux.stack_pointer(tid)
        stack = linux.read(tid, start, 2**18)
        words = memoryview(stack[: len(stack) // 8 * 8]).cast("Q").tolist()
        with suppress(ValueError, IndexError):  # The stack of a 32-bit program. Its first call raises a doubt.
            place = words.index(0, words[0] + 2) + 1  # After the arguments and the environment.
            while words[place]:
                if words[place] == _SHORTCUT:
                    linux.write(tid, start + 8 * place, struct.pack("Q", _IGNORED))
                place += 2
        self._restamp()

    def on_call(self, task: Task, name: str, arguments: list[int]) -> None:
        """Answer or note one of the calls in `NAMES`, and let its thread go on."""
        tid, answer = task.tid, None
        if name in _READING:
            answer = self._read(tid, name, arguments)
        elif name in _TIMER_CALLS:
            answer = self._on_timer_call(task, name, arguments)
        elif name == "setsockopt":
            has_limit = any(linux.read(tid, arguments[3], _PAIR.size))
            if has_limit:
                self._real_timers.add(task.pid)
        elif name == "timerfd_settime":
            self._real_timers.add(task.pid)
        else:
            self._begin_wait(tid, name, arguments)
        if answer is not None:
            linux.answer(tid, answer)
        linux.resume(tid, until_return=tid in self._waits)

    def on_return(self, tid: int) -> bool:
        """If this thread is returning from a wait, finish that and return True."""
        if not (wait := self._waits.pop(tid, None)):
            return False
        was_interrupted = linux.result(tid) in _INTERRUPTED
        if wait.deadline <= self.now():
            self._count(wait)
            if was_interrupted:
                waits.time_out(tid, *wait.call)
        elif was_interrupted:
            self._interrupted[tid] = wait
        linux.resume(tid)
        return True

    def wake(self) -> bool:
        """End each wait and ring each alarm whose time has come. Return whether there was any."""
        now = self.now()
        due = [(tid, wait) for tid, wait in self._waits.items() if wait.deadline <= now and not wait.is_ending]
        for tid, wait in due:
            wait.is_ending = True
            linux.interrupt(tid)
        ringing = [(key, alarm) for key, alarm in self._alarms.items() if alarm.deadline <= now]
        for key, alarm in ringing:
            self._count(self._alarms.pop(key))
            if alarm.interval:
                self._alarms[key] = replace(alarm, began=now, deadline=now + alarm.interval)
            elif alarm.run and alarm.run.paused:
                alarm.run.was_held_too_long = True
            with suppress(ProcessLookupError):
                os.kill(key[0], signal.SIGALRM)
        return bool(due or ringing)

    def skip(self, at_least: float = 0) -> bool:
        """Jump to the nearest deadline or further, and return False if there is no deadline.

        Call it only while every thread is waiting.
        """
        timers = [*self._waits.values(), *self._alarms.values()]
        if not timers:
            return False
        self.jump(max(min(timer.deadline for timer in timers) - self.now(), at_least))
        return True

    def jump(self, seconds: float) -> None:
        """Move the clock ahead, and end the waits that are then due. Past the limit, only set `is_exhausted`."""
        if self.ahead + seconds > self._limit:
            self.is_exhausted = True
        else:
            self._restamp()
            self.ahead, self.skips = self.ahead + seconds, self.skips + 1
            self.wake()

    def note(self, change: Change) -> None:
        """Remember a file that is being changed, so that it can be given this clock's time."""
        self._stamps.setdefault(change.path, 0)

    def _restamp(self) -> None:
        """Move the time of each newly changed file ahead. Otherwise a fresh lock would look as old as the skip."""
        since, self._stamped_at = self._stamped_at - 20_000_000, time.time_ns()  # File times are a little coarse.
        if not self.ahead:
            return
        for path, stamp in list(self._stamps.items()):
            with suppress(OSError):
                found = os.lstat(path)
                if found.st_mtime_ns != stamp and since <= found.st_mtime_ns <= time.time_ns():
                    later = found.st_mtime_ns + int(self.ahead * 1e9)
                    os.utime(path, ns=(found.st_atime_ns, later), follow_symlinks=False)
                    self._stamps[path] = later
                    self._touch(Change(Action.TIMES, path))

    def _count(self, timer: _Timer) -> None:
        """Add a timer that has run out to `waited`. Time in which timers overlap counts once."""
        self.waited += max(0, timer.deadline - max(timer.began, self._waited_until))
        self._waited_until = max(self._waited_until, timer.deadline)

    def _read(self, tid: int, name: str, arguments: list[int]) -> int | None:
        """Answer a call that reads the time, and return its result. Return None to let the kernel answer."""
        kind = arguments[0] if name == "clock_gettime" else time.CLOCK_REALTIME
        if kind not in waits.WALL_CLOCKS:
            return None
        self._last_reading[tid] = self.now()
        seconds, nanoseconds = divmod(time.clock_gettime_ns(kind) + math.ceil(self.ahead * 1e9), 10**9)
        if name == "clock_gettime":
            linux.write(tid, arguments[1], _PAIR.pack(seconds, nanoseconds))
        elif name == "gettimeofday":
            linux.write(tid, arguments[0], _PAIR.pack(seconds, nanoseconds // 1000))
        else:
            linux.write(tid, arguments[0], struct.pack("q", seconds))
        return seconds if name == "time" else 0

    def _begin_wait(self, tid: int, name: str, arguments: list[int]) -> None:
        """Record the deadline of a call that is about to wait, if it has one."""
        earlier = self._interrupted.pop(tid, None)
        if earlier and name == "restart_syscall":
            self._waits[tid] = earlier
        elif name != "restart_syscall" and (limit := waits.limit_of(tid, name, arguments)):
            began = now = self.now()
            deadline = now + limit.seconds
            if limit.clock is not None:
                deadline -= time.clock_gettime(limit.clock) + self.ahead
                began = self._last_reading.get(tid, now)
            self._waits[tid] = _Timer(began, deadline, (name, arguments))

    def _on_timer_call(self, task: Task, name: str, arguments: list[int]) -> int | None:
        """Answer a call that sets or reads a timer. Return None to let the kernel answer.

        This clock imitates the timers that send SIGALRM after a delay. Any other kind stays in the kernel.
        """
        first = arguments[0] & 0xFFFFFFFF
        key = task.pid, first if name in _POSIX_TIMER_CALLS else None
        match name:
            case "alarm":
                earlier = self._alarms.get(key)
                self._set_alarm(key, task.run, first)
                return max(1, math.ceil(earlier.deadline - self.now())) if earlier else 0
            case "getitimer" if first == signal.ITIMER_REAL:
                return self._exchange_alarm(key, task, new=None, old=arguments[1])
            case "setitimer" if first == signal.ITIMER_REAL:
                return self._exchange_alarm(key, task, new=arguments[1], old=arguments[2])
            case "timer_gettime" if key in self._alarms:
                return self._exchange_alarm(key, task, new=None, old=arguments[1])
            case "timer_settime" if not arguments[1] and task.pid not in self._real_timers:
                return self._exchange_alarm(key, task, new=arguments[2], old=arguments[3])
            case "timer_settime":
                self._alarms.pop(key, None)
                self._real_timers.add(task.pid)
            case "timer_delete":
                self._alarms.pop(key, None)
            case "timer_create" if arguments[1] and linux.read(task.tid, arguments[1] + 8, 8) != _SENDS_SIGALRM:
                self._real_timers.add(task.pid)
        return None

    def _exchange_alarm(self, key: _AlarmKey, task: Task, *, new: int | None, old: int) -> int:
        """Write an alarm's setting at the address `old`, and take its next setting from `new`, if that is given.

        Return 0, which tells the command that its call has succeeded.
        """
        unit = 1e-6 if key[1] is None else 1e-9
        earlier = self._alarms.get(key)
        if new is not None:
            addresses = (new, new + _PAIR.size) if new else (0, 0)
            interval, seconds = (waits.seconds_at(task.tid, address, unit) or 0 for address in addresses)
            self._set_alarm(key, task.run, seconds, interval)
        setting = (earlier.interval, max(unit, earlier.deadline - self.now())) if earlier else (0, 0)
        pairs = (divmod(round(each / unit), round(1 / unit)) for each in setting)
        linux.write(task.tid, old, b"".join(_PAIR.pack(*pair) for pair in pairs))
        return 0

    def _set_alarm(self, key: _AlarmKey, run: Run, seconds: float, interval: float = 0) -> None:
        """Make an alarm ring after so many seconds, or cancel it if `seconds` is 0."""
        self._alarms.pop(key, None)
        if seconds:
            self._alarms[key] = _Timer(now := self.now(), now + seconds, interval=interval, run=run)
