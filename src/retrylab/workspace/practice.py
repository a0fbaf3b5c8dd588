"""What a learner has done inside the lessons. None of it earns points."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from retrylab.storage import Record, locked


@dataclass
class Practice:
    won: dict[str, int] = field(default_factory=dict)
    """The fewest moves in which each puzzle has been won."""
    drafts: dict[str, str] = field(default_factory=dict)
    """The code that was last typed into each puzzle."""
    repairs: dict[str, str] = field(default_factory=dict)
    """For each puzzle, the last code that no moves could break."""
    predictions: dict[str, str] = field(default_factory=dict)
    """The text of the first choice that was made in each prediction."""
    steps: dict[str, bool] = field(default_factory=dict)
    """True for each step that has passed its check."""

    def note_win(self, puzzle_id: str, moves: int) -> None:
        """Record that a puzzle was won, and keep the fewest moves that it has taken."""
        self.won[puzzle_id] = min(moves, self.won.get(puzzle_id, moves))


_KINDS = {"won": int, "drafts": str, "repairs": str, "predictions": str, "steps": bool}


def _is_valid(content: dict[str, Any]) -> bool:
    """Return whether parsed JSON has the shape of `practice.json`."""
    return all(
        isinstance(part := content.get(name, {}), dict) and all(type(value) is kind for value in part.values())
        for name, kind in _KINDS.items()
    )


def _record(state: Path) -> Record:
    """Return the `Record` for `practice.json` in this state folder."""
    return Record(state / "practice.json", 1, _is_valid)


def _practice(content: dict[str, Any]) -> Practice:
    """Turn the content of `practice.json` into a `Practice`."""
    return Practice(**{name: dict(content.get(name, {})) for name in _KINDS})


def read(state: Path) -> Practice:
    """Return what the learner has done inside the lessons, from this state folder."""
    return _practice(_record(state).peek())


@contextmanager
def editing(state: Path) -> Iterator[Practice]:
    """Yield the practice that is kept in the folder `state`. Changes to it are saved on leaving the block."""
    record = _record(state)
    with locked(state):
        before = record.read()
        yield (practice := _practice(before))
        if practice != _practice(before):
            record.write(before | asdict(practice))
