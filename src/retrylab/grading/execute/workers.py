"""Running each notebook's job in a fork of its own.

A fork starts with nbval already imported, and its crash or its use of memory does not affect the other jobs.
"""

import gc
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from retrylab.sandbox.families import keep_orphans

T = TypeVar("T")
Job = Callable[[Callable[[], None]], T]
"""A task for a worker. It is given a function to call now and then, which raises if the result is no longer wanted."""


@dataclass(frozen=True)
class NoResult:
    why: str


class _Abandoned(KeyboardInterrupt):
    """Nobody wants the job's result any more.

    It is a KeyboardInterrupt, because pytest lets only that kind of exception end its run.
    """


def in_parallel(jobs: Mapping[str, Job[T]], at_once: int) -> Iterator[tuple[str, T | NoResult]]:
    """Run the jobs in forks, and yield each one's result as it comes, or the reason that there is none."""
    waiting = iter(jobs.items())
    running: dict[Any, tuple[str, BaseProcess]] = {}
    try:
        while True:
            for key, job in islice(waiting, at_once - len(running)):
                near, far = multiprocessing.Pipe(duplex=False)
                process = multiprocessing.get_context("fork").Process(target=_work, args=(job, far, os.getpid()))
                process.start()
                far.close()
                running[near] = key, process
            if not running:
                return
            for ready in wait(list(running)):
                assert isinstance(ready, Connection)
                key, worker = running.pop(ready)
                try:
                    result = ready.recv()
                except (EOFError, OSError):
                    result = NoResult("The process that was grading it was killed.")
                ready.close()
                worker.join()
                yield key, result
    finally:
        for connection, (_, worker) in running.items():
            connection.close()
            worker.terminate()
        for _, worker in running.values():
            worker.join()


def _work(job: Job[object], connection: Connection, parent: int) -> None:
    """Run one job in this fork, and send its result to the parent."""
    gc.freeze()  # A collection would touch, and so copy, every object of the parent.
    os.setsid()  # So that Ctrl-C, or SIGKILL to the grader's group, leaves this process to clean up.
    keep_orphans()
    os.umask(0o022)  # The instructor's umask must not change a check.
    told_to_stop: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, frame: told_to_stop.append(number))
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in 0, 1, 2:
        os.dup2(nowhere, descriptor)
    sys.stdout = sys.stderr = os.fdopen(nowhere, "w")

    def still_wanted() -> None:
        if told_to_stop or os.getppid() != parent:
            raise _Abandoned

    try:
        result = job(still_wanted)
    except Exception as error:
        result = NoResult(f"The grader failed on it, with {error!r}.")
    still_wanted()
    connection.send(result)
