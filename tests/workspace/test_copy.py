import json
import shutil
from pathlib import Path

import nbformat
import pytest

from retrylab.errors import UsageError
from retrylab.faults.jobs import Function
from retrylab.faults.kill_sweep import distinct_kills, prepare
from retrylab.sandbox.interpreter import EXPERIMENT_LIMIT, run_sandboxed
from retrylab.sandbox.program import Program
from retrylab.workspace import Update, Workspace, answers, copy, originals, progress
from tests import released
from tests.editing import change, open_and_run, sources, write_cell

LESSON, EXERCISES, PAGE = "notebooks/04_backoff.ipynb", "exercises/04_backoff.ipynb", "docs/glossary.md"
ANSWER = "def retry(operation, **limits):\n    return 'mine, é'"


@pytest.fixture
def course(tmp_path, monkeypatch):
    root = tmp_path / "course"
    for name in LESSON, EXERCISES, PAGE:
        (root / name).parent.mkdir(parents=True)
        shutil.copy(originals.course_root() / name, root / name)
    monkeypatch.setattr(copy, "course_root", lambda: root)
    return root


@pytest.fixture
def workspace(tmp_path, course):
    workspace = Workspace(tmp_path / "my course")
    assert workspace.update().added == [EXERCISES, LESSON, PAGE]
    return workspace


@pytest.fixture
def mine(workspace):
    return workspace.root / EXERCISES


def new_edition(course, text="second edition"):
    for name in LESSON, EXERCISES:
        write_cell(course / name, "text-00", text)
    (course / PAGE).write_text(text)


def test_a_lesson_is_handed_out_without_its_outputs(workspace, course):
    def outputs(root):
        return [output for cell in nbformat.read(root / LESSON, 4).cells for output in cell.get("outputs", [])]

    assert outputs(course)
    assert not outputs(workspace.root)


def test_a_second_update_touches_nothing(workspace, mine):
    def files():
        return {path: path.stat().st_mtime_ns for path in workspace.root.rglob("*.*") if path.is_file()}

    write_cell(mine, "retry", ANSWER)
    open_and_run(workspace.root / LESSON)
    before = files()
    assert workspace.update() == Update()
    assert files() == before


def test_opening_and_running_is_no_edit(workspace, course):
    for edition in "second", "third":
        for name in LESSON, EXERCISES:
            open_and_run(workspace.root / name)
        new_edition(course, edition)
        assert workspace.update() == Update(refreshed=[EXERCISES, LESSON, PAGE])
        assert sources(workspace.root / LESSON) == sources(course / LESSON)
    assert not list(workspace.root.rglob("*.old-*"))


def test_answers_and_helpers_are_carried_into_a_new_edition_and_the_old_one_is_kept(workspace, course, mine):
    write_cell(mine, "retry", ANSWER)
    write_cell(mine, "setup", "import mine")
    change(mine, lambda notebook: notebook.cells.insert(6, nbformat.v4.new_code_cell("helper = 1")))
    before = mine.read_bytes()
    new_edition(course)
    write_cell(course / EXERCISES, "retry", "def retry(): 'a new starter'")
    write_cell(course / EXERCISES, "setup", "import ours")

    assert workspace.update().carried[EXERCISES].read_bytes() == before
    nbformat.validate(nbformat.read(mine, 4))
    expected = list((sources(course / EXERCISES) | {"retry": ANSWER}).values())
    expected[6:6], expected[2:2] = ["helper = 1"], ["import mine"]
    assert list(sources(mine).values()) == expected
    assert workspace.update() == Update()

    new_edition(course, "third edition")
    workspace.update()
    assert list(sources(mine).values()) == ["third edition", *expected[1:]]


@pytest.mark.parametrize("editor", ["drops ids", "moves ids to metadata", "own cell"])
def test_no_starter_comes_back_to_override_an_answer(workspace, course, mine, editor):
    write_cell(mine, "retry", ANSWER)
    content = json.loads(mine.read_bytes())
    for cell in content["cells"]:
        if editor == "drops ids":
            del cell["id"]
        elif editor == "moves ids to metadata":
            cell["metadata"] = {"id": cell.pop("id")}
        elif cell["id"] == "retry":
            cell.update(id="a1b2", metadata={})
    mine.write_text(json.dumps(content), encoding="utf-8-sig", newline="\r\n")
    new_edition(course)
    workspace.update()
    assert list(sources(mine).values()) == list((sources(course / EXERCISES) | {"retry": ANSWER}).values())


def test_work_that_cannot_be_carried_is_left_alone(workspace, course, mine):
    for path in mine, workspace.root / PAGE:
        path.write_text("my work")
    new_edition(course)
    assert workspace.update() == Update(refreshed=[LESSON], kept=[EXERCISES, PAGE])
    assert workspace.update() == Update(kept=[EXERCISES, PAGE])
    assert mine.read_text() == (workspace.root / PAGE).read_text() == "my work"


def test_a_workspace_in_use_only_gains_what_is_missing(workspace, course, mine):
    mine.unlink()
    new_edition(course)
    assert workspace.update(in_use=True) == Update(added=[EXERCISES])
    assert workspace.update() == Update(refreshed=[LESSON, PAGE])


