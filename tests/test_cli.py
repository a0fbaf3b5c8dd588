import json
import os
import re
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import suppress

import pytest

from retrylab import doctor
from retrylab.checks import runner
from retrylab.stampede import compare
from retrylab.workspace import FIRST_LESSON, place, progress
from retrylab.workspace.originals import course_root

pytestmark = pytest.mark.slow


def test_start_progress_and_reset(retrylab, tmp_path):
    assert retrylab("start", "--no-launch").returncode == 0
    root = tmp_path / "my-course"
    assert "Next: ensure_folder, in notebooks/00_start_here.ipynb" in retrylab("progress").stdout
    with progress.editing(root / ".retrylab") as record:
        record.solved |= {"ensure_folder", "write_atomic"}
        record.earn("deploy", 6)
    place.note(root / ".retrylab", place.Place("exercises/01_idempotency.ipynb", "write_atomic"))
    shown = retrylab("progress", cwd=root / "exercises").stdout
    assert "2 of " in shown
    assert "Next: ensure_account, in exercises/01_idempotency.ipynb" in shown
    assert re.search(r"deploy +6/10 +\+", shown)
    assert len(shown.splitlines()) < 24
    assert max(map(len, shown.splitlines()[:-1])) <= 40
    assert "passed before copies were kept" in retrylab("answers", "write_atomic").stdout

    (root / "exercises/04_backoff.ipynb").write_text("my work")
    retrylab("start", "--no-launch", cwd=root)
    assert not (root / "my-course").exists()
    assert "04_backoff.old-1.ipynb" in retrylab("reset", "04_backoff").stdout
    assert (root / "exercises/04_backoff.old-1.ipynb").read_text() == "my work"


def fetch(url):
    """JupyterLab prints its address a moment before it listens."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        with suppress(urllib.error.URLError), direct.open(url) as reply:
            return json.load(reply)
        time.sleep(0.1)
    pytest.fail(f"{url} never answered")


def test_start_serves_the_first_lesson(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {"HOME": str(tmp_path), "JUPYTER_PORT": str(port), "JUPYTER_TOKEN": "test", "BROWSER": "true"}
    command = [sys.executable, "-m", "retrylab", "start", "a folder"]
    with subprocess.Popen(command, env=os.environ | settings, stderr=subprocess.PIPE, text=True) as lab:
        try:
            url = next(line.split()[-1] for line in lab.stderr if "://127.0.0.1" in line)
            assert f"/lab/tree/{FIRST_LESSON}" in url
            assert fetch(f"http://127.0.0.1:{port}/api/contents/{FIRST_LESSON}?token=test")["content"]["cells"]
        finally:
            lab.terminate()
            lab.communicate()


def test_stampede_json_holds_the_medians(retrylab):
    printed = json.loads(retrylab("stampede", "--runs", 5, "--seed", 7, "--json").stdout)
    assert list(printed) == ["fixed", "exponential", "full", "equal", "decorrelated"]
    for name, sweep in compare(runs=5, seed=7).items():
        assert list(printed[name]) == ["finished_s", "attempts", "peak_in_flight", "gave_up"]
        assert printed[name] == {measure: sorted(getattr(sweep, measure))[2] for measure in printed[name]}


def test_stampede_gives_no_time_when_clients_gave_up(retrylab):
    printed = json.loads(retrylab("stampede", "--clients", 1000, "--runs", 1, "--json").stdout)
    assert printed["fixed"]["finished_s"] is None
    assert printed["fixed"]["gave_up"] > 0


def test_stampede_prints_and_draws(retrylab, tmp_path):
    assert "decorrelated" in retrylab("stampede", "--runs", 3, "--plot", "herd.svg").stdout
    assert "<svg" in (tmp_path / "herd.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("stampede --clients 0", "clients must be"),
        ("stampede --clients 999999999", "too many"),
        ("stampede --runs 0", "runs must be"),
        ("stampede --runs 999999999", "too many"),
        ("stampede --seed -1", "seed must be"),
        ("stampede --plot nowhere/herd.png", "no folder nowhere"),
        ("stampede --plot herd.txt", ".png"),
        ("progress --dir nowhere", "no copy of the course"),
        ("start /dev/null --no-launch", "is a file"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(retrylab, arguments, cause):
    result = retrylab(*arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    [line] = result.stderr.splitlines()
    assert cause in line


def test_doctor_finds_this_machine_fit(retrylab):
    result = retrylab("doctor")
    assert result.returncode == 0, result.stdout


def test_doctor_names_a_missing_package_and_the_remedy(monkeypatch):
    real = doctor.importlib.metadata.version
    monkeypatch.setattr(doctor.importlib.metadata, "version", lambda name: real(name.replace("nbval", "nbval-gone")))
    [finding] = [finding for finding in doctor.examine() if not (finding.ok or finding.optional)]
    assert finding.subject == "nbval"
    assert "./run" in finding.detail


def test_doctor_notices_checks_that_pass_everything(monkeypatch):
    real = runner.judge
    monkeypatch.setattr(runner, "judge", lambda name, answer: real(name, lambda path: path.mkdir(exist_ok=True)))
    assert [finding.subject for finding in doctor.examine() if not (finding.ok or finding.optional)] == ["verdicts"]


def test_doctor_tries_bubblewrap(monkeypatch, tmp_path):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    [finding] = [finding for finding in doctor.examine() if finding.subject == "crashtest"]
    assert not finding.ok
    assert "No permissions" in finding.detail or sys.platform != "linux"


def test_the_version_is_that_of_the_changelog(retrylab):
    newest = re.search(r"(?m)^## (\S+)", (course_root() / "CHANGELOG.md").read_text())[1]
    assert retrylab("--version").stdout == f"retrylab {newest}\n"
