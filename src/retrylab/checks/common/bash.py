"""Helpers for the cases that run Bash scripts."""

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
from retrylab.faults.shell.tools import TOOLS, advice_if_missing
from retrylab.sandbox.limits import LIMIT
from retrylab.sandbox.outcome import Outcome

SCRIPT_LIMIT = 2 * LIMIT
"""The time limit for one run of a script.

A script starts a process for nearly everything, which costs more than a Python function does.
"""


def _no_answer_yet(arguments: list[str]) -> NoReturn:
    """Stand in for the starter's command, by raising `NotImplementedError`."""
    raise NotImplementedError


def script(answer: Path, *arguments: object, **options: Any) -> Script:
    """Return a Bash answer as a `Script`, with the checks' time limit and a stand-in for the starter's command."""
    options["commands"] = {STARTER: _no_answer_yet, **options.get("commands", {})}
    return Script(answer, *arguments, limit=SCRIPT_LIMIT, **options)


def script_on_its_own_disk(answer: Path, *arguments: object, **options: Any) -> Script:
    """Return a `script` whose `mv` copies a file from the temporary folder, so that the move can be torn."""
    options["commands"] = {"mv": mv_across_disks, **options.get("commands", {})}
    return script(answer, *arguments, **options)


def command_for(job: Script) -> str:
    """Return the command line that a person would type for this run."""
    settings = [f"{name}={shlex.quote(value)}" for name, value in job.environment.items()]
    words = [re.sub(r"^http://127\.0\.0\.1:\d+", "$SERVER", word) for word in job.arguments]
    return " ".join([*settings, job.path.name, *(w if w.startswith("$SERVER") else shlex.quote(w) for w in words)])


def attempt(job: Script, situation: str = "") -> Ran:
    """Report what is being tried, run the script, and return the result. Fail if it gave `sleep` a bad length."""
    given("\n".join(filter(None, [f"$ {command_for(job)}", situation])))
    job = copy.copy(job)
    job.clock = job.clock or VirtualClock()
    job.commands = job.commands | recorded_sleep(job.clock)
    ran = job.run()
    if refusal := refused_sleep(ran):
        raise failure(ran, refusal)
    return replace(ran, calls=[call for call in ran.calls if call[0] != "sleep"])


def recorded_sleep(clock: VirtualClock) -> dict[str, StandIn]:
    """Return an entry for a script's `commands`, with a `sleep` that uses `clock`.

    A script records each call of its own commands, so even a call that this `sleep` refuses can be seen.
    """
    return {"sleep": partial(sleep, clock)}


def refused_sleep(ran: Ran) -> str | None:
    """Return a message if the script gave `sleep` a bad length, such as a negative or empty one.

    A script may ignore that error, which would then show only as a missing wait.
    """
    sleep = recorded_sleep(VirtualClock())["sleep"]
    for name, *arguments in ran.calls:
        if name == "sleep" and arguments not in (["--help"], ["--version"]) and sleep(arguments).status:
            return f"It ran `{shlex.join([name, *arguments])[:100]}`, which is an error, and does not wait."
    return None


def failure(ran: Ran | Outcome, *lines: str) -> Failure:
    """Return a `Failure` with these lines, followed by the end of what the script printed."""
    output = ran.output if isinstance(ran, Ran) else ran.printed
    unknown = [tool for tool in TOOLS if f" {tool}: " in output]  # As Bash names a command that it cannot find.
    return Failure(*lines, *last_printed(output), *filter(None, [advice_if_missing(*unknown)]))


def expect_status(ran: Ran, wanted: int | None) -> None:
    """Fail unless the script exited with the `wanted` status. None stands for any status but 0."""
    if ran.status != wanted and not (wanted is None and ran.status):
        place = [f"The last command was in {ran.line}"] if ran.line else []
        expected = "anything but 0" if wanted is None else wanted
        raise failure(ran, f"exit status:  {ran.status}", f"expected:     {expected}", *place)


def ending(ran: Ran) -> str:
    """Return a sentence that gives the script's exit status and its last line."""
    return f"The script exited with status {ran.status}" + (f", after {ran.line}" if ran.line else ".")


def _arguments_of(ran: Ran, name: str) -> list[list[str]]:
    """Return the arguments of each call to the stand-in command `name`."""
    return [arguments for command, *arguments in ran.calls if command == name]


def expect_calls(ran: Ran, name: str, count: int) -> None:
    """Fail unless the script called the stand-in command `name` exactly `count` times."""
    if (calls := len(_arguments_of(ran, name))) != count:
        raise failure(ran, f"{name} ran {times(calls)}. Expected: {times(count)}.", ending(ran))


def expect_sleeps(ran: Ran, wanted: Sequence[float]) -> None:
    """Fail unless the script slept for the `wanted` lengths. A sleep of 0 counts as none, but it is shown."""
    if [wait for wait in ran.waits if wait] != list(wanted):
        same = sum(1 for _ in itertools.takewhile(bool, map(operator.eq, ran.waits, wanted)))
        start = same - 3 if same > 9 else 0  # A long list is shown from just before the first difference.
        mine, theirs = _listed_waits(ran.waits[start:]), _listed_waits(wanted[start:])
        cut = f"(after {start} that are right) " if start else ""
        raise failure(ran, f"your sleeps:  {cut}{mine}", f"expected:     {cut}{theirs}")


def _listed_waits(waits: Sequence[float]) -> str:
    """Return the first 12 waits as text, with "..." if there are more."""
    words = [figure(wait) for wait in waits[:12]]
    if len(waits) > 12:
        words.append("...")
    return ", ".join(words) or "none"


AWKWARD_ARGUMENTS = ["two words", "", "*", "it's", "$(touch oops)", "-n", "a;b", "back\\slash"]


def expect_arguments(ran: Ran, name: str, wanted: list[str]) -> None:
    """Fail unless the command was called at least once, and got the `wanted` arguments every time."""
    if not (calls := _arguments_of(ran, name)):
        expect_calls(ran, name, 1)
    for got in calls:
        if got != wanted:
            raise failure(ran, f"{name} got:", f"  {brief(got)}", "expected:", f"  {brief(wanted)}")


def expect_asked(ran: Ran, api: FakeAPI, count: int) -> None:
    """Fail unless the server got exactly `count` requests."""
    if len(api.log) != count:
        raise failure(ran, f"The server was asked {times(len(api.log))}. Expected: {times(count)}.", ending(ran))
