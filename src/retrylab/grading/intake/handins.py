"""Which of a submitter's files answers which exercise notebook, going by content first and the file's name last."""

import hashlib
import io
import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, field, replace
from enum import StrEnum
from functools import cached_property

from retrylab.checks.course import Course
from retrylab.grading.cells import MAX_TEXT, Cell, TooLarge, Unreadable, bare, cells_in, read_json
from retrylab.grading.intake import canvas, uploads
from retrylab.grading.intake.submitters import File
from retrylab.grading.marks import Mark
from retrylab.grading.official import lessons, official
from retrylab.workspace.labels import label_of
from retrylab.workspace.notebooks import is_blank

MAX_VERSIONS = 5
MAX_READ = 2 * uploads.MAX_FILE
_MAX_UNUSED = 20
_MAY_BE_A_NOTEBOOK = re.compile(r"(?i)\.ipynb|\.(json|txt)$|^[^.]*$")
_SECOND_BEST = re.compile(r"(^|/)solutions/|\.old-\d+\.ipynb$|(~|\.bak|\.swp|\.tmp)$")
_NO_ANSWER = re.compile(r"(?i)\.(md|sh|json|toml|ya?ml|ini|cfg|log|lock)$|(^|/)readme[^/]*$")


@dataclass(frozen=True)
class HandIn:
    """One version of one exercise notebook, as a submitter handed it in."""

    notebook: str
    file: str
    cells: tuple[Cell, ...] = ()
    modules: dict[str, str] = field(default_factory=dict)
    """The Python files beside it that it may import. Each byte is one character, whatever their encoding."""
    name: str = ""
    number: int = 0
    late: bool = False
    source: str = ""
    """The input that brought it."""
    run: int = 0
    """The run of the grader that brought it. Only runs that brought something new are counted."""
    marks: dict[str, Mark] | None = None
    """Its marks, if the grades folder has kept only those, and not the cells."""
    is_untouched: bool = False
    """Whether nothing that could define an answer was added to the starter."""
    assignment: Sequence[str] = ()
    """The notebooks that its label names, if it has one."""
    packs: Sequence[str] = ()
    """The packs that its label names, if it has one."""
    date: str = ""
    """The date that a Moodle download gives it. Moodle does not number its uploads."""
    came_again: int = 0
    """The run in which it came back after it had been replaced, if no date says which of the two is the later."""

    @cached_property
    def digest(self) -> str:
        """A hash of the hand-in's cells and modules, which is the same for two copies of the same work."""
        return hashlib.sha256(json.dumps([*map(astuple, self.cells), self.modules]).encode()).hexdigest()


class Flaw(StrEnum):
    """The reason why a file could not be used."""

    DAMAGED = "damaged"
    TOO_LARGE = "too large"
    NOT_A_NOTEBOOK = "not a notebook"
    NOT_OURS = "not ours"
    LESSON = "lesson"
    OTHER_PACK = "other pack"


@dataclass(frozen=True)
class Unused:
    """A file that may have been meant as an answer."""

    file: str
    flaw: Flaw
    why: str
    size: int = 0
    source: str = ""
    run: int = 0
    named: Sequence[str] = ()
    """The notebooks that its name mentions."""
    packs: Sequence[str] = ()
    """The packs that its label names."""


@dataclass
class Work:
    """All that one submitter handed in."""

    hand_ins: list[HandIn] = field(default_factory=list)
    unused: list[Unused] = field(default_factory=list)

    def skip(self, file: File, flaw: Flaw, why: str) -> None:
        """Record a file as unused."""
        self.unused.append(Unused(file.upload.path, flaw, why, file.upload.size))

    def refuse(self, file: File, error: Unreadable) -> None:
        """Record a file as unused, because it could not be read."""
        self.skip(file, Flaw.TOO_LARGE if isinstance(error, TooLarge) else Flaw.DAMAGED, str(error))


