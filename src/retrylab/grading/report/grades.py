"""One student's marks and problems, put together from all that they handed in."""

import hashlib
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from retrylab.checks.exercise import Exercise
from retrylab.checks.status import Status
from retrylab.grading.intake.handins import Flaw, HandIn, Unused, Work
from retrylab.grading.intake.history import replaces
from retrylab.grading.intake.matching import Student
from retrylab.grading.intake.overrides import TOTAL, Override
from retrylab.grading.intake.submitters import Site
from retrylab.grading.marks import Mark

Assignment = Mapping[str, Sequence[Exercise]]
"""The exercises of each notebook in the assignment."""
MarksOf = Callable[[HandIn], dict[str, Mark]]
_AGAIN = "Save your work, click Hand in or run `sh run submit`, and hand in the zip that it writes."
_ADVICE = {
    Flaw.DAMAGED: "could not be opened",
    Flaw.TOO_LARGE: "is more than the grader can take. Remove its outputs, and any cells and copies that you can spare",
    Flaw.NOT_A_NOTEBOOK: "is not a notebook, so it could not be run",
    Flaw.NOT_OURS: "has none of this course's exercises in it",
    Flaw.LESSON: "is a lesson, and not its exercises",
    Flaw.OTHER_PACK: "holds the exercises of another assignment",
}


@dataclass(frozen=True)
class Problem:
    text: str
    """The message for the instructor."""
    advice: str = ""
    """The message for the student, if there is anything to tell them."""
    holds_up: bool = False
    """Whether it is the reason that there is no grade. If so, it ends once the instructor has set one."""


@dataclass
class Grade:
    student: Student
    marks: dict[str, Mark] = field(default_factory=dict)
    hand_ins: dict[str, HandIn] = field(default_factory=dict)
    """The hand-in that counts, for each notebook."""
    all_problems: list[Problem] = field(default_factory=list)
    """Every problem that was found, even if an override has since settled it."""
    unjudged: set[str] = field(default_factory=set)
    """The exercises whose zero would not be fair."""
    overrides: dict[str, Override] = field(default_factory=dict)
    fell: bool = False
    """Whether a later upload scores less than the one that it replaced."""
    is_held: bool = False
    """Whether there is a question for the instructor.

    Until it is answered, or they set the total, there is no grade.
    """

    def hold(self, question: str) -> None:
        """Keep the grade from being final, and record the question for the instructor."""
        self.is_held = True
        self.all_problems.append(Problem(question, holds_up=True))

    @property
    def files(self) -> dict[str, str]:
        """The name of the file that counted, for each notebook."""
        return {notebook: each.file for notebook, each in self.hand_ins.items()}

    @property
    def late(self) -> bool:
        """Whether any hand-in that counted was late."""
        return any(each.late for each in self.hand_ins.values())

    def overridden_points(self, exercise_id: str) -> float | None:
        """Return the points that the instructor has set for an exercise, or None."""
        return self.overrides[exercise_id].points if exercise_id in self.overrides else None

    def comment(self, exercise_id: str = TOTAL) -> str:
        """Return the instructor's comment on an exercise or on the total, or an empty string."""
        return self.overrides[exercise_id].comment if exercise_id in self.overrides else ""

    def points(self, exercise_id: str) -> float | None:
        """Return an exercise's points, with any override, or None while there is no fair mark."""
        if (points := self.overridden_points(exercise_id)) is not None:
            return tidy(points)
        return None if exercise_id in self.unjudged else self.marks[exercise_id].score

    @property
    def earned(self) -> int:
        """The total of the marks, without overrides."""
        return _total(self.marks)

    @property
    def score(self) -> float:
        """The instructor's total if there is one, or else the sum of the points for each exercise."""
        total = self.overridden_points(TOTAL)
        return tidy(sum(self.points(name) or 0 for name in self.marks) if total is None else total)

    @property
    def is_final(self) -> bool:
        """Whether the score can be given out: the instructor set it, or all is judged and nothing holds it up."""
        is_complete = not self.is_held and all(self.points(name) is not None for name in self.marks)
        return self.overridden_points(TOTAL) is not None or is_complete

    @property
    def problems(self) -> list[str]:
        """The open problems with this student's work, as sentences for the instructor."""
        return [each.text for each in self._open]

    @property
    def advice(self) -> list[str]:
        """What to tell the student about the open problems, with each sentence only once."""
        return list(dict.fromkeys(each.advice for each in self._open if each.advice))

    @property
    def _open(self) -> list[Problem]:
        """The problems that are not yet settled."""
        return [each for each in dict.fromkeys(self.all_problems) if not (each.holds_up and self.is_final)]

    @property
    def page(self) -> str:
        """The path of the student's feedback page.

        A digest is added to an id that would be unsafe as a file's name, or might differ from another only in case.
        """
        plain = re.sub(r"[^\w-]+", "_", self.student.id).lower()[:50].lstrip("-")
        digest = hashlib.sha256(self.student.id.encode()).hexdigest()[:8]
        return f"feedback/{plain if plain == self.student.id else f'{plain}-{digest}'}.html"


