"""The simulated machines on which the four exercises are checked.

Each machine is a process. They share a database and a queue, and no other file.
"""

import itertools
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

from retrylab.checks.common.locks import race_failure
from retrylab.checks.exercise import Failure
from retrylab.faults.clock import use_real_time
from retrylab.faults.fleet import move_to
from retrylab.faults.jobs import Action, run_again
from retrylab.faults.kill_sweep import prepare
from retrylab.faults.queues import Queue
from retrylab.faults.race_sweep import Race, Stage, Turn
from retrylab.faults.stepping import Point, Stepped, Stepper, note, report_sql, unobserved
from retrylab.sandbox.outcome import Outcome
from retrylab.sandbox.scratch import here

DATABASE, QUEUE, RECORD = "app.db", "queue.db", "record"
HIDDEN_FOR = 3600
"""The queue's visibility timeout, in seconds.

It is so long that a message comes back only when a case lets the time pass, however slow the machine is.
"""


def queue() -> Queue:
    """Return the case's message queue."""
    return Queue(here(QUEUE), HIDDEN_FOR)


def send(*keys: str) -> None:
    """Put a message in the case's queue for each key."""
    for key in keys:
        queue().send(key, "deploy")


def sql(statement: str, *values: object) -> list[Any]:
    """Run one statement for the check itself, and return its rows.

    If the database is locked, raise an error at once.
    """
    with unobserved(), closing(sqlite3.connect(here(DATABASE), timeout=0, isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = OFF")
        return db.execute(statement, values).fetchall()


def is_locked() -> bool:
    """Return whether the database is locked, so that a commit by someone else would have to wait."""
    try:
        sql("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError:
        return True
    return False


def record(line: str) -> None:
    """Add a line to a list that every machine shares, and that a kill does not undo."""
    with unobserved(), here(RECORD).open("a", encoding="utf-8") as file:
        print(line, file=file)


def recorded() -> list[str]:
    """Return the lines that `record` has added."""
    with unobserved():
        return here(RECORD).read_text(encoding="utf-8").splitlines() if here(RECORD).exists() else []


def on(machine: str, job: Action) -> Action:
    """Return a job that runs `job` in the machine's own folder, and reports the SQL that it runs."""

    def run() -> object:
        move_to(machine, [DATABASE, QUEUE, RECORD])
        with unobserved():
            report_sql()
        return job()

    return run


def run_on(machine: str, job: Action) -> Outcome:
    """Run the job in a new process on this machine, and return how it ended."""
    return run_again(on(machine, job))


def killed(dead: Stepper) -> str:
    """Return the line of a verdict that says where A was killed."""
    point = dead.history[-1]
    return f"A is killed as it {point}." if point.when == "note" else f"A is killed {point}"


class _Told(str):
    """The text of a note, with a value attached."""

    value: object


def tell(text: str, value: object = None) -> None:
    """Make a `note` for the story, with a value attached for the case to judge."""
    told = _Told(text)
    told.value = value
    note(told)


def values_from(process: Stepper) -> list[Any]:
    """Return the values that a process has passed to `tell`, in order."""
    return [each.value for each in process.notes if isinstance(each, _Told)]


class Scene(Stage):
    """Machines that take turns, and the story of what they did."""

    def _record(self, who: str, point: Point) -> None:
        """Add a step to the story, as the SQL that ran if that is known.

        Opening and closing a connection are left out.
        """
        process, statements = self.cast[who], []
        if isinstance(process, Stepped):
            statements, process.statements = process.statements, []
        for statement in statements:
            # Times are rounded, because their last digits differ from one run to the next.
            short = re.sub(r"\d+\.\d{3,}", lambda number: f"{float(number[0]):.2f}", statement)
            self.turns.append(Turn(who, " ".join(short.split())))
        if not statements and point.call not in ("connect", "close"):
            super()._record(who, point)

    def failure(self, finding: str) -> Failure:
        """Return a failure that shows the story so far, and then this finding."""
        return race_failure(Race(tuple(self.turns)), finding)

    def play(self, **notes: int | None) -> None:
        """Step each named machine until it has made that many notes, or to its end for None.

        A machine that is blocked lets the next one run. They may pass the database's lock back and forth any number of
        times, so this never waits for one of them alone.
        """

        def has_further_to_go(who: str) -> bool:
            process, enough = self.cast[who], notes[who]
            return process.outcome is None and (enough is None or len(process.notes) < enough)

        while any(map(has_further_to_go, notes)):
            for who in notes:
                while has_further_to_go(who) and self.step(who, patient=False):
                    pass
                self._expect_no_error(who)
        for who in notes:  # It may have ended before this call.
            self._expect_no_error(who)

    def _expect_no_error(self, who: str) -> None:
        """Fail if the process `who` has ended with an error."""
        outcome = self.cast[who].outcome
        if outcome is None or outcome.ok:
            return
        if outcome.raised(NotImplementedError):
            outcome.result()
        raise Failure(*filter(None, [str(Race(tuple(self.turns))), f"{who} {outcome}"]))


def pauses(setup: Action, begin: Callable[[Scene], object]) -> Iterator[Scene]:
    """Yield a new scene for each place at which A can be paused, counting from where `begin` leaves it."""
    use_real_time()  # An answer may wait for the database in a loop of its own.
    for count in itertools.count(1):
        prepare(setup)
        with Scene() as scene:
            begin(scene)
            # Nothing that a rival could see happens between the end of one call and the start of the next.
            places = (point for point in iter(lambda: scene.step("A"), None) if point.when != "after")
            if not next(itertools.islice(places, count - 1, None), None):
                scene.play(A=None)
                scene.cast["A"].wait().result()
                return
            yield scene


def beside_a_writer(scene: Scene, job: Action) -> object:
    """Run `job` as A while B keeps taking the database's write lock, and return the job's result.

    B takes the lock at A's start and at each of A's notes. It holds the lock until A has to wait.
    """

    def held_at_the_start() -> object:
        note("starts")
        return job()

    use_real_time()  # An answer may wait for the database in a loop of its own.
    # Fork before B connects. A process that inherits an open connection treats its locks as held for ever.
    scene.add("A", process := Stepped(held_at_the_start, notes_only=True))
    scene.play(A=1)
    while process.outcome is None:
        with closing(sqlite3.connect(here(DATABASE), timeout=0, isolation_level=None)) as db:
            try:
                db.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                raise scene.failure("A has kept the database locked, so B cannot write.") from None
            scene.say("B", "locks the database")
            goal = len(process.notes) + 1
            scene.step("A", patient=False)
        if process.outcome is None:
            scene.say("B", "unlocks it")
        scene.play(A=goal)
    return process.wait().value
