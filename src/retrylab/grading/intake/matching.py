"""Matching hand-ins to students.

Two hand-ins count as one student's only on firm evidence, and any doubt is reported.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from retrylab.grading.intake.roster import Enrolment, Roster
from retrylab.grading.intake.submitters import Site, Submitter, letters, sounds_like_a_team

_NAME_THE_MEMBERS = "If it is group work, the other members have no grade: give a roster with a Group column."


@dataclass
class Student:
    id: str
    enrolment: Enrolment | None = None
    submitters: list[Submitter] = field(default_factory=list)
    """The names that they handed in under."""
    teams: list[Submitter] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        """The student's name from the roster, or else from a hand-in. It is empty if neither has one."""
        names = [self.enrolment.name if self.enrolment else "", *(each.label for each in self.submitters if each.name)]
        return next(filter(None, names), "")

    @property
    def other_ids(self) -> set[str]:
        """Every id that the student's hand-ins and roster row give them."""
        return {each.id for each in self.submitters} | (_ids(self.enrolment) if self.enrolment else set())


def students_of(submitters: Collection[Submitter], roster: Roster | None) -> list[Student]:
    """Return everyone who handed in, and everyone else on the roster, in order of id."""
    names = [each.label for each in submitters if each.site is Site.MOODLE]
    rows = roster.with_groups(names).rows if roster else []
    enrolled = {row: Student(row.label, row) for row in rows}
    alone = _share_out_teams(list(submitters), enrolled)
    matched = _match([each for each in alone if each.site is not Site.UNNAMED], rows, _blind_names(names, roster))
    strangers: list[Student] = []
    homes: dict[str, list[Student]] = defaultdict(list)
    for each in sorted(alone, key=lambda each: each.site is Site.FOLDER):
        if each in matched:
            student = enrolled[matched[each]]
        elif each.site is Site.FOLDER and not each.found_in and len(homes[each.id]) == 1:
            student = homes[each.id][0]  # Work that came by hand, in a folder named by the site's id.
        else:
            strangers.append(student := Student(each.id))
        if not student.submitters:
            student.id = each.id
        student.submitters.append(each)
        student.doubts += _doubts(each, student.enrolment, rows if roster else None)
        if each.site is not Site.FOLDER:
            homes[each.id].append(student)
    students = [*enrolled.values(), *strangers]
    for student in (each for each in students if len({one.id for one in each.submitters}) > 1):
        student.doubts.append(
            f"The work of {' and '.join(each.id for each in student.submitters)} is taken as one student's."
        )
    _tell_apart(students)
    return sorted(students, key=lambda student: student.id)


def _blind_names(names: Sequence[str], roster: Roster | None) -> set[str]:
    """Return the words that Moodle may have put in place of every name, under blind marking in any language."""
    found = {"participant", letters(roster.participant_word) if roster else ""}
    if len(names) > 1 and len(set(names)) == 1:
        found.add(letters(names[0]))
    return found - {""}


def _share_out_teams(submitters: Sequence[Submitter], enrolled: dict[Enrolment, Student]) -> list[Submitter]:
    """Add each team's hand-in to its members on the roster, and return the submitters that are not such a team."""
    groups: dict[str, list[Enrolment]] = defaultdict(list)
    for row in (row for row in enrolled if letters(row.group)):
        groups[letters(row.group)].append(row)
    alone = []
    for each in submitters:
        name = each.label
        members = groups.get(letters(name), [])
        if len({row.group for row in members}) > 1:  # Such as `Team 1.2` and `Team 12`.
            own = {
                row.group for row in members if row.group == name or (each.site is Site.CANVAS and row.id == each.id)
            }
            members = [row for row in members if {row.group} == own]
        if each.site is Site.CANVAS and all(row.id and row.id != each.id for row in members):
            members = []
        if each.site is Site.FOLDER and any(each.id in _ids(row) for row in enrolled if members):
            members = []
        for row in members:
            enrolled[row].teams.append(each)
        if not members:
            alone.append(each)
    return alone


def _ids(row: Enrolment) -> set[str]:
    """Return every id, login and email address in a row of the roster."""
    return {row.id, row.participant, row.sis_id, row.login, row.email} - {""}


def _loose(text: str) -> str:
    """Return an id without case and leading zeros."""
    return text.casefold().lstrip("0")


def words_of(name: str) -> set[str]:
    """Return the words of a name, so that `Doe, Jane` and `Jane Doe` are the same."""
    return set(map(letters, re.split(r"[\s,_-]+", name))) - {""}


def _spellings(row: Enrolment) -> set[str]:
    """Return the ways to run a student's name together, starting at each word.

    Canvas writes `Lee, Min Jun` as `leeminjun`.
    """
    words = re.split(r"[\s,]+", row.name)
    return {letters("".join(words[at:] + words[:at])) for at in range(len(words))} - {""}


