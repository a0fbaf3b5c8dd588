"""All that has been handed in, over many runs of the grader, and which version replaces which."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from retrylab.checks.course import Course
from retrylab.grading.intake import canvas
from retrylab.grading.intake.downloads import Download
from retrylab.grading.intake.handins import MAX_VERSIONS, HandIn, Work, read_work
from retrylab.grading.intake.submitters import Site, Submitter

History = dict[Submitter, Work]


def read_download(course: Course, download: Download) -> History:
    """Return each submitter's work in a download.

    In a flat folder, a Python file is a student's hand-in only if no notebook imports it.
    """
    works = {
        submitter: read_work(course, files, download.loose_modules if _is_loose(submitter, download) else ())
        for submitter, files in download.files.items()
    }
    for submitter, files in download.files.items():
        if submitter.site is Site.MOODLE:
            date = max((each.upload.date for each in files), default="")
            works[submitter].hand_ins = [replace(each, date=date) for each in works[submitter].hand_ins]
    imported = {path for work in works.values() for each in work.hand_ins for path in each.modules}
    modules = [each for each in download.loose_modules if each.name in imported]
    return {
        submitter: works[submitter]
        for submitter, files in download.files.items()
        if not (files and all(each in modules for each in files))
    }


def _is_loose(submitter: Submitter, download: Download) -> bool:
    """Say whether a submitter's files lie at the top of a flat folder."""
    return submitter.site in (Site.FOLDER, Site.UNNAMED) and all(
        each.name == each.upload.path for each in download.files[submitter]
    )


def next_run(history: History) -> int:
    """Return the number for this run of the grader."""
    runs = [max(each.run, each.came_again) for work in history.values() for each in work.hand_ins]
    return 1 + max(runs + [each.run for work in history.values() for each in work.unused], default=0)


def add(history: History, arrivals: History, source: str, run: int) -> list[str]:
    """Add the arrivals to the history, and return notes on what did not count.

    Nothing is lost, and a version that was seen before does not become newer.
    """
    _drop_superseded(history, arrivals)
    notes = []
    for submitter, new in arrivals.items():
        work = history.setdefault(submitter, Work())
        for notebook in dict.fromkeys(each.notebook for each in new.hand_ins):
            present = [replace(each, source=source, run=run) for each in new.hand_ins if each.notebook == notebook]
            known = [each for each in work.hand_ins if each.notebook == notebook]
            versions = _merged(known, present, in_moodle=submitter.site is Site.MOODLE)
            work.hand_ins = [each for each in work.hand_ins if each.notebook != notebook] + versions
            latest = [each for each in versions if not any(replaces(other, each) for other in versions)]
            is_sure = all(each.came_again != run for each in versions)
            if latest and is_sure and {each.digest for each in latest}.isdisjoint(each.digest for each in present):
                old, newer = (f"{each.file} {each.date}".strip() for each in (present[0], latest[-1]))
                notes.append(f"{submitter.id}: {old} is an earlier version. {newer} replaced it.")
        seen, present_files = ({(each.file, each.size) for each in one.unused} for one in (work, new))
        work.unused = [each for each in work.unused if each.source != source or (each.file, each.size) in present_files]
        work.unused += [
            replace(each, source=source, run=run) for each in new.unused if (each.file, each.size) not in seen
        ]
    return notes


def _merged(known: list[HandIn], present: list[HandIn], *, in_moodle: bool) -> list[HandIn]:
    """Return the versions of one notebook to keep, from those already `known` and those `present` in this input."""
    now = {(each.digest, each.number): each for each in present}
    absent = [each for each in known if (each.digest, each.number) not in now]
    last_run = max((each.run for each in known), default=0)
    was_withdrawn = any((each.source, each.run) == (present[0].source, last_run) for each in absent)
    if len(known) - len(absent) < len(now) or was_withdrawn:
        return (absent + present)[-2 * MAX_VERSIONS :]
    return [
        _seen_again(each, again, absent if in_moodle else [])
        if (again := now.get((each.digest, each.number)))
        else each
        for each in known
    ]


def _seen_again(old: HandIn, new: HandIn, others: list[HandIn]) -> HandIn:
    """Return the hand-in to keep when a known version arrives again.

    It may be a second import of an old download, or the student may have gone back to an old version. If the dates do
    not tell which, `came_again` records the doubt.
    """
    seen = replace(old, late=new.late, assignment=new.assignment, packs=new.packs, date=max(old.date, new.date))
    if not (later := [each for each in others if replaces(each, old)]):
        return seen
    if new.date and all(each.date and each.date != new.date for each in later):
        is_the_latest = all(new.date > each.date for each in later)
        return replace(new if is_the_latest else seen, came_again=0)
    return old if new.source == old.source else replace(old, came_again=new.run)


def _drop_superseded(history: History, arrivals: History) -> None:
    """Remove from the history the entries that the arrivals take the place of.

    A file that has come again replaces an entry that has only its marks, and an entry under a misread name.
    """
    again = {each.file: each.digest for work in arrivals.values() for each in work.hand_ins}
    unusable = {each.file for work in arrivals.values() for each in work.unused}
    for submitter, work in list(history.items()):
        misread = submitter not in arrivals and not (
            submitter.found_in or submitter.site in (Site.GRADESCOPE, Site.UNNAMED)
        )
        misread &= submitter.site is not Site.FOLDER or any(each.marks for each in work.hand_ins) or not work.hand_ins
        kept = [
            each
            for each in work.hand_ins
            if each.file not in again or not (each.marks or (misread and again[each.file] == each.digest))
        ]
        unused = [each for each in work.unused if not (misread and each.file in unusable)]
        if misread and (work.hand_ins or work.unused) and not (kept or unused):
            del history[submitter]
        work.hand_ins, work.unused = kept, unused


def replaces(new: HandIn, old: HandIn) -> bool:
    """Say whether `new` is a later upload that takes the place of `old`.

    It is false for two that were uploaded together.
    """
    if new.date and old.date and new.date != old.date:
        return new.date > old.date
    if not (new.number and old.number) or new.number == old.number:
        return new.run > old.run
    together = (new.run, new.source, new.late) == (old.run, old.source, old.late)
    return new.number > old.number and (
        not together or canvas.original_name_of(new.name) == canvas.original_name_of(old.name)
    )


def worked_on(work: Work) -> set[str]:
    """Return the notebooks that one submitter has worked on. A file that could not be read counts by its name."""
    return {each.notebook for each in work.hand_ins if not each.is_untouched}.union(
        *(each.named for each in work.unused)
    )


def workers_on(history: Mapping[Submitter, Work]) -> Counter[str]:
    """Count those who have worked on each notebook."""
    return Counter(notebook for work in history.values() for notebook in worked_on(work))
