"""One input, sorted into each submitter's files by the names that folders and course sites give them."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

from retrylab.errors import UsageError
from retrylab.grading.cells import Unreadable
from retrylab.grading.intake import canvas, gradescope, moodle, uploads
from retrylab.grading.intake.canvas import Known
from retrylab.grading.intake.submitters import File, Site, Submitter
from retrylab.grading.intake.uploads import Upload
from retrylab.storage import digest
from retrylab.workspace.originals import FOLDERS

_WORK = re.compile(r"(?!readme\.|index\.html).*\.(ipynb.*|zip|pdf|html|py|docx)", re.IGNORECASE)
_COPY = r"(?:[-_ ]*\(?\d{1,2}\)?| - Copy| copy)*"
_WRAPPER = re.compile(rf"(?i)(.*[\W_\d])?(submissions|hand-?ins)([\W_\d].*)?|(submission|hand-?in){_COPY}")
_OUR_NAMES = re.compile(rf"(?i)(hand-?in|my-course|exercises){_COPY}")
_REPORT = re.compile(r"\.grading|feedback|earlier-\d+|(index|grades|canvas|moodle|overrides)\b.*\.(html|csv|json|zip)")


@dataclass
class Download:
    """The files of one input, by submitter."""

    files: dict[Submitter, list[File]] = field(default_factory=dict)
    loose_modules: list[File] = field(default_factory=list)
    """Python files in a flat folder, which are beside every notebook there."""
    notes: list[str] = field(default_factory=list)

    def add(self, owner: Submitter, file: File) -> None:
        """Add a file to its owner's files. A folder adds only the owner."""
        files = self.files.setdefault(owner, [])
        if file.upload.load:
            files.append(file)


def collect(path: Path, out: Path, known: Known, *, one_student: bool = False) -> Download:
    """List the files in a folder, a zip or a single notebook, and sort them by submitter."""
    download = Download()
    found = _without_reports(_listing(path), path, out, download)
    found = _unwrap(found, path.stem, known)
    tops = {upload.parts[0] for upload in found if _tells_the_layout(upload, known)}
    is_zipped_by_hand = re.fullmatch(rf"hand-in{_COPY}\.zip", path.name) and tops & {
        f"{name}.ipynb" for name in known.notebooks
    }
    is_a_workspace = tops >= {"exercises", "notebooks"}
    if one_student or is_zipped_by_hand or tops == {"exercises"} or is_a_workspace:
        own = Submitter(path.resolve().stem, found_in=str(path.resolve().parent))
        download.files[own] = [File(each, each.path) for each in found if each.load]
    else:
        _sort_by_owner(list(_with_downloads_opened(found, known)), download, known, str(path.resolve()))
    if not download.files:
        raise UsageError(f"There is no notebook in {path}.")
    if not one_student:
        download.files = {_unless_unnamed(who, files, path, known): files for who, files in download.files.items()}
    return download


def _unless_unnamed(submitter: Submitter, files: list[File], path: Path, known: Known) -> Submitter:
    """Return the submitter, or an unnamed one if its id is a name that any student's file has, such as `hand-in`.

    Such a hand-in is known by its place and its content, because the next one may well be saved under the same name.
    """
    is_ours = _OUR_NAMES.fullmatch(submitter.id) or not _without_notebook_names(submitter.id, known)
    if submitter.site is not Site.FOLDER or not is_ours:
        return submitter
    parts = [bytes(path.resolve())]
    for file in files:
        with suppress(Unreadable):
            parts.append(file.upload.path.encode() + digest(file.upload.read()).encode())
    return Submitter(f"unnamed-{digest(b' '.join(parts))[:6]}", site=Site.UNNAMED)


def _tells_the_layout(upload: Upload, known: Known) -> bool:
    """Say whether an upload helps to tell how the input is laid out.

    A README, or any other file at the top that cannot be work, says nothing about who owns the rest.
    """
    top = upload.parts[0]
    return bool(upload.parts[1:] or not upload.load or _WORK.fullmatch(top) or _is_from_a_site(top, known))


