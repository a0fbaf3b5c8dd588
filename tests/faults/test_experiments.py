import atexit
import fcntl
import functools
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from retrylab.errors import UsageError
from retrylab.faults import (
    Accounts,
    AlreadyExists,
    BlindSpot,
    VirtualClock,
    crash_points,
    in_new_process,
    lock_races,
    races,
)
from retrylab.sandbox.outcome import Mishap

pytestmark = pytest.mark.slow

FILE = Path("file")


def content():
    return FILE.read_text() if FILE.exists() else None


def write_text():
    FILE.write_text("new")


def print_to_file():
    print("new", end="", file=open(FILE, "w"))  # noqa: SIM115


def write_in_a_thread():
    with ThreadPoolExecutor() as pool:
        pool.submit(write_text).result()


@pytest.mark.parametrize("job", [write_text, print_to_file, write_in_a_thread])
def test_a_kill_lands_between_open_and_write_even_within_one_line(job):
    crashes = crash_points(job, content)
    assert "" in [crash.after_kill for crash in crashes.all]
    assert crashes.all[0].after_kill is None
    assert not crashes.broken


def test_a_kill_runs_no_cleanup():
    def job():
        try:
            os.mkdir("first")
        finally:
            os.rmdir("first")

    [crash, *_] = crash_points(job, os.listdir).broken
    assert crash.after_kill == ["first"]
    assert crash.rerun.raised(FileExistsError)
    assert crash.point.line.text == 'os.mkdir("first")'


def test_a_long_loop_is_sampled_and_not_killed_at_every_turn():
    def job():
        with FILE.open("w") as file:
            for _ in range(5000):
                file.write("x")

    assert len(crash_points(job, content).all) < 100


def test_a_job_that_fails_unprovoked_is_reported():
    with pytest.raises(Mishap, match="ZeroDivisionError"):
        crash_points(lambda: 1 / 0, content)


def increment():
    FILE.write_text(str(int(FILE.read_text() or 0) + 1))


def test_races_find_a_lost_update():
    assert {race.result for race in races(increment, content, setup=FILE.touch)} == {"1", "2"}


def test_races_let_a_blocked_copy_wait_its_turn():
    def locked():
        with open("lock", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            increment()

    assert {race.result for race in races(locked, content, setup=FILE.touch)} == {"2"}


def test_lock_races_find_the_fault_that_takes_three_processes():
    @contextmanager
    def tidy(path):
        with open(path, "a") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield
            path.unlink()

    assert {tuple(race.result) for race in lock_races(tidy) if len(race.result) > 1} == {("B", "C")}


def test_lock_races_end_for_a_lock_that_exits_quietly_when_it_is_busy():
    @contextmanager
    def quitting(path):
        try:
            path.mkdir()
        except FileExistsError:
            sys.exit(0)
        yield
        path.rmdir()

    assert max(len(race.result) for race in lock_races(quitting)) == 1


@pytest.mark.parametrize(
    ("job", "told"),
    [
        (lambda: 7, "returned 7"),
        (lambda: os._exit(3), "made its process exit, with status 3"),
        (lambda: os.kill(os.getpid(), 9), "was killed by SIGKILL"),
        (lambda: sys.exit(2), "called exit(2)"),
        (lambda: {}["key"], "raised KeyError: 'key'"),
    ],
)
def test_an_outcome_says_how_a_process_ended(job, told):
    assert str(in_new_process(job)).startswith(told)


def test_a_new_process_shares_the_folder_and_shows_its_output(capsys):
    in_new_process(lambda: (write_text(), print("hello")))
    assert (content(), capsys.readouterr().out) == ("new", "hello\n")


@functools.cache
def cached():
    return "helper"


def test_a_cached_helper_travels():
    assert in_new_process(lambda: cached()).result() == "helper"


def test_an_open_file_cannot_travel():
    with FILE.open("w") as file, pytest.raises(UsageError, match="inside the function"):
        in_new_process(lambda: file.write("x"))


def test_accounts_are_strict():
    accounts = Accounts(FILE)
    accounts.add_user("deploy")
    with pytest.raises(AlreadyExists):
        accounts.add_user("deploy")
    with pytest.raises(LookupError, match="group 'web'"):
        accounts.add_member("deploy", "web")
    with pytest.raises(ValueError, match="not a valid name"):
        accounts.add_group("web\nuser:root")
    assert str(accounts) == "groups: none; users: deploy (in no group)"


def test_a_virtual_clock_tells_waits_from_work():
    clock = VirtualClock()
    clock.sleep(3600)
    clock.advance(5)
    assert (clock.now(), clock.waits) == (3605, [3600])
    with pytest.raises(ValueError, match="non-negative"):
        clock.sleep(-1)


@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"])
def test_scratch_folders_go_when_python_does(python, ending):
    script = f"import os, retrylab.faults as f; f.fresh_folder(); print(os.getcwd(), flush=True); {ending}"
    folder = python("-c", script).stdout.strip()  # This waits for every holder of the pipe, the janitor included.
    assert "retrylab-" in folder
    assert not os.path.exists(folder)


@pytest.mark.parametrize("leave", [sys.exit, lambda: sys.exit(0), lambda: os._exit(0)])
def test_an_exit_with_0_is_a_success(leave):
    def job():
        write_text()
        leave()

    assert in_new_process(job).ok
    assert not crash_points(job, content).broken
    assert all(outcome.ok for race in races(job, content) for outcome in race.outcomes.values())


def test_any_other_exit_is_a_failure():
    assert not in_new_process(sys.exit, 3).ok
    assert not in_new_process(os._exit, 3).ok


def test_exit_handlers_and_threads_run_at_the_end_and_can_be_killed():
    def job():
        FILE.mkdir()
        atexit.register(FILE.rmdir)

    crashes = crash_points(job, FILE.exists)
    assert crashes.expected is False
    assert "rmdir" in [crash.point.call for crash in crashes.broken]
    in_new_process(lambda: threading.Timer(0.2, write_text).start())
    assert content() == "new"


def test_a_slow_job_is_told_of_the_limit_and_can_be_given_more():
    for sweep in crash_points, races:
        with pytest.raises(Mishap, match=r"after 0.1 s. For more time, pass limit="):
            sweep(lambda: time.sleep(600), content, limit=0.1)
        with pytest.raises(UsageError, match="limit must be"):
            sweep(write_text, content, limit=0)
    assert crash_points(lambda: FILE.exists() or (os.mkdir(FILE), time.sleep(2.5)), FILE.exists, limit=9).expected


@pytest.mark.parametrize("sweep", [crash_points, races])
@pytest.mark.parametrize(
    ("job", "warning"),
    [
        (lambda: subprocess.run("echo a > file; echo b >> file", shell=True), "A subprocess changed files"),
        (lambda: os.system("echo a > file"), "A subprocess changed files"),
        (content, "changed nothing"),
    ],
)
def test_what_a_sweep_cannot_see_is_a_warning(sweep, job, warning):
    with pytest.warns(BlindSpot, match=warning):
        sweep(job, content)


@pytest.mark.filterwarnings("error")
def test_a_subprocess_that_changes_nothing_is_no_blind_spot():
    assert crash_points(lambda: (subprocess.run("true"), write_text()), content).all


def test_a_job_that_takes_its_lock_twice_is_not_taken_for_a_deadlock():
    def job():
        for _ in range(2):
            with open("log", "a") as log:
                fcntl.flock(log, fcntl.LOCK_EX)
                log.write("x")

    found = races(job, Path("log").read_text)
    assert {(race.result, *(each.ok for each in race.outcomes.values())) for race in found} == {("xxxx", True, True)}
