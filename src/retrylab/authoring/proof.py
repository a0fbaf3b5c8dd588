"""Trying a pack as its users will: solutions in the grader, starters in a workspace, and sample answers in a check."""

import json
import linecache
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError

from retrylab.checks.common.bank import answers_in, catchers, narrowed
from retrylab.checks.course import Course
from retrylab.checks.exercise import Exercise
from retrylab.checks.pack_code import run_file
from retrylab.checks.pack_secrets import for_learners
from retrylab.checks.runner import judge
from retrylab.checks.starters import answer_index
from retrylab.checks.status import Status
from retrylab.checks.verdict import CaseResult
from retrylab.errors import UsageError, unknown
from retrylab.grading import batch
from retrylab.learner.calls import CheckFailed
from retrylab.workspace import Workspace
from retrylab.workspace.packs import Pack

_CELL_LIMIT = 600


def faults(course: Course, pack: Pack, answers: str, tell: Callable[[str], None]) -> Iterator[UsageError]:
    """Try a pack's solutions, starters and sample answers, and yield an error for each fault.

    `answers` is the pack's folder of sample answers. `tell` gets a line for each thing that was tried.
    """
    own, known = list(pack.under("solutions")), course.exercises()
    changed = [each.exercise_id for each in course.code[pack].hidden] if pack in course.code else []
    lessons = [name for name in course.assignments if any(each.id in changed for each in course.exercises_of(name))]
    if found := list(_solutions(course, pack, sorted({*own, *lessons}), tell)):
        yield from found  # With a check that is broken, the rest would only repeat it.
        return
    for name in own:
        yield from _starter(course, pack, name, tell)
    banks = {Path(file).stem: file for file in pack.files if re.fullmatch(rf"{answers}/[^_][^/]*\.py", file)}
    for name in (name for name in banks if name not in known):
        yield pack.error(banks[name], 1, f"{unknown('exercise', name, known)} A file of helpers starts with _.")
    wanted = {*banks, *changed, *(each.id for name in own for each in course.exercises_of(name))}
    for exercise in (each for each in known.values() if each.id in wanted):
        yield from _bank(pack, exercise, banks.get(exercise.id), tell)


def _solutions(course: Course, pack: Pack, names: list[str], tell: Callable[[str], None]) -> Iterator[UsageError]:
    """Grade the worked solutions, and yield an error for each one that does not pass."""
    if not names:
        return
    with tempfile.TemporaryDirectory(prefix="retrylab-") as folder:
        (hand_in := Path(folder, "solution")).mkdir()
        for name in names:
            (hand_in / f"{name}.ipynb").write_bytes(course.file(f"solutions/{name}.ipynb") or b"")
        book = batch.grade(hand_in, Path(folder, "out"), packs=course.packs, only=names, jobs=2, one_student=True)
    for name in names:
        file = f"solutions/{name}.ipynb"
        for exercise in course.exercises_of(name):
            if (mark := book.grades[0].marks[exercise.id]).status is Status.PASSED:
                tell(f"{exercise.id}: the solution passes every case.")
                continue
            cell = f"cell {answer_index(json.loads(course.file(file) or b''), exercise) + 1}"
            if not mark.failures:
                verb = "could not be judged" if mark.status is Status.UNJUDGED else "does not pass"
                yield pack.error(file, cell, f"the solution to {exercise.id} {verb}: {mark.message}")
            for failure in mark.failures[:1]:
                at, line = next(case.place for case in exercise.cases if case.id == failure.id) or (file, cell)
                yield pack.error(at, line, f"the solution to {exercise.id}, in {file}, {cell}, {_fails(failure)}")


def _fails(result: CaseResult) -> str:
    """Describe a failed case, in words that follow the name of an answer."""
    return f"fails {result.name!r}:\n  " + result.detail.replace("\n", "\n  ")


