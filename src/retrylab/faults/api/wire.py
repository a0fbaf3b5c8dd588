"""One connection: reading its request, and acting out a behaviour on the socket."""

import io
import itertools
import re
import select
import socket
import struct
import threading
import time
from dataclasses import replace
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler
from typing import Any, Protocol

from retrylab.faults.api.routes import Response, Routes
from retrylab.faults.api.script import Behaviour, Request
from retrylab.faults.api.upstream import MAX_RELAYED, Upstream

MAX_BODY = 2**20
_PIECES = 15
_CANNED = {"empty": b"", "not-ready": b'{"ready": false}\n'}


class Host(Protocol):
    """What a connection needs from its server."""

    routes: Routes
    upstream: Upstream | None
    stopping: threading.Event

    def control(self, request: Request) -> Response | None:
        """Return the reply to a request that controls the server, or None for an ordinary request."""

    def begin(self, request: Request) -> Behaviour:
        """Log a request, and return the behaviour that it should meet."""

    def finish(self, request: Request) -> None:
        """Record that a request has ended."""


class _LastLineReader(io.BufferedReader):
    """A reader that remembers the last line that it read.

    Python's parser takes the end of the input for the end of the headers. The last line shows whether they were cut
    off.
    """

    last = b""

    def readline(self, size: int | None = -1, /) -> bytes:
        """Read one line, and remember it as `last`."""
        self.last = super().readline(size)
        return self.last


