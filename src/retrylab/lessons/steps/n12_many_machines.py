"""The steps of lessons 12, 12b, 12c and 12d."""

import signal
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from retrylab.checks.exercise import Failure, expect, expect_raised, given
from retrylab.faults.queues import Message, Queue
from retrylab.lessons.steps.step import step
from retrylab.lessons.steps.trying import column, database, expect_after_any_kill, with_database
from retrylab.sandbox.process import Process
from retrylab.sandbox.scratch import here

_HELD_BY_2 = "The leases 'deploy' and 'backup' both have token 2, and expire at 500."


def _lease() -> sqlite3.Connection:
    """Create a database with the two leases that `_HELD_BY_2` describes, and return its connection."""
    rows = "INSERT INTO leases VALUES ('deploy', 2, 500), ('backup', 2, 500)"
    return database("CREATE TABLE leases (name, token, expires)", rows)


def _expires(name: str) -> object:
    """Return the time at which the named lease expires, from the database."""
    return column(f"SELECT expires FROM leases WHERE name = '{name}'")[0]


@step(
    "gives back only its own lease",
    hints=("The statement ends with `AND token = ?`. After its closing quote comes a comma, and then `[token]`.",),
    old="""db.execute("UPDATE leases SET expires = 0 WHERE name = 'deploy'")""",
    new="""db.execute("UPDATE leases SET expires = 0 WHERE name = 'deploy' AND token = ?", [token])""",
    why="The test and the write are one statement, so there is no gap between them. A former holder changes no row.",
)
def give_back(answer: Any) -> None:
    """Check that the learner's function gives back a lease only for its present holder."""
    db = _lease()
    for token, who, expires in (1, "A former holder", 500), (2, "The holder", 0):
        given(f"{_HELD_BY_2} {who} of 'deploy' gives back token {token}.")
        answer(db, token)
        expect("expires", _expires("deploy"), expires)
        expect("expires, for the lease 'backup'", _expires("backup"), 500)


@step(
    "says whether the lease is still yours",
    hints=("If the `WHERE` matched our row, `result.rowcount` is 1. Otherwise it is 0.",),
    old="return True",
    new="return result.rowcount == 1",
    why="False means that someone else has taken the lease, so the work should stop. "
    "True only means that it was still yours at that moment.",
)
def renew(answer: Any) -> None:
    """Check that the learner's function renews a lease only for its present holder, and returns whether it did."""
    db = _lease()
    for token, renewed, expires in (1, False, 500), (2, True, 900):
        given(f"{_HELD_BY_2} The process with token {token} renews 'deploy' until 900.")
        result = answer(db, token, 900)
        expect("returned", bool(result) if result in (0, 1) else result, renewed)
        expect("expires", _expires("deploy"), expires)
        expect("expires, for the lease 'backup'", _expires("backup"), 500)


@step(
    "refuses a write with an old token",
    hints=("End the statement with `WHERE token <= ?`. A holder may write twice, so an equal token must be allowed.",),
    old='db.execute("UPDATE live SET version = ?, token = ?", [version, token])',
    new='db.execute("UPDATE live SET version = ?, token = ? WHERE token <= ?", [version, token, token])',
    why="The frozen holder still believes that it has the lease. But its write changes no row, so that does no harm.",
)
def fenced_write(answer: Any) -> None:
    """Check that the learner's function refuses a write that has an old token."""
    db = database("CREATE TABLE live AS SELECT 40 AS version, 0 AS token")
    for version, token, live, situation in (
        (42, 2, 42, "B writes version 42, with token 2."),
        (41, 1, 42, "B has written version 42, with token 2. Then A writes version 41, with token 1."),
        (50, 1, 42, "B has written version 42, with token 2. Then A writes version 50, with token 1."),
        (43, 2, 43, "B has written with token 2. It writes again, with the same token, and version 43."),
    ):
        given(situation)
        answer(db, version, token)
        expect("the live version", column("SELECT version FROM live")[0], live)


def _work_with_sigterm_in_web2(done: list[str]) -> Callable[[str], None]:
    """Return a function that records each item in `done`, and sends this process SIGTERM during "web2"."""

    def work(item: str) -> None:
        if item == "web2":
            signal.raise_signal(signal.SIGTERM)
        done.append(item)

    return work


_SERVERS = ["web1", "web2", "web3"]
_DURING_WEB2 = f"The items are {_SERVERS}. SIGTERM comes in the middle of the work on 'web2'."


@step(
    "finishes the current item after SIGTERM, and then stops",
    hints=("`stop.append(True)` sets the flag.",),
    old="sys.exit(143)",
    new="stop.append(True)",
    why="The handler only records the signal. The loop chooses where to stop, and it stops between two items.",
)
def finish_the_item(answer: Any) -> None:
    """Check that the learner's loop finishes the current item after SIGTERM, and then stops."""
    done: list[str] = []
    given(_DURING_WEB2)
    try:
        answer(_SERVERS, _work_with_sigterm_in_web2(done))
    except SystemExit:
        raise Failure(
            f"Your code exited. The items that were finished:  {done}", "Expected it to finish 'web2', and return."
        ) from None
    expect("items that were finished", done, _SERVERS[:2])


