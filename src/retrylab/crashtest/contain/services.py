"""Starts and stops the user's servers.

They are children of the sandbox's first process, so a kill of the command does not reach them.
"""

import os
import socket
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from retrylab.crashtest.contain.channel import Channel
from retrylab.crashtest.contain.layout import Layout
from retrylab.crashtest.options import API_PORT, Options, for_a_shell
from retrylab.crashtest.outcomes import Exit, last_lines
from retrylab.sandbox.families import family, kill_all

_PATIENCE, _TICK = 5.0, 0.01
"""Seconds for which a service may sit idle without listening. Time spent waiting for a busy CPU does not count."""
_LISTENING = "0A"


class Services:
    """The tracer's handle on the services.

    Creating it forks: the parent stays behind to keep the services, and never returns.
    """

    def __init__(self, layout: Layout, options: Options, environment: Mapping[str, str], caller: Channel) -> None:
        """Fork. The parent stays behind to keep the servers, and only the child returns."""
        assert os.getpid() == 1, "stopping the services ends every other process that can be seen"
        ours, theirs = socket.socketpair()
        if tracer := os.fork():
            ours.close()
            caller.close()
            _Keeper(layout, options, environment, tracer).obey(Channel(theirs.detach()))
            os._exit(0)
        theirs.close()
        self._keeper = Channel(ours.detach())

    def start(self) -> dict[int, str]:
        """Start the services, and return the host of each port on which one listens."""
        return self._ask("start")

    def stop(self) -> None:
        """Stop all of the user's servers."""
        self._ask("stop")

    def require_alive(self) -> None:
        """Raise `OSError` if a service has stopped listening."""
        self._ask("require_alive")

    def _ask(self, order: str) -> dict[int, str]:
        """Call the keeper's method of this name, and return its answer or raise its error."""
        self._keeper.send(order)
        if isinstance(answer := self._keeper.receive(), OSError):
            raise answer
        return answer or {}


class _Keeper:
    """Starts and stops the services from the sandbox's first process, when the tracer asks."""

    def __init__(self, layout: Layout, options: Options, environment: Mapping[str, str], tracer: int) -> None:
        self._layout, self._options, self._environment, self._tracer = layout, options, environment, tracer
        self._started: list[tuple[str, subprocess.Popen[bytes], set[int]]] = []

    def obey(self, tracer: Channel) -> None:
        """Call each method that the tracer names, and send back the result, until the tracer hangs up."""
        with suppress(EOFError, ConnectionError):
            while True:
                order = tracer.receive()
                try:
                    tracer.send(getattr(self, order)())
                except OSError as error:
                    tracer.send(error)

    def start(self) -> dict[int, str]:
        """Start each server, and wait until it listens. Return the host for each new port."""
        before = listening()
        for command in self._options.services:
            known = listening()
            with self._log(len(self._started)).open("wb") as log:
                place = {"cwd": self._layout.folder, "env": self._environment, "start_new_session": True}
                process = subprocess.Popen(for_a_shell(command), stdout=log, stderr=log, **place)  # type: ignore[call-overload]
            self._started.append((command, process, ports := set()))
            ports.update(self._wait_for_ports(process, known))
            if self._options.api and API_PORT in ports:
                raise self._failure(-1, f"listens on port {API_PORT}, which --api needs")
        return {port: host for port, host in listening().items() if port not in before}

    def stop(self) -> None:
        """Kill every process of the servers, and wait for them to end."""
        kill_all(self._processes)
        for _, process, _ in self._started:
            process.wait()
        self._started.clear()
        with suppress(ChildProcessError):  # The orphans of a service that went into the background.
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass

    def require_alive(self) -> None:
        """Raise an error if a server has stopped listening on all of its ports."""
        ports = listening()
        for number, (_, process, own) in enumerate(self._started):
            if not own & ports.keys():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(1)
                ending = "stops listening" if process.returncode is None else str(Exit(process.returncode))
                raise self._failure(number, f"{ending} during a trial")

    def _wait_for_ports(self, process: subprocess.Popen[bytes], known: Mapping[int, str]) -> set[int]:
        """Wait until the service listens and is idle, and return its ports. Some listen before they are ready."""
        looked_at, idle, busy_ticks = time.monotonic(), 0.0, 0
        deadline = looked_at + max(self._options.timeout, 2 * _PATIENCE)
        while idle < _PATIENCE and time.monotonic() < deadline:
            ports, is_quiet = listening().keys() - known.keys(), all(map(_is_asleep, self._processes()))
            if ports:
                busy_ticks += 1
                if is_quiet or busy_ticks > 100:
                    return ports
            if not ports and process.poll():
                raise self._failure(-1, f"{Exit(process.returncode)} before it listens on a port")
            time.sleep(_TICK)
            if is_quiet:
                idle += time.monotonic() - looked_at
            looked_at = time.monotonic()
        ending = "exits 0, and nothing listens" if process.poll() == 0 else "does not listen"
        raise self._failure(-1, f"{ending} on a TCP port")

    def _processes(self) -> list[psutil.Process]:
        """Return every process in the sandbox except this one and the tracer."""
        return [each for each in family(1, fresh=True) if each.pid not in (1, self._tracer)]

    def _log(self, number: int) -> Path:
        """Return the path of the file that holds a service's output."""
        return Path(f"{self._layout.own}/service-{number}")

    def _failure(self, number: int, what: str) -> OSError:
        """Return an error that says what went wrong with a service, with the end of its output."""
        number %= len(self._started)
        said = last_lines(self._log(number).read_bytes()[-(2**16) :].decode(errors="replace"), 8)
        lines = [f"the service `{self._started[number][0]}` {what}.", *(said or ["It printed nothing."])]
        return OSError(0, "\n  ".join(lines))


def listening() -> dict[int, str]:
    """Return the TCP ports on which something in the sandbox listens, each with a host that reaches it."""
    ports = {}
    for table in filter(Path.exists, (Path("/proc/net/tcp6"), Path("/proc/net/tcp"))):
        for _, local, _, state, *_ in map(str.split, table.read_text().splitlines()[1:]):
            if state == _LISTENING:
                host, _, port = local.partition(":")
                ports[int(port, 16)] = "[::1]" if len(host) > 8 and "FFFF" not in host else "127.0.0.1"
    return ports


def _is_asleep(process: psutil.Process) -> bool:
    """Return whether a process is waiting, and is neither computing nor using the disk."""
    try:
        return process.status() not in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
    except psutil.NoSuchProcess:
        return False
