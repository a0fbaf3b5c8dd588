"""People copy the worked solutions, so these try them on what the checks leave out."""

import os
import signal
import stat
import subprocess
import textwrap
from pathlib import Path

import pytest

from retrylab.curriculum import COURSE
from retrylab.faults.api import FakeAPI
from tests.course import judge
from tools.build_notebooks import ROOT, read

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_sandboxes")]


def source_of(exercise_id):
    """A script, or Python with its notebook's imports."""
    [name] = [name for name, group in COURSE.notebooks().items() if COURSE.find(exercise_id) in group]
    cells = {cell.id: cell.source for cell in read(ROOT / f"solutions/{name}.ipynb").cells}
    if COURSE.find(exercise_id).script:
        return cells[exercise_id].partition("\n")[2]
    return cells["setup"].replace("fresh_folder()", "") + "\n" + cells[exercise_id] + "\n"


def worked(exercise_id):
    if script := COURSE.find(exercise_id).script:
        Path(script).write_text(source_of(exercise_id))
        return Path(script)
    exec(source_of(exercise_id), namespace := {})
    return namespace[exercise_id]


@pytest.mark.parametrize("exercise_id", [each.id for each in COURSE.exercises().values() if each.advice])
def test_a_worked_solution_needs_no_advice(exercise_id):
    verdict = judge(exercise_id, worked(exercise_id))
    assert (verdict.passed, verdict.advice) == (True, ()), str(verdict)


@pytest.mark.parametrize("exercise_id", ["write_atomic", "ensure_line"])
def test_a_writer_keeps_the_mode_and_a_symlink(exercise_id):
    (target := Path("secret.ini")).write_text("a=1\n")
    target.chmod(0o600)
    (link := Path("link.ini")).symlink_to(target)
    worked(exercise_id)(link, "b=2")
    assert link.is_symlink()
    assert "b=2" in target.read_text()
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("exercise_id", "run"),
    [
        ("exclusive", "with exclusive(Path('lock')): fork()"),
        ("acquire_within", "with acquire_within(Path('lock'), 0, clock=float, sleep=None): fork()"),
        ("deploy", "deploy(sys.argv[1], Path(), release, migrate=fork, budget=9, timeout=30, clock=float, sleep=None)"),
    ],
)
def test_a_forked_worker_does_not_keep_the_lock(exercise_id, run, python):
    program = f"""
        import os, sys
        reader, writer = os.pipe()
        def fork(*_):
            if not os.fork():
                os.close(writer)
                os.read(reader, 1)
                os._exit(0)
        for release in "12":
            {run}
    """
    with FakeAPI() as api:
        result = python("-c", source_of(exercise_id) + textwrap.dedent(program), api.url)
    assert result.returncode == 0, result.stderr


def test_a_service_that_the_migration_starts_does_not_keep_the_lock(needs):
    needs("curl", "flock")
    Path("migrate").write_text("#!/bin/sh\nsleep 60 >/dev/null 2>&1 &\necho $! >>services\n")
    Path("migrate").chmod(0o755)
    with FakeAPI() as api:
        settings = os.environ | {"PATH": f"{Path.cwd()}:{os.environ['PATH']}", "BUDGET": "9", "TIMEOUT": "30"}
        runs = [subprocess.run(["bash", worked("deploy_sh"), api.url, ".", each], env=settings) for each in "12"]
    for pid in Path("services").read_text().split():
        os.kill(int(pid), signal.SIGKILL)
    assert [run.returncode for run in runs] == [0, 0]


def test_each_attempt_of_the_retry_script_gets_the_whole_of_stdin():
    upload = "cat >uploaded; [ -e tried ] || { touch tried; exit 1; }"
    result = subprocess.run(["bash", worked("retry_sh"), "2", "sh", "-c", upload], input=b"a\0b\n\n")
    assert (result.returncode, Path("uploaded").read_bytes()) == (0, b"a\0b\n\n")


def test_ctrl_c_stops_the_command_that_has_a_deadline(python):
    """Reading the pipe waits until the command's last process has ended, so a survivor has time to write."""
    program = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        command = "exec 3>>output; sleep 0.2; kill -INT $PPID; sleep 5; echo survived >&3"
        run_with_deadline(["sh", "-c", command], 60)
    """
    os.mkfifo("output")
    with open(os.open("output", os.O_RDONLY | os.O_NONBLOCK), "rb") as output:
        result = python("-c", source_of("run_with_deadline") + textwrap.dedent(program))
        os.set_blocking(output.fileno(), True)
        assert output.read() == b""
    assert "KeyboardInterrupt" in result.stderr


def test_a_verdict_does_not_depend_on_when_the_second_ticks(python, monkeypatch, needs):
    needs(*COURSE.find("rotate_sh").needs)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/ticking_clock"))
    result = python(
        "-c", f"import pathlib, retrylab; retrylab.check('rotate_sh', pathlib.Path('{worked('rotate_sh')}'))"
    )
    assert result.returncode == 0, result.stdout
