"""Running a function in a new interpreter, where nothing that it does can hang or kill the caller."""

import functools
import multiprocessing
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any, ParamSpec, TypeVar

from retrylab.sandbox import child, pickling
from retrylab.sandbox.families import new_mark
from retrylab.sandbox.forkserver import fork_supervisor
from retrylab.sandbox.outcome import Outcome
from retrylab.sandbox.program import Program
from retrylab.sandbox.scratch import fresh_folder

P = ParamSpec("P")
T = TypeVar("T")

EXPERIMENT_LIMIT = 60.0
_QUIET = 0.25


def run_sandboxed(job: Callable[[], object], limit: float, on_news: Callable[[Any], object] | None = None) -> Outcome:
    """Run `job` under a supervisor, in this working directory. When this returns or raises, no process is left.

    `on_news` gets the content of each `child.News` that the job sends, and None now and then while it sends none.
    What it returns is the answer, if the news was a `child.Question`.
    """
    packed, mark = pickling.pack(job), new_mark()
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "PYTHONUTF8": "1",
        # Repeatable, yet different in a sandbox within a sandbox, as it is in any two runs of a script.
        "PYTHONHASHSEED": "2" if child.in_sandbox() else "1",
        "no_proxy": "*",
        "NO_PROXY": "*",
        "OPENBLAS_NUM_THREADS": "1",  # Threads and fork do not mix.
        "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",  # Or macOS ends a fork that first uses a system framework.
        **mark,
    }
    connection, far_end = multiprocessing.Pipe()
    with connection, far_end:
        forked = fork_supervisor(connection, far_end, environment, limit)
        supervisor = None if forked else _start_supervisor(far_end.fileno(), environment, limit)
        try:
            far_end.close()
            connection.send(mark)
            connection.send_bytes(packed)
            outcome = _listen(connection, on_news or (lambda news: None))
        except (EOFError, ConnectionError):
            return Outcome("killed", "lost the process that supervised it")
        finally:
            connection.close()
            if supervisor:
                supervisor.wait()
    if isinstance(job, Program) and outcome.ending == "exited" and outcome.value == 0:
        return Outcome("returned")
    return replace(outcome, value=pickle.loads(outcome.value)) if outcome.ok else outcome


def _listen(connection: Connection, on_news: Callable[[Any], object]) -> Outcome:
    """Pass the job's news to `on_news` and send back any answers, until the outcome arrives. Return it."""
    while True:
        message = connection.recv() if connection.poll(_QUIET) else child.News(None)
        if isinstance(message, Outcome):
            return message
        answer = on_news(message.content)
        if isinstance(message, child.Question):
            connection.send(answer)


def _start_supervisor(descriptor: int, environment: dict[str, str], limit: float) -> subprocess.Popen[bytes]:
    """Start a new Python that supervises a sandbox, and talks to us on this descriptor."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "retrylab.sandbox.supervisor", str(descriptor), str(limit)],
        pass_fds=[descriptor],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=environment,
        start_new_session=True,
    )


def in_new_process(function: Callable[..., object], *args: Any, **kwargs: Any) -> Outcome:
    """Call `function` in a process of its own, show what it printed, and say how it ended."""
    outcome = run_sandboxed(Program(functools.partial(function, *args, **kwargs)), EXPERIMENT_LIMIT)
    print(outcome.printed, end="")
    return outcome


def sandboxed(experiment: Callable[P, T]) -> Callable[P, T]:
    """Decorate an experiment so that it runs in a sandbox, where it may fork and change directory freely.

    If it is called inside a sandbox, it runs there.
    """

    @functools.wraps(experiment)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        if child.in_sandbox():
            return experiment(*args, **kwargs)
        result: T = run_sandboxed(functools.partial(_start, wrapper, *args, **kwargs), EXPERIMENT_LIMIT).result()
        return result

    return wrapper


def _start(experiment: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Run an experiment in a fresh folder."""
    fresh_folder()
    return experiment(*args, **kwargs)
