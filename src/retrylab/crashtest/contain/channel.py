"""Sends pickled objects over a socket. `multiprocessing` would add a fifth to each worker's start-up."""

import pickle
from typing import Any


class Channel:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._reader = open(descriptor, "rb")  # noqa: SIM115

    def fileno(self) -> int:
        return self._descriptor

    def send(self, message: object) -> None:
        with open(self._descriptor, "wb", closefd=False) as writer:
            pickle.dump(message, writer)

    def receive(self) -> Any:
        return pickle.load(self._reader)

    def close(self) -> None:
        self._reader.close()
