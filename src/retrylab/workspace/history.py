"""Earlier versions of a learner's files, without their outputs. docs/workspace.md says which ones are kept."""

import re
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from retrylab.storage import write_whole
from retrylab.workspace import notebooks

NEWEST, HOURS, DAYS = 40, 20, 20
"""How many ordinary saves we keep: the newest ones, and the last one in each of so many hours and days of work."""
RESCUED = 100
"""The number of other versions that we keep. Ordinary saves never push these out."""
MOST_BYTES = 50_000_000
LARGEST_TEXT_FILE = 1_000_000
_FOLDER = "history/format-1"
_GROWS_FOR = 300
"""The length of a period, in seconds. In each period, saves that only add text share one version."""


class Reason(StrEnum):
    """Why a version was kept."""

    SAVED = "saved"
    OVERWRITTEN = "overwritten"
    """A tab that had not seen this version saved over it."""
    UNSENT = "unsent"
    """It was only in a browser, which could not reach the server."""
    SET_ASIDE = "aside"
    """A reset or a restore took its place."""


_FILE = re.compile(rf"(\d+)-(\d+)-({'|'.join(Reason)})(\.[^.]*)?")


@dataclass(frozen=True, order=True)
class Version:
    number: int
    at: float
    reason: Reason
    path: Path

    @property
    def when(self) -> str:
        """The local date and time at which this version was kept, as text."""
        return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(self.at))

    def read(self) -> bytes:
        """Return this version's bytes."""
        return self.path.read_bytes()


def versions(state: Path, name: str) -> list[Version]:
    """List the versions of one file, oldest first. `name` is its path from the top of the workspace."""
    folder = state / _FOLDER / name
    matches = [_FILE.fullmatch(path.name) for path in folder.glob("*")]
    return sorted(
        Version(int(each[1]), int(each[2]) / 1000, Reason(each[3]), folder / each[0]) for each in matches if each
    )


def names(state: Path) -> list[str]:
    """List the files that have a history."""
    top = state / _FOLDER
    return sorted({path.parent.relative_to(top).as_posix() for path in top.rglob("*") if _FILE.fullmatch(path.name)})


def last_good(state: Path, name: str) -> Version | None:
    """Return the newest version that was on the disk, and can still be read."""
    saved = (each for each in reversed(versions(state, name)) if each.reason != Reason.UNSENT)
    return next((each for each in saved if texts_of(name, each.read()) is not None), None)


def texts_of(name: str, content: bytes) -> list[str] | None:
    """Return the text of each cell, or the whole text of another file. None if the history cannot hold it."""
    if name.endswith(".ipynb"):
        notebook = notebooks.decode(content)
        return notebooks.texts(notebook) if notebook else None
    with suppress(UnicodeDecodeError):
        return [content.decode()] if len(content) <= LARGEST_TEXT_FILE else None
    return None


def lines_only_in(texts: list[str], other: list[str]) -> list[str]:
    """List the lines of `texts` that `other` lacks. Blank lines do not count."""

    def lines(parts: list[str]) -> Counter[str]:
        return Counter(line.rstrip() for part in parts for line in part.splitlines() if line.strip())

    return list((lines(texts) - lines(other)).elements())


def only_adds(old: list[str], new: list[str]) -> bool:
    """Say whether typing alone, with nothing deleted, could turn `old` into `new`."""
    remaining = iter("\0".join(new))
    return all(character in remaining for character in "\0".join(old))


def keep(state: Path, name: str, content: bytes, reason: Reason = Reason.SAVED) -> Version | None:
    """Add a version, and drop those that are past the limits. None if it is not text. The caller holds the lock."""
    if (texts := texts_of(name, content)) is None:
        return None
    earlier, now = versions(state, name), time.time()
    number = earlier[-1].number + 1 if earlier else 1
    if earlier and (before := texts_of(name, (last := earlier[-1]).read())) is not None:
        # An unsent copy must not replace a saved version, because `last_good` offers only those that were saved.
        if before == texts and reason in (last.reason, Reason.SAVED, Reason.UNSENT):
            return last
        still_typing = reason == Reason.SAVED and last.at // _GROWS_FOR == now // _GROWS_FOR
        if last.reason == Reason.SAVED and (before == texts or (still_typing and only_adds(before, texts))):
            number = last.number
    if name.endswith(".ipynb") and (notebook := notebooks.decode(content)):
        content = notebooks.encode(notebooks.without_outputs(notebook))
    path = state / _FOLDER / name / f"{number}-{int(now * 1000)}-{reason}{Path(name).suffix}"
    write_whole(path, content, like=state.parent / name)
    new = Version(number, int(now * 1000) / 1000, reason, path)
    wanted = _worth_keeping([*(each for each in earlier if each.number != number), new])
    for version in set(earlier) - wanted:
        version.path.unlink(missing_ok=True)
    return new


def _worth_keeping(found: list[Version]) -> set[Version]:
    """Choose the versions that are within the limits on number and space."""
    ordinary = [each for each in found if each.reason == Reason.SAVED]
    wanted = set(ordinary[-NEWEST:])
    for seconds, count in (3600, HOURS), (86400, DAYS):
        last_of_each = {each.at // seconds: each for each in ordinary}
        wanted.update(list(last_of_each.values())[-count:])
    rescued = [each for each in found if each.reason != Reason.SAVED]
    return _that_fit(sorted(wanted)) | _that_fit(rescued[-RESCUED:])


def _that_fit(found: list[Version]) -> set[Version]:
    """Choose the newest version, and as many before it as fit in half of the space."""
    chosen, room = set(found[-1:]), MOST_BYTES // 2
    for version in reversed(found):
        if (room := room - version.path.stat().st_size) < 0:
            break
        chosen.add(version)
    return chosen
