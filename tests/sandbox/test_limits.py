"""Blocked against busy, and what a sandbox leaves behind."""

import errno
import os
import select
import signal
import subprocess
import sys

import psutil
import pytest

from retrylab.checks.status import Status
from retrylab.faults import in_new_process
from retrylab.sandbox import scratch
from retrylab.sandbox.blocked import is_blocked
from tests.course import judge

pytestmark = pytest.mark.slow


def test_a_process_that_is_starved_of_cpu_is_not_blocked():
    spin = [sys.executable, "-c", "print(flush=True)\nwhile True: pass"]
    with (
        subprocess.Popen(spin, stdout=subprocess.PIPE) as starved,
        subprocess.Popen(spin, stdout=subprocess.PIPE) as hog,
    ):
        try:
            starved.stdout.readline()
            os.setpriority(os.PRIO_PROCESS, starved.pid, 19)
            for process in (starved, hog) if hasattr(os, "sched_setaffinity") else ():
                os.sched_setaffinity(process.pid, {min(os.sched_getaffinity(0))})
            assert not any(is_blocked(starved.pid) for _ in range(10))
        finally:
            starved.kill()
            hog.kill()


def test_an_answer_that_polls_for_ever_is_told_that_it_waits():
    def polls(*arguments):
        while True:
            select.select([], [], [], 0.02)

    assert "still waiting after 2 s" in str(judge("backoff_delay", polls))


def fork_a_daemon():
    reader, writer = os.pipe()
    if not os.fork():
        os.setsid()
        if not os.fork():
            os.chdir("/")
            os.write(writer, str(os.getpid()).encode())
            signal.pause()
        os._exit(0)
    os.wait()
    return int(os.read(reader, 20))


def run_a_daemon():
    command, environment = ["/bin/sh", "-c", "sleep 600 >/dev/null & echo $!"], {"HOME": os.environ["HOME"]}
    return int(subprocess.check_output(command, env=environment, start_new_session=True))


@pytest.mark.parametrize("start", [fork_a_daemon, run_a_daemon])
def test_a_daemon_does_not_outlive_its_sandbox(start):
    pid = in_new_process(start).result()
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_folders_nested_very_deep_are_cleaned_up(monkeypatch, tmp_path):
    def nests(path):
        path.mkdir(exist_ok=True)
        for _ in range(4000):
            os.mkdir("d")
            os.chdir("d")

    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert judge("ensure_folder", nests).results
    assert os.listdir(tmp_path) == []


def test_a_failure_on_a_disk_with_no_room_is_not_held_against_the_answer(monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    assert judge("ensure_folder", lambda path: None).status == Status.FAILED
    monkeypatch.setattr(scratch.tempfile, "TemporaryFile", full)
    verdict = judge("ensure_folder", lambda path: None)
    assert verdict.status == Status.UNJUDGED
    assert "No space left" in str(verdict)


@pytest.mark.parametrize(
    "use",
    [
        "def inner():\n        return urllib.request.Request\n    inner()",
        "[xml.dom.minidom.parse for _ in 'a']",
        "getattr(urllib, 'request')",
        "import email\n    email.mime.text.MIMEText",
    ],
)
def test_an_answer_sees_the_submodules_that_its_kernel_saw(use):
    source = f"import urllib.request, xml.dom.minidom, email.mime.text\ndef job():\n    {use}"
    exec(source, namespace := {"__name__": "__main__"})
    assert in_new_process(namespace["job"]).ok
