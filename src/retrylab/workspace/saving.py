"""Saving an editor's text over a file, so that nothing is lost which that editor never saw."""

from contextlib import suppress
from pathlib import Path

from retrylab.storage import digest, keep_copy, locked, write_whole
from retrylab.workspace import history
from retrylab.workspace.copy import Workspace
from retrylab.workspace.history import Reason, Version


def save(workspace: Workspace, name: str, content: bytes, based_on: str | None) -> Version | Path | None:
    """Replace a file in one step. If that would drop text which the editor never saw, keep that version and return it.

    `based_on` is the digest of the file as the editor last saw it, or None if the editor does not say. What the
    history cannot hold, such as a damaged notebook, is kept beside the file.
    """
    path = workspace.root / name
    with locked(workspace.state):
        kept = _keep_what_is_there(workspace, name, content, based_on) if path.is_file() else None
        write_whole(path, content)
        with suppress(OSError):  # The file itself is safe, and the next save tries again.
            history.keep(workspace.state, name, content)
    return kept


def _keep_what_is_there(workspace: Workspace, name: str, new: bytes, based_on: str | None) -> Version | Path | None:
    """Keep a file's present version before a save. Return it only if the save drops text that was never seen."""
    path = workspace.root / name
    old = path.read_bytes()
    before, after = history.texts_of(name, old), history.texts_of(name, new) or []
    was_seen = based_on == digest(old) or old == new
    if before is None:
        return None if was_seen else keep_copy(path, "old", old)
    if based_on is None and history.only_adds(before, after):
        was_seen = True
    if not was_seen and history.lines_only_in(before, after):
        return history.keep(workspace.state, name, old, Reason.OVERWRITTEN)
    with suppress(OSError):  # A full disk must not stop a save that makes room.
        history.keep(workspace.state, name, old)
    return None


def keep_unsent(workspace: Workspace, name: str, draft: bytes) -> Version | None:
    """Keep a draft that a browser could not save. None if the file already has all of its lines."""
    path = workspace.root / name
    with locked(workspace.state):
        saved = history.texts_of(name, path.read_bytes()) if path.is_file() else None
        if not history.lines_only_in(history.texts_of(name, draft) or [], saved or []):
            return None
        return history.keep(workspace.state, name, draft, Reason.UNSENT)
