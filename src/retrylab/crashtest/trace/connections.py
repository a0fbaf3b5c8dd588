"""One connection from the command to a server. HTTP is read and can be spoilt, and anything else is passed on."""

import fcntl
import os
import re
import socket
import struct
import time
from collections.abc import Iterator
from contextlib import suppress
from http.client import responses

import h11

from retrylab.crashtest.changes import Action, Change, Trouble
from retrylab.crashtest.secrets import route_of
from retrylab.crashtest.trace.backend import Backend, Seen
from retrylab.crashtest.trace.runs import Task
from retrylab.faults.api.routes import Response
from retrylab.faults.api.script import Request
from retrylab.faults.api.upstream import MAX_RELAYED

_HTTP = re.compile(rb"[A-Z]+ \S+ HTTP/1\.")
_SETTLING = 0.1
"""Real seconds after a connection's last bytes, in which more may be on their way."""
Steps = Iterator[None]
"""A generator that yields whenever it has to wait."""


def with_signals(link: socket.socket) -> socket.socket:
    """Make a socket non-blocking, and have it send SIGIO when it is ready. That signal wakes the tracer."""
    link.setblocking(False)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    fcntl.fcntl(link, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(link, fcntl.F_SETFL, os.O_NONBLOCK | os.O_ASYNC)
    return link


class Connection:
    def __init__(self, client: socket.socket, task: Task, port: int, backend: Backend) -> None:
        self._client, self._task, self._port, self._backend = with_signals(client), task, port, backend
        self._server: socket.socket | None = None
        self._seen: Seen | None = None
        self._is_hung = self._awaits_a_reply = False
        self._moved_at = time.monotonic()
        self._steps = self._converse()
        self.is_open = True

    def advance(self) -> bool:
        """Go on as far as is possible without waiting. Return whether anything happened."""
        before = self._moved_at
        try:
            next(self._steps)
        except (StopIteration, ConnectionError, h11.RemoteProtocolError):
            self.close()
        return self._moved_at != before or not self.is_open

    def close(self) -> None:
        """Close the sockets to the command and to the server, and record the end of any request in progress."""
        self.is_open = False
        if self._seen:
            self._backend.end(self._seen)
        for link in filter(None, (self._client, self._server)):
            link.close()

    @property
    def is_busy(self) -> bool:
        """Whether a reply is due, or more bytes may be on their way."""
        if self._is_hung or self._task.run.paused:
            return False
        return self._awaits_a_reply or time.monotonic() - self._moved_at < _SETTLING

    @property
    def hung_for(self) -> float | None:
        """The seconds for which its request has been left unanswered on purpose, or None if it has not."""
        return self._backend.clock.now() - self._seen.request.start if self._seen and self._is_hung else None

    def _converse(self) -> Steps:
        """Find out from the first bytes whether the connection is HTTP, and then serve it or pass it on."""
        backend, greeting = self._backend, None
        while (first := self._receive(self._client)) is None:
            may_greet = self._port in backend.services and self._port not in backend.speaks_http
            is_silent = may_greet and time.monotonic() - self._moved_at > _SETTLING
            # As in SMTP, the server may speak first.
            if is_silent and (greeting := self._receive(self._to_the_service())) is not None:
                break
            yield
        if first and _HTTP.match(first):
            backend.speaks_http.add(self._port)
            if self._server:
                self._server.close()
            yield from self._exchange(first)
        elif self._port in backend.services and (first or greeting):
            backend.unreadable.add(self._port)
            yield from self._send(self._client, greeting or b"")
            yield from self._pass_on(first)
        elif first:
            backend.unreadable.add(self._port)

    def _to_the_service(self) -> socket.socket:
        """Return the socket to the user's service, and connect it on first use."""
        if not self._server:
            host = self._backend.services[self._port].strip("[]")
            self._server = with_signals(socket.create_connection((host, self._port)))
        return self._server

    def _receive(self, link: socket.socket) -> bytes | None:
        """Return the bytes that have arrived. Return None if none have yet, and b"" if the other end has closed."""
        try:
            data = link.recv(2**20)
        except BlockingIOError:
            return None
        self._moved_at = time.monotonic()
        return data

    def _send(self, link: socket.socket, data: bytes) -> Steps:
        """Send all the data on a socket. Yield whenever the socket is not ready for more."""
        left = memoryview(data)
        while left:
            try:
                left, self._moved_at = left[link.send(left) :], time.monotonic()
            except BlockingIOError:
                yield

    def _count(self, action: Action, what: str) -> Change:
        """Return a new change by the connecting thread, numbered within its run."""
        return self._task.run.numbered(self._task, Change(action, what))

    def _held(self) -> Steps:
        """Wait while the run is paused, and note whether the client gives up meanwhile."""
        while (run := self._task.run).paused:
            yield
            with suppress(BlockingIOError):
                run.was_held_too_long |= not self._client.recv(1, socket.MSG_PEEK)  # The client has hung up.

    def _before(self, change: Change) -> Steps:
        """Tell the watcher that a change is about to be made, and wait while the run is paused."""
        yield from self._held()
        self._task.run.watcher.before(self._task, change)
        yield from self._held()

    def _after(self, change: Change) -> Steps:
        """Tell the watcher that a change has been made, and wait while the run is paused."""
        self._task.run.watcher.after(self._task, change)
        yield from self._held()

    def _pass_on(self, data: bytes | None) -> Steps:
        """Relay bytes that are not HTTP, in both directions.

        A change starts when the command sends, and ends when the reply begins.
        """
        server, change, has_ended = self._to_the_service(), None, False
        while True:
            if data and not change:
                yield from self._before(change := self._count(Action.TALK, f"port {self._port}"))
            if data:
                yield from self._send(server, data)
            elif data is not None:  # The command has no more to send. The server still has to finish its work.
                with suppress(OSError):
                    server.shutdown(socket.SHUT_WR)
            self._awaits_a_reply = bool(change)
            if (reply := self._receive(server)) is not None:
                self._awaits_a_reply = False
                if change:
                    yield from self._after(change)
                if not reply:
                    return
                change = None
                yield from self._send(self._client, reply)
            elif not data:
                yield
            has_ended = has_ended or data == b""
            data = None if has_ended else self._receive(self._client)

    def _exchange(self, first: bytes) -> Steps:
        """Serve one request, and then close the connection, as the fake API does."""
        request, watcher = Request(0, "ok"), self._task.run.watcher
        yield from self._read(request, first)
        if watcher.is_a_check:
            yield from self._send(self._client, _encode_response(self._backend.answer_a_check(request), request))
            return
        yield from self._before(change := self._count(Action.REQUEST, route_of(request.method, request.path)))
        trouble = watcher.trouble_for(change)
        request.behaviour = trouble or request.behaviour
        self._seen = self._backend.begin(request, self._port)
        if trouble is Trouble.RESET:
            self._client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        elif trouble is Trouble.HANG:
            self._is_hung = True
            while self._receive(self._client) != b"":
                yield
        else:
            response = Response.error(503) if trouble is Trouble.UNAVAILABLE else self._backend.answer(self._seen)
            yield from self._after(change)
            if trouble is not Trouble.LOST_REPLY:
                yield from self._send(
                    self._client, _encode_response(response, request, is_cut=trouble is Trouble.HALF_A_BODY)
                )

    def _read(self, request: Request, first: bytes) -> Steps:
        """Read a whole HTTP request from the client into `request`. `first` has the bytes that came already."""
        parser, body = h11.Connection(h11.SERVER), bytearray()
        parser.receive_data(first)
        while not isinstance(event := parser.next_event(), h11.EndOfMessage):
            if isinstance(event, h11.Request):
                request.method = event.method.decode()
                request.path, _, request.query = event.target.decode("latin-1").partition("?")
                for name, value in ((name.decode(), value.decode("latin-1")) for name, value in event.headers):
                    request.headers[name] = ", ".join(filter(None, [request.headers.get(name), value]))
                if parser.they_are_waiting_for_100_continue:
                    yield from self._send(self._client, b"HTTP/1.1 100 Continue\r\n\r\n")
            elif isinstance(event, h11.Data):
                body += event.data
                if len(body) > MAX_RELAYED:
                    raise OSError(0, f"a request has more than {MAX_RELAYED:,} bytes, which is the limit")
            else:
                while (data := self._receive(self._client)) is None:
                    yield
                parser.receive_data(data)
        request.body = bytes(body)


def _encode_response(response: Response, request: Request, *, is_cut: bool = False) -> bytes:
    """Return the bytes to send for a response. If it `is_cut`, it promises the whole body and has half of it."""
    headers = [*(response.relayed or ()), *response.headers.items(), ("Connection", "close")]
    names = {name.lower() for name, _ in headers}
    if response.relayed is None and "content-type" not in names:
        headers.append(("Content-Type", "application/json"))
    if "content-length" not in names and response.status not in (204, 304):
        headers.append(("Content-Length", str(len(response.body))))
    lines = [f"HTTP/1.1 {response.status} {responses.get(response.status, '')}", *map(": ".join, headers), "", ""]
    body = b"" if request.method == "HEAD" else response.body
    return "\r\n".join(lines).encode("latin-1") + (body[: len(body) // 2] if is_cut else body)
