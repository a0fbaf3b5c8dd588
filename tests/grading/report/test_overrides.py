from pathlib import Path

import pytest

from retrylab.errors import UsageError
from tests.grading.handins import right, starter, table, wrong

ROSTER = "Name,ID,Email,Group\nAna A,1,ana@example.org,Red\nBo B,2,,Red\nCy C,3,,\nCy C,4,,\n"


@pytest.fixture
def graded(instructor):
    instructor.grade({"Red/lab.ipynb": wrong(), "3/lab.ipynb": starter()}, roster=ROSTER)
    return instructor


def test_a_mark_and_a_comment_reach_every_report_and_survive_a_regrade(graded):
    graded.override('1,amplification,1.5,"Close, <b>so</b> half"', "1,,,See me", "2,RetryBudget,,Neat")
    written = Path("out/overrides.csv").read_bytes()
    assert graded.changes == {"1": (4, 5.5)}
    assert graded.grade(regrade=True) == {"1": 5.5, "2": 4, "3": None, "4": None}
    assert [row[-1] for row in table("out/canvas.csv")[2:]] == ["5.5", "4"]
    page = Path("out/feedback/1.html").read_text()
    assert all(text in page for text in ("5.5 of 6 points", "Close, &lt;b&gt;so", "See me"))
    assert "See me" not in Path("out/feedback/2.html").read_text()
    assert Path("out/overrides.csv").read_bytes() == written
    assert graded.override()["1"] == 4


@pytest.mark.parametrize("name", ["1", "ANA@example.org", "Ana A", "1.0"])
def test_a_student_goes_by_any_of_their_ids(name, graded):
    assert graded.override(f"{name},total,6,")["1"] == 6


def test_a_teams_row_is_for_all_and_a_members_own_comes_after_it(graded):
    assert graded.override("2,amplification,1,", "Red,amplification,2,").items() >= {"1": 6, "2": 5}.items()


def test_a_total_settles_work_that_had_no_grade(graded):
    assert (graded.override("3,,0,", "4,,5,Oral exam"), graded.problems) == ({"1": 4, "2": 4, "3": 0, "4": 5}, {})


def test_a_mark_below_what_was_earned_is_a_problem(graded):
    graded.override("1,amplification,1,")
    assert graded.grade({"Red/lab.ipynb": right()})["1"] == 5
    assert "gives 1 for amplification, which earned 2" in graded.problems["1"]


@pytest.mark.parametrize(
    ("row", "why"),
    [("9,,1,", "is nobody's id"), ("Cy C,,1,", "could be 3 or 4"), ("1,retry,1,", "not in the assignment")],
)
def test_a_row_that_is_not_used_is_named(row, why, graded):
    assert graded.override(row) == {"1": 4, "2": 4, "3": None, "4": None}
    assert "line 2, is not used" in graded.notes
    assert why in graded.notes


@pytest.mark.parametrize(
    ("row", "why"),
    [
        ("1,amplificaton,1,", "Did you mean 'amplification'"),
        ("1,amplification,3,", "has 2 points"),
        ("1,,85,", "has 6 points"),
        ("1,,-1,", "not a number of points"),
        ("1,,nan,", "not a number of points"),
        (",,1,", "names no student"),
        ("1,amplification,1,5", "may be one number"),
        ("A, Ana,amplification,1", "put quotes around the name"),
        ("1,,1,5,good", "5 cells under 4 headings"),
        ('1,,1,"good\n2,,2,', "never closed"),
    ],
)
def test_a_bad_row_stops_the_run_and_names_its_line(row, why, graded):
    with pytest.raises(UsageError, match=f"line 2: .*{why}"):
        graded.override(row)


@pytest.mark.parametrize(
    "text",
    [
        "student,exercise,points,comment\n7,amplification,1.5,",
        'student,exercise,points,comment\n"Doe, Jane",amplification,"1,5",',
        "student,exercise,points,comment\nid 007,amplification,1.5,",
        "student;exercise;points;comment\nDoe, Jane;amplification;1,5;Close, but late",
        "student,exercise,points,comment;;;\n7;amplification;1,5;",
        "student,exercise,points,comment\n7;amplification;1,5;Close, but late",
        "student;exercise;points;comment\n42;amplification;1,5;",
    ],
)
def test_a_row_as_a_spreadsheet_saves_it(text, instructor):
    instructor.grade({"007/a.ipynb": wrong()}, roster="Name,ID,SIS ID\nJane Doe,007,0042\n")
    Path("out/overrides.csv").write_text(text)
    assert instructor.grade() == {"007": 5.5}


@pytest.mark.parametrize("name", ["Participant 507", "Teilnehmer/in507"])
def test_a_student_goes_by_moodles_identifier(name, instructor):
    sheet = "ID,Name,Status,Bewertung,Bestwertung,Zuletzt\nTeilnehmer/in507,Ana A,x,,10,-\n"
    instructor.grade({"Ana A_507_assignsubmission_file/a.ipynb": wrong()}, roster=sheet)
    assert instructor.override(f"{name},,5,") == {"507": 5}


def test_an_id_that_may_have_lost_its_zeros_holds_up_both_students(instructor):
    instructor.grade({"7/a.ipynb": wrong(), "007/a.ipynb": wrong()})
    assert instructor.override("7,,5,") == {"007": None, "7": None}
    assert "'id 7'" in instructor.problems["7"]
    assert instructor.override("id 7,,5,") == {"007": 4, "7": 5}


def test_a_total_that_voids_an_appeal_is_a_problem(graded):
    assert graded.override("1,,5,", "1,amplification,2,On appeal")["1"] == 5
    assert "line 3, does not change the grade, because line 2 sets the total" in graded.problems["1"]


def test_headings_that_a_spreadsheet_has_quoted_as_one_cell_are_named_as_the_cause(graded):
    Path("out/overrides.csv").write_text('"student,exercise,points,comment";;;\n1;amplification;1,5;')
    with pytest.raises(UsageError, match="each in a cell of its own"):
        graded.grade()
