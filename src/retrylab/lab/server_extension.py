"""What the course adds to JupyterLab's server: its routes, a note of the learner's place, and a terminal's PATH."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

from jupyter_server.serverapp import ServerApp

from retrylab.lab.routes import routes
from retrylab.lab.servers import identity
from retrylab.workspace import Workspace, notebooks, place

_WIDGET = "application/vnd.jupyter.widget-view+json"
_LOGIN_SHELL = ["/bin/sh", "-l", "-c", 'PATH=$0:$PATH; exec "${SHELL:-/bin/sh}"', str(Path(sys.executable).parent)]


def _drop_live_widgets(model: dict[str, Any], **_: Any) -> None:
    """Remove widgets from a notebook's outputs before it is saved.

    A saved widget is dead when it is opened again, and its error would hide the figure that stands in for it.
    """
    if model.get("type") != "notebook" or "widgets" in model["content"].get("metadata", {}):
        return
    for cell in model["content"]["cells"]:
        for output in cell.get("outputs", []):
            if output.get("data", {}).keys() >= {_WIDGET, "text/plain"}:
                del output["data"][_WIDGET]


def _note_place(workspace: Workspace, model: dict[str, Any], path: str, **_: Any) -> None:
    """Record the cell that the learner last ran or changed, before a notebook is saved."""
    file = workspace.root / path
    if model.get("type") != "notebook" or path.startswith("solutions/") or not file.is_file():
        return
    before = notebooks.decode(file.read_bytes())
    if before and (cell := place.worked_on(before, model["content"])) is not None:
        place.note(workspace.state, place.Place(path, cell))


def _link_jupyter_server_extension(server: ServerApp) -> None:
    """Keep `retrylab` on a terminal's PATH. With no TTY, Jupyter starts a login shell, whose profile may reset it."""
    if not sys.stdout.isatty():
        server.terminado_settings = {"shell_command": _LOGIN_SHELL} | server.terminado_settings


def _load_jupyter_server_extension(server: ServerApp) -> None:
    """Add the course's routes, save hooks and style sheet to the server. Jupyter calls this at start-up."""
    workspace = Workspace(Path(server.root_dir))
    for hook in _drop_live_widgets, partial(_note_place, workspace):
        server.contents_manager.register_pre_save_hook(hook)  # type: ignore[no-untyped-call]
    server.web_app.add_handlers(".*", routes(server.base_url, workspace))  # type: ignore[no-untyped-call]
    server.web_app.settings.setdefault("page_config_data", {})["retrylabWorkspace"] = identity(workspace)
    # In place, because JupyterLab's route may already hold this list. A style sheet of the learner's own comes first.
    server.web_app.settings["static_custom_path"].insert(1, str(Path(__file__).with_name("settings")))


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    """Tell Jupyter that this module is a server extension."""
    return [{"module": __name__}]