class Exchange(BaseHTTPRequestHandler):
    """The handler of one connection.

    Each connection carries one request, so that every attempt meets the next behaviour from its very start.
    """

    protocol_version = default_request_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60  # Without this, a client that sends nothing would hold a descriptor for ever.

    def __init__(self, connection: socket.socket, host: Host) -> None:
        """Read the connection's request, and answer it. The base class does all of that in its constructor."""
        self.host = host
        super().__init__(connection, ("127.0.0.1", 0), None)  # type: ignore[arg-type]

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, because the server has a log of its own."""

    def setup(self) -> None:
        """Set up the connection, with a reader that remembers its last line."""
        super().setup()
        self.rfile = self._lines = _LastLineReader(self.rfile.detach())

    def _serve(self) -> None:
        """Read the request, and answer it as a control request or with the script's next behaviour."""
        self.close_connection = True
        if self._lines.last not in (b"\r\n", b"\n"):
            return self._send(Response.error(400, "The headers are cut off"))
        if isinstance(body := self._body(), Response):
            return self._send(body)
        path, _, query = self.path.partition("?")
        headers = {name.lower(): ", ".join(self.headers.get_all(name, ())) for name in self.headers}
        request = Request(0, "", self.command, path, query=query, headers=headers, body=body)
        if reply := self.host.control(request):
            return self._send(reply)
        behaviour = self.host.begin(request)
        try:
            self._act(behaviour, request)
        finally:
            self.host.finish(request)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _serve

    def _body(self) -> bytes | Response:
        """Read and return the request's body, or return the error response that refuses it."""
        limit = MAX_RELAYED if self.host.upstream else MAX_BODY
        too_long = Response.error(413, f"The limit for a body is {limit:,} bytes")
        if encoding := self.headers.get_all("Transfer-Encoding"):
            is_taken = self.host.upstream and [each.lower() for each in encoding] == ["chunked"]
            return self._chunks(limit, too_long) if is_taken else Response.error(411)
        length = self.headers.get("Content-Length", "0")
        if not (length.isascii() and length.isdigit()):
            return Response.error(400, "Content-Length must be a whole number")
        if len(length) > 9 or int(length) > limit:
            return too_long
        body = self.rfile.read(int(length))
        return body if len(body) == int(length) else Response.error(400, "The body is shorter than its Content-Length")

    def _chunks(self, limit: int, too_long: Response) -> bytes | Response:
        """Read and return a chunked body, or return the error response that refuses it."""
        body = bytearray()
        while found := re.fullmatch(rb"([0-9a-fA-F]+)(;.*)?\r\n", self.rfile.readline(1000)):
            if not (size := int(found[1], 16)):
                while self.rfile.readline(1000).strip():  # Trailers.
                    pass
                return bytes(body)
            if len(body) + size > limit:
                return too_long
            body += self.rfile.read(size)
            if self.rfile.read(2) != b"\r\n":
                break
        return Response.error(400, "The chunks of the body are malformed or cut off")

    def _act(self, behaviour: Behaviour, request: Request) -> None:
        """Carry out a behaviour on the connection."""
        match behaviour.name:
            case "close":
                return
            case "reset":
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                return
            case "not-http":
                self.connection.sendall(
                    f"{behaviour.argument or 'Starting up, please wait'}\r\n\r\n".encode(errors="replace")
                )
                return
            case "hang":
                self._client_stays(None)
                return
            case "drip-headers":
                for byte in itertools.chain(b"HTTP/1.1 200 OK\r\nX-Wait: ", itertools.repeat(ord("."))):
                    self.connection.sendall(bytes([byte]))
                    if not self._client_stays(behaviour.seconds(0.1)):
                        return
        reply = self._reply(behaviour, request)
        if behaviour.name != "lose-reply":
            request.status = reply.status
            self._send(reply, behaviour)

    def _reply(self, behaviour: Behaviour, request: Request) -> Response:
        """Build the response for a behaviour, and do the route's work if the behaviour includes it."""
        name, argument = behaviour.name, behaviour.argument
        routes = self.host.upstream or self.host.routes
        if name.isdigit():
            if argument and argument.startswith("date"):
                argument = formatdate(time.time() + int(argument[4:]), usegmt=True)
            works = name.startswith("2")
            reply = routes.answer(request, lambda: None) if works else Response.error(int(name))
            return replace(reply, status=int(name), headers={} if argument is None else {"Retry-After": argument})
        if name == "redirect":
            return Response(302, b"Moved\n", {"Location": self.path, "Content-Type": "text/plain"})
        if name == "echo":
            return Response.of(500, {"error": "Unhandled exception", "request": self.path, "headers": request.headers})
        if name == "bad-gzip":
            return Response(200, b"This is not gzip.\n", {"Content-Encoding": "gzip"})
        if name in _CANNED or name == "body":
            return Response(200, _CANNED.get(name, (argument or "").encode(errors="replace")))
        # Work goes on when its client has left, as it does on a real server.
        seconds = behaviour.seconds(1) if name == "slow" else 0
        reply = routes.answer(request, lambda: self.host.stopping.wait(seconds))
        if name == "overpromise":
            return replace(reply, headers=reply.headers | {"Content-Length": str(len(reply.body) + 1)})
        return replace(reply, body=reply.body[: len(reply.body) // 2]) if name == "bad-json" else reply

    def _send(self, reply: Response, behaviour: Behaviour | None = None) -> None:
        """Send a response. Its body is dripped or truncated if the behaviour says so."""
        body = b"" if reply.status in (204, 304) else reply.body
        headers = {"Content-Length": str(len(body)), "Connection": "close"} | reply.headers
        if reply.relayed is None:
            self.send_response(reply.status)
            headers = {"Content-Type": "application/json"} | headers
        else:
            self.send_response_only(reply.status)
            if self.command == "HEAD":  # Only the upstream knows how long the body would be.
                del headers["Content-Length"]
        ours = {name.lower() for name in headers}
        relayed = [(name, value) for name, value in reply.relayed or () if name.lower() not in ours]
        for name, value in [*relayed, *headers.items()]:
            self.send_header(name, value)
        # The headers and the body go out together, so that a client needs the same number of reads in every run.
        self.wfile = head = io.BytesIO()
        self.end_headers()
        if self.command == "HEAD":
            self.connection.sendall(head.getvalue())
        elif behaviour and behaviour.name == "drip-body":
            self.connection.sendall(head.getvalue())
            for piece in range(_PIECES):
                if not self._client_stays(behaviour.seconds(0.1)):
                    return
                self.connection.sendall(body[len(body) * piece // _PIECES : len(body) * (piece + 1) // _PIECES])
        else:
            sent = body[: len(body) // 2] if behaviour and behaviour.name == "truncate" else body
            self.connection.sendall(head.getvalue() + sent)

    def _client_stays(self, seconds: float | None) -> bool:
        """Wait for `seconds`, or for ever if that is None, and return whether the client is still there.

        It returns False as soon as the client leaves, or the server stops.
        """
        watch = select.poll()
        watch.register(self.connection, select.POLLIN)
        while watch.poll(None if seconds is None else seconds * 1000):
            if not self.connection.recv(4096):
                return False
        return True
