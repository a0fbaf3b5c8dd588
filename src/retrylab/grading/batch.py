"""`retrylab grade`, from end to end: add the inputs to what the folder knows, mark what is new, and report."""

import hashlib
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import matplotlib

from retrylab.checks.course import Course
from retrylab.checks.pack_rules import open_packs
from retrylab.checks.status import Status
from retrylab.curriculum import COURSE
from retrylab.errors import UsageError
from retrylab.grading.execute.containment import Conditions, Containment
from retrylab.grading.execute.workers import NoResult, in_parallel
from retrylab.grading.fingerprint import fingerprint
from retrylab.grading.intake import history
from retrylab.grading.intake.assignment import find_assignment, require_packs, which_notebooks
from retrylab.grading.intake.canvas import Known
from retrylab.grading.intake.downloads import collect
from retrylab.grading.intake.handins import HandIn
from retrylab.grading.intake.overrides import read_overrides
from retrylab.grading.intake.owners import as_corrected, corrections
from retrylab.grading.intake.roster import Roster, read_roster
from retrylab.grading.ledger import Ledger
from retrylab.grading.marks import Mark
from retrylab.grading.official import require_solutions
from retrylab.grading.report import canvas, moodle, pages, sheets
from retrylab.grading.report.gradebook import Gradebook, compile_gradebook
from retrylab.grading.report.grades import Assignment, Grade
from retrylab.grading.report.likeness import is_the_solution
from retrylab.grading.report.overriding import check_points
from retrylab.grading.store import GradesFolder
from retrylab.workspace.packs import Pack

Progress = Callable[[int, int, int], None]
"""A callback that gets how many notebooks have been run, how many there are to run, and how many needed no run."""


@dataclass
class _Input:
    """One folder, zip or notebook that the instructor gave, and the work that was found in it."""

    source: str
    works: history.History
    notes: list[str] = field(default_factory=list)


def grade(
    submissions: Path | Sequence[Path],
    out: Path,
    *,
    packs: Sequence[Pack] = (),
    only: Sequence[str] = (),
    timeout: float | None = None,
    jobs: int = 1,
    roster: Path | None = None,
    columns: Sequence[str] = (),
    encoding: str | None = None,
    title: str | None = None,
    out_of: float | None = None,
    fresh: bool = False,
    regrade: bool = False,
    reveal: bool | None = None,
    without_packs: Sequence[str] = (),
    moves: Sequence[str] = (),
    withdrawals: Sequence[str] = (),
    one_student: bool = False,
    progress: Progress = lambda done, total, unchanged: None,
    vet: Callable[[Course], None] = lambda course: None,
) -> Gradebook:
    """Add the hand-ins to the grades folder `out`, mark what is new, write the reports, and return the gradebook.

    A setting that is not given stays as it was in the last run on `out`. `vet` is called with the packs that `out`
    remembers, and may raise an error to refuse them.
    """
    paths = [submissions] if isinstance(submissions, Path) else list(submissions)
    store = GradesFolder(out)
    _check_options(paths, store, (timeout, jobs, out_of), roster, columns, fresh=fresh)
    course = COURSE.with_packs(packs)
    earlier = Ledger() if fresh else _earlier_ledger(course, store)
    if not packs and earlier.packs:
        course = _earlier_course(earlier, out)
        vet(course)
    chosen = course.choose(only)
    class_list = read_roster(roster, columns, encoding) if roster else None
    inputs = _read(course, paths, store, class_list or earlier.roster, one_student)

    with store.locked():
        ledger = Ledger() if fresh else store.load(course)
        if class_list and class_list != ledger.roster:
            ledger.exported = []
        new_packs = len(course.packs) > len(ledger.packs)
        ledger.packs = [str(pack.source.resolve()) for pack in course.packs]
        ledger.roster, ledger.encoding = class_list or ledger.roster, encoding or ledger.encoding
        ledger.title, ledger.out_of = title or ledger.title, out_of or ledger.out_of
        ledger.timeout = timeout or ledger.timeout
        if reveal is not None:
            ledger.reveal = reveal
        ledger.declined = sorted({*ledger.declined, *without_packs})
        news = _add(ledger, inputs)
        ledger.owners = corrections(ledger.history, ledger.owners, moves, withdrawals)
        if moves or withdrawals:  # A score that falls for this reason is no surprise.
            _forget_best_scores(ledger)
        works, moved = as_corrected(ledger.history, ledger.owners)
        news += _set_assignment(course, ledger, works, chosen, out, new_packs=new_packs)
        notebooks = _assignment(course, ledger, works, out)
        if not one_student:
            require_solutions(course, notebooks)
        overrides, remarks = ([], []) if fresh else read_overrides(store.overrides, course.exercises(), ledger.encoding)
        check_points(overrides, notebooks)
        if fresh and (kept := store.set_aside()):
            news.append(f"The earlier reports and overrides are kept in {kept}.")
        if regrade:
            store.forget_marks()
        store.save(ledger)

        secrets = [course.root / "solutions", *(pack.source for pack in course.packs)]
        containment = Containment.strongest(*paths, out, *secrets, *filter(None, [roster]))
        conditions = Conditions(
            ledger.timeout, containment, tuple(Path(matplotlib.get_cachedir()).glob("fontlist*.json"))
        )
        hand_ins = [each for work in works.values() for each in work.hand_ins if each.notebook in notebooks]
        to_mark = {_key(course, each, conditions): each for each in hand_ins if not each.marks}
        marks = _mark_all(course, to_mark, conditions, store, jobs, progress)
        book = compile_gradebook(
            replace(ledger, history=works),
            notebooks,
            lambda each: each.marks or marks[_key(course, each, conditions)],
            overrides,
            containment,
        )
        book.notes += remarks + moved
        book.like_the_solution = _copies_of_solutions(course, book)
        _publish(book, store)
        if (book.standings, book.exported) != (ledger.standings, set(ledger.exported)):
            store.save(replace(ledger, standings=book.standings, exported=sorted(book.exported)))
    book.notes += news
    return book


