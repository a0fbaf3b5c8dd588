"""Running a pack's Python files, to find the exercises and hidden cases that they define."""

import re
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import ModuleType

from retrylab.checks.exercise import FORKING_LIMIT, Case, Exercise, Trial, id_for
from retrylab.errors import UsageError
from retrylab.sandbox.source import PACK_CODE
from retrylab.workspace.packs import Pack

Place = tuple[str, int]


@dataclass(frozen=True)
class Hidden:
    """A hidden case, with the id of the exercise that it is added to."""

    exercise_id: str
    case: Case


@dataclass
class PackCode:
    """What a pack's Python files define: the exercises of each notebook, and the hidden cases."""

    notebooks: dict[str, list[Exercise]] = field(default_factory=dict)
    hidden: list[Hidden] = field(default_factory=list)
    places: dict[str, Place] = field(default_factory=dict)
    """Where each exercise is defined."""


_loading: list[PackCode] = []
_one_at_a_time = threading.RLock()


def _place() -> Place:
    """Return the name of the pack's file that is being loaded, and the line that it has reached."""
    frames = [frame for frame in traceback.extract_stack() if frame.filename.startswith(PACK_CODE)]
    if not (_loading and frames):
        raise UsageError(
            "`Exercise` and `hidden` from retrylab.kit work only in a pack's checks/ or private/ folder, which "
            "`retrylab author build` runs. In the course's own checks, import `Exercise` from retrylab.checks.exercise."
        )
    return frames[0].filename.removeprefix(PACK_CODE), frames[0].lineno or 1


def _id_of(name: str) -> str:
    """Return the id for a case's name. Raise `UsageError` if the name gives none."""
    if not (isinstance(name, str) and id_for(name)):
        raise UsageError('A case needs a name, as in: @exercise.case("survives a kill")')
    return id_for(name)


@dataclass(frozen=True, kw_only=True)
class PackExercise(Exercise):
    """An `Exercise` that adds itself to the pack that is being loaded.

    It notes where it is defined. By default, its cases get enough time for a sweep.
    """

    def __post_init__(self) -> None:
        """Check the exercise's fields, and add it to the pack that is being loaded."""
        file, line = _place()
        if not re.fullmatch(r"checks/[^_].*", file):
            raise UsageError("An exercise belongs in the file in checks/ that is named after its notebook.")
        if not (isinstance(self.id, str) and self.id.isidentifier() and self.id.isascii()):
            raise UsageError(f"An id is the name of the function, or of the script with _sh, and not {self.id!r}.")
        if type(self.points) is not int or self.points < 1:
            raise UsageError(f"points must be a whole number from 1 up, and not {self.points!r}.")
        for name, value in ("hints", self.hints), ("needs", self.needs):
            if not (isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)):
                raise UsageError(f"{name} must be a list of strings.")
        if self.id in _loading[-1].places:
            raise UsageError(f"There is already an exercise called {self.id}.")
        _loading[-1].places[self.id] = file, line
        # The plain class can be copied, and sent to another process, with none of this happening again.
        _loading[-1].notebooks[file.removeprefix("checks/").removesuffix(".py")].append(Exercise(**vars(self)))

    def case(
        self, name: str, *, limit: float = FORKING_LIMIT, gate: bool = False, lane: str = "", id: str = ""
    ) -> Callable[[Trial], Trial]:
        """Return a decorator that adds a function to this exercise as a public case."""
        if (place := _place())[0].startswith("private/"):
            raise UsageError(f'A case in private/ is added with @hidden("{self.id}", "its name").')
        case_id = id or _id_of(name)

        def add(trial: Trial) -> Trial:
            self.cases.append(Case(case_id, name, trial, limit, gate, lane, place=place))
            return trial

        return add


def hidden(exercise_id: str, name: str, *, limit: float = FORKING_LIMIT) -> Callable[[Trial], Trial]:
    """Add a case that only the grader has, to one of the pack's exercises or to a built-in one."""
    if not (place := _place())[0].startswith("private/"):
        raise UsageError("A hidden case belongs in private/. Students get every file in checks/.")
    case_id = _id_of(name)

    def add(trial: Trial) -> Trial:
        case = Case(case_id, name, trial, limit, gate=False, hidden=True, place=place)
        _loading[-1].hidden.append(Hidden(str(exercise_id), case))
        return trial

    return add


def load(pack: Pack) -> PackCode:
    """Run a pack's Python files, and return what they define.

    Helpers, whose names start with `_`, come first. A file can import those that came before it.
    """
    code = PackCode({name: [] for name in pack.under("checks") if not name.startswith("_")})
    with _one_at_a_time, _own_modules():
        _loading.append(code)
        try:
            for folder in "checks", "private":
                sys.modules[folder] = parent = ModuleType(folder)
                parent.__path__ = []
                for name, file in sorted(pack.under(folder).items(), key=lambda each: not each[0].startswith("_")):
                    sys.modules[f"{folder}.{name}"] = vars(parent)[name] = module = ModuleType(f"{folder}.{name}")
                    run_file(pack, file, PACK_CODE + file, module)
        finally:
            _loading.pop()
    return code


def run_file(pack: Pack, file: str, called: str, module: ModuleType) -> None:
    """Run one of a pack's files in `module`, under the file name `called`. Any error is reported with its line."""
    try:
        exec(compile(pack.files[file], called, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == called]
        line = lines[-1] if lines else getattr(error, "lineno", None) or 1
        text = error.msg if isinstance(error, SyntaxError) else str(error)
        raise pack.error(
            file, line, text if isinstance(error, UsageError) else f"{type(error).__name__}: {text}"
        ) from None


@contextmanager
def _own_modules() -> Iterator[None]:
    """Keep a pack's `checks` and `private` modules in `sys.modules` only during the block.

    Afterwards they cannot be imported, so their functions travel to a sandbox by value.
    """

    def take_out() -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in [*sys.modules] if name.split(".")[0] in ("checks", "private")}

    others = take_out()
    try:
        yield
    finally:
        take_out()
        sys.modules.update(others)
