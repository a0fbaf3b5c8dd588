"""The whole site, built once by the command, and used in a real browser."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import expect

from retrylab import puzzle
from retrylab.authoring.build import build
from retrylab.authoring.new import write_sample
from retrylab.checks.starters import solution_blocks
from retrylab.curriculum import COURSE
from retrylab.faults.shell.tools import advice_if_missing
from retrylab.play import PUZZLES
from retrylab.puzzles import BY_ID
from retrylab.stampede import Scenario, full, simulate
from tests.site.visiting import bytes_until_playable, served
from tools.build_notebooks import ROOT, read

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("site")]

AXE = Path(sys.prefix, "javascript/node_modules/axe-core/axe.min.js")
SOURCE = "https://example.org/course"
OWN_LESSON = """# Ours & <b>theirs</b>

<script>document.title = "taken over"</script>
<img alt="far" src="data:," onerror="document.title = 'taken over'">

See [the quiz](../exercises/quiz.ipynb), and [its answers](../solutions/quiz.ipynb)."""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    if advice := advice_if_missing("curl", "flock"):
        pytest.skip(advice)
    top = tmp_path_factory.mktemp("built")
    write_sample(pack := top / "pack")
    (pack / "notebooks").mkdir()
    cells = [new_markdown_cell(OWN_LESSON), new_code_cell('puzzle("half_config")')]
    nbformat.write(new_notebook(cells=cells), pack / "notebooks/quiz.ipynb")
    build(COURSE, pack, prove=False)
    command = [sys.executable, "-m", "retrylab", "site", "our course", "--course", pack, "--source", SOURCE]
    done = subprocess.run(command, cwd=top, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return top / "our course"


@pytest.fixture(scope="module")
def pages(site):
    return {path.name: BeautifulSoup(path.read_bytes(), "html.parser") for path in sorted(site.glob("*.html"))}


@pytest.fixture
def visit(chromium, site):
    """Open a page from the disk. Afterwards, require that nothing went wrong and nothing came from elsewhere."""
    problems = []
    chromium.on("pageerror", lambda error: problems.append(error))
    chromium.on("request", lambda each: each.url.startswith((site.as_uri(), "data:")) or problems.append(each.url))
    yield lambda name: chromium.goto((site / name).as_uri())
    assert problems == []


def press(screen, name):
    screen.get_by_role("button", name=name, exact=True).first.click()


def test_each_notebook_is_a_page_with_all_its_text(pages):
    for path in ROOT.glob("notebooks/*.ipynb"):
        cells = read(path).cells
        assert len(pages[f"{path.stem}.html"].select(".cell")) == len(cells)
        assert cells[0].source.split("\n")[0] == f"# {pages[f'{path.stem}.html'].h1.get_text()}"
        assert pages["index.html"].select_one(f'.map a[href="{path.stem}.html"]')


def test_every_link_leads_somewhere(site, pages):
    anchors = {name: {"", *(each["id"] for each in page.select("[id]"))} for name, page in pages.items()}
    checked = 0
    for name, page in pages.items():
        for element in page.select("[href], [src]"):
            link = urlsplit(element.get("href") or element["src"])
            if link.scheme:
                assert link.scheme == "data" or (link.scheme, element.name) == ("https", "a"), (name, element)
                continue
            assert (site / (target := unquote(link.path) or name)).is_file(), (name, element)
            assert link.fragment in anchors.get(target, {""}), (name, element)
            checked += 1
    assert checked > 20 * len(pages)


def test_the_first_page_says_where_to_get_the_notebooks(pages):
    assert pages["index.html"].select_one(f'a[href="{SOURCE}"]')


def test_terms_link_to_the_glossary(pages):
    [link] = pages["05_stampede.html"].select('a[href="glossary.html#herd"]')
    assert link.get_text() == "herd"
    assert "05_stampede.html" in str(pages["glossary.html"].find(id="herd").find_parent("tr"))


def test_steps_and_exercises_say_that_a_check_needs_the_notebook(pages):
    for name, page in pages.items():
        checks = [
            cell for cell in page.select(".cell") if cell.find("span", string=["check", "check_step"], class_="n")
        ]
        checks = [cell for cell in checks if any(line.startswith("check") for line in cell.pre.text.splitlines())]
        assert all("needs the notebook" in cell.text and "./run" in cell.text for cell in checks), name
        assert checks or name in ("index.html", "puzzles.html", "glossary.html", "cheat-sheet.html", "quiz.html")
    assert "Show an answer" in [each.text for each in pages["01_idempotency.html"].select("details > summary")]


def test_no_worked_solution_is_on_the_site(site, pages):
    everything = "".join("".join(page.text.split()) for page in pages.values())
    notebooks = [*ROOT.glob("solutions/*.ipynb"), site.parent / "pack/solutions/quiz.ipynb"]
    cells = [cell for path in notebooks for cell in read(path).cells if cell.cell_type == "code"]
    solutions = {cell.id: "".join("".join(solution_blocks(cell.source)).split()) for cell in cells}
    long_ones = {name: code for name, code in solutions.items() if len(code) > 100}
    assert len(long_ones) > 35
    assert [name for name, code in long_ones.items() if code in everything] == []


def test_a_packs_lesson_plays_and_cannot_run_scripts(chromium, visit, pages):
    visit("quiz.html")
    expect(chromium.get_by_role("button", name="Step: A")).to_be_visible()
    assert chromium.title() == "Ours & theirs · retrylab"
    assert [link["href"] for link in pages["quiz.html"].select(".prose a")] == ["quiz_exercises.html"]


def test_it_is_small(chromium, site):
    assert bytes_until_playable(chromium, site) <= 300_000
    assert sum(path.stat().st_size for path in site.rglob("*") if path.is_file()) < 40_000_000


@pytest.mark.usefixtures("quick_sandboxes")
def test_every_puzzle_is_won_at_par_and_its_repair_holds(chromium, visit, pages):
    won = set()
    for name, page in pages.items():
        visit(name)
        for place in page.select("[data-screen=game], [data-screen=dials]"):
            for _ in page.select("[data-screen=prediction]") if place.find_parent(class_="result") else ():
                chromium.locator(".rl-unanswered:visible").evaluate_all(
                    "all => all[0]?.querySelector('button').click()"
                )
            play_to_a_win(chromium.locator(f'[data-id="{place["data-id"]}"]'), place["data-id"])
            won.add(place["data-id"])
    assert won == set(PUZZLES)
    visit("index.html")
    counts = chromium.locator("[data-count=puzzles]").all_inner_texts()
    assert len(counts) > 20 and all(each.startswith("✓") for each in counts)


def play_to_a_win(screen, name):
    """The moves come from the live game, so the recording is held against the real thing."""
    moves = puzzle(name).solve()
    if name in BY_ID:
        press(screen, "Expand")
    for made, move in enumerate(moves, 1):
        screen.locator(f'[data-action="move:{move}"]').click()
        expect(screen.locator(".rl-score")).to_contain_text(f"{made} move")
    expect(screen.locator(".rl-box.rl-good")).to_contain_text(f"it, in {len(moves)} move")
    if name in BY_ID:
        press(screen, "Play the repair")
        press(screen, "Try every order for me")
        expect(screen).to_contain_text("No moves break this")


def test_a_recorded_game_shows_what_the_live_one_does(chromium, visit):
    visit("index.html")
    screen, live = chromium.locator("[data-screen=game]"), puzzle("half_config")
    for move in "A", "A", "A", "A", "kill A":
        screen.locator(f'[data-action="move:{move}"]').click()
        live.move(move)
        scene = live.view()["scene"]
        expect(screen.locator(".rl-event")).to_have_text(" ".join([scene["events"][-1], *scene["changes"]]))
    press(screen, "Undo")
    expect(screen.locator(".rl-score")).to_contain_text("4 moves · it can be done in 4 · 1 kill left")


def test_a_keyboard_and_the_hints_are_enough(chromium, visit):
    visit("index.html")
    chromium.get_by_role("button", name="Hint").focus()
    for _ in range(len(BY_ID["half_config"].hints) + 1):
        chromium.keyboard.press("Enter")
    expect(chromium.locator("[data-screen=game]")).to_contain_text("You broke it")


@pytest.mark.parametrize("answer", ["Skip", "a) Once"])
def test_a_result_is_hidden_until_its_prediction_is_answered(chromium, visit, answer):
    visit("01_idempotency.html")
    question, result = chromium.locator("[data-screen=prediction]").first, chromium.locator(".result").first
    expect(question.get_by_role("button", name="Skip")).to_be_visible()
    expect(result).to_be_hidden()
    question.get_by_role("button", name=answer).click()
    expect(result).to_be_visible()
    chromium.reload()
    expect(question).to_contain_text("Skip" if answer == "Skip" else "your answer")


@pytest.mark.parametrize(
    "storage",
    [
        "Object.defineProperty(window, 'localStorage', {get() { throw new DOMException('no', 'SecurityError') }})",
        "localStorage.setItem('retrylab-progress-1', '{damaged')",
    ],
    ids=["refused", "damaged"],
)
def test_it_works_without_storage(chromium, visit, storage):
    chromium.add_init_script(storage)
    visit("index.html")
    play_to_a_win(chromium.locator("[data-screen=game]"), "half_config")
    expect(chromium.locator('[data-count=puzzles][data-ids*="half_config"]').first).to_contain_text("puzzles 1/")


def test_the_explorer_plays_the_simulators_runs(chromium, site):
    with served(site) as address:
        chromium.goto(f"{address}05_stampede.html")
        explorer = chromium.locator("[data-screen=explorer]")
        totals = explorer.locator(".rl-totals").last
        expect(totals).to_contain_text(f"attempts{simulate(full()).attempts:,}")
        explorer.get_by_label("clients", exact=True).press("End")
        explorer.get_by_label("Right: cap, s").press("End")
        expect(totals).to_contain_text(f"attempts{simulate(full(1, 128), Scenario(clients=240)).attempts:,}")
        press(explorer, "Play")
        expect(explorer.locator(".rl-time")).not_to_have_text("12.0")


def test_data_that_does_not_arrive_is_named_and_asked_for_again(chromium, site):
    with served(site) as address:
        chromium.goto(f"{address}05_stampede.html")
        explorer = chromium.locator("[data-screen=explorer]")
        expect(explorer.locator(".rl-totals")).to_have_count(2)
        chromium.route("**/run-*", lambda route: route.abort())
        explorer.get_by_label("clients", exact=True).press("End")
        expect(explorer).to_contain_text("could not be loaded")
        chromium.unroute("**/run-*")
        explorer.get_by_label("clients", exact=True).press("Home")
        expect(explorer.locator(".rl-totals").first).to_contain_text("of 20")


def test_text_can_be_read_with_no_javascript(chromium, site):
    page = chromium.context.browser.new_page(java_script_enabled=False)
    page.goto((site / "01_idempotency.html").as_uri())
    text = page.locator("main").inner_text()
    assert "How many times is the line in" in text
    assert BY_ID["half_account"].title in text
    expect(page.locator(".result").first).to_be_visible()


ONE_OF_EACH_KIND = "index.html", "05_stampede.html", "05_stampede_exercises.html", "cheat-sheet.html", "glossary.html"


@pytest.mark.parametrize(("width", "theme", "names"), [(390, "dark", ()), (1200, "light", ONE_OF_EACH_KIND)])
def test_no_page_is_too_wide_or_has_a_serious_finding(chromium, visit, pages, width, theme, names):
    if not AXE.exists():
        pytest.skip("This needs axe-core, which `./run test` installs if the machine has npm.")
    chromium.set_viewport_size({"width": width, "height": 844})
    chromium.emulate_media(color_scheme=theme)
    findings = {}
    for name in names or pages:
        visit(name)
        expect(chromium.locator("[data-screen] .rl-framed")).to_have_count(len(pages[name].select("[data-screen]")))
        chromium.evaluate("document.querySelectorAll('.rl-choices button:first-child').forEach(each => each.click())")
        chromium.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert chromium.evaluate("document.documentElement.scrollWidth") <= width, name
        chromium.evaluate(AXE.read_text())
        for each in chromium.evaluate("axe.run({preload: false, resultTypes: ['violations']})")["violations"]:
            if each["impact"] in ("serious", "critical"):
                findings[f"{name}: {each['id']}"] = each["nodes"][0]["html"]
    assert findings == {}, json.dumps(findings, indent=1)
