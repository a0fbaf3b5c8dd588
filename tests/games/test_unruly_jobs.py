"""A search that cannot try everything must say so, and must never say None."""

import fcntl
import os
import subprocess
import threading
import time
from pathlib import Path

import psutil
import pytest

from retrylab.errors import UsageError
from retrylab.play import play
from tests.games.test_play import after, append, count, guarded_write, items, script, text, zero

pytestmark = pytest.mark.slow


def spin():
    while True:
        pass


def sleep_for_ever():
    while True:
        time.sleep(60)


def write_for_ever():
    while True:
        Path("config").touch()


def lock_twice():
    with open("lock", "a") as one, open("lock", "a") as other:
        fcntl.flock(one, fcntl.LOCK_EX)
        fcntl.flock(other, fcntl.LOCK_EX)


def fail():
    Path("config").touch()
    raise KeyError("<b>")


def by_chance():
    for _ in range(40):
        if os.urandom(1)[0] % 2:
            Path("one").touch()
        else:
            Path("other").touch()


def with_a_thread():
    (thread := threading.Thread(target=append)).start()
    thread.join()
    Path("done").touch()


def poll_for_a_folder():
    while True:
        try:
            os.mkdir("lock")
            break
        except FileExistsError:
            time.sleep(0.1)
    os.rmdir("lock")


def two_locks_in_either_order():
    names = "ab" if not Path("second").exists() else "ba"
    Path("second").touch()
    with open(names[0], "a") as one, open(names[1], "a") as other:
        fcntl.flock(one, fcntl.LOCK_EX)
        fcntl.flock(other, fcntl.LOCK_EX)


def leave_it_open():
    file = open("config.tmp", "w")  # noqa: SIM115
    file.write("whole")
    os.replace("config.tmp", "config")


def many_files():
    subprocess.run("for n in $(seq 300); do : > $n; done", shell=True)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (spin, "A was still computing after 2 s"),
        (sleep_for_ever, "A was still computing after 2 s"),
        (write_for_ever, "A was still going after 1,000 steps"),
        (lock_twice, "A waits for ever at line"),
        (fail, "A raised KeyError: '<b>'"),
        (by_chance, "different steps"),
        (input, "called input"),
        (many_files, "at most 200 files"),
    ],
)
def test_the_game_says_what_is_wrong_and_leaves_no_process(job, message):
    before = psutil.Process().children(recursive=True)
    game = play(job, text())
    assert message in game.message
    assert message in repr(game)
    with pytest.raises(UsageError, match="cannot say"):
        game.solve()
    assert psutil.Process().children(recursive=True) == before


@pytest.mark.parametrize(
    ("job", "settings", "doubt"),
    [
        (with_a_thread, {"kills": 1, "goal": lambda state: False}, "starts a thread"),
        (lambda: subprocess.run("echo a > config; echo b >> config", shell=True), {"kills": 1}, "Another program"),
        (poll_for_a_folder, {"copies": 2}, "round a loop"),
        (two_locks_in_either_order, {"copies": 2}, "waits for ever"),
        (leave_it_open, {"kills": 1}, "A file changes after line"),
        (lambda: None, {"kills": 1}, "nothing to break"),
    ],
)
def test_a_search_that_may_have_missed_something_gives_no_all_clear(job, settings, doubt):
    with pytest.raises(UsageError, match=doubt):
        play(job, text(), **settings).solve()


@pytest.mark.parametrize(
    ("source", "doubt"),
    [
        ("sh -c 'echo a > config; echo b >> config'\n", "Another program"),
        ("echo a > config &\nwait\n", "background|different steps"),
        ("while :; do :; done\n", "still going|still computing"),
        ("[ -f config ] || { :; } > config\n", "A redirection"),
    ],
)
def test_the_same_holds_for_a_script(source, doubt):
    with pytest.raises(UsageError, match=doubt):
        play(script(source), text(), goal=lambda state: False).solve()


def test_a_search_that_runs_out_of_time_says_so_and_can_be_given_more():
    game = play(count, text(), zero, copies=2, goal=lambda state: False)
    with pytest.raises(UsageError, match="too many orders"):
        game.solve(limit=1e-6)
    assert game.solve() is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"inspect": spin}, "inspect was still computing"),
        ({"inspect": text(), "setup": lambda: 1 / 0}, "setup raised ZeroDivisionError"),
        (
            {"inspect": text(), "setup": lambda: Path("config").write_text(os.urandom(16).hex())},
            "Two clean runs leave different states",
        ),
    ],
)
def test_a_fault_in_inspect_or_setup_is_named(settings, message):
    game = play(guarded_write, **settings)
    assert message in game.message
    assert game.options == []


def test_a_goal_that_raises_is_no_win():
    game = after(play(lambda: Path("config").touch(), text(), goal=lambda state: state.nope), "A")
    assert not game.won
    assert "The goal raised AttributeError" in game.message


@pytest.mark.parametrize(
    "how", [Path.unlink, Path.touch, lambda path: path.write_text("lost"), lambda path: path.rename("a")]
)
def test_a_job_cannot_change_a_file_outside_its_folder(how, tmp_path):
    (precious := tmp_path / "precious").write_text("mine")
    os.utime(precious, (0, 0))
    assert "outside the game's folder" in play(lambda: how(precious), text()).message
    assert (precious.read_text(), precious.stat().st_mtime) == ("mine", 0)


def test_a_game_leaves_the_working_directory_alone(tmp_path):
    after(play(guarded_write, text(), kills=1), "A", "A").solve()
    assert (Path.cwd(), os.listdir()) == (tmp_path, [])


def test_odd_names_and_contents_are_shown_as_harmless_text():
    def job():
        Path("\x1b[31m\udcff").write_bytes(b"\x1b[2Jhello\n" * 50)

    game = after(play(job, os.listdir), "A", "A")
    assert items(game)["?[31m?"]["remark"] == "500 bytes in all"
    assert all(line.isprintable() for line in repr(game).splitlines())
