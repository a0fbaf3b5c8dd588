"""A digest of everything on the grader's side that could change a notebook's marks."""

import functools
import hashlib
import json
import platform
import re
import sys
from pathlib import Path

from retrylab.checks.course import Course
from retrylab.faults.shell.tools import TOOLS, advice_if_missing
from retrylab.grading.official import has_solutions, official
from retrylab.workspace.packs import SETTINGS

_PACKAGE = Path(__file__).resolve().parents[1]
_SHAPES = re.compile(rf"checks/|private/|{SETTINGS}")


@functools.cache
def fingerprint(course: Course, notebook: str) -> str:
    """Return a digest of all that this notebook's marks depend on, on the grader's side."""
    folders = ["exercises", "solutions"] if has_solutions(course, notebook) else ["exercises"]
    cells = [cell.source for folder in folders for cell in official(course, folder, notebook) if cell.code]
    libraries = sorted(
        path.name for each in sys.path if each.endswith("-packages") for path in Path(each).glob("*.dist-info")
    )
    packs = [repr(content) for pack in course.packs for name, content in pack.files.items() if _SHAPES.match(name)]
    ours = [cells, code_digest(_PACKAGE), packs, platform.python_version(), libraries, advice_if_missing(*TOOLS)]
    return hashlib.sha256(json.dumps(ours).encode()).hexdigest()


def code_digest(package: Path) -> str:
    """Return a digest of the name and the content of every file in the package, except its notebooks."""
    files = {
        path.relative_to(package).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in sorted(package.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts and path.suffix != ".ipynb"
    }
    return hashlib.sha256(json.dumps(files).encode()).hexdigest()
