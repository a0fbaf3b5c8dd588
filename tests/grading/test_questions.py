"""Where the grader does not know what the assignment is, or whose work it has, it asks."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from retrylab.checks.pack_rules import open_packs
from retrylab.checks.pack_secrets import for_learners
from retrylab.curriculum import COURSE
from retrylab.distribute.handin import write_hand_in
from retrylab.errors import Question, UsageError
from retrylab.workspace import Workspace
from retrylab.workspace.labels import Label, with_label
from tests.authoring.conftest import Folder
from tests.editing import change, write_cell
from tests.grading.handins import Notebook, right, starter, students, table, write, wrong, zipped

BACKOFF, BUDGETS = "04_backoff", "09_retry_budgets"
THREE = {f"{name}/9.ipynb": right() for name in "abc"}
IN_MOODLE = "Ana A_7_assignsubmission_file/lab.ipynb"


def labelled(notebook, *assignment, packs=()):
    notebook.json = with_label(notebook.json, Label(assignment, packs))
    return notebook


@pytest.fixture
def pack():
    pack = Folder("exam")
    pack.edit("retrylab.toml", "lessons = []", f'lessons = ["{BUDGETS}"]')
    return pack


def quiz(pack):
    notebook = json.loads((pack.path / "exercises/quiz.ipynb").read_bytes())
    next(cell for cell in notebook["cells"] if cell["id"] == "add_host")["source"] = "def add_host(path, host): ..."
    return json.dumps(notebook).encode()


def test_a_pack_says_what_the_assignment_is(instructor, pack):
    instructor.grade(
        THREE | {"d/9.ipynb": right(), "d/q.ipynb": quiz(pack)}, packs=open_packs(COURSE, [pack.path]).packs
    )
    assert (instructor.scores["a"], instructor.book.max_score) == (6, 11)


def test_a_forgotten_pack_is_asked_for(instructor, pack):
    with pytest.raises(Question, match="exercises of a pack that I was not given"):
        instructor.grade(THREE | {"c/q.ipynb": quiz(pack)})
    assert not Path("out/grades.json").exists()
    assert instructor.grade("download-0.zip", only=["9"]) == dict.fromkeys("abc", 6)
    assert "a pack that I was not given" in instructor.notes
    with pytest.raises(Question, match="but the pack is for"):
        instructor.grade(packs=open_packs(COURSE, [pack.path]).packs)


@pytest.mark.parametrize("only", [[], ["9"]])
def test_a_hand_in_names_its_pack_even_without_the_packs_notebook(instructor, pack, only):

    (workspace := Workspace(Path("ana"))).update(packs=for_learners(course := open_packs(COURSE, [pack.path])))
    write_cell(mine := workspace.root / f"exercises/{BUDGETS}.ipynb", "amplification", right().source("amplification"))
    change(mine, lambda notebook: notebook.metadata.pop("retrylab"))
    assert write_hand_in(COURSE.with_packs(workspace.packs()), Path("ana.zip"), workspace, []).notebooks == [
        BUDGETS,
        "quiz",
    ]
    with pytest.raises(Question, match=r"not given \(exam\)"):
        instructor.grade("ana.zip", only=only)
    assert instructor.grade("ana.zip", only=["9"], without_packs=["exam"]) == instructor.grade() == {"ana": 2}
    instructor.grade("ana.zip", packs=course.packs, fresh=True)
    assert instructor.book.max_score == 11


def test_a_bundle_says_what_the_assignment_is(instructor, retrylab):
    retrylab("bundle", "lab.zip", "--only", BACKOFF, BUDGETS)
    shutil.unpack_archive("lab.zip")
    write_cell(mine := Path(f"retrylab/exercises/{BUDGETS}.ipynb"), "amplification", right().source("amplification"))
    assert instructor.grade({"a/9.ipynb": mine.read_bytes()}) == {"a": 2}
    assert (instructor.book.max_score, instructor.problems) == (16, {"a": f"No notebook for {BACKOFF} was handed in."})


@pytest.mark.parametrize(
    "odd",
    [
        {"c/4.ipynb": Notebook(BACKOFF)},
        {"d/4.ipynb": Notebook(BACKOFF)},
        {"d/9.ipynb": labelled(right(), BACKOFF, BUDGETS)},
    ],
    ids=["one more", "another", "a label that only one has"],
)
@pytest.mark.parametrize("late", [False, True])
def test_hand_ins_that_disagree_get_a_question_and_change_nothing(instructor, odd, late):
    before = instructor.grade(THREE) if late else None
    with pytest.raises(Question, match=rf"{BUDGETS}: \d of \d students") as asked:
        instructor.grade(odd if late else THREE | odd)
    assert ["--only", BUDGETS] in asked.value.answers
    assert instructor.grade() == before if late else not Path("out/grades.json").exists()
    assert instructor.grade(THREE | odd, only=["9"])["a"] == instructor.grade(odd)["a"] == 6


@pytest.mark.parametrize("extra", [starter(BACKOFF), starter(BACKOFF).add('hint("retry")')])
def test_a_notebook_that_was_only_opened_is_no_disagreement(instructor, extra):
    assert instructor.grade(THREE | {"c/4.ipynb": extra}) == dict.fromkeys("abc", 6)


@pytest.mark.parametrize(
    "junk", [3, {"format": 1, "assignment": [1], "packs": []}, {"format": 1, "assignment": [], "packs": ["\x1b"]}]
)
def test_a_label_that_makes_no_sense_is_none(instructor, junk):
    (notebook := right()).json["metadata"]["retrylab"] = junk
    assert instructor.grade({"a/9.ipynb": notebook}) == {"a": 6}


@pytest.mark.slow
def test_the_question_gives_a_command_that_works(retrylab):
    write("the class", {"a/9.ipynb": right(), "b/4.ipynb": Notebook(BACKOFF)})
    asked = retrylab("grade", "the class", "--out", "out", "--title", "Lab 9")
    [command] = [line for line in asked.stderr.splitlines() if line.endswith(f"--only {BUDGETS}")]
    assert (asked.returncode, retrylab(*shlex.split(command)[1:]).returncode) == (2, 0)
    assert (students("out")["a"]["score"], table("out/canvas.csv")[0][-1]) == (6, "Lab 9")


@pytest.mark.parametrize("name", ["hand-in.zip", "hand-in (2).zip", "my-course.zip"])
def test_a_zip_that_names_nobody_has_no_grade_until_it_has_an_owner(instructor, name):
    [(unnamed, score)] = instructor.grade(zipped(name, {f"exercises/{BUDGETS}.ipynb": right()})).items()
    assert (score, table("out/canvas.csv")[2:]) == (None, [])
    assert f"--move {unnamed}=ID" in instructor.problems[unnamed]
    assert instructor.grade(moves=[f"{unnamed}=101"]) == instructor.grade(name) == {"101": 6}

    zipped(name, {f"exercises/{BUDGETS}.ipynb": wrong()})  # The next student's, saved over it.
    assert instructor.grade(name, moves=[f"{name}=102"]) == {"101": 6, "102": 4}


def test_two_files_that_name_nobody_are_not_one_students(instructor):
    write(".", {f"one/{BUDGETS}.ipynb": right(), f"two/{BUDGETS}.ipynb": right()})
    instructor.grade("one")
    assert list(instructor.grade("two").values()) == [None, None]


def test_a_misfiled_hand_in_can_be_moved_withdrawn_and_put_back(instructor):
    instructor.grade({"ana/lab.ipynb": right(), "bo/lab.ipynb": right()})
    assert instructor.grade({"ana/cy.ipynb": wrong()}) == {"ana": 4, "bo": 6}
    assert instructor.grade(withdrawals=["ana/cy.ipynb"]) == instructor.grade("download-1.zip") == {"ana": 6, "bo": 6}
    assert instructor.grade(moves=["ana/cy.ipynb=cy"]) == {"ana": 6, "bo": 6, "cy": 4}
    assert instructor.grade(moves=["ana=ana"], withdrawals=["bo"]) == {"ana": 4}
    assert instructor.grade(moves=shlex.split(instructor.notes.partition("To undo: --move ")[2])[:1])["bo"] == 6
    for option, why in ({"moves": ["ana"]}, "its owner's id"), ({"withdrawals": ["di"]}, "No hand-in is called 'di'"):
        with pytest.raises(UsageError, match=why):
            instructor.grade(**option)
    with pytest.raises(UsageError, match="holds work of ana and bo"):
        instructor.grade(withdrawals=["download-0.zip"])


@pytest.mark.parametrize("order", ["123", "132", "321", "213"])
def test_on_moodle_the_dates_say_which_upload_is_the_last(instructor, order):
    for day in order:
        instructor.grade(zipped(f"{day}.zip", {IN_MOODLE: wrong() if day == "2" else right()}, day=int(day)))
    assert instructor.scores == instructor.grade("2.zip") == {"7": 6}


@pytest.mark.parametrize("make", [write, zipped], ids=["unpacked", "with one date"])
@pytest.mark.parametrize(("choice", "score"), [(1, 4), (2, 6)])
def test_with_no_dates_to_go_by_it_asks(instructor, make, choice, score):
    for number, notebook in enumerate([right(), wrong(), right()]):
        instructor.grade(make(f"{number}{'.zip' if make is zipped else ''}", {IN_MOODLE: notebook}))
    assert instructor.scores == instructor.grade() == {"7": None}
    path = shlex.split(instructor.problems["7"].split("--withdraw ")[choice])[0]
    assert instructor.grade(withdrawals=[path]) == {"7": score}


def test_a_second_version_that_is_named_after_an_absent_classmate_is_asked_about(instructor):
    files = {"ana/ana.ipynb": wrong(), "ana/bo.ipynb": right()}
    assert instructor.grade(files, roster="Name,ID\nAna A,ana\nBo B,bo\n") == {"ana": None, "bo": None}
    assert "--move ana/bo.ipynb=bo" in instructor.problems["ana"]
    assert (instructor.grade(moves=["ana/bo.ipynb=bo"]), instructor.problems) == ({"ana": 4, "bo": 6}, {})


def test_a_hand_in_that_was_zipped_by_hand_is_one_students(instructor):
    Path("mail").mkdir()
    zipped("mail/hand-in.zip", {f"{BUDGETS}.ipynb": right(), "other.ipynb": Notebook(BACKOFF)})
    assert instructor.grade("mail/hand-in.zip", moves=["hand-in.zip=cy"]) == {"cy": 16}


@pytest.mark.parametrize("name", ["README", "README.txt", "readme.pdf"])
def test_a_readme_is_not_taken_for_a_notebook_that_is_absent(instructor, name):
    assert instructor.grade({"a/9.ipynb": right(), f"a/{name}": b"text"}, only=["4", "9"]) == {"a": 6}
