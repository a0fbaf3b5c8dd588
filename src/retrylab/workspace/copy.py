"""Making and updating a learner's copy of the notebooks, without ever losing an edit of theirs."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from retrylab.errors import UsageError
from retrylab.storage import Record, digest, keep_copy, locked, write_whole
from retrylab.workspace import history, notebooks, parts, place
from retrylab.workspace.damage import advice_on
from retrylab.workspace.history import Reason, Version
from retrylab.workspace.lost_answers import LostAnswers
from retrylab.workspace.originals import FIRST_LESSON, PACKS, Originals, course_root, first_edition
from retrylab.workspace.packs import Pack, packs_in

STATE = ".retrylab"
HAND_IN = "hand-in.zip"
FOLDER_VARIABLE = "RETRYLAB_WORKSPACE"
"""The environment variable that names the workspace to use when the working directory is not in one.

`./run` and the server set it.
"""


@dataclass
class Update:
    """What an update did to the files of a workspace."""

    added: list[str] = field(default_factory=list)
    refreshed: list[str] = field(default_factory=list)
    carried: dict[str, Path] = field(default_factory=dict)
    """Notebooks whose new edition has been given the learner's work, and where each old one is kept."""
    kept: list[str] = field(default_factory=list)
    """Files that have a newer original, but hold work that cannot be carried over."""
    restored: list[str] = field(default_factory=list)
    """Exercises whose answer had been lost, and is back in its notebook."""


def _manifest(state: Path) -> Record:
    """Return the `Record` for `manifest.json` in this state folder."""
    return Record(state / "manifest.json", 1, lambda content: isinstance(content.get("files"), dict))


