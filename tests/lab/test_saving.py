"""Typing in real JupyterLab, while another tab, a slow server or a dead one gets in the way."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from retrylab.workspace import Workspace, history
from tests import browser
from tests.browser import cell_with, wait_until
from tests.editing import sources

pytestmark = pytest.mark.slow

COURSE, NAME = Path("my course"), "exercises/04_backoff.ipynb"
FILE = COURSE / NAME
FIRST, SECOND = "import math", "def backoff_delay"


def open_tab(page, address):
    tab = page.context.new_page()
    browser.open_notebook(tab, address(NAME))
    return tab


def start_typing(tab, cell):
    tab.bring_to_front()
    cell_with(tab, cell).locator(".cm-content").click()
    tab.keyboard.press("Control+End")


def type_line(tab, line):
    """Slowly enough for an autosave to fall inside it. A space or Enter would press the button of any dialog."""
    tab.keyboard.type(f"\n# {line}", delay=30)


def is_saved(line):
    return line in "".join(sources(FILE).values())


def notice(tab, text):
    return tab.locator(".retrylab-notice", has_text=text)


def everything_kept(retrylab):
    """The file, and each version as `retrylab history` prints it."""
    numbers = [each.number for each in history.versions(Workspace(COURSE).state, NAME)]
    shown = [retrylab("history", 4, "--show", number, "--dir", COURSE).stdout for number in numbers]
    return "".join([*shown, *sources(FILE).values()])


def test_drafts_in_different_cells_of_two_tabs_both_end_up_in_the_file(chromium):
    with browser.jupyterlab(COURSE) as address:
        one, two = open_tab(chromium, address), open_tab(chromium, address)
        start_typing(one, FIRST)
        type_line(one, "from the first tab")
        one.keyboard.press("Escape")
        one.keyboard.press("b")
        one.keyboard.press("Enter")
        one.keyboard.type("helper = 1")
        wait_until(one, lambda: is_saved("helper = 1"))

        start_typing(two, SECOND)
        type_line(two, "from the second tab")
        expect(cell_with(two, FIRST)).to_contain_text("from the first tab")
        type_line(two, "and the cursor is where it was")
        wait_until(two, lambda: is_saved("and the cursor is where it was"))
        assert "from the second tab\n    # and the cursor" in sources(FILE)["backoff_delay"]
        assert list(sources(FILE).values())[2] == "helper = 1"
        assert is_saved("from the first tab")
        expect(two.locator(".jp-Dialog, .retrylab-notice")).to_have_count(0)


def test_two_drafts_of_one_cell_can_both_be_had_with_no_terminal(chromium):
    with browser.jupyterlab(COURSE) as address:
        one, two = open_tab(chromium, address), open_tab(chromium, address)
        start_typing(one, SECOND)
        type_line(one, "the first draft")
        wait_until(one, lambda: is_saved("the first draft"))
        start_typing(two, SECOND)
        type_line(two, "the second draft")
        expect(notice(two, "was also changed somewhere else")).to_be_visible()
        type_line(two, "and it goes on")
        wait_until(two, lambda: is_saved("the second draft\n    # and it goes on"))

        two.get_by_role("button", name="Open that version").click()
        expect(two.locator(".jp-NotebookPanel:visible")).to_have_count(2)
        expect(cell_with(two, "the first draft")).to_be_in_viewport()


def test_saving_goes_on_after_a_stall(chromium):
    with browser.jupyterlab(COURSE) as address:
        tab, waiting = open_tab(chromium, address), set()
        tab.on("request", lambda request: request.method == "PUT" and NAME in request.url and waiting.add(request))
        tab.on("requestfinished", lambda request: waiting.discard(request))
        start_typing(tab, SECOND)
        address.server.suspend()
        type_line(tab, "during the stall")
        expect(notice(tab, "is not saved")).to_be_visible()
        type_line(tab, "still during the stall")
        tab.keyboard.press("Control+s")
        tab.wait_for_timeout(3000)
        assert len(waiting) <= 1
        address.server.resume()
        wait_until(tab, lambda: is_saved("still during the stall"))
        type_line(tab, "after the stall")
        wait_until(tab, lambda: is_saved("after the stall"))
        expect(tab.locator(".jp-Dialog, .retrylab-notice")).to_have_count(0)


def test_slow_saves_do_not_put_off_the_next_one(chromium):
    """JupyterLab alone waits ten times as long as its last save took."""
    with browser.jupyterlab(COURSE) as address:
        tab, held = open_tab(chromium, address), []
        start_typing(tab, SECOND)
        tab.route(
            f"**/{NAME}?*", lambda route: held.append(route) if route.request.method == "PUT" else route.fallback()
        )
        type_line(tab, "on a busy machine")
        wait_until(tab, lambda: held)
        while held:
            tab.wait_for_timeout(10_000)
            held.pop().continue_()
            tab.wait_for_timeout(3000)
        tab.unroute_all()
        type_line(tab, "and afterwards")
        wait_until(tab, lambda: is_saved("and afterwards"), seconds=80)


def test_every_line_outlives_two_tabs_a_stall_and_a_kill(chromium, retrylab):
    typed = []

    def type_in(tab, line):
        start_typing(tab, SECOND)
        type_line(tab, line)
        typed.append(line)

    with browser.jupyterlab(COURSE) as address:
        one, two = open_tab(chromium, address), open_tab(chromium, address)
        for tab, line in (one, "one at first"), (two, "two at first"):
            type_in(tab, line)
            wait_until(tab, lambda line=line: is_saved(line))
        address.server.suspend()
        type_in(one, "one in the stall")
        type_in(two, "two in the stall")
    expect(notice(two, "is not saved")).to_be_visible()
    expect(notice(two, "nothing can run")).to_be_visible()
    type_line(two, "two after the kill")
    with two.expect_download() as download:
        two.get_by_role("button", name="Download a copy").click()
    assert "two after the kill" in str(json.loads(download.value.path().read_bytes())["cells"])
    one.close()
    two.close()

    with browser.jupyterlab(COURSE, address.port) as address:
        chromium.goto(address())
        expect(notice(chromium, "is not in the saved file")).to_have_count(2)
        assert chromium.evaluate("Object.keys(localStorage).filter(key => key.includes('retrylab-draft'))") == []
    kept = everything_kept(retrylab)
    assert [line for line in [*typed, "two after the kill"] if line not in kept] == []


def test_a_tab_that_stays_open_saves_when_the_server_is_back(chromium):
    with browser.jupyterlab(COURSE) as address:
        tab = open_tab(chromium, address)
    start_typing(tab, SECOND)
    type_line(tab, "with no server")
    expect(notice(tab, "is not saved")).to_be_visible()
    expect(notice(tab, "nothing can run")).to_be_visible()
    with browser.jupyterlab(COURSE, address.port, address.token):
        wait_until(tab, lambda: is_saved("with no server"))
        expect(notice(tab, "is not saved")).to_have_count(0)
        tab.get_by_role("button", name="Reload this page").click()
        expect(tab.locator("#jp-main-statusbar")).to_contain_text("| Idle")


def test_a_damaged_notebook_says_how_to_get_it_back(chromium, retrylab):
    with browser.jupyterlab(COURSE) as address:
        tab = open_tab(chromium, address)
        start_typing(tab, SECOND)
        type_line(tab, "mine")
        wait_until(tab, lambda: is_saved("# mine"))
        tab.close()
        FILE.write_bytes(FILE.read_bytes()[:900])
        chromium.goto(address(NAME))
        [command] = [line for line in notice(chromium, "cut short").inner_text().splitlines() if "--restore" in line]
        expect(chromium.locator(".jp-NotebookPanel, .jp-Dialog")).to_have_count(0)
        retrylab(*command.split()[1:], cwd=COURSE)
        chromium.locator(".jp-DirListing-item", has_text="04_backoff.ipynb").dblclick()
        expect(cell_with(chromium, SECOND)).to_contain_text("# mine")


def test_a_tab_that_is_out_of_date_shows_what_it_hands_in(chromium):
    with browser.jupyterlab(COURSE) as address:
        one, two = open_tab(chromium, address), open_tab(chromium, address)
        start_typing(two, SECOND)
        type_line(two, "from the other tab")
        wait_until(two, lambda: is_saved("from the other tab"))
        two.close()
        one.get_by_role("button", name="Hand in").click()
        expect(one.locator(".retrylab-hand-in pre")).to_be_visible()
        one.locator("#jp-main-dock-panel .lm-TabBar-tab", has_text="04_backoff").click()
        expect(cell_with(one, SECOND)).to_contain_text("from the other tab")
