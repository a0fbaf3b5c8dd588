"""The program at the top of a sandbox. It runs no learner's code, so it is always there to clean up."""

import os
import resource
import sys
import tempfile
import threading
from contextlib import suppress
from multiprocessing.connection import Connection

import cloudpickle

from retrylab.sandbox import child, pickling
from retrylab.sandbox.families import end_descendants, keep_orphans, kill_descendants, reap_orphans_until
from retrylab.sandbox.limits import WHOLE_SANDBOX
from retrylab.sandbox.process import Process
from retrylab.sandbox.scratch import remove_tree

FILE_SIZE_LIMIT = 2**28


def _listen_to_the_caller(caller: Connection, worker: Process) -> None:
    """Pass on the caller's answers until its end closes, as it does when it is interrupted or even killed."""
    with suppress(EOFError, OSError):
        while True:
            worker.resume(caller.recv())
    if worker.outcome is None:  # Once it has ended, the only descendant may be the one that is cleaning up.
        kill_descendants()


def _confine(scratch: str) -> None:
    """Limit this process's files, and point its home and temporary folders at `scratch`."""
    for kind, most in (resource.RLIMIT_CORE, 0), (resource.RLIMIT_FSIZE, FILE_SIZE_LIMIT):
        with suppress(ValueError):  # The hard limit is lower already.
            resource.setrlimit(kind, (most, resource.getrlimit(kind)[1]))
    os.environ["TMPDIR"] = os.environ["HOME"] = tempfile.tempdir = scratch
    # Everything here is plain HTTP, and loading certificates would cost each new client far more than its request.
    os.environ.pop("SSL_CERT_FILE", None)
    os.environ["SSL_CERT_DIR"] = scratch
    sys.setrecursionlimit(3000)  # As in a notebook.


def main(descriptor: int, limit: float) -> None:
    """Receive a job, run it in a worker, clean up after it, and send its outcome to the caller."""
    caller = Connection(descriptor)
    mark, packed = caller.recv(), caller.recv_bytes()

    def work() -> bytes:
        caller.close()
        result: bytes = cloudpickle.dumps(pickling.unpack(packed)())
        return result

    scratch = os.path.realpath(tempfile.mkdtemp(prefix="retrylab-"))
    keep_orphans(mark, scratch)
    try:
        _confine(scratch)
        worker = Process(work, limit, warm=False, room=WHOLE_SANDBOX)
        threading.Thread(target=_listen_to_the_caller, args=(caller, worker), daemon=True).start()
        threading.Thread(target=reap_orphans_until, args=(worker.pid,), daemon=True).start()
        while (message := worker.receive()) is not None:
            if isinstance(message, child.News):
                with suppress(OSError):
                    caller.send(message)
        outcome = worker.wait()
    finally:
        end_descendants()
        remove_tree(scratch)
    caller.send(outcome)


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]))
    os._exit(0)  # The caller waits for this process, and a normal exit would first unload every module.
