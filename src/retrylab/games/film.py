"""A recorded failure, which can be stepped through forwards and back."""

from collections.abc import Callable
from dataclasses import dataclass

from retrylab.games.scenes.copies import Data
from retrylab.games.shown import Shown


@dataclass(repr=False, eq=False)
class Film(Shown):
    """The scenes of one failed trial, which the learner can step through."""

    title: str
    finding: str
    """What the verdict said about the failure."""
    scenes: list[Data]

    @property
    def steps(self) -> list[str]:
        """What happened, with a sentence or two for each step."""
        return [" ".join([scene["event"], *scene["changes"]]) for scene in self.scenes]

    def view(self) -> Data:
        """Return the film's title, finding and scenes, as plain data for the browser."""
        return {"film": {"title": self.title, "finding": self.finding, "scenes": self.scenes}}

    def act(self, action: Data, on_progress: Callable[[int], object]) -> None:
        """Do nothing, because the browser has every scene and moves between them by itself."""

    def __repr__(self) -> str:
        """Return the title, the numbered steps and the finding, as plain text."""
        steps = "\n".join(f"{number}. {step}" for number, step in enumerate(self.steps, 1))
        return f"{self.title}\n\n{steps}\n\n{self.finding}"
