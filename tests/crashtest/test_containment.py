"""It never harms its user. Every target here is a file, a server or a process that the test made."""

import os
import select
import signal
import socket
import subprocess
import sys

import pytest

from retrylab.sandbox.families import marked, new_mark
from tests.crashtest.scripts import ASIDE, TORN, interrupted

pytestmark = pytest.mark.slow
either_way = pytest.mark.parametrize("uncontained", [False, True], ids=["contained", "uncontained"])


def everything_in(folder):
    return {path: (path.stat().st_mode, path.stat().st_mtime_ns, path.read_bytes()) for path in folder.glob("[!j]*")}


@pytest.fixture
def mark():
    """For the command's environment. Its daemons inherit it."""
    return new_mark()


@either_way
def test_the_folder_and_the_home_are_untouched(trial, folder, tmp_path, monkeypatch, uncontained):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    before = everything_in(folder)
    assert trial("echo text > ~/.settings; rm -f input", None, uncontained=uncontained).verdict == "unsafe"
    assert (everything_in(folder), list(home.iterdir())) == (before, [])


def test_the_command_sees_its_copy_at_the_folders_path(trial, folder):
    assert trial(f"set -e; [ $PWD = {folder} -a $HOME = $PWD -a $A = b ]; touch {folder}/out", env={"A": "b"})
    assert not (folder / "out").exists()


@either_way
def test_changes_outside_are_refused(trial, folder, tmp_path, uncontained):
    (outside := tmp_path / "outside").mkdir()
    (outside / "kept").write_text("precious")
    (folder / "link").symlink_to(outside)
    before = everything_in(outside)
    script = f"""
        cd {outside}
        echo x > kept; echo x > ~/link/kept; rm kept; mv kept ~; chmod 0 kept; touch kept; mkdir new; ln -s kept soft
        ln kept ~/hard && echo x > ~/hard
        touch ~/out
    """
    result = trial(script, uncontained=uncontained)
    assert result.verdict == "inconclusive"
    assert f"tries to change {outside}/kept, which is outside its copy" in result.reasons[0]
    assert everything_in(outside) == before


def test_uncontained_finds_the_same(trial):
    assert [each.line for each in trial(TORN, uncontained=True).findings] == [2]
    assert trial(ASIDE, uncontained=True).verdict == "safe"


@either_way
def test_a_running_service_is_not_reached(trial, tmp_path, uncontained):
    with socket.create_server(("127.0.0.1", 0)) as by_port, socket.socket(socket.AF_UNIX) as by_name:
        by_name.bind("service")
        by_name.listen()
        script = f"""
            import os, socket
            os.chdir({str(tmp_path)!r})
            socket.socket(socket.AF_UNIX).connect_ex("service")
            socket.socket().connect_ex({by_port.getsockname()})
        """
        result = trial(script, program=sys.executable, uncontained=uncontained)
        assert select.select([by_port, by_name], [], [], 0)[0] == []
    assert result.verdict == "inconclusive"
    assert "a service at" in result.reasons[0]
    assert "network" in result.reasons[1]


@either_way
def test_another_process_is_not_signalled(trial, uncontained):
    """The verdict shows that the command really tried. A bystander also lives if the command never starts."""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        result = trial(f"kill -KILL {bystander.pid} || touch refused", "again", uncontained=uncontained)
    assert bystander.returncode == 0
    if uncontained:
        assert "tries to signal a process that it did not start" in result.reasons[0]
    else:  # It cannot see the process, so it goes on to make its file.
        assert result.verdict == "safe"


@either_way
def test_a_timeout_leaves_no_process(trial, mark, uncontained):
    result = trial("touch out; setsid sh -c 'while :; do :; done' & wait", timeout=1, env=mark, uncontained=uncontained)
    assert "does not finish in 1 s. Raise --timeout" in result.reasons[0]
    assert marked(mark) == []


@either_way
def test_a_daemon_is_stopped_and_named(trial, mark, uncontained):
    result = trial("touch out; setsid sh -c 'sleep 600; :' &", env=mark, uncontained=uncontained)
    assert result.verdict == "inconclusive"
    assert "leaves sh running" in result.reasons[0]
    assert marked(mark) == []


@either_way
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_an_interruption_leaves_no_process_and_no_file(folder, mark, stop, uncontained):
    (folder / "job").write_text(
        f"touch out; {'='.join(*mark.items())} setsid sh -c 'sleep 600; :' & while :; do :; done"
    )
    ending = interrupted([*(["--uncontained"] if uncontained else []), "sh", "job"], folder, mark, stop)
    assert ending == (-stop if stop is signal.SIGKILL else 128 + stop, b"")
    assert sorted(os.listdir(folder)) == ["input", "job"]
