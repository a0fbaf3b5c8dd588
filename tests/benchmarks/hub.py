"""A class on the hub that hub/install sets up. The method is in docs/hub.md."""

import os
import re
import shutil
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
from playwright.sync_api import expect

from retrylab.curriculum import COURSE
from retrylab.sandbox.families import memory_in_all, usage
from tests import browser
from tests.answers import bank
from tests.benchmarks.course import timed
from tests.benchmarks.hub_learner import Learner
from tests.benchmarks.hub_machine import SOURCE, installed, serving

LEARNERS = int(os.environ.get("RETRYLAB_HUB_LEARNERS", 30))
TOGETHER = "write_atomic", "charge_once", "locked_sh"
ANSWER = "def backoff_delay(attempt, base, cap): return min(cap, base * 2.0 ** min(attempt, 1020))"

SET_UP = f"""
import json, os, subprocess, sys
from pathlib import Path
import httpx, psutil, retrylab
from ipykernel import get_connection_info
from retrylab.faults import fresh_folder
from retrylab.faults.api import FakeAPI
sys.path.append({SOURCE!r})
from tests.answers import Bash, bank
workspace = Path.cwd().parent
fresh_folder()

def check(exercise, name):
    [answer] = [each for each in bank(exercise) if each.__name__ == name]
    try:
        retrylab.check(exercise, Path(answer) if isinstance(answer, Bash) else answer)
        print(json.dumps(None))
    except retrylab.CheckFailed as failure:
        print(json.dumps([each.name for each in failure.verdict.results if each.status == "failed"]))

def leave_work(mark):
    files = [workspace / "notes.txt", Path.home() / "notes.txt", Path("notes.txt").resolve()]
    files += [Path(folder, mark) for folder in ("/tmp", "/var/tmp", "/dev/shm")]
    for file in files:
        file.write_text(mark)
    api = FakeAPI().__enter__()
    httpx.post(api.url + "/charges", json=dict(amount=1, note=mark))
    subprocess.Popen(["sh", "-c", "sleep 9999; :", mark], start_new_session=True)
    kernel = get_connection_info(unpack=True)["iopub_port"]
    print(json.dumps(dict(mark=mark, files=list(map(str, files)), api=api.url, kernel=kernel)))

def look_for(works):
    listening = [each.laddr.port for each in psutil.net_connections() if each.status == "LISTEN"]
    commands = [word for each in psutil.process_iter(["cmdline"]) for word in each.info["cmdline"] or ()]
    seen = []
    for work in works:
        seen += [file for file in work["files"] if os.access(file, os.R_OK)]
        seen += ["a command line"] if work["mark"] in commands else []
        if httpx.URL(work["api"]).port in listening:
            try:
                seen += ["a fake API"] if work["mark"] in httpx.get(work["api"] + "/_ledger").text else []
            except httpx.TransportError:  # It is a port of our own kernel, which has the same number by chance.
                continue
            seen += ["a kernel's port"] if work["kernel"] in listening else []
    print(json.dumps(seen))

def leftovers():
    scratch = [each for each in Path("/tmp").glob("retrylab-*") if each not in Path.cwd().parents]
    everyone = psutil.process_iter(["environ"])
    strays = [each for each in everyone if "RETRYLAB_MARK_" in " ".join(each.info["environ"] or ())]
    print(json.dumps([str(each) for each in scratch + strays]))
"""
PLACES = 9
"""Six files, a command line, a fake API and a kernel's port."""


def at_once(function, *columns):
    with ThreadPoolExecutor(LEARNERS) as pool:
        return list(pool.map(function, *columns))


def megabytes(processes):
    """Proportional set size, so that what they share is counted once."""
    return memory_in_all(processes) / 1e6


def processor_seconds(hub):
    """Those of the learners' processes with their finished children, and those of the whole machine."""
    theirs, machine = usage(hub.processes(of_learners=True)).cpu, psutil.cpu_times()
    return theirs, sum(machine) - machine.idle - machine.iowait


