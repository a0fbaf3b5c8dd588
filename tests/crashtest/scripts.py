"""Small scripts and helpers that many tests share."""

import os
import signal
import subprocess
import sys
import time

from retrylab.sandbox.families import marked

API = "http://127.0.0.1:18090"
TORN = "echo starting\n[ -f out ] || cat input > out"
ASIDE = "set -e\n[ -f out ] && exit\necho text > out.$$\nmv out.$$ out"


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def interrupted(arguments, folder, mark, stop):
    """Send `stop` to `retrylab crashtest` once a process has `mark`. Require that no such process and no file is left.

    Return the exit status, and what was written to stderr.
    """
    (temp := folder.parent / "temp").mkdir()
    with subprocess.Popen(
        [sys.executable, "-m", "retrylab", "crashtest", *arguments],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(temp)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as test:
        until(lambda: marked(mark))
        test.send_signal(stop)
        said = test.stderr.read()
    until(lambda: not marked(mark) and not list(temp.iterdir()))
    return test.returncode, said


def answers(arguments):
    """Turn suggested arguments into the keyword arguments of `crashtest`."""
    options = {}
    for flag, value in zip(arguments[::2], arguments[1::2], strict=True):
        options.setdefault(flag.removeprefix("--"), []).append(value)
    return options
