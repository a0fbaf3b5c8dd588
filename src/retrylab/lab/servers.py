"""Finding the Jupyter servers that can change a workspace."""

import fcntl
import os
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import httpx
from jupyter_core.paths import jupyter_runtime_dir

from retrylab.errors import UsageError
from retrylab.storage import digest
from retrylab.workspace import Workspace

RESUME = "resume"
"""The server's route that leads to where the learner stopped."""
HUB_VARIABLE = "JUPYTERHUB_SERVICE_PREFIX"
"""The environment variable that JupyterHub sets for each server that it starts."""

_PATIENCE = 120


def identity(workspace: Workspace) -> str:
    """Return a short name that differs for each workspace on this machine."""
    return digest(bytes(workspace.root.resolve()))[:16]


def runtime_file(workspace: Workspace, suffix: str) -> Path:
    """Name a file in Jupyter's own private folder, since a workspace may be copied or handed in."""
    folder = Path(jupyter_runtime_dir())
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / f"retrylab-{identity(workspace)}{suffix}"


def _noted_servers() -> list[dict[str, Any]]:
    """List the notes that JupyterLab and Notebook 7 leave while they run. A note can outlive a killed server."""
    if not any(Path(jupyter_runtime_dir()).glob("jpserver-*.json")):
        return []
    from jupyter_server.serverapp import list_running_servers

    return list(list_running_servers())


def running_server(workspace: Workspace) -> str | None:
    """Return the address to open, if a server answers whose top folder is this workspace."""
    for server in _noted_servers():
        if Path(server["root_dir"]).resolve() != workspace.root.resolve():
            continue
        if server["base_url"] == os.environ.get(HUB_VARIABLE):  # We are inside it, and only the hub knows its host.
            return f"{server['base_url']}{RESUME}"
        url, login = server["url"], {"token": server["token"]}
        with suppress(httpx.HTTPError), httpx.Client(trust_env=False, params=login, timeout=20) as client:
            if client.get(f"{url}api/status").is_success:
                route = "lab" if client.get(f"{url}{RESUME}").is_error else RESUME  # One started by hand has none.
                return f"{url}{route}?{urlencode(login)}"
    return None


def server_in_reach(workspace: Workspace) -> str | None:
    """Return the address of any server that could have a file of the workspace open, even one that is stalled."""
    ours = workspace.root.resolve()
    for server in _noted_servers():
        theirs = Path(server["root_dir"]).resolve()
        if (ours.is_relative_to(theirs) or theirs.is_relative_to(ours)) and not _has_gone(server):
            return str(server["url"])
    return None


def _has_gone(server: dict[str, Any]) -> bool:
    """Say whether a server has certainly stopped.

    Only a refused connection or a missing socket file proves it. A server that wants a password, or that is slow, is
    still there.
    """
    if server.get("sock"):
        return not os.path.exists(server["sock"])
    try:
        socket.create_connection((urlsplit(server["url"]).hostname, server["port"]), timeout=2).close()
    except OSError as error:
        return isinstance(error, ConnectionRefusedError)
    return False


def find_or_claim_server(workspace: Workspace) -> str | None:
    """Return the running server's address, or else claim the right to start one and return None.

    After a claim, no other process will start a server while this one lives.
    """
    lock = os.open(runtime_file(workspace, ".lock"), os.O_CREAT | os.O_RDWR, 0o600)
    os.set_inheritable(lock, True)
    deadline = time.monotonic() + _PATIENCE
    while not (address := running_server(workspace)):
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return None
        if time.monotonic() > deadline:
            raise UsageError(f"A JupyterLab has {workspace.root}, but does not answer. Stop it, and try again.")
        time.sleep(0.3)
    os.close(lock)
    return address
