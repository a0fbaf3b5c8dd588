import errno
import os
import re

import nbformat
import pytest
from nbclient import NotebookClient

from retrylab import CheckFailed, check, hint, storage
from retrylab.workspace import Workspace, progress
from tests.answers import ensure_folder, write_atomic


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    workspace = Workspace(tmp_path / "course")
    workspace.update()
    monkeypatch.chdir(workspace.root / "exercises")
    return workspace


def saved(workspace):
    with progress.editing(workspace.state) as record:
        return record


def test_a_failure_quotes_the_learners_line_and_raises(workspace, capsys):
    with pytest.raises(AssertionError) as caught:
        check("write_atomic", write_atomic.in_place)
    shown = capsys.readouterr().out
    assert isinstance(caught.value, CheckFailed)
    assert "FAILED  survives a kill at any moment" in shown
    assert 'with open(path, "w") as file:' in shown
    assert "config.ini after:   ''" in shown
    assert not saved(workspace).solved


def test_a_pass_shows_the_debrief_and_is_remembered(workspace, capsys):
    check("ensure_folder", ensure_folder.exist_ok)
    assert "is called idempotent" in capsys.readouterr().out
    assert saved(workspace).solved == {"ensure_folder"}


def test_running_a_worked_solution_is_not_progress(workspace, monkeypatch):
    monkeypatch.chdir(workspace.root / "solutions")
    check("ensure_folder", ensure_folder.exist_ok)
    assert not saved(workspace).solved


def test_progress_from_a_newer_release_is_left_alone_and_costs_no_verdict(workspace, capsys):
    (path := workspace.state / "progress.json").write_text('{"format": 99}')
    check("ensure_folder", ensure_folder.exist_ok)
    assert "not saved" in capsys.readouterr().err
    assert path.read_text() == '{"format": 99}'


def test_hints_come_one_at_a_time_and_then_together(workspace, capsys):
    shown = []
    for _ in range(4):
        hint("retry")
        shown.append(re.findall(r"Hint (\d) of 3", capsys.readouterr().out))
    assert shown == [["1"], ["2"], ["3"], ["1", "2", "3"]]
    assert saved(workspace).hints == {"retry": 3}


@pytest.mark.parametrize("call", [hint, lambda name: check(name, print)])
def test_an_unknown_id_suggests_the_nearest(call):
    with pytest.raises(ValueError, match="Did you mean 'write_atomic'"):
        call("write_atomc")


@pytest.mark.slow
def test_in_a_kernel(workspace):
    sources = [
        "from retrylab import check, hint",
        "import functools\n@functools.cache\ndef helper(path):\n    path.mkdir()",
        "check('ensure_folder', lambda path: helper(path))",
        "check('ensure_folder', lambda path: (display(path.name), exit()))",
        "def shell(path):\n    !mkdir -p {path}\ncheck('ensure_folder', shell)",
        "def starter(path):\n    raise NotImplementedError\ncheck('ensure_folder', starter)",
        "check('full_jitter', lambda *arguments: 1.0)",
        "check('ensure_folder', lambda path: path.mkdir(exist_ok=True))",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    NotebookClient(notebook, allow_errors=True, coalesce_streams=True).execute()
    helper, exits, shell, starter, drawn, passes = (cell.outputs for cell in notebook.cells[2:])
    assert "at line 4:  path.mkdir()" in helper[0].text
    assert helper[1].traceback == ["ensure_folder is not solved yet."]
    assert "called exit" in exits[0].text
    assert "| releases" in exits[0].text
    assert "`!` or `%` command" in shell[0].text
    [error] = starter
    [line] = error.traceback
    assert "no answer yet" in line
    assert "image/png" in drawn[1].data
    assert "all 3 cases pass" in passes[0].text
    assert saved(workspace).solved == {"ensure_folder"}


@pytest.mark.parametrize(
    ("file", "lost"),
    [
        ("answers", "was not saved, and no copy of this answer was kept"),
        ("progress", "is kept, but your progress was not saved"),
    ],
)
def test_on_a_full_disk_a_pass_says_what_was_not_saved_and_what_to_do(workspace, capsys, monkeypatch, file, lost):
    def write(path, content, real=storage.write_whole, **options):
        if path.name.startswith(file):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
        real(path, content, **options)

    monkeypatch.setattr(storage, "write_whole", write)
    check("ensure_folder", ensure_folder.exist_ok)
    said = capsys.readouterr().err
    assert f"{lost}. The disk is full" in said
    assert "run this cell again" in said
    assert "Errno" not in said
