"""What to tell a learner whose notebook cannot be opened."""

import re
import shlex
from pathlib import Path

from retrylab.workspace import history


def advice_on(state: Path, name: str, *, has_original: bool) -> str:
    """Say why a notebook is damaged, and give the command that brings its work back."""
    problem = f"{name} cannot be opened, because {_cause((state.parent / name).read_bytes())}."
    short = shlex.quote(name.removesuffix(".ipynb"))
    if version := history.last_good(state, name):
        remedy = f"To go back to its last good version, from {version.when}, type:"
        command = f"retrylab history {short} --restore {version.number}"
    elif has_original:
        remedy = "No earlier version is kept. To get a fresh copy, with the answers that passed kept beside it, type:"
        command = f"retrylab reset {short}"
    else:
        return f"{problem} No earlier version is kept, so repair it in a text editor."
    return f"{problem}\n{remedy}\n  {command}\nThat keeps the damaged file too."


def _cause(content: bytes) -> str:
    """Return the likely reason, in words, why these bytes cannot be opened as a notebook."""
    if not content.strip():
        return "it is empty"
    if re.search(rb"(?m)^<{7} ", content):
        return "it has git's conflict markers in it"
    if content.startswith(b"{") and not content.rstrip().endswith(b"\n}"):
        return "it seems to be cut short"
    return "it is not a valid notebook"