def _names_agree(submitter: Submitter, row: Enrolment) -> bool:
    """Say whether the submitter's name agrees with the name in this row of the roster."""
    theirs, ours = words_of(submitter.name), words_of(row.name)
    if submitter.site is Site.CANVAS:  # It runs the words together.
        return not (theirs and ours) or any(
            word in letters(submitter.name) for word in ours if word[1:] or not word.isascii()
        )
    shorter, longer = sorted([theirs, ours], key=len)  # A middle name may be in one alone.
    return (shorter <= longer and len(shorter) != 1) or letters(submitter.name) in _spellings(row)


def _rows_by(keys: Callable[[Enrolment], set[str]], rows: Sequence[Enrolment]) -> dict[str, list[Enrolment]]:
    """Index the rows by each of their keys. Looking up an unknown key gives an empty list."""
    found = defaultdict(list)
    for row in rows:
        for key in keys(row) - {""}:
            found[key].append(row)
    return found


def _has_an_id_from_the_site(row: Enrolment, submitter: Submitter) -> bool:
    """Say whether the row has an id of the kind that the submitter's site gives."""
    if submitter.site is Site.CANVAS:
        return bool(row.id)
    if submitter.site is Site.MOODLE:
        return bool(row.participant)
    return submitter.site is Site.GRADESCOPE and bool(row.email and submitter.email)


def _match(submitters: Sequence[Submitter], rows: Sequence[Enrolment], blind: set[str]) -> dict[Submitter, Enrolment]:
    """Return the roster's row for each submitter that has one, going by id and then by name.

    Where two rows could be meant, neither is chosen.
    """

    ids, names = _rows_by(_ids, rows), _rows_by(_spellings, rows)
    loose_ids = _rows_by(lambda row: set(map(_loose, {*_ids(row), row.email.partition("@")[0]})), rows)

    def by_id(each: Submitter) -> list[Enrolment]:
        if each.site is Site.MOODLE:  # A team's number may be some participant's too.
            own = [row for row in ids[each.id] if row.participant == each.id]
            return [row for row in own if letters(each.name) in blind or _names_agree(each, row)]
        if each.site is Site.CANVAS:
            own = [row for row in ids[each.id] if row.id == each.id or (not row.id and _names_agree(each, row))]
            return [row for row in own if _names_agree(each, row) or not names[letters(each.name)]]
        return [row for row in ids[each.id] if row.label == each.id] or ids[each.id]

    def by_loose_id(each: Submitter) -> list[Enrolment]:
        if each.site not in (Site.FOLDER, Site.GRADESCOPE):
            return []
        return loose_ids[_loose(each.id)] or loose_ids[_loose(each.email)]

    def by_name(each: Submitter) -> list[Enrolment]:
        """Return the rows that have the submitter's name.

        A row that has another id from the same site is someone else's.
        """
        return [row for row in names[letters(each.name or each.id)] if not _has_an_id_from_the_site(row, each)]

    matched = {each: found[0] for each in submitters if len(found := by_id(each)) == 1}
    for find in by_loose_id, by_name:
        claims = {each: found[0] for each in submitters if each not in matched and len(found := find(each)) == 1}
        rivals = Counter((each.site, row) for each, row in (matched | claims).items())
        matched |= {each: row for each, row in claims.items() if rivals[each.site, row] == 1}
    return matched


def _doubts(each: Submitter, row: Enrolment | None, rows: Sequence[Enrolment] | None) -> list[str]:
    """Return what the instructor should know about how a submitter was matched, or was not."""
    if row:
        if each.site is not Site.CANVAS or _names_agree(each, row):
            return []
        return [f"The hand-in is named {each.name}, and the roster has {row.name} for its id. {_NAME_THE_MEMBERS}"]
    doubts = []
    if rows is not None and each.site not in (Site.CANVAS_ANONYMOUS, Site.UNNAMED):
        doubts.append("No one row of the roster matches this hand-in.")
        if namesakes := [row.label for row in rows if letters(each.name or each.id) in _spellings(row)]:
            doubts[0] += f" The roster has this name for {' and '.join(namesakes)}."
            if each.site is Site.CANVAS:
                doubts[0] += " If its ids are not Canvas's, give --column sis_id=HEADING."
    if sounds_like_a_team(each.name):
        doubts.append(f"The hand-in is named {each.name}. {_NAME_THE_MEMBERS}")
    return doubts


def _tell_apart(students: Sequence[Student]) -> None:
    """Give a distinct id to each student who shares one with another, and note the doubt."""
    sharing: dict[str, list[Student]] = defaultdict(list)
    for student in sorted(students, key=lambda each: (not each.enrolment, not each.submitters)):
        sharing[student.id].append(student)
    taken = set(sharing)
    for shared, (_, *others) in sharing.items():
        for student in others:
            label = f"{shared} ({student.name or student.submitters[0].site if student.submitters else 'roster'})"
            while label in taken:
                label += "+"
            taken.add(label)
            student.id = label
            student.doubts.append(f"Someone else has the id {shared} too. The two are kept apart.")
