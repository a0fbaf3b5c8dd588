"""The second stage: masks what differs between clean runs, and only in the place where it differs."""

import functools
import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from typing import NamedTuple

from retrylab.crashtest.compare.items import ANY, TIME, Item, Unit, by_name

_LONGEST_TEST = 4 * 3600
_EPOCH = re.compile(r"(?<![0-9])([12][0-9]{9})(?:[0-9]{3}){0,3}(?:\.[0-9]+)?(?![0-9])")
_LONGEST_PLAIN_TIME = 13
"""In digits. A file that holds a time in whole microseconds or nanoseconds is likely to use it as an id."""
_NUMBER, _HEX = re.compile(r"[0-9]+(?:\.[0-9]+)?(?:e-[0-9]+)?"), re.compile(r"\b[0-9a-f]{32,128}\b")
_WORD_GAPS, _NAME_GAPS = re.compile(r"""((?:[\s,;"'()\[\]{}<>|=@]|:(?![0-9]))+)"""), re.compile("([.-])")
_PATH = re.compile(r"(?<![\w./-])(?:[\w.-]*+/[\w.-]++|[\w-]*+\.[\w.-]++)(?:/[\w.-]++){0,50}")
Words = tuple[str, ...]


class Clock:
    """Masks a date with a time, or a Unix time, if it falls within the test. Any earlier time is data."""

    def __init__(self, began: float) -> None:
        """Build the patterns that find the dates and times of a test that `began` at this moment."""
        self._began = int(began)
        days = {clock(began + later)[:3] for clock in (time.gmtime, time.localtime) for later in (0, _LONGEST_TEST)}
        dates = "|".join(f"{year}[-/._]?{month:02}[-/._]?{day:02}" for year, month, day in sorted(days))
        seconds = r"(?:[-:._m]?([0-5][0-9])(?:[.,][0-9]+|[0-9]{3,9})?)?"
        self._stamp = re.compile(rf"(?<![0-9])(?:{dates})[-T _.]?([0-2][0-9])[-:._h]?([0-5][0-9]){seconds}")
        self.clue = re.compile(rf"{dates}|[0-9a-f]{{10}}")
        """A pattern for a quick first test. Text that it does not match holds no time and no checksum."""
        self._starts = self._began, self._began + time.localtime(began).tm_gmtoff

    def mask(self, text: str, *, keeps_ids: bool = False) -> str:
        """Replace each time in the text that falls within this test with a placeholder."""

        def mask_epoch(found: re.Match[str]) -> str:
            is_id = keeps_ids and found[0].isdigit() and len(found[0]) > _LONGEST_PLAIN_TIME
            return TIME if 0 <= int(found[1]) - self._began < _LONGEST_TEST and not is_id else found[0]

        return _EPOCH.sub(mask_epoch, self._stamp.sub(self._mask_stamp, text))

    def _mask_stamp(self, found: re.Match[str]) -> str:
        """Return the placeholder if a matched time of day falls within this test, or else the text unchanged."""
        second = int(found[1]) * 3600 + int(found[2]) * 60 + int(found[3] or 59)
        return TIME if any((second - start) % 86_400 < _LONGEST_TEST for start in self._starts) else found[0]


class _Pattern(NamedTuple):
    """A mask for one word that varies: the regex that matches the word, and the spelling that replaces it."""

    spelling: str
    regex: str
    is_random: bool
    """Whether it may be a key, an id, a port or a date to come, and so is more than a PID or a duration."""


def _pattern(one: str, other: str, pids: Container[str]) -> _Pattern:
    """Return the narrowest pattern for a word that was `one` in a clean run, and `other` in another."""
    shared, length = os.path.commonprefix([one, other]), len(one) if len(one) == len(other) else 0  # noqa: RUF071
    if _NUMBER.split(one) == _NUMBER.split(other):
        regex = _NUMBER.pattern.join(map(re.escape, _NUMBER.split(one)))
        if one.isdigit() and length > 3:  # It may be a hexadecimal word that has only digits by chance.
            regex += f"|[0-9a-f]{{{length}}}"
        numbers = {each.partition(".")[0] for each in set(_NUMBER.findall(one)) ^ set(_NUMBER.findall(other))}
        return _Pattern(_NUMBER.sub(ANY, one), regex, any(len(each) > 3 and each not in pids for each in numbers))
    start = found[0] if (found := re.match("[A-Za-z]{2,}_|.{3}", shared)) else ""
    rest = f".{{{length - len(start)}}}" if length else f".{{{max(1, min(len(one), len(other)) - len(start) - 3)},}}"
    return _Pattern(start + ANY, re.escape(start) + rest, len(one) >= 6)


