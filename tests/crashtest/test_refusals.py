"""What it cannot judge, and what it will not start on."""

import os
import subprocess
import sys

import pytest

from retrylab.crashtest import crashtest, unavailable
from retrylab.crashtest.contain import pool, sandbox
from retrylab.errors import UsageError
from tests.crashtest.scripts import ASIDE

MAPPER = """
    import mmap
    with open("input", "r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
        pages[:3] = b"ONE"
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "options", "reason"),
    [
        ("echo no such table >&2; exit 4", {}, "A clean run exits 4, so there is nothing to compare with.\n  no such"),
        ("cat input", {}, "changes nothing in the folder. Give --dir"),
        ("mktemp", {}, "changes nothing in the folder. Give --dir"),
        ("date >> job.log", {"log": "job.log"}, "changes nothing in the folder that is compared"),
        ("mkdir -p c; echo Signature: 8a477f597d28d172789f06886806bc55 > c/CACHEDIR.TAG", {}, "changes nothing in"),
        (ASIDE, {"ignore": "*"}, "changes nothing in the folder that is compared"),
        (ASIDE, {"check": "false"}, "with no fault at all, the check exits 1"),
        (MAPPER, {"program": sys.executable}, "through mmap"),
        ("yes a | head -$(($$ % 9973)) > out", {"uncontained": True}, "If it is a result, judge it with --check"),
    ],
    ids=["fails", "idle", "temp", "log", "cache", "ignored", "check", "mmap", "restless"],
)
def test_inconclusive(trial, script, options, reason):
    result = trial(script, **options)
    assert (result.verdict, bool(result)) == ("inconclusive", False)
    assert reason in result.reasons[0]
    assert "safe" not in str(result)


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("", {}, "Give a command"),
        ("sh 'job", {}, "cannot be split into words"),
        ("no-such-program", {}, "no command 'no-such-program' on the PATH"),
        (["sh job"], {}, "as separate words"),
        ("input", {}, r"write \./input"),
        ("./input", {}, "not executable"),
        ("true", {"dir": "absent"}, "no folder absent"),
        ("true", {"dir": "job/input"}, "is not a folder"),
        ("true", {"faults": "kil"}, "Did you mean 'kill'"),
        ("true", {"faults": ""}, "at least one fault"),
        ("true", {"timeout": 0}, "above 0"),
        ("true", {"timeout": float("nan")}, "above 0"),
        ("true", {"jobs": 0}, "from 1 to"),
        ("true", {"check": " "}, "would pass any folder"),
        ("true", {"log": "/srv/job.log"}, "from the top of the folder"),
        ("true", {"invariant": ""}, "would pass any folder"),
        ("true", {"faults": "network"}, "Add --api, or a --service"),
        ("true", {"service": " "}, "Give each service as one command"),
        ("true", {"api": True, "uncontained": True}, "do not work with --uncontained"),
        ("true", {"refusal": 0}, "from 1 to 255"),
        ("true", {"env": {"": "x"}}, "environment variable"),
    ],
)
def test_bad_input(folder, command, options, message):
    with pytest.raises(UsageError, match=message):
        crashtest(command, **{"dir": folder} | options)


def test_a_folder_past_the_limits(folder, monkeypatch):
    os.truncate(folder / "input", 6 * 2**30)
    with pytest.raises(UsageError, match="more than 5 GB"):
        crashtest("true", dir=folder)
    monkeypatch.setattr(pool, "MOST_FILES", 0)
    with pytest.raises(UsageError, match="more than 0 files"):
        crashtest("true", dir=folder)


def test_a_folder_that_would_hold_its_own_copies(retrylab, folder, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(folder))
    assert "holds system or temporary folders" in retrylab("crashtest", "--dir", folder, "true").stderr
    assert sandbox.cannot_be_copied("/", "/scratch")


def test_an_unreadable_folder(folder, needs):
    needs("setpriv")
    (folder / "private").mkdir(mode=0)
    as_anyone = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.getuid() == 0 else []
    command = [*as_anyone, sys.executable, "-m", "retrylab", "crashtest", "--uncontained", "--dir", folder, "true"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "private cannot be read (Permission denied)" in done.stderr


def test_without_bubblewrap_it_says_how_to_get_it(folder, monkeypatch):
    monkeypatch.setenv("PATH", str(folder))
    with pytest.raises(UsageError, match=r"apt install bubblewrap.*--uncontained"):
        crashtest("/bin/true", dir=folder)
    assert unavailable(uncontained=True) is None


def test_on_macos_it_says_how_to_get_to_linux(folder, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(UsageError, match=r"needs Linux.*brew install lima"):
        crashtest("true", dir=folder, uncontained=True)
