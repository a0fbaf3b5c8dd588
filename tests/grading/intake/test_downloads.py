"""Whose file is whose, and which exercise notebook it answers. No student's code is run here."""

import io
import json
import unicodedata
import zipfile
from pathlib import Path

import pytest

from retrylab.curriculum import COURSE
from retrylab.errors import UsageError
from retrylab.grading.intake import canvas, uploads
from retrylab.grading.intake.downloads import collect
from retrylab.grading.intake.history import read_download
from tests.grading.handins import WRONG, Notebook, starter, write, zipped

LAB = "09_retry_budgets"
KNOWN = canvas.Known(tuple(COURSE.assignments))
DONE, DRAFT = Notebook(), Notebook().answer(WRONG)
LITTER = {"__MACOSX/._lab.ipynb": b"\0\5", ".DS_Store": b"\0", "Thumbs.db": b"\0"}


def works(path, out="out"):
    return read_download(COURSE, collect(Path(path), Path(out), KNOWN))


def to_grade(path, out="out"):
    """For each student, the files that would be run."""
    return {who.id: [each.file for each in work.hand_ins] for who, work in works(path, out).items()}


def unused(path):
    return {each.file: each.why for work in works(path).values() for each in work.unused}


@pytest.fixture(params=[write, zipped], ids=["folder", "zip"])
def handed_in(request):
    return lambda files: request.param("in.zip" if request.param is zipped else "in", files)


def test_a_folder_for_each_student(handed_in):
    files = {"s1/lab (1).ipynb": DONE, "s1/.ipynb_checkpoints/a.ipynb": DRAFT, "s2/deep/er/x.ipynb.txt": DONE}
    assert to_grade(handed_in(files | LITTER)) == {"s1": ["s1/lab (1).ipynb"], "s2": ["s2/deep/er/x.ipynb.txt"]}


def test_a_flat_folder_joins_the_notebooks_of_one_student(handed_in):
    files = {f"s1_{LAB}.ipynb": DONE, "s1_04_backoff.ipynb": Notebook("04_backoff"), "s2.ipynb": DONE, "a.xlsx": b""}
    path = handed_in(files)
    assert {name: len(files) for name, files in to_grade(path).items()} == {"s1": 2, "s2": 1}
    assert collect(path, Path("out"), KNOWN).notes == ["Ignored, as nobody's: a.xlsx"]


def test_one_notebook():
    assert to_grade(write(".", {"mine.ipynb": DONE}) / "mine.ipynb") == {"mine": ["mine.ipynb"]}


def test_a_wrapping_folder_is_stepped_into_unless_it_is_a_class_of_one():
    assert list(to_grade(zipped("a.zip", {"week 3/s1/a.ipynb": DONE, "week 3/s2/a.ipynb": DONE}))) == ["s1", "s2"]
    assert list(to_grade(zipped("b.zip", {"s1/a.ipynb": DONE}))) == ["s1"]


@pytest.mark.parametrize(
    ("name", "known", "parts"),
    [
        (f"one_LATE_11_1000_{LAB}-1.ipynb", [], ("one", "11", True, f"{LAB}-1.ipynb")),
        ("学生_12_1001_lab (1).ipynb", [], ("学生", "12", False, "lab (1).ipynb")),
        ("team12_LATE_102_901_lab.ipynb", [], ("team12", "102", True, "lab.ipynb")),
        ("team_12_102_901_lab.ipynb", [], ("team_12", "102", False, "lab.ipynb")),
        ("red_12_LATE_102_901_lab.ipynb", [], ("red_12", "102", True, "lab.ipynb")),
        ("red_12_102_901_lab.ipynb", ["102"], ("red_12", "102", False, "lab.ipynb")),
        ("red_12_102_901_lab.ipynb", ["12", "102"], ("red", "12", False, "901_lab.ipynb")),
        ("doe_102_901_2024001_lab.ipynb", [], ("doe", "102", False, "2024001_lab.ipynb")),
        ("doe_102_901_late_3_4_lab.ipynb", [], ("doe", "102", False, "late_3_4_lab.ipynb")),
        ("doe_102_901_10_capstone.ipynb", [], ("doe", "102", False, "10_capstone.ipynb")),
        ("12_102_901_lab.ipynb", [], ("12", "102", False, "lab.ipynb")),
        ("_102_901_lab.ipynb", [], ("", "102", False, "lab.ipynb")),
        ("LATE_102_901_lab.ipynb", [], ("", "102", True, "lab.ipynb")),
        ("anon_Xy3aB_1002_lab.ipynb", [], ("", "Xy3aB", False, "lab.ipynb")),
        ("LATE_anon_Xy3aB_1002_lab.ipynb", [], ("", "Xy3aB", True, "lab.ipynb")),
        ("three_13_text.html", [], ("three", "13", False, "text.html")),
    ],
)
def test_every_name_that_canvas_writes(name, known, parts):
    entry = canvas.read_name(name, canvas.Known(KNOWN.notebooks, known))
    assert (entry.submitter.name, entry.submitter.id, entry.late, entry.file) == parts


