"""The lessons' cells, as the tests and benchmarks use them."""

import ast
import linecache
import re
import textwrap
from pathlib import Path

from tools.build_notebooks import ROOT, read

LESSONS = sorted(ROOT.glob("notebooks/*.ipynb"))


def calls_in(cell, function):
    """The ids that a code cell passes to this function."""
    return re.findall(rf'(?m)^{function}\("(\w+)"', cell.source) if cell.cell_type == "code" else []


def _step_cells():
    for path in LESSONS:
        cells = [cell for cell in read(path).cells if cell.cell_type == "code"]
        for index, cell in enumerate(cells):
            if "step" in cell.metadata.get("tags", []):
                [step_id] = calls_in(cell, "check_step") or calls_in(cells[index + 1], "check_step")
                yield step_id, (cell.source, cells[:index])


STEP_CELLS = dict(_step_cells())
"""For each step: the text of its cell, and the code cells above it."""


def solved(step):
    """The text of a step's cell, with the answer that the step shows."""
    source = STEP_CELLS[step.id][0]
    indents = [
        " " * width for width in range(0, 17, 4) if f"\n{textwrap.indent(step.old, ' ' * width)}\n" in f"\n{source}\n"
    ]
    [indent] = indents
    old, new = (f"\n{textwrap.indent(lines, indent)}\n" for lines in (step.old, step.new))
    assert f"\n{source}\n".count(old) == 1
    return f"\n{source}\n".replace(old, new).strip("\n")


def answer_from(step, source):
    """What a learner passes to the check after running this text, and the imports and definitions above it."""
    if step.script:
        (path := Path(step.script)).write_text(source.partition("\n")[2] + "\n")
        return path
    names = {"__name__": "__main__"}
    for cell in STEP_CELLS[step.id][1]:
        if not (cell.source.startswith("%%") or "step" in cell.metadata.get("tags", [])):
            kinds = ast.Import, ast.ImportFrom, ast.FunctionDef
            body = [each for each in ast.parse(cell.source).body if isinstance(each, kinds)]
            exec(compile(ast.Module(body, []), "<lesson>", "exec"), names)
    linecache.cache["<step>"] = len(source), None, source.splitlines(keepends=True), "<step>"
    exec(compile(source, "<step>", "exec"), names | {"check_step": lambda *_: None}, found := {})
    return found[step.id]
