"""Puts a difference into words, with an excerpt from each version of the file."""

import re
import stat
from collections import Counter

from retrylab.crashtest.compare.diff import Difference
from retrylab.crashtest.compare.items import Item, Unit
from retrylab.crashtest.compare.judge import Comparison
from retrylab.crashtest.outcomes import Ask, Damage, Harm, Judgement, Versions
from retrylab.text import clipped, counted

_MOST_DAMAGE, _CHANGED_LINES, _EXCERPT_LINES, _WIDTH = 1000, 3, 6, 160


def judgement_of(comparison: Comparison) -> Judgement:
    """Put a comparison's differences into words, as damage and questions."""
    damage = dict.fromkeys(map(damage_of, comparison.damage[:_MOST_DAMAGE]))
    return Judgement(tuple(damage), tuple(Ask(offer, damage_of(each)) for offer, each in comparison.asks.items()))


def damage_of(difference: Difference) -> Damage:
    """Put one difference into words, with its changed lines and an excerpt from each version of the file."""
    item, got, wanted, before = difference.item, difference.got, difference.wanted, difference.before
    depth = item.home.count("/") + 1 if item.home else item.name.count("/") + 1
    file, member = "/".join(item.name.split("/")[:depth]), "/".join(item.name.split("/")[depth:])
    is_table = item.unit is Unit.ROW and got and wanted
    subject = f"{member} in {file}" if member and not is_table else file
    detail: list[str] = []
    if got and wanted and difference.harm is not Harm.TORN and Unit.BLOCK not in (got.unit, wanted.unit):
        for sign, lines in zip("-+", difference.changed_lines, strict=True):
            detail += _listed(f"{sign} {member}:" if is_table else sign, lines)
    start = max(0, _lines_alike(got, wanted) - 2) if got and wanted else 0
    versions = Versions(*(_excerpt(each, start) for each in (before, wanted, got)))
    shows_it = difference.harm not in (Harm.MODE, Harm.RANDOM) and versions.clean != versions.after
    stale = re.search("<checksum of (.+?)>", "".join(difference.changed_lines[0])) if got and got.lines else None
    words = f"does not hold the checksum of {stale[1]}" if stale else difference.words
    return Damage(difference.harm, file, f"{subject} {words}", tuple(detail), versions if shows_it else None)


def _lines_alike(one: Item, other: Item) -> int:
    """Return how many lines the two share at their start."""
    unlike = (place for place, pair in enumerate(zip(one.lines, other.lines, strict=False)) if pair[0] != pair[1])
    return next(unlike, min(len(one.lines), len(other.lines)))


def _listed(sign: str, lines: Counter[str]) -> list[str]:
    """Format the first few changed lines, each after `sign`. Blank lines come last."""
    telling = sorted(lines, key=str.isspace)[:_CHANGED_LINES]
    return [f"{sign} {_shortened(line)}{f'   (×{lines[line]})' if lines[line] > 1 else ''}" for line in telling]


def _excerpt(item: Item | None, start: int) -> str:
    """Return a few lines of an item from line `start`, or a short description if it has no text to show."""
    if not item:
        return "(not there)"
    if item.target:
        return f"(a link to {item.lines[0]})"
    if item.unit is Unit.ROW:
        return f"({counted(len(item.lines), 'row')})"
    if not (stat.S_ISREG(item.mode) or item.lines):
        return f"({item.kind})"
    if item.unit is Unit.BLOCK or (item.packing and not item.lines):
        return f"({counted(item.size, 'byte')})"
    start = min(start, max(0, len(item.lines) - 1))
    lines = list(map(_shortened, item.lines[start : start + _EXCERPT_LINES]))
    if start:
        lines.insert(0, "…")
    if len(item.lines) > start + _EXCERPT_LINES:
        lines.append("…")
    return "\n".join(lines) if lines else "(empty)"


def _shortened(line: str) -> str:
    """Return a line without its line ending, cut short if it is long."""
    return clipped(line.rstrip("\r\n"), _WIDTH)
