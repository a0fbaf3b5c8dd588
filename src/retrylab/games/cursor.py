"""Where one run stands in its code, and what each of its lines did."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from retrylab.games.inside.narration import Event, Memory, Report, Spot
from retrylab.games.listing import has_source, start_of, statement_at


@dataclass(frozen=True)
class Cursor:
    """A run's place in its code, with the results of the statements that it has run."""

    spot: Spot | None = None
    """The statement that it is at."""
    callers: tuple[Spot, ...] = ()
    call: str = ""
    """The call or the command that it will make next."""
    ends_a_block: bool = False
    is_bash: bool = False
    done: tuple[str, ...] = ()
    """The calls that it has made since it came to this statement."""
    results: Mapping[Spot, str] = field(default_factory=dict)
    """Each statement that it has reached, with a result such as "True" or "raised OSError", or else ""."""
    memory: Memory = field(default_factory=Memory)
    tests: Mapping[tuple[str, int], Spot] = field(default_factory=dict)
    """For each function, the `if` or `while` whose result is not known yet."""

    def after(self, report: Report) -> "Cursor":
        """Return the cursor, moved past the lines that the report says have run."""
        report = self._without_generated_code(report)
        results, tests = dict(self.results), dict(self.tests)
        spot, done = self.spot, self.done
        for event in report.trail:
            _note_result(event, results, tests)
            if event.spot.line and (start := start_of(event.spot)) != spot:
                spot, done = start, ()
        if report.stack and (start := start_of(report.stack[0])) != spot:
            spot, done = start, ()
        callers = tuple(map(start_of, report.stack[1:]))
        return replace(self, spot=spot, callers=callers, done=done, results=results, tests=tests, memory=report.memory)

    def _without_generated_code(self, report: Report) -> Report:
        """Leave out functions with no source, such as those that `dataclass` writes, unless the job has none either."""
        spots = [*self.results, *report.stack, *(event.spot for event in report.trail)]
        if not any(map(has_source, spots)):
            return report
        trail = tuple(event for event in report.trail if has_source(event.spot))
        return replace(report, trail=trail, stack=tuple(filter(has_source, report.stack)))

    def before(self, call: str, *, ends_a_block: bool = False) -> "Cursor":
        """Return the cursor, with `call` as its next call."""
        return replace(self, call=call, ends_a_block=ends_a_block)

    def having_made_its_call(self) -> "Cursor":
        """Return the cursor, with its next call moved to the calls that are `done`."""
        return replace(self, call="", done=(*self.done, self.call) if self.call else self.done)

    def with_result(self, text: str) -> "Cursor":
        """Return the cursor, with `text` as the result of its present statement."""
        return replace(self, results={**self.results, self.spot: text}) if self.spot else self


def _note_result(event: Event, results: dict[Spot, str], tests: dict[tuple[str, int], Spot]) -> None:
    """Update `results` and `tests` for one event. The line that runs after a test shows whether it was true."""
    function, line = (event.spot.file, event.function), event.spot.line
    if event.error:
        tests.pop(function, None)
        results[start_of(event.spot)] = f"raised {event.error}"
        return
    if (test := tests.get(function)) and line not in statement_at(test):
        results[tests.pop(function)] = str(line in statement_at(test).body)
    if line:
        results[start := start_of(event.spot)] = ""
        if statement_at(start).is_a_test:
            tests[function] = start
