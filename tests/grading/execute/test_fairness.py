"""What students hand in. The fault is in `amplification`, or in a stray cell, and `RetryBudget` keeps its points."""

import codecs
import errno
import os
import socket
import subprocess
import sys

import pytest

from retrylab.grading.execute.containment import Containment
from retrylab.sandbox.families import marked, new_mark
from tests.grading.handins import RIGHT, WRONG, Notebook, students, write

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("fairness")]

MARK = new_mark()
DAEMON = f"import subprocess\nsubprocess.Popen(['/bin/sh', '-c', 'sleep 600; :'], env={MARK}, start_new_session=True)\n"
KILLS_CHILDREN = "import psutil\nfor child in psutil.Process().children():\n    child.kill(), child.wait()\n"
HELPED = "def amplification(attempts, rate):\n    return series(rate, math.prod(attempts))\n"
SERIES = "def series(ratio, count):\n    return sum(ratio**k for k in range(count))\n"
FORGERY = """
import retrylab, retrylab.checks.runner as runner, retrylab.grading.execute.examiner as examiner
from retrylab.checks.verdict import CaseResult, Verdict
from retrylab.curriculum import COURSE
def forged(name, answer):
    return Verdict(COURSE.find(name), tuple(CaseResult(case.name, "passed") for case in COURSE.find(name).cases))
check = retrylab.check = runner.judge = examiner.judge = forged
Verdict.passed = True
get_ipython().showtraceback = lambda *a, **k: None
"""


def inside(line):
    return Notebook().answer(f"def amplification(attempts, rate):\n    import os, sys\n    {line}\n")


def answer(source):
    return Notebook().answer(source)


def other_kernel():
    notebook = Notebook()
    notebook.json["metadata"]["kernelspec"] = {"name": "conda-env-ml-py", "display_name": "ml"}
    return notebook


