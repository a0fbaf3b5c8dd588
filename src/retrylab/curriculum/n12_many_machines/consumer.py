"""The checks of `consume_once`, which must apply each message once, however often it is delivered."""

import os
import signal
import sqlite3
from collections.abc import Callable
from functools import partial
from typing import Any

from retrylab.checks.exercise import FORKING_LIMIT, Exercise, Failure, expect, expect_raised, given, times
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
    send,
    sql,
)
from retrylab.faults.clock import use_real_time
from retrylab.faults.kill_sweep import distinct_kills, prepare
from retrylab.faults.queues import Message, Queue
from retrylab.faults.stepping import Stepped, note
from retrylab.sandbox import child
from retrylab.sandbox.scratch import here

CONSUME_ONCE = Exercise(
    id="consume_once",
    points=4,
    stages={
        "Apply each key once": (
            "applies_and_acknowledges_every_message",
            "applies_a_key_once_however_often_it_is_sent",
            "sees_what_another_machine_applies_during_the_call",
            "applies_each_key_once_despite_sigkill_at_any_moment",
        ),
        "Handle failures": (
            "undoes_a_failure_goes_on_and_tries_it_again_later",
            "applies_a_second_copy_of_a_key_whose_first_copy_failed",
            "lets_keyboardinterrupt_out",
        ),
        "Stop poison messages": (
            "sets_a_poison_message_aside_after_limit_deliveries",
            "sets_aside_the_message_and_not_its_key",
            "does_not_set_aside_what_has_been_applied",
        ),
        "Share the database": (
            "waits_while_another_machine_writes",
            "applies_a_key_once_when_two_machines_hold_its_message",
        ),
    },
    hints=(
        "The queue and the database cannot commit together. "
        "Which of them can record a key in the same transaction as the change itself?",
        "For each message, open a `BEGIN IMMEDIATE` transaction, and only then look for its key in `done`. Commit "
        "the key and `apply`'s changes together, and acknowledge last. Judge `deliveries` before you call `apply`, "
        "since a message that kills the process never reaches an `except`.",
        "After BEGIN IMMEDIATE there are three branches. The key is in `done`: ROLLBACK, and ack. Or "
        "`message.deliveries > limit`: ROLLBACK, and dead_letter. Otherwise `apply`, INSERT the key, COMMIT, and "
        "ack, with a ROLLBACK and a `continue` if `apply` raises an Exception.",
    ),
    debrief="The key and the change are committed together, so a second delivery finds both or neither. A message can "
    "still be delivered twice. "
    "Anything that `apply` does outside this database, such as sending an email, can still happen twice.",
)

_LIMIT = 3
Apply = Callable[[sqlite3.Connection, Message], object]


def _set_up(*keys: str) -> None:
    """Create the tables, and send a message for each key."""
    sql("CREATE TABLE done (key TEXT PRIMARY KEY)")
    sql("CREATE TABLE effects (key TEXT)")
    send(*keys)


def _apply(db: sqlite3.Connection, message: Message) -> None:
    """Apply a message, by adding its key to the table `effects`."""
    if not isinstance(message, Message):
        child.stop(f"passed apply a {type(message).__name__}, where the message should be")
    db.execute("INSERT INTO effects VALUES (?)", [message.key])


def _failing(fail: Callable[[], object]) -> Apply:
    """Return an `apply` that, for the key 'bad', makes its change and then calls `fail`."""

    def apply(db: sqlite3.Connection, message: Message) -> None:
        _apply(db, message)
        if message.key == "bad":
            record(message.key)
            fail()

    return apply


def _raise(error: BaseException) -> None:
    """Raise this error. Unlike a `raise` statement, it can be passed as a function."""
    raise error


def _consume(answer: Any, apply: Apply = _apply, limit: int = _LIMIT) -> object:
    """Call the answer on the case's queue and database, and return its result."""
    return answer(queue(), here(DATABASE), apply, limit=limit)


