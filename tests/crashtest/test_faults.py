"""Each fault, on a script that it breaks and on one that it does not."""

import subprocess
import sys
from pathlib import Path

import pytest

from retrylab.crashtest import crashtest
from tests.crashtest import corpus
from tests.crashtest.scripts import ASIDE, TORN

pytestmark = pytest.mark.slow
COUNT_ONCE = """
    set -e
    if ! grep -qs done ledger; then
        echo done >> ledger
    fi
"""


def test_a_safe_script_survives_the_default_faults(trial):
    result = trial(ASIDE, None, jobs=2)
    assert result.verdict == "safe"
    assert {each.fault: len(each.marks) for each in result.sweeps} == {"again": 1, "kill": 3, "race": 5, "full-disk": 1}


@pytest.mark.parametrize(
    ("script", "damage"),
    [
        ("mkdir out", "The second run exits 1."),
        ("echo 'PATH=bin' >> .profile", "The second run exits 0, and .profile repeats 1 line."),
        ("echo ann,100,$(date +%s),$$ >> out.csv", "out.csv repeats 1 line."),
        ("echo password=$RANDOM$RANDOM$RANDOM$RANDOM > env", "env holds a new random value in place of the first."),
    ],
)
def test_again(trial, script, damage):
    [finding] = trial(script, "again").findings
    assert finding.damage.endswith(damage)


def test_kill_names_the_line_the_damage_and_the_lesson(trial):
    [finding] = trial(TORN).findings
    assert (finding.fault, finding.file, finding.line, finding.path) == ("kill", "job", 2, "out")
    assert str(finding) == (
        "Killed just after job:2   [ -f out ] || cat input > out\n"
        "The rerun exits 0, and out is empty.\n"
        "  before the job:     (not there)\n"
        "  after a clean run:  one ⏎ two\n"
        "  in the end:         (empty)\n"
        "The rerun looks at out here:\n"
        "  job:2   [ -f out ] || cat input > out\n"
        "Write to a temporary name, and rename the file once it is whole.\n"
        "  See lesson 01 of the course: notebooks/01_idempotency.ipynb"
    )


def test_kill_keeps_a_lock_in_the_temp_folder(trial):
    [finding] = trial("set -e\nmkdir /tmp/job.lock\ncp input out\nrmdir /tmp/job.lock").findings
    assert (finding.line, finding.damage) == (2, "The rerun exits 1. It is stopped by the leftover /tmp/job.lock.")
    assert "flock" in finding.advice


def test_a_rerun_that_waits_for_ever_is_a_finding(trial):
    script = "until mkdir lock; do sleep 0.1; done\nrmdir lock\ncp input out"
    [finding] = trial(script, timeout=3).findings
    assert finding.damage == "The rerun does not finish. It is stopped by the leftover lock."


def test_a_change_in_a_trap_is_put_on_the_traps_line(trial):
    [finding] = trial(f"#!/bin/bash\n\ntrap '{TORN.splitlines()[1]}' EXIT\ntrue").findings
    assert finding.line == 3


def test_a_command_may_print_more_than_a_pipe_holds(trial):
    assert trial("head -c 30M /dev/zero; touch out", "again").verdict == "safe"


def test_a_loop_is_one_cause(trial):
    [finding] = trial("for n in a b c; do\n[ -f $n ] || cat input > $n\ndone").findings
    assert (finding.line, finding.points) == (2, 3)


def test_race(trial):
    [finding] = trial(COUNT_ONCE, "race").findings
    assert finding.damage == "Another copy runs meanwhile, and in the end ledger repeats 1 line."


@pytest.mark.parametrize("lock", ["flock 9", "flock -n 9 || exit 1", "mkdir lock || exit 1; trap 'rmdir lock' EXIT"])
def test_waiting_for_a_lock_or_refusing_is_no_race(trial, lock):
    trial(f"    exec 9<input; {lock}{COUNT_ONCE}", "race").assert_safe()


