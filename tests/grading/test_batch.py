"""The grader as a script that is safe to run again, and the reports that it writes."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path

import pytest
import typer
from bs4 import BeautifulSoup

from retrylab.cli import instructor
from retrylab.grading.store import GradesFolder
from retrylab.sandbox.families import family, is_alive
from tests.grading.handins import RIGHT, WRONG, Notebook, starter, students, table, write, zipped

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("batch")]

MARKUP = "<img src=x onerror=alert(1)>"
HAND_INS = {
    "11_11_1_lab.ipynb": Notebook(),
    "学生_LATE_12_2_lab.ipynb": Notebook().answer(WRONG).drop("RetryBudget"),
    "img_13_3_lab.ipynb": Notebook().answer(WRONG.replace("return 1", f"raise ValueError({MARKUP!r})")),
    "four_14_4_lab.ipynb": b"{",
    "five_15_5_lab.ipynb": starter(),
}
ROSTER = f"Student,ID,Section\n=1+1,11,@A\n学生,12,A\n{MARKUP},13,A\nFour,14,A\nFive,15,A\nAbsent,16,B\n"
GRADE = [sys.executable, "-m", "retrylab", "grade", "in.zip", "--roster", "roster.csv", "--title", "Lab (7)", "--out"]


def grade(out, *options, **variables):
    done = subprocess.run([*GRADE, out, *options], capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, done.stderr
    return done


def reports(out):
    found = (path for path in Path(out).rglob("*.*") if ".grading" not in path.parts)
    return {str(path.relative_to(out)): path.read_bytes() for path in found}


def markers(out):
    return {path.name: path.stat().st_ino for path in Path(out).glob(".grading/marks/*.json")}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("batch")):
        zipped("in.zip", HAND_INS)
        write(".", {"roster.csv": ROSTER.encode()})
        grade("out", "--jobs", "3")
    return folder


@pytest.fixture
def graded(first_run):
    shutil.copytree(first_run, ".", dirs_exist_ok=True)


def test_grades_json(graded):
    found = students("out")
    assert {key: each["score"] for key, each in found.items()} == {"11": 6, "12": 0, "13": 4, "14": 0, "15": 0, "16": 0}
    assert found["11"]["exercises"]["amplification"].items() >= {"status": "passed", "score": 2, "max_score": 2}.items()
    assert [key for key, each in found.items() if each["problems"]] == ["14", "15", "16"]
    assert found["16"]["problems"] == ["Nothing was handed in."]


def test_spreadsheets_keep_names_as_text_and_leave_out_what_was_not_judged(graded):
    assert table("out/canvas.csv") == [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "Lab (7)"],
        ["Points Possible", "", "", "", "", "6"],
        ["'=1+1", "11", "", "", "'@A", "6"],
        ["学生", "12", "", "", "A", "0"],
        [MARKUP, "13", "", "", "A", "4"],
    ]
    heading, *rows = table("out/grades.csv")
    rows = [dict(zip(heading, row, strict=True)) for row in rows]
    assert (rows[0]["name"], rows[1]["late"], rows[3]["amplification"]) == ("'=1+1", "late", "ungraded")


def test_pages_stand_alone_show_counterexamples_and_keep_markup_as_text(graded):
    index, own = (BeautifulSoup(reports("out")[name], "html.parser") for name in ("index.html", "feedback/13.html"))
    assert MARKUP in own.h1.text
    assert f"raised ValueError: {MARKUP}" in own.pre.text
    assert own.select('script, link, img:not([src^="data:"]), a:not([href^="#"])') == []
    assert "the server recovers" in own.img["alt"]
    assert [each["src"][:15] for each in index.select("img")] == ["data:image/png;"] * 2
    assert [each.text for each in index.select("summary")] == ["2 failed: uses every attempt in an outage"]
    assert all(Path("out", link["href"]).exists() for link in index.select('a:not([href^="#"])'))


def test_after_sigkill_it_resumes_and_gives_what_other_jobs_gave(graded, tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    variables = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen([*GRADE, "again", "--jobs", "1"], env=variables, start_new_session=True) as grader:
        while not (markers("again") and any(scratch.glob("*/kernel.json"))):
            assert grader.poll() is None
            time.sleep(0.02)
        workers = family(grader.pid, fresh=True)[1:]
        os.killpg(grader.pid, signal.SIGKILL)
    done = markers("again")
    assert len(done) < len(markers("out"))
    grade("again", "--jobs", "1")
    assert reports("again") == reports("out")
    assert markers("again").items() > done.items()
    assert not any(map(is_alive, workers))
    assert list(scratch.iterdir()) == []


def test_a_regrade_runs_only_what_changed_and_keeps_a_report_that_was_edited(graded):
    before = markers("out")
    Path("out/grades.csv").write_text("my own notes")
    zipped("in.zip", HAND_INS | {"学生_12_9_lab.ipynb": Notebook().answer(RIGHT).drop("RetryBudget")})
    done = grade("out")
    said = done.stderr
    assert "12 (学生): 0 -> 2" in done.stdout
    assert len(markers("out").items() - before.items()) == 1
    assert students("out")["12"]["score"] == 2
    assert [path.read_text() for path in Path("out").glob("grades.edited*")] == ["my own notes"]
    assert "grades.csv was not as the grader left it" in said


def test_a_second_grader_is_refused(graded):
    with GradesFolder(Path("out")).locked():
        done = subprocess.run([*GRADE, "out"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "Another grader is running" in done.stderr


def test_a_missing_program_leaves_its_exercise_ungraded(retrylab, monkeypatch, tmp_path):
    write("in", {"a.ipynb": starter("02_lockfiles").set("locked_sh", "%%writefile locked.sh\nflock 9")})
    monkeypatch.setenv("PATH", str(tmp_path))
    assert retrylab("grade", "in", "--out", "out").returncode == 0
    assert students("out")["a"]["exercises"]["locked_sh"]["status"] == "ungraded"
    assert "flock" in students("out")["a"]["problems"][0]
    assert table("out/canvas.csv")[2:] == []


@pytest.mark.parametrize(
    ("words", "inputs", "only"),
    [
        ("a.zip b --only 04 05_stampede", ["a.zip", "b"], ["04", "05_stampede"]),
        ("--only 04 09 b a.zip", ["b", "a.zip"], ["04", "09"]),
        ("--only=04 05_stampede", ["05_stampede"], ["04"]),
        ("--fresh b --only 04 typo", ["b"], ["04", "typo"]),
    ],
)
def test_several_inputs_and_several_notebooks(words, inputs, only):
    write(".", {"b/a": b"", "05_stampede/a": b""})
    command = typer.main.get_command(instructor.app).commands["grade"]
    given = command.make_context("grade", [*words.split(), "--out", "out"]).params
    assert (list(map(str, given["submissions"])), list(given["only"])) == (inputs, only)
