"""Commands that look real to a script, and are answered from Python."""

import os
import shlex
import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Reply:
    """What a stand-in command prints, and how it exits.

    The stand-in is a real process, and stays alive at each of its `notes` until it is stepped on.
    """

    status: int = 0
    stdout: str = ""
    stderr: str = ""
    notes: tuple[str, ...] = ()
    code: str = ""
    """Bash to run first, inside the stand-in."""

    def as_bash(self) -> str:
        """Return the Bash code that prints this reply and exits with its status."""
        out, err = shlex.quote(self.stdout), shlex.quote(self.stderr)
        return f"{self.code}\nprintf %s {out}\nprintf %s {err} >&2\nexit {self.status}"


StandIn = Callable[[list[str]], Reply]


def cannot(name: str, what: str) -> Reply:
    """Return the reply of a stand-in that cannot do `what`. A stand-in says so, and never makes up an answer."""
    return Reply(127, stderr=f"{name}: this is retrylab's stand-in, which cannot {what}\n")


def flaky(failures: int, *, status: int = 1, stdout: str = "") -> StandIn:
    """Return a command that fails `failures` times, and then works.

    It counts anew in each trial's working directory.
    """
    calls: Counter[str] = Counter()

    def command(arguments: list[str]) -> Reply:
        calls[folder := os.getcwd()] += 1
        return Reply(status) if calls[folder] <= failures else Reply(stdout=stdout)

    return command


def mv_across_disks(arguments: list[str]) -> Reply:
    """Stand in for `mv` as if the working directory were a separate disk, so that a file from outside is copied."""
    names = [word for word in arguments if not word.startswith("-")]
    outside = [os.path.isabs(name) and not Path(name).resolve().is_relative_to(Path.cwd()) for name in names]
    if outside != [True, False]:
        return Reply(code=shlex.join(["exec", real("mv"), *arguments]))
    return Reply(code=f"{shlex.join([real('cp'), '-pR', *arguments])} || exit\nrm -rf {shlex.quote(names[0])}")


def real(program: str) -> str:
    """Return the path of the system's own program of this name, or `false` if it is not installed."""
    return shutil.which(program, path=os.defpath) or "false"