def read_work(course: Course, files: Sequence[File], beside: Sequence[File] = ()) -> Work:
    """Sort one submitter's files into hand-ins and unused files. `beside` has more modules that they may import."""
    work, others, allowance = Work(), [], MAX_READ
    files = list(_opened(files, work))
    python = [each for each in (*beside, *files) if each.name.endswith(".py")]
    best = [each for each in files if not _SECOND_BEST.search(each.name)]
    has_a_notebook = any(".ipynb" in each.name.lower() for each in best)
    for file in best if has_a_notebook else files:
        name = posixpath.basename(file.name)
        if not _MAY_BE_A_NOTEBOOK.search(name):
            others.append(file)
            continue
        try:
            if file.upload.size <= uploads.MAX_FILE and (allowance := allowance - file.upload.size) < 0:
                raise TooLarge(f"the notebooks of this hand-in are past the limit of {MAX_READ // 10**6} MB in all")
            _read_notebook(course, file, python, work)
        except Unreadable as error:
            if ".ipynb" in name.lower():
                work.refuse(file, error)
            else:
                others.append(file)
    imported = {posixpath.basename(path) for each in work.hand_ins for path in each.modules}
    for file in others:
        is_support = _NO_ANSWER.search(file.name) or posixpath.basename(_module_path(file)) in imported
        if not (work.hand_ins and is_support):
            work.skip(file, Flaw.NOT_A_NOTEBOOK, "it is not a notebook")
    _keep_likeliest(work)
    work.unused = [replace(each, named=_named_in(course, each.file)) for each in work.unused]
    return work


def _named_in(course: Course, path: str) -> list[str]:
    """Return the notebooks whose name is in the path. `exam` is not found in `example`, nor `lab1` in `lab12`."""
    return [
        name for name in course.assignments if re.search(rf"(?i){re.escape(name)}(?!{_continuation_of(name)})", path)
    ]


def _continuation_of(name: str) -> str:
    """Return a pattern for a character that would make `name` part of a longer name."""
    return r"\d" if name[-1].isdigit() else "[a-z]"


def _is_untouched(cells: Sequence[Cell], starter: Sequence[Cell]) -> bool:
    """Return whether a notebook has no code of the student's own that could be an answer."""
    given = {bare(cell.source) for cell in starter}
    own = [cell.source for cell in cells if bare(cell.source) not in given and not is_blank(cell.source)]
    return not any(re.search(r"=|%%|\b(def|class|import) ", source) for source in own)


def _read_notebook(course: Course, file: File, python: Sequence[File], work: Work) -> None:
    """Add a file to `work`: as a hand-in for each notebook that it answers, or else as unused."""
    cells, label = cells_in(content := read_json(file.upload.read())), label_of(content)
    if _is_a_lesson(course, cells):
        if "notebooks" not in file.upload.parts:
            work.skip(file, Flaw.LESSON, "it is a lesson, and not its exercises")
    elif _is_from_another_pack(course, cells):
        why = "it holds exercises of a pack that the grader did not have then. With that pack, give the file again"
        work.unused.append(Unused(file.upload.path, Flaw.OTHER_PACK, why, file.upload.size, packs=label.packs))
    elif notebooks := _notebooks_of(course, cells) or _named_in(course, file.name):
        ids = course.exercises().keys()
        kept = tuple(cell for cell in cells if cell.code or _labels(cell) & ids)
        modules = _modules(file, kept, python)
        for notebook in notebooks:
            hand_in = HandIn(notebook, file.upload.path, kept, modules, file.name, file.number, file.late)
            untouched = _is_untouched(kept, official(course, "exercises", notebook))
            work.hand_ins.append(
                replace(hand_in, is_untouched=untouched, assignment=label.notebooks, packs=label.packs)
            )
    else:
        work.skip(file, Flaw.NOT_OURS, "it has none of the course's exercises in it")


def _opened(files: Sequence[File], work: Work) -> Iterator[File]:
    """Yield the files, with each zip of the student's own replaced by its contents."""
    for file in files:
        if not file.name.lower().endswith(".zip"):
            yield file
            continue
        try:
            inner = [each for each in uploads.in_zip(io.BytesIO(file.upload.read()), Unreadable) if each.load]
            if not inner:
                raise Unreadable("it is empty")
        except Unreadable as error:
            work.refuse(file, error)
            continue
        for each in inner:
            upload = replace(each, parts=file.upload.parts + each.parts)
            yield replace(file, upload=upload, name=f"{file.name}/{each.path}")


