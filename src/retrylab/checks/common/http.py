"""What the cases on real sockets and real time share."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from retrylab.checks.exercise import Failure, brief, times
from retrylab.faults.api import ARTIFACT, FakeAPI
from retrylab.faults.clock import own_real_sleep
from retrylab.sandbox import child
from retrylab.sandbox.outcome import Outcome

NETWORK_LIMIT = 6.0
"""The time limit for a case that makes many requests, or really waits. `within` catches a hang long before it."""
PATIENT = 30.0
"""A timeout for cases that are not about time, which no load on the machine will reach."""
IMPATIENT = 0.15
TOO_SLOW = "slow:0.6"
"""The behaviour for a reply that takes four times `IMPATIENT`.

That is less than 1 s, which is the shortest silence on which curl can be told to give up.
"""
SLOW = "slow:1.3"
"""The behaviour for a reply that takes longer than curl's 1 s, and far less than `PATIENT`."""

_DESCRIPTIONS = {
    "ok": "a proper reply",
    "redirect": "a 302 redirect",
    "304": "304, with an empty body",
    "no-accept": "no answer to the connection",
    "hang": "no reply",
    "slow": "a slow reply",
    "drip-headers": "headers that come a byte at a time",
    "drip-body": "a body that comes a little at a time",
    "close": "a closed connection",
    "reset": "a reset connection",
    "truncate": "half of a body",
    "bad-json": "a success with broken JSON",
    "empty": "an empty 200",
    "not-ready": '200 with {"ready": false}',
    "echo": "a 500 that quotes the request",
    "lose-reply": "no reply (after doing the work)",
}


def describe_server(script: Sequence[str | int]) -> str:
    """Describe a fake API's script in plain words."""

    def tell(word: str) -> str:
        name, _, argument = word.partition(":")
        if name.isdigit() and argument:
            dates = {"date+": f"a date {argument[5:]} s ahead", "date-": f"a date {argument[5:]} s ago"}
            value = dates.get(argument[:5], argument)
            return f"{name} with Retry-After: {value}"
        if name in ("slow", "drip-body", "drip-headers") and argument:
            return f"{_DESCRIPTIONS[name]} ({word!r})"
        if name == "not-http" and argument:
            return f"`{argument}` in place of a status line"
        return f"200 with the body `{argument}`" if name == "body" else _DESCRIPTIONS.get(name, name)

    return "The server gives " + ", then ".join(tell(str(word)) for word in script) + "."


@contextmanager
def within(seconds: float, complaint: str) -> Iterator[None]:
    """End the case if the block takes longer. It uses a thread, because an answer may want the alarm signal."""
    watchdog = threading.Timer(seconds, child.stop, [complaint, "stuck"])
    watchdog.daemon = True
    watchdog.start()
    try:
        yield
    finally:
        watchdog.cancel()


def outcome_of(call: Callable[[], object]) -> Outcome:
    """Call `call`, and return how it ended. A programming error, such as `NameError`, is raised again.

    Such a slip is not the error that a contract asks for, so it is reported as itself.
    """
    ended = Outcome.of_call(call)
    if isinstance(ended.error, NotImplementedError | NameError | AttributeError | TypeError | RecursionError):
        raise ended.error
    return ended


def describe_ending(ended: Outcome) -> str:
    """Return a sentence that says how the learner's code ended."""
    return f"Your code returned {brief(ended.value)}." if ended.ok else f"Your code {ended}"


def expect_requests(api: FakeAPI, count: int, ended: Outcome) -> None:
    """Fail unless the server got exactly `count` requests."""
    if len(api.log) != count:
        raise Failure(f"The server was asked {times(len(api.log))}. Expected: {times(count)}.", describe_ending(ended))


def expect_waits(waits: list[float], wanted: Sequence[float]) -> None:
    """Fail unless the answer made the wanted waits, with the `sleep` it was given. A wait of 0 counts as none."""
    if line := own_real_sleep():
        raise Failure("Your code called time.sleep, not the `sleep` it was given,", f"  at {line}")
    if [round(wait, 6) for wait in waits if wait] != [wait for wait in wanted if wait]:
        raise Failure(f"your sleeps:  {brief(waits)}", f"expected:     {list(wanted)}")


def described(content: bytes | None, old: bytes | None = None) -> str:
    """Describe the content of a file that should hold the artifact."""
    if content is None:
        return "missing"
    if content in (old, ARTIFACT):
        return "the whole download" if content == ARTIFACT else "as it was before"
    if ARTIFACT.startswith(content):
        return f"{len(content):,} of the download's {len(ARTIFACT):,} bytes"
    return f"{len(content):,} bytes that are not the download: {brief(content)}"
