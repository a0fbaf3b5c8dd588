"""Passing requests on to a server of the user's, which then takes the place of the fake routes."""

import http.client
import secrets
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from urllib.parse import urlsplit

from retrylab.errors import UsageError
from retrylab.faults.api.routes import Response
from retrylab.faults.api.script import Request

MAX_RELAYED = 100 * 2**20
_TO_CONNECT, _TO_READ = 5, 60
_FOR_ONE_HOP = {"connection", "keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade"}
_CONNECTIONS = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}


class Upstream:
    """A server of the user's, to which the fake API passes requests on."""

    def __init__(self, url: str) -> None:
        """Check the address of the user's server. Nothing is sent yet."""
        try:
            parts = urlsplit(url)
            if parts.scheme not in _CONNECTIONS or not parts.hostname:
                raise ValueError("it must start with http:// or https://, and name a host")
            if parts.query or parts.fragment or "@" in parts.netloc:
                raise ValueError("it must have no query, fragment or password")
            if not (url.isascii() and url.isprintable()) or " " in url or parts.port == 0:
                raise ValueError("it has a space, a port of 0 or a letter that is not ASCII")
        except ValueError as error:
            raise UsageError(f"The upstream is not an address such as http://127.0.0.1:8000: {error}.") from None
        self._scheme, self._host, self._prefix = parts.scheme, parts.netloc, parts.path.rstrip("/")
        self.url = f"{self._scheme}://{self._host}{self._prefix}"
        self._via = f"1.1 retrylab-{secrets.token_hex(4)}"
        self._lock = threading.Lock()
        self._open: set[socket.socket] = set()
        self._stopped = False

    def answer(self, request: Request, work: Callable[[], object]) -> Response:
        """Pass a request on, and return the upstream's reply or an error response.

        `work` is called first, to stand for time that the request takes on top of the upstream's own.
        """
        if self._via in request.headers.get("via", ""):
            return Response.error(508, f"The upstream {self.url} leads back to this server")
        work()
        try:
            with self._connected() as connection:
                return self._relay(request, connection)
        except TimeoutError:
            return Response.error(504, f"The upstream {self.url} did not answer in time")
        except (http.client.InvalidURL, ValueError):
            return Response.error(400, "The address or a header has a character that cannot be passed on")
        except (OSError, http.client.HTTPException) as error:
            return Response.error(502, f"No reply from the upstream {self.url}: {error!r}")

    def stop(self) -> None:
        """Stop waiting for replies."""
        with self._lock:
            self._stopped = True
            for each in self._open:
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def _connected(self) -> Iterator[http.client.HTTPConnection]:
        """Yield a new connection to the upstream, which `stop` can interrupt."""
        with closing(_CONNECTIONS[self._scheme](self._host, timeout=_TO_CONNECT)) as connection:
            try:
                connection.connect()
            except ValueError as error:  # A bad certificate, or a bad name.
                raise ConnectionError(str(error)) from None
            (link := connection.sock).settimeout(_TO_READ)
            with self._lock:
                if self._stopped:
                    raise ConnectionAbortedError
                self._open.add(link)
            try:
                yield connection
            finally:
                with self._lock:
                    self._open.remove(link)

    def _relay(self, request: Request, connection: http.client.HTTPConnection) -> Response:
        """Send a request over this connection, and return the upstream's reply."""
        headers = dict(_end_to_end(request.headers.items(), "host", "content-length", "expect"))
        headers["via"] = ", ".join(filter(None, [headers.get("via"), self._via]))
        target = self._prefix + request.path + (f"?{request.query}" if request.query else "")
        connection.request(request.method, target, request.body or None, headers)
        with connection.getresponse() as response:
            request.upstream_status = response.status
            body = response.read(MAX_RELAYED + 1)
            if len(body) > MAX_RELAYED:
                return Response.error(502, f"The upstream's reply is over the limit of {MAX_RELAYED:,} bytes")
            if response.length:
                raise http.client.IncompleteRead(body, response.length)
        dropped = [] if request.method == "HEAD" else ["content-length"]
        relayed = _end_to_end(response.getheaders(), *dropped)
        return Response(response.status, body, relayed=tuple(map(self._redirected_to_us, relayed)))

    def _redirected_to_us(self, header: tuple[str, str]) -> tuple[str, str]:
        """Return the header, rewritten to point at this server if it redirects to the upstream.

        A client that followed a redirect to the upstream itself would meet no more faults.
        """
        name, value = header
        if name.lower() == "location":
            for start in self.url, self._prefix:
                if value.startswith(f"{start}/"):
                    return name, value.removeprefix(start)
        return header


def _end_to_end(headers: Iterable[tuple[str, str]], *others: str) -> list[tuple[str, str]]:
    """Return the headers that a proxy passes on: all but the hop-by-hop ones, and those named in `others`."""
    headers = list(headers)
    named = (word for name, value in headers if name.lower() == "connection" for word in value.lower().split(","))
    dropped = {*_FOR_ONE_HOP, *map(str.strip, named), *others}
    return [(name, value) for name, value in headers if name.lower() not in dropped]
