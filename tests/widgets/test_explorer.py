import json
import re
import threading
from pathlib import Path
from time import sleep

import numpy as np
import pytest
from playwright.sync_api import expect

from retrylab.errors import UsageError
from retrylab.explorer import explore, guard
from retrylab.explorer.settings import OF_A_SIDE, SHARED
from retrylab.stampede import Scenario, State, equal, fixed, full, simulate
from tests import browser
from tests.widgets.notebook import button, notebook_of, press

pytestmark = pytest.mark.slow

NOTEBOOK = """
from retrylab.explorer import explore

def mine(attempt, previous, rng):
    return rng.uniform(1, 20) / (3 - attempt)

explore(steady=lambda attempt, previous, rng: 7, mine=mine)
"""


def test_every_control_reaches_the_simulation():
    explorer = explore()
    settings = {"clients": 33, "outage": 4.5, "timeout": 2, "max_attempts": 9}
    for name, value in (settings | {"seed": 5}).items():
        explorer.change(name, value)
    for name, value in {"strategy": "equal", "base": 2, "cap": 6}.items():
        explorer.change(name, value, side=0)
    assert explorer.view()["sides"][0]["run"]["summary"] == str(simulate(equal(2, 6), Scenario(**settings), seed=5))


@pytest.mark.parametrize("extreme", ["least", "most"])
def test_the_ends_of_every_slider_give_plain_data(extreme):
    explorer = explore()
    for side, sliders in (None, SHARED), (1, OF_A_SIDE):
        for name, slider in sliders.items():
            explorer.change(name, getattr(slider, extreme), side)
            view = json.loads(json.dumps(explorer.view(), allow_nan=False))
            assert [side["run"]["summary"] for side in view["sides"]] == list(map(str, explorer.runs.values()))


@pytest.mark.parametrize(("name", "value"), [("clients", 321), ("clients", "80"), ("outage", float("nan")), ("cap", 1)])
def test_a_bad_setting_is_refused(name, value):
    with pytest.raises(UsageError, match=name):
        explore().change(name, value)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda *_: {}["<b>"], "KeyError: '<b>'"),
        (lambda *_: None, "not None"),
        (lambda *_: -1, "not -1"),
        (lambda attempt: 1, "TypeError"),
        (lambda *_: sleep(3600), "called time.sleep"),
    ],
)
def test_a_policy_that_fails_shows_its_error_beside_the_other(policy, message):
    left, right = explore(policy).view()["sides"]
    assert message in right["trouble"]
    assert left["run"]["summary"] == str(simulate(fixed()))


def test_a_policy_that_never_returns_is_reported_and_stopped(monkeypatch):
    def endless(attempt, previous, rng):
        threads.append(threading.current_thread())
        while True:
            attempt += 1

    threads = []
    monkeypatch.setattr(guard, "PATIENCE", 1)
    assert "still running" in explore(endless).sides[1].result
    for thread in threads:
        thread.join(60)
        assert not thread.is_alive()


def test_each_side_says_how_long_its_run_is():
    explorer = explore(lambda attempt, previous, rng: 2**attempt)
    explorer.change("strategy", "full", side=0)
    for side, shown in zip(explorer.sides, explorer.view()["sides"], strict=True):
        assert side.result.finished_s < shown["run"]["horizon"] < 1.1 * side.result.finished_s


def test_a_policy_may_share_a_name_with_a_strategy():
    def full(attempt, previous, rng):
        return 3

    assert {"full", "full'"} <= set(explore(full).view()["strategies"])
    with pytest.raises(UsageError, match="A policy is a function"):
        explore(5)


def test_a_static_figure_stands_in_for_the_widget():
    data, _ = explore()._repr_mimebundle_()
    assert {"image/png", "application/vnd.jupyter.widget-view+json"} <= set(data)
    assert "all done at 207.1 s" in data["text/plain"]


def test_a_guess_at_the_next_setting_gives_its_view_and_changes_nothing():
    explorer = explore()
    before = explorer.view()
    for change in {"name": "clients", "value": 81, "side": None}, {"name": "cap", "value": 9, "side": 1}:
        guessed = explorer._act(change | {"is_a_guess": True}, print)
        assert explorer.view() == before != guessed
        explorer._act(change, print)
        assert (before := explorer.view()) == guessed


