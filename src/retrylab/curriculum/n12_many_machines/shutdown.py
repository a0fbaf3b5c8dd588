"""The checks of `drain`, a worker that stops when it is asked to."""

import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count, product
from typing import Any

from retrylab.checks.exercise import FORKING_LIMIT, Exercise, Failure, brief, expect, expect_raised, given
from retrylab.curriculum.n12_many_machines.machines import (
    HIDDEN_FOR,
    QUEUE,
    Scene,
    killed,
    on,
    pauses,
    queue,
    record,
    recorded,
    run_on,
    send,
    tell,
    values_from,
)
from retrylab.faults.kill_sweep import distinct_kills, prepare
from retrylab.faults.queues import Message, Queue
from retrylab.faults.stepping import Stepped, note
from retrylab.sandbox.scratch import fresh_folder, here

DRAIN = Exercise(
    id="drain",
    points=3,
    stages={
        "Empty the queue": (
            "handles_and_acknowledges_every_message",
            "holds_one_message_at_a_time",
            "lets_an_exception_out_and_keeps_its_message",
            "loses_nothing_to_sigkill_at_any_moment",
            "shares_the_queue_with_another_worker",
        ),
        "Stop after SIGTERM": (
            "stops_cleanly_after_sigterm_at_any_moment",
            "takes_a_second_sigterm_as_it_took_the_first",
            "lets_an_exception_out_after_sigterm_too",
        ),
        "Put the old handler back": ("leaves_sigterm_as_it_found_it_and_starts_afresh",),
    },
    hints=(
        "A signal's handler can run between any two of your lines. What is the least that it could do?",
        "Let the handler only set a flag that belongs to this call. Look at the flag before each `receive`, and "
        "nowhere else. `signal.signal` returns the handler that it replaces.",
        "`stop = []`, then `old = signal.signal(signal.SIGTERM, lambda *_: stop.append(True))`. In a `try`: "
        "`while not stop and (message := queue.receive())`, handle it, acknowledge it and count it. "
        "In the `finally`: `signal.signal(signal.SIGTERM, old)`.",
    ),
    debrief="The handler only sets a flag, so the loop chooses where to stop: between two messages. That helps only "
    "if a message takes less time than the grace period. "
    "After SIGKILL, the current message is delivered again, so `handle` must still be safe to repeat.",
)

_KEYS = ["a", "b", "c"]
_SIGNAL, _RECEIVE, _BEGUN = "signal", "receive", "begun"


def _handle(message: Message) -> None:
    """Record that a message was handled."""
    record(message.key)


def _plain(answer: Any) -> object:
    """Run the answer with a `handle` that only records each key."""
    return answer(queue(), _handle)


@DRAIN.case("handles and acknowledges every message", gate=True)
def handles_everything(answer: Any) -> None:
    """Check that the answer handles and acknowledges each message, and returns their number."""
    for keys in _KEYS, [], ["a", "b", "a"], [str(number) for number in range(12)]:
        fresh_folder()
        send(*keys)
        given(f"The queue holds {keys}.")
        returned = _plain(answer)
        expect("handled", recorded(), keys)
        expect("left in the queue", queue().waiting(), [])
        expect("dead letters", queue().dead(), [])
        expect("returned", returned, len(keys))
    fresh_folder()
    send("a")
    given("The queue holds ['a']. handle returns False.")
    returned = answer(queue(), lambda message: False)
    expect("left in the queue", queue().waiting(), [])
    expect("returned", returned, 1)


@DRAIN.case("holds one message at a time")
def holds_one(answer: Any) -> None:
    """Check that the answer does not take the next message before it has finished with this one."""
    send(*_KEYS)
    given(f"The queue holds {_KEYS}.")
    held: dict[str, list[str]] = {}

    def handle(message: Message) -> None:
        held[message.key] = [key for key in queue().waiting() if key not in [*queue().visible(), message.key]]

    answer(queue(), handle)
    for key, others in held.items():
        if others:
            raise Failure(f"While {key!r} was being handled, {others} had been received and not acknowledged.")


@DRAIN.case("lets an exception out, and keeps its message")
def keeps_a_failure(answer: Any) -> None:
    """Check that an exception from `handle` reaches the caller, and that its message stays in the queue."""

    def handle(error: BaseException, message: Message) -> None:
        if message.key == "b":
            raise error
        _handle(message)

    for error in ValueError("bad release"), KeyboardInterrupt():
        fresh_folder()
        send(*_KEYS)
        given(f"The queue holds {_KEYS}. For 'b', handle raises {error!r}.")
        expect_raised(partial(answer, queue(), partial(handle, error)), error, "handle's exception")
        expect("handled", recorded(), ["a"])
        expect("left in the queue", queue().waiting(), ["b", "c"])


