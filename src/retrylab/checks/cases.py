"""Inside the sandbox: trying each case in a fork of its own. Their order, and not their timing, decides the result."""

import os
from dataclasses import dataclass
from functools import partial
from typing import Any

from retrylab.checks.exercise import Case, Exercise, Failure, Remark, last_printed
from retrylab.checks.packing import PackedAnswer
from retrylab.checks.verdict import CaseResult
from retrylab.faults import clock, trials
from retrylab.sandbox import child
from retrylab.sandbox.outcome import Outcome, without_random_places
from retrylab.sandbox.process import Process, listen
from retrylab.sandbox.scratch import fresh_folder
from retrylab.sandbox.source import Line

_AT_ONCE = min((os.cpu_count() or 1) + 2, 6)  # More than the cores, because many cases really wait.


@dataclass(frozen=True)
class Tried:
    """The results of an answer's cases. Each field means what it does in `Verdict`."""

    results: tuple[CaseResult, ...]
    blocked: dict[str, str]
    replayable: frozenset[str]


class _IsReplayable:
    """The message that a case sends if its last trial had a kill or a race in it."""


@dataclass(frozen=True)
class Untouched:
    """The result for an answer that is still the starter."""

    line: Line | None


def try_cases(exercise: Exercise, packed: PackedAnswer) -> Tried | Untouched:
    """Try each case in a fork, and return the results, or `Untouched` if the answer is still the starter."""
    fresh_folder()
    clock.watch_real_sleeps()  # First, so that it also catches `from time import sleep`.
    answer, cases = packed.load(), exercise.cases
    waiting, running = list(range(len(cases))), dict[Process, int]()
    situations, results, blocked = dict[int, str](), dict[int, CaseResult](), dict[int, str]()
    replayable = set[int]()
    last = len(cases) - 1  # After a gate that fails, or a case that runs out of time, the rest count as not tried.
    while waiting or running:
        for index in _ready(cases, waiting, [*running.values()], _AT_ONCE if packed.keeps_to_itself else 1):
            waiting.remove(index)
            running[Process(partial(_try_case, cases[index], answer), cases[index].limit)] = index
        for process, message in listen(running).items():
            index = running[process]
            if (outcome := process.outcome) is None:
                if isinstance(message, _IsReplayable):
                    replayable.add(index)
                else:
                    situations[index] = message
                continue
            if index == 0 and outcome.raised(NotImplementedError):
                return Untouched(outcome.line)
            del running[process]
            results[index] = _result(cases[index], situations.get(index, ""), outcome)
            blocked[index] = outcome.value[1].blocked_by if outcome.ok else ""
            child.parent.send(child.News(results[index]))
            stuck = outcome.ending == "stuck" and not exercise.partial_credit
            if stuck or (cases[index].gate and results[index].status == "failed"):
                last = min(last, index)
        waiting = [index for index in waiting if index <= last]
        for process in [process for process, index in running.items() if index > last]:
            process.kill()
            del running[process]
    not_run = (CaseResult.of(case, "not run") for case in cases[last + 1 :])
    counted = range(last + 1)
    return Tried(
        (*(results[index] for index in counted), *not_run),
        {cases[index].name: blocked[index] for index in counted if blocked[index]},
        frozenset(cases[index].id for index in replayable if not cases[index].hidden),
    )


def _ready(cases: list[Case], waiting: list[int], running: list[int], at_once: int) -> list[int]:
    """Return the indexes of the waiting cases that may start now.

    None starts while the first case or a gate is running, or in the same lane as one that is running.
    """
    started = list(running)
    for index in waiting:
        if len(started) >= at_once or any(each == 0 or cases[each].gate for each in started):
            break
        if not (cases[index].lane and cases[index].lane in (cases[each].lane for each in started)):
            started.append(index)
    return started[len(running) :]


def _try_case(case: Case, answer: Any) -> tuple[bool, Remark]:
    """Run one case in a fresh folder, and return whether it passed, with its remark."""
    fresh_folder()
    try:
        return True, case.trial(answer) or Remark()
    except Failure as failure:
        return False, failure.remark
    finally:
        if trials.has_a_kill_or_a_race():
            child.parent.send(_IsReplayable())


def _result(case: Case, situation: str, outcome: Outcome) -> CaseResult:
    """Turn the outcome of a case's process into a `CaseResult`."""
    passed, remark = outcome.value if outcome.ok else (False, Remark(f"Your code {outcome}"))
    if passed:
        return CaseResult.of(case, "passed", remark.text, remark.picture)
    detail = without_random_places("\n".join(filter(None, [situation, remark.text, *last_printed(outcome.printed)])))
    return CaseResult.of(case, "failed", detail, remark.picture)
