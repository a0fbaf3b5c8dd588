"""The third stage: a pure function from two lists of items to their differences.

It gives no meaning to any name. A difference is passed over only if the evidence or a declaration covers it.
"""

import os
import stat
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence, Set
from typing import NamedTuple

from retrylab.crashtest.compare.items import ANY, Item, Unit, by_name
from retrylab.crashtest.declarations import Declared, Flag, lineage
from retrylab.crashtest.outcomes import Harm
from retrylab.text import counted


class Evidence(NamedTuple):
    """What the clean runs have shown, which `diff` needs in order to tell damage from harmless differences."""

    before: Sequence[Item] = ()
    """The same paths, as they were before any run."""
    temporary: Set[str] = frozenset()
    """The names that clean runs make and then remove."""
    old_lines: Collection[str] = ()
    """Lines of the files that a clean run changes, as they were before it."""
    models: Sequence[Item] = ()
    """What other clean runs added to each series."""
    is_second_run: bool = False
    """Whether `got` came from `wanted` by one more run, and so must keep its random values."""


class Difference(NamedTuple):
    """One way in which an item differs from what a clean run leaves."""

    harm: Harm
    words: str
    """What follows the file's name in a sentence."""
    got: Item | None
    wanted: Item | None
    before: Item | None = None

    @property
    def item(self) -> Item:
        """The item that the trial left, or the clean run's if the trial left none."""
        return next(filter(None, (self.got, self.wanted)))

    @property
    def changed_lines(self) -> tuple[Counter[str], Counter[str]]:
        """The lines that are lost, and those that are extra."""
        ours, theirs = (Counter(item.lines if item else ()) for item in (self.got, self.wanted))
        return theirs - ours, ours - theirs


def diff(got: Sequence[Item], wanted: Sequence[Item], declared: Declared, evidence: Evidence) -> list[Difference]:
    """Return each way in which `got` is not what a clean run leaves, with the most telling first."""

    def without(flag: Flag, items: Sequence[Item]) -> list[Item]:
        """Return the items that no declaration with this flag covers."""
        return [item for item in items if not declared.find(flag, item.path, item.home)]

    def lasting(items: Sequence[Item]) -> list[Item]:
        """Return the items that are not temporary."""
        temporary = evidence.temporary
        return [item for item in items if not temporary or temporary.isdisjoint(lineage(item.name))]

    def results(items: Sequence[Item]) -> list[Item]:
        """Return the items that are not ignored, logs or temporary. Unordered lines are sorted."""
        return [
            item._replace(lines=tuple(sorted(item.lines))) if declared.find(Flag.UNORDERED, item.path) else item
            for item in lasting(without(Flag.LOG, without(Flag.IGNORE, items)))
        ]

    got, wanted = without(Flag.IGNORE, got), without(Flag.IGNORE, wanted)
    found = list(_stranded(got, lasting(got), wanted, evidence.old_lines))
    logs = [item for item in wanted if declared.find(Flag.LOG, item.path, item.home)]
    found += _lost_history(got, logs, evidence.before)
    got, wanted, old = results(got), results(wanted), {item.path: item for item in evidence.before}
    for glob in declared.values[Flag.SERIES]:
        ours, theirs, models = (_members(items, declared, glob) for items in (got, wanted, results(evidence.models)))
        new = [{root: members[root] for root in members if root not in old} for members in (ours, theirs, models)]
        found += _series(new[0], new[1], new[2], got, wanted)
        expired = (theirs.keys() & old) - ours.keys() if len(ours) >= len(theirs) else set()
        judged = {*new[0], *new[1], *expired}
        if len(new[1]) > len(new[0]) > 0 and len(ours) < len(theirs):
            found.append(Difference(Harm.LOST, "has too few members", None, next(iter(new[1].values()))[0]))
        got, wanted = ([item for item in items if judged.isdisjoint(lineage(item.path))] for items in (got, wanted))
    found += _by_name(got, wanted, old)
    if not found:
        found += _random_values(without(Flag.RANDOM, got), without(Flag.RANDOM, wanted), evidence)
    found = [each._replace(before=old.get(each.item.path)) for each in found]
    return sorted(found, key=lambda each: (each.harm.value, each.item.name))


