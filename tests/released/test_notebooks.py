"""The notebooks of each earlier release keep working."""

import json
import zipfile
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from retrylab.faults.shell.tools import TOOLS
from retrylab.workspace.originals import course_root
from tests.released import RELEASES, unpack_workspace

pytestmark = pytest.mark.slow


def code_of(notebook):
    return tuple("".join(cell["source"]) for cell in json.loads(notebook)["cells"] if cell["cell_type"] == "code")


def released_notebooks():
    """Yield each released notebook whose code no other test runs.

    The exercises are the solutions with the answers taken out, and 05b only waits on real sockets.
    """
    seen = {code_of(path.read_bytes()) for path in course_root().glob("solutions/*.ipynb")}
    for release in RELEASES:
        with zipfile.ZipFile(Path(__file__).with_name(f"{release}.zip")) as archive:
            for name in sorted(archive.namelist()):
                is_wanted = name.startswith(("notebooks/", "solutions/")) and not name.startswith("notebooks/05b")
                if is_wanted and name.endswith(".ipynb") and (code := code_of(archive.read(name))) not in seen:
                    seen.add(code)
                    yield release, name


@pytest.mark.parametrize(("release", "name"), list(released_notebooks()))
def test_it_runs_from_top_to_bottom_and_its_answers_pass(release, name, needs):
    needs(*TOOLS)
    path = unpack_workspace("course", release) / name
    NotebookClient(nbformat.read(path, 4), timeout=600).execute(cwd=path.parent)
