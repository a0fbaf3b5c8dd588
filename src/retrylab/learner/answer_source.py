"""The text of an answer, with the helpers, constants and imports that it uses."""

import inspect
import linecache
import re
import sys
from pathlib import Path
from typing import Any

from retrylab.checks.exercise import Exercise
from retrylab.sandbox.source import is_own
from retrylab.statements import EVERYTHING, Statement, parse
from retrylab.workspace.answers import Answer


def source_of(exercise: Exercise, answer: Any, score: int) -> Answer:
    """Return an answer's source, with the statements and the learner's own modules that it needs."""
    if exercise.script:
        text = Path(answer).read_text(encoding="utf-8", errors="replace")
        return Answer([f"%%writefile {exercise.script}\n{text}"], score=score)
    cells, namespace = _where_written(answer)
    statements = [each for index, cell in enumerate(cells) for each in _statements(cell, index)]
    if names := [name for name, value in namespace.items() if value is answer and not re.fullmatch(r"_+\d*", name)]:
        roots = _binders(exercise.id if exercise.id in names else names[0], statements, namespace)
    else:  # It was made in the call to `check`.
        roots = [each for each in statements if re.search(rf"""["']{exercise.id}["']""", each.text)][-1:]
    needed = _with_what_they_use(roots, statements, namespace)
    imported = {name.removesuffix(".py") for each in needed for name in each.reads if name.endswith(".py")}
    return Answer([each.with_comments for each in needed], _own_modules(imported), score)


def _where_written(answer: Any) -> tuple[list[str], dict[str, Any]]:
    """Return the source that may define an answer, and the global names of that source.

    The source is the cells that this kernel has run, or else the text of the answer's file.
    """
    if shell := getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)():
        return shell.history_manager.input_hist_raw, shell.user_ns
    module = inspect.getmodule(answer)
    if not (module and is_own(getattr(module, "__file__", None) or "")):
        module = sys.modules["__main__"]
    return ["".join(linecache.getlines(getattr(module, "__file__", "")))], vars(module)


def _statements(cell: str, index: int) -> list[Statement]:
    """Return a cell's statements, except those that write out a file. A cell that cannot be parsed has none."""
    parsed = parse(cell, index)
    return [] if parsed.error else [each for each in parsed.statements if each.kind != "file"]


def _with_what_they_use(roots: list[Statement], statements: list[Statement], names: dict[str, Any]) -> list[Statement]:
    """Return `roots` and every statement that they depend on, in their original order."""
    found, waiting, seen = set(roots), list(roots), set[str]()
    while waiting:
        for name in (waiting.pop().reads | {EVERYTHING}) - seen:
            seen.add(name)
            new = [each for each in _binders(name, statements, names) if each not in found]
            waiting += new
            found.update(new)
    return sorted(found)


def _binders(name: str, statements: list[Statement], namespace: dict[str, Any]) -> list[Statement]:
    """Return the statements that gave a name its present value: the last to set it, and any that changed it since."""
    setters, value = [each for each in statements if name in each.binds], namespace.get(name)
    if name == EVERYTHING or inspect.ismodule(value):  # `import a.b` and `import a.c` both bind `a`.
        return list({each.text: each for each in reversed(setters)}.values())
    if code := getattr(inspect.unwrap(value) if inspect.isroutine(value) else None, "__code__", None):
        # A later definition may be in a cell that failed before it got that far.
        text = "".join(linecache.getlines(code.co_filename))
        live = [each for each in setters if each.kind != "definition" or each.text in text]
        if any(each.kind == "definition" for each in live):
            setters = live
    fresh = [each for each in setters if each.kind == "definition" or name not in each.reads]
    if not setters:
        return []
    start = fresh[-1] if fresh else setters[0]
    changes = re.compile(rf"^\s*{re.escape(name)}(\[.*\] *\S?= |\.\w+ *\S?= |\.\w+\()", re.MULTILINE)
    return [
        each
        for each in statements
        if each >= start and (each in setters or (each.kind == "action" and changes.search(each.text)))
    ]


def _own_modules(names: set[str]) -> dict[str, str]:
    """Return the source of each of these modules that is the learner's own, by file name.

    The learner's modules that those import are included too.
    """
    found, waiting = {}, sorted(names)
    while waiting:
        file = getattr(sys.modules.get(name := waiting.pop()), "__file__", None)
        if file and is_own(file) and (key := f"{name.replace('.', '/')}.py") not in found:
            found[key] = "".join(linecache.getlines(file))
            reads = {name for each in parse(found[key], 0).statements for name in each.reads}
            waiting += [name.removesuffix(".py") for name in reads if name.endswith(".py")]
    return found
