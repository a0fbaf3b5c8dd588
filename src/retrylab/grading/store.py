"""The output folder: one grader at a time, whole files only, and a marker for each notebook that is done."""

import fcntl
import itertools
import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from retrylab.checks.course import Course
from retrylab.checks.status import Status
from retrylab.errors import UsageError
from retrylab.grading import ledger, pictures
from retrylab.grading.intake import overrides
from retrylab.grading.ledger import Ledger
from retrylab.grading.marks import Mark
from retrylab.grading.pictures import Drawing
from retrylab.grading.recovery import recover
from retrylab.sandbox.scratch import remove_tree
from retrylab.storage import Record, digest, keep_copy, write_whole

_MARKS_FORMAT = 2
_REPORTS = ("index.html", "grades.*", "canvas.csv", "moodle*", overrides.NAME, "feedback", "feedback/*")


def _is_a_ledger(stored: dict[str, Any]) -> bool:
    """Return whether this parsed JSON can be loaded as a `Ledger`."""
    try:
        return bool(Ledger.of_stored(stored))
    except (ValueError, LookupError, TypeError, AttributeError):
        return False


@dataclass(frozen=True)
class GradesFolder:
    root: Path

    @property
    def _state(self) -> Path:
        """The hidden folder in which the grader keeps its own records."""
        return self.root / ".grading"

    @property
    def _ledger(self) -> Record:
        """The stored record that holds the ledger."""
        return Record(self._state / "ledger.json", ledger.FORMAT, _is_a_ledger)

    @property
    def _published(self) -> Record:
        """The file that lists the reports that the grader wrote, with their digests."""
        return Record(self._state / "reports.json", 1, lambda content: isinstance(content.get("files"), dict))

    @property
    def overrides(self) -> Path:
        """The path of the instructor's `overrides.csv`."""
        return self.root / overrides.NAME

    @property
    def is_in_use(self) -> bool:
        """Whether the grader has written to this folder before."""
        return self._state.is_dir() or (self.root / "grades.json").exists()

    def _reports(self) -> list[Path]:
        """Return the paths of the reports that are in the folder now."""
        return [path for pattern in _REPORTS for path in self.root.glob(pattern) if path.exists()]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the folder against other graders.

        While the lock is held, every new file is as private as the most private report.
        """
        if self.root.exists() and not self.root.is_dir():
            raise UsageError(f"{self.root} is a file. Name a folder for the grades.")
        modes = [path.stat().st_mode for path in self._reports()]
        closed = sum(bits for bits in (0o070, 0o007) if any(not mode & bits & 0o444 for mode in modes))
        self._state.mkdir(parents=True, exist_ok=True)
        if (mode := self._state.stat().st_mode) & closed:
            self._state.chmod(mode & ~closed)
        with open(self._state / "lock", "a") as lock:
            try:
                # Not flock: forks would inherit that, and hold it for a moment after the grader is killed.
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                raise UsageError(f"Another grader is running in {self.root}, and holds its lock.") from None
            usual = os.umask(0o077)  # The umask can be read only by setting it.
            os.umask(usual | closed)
            try:
                yield
            finally:
                os.umask(usual)

    def load(self, course: Course) -> Ledger:
        """Return the stored ledger. If there is none, build one from the folder's reports."""
        stored = self._ledger.read()
        return Ledger.of_stored(stored) if stored else recover(course, self.root)

    def save(self, known: Ledger) -> None:
        """Store the ledger."""
        self._ledger.write(known.stored())

    def set_aside(self) -> Path | None:
        """Copy any reports and records to a new `earlier-N` folder, delete the overrides, and return that folder."""
        if not (files := [path for path in self._reports() if path.is_file()]):
            return None
        remove_tree(staging := self._state / "earlier")
        for path in [*files, *self._state.glob("*.json"), *self._state.glob("*/*.json")]:
            (copy := staging / path.relative_to(self.root)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, copy)
        names = (self.root / f"earlier-{number}" for number in itertools.count(1))
        kept = staging.rename(next(name for name in names if not os.path.lexists(name)))
        self.overrides.unlink(missing_ok=True)
        return kept

    def recall(self, key: str) -> dict[str, Mark] | None:
        """Return the marks saved under this digest, or None. Damaged ones are simply worked out again."""
        try:
            stored = json.loads((self._state / "marks" / f"{key}.json").read_bytes())
            marks = {name: Mark.of_stored(mark) for name, mark in stored["marks"].items()}
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return None
        return marks if stored.get("format") == _MARKS_FORMAT else None

    def remember(self, key: str, marks: Mapping[str, Mark]) -> dict[str, Mark]:
        """Save the marks, and return them with their pictures drawn.

        They are not saved if any is unjudged, so that the next run tries again after a fault of the machine.
        """
        drawn = {name: replace(mark, pictures=tuple(map(self._draw, mark.pictures))) for name, mark in marks.items()}
        if all(mark.status is not Status.UNJUDGED for mark in drawn.values()):
            stored = {"format": _MARKS_FORMAT, "marks": {name: asdict(mark) for name, mark in drawn.items()}}
            write_whole(self._state / "marks" / f"{key}.json", json.dumps(stored).encode())
        return drawn

    def forget_marks(self) -> None:
        """Delete the stored marks and their pictures, so that the notebooks are run again."""
        remove_tree(self._state / "marks")
        remove_tree(self._state / "pictures")

    def _draw(self, sketch: str) -> str:
        """Draw and save a sketch, unless that was done before, and return the drawing's name."""
        name = digest(sketch.encode(errors="replace"))
        if not self.drawing(name) and (drawing := pictures.draw(sketch)):
            write_whole(
                self._state / "pictures" / f"{name}.json", json.dumps({"format": 1, **asdict(drawing)}).encode()
            )
        return name

    def drawing(self, name: str) -> Drawing | None:
        """Return the saved drawing that has this name, or None."""
        try:
            stored = json.loads((self._state / "pictures" / f"{name}.json").read_bytes())
            return Drawing(stored["png"], stored["description"])
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def publish(self, files: Mapping[str, bytes]) -> None:
        """Write the reports, and remove those of an earlier run. One that someone has edited is kept."""
        before: dict[str, list[str]] = self._published.read().get("files", {})
        after = {name: [digest(content)] for name, content in files.items()}
        # Until the last file is in place, either version of each is ours.
        self._published.write({"files": {name: before.get(name, []) + after.get(name, []) for name in before | after}})
        for name in before | after:
            path = self.root / name
            found = digest(path.read_bytes()) if path.exists() else None
            if found in after.get(name, []):
                continue
            if found and found not in before.get(name, []):
                kept = keep_copy(path, "edited")
                print(
                    f"{name} was not as the grader left it. That version is kept as {kept.name}. "
                    f"A mark that should last goes in {overrides.NAME}.",
                    file=sys.stderr,
                )
            if name in files:
                write_whole(path, files[name])
            else:
                path.unlink(missing_ok=True)
        self._published.write({"files": after})
        if not os.path.lexists(self.overrides):
            write_whole(self.overrides, overrides.BLANK)