def _starter(course: Course, pack: Pack, name: str, tell: Callable[[str], None]) -> Iterator[UsageError]:
    """Run a starter notebook, and yield an error for each exercise that does not run and then fail its check."""
    file = f"solutions/{name}.ipynb"
    solution = json.loads(pack.files[file])
    starter = nbformat.reads(pack.files[f"exercises/{name}.ipynb"].decode(), 4)  # type: ignore[no-untyped-call]
    with tempfile.TemporaryDirectory(prefix="retrylab-") as folder:
        Workspace(Path(folder)).update(packs=for_learners(course))
        client = NotebookClient(starter, allow_errors=True, timeout=_CELL_LIMIT, extra_arguments=["--log-level=ERROR"])
        try:
            client.execute(cwd=Path(folder, "exercises"))
        except (CellTimeoutError, DeadKernelError):
            yield pack.error(file, None, "with the answers taken out, it hangs or makes Python exit.")
            return
    errors = {cell.id: out for cell in starter.cells for out in cell.get("outputs", []) if out.output_type == "error"}
    for exercise in course.exercises_of(name):
        cell = f"cell {answer_index(solution, exercise) + 1}"
        if broken := errors.get("setup") or errors.get(exercise.id):
            yield pack.error(file, cell, f"the starter does not run: {broken.ename}: {broken.evalue}")
        elif not (error := errors.get(f"check_{exercise.id}")):
            yield pack.error(file, cell, f"the starter of {exercise.id} passes every case that a student can see.")
        elif error.ename != CheckFailed.__name__:
            yield pack.error(file, cell, f"with the starter, its check raises {error.ename}: {error.evalue}")
        else:
            tell(f"{exercise.id}: the starter fails.")


def _bank(pack: Pack, exercise: Exercise, file: str | None, tell: Callable[[str], None]) -> Iterator[UsageError]:
    """Judge an exercise's sample answers, and yield an error for each one that gets the wrong verdict."""
    answers = _load(pack, file) if file else []
    names = [case.name for case in exercise.cases]
    found = [
        pack.error(file or "", _line_of(answer.__name__, pack.files[file or ""]), f"{answer.__name__} {fault}")
        for answer in answers
        if (fault := _misjudged(exercise, answer))
    ]
    yield from found
    wrong = sum(bool(answer.fails) for answer in answers)
    if answers and not found:
        tell(f"{exercise.id}: right answers that pass: {len(answers) - wrong}. Wrong ones that are caught: {wrong}.")
    caught = {name for answer in answers for name in catchers(answer)}
    if unproved := [repr(name) for name in names if name not in caught]:
        tell(f"{exercise.id}: no wrong answer shows that these cases can fail: {', '.join(unproved)}.")


def _misjudged(exercise: Exercise, answer: Any) -> str | None:
    """Say how a sample answer's verdict differs from what it is marked as, or return None if they agree."""
    names = [case.name for case in exercise.cases]
    if strange := catchers(answer).difference(names):
        return f"names no case. {unknown('case', next(iter(strange)), names)}"
    verdict = judge(narrowed(exercise, answer), answer, with_advice=False)
    if verdict.why_not_tried:
        return f"was not tried: {verdict.why_not_tried}"
    if not answer.fails:
        return None if verdict.passed else f"is marked as right, but {_fails(verdict.failures[0])}"
    missed = sorted(catchers(answer).difference(failure.name for failure in verdict.failures))
    return f"is marked as wrong, but is not caught by {missed[0]!r}." if missed else None


def _load(pack: Pack, file: str) -> list[Any]:
    """Run a file of sample answers, and return the answers in it.

    A check treats the file as a learner's code, and quotes its lines. It can import from its neighbours.
    """
    path, module = (pack.source / file).resolve(), ModuleType("answer")
    linecache.checkcache(str(path))
    sys.path.insert(0, str(pack.source.resolve()))
    sys.modules[module.__name__] = module
    try:
        run_file(pack, file, str(path), module)
    finally:
        del sys.path[0], sys.modules[module.__name__]
    if not (answers := answers_in(module)):
        raise pack.error(file, 1, "it has no answer that is marked @right or @wrong, and no Bash.")
    return answers


def _line_of(name: str, source: bytes) -> int:
    """Return the number of the line that defines `name`, or else 1."""
    found = re.search(rb"(?m)^(def |class )?%s\b" % re.escape(name.encode()), source)
    return source.count(b"\n", 0, found.start()) + 1 if found else 1
