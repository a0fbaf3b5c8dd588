"""The fourth stage: finds a declaration that might explain a difference. That gives a question, never a pass."""

import os
import re
import stat
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from retrylab.crashtest.compare import conventions
from retrylab.crashtest.compare.diff import Difference
from retrylab.crashtest.compare.items import ANY, TIME, Item, Unit, shape
from retrylab.crashtest.declarations import Declaration, Declared, Flag, lineage
from retrylab.crashtest.outcomes import Harm

_A_TIME = re.compile(r"<time>|[\d*]+:[\d*]+:[\d*]+")
_A_DAY = re.compile(time.strftime("<time>|%Y[-_.]?%m[-_.]?%d"))
_SMALL = 4096


class Habits(NamedTuple):
    """How clean runs treat each file, by its name."""

    results: Collection[str] = ()
    appended: Collection[str] = ()
    read: Collection[str] = ()
    linked: Collection[str] = ()
    """The names that a symbolic link points to."""
    redone: Collection[str] = ()
    """The names that a second run changes or makes again."""
    talkative: Collection[str] = ()
    """The files to which a second run adds other lines than the first did, so it knew that the work was done."""
    old_lines: Collection[str] = ()


def suggest(difference: Difference, habits: Habits) -> Declaration | None:
    """Return a declaration that might make a difference harmless, or None if none is likely to be true."""
    item, harm = difference.item, difference.harm
    if cache := next((name for name in lineage(item.name) if conventions.CACHE.search(os.path.basename(name))), None):
        return declare(Flag.IGNORE, cache)
    if harm is Harm.RANDOM:
        return None if _holds_a_secret(item) else declare(Flag.RANDOM, item.name)
    if harm in (Harm.STRANDED, Harm.KIND, Harm.MODE):
        return None
    if _may_be_a_log(difference, habits):
        return declare(Flag.LOG, item.name)
    if harm is Harm.REORDERED:
        return declare(Flag.UNORDERED, item.name)
    if _may_be_about_the_run(difference, habits):
        return declare(Flag.IGNORE, item.name)
    if root := next((name for name in lineage(item.name) if TIME in name or ANY in name), None):
        is_series = root in habits.redone or root in habits.linked or conventions.COPY.search(root)
        return declare(Flag.SERIES, root) if is_series else None
    if harm is not Harm.EXTRA or item.name in habits.results:
        return None
    if shape(item.name) != item.name and conventions.COPY.search(item.name):
        return declare(Flag.SERIES, shape(item.name))
    return None if _family(item.name) in set(map(_family, habits.results)) else declare(Flag.IGNORE, item.name)


def declare(flag: Flag, name: str) -> Declaration | None:
    """Return the declaration whose glob matches a name on any day, unless that glob would match everything."""
    glob = re.sub(r"\*(?:[-._]?\*)+", ANY, _A_DAY.sub(ANY, re.sub(r"[\[?]", r"[\g<0>]", name)))
    return Declaration(flag, f"./{glob}" if glob.startswith("-") else glob) if glob.strip("*/") else None


def may_be_a_lock(item: Item) -> bool:
    """Return whether an item is small and has a name that locks usually have."""
    return item.size < 200 and bool(conventions.LOCK.search(os.path.basename(item.name)))


def entangled(items: Sequence[Item], declared: Declared) -> tuple[list[str], bool]:
    """Return the files whose random values may depend on each other, and whether any of them looks like a secret.

    Files that hold the same value are left out, because the diff judges those. So are files that all hold their
    values in the same sentence, because those are records of one kind.
    """
    flags = Flag.IGNORE, Flag.LOG, Flag.RANDOM
    items = [item for item in items if item.randoms and not any(declared.find(f, item.path, item.home) for f in flags)]
    values: dict[str, set[str]] = defaultdict(set)
    for item in items:
        values[item.name].update(value for value, _ in item.randoms)
    sentences = {frozenset(line for _, line in item.randoms) for item in items}
    have_words = all(item.unit is not Unit.BLOCK and re.search(r"\w", item.randoms[0][1]) for item in items)
    if len(set(map(frozenset, values.values()))) < 2 or (len(sentences) == 1 and have_words):
        return [], False
    return sorted(values), any(map(_holds_a_secret, items))


def _holds_a_secret(item: Item) -> bool:
    """Return whether an item has a random value, under a name that secrets usually have."""
    return any(conventions.SECRET.search(f"{os.path.basename(item.name)} {line}") for _, line in item.randoms)


def _may_be_a_log(difference: Difference, habits: Habits) -> bool:
    """Return whether the file that differs looks like a log, by its name or by how the command uses it."""
    item, is_appended = difference.item, difference.item.name in habits.appended
    is_named_so = conventions.LOG.search(item.name if is_appended or TIME in item.name else os.path.basename(item.name))
    is_used_so = item.name not in habits.read and (is_appended or difference.harm is Harm.EXTRA)
    if not (is_named_so or is_used_so) or not stat.S_ISREG(item.mode) or item.unit is Unit.BLOCK or item.packing:
        return False
    lost, extra = difference.changed_lines
    lines = [line for line in (lost + extra) or item.lines if line.strip()]
    if any(line in habits.old_lines for line in lines):  # They were moved here, so they are data.
        return False
    begin_with_a_time = [line for line in lines if _A_TIME.search(re.split("[,{]", line[:40])[0])]
    return bool(is_named_so) or item.name in habits.talkative or 2 * len(begin_with_a_time) > len(lines)


def _may_be_about_the_run(difference: Difference, habits: Habits) -> bool:
    """Return whether it may be a lock, a marker, or a receipt that says how the latest run went."""
    got, wanted, item = difference.got, difference.wanted, difference.item
    if may_be_a_lock(item):
        return True
    if not (got and wanted) or wanted.size > _SMALL or item.target:
        return False
    last, (lost, extra) = os.path.basename(item.name), difference.changed_lines
    is_timed, is_read = any(map(_A_TIME.search, wanted.lines)), item.name in habits.read
    if difference.harm is Harm.TORN:
        is_a_stamp = len(wanted.lines) == 1 and item.name == item.path and not is_read
        return is_a_stamp and bool(is_timed or conventions.MARKER.search(last))
    only_numbers = bool(lost) and set(map(shape, lost)) == set(map(shape, extra))
    if only_numbers and all(map(conventions.MEASURE.search, lost)):
        return True
    if is_read or item.name in habits.appended or item.name not in habits.redone or item.home:
        return False
    has_dated_files = any(TIME in name for name in habits.results)
    lists_dated_files = has_dated_files and any(TIME in line or ANY in line for line in lost + extra)
    return bool(conventions.RECEIPT.search(last) or (only_numbers and is_timed) or lists_dated_files)


def _family(name: str) -> tuple[str, str]:
    """Return what a result and a stray copy of it would share."""
    return os.path.dirname(name), os.path.splitext(name)[1] or shape(name)
