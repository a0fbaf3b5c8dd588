"""How quickly the games and the explorer answer, in Chromium and a real JupyterLab."""

import os
import random
import statistics
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from unittest import mock

from retrylab import puzzle
from retrylab.play import PUZZLES
from tests import browser
from tests.benchmarks.course import timed
from tests.benchmarks.release import LAST_RELEASE, checkout_of
from tests.widgets.notebook import notebook_of

HERDS = range(40, 161, 6)
ORDERS = {"even steps of a slider": HERDS, "jumps of a slider": random.Random(0).sample(HERDS, len(HERDS))}
EXPLORER = "from retrylab.explorer import explore\nexplore()"
PLAYED = {
    "Python": (100, ["half_config", "check_then_create", "deleted_lock", "new_key_each_run", "lease_checked"]),
    "Bash": (250, ["torn_copy", "shell_lock", "deploy_in_bash"]),
}

# Each of these ends in the frame that draws the change.
CLICK = """async (cell, move) => {
    const score = () => cell.querySelector(".rl-score").textContent, before = score(), began = performance.now();
    cell.querySelector(`[data-action="move:${move}"]`).click();
    do await new Promise(requestAnimationFrame); while (score() === before);
    return performance.now() - began;
}"""
REDRAW = """async clients => {
    const began = performance.now(), slider = document.querySelector(".rl input[name=clients]");
    if (slider) {
        slider.value = clients;
        slider.dispatchEvent(new Event("input", {bubbles: true}));
    } else {
        const old = [...document.querySelectorAll(".widget-slider")].find(each => each.textContent.includes("clients"));
        const readout = old.querySelector(".widget-readout");
        readout.textContent = clients;
        readout.dispatchEvent(new KeyboardEvent("keydown", {keyCode: 13, bubbles: true}));
    }
    const shown = () => document.querySelector(".jp-OutputArea").textContent.split(`of ${clients}`).length - 1;
    do await new Promise(requestAnimationFrame); while (shown() < 2);
    return performance.now() - began;
}"""
FRAMES = """async scrubs => {
    const slider = document.querySelector(".rl input[name=time]"), gaps = [];
    scrubs || document.querySelector("[data-action=rewind]").click();
    for (let frame = 0, last = await new Promise(requestAnimationFrame); frame < 300; frame++) {
        if (scrubs) {
            slider.value = frame / 2;
            slider.dispatchEvent(new Event("input", {bubbles: true}));
        }
        const now = await new Promise(requestAnimationFrame);
        gaps.push(now - last);
        last = now;
    }
    return gaps;
}"""


@contextmanager
def notebook(page, *sources):
    with tempfile.TemporaryDirectory() as folder, chdir(folder), notebook_of(page, *sources) as run:
        yield run


def start_up():
    return statistics.median(timed(subprocess.run, [sys.executable, "-c", "import numpy"]) for _ in range(5))


def games():
    peer, wins, seconds = start_up(), {}, {}
    for name in PUZZLES:
        seconds[name] = timed(lambda name=name: wins.update({name: puzzle(name).solve()}))
    slowest = max(seconds, key=seconds.get)
    measured = f"{seconds[slowest]:.1f} s, {seconds[slowest] / peer:.0f}× starting Python with NumPy"
    yield f"slowest solve() of {len(seconds)} puzzles ({slowest})", measured, "3 s", seconds[slowest] <= 3
    for language, (target, names) in PLAYED.items():
        times = []
        with (
            browser.new_page() as page,
            notebook(page, *(f"import retrylab\nretrylab.puzzle({each!r})" for each in names)) as run,
        ):
            for index, name in enumerate(names):
                (cell := run(index)).locator(".rl-score").wait_for()
                times += [cell.evaluate(CLICK, move) for move in wins[name]]
        median, worst = statistics.median(times), max(times)
        measured = (
            f"{median:.0f} ms, {median / 1000 / peer:.2f}× starting Python with NumPy. The slowest took {worst:.0f} ms"
        )
        yield f"median of {len(times)} clicks in {language}, with no pause", measured, f"{target} ms", median <= target


def explorer():
    with checkout_of(LAST_RELEASE) as release, browser.new_page() as page:
        old_page = page.context.new_page()
        with mock.patch.dict(os.environ, PYTHONPATH=str(release / "src")), notebook(old_page, EXPLORER) as run_old:
            del os.environ["PYTHONPATH"]
            with notebook(page, EXPLORER) as run:
                for each in run, run_old:
                    each(0).locator("svg[role=img]").nth(3).wait_for()
                times = {
                    name: [[_redraw(each, clients) for each in (page, old_page)] for clients in order]
                    for name, order in ORDERS.items()
                }
                _redraw(page, 80)
                frames = {"scrubbing": page.evaluate(FRAMES, True), "playing": page.evaluate(FRAMES, False)}
    for name, pairs in times.items():
        now, then = map(statistics.median, zip(*pairs, strict=True))
        measured = f"{now:.0f} ms, {now / then:.2f}× the {then:.0f} ms of {LAST_RELEASE}"
        yield f"median of {len(pairs)} {name}", measured, "0.5×", now <= then / 2
    for what, gaps in frames.items():
        median = statistics.median(gaps)
        yield f"median frame while {what}", f"{median:.1f} ms, and the slowest {max(gaps):.0f} ms", "20 ms", median < 20


def _redraw(page, clients):
    page.bring_to_front()
    page.wait_for_timeout(300)
    return page.evaluate(REDRAW, clients)
