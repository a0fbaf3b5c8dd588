"""Sends pickled objects over a socket. `multiprocessing` would add a fifth to each worker's start-up."""

import pickle
from typing import Any


class Channel:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._reader = open(descriptor, "rb")  # noqa: SIM115

    def fileno(self) -> int:
        """Return the socket's descriptor, so that a selector can wait on the channel."""
        return self._descriptor

    def send(self, message: object) -> None:
        """Pickle an object, and send it to the other end."""
        with open(self._descriptor, "wb", closefd=False) as writer:
            pickle.dump(message, writer)

    def receive(self) -> Any:
        """Wait for the next object from the other end, and return it."""
        return pickle.load(self._reader)

    def close(self) -> None:
        """Close this end of the channel."""
        self._reader.close()