def through_a_browser(machine, hub):
    """Two days of one learner. In between, a lesson goes missing from their copy."""
    password = machine.add_users(["browser"], "--groups", "learners")
    copy, notebook = machine.own / "home/browser/my-course", "exercises/04_backoff.ipynb"

    def log_in():
        page.goto(hub.url)
        page.get_by_label("Username").fill("browser")
        page.get_by_label("Password").fill(password)
        page.keyboard.press("Enter")

    def log_out():
        page.goto(f"{hub.url}/hub/logout")
        browser.wait_until(page, lambda: not hub.processes(of_learners=True))

    def cell(text):
        return browser.cell_with(page, text)

    with browser.new_page() as page:
        page.on("dialog", lambda dialog: dialog.accept())
        log_in()
        expect(page.get_by_role("heading", name="Scripts that are safe to run again")).to_be_visible()
        browser.open_notebook(page, f"{hub.url}/user/browser/lab/tree/{notebook}")
        tab = page.locator("#jp-main-dock-panel .lm-TabBar-tabLabel", has_text="04_backoff")
        label = tab.evaluate("tab => getComputedStyle(tab, '::before').content")
        browser.run_cell(page, cell("fresh_folder"))
        page.get_by_role("heading", name="backoff_delay").scroll_into_view_if_needed()
        cell("def backoff_delay").locator(".cm-content").fill(ANSWER)
        browser.run_cell(page, cell("def backoff_delay"))
        browser.run_cell(page, cell('check("backoff_delay"'))
        expect(cell('check("backoff_delay"')).to_contain_text(re.compile(r"all \d cases pass"))
        browser.wait_until(page, lambda: "cases pass" in (copy / notebook).read_text(), seconds=30)
        page.get_by_role("button", name="Hand in").last.click()
        expect(page.locator(".retrylab-hand-in")).to_contain_text("It would score 1 of")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download hand-in.zip").click()
        assert download.value.path().read_bytes() == (copy / "hand-in.zip").read_bytes()
        log_out()
        (lesson := copy / "notebooks/04_backoff.ipynb").unlink()
        log_in()
        expect(cell(ANSWER).locator(".cm-content")).to_be_in_viewport()
        log_out()
    measured = (
        f"passed, autosaved, handed in and resumed; tab label {label}; copy {'updated' if lesson.exists() else 'stale'}"
    )
    yield "two logins through Chromium", measured, "as under ./run", lesson.exists() and label == '"Exercises"'


