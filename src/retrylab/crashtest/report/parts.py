"""The parts of a result: findings, questions, and the trials of each fault."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from retrylab.crashtest.changes import Look
from retrylab.crashtest.declarations import Declaration
from retrylab.crashtest.options import Fault
from retrylab.crashtest.outcomes import Versions
from retrylab.crashtest.report.advice import Advice

_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_LONGEST_ERROR, _LONGEST_EXCERPT = 60, 80
_NOT_REPAIRED = "is not repaired by a rerun", "are not repaired by a rerun"
_ENDS_BADLY = "ends badly", "end badly"
_TRIALS = {
    Fault.KILL: ("kill", "kills", _NOT_REPAIRED),
    Fault.RACE: ("race", "races", _ENDS_BADLY),
    Fault.FULL_DISK: ("trial", "trials", _ENDS_BADLY),
    Fault.NETWORK: ("trial", "trials", _ENDS_BADLY),
    Fault.CHILD: ("death of a child", "deaths of a child", _ENDS_BADLY),
    Fault.POWER: ("power cut", "power cuts", _NOT_REPAIRED),
}


def printable(text: str) -> str:
    """Escape control characters, so that a file's name or a program's output cannot drive the terminal.

    A byte that is not text is shown as that byte.
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1].replace("udc", "x"), text)


@dataclass(frozen=True)
class Finding:
    """One cause of damage, shown at the first point at which it does harm."""

    fault: Fault
    file: str | None
    line: int | None
    program: str
    damage: str
    when: str
    path: str | None
    """The damaged file."""
    detail: tuple[str, ...]
    places: tuple[tuple[str, int], ...]
    """Each place at which a fault leads to this damage, with its number of trials."""
    versions: Versions | None = None
    output: str = ""
    """All that the failing run or check printed."""
    look: Look | None = None
    lessons: tuple[Advice, ...] = ()

    @property
    def points(self) -> int:
        """How many trials it spoilt."""
        return sum(count for _, count in self.places)

    @property
    def advice(self) -> str:
        """The finding's advice as text, with each piece followed by a line that names its lesson."""
        return "\n".join(map(str, self.lessons))

    @property
    def labelled_versions(self) -> list[tuple[str, str]]:
        """Each version of the damaged file, with a label that says when the file held it."""
        last = {Fault.AGAIN: "after a second run", Fault.RACE: "after the race"}.get(self.fault, "in the end")
        return list(zip(["before the job", "after a clean run", last], self.versions or (), strict=False))

    @property
    def decision(self) -> str:
        """The sentence that introduces the lines of `look`."""
        if not (look := self.look):
            return ""
        if not look.lines:
            return f"In the rerun, {look.program} looks at {look.path}, which the first run had changed."
        return (
            f"The rerun looks at {look.path} here{', and exits before its work is done' if look.leaves_early else ''}:"
        )

    @property
    def misleading_lines(self) -> list[str]:
        """The lines at which the rerun looked at what the dead run had left, formatted for display."""
        lines = self.look.lines if self.look else ()
        indent = min((len(line.text) - len(line.text.lstrip()) for line in lines if line.text), default=0)
        return [f"{line.file}:{line.number}   {line.text[indent:]}".rstrip() for line in lines]

    @property
    def extent(self) -> str:
        """A sentence that says how many trials have this cause and where, so that they can be found in the chart."""
        if self.points == 1:
            return ""
        places = [f"{count} at {place}" for place, count in self.places]
        rest = sum(count for _, count in self.places[4:])
        listed = ", ".join(places[:4])
        if rest:
            listed += f", and {rest} elsewhere"
        return f"{self.points} bad trials have this cause" + (f": {listed}." if places[1:] else ", all at that place.")

    def __str__(self) -> str:
        """Return the whole finding as text."""
        return self.text_after([])

    def text_after(self, earlier: Sequence["Finding"]) -> str:
        """Return its text, without what these earlier findings have said already."""
        if self.line and any(
            (each.file, each.line, each.path) == (self.file, self.line, self.path) for each in earlier
        ):
            shown = []
        else:
            shown = [f"{label + ':':<20}{_one_line(text)}" for label, text in self.labelled_versions]
            shown += _last_lines(self.output) or self.detail
        lines = [self.when, self.damage, *(f"  {line}" for line in shown)]
        if self.misleading_lines and any(each.misleading_lines == self.misleading_lines for each in earlier):
            lines.append(f"As above, the rerun is misled at {self.misleading_lines[0]}")
        else:
            lines += [self.decision, *(f"  {line}" for line in self.misleading_lines)]
        given = {advice for each in earlier for advice in each.lessons}
        lines += [self.extent, *(advice.text if advice in given else str(advice) for advice in self.lessons)]
        return printable("\n".join(filter(None, lines)))


def _last_lines(output: str) -> list[str]:
    """Return the lines of some output. If there are too many, a note replaces the earlier ones."""
    lines = output.strip("\n").splitlines()
    hidden = len(lines) - _LONGEST_ERROR
    return [f"(--report and --json have {hidden} earlier lines)", *lines[hidden:]] if hidden > 0 else lines


def _one_line(excerpt: str) -> str:
    """Return an excerpt on one line, cut short if it is long."""
    line = excerpt.replace("\n", " ⏎ ")
    return line if len(line) <= _LONGEST_EXCERPT else line[: _LONGEST_EXCERPT - 1] + "…"


class Question(NamedTuple):
    """Something that only the user can know. Until it is answered, the verdict cannot be safe."""

    text: str
    answer: tuple[Declaration, ...]
    """What to declare if the answer is yes. It is empty if only a check can settle it."""
    evidence: str
    """What was seen, and is damage if the answer is no."""


class Mark(NamedTuple):
    """One trial, as a square in the chart shows it."""

    place: str
    harm: str | None
    finding: int | None = None
    """The number of the finding that it belongs to, counting from 1."""
    is_asked: bool = False
    """Whether it ends well only if the answer to a question is yes."""


@dataclass(frozen=True)
class Sweep:
    """The trials of one fault."""

    fault: Fault
    marks: tuple[Mark, ...]
    unreached: int = 0
    has_invariant: bool = False
    """Whether the test has an invariant. If so, a trial can be bad even though a rerun would repair it."""

    @property
    def bad(self) -> int:
        """The number of trials that ended badly."""
        return sum(mark.harm is not None for mark in self.marks)

    @property
    def rows(self) -> dict[str, list[Mark]]:
        """The marks by their place."""
        rows: dict[str, list[Mark]] = {}
        for mark in self.marks:
            rows.setdefault(mark.place, []).append(mark)
        return rows

    @property
    def summary(self) -> str:
        """A phrase that says how many trials were made, and how many ended badly."""
        if self.fault is Fault.AGAIN:
            return ""
        one, many, harm = _TRIALS[self.fault]
        harm = _ENDS_BADLY if self.has_invariant else harm
        tried = f"{len(self.marks)} {one if len(self.marks) == 1 else many}"
        missed = f", and {self.unreached} more at changes that did not recur" if self.unreached else ""
        if self.bad:
            return f"{self.bad} of {tried} {harm[1] if self.bad > 1 else harm[0]}"
        if self.marks or missed:
            return f"{tried} {'made' if one == 'trial' else 'tried'}{missed}"
        nothing = {Fault.NETWORK: "it makes no HTTP request", Fault.CHILD: "it starts no other program"}
        return nothing.get(self.fault, "it makes no such change")
