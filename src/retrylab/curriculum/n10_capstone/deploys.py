"""Starting a deploy in either language, and reading what it did."""

import itertools
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from retrylab.checks.common.bash import SCRIPT_LIMIT, ending, recorded_sleep, refused_sleep, script_on_its_own_disk
from retrylab.checks.common.http import PATIENT, describe_ending, describe_server, described, outcome_of
from retrylab.checks.common.locks import BUSY
from retrylab.checks.common.next_day import DAY, on_another_day
from retrylab.checks.exercise import Failure, brief, given, last_printed
from retrylab.faults import trials
from retrylab.faults.api import ARTIFACT, FakeAPI
from retrylab.faults.clock import VirtualClock, own_real_sleep
from retrylab.faults.shell import Ran, Reply, Script, Shell
from retrylab.faults.stepping import Stepped, Stepper, note, unobserved
from retrylab.sandbox import child
from retrylab.sandbox.scratch import fresh_folder, here

ROOT = "my app"
MIGRATING, MIGRATED = "starts to migrate", "has migrated"
RELEASES_THE_LOCK = "releases the lock"

Words = Sequence[str | int]
_seeds = itertools.count()


class BadFile(str):
    """A note which says that `migrate` was given something other than the download."""


def new_machine() -> None:
    """Move to a fresh folder that holds only the deploy's empty root folder."""
    fresh_folder()
    Path(ROOT).mkdir()


def artifact(release: str = "42") -> bytes | None:
    """Return the content of the release's downloaded file, or None if there is no such file."""
    path = Path(ROOT, f"{release}.tar")
    return path.read_bytes() if path.is_file() else None


@dataclass(frozen=True)
class Conditions:
    """What one run of the deploy is given."""

    release: str = "42"
    budget: int = 1000
    timeout: float = int(PATIENT)
    migration_fails: bool = False
    migration_takes: float = 0
    next_day: bool = False
    seed: int = field(default_factory=lambda: next(_seeds))

    def migration(self, arguments: Sequence[Any], clock: VirtualClock) -> list[str]:
        """Advance the clock by the time that one call of `migrate` takes, and return the notes that the call makes."""
        clock.advance(self.migration_takes)
        path = Path(*map(str, arguments[:1]))
        content = path.read_bytes() if len(arguments) == 1 and path.is_file() else None
        notes = [MIGRATING]
        if content is None:
            passed = brief(list(map(str, arguments)))
            notes.append(BadFile(f"calls migrate with {passed}, which is not the path of a file"))
        elif content != ARTIFACT:
            notes.append(BadFile(f"calls migrate with a file that is {described(content)}"))
        if not self.migration_fails:
            notes.append(MIGRATED)
        return notes

    def script(self, answer: Path, url: str) -> Script:
        """Return a Bash answer as a script that runs under these conditions."""
        clock = VirtualClock(DAY if self.next_day else 0)

        def migrate(arguments: list[str]) -> Reply:
            return Reply(3 if self.migration_fails else 0, notes=tuple(self.migration(arguments, clock)))

        settings = {"BUDGET": self.budget, "TIMEOUT": self.timeout, "TZ": "UTC-24" if self.next_day else "UTC0"}
        commands = {"migrate": migrate, **recorded_sleep(clock)}
        return script_on_its_own_disk(
            answer, url, ROOT, self.release, clock=clock, seed=self.seed, commands=commands, **settings
        )

    def _call(self, answer: Any, url: str) -> tuple[int, list[float], str]:
        """Call a Python answer, and return its status, its sleeps, and a sentence that says how it ended."""
        clock = VirtualClock(4096.0)
        random.seed(self.seed)
        np.random.seed(self.seed)

        def migrate(path: Path) -> None:
            with unobserved():
                notes = self.migration([path], clock)
            for text in notes:
                note(text)
            if self.migration_fails:
                raise RuntimeError("the migration failed")

        settings = {"budget": self.budget, "timeout": self.timeout, "clock": clock.now, "sleep": clock.sleep}
        ended = outcome_of(lambda: answer(url, here(ROOT), self.release, migrate=migrate, **settings))
        if own_real_sleep():
            child.stop("called time.sleep, not the `sleep` it was given")
        status = BUSY if isinstance(ended.error, BlockingIOError) else int(ended.error is not None)
        return status, clock.waits, "Your deploy reported success." if ended.ok else describe_ending(ended)

    def start(self, answer: Any, url: str, *, stepped: bool = False) -> Stepper:
        """Start the learner's deploy under these conditions, and return the stepper that controls it."""
        if isinstance(answer, Path):
            return Shell(self.script(answer, url))
        return Stepped(lambda: self._call(answer, url), SCRIPT_LIMIT, notes_only=not (stepped or trials.camera))

    def run(self, answer: Any, url: str) -> "Deploy":
        """Run the learner's deploy to its end under these conditions, and return what it did."""
        with self.start(answer, url) as stepper:
            return Deploy.of(stepper)


