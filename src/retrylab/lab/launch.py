"""Replacing this process with the JupyterLab that serves a workspace, and opening a browser on it."""

import html
import os
import socket
import sys
import webbrowser
from pathlib import Path
from typing import NoReturn

from retrylab.errors import UsageError
from retrylab.lab.servers import RESUME, runtime_file
from retrylab.workspace.copy import FOLDER_VARIABLE, Workspace
from retrylab.workspace.originals import FIRST_LESSON

_HERE = Path(__file__).parent


def open_in_browser(workspace: Workspace, address: str) -> None:
    """Open the address in a browser.

    It goes through a private file, because other users could read the token in a browser's command line.
    """
    page = runtime_file(workspace, ".html")
    page.touch(0o600)
    page.write_text(f'<meta http-equiv="refresh" content="0;url={html.escape(address)}">', encoding="utf-8")
    webbrowser.open(page.as_uri())


def require_free(port: int) -> None:
    """Raise `UsageError` if a server cannot listen on this port."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise UsageError(f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. Choose another.") from None


def become_lab(workspace: Workspace, *, resume: bool, port: int | None, browser: bool) -> NoReturn:
    """Replace this process with a JupyterLab that serves the workspace."""
    options = [f"--LabApp.default_url={f'/{RESUME}' if resume else f'/lab/tree/{FIRST_LESSON}'}"]
    if port is not None:
        options += [f"--ServerApp.port={port}", "--ServerApp.port_retries=0"]
    if not browser:
        options.append("--no-browser")
    _become("jupyterlab", workspace, options)


def become_hub_server(workspace: Workspace, options: list[str]) -> NoReturn:
    """Replace this process with the same JupyterLab, behind a hub's login."""
    _become("jupyterhub.singleuser", workspace, [f"--ServerApp.default_url=/{RESUME}", *options])


def _become(module: str, workspace: Workspace, options: list[str]) -> NoReturn:
    """Replace this process with a Jupyter server, so that no parent has to forward signals to it."""
    root = workspace.root.resolve()
    settings = {
        "ServerApp.root_dir": root,
        "ServerApp.jpserver_extensions": "retrylab.lab.server_extension=True",
        "ServerApp.contents_manager_class": "retrylab.lab.files.WorkspaceFiles",
        "LabApp.extra_labextensions_path": _HERE / "extensions",
        # Defaults only: quick autosave, no pop-up about news, Markdown opens as a page, and code wraps.
        # JupyterLab does not check whether it needs a build, because the course's extension has no build step.
        "LabApp.app_settings_dir": _HERE / "settings",
        "LabApp.custom_css": True,
        "LabApp.workspaces_dir": Workspace(root).state / "tabs",
    }
    # With -P, a learner's own random.py in this folder is not taken for Python's.
    command = [sys.executable, "-P", "-m", "retrylab.lab.run_server", module]
    command += [*(f"--{name}={value}" for name, value in settings.items()), *options]
    if os.geteuid() == 0:
        command.append("--allow-root")
    # So that `retrylab` works from a notebook or a JupyterLab terminal, in any folder, with no environment activated.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    os.environ[FOLDER_VARIABLE] = str(root)
    sys.stdout.flush()
    os.execv(sys.executable, command)