def _module_path(file: File) -> str:
    """Return a module's path, without the number that Canvas adds to a second upload."""
    return canvas.original_name_of(file.name) if file.number else file.name


def _modules(notebook: File, cells: Sequence[Cell], python: Sequence[File]) -> dict[str, str]:
    """Return, by path, the text of each nearby module that the notebook names, directly or through another module.

    A module is nearby if it is in or below the notebook's folder.
    """
    folder = notebook.name[: notebook.name.rfind("/") + 1]
    near = {
        _module_path(each).removeprefix(folder): each
        for each in sorted(python, key=lambda each: each.number)
        if each.name.startswith(folder)
    }
    found: dict[str, str] = {}
    unread = [cell.source for cell in cells] if near else []
    while unread:
        words = set(re.findall(r"\w+", unread.pop()))
        for path in [path for path in near if path.partition("/")[0].removesuffix(".py") in words]:
            upload = near.pop(path).upload
            if upload.size + sum(len(text) + 1000 for text in found.values()) > MAX_TEXT:
                raise TooLarge(f"the modules beside it hold more than the limit of {MAX_TEXT // 10**6} MB of text")
            found[path] = upload.read().decode("latin-1")
            unread.append(found[path])
    return dict(sorted(found.items()))


def _labels(cell: Cell) -> set[str]:
    """Return the two ids by which a cell can be known: its own, and nbgrader's."""
    return {cell.id, cell.grade_id}


def _is_from_another_pack(course: Course, cells: tuple[Cell, ...]) -> bool:
    """Say whether it has retrylab's checks in it, and none of them is for an exercise that we know."""
    code = "\n".join(cell.source for cell in cells if cell.code)
    has_checks = re.search(r"""(?m)^check\(["']\w+["'], """, code) and re.search(r"(?m)^from retrylab import ", code)
    return bool(has_checks) and not _notebooks_of(course, cells)


def _is_a_lesson(course: Course, cells: tuple[Cell, ...]) -> bool:
    """Say whether the cells are a lesson, going by its title.

    Names cannot tell, because a lesson defines some of the same names as its exercises.
    """
    titles = {cell.source.partition("\n")[0] for lesson in lessons(course) for cell in lesson[:1]}
    titled = any(cell.source.partition("\n")[0] in titles for cell in cells[:1] if not cell.code)
    return titled and not _notebooks_of(course, cells, by_names=False)


def _notebooks_of(course: Course, cells: tuple[Cell, ...], *, by_names: bool = True) -> list[str]:
    """Return the exercise notebooks that the cells answer, going by ids and checks, or else by the names defined."""
    code = "\n".join(cell.source for cell in cells if cell.code)
    marked = {label for cell in cells for label in _labels(cell)} | set(re.findall(r"""\bcheck\(\s*["'](\w+)""", code))
    defined = set(re.findall(r"^(?:def |class |%%writefile |(?=\w+ *=))([\w.]+)", code, re.MULTILINE))
    exercises = {notebook: course.exercises_of(notebook) for notebook in course.assignments}
    if (sure := [name for name, own in exercises.items() if any(each.id in marked for each in own)]) or not by_names:
        return sure
    return [name for name, own in exercises.items() if any((each.script or each.id) in defined for each in own)]


def _keep_likeliest(work: Work) -> None:
    """Drop from `work` any copies, any starter beside real work, and whatever is too much to run or to list."""
    kept = []
    del work.unused[_MAX_UNUSED:]
    for notebook in dict.fromkeys(each.notebook for each in work.hand_ins):
        versions = sorted((each for each in work.hand_ins if each.notebook == notebook), key=lambda each: each.number)
        versions = [each for each in versions if not each.is_untouched] or versions[-1:]
        distinct = sorted({each.digest: each for each in versions}.values(), key=lambda each: each.number)
        why = f"it is past the limit of {MAX_VERSIONS} versions of one notebook"
        work.unused += [Unused(each.file, Flaw.TOO_LARGE, why) for each in distinct[:-MAX_VERSIONS][:_MAX_UNUSED]]
        kept += distinct[-MAX_VERSIONS:]
    work.hand_ins = kept