def _effects() -> list[str]:
    """Return the keys that have taken effect, in order."""
    return [key for (key,) in sql("SELECT key FROM effects ORDER BY rowid")]


def _expect_state(effects: list[str], *, waiting: tuple[str, ...] = (), dead: tuple[str, ...] = ()) -> None:
    """Fail unless exactly these keys have taken effect, are still waiting, and were set aside as dead letters."""
    expect("keys that took effect", _effects(), effects)
    expect("dead letters", queue().dead(), list(dead))
    expect("left in the queue", queue().waiting(), list(waiting))


def _time_passes() -> None:
    """Move the queue's clock past the visibility timeout."""
    queue().advance(HIDDEN_FOR + 1)


@CONSUME_ONCE.case("applies and acknowledges every message", limit=FORKING_LIMIT, gate=True)
def applies_everything(answer: Any) -> None:
    """Check that the answer applies and acknowledges each message, in order."""
    for keys in ["b", "a", "c"], [], ["1.1", "1.10", "tonight's", "web", "Web"]:
        prepare(partial(_set_up, *keys))
        given(f"The queue holds messages with the keys {keys}. They all have the same body.")
        returned = run_on("A", partial(_consume, answer)).result()
        _expect_state(keys)
        expect("returned", returned, keys)


@CONSUME_ONCE.case("applies a key once, however often it is sent", limit=FORKING_LIMIT)
def skips_duplicates(answer: Any) -> None:
    """Check that a key takes effect once, even if it is sent again or comes to another machine."""
    _set_up("a", "b", "a")
    given("The queue holds three messages, with the keys ['a', 'b', 'a'].")
    returned = run_on("A", partial(_consume, answer)).result()
    _expect_state(["a", "b"])
    expect("returned", returned, ["a", "b"])
    send("b", "c")
    given("Machine A has applied 'a' and 'b'. Now 'b' and 'c' are sent, and machine B consumes them.")
    returned = run_on("B", partial(_consume, answer)).result()
    _expect_state(["a", "b", "c"])
    expect("returned", returned, ["c"])


class _Slow(Queue):
    """A queue that pauses its receiver the first time that it finds the queue empty."""

    def receive(self) -> Message | None:
        """Take the next message. The first time that the queue is empty, pause just before that."""
        if not (self.waiting() or recorded()):
            record("held")
            note("has applied 'a', and stalls just before its next receive()")
        return super().receive()


@CONSUME_ONCE.case("sees what another machine applies during the call", limit=FORKING_LIMIT)
def sees_later_keys(answer: Any) -> None:
    """Check that the answer skips a key that another machine applied after this call began."""
    _set_up("a")
    given("A applies 'a', and stalls. 'b' is sent, and B applies it. Then 'b' is sent again, and A goes on.")
    use_real_time()  # An answer may wait for the database in a loop of its own.
    slow = _Slow(here(QUEUE), HIDDEN_FOR)
    with Scene() as scene:
        scene.add("A", Stepped(on("A", lambda: answer(slow, here(DATABASE), _apply, limit=_LIMIT)), notes_only=True))
        scene.play(A=1)
        send("b")
        scene.add("B", Stepped(on("B", partial(_consume, answer)), notes_only=True))
        scene.finish("B", patient=False)
        send("b")
        scene.play(A=None, B=None)
    _expect_state(["a", "b"])


