"""A Bash script with its arguments and surroundings, and what one run of it showed."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from retrylab.errors import UsageError
from retrylab.faults.accounts import Accounts
from retrylab.faults.clock import VirtualClock
from retrylab.faults.shell.stand_ins import StandIn
from retrylab.sandbox.limits import LIMIT
from retrylab.sandbox.source import Line

_NOT_BASH = ".py", ".ipynb", ".pl", ".rb", ".js", ".mjs", ".ts", ".php", ".r", ".lua", ".sql", ".ps1", ".bat"


@dataclass(frozen=True, repr=False)
class Ran:
    """The result of a finished run of a script.

    Its repr shows the output, and then the exit status, the sleeps and the calls.
    """

    status: int
    stdout: str
    stderr: str
    output: str
    """The text of stdout and stderr together, in order."""
    waits: list[float]
    calls: list[list[str]]
    """Each call of one of the script's own `commands`: its name, and then its arguments."""
    line: Line | None
    """The last line that it reached."""

    def __repr__(self) -> str:
        """Sum up the run, starting with its exit status and its waits."""
        facts = [f"exit status {self.status}"]
        if self.waits:
            shown = ", ".join(f"{wait:g}" for wait in self.waits[:10])
            facts.append(f"slept {shown} s" if len(self.waits) <= 10 else f"slept {shown}, ... s")
        names = [call[0] for call in self.calls]
        facts += [f"calls of {name}: {names.count(name)}" for name in dict.fromkeys(names)]
        return "\n".join([*self.output.splitlines(), f"[{'; '.join(facts)}]"])


def _other_language(path: Path) -> str | None:
    """Return why this file does not look like a shell script, or None if it may be one."""
    with path.open("rb") as file:
        first = file.readline(200).decode(errors="replace").strip()
    if first.startswith("#!"):
        return None if re.search(r"\b(a|ba|da|k|z)?sh\b", first) else f"begins with {first}"
    if "\0" in first:
        return "is not text"
    return f"ends in {path.suffix}" if path.suffix.lower() in _NOT_BASH else None


class Invocation:
    """A Bash script with all that a run needs: arguments, environment, stand-ins and a time limit."""

    def __init__(
        self,
        path: os.PathLike[str] | str,
        *arguments: object,
        commands: Mapping[str, StandIn] | None = None,
        accounts: Accounts | None = None,
        clock: VirtualClock | None = None,
        seed: int = 0,
        limit: float = 5 * LIMIT,
        verdicts: Mapping[int, str] | None = None,
        **environment: object,
    ) -> None:
        """Check that `path` is a shell script, and keep the settings for its runs.

        `verdicts` names exit statuses that are no fault. Each becomes a note, unless its name is empty.
        """
        self.path = Path(path).absolute()
        if not self.path.is_file():
            raise UsageError(f"There is no file {path}. If a %%writefile cell makes it, run that cell first.")
        if language := _other_language(self.path):
            raise UsageError(f"A Script is run by Bash, and {self.path.name} {language}. Call it from a Bash script.")
        self.arguments = [str(argument) for argument in arguments]
        self.commands, self.accounts, self.clock = dict(commands or {}), accounts, clock
        self.seed, self.limit, self.verdicts = seed, limit, dict(verdicts or {})
        self.environment = {name: str(value) for name, value in environment.items()}
