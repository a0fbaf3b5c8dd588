"""The programs that the Bash side needs, and how to get them."""

import shutil

from retrylab.errors import PlainError

_PACKAGES = {  # On Debian, and in Homebrew.
    "bash": ("bash", "bash"),
    "curl": ("curl", "curl"),
    "flock": ("util-linux", "flock"),
    "jq": ("jq", "jq"),
    "timeout": ("coreutils", "coreutils"),
}
TOOLS = tuple(_PACKAGES)


class MissingTool(PlainError):
    """A program is not installed. The message says how to get it."""


def advice_if_missing(*tools: str) -> str | None:
    """Return a message that names the missing programs and says how to get them, or None if all are installed."""
    missing = [tool for tool in tools if not shutil.which(tool)]
    if not missing:
        return None
    debian, homebrew = (" ".join(_PACKAGES.get(tool, (tool, tool))[system] for tool in missing) for system in (0, 1))
    return (
        f"This needs {' and '.join(missing)}, which this machine lacks. The Python parts of the course do not.\n"
        f"  Debian, Ubuntu, WSL:  sudo apt install {debian}\n"
        f"  macOS:                brew install {homebrew}"
    )


def require(*tools: str) -> None:
    """Raise `MissingTool` unless all these programs are installed."""
    __tracebackhide__ = True
    if advice := advice_if_missing(*tools):
        raise MissingTool(advice)
