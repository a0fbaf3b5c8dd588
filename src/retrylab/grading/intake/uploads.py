"""The files in a folder or a zip, as one list. Nothing is ever unpacked to disk."""

import io
import os
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from retrylab.errors import UsageError
from retrylab.grading.cells import TooLarge, Unreadable

MAX_FILE = 200_000_000
MAX_FILES = 100_000
_MAX_DEPTH = 10
MAX_UNPACKED = 20_000_000_000
_NEVER_WORK = re.compile(
    r"__MACOSX|__pycache__|node_modules|site-packages|\.(ipynb_checkpoints|git|retrylab|virtual_documents|Trash.*)"
)
_ONLY_NOTEBOOKS = re.compile(r"venv|\.(?!grading$).*")
_LITTER = re.compile(r"\._.*|\.~.*|~\$.*|#.*#|Thumbs\.db|desktop\.ini")
_DATE = "{:04}-{:02}-{:02} {:02}:{:02}:{:02}"
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError)


@dataclass(frozen=True)
class Upload:
    """A file or a folder in an input. A file's content is read on demand."""

    parts: tuple[str, ...]
    size: int = 0
    load: Callable[[], bytes] | None = None
    """The function that reads the file, or None for a folder."""
    date: str = ""
    """When an entry of a zip was last changed, as text that sorts.

    A file on the disk has none, because its date may only show when it was copied.
    """

    @property
    def path(self) -> str:
        """The file's path inside the download, with `/` between its parts."""
        return "/".join(self.parts)

    def read(self) -> bytes:
        """Return the file's bytes, or raise `TooLarge` if it is past the limit."""
        if self.size > MAX_FILE:
            raise TooLarge(f"it is larger than the limit of {MAX_FILE // 10**6} MB")
        return self.load() if self.load else b""


def _tidy(name: str) -> str:
    """Return a file's name as normalised Unicode.

    This is needed because macOS stores accents apart from their letters, and Linux allows names that are not text.
    """
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="replace"))


def _read_file(path: Path) -> bytes:
    """Return the bytes of a plain file. Raise `Unreadable` for a link, a device or a file that cannot be read."""
    if path.is_symlink() or not path.is_file():  # It could lead to another student's work.
        raise Unreadable("it is a link or a device, and not a plain file")
    try:
        return path.read_bytes()
    except OSError as error:
        raise Unreadable(f"it cannot be read: {error.strerror}") from None


def of_file(path: Path, *folders: str) -> Upload:
    """Return the upload for a file on the disk, placed under these `folders`."""
    return Upload((*folders, _tidy(path.name)), path.lstat().st_size, partial(_read_file, path))


def parts_of(path: Path, root: Path) -> tuple[str, ...]:
    """Return the tidied names of the folders and the file on the way from `root` to `path`."""
    return tuple(map(_tidy, path.relative_to(root).parts))


def _is_litter(parts: tuple[str, ...], *, folder: bool = False) -> bool:
    """Say whether a path is a cache, a tool's folder or a temporary file, and so is not work.

    An odd name alone is not enough, because a student's folder may have any name.
    """
    if any(map(_NEVER_WORK.fullmatch, parts)) or (not folder and _LITTER.fullmatch(parts[-1])):
        return True
    return any(map(_ONLY_NOTEBOOKS.fullmatch, parts)) and (folder or not parts[-1].lower().endswith(".ipynb"))


def in_folder(root: Path) -> list[Upload]:
    """List everything under `root`, except caches and temporary files."""
    found: list[Upload] = []
    waiting = [root]
    while waiting:  # `os.walk` would run out of stack on a deep tree.
        place = waiting.pop()
        here = parts_of(place, root)
        try:
            with os.scandir(place) as entries:
                listed = [(Path(each), each.is_dir(), each.is_symlink()) for each in entries]
            files = [of_file(path, *here) for path, is_folder, _ in listed if not is_folder]
        except OSError:
            if place == root:
                raise
            listed, files = [], [Upload((*here, "notebooks.ipynb"), 0, _closed_folder)]
        for path, is_link in ((path, is_link) for path, is_folder, is_link in listed if is_folder):
            parts = (*here, _tidy(path.name))
            if not _is_litter(parts, folder=True):
                found += _folder_uploads(parts, is_link=is_link)
            if not (is_link or _NEVER_WORK.fullmatch(path.name)):
                waiting.append(path)
        found += [each for each in files if not _is_litter(each.parts)]
        if len(found) > MAX_FILES:
            raise UsageError(f"{root} holds more than the limit of {MAX_FILES:,} files.")
    return sorted(found, key=lambda upload: upload.parts)


def _folder_uploads(parts: tuple[str, ...], *, is_link: bool) -> list[Upload]:
    """Return the upload for a folder. A link also gets an unreadable notebook, so that it is reported."""
    if is_link:
        return [Upload(parts), Upload((*parts, "notebooks.ipynb"), 0, _closed_folder)]
    return [Upload(parts)]


def _closed_folder() -> bytes:
    """Raise the error for a folder that cannot be listed. It is the `load` of the upload that stands for it."""
    raise Unreadable("its folder is a link, or you may not open it")


def in_zip(file: Path | io.BytesIO, refusal: Callable[[str], UsageError]) -> list[Upload]:
    """List everything in a zip, except caches and temporary files.

    Any fault in the zip, now or when an entry is read, raises the error that `refusal` makes.
    """
    try:
        archive = zipfile.ZipFile(file)
    except _ZIP_ERRORS as error:
        raise refusal(f"it is not a whole zip file ({error})") from None

    def load(entry: zipfile.ZipInfo) -> bytes:
        if entry.flag_bits & 1:
            raise refusal("it needs a password")
        try:
            with archive.open(entry) as content:
                return content.read(MAX_FILE + 1)  # Its stated size may be a lie.
        except _ZIP_ERRORS as error:
            raise refusal(f"it is damaged at {entry.filename!r} ({error})") from None

    entries = archive.infolist()
    if len(entries) > MAX_FILES or sum(entry.file_size for entry in entries) > MAX_UNPACKED:
        raise refusal(f"it unpacks to more than the limit of {MAX_FILES:,} files or {MAX_UNPACKED // 10**9} GB")
    return sorted(_entries(entries, load, refusal), key=lambda upload: upload.parts)


def _entries(
    entries: list[zipfile.ZipInfo], load: Callable[[zipfile.ZipInfo], bytes], refusal: Callable[[str], UsageError]
) -> Iterator[Upload]:
    """Yield the uploads for a zip's entries, and refuse any entry that points outside it."""
    for entry in entries:
        name = entry.filename
        if not entry.flag_bits & 0x800:  # macOS and Info-ZIP write UTF-8 names, and leave out the flag that says so.
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        name = _tidy(name).replace("\\", "/")
        parts = tuple(part for part in name.split("/") if part not in ("", "."))
        if ".." in parts or re.match(r"/|[A-Za-z]:/", name):
            raise refusal(f"its entry {name!r} points outside the folder")
        if parts and not name.endswith("/") and not _is_litter(parts):
            yield Upload(parts, entry.file_size, partial(load, entry), _DATE.format(*entry.date_time))
            continue
        folder = (parts if name.endswith("/") else parts[:-1])[:_MAX_DEPTH]
        while folder and _is_litter(folder, folder=True):
            folder = folder[:-1]
        if folder:  # A student who handed in only litter is still a student.
            yield Upload(folder)
