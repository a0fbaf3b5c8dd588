"""From a pass to the zip, in real JupyterLab."""

import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from retrylab import curriculum
from tests import browser
from tests.browser import cell_with

pytestmark = pytest.mark.slow

COURSE, NAME = Path("my course"), "exercises/04_backoff.ipynb"
ANSWER = "def backoff_delay(attempt, base, cap): return min(cap, base * 2.0 ** min(attempt, 1020))"


def test_the_map_follows_a_pass_and_leads_to_the_zip(chromium):
    page = chromium
    page.set_viewport_size({"width": 1200, "height": 700})
    with browser.jupyterlab(COURSE) as address:
        browser.open_notebook(page, address())
        page.get_by_role("button", name="Hand in").click()
        expect(page.locator(".retrylab-hand-in")).to_contain_text("There is no saved work")
        expect(page.get_by_role("link", name="Download")).to_have_count(0)

        page.goto(address("notebooks/00_start_here.ipynb") + "&cell=course-map")
        course_map = cell_with(page, "progress()")
        expect(page.locator("#jp-main-statusbar")).to_contain_text("| Idle")
        browser.run_cell(page, course_map)  # No other cell has been run.
        course_map.get_by_role("link", name="backoff_delay").click()
        expect(page.get_by_role("heading", name="backoff_delay")).to_be_in_viewport()

        cell_with(page, "def backoff_delay").locator(".cm-content").fill(
            f"from retrylab import check\n{ANSWER}\ncheck('backoff_delay', backoff_delay)"
        )
        browser.run_cell(page, cell_with(page, "def backoff_delay"))
        expect(cell_with(page, "def backoff_delay")).to_contain_text("cases pass")
        page.locator("#jp-main-dock-panel .lm-TabBar-tab", has_text="00_start_here").click()
        expect(course_map).to_contain_text("✓ backoff_delay")

        course_map.get_by_role("link", name="Hand in your work").click()
        expect(page.locator(".retrylab-hand-in")).to_contain_text("It would score 1 of")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download hand-in.zip").click()
        assert download.value.suggested_filename == "hand-in.zip"
        assert ANSWER in zipfile.ZipFile(download.value.path()).read(NAME).decode()

        page.locator("#jp-main-dock-panel .lm-TabBar-tab", has_text="04_backoff").click()
        expect(page.get_by_role("link", name="Download hand-in.zip")).to_be_hidden()
        page.locator(".jp-NotebookPanel:visible").get_by_role("link", name="Hand in your work").click()
        expect(page.get_by_role("link", name="Download hand-in.zip")).to_be_visible()


def test_a_terminal_finds_retrylab_when_the_server_has_no_tty(chromium):
    page = chromium
    with browser.jupyterlab(COURSE) as address:
        browser.open_notebook(page, address())
        page.get_by_role("button", name="New Launcher").first.click()
        page.locator(".jp-LauncherCard", has_text="Terminal").click()
        page.locator(".jp-Terminal").click()
        seen = COURSE.resolve() / "seen"

        def ask():
            page.keyboard.type(f"retrylab progress >'{seen}.tmp' 2>&1; mv '{seen}.tmp' '{seen}'\n")
            page.wait_for_timeout(2000)  # What is typed before the terminal has connected is dropped.
            return seen.exists()

        browser.wait_until(page, ask, seconds=6)
        assert f"0 of {len(curriculum.COURSE.exercises())} solved" in seen.read_text()
