import pytest
from playwright.sync_api import expect

from tests import browser
from tests.widgets.notebook import button, notebook_of, press, restart_the_kernel

pytestmark = pytest.mark.slow

HOSTILE = """
from pathlib import Path
from retrylab.play import play

def job():
    Path("<img src=x onerror=alert(1)>").write_text("<script>alert(2)</script> `<b>`")

game = play(job, lambda: "<i>state</i>", kills=1)
game
"""
WRONG_ANSWER = """
import os
from retrylab import check

def write_atomic(path, text):
    with open(f"{path}.tmp", "w", encoding="utf-8") as file:
        file.write(text)
        os.replace(f"{path}.tmp", path)

check("write_atomic", write_atomic)
"""


def step(cell, *copies):
    for name in copies:
        score = cell.locator(".rl-score").inner_text()
        press(cell, f"Step: {name}")
        expect(cell.locator(".rl-score")).not_to_have_text(score)


def test_a_race_is_caused_with_the_mouse_and_repaired_and_then_cannot_be_caused(chromium):
    page = chromium
    with notebook_of(page, 'from retrylab import puzzle\npuzzle("check_then_create")') as run:
        cell = run(0)
        step(cell, "A", "B", "A")
        press(cell, "Undo", "Hint")
        expect(cell).to_contain_text("Looking for the file and creating it are two steps.")
        expect(cell.locator(".rl-score")).to_contain_text("2 moves")
        step(cell, "A", "B")
        expect(cell).to_contain_text("You broke it, in 4 moves. Nobody can do it in fewer.")
        expect(cell.locator(".rl-mood-inside")).to_have_count(2)

        press(cell, "Repair the code")
        code = cell.get_by_role("textbox", name="The code")
        original = code.input_value()
        code.fill(original.replace("touch()", "touch("))
        press(cell, "Play this code")
        expect(cell.get_by_role("alert")).to_contain_text("Python cannot read this code")
        code.fill(repair := original.replace("touch()", "touch(exist_ok=False)"))
        code.press("Shift+Enter")
        expect(cell.locator(".rl-score")).to_have_text("0 moves")
        step(cell, "A", "B", "A", "B")
        expect(cell.get_by_role("region", name="Deploy B")).to_contain_text("raised FileExistsError")
        expect(cell).not_to_contain_text("No moves break this")
        press(cell, "Try every order for me")
        expect(cell).to_contain_text("No moves break this")

        [kernel] = [each for each in run.server.children() if "ipykernel_launcher" in each.cmdline()]
        browser.wait_until(page, lambda: not kernel.children())
        restart_the_kernel(page)
        expect(cell.locator(".rl-notice")).to_contain_text("Run this cell again")
        assert cell.locator(".rl-notice").bounding_box()["y"] < cell.locator(".rl-body").bounding_box()["y"]
        run(0)
        expect(cell.locator(".rl-notice")).to_be_empty()
        press(cell, "Edit code")
        expect(code).to_have_value(repair)


def test_it_plays_by_keyboard_and_touch_on_a_phone_and_keeps_text_as_text(chromium):
    page = chromium.context.browser.new_context(viewport={"width": 390, "height": 900}, has_touch=True).new_page()
    page.set_default_timeout(browser.PATIENCE_MS)
    with notebook_of(page, HOSTILE, 'game.move("kill A")') as run:
        cell = run(0)
        button(cell, "Step: A").focus()
        for key in "m", "d", "d", "Enter":
            page.keyboard.press(key)
        expect(cell.locator(".rl-world")).to_contain_text("<script>alert(2)</script> `<b>`")
        expect(cell).to_contain_text("<img src=x onerror=alert(1)>")
        expect(cell.locator(".rl :is(img, script, b, i)")).to_have_count(0)
        expect(page.locator(".jp-CodeCell")).to_have_count(2)
        expect(button(cell, "Step: A")).to_be_focused()

        button(cell, "Undo").tap()
        expect(cell.locator(".rl-world")).to_contain_text("It is empty.")
        assert 250 <= cell.locator(".rl").bounding_box()["width"] <= 390
        assert cell.locator(".rl-output").evaluate("box => box.scrollWidth <= box.clientWidth")
        assert button(cell, "Kill: A").bounding_box()["height"] >= 40
        run(1)
        expect(cell.get_by_role("region", name="Copy A")).to_contain_text("Killed")


def test_a_verdict_opens_its_counterexample_and_a_pass_opens_a_game(chromium):
    with notebook_of(chromium, WRONG_ANSWER, WRONG_ANSWER.replace("        os.replace", "    os.replace")) as run:
        cell = run(0)
        press(cell, "Step through it", "Next", "Next")
        expect(cell.locator(".rl-buffer")).to_contain_text("timeout=60")
        press(cell, "Last")
        expect(cell.locator(".rl-killed")).to_contain_text("os.replace")
        expect(cell).to_contain_text("What the check found")

        press(cell := run(1), "Try to break it yourself", "Step: A", "Try every order for me")
        expect(cell).to_contain_text("Every order of moves was tried, with one copy and up to 1 kill.")
