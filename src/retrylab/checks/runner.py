"""Running an exercise's cases on an answer, to get its verdict."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from retrylab.checks.cases import Tried, Untouched, try_cases
from retrylab.checks.exercise import STARTER, Exercise
from retrylab.checks.packing import PackedAnswer, pack_answer
from retrylab.checks.status import Status
from retrylab.checks.verdict import CaseResult, Verdict
from retrylab.errors import UsageError
from retrylab.faults.shell.tools import advice_if_missing
from retrylab.sandbox.interpreter import run_sandboxed
from retrylab.sandbox.outcome import Outcome
from retrylab.sandbox.scratch import scratch_fault

Watcher = Callable[[CaseResult | None], object]
"""A function that gets each result as soon as that is known, and None now and then in between."""


def judge(exercise: Exercise, answer: Any, *, with_advice: bool = True, watch: Watcher | None = None) -> Verdict:
    """Try an answer on the exercise's cases, and return the verdict. Nothing is shown or saved."""
    if exercise.script and (lack := advice_if_missing("bash", *exercise.needs)):
        return Verdict(exercise, why_not_tried=f"not checked. {lack}", cause=Status.UNJUDGED)
    try:
        packed = pack_answer(exercise, answer)
    except UsageError as error:
        return Verdict(exercise, why_not_tried=str(error))
    outcome = _in_a_sandbox(exercise, packed, watch)
    if isinstance(outcome.value, Untouched):
        where = f"line {outcome.value.line.number}" if outcome.value.line else "it"
        stub = f"says {STARTER}" if exercise.script else "raises NotImplementedError"
        why = f"no answer yet, as {where} still {stub}. Replace that, and run its cell again."
        return Verdict(exercise, why_not_tried=why, cause=Status.MISSING)
    if outcome.ok and (verdict := _verdict(exercise, outcome.value)).passed:
        return replace(verdict, advice=_advice(exercise, packed)) if with_advice and exercise.advice else verdict
    fault = scratch_fault()
    if not fault and not outcome.ok:
        fault = f"The process that holds your answer {outcome}"
    if fault:
        return Verdict(exercise, why_not_tried=f"could not be checked. {fault}", cause=Status.UNJUDGED)
    return verdict


def _verdict(exercise: Exercise, tried: Tried) -> Verdict:
    """Turn the results of the cases into a `Verdict`."""
    return Verdict(exercise, tried.results, blocked=tried.blocked, replayable=tried.replayable)


def _in_a_sandbox(exercise: Exercise, packed: PackedAnswer, watch: Watcher | None = None) -> Outcome:
    """Try the exercise's cases in a new sandbox, and return how that ended."""
    limit = sum(case.limit for case in exercise.cases) + 30
    return run_sandboxed(partial(try_cases, exercise, packed), limit, watch)


def _advice(exercise: Exercise, packed: PackedAnswer) -> tuple[CaseResult, ...]:
    """Try the advice cases, and return those that failed.

    They have a sandbox of their own, so the pass stands even if the answer wrecks that.
    """
    tried = _in_a_sandbox(replace(exercise, cases=exercise.advice), packed).value
    return tuple(each for each in tried.results if each.status == "failed") if isinstance(tried, Tried) else ()
