"""Answers the command's HTTP requests from the fake API or a service of the user's, and keeps a record of them."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from retrylab.crashtest.changes import Sent
from retrylab.crashtest.options import API_PORT
from retrylab.crashtest.secrets import secrets_in
from retrylab.crashtest.trace.clock import Clock
from retrylab.faults.api.routes import Response, Routes
from retrylab.faults.api.script import Request
from retrylab.faults.api.upstream import Upstream

_READING = "GET", "HEAD", "OPTIONS"
_LONGEST_KEPT_BODY = 2**16


@dataclass
class Seen:
    """A request in the backend's log. The times in it are on the tracer's clock."""

    request: Request
    sent: Sent
    waited: float
    """What the clock's `waited` was when the request came."""
    waited_by_its_end: float = 0

    @property
    def is_troubled(self) -> bool:
        """Whether the request was made to fail."""
        return self.request.behaviour != "ok"


class Backend:
    """Passes each request to the right server, and records which requests took effect."""

    def __init__(self, clock: Clock, *, has_api: bool) -> None:
        self.clock, self._has_api = clock, has_api
        self.secrets: set[str] = set()
        self.unreadable: set[int] = set()
        """The ports on which something other than HTTP has been seen."""
        self.speaks_http: set[int] = set()
        """The ports on which HTTP has been seen."""
        self.reset((), {})

    def reset(self, sent: Sequence[Sent], services: Mapping[int, str]) -> None:
        """Begin a trial with an empty log, and with the fake API as the `sent` requests left it."""
        self.services, self._routes = services, Routes()
        self.log: list[Seen] = []
        self.sent = list(sent)
        """The requests that have changed something on a server."""
        for each in sent:  # Replay them. Only the fake API is restored in this way, never a service.
            headers = {"idempotency-key": each.key}
            self._routes.answer(Request(0, "ok", each.method, each.path, headers=headers, body=each.body), bool)

    def serves(self, port: int) -> bool:
        """Return whether a port belongs to a service or to the fake API."""
        return port in self.services or (self._has_api and port == API_PORT)

    def begin(self, request: Request, port: int) -> Seen:
        """Log a request that has just arrived, note its secrets, and return its entry in the log."""
        request.start = self.clock.now()
        self.secrets.update(secrets_in(request.path, request.query, request.headers, request.body))
        body = request.body
        if boundary := re.search(r'boundary="?([^";]+)', request.headers.get("content-type", "")):
            body = body.replace(boundary[1].encode(), b"")  # It is random, and is no part of what is sent.
        if len(body) > _LONGEST_KEPT_BODY and port in self.services:
            body = hashlib.sha256(body).digest()
        key = request.headers.get("idempotency-key", "").strip('"')
        sent = Sent(request.method, port, request.path, request.query, body, key, port in self.services)
        seen = Seen(request, sent, self.clock.waited)
        self.log.append(seen)
        return seen

    def end(self, seen: Seen) -> None:
        """Record the time at which a request ended."""
        seen.request.end, seen.waited_by_its_end = self.clock.now(), self.clock.waited

    def answer(self, seen: Seen) -> Response:
        """Pass a request to its server, record it if it took effect, and return the response."""
        port = seen.sent.port
        server = Upstream(f"http://{self.services[port]}:{port}") if port in self.services else self._routes
        response = server.answer(seen.request, bool)
        if seen.request.method not in _READING and response.status < 400:
            self.sent.append(seen.sent)
        return response

    def answer_a_check(self, request: Request) -> Response:
        """Answer for the fake API, and keep no record. A check can also read the charges."""
        if (request.method, request.path) == ("GET", "/_ledger"):
            return Response.of(200, self._routes.ledger)
        return self._routes.answer(request, bool) if request.method in _READING else Response.error(405)
