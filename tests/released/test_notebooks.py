"""The notebooks of each earlier release keep working.

The releases share most of their cells. So the editions of a notebook are merged, and each distinct cell runs once.
"""

import difflib
import itertools
import json
import zipfile
from pathlib import Path

import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from retrylab.faults.shell.tools import TOOLS
from retrylab.workspace.originals import course_root
from tests.released import RELEASES, unpack_workspace

MAY_RAISE = "raises-exception"


def code_of(notebook):
    """Return the source of each code cell. A cell that is meant to fail ends with its tag, as a comment."""
    return [
        "".join(cell["source"]) + (f"\n# {MAY_RAISE}" if MAY_RAISE in cell["metadata"].get("tags", ()) else "")
        for cell in json.loads(notebook)["cells"]
        if cell["cell_type"] == "code"
    ]


def cell_of(code):
    return new_code_cell(code, metadata={"tags": [MAY_RAISE] if code.endswith(f"\n# {MAY_RAISE}") else []})


def released_editions():
    """Return the code of each notebook by its name, and then by its release, oldest first.

    The exercises are left out, because they are the solutions without the answers. 05b only waits on real sockets.
    """
    editions = {}
    for release in RELEASES:
        with zipfile.ZipFile(Path(__file__).with_name(f"{release}.zip")) as archive:
            for name in sorted(archive.namelist()):
                is_wanted = name.startswith(("notebooks/", "solutions/")) and not name.startswith("notebooks/05b")
                if is_wanted and name.endswith(".ipynb"):
                    editions.setdefault(name, {})[release] = code_of(archive.read(name))
    return editions


def merged(editions):
    """Return the cells of all editions in their own order, with a cell that they share only once."""
    cells = []
    for edition in editions:
        cells = [line[2:] for line in difflib.ndiff(cells, edition) if not line.startswith("?")]
    return cells


def checked_answers(editions, today):
    """Return the cells of a solutions notebook, with a check after each answer that today's notebook does not have."""
    cells, checked = [], set(itertools.pairwise(today))
    for edition in editions:
        for before, cell in itertools.pairwise(["", *edition]):
            if not (cell.startswith("check(") and (before, cell) in checked):
                cells.append(cell)
            checked.add((before, cell))
    return cells


@pytest.mark.slow
@pytest.mark.parametrize("name", EDITIONS := released_editions())
def test_its_cells_run_and_its_answers_pass(name, needs):
    needs(*TOOLS)
    if name.startswith("solutions/"):
        cells = checked_answers(EDITIONS[name].values(), code_of((course_root() / name).read_bytes()))
    else:
        cells = merged(EDITIONS[name].values())
    folder = (unpack_workspace("course", release=next(iter(EDITIONS[name]))) / name).parent
    NotebookClient(new_notebook(cells=list(map(cell_of, cells))), timeout=600).execute(cwd=folder)
