import pytest
from playwright.sync_api import expect

from tests import browser
from tests.widgets.notebook import button, notebook_of, press

pytestmark = pytest.mark.slow

STEP = 'from retrylab import check_step\ncheck_step("has_line", lambda text, line: line in text{})'


def test_a_prediction_covers_its_result_until_it_is_answered_and_is_remembered(chromium):
    page = chromium
    with notebook_of(page, 'from retrylab import predict\npredict("five_runs")', "print(6 * 7)") as run:
        cell, proof = run(0), page.locator(".jp-CodeCell").nth(1)
        expect(proof).to_have_css("filter", "blur(7px)")
        press(cell, "Skip")
        expect(proof).to_have_css("filter", "none")

        cell.get_by_role("button", name="Once").press("Enter")
        expect(cell.get_by_role("status").last).to_contain_text("Not quite.No error does not mean no change.")
        page.keyboard.press("Shift+Enter")
        page.keyboard.press("Shift+Enter")
        expect(proof.locator(".jp-OutputArea")).to_have_text("42")

        run(0)
        expect(cell.locator(".jp-InputPrompt")).to_have_text("[3]:")
        expect(cell.get_by_role("button", name="Once")).to_contain_text("your answer")
        expect(proof).to_have_css("filter", "none")


def test_a_step_folds_its_answer_and_a_puzzle_with_settings_is_won_on_a_phone(chromium):
    page = chromium
    with notebook_of(page, STEP.format(""), 'from retrylab import puzzle\npuzzle("eighty_clients")') as run:
        cell = run(0)
        answer = cell.locator("details pre").last
        expect(answer).to_be_hidden()
        cell.get_by_text("Show an answer").press("Enter")
        expect(answer).to_be_visible()
        cell.locator(".cm-content").fill(STEP.format(".splitlines()"))
        browser.run_cell(page, cell)
        expect(cell).to_contain_text("✓ Done.")

        cell = run(1)
        page.set_viewport_size({"width": 390, "height": 900})
        press(cell, "strategy: doubling with full jitter")
        expect(button(cell, "strategy: doubling with full jitter")).to_have_attribute("aria-pressed", "true")
        press(cell, "base: 2 s")
        expect(cell).to_contain_text("You did it, in 2 moves.")
        assert cell.locator(".rl").evaluate("game => game.scrollWidth <= game.clientWidth")
