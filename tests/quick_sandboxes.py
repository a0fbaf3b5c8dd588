"""A fork server for the tests that start hundreds of sandboxes, such as those of the answer bank.

The grader starts its sandboxes in this way. A learner's kernel starts a new Python for each one, and the notebooks and
the tests of unruly code cover that.
"""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager

_PROGRAM = """
import socket, sys
import retrylab.checks.runner, retrylab.checks.common.bash, retrylab.checks.common.http, retrylab.checks.common.sweeps
import retrylab.learner.puzzle_games
from retrylab.sandbox.forkserver import serve
serve(socket.socket(fileno=int(sys.argv[1])))
"""


@contextmanager
def fork_server():
    """Start the server, and yield the socket on which it takes requests."""
    near, far = socket.socketpair()
    command = [sys.executable, "-P", "-c", _PROGRAM, str(far.fileno())]
    as_in_a_sandbox = os.environ | {"PYTHONHASHSEED": "1", "PYTHONUTF8": "1"}
    with subprocess.Popen(command, pass_fds=[far.fileno()], env=as_in_a_sandbox), near:
        far.close()
        yield near
