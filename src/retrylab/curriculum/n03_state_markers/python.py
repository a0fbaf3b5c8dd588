"""The exercises of lesson 03."""

import os
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from retrylab.checks.exercise import (
    FORKING_LIMIT,
    Exercise,
    Failure,
    brief,
    expect,
    expect_raised,
    given,
    literal,
    times,
)
from retrylab.faults.jobs import run_again
from retrylab.faults.kill_sweep import distinct_kills
from retrylab.faults.stepping import Stepper, note
from retrylab.sandbox.interpreter import run_sandboxed
from retrylab.sandbox.limits import LIMIT
from retrylab.sandbox.outcome import Outcome
from retrylab.sandbox.process import Process
from retrylab.sandbox.scratch import fresh_folder, here

Step = Callable[[str, Callable[[], object]], object]
"""An answer with everything filled in but the step's name and its action."""

RUN_STEP = Exercise(
    id="run_step",
    points=3,
    hints=(
        "Three things happen: you test the state, you run the action, and you change the state. In which order?",
        "Record the step only after `action()` has returned. "
        "Use an empty file as the record, because it cannot be half-written.",
        'Make `state_dir` with its parents. If `state_dir / f"{name}.done"` exists, return False. Otherwise call '
        "`action()`, touch that file, and return True.",
    ),
    debrief="The marker appears in one step, and only after success, so unfinished work is never skipped. A kill "
    "between the action and the marker repeats the action: this is at-least-once, so keep each action idempotent.",
)

RUN_STEP_IF_CHANGED = Exercise(
    id="run_step_if_changed",
    points=3,
    hints=(
        "The marker must say which input the step used. "
        "Is an old marker still true while the action is working on a newer input?",
        "Take a digest of the source's bytes before the action. If the marker differs, it is out of date from that "
        "moment on: remove it, run the action, and only then write the new one.",
        "`digest = hashlib.sha256(source.read_bytes()).hexdigest()`. If the marker exists and holds `digest`, return "
        "False. Otherwise `marker.unlink(missing_ok=True)`, `action()`, `marker.write_text(digest)`. "
        "A kill during that write leaves a marker that matches nothing, which is safe.",
    ),
    debrief="The marker records its input, and it is removed before the action changes the output. A half-written "
    "hash matches nothing, so it only causes a repeat. "
    "The marker does not know about other inputs, or whether the output still exists.",
)


def _plain(answer: Any, state: str = "var/state") -> Step:
    """Return an answer to `run_step` as a `Step`."""
    return lambda name, action: answer(here(state), name, action)


def _with_source(answer: Any, state: str = "var/state") -> Step:
    """Return an answer to `run_step_if_changed` as a `Step`, and create its source file if that is missing."""
    if not here("settings").exists():
        here("settings").write_text("v1")
    return lambda name, action: answer(here(state), name, here("settings"), action)


def _calls(step: Step, name: str, result: object = None) -> tuple[int, object]:
    """Run the step, and return how often it called its action and what it returned."""
    calls = []

    def action() -> object:
        calls.append(name)
        return result

    returned = step(name, action)
    return len(calls), returned


def _expect_calls(observed: tuple[int, object], runs: bool) -> None:
    """Fail unless the action was called once or was skipped, as `runs` says, and the answer returned `runs`."""
    calls, returned = observed
    if calls != runs:
        what = f"was called {times(calls)}" if calls else "was skipped"
        raise Failure(f"The action {what}. Expected it to be {'called once' if runs else 'skipped'}.")
    expect("returned", returned, runs)


def _expect_run(step: Step, situation: str, runs: bool, name: str = "migrate", result: object = None) -> None:
    """Run the step, and expect it to call its action once if `runs` is true, and otherwise to skip it."""
    given(situation)
    _expect_calls(_calls(step, name, result), runs)


def _job(step: Step, *names: str) -> None:
    """Run the named steps in order, with a note when each action begins and ends, and when each call returns."""

    def action(name: str) -> None:
        note(f"{name} began")
        note(f"{name} ended")

    for name in names:
        step(name, partial(action, name))
        note(f"{name} returned")