@CONSUME_ONCE.case("undoes a failure, goes on, and tries it again later", limit=FORKING_LIMIT)
def undoes_a_failure(answer: Any) -> None:
    """Check that a failed message is undone and stays in the queue, and that the others are still applied."""
    for error in (
        ValueError("no such release"),
        sqlite3.IntegrityError("UNIQUE constraint failed: releases.name"),  # It looks like a key that is done.
        sqlite3.OperationalError("no such table: releases"),  # It looks like a database that is locked.
    ):
        prepare(partial(_set_up, "a", "bad", "c"))
        given(f"The queue holds ['a', 'bad', 'c']. For 'bad', apply changes a row and then raises {error!r}.")
        returned = run_on("A", partial(_consume, answer, _failing(partial(_raise, error)))).result()
        if (tries := len(recorded())) != 1:
            raise Failure(f"apply was called {times(tries)} for 'bad', before any visibility timeout had passed.")
        _expect_state(["a", "c"], waiting=("bad",))
        expect("returned", returned, ["a", "c"])
        _time_passes()
        given(f"For 'bad', apply raised {error!r}. Now the message is delivered again, and apply would succeed.")
        returned = run_on("B", partial(_consume, answer)).result()
        _expect_state(["a", "c", "bad"])
        expect("returned", returned, ["bad"])


@CONSUME_ONCE.case("applies a second copy of a key whose first copy failed", limit=FORKING_LIMIT)
def failed_is_not_done(answer: Any) -> None:
    """Check that a key whose first message failed is applied when a second message brings it."""

    def fail_once() -> None:
        if len(recorded()) == 1:
            raise ValueError("no such release")

    _set_up("bad", "b", "bad")
    given("The queue holds ['bad', 'b', 'bad']. apply raises ValueError for the first message, and for no other.")
    returned = run_on("A", partial(_consume, answer, _failing(fail_once))).result()
    _expect_state(["b", "bad"], waiting=("bad",))
    expect("returned", returned, ["b", "bad"])


@CONSUME_ONCE.case("lets KeyboardInterrupt out", limit=FORKING_LIMIT)
def can_be_interrupted(answer: Any) -> None:
    """Check that the answer undoes the message in progress, and lets `KeyboardInterrupt` reach its caller."""
    error = KeyboardInterrupt()  # It keeps the answer's variables alive, as a notebook's last exception does.
    _set_up("a", "bad", "c")
    given("The queue holds ['a', 'bad', 'c']. For 'bad', apply changes a row and then raises KeyboardInterrupt().")
    expect_raised(partial(_consume, answer, _failing(partial(_raise, error))), error, "apply's exception")
    if is_locked():
        raise Failure("The exception came out, but the database is still locked: apply's change has not been undone.")
    _expect_state(["a"], waiting=("bad", "c"))


@CONSUME_ONCE.case("sets a poison message aside after `limit` deliveries", limit=FORKING_LIMIT)
def sets_poison_aside(answer: Any) -> None:
    """Check that a message which always fails becomes a dead letter after `limit` deliveries."""
    poisons: list[tuple[str, int, Callable[[], object]]] = [
        ("raises ValueError", 3, partial(_raise, ValueError("no such release"))),
        ("gets its process killed", 2, lambda: os.kill(os.getpid(), signal.SIGKILL)),
    ]
    for how, limit, fail in poisons:
        prepare(partial(_set_up, "bad", "b"))
        given(
            f"The queue holds ['bad', 'b'], and limit={limit}. For 'bad', apply always {how}.\n"
            f"Your function is run {times(limit + 1)}, on a new machine and after the visibility timeout each time."
        )
        for deliveries, machine in enumerate("ABCD"[: limit + 1]):
            if "bad" in queue().dead():
                raise Failure(f"'bad' was set aside on its delivery {deliveries}, which is not above the limit.")
            if (outcome := run_on(machine, partial(_consume, answer, _failing(fail), limit))).ending != "killed":
                outcome.result()
            _time_passes()
        expect("calls of apply for 'bad'", len(recorded()), limit)
        _expect_state(["b"], dead=("bad",))


def _deliver(count: int) -> None:
    """Receive the oldest message `count` times and never acknowledge it, so that its count of deliveries rises."""
    for _ in range(count):
        queue().receive()
        _time_passes()


