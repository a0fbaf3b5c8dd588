"""Writing files so that a kill cannot leave half of one, and JSON records that survive damage."""

import errno
import hashlib
import itertools
import json
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from retrylab.errors import UsageError


def locked(state: Path) -> FileLock:
    """Return a workspace's lock. Hold it around every change, because several notebooks may be open at once."""
    return FileLock(state / "lock")


def digest(content: bytes) -> str:
    """Return the SHA-256 hash of these bytes, as hexadecimal digits."""
    return hashlib.sha256(content).hexdigest()


def explain(error: OSError) -> str:
    """Say why a file could not be read or written and, where we know, what to do about it."""
    where = f" ({error.filename})" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk is full{where}. Delete some files that you do not need, and try again."
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return f"{error.strerror}{where}. Check the permissions of that file and its folder, and try again."
    return f"{error.strerror or error}{where}."


def write_whole(path: Path, content: bytes, *, like: Path | None = None) -> None:
    """Replace a file in one step, through any link to it. It keeps its mode, or takes that of `like`.

    The caller holds the lock, so one temporary name is enough.
    """
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    aside, model = path.with_name(f".{path.name}.tmp"), like or path
    aside.unlink(missing_ok=True)
    try:
        with open(aside, "xb", opener=partial(os.open, mode=0o600 if model.exists() else 0o666)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        with suppress(OSError):  # On a full disk, half a file would hold space that the learner needs.
            aside.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from None
    if model.exists():
        shutil.copymode(model, aside)
    aside.replace(path)


def keep_copy(path: Path, label: str, content: bytes | None = None) -> Path:
    """Keep a file, or this version of it, under a name such as `progress.damaged-1.json`. No version is kept twice."""
    content = path.read_bytes() if content is None else content
    for number in itertools.count(1):
        copy = path.with_stem(f"{path.stem}.{label}-{number}")
        if not os.path.lexists(copy):
            write_whole(copy, content, like=path)
        if copy.is_file() and copy.read_bytes() == content:
            break
    return copy


@dataclass(frozen=True)
class Record:
    """A JSON file with a format number and a spare copy. The caller holds the lock."""

    path: Path
    format: int
    is_valid: Callable[[dict[str, Any]], bool]

    @property
    def _spare(self) -> Path:
        """The path of the record's second copy, which is read if the first is damaged."""
        return self.path.with_stem(f"{self.path.stem}.spare")

    def read(self) -> dict[str, Any]:
        """Return the content, which may be empty. A damaged or lost file is reported, and restored from the spare."""
        if (content := self._parse(self.path)) is not None or not (self.path.exists() or self._spare.exists()):
            return content or {}
        spare = self._parse(self._spare)
        fault = "damaged" if self.path.exists() else "missing"
        damaged = [path for path in (self.path, self._spare) if path.exists() and self._parse(path) is None]
        kept = [keep_copy(path, "damaged").name for path in damaged]
        if spare is None:
            for path in damaged:
                path.unlink()
        else:
            self.write(spare)
        print(
            f"{self.path.parent.name}/{self.path.name} was {fault}, and has been "
            f"{'started afresh' if spare is None else f'restored from {self._spare.name}'}.",
            *(f"The damaged file is kept as {name}." for name in kept[:1]),
            file=sys.stderr,
        )
        return spare or {}

    def peek(self) -> dict[str, Any]:
        """Return the content as `read` does, for a caller who holds no lock, in a folder that may be read-only."""
        if (content := self._parse(self.path)) is not None or not (self.path.exists() or self._spare.exists()):
            return content or {}
        try:
            with locked(self.path.parent):
                return self.read()
        except OSError as error:
            spare = self._parse(self._spare)
            using = "Its spare copy is used." if spare else "It has no spare copy to use."
            print(f"{self.path.name} cannot be read, or repaired ({error.strerror}). {using}", file=sys.stderr)
            return spare or {}

    def write(self, content: dict[str, Any]) -> None:
        """Store the content and its format number, in the spare copy and then in the record's own file."""
        text = json.dumps(content | {"format": self.format}, indent=2, sort_keys=True) + "\n"
        for path in self._spare, self.path:
            write_whole(path, text.encode(), like=self.path)

    def _parse(self, path: Path) -> dict[str, Any] | None:
        """Return a file's content, or None if it is missing or damaged. A newer format is an error."""
        try:
            content = json.loads(path.read_bytes())
        except (FileNotFoundError, ValueError, RecursionError):
            return None
        if not isinstance(content, dict) or not isinstance(content.get("format"), int):
            return None
        if content["format"] > self.format:
            raise UsageError(
                f"{path.name} is in format {content['format']}, from a newer retrylab. Upgrade retrylab to use it."
            )
        return content if self.is_valid(content) else None
