"""The server as its user sees it: a script going in, and a log and a ledger coming out."""

import json
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, Self

from retrylab.errors import UsageError
from retrylab.faults import trials
from retrylab.faults.api.listener import HOST, Listener
from retrylab.faults.api.routes import CONTROLS, MAX_KEPT_CHARGE, ROUTES, Response, Routes
from retrylab.faults.api.script import MAX_SCRIPT, Behaviour, Request
from retrylab.faults.api.upstream import Upstream
from retrylab.faults.api.wire import Exchange


def _bypass_proxies() -> None:
    """Add loopback to `no_proxy` in this process's environment.

    Otherwise a classroom's `http_proxy` would capture requests to loopback, from httpx, urllib and curl alike.
    """
    either = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    for name in "no_proxy", "NO_PROXY":
        hosts = os.environ.get(name) or either
        os.environ[name] = hosts if hosts == "*" or HOST in hosts.split(",") else f"{hosts},{HOST}".lstrip(",")


class FakeAPI:
    """An HTTP server on loopback that fails on demand.

    Each request meets the next behaviour of `script`. Once that has run out, each meets `then`.

    with FakeAPI(503, "hang") as api:
        httpx.get(f"{api.url}/ready")
    """

    def __init__(
        self,
        *script: str | int,
        then: str | int = "ok",
        port: int = 0,
        on_request: Callable[[Request], object] | None = None,
        remember: int | None = None,
        upstream: str | None = None,
    ) -> None:
        """Set up the server, which starts when its `with` block is entered.

        `remember` is for a server that stays up: it logs only that many requests, without what they held.

        `upstream` is the address of a server of your own, whose routes then take the place of the fake ones.
        """
        self.upstream = None if upstream is None else Upstream(upstream)
        self._remember = remember
        self._script, self._then = _parse(script), Behaviour.parse(then)
        self._port, self._on_request = port, on_request
        self._lock = threading.RLock()
        self._listener: Listener | None = None
        self._deafness: tuple[Request, threading.Timer] | None = None
        self.routes, self.stopping = Routes(None if remember is None else MAX_KEPT_CHARGE), threading.Event()
        self.log: list[Request] = []
        """The requests, in order of arrival. Every entry is complete once the `with` block has ended."""

    @property
    def url(self) -> str:
        """The server's address on loopback, such as `http://127.0.0.1:8000`."""
        return f"http://{HOST}:{self._running.port}"

    @property
    def ledger(self) -> list[dict[str, Any]]:
        """Every charge that has been made so far."""
        return self.routes.ledger

    def __enter__(self) -> Self:
        """Start the server on loopback."""
        if self._listener:
            raise UsageError("A FakeAPI runs once. Make a new one for each `with` block.")
        _bypass_proxies()
        with self._lock:
            self._started = time.monotonic()
            self._listener = Listener(self._port, lambda connection: Exchange(connection, self))
            self._start_no_accept_if_next()
        if trials.camera:
            trials.camera.serves(self)
        return self

    def __exit__(self, *exception: object) -> None:
        """Stop the server, and end any request that is still open."""
        with self._lock:
            self.stopping.set()
            self._end_deafness()
        if self.upstream:
            self.upstream.stop()
        self._running.stop()

    def play(self, *script: str | int) -> None:
        """Replace what is left of the script."""
        behaviours = _parse(script)
        with self._lock:
            self._script = behaviours
            self._end_deafness()
            self._start_no_accept_if_next()

    # A connection calls the next three methods.

    def control(self, request: Request) -> Response | None:
        """Return the reply to a request that is about the server itself, or None for any other request.

        Such a request is neither scripted nor logged.
        """
        match request.method, request.path:
            case "GET", "/" if not self.upstream:
                return Response.of(200, ROUTES | CONTROLS)
            case "GET", "/_ledger" if not self.upstream:
                return Response.of(200, self.ledger)
            case "GET", "/_log":
                private = ["query", "headers", "body"]
                if not self.upstream:
                    private.append("upstream_status")
                return Response.of(
                    200, [{k: v for k, v in asdict(each).items() if k not in private} for each in self.log]
                )
            case "PUT", "/_script":
                try:
                    words = json.loads(request.body)
                    if not isinstance(words, list):
                        raise UsageError("It is not a list.")
                    self.play(*words)
                except (ValueError, RecursionError) as error:
                    return Response.error(400, f'Expected a JSON list such as [503, "hang"]. {error}')
                return Response.of(200, words)
        return None

    def begin(self, request: Request) -> Behaviour:
        """Log a request, and return the behaviour that it meets."""
        with self._lock:
            behaviour = self._script.popleft() if self._script else self._then
            if behaviour.name == "no-accept":  # This one was accepted before the port went deaf.
                behaviour = Behaviour("hang")
            request.start, request.behaviour = self._now(), str(behaviour)
            self.log.append(request)
            if self._remember is not None:
                del self.log[: max(0, len(self.log) - self._remember)]
            self._start_no_accept_if_next()
        return behaviour

    def finish(self, request: Request) -> None:
        """Record the end of a request, and pass the request to `on_request`."""
        request.end = self._now()
        if self._on_request:
            self._on_request(request)
        if self._remember is not None:
            request.query, request.headers, request.body = "", {}, b""

    @property
    def _running(self) -> Listener:
        """The listener. It raises `UsageError` if the server has not started."""
        if not self._listener:
            raise UsageError("This FakeAPI has not started. Use it as `with FakeAPI(...) as api:`.")
        return self._listener

    def _now(self) -> float:
        """Return the seconds since the server started."""
        return time.monotonic() - self._started

    def _start_no_accept_if_next(self) -> None:
        """Start to ignore connections if `no-accept` is the next behaviour.

        It has to start early, because no request arrives to set it off.
        """
        upcoming = self._script[0] if self._script else self._then
        if upcoming.name != "no-accept" or self._deafness or self.stopping.is_set():
            return
        if self._script:
            self._script.popleft()
        self._running.go_deaf()
        self.log.append(entry := Request(self._now(), str(upcoming)))
        timer = threading.Timer(upcoming.seconds(10**6), self._deafness_is_over, [entry])
        timer.daemon = True
        self._deafness = entry, timer
        timer.start()

    def _deafness_is_over(self, entry: Request) -> None:
        """End this entry's `no-accept` when its time is up, unless it has ended already."""
        with self._lock:
            if self._deafness and self._deafness[0] is entry:
                self._end_deafness()
                self._start_no_accept_if_next()

    def _end_deafness(self) -> None:
        """End any `no-accept` that is in progress, and complete its entry in the log."""
        if self._deafness:
            (entry, timer), self._deafness = self._deafness, None
            timer.cancel()
            self._running.hear_again()
            self.finish(entry)


def _parse(script: tuple[str | int, ...]) -> deque[Behaviour]:
    """Turn the words of a script into behaviours, or raise `UsageError`."""
    if len(script) > MAX_SCRIPT:
        raise UsageError(f"A script of {len(script):,} behaviours is too long: the limit is {MAX_SCRIPT:,}.")
    if any(isinstance(word, list | tuple) for word in script):
        raise UsageError('Give the behaviours one by one, as in FakeAPI(503, "hang"), and not as a list.')
    return deque(map(Behaviour.parse, script))
