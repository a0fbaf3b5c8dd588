"""Renders a result as an HTML page. The page includes the code that its advice links to, so it needs no other file."""

import re
from collections.abc import Sequence

import jinja2
from markdown_it import MarkdownIt

from retrylab.crashtest.report.advice import Advice
from retrylab.crashtest.report.parts import printable
from retrylab.workspace.originals import course_root


def page(result: object, advice: Sequence[Advice]) -> str:
    """Return a result as an HTML page, with the cheat sheet's section for each piece of advice."""
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True)
    patterns = {each.pattern: section(each.pattern) for each in advice}
    return printable(pages.get_template("report.html").render(result=result, patterns=patterns))


def section(heading: str) -> str:
    """Return a section of the cheat sheet as HTML. The lessons are not quoted, because they show broken code."""
    sheet = (course_root() / "docs/cheat-sheet.md").read_text(encoding="utf-8")
    text = sheet.split(f"\n## {heading}\n")[1].partition("\n## ")[0]
    text = re.sub(r"(?m)^</?t(able|d)>.*", "", text)  # Two columns of code would not fit on a phone.
    # A link to another file of the course would lead nowhere from this page, so only its words are kept.
    text = re.sub(r"\[([^\]\n]+)\]\((?!https:)[^)\s]+\.(?:ipynb|md)[^)\s]*\)", r"\1", text)
    html: str = MarkdownIt().render(text)
    return html