def counts_at(run, time):
    names = "waiting", "downloading", "timed out", "done", "gave up"
    counts = np.bincount(run.states(time), minlength=len(State))
    return f"At {time:.1f} s: " + ", ".join(f"{count} {name}" for count, name in zip(counts, names, strict=True))


def test_in_jupyterlab_it_plays_the_simulators_run_with_no_help_from_the_kernel(chromium):
    page = chromium
    with notebook_of(page, NOTEBOOK) as run:
        cell = run(0)
        left = cell.get_by_role("region", name="Left stampede")
        moment, time = left.locator(".rl-herd svg"), cell.get_by_role("slider", name="time, s")
        expect(left).to_contain_text("207 s")
        expect(left).to_contain_text("A fixed wait is always 5 s, so it has no base or cap.")
        before, size = left.screenshot(), left.bounding_box()

        cell.get_by_role("slider", name="attempt limit").fill("5")
        left.get_by_role("combobox").select_option("full")
        expected = simulate(full(), Scenario(max_attempts=5))
        expect(left.locator(".rl-timeline svg")).to_have_attribute("aria-label", str(expected))
        assert left.screenshot() != before
        assert left.bounding_box()["height"] == size["height"]

        [kernel] = [each for each in run.server.children() if "ipykernel_launcher" in each.cmdline()]
        kernel.suspend()
        try:
            for seconds in 0, 5.5, 10.5, 12, 19:
                time.fill(f"{seconds:g}")
                expect(moment).to_have_attribute("aria-label", counts_at(expected, seconds))
            press(cell, "From the start")
            expect(moment).to_have_attribute("aria-label", re.compile(r"^At [1-9]\."))
            press(cell, "Pause")
            expect(button(cell, "Play")).to_be_focused()
        finally:
            kernel.resume()

        (strategy := cell.get_by_role("combobox", name="Right: strategy")).focus()
        for key in "ddm":
            page.keyboard.press(key)
        expect(strategy).to_be_focused()
        expect(page.locator(".jp-CodeCell")).to_have_count(1)
        strategy.select_option("mine")
        cell.get_by_role("slider", name="outage, s").fill("60")
        expect(cell.get_by_role("alert")).to_contain_text("ZeroDivisionError")
        expect(left).to_contain_text("70 s at best")


def test_in_the_lesson_it_fits_a_phone_takes_keys_keeps_its_settings_and_survives_a_restart(chromium):
    page, lesson = chromium, "notebooks/05_stampede.ipynb"
    cell = page.locator(".jp-CodeCell", has_text="def my_policy")
    left = cell.locator(".rl-side").first
    with browser.jupyterlab("course") as address:
        browser.open_notebook(page, f"{address(lesson)}#cell-id=explorer")
        browser.run_cell(page, cell)
        expect(cell.locator(".jp-InputPrompt")).to_contain_text("[1]")
        cell.get_by_role("slider", name="clients").press("ArrowRight")
        expect(left).to_contain_text("of 81")
        browser.run_cell(page, cell)
        expect(cell.locator(".jp-OutputPrompt")).to_contain_text("[2]")
        expect(left).to_contain_text("of 81")

        for width in 683, 390:  # The file browser is open.
            page.set_viewport_size({"width": width, "height": 900})
            browser.wait_until(page, lambda width=width: 250 < left.bounding_box()["width"] < width / 1.2)
            assert min(each.bounding_box()["height"] for each in left.locator("text").all()) >= 9.5
            assert min(each.bounding_box()["width"] for each in cell.get_by_role("slider").all()) >= 80
        browser.wait_until(page, lambda: '"execution_count": 2' in Path("course", lesson).read_text())

    page = page.context.browser.new_page()
    cell = page.locator(".jp-CodeCell", has_text="def my_policy")
    with browser.jupyterlab("course") as address:
        browser.open_notebook(page, address())
        expect(cell.locator("img")).to_be_visible()
        expect(cell).to_have_class(re.compile("jp-mod-active"))
        page.keyboard.press("Shift+Enter")
        expect(cell.locator(".rl-side").first).to_contain_text("207 s")
