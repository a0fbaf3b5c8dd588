"""Keeps a Python copy inside the sandbox's scratch folder, and notices when it starts a process.

A search runs a job thousands of times, so one absolute path could do real harm. This stops accidents, not attacks.
"""

import os
import sys
from collections.abc import Callable
from typing import Any

from retrylab.faults.stepping import unobserved
from retrylab.sandbox import child

# For each audit event, the places of the arguments that name a path which it changes.
_CHANGES = {
    **dict.fromkeys(("os.chmod", "os.chown", "os.mkdir", "os.remove", "os.rmdir", "os.truncate", "os.utime"), (0,)),
    **dict.fromkeys(("shutil.rmtree", "sqlite3.connect"), (0,)),
    **dict.fromkeys(("os.link", "os.symlink"), (1,)),
    "os.rename": (0, 1),
}
_CHANGES_ONLY_A_NAME = {"os.link", "os.symlink", "os.remove", "os.rename", "os.rmdir"}
_STARTS = {"os.fork", "os.posix_spawn", "os.system", "subprocess.Popen"}


def build_fence(scratch: str, on_process: Callable[[], None]) -> None:
    """For the rest of this process, stop it if it tries to change a file outside `scratch`."""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _STARTS:
            on_process()
        elif event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT):
            _require_inside(scratch, arguments[0], follows_links=True)
        elif event in _CHANGES:
            for place in _CHANGES[event]:
                _require_inside(scratch, arguments[place], follows_links=event not in _CHANGES_ONLY_A_NAME)

    sys.dont_write_bytecode = True
    sys.addaudithook(audit)


def _require_inside(scratch: str, path: Any, *, follows_links: bool) -> None:
    """Stop the copy if it is about to change a path outside the scratch folder."""
    if isinstance(path, int):
        return
    with unobserved():
        name = os.fsdecode(path)
        folder, last = os.path.split(name)
        real = os.path.realpath(name) if follows_links else os.path.join(os.path.realpath(folder), last)
    if not (os.path.normpath(real).startswith(f"{scratch}/") or name in (os.devnull, "/dev/stdout", "/dev/stderr")):
        child.stop(f"tried to change {name}, which is outside the game's folder. Use a relative path")
