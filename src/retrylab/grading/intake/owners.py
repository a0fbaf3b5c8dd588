"""The instructor's corrections to who owns a hand-in. The history is not changed, so each one can be undone."""

import json
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence

from retrylab.errors import UsageError
from retrylab.grading.intake.handins import HandIn, Unused, Work
from retrylab.grading.intake.history import History
from retrylab.grading.intake.submitters import Site, Submitter

WITHDRAWN = ""
Owners = Mapping[str, str]
"""The new owner's id, or `WITHDRAWN`, for each file that was moved, by its `_key`."""


def _key(submitter: Submitter, file: HandIn | Unused) -> str:
    """Name one version of one file, so that a correction outlasts a new import, and leaves later work alone."""
    return json.dumps([submitter.id, file.file, file.digest if isinstance(file, HandIn) else file.size])


def _files(history: History) -> Iterator[tuple[Submitter, HandIn | Unused]]:
    """Yield every file in the history, used or not, with its submitter."""
    for submitter, work in history.items():
        yield from ((submitter, each) for each in work.hand_ins)
        yield from ((submitter, each) for each in work.unused)


def corrections(history: History, owners: Owners, moves: Sequence[str], withdrawals: Sequence[str]) -> dict[str, str]:
    """Return `owners` with these moves and withdrawals added. A move is like `hand-in.zip=102`."""
    changed = dict(owners)
    for move in moves:
        what, _, owner = move.rpartition("=")
        if not (what and owner.strip()):
            raise UsageError(f"--move takes a hand-in and its owner's id, as in hand-in.zip=102, and not {move!r}.")
        changed |= dict.fromkeys(_meant(what, history, owners), owner.strip())
    for what in withdrawals:
        changed |= dict.fromkeys(_meant(what, history, owners), WITHDRAWN)
    return changed


def _meant(what: str, history: History, owners: Owners) -> list[str]:
    """Find the files that the instructor means: by an id, by a path in the reports, or by a path on the disk."""

    def is_under(path: str, folder: str) -> bool:
        return bool(folder) and f"{path}/".startswith(f"{folder.rstrip('/')}/")

    files = list(_files(history))
    found = [(who, each) for who, each in files if what in (who.id, owners.get(_key(who, each)) or who.id)]
    if not found:
        on_disk = os.path.realpath(what) if what else ""
        found = [
            (who, each)
            for who, each in files
            if is_under(each.file, what)
            or is_under(f"{each.source}/{each.file}", on_disk)
            or what == os.path.basename(each.source)
        ]
        # A path on the disk may have held another hand-in before. It means the one that is there now.
        newest = max((each.run for _, each in found), default=0)
        found = [(who, each) for who, each in found if who.site is not Site.UNNAMED or each.run == newest]
        if len(students := sorted({who.id for who, _ in found})) > 1:
            raise UsageError(f"{what!r} holds work of {' and '.join(students[:5])}. Give one id, or one file's path.")
    if not found:
        raise UsageError(f"No hand-in is called {what!r}. Give an id or a file's path, as the reports show it.")
    return [_key(who, each) for who, each in found]


def as_corrected(history: History, owners: Owners) -> tuple[History, list[str]]:
    """Return the history with each file under its owner, and a note on each file that is not where it came."""
    corrected: History = {who: Work() for who in history}
    notes = []
    for who, file in _files(history):
        owner = owners.get(_key(who, file), who.id)
        if owner != who.id:
            fate = "is withdrawn" if owner == WITHDRAWN else f"counts for {owner}"
            what = who.id if who.site is Site.UNNAMED else f"{file.source}/{file.file}"
            undo = f"--move {shlex.quote(f'{what}={who.id}')}"
            notes.append(f"{file.file}, which came as the work of {who.id}, {fate}. To undo: {undo}")
        if owner != WITHDRAWN:
            work = corrected.setdefault(who if owner == who.id else Submitter(owner), Work())
            if isinstance(file, HandIn):
                work.hand_ins.append(file)
            else:
                work.unused.append(file)
    for who, work in history.items():
        was_emptied = (work.hand_ins or work.unused) and corrected[who] == Work()
        if was_emptied and who.site in (Site.FOLDER, Site.UNNAMED):  # Only a course site proves that a student exists.
            del corrected[who]
    return corrected, list(dict.fromkeys(notes))
