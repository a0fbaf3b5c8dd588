"""Puzzles about a deploy that calls a server."""

import importlib
import random
import uuid
from types import SimpleNamespace

from retrylab.games.inside.clock import clock
from retrylab.games.rules import Facts, Fault
from retrylab.puzzles.props import count_lines, download_is_whole, nothing, size_of
from retrylab.puzzles.puzzle import Puzzle

_KEYS = "If two requests have the same `Idempotency-Key` header, the server charges only for the first."


def _is_not_charged_once(facts: Facts) -> bool:
    """Return whether the customer was charged twice, or the game ended without a charge and a successful run."""
    return facts.charges > 1 or (facts.is_over and not (facts.charges and facts.succeeded))


def _steady_uuid() -> SimpleNamespace:
    """Return a stand-in for the `uuid` module, whose values differ between runs but are the same in each replay.

    So a key does not change on the screen when the game is replayed.
    """
    draws = random.Random(clock.skipped)
    return SimpleNamespace(**vars(uuid) | {"uuid4": lambda: uuid.UUID(bytes=draws.randbytes(16), version=4)})


PUZZLES = [
    Puzzle(
        id="hang",
        title="The server says nothing",
        story="Each deploy takes the lock, and asks a server whether it is ready. `urlopen` is from Python's own "
        "`urllib`. A server that hangs takes a request, and then neither answers nor closes the connection.",
        goal="Make one deploy wait for ever, so that the other is refused.",
        hints=("How long does `urlopen` wait by default?", "Hang the server, step A to its request, and then step B."),
        par=6,
        what_happened="`urlopen` has no time limit by default, so the deploy waits for ever and reports no error. "
        "It still holds the lock, so every later deploy is refused too.",
        code="""
            def deploy():
                with open("deploy.lock", "a") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    urlopen(URL + "/ready")
                    install_release()
        """,
        job="ask the server, and call `install_release()`",
        repair_hints=("A deploy that fails releases its lock. Make the wait fail.", "Pass `timeout=5` to `urlopen`."),
        repair="""
            def deploy():
                with open("deploy.lock", "a") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    urlopen(URL + "/ready", timeout=5)
                    install_release()
        """,
        copies=2,
        faults=(Fault.HANG,),
        has_server=True,
        props={"urlopen": lambda: importlib.import_module("urllib.request").urlopen},
        inspect=nothing,
        breaks=lambda facts: facts.hung and len(facts.ended) > facts.succeeded,
        works=lambda facts: facts.notes == 2 and facts.requests >= 2,
    ),
    Puzzle(
        id="lost_reply",
        title="It failed, and it worked",
        story=f"The deploy asks a server to charge 500 cents, and tries again if the connection breaks. {_KEYS}",
        goal="Get the customer charged twice.",
        hints=("A broken connection does not say whether the server did the work.", "Lose the reply before you step."),
        par=3,
        what_happened="The server made the charge, and its reply was lost on the way back. "
        "To the deploy that looked like a request that never arrived, so it sent another.",
        code="""
            def deploy():
                for attempt in range(3):
                    try:
                        return httpx.post(URL + "/charges", json={"amount": 500})
                    except httpx.TransportError:
                        time.sleep(1)
        """,
        job="make one charge",
        repair_hints=(
            "Keep the retry. Give the server a way to see that the second request is a repeat.",
            'Add `headers={"Idempotency-Key": "release-42"}` to the request.',
        ),
        repair="""
            def deploy():
                key = {"Idempotency-Key": "release-42"}
                for attempt in range(3):
                    try:
                        return httpx.post(URL + "/charges", json={"amount": 500}, headers=key)
                    except httpx.TransportError:
                        time.sleep(1)
        """,
        faults=(Fault.LOST_REPLY,),
        has_server=True,
        inspect=nothing,
        breaks=_is_not_charged_once,
        works=lambda facts: facts.charges == 1,
    ),
    Puzzle(
        id="new_key_each_run",
        title="A key that is forgotten",
        story=f"{_KEYS} This deploy makes a random key, and uses it for every attempt. It also keeps a marker.",
        goal="Get the customer charged twice.",
        hints=(
            "Losing a reply does no harm here. Where is the key kept?",
            "Kill the deploy after its request, and before it makes the marker.",
        ),
        par=5,
        what_happened="The key was only in the memory of the first run, so the kill destroyed it. "
        "The second run made a new key, and the server took that for a new charge.",
        code="""
            def deploy():
                if Path("charged").exists():
                    return
                key = {"Idempotency-Key": uuid.uuid4().hex}
                for attempt in range(3):
                    with suppress(httpx.TransportError):
                        httpx.post(URL + "/charges", json={"amount": 500}, headers=key)
                        break
                Path("charged").touch()
        """,
        job="make one charge",
        repair_hints=(
            "Every run for this release must send the same key.",
            'Make the key from what is being paid for, such as `"release-42"`.',
        ),
        repair="""
            def deploy():
                if Path("charged").exists():
                    return
                key = {"Idempotency-Key": "release-42"}
                for attempt in range(3):
                    with suppress(httpx.TransportError):
                        httpx.post(URL + "/charges", json={"amount": 500}, headers=key)
                        break
                Path("charged").touch()
        """,
        kills=1,
        faults=(Fault.LOST_REPLY,),
        props={"uuid": _steady_uuid},
        has_server=True,
        inspect=nothing,
        breaks=_is_not_charged_once,
        works=lambda facts: facts.charges == 1,
    ),
    Puzzle(
        id="duplicate_requests",
        actor="handler",
        title="On the server's side",
        story="Now you are the server. A request and its retry arrive together, with the same key, and two processes "
        "handle them. The file `key-42` records that this key has been charged.",
        goal="Get the card charged twice.",
        hints=(
            "The key is recorded only after the charge.",
            "Let both look for the key before either has recorded it.",
        ),
        par=4,
        what_happened="Both processes looked for the key before either had recorded it, so both charged the card. "
        "A server must claim a key in one step, before it does the work.",
        code="""
            def handler():
                key = Path("key-42")
                if not key.exists():
                    charge_card()
                    key.touch()
        """,
        job="charge the card once, and raise no error for a repeat",
        repair_hints=(
            "Claim the key first, with one call that fails if it is already claimed.",
            "Call `key.touch(exist_ok=False)` in a `try`, and `return` on `FileExistsError`. Then charge.",
        ),
        repair="""
            def handler():
                try:
                    Path("key-42").touch(exist_ok=False)
                except FileExistsError:
                    return
                charge_card()
        """,
        copies=2,
        inspect=lambda: count_lines("charges"),
        breaks=lambda facts: facts.state > 1 or (facts.is_over and not facts.state),
        works=lambda facts: facts.state == 1,
    ),
    Puzzle(
        id="cached_download",
        title="Already downloaded",
        story="The deploy downloads the release unless it has it already. It passes every test in which it runs to its "
        "end. Some lines make more than one call, and Expand lets you step through those calls.",
        goal="Let the deploy finish while `app.tar` is not the whole download.",
        hints=(
            "`write_bytes` looks like one step. Press Expand when that line is next.",
            "Use One call, so that only the `open` inside `write_bytes` runs. Then kill the deploy.",
        ),
        par=5,
        what_happened="`write_bytes` opens the file and then writes to it, and the kill came in between. "
        "Every later run takes the empty file for a finished download.",
        code="""
            def deploy():
                if not Path("app.tar").exists():
                    reply = httpx.get(URL + "/artifact").raise_for_status()
                    Path("app.tar").write_bytes(reply.content)
        """,
        job="save the download as `app.tar`",
        repair_hints=(
            "Give the file its real name only when it is complete.",
            'Write to "app.part", and then call `os.replace("app.part", "app.tar")`.',
        ),
        repair="""
            def deploy():
                if not Path("app.tar").exists():
                    reply = httpx.get(URL + "/artifact").raise_for_status()
                    Path("app.part").write_bytes(reply.content)
                    os.replace("app.part", "app.tar")
        """,
        kills=1,
        has_server=True,
        inspect=lambda: size_of("app.tar"),
        breaks=lambda facts: facts.is_over and not (facts.succeeded and download_is_whole(facts.state)),
        works=lambda facts: download_is_whole(facts.state),
    ),
]
