"""Marking one notebook: rebuild it from the student's code and the official checks, run it, and read the reports."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from retrylab.checks.course import Course
from retrylab.checks.exercise import Exercise
from retrylab.checks.status import Status
from retrylab.grading.execute import kernel
from retrylab.grading.execute.containment import Conditions, environment
from retrylab.grading.execute.kernel import Step, StepResult
from retrylab.grading.extract.candidates import Candidate, Notebook
from retrylab.grading.intake.handins import HandIn
from retrylab.grading.marks import Mark
from retrylab.sandbox.families import end_descendants
from retrylab.sandbox.scratch import remove_tree, scratch_fault
from retrylab.statements import Statement

MAX_RUNS = 12
"""The most runs for one exercise.

An answer that has not passed by then, and has more ways to be read, is left to the instructor.
"""
_SET_UP_LIMIT = 120
_CALL = "__import__('retrylab.grading.execute.examiner', fromlist=['*'])"


def mark_notebook(
    course: Course, hand_in: HandIn, conditions: Conditions, still_wanted: Callable[[], None]
) -> dict[str, Mark]:
    """Run a hand-in's answers, and return the mark for each exercise.

    Call this in a process of its own, because it replaces the environment and kills every descendant.
    """
    notebook, exercises = Notebook(course, hand_in.notebook, hand_in.cells), course.exercises_of(hand_in.notebook)
    trials = _Trials(notebook, {each.id: each for each in exercises}, hand_in.modules, conditions, still_wanted)
    marks: dict[str, Mark] = {}
    waiting: dict[str, list[Candidate]] = {}
    for exercise in exercises:
        waiting[exercise.id] = notebook.candidates(exercise)
        lacking = [tool for tool in ("bash", *exercise.needs) if exercise.script and not shutil.which(tool)]
        if waiting[exercise.id] and lacking:
            why = f"This needs {' and '.join(lacking)}, which this machine lacks."
            marks[exercise.id], waiting[exercise.id] = Mark(Status.UNJUDGED, message=why), []
    found = {name: list(candidates) for name, candidates in waiting.items()}

    _try_all(trials, waiting, marks)
    failed: list[str] = []
    for exercise in exercises:
        if exercise.id not in marks or marks[exercise.id].status is not Status.PASSED:
            borrowing = (notebook.with_borrowed(candidate, failed) for candidate in found[exercise.id][:2])
            waiting[exercise.id] = list(filter(None, borrowing))
            failed.append(exercise.id)
    _try_all(trials, waiting, marks)
    absent = Mark(Status.MISSING, message="no answer was found.")
    return {each.id: marks.get(each.id, absent) for each in exercises}


@dataclass(frozen=True)
class _Trials:
    """Runs the candidates of one notebook in contained kernels."""

    notebook: Notebook
    exercises: dict[str, Exercise]
    modules: dict[str, str]
    conditions: Conditions
    still_wanted: Callable[[], None]

    def run(self, candidates: list[Candidate]) -> Iterator[tuple[Candidate, Mark | Candidate]]:
        """Run the candidates, and yield for each its mark, a better candidate to try instead, or both."""
        yield from ((each, Mark(Status.FAILED, message=each.error)) for each in candidates if each.error)
        queue = sorted((each for each in candidates if not each.error), key=lambda each: not each.is_quiet)
        while queue:
            # A candidate that does more than define things may spoil its kernel, so nothing runs there after it.
            together = queue[: 1 if self.modules else sum(each.is_quiet for each in queue) + 1]
            scripts = list(map(self._steps, together))
            steps = [step for script in scripts for step in script]
            exercises = [self.exercises[each.exercise_id] for each in together]
            with _scratch_home(self.conditions):
                results = kernel.run(steps, exercises, self.conditions.containment, self.still_wanted)
                no_room = scratch_fault() if any(each.error for each in results) else None
            for candidate, script in zip(together, scripts, strict=True):
                own, results = results[: len(script)], results[len(script) :]
                if own and not own[0].error:
                    yield from ((candidate, each) for each in self._read(candidate, own[1:], no_room))
                elif candidate is together[0]:
                    why = no_room or f"The grader's own set-up cell failed: {own[0].error if own else 'it did not run'}"
                    yield candidate, Mark(Status.UNJUDGED, message=why)
                else:
                    break  # An earlier answer broke the kernel. The rest get a new one.
                queue.pop(0)

    def _steps(self, candidate: Candidate) -> list[Step]:
        """Return the cells to run for a candidate: the set-up, its statements, and the check."""
        name, timeout = candidate.exercise_id, self.conditions.timeout
        check_limit = sum(case.limit for case in self.exercises[name].cases) + _SET_UP_LIMIT
        return [
            Step(f"{_CALL}.begin({self.notebook.setup!r}, {self.modules!r})", _SET_UP_LIMIT),
            *(Step(each.source, None if index else timeout) for index, each in enumerate(candidate.statements)),
            Step(f"{_CALL}.prove({name!r}, {candidate.target!r})", check_limit),
        ]

    def _read(self, candidate: Candidate, results: list[StepResult], no_room: str | None) -> Iterator[Mark | Candidate]:
        """Yield a candidate's result. If the machine failed and it did not pass, yield an unjudged mark first."""
        result = self._result(candidate, results)
        faults = [f"The machine failed: {each.error}." for each in results if each.machine_fault]
        fault = no_room or (faults[0] if faults else "")
        has_passed = isinstance(result, Mark) and result.status is Status.PASSED
        if fault and not has_passed:
            yield Mark(Status.UNJUDGED, message=fault)
        yield _without_quotations(result, candidate.borrowed) if isinstance(result, Mark) else result

    def _result(self, candidate: Candidate, results: list[StepResult]) -> Mark | Candidate:
        """Return a candidate's mark, or the same candidate without a needless statement that ended the kernel."""
        broken = [(each, result) for each, result in zip(candidate.statements, results, strict=False) if result.error]
        for statement, result in broken:
            if statement in candidate.essential:
                mark = Mark(Status.FAILED, message=f"its cell {_error_with_line(statement, result)}")
                break
            if result.fatal:
                return candidate.without(statement)
        else:
            mark = _mark_of_check(self.exercises[candidate.exercise_id], results[-1])
        if mark.status is not Status.FAILED:
            return mark
        for statement, result in broken:
            if statement not in candidate.essential and self.notebook.needs_a_name_from(statement, candidate):
                is_import = statement.kind == "import"
                why = (
                    f"{'an import' if is_import else 'a statement'} that it needs {_error_with_line(statement, result)}"
                )
                # A case that failed shows only that the name is unbound, so report the statement instead.
                return replace(mark if mark.score else Mark(Status.FAILED), message=why, failed_import=is_import)
        return mark