def test_a_copy_that_fails_after_the_other_has_finished_has_crashed(trial):
    script = "import os\nif not os.path.isdir('site'):\n    os.mkdir('site')"
    [finding] = trial(script, "race", sys.executable).findings
    assert (finding.line, finding.damage) == (3, "Another copy runs meanwhile, and the paused copy exits 1.")
    assert "Traceback" in finding.output
    assert "FileExistsError" in str(finding)


def test_a_copy_that_fails_while_the_other_holds_no_lock_is_asked_about(trial):
    script = "[ -e began ] && [ ! -e ended ] && exit 4; touch began ended"
    assert trial(script, "race").suggested == ["--refusal", "4"]
    trial(script, "race", refusal=4).assert_safe()


def test_a_status_that_was_a_crash_is_not_offered_as_a_refusal(trial):
    result = trial("[ -e ended ] && exit; mkdir began || exit 1; touch ended", "race")
    assert (result.verdict, result.suggested) == ("unsafe", [])
    assert any(mark.is_asked for mark in result.sweeps[0].marks)


def test_a_full_disk_that_is_taken_for_success(trial):
    [finding] = trial("sort input > out.tmp\nmv out.tmp out", "full-disk").findings
    assert (finding.line, finding.damage) == (1, "That run exits 0, and out is empty.")


def test_a_full_disk_that_a_rerun_does_not_mend(trial):
    [finding] = trial(TORN, "full-disk").findings
    assert finding.damage == "With space again, the rerun exits 0, and out is empty."


def test_a_write_can_be_cut_short(trial):
    script = "import os\nos.write(os.open('out', os.O_WRONLY | os.O_CREAT, 0o644), b'x' * 20000)"
    [finding] = trial(script, "full-disk", f"{sys.executable} -S").findings
    assert finding.damage == "That run exits 0, and out is cut short."


@pytest.mark.parametrize(("sync", "verdict"), [("", "unsafe"), ("sync out.$$\n", "safe")])
def test_power(trial, sync, verdict):
    result = trial(ASIDE.replace("mv", f"{sync}mv"), "power")
    assert result.verdict == verdict
    assert "is a model" in str(result)


@pytest.mark.parametrize(
    ("program", "script", "line"),
    [
        ("sh", TORN, None),
        ("busybox sh", TORN, None),
        ("perl", 'exit if -e "out"; open F, ">out"; print F "text"', None),
        ("node", 'fs = require("fs"); fs.existsSync("out") || fs.promises.writeFile("out", "text")', None),
        ("make -f", "out: input\n\tcat $< > $@", None),
        (sys.executable, "import os\nif not os.path.exists('out'):\n    os.system('cat input > out')", 3),
        (
            sys.executable,
            "import os, threading\ndef work():\n    os.path.exists('out') or print(1, file=open('out', 'w'))\n"
            "threading.Thread(target=work).start()",
            3,
        ),
    ],
    ids=["sh", "static", "perl", "node", "make", "child", "thread"],
)
def test_any_program(trial, needs, program, script, line):
    needs(program.split()[0])
    [finding] = trial(script, program=program).findings
    assert (finding.line, finding.damage) == (line, "The rerun exits 0, and out is empty.")


def test_a_check_replaces_the_comparison(trial):
    assert trial(TORN, check="test -e out").verdict == "safe"
    [finding] = trial(TORN, check="cmp input out").findings
    assert finding.damage == "The rerun exits 0, and the check exits 1."


def test_a_long_run_is_sampled_and_says_so(trial):
    result = trial("[ -f out ] || for n in {1..500}; do echo $n; done > out")
    assert result.verdict == "unsafe"
    assert "makes 501 changes. Faults were tried at a sample of 5," in str(result)


@pytest.mark.parametrize(
    ("program", "script", "line"),
    [
        (
            "bash",
            "for n in {1..160}; do\n  [ -s n$n ] || echo $n > n$n\n  if ((n == 77)); then\n"
            "    [ -e once ] || { echo a >> n0; touch once; }\n  fi\ndone",
            4,
        ),
        (
            f"{sys.executable} -s",
            "import os\nfor n in range(1, 161):\n    open(f'n{n}', 'w').write('x')\n"
            "    if n == 77 and not os.path.exists('n0'):\n        open('n0', 'w').write('x')",
            5,
        ),
    ],
    ids=["bash", "python"],
)
def test_a_sample_tries_a_line_that_runs_once_among_many_alike(trial, program, script, line):
    result = trial(script, program=program, jobs=2)
    assert [each.line for each in result.findings] == [line]
    assert "which covers every line and program" in result.notes[0]


