"""The fake API's listening socket, which can ignore connections on demand and stops promptly."""

import errno
import select
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from retrylab.errors import UsageError

HOST = "127.0.0.1"
_BACKLOG = 512
_REST = 0.1  # Seconds to wait before accepting again, after running out of descriptors or threads.


@contextmanager
def refusing_url() -> Iterator[str]:
    """Yield an address that refuses every connection. The port is ours, and nothing listens on it.

    It is held by one end of a connection. macOS ignores callers to a socket that is only bound, and they time out.
    """
    with socket.create_server((HOST, 0)) as other_end, socket.socket() as closed:
        closed.bind((HOST, 0))
        closed.connect(other_end.getsockname())
        yield f"http://{HOST}:{closed.getsockname()[1]}"


class Listener:
    """A socket on loopback that calls `serve` in a new thread for each connection."""

    def __init__(self, port: int, serve: Callable[[socket.socket], object]) -> None:
        """Listen on a loopback port, and start a thread that passes each connection to `serve`."""
        if not 0 <= port <= 65535:
            raise UsageError(f"A port is from 0 to 65535, not {port}.")
        try:
            self._socket = socket.create_server((HOST, port), backlog=_BACKLOG)
        except OSError as error:
            cause = "is already in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
            raise UsageError(f"Port {port} {cause}. Choose another, or 0 for any free port.") from None
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]
        self._serve = serve
        self._changed = threading.Condition()
        self._stopping = False
        self._fillers: list[socket.socket] = []
        self._open: dict[socket.socket, threading.Thread] = {}
        self._woken, self._waker = socket.socketpair()  # Closing the waker ends the poll.
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    def go_deaf(self) -> None:
        """Make the system ignore new connections, by shrinking the queue of waiting ones and filling it."""
        with self._changed:
            self._accept_waiting()
            self._socket.listen(1)  # To macOS, 0 means the longest queue.
            for _ in range(_BACKLOG):
                self._fillers.append(filler := socket.socket())
                filler.settimeout(0.02)
                if filler.connect_ex((HOST, self.port)):
                    break

    def hear_again(self) -> None:
        """Undo `go_deaf`, so that connections are accepted again."""
        with self._changed:
            while self._fillers:
                self._fillers.pop().close()
            self._socket.listen(_BACKLOG)
            self._changed.notify()

    def stop(self) -> None:
        """Close the socket and every connection, and wait for their threads.

        A request that has been sent is still read, so that it reaches the log.
        """
        with self._changed:
            self._stopping = True
            self.hear_again()
            self._accept_waiting()
            threads = [self._thread, *self._open.values()]
            for connection in self._open:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
        self._waker.close()
        for thread in threads:
            thread.join()
        self._socket.close()
        self._woken.close()

    def _listen(self) -> None:
        """Accept connections until the listener stops."""
        watch = select.poll()
        for each in self._socket, self._woken:
            watch.register(each, select.POLLIN)
        while watch.poll():
            with self._changed:
                self._changed.wait_for(lambda: not self._fillers)
                if self._stopping:
                    return
                if not self._accept_waiting():
                    self._changed.wait(_REST)

    def _accept_waiting(self) -> bool:
        """Accept every waiting connection, and start a thread for each.

        Return False if some are left waiting, for lack of a descriptor or a thread.
        """
        while True:
            try:
                connection, _ = self._socket.accept()
            except OSError as error:
                return isinstance(error, BlockingIOError | ConnectionError)
            connection.setblocking(True)
            thread = threading.Thread(target=self._serve_and_close, args=(connection,), daemon=True)
            try:
                thread.start()
            except RuntimeError:
                connection.close()
                return False
            self._open[connection] = thread

    def _serve_and_close(self, connection: socket.socket) -> None:
        """Serve one connection, and then close it."""
        try:
            with suppress(OSError):  # A client may leave at any moment.
                self._serve(connection)
        finally:
            with self._changed:
                connection.close()
                del self._open[connection]