@pytest.mark.parametrize("form", ["{}_2024_10_lab.ipynb", "2024_10_15_{}.ipynb", "{}_1001_10_capstone.ipynb"])
def test_a_date_is_not_a_canvas_id(form):
    assert len(to_grade(write("in", {form.format(name): DONE for name in ("ana", "bo")}))) == 2


@pytest.mark.parametrize("name", ["#42 Kim", "~lee", "lee~", ".lee", "venv", "lee.tmp", "feedback", "solutions"])
def test_a_student_may_have_any_name(name, handed_in):
    files = {f"{name}/a.ipynb": DONE, f"{name}2.ipynb": DONE, "s1/a.ipynb": DONE, ".idea/a.xml": b""}
    assert to_grade(handed_in(files)) == {
        name: [f"{name}/a.ipynb"],
        f"{name}2".lstrip("."): [f"{name}2.ipynb"],
        "s1": ["s1/a.ipynb"],
    }


def test_a_student_with_only_litter_is_still_there(handed_in):
    files = {"s1/.ipynb_checkpoints/a.ipynb": DONE, "s2/a.ipynb.bak": DONE, "s3/a.ipynb~": DRAFT, "s3/a.ipynb": DONE}
    assert to_grade(handed_in(files)) == {"s1": [], "s2": ["s2/a.ipynb.bak"], "s3": ["s3/a.ipynb"]}


@pytest.mark.parametrize("state", [{}, {".grading/lock": b""}])
def test_a_grades_folder_is_no_student_and_hides_none(state, handed_in):
    reports = dict.fromkeys(["grades.json", "index.html", "feedback/s1.html", "moodle-feedback.zip"], b"") | state
    files = {f"{folder}/{name}": b"" for folder in ("old grades", "s1") for name in reports}
    assert to_grade(path := handed_in(files | {"s1/a.ipynb": DONE})) == {"s1": ["s1/a.ipynb"]}
    assert unused(path) == {}


def test_out_may_be_among_the_hand_ins_but_not_on_one():
    (write("in", {"s1/a.ipynb": DONE, "s2/a.pdf": b""}) / "grades").mkdir()
    assert list(to_grade("in", "in/grades")) == ["s1", "s2"]
    for out in "in/s1", "in/s2":
        with pytest.raises(UsageError, match="holds hand-ins"):
            to_grade("in", out)


def test_downloads_that_lie_in_one_folder_are_not_students():
    first = zipped("a.zip", {"ana_1_91_a.ipynb": DONE, "bo_2_92_a.ipynb": DONE}).read_bytes()
    write("in", {"week 4.zip": first, "late/Cy_3_assignsubmission_file/a.ipynb": DONE})
    assert sorted(to_grade("in")) == ["1", "2", "3"]


@pytest.mark.parametrize(
    "names",
    [
        ("s1/a.ipynb", "s1/mine.py", "s1/more.py", "s1/other.py"),
        ("s1.ipynb", "mine.py", "more.py"),
        ("ana_1_91_a.ipynb", "ana_1_92_mine-1.py", "ana_1_93_more.py"),
        tuple(f"Ana_1_assignsubmission_file_{name}" for name in ("a.ipynb", "mine.py", "more.py")),
    ],
)
def test_modules_beside_a_notebook_come_with_it(names):
    contents = [Notebook().add("import mine"), b"from more import *", b"x = 1", b"y = 2"]
    [work] = works(write("in", dict(zip(names, contents, strict=False)))).values()
    assert work.hand_ins[0].modules == {"mine.py": "from more import *", "more.py": "x = 1"}


def test_moodles_default_group_has_no_number():
    assert list(to_grade(zipped("in.zip", {"Default group_assignsubmission_file/a.ipynb": DONE}))) == ["Default group"]


@pytest.mark.parametrize("joint", ["/", "_/", "_"])
def test_moodle_keeps_namesakes_apart(joint, handed_in):
    name = unicodedata.normalize("NFD", "Étudiant_e Un")
    files = {f"{name}_{number}_assignsubmission_file{joint}lab.ipynb": DONE for number in (7, 8)}
    students = works(handed_in(files))
    assert [(each.id, each.name) for each in students] == [("7", "Étudiant_e Un"), ("8", "Étudiant_e Un")]


def test_utf_8_names_without_the_flag_that_says_so():
    content = zipped("in.zip", {"@@@@@@/a.ipynb": DONE}).read_bytes()
    Path("in.zip").write_bytes(content.replace(b"@@@@@@", "学生".encode()))
    assert list(to_grade("in.zip")) == ["学生"]