@dataclass(frozen=True)
class _Narrated(Queue):
    """A queue that makes a note of each call. It calls `moment` before and after each `receive` and `ack`.

    Those are the places where a case can send SIGTERM.
    """

    moment: Callable[[], None] = lambda: None

    def receive(self) -> Message | None:
        """Take the next message and report it. The case may send a signal just before or just after."""
        tell("calls receive()", _RECEIVE)
        self.moment()
        message = super().receive()
        tell(f"gets {message.key!r}" if message else "gets None")
        self.moment()
        return message

    def ack(self, message: Message) -> None:
        """Acknowledge a message and report it. The case may send a signal just before or just after."""
        self.moment()
        super().ack(message)
        tell(f"acknowledges {message.key!r}")
        self.moment()

    def release(self, message: Message) -> None:
        """Put a message back in the queue, and report it."""
        super().release(message)
        tell(f"releases {message.key!r}")


def _terminate(pid: int) -> None:
    """Send SIGTERM to the process, and give its handler time to run."""
    os.kill(pid, signal.SIGTERM)
    if threading.active_count() > 1 or pid != os.getpid():
        threading.Event().wait(0.1)  # The handler may run in another thread or process.


def _signalled_at(answer: Any, *chosen: int) -> object:
    """Run the answer, and send it SIGTERM at each of the chosen moments, which are numbered from 0."""
    pid, moments = os.getpid(), count()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def moment() -> None:
        if next(moments) in chosen:
            tell("is sent SIGTERM", _SIGNAL)
            _terminate(pid)

    def handle(message: Message) -> None:
        tell(f"begins to handle {message.key!r}", _BEGUN)
        moment()
        _handle(message)
        tell(f"has handled {message.key!r}")

    return answer(_Narrated(here(QUEUE), HIDDEN_FOR, moment), handle)


def _fault_in_stopping(events: list[object], keys: list[str], returned: object) -> str | None:
    """Return what is wrong with how the worker stopped after SIGTERM, or None."""
    handled, waiting = recorded(), queue().waiting()
    if _RECEIVE in events[events.index(_SIGNAL) :]:
        return "A called receive() again after SIGTERM."
    if events.count(_BEGUN) > len(handled):
        return "A call of handle was cut short."
    if lost := [key for key in keys if key not in handled + waiting]:
        return f"{lost[0]!r} has left the queue, and was never handled."
    if again := [key for key in handled if key in waiting]:
        return f"{again[0]!r} was handled and not acknowledged, so it will be delivered again."
    if hidden := [key for key in waiting if key not in queue().visible()]:
        return f"{hidden[0]!r} was neither handled nor released, so nobody can have it until its timeout."
    return None if returned == len(handled) else f"A returned {brief(returned)}, having handled {len(handled)}."


@DRAIN.case("stops cleanly after SIGTERM at any moment", limit=FORKING_LIMIT)
def stops_cleanly(answer: Any) -> None:
    """Check that the answer stops cleanly, at whichever moment SIGTERM comes."""
    keys = _KEYS[:2]
    given(f"The queue holds {keys}. Your function runs as process A.")
    for chosen in count():
        prepare(partial(send, *keys))
        with Scene() as scene:
            scene.add("A", worker := Stepped(partial(_signalled_at, answer, chosen), notes_only=True))
            scene.play(A=None)
            if _SIGNAL not in values_from(worker):
                return
            if fault := _fault_in_stopping(values_from(worker), keys, worker.wait().value):
                raise scene.failure(fault)


@DRAIN.case("takes a second SIGTERM as it took the first", limit=FORKING_LIMIT)
def is_asked_twice(answer: Any) -> None:
    """Check that the answer still stops cleanly when a second SIGTERM comes."""
    send(*_KEYS)
    given(f"The queue holds {_KEYS}. Your function runs as process A.")
    with Scene() as scene:
        # The third moment is in the first call of handle, and the fourth is just before its acknowledgement.
        scene.add("A", worker := Stepped(partial(_signalled_at, answer, 2, 3), notes_only=True))
        scene.play(A=None)
        if fault := _fault_in_stopping(values_from(worker), _KEYS, worker.wait().value):
            raise scene.failure(fault)


