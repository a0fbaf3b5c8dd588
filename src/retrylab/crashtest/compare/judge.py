"""Takes a state through the four stages, with what the clean runs have taught."""

import errno
import itertools
import os
import re
from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from retrylab.crashtest.changes import Sent, Usage
from retrylab.crashtest.compare.diff import Difference, Evidence, diff
from retrylab.crashtest.compare.items import ANY, Item
from retrylab.crashtest.compare.mask import Noise
from retrylab.crashtest.compare.suggest import Habits, declare, suggest
from retrylab.crashtest.compare.unpack import Folder, Repositories
from retrylab.crashtest.contain.layout import Layout
from retrylab.crashtest.contain.states import Entry, State, digest
from retrylab.crashtest.declarations import Declaration, Declared, Flag

_ALGORITHMS = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}
_MOST_TEXT, _OLD_TEXT, _FEW_QUESTIONS = 2**28, 2**16, 8


@dataclass
class CleanRun:
    """What a run with no fault did, and what it left."""

    state: State
    usage: Usage
    repositories: Repositories
    sent: tuple[Sent, ...] = ()


@dataclass
class Knowledge:
    """The clean runs, and all that is learnt from them. Every worker gets a copy."""

    noise: Noise
    ones: list[CleanRun] = field(default_factory=list)
    twos: list[CleanRun] = field(default_factory=list)
    """The second runs. Each follows the run at the same index in `ones`."""
    temporary: set[str] = field(default_factory=set)
    varying: set[str] = field(default_factory=set)
    """The names of the files whose bytes differ between clean runs."""
    habits: Habits = field(default_factory=Habits)
    unsettled: dict[Declaration, Difference] = field(default_factory=dict)
    """How clean runs differ from each other beyond what can be masked. No trial is judged on those files."""


class Comparison(NamedTuple):
    """The differences from a clean run, split into damage and questions."""

    damage: list[Difference]
    asks: dict[Declaration, Difference]
    """The differences that are damage unless the user makes these declarations."""


