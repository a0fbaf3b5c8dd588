"""The options of a crash test, which are checked before anything is run."""

import math
import os
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from retrylab.crashtest.declarations import Declaration, Declared, Flag
from retrylab.errors import UsageError, unknown

TIMEOUT = 30.0
MOST_JOBS = 64
API_PORT = 18090
_PRIVATE = "/tmp/", "/run/", "/dev/shm/", "/etc/", "/opt/", "/var/"


class Fault(StrEnum):
    AGAIN = "again"
    KILL = "kill"
    RACE = "race"
    FULL_DISK = "full-disk"
    NETWORK = "network"
    CHILD = "child"
    POWER = "power"


Text = str | os.PathLike[str]
Values = str | int | Iterable[str | int]
DEFAULT_FAULTS = Fault.AGAIN, Fault.KILL, Fault.RACE, Fault.FULL_DISK
"""The faults that are tried if none is named. With a server, `network` is a default too."""


class Servers(NamedTuple):
    """The servers that the user asked for: the fake API, and the commands that start their own services."""

    api: bool
    services: str | Iterable[str]


@dataclass(frozen=True)
class Options:
    command: tuple[str, ...]
    folder: str
    faults: tuple[Fault, ...]
    check: tuple[str, ...]
    declared: Declared
    env: Mapping[str, str]
    timeout: float
    jobs: int
    contained: bool
    arguments: tuple[str, ...]
    """The options of `retrylab crashtest` that ask for this test. The values of variables are left out."""
    invariant: tuple[str, ...] = ()
    api: bool = False
    services: tuple[str, ...] = ()

    @property
    def has_servers(self) -> bool:
        """Whether the command has a server to call, from `--api` or `--service`."""
        return self.api or bool(self.services)


def checked(
    command: str | Sequence[Text],
    folder: Text,
    faults: str | Iterable[str] | None,
    check: str | Sequence[Text] | None,
    invariant: str | Sequence[Text] | None,
    servers: Servers,
    declared: Mapping[Flag, Values],
    env: Mapping[str, Text] | None,
    timeout: float,
    jobs: int | None,
    uncontained: bool,
) -> Options:
    """Check the user's arguments, and return them as `Options`. Raise `UsageError` for a bad one."""
    words = _words_of(command)
    _require_folder(folder)
    _check_limits(timeout, jobs)
    arguments = [] if os.fspath(folder) == "." else ["--dir", os.fspath(folder)]
    services = _services(servers, uncontained=uncontained)
    usual = (*DEFAULT_FAULTS, Fault.NETWORK) if servers.api or services else DEFAULT_FAULTS
    if (chosen := usual if faults is None else _faults(faults, has_invariant=bool(invariant))) != usual:
        arguments += ["--faults", ",".join(chosen)]
    if Fault.NETWORK in chosen and Fault.NETWORK not in usual:
        raise UsageError("The fault `network` needs a server for the command to call. Add --api, or a --service.")
    if servers.api:
        arguments.append("--api")
    arguments += [word for each in services for word in ("--service", each)]
    for option, test in ("--check", check), ("--invariant", invariant):
        if test:
            arguments += [option, test if isinstance(test, str) else shlex.join(map(str, test))]
    declarations = _declared(declared, os.path.realpath(folder))
    arguments += [word for each in declarations.each for word in each]
    arguments += [word for name in env or () for word in ("--env", f"{name}=...")]
    if timeout != TIMEOUT:
        arguments += ["--timeout", f"{timeout:g}"]
    if uncontained:
        arguments.append("--uncontained")
    settings = _variables(env)
    folder = os.path.realpath(folder)
    _require_program(words, folder, settings.get("PATH", os.environ.get("PATH", os.defpath)))
    return Options(
        words,
        folder,
        chosen,
        _test("check", check),
        declarations,
        settings,
        timeout,
        # Without bubblewrap each worker's copy would have another path, which a script may write into its files.
        1 if uncontained else jobs or min(len(os.sched_getaffinity(0)), MOST_JOBS),
        not uncontained,
        tuple(arguments),
        _test("invariant", invariant),
        servers.api,
        services,
    )


def _words_of(command: str | Sequence[Text]) -> tuple[str, ...]:
    """Return the command as words. A string is split as a shell would split it."""
    try:
        words = tuple(shlex.split(command) if isinstance(command, str) else (os.fspath(word) for word in command))
    except ValueError as error:
        raise UsageError(f"The command cannot be split into words: {error}.") from None
    if not words:
        raise UsageError("Give a command, as in: retrylab crashtest -- bash backup.sh")
    return words


