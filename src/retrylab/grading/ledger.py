"""What a grades folder remembers from one run to the next, and its stored form."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from retrylab.grading.cells import Cell
from retrylab.grading.intake.handins import Flaw, HandIn, Unused, Work
from retrylab.grading.intake.history import History
from retrylab.grading.intake.moodle import Worksheet
from retrylab.grading.intake.roster import Enrolment, Roster
from retrylab.grading.intake.submitters import Site, Submitter
from retrylab.grading.marks import Mark

FORMAT = 2


@dataclass(frozen=True)
class LastGrade:
    """A student's grade after the last run."""

    score: float | None
    """The score, or None if it was not final."""
    best: float | None = None
    """The most that their work has earned for this assignment, without overrides."""


@dataclass
class Ledger:
    """What a grades folder remembers between runs: its settings, the hand-ins and the last grades."""

    notebooks: list[str] = field(default_factory=list)
    is_named: bool = False
    """Whether the instructor named the notebooks. Otherwise each run works them out again."""
    declined: list[str] = field(default_factory=list)
    """The names of packs that the hand-ins ask for, and that the instructor grades without."""
    owners: dict[str, str] = field(default_factory=dict)
    """The files that the instructor has moved or withdrawn."""
    exported: list[str] = field(default_factory=list)
    """The participants who have had a row in moodle.csv since the worksheet was given."""
    reveal: bool = False
    packs: list[str] = field(default_factory=list)
    """The paths of the packs that it is graded with."""
    title: str | None = None
    out_of: float | None = None
    timeout: float = 30
    encoding: str | None = None
    roster: Roster | None = None
    history: History = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)
    """What was ignored in each input."""
    standings: dict[str, LastGrade] = field(default_factory=dict)

    def stored(self) -> dict[str, Any]:
        """Return the ledger as plain data for JSON."""
        rest = asdict(replace(self, history={}))
        return rest | {"history": [{"from": asdict(who), **asdict(work)} for who, work in self.history.items()]}

    @classmethod
    def of_stored(cls, stored: dict[str, Any]) -> "Ledger":
        """Rebuild a ledger from its stored data, in either format."""
        plain = {key: stored[key] for key in ("notebooks", "packs", "title", "out_of", "timeout", "encoding", "notes")}
        if stored["format"] == 1:  # Its notebooks have been graded, so they stand. Any row may have been imported.
            exported = [row["participant"] for row in stored["roster"]["rows"]] if stored["roster"] else []
            plain |= {"is_named": bool(stored["notebooks"]), "exported": exported}
        else:
            plain |= {key: stored[key] for key in ("is_named", "declined", "owners", "exported", "reveal")}
        return cls(
            **plain,
            roster=stored["roster"] and _roster(stored["roster"]),
            history={_submitter(each["from"]): _work(each) for each in stored["history"]},
            standings={name: LastGrade(**each) for name, each in stored["standings"].items()},
        )


def _submitter(stored: dict[str, Any]) -> Submitter:
    """Make a `Submitter` from its stored JSON."""
    return Submitter(**stored | {"site": Site(stored["site"])})


def _roster(stored: dict[str, Any]) -> Roster:
    """Make a `Roster` from its stored JSON."""
    sheet = stored["worksheet"] and Worksheet(**stored["worksheet"])
    return Roster([Enrolment(**row) for row in stored["rows"]], stored["notes"], sheet, stored["points"])


def _work(stored: dict[str, Any]) -> Work:
    """Make a submitter's `Work` from its stored JSON."""
    unused = [Unused(**each | {"flaw": Flaw(each["flaw"])}) for each in stored["unused"]]
    return Work(list(map(_hand_in, stored["hand_ins"])), unused)


def _hand_in(stored: dict[str, Any]) -> HandIn:
    """Make a `HandIn` from its stored JSON."""
    marks = stored["marks"] and {name: Mark.of_stored(mark) for name, mark in stored["marks"].items()}
    return replace(HandIn(**stored), cells=tuple(Cell(**cell) for cell in stored["cells"]), marks=marks)