def _killed(dead: Stepper) -> str:
    """Return the line of a verdict that says where the job was killed."""
    point = dead.history[-1]
    name, _, event = point.call.partition(" ")
    moments = {
        "began": f"in the middle of the action of {name!r}",
        "ended": f"as the action of {name!r} ended",
        "returned": f"after the call for {name!r} had returned",
    }
    return f"Killed {moments[event] if point.when == 'note' else point}"


def _must_run(dead: Stepper, name: str) -> bool | None:
    """Return True if a rerun must run this step, False if it must skip it, and None if it may do either.

    It may do either after a kill in the gap between the end of the action and its record.
    """
    if f"{name} ended" not in dead.notes:
        return True
    return False if f"{name} returned" in dead.notes else None


def _expect_resumed(dead: Stepper, step: Step, must_run: dict[str, bool | None]) -> None:
    """Expect a rerun to run or skip each step as `must_run` says, and the run after that to skip them all."""
    rerun = run_again(lambda: [{name: _calls(step, name)[0] for name in must_run} for _ in range(2)])
    if not rerun.ok:
        raise Failure(_killed(dead), f"The rerun {rerun}")
    first, second = rerun.value
    for name in must_run:
        if must_run[name] and not first[name]:
            raise Failure(_killed(dead), f"The rerun skipped {name!r}, which still had to be done.")
        if must_run[name] is False and first[name]:
            raise Failure(_killed(dead), f"The rerun repeated {name!r}, which had been finished and recorded.")
        if second[name]:
            raise Failure(_killed(dead), f"The rerun finished, but the run after that repeated {name!r}.")


def runs_once(bind: Callable[..., Step], answer: Any) -> None:
    """Check that the answer runs an action the first time, and skips it afterwards."""
    for result in None, False, "ok":
        fresh_folder()
        situation = f"The action returns {result!r}. state_dir is var/state, and even var does not exist yet."
        _expect_run(bind(answer), situation, True, result=result)
        if not here("var/state").is_dir():
            raise Failure("Afterwards, state_dir still does not exist.")
        for _ in range(2):
            _expect_run(bind(answer), f"The step has completed. Its action returned {result!r}.", False)


def remembers(bind: Callable[..., Step], answer: Any) -> None:
    """Expect a new Python process to skip a step that has completed."""
    given("The step completes. Then a new Python process asks for the same step.")
    Process(lambda: _calls(bind(answer), "migrate")).wait().result()
    _expect_calls(run_sandboxed(lambda: _calls(bind(answer), "migrate"), LIMIT).result(), False)


def keeps_steps_apart(bind: Callable[..., Step], answer: Any) -> None:
    """Check that the answer keeps a separate record for each step name and each state folder."""
    names = ["migrate-db", "migrate", "db", "install-1.2", "install-1.3", "install-1", "warm cache", "warm_cache"]
    for index, name in enumerate(names):
        _expect_run(bind(answer), f"Completed so far: {names[:index]}. Now {name!r}.", True, name)
    for name in names:
        _expect_run(bind(answer), f"Completed so far: {names}. Now {name!r} again.", False, name)
    _expect_run(bind(answer, "other/state"), "'migrate' has completed, but under another state_dir.", True)


def fails_cleanly(bind: Callable[..., Step], answer: Any) -> None:
    """Expect an action's exception to come out, and to leave only that step unfinished."""

    def fail(error: BaseException) -> None:
        raise error

    for error in (
        RuntimeError("no database"),
        FileExistsError("app"),
        FileNotFoundError("app"),
        KeyboardInterrupt(),
    ):
        fresh_folder()
        step = bind(answer)
        _calls(step, "download")
        given(f"The action raises {error!r}.")
        expect_raised(partial(step, "migrate", partial(fail, error)), error, "the action's exception")
        _expect_run(step, f"Last time, the action raised {error!r}.", True)
        _expect_run(
            step,
            "'download' completed, and then another step failed. Now 'download' again.",
            False,
            "download",
        )


