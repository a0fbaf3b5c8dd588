"""What a new learner does first, in real JupyterLab."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests import browser

pytestmark = pytest.mark.slow


def test_open_win_a_puzzle_fail_take_a_hint_pass_and_see_progress(chromium, retrylab):
    page, course = chromium, Path("my course")

    def run(cell, source=None):
        if source:
            cell.locator(".cm-content").fill(source)
        browser.run_cell(page, cell)
        return cell.locator(".jp-OutputArea")

    with browser.jupyterlab(course) as address:
        browser.open_notebook(page, address())
        expect(page.locator(".jp-Notebook h1")).to_contain_text("Scripts that are safe to run again")
        picture, game, _, _, answer, check, hint, course_map = (page.locator(".jp-CodeCell").nth(n) for n in range(8))

        expect(picture.locator("img")).to_have_count(0)
        expect(run(picture).locator("img")).to_be_visible()

        run(game).get_by_role("button", name="Step: A").click()
        expect(game).to_contain_text("You broke it")

        page.get_by_role("heading", name="A warm-up").scroll_into_view_if_needed()
        run(answer)
        expect(run(check)).to_contain_text("FAILED  can be run again")
        assert "\n0 of" in retrylab("progress", "--dir", course).stdout

        expect(run(hint, 'hint("ensure_folder")')).to_contain_text("Hint 1 of 3")
        run(answer, "def ensure_folder(path):\n    path.mkdir(exist_ok=True)")
        expect(run(check)).to_contain_text("all 3 cases pass")
        expect(run(hint, "!retrylab progress")).to_contain_text("Next: the lesson notebooks/01")
        expect(page.locator(".Toastify__toast")).to_have_count(0)

        page.get_by_role("heading", name="Your map").scroll_into_view_if_needed()
        expect(run(course_map)).to_contain_text("✓ ensure_folder")
        course_map.get_by_role("link", name="ensure_account").click()
        expect(page.get_by_text("def ensure_account")).to_be_in_viewport()
    assert "\n1 of" in retrylab("progress", "--dir", course).stdout


def test_a_slow_check_shows_its_progress_until_the_verdict_replaces_it(chromium):
    page = chromium
    source = """from retrylab import check
import signal
def ensure_folder(path):
    signal.pause() if path.is_file() else path.mkdir()
from retrylab.learner import waiting; waiting.QUIET_FOR = 0
check("ensure_folder", ensure_folder)"""
    with browser.jupyterlab("course") as address:
        browser.open_notebook(page, address())
        cell = page.locator(".jp-CodeCell").first
        cell.locator(".cm-content").fill(source)
        cell.evaluate(
            "cell => new MutationObserver(() => window.seen += cell.textContent)"
            ".observe(cell, {childList: true, subtree: true})"
        )
        browser.run_cell(page, cell)
        expect(cell.locator(".jp-OutputArea")).to_contain_text("is not solved yet")
        assert "2 of 3 cases tried so far" in page.evaluate("window.seen")
        expect(cell.locator(".jp-OutputArea")).not_to_contain_text("so far")


def test_a_cell_that_is_run_before_the_kernel_has_started_waits_for_it(chromium):
    page, held = chromium, []
    page.route(
        "**/api/sessions?*", lambda call: held.append(call) if call.request.method == "POST" else call.fallback()
    )
    with browser.jupyterlab(Path("my course")) as address:
        page.goto(address("exercises/04_backoff.ipynb"))
        browser.wait_until(page, lambda: held)
        cell = page.locator(".jp-CodeCell").first
        cell.locator(".cm-content").fill("print(6 * 7)")
        browser.run_cell(page, cell)
        held[0].fallback()
        expect(cell.locator(".jp-OutputArea")).to_have_text("42")
