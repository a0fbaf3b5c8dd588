"""Finding out which notebooks are the assignment, or asking. It is never guessed."""

from collections import Counter
from collections.abc import Collection, Sequence

from retrylab.checks.course import Course
from retrylab.errors import Question
from retrylab.grading.intake.handins import Flaw, Work
from retrylab.grading.intake.history import History, worked_on, workers_on


def find_assignment(course: Course, history: History) -> list[str]:
    """Return the assignment when the instructor has not named it. It is empty if there is no work to go by.

    A label that most of the hand-ins carry says what it is, or else the packs do. With neither, every student must have
    worked on the same notebooks.
    """
    works = [work for work in history.values() if worked_on(work)]
    labels = Counter(label for work in works for label in _labels(work))
    if len(labels) == 1 and 2 * labels.total() > len(works):
        readings = set(labels)
    elif course.packs:
        readings = {tuple(course.whole_assignment()), *labels}
    else:
        readings = {*(tuple(sorted(worked_on(work))) for work in works), *labels}
    if strange := sorted({name for each in readings for name in each}.difference(course.assignments)):
        raise which_notebooks(course, history, f"The hand-ins' assignment has {strange[0]}, which I do not have.")
    if len(readings) > 1:
        raise which_notebooks(course, history, "The hand-ins do not agree on what the assignment is.", labels)
    return list(next(iter(readings), ()))


def _labels(work: Work) -> set[tuple[str, ...]]:
    """Return the assignments that the labels name, on the notebooks that this submitter has worked on."""
    return {tuple(each.assignment) for each in work.hand_ins if each.assignment and not each.is_untouched}


def which_notebooks(course: Course, history: History, why: str, offered: Collection[Sequence[str]] = ()) -> Question:
    """Return the question that asks the instructor to name the assignment, with the likely answers."""
    counts = workers_on(history)
    lines = [f"  {name}: {count} of {len(history)} students" for name, count in sorted(counts.items())]
    popular = Counter(tuple(sorted(worked_on(work))) for work in history.values())
    choices = [*map(tuple, offered), tuple(sorted(counts)), *(each for each, _ in popular.most_common(2))]
    known = [each for each in dict.fromkeys(choices) if each and set(each) <= set(course.assignments)]
    return Question(
        "\n".join(
            [f"{why} Nothing was graded. This many have worked on each notebook:", *lines, "Name the notebooks."]
        ),
        [["--only", *each] for each in known[:4]],
    )


def require_packs(course: Course, history: History, named: Collection[str], declined: Collection[str]) -> None:
    """Ask, if the hand-ins come from a pack that could change the grades, and the grader does not have it.

    `named` is the assignment, if the instructor has named it. Then only a pack that touches those notebooks matters.
    """
    wanted = {
        pack
        for work in history.values()
        for each in work.hand_ins
        if not named or each.notebook in named
        for pack in each.packs
    }
    strange = (
        [] if named else [each for work in history.values() for each in work.unused if each.flaw is Flaw.OTHER_PACK]
    )
    wanted |= {pack for each in strange for pack in each.packs}
    missing = sorted(wanted.difference(declined, (pack.name for pack in course.packs)))
    unlabelled = [each for each in strange if not each.packs]
    if not (missing or unlabelled):
        return
    which = " and ".join(missing) if missing else f"see {unlabelled[0].file!r}"
    without = [word for name in missing for word in ("--without-course", name)]
    raise Question(
        f"These hand-ins hold exercises of a pack that I was not given ({which}). Nothing was graded. "
        "Give the pack's folder, or say that it is no part of this assignment.",
        [
            ["--course", "DIR"],
            without if named else [*without, "--only", *(sorted(workers_on(history)) or ["NOTEBOOK"])],
        ],
    )
