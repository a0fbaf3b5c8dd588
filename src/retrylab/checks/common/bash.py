"""The words that cases about scripts share."""

import copy
import itertools
import operator
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from retrylab.checks.exercise import STARTER, Failure, brief, figure, given, last_printed, times
from retrylab.faults.api import FakeAPI
from retrylab.faults.clock import VirtualClock
from retrylab.faults.shell import Ran, Script
from retrylab.faults.shell.stand_ins import StandIn, mv_across_disks
from retrylab.faults.shell.time_commands import sleep
from retrylab.faults.shell.tools import TOOLS, absence
from retrylab.sandbox.limits import LIMIT
from retrylab.sandbox.outcome import Outcome

SCRIPT_LIMIT = 2 * LIMIT
"""A script starts a process for nearly everything, which costs more than a Python function does."""


def _no_answer_yet(arguments: list[str]) -> NoReturn:
    raise NotImplementedError


def script(answer: Path, *arguments: object, **options: Any) -> Script:
    options["commands"] = {STARTER: _no_answer_yet, **options.get("commands", {})}
    return Script(answer, *arguments, limit=SCRIPT_LIMIT, **options)


def script_on_its_own_disk(answer: Path, *arguments: object, **options: Any) -> Script:
    """As `script`, but a file that `mv` brings from the temporary folder is copied, and so can be torn."""
    options["commands"] = {"mv": mv_across_disks, **options.get("commands", {})}
    return script(answer, *arguments, **options)


def typed(job: Script) -> str:
    """The command line that a person would type for this run."""
    settings = [f"{name}={shlex.quote(value)}" for name, value in job.environment.items()]
    words = [re.sub(r"^http://127\.0\.0\.1:\d+", "$SERVER", word) for word in job.arguments]
    return " ".join([*settings, job.path.name, *(w if w.startswith("$SERVER") else shlex.quote(w) for w in words)])


def attempt(job: Script, situation: str = "") -> Ran:
    """Say what is being tried, and run it."""
    given("\n".join(filter(None, [f"$ {typed(job)}", situation])))
    job = copy.copy(job)
    job.clock = job.clock or VirtualClock()
    job.commands = job.commands | recorded_sleep(job.clock)
    ran = job.run()
    if refusal := refused_sleep(ran):
        raise failure(ran, refusal)
    return replace(ran, calls=[call for call in ran.calls if call[0] != "sleep"])


def recorded_sleep(clock: VirtualClock) -> dict[str, StandIn]:
    """As one of a script's own `commands`, `sleep` leaves a record even of a call that it refuses."""
    return {"sleep": partial(sleep, clock)}


def refused_sleep(ran: Ran) -> str | None:
    """A negative or empty length is an error that a script may ignore. It would show only as a missing wait."""
    sleep = recorded_sleep(VirtualClock())["sleep"]
    for name, *arguments in ran.calls:
        if name == "sleep" and arguments not in (["--help"], ["--version"]) and sleep(arguments).status:
            return f"It ran `{shlex.join([name, *arguments])[:100]}`, which is an error, and does not wait."
    return None


def failure(ran: Ran | Outcome, *lines: str) -> Failure:
    """A failure that also shows what the script printed."""
    output = ran.output if isinstance(ran, Ran) else ran.printed
    unknown = [tool for tool in TOOLS if f" {tool}: " in output]  # As Bash names a command that it cannot find.
    return Failure(*lines, *last_printed(output), *filter(None, [absence(*unknown)]))


def expect_status(ran: Ran, wanted: int | None) -> None:
    """None stands for any failure."""
    if ran.status != wanted and not (wanted is None and ran.status):
        place = [f"The last command was in {ran.line}"] if ran.line else []
        expected = "anything but 0" if wanted is None else wanted
        raise failure(ran, f"exit status:  {ran.status}", f"expected:     {expected}", *place)


def ending(ran: Ran) -> str:
    return f"The script exited with status {ran.status}" + (f", after {ran.line}" if ran.line else ".")


def expect_calls(ran: Ran, name: str, count: int) -> None:
    if len(ran.calls) != count:
        raise failure(ran, f"{name} ran {times(len(ran.calls))}. Expected: {times(count)}.", ending(ran))


def expect_sleeps(ran: Ran, wanted: Sequence[float]) -> None:
    """A sleep of 0 is the same as none, but it is shown."""
    if [wait for wait in ran.waits if wait] != list(wanted):
        same = sum(1 for _ in itertools.takewhile(bool, map(operator.eq, ran.waits, wanted)))
        start = same - 3 if same > 9 else 0  # A long list is shown from just before the first difference.
        mine, theirs = (
            ", ".join([*map(figure, each[start:][:12]), *(["..."] if len(each) > start + 12 else [])]) or "none"
            for each in (ran.waits, wanted)
        )
        cut = f"(after {start} that are right) " if start else ""
        raise failure(ran, f"your sleeps:  {cut}{mine}", f"expected:     {cut}{theirs}")


AWKWARD_ARGUMENTS = ["two words", "", "*", "it's", "$(touch oops)", "-n", "a;b", "back\\slash"]


def expect_arguments(ran: Ran, name: str, wanted: list[str]) -> None:
    """In every call of the command, of which there is at least one."""
    if not ran.calls:
        expect_calls(ran, name, 1)
    for _, *got in ran.calls:
        if got != wanted:
            raise failure(ran, f"{name} got:", f"  {brief(got)}", "expected:", f"  {brief(wanted)}")


def expect_asked(ran: Ran, api: FakeAPI, count: int) -> None:
    if len(api.log) != count:
        raise failure(ran, f"The server was asked {times(len(api.log))}. Expected: {times(count)}.", ending(ran))
