"""The whole class: each student's grade with the instructor's overrides, and what has changed since the last run."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from retrylab.checks.exercise import Exercise
from retrylab.grading.execute.containment import Containment
from retrylab.grading.intake.handins import Flaw
from retrylab.grading.intake.history import History, workers_on
from retrylab.grading.intake.matching import Student, students_of
from retrylab.grading.intake.overrides import Override
from retrylab.grading.intake.roster import Roster
from retrylab.grading.intake.submitters import Submitter, letters
from retrylab.grading.ledger import LastGrade, Ledger
from retrylab.grading.report.grades import Assignment, Grade, MarksOf, Problem, grade_of, tidy
from retrylab.grading.report.overriding import apply_overrides


@dataclass(frozen=True)
class Change:
    """A student's score before and after this run. A score is None unless it is final."""

    id: str
    name: str
    before: float | None
    after: float | None


@dataclass
class Gradebook:
    title: str
    assignment: Assignment
    containment: Containment
    grades: list[Grade]
    teams: dict[Submitter, Grade] = field(default_factory=dict)
    """What each team's work earned, with nothing that is about one member."""
    roster: Roster | None = None
    out_of: float | None = None
    notes: list[str] = field(default_factory=list)
    """Notes for the instructor that are not about one student."""
    reveal: bool = False
    """Whether students are shown what the hidden cases tried."""
    like_the_solution: dict[str, list[Grade]] = field(default_factory=dict)
    """For each exercise, the grades whose answer is the worked solution, apart from names and comments."""
    exported: set[str] = field(default_factory=set)
    """The participants who have had a row in moodle.csv since the worksheet was given."""
    is_new: bool = True
    changes: list[Change] = field(default_factory=list)
    standings: dict[str, LastGrade] = field(default_factory=dict)

    @property
    def notebooks(self) -> list[str]:
        """The names of the assigned notebooks."""
        return list(self.assignment)

    @property
    def exercises(self) -> list[Exercise]:
        """The exercises of all the assigned notebooks."""
        return [exercise for group in self.assignment.values() for exercise in group]

    @property
    def max_score(self) -> int:
        """The total points of the assignment."""
        return sum(exercise.points for exercise in self.exercises)

    @property
    def site_maximum(self) -> float | None:
        """What the course site shows the grade out of, if we know."""
        sheet = self.roster.worksheet if self.roster else None
        return sheet.maximum if sheet else self.out_of

    def scaled(self, score: float, out_of: float | None) -> float:
        """Return the score as a share of `out_of` points, or unchanged if that is not given."""
        return tidy(round(score * out_of / self.max_score, 2)) if out_of else score


def compile_gradebook(
    ledger: Ledger, notebooks: Assignment, marks_of: MarksOf, overrides: Sequence[Override], containment: Containment
) -> Gradebook:
    """Work out every student's grade from the ledger and the overrides, and return them with notes on the class."""

    def graded(student: Student) -> Grade:
        works = [ledger.history[each] for each in student.submitters + student.teams]
        return grade_of(student, works, notebooks, marks_of)

    grades = list(map(graded, students_of(ledger.history, ledger.roster)))
    _hold_misfiled(grades, ledger.history)
    teams = {each for grade in grades for each in grade.student.teams}
    title = ledger.title or (next(iter(notebooks)) if len(notebooks) == 1 else "retrylab")
    book = Gradebook(title, notebooks, containment, grades, roster=ledger.roster, out_of=ledger.out_of)
    book.reveal, book.exported = ledger.reveal, set(ledger.exported)
    book.teams = {each: graded(Student(each.id, submitters=[each])) for each in sorted(teams)}
    book.notes += [
        *(ledger.roster.notes if ledger.roster else ()),
        *(n for each in ledger.notes.values() for n in each),
    ]
    if extra := [
        f"{name} ({count})" for name, count in sorted(workers_on(ledger.history).items()) if name not in notebooks
    ]:
        book.notes.append(
            f"Handed in, and not part of the assignment: {', '.join(extra)}. --only changes the assignment."
        )
    if foreign := sum(any(each.flaw is Flaw.OTHER_PACK for each in work.unused) for work in ledger.history.values()):
        book.notes.append(f"Students with exercises of a pack that I was not given, which do not count: {foreign}.")
    if ledger.reveal:
        book.notes.append("The feedback shows what the hidden cases tried. To hide that again, give --no-reveal.")
    book.notes += apply_overrides(
        overrides, grades, book.teams, ledger.roster.participant_word if ledger.roster else ""
    )
    _compare(ledger.standings, book)
    if old := sum(any(each.marks for each in grade.hand_ins.values()) for grade in grades):
        book.notes.append(
            f"Students whose marks are here without their notebooks: {old}. To regrade them, give their download again."
        )
    if zeros := [grade.student.id for grade in grades if grade.is_final and not grade.score]:
        book.notes.append(f"A final score of 0: {', '.join(zeros)}.")
    return book


def _hold_misfiled(grades: list[Grade], history: History) -> None:
    """Hold up a student who has several versions of a notebook, if one is named after a classmate who has none."""
    absent = [each.student for each in grades if not each.hand_ins]
    names = {letters(name): student for student in absent for name in (student.id, student.name, *student.other_ids)}
    for grade in grades:
        hand_ins = [each for who in grade.student.submitters for each in history[who].hand_ins]
        versions = Counter(each.notebook for each in hand_ins)
        for each in hand_ins:
            stem = letters(PurePath(each.name).stem)
            if stem and versions[each.notebook] > 1 and (owner := names.get(stem)):
                grade.hold(
                    f"{each.file} is named after {owner.id}, who has no hand-in. If it is theirs, give "
                    f"--move {shlex.quote(f'{each.file}={owner.id}')}. If it is not, set this student's total."
                )


def _compare(standings: dict[str, LastGrade], book: Gradebook) -> None:
    """Record in the book how each grade has changed since the last run.

    A grade that falls or disappears is always reported, whatever the cause.
    """
    left, book.is_new = dict(standings), not standings
    found = {grade.student.id: left.pop(grade.student.id) for grade in book.grades if grade.student.id in left}
    for grade in book.grades:
        student, score = grade.student, grade.score if grade.is_final else None
        former = [left.pop(name) for name in sorted(student.other_ids) if name in left]
        old = found.get(student.id) or next(iter(former), LastGrade(None))
        earned = None if grade.unjudged else grade.earned
        best = max((each for each in (old.best, earned) if each is not None), default=None)
        book.standings[student.id] = LastGrade(score, best)
        if standings and old.score != score:
            book.changes.append(Change(student.id, student.name, old.score, score))
        if earned is not None and best is not None and earned < best and not grade.overrides and not grade.fell:
            grade.all_problems.append(Problem(f"The score was {best:g} in an earlier run, and is now {earned}."))
    for name, old in left.items():
        book.notes.append(f"{name} is no longer in the gradebook under that id.")
        if old.score is not None:
            book.changes.append(Change(name, "", old.score, None))