def resumes(bind: Callable[..., Step], answer: Any) -> None:
    """Kill a job of two steps at each point, and expect a rerun to do what is left."""
    names = ["download", "migrate"]
    given("A job has two steps, 'download' and then 'migrate'.")
    for dead in distinct_kills(lambda: _job(bind(answer), *names), lambda: bind(answer)):
        _expect_resumed(dead, bind(answer), {name: _must_run(dead, name) for name in names})


for _exercise, _bind in (RUN_STEP, _plain), (RUN_STEP_IF_CHANGED, _with_source):
    _exercise.case("runs a step once")(partial(runs_once, _bind))
    _exercise.case("remembers in a new process", limit=FORKING_LIMIT)(partial(remembers, _bind))
    _exercise.case("keeps steps apart")(partial(keeps_steps_apart, _bind))
    _exercise.case("leaves a failed step unfinished")(partial(fails_cleanly, _bind))
    _exercise.case("resumes after a kill at any moment", limit=FORKING_LIMIT)(partial(resumes, _bind))
del _exercise, _bind


def _edit(content: bytes, modified: int = 10**9) -> None:
    """Write the source file, and set its modification time."""
    here("settings").write_bytes(content)
    os.utime(here("settings"), (modified, modified))


@RUN_STEP_IF_CHANGED.case("goes by the source's bytes")
def goes_by_content(answer: Any) -> None:
    """Check that the answer runs the step again exactly when the source file's bytes have changed."""
    step = _with_source(answer)
    _edit(b"v1")
    _calls(step, "migrate")
    _edit(b"v1", 2 * 10**9)
    _expect_run(step, "The source was saved again, with the same bytes.", False)
    _edit(b"v2", 2 * 10**9)
    _expect_run(step, "The source went from b'v1' to b'v2', with the same size and modification time.", True)
    _expect_run(step, "The source is still b'v2', and the step has completed with that.", False)
    previous = b"v2"
    for content in b"v1", b"v1\n", b"v1\r\n", b"", b"\xff\x00", b"x" * 100_000 + b"1", b"x" * 100_000 + b"2":
        _edit(content)
        _expect_run(step, f"The source went from {literal(previous)} to {literal(content)}.", True)
        _expect_run(step, f"The source is still {literal(content)}, and the step has completed with that.", False)
        previous = content


@RUN_STEP_IF_CHANGED.case("notices an edit made during the action")
def notices_a_late_edit(answer: Any) -> None:
    """Check that the step runs again if the source was edited while the action ran."""
    step = _with_source(answer)
    step("migrate", lambda: _edit(b"v2"))
    _expect_run(step, "The action began with b'v1'. While it ran, someone changed the source to b'v2'.", True)


@RUN_STEP_IF_CHANGED.case("recovers from a broken update", limit=FORKING_LIMIT)
def recovers_from_an_update(answer: Any) -> None:
    """Check that the answer reruns the right steps after an update was killed or failed."""

    def complete_then_edit() -> None:
        Process(lambda: [_calls(_with_source(answer), name) for name in ("download", "migrate")]).wait().result()
        _edit(b"v2")

    situation = "'migrate' completes with b'v1'. A run with b'v2' is killed."
    given(situation)
    step = _with_source(answer)
    for dead in distinct_kills(lambda: _job(step, "migrate"), complete_then_edit):
        shutil.copytree("var", "saved", symlinks=True)
        must_redo_old_input = True if "migrate began" in dead.notes else None
        sequels: list[tuple[str, bytes, dict[str, bool | None]]] = [
            ("stays at", b"v2", {"migrate": _must_run(dead, "migrate")}),
            ("goes back to", b"v1", {"download": False, "migrate": must_redo_old_input}),
            ("then changes to", b"", {"migrate": True}),  # A record that was cut short may be empty too.
        ]
        for change, content, must_run in sequels:
            shutil.rmtree("var")
            shutil.copytree("saved", "var", symlinks=True)
            _edit(content)
            given(f"{situation} The source {change} {content!r}.")
            _expect_resumed(dead, step, must_run)
        given(situation)
    for old in b"v1", b"":
        fresh_folder()
        _edit(old)
        given(f"The step completes with {old!r}. With b'v2', its action raises. The source goes back to {old!r}.")
        Process(lambda: _calls(step, "migrate")).wait().result()
        _edit(b"v2")
        Process(lambda: step("migrate", lambda: 1 / 0)).wait()
        _edit(old)
        _expect_calls(_calls(step, "migrate"), True)