def tidy(points: float) -> float:
    """Round points to two places, and return a whole number as an int, so that it prints with no `.0`."""
    return int(points) if points == int(points) else round(points, 2)


def grade_of(student: Student, works: Sequence[Work], notebooks: Assignment, marks_of: MarksOf) -> Grade:
    """Return a student's grade: the marks of the version that counts for each notebook, and any problems."""
    grade = Grade(student, all_problems=list(map(Problem, student.doubts)))
    hand_ins = [each for work in works for each in work.hand_ins]
    unused = [each for work in works for each in work.unused if not _was_replaced(each, hand_ins)]
    for notebook, exercises in notebooks.items():
        if versions := [each for each in hand_ins if each.notebook == notebook]:
            _take_best(grade, exercises, versions, marks_of)
        else:
            _mark_absent_notebook(grade, notebook, exercises, unused)
    if any(each.site is Site.UNNAMED for each in student.submitters):
        files = [PurePath(each.source, each.file) for each in hand_ins] + [
            PurePath(each.source, each.file) for each in unused
        ]
        grade.hold(
            f"Nothing says whose work this is{''.join(f': {each}' for each in files[:1])}. "
            f"Give it to its owner with --move {student.id}=ID, or take it out with --withdraw {student.id}"
        )
    last_run = max((each.run for each in grade.hand_ins.values()), default=0)
    for file in unused:
        may_be_the_final = file.flaw in (Flaw.DAMAGED, Flaw.TOO_LARGE) and file.run == last_run
        if may_be_the_final or file.run > last_run:
            grade.all_problems.append(_problem_with(file, holds_up=False))
    absent = [
        each for each in notebooks if each not in grade.hand_ins and _ids(notebooks[each]).isdisjoint(grade.unjudged)
    ]
    if not (hand_ins or unused):
        grade.all_problems.append(Problem("Nothing was handed in.", f"Nothing was handed in. {_AGAIN}", holds_up=True))
    elif absent:
        instead = sorted({each.notebook for each in hand_ins if not each.is_untouched}.difference(notebooks))
        lack = f"No notebook for {', '.join(absent)} was handed in."
        if instead:
            lack += f" There is one for {', '.join(instead)}."
        grade.all_problems.append(Problem(lack, f"{lack} {_AGAIN}", holds_up=not grade.hand_ins))
    if not grade.hand_ins:
        grade.unjudged.update(grade.marks)
    # Keep one problem for each text.
    grade.all_problems = list({each.text: each for each in grade.all_problems[::-1]}.values())[::-1]
    return grade


def _ids(exercises: Sequence[Exercise]) -> set[str]:
    """Return the ids of these exercises."""
    return {each.id for each in exercises}


def _total(marks: dict[str, Mark]) -> int:
    """Return the sum of these marks' scores."""
    return sum(mark.score for mark in marks.values())


def _was_replaced(file: Unused, hand_ins: Sequence[HandIn]) -> bool:
    """Return whether a later hand-in has taken the place of a file that could not be used."""
    later = [each for each in hand_ins if each.run > file.run and not each.is_untouched]
    return any(each.file == file.file or each.notebook in file.named for each in later)


def _problem_with(file: Unused, *, holds_up: bool) -> Problem:
    """Return the problem that reports an unused file."""
    advice = f"{file.file} {_ADVICE[file.flaw]}. {_AGAIN}"
    return Problem(f"{file.file} could not be graded: {file.why}.", advice, holds_up)


