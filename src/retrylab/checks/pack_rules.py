"""What a pack must get right before it is used."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from retrylab.checks.course import Course
from retrylab.checks.exercise import Exercise
from retrylab.checks.pack_secrets import require_no_solution_shows
from retrylab.checks.starters import NotebookFault, starter
from retrylab.errors import UsageError, unknown
from retrylab.workspace import notebooks
from retrylab.workspace.packs import Pack, read_pack


def open_packs(course: Course, sources: Iterable[Path]) -> Course:
    """Read and check these packs, and return the course with them added.

    Each must have been built since its solutions last changed.
    """
    packs = list({source.resolve(): read_pack(source) for source in sources}.values())
    for at, pack in enumerate(packs):
        if any(pack.name == other.name for other in packs[:at]):
            raise pack.setting_error("name", f"another of these packs is called {pack.name} too.")
    course = course.with_packs(packs)
    for pack in (each for each in packs if each.source.is_dir()):
        require_sound(course, pack)
        for name, content in starters(course, pack).items():
            built, new = notebooks.decode(pack.files.get(name, b"")), json.loads(content)
            if not built or notebooks.texts(built) != notebooks.texts(new):
                raise pack.error(name, None, f"it is not up to date. Run: retrylab author build {pack.source}")
        require_no_solution_shows(course, pack)
    return course


def starters(course: Course, pack: Pack) -> dict[str, bytes]:
    """Return the files that a pack's exercises/ folder should hold, by path."""
    made = {}
    for name, file in pack.under("solutions").items():
        try:
            solution = notebooks.decode(pack.files[file])
            if not (solution and all("cell_type" in cell for cell in solution["cells"])):
                json.loads(pack.files[file])
                raise pack.error(file, 1, "it is not a notebook.")
            exercises = course.code[pack].notebooks[name] if pack in course.code else course.exercises_of(name)
            made[f"exercises/{name}.ipynb"] = notebooks.encode(starter(solution, exercises))
        except NotebookFault as fault:
            raise pack.error(file, fault.place, fault.text) from None
        except (json.JSONDecodeError, UnicodeError) as error:
            raise pack.error(file, getattr(error, "lineno", 1), "it is damaged, or is not a notebook.") from None
    return made


def require_sound(course: Course, pack: Pack) -> None:
    """Raise an error if a pack's files, exercises, cases or settings do not fit each other or the course."""
    others = Course(course.root, course.package, tuple(each for each in course.packs if each is not pack))
    _require_paired_files(others, course, pack)
    code, taken, known = course.code[pack], others.exercises(), course.exercises()
    for exercise in (each for group in code.notebooks.values() for each in group):
        if exercise.id in taken:
            raise pack.error(*code.places[exercise.id], f"the course has an exercise called {exercise.id} already.")
        if not exercise.cases:
            raise pack.error(*code.places[exercise.id], f"{exercise.id} needs a case that is not hidden.")
    for each in code.hidden:
        if each.exercise_id not in known:
            file, line = each.case.place or ("private", 1)
            raise pack.error(file, line, str(unknown("exercise", each.exercise_id, known)))
    _require_known_settings(others, course, pack)
    for exercise in known.values():
        _require_distinct_cases(pack, exercise)
    if not (code.notebooks or course.lessons_of(pack)):
        raise UsageError(f"{pack.source} has no notebook in solutions/, and names no lesson.")


def _require_known_settings(others: Course, course: Course, pack: Pack) -> None:
    """Raise an error if a pack's settings name an exercise or a lesson that the rest of the course does not have."""
    taken, known = others.exercises(), course.exercises()
    for name in pack.points:
        if name not in taken:
            own = f"the points of {name} are set where it is defined."
            raise pack.setting_error(name, own if name in known else str(unknown("exercise", name, taken)))
    for word in pack.lessons:
        if not others.named_by(word):
            raise pack.setting_error(word, str(unknown("lesson", word, others.assignments)))


def _require_paired_files(others: Course, course: Course, pack: Pack) -> None:
    """Raise an error unless each notebook has a valid new name, and each solution and its checks both exist."""
    checks, solutions = course.code[pack].notebooks, pack.under("solutions")
    taken = {Path(name).stem.casefold() for name in others.originals.files}
    for name, file in (pack.under("notebooks") | pack.under("exercises") | solutions).items():
        if not re.fullmatch(r"[^\W_][\w-]*", name):
            raise pack.error(file, None, "a notebook's name can have only letters, digits, dashes and underscores.")
        if name.casefold() in taken:
            raise pack.error(file, None, "the course has a notebook of this name already.")
        if not file.startswith("notebooks/") and name not in checks:
            raise pack.error(file, None, f"there is no checks/{name}.py for it.")
    for name, exercises in checks.items():
        if name not in solutions:
            why = f"there is no solutions/{name}.ipynb for it. The name of a file of helpers starts with _."
            raise pack.error(f"checks/{name}.py", 1, why)
        if not exercises:
            raise pack.error(f"checks/{name}.py", 1, "it defines no Exercise from retrylab.kit.")


def _require_distinct_cases(pack: Pack, exercise: Exercise) -> None:
    """Raise an error if the pack gives this exercise a case whose id is already taken."""
    for at, case in enumerate(exercise.cases):
        if case.place and case.place[0] in pack.files and any(case.id == each.id for each in exercise.cases[:at]):
            raise pack.error(*case.place, f"{exercise.id} has a case called {case.name!r} already.")
