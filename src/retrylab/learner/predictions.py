"""`predict`: a question that the learner answers before they run the cell that settles it."""

import string
import textwrap
from collections.abc import Callable

from retrylab.checks.verdict import WIDTH
from retrylab.errors import UsageError
from retrylab.games.scenes.copies import Data
from retrylab.games.shown import Shown
from retrylab.learner.markup import fold, prose
from retrylab.learner.practice_log import practice_so_far, remember
from retrylab.lessons.predictions import Choice, Prediction, find


class Question(Shown):
    """A prediction that a learner can answer. Only the first answer is remembered."""

    module = "prediction"

    def __init__(self, prediction: Prediction) -> None:
        """Give each choice a letter, and load any choice that the learner made before."""
        self.prediction = prediction
        self.choices: dict[str, Choice] = dict(zip(string.ascii_lowercase, prediction.choices, strict=False))
        earlier = practice_so_far().predictions.get(prediction.id)
        self.chosen = next((letter for letter, choice in self.choices.items() if choice.text == earlier), None)
        self._notice = ""

    def choose(self, letter: str) -> str:
        """Answer with "a", "b", "c" or "d", and return the reply to that choice."""
        if not isinstance(letter, str) or letter not in self.choices:
            raise UsageError(f"Choose one of {list(self.choices)}, not {letter!r}.")
        choice = self.choices[letter]
        if self.chosen is None:
            self.chosen = letter
            self._notice = remember(lambda record: record.predictions.update({self.prediction.id: choice.text}))
            self._refresh()
        return f"{'Right' if choice.is_right else 'Not quite'}. {choice.reply}"

    def view(self) -> Data:
        """Return the question, its choices and the chosen letter, as plain data for the browser."""
        choices = [vars(choice) | {"letter": letter} for letter, choice in self.choices.items()]
        return {"question": self.prediction.question, "choices": choices, "chosen": self.chosen, "notice": self._notice}

    def act(self, action: Data, on_progress: Callable[[int], object]) -> None:
        """Record the choice that the learner clicked."""
        self.choose(action["letter"])

    def still(self) -> Data:
        """Return the question as text and as HTML with a folded answer, for viewers that have no widgets."""
        choices = "".join(f"<li>{prose(choice.text)}</li>" for choice in self.choices.values())
        replies = "".join(
            f"<p><b>({letter}) is {'right' if choice.is_right else 'not right'}.</b> {prose(choice.reply)}</p>"
            for letter, choice in sorted(self.choices.items(), key=lambda each: not each[1].is_right)
        )
        question = f'<p><b>Predict.</b> {prose(self.prediction.question)}</p><ol type="a">{choices}</ol>'
        return {"text/plain": repr(self), "text/html": question + fold("Answer", replies)}

    def __repr__(self) -> str:
        """Return the question and its choices, as plain text."""
        lines = [f"Predict. {self.prediction.question}"]
        lines += [f"({letter}) {choice.text}" for letter, choice in self.choices.items()]
        return "\n".join(textwrap.fill(line, WIDTH) for line in lines)


def predict(prediction_id: str) -> Question:
    """Return one of the lessons' predictions. A notebook shows it with a button for each choice."""
    __tracebackhide__ = True
    return Question(find(prediction_id))