class Templates:
    """The texts that differ between clean runs. A word that differs is masked only among the same other words."""

    def __init__(self, gaps: re.Pattern[str], pids: Container[str]) -> None:
        self._gaps, self._pids = gaps, pids
        self._known: dict[int, dict[tuple[int, ...], dict[Words, list[tuple[_Pattern, ...]]]]] = {}
        """By the number of words, then by the places that vary, and then by the words that do not."""

    def learn(self, first: Sequence[str], second: Sequence[str]) -> None:
        """Learn which words vary, by pairing the texts of one clean run with those of another."""
        ours, theirs = self._by_skeleton(first, second), self._by_skeleton(second, first)
        for skeleton in ours.keys() & theirs.keys():
            for pair in zip(sorted(ours[skeleton]), sorted(theirs[skeleton]), strict=False):
                self._add(*pair)
        # A word that varies over a small range may also stand elsewhere in the other text. Pair those texts by order.
        masked = [{self.mask(text)[0]: self._split(text) for text in texts} for texts in (first, second)]
        left, right = ([words for text, words in a.items() if text not in b] for a, b in (masked, masked[::-1]))
        if len(left) != len(right):
            return
        for one, other in zip(left, right, strict=True):
            if one[1::2] == other[1::2]:
                self._add(one, other)

    def mask(self, text: str) -> tuple[str, list[str]]:
        """Return the text with its noise masked, and the random values among that noise."""
        words = self._split(text) if self._known else ()
        for places, skeletons in self._known.get(len(words), {}).items():
            for patterns in skeletons.get(_replaced(words, places, [""] * len(places)), ()):
                pairs = [(pattern, words[place]) for pattern, place in zip(patterns, places, strict=True)]
                if all(re.fullmatch(pattern.regex, word) for pattern, word in pairs):
                    masked = _replaced(words, places, [pattern.spelling for pattern in patterns])
                    return "".join(masked), [word for pattern, word in pairs if pattern.is_random]
        return text, []

    def _split(self, text: str) -> Words:
        """Split a text into words, at the gaps that these templates use."""
        return tuple(self._gaps.split(text))

    def _by_skeleton(self, texts: Sequence[str], others: Sequence[str]) -> dict[Words, list[Words]]:
        """Group the texts that `others` lacks by their skeleton, which blanks each word that `others` never has."""
        known, groups = {word for text in others for word in self._split(text)}, defaultdict(list)
        for words in map(self._split, set(texts) - set(others)):
            skeleton = tuple(word if place % 2 or word in known else "\0" for place, word in enumerate(words))
            groups[skeleton].append(words)
        return groups

    def _add(self, one: Words, other: Words) -> None:
        """Add a template that masks the words in which two texts differ."""
        places = tuple(place for place in range(0, len(one), 2) if one[place] != other[place])
        if not places or not all(one[place] and other[place] for place in places):
            return
        # The widest masks come first, so that two texts which fit one mask are spelt alike.
        if places not in (groups := self._known.get(len(one), {})):
            self._known[len(one)] = dict(sorted((groups | {places: {}}).items(), key=lambda each: -len(each[0])))
        choices = self._known[len(one)][places].setdefault(_replaced(one, places, [""] * len(places)), [])
        if (patterns := tuple(_pattern(one[place], other[place], self._pids) for place in places)) not in choices:
            choices.append(patterns)
            choices.sort(key=lambda each: [(len(pattern.spelling), not pattern.is_random) for pattern in each])


def _replaced(words: Words, places: Iterable[int], new: Iterable[str]) -> Words:
    """Return the words, with those at `places` replaced by the `new` ones."""
    changed = list(words)
    for place, word in zip(places, new, strict=True):
        changed[place] = word
    return tuple(changed)


