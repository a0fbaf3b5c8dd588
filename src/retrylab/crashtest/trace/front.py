"""Stands between the command and its servers, so that each request is a change at which a fault can be tried.

The tracer sends every connection here, each to a loopback address of its own. That address says which thread made the
connection, and which port it asked for. All of this runs in the tracer's own thread, in a known order.
"""

import itertools
import os
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

from retrylab.crashtest.changes import Sent
from retrylab.crashtest.trace import calls, linux
from retrylab.crashtest.trace.backend import Backend
from retrylab.crashtest.trace.clock import Clock
from retrylab.crashtest.trace.connections import Connection, with_signals
from retrylab.crashtest.trace.guard import is_loopback
from retrylab.crashtest.trace.runs import Task

_MAPPED = bytes(10) + b"\xff\xff"
"""How an IPv6 address starts if it stands for an IPv4 one."""


class Front:
    """A proxy that receives each connection from the command to one of its servers."""

    def __init__(self, clock: Clock, *, has_api: bool) -> None:
        """Listen on a free port inside the sandbox, for the command's connections."""
        self.backend = Backend(clock, has_api=has_api)
        self._listener = with_signals(socket.create_server(("0.0.0.0", 0), backlog=512))  # The sandbox has no network.
        self._port: int = self._listener.getsockname()[1]
        self._callers: dict[bytes, tuple[Task, int]] = {}
        """For each address that has been given out: the thread that connects, and the port that it asked for."""
        self._numbers = itertools.count()
        self._connections: list[Connection] = []

    def reset(self, sent: Sequence[Sent], services: Mapping[int, str]) -> None:
        """Start as if these requests had been made. `services` has the host of each port on which one listens."""
        self.backend.reset(sent, services)
        self._callers.clear()

    def redirects(self, task: Task, arguments: list[int]) -> bool:
        """Return whether a `connect` is to one of the servers, and if so redirect it to this proxy.

        UDP, and a check's connection to a service, are not redirected.
        """
        address = linux.read(task.tid, arguments[1], min(arguments[2], 28))
        kind, port = int.from_bytes(address[:2], sys.byteorder), int.from_bytes(address[2:4], "big")
        if kind not in (socket.AF_INET, socket.AF_INET6) or not is_loopback(kind, address):
            return False
        host = address[4:8] if kind == socket.AF_INET else address[20:24]
        if port == self._port and host in self._callers:  # The program uses an address again that we have changed.
            port = self._callers[host][1]
        if not self.backend.serves(port):
            return False
        protocol = os.getxattr(f"/proc/{task.tid}/fd/{calls.signed(arguments[0])}", "system.sockprotoname")
        goes_direct = task.run.watcher.is_a_check and port in self.backend.services
        # A name lookup also connects, with UDP, and sends nothing.
        if protocol.startswith(b"TCP") and not goes_direct:
            host = (0x7F010000 + next(self._numbers) % 0xFE0000).to_bytes(4, "big")
            self._callers[host] = task, port
            task.learn_program()  # It may have ended by the time that its request is read.
            rest = host if kind == socket.AF_INET else bytes(4) + _MAPPED + host
            linux.write(task.tid, arguments[1] + 2, self._port.to_bytes(2, "big") + rest)
        return True

    def serve(self) -> bool:
        """Accept new connections, and advance each as far as it can go now. Return whether anything happened."""
        with suppress(BlockingIOError):
            while True:
                client, _ = self._listener.accept()
                if caller := self._callers.get(socket.inet_aton(client.getsockname()[0])):
                    self._connections.append(Connection(client, *caller, self.backend))
                else:
                    client.close()
        moves = [each.advance() for each in self._connections]
        self._connections = [each for each in self._connections if each.is_open]
        return any(moves)

    def close_all(self) -> None:
        """Close every connection from the command, even one that has not been accepted yet."""
        with suppress(BlockingIOError):
            while True:
                self._listener.accept()[0].close()
        while self._connections:
            self._connections.pop().close()

    @property
    def is_busy(self) -> bool:
        """Whether a request or a reply may be on its way. The clock must not skip then."""
        return any(each.is_busy for each in self._connections)

    @property
    def hung_for(self) -> float | None:
        """How long the oldest request that will never be answered has waited, if there is one."""
        return max((each.hung_for for each in self._connections if each.hung_for is not None), default=None)
