"""What every use of bubblewrap shares: the isolation to ask for, and what to say when it cannot be had."""

import re
from pathlib import Path

ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
"""No network, no sight of other processes, no privileges, and no life beyond the caller's."""
DEVICES = ("--dev", "/dev", "--proc", "/proc")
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


def complaint(stderr: str) -> str:
    return "".join(stderr.strip().splitlines()[-1:])
