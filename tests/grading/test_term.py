"""One grades folder through a term: late work, faults, appeals and fresh starts."""

import shutil
import stat
from pathlib import Path

import pytest

from retrylab.errors import UsageError
from tests.grading.handins import Notebook, right, starter, students, table, write, wrong, zipped

pytestmark = pytest.mark.slow

BACKOFF, BUDGETS = "04_backoff", "09_retry_budgets"
ROSTER = "Student,ID\nAna A,101\nBo B,102\nCy C,103\n"
FIRST = {"aana_101_900_lab.ipynb": right(1), "bbo_102_901_lab.ipynb": wrong(2)}
LATE = {"bbo_LATE_102_950_lab-1.ipynb": right(2), "ccy_LATE_103_951_lab.ipynb": wrong(3)}
NAMINGS = {
    "canvas": lambda day: f"aana_7_90{day}_lab.ipynb",
    "moodle": lambda day: "Ana A_7_assignsubmission_file/lab.ipynb",
    "folders": lambda day: f"7/lab{day}.ipynb",
}


def test_late_work_is_added_and_the_options_are_remembered(instructor):
    assert instructor.grade(FIRST, roster=ROSTER, title="Lab (7)", out_of=12, timeout=9) == {
        "101": 6,
        "102": 4,
        "103": None,
    }
    page = Path("out/feedback/101.html").read_bytes()
    Path("download-0.zip").unlink(), Path("roster.csv").unlink()
    assert instructor.grade(LATE) == {"101": 6, "102": 6, "103": 4}
    assert (instructor.changes, instructor.problems) == ({"102": (4, 6), "103": (None, 4)}, {})
    assert (instructor.notebooks_run, Path("out/feedback/101.html").read_bytes()) == (2, page)
    assert [row[-1] for row in table("out/canvas.csv")] == ["Lab (7)", "12", "12", "12", "8"]
    assert [each["late"] for each in instructor.students.values()] == [False, True, True]


@pytest.mark.parametrize("inputs", [(FIRST, LATE), (LATE, FIRST)])
def test_inputs_in_any_order_together_or_apart(inputs, instructor):
    assert instructor.grade(*inputs) == {"101": 6, "102": 6, "103": 4}
    instructor.grade(inputs[0], fresh=True)
    assert instructor.grade(inputs[1]) == {"101": 6, "102": 6, "103": 4}


@pytest.mark.parametrize("name", NAMINGS.values(), ids=NAMINGS)
def test_importing_the_first_download_again_does_not_undo_late_work(name, instructor):
    instructor.grade(zipped("first.zip", {name(1): wrong()}, day=1))
    instructor.grade(zipped("second.zip", {name(2): right()}, day=2))
    assert instructor.grade("first.zip") == instructor.grade(shutil.copy("first.zip", "copy.zip")) == {"7": 6}
    assert "is an earlier version" in instructor.notes


@pytest.mark.parametrize("name", NAMINGS.values(), ids=NAMINGS)
@pytest.mark.parametrize(
    ("later", "score", "said"),
    [(wrong(), 4, "which scored 6"), (starter(), 6, "still counts"), (b"{", 6, "could not be graded")],
    ids=["worse", "blank", "damaged"],
)
def test_a_later_upload_costs_nothing_without_a_problem_line(name, later, score, said, instructor):
    instructor.grade({name(1): right()})
    for _ in range(2):
        assert instructor.grade({name(2): later}) == {"7": score}
        assert said in instructor.problems["7"]


def test_a_folder_that_is_edited_and_put_back_is_followed(instructor):
    for notebook, score in (wrong(), 4), (right(), 6), (wrong(), 4), (right(), 6):
        assert instructor.grade(write("in", {"a/lab.ipynb": notebook})) == {"a": score}
    assert instructor.problems == {}


def test_one_late_notebook_of_two_keeps_the_other_and_ends_its_problem(instructor):
    first = {"a/1.ipynb": right(), "a/2.pdf": b"%PDF"}
    assert instructor.grade(first, only=["4", "9"]) == {"a": None}
    assert instructor.grade({"a/2.ipynb": Notebook(BACKOFF)}) == instructor.grade(first) == {"a": 16}
    assert instructor.problems == {}


@pytest.mark.parametrize("folder", ["102", "Bo B"])
def test_work_that_came_by_hand_joins_its_student(folder, instructor):
    instructor.grade(FIRST, roster=ROSTER)
    assert instructor.grade({f"{folder}/lab.ipynb": right()}) == {"101": 6, "102": 6, "103": None}


def test_the_assignment_can_grow_but_not_be_swapped(instructor):
    instructor.grade({"a/1.ipynb": right(), "a/2.ipynb": Notebook(BACKOFF)}, only=["9"])
    with pytest.raises(UsageError, match="give another --out, or --fresh"):
        instructor.grade(only=["4"])
    assert instructor.grade(only=["4", "9"]) == {"a": 16}
    assert (instructor.grade(only=["9"]), instructor.problems) == ({"a": 6}, {})


def test_a_fault_of_the_machine_is_no_grade_and_is_not_kept(instructor):
    Path("outage").touch()
    assert instructor.grade(FIRST) == {"101": None, "102": None}
    assert (len(table("out/canvas.csv")), list(instructor.problems)) == (2, ["101", "102"])
    Path("outage").unlink()
    assert (instructor.grade(), instructor.problems) == ({"101": 6, "102": 4}, {})


def test_regrade_runs_everything_again_and_a_fall_is_a_problem(instructor):
    instructor.grade(FIRST)
    Path("stricter").touch()
    assert instructor.grade() == {"101": 6, "102": 4}
    assert instructor.grade(regrade=True) == {"101": 0, "102": 0}
    assert "was 6 in an earlier run" in instructor.problems["101"]
    assert "A final score of 0: 101, 102" in instructor.notes


