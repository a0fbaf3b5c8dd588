"""Earlier versions, saves that would drop text, lost answers, and damaged notebooks."""

import errno
import json
import os
import shlex
from pathlib import Path

import nbformat
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from retrylab import storage
from retrylab.storage import digest
from retrylab.workspace import Update, Workspace, answers, history, saving
from retrylab.workspace.history import Reason
from tests.editing import open_and_run, sources, write_cell

NAME = "exercises/04_backoff.ipynb"
ANSWER = "def retry(operation, **limits):\n    return 'mine, é'  # why"


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path / "my-course")
    workspace.update()
    return workspace


@pytest.fixture
def mine(workspace):
    return workspace.root / NAME


class Tab:
    """An editor that saves as ours does, but takes no cells from another."""

    def __init__(self, workspace, *, says_its_base=True):
        self.workspace, self.says_its_base = workspace, says_its_base
        self.seen = (workspace.root / NAME).read_bytes()

    def type(self, cell_id, source):
        notebook = json.loads(self.seen)
        next(cell for cell in notebook["cells"] if cell["id"] == cell_id)["source"] = source
        base, self.seen = digest(self.seen) if self.says_its_base else None, json.dumps(notebook).encode()
        return saving.save(self.workspace, NAME, self.seen, base)


def kept_text(workspace):
    return [text for each in history.versions(workspace.state, NAME) for text in history.texts_of(NAME, each.read())]


@pytest.mark.parametrize("says_its_base", [True, False])
def test_an_overwritten_draft_outlasts_any_amount_of_typing(workspace, says_its_base):
    one, two = Tab(workspace), Tab(workspace, says_its_base=says_its_base)
    assert one.type("retry", "the first draft") is None
    assert two.type("retry", "the second").reason == Reason.OVERWRITTEN
    for count in range(history.RESCUED + 10):
        assert two.type("retry", f"the second {count if says_its_base else '.' * count}") is None
    assert "the first draft" in kept_text(workspace)
    assert len(history.versions(workspace.state, NAME)) <= history.NEWEST + 5


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from(["retry", "setup"])), max_size=8))
def test_each_tabs_last_draft_is_in_the_file_or_protected(workspace, mine, moves):
    tabs, last = [Tab(workspace) for _ in range(3)], {}
    for number, (who, cell) in enumerate(moves):
        tabs[who].type(cell, text := f"draft {number} of {moves}")
        last[who, cell] = text
    protected = [each for each in history.versions(workspace.state, NAME) if each.reason == Reason.OVERWRITTEN]
    found = {text for each in protected for text in sources(each.path).values()} | set(sources(mine).values())
    assert set(last.values()) <= found


def test_text_that_was_deleted_on_purpose_is_kept_too_and_outputs_are_not(workspace, mine):
    open_and_run(mine)
    tab = Tab(workspace)
    for text in "d", "def f", "def f(): 1", "":
        tab.type("retry", text)
    assert "def f(): 1" in kept_text(workspace)
    assert not any(b'"ran"' in each.read() for each in history.versions(workspace.state, NAME))