def _by_name(got: Sequence[Item], wanted: Sequence[Item], old: Collection[str] = ()) -> Iterator[Difference]:
    """Yield the difference for each name. Nothing is reported inside an item that is wrong as a whole."""
    ours, theirs = by_name(got), by_name(wanted)
    wrong_as_a_whole: set[str] = set()
    for name in sorted(ours.keys() | theirs.keys()):
        if not wrong_as_a_whole.isdisjoint(lineage(name)):
            continue
        if found := _difference(ours.get(name, []), theirs.get(name, []), old):
            yield found
            if found.harm in (Harm.MISSING, Harm.EXTRA, Harm.KIND, Harm.TORN):
                wrong_as_a_whole.add(name)


def _difference(got: list[Item], wanted: list[Item], old: Collection[str]) -> Difference | None:
    """Return how the items of one name differ, or None if they are the same."""
    ours, theirs = (Counter(item.substance for item in items) for items in (got, wanted))
    if ours == theirs:
        return None
    if not got:
        return Difference(Harm.MISSING, "is missing", None, wanted[0])
    if not wanted:
        return Difference(Harm.EXTRA, "is still there" if got[0].path in old else "should not be there", got[0], None)
    if strange := next((item for item in got if item.substance not in theirs), None):
        model = next((item for item in wanted if item.substance not in ours), wanted[0])
        return Difference(*_describe(strange, model), strange, model)
    words = f"matches {counted(len(got), 'file')}, where a clean run leaves {len(wanted)}"
    words = words if len(got) != len(wanted) else "holds one file twice, and lacks another"
    return Difference(Harm.REPEATED if ours - theirs else Harm.LOST, words, got[0], wanted[0])


def _describe(got: Item, wanted: Item) -> tuple[Harm, str]:
    """Return the kind of harm, and the words for it, for two items that differ."""
    if got.kind != wanted.kind:
        return Harm.KIND, f"is {got.kind}, and should be {wanted.kind}"
    if got.content == wanted.content:
        return _describe_metadata(got, wanted)
    if got.target:
        return Harm.CHANGED, f"points to {'nothing' if got.is_broken else got.lines[0]}, and not to {wanted.lines[0]}"
    if not (got.size or got.lines) and got.unit is not Unit.ROW:
        return Harm.TORN, "is empty"
    if got.is_broken or got.packing != wanted.packing:
        return Harm.TORN, "is cut short or corrupt"
    is_binary = Unit.BLOCK in (got.unit, wanted.unit)
    if got.size < wanted.size and (is_binary or "".join(wanted.lines).startswith("".join(got.lines))):
        return Harm.TORN, "is cut short"
    if is_binary:
        sizes = f"has {got.size:,} bytes, and should have {wanted.size:,}"
        return Harm.CHANGED, "has other content" if got.size == wanted.size else sizes
    if wanted.unit is Unit.VALUE and got.unit is Unit.LINE:
        return Harm.CHANGED, "is not one valid JSON document"
    return _describe_lines(got, wanted)


def _describe_metadata(got: Item, wanted: Item) -> tuple[Harm, str]:
    """Return the harm and its words for two items with the same content, but another mode, owner or hard link."""
    if got.mode != wanted.mode:
        return Harm.MODE, f"has mode {stat.S_IMODE(got.mode):03o}, and should have {stat.S_IMODE(wanted.mode):03o}"
    if got.owner != wanted.owner:
        return Harm.MODE, "has owner and group {}:{}, and should have {}:{}".format(*got.owner, *wanted.owner)
    return Harm.CHANGED, f"is not a hard link to {wanted.twin}" if wanted.twin else f"is a hard link to {got.twin}"


def _describe_lines(got: Item, wanted: Item) -> tuple[Harm, str]:
    """Return the harm and its words for two items whose lines differ."""
    lost, extra = Difference(Harm.CHANGED, "", got, wanted).changed_lines
    if not (lost or extra):
        return Harm.REORDERED, "is in another order"
    if not extra:
        return Harm.LOST, f"lacks {counted(lost.total(), wanted.unit)}"
    if not lost and extra.keys() <= set(wanted.lines):
        return Harm.REPEATED, f"repeats {counted(extra.total(), got.unit)}"
    return Harm.CHANGED, "differs"


