"""Games on Python answers."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from retrylab.faults.accounts import Accounts
from retrylab.faults.stepping import unobserved
from retrylab.games.rules import Fault
from retrylab.puzzles.for_answers.goals import AnswerGame, Job, charge_game, lock_game, marker_game
from retrylab.puzzles.props import (
    DATABASE,
    NEW,
    OLD,
    charge_card,
    config,
    count_lines,
    install_release,
    migrate,
    old_config,
    queue,
    sql,
)
from retrylab.sandbox.scratch import here

_MIGRATIONS = {"add tax": ["UPDATE prices SET cents = cents + 20"]}


def _with_url(call: Callable[[Any, str], object]) -> Job:
    """Return a job that loads the answer, and passes it to `call` with the server's address.

    Each copy loads the answer itself, so that a name such as `fsync` finds the function that the game watches.
    """

    def run(load: Callable[[], Any], url: str) -> object:
        with unobserved():
            answer = load()
        return call(answer, url)

    return lambda load, url: partial(run, load, url)


def _job(call: Callable[[Any], object]) -> Job:
    """Return a job that loads the answer, and passes it to `call`."""
    return _with_url(lambda answer, url: call(answer))


def _config_game(data: str | bytes) -> AnswerGame:
    """Return a game in which the player tries to leave `config.ini` with neither its old nor its new text."""
    return AnswerGame(
        "Make `config.ini` hold neither the old text nor the new, or let it finish without the new.",
        _job(lambda answer: answer(here("config.ini"), data)),
        config,
        is_done=lambda facts: facts.state == NEW,
        is_harmed=lambda facts: facts.state not in (OLD, NEW),
        setup=old_config,
    )


def _inside(lock: Any, *arguments: object, **options: object) -> None:
    """Take the learner's lock, and install a release while holding it."""
    with lock(here("deploy.lock"), *arguments, **options):
        install_release()


def _charge(payload: str) -> str:
    """Charge the card, and return the result that the learner's handler must store."""
    charge_card()
    return "charged"


def _bill(db: Any, message: Any) -> None:
    """Add a bill for a message's key to the database."""
    db.execute("INSERT INTO bills VALUES (?)", [message.key])


def _one_message() -> None:
    """Create the consumer's tables, and send one message."""
    sql("CREATE TABLE done (key TEXT PRIMARY KEY)")
    sql("CREATE TABLE bills (key)")
    queue().send("42")


def _one_row() -> None:
    """Create an outbox with one row, and an empty queue."""
    sql("CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT, body TEXT)")
    sql("INSERT INTO outbox (key, body) VALUES ('42', 'deploy')")
    queue().waiting()


def _deploy(answer: Any, url: str) -> None:
    """Call the learner's capstone deploy for release 42."""
    answer(url, here(), "42", migrate=lambda path: migrate(), budget=60, timeout=30, clock=time.time, sleep=time.sleep)


GAMES = {
    "write_atomic": _config_game(NEW),
    "ensure_account": AnswerGame(
        "Let it finish while the account is not complete, or make the next run fail.",
        _job(lambda answer: answer(Accounts(here("accounts")), "deploy", "web")),
        lambda: str(Accounts(Path("accounts"))),
        is_done=lambda facts: facts.state == "groups: web; users: deploy (in web)",
    ),
    "mkdir_lock": lock_game(_job(_inside), kills=0),
    "exclusive": lock_game(_job(_inside), kills=1),
    "acquire_within": lock_game(_job(lambda answer: _inside(answer, 0, clock=time.time, sleep=time.sleep)), kills=1),
    "run_step": marker_game(_job(lambda answer: answer(here("state"), "migrate", migrate))),
    "run_step_if_changed": marker_game(
        _job(lambda answer: answer(here("state"), "migrate", here("config.ini"), migrate)), old_config
    ),
    "migrate": AnswerGame(
        "Get the tax added twice, or not at all.",
        _job(lambda answer: answer(here(DATABASE), _MIGRATIONS)),
        lambda: sql("SELECT cents FROM prices"),
        is_done=lambda facts: facts.state == [120],
        setup=lambda: sql("CREATE TABLE prices AS SELECT 100 AS cents"),
    ),
    "charge_once": charge_game(
        _with_url(
            lambda answer, url: answer(f"{url}/charges", "order-42", 500, attempts=3, timeout=30, sleep=time.sleep)
        )
    ),
    "idempotent_handler": AnswerGame(
        "Get the card charged twice for one key.",
        _job(lambda answer: answer(here("state"), "k1", '{"amount": 500}', _charge)),
        lambda: count_lines("charges"),
        is_done=lambda facts: facts.state == 1,
        is_harmed=lambda facts: facts.state > 1,
        setup=Path("state").mkdir,
        copies=2,
        kills=0,
    ),
    "deploy": charge_game(_with_url(_deploy)),
    "replace_file": _config_game(NEW.encode()),
    "save_durably": replace(_config_game(NEW.encode()), kills=0, faults=(Fault.POWER,), power_file="config.ini"),
    "with_lease": lock_game(
        _job(
            lambda answer: answer(here(DATABASE), "deploy", lambda *_: install_release(), seconds=30, clock=time.time)
        ),
        kills=0,
        setup=lambda: sql("CREATE TABLE leases (name TEXT PRIMARY KEY, token INTEGER, expires REAL)"),
    ),
    "consume_once": AnswerGame(
        "Get the message billed twice, or not at all.",
        _job(lambda answer: answer(queue(), here(DATABASE), _bill, limit=3)),
        lambda: sql("SELECT key FROM bills"),
        is_done=lambda facts: facts.state == ["42"],
        setup=_one_message,
    ),
    "relay_outbox": AnswerGame(
        "Let it finish while the queue has no message.",
        _job(lambda answer: answer(here(DATABASE), queue())),
        lambda: queue().waiting(),
        is_done=lambda facts: facts.state,
        setup=_one_row,
    ),
    "drain": marker_game(_job(lambda answer: answer(queue(), lambda message: migrate())), lambda: queue().send("42")),
}
