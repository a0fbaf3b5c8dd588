"""Something that a notebook shows with a browser module, and anything else shows as text."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from retrylab.games.scenes.copies import Data

if TYPE_CHECKING:
    from retrylab.widgets.screen import Screen


class Shown(ABC):
    """The base class of everything that is shown as a widget in a notebook, and as text elsewhere."""

    module = "game"
    """The file in `widgets/static/` that draws it."""
    how_to_start = "(For the buttons, click this cell's code in JupyterLab and press Shift+Enter.)"
    """The line that is put above the text, where a notebook cannot show the widget."""
    _screen: "Screen | None" = None

    @abstractmethod
    def view(self) -> Data:
        """Return all that a screen needs, as plain data."""

    @abstractmethod
    def act(self, action: Data, on_progress: Callable[[int], object]) -> None:
        """Do what a screen asks for."""

    def prepare_for_a_click(self) -> None:  # noqa: B027
        """Start work that will make the next action faster. By default, do nothing."""

    def still(self) -> Data:
        """Return what a notebook shows where widgets do not run, by MIME type."""
        return {"text/plain": f"{self.how_to_start}\n\n{self!r}".strip()}

    def _refresh(self) -> None:
        """Draw the widget again, if it is being shown."""
        if self._screen:
            self._screen.refresh()

    def _repr_mimebundle_(self, **options: Any) -> tuple[Data, Data]:
        """Return the widget for a notebook to show, with a still version for viewers that have no widgets."""
        if self._screen is None:
            from retrylab.widgets.screen import Screen  # It loads ipywidgets, which a script does not need.

            self._screen = Screen(self.module, self.view, self.act, afterwards=self.prepare_for_a_click)
        return self._screen.bundle(self.still()), {}
