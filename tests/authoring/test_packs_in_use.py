import io
import json
import shutil
import zipfile
from pathlib import Path

import pytest

from retrylab.checks.pack_rules import open_packs
from retrylab.curriculum import COURSE
from retrylab.distribute.autograder import write_autograder
from retrylab.distribute.bundle import write_bundle
from tests.editing import sources, write_cell
from tests.grading.handins import Notebook, students, write

NEARLY = """def add_host(path, host):
    if host not in (text := path.read_text()):
        Path("aside").write_text("".join(f"{each}\\n" for each in sorted([*text.split(), host])))
        Path("aside").replace(path)
    elif host not in text.split():
        raise ValueError(f"no room for {host}")
"""
ON_A_BUILT_IN = """
@hidden("backoff_delay", "copes with nine")
def nine(answer):
    given("secret input")
    expect("the delay", answer(1, 1.0, 9.0), 2.0)
"""
SECRETS = b"mail10", b"BEGIN SOLUTION", b"aside.replace", b"secret input", b"looks_first"


@pytest.fixture
def wider(pack):
    pack.edit("private/quiz.py", "\n\n@hidden", f"{ON_A_BUILT_IN}\n\n@hidden")
    pack.edit("retrylab.toml", "[points]", "[points]\nretry = 7")
    return pack


