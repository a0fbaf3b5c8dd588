"""The answer, as a terminal, a program, a browser, a notebook and pytest get it."""

import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest
from bs4 import BeautifulSoup

from retrylab.crashtest import crashtest
from retrylab.crashtest.report import advice
from retrylab.crashtest.report.page import section
from retrylab.workspace.originals import course_root
from tests.crashtest.scripts import ASIDE, TORN

pytestmark = pytest.mark.slow
NAME = "<b>$x^$\x1b[2J"


@pytest.fixture(scope="module")
def unsafe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    (folder / "job").write_text(f"[ -f '{NAME}' ] || echo text > '{NAME}'\n")
    return crashtest("bash job", dir=folder, faults="kill", jobs=1)


@pytest.mark.parametrize(
    ("script", "status", "verdict"), [(ASIDE, 0, "safe"), (TORN, 1, "unsafe"), ("false", 3, "inconclusive")]
)
def test_the_status_the_json_and_the_report(retrylab, folder, script, status, verdict):
    (folder / "job").write_text(script)
    done = retrylab(
        "crashtest", "--dir", folder, "--faults", "kill", "--json", "--report", "r.html", "--", "bash", "job"
    )
    printed = json.loads(done.stdout)
    assert (done.returncode, done.stderr, printed["format"], printed["verdict"]) == (status, "", 1, verdict)
    expected = {"fault": "kill", "file": "job", "line": 2, "program": "bash"}
    expected["damage"] = "The rerun exits 0, and out is empty."
    assert [{key: each[key] for key in expected} for each in printed["findings"]] == ([expected] if status == 1 else [])
    assert printed["suggested"] == []
    with open("r.html") as page:
        assert BeautifulSoup(page, "html.parser").h1.text == f"bash job: {verdict}"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--env", "A", "true"], "NAME=VALUE"),
        (["--report", "job/input", "true"], "must end in .html"),
        (["--report", "absent/r.html", "true"], "a folder that is writable"),
        (["no-such-program"], "no command"),
    ],
)
def test_bad_usage_exits_2(retrylab, folder, arguments, message):
    done = retrylab("crashtest", "--dir", folder, *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_terminal_gets_a_progress_bar(folder):
    (folder / "job").write_text(ASIDE)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "retrylab", "crashtest", "--faults", "kill", "sh", "job"]
    drawn = b""
    with subprocess.Popen(command, cwd=folder, stderr=theirs, env=os.environ | {"TERM": "xterm"}), suppress(OSError):
        os.close(theirs)
        while part := os.read(ours, 4096):
            drawn += part
    os.close(ours)
    assert b"100%" in drawn


def test_a_name_does_not_drive_the_terminal(unsafe):
    assert r"<b>$x^$\x1b[2J is empty" in str(unsafe)
    assert "\x1b" not in str(unsafe)


def test_the_page_needs_no_other_file_and_keeps_text_as_text(unsafe):
    page = BeautifulSoup(unsafe.html(), "html.parser")
    assert page.find_all(["b", "script", "link", "img"]) == []
    assert r"<b>$x^$\x1b[2J is empty" in page.section.text
    lesson = page.find(id=page.section.a["href"].removeprefix("#"))
    assert lesson.h2.text == "From the cheat sheet: Write a file whole"
    assert "new.replace(path)" in lesson.text


@pytest.mark.parametrize("each", [each for each in vars(advice).values() if isinstance(each, advice.Advice)])
def test_each_advice_leads_to_a_lesson_and_to_code(each):
    assert (course_root() / each.notebook).is_file()
    assert "<pre>" in (body := section(each.pattern))
    assert not re.search(r"</?t[adr]|\.ipynb", body)


def test_the_page_fits_a_phone_and_its_squares_add_up_to_the_text(trial, chromium):
    result = trial("[ -f out ] && exit\ntouch out\nfor n in {1..40}; do touch a-rather-long-name-$n; done\ntouch end")
    chromium.set_viewport_size({"width": 360, "height": 700})
    chromium.set_content(result.html())
    assert chromium.evaluate("document.documentElement.scrollWidth") == 360
    [sweep], squares = result.sweeps, chromium.locator(".row .mark")
    assert (squares.count(), sum(each.points for each in result.findings)) == (len(sweep.marks), sweep.bad)
    assert min(each.bounding_box()["width"] for each in squares.all()) >= 24
    for number, finding in enumerate(result.findings, 1):
        assert chromium.locator(f".row a[href='#finding-{number}']").count() == finding.points


def test_an_interrupted_test_has_shown_its_findings_and_prints_them(folder):
    """The rerun after the last change waits for ever, so the test cannot end before it is interrupted."""
    (folder / "job").write_text(f"[ -e hold ] && while :; do :; done\n{TORN}\ntouch hold; rm hold")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "retrylab", "crashtest", "--faults", "kill", "--timeout", "600", "bash", "job"]
    drawn = b""
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=theirs, text=True) as test:
        os.close(theirs)
        while b"not yet confirmed" not in drawn:
            drawn += os.read(ours, 4096)
        test.terminate()
        with suppress(OSError):
            while os.read(ours, 4096):
                pass
        printed = test.stdout.read()
    os.close(ours)
    assert test.returncode == 143
    assert "The rerun exits 0, and out is empty." in printed
    assert "The test was interrupted. It made" in printed


def test_an_interrupted_call_is_never_safe(trial):
    def interrupt(done, planned):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as raised:
        trial(ASIDE, progress=interrupt)
    assert raised.value.result.verdict == "inconclusive"


def test_a_notebook_shows_the_words_and_the_strip(unsafe):
    shown = unsafe._repr_mimebundle_(include=None, exclude=None)
    page = BeautifulSoup(shown["text/html"], "html.parser")
    assert page.pre.text == shown["text/plain"] == str(unsafe)
    assert page.img["alt"].startswith("The verdict is unsafe")
    assert unsafe.chart(title="Half a file").description.startswith("Half a file")


def test_a_pytest_failure_is_the_report(python, folder, tmp_path):
    (folder / "job").write_text(TORN)
    (tmp_path / "test_job.py").write_text(
        "from retrylab.crashtest import crashtest\n"
        "def test_job():\n"
        "    crashtest('bash job', dir='job', faults='kill').assert_safe()\n"
    )
    printed = python("-m", "pytest", "-q", "test_job.py").stdout
    assert "bash job is unsafe" in printed
    assert "Killed just after job:2   [ -f out ] || cat input > out" in printed
    assert "result.py" not in printed
