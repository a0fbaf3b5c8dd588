"""The names in a Canvas download: `name_LATE_user_attachment_file`, less the parts that do not apply."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from retrylab.grading.intake.submitters import Site, Submitter, sounds_like_a_team

TEST_STUDENT = "studenttest"
_REST = r"_(?:(?P<number>[1-9]\d{0,19})_(?P<file>.+)|(?P<entry>(?:text|link)\.html))"
_ANONYMOUS = re.compile(rf"(?P<late>LATE_)?anon_(?P<id>[0-9A-Za-z]+){_REST}")
_FROM_THE_ID = re.compile(rf"(?P<late>(?:LATE|late)_)?(?P<id>[1-9]\d*){_REST}")


@dataclass(frozen=True)
class Entry:
    """The parts of one file's name in a Canvas download."""

    submitter: Submitter
    file: str
    attachment: int
    late: bool


@dataclass(frozen=True)
class Known:
    """The notebook names and roster ids that help to read a file's name."""

    notebooks: tuple[str, ...]
    """The course's notebooks, so that the number in `10_capstone` is not taken for an attachment's number."""
    ids: Collection[str] = ()


def read_name(name: str, known: Known) -> Entry | None:
    """Split a file's name into its parts, or return None if it is not a name from Canvas.

    A group's name may end in a number, and a file's may start with one. The roster's ids settle which is meant.
    """
    if match := _ANONYMOUS.fullmatch(name):
        return _entry(match, "", Site.CANVAS_ANONYMOUS)
    entries = list(_ways_to_read(name, known))
    if entries and sounds_like_a_team(name) and not entries[0].late:
        entries[:2] = reversed(entries[:2])  # The first number is more likely part of the team's name.
    enrolled = [each for each in entries if each.submitter.id in known.ids]
    return next(iter([each for each in entries if each.late] or enrolled or entries), None)


def read_names(names: Iterable[str], known: Known) -> dict[str, Entry]:
    """Return the parts of each name that comes from Canvas.

    Where numbers repeat in a way that Canvas's ids never do, they are taken for a date, and the name is left out.
    """
    entries = {name: entry for name in names if (entry := read_name(name, known))}
    owners, files = defaultdict(set), defaultdict(set)
    for each in entries.values():
        owners[each.submitter.id].add(each.submitter.name)
        if each.submitter.name.isdigit():
            files[each.submitter].add(each.file)
    return {
        name: each
        for name, each in entries.items()
        if each.submitter.id in known.ids or (len(owners[each.submitter.id]) == 1 and len(files[each.submitter]) < 2)
    }


def original_name_of(file: str) -> str:
    """Return the name that a file had at its first upload. Canvas renames a second `lab.ipynb` to `lab-1.ipynb`."""
    return re.sub(r"-\d+(\.\w+)$", r"\1", file)


def _ways_to_read(name: str, known: Known) -> Iterator[Entry]:
    """Yield each way to split a file's name into Canvas's parts."""
    for start in [*(joint.end() for joint in re.finditer("_", name[:255])), 0]:
        match = _FROM_THE_ID.fullmatch(name, start)
        if not match or name[match.end("id") + 1 :].startswith(known.notebooks):
            continue
        if re.search(r"_\d+_", name[: max(start - 1, 0)]):  # Canvas takes that out of a name.
            return
        if start or match["late"] or match["id"] in known.ids:
            yield _entry(match, name[: max(start - 1, 0)], Site.CANVAS)


def _entry(match: re.Match[str], name: str, site: Site) -> Entry:
    """Return the submitter, file, attachment number and lateness that a matched Canvas name gives."""
    file = match["file"] or match["entry"]
    return Entry(Submitter(match["id"], name, site), file, int(match["number"] or 0), bool(match["late"]))