def _listing(path: Path) -> list[Upload]:
    """List the uploads in a folder, a zip or a single file."""
    if path.is_dir():
        return uploads.in_folder(path.resolve())
    if not path.is_file():
        raise UsageError(f"There is no folder, zip or notebook at {path}.")
    if path.suffix.lower() == ".zip":
        return uploads.in_zip(path, lambda why: UsageError(f"Cannot use {path}: {why}."))
    if not _WORK.fullmatch(path.name):
        raise UsageError(f"{path} is not a folder, a .zip or an .ipynb file.")
    if path.stat().st_size > uploads.MAX_FILE:
        raise UsageError(f"{path} is larger than the limit of {uploads.MAX_FILE // 10**6} MB.")
    return [replace(uploads.of_file(path.resolve()), parts=uploads.of_file(path).parts)]


def _without_reports(found: list[Upload], path: Path, out: Path, download: Download) -> list[Upload]:
    """Return the uploads without the reports of any grades folder among them.

    Any work in such a folder stays, because it may be a student's folder too.
    """
    paths = {each.parts for each in found}
    folders = {parts[: parts.index(".grading")] for parts in paths if ".grading" in parts}
    folders |= {parts[:-1] for parts in paths if parts[-1] == "grades.json" and (*parts[:-1], "index.html") in paths}
    own = uploads.parts_of(out.resolve(), path.resolve()) if out.resolve().is_relative_to(path.resolve()) else None
    for folder in sorted(folders | ({own} if own else set())):
        inside = [each for each in found if each.parts[: len(folder)] == folder]
        files = [each for each in inside if each.load and each.parts != folder]
        work = [each for each in files if not _REPORT.fullmatch(each.parts[len(folder)])]
        if folder not in folders and any(_WORK.fullmatch(each.parts[-1]) for each in files):
            raise UsageError(f"{out} holds hand-ins. The grades need a folder of their own: give --out another name.")
        if not any(_WORK.fullmatch(each.parts[-1]) for each in work):
            work = []
        found = sorted({*found}.difference(inside).union(work), key=lambda upload: upload.parts)
        if files and folder != own:
            download.notes.append(f"Ignored the reports in {'/'.join(folder) or path.name}, which is a grades folder.")
    return found


def _is_from_a_site(name: str, known: Known) -> bool:
    """Return whether a name in a download has the form that Moodle, Canvas or Gradescope gives."""
    return bool(moodle.read_name(name) or canvas.read_name(name, Known(known.notebooks))) or name == gradescope.METADATA


def _unwrap(found: list[Upload], name: str, known: Known) -> list[Upload]:
    """Return the uploads without any outer folder that only wraps the class.

    Zipping a folder adds such a wrapper. A folder stays if it is the only student's own.
    """
    strays: list[Upload] = []
    while top := _only_folder(found, known):
        inner = [replace(each, parts=each.parts[1:]) for each in found if each.parts[0] == top and each.parts[1:]]
        folders = {upload.parts[0] for upload in inner if upload.parts[1:]} - set(FOLDERS)
        from_a_site = any(_is_from_a_site(each.parts[0], known) for each in inner)
        is_a_class = len(folders) > 1 or from_a_site or _WRAPPER.fullmatch(top)
        if not inner or not (is_a_class or (top == name and _names_its_students(inner, known))):
            break
        strays += [each for each in found if each.parts[0] != top]
        found = inner
    return found + strays


def _only_folder(found: list[Upload], known: Known) -> str | None:
    """Return the name of the only entry at the top, or None. Documents beside `submissions/` are not counted."""
    tops = {each.parts[0] for each in found if _tells_the_layout(each, known)}
    if any(map(_WRAPPER.fullmatch, tops)):
        tops = {
            top for top in tops if _is_from_a_site(top, known) or not top.lower().endswith((".pdf", ".docx", ".html"))
        }
    return next((top for top in tops if len(tops) == 1 and not moodle.read_name(top)), None)


def _names_its_students(inner: list[Upload], known: Known) -> bool:
    """Say whether the entries in a folder are named after students, and not after notebooks.

    For example, `lab4.zip` may hold `lab4/ana.ipynb`, while `ana.zip` may hold `ana/04_backoff.ipynb`.
    """
    tops = {_stem(each.parts[0]) for each in inner if _tells_the_layout(each, known)}
    return any(_without_notebook_names(top, known) and top not in FOLDERS for top in tops)


