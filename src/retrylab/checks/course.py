"""A course: a folder of notebooks, a package that holds their checks, and any packs that add to it."""

import functools
import importlib
import pkgutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from retrylab.checks.exercise import Exercise
from retrylab.checks.pack_code import PackCode, load
from retrylab.errors import UsageError, unknown
from retrylab.workspace.originals import Originals
from retrylab.workspace.packs import Pack

_PARTS = "exercises", "python", "bash"


@dataclass(frozen=True, eq=False)
class Course:
    """The notebooks and their checks, with any packs that add to them."""

    root: Path
    """The folder that holds `notebooks/`, `exercises/` and `solutions/`."""
    package: str
    """The name of the package that holds the checks.

    In it, `n04_backoff` checks `04_backoff.ipynb`. That is a module, or a folder with any of `_PARTS`.
    """
    packs: tuple[Pack, ...] = ()

    def with_packs(self, packs: Iterable[Pack]) -> "Course":
        """Return the course with these packs added. A later pack replaces an earlier one of the same name."""
        by_name = {pack.name: pack for pack in (*self.packs, *packs)}
        return replace(self, packs=tuple(by_name.values())) if by_name else self

    @functools.cached_property
    def code(self) -> dict[Pack, PackCode]:
        """What each pack's Python files define."""
        return {pack: load(pack) for pack in self.packs}

    @functools.cached_property
    def built_in(self) -> list[str]:
        """The names of the package's notebooks, in order."""
        modules = pkgutil.iter_modules(importlib.import_module(self.package).__path__)
        return sorted(module.name.removeprefix("n") for module in modules)

    @functools.cached_property
    def originals(self) -> Originals:
        """The course's files as they are handed out, with those of its packs."""
        return Originals.of(self.root, self.packs)

    @functools.cached_property
    def assignments(self) -> list[str]:
        """The names of the notebooks that can be handed in."""
        return [Path(name).stem for name in self.originals.files if name.startswith("exercises/")]

    def notebooks(self) -> dict[str, list[Exercise]]:
        """Return the exercises of each notebook, by the notebook's name."""
        return {name: self.exercises_of(name) for name in self._names}

    def exercises_of(self, notebook: str) -> list[Exercise]:
        """Return the exercises of one notebook, with any changes that the packs make to them."""
        own = [code.notebooks[notebook] for code in self.code.values() if notebook in code.notebooks]
        if not own and notebook not in self.built_in:
            place = f"{self.package.replace('.', '/')}/n{notebook}"
            raise UsageError(f"{notebook}.ipynb has no checks. They go in {place}.py, or beside {place}/__init__.py.")
        found = own[0] if own else _exercises_in(f"{self.package}.n{notebook}")
        return list(map(self._with_pack_changes, found))

    def exercises(self) -> dict[str, Exercise]:
        """Return every exercise, by its id."""
        return {exercise.id: exercise for group in self.notebooks().values() for exercise in group}

    def find(self, exercise_id: str) -> Exercise:
        """Return the exercise with this id, or raise `UsageError`.

        Later notebooks are left unread, because their checks are slow to import.
        """
        if not isinstance(exercise_id, str):
            example = getattr(exercise_id, "__name__", "ensure_line")
            raise UsageError(f'Give the name of the exercise first, and in quotes: "{example}".')
        for name in sorted(self._names, key=lambda name: name in self.built_in):
            for exercise in self.exercises_of(name):
                if exercise.id == exercise_id:
                    return exercise
        raise unknown("exercise", exercise_id, self.exercises())

    def named_by(self, word: str) -> list[str]:
        """Return the assignments that `word` names.

        `4`, `04`, `04_backoff` and `exercises/04_backoff.ipynb` are the same.
        """
        stem = Path(word).name.removesuffix(".ipynb")
        numbered = [name for name in self.assignments if name.startswith(f"{stem.zfill(2)}_") and stem.isdigit()]
        return [stem] if stem in self.assignments else numbered

    def choose(self, wanted: Iterable[str]) -> list[str]:
        """Return the assignments that these words name, or raise `UsageError` for a word that names none.

        One string may hold several words, separated by commas.
        """
        words = [word.strip() for each in wanted for word in each.split(",") if word.strip()]
        for word in words:
            if not self.named_by(word):
                in_a_pack = "" if self.packs else " If it is in a pack, name that with --course."
                raise UsageError(f"{unknown('exercise notebook', word, self.assignments)}{in_a_pack}")
        return sorted({name for word in words for name in self.named_by(word)})

    def lessons_of(self, pack: Pack) -> list[str]:
        """Return the built-in notebooks that a pack names, or in which it changes an exercise."""
        changed = {*pack.points, *pack.hidden, *(each.exercise_id for each in self.code[pack].hidden)}
        places = Originals.of(self.root).answer_places()
        touched = [Path(places[name][0]).stem for name in changed if name in places]
        return sorted({name for word in (*pack.lessons, *touched) for name in self.named_by(word)})

    def whole_assignment(self) -> list[str]:
        """Return the notebooks that count when none is named: those of the packs or, without packs, all."""
        names = {name for pack in self.packs for name in (*pack.under("exercises"), *self.lessons_of(pack))}
        return sorted(names) if self.packs else self.assignments

    def file(self, name: str) -> bytes | None:
        """Return the content of a file of the course or of a pack, or None if there is no such file.

        For example, a student's bundle does not have `solutions/04_backoff.ipynb`.
        """
        for pack in self.packs:
            if name in pack.files:
                return pack.files[name]
        return self.originals.read(name) if name in self.originals.files else None

    @property
    def _names(self) -> list[str]:
        """The names of all the notebooks that have checks, with the built-in ones first."""
        return [*self.built_in, *(name for code in self.code.values() for name in code.notebooks)]

    def _with_pack_changes(self, exercise: Exercise) -> Exercise:
        """Return the exercise with the points and the hidden cases that the packs give it."""
        for pack, code in self.code.items():
            exercise = replace(
                exercise,
                points=pack.points.get(exercise.id, exercise.points),
                cases=[*exercise.cases, *(each.case for each in code.hidden if each.exercise_id == exercise.id)],
                has_unseen_cases=exercise.has_unseen_cases or exercise.id in pack.hidden,
            )
        return exercise


@functools.cache
def _exercises_in(name: str) -> list[Exercise]:
    """Import the module with this name and any of its `_PARTS`, and return the exercises in them."""
    module = importlib.import_module(name)
    present = {each.name for each in pkgutil.iter_modules(getattr(module, "__path__", []))}
    modules = [module, *(importlib.import_module(f"{name}.{part}") for part in _PARTS if part in present)]
    return [value for each in modules for value in vars(each).values() if isinstance(value, Exercise)]