@DRAIN.case("lets an exception out after SIGTERM too")
def fails_while_stopping(answer: Any) -> None:
    """Check that an exception from `handle` reaches the caller after SIGTERM too."""
    error, pid = ValueError("bad release"), os.getpid()

    def handle(message: Message) -> None:
        _terminate(pid)
        raise error

    send(*_KEYS)
    given(f"The queue holds {_KEYS}. While 'a' is being handled, SIGTERM comes, and then handle raises {error!r}.")
    expect_raised(partial(answer, queue(), handle), error, "handle's exception")
    expect("left in the queue", queue().waiting(), _KEYS)


@DRAIN.case("leaves SIGTERM as it found it, and starts afresh")
def leaves_no_trace(answer: Any) -> None:
    """Check that the answer restores the SIGTERM handler however it ends, and that the next call works as usual."""
    heard, pid = list[int](), os.getpid()

    def handle(signalled: bool, error: type[BaseException] | None, message: Message) -> None:
        if signalled:
            _terminate(pid)
        if error:
            raise error

    handlers: dict[str, Callable[[int, object], None] | signal.Handlers] = {
        "a SIGTERM handler of its own": lambda number, frame: heard.append(number),
        "the default SIGTERM handler, signal.SIG_DFL": signal.SIG_DFL,
    }
    endings = [
        ("has emptied the queue", ["a"], False, None),
        ("has found the queue empty", [], False, None),
        ("has let out a ValueError from handle", ["a"], False, ValueError),
        ("has let out a KeyboardInterrupt from handle", ["a"], False, KeyboardInterrupt),
        ("has stopped for SIGTERM", ["a"], True, None),
        ("has had SIGTERM, and then let out a ValueError from handle", ["a"], True, ValueError),
    ]
    for (kind, handler), (ending, keys, signalled, error) in product(handlers.items(), endings):
        fresh_folder()
        send(*keys)
        signal.signal(signal.SIGTERM, handler)
        given(f"The program has {kind}. Your function {ending}.")
        with suppress(ValueError, KeyboardInterrupt):
            answer(queue(), partial(handle, signalled, error))
        if signal.getsignal(signal.SIGTERM) != handler:
            raise Failure("Now SIGTERM has a different handler.")
        if callable(handler):
            heard.clear()
            _terminate(pid)
            if not heard:
                raise Failure("Then SIGTERM came, and the program's own handler was not called.")
        fresh_folder()
        send(*_KEYS)
        given(f"One call {ending}. The same process calls it again, on a queue that holds {_KEYS}.")
        returned = _plain(answer)
        expect("handled", recorded(), _KEYS)
        expect("returned", returned, len(_KEYS))


@DRAIN.case("loses nothing to SIGKILL at any moment", limit=FORKING_LIMIT)
def survives_a_kill(answer: Any) -> None:
    """Check that every message is handled at least once when one machine is killed and another takes over."""
    keys = _KEYS[:2]

    def handle(message: Message) -> None:
        note(f"begins to handle {message.key!r}")
        _handle(message)

    given(f"The queue holds {keys}. A is killed. After the visibility timeout, B drains the queue.")
    for dead in distinct_kills(on("A", lambda: answer(queue(), handle)), partial(send, *keys)):
        queue().advance(HIDDEN_FOR + 1)
        if not (heir := run_on("B", partial(_plain, answer))).ok:
            raise Failure(killed(dead), f"B {heir}")
        if lost := [key for key in keys if key not in recorded()]:
            raise Failure(killed(dead), f"Nobody ever handled {lost[0]!r}.")


@DRAIN.case("shares the queue with another worker", limit=FORKING_LIMIT)
def shares(answer: Any) -> None:
    """Check that two workers on one queue handle each message exactly once."""
    keys = _KEYS[:2]
    given(f"The queue holds {keys}. A is paused while B drains it. No visibility timeout runs out.")
    for scene in pauses(partial(send, *keys), lambda scene: scene.start("A", on("A", partial(_plain, answer)))):
        scene.start("B", on("B", partial(_plain, answer)))
        scene.play(B=None, A=None)
        if sorted(recorded()) != keys:
            raise scene.failure(f"Between them they handled {recorded()}. Expected each message once.")
        if sum(counts := [scene.cast[who].wait().value for who in "AB"]) != len(keys):
            raise scene.failure(f"They handled {len(keys)} messages, but A returned {counts[0]} and B {counts[1]}.")
