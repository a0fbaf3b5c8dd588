"""The addresses that the course adds to JupyterLab's server. The scripts in `extensions/` call most of them."""

import asyncio
import sys
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler, JupyterHandler
from jupyter_server.utils import url_path_join
from tornado.web import HTTPError, authenticated

from retrylab.lab.servers import RESUME
from retrylab.storage import explain, keep_copy, locked
from retrylab.workspace import FIRST_LESSON, HAND_IN, Workspace, history, notebooks, place, saving


class _Resume(JupyterHandler):
    """Lead to the cell where the learner stopped.

    The cell is named in the query. JupyterLab drops what follows a `#` when another of its tabs is open.
    """

    def initialize(self, workspace: Workspace) -> None:
        """Remember the workspace. Tornado calls this for each request."""
        self._workspace = workspace

    @authenticated
    def get(self) -> None:
        """Redirect the browser to the cell where the learner stopped, or to the first lesson."""
        stop = place.read(self._workspace.state) or place.Place(FIRST_LESSON)
        query = f"?cell={quote(stop.cell)}" if stop.cell else ""
        self.redirect(url_path_join(self.base_url, "lab/tree", quote(stop.notebook)) + query)


class _Route(APIHandler):
    """The base of the course's JSON routes."""

    auth_resource = "contents"

    def initialize(self, workspace: Workspace, shared: dict[str, Any]) -> None:
        """Keep the workspace, and the `shared` state that lasts from one request to the next."""
        self._workspace, self._shared = workspace, shared

    def _file_request(self) -> tuple[str, dict[str, Any]]:
        """Return the request's path and its body. A path that is hidden or outside the workspace is refused."""
        body = self.get_json_body() or {}
        path = PurePosixPath(str(body.get("path", "")))
        if not path.parts or path.is_absolute() or any(part.startswith(".") for part in path.parts):
            raise HTTPError(400, "`path` must name a file in the workspace.")
        return str(path), body

    async def _run(self, *arguments: str) -> tuple[bool, str]:
        """Run a module in its own Python, so that the server loads no checks. Return its success and its output."""
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-X", "utf8", "-m", *arguments),
            cwd=self._workspace.root,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        output, _ = await process.communicate()
        return process.returncode == 0, output.decode(errors="replace")


class _Unsent(_Route):
    """Take a draft that a browser could not save, and say which version of the history holds it."""

    @authenticated
    @authorized
    def post(self) -> None:
        """Keep a draft that a tab could not save as a version in the history, and reply with its number."""
        name, body = self._file_request()
        draft = body.get("content")
        content = notebooks.encode(draft) if isinstance(draft, dict) else str(draft).encode(errors="replace")
        try:
            kept = saving.keep_unsent(self._workspace, name, content)
        except OSError as error:
            raise HTTPError(507, explain(error)) from error
        self.finish({"number": kept.number if kept else None})


class _Copy(_Route):
    """Write a version of the history beside its file, so that a tab can open it. Name its first cell that differs."""

    @authenticated
    @authorized
    def post(self) -> None:
        """Write a kept version beside its file. Reply with the copy's path, and the first cell that differs."""
        name, body = self._file_request()
        with locked(state := self._workspace.state):
            found = [each for each in history.versions(state, name) if each.number == body.get("number")]
            if not found:
                raise HTTPError(404, "That version is no longer kept.")
            copy = keep_copy(file := self._workspace.root / name, "old", found[-1].read())
        old, new = (notebooks.decode(path.read_bytes()) if path.is_file() else None for path in (copy, file))
        cell = notebooks.first_difference(old, new) if old and new else None
        self.finish({"path": copy.relative_to(self._workspace.root).as_posix(), "cell": cell})


class _Map(_Route):
    """Give the course map as it is now. It is drawn again only when the learner's progress or place has changed."""

    @authenticated
    @authorized
    async def get(self) -> None:
        """Reply with the course map as HTML. It is drawn again only if the learner's records have changed."""
        top = self.get_argument("top")
        records = [Path(self._workspace.state, name) for name in ("progress.json", "place.json", "practice.json")]
        stamp = top, [path.read_bytes() for path in records if path.exists()]
        async with self._shared.setdefault("drawing", asyncio.Lock()):
            if self._shared.get("stamp") != stamp:
                drawn, html = await self._run("retrylab.learner.course_map", top)
                if not drawn:
                    raise HTTPError(500, html)
                self._shared.update(stamp=stamp, html=html)
            await self.finish({"html": self._shared["html"]})


class _HandIn(_Route):
    """Run `retrylab submit`, and give its report and the name of its zip."""

    @authenticated
    @authorized
    async def post(self) -> None:
        """Run `retrylab submit`, and reply with its report and the name of the zip."""
        async with self._shared.setdefault("handing in", asyncio.Lock()):
            written, report = await self._run("retrylab", "submit")
        await self.finish({"report": report, "zip": HAND_IN if written else None})


def routes(base_url: str, workspace: Workspace) -> list[tuple[str, type[JupyterHandler], dict[str, Any]]]:
    """Return each address that the course adds to the server, with its handler and options."""
    options = {"workspace": workspace, "shared": {}}
    api = {"unsent": _Unsent, "copy": _Copy, "map": _Map, "hand-in": _HandIn}
    return [
        (url_path_join(base_url, RESUME), _Resume, {"workspace": workspace}),
        *((url_path_join(base_url, "retrylab", name), route, options) for name, route in api.items()),
    ]
