"""Applying the instructor's overrides to a gradebook, and saying where a row does not do what they may expect."""

import re
from collections.abc import Callable, Sequence

from retrylab.errors import UsageError
from retrylab.grading.intake.matching import Student, words_of
from retrylab.grading.intake.overrides import NAME, TOTAL, Override
from retrylab.grading.intake.submitters import Site, Submitter, letters
from retrylab.grading.report.grades import Assignment, Grade, Problem

_EXACT = "id "
"""A prefix for an id, which keeps a spreadsheet from taking the id for a number."""


def check_points(overrides: Sequence[Override], notebooks: Assignment) -> None:
    """Raise an error if an override gives more points than are possible."""
    most = {each.id: each.points for group in notebooks.values() for each in group}
    most[TOTAL] = sum(most.values())
    for row in overrides:
        if row.exercise in most and (row.points or 0) > most[row.exercise]:
            what = row.exercise or "the assignment, before any scaling,"
            raise UsageError(
                f"{NAME}, line {row.line}: {what} has {most[row.exercise]} points, and not {row.points:g}."
            )


def apply_overrides(
    overrides: Sequence[Override], grades: list[Grade], teams: dict[Submitter, Grade], participant: str
) -> list[str]:
    """Apply the rows, and return a note on each that is not used. `participant` is Moodle's word before a number.

    A student's own row comes after the team's, and a later row after an earlier one.
    """
    notes = []
    for_teams = {row: meant for row in overrides if (meant := _team(row.student, grades, teams))}
    for row in sorted(overrides, key=lambda row: row not in for_teams):
        meant, unused = for_teams.get(row) or _students(row.student, grades, participant), f"{NAME}, line {row.line}"
        if not meant:
            notes.append(f"{unused}, is not used: {row.student!r} is nobody's id or name.")
        elif row not in for_teams and len(meant) > 1:
            ids = [each.student.id for each in meant]
            advice = f"Write {' or '.join(repr(_EXACT + each) for each in ids)}."
            notes.append(f"{unused}, is not used: {row.student!r} could be {' or '.join(ids)}. {advice}")
            if row.points is not None:
                for grade in meant:
                    grade.hold(f"{unused}, may be for this student. {advice}")
        elif row.exercise != TOTAL and row.exercise not in meant[0].marks:
            notes.append(f"{unused}, is not used: {row.exercise} is not in the assignment.")
        else:
            for grade in meant:
                _override(grade, row)
    for grade in grades:
        grade.all_problems += map(Problem, _warnings_on(grade))
    return notes


def _team(name: str, grades: list[Grade], teams: dict[Submitter, Grade]) -> list[Grade]:
    """Return the grades of the team that has this name: its members', and its own."""
    found = {each for each in teams if letters(name) and letters(name) == letters(each.label)}
    if any(each.student.id == name for each in grades):
        return []
    return [each for each in grades if found.intersection(each.student.teams)] + [teams[each] for each in found]


def _students(name: str, grades: list[Grade], participant: str) -> list[Grade]:
    """Return the grades of all whom this could mean, by the surest test that anyone passes."""

    def is_one_of(ids: set[str]) -> bool:
        """Say whether the name is one of the ids. A spreadsheet may drop leading zeros, but never adds any."""
        return name in ids or (name.isdigit() and any(each.lstrip("0") == name for each in ids))

    def is_participant(student: Student) -> bool:
        numbers = {each.id for each in student.submitters if each.site is Site.MOODLE}
        if student.enrolment:
            numbers.add(student.enrolment.participant)
        found = re.fullmatch(r"(\D+)(\d+)", name)
        return bool(found and letters(found[1]) in ("participant", letters(participant)) and found[2] in numbers)

    tests: list[Callable[[Student], bool]] = [
        lambda student: name == _EXACT + student.id,
        lambda student: is_one_of({student.id}),
        lambda student: name.casefold() in map(str.casefold, student.other_ids) or is_one_of(student.other_ids),
        is_participant,
        lambda student: bool(letters(name)) and "," not in name and letters(name) == letters(student.name),
        lambda student: bool(words_of(name)) and words_of(name) == words_of(student.name),
    ]
    return next((found for test in tests if (found := [each for each in grades if test(each.student)])), [])


def _override(grade: Grade, row: Override) -> None:
    """Apply one row to a grade, and merge it with any earlier row for the same exercise."""
    if old := grade.overrides.get(row.exercise):
        if None not in (old.points, row.points) and old.points != row.points:
            grade.all_problems.append(
                Problem(f"{NAME} sets one mark on lines {old.line} and {row.line}. Line {row.line} counts.")
            )
        comment = "\n".join(dict.fromkeys(filter(None, [old.comment, row.comment])))
        scored = old if row.points is None else row
        row = Override(scored.line, row.student, row.exercise, scored.points, comment)
    grade.overrides[row.exercise] = row


def _warnings_on(grade: Grade) -> list[str]:
    """Return a warning for each override that lowers a mark, or that has no effect because the total is set."""
    found = []
    for name, row in grade.overrides.items():
        earned = grade.earned if name == TOTAL else grade.marks[name].score
        if row.points is not None and row.points < earned:
            found.append(f"{NAME} gives {row.points:g} for {name or 'the total'}, which earned {earned}.")
        if name != TOTAL and row.points is not None and grade.overridden_points(TOTAL) is not None:
            total = grade.overrides[TOTAL].line
            found.append(
                f"{NAME}, line {row.line}, does not change the grade, because line {total} sets the total. "
                "Change that total, or delete its points."
            )
    return found