@CONSUME_ONCE.case("sets aside the message, and not its key", limit=FORKING_LIMIT)
def dead_is_not_done(answer: Any) -> None:
    """Check that a key can still be applied after one of its messages became a dead letter."""
    _set_up("a")
    _deliver(_LIMIT + 1)
    given(f"'a' has never taken effect. It comes on its delivery {_LIMIT + 2}, and limit={_LIMIT}.")
    returned = run_on("A", partial(_consume, answer)).result()
    _expect_state([], dead=("a",))
    expect("returned", returned, [])
    send("a")
    given("'a' was set aside, and has never taken effect. Now a new message is sent with that key.")
    run_on("B", partial(_consume, answer)).result()
    _expect_state(["a"], dead=("a",))


@CONSUME_ONCE.case("does not set aside what has been applied", limit=FORKING_LIMIT)
def applied_is_not_poison(answer: Any) -> None:
    """Check that a message for an applied key is acknowledged, and never becomes a dead letter."""
    _set_up("a")
    given(f"'a' has been applied. Another message with that key comes, on its delivery {_LIMIT + 1}. limit={_LIMIT}.")
    run_on("A", partial(_consume, answer)).result()
    send("a")
    _deliver(_LIMIT)
    run_on("B", partial(_consume, answer)).result()
    _expect_state(["a"])


@CONSUME_ONCE.case("waits while another machine writes", limit=FORKING_LIMIT)
def waits_for_a_writer(answer: Any) -> None:
    """Check that the answer waits for the database while another machine writes to it."""
    _set_up("a")
    given("A has applied 'a', and now consumes 'b'. B holds the database's write lock for a moment.")
    consume = partial(_consume, answer)
    run_on("A", consume).result()
    send("b")
    with Scene() as scene:
        returned = beside_a_writer(scene, on("A", consume))
    _expect_state(["a", "b"])
    expect("returned", returned, ["b"])


def _fault(keys: list[str]) -> str | None:
    """Return what is wrong, or None if each key took effect once and every message was acknowledged."""
    effects = _effects()
    for key in keys:
        if (count := effects.count(key)) != 1:
            return f"{key!r} took effect {times(count)}." if count else f"{key!r} never took effect."
    if left := queue().waiting() + queue().dead():
        return f"{left[0]!r} took effect, but was never acknowledged."
    return None


@CONSUME_ONCE.case("applies each key once, despite SIGKILL at any moment", limit=FORKING_LIMIT)
def survives_a_kill(answer: Any) -> None:
    """Check that each key takes effect exactly once when one machine is killed and another takes over."""
    keys = ["a", "b"]
    given(f"The queue holds {keys}. A is killed. After the visibility timeout, B consumes what is left.")
    for dead in distinct_kills(on("A", partial(_consume, answer)), partial(_set_up, *keys)):
        _time_passes()
        if not (heir := run_on("B", partial(_consume, answer))).ok:
            raise Failure(killed(dead), f"B {heir}")
        if fault := _fault(keys):
            raise Failure(killed(dead), fault)


@CONSUME_ONCE.case("applies a key once when two machines hold its message", limit=FORKING_LIMIT)
def survives_a_race(answer: Any) -> None:
    """Check that a key takes effect once when two machines hold its message at the same time."""
    consume = partial(_consume, answer)
    given("The queue holds 'a'. A stalls for longer than the visibility timeout, and B starts.")
    for scene in pauses(partial(_set_up, "a"), lambda scene: scene.start("A", on("A", consume))):
        _time_passes()
        scene.say("A", "stalls")
        scene.start("B", on("B", consume))
        scene.play(B=None, A=None)
        if queue().waiting():  # One that lost the race may leave its message for the next delivery.
            _time_passes()
            scene.start("C", on("C", consume))
            scene.play(C=None)
        if fault := _fault(["a"]):
            raise scene.failure(fault)
        returned = {who: process.wait().value for who, process in scene.cast.items()}
        if sum(keys == ["a"] for keys in returned.values()) != 1:
            raise scene.failure(f"'a' took effect once, but they returned {returned}.")