def test_a_file_that_is_rewritten_in_place_gets_that_advice(trial):
    [finding] = trial('new=$(sed s/one/1/ input)\necho "$new" > input').findings
    assert finding.advice.startswith("Do not rewrite a file in place.")
    assert finding.versions == ("one\ntwo", "1\ntwo", "")


def test_a_wrong_order_of_steps_blames_no_other_look(trial, folder):
    (folder / "input.sum").touch()
    [finding] = trial("[ -e seen ] || touch seen\nfor f in $(ls inpu?); do rm $f $f.sum; done\ntouch end").findings
    assert (finding.look, finding.advice.split(".")[0]) == (None, "Change the order of the steps")


def test_a_launchers_line_gives_way_to_the_librarys(trial, folder):
    (library := folder / "site-packages" / "tool").mkdir(parents=True)
    (library / "__init__.py").write_text(
        "import os\ndef main():\n    os.path.exists('out') or print(file=open('out', 'w'))"
    )
    settings = {"program": f"{sys.executable} -s", "env": {"PYTHONPATH": "site-packages"}}
    [finding] = trial("import sys, tool\nsys.exit(tool.main())", **settings).findings
    assert (finding.file, finding.line) == ("tool/__init__.py", 3)
    [finding] = trial("import tool\ntool.main()", **settings).findings
    assert (finding.file, finding.line) == ("job", 2)


@pytest.mark.parametrize(
    ("job", "command", "damaged"),
    [
        ("backup", "bash backup.sh", {38: "is empty", 41: ".sha256 is empty", 44: "still there", 52: "still there"}),
        ("backup", "bash backup_fixed.sh", {}),
        ("etl", f"{sys.executable} etl.py", {20: "sales.db repeats 50 rows", 44: "archive.tgz is empty"}),
        ("make", "make", {None: "dist/index.html is empty"}),
    ],
    ids=["backup", "backup_fixed", "etl", "make"],
)
def test_the_examples(tmp_path, needs, job, command, damaged):
    needs("make", "node")
    subprocess.run(["bash", Path(__file__).with_name("examples") / "make-folders", tmp_path], check=True)
    result = crashtest(command, dir=tmp_path / job, faults="again,kill", log="*.log")
    found = {each.line: each.damage for each in result.findings}
    assert result.verdict == ("unsafe" if damaged else "safe")
    assert found.keys() == damaged.keys()
    assert all(words in found[line] for line, words in damaged.items())
    if command == "bash backup.sh":
        assert {tuple(line.number for line in each.look.lines) for each in result.findings} == {(25, 26, 27, 28)}


def test_it_agrees_with_real_kills_by_another_tracer(tmp_path, needs):
    needs("cc")
    killer = corpus.build_killer(tmp_path)
    for case in (each for each in corpus.batch("first") if "remind" in each.command):
        scratch = tmp_path / case.command
        assert all(corpus.real_kills(case, killer, scratch)) == case.is_safe
        declared = {"ignore": "last_run.json", "log": "activity.txt"}
        assert bool(crashtest(case.command, dir=scratch / "start", faults="again,kill", **declared)) == case.is_safe


def test_damage_that_does_not_recur_is_a_question_and_no_pass(trial, monkeypatch):
    """Among the reruns, only the one that confirms has the hook that names lines."""
    monkeypatch.delenv("BASH_ENV", raising=False)
    result = trial('[ -f out ] && [ -z "$BASH_ENV" ] && exit; cat input > out')
    assert (result.verdict, result.suggested) == ("inconclusive", ["--ignore", "out"])
    assert "A second try did not show it." in result.reasons[0]