def _try_all(trials: _Trials, waiting: dict[str, list[Candidate]], marks: dict[str, Mark]) -> None:
    """Run each exercise's waiting candidates until one passes, and keep its best mark in `marks`."""
    for _ in range(MAX_RUNS):
        for candidate, result in trials.run([each.pop(0) for each in waiting.values() if each]):
            name = candidate.exercise_id
            if isinstance(result, Candidate):
                waiting[name].insert(0, result)
            elif name not in marks or result.merit > marks[name].merit:
                marks[name] = result
                if result.status is Status.PASSED:
                    waiting[name].clear()
    for name in (name for name in waiting if waiting[name]):
        why = f"It has too many drafts, or cells that hang, to try in {MAX_RUNS} runs. Read it, and set its mark."
        marks[name], waiting[name] = Mark(Status.UNJUDGED, message=why), []


def _error_with_line(statement: Statement, result: StepResult) -> str:
    """Return a statement's error, with its line number added if the error is a single line."""
    return result.error if "\n" in result.error else f"{result.error}\n  in the statement at line {statement.line}"


def _mark_of_check(exercise: Exercise, result: StepResult) -> Mark:
    """Return the mark that the result of the check's cell gives."""
    if result.fatal:
        return Mark(Status.FAILED, message=f"during the check, it {result.error}")
    return Mark.from_report(exercise, result.report, cell_passed=not result.error)


def _without_quotations(mark: Mark, borrowed: tuple[str, ...]) -> Mark:
    """Keep only the results of a run that had worked answers in it. Any text or picture from it could quote them."""
    if not borrowed:
        return mark
    names = " and ".join(borrowed)
    detail = (
        f"What happened is left out, because it could show the worked {names}. Fix yours, and run the check to see it."
    )
    cases = tuple(replace(case, detail=detail if case.status == "failed" else "") for case in mark.cases)
    failed = [case.name for case in cases if case.status == "failed"]
    message = f"First failure: {failed[0]}." if failed else "it does not pass."
    note = f"Checked with a working {names}, so that a fault there is not charged twice."
    return Mark(mark.status, mark.score, "" if mark.status is Status.PASSED else message, cases, note)


@contextmanager
def _scratch_home(conditions: Conditions) -> Iterator[None]:
    """Run the block in a new scratch folder, with a kernel's environment. Then end every descendant."""
    scratch = Path(tempfile.mkdtemp(prefix="retrylab-")).resolve()
    try:
        (scratch / "tmp").mkdir()
        for path in conditions.fonts:
            shutil.copy(path, scratch)
        bare = environment(scratch)
        os.environ.clear()
        os.environ.update(bare)
        with chdir(scratch):
            yield
    finally:
        end_descendants()
        remove_tree(scratch)
