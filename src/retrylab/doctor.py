"""What this machine lacks, found by trying it, and how to get it."""

import importlib.metadata
import os
import platform
import signal
import socket
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

REINSTALL = "Run ./run again, or pip install -r requirements.txt, in the course's folder."


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str
    optional: bool = False
    """Whether most of the course works without it."""


def _kernel() -> str:
    """Check that Jupyter's python3 kernel runs this Python."""
    from jupyter_client.kernelspec import KernelSpecManager

    program = KernelSpecManager().get_kernel_spec("python3").argv[0]
    if os.path.isabs(program) and os.path.dirname(program) != os.path.dirname(sys.executable):
        raise LookupError(f"the kernel called python3 runs another Python, {program}")
    return "runs this Python"


def _loopback() -> str:
    """Check that a port can be opened on 127.0.0.1."""
    with socket.create_server(("127.0.0.1", 0)):
        return "a port can be opened"


def _try_locks() -> None:
    """Raise `OSError` if `flock` lets two holders take one lock on this machine."""
    import fcntl

    from retrylab.faults import fresh_folder

    fresh_folder()
    with open("lock", "a") as first, open("lock", "a") as second:
        fcntl.flock(first, fcntl.LOCK_EX | fcntl.LOCK_NB)
        try:
            fcntl.flock(second, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
    raise OSError("flock let two holders in")


def _sandbox() -> str:
    """Check that new processes, scratch folders and flock work."""
    from retrylab.faults import in_new_process

    in_new_process(_try_locks).result()
    return "processes, scratch folders and flock work"


def _verdicts() -> str:
    """Check that a right answer passes, and that a wrong one fails."""
    from retrylab.checks.runner import judge
    from retrylab.curriculum import COURSE

    right = judge(COURSE.find("ensure_folder"), lambda path: path.mkdir(exist_ok=True))
    if not right.passed:
        raise LookupError(f"a right answer did not pass: {right}")
    if judge(COURSE.find("ensure_folder"), lambda path: path.mkdir()).passed:
        raise LookupError("a wrong answer passed")
    return "a right answer passes, and a wrong one fails"


def _tell_blocked_from_busy() -> bool:
    """Return whether this machine lets us tell a waiting process from a busy one."""
    from retrylab.sandbox.blocked import is_blocked
    from retrylab.sandbox.process import Process

    def spin() -> None:
        while True:
            pass

    with Process(signal.pause) as waiting, Process(spin) as busy:
        for _ in range(200):
            if is_blocked(waiting.pid):
                return not is_blocked(busy.pid)
            time.sleep(0.05)
    return False


def _waiting() -> str:
    """Check that a blocked process can be told from a busy one."""
    from retrylab.faults import in_new_process

    if not in_new_process(_tell_blocked_from_busy).result():
        raise LookupError("a blocked process cannot be told from a busy one, so verdicts on locks would be wrong")
    return "a blocked process is told from a busy one"


def _tool(name: str) -> Finding:
    """Return whether a program that the Bash exercises use is installed, as a finding."""
    from retrylab.faults.shell.tools import advice_if_missing

    advice = advice_if_missing(name)
    return Finding(name, advice is None, advice or "is installed", optional=True)


def _crashtest() -> str:
    """Really test a command, because a container can have bubblewrap and still forbid it, or forbid tracing."""
    from retrylab import crashtest
    from retrylab.sandbox.scratch import spare_folder

    if reason := crashtest.unavailable():
        raise LookupError(reason)
    result = crashtest.crashtest(["sh", "-c", "echo line >>file"], dir=spare_folder(), faults="again")
    if result.verdict != "unsafe":
        raise LookupError(f"it did not find a plain fault. {' '.join(result.reasons)}")
    return "finds a fault in a command, under bubblewrap"


def _probe(subject: str, attempt: Callable[..., str], remedy: str, *arguments: str) -> Finding:
    """Call `attempt`, and return a finding: its result, or else its error and the remedy."""
    try:
        return Finding(subject, True, attempt(*arguments))
    except Exception as error:
        return Finding(subject, False, f"{str(error).rstrip('.')}. {remedy}")


def examine() -> list[Finding]:
    """Try everything that the course needs on this machine, and return the findings."""
    if os.name != "posix":
        return [Finding("system", False, "The course needs fork and flock. On Windows, run it in WSL: wsl --install")]
    from retrylab.faults.shell.tools import TOOLS

    packages = ("jupyterlab", "matplotlib", "numpy", "nbval")
    return [
        Finding("Python", True, f"{platform.python_version()} on {platform.system()}"),
        *(_probe(name, importlib.metadata.version, REINSTALL, name) for name in packages),
        _probe("kernel", _kernel, "Install this one: python -m ipykernel install --sys-prefix"),
        _probe("loopback", _loopback, "JupyterLab needs 127.0.0.1: allow it in your firewall."),
        _probe("checks", _sandbox, "Set TMPDIR to a folder on a local disk that you can write to."),
        _probe("verdicts", _verdicts, "Do not trust the checks on this machine."),
        _probe("waiting", _waiting, "Check that `ps -o stat= -p $$` works in a terminal."),
        *map(_tool, TOOLS),
        replace(_probe("crashtest", _crashtest, "Lesson 11's crashtest cells cannot run here."), optional=True),
    ]
