"""Throwaway folders, so that an experiment starts clean and touches nothing of value."""

import atexit
import functools
import os
import subprocess
import tempfile
from pathlib import Path

from retrylab.sandbox import child

_PROBE_BYTES = 4 * 2**20
_REMOVAL = 'PATH=/bin:/usr/bin:$PATH; rm -rf "$0" || { chmod -R u+rwx "$0"; rm -rf "$0"; }'


@functools.cache
def _root() -> str:
    """Return the folder that holds this process's scratch folders.

    The first call makes it, and arranges its removal.
    """
    root = tempfile.mkdtemp(prefix="retrylab-")
    if not child.in_sandbox():  # In a sandbox, the supervisor cleans up.
        # A kernel is often ended by SIGKILL, so the cleaning is left to a shell that waits for our pipe to close.
        command = ["/bin/sh", "-c", f"read -r _; {_REMOVAL}", root]
        janitor = subprocess.Popen(command, stdin=subprocess.PIPE, cwd="/", start_new_session=True)
        atexit.register(janitor.communicate, b"\n")
    return root


def spare_folder() -> Path:
    """Make a new, empty folder, and return its path. It is deleted when Python exits."""
    return Path(tempfile.mkdtemp(dir=_root())).resolve()


def fresh_folder() -> None:
    """Make a new, empty folder the working directory. It is deleted when Python exits."""
    os.chdir(spare_folder())


def scratch_fault() -> str | None:
    """Return a message if scratch files cannot be written, and otherwise None.

    Without scratch files, a right answer fails like a wrong one.
    """
    try:
        with tempfile.TemporaryFile() as probe:
            probe.write(bytes(_PROBE_BYTES))
    except OSError as error:
        return f"Scratch files cannot be written ({error.strerror}). Free some space, or set TMPDIR to another folder."
    return None


def remove_tree(path: Path | str) -> None:
    """Delete a folder however deep it is, and whatever its permissions. `shutil.rmtree` runs out of stack."""
    subprocess.run(
        ["/bin/sh", "-c", _REMOVAL, os.path.abspath(path)], stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def here(*parts: str) -> Path:
    """Return the absolute path of `parts` in the working directory."""
    return Path.cwd().joinpath(*parts)
