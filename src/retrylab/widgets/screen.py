"""The one widget: it sends a view to the browser, and takes actions from it."""

import functools
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import traitlets

Data = dict[str, Any]
STATIC = Path(__file__).parent / "static"
VIEW = "application/vnd.jupyter.widget-view+json"
_IMPORT = re.compile(r'^import .* from "\./(\w+)\.js";$', re.MULTILINE)


@functools.cache
def modules_of(entry: str) -> dict[str, str]:
    """Return the source of a module and of all that it imports, each after its own imports."""
    source = (STATIC / f"{entry}.js").read_text(encoding="utf-8")
    modules: dict[str, str] = {}
    for name in _IMPORT.findall(source):
        modules |= modules_of(name)
    return modules | {entry: source}


def style_sheet() -> str:
    """Return all of the widget's CSS files, joined into one text."""
    return "".join(path.read_text(encoding="utf-8") for path in sorted(STATIC.glob("*.css")))


class Screen(anywidget.AnyWidget):  # type: ignore[misc,unused-ignore]
    """A widget that draws a view with a browser module, and passes the learner's actions back to Python."""

    _esm = (STATIC / "in_a_notebook.js").read_text(encoding="utf-8")
    _css = style_sheet()
    modules: Any = traitlets.List().tag(sync=True)
    view: Any = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        entry: str,
        view: Callable[[], Data],
        act: Callable[[Data, Callable[[int], object]], Data | None],
        *,
        afterwards: Callable[[], None] = lambda: None,
    ) -> None:
        """Make a widget in which the module `entry` draws `view()`. `afterwards` is called after each answer.

        `act` returns None if it may have changed the view, and otherwise its reply.
        """
        super().__init__(modules=[list(each) for each in modules_of(entry).items()], view=view())
        self._make_view, self._act, self._afterwards = view, act, afterwards
        self._acting = threading.local()
        self.on_msg(self._hear)

    def refresh(self) -> None:
        """Show a change that was made in Python."""
        if not getattr(self._acting, "now", False):
            self.view = self._make_view()

    def bundle(self, still: Data) -> Data:
        """Return the widget for a notebook, with a `still` version for wherever widgets do not run."""
        return still | {VIEW: {"version_major": 2, "version_minor": 1, "model_id": self.model_id}}

    def _hear(self, widget: object, action: Data, buffers: object) -> None:
        """Carry out an action from the browser, and answer it.

        Every action gets an answer, even after an error, because the browser waits for it.
        """
        problem, reply, self._acting.now = "", None, True
        try:
            # An empty action only says that the learner has come to this widget.
            if action and not (reply := self._act(action, lambda count: self.send({"progress": count}))):
                self.view = self._make_view()
        except KeyboardInterrupt:
            problem = "That was interrupted."
        except Exception as error:
            problem = f"That did not work: {error}"
        finally:
            self._acting.now = False
        self.send({"reply": reply, "problem": problem})
        self._afterwards()
