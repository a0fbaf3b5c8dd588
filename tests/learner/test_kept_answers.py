"""What is kept when an answer passes, in a real kernel."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from retrylab.workspace import Workspace, answers, progress

pytestmark = pytest.mark.slow

SETUP = "from retrylab import check\nfrom retrylab.faults import fresh_folder\nfresh_folder()"
CHECK = "check('ensure_folder', lambda path: path.mkdir(exist_ok=True))"


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path / "course")
    workspace.update()
    return workspace


def run(workspace, *sources):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in (SETUP, *sources)])
    NotebookClient(notebook, allow_errors=True).execute(cwd=workspace.root / "exercises")
    return "".join(output.get("text", "") for output in notebook.cells[-1].outputs)


def test_an_answer_is_kept_with_what_it_used_and_nothing_else(workspace, retrylab):
    (workspace.root / "exercises/modes.py").write_text("OPEN = 0o755\n")
    run(
        workspace,
        f"import sys, os.path\nsys.path.append({str(workspace.root / 'exercises')!r})",
        "import modes\nunused = 1\nOPTIONS = {'stale': 1}",
        "OPTIONS = {}\nOPTIONS['exist_ok'] = True",
        "class Maker:\n    def make(self, path):\n        os.makedirs(path, modes.OPEN, **OPTIONS)",
        "def ensure_folder(path):\n    path.mkdir()",
        "def ensure_folder(path):\n    # Mine.\n    Maker().make(path)  # And this.",
        "1 / 0\ndef ensure_folder(path):\n    never_defined()",
        "check('ensure_folder', ensure_folder)",
        "check('ensure_folder', ensure_folder)",
    )
    [kept] = answers.read(workspace.state)["ensure_folder"]
    assert kept.statements == [
        "import sys, os.path",
        "import modes",
        "OPTIONS = {}",
        "OPTIONS['exist_ok'] = True",
        "class Maker:\n    def make(self, path):\n        os.makedirs(path, modes.OPEN, **OPTIONS)",
        "def ensure_folder(path):\n    # Mine.\n    Maker().make(path)  # And this.",
    ]
    for arguments in [], ["ensure_folder"]:
        printed = retrylab("answers", *arguments, "--dir", workspace.root).stdout
        assert all(text in printed for text in [*kept.statements, "OPEN = 0o755"])


def test_an_answer_in_a_script_is_kept(workspace, python):
    script = (
        "from retrylab import check\n\ndef mine(path):\n    path.mkdir(exist_ok=True)\n\ncheck('ensure_folder', mine)"
    )
    (workspace.root / "mine.py").write_text(script)
    python("mine.py", cwd=workspace.root)
    assert answers.read(workspace.state)["ensure_folder"][0].statements == [script.split("\n\n")[1]]


def test_a_bash_answer_is_kept_although_its_file_is_in_a_scratch_folder(workspace):
    solutions = nbformat.read(workspace.root / "solutions/04_backoff.ipynb", 4)
    [cell] = [cell.source for cell in solutions.cells if cell.id == "retry_sh"]
    run(workspace, cell, "check('retry_sh', 'retry.sh')")
    assert workspace.update().restored == ["retry_sh"]
    assert cell in [each.source for each in nbformat.read(workspace.root / "exercises/04_backoff.ipynb", 4).cells]


def test_a_pass_follows_a_workspace_that_was_renamed(workspace):
    moved = Workspace(Path("renamed").resolve())
    run(workspace, f"import os\nos.rename({str(workspace.root)!r}, {str(moved.root)!r})", CHECK)
    assert progress.read(moved.state).solved == {"ensure_folder"}
    assert CHECK in answers.read(moved.state)["ensure_folder"][0].statements
    assert not workspace.root.exists()


def test_a_pass_warns_if_the_workspace_has_gone(workspace):
    shown = run(workspace, f"import shutil\nshutil.rmtree({str(workspace.root)!r})", CHECK)
    assert "all 3 cases pass" in shown
    assert "was not saved" in shown
