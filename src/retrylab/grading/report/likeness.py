"""Finding an answer that is the worked solution but for names, comments and layout."""

import ast
import builtins
import functools
import re
import warnings
from collections.abc import Iterator, Sequence

from retrylab.checks.course import Course
from retrylab.checks.exercise import Exercise
from retrylab.grading.cells import Cell
from retrylab.grading.official import has_solutions, lessons, official

Shape = tuple[str, ...]
"""The tokens of some code, with a number in place of each name that its author chose."""
LONG_ENOUGH = 100
"""How many more tokens than its starter a solution needs, for a match to count.

People arrive at shorter solutions by themselves.
"""
_BASH_TOKEN = re.compile(r"""(?<!\S)#.*|\$#|'[^']*'|"(?:[^"\\]|\\.)*"|\\\n|\w+|\S""")
_BASH_NAME = re.compile(r"(?<![\w/.-])([A-Za-z_]\w*)(?:\+?=|\(\))|\bfor (\w+) in\b")


def is_the_solution(course: Course, notebook: str, exercise: Exercise, cells: Sequence[Cell]) -> bool:
    """Return whether an answer matches a distinctive worked solution, apart from names, comments and layout."""
    worked = _distinctive_shape(course, notebook, exercise.id, exercise.script)
    return bool(worked) and worked in _shapes(cells, exercise.id, exercise.script)


@functools.cache
def _distinctive_shape(course: Course, notebook: str, exercise_id: str, script: str | None) -> Shape:
    """Return the shape of the worked solution.

    It is empty if a match would mean nothing, because the solution is short or a lesson spells it out.
    """
    if not has_solutions(course, notebook):
        return ()
    worked, starter = (
        next(_shapes(official(course, folder, notebook), exercise_id, script), ())
        for folder in ("solutions", "exercises")
    )
    taught = any(worked in _shapes(lesson, None, script) for lesson in lessons(course))
    return () if taught or len(worked) - len(starter) < LONG_ENOUGH else worked


def _shapes(cells: Sequence[Cell], name: str | None, script: str | None) -> Iterator[Shape]:
    """Yield the shape of each cell that writes the script, or of each definition of the name.

    With no name, yield the shape of every script or definition.
    """
    for cell in (each for each in cells if each.code):
        magic, _, body = cell.source.lstrip().partition("\n")
        if not script:
            yield from _python_shapes(cell.source, name)
        elif magic.startswith("%%writefile") and (not name or script in magic):
            yield _bash_shape(body)


def _python_shapes(source: str, name: str | None) -> Iterator[Shape]:
    """Yield the shape of each definition of the name, together with the helpers in its cell that it mentions."""
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(source).body if not name or name in source else []
        defined = {each.name: each for each in body if isinstance(each, ast.FunctionDef | ast.ClassDef)}
        for first in (each for each in defined if name in (each, None)):
            used = [first]
            for each in used:
                mentioned = (node.id for node in ast.walk(defined[each]) if isinstance(node, ast.Name))
                used += [other for other in dict.fromkeys(mentioned) if other in defined and other not in used]
            yield _renamed([token for each in used for token in _tokens(defined[each])])
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return


def _tokens(node: object) -> Iterator[tuple[str, bool]]:
    """Yield each token of a syntax tree, and whether it is a name that its author could choose."""
    if isinstance(node, list):
        yield from (token for each in node for token in _tokens(each))
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    elif isinstance(node, ast.Name):
        yield node.id, node.id not in vars(builtins)
    elif isinstance(node, ast.Constant):
        yield repr(node.value), False
    elif isinstance(node, ast.AST):
        yield type(node).__name__, False
        for field, value in ast.iter_fields(node):
            if isinstance(value, str):
                yield value, field == "name" or isinstance(node, ast.arg)
            elif field not in ("annotation", "returns", "ctx"):
                yield from _tokens(value)


def _bash_shape(source: str) -> Shape:
    """Return a script's words without comments or layout, and with its own names made uniform."""
    code = [each for each in _BASH_TOKEN.findall(source) if not each.startswith(("#", "\\\n", ";"))]
    own = {name for names in _BASH_NAME.findall(source) for name in names}
    words = [word for token in code for word in re.findall(r"\w+|\S", token)]
    return _renamed([(word, word in own) for word in words])


def _renamed(tokens: list[tuple[str, bool]]) -> Shape:
    """Return the tokens, with each chosen name replaced by a number in order of first use."""
    names: dict[str, str] = {}
    return tuple(names.setdefault(text, f"name {len(names)}") if is_a_name else text for text, is_a_name in tokens)
