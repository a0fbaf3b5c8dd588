"""The student bundle, the Gradescope autograder, and nbgrader."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from retrylab.curriculum import COURSE
from retrylab.distribute.autograder import write_autograder
from retrylab.distribute.bundle import write_bundle
from retrylab.distribute.handin import write_hand_in
from retrylab.errors import UsageError
from retrylab.workspace import Workspace, answers
from tests.editing import write_cell
from tests.grading.handins import WRONG, Notebook, starter, students, write
from tests.grading.peer import autograde, nbgrader_course, nbgrader_scores

pytestmark = pytest.mark.slow

# In place of an installer, which would need a network: the unzipped source, and the libraries that are here.
UV = f"""#!/bin/sh
site=$(echo .venv/lib/*/site-packages)
printf '%s\\n' "$PWD/src" "{sysconfig.get_path("purelib")}" > "$site/here.pth"
"""


def unzip(path, folder):
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            os.chmod(archive.extract(entry, folder), entry.external_attr >> 16)


@pytest.fixture
def run(tmp_path):
    tools = write(tmp_path / "bin", {"uv": UV.encode(), "apt-get": b"#!/bin/sh\n"})
    for tool in tools.iterdir():
        tool.chmod(0o755)
    (tools / "python3").symlink_to(sys.executable)

    def run(*command):
        variables = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}", "PYTHONPATH": ""}
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_a_bundle_runs_by_itself_and_has_no_solutions_and_no_dead_links(retrylab, run):
    assert retrylab("bundle", "lab.zip", "--only", "4", "05_stampede").returncode == 0
    unzip("lab.zip", "a folder")
    run("sh", "a folder/retrylab/run", "--no-launch")
    notebooks = sorted(Path("a folder/retrylab/my-course").glob("*/*.ipynb"))
    assert [f"{path.parent.name[0]}{path.name.split('_')[0]}" for path in notebooks] == [
        *("e04", "e05", "n00", "n04", "n05", "n05b")
    ]
    assert not any(b"BEGIN SOLUTION" in path.read_bytes() for path in Path("a folder/retrylab").rglob("*.ipynb"))
    pages = [*notebooks, *Path("a folder/retrylab/my-course/docs").iterdir()]
    links = [path.parent / to for path in pages for to in re.findall(r"\]\((?!http)([^)#]+)", path.read_text())]
    assert links
    assert [link for link in links if not link.exists()] == []
    progress = run("sh", "a folder/retrylab/run", "progress")
    assert ("Backoff" in progress, "Timeouts" in progress) == (True, False)
    done = starter("04_backoff").set("backoff_delay", "from mine import backoff_delay")
    module = f"import math\n{Notebook('04_backoff').source('backoff_delay')}".encode()
    write("a folder/retrylab/my-course/exercises", {"04_backoff.ipynb": done, "mine.py": module, "unused.py": b""})
    said = run("sh", "a folder/retrylab/run", "submit")
    handed_in = Path(re.search("Hand in this file: (.*)", said)[1])
    assert zipfile.ZipFile(handed_in).namelist() == ["exercises/04_backoff.ipynb", "exercises/mine.py"]
    assert retrylab("grade", handed_in.rename("ana.zip"), "--out", "out").returncode == 0
    assert (score := students("out")["ana"]["score"]) > 0
    assert f"It would score {score} of {students('out')['ana']['max_score']}." in said
    assert "05_stampede has no saved work" in said


def test_next_leads_to_the_next_lesson_in_the_bundle():
    write_bundle(COURSE, Path("lab.zip"), ["01", "09"])
    with zipfile.ZipFile("lab.zip") as archive:
        texts = {name: archive.read(name).decode() for name in archive.namelist() if name.endswith(".ipynb")}
    assert {
        name.removeprefix("retrylab/")[:12]: re.findall(r"Next: \[.*?(\w+)\.ipynb\)", text)
        for name, text in texts.items()
    } == {
        "notebooks/00": ["01_idempotency"],
        "notebooks/01": ["09_retry_budgets"],
        "exercises/01": ["09_retry_budgets"],
        "notebooks/09": [],
        "exercises/09": [],
    }


@pytest.mark.parametrize(
    ("content", "why"), [(starter(), "no saved work"), (b"{", "cut short")], ids=["blank", "damaged"]
)
def test_no_hand_in_is_written_without_work(content, why):
    write("course/exercises", {"09_retry_budgets.ipynb": content})
    with pytest.raises(UsageError, match=why):
        write_hand_in(COURSE, Path("hand-in.zip"), Workspace(Path("course")), [])
    assert not Path("hand-in.zip").exists()


def test_a_zip_of_ours_is_replaced_and_any_other_file_is_not():
    write_bundle(COURSE, path := Path("lab.zip"), ["04"])
    first = path.read_bytes()
    write_bundle(COURSE, path, ["04"])
    assert path.read_bytes() == first
    path.write_bytes(b"the hand-ins")
    with pytest.raises(UsageError, match="retrylab did not write it"):
        write_autograder(COURSE, path, ["04"])


def test_gradescopes_two_scripts_in_its_folder_layout(retrylab, run):
    assert "6 points" in retrylab("gradescope", "grader.zip", "--only", "09").stdout
    unzip("grader.zip", "autograder/source")
    shutil.copy("autograder/source/run_autograder", "autograder")
    write("autograder/submission", {"work/lab (1).ipynb": Notebook().answer(WRONG), "notes/a.md": b""})
    run("bash", "autograder/source/setup.sh")
    run("autograder/run_autograder")
    results = json.loads(Path("autograder/results/results.json").read_bytes())
    assert [(each["name"], each["score"], each["max_score"], each["status"]) for each in results["tests"]] == [
        ("amplification", 0, 2, "failed"),
        ("RetryBudget", 4, 4, "passed"),
    ]
    assert "FAILED  uses every attempt" in results["tests"][0]["output"]


def test_nbgrader_releases_and_autogrades_a_notebook():
    wrong = Notebook("04_backoff").set("retry", "def retry(operation, **options):\n    return operation()")
    nbgrader_course(Path("course"), "04_backoff", {"s1": wrong})
    assert "BEGIN SOLUTION" not in Path("course/release/lab/04_backoff.ipynb").read_text()
    autograde(Path("course"))
    assert nbgrader_scores(Path("course")) == {"s1": 7}


@pytest.mark.slow
def test_submit_includes_an_answer_that_was_never_saved_and_names_one_that_was_replaced(retrylab):
    (workspace := Workspace(Path("my-course"))).update()
    mine, right = workspace.root / "exercises/04_backoff.ipynb", "return min(cap, base * 2.0 ** min(attempt, 1020))"
    answers.keep(workspace.state, "retry", answers.Answer(["def retry(): 'passed once'"], score=3, at=1e9))
    write_cell(mine, "retry", "def retry(): 'broken since'")
    answers.keep(workspace.state, "backoff_delay", answers.Answer([f"def backoff_delay(attempt, base, cap): {right}"]))
    before = mine.read_bytes()
    said = retrylab("submit").stdout
    assert "not in your saved notebooks: backoff_delay." in said
    assert "It would score 1 of" in said
    assert "retrylab answers retry\n" in said
    assert mine.read_bytes() == before
