"""The site's pages, made by nbconvert from the notebooks and the two reference pages."""

import base64
import hashlib
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

import jinja2
import nbformat
from bs4 import BeautifulSoup, Tag
from matplotlib.image import imread
from nbconvert import HTMLExporter

from retrylab import plots
from retrylab.errors import UsageError
from retrylab.explorer.explorer import Explorer
from retrylab.games.shown import Shown
from retrylab.learner.activities import Kind, calls_in, title_of
from retrylab.learner.puzzle_games import puzzle
from retrylab.puzzles import BY_ID
from retrylab.site import cells, links
from retrylab.workspace.originals import Originals, lesson_of

TEMPLATES = Path(__file__).with_name("templates")
FIRST_PUZZLE = "half_config"
_OWN_PAGES = "index.html", "puzzles.html"
_PNG = "data:image/png;base64,"


@dataclass
class Page:
    """One notebook or Markdown page of the course, with the HTML that was made from it."""

    source: str
    """Its name in the course, such as `notebooks/01_idempotency.ipynb`."""
    notebook: Any
    body: BeautifulSoup
    has_outputs: bool

    @property
    def folder(self) -> str:
        """The name of the folder that the page's source is in, such as "notebooks"."""
        return PurePosixPath(self.source).parent.name

    @property
    def file(self) -> str:
        """The name of the page's HTML file."""
        return f"{PurePosixPath(self.source).stem}{'_exercises' * (self.folder == 'exercises')}.html"

    @property
    def title(self) -> str:
        """The page's first heading, or else the name of its source."""
        return self.body.h1.get_text().strip() if self.body.h1 else PurePosixPath(self.source).stem

    @property
    def name_on_the_map(self) -> str:
        """Its title, or the name of its file if only that has the lesson's number."""
        stem = PurePosixPath(self.source).stem
        return title_of(stem) if stem[:1].isdigit() and not self.title[:1].isdigit() else self.title

    def ids_of(self, kind: Kind) -> list[str]:
        """Return the ids of the page's predictions, puzzles or steps, in order."""
        code = (cell.source for cell in self.notebook.cells if cell.cell_type == "code")
        return [name for source in code for each, name in calls_in(source) if each is kind]


def read_pages(originals: Originals) -> list[Page]:
    """Convert every file of the course but the worked solutions."""
    exporter = HTMLExporter(template_file="cells.html.j2", extra_template_paths=[str(TEMPLATES)])  # type: ignore[no-untyped-call]
    pages = []
    for name in sorted(each for each in originals.files if not each.startswith("solutions/")):
        notebook = _as_a_notebook(originals, name)
        cells.prepare(notebook)
        html, _ = exporter.from_notebook_node(notebook, {"how_to_start": Shown.how_to_start})
        pages.append(
            page := Page(name, notebook, BeautifulSoup(html, "html.parser"), _keeps_its_outputs(originals, name))
        )
        if page.file.casefold() in {*_OWN_PAGES, *(each.file.casefold() for each in pages[:-1])}:
            raise UsageError(f"{name} would become {page.file}, and the site has such a page already. Rename it.")
    return pages


def _keeps_its_outputs(originals: Originals, name: str) -> bool:
    """Return whether this is one of our own lessons. The outputs in a pack's notebook could show a solution."""
    return name.startswith("notebooks/") and isinstance(originals.files[name], Path)


def _as_a_notebook(originals: Originals, name: str) -> Any:
    """Read a file of the course as a notebook. A Markdown page becomes a notebook with one cell."""
    if name.endswith(".md"):
        cell = nbformat.v4.new_markdown_cell(originals.read(name).decode())  # type: ignore[no-untyped-call]
        return nbformat.v4.new_notebook(cells=[cell])  # type: ignore[no-untyped-call]
    content = originals.read(name) if _keeps_its_outputs(originals, name) else originals.handout(name)
    return nbformat.reads(content.decode(), as_version=4)  # type: ignore[no-untyped-call]


def page_files(pages: list[Page], source: str = "") -> Iterator[tuple[str, bytes]]:
    """Yield every page, and the pictures on it. `source` is the address at which the course can be had."""
    loader = jinja2.FileSystemLoader(TEMPLATES)
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    [glossary] = [page for page in pages if page.source == links.GLOSSARY]
    terms = links.name_the_terms(glossary.body)
    for page in pages:
        links.name_the_headings(page.body)
    addresses = {page.source: quote(page.file) for page in pages}
    anchors = {page.source: {str(each["id"]) for each in page.body.select("[id]")} for page in pages}
    for page in pages:
        links.relink(page.body, page.source, addresses, anchors)
        if page is not glossary:
            links.link_the_terms(page.body, terms, glossary.file)
        yield from _finished(page.file, templates.get_template("page.html").render(page=page))

    lessons: dict[str, list[Page]] = {}
    for page in sorted((each for each in pages if each.folder != "docs"), key=lambda each: each.folder == "exercises"):
        lessons.setdefault(lesson_of(page.source), []).append(page)
    still = {"puzzle": repr(puzzle(FIRST_PUZZLE)), "stampede": plots.timelines(Explorer({}).runs, "Eighty clients")}
    in_a_lesson = {name for page in pages for name in page.ids_of(Kind.PUZZLE)}
    others = {name: each for name, each in BY_ID.items() if name not in in_a_lesson}
    facts = {"lessons": lessons, "kinds": Kind, "first": FIRST_PUZZLE, "still": still, "others": others}
    facts["source"] = source
    for file in _OWN_PAGES:
        yield from _finished(file, templates.get_template(file).render(facts))


def _finished(file: str, html: str) -> Iterator[tuple[str, bytes]]:
    """Move the pictures into files of their own, and let a keyboard scroll whatever is too wide for a phone."""
    page = BeautifulSoup(html, "html.parser")
    for script in page.select("main script"):
        script.decompose()
    for wide in page.select("main :is(pre, table)"):
        wide["tabindex"] = "0"
    for image in page.select(f'img[src^="{_PNG}"]'):
        yield _picture_file(image)
    yield file, page.encode()


def _picture_file(image: Tag) -> tuple[str, bytes]:
    """Point an embedded picture at a file of its own, and return that file's name and content."""
    content = base64.b64decode(str(image["src"]).removeprefix(_PNG))
    name = f"pictures/{hashlib.sha256(content).hexdigest()[:16]}.png"
    height, width = imread(io.BytesIO(content)).shape[:2]
    image.attrs |= {"src": name, "loading": "lazy", "width": str(width), "height": str(height)}
    if image.find_parent("a") is None:  # On a phone, a tap opens it at its full size.
        image.wrap(Tag(name="a", attrs={"href": name}))
    return name, content
