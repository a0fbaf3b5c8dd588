"""The world as plain data: files, rows, locks, buffers and the server, with the last change marked."""

import json
import os
import sqlite3
import stat
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from retrylab.faults.power import Content
from retrylab.faults.queues import TABLES as QUEUE_TABLES
from retrylab.games.folder import File, Snapshot
from retrylab.games.inside.narration import Memory
from retrylab.games.scenes.copies import Data
from retrylab.sandbox.outcome import without_random_places
from retrylab.text import clipped, counted, printable

_SQLITE = b"SQLite format 3\0"
_BESIDE_A_DATABASE = "-journal", "-wal", "-shm"
_MOST_FILES, _MOST_LINES, _MOST_ROWS, _WIDTH = 30, 6, 8, 60
_USUAL_MODES = 0o644, 0o664, 0o666, 0o755, 0o775
_QUEUE = "SELECT key, coalesce(fate, 'waiting') AS state FROM messages"


@dataclass(frozen=True)
class ServerView:
    """A server's requests and charges at one moment, as text."""

    requests: tuple[str, ...] = ()
    ledger: tuple[tuple[str, ...], ...] = ()

    @classmethod
    def of(cls, *servers: Any) -> "ServerView":
        """Return one view of all these servers."""
        log, ledger = [each for api in servers for each in api.log], [each for api in servers for each in api.ledger]
        keys = [request.headers.get("idempotency-key", "no key") for request in log if request.charged]
        bodies = [json.dumps({name: value for name, value in each.items() if name != "id"}) for each in ledger]
        return cls(tuple(map(_request, log)), tuple(zip(bodies, keys, strict=False)))


def _request(request: Any) -> str:
    """Describe a request in one line: what was asked, how it was answered, and whether it was charged."""
    met = {"lose-reply": "the reply is lost", "hang": "no reply"}.get(request.behaviour, str(request.status or "ok"))
    line = f"{request.method} {request.path}: {met}"
    if request.charged:
        return f"{line}, charged"
    if request.replayed:
        return f"{line}, a repeat: not charged"
    return line


def text_of(content: Content) -> Data:
    """Describe a file's content, by its first lines if it is text, and by a remark if that does not say it all."""
    if not content:
        return {"text": "", "remark": "no such file" if content is None else "empty"}
    try:
        lines = content.decode().splitlines()
    except UnicodeDecodeError:
        return {"text": "", "remark": f"{counted(len(content), 'byte')}, not text"}
    shown = [clipped(printable(without_random_places(line)), _WIDTH) for line in lines[:_MOST_LINES]]
    is_cut = len(lines) > _MOST_LINES or any(len(line) > _WIDTH for line in lines)
    return {"text": "\n".join(shown), "remark": f"{counted(len(content), 'byte')} in all" if is_cut else ""}


def folder_panel(now: Snapshot, before: Snapshot, memories: Mapping[str, Memory], pids: Mapping[int, str]) -> Data:
    """Return the panel that lists the folder's files, with the changes since `before` marked.

    `memories` are those of the copies that are paused. `pids` says whose each PID is.
    """
    old_names = {file.number: name for name, file in before.names.items()}
    items = []
    for name, file in now.names.items():
        if not (_is_beside_a_database(name, now) or _is_a_link_to_a_shared_file(name, file)):
            items.append(_item(name, file, memories, pids) | _rows(name, now, before))
            items[-1]["change"] = _change(name, file, before, old_names, items[-1])
    for name, file in now.deleted.values():
        is_held = file.locked_by or any(file.inode in memory.open_files for memory in memories.values())
        just_went = file.number in old_names and name not in now.names and not _is_beside_a_database(name, now)
        if is_held or just_went:
            item = _item(name, file, memories, pids) if is_held else {"name": printable(name), "badges": []}
            items.append(item | {"is_deleted": True, "change": "deleted" if file.number in old_names else ""})
    items += [
        {"name": printable(name), "badges": [], "is_deleted": True, "change": "deleted"}
        for name, file in before.names.items()
        if stat.S_ISLNK(file.mode) and name not in now.names
    ]
    items.sort(key=lambda item: (item["name"], not item.get("is_deleted")))
    if len(items) > _MOST_FILES:
        kept = sorted(items, key=lambda item: not item["change"])[:_MOST_FILES]
        items = [item for item in items if item in kept] + [
            {"name": f"and {len(items) - len(kept)} more", "badges": []}
        ]
    return {"title": "The folder", "items": items, "if_empty": "It is empty."}


def _is_beside_a_database(name: str, snapshot: Snapshot) -> bool:
    """Say whether this is one of the extra files that SQLite keeps beside a database, such as its journal."""
    return any(name.endswith(end) and name.removesuffix(end) in snapshot.names for end in _BESIDE_A_DATABASE)


def _is_a_link_to_a_shared_file(name: str, file: File) -> bool:
    """Say whether this is a link to an absolute path that ends in the link's own name.

    Each machine of a check has its own folder, with links in it to the files that all the machines share.
    """
    target = Path(os.fsdecode(file.content)) if stat.S_ISLNK(file.mode) else Path()
    return target.is_absolute() and target.name == Path(name).name


