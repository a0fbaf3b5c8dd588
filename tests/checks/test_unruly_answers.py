"""Answers that misbehave get a verdict, and leave nothing behind."""

import os
import select
import signal
import subprocess
import sys
import textwrap
import time
from time import sleep

import psutil
import pytest

from retrylab.curriculum import COURSE
from retrylab.sandbox import families
from tests.answers import backoff_delay, write_atomic
from tests.course import judge

pytestmark = pytest.mark.slow


def loops(*arguments, **options):
    while True:
        pass


def loops_and_catches_everything(*arguments, **options):
    while True:
        try:
            loops()
        except BaseException:
            continue


def blocks(*arguments, **options):
    select.select([], [], [])


def sleeps(*arguments, **options):
    time.sleep(3600)


def sleeps_by_another_name(*arguments, **options):
    sleep(3600)


def exits(*arguments, **options):
    sys.exit(0)


def exits_hard(*arguments, **options):
    os._exit(0)


def crashes(*arguments, **options):
    os.abort()


def asks(*arguments, **options):
    while True:
        try:
            input("delay? ")
        except BaseException:
            continue


def floods(*arguments, **options):
    while True:
        print("spam" * 1000)


def recurses(*arguments, **options):
    return recurses()


@pytest.mark.parametrize("exercise_id", ["backoff_delay", "retry", "exclusive", "migrate"])
@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (loops, "still computing after"),
        (sleeps, "time.sleep(3600)"),
        (exits_hard, "made its process exit"),
        (asks, "called input()"),
    ],
)
def test_each_kind_of_check_copes(exercise_id, answer, told):
    verdict = judge(exercise_id, answer)
    assert not verdict.passed
    assert told in str(verdict)


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (loops_and_catches_everything, "still computing after"),
        (blocks, "still waiting after 2 s\n    at line"),
        (sleeps_by_another_name, "sleep(3600)"),
        (exits, "called exit(0)"),
        (crashes, "killed by SIGABRT"),
        (floods, "The last lines that it printed:\n    | "),
        (recurses, "RecursionError"),
        (lambda: 1, "takes 0 positional arguments"),
        (lambda *arguments: "1", "returned '1'. Expected a number"),
        (8.0, "pass the function itself"),
    ],
)
def test_the_verdict_names_the_trouble(answer, told):
    verdict = judge("backoff_delay", answer)
    assert not verdict.passed
    assert told in str(verdict)
    assert len(str(verdict)) < 2000


@pytest.mark.parametrize("exercise_id", [each.id for each in COURSE.exercises().values() if not each.script])
def test_no_exercise_passes_an_answer_that_does_nothing_or_exits(exercise_id):
    for answer in lambda *arguments, **options: None, exits:
        verdict = judge(exercise_id, answer)
        assert verdict.failures, str(verdict)


def test_a_right_answer_may_print_a_lot(capfd):
    def chatty(*arguments):
        print("x" * 1_000_000)
        os.write(1, b"raw")
        return backoff_delay.exact(*arguments)

    assert judge("backoff_delay", chatty).passed
    assert capfd.readouterr() == ("", "")


def test_a_right_answer_may_nap():
    def napping(path, text):
        time.sleep(0.5)
        write_atomic.sibling(path, text)

    assert judge("write_atomic", napping).passed


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt its orphans")
def test_a_daemon_does_not_outlive_the_check(tmp_path):
    def starts_a_daemon(path):
        daemon = subprocess.Popen(["sleep", "600"], start_new_session=True)
        (tmp_path / str(daemon.pid)).touch()
        path.mkdir(exist_ok=True)

    assert judge("ensure_folder", starts_a_daemon).passed
    pids = [int(path.name) for path in tmp_path.iterdir()]
    assert pids
    assert all(map(gone, pids))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_interrupting_or_killing_the_caller_leaves_no_process_or_file(tmp_path, number):
    os.mkfifo(started := tmp_path / "started")
    (scratch := tmp_path / "scratch").mkdir()
    script = f"""
        import signal
        from retrylab import check
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def stuck(path):
            with open({str(started)!r}, "w"):
                pass
            while True:
                pass
        check("exclusive", stuck)
    """
    caller = psutil.Popen([sys.executable, "-c", textwrap.dedent(script)], env=os.environ | {"TMPDIR": str(scratch)})
    started.read_text()
    family = families.family(caller.pid, fresh=True)[1:]
    assert family
    caller.send_signal(number)
    caller.wait()
    if number == signal.SIGKILL:  # Nobody is left to wait for the supervisor, so we do.
        for _ in range(1200):
            if all(gone(process.pid) for process in family):
                break
            time.sleep(0.05)
    assert all(gone(process.pid) for process in family)
    assert not list(scratch.iterdir())