def test_a_students_own_zip_of_the_whole_course_gives_their_work_and_not_the_solutions():
    course = {f"my-course/exercises/{LAB}.ipynb": DRAFT, f"my-course/solutions/{LAB}.ipynb": DONE}
    course |= {f"my-course/notebooks/{LAB}.ipynb": Notebook(LAB, "notebooks"), "my-course/copy.ipynb": starter()}
    files = {"s1/all.zip": zipped("all.zip", course).read_bytes()}
    assert to_grade(write("in", files)) == {"s1": [f"s1/all.zip/my-course/exercises/{LAB}.ipynb"]}


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        ("a.ipynb", b"", "it is empty"),
        ("a.ipynb", b"<!doctype html>", "not a notebook"),
        ("a.ipynb", b"[" * 100_000, "not a notebook"),
        ("a.ipynb", b"\x89PNG\xff\xfe\xfd", "not a notebook"),
        ("a.ipynb", b"[1]", "JSON, but not a notebook"),
        ("a.ipynb", json.dumps({"cells": [{}] * 30_000}).encode(), "limit of 2 MB"),
        ("a.pdf", b"%PDF", "not a notebook"),
        ("a.zip", b"PK", "not a whole zip"),
    ],
    ids=range(8),
)
def test_an_unreadable_file_says_why(name, content, why):
    assert why in unused(write("in", {f"s1/{name}": content}))[f"s1/{name}"]


def test_a_link_to_another_students_work_is_not_followed():
    write("in", {"s1/a.ipynb": DONE, "s2/notes.md": b""})
    Path("in/s2/a.ipynb").symlink_to("../s1/a.ipynb")
    assert to_grade("in") == {"s1": ["s1/a.ipynb"], "s2": []}


def test_a_file_past_the_limit_is_not_read():
    with (write("in", {"s1/a.ipynb": b""}) / "s1/a.ipynb").open("w") as file:
        file.truncate(uploads.MAX_FILE + 1)
    assert unused("in") == {"s1/a.ipynb": "it is larger than the limit of 200 MB"}
    with pytest.raises(UsageError, match="larger than the limit of 200 MB"):
        collect(Path("in/s1/a.ipynb"), Path("out"), KNOWN)


@pytest.mark.parametrize("name", ["../a.ipynb", "/tmp/a.ipynb", "s1/../../a.ipynb", "..\\a.ipynb", "C:/a.ipynb"])
def test_an_entry_that_points_outside_is_refused(name):
    with pytest.raises(UsageError, match="points outside the folder"):
        to_grade(zipped("in.zip", {"s1/a.ipynb": DONE, name: DONE}))


def test_a_zip_that_would_unpack_past_the_limit_is_refused():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("s1/a.ipynb", b"{}")
        archive.infolist()[0].file_size = uploads.MAX_UNPACKED + 1
    with pytest.raises(UsageError, match="more than the limit"):
        to_grade(write(".", {"in.zip": content.getvalue()}) / "in.zip")


def test_a_corrupt_zip_is_refused_before_anything_is_written(retrylab):
    whole = zipped("in.zip", {"s1/a.ipynb": DONE}).read_bytes()
    write(".", {"short.zip": whole[:500], "flipped.zip": whole[:200] + b"\0" * 50 + whole[250:]})
    with pytest.raises(UsageError, match="not a whole zip"):
        to_grade("short.zip")
    done = retrylab("grade", "flipped.zip", "--out", "out")
    assert (done.returncode, done.stderr.count("\n"), Path("out").exists()) == (2, 1, False)
    assert "damaged at 's1/a.ipynb'" in done.stderr


@pytest.mark.parametrize("name", ["chandini", "ana-hand-in", "resubmission", "Shandino Q"])
def test_a_class_of_one_keeps_its_id(name, handed_in):
    assert list(to_grade(handed_in({f"{name}/lab.ipynb": DONE}))) == [name]
    assert list(to_grade(zipped(f"{name}.zip", {f"{name}/{LAB}.ipynb": DONE}))) == [name]


@pytest.mark.parametrize(
    ("stem", "owner"), [("ana04_backoff", "ana"), ("s104_backoff", "s104_backoff"), ("s_04_backoff2", "s_04_backoff2")]
)
def test_only_a_whole_notebook_name_is_taken_out_of_an_id(stem, owner):
    assert list(to_grade(write("in", {f"{stem}.ipynb": DONE}))) == [owner]


@pytest.mark.parametrize(
    ("files", "owners"),
    [
        (["week 3/s1/a.ipynb", "week 3/s2/a.ipynb"], ["s1", "s2"]),
        (["lab4_submissions/s1.ipynb", "lab4_submissions/s2.ipynb"], ["s1", "s2"]),
        (["late/ana_1_91_a.ipynb", "late/bo_2_92_a.ipynb", "late/README.md", "s1/a.ipynb"], ["1", "2", "s1"]),
        (["late/Cy_3_assignsubmission_file/a.ipynb", "late/README.md", "s1/a.ipynb"], ["3", "s1"]),
        ([f"exercises/{LAB}.ipynb"], ["in"]),
        (["s1/a.ipynb.bak", "s1/README.md"], ["s1"]),
    ],
)
@pytest.mark.parametrize("beside", ["README.md", "README", "readme.pdf", "marks.xlsx"])
def test_a_readme_hides_no_notebook(files, owners, beside, handed_in):
    found = to_grade(handed_in({name: DONE if ".ipynb" in name else b"text" for name in [*files, beside]}))
    assert {who: len(notebooks) for who, notebooks in found.items()} == dict.fromkeys(owners, 1)