def _item(name: str, file: File, memories: Mapping[str, Memory], pids: Mapping[int, str]) -> Data:
    """Return the panel's entry for one file: its name, badges, content and unwritten buffers."""
    item: Data = {"name": clipped(printable(name), 80), "badges": []}
    if stat.S_ISDIR(file.mode):
        item["name"] += "/"
    if file.locked_by:
        item["badges"].append({"text": f"locked by {file.locked_by}", "kind": "lock"})
    if openers := [who for who, memory in memories.items() if file.inode in memory.open_files]:
        item["badges"].append({"text": f"open in {' and '.join(openers)}", "kind": "open"})
    if stat.S_ISREG(file.mode) and stat.S_IMODE(file.mode) not in _USUAL_MODES:
        item["badges"].append({"text": f"mode {stat.S_IMODE(file.mode):03o}", "kind": "open"})
    if stat.S_ISLNK(file.mode):
        item["badges"].append({"text": "symbolic link", "kind": "open"})
    if file.content[:12].strip().isdigit() and len(file.content) < 12 and int(file.content) in pids:
        item |= {"text": "", "remark": f"the PID of {pids[int(file.content)]}"}
    elif not (stat.S_ISDIR(file.mode) or file.content.startswith(_SQLITE)):
        item |= text_of(file.content)
    item["buffers"] = [
        {"who": who, **text_of(pending)}
        for who, memory in memories.items()
        for inode, pending in memory.buffers
        if inode == file.inode
    ]
    return item


def _change(name: str, file: File, before: Snapshot, old_names: Mapping[int, str], item: Data) -> str:
    """Say how a file has changed since `before`, as in "new" or "locked". Return "" if it has not."""
    if (old := before.names.get(name)) is None or old.number != file.number:
        if file.number in old_names:
            return f"renamed from {clipped(printable(old_names[file.number]), 80)}"
        return "new"
    if "tables" in item:
        has_changed = any(table["has_changed"] for table in item["tables"])
    else:
        has_changed = (old.content, old.mode) != (file.content, file.mode)
    if has_changed:
        return "changed" if file.content else "emptied"
    if old.locked_by != file.locked_by:
        return "locked" if file.locked_by else "unlocked"
    return ""


def _rows(name: str, now: Snapshot, before: Snapshot) -> Data:
    """Return the tables to show for a file that is an SQLite database, and nothing for any other file."""
    if not now.names[name].content.startswith(_SQLITE):
        return {}
    old = _tables(name, before)
    tables = [_table(title, *new, old.get(title, ((), []))[1]) for title, new in _tables(name, now).items()]
    return {"tables": tables, "remark": "" if tables else "a database with no tables"}


def _table(title: str, columns: Sequence[str], rows: Sequence[Sequence[str]], old: Sequence[Sequence[str]]) -> Data:
    """Return a table as plain data, with the rows that are not in `old` marked as new.

    Only the last rows are shown, because new ones are added at the end.
    """
    unmatched, marked = list(old), []
    for row in rows:
        marked.append({"cells": [clipped(printable(cell), _WIDTH) for cell in row[:8]], "is_new": row not in unmatched})
        with suppress(ValueError):
            unmatched.remove(row)
    return {
        "title": printable(title),
        "columns": list(map(printable, columns[:8])),
        "rows": marked[-_MOST_ROWS:],
        "earlier_rows": max(0, len(rows) - _MOST_ROWS),
        "has_changed": list(rows) != list(old),
    }


def _tables(name: str, snapshot: Snapshot) -> dict[str, tuple[Sequence[str], list[Sequence[str]]]]:
    """Return the columns and the committed rows of each table.

    They are read from a copy of the database and its journal.
    """
    tables: dict[str, tuple[Sequence[str], list[Sequence[str]]]] = {}
    with tempfile.TemporaryDirectory() as folder, suppress(sqlite3.Error):
        for end in "", "-journal", "-wal":
            if file := snapshot.names.get(name + end):
                Path(folder, f"copy{end}").write_bytes(file.content)
        with closing(sqlite3.connect(Path(folder, "copy"))) as db:
            db.execute("PRAGMA synchronous = OFF")
            names = [each for (each,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
            quoted = {each: each.replace('"', '""') for each in names[:12] if not each.startswith("sqlite_")}
            queries = {title: f'SELECT * FROM "{each}"' for title, each in quoted.items()}
            for title, query in ({"messages": _QUEUE} if set(names) == QUEUE_TABLES else queries).items():
                rows = db.execute(f"{query} LIMIT 1000")
                tables[title] = [each[0] for each in rows.description], [tuple(map(_cell, row)) for row in rows]
    return tables


def _cell(value: object) -> str:
    """Return a value from a database as text."""
    if value is None:
        return "NULL"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def server_panel(now: ServerView, before: ServerView, warning: str = "") -> Data:
    """Return the panel that lists the server's requests and charges, with those since `before` marked as new."""
    requests = _table("requests", [], [[each] for each in now.requests], [[each] for each in before.requests])
    tables = {"requests": requests}
    if now.ledger:
        tables["ledger"] = _table("charges", ["what", "key"], now.ledger, before.ledger)
    items = []
    for name, table in tables.items():
        change = "changed" if table["has_changed"] else ""
        items.append({"name": name, "badges": [], "tables": [table | {"title": ""}], "change": change})
    return {"title": "The server", "items": items, "warning": warning}


def changes_in(panels: Sequence[Data]) -> list[str]:
    """Say in words what the marks show, for the list of moves and for a screen reader."""
    return [_in_words(item) for panel in panels for item in panel["items"] if item.get("change")]


def _in_words(item: Data) -> str:
    """Describe the change to one item of a panel."""
    rows = [
        f"New in {table['title'] or item['name']}: {', '.join(row['cells'])}."
        for table in item.get("tables", ())
        for row in table["rows"]
        if row["is_new"]
    ]
    return " ".join(rows[:3]) or f"{item['name']}: {item['change']}."