@dataclass(frozen=True)
class Deploy:
    """What one run of the deploy did. In Python, a `status` of 1 stands for an exception."""

    status: int
    waits: list[float]
    ending_lines: tuple[str, ...]
    """The lines of a verdict that say how the run ended."""
    notes: list[str]
    requests: list[str] = field(default_factory=list)
    locked_out: bool = False
    """Whether the run was refused by a lock that an earlier run had left behind."""

    @classmethod
    def of(cls, stepper: Stepper) -> "Deploy":
        """Wait for a deploy's process to end, and return what it did."""
        outcome = stepper.wait()
        if isinstance(ran := outcome.value, Ran):
            lines = *filter(None, [refused_sleep(ran)]), ending(ran), *last_printed(ran.output)
            return cls(ran.status, ran.waits, lines, stepper.notes)
        status, waits, sentence = outcome.result()
        return cls(status, waits, (sentence, *last_printed(outcome.printed)), stepper.notes)

    @property
    def steps(self) -> list[str]:
        """The names of the steps that the run attempted."""
        tried = {"download": "GET" in self.requests, "migrate": MIGRATING in self.notes}
        return [step for step, did in (tried | {"register": "POST" in self.requests}).items() if did]

    @property
    def bad_file(self) -> str | None:
        """A sentence about the wrong file that the run gave to `migrate`, or None if it gave none."""
        return next((f"It {text}." for text in self.notes if isinstance(text, BadFile)), None)

    def failure(self, *lines: str) -> Failure:
        """Return a failure with these lines and how the run ended. If the run was locked out, report that instead."""
        if self.locked_out:
            return Failure(
                "The last run is refused, though no other is running, so it cannot show this property.",
                f'Fix "{RELEASES_THE_LOCK}" first.',
                blocked_by=RELEASES_THE_LOCK,
            )
        return Failure(*lines, *self.ending_lines)

    def expect_success(self) -> None:
        """Fail unless the deploy succeeded."""
        if self.status:
            raise self.failure("Expected the deploy to succeed.")

    def expect_failure(self) -> None:
        """Fail unless the deploy reported a failure, other than a busy lock."""
        if self.status in (0, BUSY):
            raise self.failure(
                "Expected the deploy to report a failure" + (", not a busy lock." if self.status else ".")
            )

    def expect_steps(self, *wanted: str) -> None:
        """Fail unless the deploy ran exactly these steps, in this order."""
        if self.steps != list(wanted):
            lists = [", ".join(steps) or "none" for steps in (self.steps, wanted)]
            raise self.failure(f"steps that it ran:  {lists[0]}", f"expected:           {lists[1]}")


class Site:
    """A machine and a server, on which a deploy is run one or more times. It describes each run for the verdict."""

    def __init__(self, answer: Any, api: FakeAPI) -> None:
        self.answer, self.api = answer, api
        self.history: list[str] = []

    def run(self, *words: str | int, situation: str = "", **settings: Any) -> Deploy:
        """Run the deploy once, while the server replies with `words`, and return what it did.

        A run is a fork, unless it is on the `next_day`. A Python answer then gets a new interpreter, with another salt
        for `hash`.
        """
        conditions = Conditions(**settings)
        details = [situation or (describe_server(words) if words else "The server behaves.")]
        if conditions.migration_fails:
            details.append("The migration fails.")
        new_python = conditions.next_day and not isinstance(self.answer, Path)
        if conditions.next_day:
            details.append("This run is on the next day" + (", in a new Python process." if new_python else "."))
        self.history.append(f"Run {len(self.history) + 1}, release {conditions.release}. {' '.join(details)}")
        given("\n".join(self.history))
        self.api.play(*words)
        before = len(self.api.log)
        job = partial(conditions.run, url=self.api.url)
        run: Deploy = on_another_day(job, self.answer, 2 * SCRIPT_LIMIT).result() if new_python else job(self.answer)
        requests = [request.method for request in self.api.log[before:]]
        return replace(run, requests=requests, locked_out=run.status == BUSY and len(self.history) > 1)


@contextmanager
def site(answer: Any, *, then: str | int = "ok") -> Iterator[Site]:
    """Yield a `Site` with a fresh folder and a new server."""
    new_machine()
    with FakeAPI(then=then) as api:
        yield Site(answer, api)