@step(
    "finishes every item that it takes",
    hints=(
        "The flag can be the condition of the loop: `while not stop:`.",
        "Then the `if` needs to test only the item.",
    ),
    old="""
        while True:
            item = take()
            if stop or item is None:
    """,
    new="""
        while not stop:
            item = take()
            if item is None:
    """,
    why="An item that has been taken is always finished, even if the signal comes during `take`. "
    "The other items stay in the list, for the next run.",
)
def take_no_more(answer: Any) -> None:
    """Check that the learner's loop finishes every item that it takes, and takes none after SIGTERM."""
    left, done = list(_SERVERS), list[str]()
    given(_DURING_WEB2)
    answer(lambda: left.pop(0) if left else None, _work_with_sigterm_in_web2(done))
    expect("items that were finished", done, _SERVERS[:2])
    expect("items that are left for the next run", left, _SERVERS[2:])

    def take_with_sigterm() -> str | None:
        signal.raise_signal(signal.SIGTERM)
        return left.pop(0) if left else None

    given("One item is left, 'web3'. SIGTERM comes while `take` is removing it from the list.")
    answer(take_with_sigterm, done.append)
    expect("all items that were finished", done, _SERVERS)


@step(
    "puts the old handler back",
    hints=("Call `signal.signal` again, with `old` as the handler.",),
    old="pass",
    new="signal.signal(signal.SIGTERM, old)",
    why="After your function, SIGTERM does what it did before. The `finally` makes that true after an exception too.",
)
def restore_the_handler(answer: Any) -> None:
    """Check that the learner's function puts the caller's SIGTERM handler back, however it ends."""

    def callers_handler(number: int, frame: object) -> None:
        pass

    def fail(item: str) -> None:
        raise error

    error = ValueError("bad build")
    signal.signal(signal.SIGTERM, callers_handler)
    given("The caller has its own handler for SIGTERM. Your function runs, and returns.")
    answer(_SERVERS, len)
    expect("the caller's handler is back", signal.getsignal(signal.SIGTERM) is callers_handler, True)
    given("The caller has its own handler for SIGTERM. The work raises an exception.")
    expect_raised(lambda: answer(_SERVERS, fail), error, "the work's exception")
    expect("the caller's handler is back", signal.getsignal(signal.SIGTERM) is callers_handler, True)


@step(
    "bills a key once, however often it comes",
    hints=("Add a second INSERT under the first, for the table `done`.",),
    old='db.execute("INSERT INTO bills VALUES (?)", [key])',
    new="""
        db.execute("INSERT INTO bills VALUES (?)", [key])
        db.execute("INSERT INTO done VALUES (?)", [key])
    """,
    why="The key and the bill are committed together. So a second delivery finds both of them, or neither.",
    forks=True,
)
def bill_once(answer: Any) -> None:
    """Check that the learner's function bills a key once, even after a repeat or a kill."""

    def setup() -> None:
        database("CREATE TABLE bills (key)", "CREATE TABLE done (key PRIMARY KEY)").close()

    setup()
    given("The keys '42', '43' and '42' are delivered.")
    for key in "42", "43", "42":
        Process(lambda key=key: with_database(answer, key)).wait().result()  # type: ignore[misc]
    expect("bills", column("SELECT key FROM bills"), ["42", "43"])
    expect_after_any_kill(
        lambda: with_database(answer, "42"),
        "bills",
        lambda: column("SELECT key FROM bills"),
        finished=["42"],
        meanwhile=(),
        setup=setup,
    )


def _queue_of(*keys: str) -> Queue:
    """Return a scratch queue with a message for each key."""
    queue = Queue(here("queue.db"), timeout=3600)
    for key in keys:
        queue.send(key)
    return queue


@step(
    "undoes the changes of a message that fails",
    hints=("The `except` block ends the transaction with the wrong statement.",),
    old="""
        except Exception:
            db.execute("COMMIT")
    """,
    new="""
        except Exception:
            db.execute("ROLLBACK")
    """,
    why="The failed message leaves nothing behind. When it comes back, its work starts from the beginning.",
)
def keep_going(answer: Any) -> None:
    """Check that the learner's loop undoes the changes of a message that fails, and goes on to the next."""

    def handle(db: sqlite3.Connection, message: Message) -> None:
        db.execute("INSERT INTO bills VALUES (?)", [message.key])
        if message.key == "bad":
            raise ValueError("no such team")

    given("The queue has 'bad' and then '43'. For 'bad', the work adds a bill and then raises an exception.")
    answer(queue := _queue_of("bad", "43"), database("CREATE TABLE bills (key)"), handle)
    expect("bills", column("SELECT key FROM bills"), ["43"])
    expect("messages that are still in the queue", queue.waiting(), ["bad"])