def _require_folder(folder: Text) -> None:
    """Raise `UsageError` unless the path is a folder."""
    if not os.path.exists(folder):
        raise UsageError(f"There is no folder {os.fspath(folder)}.")
    if not os.path.isdir(folder):
        raise UsageError(f"{os.fspath(folder)} is not a folder.")


def _check_limits(timeout: float, jobs: int | None) -> None:
    """Raise `UsageError` if the timeout or the number of jobs is out of range."""
    if not (timeout > 0 and math.isfinite(timeout)):
        raise UsageError(f"The timeout must be a number of seconds above 0, not {timeout:g}.")
    if jobs is not None and not 1 <= jobs <= MOST_JOBS:
        raise UsageError(f"The number of jobs is from 1 to {MOST_JOBS}, not {jobs}.")


def _variables(env: Mapping[str, Text] | None) -> dict[str, str]:
    """Check the names of the environment variables, and return the variables with their values as strings."""
    settings = {name: os.fspath(value) for name, value in (env or {}).items()}
    for name in settings:
        if not name or "=" in name:
            raise UsageError(f"{name!r} cannot be the name of an environment variable.")
    return settings


def for_a_shell(command: str) -> tuple[str, ...]:
    """Return the arguments that run a command line in bash, or in sh if there is no bash."""
    return "bash" if shutil.which("bash") else "sh", "-c", command


def _test(name: str, command: str | Sequence[Text] | None) -> tuple[str, ...]:
    """Return the arguments that run the user's check or invariant. A string is given to a shell."""
    if not isinstance(command, str):
        return tuple(os.fspath(word) for word in command or ())
    if not command.strip():
        raise UsageError(f"The {name} is empty, and so would pass any folder.")
    return for_a_shell(command)


def _services(servers: Servers, *, uncontained: bool) -> tuple[str, ...]:
    """Check the commands that start the services, and return them as a tuple."""
    services = (servers.services,) if isinstance(servers.services, str) else tuple(servers.services)
    if not all(isinstance(each, str) and each.strip() for each in services):
        raise UsageError('Give each service as one command, such as "redis-server --port 6379".')
    if uncontained and (servers.api or services):
        raise UsageError("--api and --service need the sandbox's own network, so they do not work with --uncontained.")
    return services


def _declared(given: Mapping[Flag, Values], folder: str) -> Declared:
    """Check the values that were given for each flag, and return them as declarations."""
    declarations = []
    for flag, values in given.items():
        for value in map(str, [values] if isinstance(values, str | int | os.PathLike) else values):
            if flag is Flag.REFUSAL and not (value.isdecimal() and 0 < int(value) < 256):
                raise UsageError(f"{flag} takes an exit status from 1 to 255, not {value}.")
            is_a_system_path = value.startswith(_PRIVATE) and not value.startswith(f"{folder}/")
            if flag is not Flag.IGNORE and (not value or (os.path.isabs(value) and not is_a_system_path)):
                raise UsageError(f"{flag} takes a name, a glob or a path from the top of the folder, not {value!r}.")
            declarations.append(Declaration(flag, value))
    return Declared(declarations)


def _faults(names: str | Iterable[str], *, has_invariant: bool) -> tuple[Fault, ...]:
    """Check the names of the faults, and return those faults in the order in which they are tried."""
    asked = [name.strip() for name in (names.split(",") if isinstance(names, str) else names) if name.strip()]
    known = [fault.value for fault in Fault]
    if not asked:
        raise UsageError(f"Name at least one fault: {', '.join(known)}.")
    for name in asked:
        if name not in known:
            raise unknown("fault", name, known)
    if has_invariant and Fault.KILL not in asked:  # Only the kills see every moment.
        asked.append(Fault.KILL)
    return tuple(fault for fault in Fault if fault in asked)


def _require_program(words: Sequence[str], folder: str, path: str) -> None:
    """Raise `UsageError` if the command's program cannot be found or run."""
    program = words[0]
    if "/" in program:
        if not os.path.isfile(file := os.path.join(folder, program)):
            raise UsageError(f"There is no program {program} in {folder}.")
        if not os.access(file, os.X_OK):
            raise UsageError(f"{program} is not executable. Name its interpreter first, or use chmod +x.")
    elif not shutil.which(program, path=os.pathsep.join(os.path.join(folder, each) for each in path.split(os.pathsep))):
        here = (
            f" For the one in the folder, write ./{program}." if os.path.isfile(os.path.join(folder, program)) else ""
        )
        stray = " An option takes one value, so put a glob in quotes." if "--" in words else ""
        apart = " Give the program and its arguments as separate words." if " " in program else ""
        raise UsageError(f"There is no command {program!r} on the PATH.{stray or here}{apart}")
