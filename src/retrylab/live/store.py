"""An HTTP server that is down at first, and then shares one fixed bandwidth equally among its downloads."""

import asyncio
import time
from typing import cast

SIZE = 4096
_PIECE = SIZE // 4  # Smaller writes would cost so much CPU that the herd fell out of step.
_TICK = 0.001
_DOWN = b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
_OK = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\nConnection: close\r\n\r\n" % SIZE


class Store:
    """The state that all connections share: the outage, the bandwidth and the downloads in flight."""

    def __init__(self, down_from: float, down_until: float, download_takes: float) -> None:
        """Set the outage and the bandwidth. `down_from` and `down_until` are times on the monotonic clock."""
        self.outage = down_from, down_until
        self.downloads: dict[Download, None] = {}
        self._bandwidth = SIZE / download_takes

    async def pump(self) -> None:
        """Share the bandwidth among the downloads, until cancelled.

        Each turn gives out as many bytes as the time since the last turn allows.
        """
        before = time.monotonic()
        while True:
            was_idle = not self.downloads
            await asyncio.sleep(_TICK)
            now = time.monotonic()
            allowance, before = (now - before) * self._bandwidth, now
            if was_idle:  # Or a late turn would give a new download the bandwidth from before it arrived.
                continue
            for index, download in enumerate(queue := list(self.downloads)):
                allowance -= download.grant(allowance / (len(queue) - index))


class Download(asyncio.Protocol):
    """The server's side of one connection."""

    def __init__(self, store: Store) -> None:
        self._store, self._request = store, b""
        self._granted, self._sent = 0.0, 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        """Remember the connection of a new client."""
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        """Answer a request once it is complete: refuse it during the outage, and otherwise start its download."""
        self._request = self._request[-3:] + data
        if not self._request.endswith(b"\r\n\r\n"):
            return
        down_from, down_until = self._store.outage
        if down_from <= time.monotonic() < down_until:
            self._transport.write(_DOWN)
            self._transport.close()
        else:
            self._transport.write(_OK)
            self._store.downloads[self] = None

    def connection_lost(self, error: Exception | None) -> None:
        """Stop this client's download."""
        self._store.downloads.pop(self, None)

    def grant(self, share: float) -> float:
        """Use up to `share` bytes of the bandwidth, and return how many were used."""
        used = min(share, SIZE - self._granted)
        self._granted = SIZE if used < share else self._granted + used
        if (due := int(self._granted) // _PIECE * _PIECE - self._sent) and not self._transport.is_closing():
            self._transport.write(bytes(due))
            self._sent += due
        if self._sent == SIZE:
            del self._store.downloads[self]
            self._transport.close()
        return used