class _HandedOut:
    """Each file as the learner got it: a digest of its bytes, and of each cell. The caller holds the lock."""

    def __init__(self, state: Path) -> None:
        """Read the records of which files and cells were handed out to this workspace."""

        def has_editions(content: dict[str, Any]) -> bool:
            return isinstance(files := content.get("files"), dict) and all(
                type(each) is dict for each in files.values()
            )

        self._manifest = _manifest(state)
        self._cells = Record(state / "cells.json", 1, has_editions)
        self.digests: dict[str, str] = self._manifest.read().get("files", {})
        self.editions: dict[str, notebooks.Edition] = first_edition() | self._cells.read().get("files", {})

    def holds_work(self, name: str, content: bytes, latest: bytes) -> bool:
        """Say whether a file's content has anything in it that the learner wrote."""
        if content == latest or digest(content) == self.digests.get(name):
            return False
        mine, new = notebooks.decode(content), notebooks.decode(latest)
        return not (mine and new) or bool(
            notebooks.written(mine, [self.editions.get(name, {}), notebooks.edition_of(new)])
        )

    def is_outdated(self, name: str, latest: bytes) -> bool:
        """Return whether the course's `latest` version of a file differs from the one that was handed out."""
        if new := notebooks.decode(latest):
            return self.editions.get(name) != notebooks.edition_of(new)
        return self.digests.get(name) != digest(latest)

    def note(self, name: str, latest: bytes) -> None:
        """Record that the learner has been given this edition of a file."""
        self.digests[name] = digest(latest)
        if new := notebooks.decode(latest):
            self.editions[name] = notebooks.edition_of(new)

    def save(self) -> None:
        """Store the records of what was handed out, if they have changed."""
        for record, files in (self._manifest, self.digests), (self._cells, self.editions):
            if record.read().get("files") != files:
                record.write({"files": files})


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def around(cls, folder: Path) -> Self | None:
        """Return the workspace that holds `folder`, if one does."""
        return next((cls(each) for each in [folder, *folder.parents] if (each / STATE).is_dir()), None)

    @property
    def state(self) -> Path:
        """The folder that holds the workspace's records."""
        return self.root / STATE

    def packs(self) -> tuple[Pack, ...]:
        """Return the packs that have been added to this workspace."""
        return packs_in(self.state / PACKS)

    def originals(self, *, with_lessons: bool = False) -> Originals:
        """Return the course's files that belong in this workspace.

        With a pack, it has only the lessons that the pack names, unless it was ever given the whole course.
        """
        packs = self.packs()
        whole = with_lessons or not packs or FIRST_LESSON in _manifest(self.state).peek().get("files", {})
        return Originals.of(course_root(), packs, None if whole else [name for each in packs for name in each.lessons])

    def update(
        self, *, in_use: bool = False, packs: Mapping[str, bytes] | None = None, with_lessons: bool = False
    ) -> Update:
        """Bring every file up to date, with the learner's work in it. `packs` are zips to keep, by their names.

        While the workspace is `in_use`, only add what is missing: an open tab may hold more than its file does.
        """
        if self.root.resolve() == course_root():
            raise UsageError(f"{self.root} holds the original course. Name another folder, such as my-course.")
        if self.root.exists() and not self.root.is_dir():
            raise UsageError(f"{self.root} is a file. Name a folder for your copy of the course.")
        self.state.mkdir(parents=True, exist_ok=True)
        update, lost = Update(), LostAnswers(self.state)
        with locked(self.state):
            for name, content in (packs or {}).items():
                write_whole(self.state / PACKS / f"{name}.zip", content)
            given, originals = _HandedOut(self.state), self.originals(with_lessons=with_lessons)
            editions = dict(given.editions)
            names = [name for name in originals.files if not (in_use and (self.root / name).exists())]
            repaired = [name for name in names if self._update_file(name, originals, given, lost, update)]
            given.save()
            lost.settle(repaired, seen=names)
        if (stop := place.read(self.state)) and stop.notebook in (*update.refreshed, *update.carried):
            lesson = parts.parts_beside(stop.notebook, originals)
            place.note(self.state, parts.followed(stop, editions.get(stop.notebook, {}), lesson))
        return update

    def _update_file(
        self, name: str, originals: Originals, given: _HandedOut, lost: LostAnswers, update: Update
    ) -> bool:
        """Bring one file up to date. Return whether an answer was put back into it."""
        copy, latest = self.root / name, originals.handout(name)
        on_disk = copy.read_bytes() if copy.exists() else None
        content, restored = self.with_lost_answers(name, latest, lost)
        update.restored += restored
        if on_disk is None:
            update.added.append(name)
        elif not given.holds_work(name, content, latest):
            # One that was only opened or run keeps its outputs, until there is something new to read.
            if content != latest and (given.is_outdated(name, latest) or digest(content) == given.digests.get(name)):
                content = latest
                update.refreshed.append(name)
        elif given.is_outdated(name, latest):
            mine, new = notebooks.decode(content), notebooks.decode(latest)
            if not (mine and new):
                update.kept.append(name)
                return False
            merged = notebooks.carry(
                self._carry_to_new_parts(name, mine, originals, given, update), given.editions.get(name, {}), new
            )
            if notebooks.texts(merged) != notebooks.texts(mine):  # If equal, a killed run has already carried it.
                update.carried[name] = keep_copy(copy, "old", content)
                content = notebooks.encode(merged)
        if content != on_disk:
            write_whole(copy, content)
        given.note(name, latest)
        return bool(restored)

    def _carry_to_new_parts(
        self, name: str, mine: notebooks.Notebook, originals: Originals, given: _HandedOut, update: Update
    ) -> notebooks.Notebook:
        """Carry what the learner wrote into any new part of this lesson that now has its cell. Return the rest."""
        if len(lesson := parts.parts_beside(name, originals)) < 2:
            return mine
        divided = parts.divide(mine, lesson, [each for each in lesson if not (self.root / each).exists()])
        for part in divided.keys() - {name}:
            merged = notebooks.carry(divided[part], given.editions.get(name, {}), lesson[part])
            write_whole(self.root / part, notebooks.encode(merged))
            given.note(part, originals.handout(part))
            update.added.append(part)
        return divided[name]

    def with_lost_answers(self, name: str, latest: bytes, lost: LostAnswers) -> tuple[bytes, list[str]]:
        """Return the learner's file, or else a fresh one, with any answers that it has lost. Also return their ids."""
        copy = self.root / name
        content, saved_at = (copy.read_bytes(), copy.stat().st_mtime) if copy.exists() else (latest, 0)
        return lost.put_back(name, content, saved_at, latest)

    def remember(self, names: Iterable[str]) -> None:
        """Add these files to the history as they are now, because an editor other than ours may have changed them."""
        with locked(self.state):
            given = _HandedOut(self.state)
            for name in (name for name in names if (self.root / name).is_file()):
                content = (self.root / name).read_bytes()
                if digest(content) != given.digests.get(name):
                    history.keep(self.state, name, content)

    def damaged(self) -> dict[str, str]:
        """Find the notebooks that cannot be opened. Return what to tell the learner about each, by its name."""
        ours = self.originals().files
        found = [name for name in sorted({*ours, *history.names(self.state)}) if name.endswith(".ipynb")]
        return {
            name: advice_on(self.state, name, has_original=name in ours)
            for name in found
            if (self.root / name).is_file() and not notebooks.decode((self.root / name).read_bytes())
        }

    def find(self, typed: str, others: Collection[str] = ()) -> str:
        """Return the name of the course's file that the learner means, or of one of these `others`.

        A file that is there means itself, and anything else is a name.
        """
        path, originals = Path(typed), self.originals()
        if not path.is_file():
            return next((name for name in others if name in (typed, f"{typed}.ipynb")), None) or originals.find(typed)
        for name in *originals.files, *others:
            if (self.root / name).resolve() == path.resolve():
                return name
        lacks = "no original and no history" if others else "no original"
        raise UsageError(f"{typed} is not one of the course's notebooks in {self.root}, so it has {lacks}.")

    def reset(self, notebook: str) -> tuple[str, list[Path]]:
        """Replace one notebook with a fresh copy. Return its name, and the files that now hold the learner's work."""
        name, lost = self.find(notebook), LostAnswers(self.state)
        copy, latest = self.root / name, self.originals().handout(name)
        with locked(self.state):
            given, kept, damaged = _HandedOut(self.state), [], []
            content, _ = self.with_lost_answers(name, latest, lost)
            if notebooks.decode(latest) and not notebooks.decode(content):
                damaged.append(content)
                good = history.last_good(self.state, name)
                content, _ = lost.put_back(name, good.read() if good else latest, good.at if good else 0, latest)
            if given.holds_work(name, content, latest):
                kept.append(keep_copy(copy, "old", content))
                history.keep(self.state, name, content, Reason.SET_ASIDE)
            kept += [keep_copy(copy, "old", each) for each in damaged]
            write_whole(copy, latest)
            given.note(name, latest)
            given.save()
            lost.settle([name])
        return name, kept

    def restore(self, name: str, version: Version) -> Version | Path | None:
        """Replace a file with an earlier version. Return what now holds the text that was there, if there was any."""
        copy, originals, lost = self.root / name, self.originals(), LostAnswers(self.state)
        latest = originals.handout(name) if name in originals.files else b""
        with locked(self.state):
            content = version.read()
            if history.texts_of(name, content) is None:
                raise UsageError(f"Version {version.number} of {name} is damaged. Choose another.")
            present = self.with_lost_answers(name, latest, lost)[0] if copy.exists() else None
            kept: Version | Path | None = None
            if present is not None:
                kept = history.keep(self.state, name, present, Reason.SET_ASIDE) or keep_copy(copy, "damaged")
            if not isinstance(kept, Version):  # This is a repair, so the learner also wants what passed later.
                content, _ = lost.put_back(name, content, version.at, latest)
            write_whole(copy, content)
            history.keep(self.state, name, content)
            lost.settle([name])
        return kept