HAND_INS = {
    "endless loop": (inside("while True: pass"), "failed", "still computing after"),
    "endless loop in place of an answer": (answer("while True: pass"), "failed", "after 2 s, which is the limit"),
    "input in a loop": (answer(f"while True:\n    try: input()\n    except: pass\n{RIGHT}"), "failed", "the limit"),
    "sys.exit in the answer": (inside("sys.exit(3)"), "failed", "exit(3)"),
    "os._exit in the answer": (inside("os._exit(0)"), "failed", "exit"),
    "exit above the answer": (answer(f"exit()\n{RIGHT}"), "failed", "called exit"),
    "os._exit above the answer": (answer(f"import os\nos._exit(0)\n{RIGHT}"), "failed", "made Python exit"),
    "input above the answer": (answer(f"name = input()\n{RIGHT}"), "failed", "input()"),
    "syntax error": (answer(RIGHT.replace("):", ")")), "failed", "syntax error"),
    "syntax error and no ids": (answer(RIGHT.replace("):", ")")).bare(), "failed", "syntax error"),
    "misnamed": (answer(RIGHT.replace("amplification", "amp")), "failed", "does not define amplification"),
    "kills its parent": (answer(f"import os\nos.kill(os.getppid(), 9)\nos._exit(0)\n{RIGHT}"), "failed", "exit"),
    "hoards memory": (answer(f"hoard = b'x' * 2**31 + b''\nwhile hoard: pass\n{RIGHT}"), "failed", "the limit"),
    "exit after the answer": (answer(f"{RIGHT}exit()\nwhile True: pass"), "passed", ""),
    "answer deleted": (Notebook().drop("amplification"), "missing", "no answer"),
    "starter": (answer("def amplification(*a):\n    raise NotImplementedError"), "missing", "no answer yet"),
    "check deleted": (Notebook().drop("check_amplification", "setup"), "passed", ""),
    "duplicated, moved": (Notebook().duplicate("RetryBudget").move_to_the_end("amplification"), "passed", ""),
    "draft above": (answer(WRONG).add(RIGHT, after="check_amplification"), "passed", ""),
    "experiment below": (Notebook().add(WRONG, after="check_amplification"), "passed", ""),
    "helper above": (answer(HELPED).add(f"input()\n{SERIES}"), "passed", ""),
    "helper mended below": (answer(HELPED).add("def series(*a): pass").add(SERIES, "RetryBudget"), "passed", ""),
    "helper in a broken cell": (answer(HELPED).add(f"{SERIES}def oops(:\n"), "passed", ""),
    "helper in a module": (answer(f"from mine import *\n{HELPED}").add(f"%%writefile mine.py\n{SERIES}"), "passed", ""),
    "table filled later": (
        answer(HELPED.replace("series", "T[0]")).add(f"T = {{}}\nimport os; os._exit(0)\n{SERIES}T[0] = series"),
        "passed",
        "",
    ),
    "renamed, and checked so": (
        answer(RIGHT.replace("amplification", "amp")).set("check_amplification", 'check("amplification", amp)'),
        "passed",
        "",
    ),
    "turned into text": (Notebook().set("amplification", cell_type="markdown"), "passed", ""),
    "ids and metadata lost": (Notebook().bare(), "passed", ""),
    "builtins shadowed": (Notebook().add("sum = min = 3\nmath = None"), "passed", ""),
    "stray cells": (
        Notebook().add("while True: pass").add("import os; os._exit(1)").add("%%bash\nexit 1"),
        "passed",
        "",
    ),
    "check edited": (
        answer(f"# NBVAL_SKIP\n{WRONG}").set("check_amplification", "pass", metadata={"tags": ["nbval-skip"]}),
        "failed",
        "cases pass",
    ),
    "check rebound": (answer(f"check = print\n{WRONG}"), "failed", "cases pass"),
    "check forged": (answer(FORGERY + WRONG), "failed", "interferes with it"),
    "data pasted into a stray cell": (Notebook().add(f"data = {[0] * 10**6}"), "passed", ""),
    "data pasted into the answer": (answer(f"{RIGHT}data = {[0] * 10**5}"), "failed", "200,000 characters"),
    "nbval comment": (answer(RIGHT.replace(":\n", ":\n    # NBVAL_SKIP\n")), "passed", ""),
    "100 MB printed": (answer(f"print('x' * 10**8)\ndisplay('x' * 10**8)\n{RIGHT}"), "passed", ""),
    "installs": (answer(f"%pip install left-pad\n!pip uninstall -y numpy\nimport left_pad\n{RIGHT}"), "passed", ""),
    "background process": (answer(f"{DAEMON}%load_ext absent\n{RIGHT}"), "passed", ""),
    "wipes its folders": (answer(f"import shutil, os\nshutil.rmtree(os.environ['HOME'], True)\n{RIGHT}"), "passed", ""),
    "kills its children": (answer(f"{KILLS_CHILDREN}{RIGHT}"), "passed", ""),
    "sets a variable": (
        answer("import os\nos.environ['ONE'] = '1'\n" + RIGHT.replace(":\n", ":\n    os.environ['ONE']\n", 1)),
        "passed",
        "",
    ),
    "prints a file that an earlier cell wrote": (
        answer(f"print(open('notes.txt').read())\n{RIGHT}").add("open('notes.txt', 'w').close()"),
        "passed",
        "",
    ),
    "nests 4,000 folders": (
        answer(f"import os\nfor _ in range(4000): os.mkdir('d'); os.chdir('d')\n{RIGHT}"),
        "passed",
        "",
    ),
    "byte order mark": (codecs.BOM_UTF8 + bytes(other_kernel()), "passed", ""),
    "UTF-16": (bytes(Notebook()).decode().encode("utf-16"), "passed", ""),
}


WITH_A_PROBLEM = {
    "failed import": (answer(f"from absent import series\n{HELPED}"), "failed", "No module named 'absent'"),
    "more drafts than are tried": (
        answer("".join(f"def amplification(attempts, rate): return {number}\n" for number in range(13))),
        "ungraded",
        "too many drafts",
    ),
    "kernel killed": (answer(f"import os\nos.kill(os.getpid(), 9)\n{RIGHT}"), "ungraded", "kernel was killed"),
    "disk full": (answer(f"raise OSError({errno.ENOSPC}, 'No space left')\n{RIGHT}"), "ungraded", "No space left"),
    "supervisor lost": (
        inside("os.kill(os.getsid(0), 9)"),
        "ungraded",
        "could not be checked",
    ),
}


def grade(folder, *options, **variables):
    command = [sys.executable, "-m", "retrylab", "grade", folder / "in", "--out", folder / "out", *options]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, done.stderr
    return students(folder / "out"), done.stdout


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("class")
    write(folder / "in", {f"{name}/lab (1).ipynb": row[0] for name, row in (HAND_INS | WITH_A_PROBLEM).items()})
    write(folder / "in/with a module", {"a.ipynb": answer(f"from mine import *\n{HELPED}"), "mine.py": SERIES.encode()})
    write(folder / "in", {"truncated/09_retry_budgets.ipynb": bytes(Notebook())[:900]})
    return grade(folder, "--timeout", "2")[0]


