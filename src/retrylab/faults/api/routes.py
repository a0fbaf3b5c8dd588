"""The fake API's routes: the replies that it gives when no fault is scripted."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from retrylab.faults.api.script import Request

ARTIFACT = b"".join(b"release 42 \xff\xfe part %03d\n" % part for part in range(1000))
"""The body of `GET /artifact`. Like a real download, it is not valid UTF-8."""

MAX_KEPT_CHARGE = 10_000

ROUTES = {
    "GET /ready": '{"ready": true}',
    "GET /artifact": f"A download of {len(ARTIFACT):,} bytes",
    "POST /charges": 'Takes {"amount": CENTS}, and adds it to the ledger. Honours Idempotency-Key',
}
CONTROLS = {
    "PUT /_script": 'Replace the script with a JSON list, such as [503, "hang"]',
    "GET /_log": "Every request so far",
    "GET /_ledger": "Every charge so far",
}


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    relayed: tuple[tuple[str, str], ...] | None = None
    """An upstream's headers, which may repeat a name. If `headers` has the same name, that one is sent."""

    @classmethod
    def of(cls, status: int, content: Any) -> "Response":
        """Return a response with `content` as its JSON body."""
        return cls(status, json.dumps(content).encode() + b"\n")

    @classmethod
    def error(cls, status: int, detail: str | None = None) -> "Response":
        """Return a JSON error response, whose message is `detail` or else the status's standard phrase."""
        phrases = {each.value: each.phrase for each in HTTPStatus}
        return cls.of(status, {"error": detail or phrases.get(status, "Unknown")})


class Routes:
    """The built-in routes, with the ledger of charges and the idempotency keys that they have seen."""

    def __init__(self, largest_charge: int | None = None) -> None:
        """Start with an empty ledger of charges, and no idempotency keys."""
        self._largest_charge = largest_charge
        self.ledger: list[dict[str, Any]] = []
        self._keys: dict[str, tuple[Any, Response | None]] = {}  # No reply yet means that it is still running.
        self._lock = threading.Lock()

    def answer(self, request: Request, work: Callable[[], object]) -> Response:
        """Return the proper reply to a request. `work` is called to stand for the time that the request takes."""
        if (request.method, request.path) == ("POST", "/charges"):
            return self._charge(request, work)
        work()
        route = f"{request.method.replace('HEAD', 'GET')} {request.path}"
        if route == "GET /ready":
            return Response.of(200, {"ready": True})
        if route == "GET /artifact":
            return Response(200, ARTIFACT, {"Content-Type": "application/octet-stream"})
        if allowed := [each.split()[0] for each in ROUTES if each.split()[1] == request.path]:
            return Response(405, Response.error(405).body, {"Allow": ", ".join(allowed)})
        return Response.error(404, f"No such route. Try: {', '.join(ROUTES)}")

    def _charge(self, request: Request, work: Callable[[], object]) -> Response:
        """Answer `POST /charges`: add the charge to the ledger, unless it is invalid or its key has been used."""
        if self._largest_charge and len(request.body) > self._largest_charge:
            return Response.error(413, f"A charge is kept for good, so its limit is {self._largest_charge:,} bytes")
        try:
            payload = json.loads(request.body)
        except (ValueError, RecursionError):
            payload = None
        if not (isinstance(payload, dict) and type(payload.get("amount")) is int and payload["amount"] > 0):
            return Response.error(400, 'Expected JSON with a whole number of cents above 0, such as {"amount": 500}')
        key = request.headers.get("idempotency-key", "").strip('"')
        with self._lock:
            if key in self._keys:
                first_payload, first_reply = self._keys[key]
                if payload != first_payload:
                    return Response.error(422, "This Idempotency-Key was used with another payload")
                request.replayed = first_reply is not None
                return first_reply or Response.error(409, "A request with this Idempotency-Key is still running")
            if key:
                self._keys[key] = payload, None
        work()
        with self._lock:
            self.ledger.append(charge := payload | {"id": len(self.ledger) + 1})
            request.charged, reply = True, Response.of(201, charge)
            if key:
                self._keys[key] = payload, reply
        return reply
