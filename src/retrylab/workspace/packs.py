"""The files of a pack: an instructor's own exercises. Nothing in them is run here. See docs/authoring.md."""

import io
import re
import tomllib
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from retrylab.errors import UsageError

SETTINGS = "retrylab.toml"
FORMAT = 1
MAX_BYTES = 50_000_000
PUBLIC = ("checks/*.py", "exercises/*.ipynb", "notebooks/*.ipynb")
_PATTERNS = (SETTINGS, *PUBLIC, "solutions/*.ipynb", "private/*.py", "answers/*.py")
_KINDS = {"format": int, "name": str, "lessons": list, "hidden": list, "points": dict}


@dataclass(frozen=True, eq=False)
class Pack:
    source: Path
    files: Mapping[str, bytes]
    name: str
    lessons: tuple[str, ...]
    """The built-in notebooks that go with it."""
    points: Mapping[str, int]
    """The points of the built-in exercises that are worth something else here."""
    hidden: tuple[str, ...]
    """In a learner's copy: the exercises whose hidden cases were left out."""

    def under(self, folder: str) -> dict[str, str]:
        """Return the names of the files in one of its folders, by their stems."""
        return {path.stem: str(path) for path in map(PurePosixPath, self.files) if path.parent.name == folder}

    def error(self, file: str, line: int | str | None, text: str) -> UsageError:
        """Return an error about a line of one of its files. `line` can also be a place in a notebook."""
        return _error(self.source, file, line, text)

    def setting_error(self, word: str, text: str) -> UsageError:
        """Return an error about the line of its settings that has `word` in it."""
        return self.error(SETTINGS, _line_of(word, self.files[SETTINGS]), text)


def _error(source: Path, file: str, line: int | str | None, text: str) -> UsageError:
    """Return a `UsageError` that names a file of a pack, and the place in it."""
    place = f", line {line}" if isinstance(line, int) else f", {line}" if line else ""
    return UsageError(f"{source / file}{place}: {text}")


def _line_of(word: str, content: bytes) -> int:
    """Return the number of the first line that has `word` outside a comment, or else 1."""
    lines = content.decode("utf-8-sig").split("\n")
    found = (at for at, line in enumerate(lines, 1) if re.search(rf"^[^#]*(?<!\w){re.escape(word)}(?!\w)", line))
    return next(found, 1)


def read_pack(source: Path) -> Pack:
    """Read a pack from its folder, or from the zip that a workspace or a bundle keeps it in."""
    files = _zipped_files(source) if source.is_file() and source.suffix == ".zip" else _loose_files(source)
    if SETTINGS not in files:
        raise UsageError(f"{source} is not a pack: there is no {SETTINGS} in it. `retrylab author new` makes one.")
    settings = _settings(source, files[SETTINGS])
    lessons, hidden = (tuple(map(str, settings.get(key, ()))) for key in ("lessons", "hidden"))
    return Pack(source, files, settings["name"], lessons, settings.get("points", {}), hidden)


def packs_in(folder: Path) -> tuple[Pack, ...]:
    """Read each zipped pack in a folder."""
    return tuple(map(read_pack, sorted(folder.glob("[!.]*.zip"))))


def zipped(files: Mapping[str, bytes]) -> bytes:
    """Return these files as the bytes of a zip. The same files always give the same bytes."""
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return content.getvalue()


def _loose_files(folder: Path) -> dict[str, bytes]:
    """Read a pack's files from its folder, and return their bytes by name."""
    paths = [path for pattern in _PATTERNS for path in sorted(folder.glob(pattern)) if not path.name.startswith(".")]
    _limit(folder, sum(path.stat().st_size for path in paths))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _zipped_files(source: Path) -> dict[str, bytes]:
    """Read a pack's files from its zip, and return their bytes by name."""
    try:
        with zipfile.ZipFile(source) as archive:
            _limit(source, sum(entry.file_size for entry in archive.infolist()))
            names = [name for name in archive.namelist() if re.fullmatch(r"(\w+/)?[^./][^/]*", name)]
            return {name: archive.read(name) for name in names}
    except zipfile.BadZipFile:
        raise UsageError(f"{source} is damaged. Delete it, and get the pack again as you first did.") from None


def _limit(source: Path, size: int) -> None:
    """Raise an error if a pack is too large."""
    if size > MAX_BYTES:
        raise UsageError(f"{source} holds more than the limit of {MAX_BYTES // 10**6} MB of notebooks and code.")


def _parse_settings(source: Path, content: bytes) -> dict[str, Any]:
    """Parse a pack's `retrylab.toml`, or raise a `UsageError` that says what is wrong with it."""
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise _error(source, SETTINGS, None, "save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise _error(source, SETTINGS, None, str(error)) from None


def _settings(source: Path, content: bytes) -> dict[str, Any]:
    """Parse and check a pack's retrylab.toml."""
    settings = _parse_settings(source, content)

    def fault(word: str, text: str) -> UsageError:
        return _error(source, SETTINGS, _line_of(word, content), text)

    if settings.get("format") != FORMAT:
        raise fault("format", f"this retrylab reads packs that say `format = {FORMAT}`.")
    for key, value in settings.items():
        if key not in _KINDS:
            raise fault(key, f"there is no setting called {key!r}. There are name, lessons and [points].")
        if not isinstance(value, _KINDS[key]):
            raise fault(key, f"{key} must be a {'table' if key == 'points' else _KINDS[key].__name__}.")
    if not re.fullmatch(r"\w[\w-]{0,49}", settings.get("name", ""), re.ASCII):
        raise fault("name", 'give it a short name of letters, digits and dashes, as in: name = "midterm"')
    for key, value in settings.get("points", {}).items():
        if type(value) is not int or value < 1:
            raise fault(key, f"under [points], {key} must be a whole number from 1 up.")
    return settings
