"""Builds every bubblewrap command, finds out whether one works, and says what to do if it does not."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

PROGRAM = "bwrap"
_ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
"""The options that isolate a sandbox.

It has no network and no privileges, cannot see other processes, and ends with its caller.
"""
_DEVICES = ("--dev", "/dev", "--proc", "/proc")
INSTALL = "On Linux, install it, as with: sudo apt install bubblewrap"
_STATUS = Path("/proc/self/status")


def remedy() -> str:
    """Say how to let bubblewrap make its user namespace, going by what forbids that here."""
    if _STATUS.exists() and re.search(r"(?m)^Seccomp:\s+2", _STATUS.read_text()):
        return (
            "It needs user namespaces, and a seccomp profile filters calls here, as Docker's does by default. "
            "Start the container with the `securityOpt` settings that docs/hub.md explains."
        )
    return (
        "It needs user namespaces. On Ubuntu 24.04 or later, give bwrap an AppArmor profile that grants `userns`, as "
        "docs/teaching.md shows."
    )


def command(options: Sequence[str], program: Sequence[str], *, shows_the_machine: bool = False) -> list[str]:
    """Return the command that runs `program` in isolation. The `options` add its mounts, and any privileges.

    The sandbox starts with no files at all, or with `shows_the_machine`, with a read-only view of every file.
    """
    root = ["--ro-bind", "/", "/"] if shows_the_machine else []
    return [shutil.which(PROGRAM) or PROGRAM, *_ISOLATION, *root, *_DEVICES, *options, *program]


def complaint_about(trial: Sequence[str], **settings: Any) -> str | None:
    """Run a command with `subprocess.run`. Return None if it works, and otherwise the last line of its errors."""
    done = subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, text=True, **settings)
    return "".join(done.stderr.strip().splitlines()[-1:]) if done.returncode else None
