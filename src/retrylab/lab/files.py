"""How the course's JupyterLab writes files: one at a time, in one step, and without losing what a tab never saw."""

import asyncio
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from jupyter_server.services.contents.largefilemanager import AsyncLargeFileManager
from tornado.web import HTTPError

from retrylab.storage import digest, explain
from retrylab.workspace import Workspace, notebooks, saving
from retrylab.workspace.history import Version


@dataclass
class _Save:
    """The save that is in progress, and what to add to its reply."""

    name: str
    based_on: str | None
    reply: dict[str, Any] = field(default_factory=dict)


def describe(kept: Version | Path) -> dict[str, Any]:
    """Tell a tab where a version is kept, and which cells it has."""
    if isinstance(kept, Path):
        return {"file": kept.name}
    notebook = notebooks.decode(kept.read()) or {"cells": []}
    cells = [cell | {"source": notebooks.text_of(cell)} for cell in notebook["cells"]]
    return {"number": kept.number, "cells": cells}


class WorkspaceFiles(AsyncLargeFileManager):
    """Saves files one at a time, each in one step. Jupyter's own class writes in place, and lets saves overlap.

    A save may say `based_on`: the hash of the file as its tab last saw it. The reply has the new `hash` and, if the
    save dropped text which that tab never saw, a description of the version that was kept: `overwritten`.
    """

    _current: _Save

    @cached_property
    def _workspace(self) -> Workspace:
        """The learner's copy of the course that this server serves."""
        return Workspace(Path(self.root_dir))

    @cached_property
    def _save_lock(self) -> asyncio.Lock:
        """The lock that lets only one save run at a time."""
        return asyncio.Lock()

    async def save(self, model: dict[str, Any], path: str = "") -> dict[str, Any]:
        """Save a file for a tab, and tell the tab about any version that had to be kept."""
        async with self._save_lock:
            self._current = _Save(path.strip("/"), model.get("based_on"))
            saved: dict[str, Any] = await super().save(model, path)  # type: ignore[no-untyped-call]
            return saved | self._current.reply

    @contextmanager
    def atomic_writing(self, os_path: str, text: bool = True, **_: Any) -> Iterator[IO[Any]]:
        """Collect all that Jupyter writes for the current save, and then replace the file with it."""
        save, written = self._current, io.BytesIO()
        if os.path.exists(os_path) and not os.access(os_path, os.W_OK):
            raise HTTPError(403, f"{save.name} is read-only.")
        with io.TextIOWrapper(written, encoding="utf-8", newline="\n", write_through=True) as as_text:
            yield as_text if text else written
            content = written.getvalue()
        try:
            kept = saving.save(self._workspace, save.name, content, save.based_on)
        except OSError as error:
            raise HTTPError(507, explain(error)) from error
        overwritten = describe(kept) if kept else None
        save.reply = {"hash": digest(content), "hash_algorithm": "sha256", "overwritten": overwritten}

    async def get(self, path: str, *arguments: Any, **options: Any) -> dict[str, Any]:
        """Return a file's model, and put the remedy into the error for a damaged notebook.

        On a hub, this is the only place where a learner can see the remedy.
        """
        try:
            model: dict[str, Any] = await super().get(path, *arguments, **options)  # type: ignore[no-untyped-call]
        except HTTPError as error:
            if error.status_code == 400 and (advice := self._workspace.damaged().get(path.strip("/"))):
                raise HTTPError(400, f"{advice}\nFile > New > Terminal opens a terminal.") from error
            raise
        return model
