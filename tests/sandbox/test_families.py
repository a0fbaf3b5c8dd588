"""Our processes are known by descent or by a mark. Every process here is one that the test started."""

import os
import signal
import subprocess
import time
from dataclasses import replace

import pytest

from retrylab.checks import runner
from retrylab.curriculum import COURSE
from retrylab.faults import in_new_process
from retrylab.sandbox import families
from retrylab.sandbox.families import family, kill_all, kill_group, marked, new_mark
from retrylab.sandbox.limits import Room
from retrylab.sandbox.process import Process
from tests.answers import run_with_deadline
from tests.course import judge


@pytest.fixture
def shell(tmp_path):
    """As a learner's own: it has the name and the folder of what a check starts, and leads a process group."""
    with subprocess.Popen(
        ["sh", "-c", "read -r _; exit 0"], cwd=tmp_path, stdin=subprocess.PIPE, process_group=0
    ) as process:
        yield process


def test_a_mark_finds_a_daemon_and_not_its_twin(shell, tmp_path):
    mark = new_mark()
    subprocess.run(["sh", "-c", "sleep 600 &"], env=os.environ | mark, cwd=tmp_path, start_new_session=True)
    [daemon] = marked(mark)
    assert daemon not in family(os.getpid(), fresh=True)
    kill_all(lambda: marked(mark))
    assert (families.is_alive(daemon), shell.poll()) == (False, None)


def test_the_number_of_a_reaped_child_is_not_used_once_a_stranger_has_it(shell):
    kill_group(shell.pid, reaped=True)
    shell.communicate()
    assert shell.returncode == 0


@pytest.mark.slow
def test_an_answer_that_moves_into_the_folder_of_a_shell_leaves_it_alone(shell, tmp_path):
    def moves(command, seconds):
        os.chdir(tmp_path)
        return run_with_deadline.kills_the_group(command, seconds)

    verdict = judge("run_with_deadline", moves)
    shell.communicate()
    assert (shell.returncode, os.listdir(tmp_path)) == (0, [])
    assert verdict.passed, str(verdict)


def leave_orphans(count, tally, *, stay=True):
    for _ in range(count):
        if not (child := os.fork()):
            if not os.fork():
                os.setsid()
                os.write(tally, b".")
                if stay:
                    signal.pause()
            os._exit(0)
        os.waitpid(child, 0)


@pytest.mark.slow
def test_an_answer_that_leaves_orphans_is_stopped_at_the_limit(tmp_path, monkeypatch):
    def storms(*arguments):
        tally = os.open(tmp_path / "tally", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        for _ in range(150):
            leave_orphans(20, tally)
            time.sleep(0.01)

    for name, value in (mark := new_mark()).items():
        monkeypatch.setenv(name, value)
    # Where a fork is slow, the usual limit on time would be met before the limit on processes.
    exercise = COURSE.find("backoff_delay")
    verdict = runner.judge(replace(exercise, cases=[replace(exercise.cases[0], limit=20)]), storms)
    assert verdict.failures
    assert "started more than 200 processes" in str(verdict)
    assert 200 <= (tmp_path / "tally").stat().st_size < 1000
    assert marked(mark) == []


def test_orphans_that_have_ended_do_not_pile_up():
    def job():
        leave_orphans(50, os.open(os.devnull, os.O_WRONLY), stay=False)
        for _ in range(200):
            if not (left := families.orphans(os.getpid(), fresh=True)):
                break
            time.sleep(0.1)
        return len(left)

    assert in_new_process(job).result() == 0


@pytest.mark.slow
def test_memory_is_limited_in_all_as_well_as_for_each_process():
    def hoard():

        def job():
            for _ in range(2):
                os.fork()
            held = b"x" * 300_000_000
            signal.pause()
            return held

        return Process(job, 20, room=Room(200, 1, 1)).wait().summary

    assert in_new_process(hoard).result() == "used more than 1 GB of memory in all its processes"