@step(
    "gets past a poison message after three tries",
    hints=("Move the `handle` line into the `else`, above the `ack`.", "After a dead letter, the loop must go on."),
    old="""
        handle(message)
        if message.deliveries > 3:
            queue.dead_letter(message)
        else:
    """,
    new="""
        if message.deliveries > 3:
            queue.dead_letter(message)
        else:
            handle(message)
    """,
    why="The fourth worker never touches the poison, so it lives, and goes on to the next message.",
    forks=True,
)
def three_tries(answer: Any) -> None:
    """Check that the learner's loop sets a poison message aside after three tries, and goes on to the next."""

    def handle(message: Message) -> None:
        with here("handled").open("a") as log:
            print(message.key, file=log)
        if message.key == "huge":
            signal.raise_signal(signal.SIGKILL)

    given("The queue has 'huge', which kills its worker, and then '43'. Four workers run, one after another.")
    queue = _queue_of("huge", "43")
    here("handled").touch()
    for _ in range(4):
        queue.advance(7200)
        if (outcome := Process(lambda: answer(queue, handle)).wait()).ending != "killed":
            outcome.result()
    expect("calls of handle", here("handled").read_text().split(), ["huge", "huge", "huge", "43"])
    expect("dead letters", queue.dead(), ["huge"])
    expect("messages that are still in the queue", queue.waiting(), [])


def _outbox(*keys: str) -> None:
    """Create a database in which version 41 is live, and the outbox has a row for each key."""
    db = database("CREATE TABLE live AS SELECT 41 AS version", "CREATE TABLE outbox (id INTEGER PRIMARY KEY, key)")
    db.executemany("INSERT INTO outbox (key) VALUES (?)", [[key] for key in keys])
    db.close()


@step(
    "never makes 42 live without its row in the outbox",
    hints=("Move the COMMIT to the end, with the same indentation as the BEGIN.",),
    old="""
        db.execute("COMMIT")
        if changed:
            db.execute("INSERT INTO outbox (key) VALUES ('42')")
    """,
    new="""
        if changed:
            db.execute("INSERT INTO outbox (key) VALUES ('42')")
        db.execute("COMMIT")
    """,
    why="The version and the message are now one write. After any kill, the database has both of them, or neither.",
    forks=True,
)
def go_live(answer: Any) -> None:
    """Check that no kill of the learner's function leaves the new version live without its row in the outbox."""

    def state() -> str:
        return f"version {column('SELECT version FROM live')[0]}, outbox {column('SELECT key FROM outbox')}"

    before, after = "version 41, outbox []", "version 42, outbox ['42']"
    expect_after_any_kill(
        lambda: with_database(answer),
        "database",
        state,
        finished=after,
        meanwhile=(before, after),
        setup=_outbox,
        show=str,
    )


@step(
    "never loses the message",
    hints=("The DELETE is the marker that says that the row has been sent. When should a marker be made?",),
    old="""
        db.execute("DELETE FROM outbox WHERE id = ?", [number])
        queue.send(key)
    """,
    new="""
        queue.send(key)
        db.execute("DELETE FROM outbox WHERE id = ?", [number])
    """,
    why="At every moment, the message is in the outbox, in the queue, or in both.",
    forks=True,
)
def relay_row(answer: Any) -> None:
    """Check that no kill of the learner's function loses the message."""

    def where() -> str:
        places = {"outbox": column("SELECT key FROM outbox"), "queue": Queue("queue.db").waiting()}
        return " and ".join(name for name, keys in places.items() if keys) or "nowhere"

    expect_after_any_kill(
        lambda: with_database(answer, Queue("queue.db"), 1, "42"),
        "the message is in",
        where,
        finished="queue",
        show=str,
        meanwhile=("outbox", "queue", "outbox and queue"),
        setup=lambda: _outbox("42"),
    )


@dataclass(frozen=True)
class _QueueWithADeploy(Queue):
    """A queue that lets a deploy write to the database during each send, and fails the step if it cannot."""

    def send(self, key: str, body: str = "") -> None:
        """Write to the database as a deploy would, and then send the message. Fail if the database is locked."""
        try:
            database("UPDATE live SET version = version + 1").close()
        except sqlite3.OperationalError as error:
            raise Failure(f"While {key!r} is being sent, the deploy's write fails:  {error}") from None
        super().send(key, body)


@step(
    "lets a deploy commit during a send",
    hints=("Add `.fetchall()` after the closing parenthesis of `db.execute(...)`, before the colon.",),
    old='for number, key in db.execute("SELECT id, key FROM outbox ORDER BY id"):',
    new='for number, key in db.execute("SELECT id, key FROM outbox ORDER BY id").fetchall():',
    why="The SELECT has finished before the first send, so the relay holds no lock while it waits for the queue.",
)
def relay_all(answer: Any) -> None:
    """Check that the learner's relay sends every row, and does not lock the database during a send."""
    _outbox(*(keys := ["42", "43", "44"]))
    given(f"The outbox has {keys}. During each send, a deploy writes to the database.")
    answer(database(), queue := _QueueWithADeploy(here("queue.db")))
    expect("sent", queue.waiting(), keys)
    expect("left in the outbox", column("SELECT key FROM outbox"), [])
