"""Which exercises a learner has solved, and how many hints they have seen."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from retrylab.storage import Record, locked


@dataclass
class Progress:
    solved: set[str] = field(default_factory=set)
    hints: dict[str, int] = field(default_factory=dict)
    credit: dict[str, int] = field(default_factory=dict)
    """The best score so far, for exercises that give partial credit."""

    def earn(self, exercise_id: str, score: int) -> None:
        """Record a score, if it is the best so far for this exercise."""
        self.credit[exercise_id] = max(score, self.credit.get(exercise_id, 0))


def _is_valid(content: dict[str, Any]) -> bool:
    """Return whether parsed JSON has the shape of `progress.json`."""
    solved, hints, credit = content.get("solved"), content.get("hints"), content.get("credit", {})
    return (
        isinstance(solved, list)
        and all(isinstance(name, str) for name in solved)
        and isinstance(hints, dict)
        and isinstance(credit, dict)
        and all(isinstance(count, int) and count >= 0 for count in [*hints.values(), *credit.values()])
    )


def _record(state: Path) -> Record:
    """Return the `Record` for `progress.json` in this state folder."""
    return Record(state / "progress.json", 1, _is_valid)


def _progress(content: dict[str, Any]) -> Progress:
    """Turn the content of `progress.json` into a `Progress`."""
    return Progress(set(content.get("solved", ())), dict(content.get("hints", {})), dict(content.get("credit", {})))


def read(state: Path) -> Progress:
    """Return the learner's solved exercises and hints, from this state folder."""
    return _progress(_record(state).peek())


@contextmanager
def editing(state: Path) -> Iterator[Progress]:
    """Yield the progress kept in the folder `state`. Changes to it are saved on leaving the block."""
    record = _record(state)
    with locked(state):
        before = record.read() or {"solved": [], "hints": {}}
        progress = _progress(before)
        yield progress
        after = before | {"solved": sorted(progress.solved), "hints": progress.hints}
        if progress.credit:
            after["credit"] = progress.credit
        if after != before:
            record.write(after)