def contents(data):
    """Of every file in a zip, and in any zip in that, but for the package's own code."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    inner = {name: each for outer in files if outer.endswith(".zip") for name, each in contents(files[outer]).items()}
    return files | inner


@pytest.mark.slow
def test_a_learner_checks_takes_hints_and_keeps_progress_after_the_pack_has_gone(pack, retrylab, python):
    assert "0 of 2 solved" in retrylab("start", "--no-launch", "--course", pack.path).stdout
    assert [path.name for path in Path("my-course").glob("[!.]*/*")] == ["quiz.ipynb"]
    shutil.rmtree(pack.path)
    code = f"from pathlib import Path\nfrom retrylab import *\n{NEARLY}\nhint('add_host')\ncheck('add_host', add_host)"
    said = python("-c", code, cwd="my-course/exercises").stdout
    assert all(words in said for words in ("Hint 1 of 2", "all 2 cases pass", "also tries hidden cases"))
    assert "1 of 2 solved, 3 of 5 points. Next: make_key_sh" in retrylab("start", "--no-launch").stdout
    assert "exercises/quiz.ipynb is fresh" in retrylab("reset", "add_host").stdout
    total = len(COURSE.exercises()) + 2
    assert f"1 of {total} solved" in retrylab("start", "--no-launch", "--with-lessons").stdout
    assert f"1 of {total} solved" in retrylab("progress").stdout


@pytest.mark.slow
def test_a_new_edition_of_a_pack_keeps_the_learners_answer(pack, retrylab):
    retrylab("start", "--no-launch")
    retrylab("start", "--no-launch", "--course", pack.path)
    write_cell(mine := Path("my-course/exercises/quiz.ipynb"), "add_host", NEARLY)
    pack.edit("solutions/quiz.ipynb", "# Quiz", "# Second quiz")
    pack.build()
    said = retrylab("start", "--no-launch", "--course", pack.path).stdout
    assert f"0 of {len(COURSE.exercises()) + 2} solved" in said
    assert (sources(mine)["add_host"], sources(mine)["title"][:13]) == (NEARLY, "# Second quiz")


@pytest.mark.slow
def test_changed_points_show_in_the_notebook_and_bring_its_lesson(wider, retrylab):
    assert "0 of 6 solved, 0 of 19 points" in retrylab("start", "--no-launch", "--course", wider.path).stdout
    assert "## `retry` (7 points)" in Path("my-course/exercises/04_backoff.ipynb").read_text()
    kept = contents(Path("my-course/.retrylab/packs/my-exam.zip").read_bytes())
    assert sorted(kept) == ["checks/quiz.py", "exercises/quiz.ipynb", "retrylab.toml"]


def test_no_bundle_holds_a_hidden_case_or_a_solution(wider):
    write_bundle(course := open_packs(COURSE, [wider.path]), Path("lab.zip"), [])
    files = contents(Path("lab.zip").read_bytes())
    assert {"exercises/quiz.ipynb", "retrylab/exercises/04_backoff.ipynb"} <= files.keys()
    ours = {name: content for name, content in files.items() if not name.startswith("retrylab/src/")}
    assert [(name, secret) for name in ours for secret in SECRETS if secret in ours[name] and "01" not in name] == []
    assert b"## `retry` (7 points)" in files["retrylab/exercises/04_backoff.ipynb"]
    assert b'"points": 7' in files["retrylab/exercises/04_backoff.ipynb"]
    assert not any("solutions/" in name or "private/" in name for name in files)
    assert not any(b"mail10" in each or b"looks_first" in each for each in files.values())
    write_bundle(course, Path("lab.zip"), ["04"])
    assert not any("quiz" in name for name in contents(Path("lab.zip").read_bytes()) if "/src/" not in name)


@pytest.mark.slow
def test_a_bundle_of_a_pack_alone_starts_and_submits(pack, python, monkeypatch):
    write_bundle(open_packs(COURSE, [pack.path]), Path("lab.zip"), [])
    shutil.unpack_archive("lab.zip")
    assert "retrylab/course/notebooks" not in Path("retrylab/pyproject.toml").read_text()
    monkeypatch.setenv("PYTHONPATH", str(Path("retrylab/src").resolve()))
    assert "0 of 2 solved" in python("-m", "retrylab", "start", "--no-launch").stdout
    write_cell(Path("my-course/exercises/quiz.ipynb"), "add_host", NEARLY)
    said = python("-m", "retrylab", "submit").stdout
    assert "On the cases that you can see, it scores 3 of 5." in said
    assert "has no sample pack" in python("-m", "retrylab", "author", "new", "mine").stderr


def hand_in(pack):
    write_cell(shutil.copy(pack.path / "exercises/quiz.ipynb", write("in/ana", {"notes.md": b""})), "add_host", NEARLY)


@pytest.mark.slow
def test_feedback_names_a_hidden_case_and_shows_it_only_when_told_to(wider, retrylab):
    hand_in(wider)
    delay = "def backoff_delay(n, base, cap): return 0.0 if cap == 9 else min(cap, base * 2.0 ** min(n, 1020))"
    write("in/ana", {"04.ipynb": Notebook("04_backoff").set("backoff_delay", delay)})
    assert retrylab("grade", "in", "--out", "out", "--course", wider.path).returncode == 0
    marks = {name: (each["score"], each["max_score"]) for name, each in students("out")["ana"]["exercises"].items()}
    assert (marks["add_host"], marks["backoff_delay"], marks["retry"]) == ((0, 3), (0, 1), (7, 7))
    for option, reveal in ([], False), (["--reveal"], True), ([], True), (["--no-reveal"], False):
        said = retrylab("grade", "--out", "out", *option).stdout
        assert ("Notebooks to run: 0" in said, "give --no-reveal" in said) == (True, reveal)
        page = Path("out/feedback/ana.html").read_text()
        assert "tells similar names apart (a hidden case)" in page
        assert [words in page for words in ("mail1", "secret input")] == [reveal] * 2
    assert "mail1" in Path("out/index.html").read_text()
    assert "mail1" not in Path("out/grades.json").read_text()

    wider.edit("private/quiz.py", "9.0), 2.0)", "9.0), 3.0)")
    assert "fails its proof" in retrylab("grade", "--out", "out").stderr
    wider.edit("private/quiz.py", "9.0), 3.0)", "8.0), 2.0)")
    assert "ana: 13 -> 14" in retrylab("grade", "--out", "out").stdout
    wider.path.rename("elsewhere")
    assert "Say where that is now" in retrylab("grade", "--out", "out").stderr


@pytest.mark.slow
def test_gradescope_keeps_a_hidden_case_hidden(pack, python, monkeypatch):
    hand_in(pack)
    assert write_autograder(open_packs(COURSE, [pack.path]), Path("grader.zip"), []) == 5
    shutil.unpack_archive("grader.zip")
    assert Path("run_autograder").read_text().endswith("results.json quiz\n")
    monkeypatch.setenv("PYTHONPATH", str(Path("retrylab/src").resolve()))
    python("-m", "retrylab.grading.gradescope", "in/ana", "results.json", "quiz")
    [told, _] = [each["output"] for each in json.loads(Path("results.json").read_bytes())["tests"]]
    assert told == "FAILED  tells similar names apart\n  A hidden case."