MIGRATE = Exercise(
    id="migrate",
    points=4,
    hints=(
        "Where must the record of a migration live, so that it and the migration's changes cannot be separated?",
        "Keep a table of names in the same database. Put each migration's statements and the INSERT of its name in "
        "one transaction, and open that yourself: Python's sqlite3 opens none for CREATE or ALTER.",
        "Connect with `isolation_level=None`, and CREATE TABLE IF NOT EXISTS for the names. For each name not in it: "
        'execute "BEGIN", each statement, the INSERT (with a `?` for the name), then "COMMIT". Close in a `finally`.',
    ),
    debrief="The change and its marker commit together, so each migration takes effect exactly once. That holds "
    "only inside this database: a file written or an API called during a migration is not rolled back.",
)

_MIGRATIONS = {
    "create": ["CREATE TABLE prices (cents INTEGER)", "INSERT INTO prices VALUES (100)"],
    "add tax": ["ALTER TABLE prices ADD COLUMN taxed DEFAULT 1", "UPDATE prices SET cents = cents + 20"],
}
_STATES = ["there is no table prices", "prices holds cents=100", "prices holds cents=120, taxed=1"]


def _sql(statement: str) -> list[sqlite3.Row]:
    """Run one SQL statement on the case's database, and return its rows."""
    with closing(sqlite3.connect(here("app.db"), timeout=0, isolation_level=None)) as db:
        db.row_factory = sqlite3.Row
        return db.execute(statement).fetchall()


def _prices() -> str:
    """Describe what the table `prices` holds, in the words of `_STATES`."""
    if not (here("app.db").exists() and _sql("SELECT 1 FROM sqlite_master WHERE name = 'prices'")):
        return _STATES[0]
    rows = [", ".join(f"{name}={value}" for name, value in dict(row).items()) for row in _sql("SELECT * FROM prices")]
    return f"prices holds {' and '.join(rows) or 'no rows'}"


def _migrate(answer: Any, migrations: dict[str, list[str]]) -> Outcome:
    """Run the answer on the case's database in a new process, and return how it ended."""
    return run_again(lambda: answer(here("app.db"), migrations))


def _listing(migrations: dict[str, list[str]]) -> str:
    """Return the migrations as text for a verdict, with a line for each."""
    return "\n".join(f"  {name!r}: {'; '.join(statements)}" for name, statements in migrations.items())


def _expect_migrated(answer: Any, before: str, migrations: dict[str, list[str]], new: list[str], rows: str) -> None:
    """Run the answer, and fail unless it returns the `new` names and leaves these `rows`."""
    given(f"{before}\n{_listing(migrations)}")
    returned = _migrate(answer, migrations).result()
    if (found := _prices()) != rows:
        raise Failure(f"returned:    {brief(returned)}", f"afterwards:  {found}", f"expected:    {rows}")
    expect("returned", returned, new)


@MIGRATE.case("applies each migration once, in order", limit=FORKING_LIMIT)
def applies_once(answer: Any) -> None:
    """Check that the answer applies each migration once, in order."""
    _expect_migrated(answer, "A new database, and these migrations:", _MIGRATIONS, list(_MIGRATIONS), _STATES[2])
    _expect_migrated(answer, "A second run, with the same migrations:", _MIGRATIONS, [], _STATES[2])
    fresh_folder()
    _sql("CREATE TABLE customers (name)")
    _expect_migrated(answer, "A database with other tables in it:", _MIGRATIONS, list(_MIGRATIONS), _STATES[2])
    fresh_folder()
    _expect_migrated(answer, "A new database, and no migrations.", {}, [], _STATES[0])


