"""Calls that are easy to misread, and machines on which tracing or the sandbox is forbidden."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from retrylab.crashtest.changes import Action, Change
from retrylab.crashtest.contain.layout import Layout
from retrylab.crashtest.trace.guard import Guard
from tests.crashtest.scripts import ASIDE

pytestmark = pytest.mark.slow
PYTHON = f"{sys.executable} -S"
PUBLISH = """
    import ctypes, mmap, os
    if not os.path.exists("out"):
        file = os.open("aside", os.O_RDWR | os.O_CREAT | os.O_TRUNC)
        {}
        os.rename("aside", "out")
"""
MSYNC = (
    "os.write(file, b'text'); libc = ctypes.CDLL(None); libc.mmap.restype = word = ctypes.c_long; "
    "page = libc.mmap(None, word(2), mmap.PROT_READ, mmap.MAP_SHARED, os.open({!r}, os.O_RDWR), word(0)); "
    "assert libc.msync(word(page), word(2), {}) == 0"
)


@pytest.mark.parametrize(
    ("write", "verdict"),
    [
        (MSYNC.format("aside", 4), "safe"),
        (MSYNC.format("aside", 1), "unsafe"),
        (MSYNC.format("input", 4), "unsafe"),
        ("os.pwritev(file, [b'text'], 0, os.RWF_DSYNC)", "safe"),
        ("os.pwritev(file, [b'text'], 0, os.RWF_HIPRI)", "unsafe"),
    ],
    ids=["MS_SYNC", "MS_ASYNC", "MS_SYNC on another file", "RWF_DSYNC", "another flag"],
)
def test_what_counts_as_a_sync(trial, write, verdict):
    assert trial(PUBLISH.format(write), "power", PYTHON).verdict == verdict


def test_a_script_outside_the_folder_may_lock_itself(folder, tmp_path, trial):
    (script := tmp_path / "script").write_text(ASIDE)
    trial(f"flock {script} bash {script}", "again", env={"SCRIPT": script}).assert_safe()


def test_a_time_based_uuid_needs_no_service(trial):
    trial("import uuid; uuid.uuid1(); open('out', 'w')", "again", PYTHON).assert_safe()


def test_var_tmp_is_private_and_keeps_a_lock(trial):
    name = f"/var/tmp/retrylab-test-{os.getpid()}"
    [finding] = trial(f"set -e; mkdir {name}; cp input out; rmdir {name}").findings
    assert f"It is stopped by the leftover {name}." in finding.damage
    assert not os.path.exists(name)


def test_the_list_of_accounts_agrees_with_home(trial):
    script = "import os, pwd; open(os.path.join(pwd.getpwuid(os.getuid()).pw_dir, 'out'), 'w')"
    trial(script, "again", PYTHON).assert_safe()


@pytest.mark.parametrize(
    "call",
    ["libc.ioctl(file, 0x401C5820, bytes(28))", "libc.syscall(469, -100, b'out', bytes(24), ctypes.c_long(24), 0)"],
    ids=["FS_IOC_FSSETXATTR", "file_setattr"],
)
def test_a_files_flags_are_not_judged(trial, call):
    script = f"import ctypes, os; libc = ctypes.CDLL(None); file = os.open('out', os.O_CREAT); {call}"
    assert "sets extended attributes or flags" in trial(script, "again", PYTHON).reasons[0]


def test_a_group_that_the_sandbox_lacks_is_not_judged(monkeypatch):
    monkeypatch.setattr(os, "getuid", lambda: 1000)
    guard = Guard(Layout("/job", (), (), "/s", "/s/0", True, True, hidden_groups=(4321,)))
    assert guard.answer_private_change(Change(Action.OWNER, "/job/out", owner=(1000, -1)), b"") is None
    assert guard.answer_private_change(Change(Action.OWNER, "/job/out", owner=(-1, 4321)), b"") < 0
    assert "another group" in "".join(guard.doubts)


@pytest.mark.parametrize("work", ["import urllib3", "import multiprocessing; multiprocessing.Pool(1).map(abs, [1])"])
def test_everyday_libraries_work_uncontained(trial, work):
    trial(f"{work}; open('out', 'w')", "again", sys.executable, uncontained=True).assert_safe()


@pytest.mark.parametrize("call", ["listen()", "bind(('127.0.0.1', 1))"])
def test_uncontained_still_opens_no_port(trial, call):
    script = f"import socket\ntry: socket.socket().{call}\nexcept PermissionError: open('out', 'w')"
    [reason] = trial(script, "again", PYTHON, uncontained=True).reasons
    assert reason.startswith("The command tries to use the network, and there is none.")


def under_seccomp(folder, *arguments, path=os.environ["PATH"]):
    """Run crashtest with ptrace forbidden, as a container's profile may forbid it."""
    start = "from retrylab.crashtest.trace.linux import Filter; Filter([], ['ptrace']).install()"
    command = [sys.executable, "-c", f"{start}; from retrylab.cli import main; main()", "crashtest", *arguments]
    return subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True)


def test_a_denied_ptrace_is_named(folder):
    done = under_seccomp(folder, "--json", "touch", "out")
    assert done.returncode == 3
    assert "does not allow ptrace" in json.loads(done.stdout)["reasons"][0]


def test_under_a_seccomp_profile_the_advice_is_about_that(folder, tmp_path):
    Path(tmp_path, "bwrap").write_text("#!/bin/sh\necho no namespaces >&2; exit 1")
    Path(tmp_path, "bwrap").chmod(0o755)
    done = under_seccomp(folder, "true", path=f"{tmp_path}:{os.environ['PATH']}")
    assert (done.returncode, "seccomp profile" in done.stderr, "AppArmor" in done.stderr) == (2, True, False)


@pytest.mark.parametrize(
    ("sabotage", "status"),
    [
        ("sys.modules['retrylab.crashtest.experiment'] = None", 2),
        ("from retrylab.crashtest.report.result import Result; Result._questions = None", 2),
        ("unread, write = os.pipe(); os.close(unread); sys.stdout = open(write, 'w')", 2),
        ("from retrylab.crashtest.contain import sandbox; sandbox._command = lambda *_: ['false']", 3),
    ],
    ids=["import", "report", "closed pipe", "worker"],
)
def test_an_error_of_our_own_is_no_verdict(folder, sabotage, status):
    program = f"import os, sys; from retrylab.cli import main; {sabotage}; main()"
    done = subprocess.run([sys.executable, "-c", program, "crashtest", "--faults", "again", "touch", "out"], cwd=folder)
    assert done.returncode == status
