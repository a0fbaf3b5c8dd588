"""Turns a notebook's links into the site's, and links each term to the glossary."""

import posixpath
import re
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from bs4 import BeautifulSoup, Tag
from bs4.element import NavigableString, PageElement

GLOSSARY = "docs/glossary.md"
_HEADINGS = re.compile("^h[1-6]$")


def slug(text: str) -> str:
    """Return one spelling for a heading's anchor, which Jupyter and code hosts each spell in their own way."""
    return re.sub(r"\W+", "-", unquote(text).casefold()).strip("-")


def name_the_headings(page: BeautifulSoup) -> None:
    """Give each heading an anchor that no other heading on the page has."""
    for anchor in page.select("a.anchor-link"):
        anchor.decompose()
    taken: set[str] = set()
    for heading in page.find_all(_HEADINGS):
        name = slug(heading.get_text())
        while name in taken:
            name += "-"
        heading["id"] = name
        taken.add(name)


def name_the_terms(glossary: BeautifulSoup) -> dict[str, str]:
    """Give each row of the glossary an anchor. Return the anchors by their terms."""
    terms = {}
    for term in glossary.select("td:first-child > strong"):
        term["id"] = terms[term.get_text().casefold()] = slug(term.get_text())
    return terms


def relink(page: BeautifulSoup, source: str, addresses: Mapping[str, str], anchors: Mapping[str, set[str]]) -> None:
    """Point each link at the page that was made from its target. A link to anything else of ours becomes plain text.

    `source` is the page's name in the course, and both mappings are by such names.
    """
    for link in page.select("a[href]:not([data-on-the-site])"):
        parts = urlsplit(str(link["href"]))
        if parts.scheme in ("http", "https", "mailto"):
            continue
        target = posixpath.normpath(f"{source}/../{unquote(parts.path)}") if parts.path else source
        fragment = f"#{slug(parts.fragment)}" if slug(parts.fragment) in anchors.get(target, ()) else ""
        if parts.scheme or target not in addresses or (target == source and not fragment):
            link.unwrap()
        else:
            link["href"] = addresses[target] + fragment


def link_the_terms(page: BeautifulSoup, terms: Mapping[str, str], address: str) -> None:
    """Link the first use of each term in the page's prose."""
    longest_first = "|".join(map(re.escape, sorted(terms, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w-])({longest_first})s?(?![\w-])", re.IGNORECASE)
    left = dict(terms)
    for text in [text for block in page.select(".prose") for text in block.descendants if _is_prose(text)]:
        pieces: list[str | Tag] = []
        done = 0
        for found in pattern.finditer(words := str(text)):
            if anchor := left.pop(found[1].casefold(), None):
                link = page.new_tag("a", href=f"{address}#{anchor}", string=found[0], attrs={"class": "term"})
                pieces, done = [*pieces, words[done : found.start()], link], found.end()
        if pieces:
            text.replace_with(*pieces, words[done:])


def _is_prose(node: PageElement) -> bool:
    """Return whether a node is text in a paragraph or a list, and is not code or a link already."""
    around = {parent.name for parent in node.parents}
    return type(node) is NavigableString and bool(around & {"p", "li"}) and not around & {"a", "code", "summary"}
