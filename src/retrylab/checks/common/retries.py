"""Running a retry loop on a scripted operation, in virtual time, and comparing what it did with the contract."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any

from retrylab.checks.common.delays import close, exact_delay
from retrylab.checks.exercise import Failure, Picture, brief, expect_same_error, figure, given, times
from retrylab.faults.clock import VirtualClock, real_sleeps
from retrylab.sandbox import child

_START = 4096.0
_CLOCK_NOTE = f"Time passes only on `clock()`, which starts at {_START!r}."


@dataclass
class RetryTrial:
    """One call of a retry loop, on an operation that follows a script. The last entry repeats."""

    script: Sequence[object]
    attempts: int
    base: float = 1.0
    cap: float = 60.0
    budget: float | None = None
    duration: float = 0.0
    oversleep: float = 0.0
    events: list[str | float] = field(default_factory=list)
    last: object = None

    def __post_init__(self) -> None:
        self.clock = VirtualClock(_START, oversleep=self.oversleep)

    def operation(self) -> object:
        """Act as the operation that is retried: record the call, and raise or return the script's next entry."""
        calls = self.events.count("call")
        if calls > self.attempts + 20:
            child.stop(f"called the operation {times(calls)}, and was still going")
        self.events.append("call")
        self.clock.advance(self.duration)
        entry = self.script[min(calls, len(self.script) - 1)]
        if isinstance(entry, type):
            self.last = error = entry(f"failure {calls + 1}")
            raise error
        self.last = entry
        return entry

    def sleep(self, seconds: float) -> None:
        """Act as the answer's `sleep`: advance the virtual clock, and record the wait."""
        self.clock.sleep(seconds)
        self.events.append(float(seconds))

    def expected(self) -> list[str | float]:
        """Return the calls and waits that a right answer makes, in order."""
        events: list[str | float] = []
        elapsed = 0.0
        for attempt in range(self.attempts):
            events.append("call")
            entry, delay = (
                self.script[min(attempt, len(self.script) - 1)],
                exact_delay(attempt, self.base, self.cap),
            )
            elapsed += self.duration + delay
            retried = isinstance(entry, type) and issubclass(entry, Exception)
            if not retried or attempt == self.attempts - 1 or elapsed > (inf if self.budget is None else self.budget):
                break
            events.append(delay)
            elapsed += self.oversleep
        return events

    def describe(self) -> str:
        """Describe the settings and the operation, for a verdict."""
        settings = f"attempts={self.attempts}, base={self.base!r}, cap={self.cap!r}"
        if self.budget is not None:
            settings += f", budget={self.budget!r}. {_CLOCK_NOTE}"
        acts = [f"raises {each.__name__}" if isinstance(each, type) else f"returns {each!r}" for each in self.script]
        takes = f"takes {self.duration:g} s and " if self.duration else ""
        late = f" Each sleep lasts {self.oversleep:g} s too long." if self.oversleep else ""
        always = "always " if len(acts) == 1 else ""
        return f"{settings}\nThe operation {takes}{always}{', then '.join(acts)}.{late}"

    def run(self, answer: Any) -> None:
        """Call the answer, and fail unless its calls, its waits and its result follow the contract."""
        given(self.describe())
        timed = {} if self.budget is None else {"budget": self.budget, "clock": self.clock.now}
        raised = result = None
        try:
            result = answer(
                self.operation,
                attempts=self.attempts,
                base=self.base,
                cap=self.cap,
                sleep=self.sleep,
                **timed,
            )
        except BaseException as error:
            raised = error
        if real_sleeps:
            seconds, line = real_sleeps[0]
            raise Failure(f"Your code called time.sleep({seconds:g}), not the `sleep` it was given,", f"  at {line}")
        if not self._as_expected():
            scripted = tuple(each for each in self.script if isinstance(each, type))
            if raised and not isinstance(raised, scripted):
                raise raised
            self._fail_with_timeline()
        if self._ends_in_error():
            assert isinstance(self.last, BaseException)
            expect_same_error(result, raised, self.last, "the last failure")
        elif raised:
            raise raised
        elif result is not self.last:
            raise Failure(f"returned:  {brief(result)}", f"expected:  {self.last!r}")

    def _ends_in_error(self) -> bool:
        """Return whether the last call of the operation raised an error."""
        return isinstance(self.script[min(self.events.count("call"), len(self.script)) - 1], type)

    def _as_expected(self) -> bool:
        """Return whether the answer made the expected calls and waits."""
        wanted = self.expected()
        return len(self.events) == len(wanted) and all(map(_same, self.events, wanted))

    def _fail_with_timeline(self) -> None:
        """Raise a `Failure` that shows the answer's calls and sleeps beside the expected ones."""
        rows = {"your code": self.events, "expected": self.expected()}
        agreed = sum(1 for _ in itertools.takewhile(bool, map(_same, *rows.values())))
        lines = [f"{label + ':':<11} {_in_words(events, agreed)}" for label, events in rows.items()]
        waits = {label: _spans(events, self.duration, self.oversleep) for label, events in rows.items()}
        drawable = 0 < len(self.events) < 60 and all(event == "call" or float(event) < 1e6 for event in self.events)
        title = "Your calls and sleeps differ from those expected"
        raise Failure(*lines, picture=Picture("calls_and_waits", (waits, title, self.budget)) if drawable else None)


def _same(got: str | float, wanted: str | float) -> bool:
    """Return whether two events match: both are calls, or both are waits of the same length."""
    return got == wanted if "call" in (got, wanted) else close(float(got), float(wanted))


def _in_words(events: list[str | float], agreed: int) -> str:
    """Describe calls and waits in words. A long run is shown around its first difference, after `agreed` events."""
    words = [event if isinstance(event, str) else f"sleep {figure(event)}" for event in events]
    if len(words) > 17:
        start = max(0, agreed - 4)
        later = len(words) - start - 10
        words = words[start : start + 10]
        if start:
            words.insert(0, f"({start:,} that are right)")
        if later > 0:
            words.append(f"({later:,} more)")
    return ", ".join(words) or "nothing"


def _spans(events: list[str | float], duration: float, oversleep: float) -> list[tuple[str, float]]:
    """Return each event as its kind and its length in seconds, for a chart."""
    return [("call", duration) if isinstance(event, str) else ("sleep", event + oversleep) for event in events]
