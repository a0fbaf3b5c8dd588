"""What every use of bubblewrap shares: the isolation to ask for, and what to say when it cannot be had."""

ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
"""No network, no sight of other processes, no privileges, and no life beyond the caller's."""
DEVICES = ("--dev", "/dev", "--proc", "/proc")
INSTALL = "On Linux, install it, as with: sudo apt install bubblewrap"
PERMIT = (
    "It needs user namespaces. On Ubuntu 24.04 or later, give bwrap an AppArmor profile that grants `userns`, as "
    "docs/teaching.md shows. A container needs the `securityOpt` settings that docs/hub.md explains."
)


def complaint(stderr: str) -> str:
    return "".join(stderr.strip().splitlines()[-1:])
