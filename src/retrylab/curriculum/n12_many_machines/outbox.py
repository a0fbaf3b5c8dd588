"""The checks of `relay_outbox`, which must move rows from a table to a queue, and lose none."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from retrylab.checks.exercise import FORKING_LIMIT, Exercise, Failure, brief, expect, expect_raised, given
from retrylab.curriculum.n12_many_machines.machines import (
    DATABASE,
    HIDDEN_FOR,
    QUEUE,
    Scene,
    beside_a_writer,
    is_locked,
    killed,
    on,
    pauses,
    queue,
    record,
    recorded,
    run_on,
    sql,
)
from retrylab.faults.kill_sweep import distinct_kills, prepare
from retrylab.faults.queues import Queue
from retrylab.sandbox import child
from retrylab.sandbox.scratch import here

RELAY_OUTBOX = Exercise(
    id="relay_outbox",
    points=3,
    stages={
        "Send every row": ("sends_every_row_in_order_and_deletes_it", "empties_a_long_outbox"),
        "Lose nothing": (
            "stops_at_a_send_that_fails_and_keeps_its_row",
            "loses_nothing_to_sigkill_at_any_moment_and_repeats_one_row_at_most",
        ),
        "Share the database": (
            "lets_a_deploy_commit_during_a_send_and_keeps_its_row",
            "waits_while_another_machine_writes",
            "loses_nothing_to_a_second_relay",
        ),
    },
    hints=(
        "Sending a row and deleting it are two writes, and a kill can come between them. In which order is that "
        "harmless?",
        "Send one row, then delete that row by its id, and commit before the next. A SELECT that you are still "
        "looping over holds a lock on the database, so fetch its rows first.",
        "Connect with `isolation_level=None`, so that each statement commits by itself. For each row of "
        '`db.execute("SELECT id, key, body FROM outbox ORDER BY id").fetchall()`: `queue.send(key, body)`, and then '
        "`DELETE FROM outbox WHERE id = ?`.",
    ),
    debrief="A row is deleted only after its message is in the queue, so nothing is lost. A kill between the two, or "
    "a second relay, sends the message again with the same key. "
    "So an outbox needs a consumer like `consume_once` at the other end.",
)

_KEYS = ["web", "api", "db"]  # Not in the order of the alphabet.


def _add(key: str) -> None:
    """Add a row with this key to the outbox."""
    sql("INSERT INTO outbox (key, body) VALUES (?, ?)", key, "deploy")


def _set_up(*keys: str) -> None:
    """Create the outbox, with a row for each key."""
    sql("CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT, body TEXT)")
    for key in keys:
        _add(key)


def _rows() -> list[str]:
    """Return the keys of the rows in the outbox, in order."""
    return [key for (key,) in sql("SELECT key FROM outbox ORDER BY id")]


def _relay(answer: Any, target: Queue | None = None) -> object:
    """Call the answer on the case's database and queue, and return its result."""
    return answer(here(DATABASE), target or queue())


def _say_if_locked(situation: str, key: str) -> None:
    """If the database is locked during a send, say so in the situation that a verdict shows.

    An answer that has locked the database may go on to wait for its own lock, which would show only as a hang.
    """
    if is_locked():
        given(
            f"{situation}\nWhile {key!r} was sent, your code had the database locked, by an unfinished SELECT or a "
            f"transaction."
        )


@dataclass(frozen=True)
class _QueueWithHook(Queue):
    """A queue that calls `meanwhile` with each key, just before it sends that message."""

    meanwhile: Callable[[str], object] = lambda key: None

    def send(self, key: str, body: str = "") -> None:
        """Call the `meanwhile` hook, and then send the message."""
        self.meanwhile(key)
        super().send(key, body)


@RELAY_OUTBOX.case("sends every row in order, and deletes it", gate=True)
def sends_everything(answer: Any) -> None:
    """Check that the answer sends each row of the outbox in order, and deletes it."""
    for keys in _KEYS, [], ["web", "api", "web"], ["tonight's", *map(str, range(11))]:
        prepare(partial(_set_up, *keys))
        sql("UPDATE outbox SET body = 'deploy ' || key")
        given(situation := f"The outbox has rows with the keys {keys}.")
        returned = _relay(answer, _QueueWithHook(here(QUEUE), HIDDEN_FOR, partial(_say_if_locked, situation)))
        expect("sent", queue().waiting(), keys)
        expect("bodies", [message.body for message in iter(queue().receive, None)], [f"deploy {key}" for key in keys])
        expect("left in the outbox", _rows(), [])
        expect("returned", returned, len(keys))


@RELAY_OUTBOX.case("empties a long outbox", limit=FORKING_LIMIT)
def sends_a_backlog(answer: Any) -> None:
    """Check that the answer empties an outbox with more than 100 rows."""
    keys = [str(number) for number in range(101)]
    _set_up(*keys)
    sql("UPDATE outbox SET body = ''")
    given(f"The outbox has {len(keys)} rows. The body of each is ''.")
    returned = _relay(answer)
    expect("messages sent", len(queue().waiting()), len(keys))
    expect("left in the outbox", _rows(), [])
    expect("returned", returned, len(keys))


