"""Coming back to the course, in real JupyterLab."""

import os
import re
import socket
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests import browser
from tests.browser import cell_with
from tests.editing import sources

pytestmark = pytest.mark.slow

COURSE, NOTEBOOK = Path("my course"), "exercises/04_backoff.ipynb"
ANSWER = "def backoff_delay(attempt, base, cap): return min(cap, base * 2.0 ** min(attempt, 1020))"


@pytest.mark.parametrize("saved", [True, False], ids=["autosaved", "never saved"])
def test_after_a_kill_the_learner_is_looking_at_their_answer(chromium, saved):
    page = chromium
    page.set_viewport_size({"width": 1200, "height": 600})
    with browser.jupyterlab(COURSE) as address:
        if not saved:
            page.route("**/api/contents/**", lambda route: None if route.request.method == "PUT" else route.fallback())
        browser.open_notebook(page, address(NOTEBOOK))
        browser.run_cell(page, cell_with(page, "fresh_folder"))
        page.get_by_role("heading", name="backoff_delay").scroll_into_view_if_needed()
        cell_with(page, "def backoff_delay").locator(".cm-content").fill(ANSWER)
        browser.run_cell(page, cell_with(page, "def backoff_delay"))
        browser.run_cell(page, cell_with(page, 'check("backoff_delay"'))
        expect(cell_with(page, 'check("backoff_delay"')).to_contain_text(re.compile(r"all \d cases pass"))
        if saved:
            browser.wait_until(page, lambda: "cases pass" in (COURSE / NOTEBOOK).read_text(), seconds=60)
    assert (sources(COURSE / NOTEBOOK)["backoff_delay"] == ANSWER) == saved

    page = page.context.browser.new_page(viewport=page.viewport_size)
    with browser.jupyterlab(COURSE) as address:
        page.goto(address())
        expect(cell_with(page, ANSWER).locator(".cm-content")).to_be_in_viewport()
        assert not list(COURSE.rglob("*.old-*"))


def test_tabs_tell_a_lesson_from_its_exercises_and_a_second_start_finds_the_server(chromium, retrylab, monkeypatch):
    page = chromium
    with browser.jupyterlab(COURSE) as address:
        browser.open_notebook(page, address(NOTEBOOK))
        page.get_by_role("link", name="the lesson").click()
        tabs = page.locator("#jp-main-dock-panel .lm-TabBar-tabLabel", has_text="04_backoff")
        expect(tabs).to_have_count(2)
        labels = "tabs => tabs.map(tab => getComputedStyle(tab, '::before').content)"
        browser.wait_until(page, lambda: tabs.evaluate_all(labels) == ['"Exercises"', '"Lesson"'])

        monkeypatch.setenv("JUPYTER_RUNTIME_DIR", address.runtime)
        second = retrylab("start", COURSE, "--no-browser")
        assert "already running" in second.stdout
        page.goto(second.stdout.split()[-1])
        expect(page.get_by_role("heading", name="Scripts that are safe to run again")).to_be_visible()


def test_the_cell_where_the_learner_stopped_is_shown_while_yesterdays_tab_is_open(chromium):
    yesterday = chromium
    with browser.jupyterlab(COURSE) as address:
        browser.open_notebook(yesterday, address(NOTEBOOK) + "&cell=retry_within")
        cell_with(yesterday, "def retry_within").locator(".cm-content").fill("def retry_within(): 'so far'")
        browser.wait_until(yesterday, lambda: "so far" in sources(COURSE / NOTEBOOK)["retry_within"])
    with browser.jupyterlab(COURSE, address.port) as address:
        today = yesterday.context.new_page()
        today.goto(address())
        expect(today.locator("#jp-main-statusbar")).to_contain_text("| Idle")
        assert "/workspaces/" in today.url, "JupyterLab did not notice the other tab"
        expect(cell_with(today, "'so far'").locator(".cm-content")).to_be_in_viewport()
        expect(today.get_by_role("heading", name="retry_sh")).to_be_in_viewport()


def test_many_tabs_still_show_their_numbers(chromium):
    page = chromium
    page.set_viewport_size({"width": 1200, "height": 700})
    with browser.jupyterlab(COURSE) as address:
        browser.open_notebook(page, address("solutions/01_idempotency.ipynb"))
        for number in range(2, 9):
            page.locator(".jp-DirListing-item", has_text=f"0{number}_").dblclick()
            expect(page.locator("#jp-main-dock-panel .lm-TabBar-tab", has_text=f"0{number}_")).to_be_visible()
        room_for_the_number = """labels => labels.map(label => {
            const range = document.createRange();
            range.setStart(label.firstChild, 0);
            range.setEnd(label.firstChild, 5);
            return range.getBoundingClientRect().right <= label.getBoundingClientRect().right;
        })"""
        assert page.locator("#jp-main-dock-panel .lm-TabBar-tabLabel").evaluate_all(room_for_the_number) == [True] * 8


def test_a_port_that_is_taken_is_named(retrylab, monkeypatch):
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", os.getcwd())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = retrylab("start", "--port", port := taken.getsockname()[1])
    assert (result.returncode, f"Port {port} cannot be used" in result.stderr) == (2, True)


def test_start_from_another_folder_makes_no_second_course(retrylab, monkeypatch):
    monkeypatch.setenv("RETRYLAB_WORKSPACE", str(COURSE.resolve()))
    Path("elsewhere").mkdir()
    assert "0 of " in retrylab("start", "--no-launch", cwd="elsewhere").stdout
    assert (COURSE / NOTEBOOK).exists()
    assert os.listdir("elsewhere") == []