def _with_downloads_opened(found: list[Upload], known: Known) -> Iterator[Upload]:
    """Yield the uploads, with any course site's download among them replaced by its contents.

    Such a zip or folder is not one student's hand-in.
    """
    folders: dict[str, list[Upload]] = {}
    for upload in found:
        folders.setdefault(upload.parts[0], []).append(upload)
    for top, entries in folders.items():
        inner = [replace(each, parts=each.parts[1:]) for each in entries if each.parts[1:]]
        if not inner and top.lower().endswith(".zip") and not _is_from_a_site(top, known):
            with suppress(Unreadable):
                inner = uploads.in_zip(io.BytesIO(entries[0].read()), Unreadable)
        names = {each.parts[0] for each in inner if _tells_the_layout(each, known)}
        read = canvas.read_names(names, by_shape := Known(known.notebooks))
        owners = {entry.submitter for entry in read.values() if not entry.submitter.name.isdigit()}
        is_canvas = len(owners) > (0 if _WRAPPER.fullmatch(top) else 1)
        is_canvas = is_canvas and all(canvas.read_name(name, by_shape) for name in names)
        is_a_download = names and not _is_from_a_site(top, known) and (is_canvas or all(map(moodle.read_name, names)))
        yield from inner if is_a_download else entries


def _sort_by_owner(found: list[Upload], download: Download, known: Known, source: str) -> None:
    """Add each upload to its owners' files in `download`."""
    flat = {each.path: each for each in found if each.load and not each.parts[1:]}
    entries = canvas.read_names(flat, known)
    exported = gradescope.read_metadata(flat[gradescope.METADATA]) if gradescope.METADATA in flat else {}
    download.files = {submitter: [] for submitters in exported.values() for submitter in submitters}
    for upload in found:
        top, within = upload.parts[0], "/".join(upload.parts[1:])
        if named := moodle.read_name(top):
            owners, file = [named[0]], File(upload, within or named[1])
        elif exported.get(top):
            owners, file = exported[top], File(upload, within, gradescope.number_of(top))
        elif within or not upload.load:
            owners, file = [Submitter(top)], File(upload, within)
        elif entry := entries.get(top):
            owners, file = [entry.submitter], File(upload, entry.file, entry.attachment, entry.late)
        elif _WORK.fullmatch(top):
            owners, file = [_owner_of(top, source, known)], File(upload, top)
            if top.endswith(".py"):
                download.loose_modules.append(file)
        elif top == gradescope.METADATA:
            continue
        else:
            download.notes.append(f"Ignored, as nobody's: {top}")
            continue
        for owner in owners:
            download.add(owner, file)
    _drop_test_student(download, known)


def _drop_test_student(download: Download, known: Known) -> None:
    """Remove the hand-in of Canvas's test student from a download, unless its id is a known one."""
    for each in list(download.files):
        if (each.site, each.name) == (Site.CANVAS, canvas.TEST_STUDENT) and each.id not in known.ids:
            download.notes.append(f"Ignored the hand-in of Canvas's test student, {each.id}.")
            del download.files[each]


def _stem(file: str) -> str:
    """Return a file's name without its extension, and without anything that was added after `.ipynb`."""
    return PurePath(re.sub(r"(?i)(\.ipynb).+", r"\1", file)).stem


def _without_notebook_names(stem: str, known: Known) -> str:
    """Take out a notebook's name where it stands as a whole word, with any number that marks a copy."""
    names = "|".join(map(re.escape, sorted(known.notebooks, key=len, reverse=True)))
    start = r"(?:^|[-_. ]+|(?<=[^\W\d])(?=\d))"  # The last is for `ana04_backoff`.
    return re.sub(rf"{start}(?:{names})(?![^\W_])(?: ?\(\d+\))?", "", stem).strip("-_. ")


def _owner_of(file: str, source: str, known: Known) -> Submitter:
    """Return the submitter that a loose file is named after.

    `ana_04_backoff.ipynb` and `ana_05_stampede.ipynb` belong to the same student.
    """
    rest = _without_notebook_names(stem := _stem(file), known)
    if re.search(r"[^\W\d]|\d{3}", rest):
        return Submitter(rest)
    return Submitter(stem, found_in=source if rest != stem else "")