def _check_options(
    paths: Sequence[Path],
    store: GradesFolder,
    numbers: Sequence[float | None],
    roster: Path | None,
    columns: Sequence[str],
    *,
    fresh: bool,
) -> None:
    """Raise an error if the options make no sense. `numbers` are the values of --timeout, --jobs and --out-of."""
    if not all(math.isfinite(each) and each > 0 for each in numbers if each is not None):
        raise UsageError("--timeout, --jobs and --out-of must be more than 0.")
    if store.root.resolve() in map(Path.resolve, paths):
        raise UsageError("The grades need a folder of their own. Give --out another name.")
    if not paths and (fresh or not store.is_in_use):
        raise UsageError("Name the hand-ins: a folder, a zip or a notebook.")
    if columns and not roster:
        raise UsageError("--column names a column of the roster. Give --roster too.")


def _earlier_ledger(course: Course, store: GradesFolder) -> Ledger:
    """Return the ledger of the last run, or an empty one if the folder is new."""
    if not store.is_in_use:
        return Ledger()
    with store.locked():
        return store.load(course)


def _earlier_course(earlier: Ledger, out: Path) -> Course:
    """Return the course with the packs that the last run used."""
    if gone := [each for each in earlier.packs if not Path(each).exists()]:
        raise UsageError(f"{out} was graded with the pack in {gone[0]}. Say where that is now, with --course.")
    return open_packs(COURSE, map(Path, earlier.packs))


def _read(
    course: Course, paths: Sequence[Path], store: GradesFolder, roster: Roster | None, one_student: bool
) -> list[_Input]:
    """Read every input. All are read first, so that a bad one is refused before anything is written."""
    known = Known(tuple(course.assignments), {row.id for row in roster.rows} if roster else ())
    downloads = ((path, collect(path, store.root, known, one_student=one_student)) for path in paths)
    return [_Input(str(path.resolve()), history.read_download(course, each), each.notes) for path, each in downloads]