def test_fresh_keeps_the_old_folder_whole(instructor):
    instructor.grade(FIRST, title="Old")
    instructor.override("101,,5,")
    assert instructor.grade(LATE, fresh=True) == {"102": 6, "103": 4}
    assert (table("out/canvas.csv")[0][-1], Path("out/feedback/101.html").exists()) == (BUDGETS, False)
    shutil.move("out/earlier-1", "old"), shutil.rmtree("out"), shutil.move("old", "out")
    assert (instructor.grade(), instructor.notebooks_run) == ({"101": 5, "102": 4}, 0)


def test_a_refused_run_changes_nothing(instructor):
    instructor.grade(FIRST)
    before = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    with pytest.raises(UsageError, match="no folder, zip or notebook"):
        instructor.grade(LATE, "typo.zip", fresh=True)
    assert {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()} == before


def test_a_student_whom_a_new_roster_drops_is_named(instructor):
    instructor.grade(FIRST, roster=ROSTER)
    assert instructor.grade(roster="Student,ID\nAna A,101\n") == {"101": 6, "102": 4}
    assert "103 is no longer in the gradebook" in instructor.notes
    assert "No one row" in instructor.problems["102"]


@pytest.mark.parametrize("fresh", [False, True])
def test_private_reports_stay_so_and_new_ones_are_too(fresh, instructor):
    instructor.grade(FIRST)
    for path in "grades.csv", "feedback/102.html":
        Path("out", path).chmod(0o600)
    Path("out/grades.csv").write_text("my notes")
    instructor.grade(LATE, fresh=fresh)
    paths = ["grades.csv", "grades.edited-1.csv", "feedback/102.html", "feedback/103.html", ".grading"]
    paths += ["earlier-1"] if fresh else []
    assert [path for path in paths if stat.S_IMODE(Path("out", path).stat().st_mode) & 0o077] == []


@pytest.mark.parametrize("lost", [["ledger.json"], ["ledger.json", "ledger.spare.json"]])
def test_a_damaged_ledger_costs_no_grade(lost, instructor):
    instructor.grade(FIRST)
    write("out/.grading", dict.fromkeys(lost, b'{"format": 1}'))
    assert instructor.grade(LATE) == {"101": 6, "102": 6, "103": 4}


def test_a_hand_in_of_twenty_million_cells_is_refused_unparsed(instructor):
    bomb = zipped("lab.zip", {"lab.ipynb": b'{"cells": [' + b"{}," * 20_000_000 + b"{}]}"}).read_bytes()
    assert instructor.grade({"a/lab.zip": bomb, "b/lab.ipynb": right()}) == {"a": None, "b": 6}
    assert "millions of cells" in instructor.problems["a"]


@pytest.fixture
def released():
    """The first release graded these: Ana right, Bo wrong, Cy absent, Di's file cut short, and Ed's blank."""
    shutil.copytree(Path(__file__).with_name("released"), "out")
    return students("out")


def test_a_released_folder_opens_whole(released, instructor):
    assert instructor.grade() == {"101": 6, "102": 4, "103": None, "104": None, "105": None}
    for name, old in released.items():
        new = instructor.students[name]
        assert all(new[key] == old[key] for key in ("name", "score", "late", "files", "feedback"))
        assert [each["status"] for each in new["exercises"].values()] == [
            each["status"] for each in old["exercises"].values()
        ]
    assert (
        instructor.students["102"]["exercises"]["amplification"].items()
        >= released["102"]["exercises"]["amplification"].items()
    )
    assert "raised ValueError: no idea" in Path("out/feedback/102.html").read_text()
    assert (table("out/canvas.csv")[0][-1], list(instructor.problems)) == ("Lab (7)", ["103", "104", "105"])
    assert list(Path("out").rglob("*edited*")) == []


def test_a_released_folder_takes_late_work_and_its_own_download(released, instructor):
    assert instructor.grade(LATE | {"ddi_104_952_lab.ipynb": right()}) == {
        "101": 6,
        "102": 6,
        "103": 4,
        "104": 6,
        "105": None,
    }
    assert "without their notebooks: 2" in instructor.notes
    assert instructor.grade(FIRST) == {"101": 6, "102": 6, "103": 4, "104": 6, "105": None}
    assert (list(instructor.problems), instructor.changes) == (["105"], {})


def test_a_released_folder_without_its_grades_is_not_overwritten(released, instructor):
    Path("out/grades.json").write_text("{")
    with pytest.raises(UsageError, match=r"grades\.json cannot be read"):
        instructor.grade(LATE)
    assert Path("out/feedback/101.html").exists()


def test_a_folder_with_a_ledger_in_format_1_opens_whole_and_takes_late_work(instructor):
    """It has a Moodle worksheet and an appeal. Ana is right, Bo is wrong, and Cy has handed in a PDF."""
    shutil.unpack_archive(Path(__file__).with_name("released_with_a_ledger.zip"))
    assert (instructor.grade(), instructor.changes) == ({"7": 6, "8": 5, "9": None}, {})
    assert (instructor.book.title, "On appeal" in Path("out/feedback/8.html").read_text()) == ("Lab 9", True)
    late = {f"Cy C_9_assignsubmission_file/{name}.ipynb": Notebook(name) for name in (BACKOFF, BUDGETS)}
    assert instructor.grade(late) == {"7": 6, "8": 5, "9": 6}
    assert [row[1] for row in table("out/moodle.csv")] == ["Grade", "100.00", "83.33", "100.00"]
    assert list(Path("out").rglob("*edited*")) == list(Path("out").rglob("*damaged*")) == []
