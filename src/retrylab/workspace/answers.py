"""A copy of every answer that earned points, taken at that moment. The notebook may never get saved."""

import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from retrylab.storage import Record, locked


@dataclass(frozen=True)
class Answer:
    statements: list[str]
    """The answer and what it uses, in the order in which they ran. A script is one `%%writefile` statement."""
    modules: dict[str, str] = field(default_factory=dict)
    """The text of the learner's own modules that it imports, by file name."""
    score: int = field(default=0, compare=False)
    at: float = field(default_factory=time.time, compare=False)


def _answers(content: dict[str, Any]) -> dict[str, list[Answer]]:
    """Turn the content of `answers.json` into a list of answers for each exercise."""
    return {
        name: [
            Answer([*map(str, each["statements"])], dict(each["modules"]), int(each["score"]), float(each["at"]))
            for each in versions
        ]
        for name, versions in content.get("answers", {}).items()
        if versions
    }


def _is_valid(content: dict[str, Any]) -> bool:
    """Return whether parsed JSON has the shape of `answers.json`."""
    try:
        _answers(content)
    except (LookupError, TypeError, ValueError, AttributeError):
        return False
    return "answers" in content


def _record(state: Path) -> Record:
    """Return the `Record` for `answers.json` in this state folder."""
    return Record(state / "answers.json", 1, _is_valid)


def read(state: Path) -> dict[str, list[Answer]]:
    """Return each exercise's different answers, with the latest last."""
    return _answers(_record(state).peek())


def keep(state: Path, exercise_id: str, answer: Answer) -> None:
    """Save an answer as the exercise's latest, and drop any earlier copy of the same answer."""
    with locked(state):
        content = _record(state).read()
        versions = [*(each for each in _answers(content).get(exercise_id, []) if each != answer), answer]
        _record(state).write(
            content | {"answers": content.get("answers", {}) | {exercise_id: [*map(asdict, versions)]}}
        )