def pick(exercise, turn):
    """The bank's right and wrong answers, by turns."""
    answers = [each for each in bank(exercise) if bool(each.fails) == bool(turn % 2)] or bank(exercise)
    return exercise, answers[turn // 2 % len(answers)]


def check(learner, task):
    """The wait, and the task's name if its verdict was not the bank's."""
    (exercise, answer), began = task, time.perf_counter()
    failed = learner.run(f"check({exercise!r}, {answer.__name__!r})")
    right = answer.fails in (failed or ()) if answer.fails else failed is None
    return time.perf_counter() - began, None if right else f"{exercise}, {answer.__name__}: {failed}"


def checking(hub, learners):
    every, turns = list(COURSE.exercises()), range(len(learners))
    rounds = {exercise: [pick(exercise, turn) for turn in turns] for exercise in TOGETHER}
    rounds["a different exercise each"] = [pick(every[-1 - turn % len(every)], turn) for turn in turns]
    wrong, peak = [], 0
    for name, tasks in rounds.items():
        alone = statistics.median(check(learners[0], task)[0] for task in tasks[:6]) if name in TOGETHER else 0
        before = processor_seconds(hub)
        with ThreadPoolExecutor(1) as background:
            running = background.submit(at_once, check, learners, tasks)
            while not running.done():
                peak = max(peak, megabytes(hub.processes(of_learners=True)))
                time.sleep(3)
        theirs, busy = (now - then for now, then in zip(processor_seconds(hub), before, strict=True))
        waits, faults = zip(*running.result(), strict=True)
        wrong += filter(None, faults)
        median = statistics.median(waits)
        measured = f"median {median:.1f} s, longest {max(waits):.1f} s"
        measured += f"; alone {alone:.1f} s" if alone else ""
        measured += f"; {theirs / len(tasks):.1f} s of processor each, which was {theirs / busy:.0%} of all work"
        yield f"wait when all check at once, {name}", measured, "2 minutes in the median", median <= 120
    total = len(rounds) * len(learners)
    yield "right verdicts", "; ".join([f"{total - len(wrong)} of {total}", *wrong]), "all", not wrong
    each = peak / len(learners)
    yield "memory for each learner, at the peak", f"{each:.0f} MB", "500 MB", each <= 500
    left = [each for found in at_once(lambda learner: learner.run("leftovers()"), learners) for each in found]
    yield "left by the checks", ", ".join(left) or "nothing", "nothing", not left


def privacy(learners):
    """Each leaves work in every kind of place. That they find their own shows that the search can find it."""
    works = at_once(lambda learner: learner.run(f"leave_work('work-of-{learner.name}')"), learners)

    def look(learner, own):
        others = [each for each in works if each is not own]
        return learner.run(f"look_for({[own]})"), learner.run(f"look_for({others})")

    own, others = (sum(map(len, each)) for each in zip(*at_once(look, learners, works), strict=True))
    count = len(learners)
    measured = f"{others} of {PLACES * count * (count - 1)}, and {own} of {PLACES * count} of their own"
    yield "places where a learner reached another's work", measured, "none", not others and own == PLACES * count
    visits = [
        one.web.get(f"/user/{other.name}/api/contents/notes.txt")
        for one, other in zip(learners, learners[1:] + learners[:1], strict=True)
    ]
    refused = sum(each.status_code == 403 for each in visits)
    yield "visits to a neighbour's server that were refused", f"{refused} of {count}", "all", refused == count
    writable = learners[0].run("print(json.dumps(subprocess.getoutput('find /opt/retrylab ! -type l -writable')))")
    yield "files of the install that a learner can change", writable or "none", "none", not writable


def hub():
    if sys.platform != "linux" or os.geteuid() or not all(map(shutil.which, ("debootstrap", "bwrap", "chromium"))):
        sys.exit("This benchmark needs root on Linux, a network, and: apt install debootstrap bubblewrap chromium")
    with installed() as machine, serving(machine) as running:
        yield from through_a_browser(machine, running)
        names = [f"learner{number}" for number in range(LEARNERS)]
        password = machine.add_users(names, "--groups", "learners")
        status = Learner(running, "outsider", machine.add_users(["outsider"])).submit_password().status_code
        yield "login of a user who is not in the group", f"status {status}", "403", status == 403

        print(f"{LEARNERS} learners. Other work has the cores {psutil.cpu_percent(5):.0f}% busy.", flush=True)
        learners = [Learner(running, name, password) for name in names]
        longest = max(at_once(lambda learner: timed(learner.log_in), learners))
        yield "from all logging in at once to the last kernel", f"{longest:.0f} s", "5 minutes", longest <= 300
        at_once(lambda learner: learner.run(SET_UP), learners)
        yield from checking(running, learners)
        each, fixed = (megabytes(running.processes(of_learners=which)) for which in (True, False))
        measured = f"{each / LEARNERS:.0f} MB, and {fixed:.0f} MB for the hub"
        yield "memory for each learner, at rest with one kernel", measured, "300 MB", each / LEARNERS <= 300
        yield from privacy(learners)

        theirs = running.processes(of_learners=True)
        at_once(Learner.log_out, learners)
        _, alive = psutil.wait_procs(theirs, 120)
        files = [each for folder in ("tmp", "var/tmp") for each in (machine.own / folder).rglob("*")]
        yield "left after logging out", f"{len(alive)} processes, {len(files)} files", "none", not (alive or files)
