"""A page of feedback for each student, and one about the class. Each is a single file, with no script."""

import re
import statistics
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import jinja2
from markupsafe import Markup, escape

from retrylab import plots
from retrylab.checks.exercise import Exercise
from retrylab.checks.status import Status
from retrylab.grading.intake.submitters import letters
from retrylab.grading.marks import WORDS, Mark
from retrylab.grading.pictures import Drawing
from retrylab.grading.report.gradebook import Gradebook
from retrylab.grading.report.grades import Grade

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("retrylab.grading.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["with_code"] = lambda text: Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))
_TEMPLATES.globals["Status"] = Status
_NOT_RUN = "its cell does not run, so no case was tried"


@dataclass(frozen=True)
class Stumble:
    """A case that students failed, with their grades and one example of the failure."""

    case: str
    grades: list[Grade]
    example: str


def _stumbles(exercise: Exercise, grades: list[Grade]) -> list[Stumble]:
    """Return the three commonest first failures.

    Later failures mostly follow from the first, so they count only where each case earns its own credit.
    """

    def failures(mark: Mark) -> dict[str, str]:
        cases = mark.failures if exercise.partial_credit else mark.failures[:1]
        return {case.name: case.detail for case in cases} or {_NOT_RUN: mark.message}

    failed = [
        (each, failures(each.marks[exercise.id])) for each in grades if each.marks[exercise.id].status is Status.FAILED
    ]
    found = []
    for case, _ in Counter(case for _, cases in failed for case in cases).most_common(3):
        sharing = [(grade, cases[case]) for grade, cases in failed if case in cases]
        found.append(Stumble(case, [grade for grade, _ in sharing], sharing[0][1]))
    return found


def _placed(exercise: Exercise, mark: Mark, drawing: Callable[[str], Drawing | None]) -> dict[str, Drawing]:
    """Return a mark's pictures by the id of the case that each is about. One about the whole exercise is under "".

    A verdict has a scorecard if the exercise gives partial credit, and then the picture of its first failure.
    """
    places = [""] if exercise.partial_credit else []
    if mark.failures:
        places.append(mark.failures[0].id)
    elif not places:
        places.append("")
    return {place: found for place, name in zip(places, mark.pictures, strict=False) if (found := drawing(name))}


def feedback(book: Gradebook, grade: Grade, drawing: Callable[[str], Drawing | None]) -> bytes:
    """Render one student's feedback page."""
    lessons = book.assignment
    shown = {each.id for name in grade.files for each in lessons[name]} | (grade.overrides.keys() & grade.marks.keys())
    drawings = {each.id: _placed(each, grade.marks[each.id], drawing) for each in book.exercises}
    template = _TEMPLATES.get_template("feedback.html")
    return template.render(book=book, grade=grade, lessons=lessons, shown=shown, drawings=drawings).encode(
        errors="replace"
    )


def overview(book: Gradebook) -> bytes:
    """Render the page about the whole class."""
    marked = [grade for grade in book.grades if grade.files]
    statuses = {each.id: Counter(grade.marks[each.id].word for grade in marked) for each in book.exercises}
    passed, failed = WORDS[Status.PASSED], WORDS[Status.FAILED]
    worst_first = sorted(statuses, key=lambda name: (statuses[name][passed], -statuses[name][failed]))
    charts = []
    if scores := [grade.score for grade in book.grades if grade.is_final]:
        title = f"The median score is {statistics.median(scores):g} of {book.max_score}"
        charts.append(plots.score_counts(list(map(round, scores)), book.max_score, title))
    if marked:
        everyone = statuses[worst_first[0]][passed] == len(marked)
        finding = "Everyone solved everything" if everyone else f"Fewest solved {worst_first[0]}"
        charts.append(plots.pass_counts(statuses, finding))
    names = Counter(letters(grade.student.name) for grade in book.grades if grade.student.name)
    page = _TEMPLATES.get_template("class.html").render(
        book=book,
        charts=charts,
        namesakes={grade.student.id for grade in book.grades if names[letters(grade.student.name)] > 1},
        statuses={name: statuses[name] for name in worst_first},
        stumbles={each.id: _stumbles(each, marked) for each in book.exercises},
    )
    return page.encode(errors="replace")