@MIGRATE.case("knows migrations by name", limit=FORKING_LIMIT)
def knows_names(answer: Any) -> None:
    """Check that the answer knows an applied migration by its exact name, and not by its position."""
    _migrate(answer, _MIGRATIONS).result()
    rise = ["UPDATE prices SET cents = cents + 1"]
    more = {"create": _MIGRATIONS["create"], "tomorrow's rise": rise, "add tax": _MIGRATIONS["add tax"]}
    before = "'create' and 'add tax' have been applied. Now the migrations are:"
    _expect_migrated(answer, before, more, ["tomorrow's rise"], "prices holds cents=121, taxed=1")
    for cents, name in enumerate(["add", "add_tax", "1.1", "1.10"], 122):
        more[name] = rise
        before = f"All but {name!r} have been applied:"
        _expect_migrated(answer, before, more, [name], f"prices holds cents={cents}, taxed=1")
    more |= {"nothing to do": [], 'label "taxed"': ["UPDATE prices SET taxed = 'yes; 20'"]}
    rows = "prices holds cents=125, taxed=yes; 20"
    _expect_migrated(answer, "All but the last two have been applied:", more, list(more)[-2:], rows)
    _expect_migrated(answer, "All of these have been applied:", more, [], rows)


def _fault_in_failing(answer: Any, migrations: dict[str, list[str]], complaint: str) -> str | None:
    """Run migrations that fail, and return what is wrong with how the answer handled that, or None."""
    try:
        returned = answer(here("app.db"), migrations)
    except sqlite3.Error as error:
        if complaint not in str(error):
            return f"Your code raised {brief(error)}. Expected the statement's own error, which says {complaint!r}."
        try:
            _sql("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return "The error came out, but the database is still locked: its transaction has been left open."
        return None
    return f"Your code returned {brief(returned)}. Expected the error from sqlite3 to come out."


@MIGRATE.case("undoes a migration that fails, and only that one", limit=FORKING_LIMIT)
def undoes_a_failure(answer: Any) -> None:
    """Check that the answer undoes a migration that fails, and keeps the earlier ones."""
    alter, update = _MIGRATIONS["add tax"]
    for statement, mistake, complaint in [
        (update, "UPDATE typo SET x = 1", "no such table"),
        # An answer may take these two errors for a sign that the migration has been applied before.
        (alter, "CREATE TABLE prices (cents INTEGER)", "already exists"),
        (update, "INSERT INTO prices (rowid, cents) VALUES (1, 50)", "UNIQUE constraint failed"),
    ]:
        fresh_folder()
        broken = _MIGRATIONS | {
            "add tax": [statement, mistake],
            "later": ["DELETE FROM prices"],
        }
        given(f"A new database. The second migration fails at its second statement:\n{_listing(broken)}")
        if fault := Process(partial(_fault_in_failing, answer, broken, complaint)).wait().result():
            raise Failure(fault)
        expect("afterwards", _prices(), _STATES[1])
        _expect_migrated(answer, "'add tax' failed last time, and is now fixed:", _MIGRATIONS, ["add tax"], _STATES[2])


@MIGRATE.case("applies each migration exactly once, despite a kill at any moment", limit=FORKING_LIMIT)
def survives_a_kill(answer: Any) -> None:
    """Check that no kill leaves part of a migration, and that a rerun applies the rest."""
    given(f"A new database, and these migrations:\n{_listing(_MIGRATIONS)}")
    for dead in distinct_kills(lambda: answer(here("app.db"), _MIGRATIONS)):
        if (rows := _prices()) not in _STATES:
            raise Failure(_killed(dead), f"Afterwards, {rows}: part of a migration has been kept.")
        rerun = _migrate(answer, _MIGRATIONS)
        if not rerun.ok:
            raise Failure(_killed(dead), f"The rerun {rerun}")
        if _prices() != _STATES[2]:
            raise Failure(_killed(dead), f"after the rerun:  {_prices()}", f"expected:         {_STATES[2]}")