def _mark_absent_notebook(grade: Grade, notebook: str, exercises: Sequence[Exercise], unused: Sequence[Unused]) -> None:
    """Mark a notebook that has no hand-in: as missing, or as unjudged if an unused file may have been meant for it."""
    mark = Mark(Status.MISSING, message="this notebook was not handed in.")
    if in_its_place := [each for each in unused if notebook in (each.named or [notebook])]:
        problems = [_problem_with(each, holds_up=True) for each in in_its_place[:3]]
        mark = Mark(Status.UNJUDGED, message=problems[0].text)
        grade.all_problems += problems
        grade.unjudged |= _ids(exercises)
    grade.marks |= {each.id: mark for each in exercises}


def _take_best(grade: Grade, exercises: Sequence[Exercise], versions: Sequence[HandIn], marks_of: MarksOf) -> None:
    """Put the marks of the version that counts into the grade, with any problems.

    That is the latest upload that has an answer in it, or the best of those that came together.
    """
    notebook = versions[0].notebook

    def at_best(version: HandIn) -> int:
        """Return a version's score if every unjudged exercise were to pass."""
        marks = marks_of(version)
        return sum(
            each.points if marks[each.id].status is Status.UNJUDGED else marks[each.id].score for each in exercises
        )

    tried = [each for each in versions if any(mark.status is not Status.MISSING for mark in marks_of(each).values())]
    latest = [each for each in tried if not any(replaces(other, each) for other in tried)] or tried or versions[-1:]
    best = max(latest[::-1], key=lambda each: (at_best(each), _total(marks_of(each))))
    marks = marks_of(best)
    grade.marks |= {each.id: marks[each.id] for each in exercises}
    grade.hand_ins[notebook] = best
    if not tried:
        grade.unjudged.update(marks)
        blank = f"{best.file} has no answer in it: it is the starter as it was handed out, or another notebook."
        grade.all_problems.append(
            Problem(blank, f"{best.file} has no answer in it, so it may be the wrong file. {_AGAIN}", True)
        )
    if (count := len({each.digest for each in latest})) > 1:
        several = f"{count} versions of {notebook} were handed in. {best.file} scores best."
        grade.all_problems.append(Problem(several, several))
    for other in versions:
        if tried and other not in tried and replaces(other, best):
            blank = f"The later {other.file} has no answer in it, so {best.file} still counts."
            grade.all_problems.append(Problem(blank, blank))
    _hold_if_a_version_came_again(grade, best, tried, marks_of)
    earlier = max(tried or versions, key=lambda each: _total(marks_of(each)))
    if (lost := _total(marks_of(earlier))) > at_best(best):
        fell = (
            f"The latest upload, {best.file}, scores {_total(marks)}. It replaced {earlier.file}, which scored {lost}."
        )
        grade.all_problems.append(Problem(fell))
        grade.fell = True
    _report_doubtful_marks(grade, marks)


def _hold_if_a_version_came_again(grade: Grade, best: HandIn, tried: Sequence[HandIn], marks_of: MarksOf) -> None:
    """Ask the instructor which version counts, if an earlier one with another score has come again since `best`."""
    marks = marks_of(best)
    for other in tried:
        if other.came_again > best.run and _total(marks_of(other)) != _total(marks):
            choices = (f"--withdraw {shlex.quote(f'{each.source}/{each.file}')}" for each in (other, best))
            grade.hold(
                f"An earlier version, which scores {_total(marks_of(other))}, has come again. The downloads' dates "
                f"do not say whether it is later than the one that scores {_total(marks)}. Look in Moodle, and take "
                f"out the one that does not count, with {' or '.join(choices)}"
            )


def _report_doubtful_marks(grade: Grade, marks: Mapping[str, Mark]) -> None:
    """Add a problem for each mark that is unjudged, or whose answer needs an import that failed."""
    for name, mark in marks.items():
        if mark.status is Status.UNJUDGED:
            grade.unjudged.add(name)
            advice = "The grader could not check all of your work. That is no mark against it."
            grade.all_problems.append(Problem(f"{name} could not be graded. {mark.message}", advice, holds_up=True))
        elif mark.failed_import:
            grade.all_problems.append(
                Problem(f"{name} may work on the student's machine. Here, {' '.join(mark.message.split())}")
            )
