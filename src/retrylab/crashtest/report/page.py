"""A result as a page. It carries the parts of the lessons that its advice links to, so that it needs no other file."""

import json
import re
from collections.abc import Iterator, Sequence

import jinja2
from markdown_it import MarkdownIt

from retrylab.crashtest.report.advice import Advice
from retrylab.crashtest.report.parts import printable
from retrylab.workspace.originals import course_root


def page(result: object, advice: Sequence[Advice]) -> str:
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True)
    lessons = {(each.notebook, each.cell): (each, *section(each)) for each in advice}
    return printable(pages.get_template("report.html").render(result=result, lessons=lessons.values()))


def section(advice: Advice) -> tuple[str, str]:
    """Return the heading of the lesson's section that teaches this, and its cells as HTML."""
    cells = json.loads((course_root() / advice.notebook).read_bytes())["cells"]
    start = [cell["id"] for cell in cells].index(advice.cell)
    heading, _, rest = "".join(cells[start]["source"]).partition("\n")

    def texts() -> Iterator[str]:
        yield rest
        for cell in cells[start + 1 :]:
            source = "".join(cell["source"])
            if cell["cell_type"] == "markdown" and source.startswith("## "):
                return
            yield source if cell["cell_type"] == "markdown" else f"````\n{source}\n````"
            for output in cell.get("outputs", ()):  # A figure gives its description.
                shown = "".join(output.get("text") or output.get("data", {}).get("text/plain", ()))
                yield f"````output\n{shown.rstrip()}\n````" if shown else ""

    # A link to another notebook would lead nowhere from this page, so only its words are kept.
    text = re.sub(r"\[([^\]\n]+)\]\((?!https:)[^)\s]+\.(?:ipynb|md)[^)\s]*\)", r"\1", "\n\n".join(texts()))
    return heading.removeprefix("## "), MarkdownIt().enable("table").render(text)