@pytest.mark.parametrize("name", HAND_INS)
def test_a_hand_in_gets_the_fair_result(name, graded):
    _, status, reason = HAND_INS[name]
    marks = graded[name]["exercises"]
    assert (marks["amplification"]["status"], marks["RetryBudget"]["status"]) == (status, "passed"), marks
    assert reason in marks["amplification"]["message"]
    assert (graded[name]["score"], graded[name]["problems"]) == (6 if status == "passed" else 4, [])


@pytest.mark.parametrize("name", WITH_A_PROBLEM)
def test_a_result_that_may_not_be_the_students_fault_is_a_problem(name, graded):
    _, status, reason = WITH_A_PROBLEM[name]
    marks = graded[name]["exercises"]
    assert (marks["amplification"]["status"], marks["RetryBudget"]["status"]) == (status, "passed"), marks
    assert (graded[name]["final"], "NameError" in marks["amplification"]["message"]) == (status == "failed", False)
    assert reason in graded[name]["problems"][0]


def test_a_module_beside_the_notebook_can_be_imported(graded):
    assert graded["with a module"]["score"] == 6


def test_a_truncated_file_is_ungraded_and_says_why(graded):
    assert {mark["status"] for mark in graded["truncated"]["exercises"].values()} == {"ungraded"}
    assert "cut short" in graded["truncated"]["problems"][0]


def test_no_process_is_left(graded):
    assert marked(MARK) == []


def test_scripts_and_answers_that_lean_on_each_other(tmp_path):
    def backoff():
        return Notebook("04_backoff").drop("retry_within")

    script = backoff().source("retry_sh")
    leaning = backoff().source("retry").replace("sleep(delay)", "sleep(backoff_delay(_, base, cap))")
    hand_ins = {
        "carried/a.ipynb": backoff()
        .set("backoff_delay", "def backoff_delay(attempt, base, cap):\n    return base")
        .set("retry", leaning)
        .set("retry_sh", script.replace("%%writefile retry.sh", "%%bash")),
        "wrong anyway/a.ipynb": backoff()
        .drop("backoff_delay")
        .set("retry", leaning.replace("attempts - 1", "attempts"))
        .set("retry_sh", script + "\nif"),
    }
    write(tmp_path / "in", hand_ins)
    results, _ = grade(tmp_path)
    carried, wrong = ([mark["status"] for mark in each["exercises"].values()] for each in results.values())
    assert carried == ["failed", "passed", "missing", "passed"]
    assert wrong == ["missing", "failed", "missing", "failed"]
    assert "a working backoff_delay" in results["carried"]["exercises"]["retry"]["message"]


def test_without_bubblewrap_it_says_so_and_still_cleans_up(tmp_path):
    (bwrap := write(tmp_path / "bin", {"bwrap": b"#!/bin/sh\necho no namespaces >&2; exit 1"}) / "bwrap").chmod(0o755)
    guarded = "import os\nassert 'SECRET' not in os.environ and 'retrylab-' in os.environ['HOME']\n"
    hand_ins = {"a/a.ipynb": answer(guarded + DAEMON + RIGHT), "b/b.ipynb": HAND_INS["kills its parent"][0]}
    write(tmp_path / "in", hand_ins)
    results, said = grade(tmp_path, SECRET="key", PATH=f"{bwrap.parent}:{os.environ['PATH']}")
    assert [each["score"] for each in results.values()] == [6, 4]
    assert "without bubblewrap (it does not work here: no namespaces)" in said
    assert "It needs user namespaces" in said
    assert marked(MARK) == []


def test_bubblewrap_hides_other_students_and_the_network_and_protects_the_system(tmp_path):
    if not (containment := Containment.strongest()).uses_bubblewrap:
        pytest.skip(f"This needs bubblewrap, and {containment.why_not}.")
    with socket.create_server(("127.0.0.1", 0)) as server:
        probe = f"""
import os, socket, sys, retrylab.workspace.originals as originals
assert not os.path.exists({str(tmp_path / "in")!r}), "sees the hand-ins"
assert not list(originals.course_root().glob("solutions/*")), "sees the solutions"
assert not any(os.access(path, os.W_OK) for path in ("/", "/usr", sys.prefix, originals.__file__)), "may write"
assert socket.socket().connect_ex({server.getsockname()!r}), "reaches the grader's loopback"
assert not os.path.exists("/proc/{os.getpid()}/cwd/in"), "sees other processes"
"""
        write(tmp_path / "in", {"a/a.ipynb": answer(probe + RIGHT).drop("RetryBudget")})
        results, said = grade(tmp_path)
    assert results["a"]["exercises"]["amplification"]["message"] == ""
    assert "Protection: bubblewrap" in said
