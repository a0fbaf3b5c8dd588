"""A spare process that forks supervisors with their imports done. Starting Python is most of a quick check's time."""

import os
import signal
import socket
import sys
from multiprocessing.connection import Connection
from typing import NoReturn

_line: socket.socket | None = None


def open_forkserver() -> None:
    """Fork the spare process, which ends when this one does.

    Call this before there are threads, or any learner's code.
    """
    global _line
    near, far = socket.socketpair()
    if os.fork():
        far.close()
        _line = near
        return
    near.close()
    serve(far)


def serve(line: socket.socket) -> NoReturn:
    """Fork a supervisor for each descriptor that arrives on `line`. Exit when its other end closes."""
    try:
        from retrylab.sandbox import supervisor

        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Nobody waits for a supervisor: its last act is to reply.
        while descriptors := socket.recv_fds(line, 1, 1)[1]:
            if not os.fork():
                line.close()
                supervisor.main(descriptors[0], _copy_callers_settings(descriptors[0]))
                break
            os.close(descriptors[0])
    finally:
        os._exit(0)


def _copy_callers_settings(descriptor: int) -> float:
    """Take on the caller's folder, environment and import path, and return the supervisor's time limit.

    This fork is then like a new interpreter that the caller had started.
    """
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.setsid()
    with Connection(os.dup(descriptor)) as caller:
        folder, environment, limit = caller.recv()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:] = environment["PYTHONPATH"].split(os.pathsep)
    return float(limit)


def fork_supervisor(near: Connection, far: Connection, environment: dict[str, str], limit: float) -> bool:
    """Start a supervisor at the far end of a pipe. Return False if there is no fork server, or it has been killed."""
    if not _line:
        return False
    try:
        socket.send_fds(_line, [b"."], [far.fileno()])
    except ConnectionError:
        return False
    near.send((os.getcwd(), environment, limit))
    return True