def test_the_history_thins_out_with_age_and_stays_within_its_limits(workspace, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    for step in range(400):  # Three saves an hour, four hours a day.
        now = 1.7e9 // 86400 * 86400 + step // 12 * 86400 + step % 12 * 1200
        monkeypatch.setattr(history.time, "time", lambda now=now: now)
        history.keep(workspace.state, "notes.py", f"{step}".encode())
    steps = [int(each.read()) for each in history.versions(workspace.state, "notes.py")]
    assert steps[-history.NEWEST :] == list(range(360, 400))
    assert len({step // 12 for step in steps}) == history.DAYS
    assert len(steps) <= history.NEWEST + history.HOURS + history.DAYS
    monkeypatch.setattr(history, "MOST_BYTES", 12)
    history.keep(workspace.state, "notes.py", b"new")
    assert [each.read() for each in history.versions(workspace.state, "notes.py")] == [b"399", b"new"]


def test_a_save_over_a_damaged_notebook_keeps_its_bytes(workspace, mine):
    tab = Tab(workspace)
    mine.write_text("<<<<<<< HEAD\ntheirs")
    assert tab.type("retry", "mine").read_text() == "<<<<<<< HEAD\ntheirs"


def test_a_save_is_refused_if_what_it_would_drop_cannot_be_kept(workspace, mine, monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    one, two = Tab(workspace), Tab(workspace)
    monkeypatch.setattr(history, "write_whole", full)
    one.type("retry", "the first draft")
    with pytest.raises(OSError, match="No space"):
        two.type("retry", "the second draft")
    assert sources(mine)["retry"] == "the first draft"


def test_a_write_that_fails_leaves_no_half_file(monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"notes\.txt"):
        storage.write_whole(Path("notes.txt"), b"text")
    assert os.listdir() == []


@pytest.mark.parametrize("cell", ["retry", "setup"])
def test_an_answer_that_passed_and_was_overwritten_is_put_back_once(workspace, mine, cell):
    one, two = Tab(workspace), Tab(workspace)
    one.type("retry", ANSWER)
    answers.keep(workspace.state, "retry", answers.Answer([ANSWER], at=mine.stat().st_mtime))
    two.type(cell, "the second draft")
    assert workspace.update().restored == ["retry"]
    assert {ANSWER, "the second draft"} <= set(sources(mine).values())
    write_cell(mine, next(key for key, text in sources(mine).items() if text == ANSWER), "")
    assert workspace.update() == Update()


def test_an_answer_that_another_editor_overwrote_with_the_starter_is_put_back(workspace, mine):
    answers.keep(workspace.state, "retry", answers.Answer([ANSWER]))
    write_cell(mine, "setup", "import mine")
    os.utime(mine, (2e9, 2e9))
    assert workspace.update().restored == ["retry"]


@pytest.mark.parametrize("later", ["def retry(): 'better'", ANSWER.replace("why", "another comment")])
def test_an_answer_that_its_own_tab_changed_stays_changed(workspace, mine, later):
    other, tab = Tab(workspace), Tab(workspace)
    other.type("setup", "overwritten, but no answer")
    tab.type("retry", ANSWER)
    answers.keep(workspace.state, "retry", answers.Answer([ANSWER], at=mine.stat().st_mtime))
    tab.type("retry", later)
    assert workspace.update() == Update()


def test_a_reset_by_an_earlier_release_stays_reset(workspace, mine):
    answers.keep(workspace.state, "retry", answers.Answer([ANSWER], at=1e9))
    for path in workspace.state.glob("settled*"):
        path.unlink()
    assert workspace.update() == workspace.update() == Update()


DAMAGE = {
    "cut short": lambda content: content[:900],
    "git's conflict markers": lambda content: content.replace(b' "cells"', b'<<<<<<< HEAD\n "cells"'),
    "it is empty": lambda content: b"",
}


@pytest.mark.slow
@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_notebook_is_named_with_a_command_that_brings_it_back(workspace, mine, retrylab, cause):
    write_cell(mine, "retry_within", "a draft from another editor")
    retrylab("start", "--no-launch")
    answers.keep(workspace.state, "retry", answers.Answer([ANSWER]))
    mine.write_bytes(broken := DAMAGE[cause](mine.read_bytes()))

    said, refusal = retrylab("start", "--no-launch").stdout, retrylab("submit")
    assert f"{NAME} cannot be opened" in said and cause in said
    [command] = [line.strip() for line in said.splitlines() if "--restore" in line]
    assert (refusal.returncode, command in refusal.stderr) == (2, True)
    assert retrylab(*shlex.split(command)[1:]).returncode == 0
    nbformat.validate(nbformat.read(mine, 4))
    assert (sources(mine)["retry_within"], sources(mine)["retry"]) == ("a draft from another editor", ANSWER)
    assert mine.with_stem("04_backoff.damaged-1").read_bytes() == broken


def test_a_reset_of_a_damaged_notebook_keeps_the_last_good_version_too(workspace, mine):
    Tab(workspace).type("retry_within", "a draft")
    answers.keep(workspace.state, "retry", answers.Answer([ANSWER]))
    mine.write_text("{")
    good, damaged = workspace.reset("4")[1]
    assert (sources(good)["retry_within"], sources(good)["retry"], damaged.read_text()) == ("a draft", ANSWER, "{")


@pytest.mark.slow
def test_the_command_lists_shows_restores_and_undoes(workspace, mine, retrylab):
    assert "No earlier versions" in retrylab("history").stdout
    one, two = Tab(workspace), Tab(workspace)
    one.type("retry", "the first draft\x1b[2J")
    number = two.type("retry", "the second draft").number
    assert NAME in retrylab("history").stdout
    assert "had not seen it\n        | the first draft?[2J" in retrylab("history", "backoff").stdout
    assert "the first draft" in retrylab("history", mine, "--show", number).stdout
    undo = retrylab("history", 4, "--restore", number).stdout.partition("To undo this: ")[2].partition("\n")[0]
    assert sources(mine)["retry"].startswith("the first draft")
    retrylab(*shlex.split(undo)[1:])
    assert sources(mine)["retry"] == "the second draft"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["reset", ""], "names no notebook"),
        (["reset", " "], "names no notebook"),
        (["reset", "docs/.ipynb"], "names no notebook"),
        (["history", ""], "names no notebook"),
        (["answers", ""], "no exercise called ''"),
        (["history", "4", "--restore", "99"], "has no version 99"),
        (["history", "--restore", "1"], "Name the notebook too"),
    ],
)
def test_bad_input_changes_nothing(workspace, retrylab, arguments, cause):
    (sheet := workspace.root / "docs/cheat-sheet.md").write_text("my notes")
    result = retrylab(*arguments)
    assert (result.returncode, cause in result.stderr, sheet.read_text()) == (2, True, "my notes")


def test_an_unsent_copy_of_the_saved_text_leaves_it_as_the_last_good_version(tmp_path):
    (state := tmp_path / ".retrylab").mkdir()
    (tmp_path / "notes.txt").write_bytes(b"mine")
    saved = history.keep(state, "notes.txt", b"mine")
    history.keep(state, "notes.txt", b"mine", history.Reason.UNSENT)
    assert history.last_good(state, "notes.txt") == saved