@RELAY_OUTBOX.case("stops at a send that fails, and keeps its row")
def keeps_a_failure(answer: Any) -> None:
    """Check that the answer stops at a failed send, and keeps that row for the next run."""
    error = ConnectionError("the queue is down")

    def fail(key: str) -> None:
        record(key)
        if recorded() == keys[:2]:
            raise error

    keys = ["web", "api", "web"]
    _set_up(*keys)
    given(f"The outbox has {keys}, all with the same body. The second call of send raises {error!r}.")
    expect_raised(partial(_relay, answer, _QueueWithHook(here(QUEUE), meanwhile=fail)), error, "send's exception")
    expect("sent", queue().waiting(), keys[:1])
    expect("left in the outbox", _rows(), keys[1:])
    given(f"The outbox had {keys}, and the send of 'api' failed. Now the queue is back, and the relay runs again.")
    _relay(answer)
    expect("sent in all", queue().waiting(), keys)


@RELAY_OUTBOX.case("lets a deploy commit during a send, and keeps its row", limit=FORKING_LIMIT)
def keeps_a_new_row(answer: Any) -> None:
    """Check that a row can be added during a send, and that it is not lost."""

    def commit(during: str, key: str) -> None:
        if key == during:
            try:
                _add("new")
            except sqlite3.OperationalError:
                child.stop("kept the database locked, by a transaction or an unfinished query, so the deploy failed")

    for during in _KEYS:
        prepare(partial(_set_up, *_KEYS))
        given(f"The outbox has {_KEYS}. While {during!r} is being sent, a deploy adds the row 'new'.")
        target = _QueueWithHook(here(QUEUE), meanwhile=partial(commit, during))
        returned = run_on("A", partial(_relay, answer, target)).result()
        expect("sent, and then left in the outbox", queue().waiting() + _rows(), [*_KEYS, "new"])
        expect("returned", returned, len(queue().waiting()))


@RELAY_OUTBOX.case("waits while another machine writes", limit=FORKING_LIMIT)
def waits_for_a_writer(answer: Any) -> None:
    """Check that the answer waits for the database while another machine writes to it."""
    _set_up("web")
    given("A has relayed 'web', and now relays 'api'. B holds the database's write lock for a moment.")
    relay = partial(_relay, answer)
    run_on("A", relay).result()
    _add("api")
    with Scene() as scene:
        returned = beside_a_writer(scene, on("A", relay))
    expect("sent in all", queue().waiting(), ["web", "api"])
    expect("left in the outbox", _rows(), [])
    expect("returned", returned, 1)


def _fault(keys: list[str]) -> str | None:
    """Return what is wrong, or None if every key was sent in order and the outbox is empty. Repeats are allowed."""
    sent = queue().waiting()
    if lost := [key for key in keys if key not in sent]:
        return f"The queue got {sent}. {lost[0]!r} was never sent."
    if list(dict.fromkeys(sent)) != keys:
        return f"The queue got {sent}. Leaving out the repeats, expected {keys}."
    return f"{_rows()} stayed in the outbox." if _rows() else None


@RELAY_OUTBOX.case("loses nothing to SIGKILL at any moment, and repeats one row at most", limit=FORKING_LIMIT)
def survives_a_kill(answer: Any) -> None:
    """Check that no kill loses a row, and that at most one row is sent twice."""
    given(f"The outbox has {_KEYS}. A is killed. Then B runs the relay.")
    for dead in distinct_kills(on("A", partial(_relay, answer)), partial(_set_up, *_KEYS)):
        if not (heir := run_on("B", partial(_relay, answer))).ok:
            raise Failure(killed(dead), f"B {heir}")
        if fault := _fault(_KEYS):
            raise Failure(killed(dead), fault)
        if len(sent := queue().waiting()) > len(_KEYS) + 1:
            raise Failure(killed(dead), f"The queue got {sent}. Expected one repeat at most.")


@RELAY_OUTBOX.case("loses nothing to a second relay", limit=FORKING_LIMIT)
def survives_a_race(answer: Any) -> None:
    """Check that no row is lost when two relays run at the same time."""
    keys, relay = _KEYS[:2], partial(_relay, answer)
    given(f"The outbox has {keys}. A is paused, while B runs the relay too.")
    for scene in pauses(partial(_set_up, *keys), lambda scene: scene.start("A", on("A", relay))):
        scene.start("B", on("B", relay))
        scene.play(B=None, A=None)
        if fault := _fault(keys):
            raise scene.failure(fault)
        a, b = (scene.cast[who].wait().value for who in "AB")
        if a + b != len(sent := queue().waiting()):
            raise scene.failure(f"Between them they sent {sent}, but A returned {brief(a)} and B {brief(b)}.")
    given(f"The outbox has {keys}. A is paused, while B runs the relay and then a deploy adds a row.")
    for scene in pauses(partial(_set_up, *keys), lambda scene: scene.start("A", on("A", relay))):
        scene.start("B", on("B", relay))
        scene.finish("B", patient=False)
        try:
            _add("new")
        except sqlite3.OperationalError:  # A is paused in a transaction, so the deploy could not come here.
            continue
        scene.say("B", "(a deploy adds the row 'new')")
        scene.play(B=None, A=None)
        if "new" not in queue().waiting() + _rows():
            raise scene.failure("'new' has left the outbox, and was never sent.")
