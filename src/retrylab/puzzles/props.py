"""The names that a puzzle's code may use without defining them, and the functions that the puzzles' goals use."""

import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from retrylab.faults.queues import Queue
from retrylab.faults.shell import Reply
from retrylab.faults.stepping import note
from retrylab.games.inside import clock
from retrylab.games.inside.pausing import one_call
from retrylab.games.rules import Facts

MODULES = "fcntl", "json", "os", "shutil", "tempfile", "time", "uuid"
OLD, NEW = "timeout=30\n", "timeout=60\n"
INSIDE = "is inside the lock"
DATABASE = "shop.db"


def install_release() -> None:
    """Stand for the work that a lock protects. A copy pauses here, and counts as inside."""
    note(INSIDE)


def install_release_command(arguments: list[str]) -> Reply:
    """Stand in for the command `install_release` in a Bash puzzle. The copy counts as inside the lock."""
    return Reply(notes=(INSIDE,))


def _append(name: str, line: str) -> None:
    """Add a line to the end of a file."""
    with open(name, "a", encoding="utf-8") as file:
        print(line, file=file)


@one_call
def charge_card() -> None:
    """Stand in for a charge, by adding a line to the file `charges`."""
    _append("charges", "500 cents")


@one_call
def migrate() -> None:
    """Stand in for a migration, by adding a line to the file `migrations`."""
    _append("migrations", "added the tax")


@one_call
def owner_has_died(lock: Path) -> bool:
    """Say whether the lock file exists, and holds the PID of no living process."""
    try:
        os.kill(int(lock.read_text()), 0)
    except ProcessLookupError:
        return True
    except (FileNotFoundError, ValueError):
        pass
    return False


@one_call
def claim(lock: Path) -> None:
    """Create the lock file with our PID in it. It is one step, and fails if the file exists."""
    try:
        with open(lock, "x", encoding="utf-8") as file:
            print(os.getpid(), file=file)
    except FileExistsError:
        raise BlockingIOError("another deploy is running") from None


def connect() -> sqlite3.Connection:
    """Open the puzzle's database. Each statement commits by itself, unless it follows a BEGIN."""
    db = sqlite3.connect(DATABASE, isolation_level=None)
    db.execute("PRAGMA synchronous = OFF")
    return db


def sql(statement: str, *values: object) -> list[Any]:
    """Run one statement, and return the first column of its rows."""
    with closing(connect()) as db:
        return [row[0] for row in db.execute(statement, values)]


def queue() -> Queue:
    """Return a queue that gives a message out again at once if it has not been acknowledged."""
    return Queue("queue.db", timeout=0)


@one_call
def take_lease(seconds: float) -> int:
    """Take the lease for `seconds`, and return its new token. Raise `BlockingIOError` if another holds it."""
    now = clock.reading(time.time())
    if not sql("SELECT 1 FROM lease WHERE expires <= ?", now):
        raise BlockingIOError("another deploy holds the lease")
    sql("UPDATE lease SET token = token + 1, expires = ?", now + seconds)
    return int(sql("SELECT token FROM lease")[0])


@one_call
def still_holds_lease(token: int) -> bool:
    """Return whether the lease has this token, and has not expired."""
    return bool(sql("SELECT 1 FROM lease WHERE token = ? AND expires > ?", token, clock.reading(time.time())))


@one_call
def give_back_lease(token: int) -> None:
    """Release the lease, if it still has this token."""
    sql("UPDATE lease SET expires = 0 WHERE token = ?", token)


NAMES: dict[str, object] = {
    each.__name__: each
    for each in (
        *(Path, closing, suppress, install_release, charge_card, migrate, owner_has_died, claim),
        *(take_lease, still_holds_lease, give_back_lease),
    )
}


def text_in(name: str) -> str | None:
    """Return a file's text, or None if there is no such file."""
    return Path(name).read_text(errors="replace") if Path(name).is_file() else None


def config() -> str | None:
    """Return the text of config.ini, or None if there is no such file."""
    return text_in("config.ini")


def count_lines(name: str) -> int:
    """Return the number of lines in a file, or 0 if there is no such file."""
    return len((text_in(name) or "").splitlines())


def size_of(name: str) -> int | None:
    """Return a file's size in bytes, or None if there is no such file."""
    return Path(name).stat().st_size if Path(name).is_file() else None


def download_is_whole(size: int | None) -> bool:
    """Return whether a file of this size is as long as the fake API's download."""
    from retrylab.faults.api import ARTIFACT  # Only a game with a server pays for this import.

    return size == len(ARTIFACT)


def old_config() -> None:
    """Write config.ini with the old settings."""
    Path("config.ini").write_text(OLD)


def nothing() -> None:
    """Return None. This is the `inspect` of a puzzle whose goal is about the copies, and not the files."""


def has_two_inside(facts: Facts) -> bool:
    """Return whether two or more copies are inside the lock now."""
    return len(facts.inside) > 1


def each_went_inside(facts: Facts) -> bool:
    """Return whether each copy that has ended got inside the lock once."""
    return facts.notes == len(facts.ended)