class Judge:
    """Learns from the clean runs, and compares other states of the folder with them."""

    def __init__(self, layout: Layout, base: Mapping[str, Entry], known: Knowledge, declared: Declared) -> None:
        """Load the folder as it was before the job, and as each clean run left it."""
        self.known, self._noise, self._declared, self._layout = known, known.noise, declared, layout
        self.before = Folder(layout, base, {}, {})
        self.ones, self.twos = (
            [Folder(layout, base, run.state, run.repositories) for run in runs] for runs in (known.ones, known.twos)
        )
        self._old_lines = _first_lines([self.before.entry(path) for path in sorted(self.ones[0].changed)])

    def learn(self, *, contents: bool) -> None:
        """Fill in the knowledge from its clean runs. Call this again when there are more of them.

        Without `contents`, only names are learnt. That is enough when a check judges in place of the comparison.
        """
        known, noise = self.known, self._noise
        noise.pids.update(pid for run in known.ones + known.twos for pid in run.usage.pids)
        for runs in known.ones, known.twos:
            for first, other in itertools.pairwise(runs):
                noise.learn_names(first.usage.changed, other.usage.changed)
        self._learn_habits()
        pairs = [pair for folders in (self.ones, self.twos) if contents for pair in itertools.pairwise(folders)]
        known.varying.update(noise.spell(path) for pair in pairs for path in self._differing(*pair))
        for pair in pairs:
            paths = sorted(self._differing(*pair))
            noise.learn_names(*([item.path for path in paths for item in each.unpack(path)] for each in pair))
            ours, theirs = ([item for path in paths for item in self._items(each, path, learnt=False)] for each in pair)
            noise.learn_content(ours, theirs)
        self.before.masked.clear()  # Its names were spelt before all were learnt.
        if contents:
            two, one, before = map(_lines_by_name, self.trees(self.twos[0], self.ones[0], self.before))
            talkative = {name for name in two if two[name] - one[name] not in (Counter(), one[name] - before[name])}
            known.habits = known.habits._replace(talkative=talkative)
        known.unsettled = {}
        for pair in pairs:
            damage, asks = self.compare(*pair)
            known.unsettled |= asks
            known.unsettled |= {offer: each for each in damage if (offer := declare(Flag.IGNORE, each.item.name))}

    def judge(self, folder: Folder) -> Comparison:
        """Compare with one clean run. If that finds damage, compare with two, and return whichever finds less."""
        if not (first := self.compare(folder, self.ones[0])).damage:
            return first
        return min(first, self.compare(folder, self.twos[0]), key=lambda each: len(each.damage))

    def compare(self, folder: Folder, clean: Folder, *, is_second_run: bool = False) -> Comparison:
        """Return the damage and the questions. A difference is a question only if a declaration would remove it."""
        got, wanted, before = self.trees(folder, clean, self.before)

        def differences(more: Iterable[Declaration]) -> list[Difference]:
            declared = self._declared.plus([*self.known.unsettled, *more])
            evidence = Evidence(before, self.known.temporary, self._old_lines, self._models(declared), is_second_run)
            return diff(got, wanted, declared, evidence)

        asks: dict[Declaration, Difference] = {}
        while True:
            found = differences(asks)
            offers = {offer: each for each in reversed(found) if (offer := suggest(each, self.known.habits))}
            if offers.keys() <= asks.keys():
                break
            asks = offers | asks
        if len(asks) <= _FEW_QUESTIONS:  # One answer may cover another, so drop the questions that are not needed.
            for offer in sorted(asks):
                if len(asks) > 1 and len(differences(asks.keys() - {offer})) == len(found):
                    del asks[offer]
        return Comparison(found, dict(sorted(asks.items())))

    def trees(self, first: Folder, second: Folder, *more: Folder) -> list[list[Item]]:
        """Return each folder's masked items, for the paths at which the first two may differ."""
        paths, size = sorted(self._differing(first, second)), 0
        trees: list[list[Item]] = []
        for folder in first, second, *more:
            trees.append([])
            for item in (item for path in paths for item in self._items(folder, path)):
                trees[-1].append(item)
                if (size := size + sum(map(len, item.lines))) > _MOST_TEXT:
                    raise OSError(errno.EFBIG, "over 256 MB of text differs between runs. Give a --check, or less data")
        return trees

    def is_scratch(self, path: str) -> bool:
        """Say whether a path is in a temporary folder and has a random name, so that no later run could find it."""
        return self._layout.is_temporary(path) and ANY in self._noise.spell(path)

    def _differing(self, first: Folder, second: Folder) -> set[str]:
        """Return the paths to compare: those whose bytes differ, and those that may hold a random value.

        Ignored paths and scratch files are left out.
        """
        paths = {second.stands_for(first.stands_for(path)) for path in first.changed | second.changed}
        return {
            path
            for path in paths - {""}
            if not (self._declared.find(Flag.IGNORE, path) or self.is_scratch(path))
            and (first.fingerprint(path) != second.fingerprint(path) or self._noise.spell(path) in self.known.varying)
        }

    def _items(self, folder: Folder, path: str, *, learnt: bool = True) -> list[Item]:
        """Return a path's items, unpacked and masked. Unless `learnt`, only times and checksums are masked."""
        cache = folder.masked if learnt else {}
        if path not in cache:
            items = folder.unpack(path)
            earlier = items if folder is self.before else self._items(self.before, path)
            old = ChainMap(dict.fromkeys(line for item in earlier for line in item.lines), self._old_lines)
            items = [self._noise.mask_known(item, old, lambda found: self._checksum(folder, found)) for item in items]
            cache[path] = [self._noise.mask_learnt(item, old) for item in items] if learnt else items
        return cache[path]

    def _checksum(self, folder: Folder, found: re.Match[str]) -> str:
        """Replace a checksum with the name of the varying file that has it, if there is one.

        A plain mask would let a stale checksum through.
        """
        if not (algorithm := _ALGORITHMS.get(len(found[0]))):
            return found[0]
        if algorithm not in folder.checksums:
            names = {path: self._noise.spell(path) for path in sorted(folder.changed, reverse=True)}
            entries = ((name, folder.entry(path)) for path, name in names.items() if name in self.known.varying)
            files = ((name, entry.content) for name, entry in entries if entry and entry.is_file)
            folder.checksums[algorithm] = {digest(kept, algorithm): f"<checksum of {name}>" for name, kept in files}
        return folder.checksums[algorithm].get(found[0], found[0])

    def _models(self, declared: Declared) -> list[Item]:
        """Return the items that clean runs add to the declared series, as examples of whole members."""
        if not declared.values[Flag.SERIES]:
            return []
        members = {
            path: run for run in self.twos + self.ones for path in run.changed if declared.find(Flag.SERIES, path)
        }
        return [
            item for path, run in members.items() if run.stands_for(path) == path for item in self._items(run, path)
        ]

    def _learn_habits(self) -> None:
        """Learn which names are temporary, and how clean runs use each file."""
        known, runs = self.known, self.known.ones + self.known.twos

        def names(groups: Iterable[Iterable[str]]) -> set[str]:
            return {self._noise.spell(path) for group in groups for path in group}

        left = names(filter(each.entry, each.changed) for each in self.ones + self.twos)
        known.temporary = names(run.usage.gone for run in runs) - left
        one = self.ones[0]
        links = [entry.content for entry in map(one.entry, one.changed) if entry and entry.is_link]
        targets = {part for link in links for part in link.split("/")}
        known.habits = Habits(
            results=names([filter(one.entry, one.changed)]) | set(filter(self.before.entry, one.changed)),
            appended=names(run.usage.appended - run.usage.emptied for run in runs),
            read=names(run.usage.read for run in runs),
            linked=names([[path for path in one.changed if os.path.basename(path) in targets]]),
            redone=names(run.usage.changed for run in known.twos),
            old_lines=self._old_lines,
        )


def _lines_by_name(items: Sequence[Item]) -> defaultdict[str, Counter[str]]:
    """Return, for each item's name, a count of each of its lines."""
    return defaultdict(Counter, {item.name: Counter(item.lines) for item in items})


def _first_lines(entries: Sequence[Entry | None]) -> dict[str, None]:
    """Return the first lines of these files. They show where the job moves its data."""
    lines: dict[str, None] = {}
    for entry in [entry for entry in entries if entry and entry.is_file][:256]:
        with open(entry.content, errors="surrogateescape", newline="\n") as file:
            lines |= dict.fromkeys(file.read(_OLD_TEXT).splitlines(keepends=True))
    return lines
