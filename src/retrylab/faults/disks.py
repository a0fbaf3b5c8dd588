"""Awkward disks, without mounting one: a disk that is nearly full, and a folder that is a disk of its own."""

import copy
import errno
import os
import resource
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from retrylab.faults.shell import Script
from retrylab.faults.stepping import unobserved
from retrylab.sandbox.scratch import spare_folder


@contextmanager
def full_disk(room: int) -> Iterator[None]:
    """Let no file grow beyond `room` bytes during the block.

    The write that reaches that size is cut short, and the next one fails. That is how a disk fills, except that the
    error is EFBIG and not ENOSPC. It holds for the whole process.
    """
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)


def on_a_full_disk(script: Script, kibibytes: int) -> Script:
    """Return a copy of the script that runs as under `full_disk`, along with every program that it starts."""
    start_up = spare_folder() / "full_disk.bash"
    start_up.write_text(f"trap '' XFSZ\nulimit -S -f {kibibytes}\n. \"$RETRYLAB_PRELUDE\"\n")
    script = copy.copy(script)
    script.environment = script.environment | {"BASH_ENV": str(start_up)}
    return script


def make_own_disk(folder: Path) -> None:
    """Make `folder` act as a separate disk, for the rest of this process.

    Python then cannot rename or link a file into it from outside.
    """

    def refuse_to_cross(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("os.rename", "os.link") and arguments[2:] == (-1, -1):  # -1: no dir_fd was given.
            with unobserved():
                source, target = (Path(os.fsdecode(each)).parent.resolve() for each in arguments[:2])
            if target.is_relative_to(folder) and not source.is_relative_to(folder):
                raise OSError(errno.EXDEV, "the two names are on different disks, and a rename cannot cross")

    sys.addaudithook(refuse_to_cross)
