"""A stand-in for a message queue that delivers at least once, kept in a scratch SQLite file."""

import math
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from retrylab.faults.stepping import unobserved

_SCHEMA = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY, key TEXT, body TEXT, fate TEXT);
    CREATE TABLE IF NOT EXISTS deliveries (id INTEGER PRIMARY KEY, message INTEGER, hidden_until REAL);
    CREATE TABLE IF NOT EXISTS skips (seconds REAL);
"""
TABLES = {"messages", "deliveries", "skips"}
_NOW = "(julianday('now') * 86400 + (SELECT total(seconds) FROM skips))"
_VISIBLE = f"fate IS NULL AND id NOT IN (SELECT message FROM deliveries WHERE hidden_until > {_NOW})"


@dataclass(frozen=True)
class Message:
    """One delivery of something that was sent."""

    id: int
    """The queue's own number for it. Each `send` makes a new one."""
    key: str
    """The sender's name for the piece of work."""
    body: str
    deliveries: int
    """How often it has been received, counting this time."""


@dataclass(frozen=True)
class Queue:
    """A message queue that any number of processes may share.

    Each change is one SQL statement, and so one place to be killed or raced.
    """

    path: Path | str
    timeout: float = 30
    """For how many seconds a message is hidden, once it has been received."""

    def __post_init__(self) -> None:
        """Raise `ValueError` if the visibility timeout is not a number of seconds."""
        _require_seconds("timeout", self.timeout)

    def send(self, key: str, body: str = "") -> None:
        """Add a message to the end of the queue."""
        if not (isinstance(key, str) and isinstance(body, str)):
            raise TypeError(f"a key and a body are strings, not {key!r} and {body!r}")
        self._change("INSERT INTO messages (key, body) VALUES (?, ?)", key, body)

    def receive(self) -> Message | None:
        """Return the oldest visible message, and hide it for `timeout` seconds. Return None if none is visible."""
        delivery = self._change(
            f"INSERT INTO deliveries (message, hidden_until) SELECT id, {_NOW} + ? FROM messages "
            f"WHERE {_VISIBLE} ORDER BY id LIMIT 1",
            self.timeout,
        )
        found = self._read(
            "SELECT messages.id, key, body, count(*) FROM messages JOIN deliveries ON message = messages.id "
            "WHERE message = (SELECT message FROM deliveries WHERE id = ?) AND deliveries.id <= ? GROUP BY message",
            delivery,
            delivery,
        )
        return Message(*found[0]) if found else None

    def ack(self, message: Message) -> None:
        """Mark a message as done, so that it is not delivered again."""
        self._settle(message, "acknowledged")

    def dead_letter(self, message: Message) -> None:
        """Set a message aside for a person to look at, so that it is not delivered again."""
        self._settle(message, "dead")

    def release(self, message: Message) -> None:
        """Make a message visible again at once. If someone else has received it since, it stays theirs."""
        self._change(
            "UPDATE deliveries SET hidden_until = 0 "
            "WHERE id = (SELECT id FROM deliveries WHERE message = ? ORDER BY id LIMIT 1 OFFSET ?)",
            _checked(message).id,
            message.deliveries - 1,
        )

    def advance(self, seconds: float) -> None:
        """Let time pass for the queue, without waiting for it."""
        _require_seconds("seconds", seconds)
        with unobserved():
            self._change("INSERT INTO skips VALUES (?)", seconds)

    def waiting(self) -> list[str]:
        """Return the keys of the messages that are still in the queue, hidden or not."""
        return self._keys("fate IS NULL")

    def visible(self) -> list[str]:
        """Return the keys of the messages that could be received now."""
        return self._keys(_VISIBLE)

    def dead(self) -> list[str]:
        """Return the keys of the dead letters."""
        return self._keys("fate = 'dead'")

    def _keys(self, condition: str) -> list[str]:
        """Return the keys of the messages that meet this SQL condition, oldest first."""
        return [key for (key,) in self._read(f"SELECT key FROM messages WHERE {condition} ORDER BY id")]

    def _settle(self, message: Message, fate: str) -> None:
        """Give a message its final state, unless it has one already."""
        self._change("UPDATE messages SET fate = ? WHERE id = ? AND fate IS NULL", fate, _checked(message).id)

    def _connect(self) -> sqlite3.Connection:
        """Open the queue's database, and create any of its tables that are missing."""
        db = sqlite3.connect(self.path, timeout=60, isolation_level=None)
        db.executescript(_SCHEMA)
        return db

    def _change(self, statement: str, *values: object) -> int | None:
        """Run a statement that writes, and return the number of the row that it added, if any."""
        with unobserved():
            db = self._connect()
        try:
            cursor = db.execute(statement, values)
            return cursor.lastrowid if cursor.rowcount else None
        finally:
            with unobserved():
                db.close()

    def _read(self, statement: str, *values: object) -> list[Any]:
        """Run a query and return its rows. It is not a place to pause."""
        with unobserved():
            db = self._connect()
            try:
                return db.execute(statement, values).fetchall()
            finally:
                db.close()


def _checked(message: Message) -> Message:
    """Return `message`, or raise `TypeError` if it is not a `Message`."""
    if not isinstance(message, Message):
        raise TypeError(f"expected a message, as receive() returns it, not {message!r}")
    return message


def _require_seconds(name: str, value: float) -> None:
    """Raise `ValueError` unless the value is a finite number, 0 or more."""
    if not (isinstance(value, int | float) and 0 <= value < math.inf):
        raise ValueError(f"{name} must be a number, 0 or more, not {value!r}")