def _stranded(
    got: Sequence[Item], lasting: Sequence[Item], wanted: Sequence[Item], old_lines: Collection[str]
) -> Iterator[Difference]:
    """Find each leftover that holds old lines which a clean run keeps elsewhere, and which are now nowhere else."""
    paths = {item.path for item in lasting}
    for item in (each for each in got if each.path not in paths):
        if old := [line.strip() for line in item.lines if line in old_lines and line.strip()]:
            kept, due = ("".join(line for each in items for line in each.lines) for items in (lasting, wanted))
            if any(line in due and line not in kept for line in old[:100]):
                yield Difference(Harm.STRANDED, "is left behind, and holds the only copy of some lines", item, None)


def _lost_history(got: Sequence[Item], logs: list[Item], before: Sequence[Item]) -> Iterator[Difference]:
    """Find each log that has lost old lines which a clean run keeps."""
    now, old = ({item.path: item for item in items} for items in (got, before))
    for log in (each for each in logs if each.path in old):
        history = {line for line in old[log.path].lines if line.endswith("\n") or log.unit is Unit.ROW}
        if history <= set(log.lines) and not history <= set(now[log.path].lines if log.path in now else ()):
            yield Difference(Harm.LOST, "has lost its earlier lines", now.get(log.path), log)


Members = dict[str, list[Item]]
"""The members of a series by their paths. Each is a file or a folder, followed by what it holds."""


def _members(items: Sequence[Item], declared: Declared, glob: str) -> Members:
    """Group the items of the series that a glob declares, by the member that each belongs to."""
    members: Members = {}
    for item in sorted(items, key=lambda each: each.path):
        found = declared.find(Flag.SERIES, item.path)
        if found and found[0] == glob and (found[1] == item.path or found[1] in members):
            members.setdefault(found[1], []).append(item)
    return members


def _series(
    ours: Members, theirs: Members, models: Members, got: list[Item], wanted: list[Item]
) -> Iterator[Difference]:
    """Find each new member of a series that is not whole, or that a clean run makes and is missing."""

    def outline(member: list[Item]) -> Hashable:
        """Return what is compared of a member, without the member's own name."""
        return frozenset(Counter((item.name[len(member[0].name) :], item.substance) for item in member).items())

    def is_linked(root: str, items: list[Item]) -> bool:
        return any(os.path.basename(root) in item.target.split("/") for item in items)

    whole = {outline(member): member for member in (*models.values(), *theirs.values())}
    goes_live_by_a_link = any(stat.S_ISDIR(each[0].mode) and is_linked(root, wanted) for root, each in theirs.items())
    found: list[Difference] = []
    for root, member in ours.items():
        if outline(member) not in whole and not (goes_live_by_a_link and not is_linked(root, got)):
            by_model = [list(_by_name(_renamed(member, each[0].name), each)) for each in whole.values()]
            nearest = min(by_model or [list(_by_name(member, []))], key=len)
            found += nearest
    present = set(map(outline, ours.values()))
    lacking = (member[0] for member in theirs.values() if outline(member) not in present)
    if found:
        yield from found
    else:
        yield from (Difference(Harm.MISSING, "is missing", None, item) for item in lacking)


def _renamed(member: list[Item], name: str) -> list[Item]:
    """Return a member's items as they would be if the member had this name."""
    return [item._replace(name=name + item.name[len(member[0].name) :]) for item in member]


def _random_values(got: list[Item], wanted: list[Item], evidence: Evidence) -> Iterator[Difference]:
    """Find each random value that was replaced or is no longer shared. Something else may rely on it."""
    now, then = _holders(got), _holders(wanted)
    items, groups = by_name(got), set(map(frozenset, now.values()))
    paths = {item.path for item in got}
    if evidence.is_second_run:
        for item in wanted:
            if ANY in os.path.basename(item.name) and item.name in items and item.path not in paths:
                yield Difference(Harm.RANDOM, "has a new random name in place of the first", item, None)
    for value, names in then.items():
        if evidence.is_second_run and not names <= now.get(value, set()):
            for name in names:
                yield Difference(Harm.RANDOM, "holds a new random value in place of the first", items[name][0], None)
        elif len(names) > 1 and not any(names <= group for group in groups):
            for name in names:
                other = min(names - {name})
                yield Difference(Harm.RANDOM, f"no longer holds the same random value as {other}", items[name][0], None)


def _holders(items: list[Item]) -> dict[str, set[str]]:
    """Map each random value to the names of the items that hold it."""
    holders = defaultdict(set)
    for item in items:
        for value, _ in item.randoms:
            holders[value].add(item.name)
    return holders