class Noise:
    """What clean runs have shown to vary, in names and in content."""

    def __init__(self, began: float, old_paths: Iterable[str]) -> None:
        self._clock, self._fixed = Clock(began), {"", ".", "/", *old_paths}
        self.pids: set[str] = set()
        """The ids of the clean runs' processes and threads."""
        self._names: dict[str, Templates] = defaultdict(functools.partial(Templates, _NAME_GAPS, self.pids))
        self._words: dict[str, Templates] = defaultdict(functools.partial(Templates, _WORD_GAPS, self.pids))
        self._spelt: dict[str, str] = {}
        self._unordered: set[str] = set()
        self.masked: set[str] = set()
        """The names of the files in which something differs between clean runs, and is masked."""

    def spell(self, path: str) -> str:
        """Return a path with its varying parts masked. This is its name, which is the same in every run."""
        if path not in self._fixed and path not in self._spelt:
            folder, last = self.spell(os.path.dirname(path)), self._clock.mask(os.path.basename(path))
            self._spelt[path] = os.path.join(folder, self._names[folder].mask(last)[0])
        return path if path in self._fixed else self._spelt[path]

    def scrub(self, message: str) -> str:
        """Mask the times and the varying names in a program's message."""
        return _PATH.sub(lambda found: self.spell(found[0]), self._clock.mask(message))

    def learn_names(self, first: Collection[str], second: Collection[str]) -> None:
        """Learn which parts of names vary, from the paths that each of two clean runs changed."""
        self._fixed.update(path for path in set(first) & set(second) if self.spell(path) == path)
        for depth in sorted({path.count("/") for path in first}):
            folders: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
            for side, paths in enumerate([first, second]):
                for folder, last in (os.path.split(path) for path in sorted(paths) if path.count("/") == depth):
                    folders[self.spell(folder)][side].append(self._clock.mask(last))
            for folder, names in folders.items():
                self._names[folder].learn(*names)
            self._spelt.clear()

    def learn_content(self, first: Sequence[Item], second: Sequence[Item]) -> None:
        """Learn which words vary in each file, from what two clean runs left.

        The items have their names, and have been through `mask_known`.
        """
        ours, theirs = by_name(first), by_name(second)
        for name in ours.keys() & theirs.keys():
            pair = ours[name], theirs[name]
            one, other = ([line for item in items for line in item.lines] for items in pair)
            if any(TIME in line for line in one):
                self.masked.add(name)
            sizes = {tuple(sorted(item.size for item in items)) for items in pair}
            if one != other and not (pair[0][0].unit is Unit.BLOCK and len(sizes) > 1):
                self._words[name].learn(one, other)
                self.masked.add(name)
                orders = [sorted(self.mask_learnt(item, ()).lines for item in items) for items in pair]
                if orders[0] != orders[1] and sorted(map(sorted, orders[0])) == sorted(map(sorted, orders[1])):
                    self._unordered.add(name)

    def mask_known(self, item: Item, old: Container[str], name_checksum: Callable[[re.Match[str]], str]) -> Item:
        """Return the item with its masked name, and with times and checksums masked in its lines.

        Those need no learning. An `old` line is never masked, or a stale value would pass for a fresh one.
        """
        lines = item.lines
        if item.unit is not Unit.BLOCK and self._clock.clue.search("".join(lines)):
            mask_times = functools.partial(self._clock.mask, keeps_ids=not item.target)
            lines = tuple(line if line in old else _HEX.sub(name_checksum, mask_times(line)) for line in lines)
        return item._replace(name=self.spell(item.path), lines=lines)

    def mask_learnt(self, item: Item, old: Container[str]) -> Item:
        """Return the item with the words masked that vary between clean runs. Unordered lines are sorted."""
        lines, randoms = list(item.lines), []
        if item.name in self._words:
            for place, line in enumerate(lines):
                if line not in old:
                    lines[place], values = self._words[item.name].mask(line)
                    randoms += [(value, lines[place]) for value in values if not item.target]
        is_unordered = item.unit is Unit.ROW or item.name in self._unordered
        return item._replace(lines=tuple(sorted(lines) if is_unordered else lines), randoms=tuple(randoms))
