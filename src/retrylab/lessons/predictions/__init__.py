"""The questions that `predict` asks. Each lesson has a TOML file of them in this folder."""

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path

from retrylab.errors import UsageError, unknown


@dataclass(frozen=True)
class Choice:
    text: str
    reply: str
    """For a wrong choice, what is wrong with the belief behind it. For the right one, why it is right."""
    is_right: bool = False


@dataclass(frozen=True)
class Prediction:
    id: str
    question: str
    choices: tuple[Choice, ...]


@functools.cache
def all_predictions() -> dict[str, Prediction]:
    """Return every lesson's predictions, by id."""
    files = [tomllib.loads(path.read_text(encoding="utf-8")) for path in sorted(Path(__file__).parent.glob("*.toml"))]
    return {
        name: Prediction(name, entry["question"], tuple(Choice(**choice) for choice in entry["choices"]))
        for file in files
        for name, entry in file.items()
    }


def find(prediction_id: str) -> Prediction:
    """Return the prediction with this id, or raise `UsageError`."""
    if not isinstance(prediction_id, str):
        raise UsageError(
            f'Give the name of the prediction in quotes, as in predict("five_runs"), not {prediction_id!r}.'
        )
    if prediction_id not in all_predictions():
        raise unknown("prediction", prediction_id, all_predictions())
    return all_predictions()[prediction_id]