def test_with_no_usable_records_nothing_is_lost(workspace, course, mine, capsys):
    write_cell(mine, "retry", ANSWER)
    for path in workspace.state.glob("*.json"):
        path.write_text("{")
    new_edition(course)
    assert workspace.update().kept == [PAGE]
    assert sources(mine)["retry"] == ANSWER
    assert "damaged" in capsys.readouterr().err


def test_a_released_workspace_opens_whole():
    workspace = Workspace(released.unpack_workspace("old"))
    answer = sources(workspace.root / EXERCISES)["backoff_delay"]
    update = workspace.update()
    assert (list(update.carried), update.kept) == ([EXERCISES], [])
    assert "notebooks/05_stampede.ipynb" in update.refreshed
    for name, original in originals.Originals.of(originals.course_root()).files.items():
        if name.endswith(".ipynb"):
            theirs = {"backoff_delay": answer} if name == EXERCISES else {}
            assert sources(workspace.root / name) == sources(original) | theirs
    assert progress.read(workspace.state) == progress.Progress({"backoff_delay"}, {"retry": 1})


def test_an_answer_that_passed_but_was_never_saved_is_put_back_once(workspace, mine):
    answers.keep(workspace.state, "retry", answers.Answer(["import math", "TRIES = 3", ANSWER]))
    assert workspace.update().restored == ["retry"]
    assert sources(mine)["retry"] == f"TRIES = 3\n\n\n{ANSWER}"
    assert workspace.update() == Update()
    workspace.reset("4")
    assert workspace.update() == Update()


def test_an_answer_is_put_back_below_a_saved_draft(workspace, mine):
    write_cell(mine, "retry", draft := f"{ANSWER}\n    wrong()")
    answers.keep(workspace.state, "retry", answers.Answer([ANSWER]))
    workspace.update()
    assert list(sources(mine).values())[6:8] == [draft, ANSWER]


def test_reset_keeps_an_answer_that_was_never_saved(workspace, course, mine):
    answers.keep(workspace.state, "retry", answers.Answer([ANSWER]))
    assert sources(workspace.reset("04_backoff")[1][0])["retry"] == ANSWER
    assert sources(mine) == sources(course / EXERCISES)


def test_reset_keeps_every_old_version(workspace, mine):
    for work in "first try", "second try", "first try":
        mine.write_text(work)
        workspace.reset("04_backoff")
    kept = {path.name: path.read_text() for path in mine.parent.glob("*.old-*")}
    assert kept == {"04_backoff.old-1.ipynb": "first try", "04_backoff.old-2.ipynb": "second try"}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *((typed, EXERCISES) for typed in ("04", "4", "Backoff", "04_backoff.ipynb", "retry_within", "retry_sh")),
        *((typed, LESSON) for typed in ("notebooks/04_backoff", "notebooks/4", f"my/{LESSON}")),
    ],
)
def test_reset_understands_names(workspace, typed, meant):
    assert workspace.reset(typed) == (meant, [])


def test_reset_takes_a_file_for_itself(workspace, monkeypatch):
    monkeypatch.chdir(workspace.root / "notebooks")
    assert workspace.reset("./04_backoff.ipynb")[0] == workspace.reset("04_backoff.ipynb")[0] == LESSON
    Path("notes.ipynb").write_text("mine")
    with pytest.raises(UsageError, match="has no original"):
        workspace.reset("notes.ipynb")


def test_reset_suggests_the_nearest_name(workspace):
    with pytest.raises(UsageError, match="Did you mean '04_backoff'"):
        workspace.reset("04_bakoff")


def test_the_originals_cannot_be_a_workspace(course):
    with pytest.raises(UsageError, match="original course"):
        Workspace(course).update()


@pytest.mark.parametrize("action", ["reset", "update"])
@pytest.mark.slow
def test_a_kill_never_loses_the_learners_work(action, course, tmp_path):
    # The stepper slows every call, and encoding a whole notebook makes thousands of them.
    change(course / EXERCISES, lambda each: each.update(cells=[c for c in each.cells if c.id in ("text-00", "retry")]))
    for name in LESSON, PAGE:
        (course / name).unlink()
    workspace = Workspace(Path("mine"))
    workspace.update()
    write_cell(workspace.root / EXERCISES, "retry", ANSWER)
    write_cell(course / EXERCISES, "text-00", "second edition")

    def setup():
        copy.course_root = lambda: course
        shutil.copytree(tmp_path / "mine", "mine")

    def answered():
        return sorted(path.name for path in workspace.root.glob("exercises/04*") if "mine, " in path.read_text())

    runs = Function(Program(workspace.update if action == "update" else lambda: workspace.reset("04")), 5)

    def sweep():
        prepare(setup)
        runs.complete().result()
        expected = answered()
        return expected, [(answered(), runs.complete().ok, answered()) for _ in distinct_kills(runs, setup)]

    expected, crashes = run_sandboxed(sweep, EXPERIMENT_LIMIT).result()
    assert len(crashes) > 10
    assert [each for each in crashes if not each[0] or each[1:] != (True, expected)] == []
