"""The files that a workspace is made from, and finding one by any name that a learner would call it."""

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from retrylab.errors import UsageError, unknown
from retrylab.workspace import notebooks
from retrylab.workspace.labels import Label, label_of, with_label, with_points
from retrylab.workspace.packs import Pack

FOLDERS = ("exercises", "notebooks", "solutions")
PAGES = ("docs/cheat-sheet.md", "docs/glossary.md")
FIRST_LESSON = "notebooks/00_start_here.ipynb"
PACKS = "packs"
"""The folder in which a workspace's records, or a bundle, keep their packs."""


def course_root() -> Path:
    """Return the folder of the original notebooks.

    It is inside the package if that came from a wheel, and otherwise at the top of the checkout.
    """
    package = Path(__file__).resolve().parents[1]
    return package / "course" if (package / "course").is_dir() else package.parents[1]


def first_edition() -> dict[str, notebooks.Edition]:
    """Return the cells' digests for the notebooks of the first release. Its workspaces have no such record."""
    editions: dict[str, notebooks.Edition] = json.loads(Path(__file__).with_name("first_edition.json").read_bytes())
    return editions


def lesson_of(name: str) -> str:
    """Return what a lesson, its companion and its exercises share: their number, or else their name."""
    return re.sub(r"^(\d\d)[a-z]?_.*", r"\1", Path(name).stem)


@dataclass(frozen=True)
class Originals:
    files: Mapping[str, Path | bytes]
    """Each file's path or content, by its name in a workspace."""
    points: Mapping[str, int] = field(default_factory=dict)
    """The points of the exercises to which a pack gives another value."""
    label: Label = field(default_factory=Label)
    """The assignment, as the packs have it."""

    @classmethod
    def of(cls, root: Path, packs: Sequence[Pack] = (), lessons: Collection[str] | None = None) -> "Originals":
        """Collect the course's files under `root`, and the packs' notebooks without their solutions.

        If `lessons` is given, only those lessons are taken from `root`.
        """
        patterns = [*(f"{folder}/*.ipynb" for folder in FOLDERS), *PAGES]
        files: dict[str, Path | bytes] = {
            path.relative_to(root).as_posix(): path for pattern in patterns for path in sorted(root.glob(pattern))
        }
        if lessons is not None:
            wanted = set(map(lesson_of, [*lessons, *PAGES] if lessons else ()))
            files = {name: path for name, path in files.items() if lesson_of(name) in wanted}
        for pack in packs:
            files |= {name: pack.files[name] for folder in FOLDERS[:2] for name in pack.under(folder).values()}
        points = {name: points for pack in packs for name, points in pack.points.items()}
        assigned = {name for pack in packs for name in (*pack.under("exercises"), *pack.lessons)}
        return cls(files, points, Label(tuple(sorted(assigned)), tuple(sorted(pack.name for pack in packs))))

    def read(self, name: str) -> bytes:
        """Return the unchanged bytes of one of the course's files."""
        found = self.files[name]
        return found if isinstance(found, bytes) else found.read_bytes()

    def handout(self, name: str) -> bytes:
        """Return a file as a learner gets it.

        A notebook has no outputs, which would give away what they are to predict.
        """
        if not (notebook := notebooks.decode(content := self.read(name))):
            return content
        notebook = with_points(notebooks.without_outputs(notebook), self.points)
        is_assigned = name in (f"exercises/{each}.ipynb" for each in self.label.notebooks)
        if is_assigned and not label_of(notebook).notebooks:  # A bundle's own label comes first.
            notebook = with_label(notebook, self.label)
        return notebooks.encode(notebook)

    def answer_places(self) -> dict[str, tuple[str, str]]:
        """Return, for each exercise, the notebook in which it is answered, and the id of its cell."""
        return self._places(notebooks.answer_cells)

    def statement_places(self) -> dict[str, tuple[str, str]]:
        """Return, for each exercise, its notebook, and the id of the cell in which its statement starts."""
        return self._places(notebooks.statement_cells)

    def _places(self, cells: Callable[[notebooks.Notebook], dict[str, notebooks.Cell]]) -> dict[str, tuple[str, str]]:
        """Return, for each exercise, the notebook and the id of the cell that `cells` finds for it."""
        names = [name for name in self.files if name.startswith("exercises/") or name == FIRST_LESSON]
        return {
            exercise_id: (name, cell["id"])
            for name in names
            for exercise_id, cell in cells(json.loads(self.read(name))).items()
        }

    def find(self, typed: str) -> str:
        """Return the name of the file that the learner means by `typed`.

        `4`, `backoff`, `04_backoff` and `retry_within` mean the exercises. A folder in front can name another.
        """
        path, names = Path(typed.casefold()), sorted(self.files, key=lambda name: not name.startswith("exercises/"))
        if not (stem := path.name.removesuffix(".ipynb")).strip():
            raise UsageError(f"{typed!r} names no notebook. Give a name such as 4, 04_backoff or notebooks/4.")
        for name in names:
            known = Path(name.casefold())
            number, _, subject = known.stem.partition("_")
            called = stem in (known.stem, known.name, number, number.removeprefix("0"), subject)
            if called and path.parent.name in ("", known.parent.name):
                return name
        exercises = {exercise_id.casefold(): name for exercise_id, (name, _) in self.answer_places().items()}
        if typed.casefold() in exercises:
            return exercises[typed.casefold()]
        shortest = [name.removesuffix(".ipynb").removeprefix("exercises/") for name in names]
        raise unknown("notebook", typed, [*shortest, *exercises])