def _set_assignment(
    course: Course, ledger: Ledger, works: history.History, chosen: list[str], out: Path, *, new_packs: bool
) -> list[str]:
    """Settle which notebooks count, or raise a question. Return a note if they have changed."""
    before, named = ledger.notebooks, chosen or (ledger.notebooks if ledger.is_named else [])
    require_packs(course, works, named, ledger.declined)
    if new_packs and named and not chosen and not set(whole := course.whole_assignment()) <= set(named):
        why = f"The assignment has been {', '.join(named)}, but the pack is for {', '.join(whole)}."
        raise which_notebooks(course, works, why, [whole, named])
    ledger.notebooks, ledger.is_named = named or find_assignment(course, works), bool(named)
    if not before or before == ledger.notebooks:
        return []
    has_grades = any(each.notebook in before for work in works.values() for each in work.hand_ins)
    if has_grades and set(before).isdisjoint(ledger.notebooks):
        raise UsageError(
            f"{out} holds the grades for {', '.join(before)}. For another assignment, give another --out, or --fresh."
        )
    _forget_best_scores(ledger)
    return [f"The assignment was {', '.join(before)}, and is now {', '.join(ledger.notebooks) or 'not known'}."]


def _forget_best_scores(ledger: Ledger) -> None:
    """Clear each student's stored best score in the ledger."""
    ledger.standings = {name: replace(each, best=None) for name, each in ledger.standings.items()}


def _add(ledger: Ledger, inputs: Sequence[_Input]) -> list[str]:
    """Add the inputs to the ledger's history, and return notes on what did not count."""
    run, news = history.next_run(ledger.history), []
    for each in inputs:
        news += history.add(ledger.history, each.works, each.source, run)
        ledger.notes[each.source] = each.notes
    return news


def _assignment(course: Course, ledger: Ledger, works: history.History, out: Path) -> Assignment:
    """Return the exercises of each notebook that counts.

    Until somebody has answered something, every notebook that was handed in counts.
    """
    handed_in = sorted({each.notebook for work in works.values() for each in work.hand_ins})
    names = ledger.notebooks or handed_in or course.whole_assignment()
    if absent := [name for name in names if name not in course.assignments]:
        raise UsageError(f"{out} holds the grades for {absent[0]}. Name the pack that has it, with --course.")
    return {name: course.exercises_of(name) for name in names}


def _key(course: Course, hand_in: HandIn, conditions: Conditions) -> str:
    """Return a digest of everything that the marks depend on."""
    parts = [
        fingerprint(course, hand_in.notebook),
        float(conditions.timeout),
        conditions.containment.name,
        hand_in.digest,
    ]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _mark_all(
    course: Course,
    hand_ins: dict[str, HandIn],
    conditions: Conditions,
    store: GradesFolder,
    jobs: int,
    progress: Progress,
) -> dict[str, dict[str, Mark]]:
    """Return the marks of each hand-in, by its key. Only those that have no stored marks are run."""
    marks = {key: stored for key in hand_ins if (stored := store.recall(key))}
    unchanged = len(marks)
    progress(0, len(hand_ins) - unchanged, unchanged)
    if unchanged == len(hand_ins):
        return marks
    from retrylab.grading.execute.marking import mark_notebook  # It brings nbval, which is slow to import.

    to_run = {
        key: partial(mark_notebook, course, each, conditions) for key, each in hand_ins.items() if key not in marks
    }
    for done, (key, result) in enumerate(in_parallel(to_run, jobs), 1):
        if isinstance(result, NoResult):
            exercises = course.exercises_of(hand_ins[key].notebook)
            result = {exercise.id: Mark(Status.UNJUDGED, message=result.why) for exercise in exercises}
        marks[key] = store.remember(key, result)
        progress(done, len(to_run), unchanged)
    return marks


def _copies_of_solutions(course: Course, book: Gradebook) -> dict[str, list[Grade]]:
    """Return, for each exercise, the grades whose answer earned points and matches the worked solution."""
    found: dict[str, list[Grade]] = {}
    for grade in book.grades:
        for name, hand_in in grade.hand_ins.items():
            for exercise in book.assignment[name]:
                if grade.marks[exercise.id].score and is_the_solution(course, name, exercise, hand_in.cells):
                    found.setdefault(exercise.id, []).append(grade)
    return found


def _publish(book: Gradebook, store: GradesFolder) -> None:
    """Render every report, and write it to the grades folder."""
    files = canvas.render(book) | moodle.worksheet(book)  # First, since they may find problems.
    page_of = partial(pages.feedback, book, drawing=store.drawing)
    files |= {grade.page: page_of(grade) for grade in book.grades}
    files |= moodle.feedback(book, lambda grade: page_of(grade) if grade in book.teams.values() else files[grade.page])
    store.publish(files | {"index.html": pages.overview(book)} | sheets.render(book))
