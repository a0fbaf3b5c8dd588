"""Packing an answer so that it can be loaded inside the sandbox, or saying why it cannot be tried."""

import codecs
import inspect
import os
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from retrylab.checks.exercise import Exercise, brief
from retrylab.errors import UsageError
from retrylab.sandbox import pickling
from retrylab.sandbox.scratch import spare_folder

MAX_SCRIPT = 100_000
_SHARED = re.compile(rb"/(tmp|var|run|dev/shm)\b|\b(pkill|pgrep|pidof|killall|ps)\b")


@dataclass(frozen=True)
class PackedAnswer:
    """An answer that is ready for a sandbox, where `load` returns the function or the script's path."""

    load: Callable[[], Any]
    keeps_to_itself: bool = False
    """Whether the answer's cases can be tried side by side.

    Each run of a script has its own folders, unless the script names a shared one.
    """


def pack_answer(exercise: Exercise, answer: Any) -> PackedAnswer:
    """Pack a learner's function or script, so that a sandbox can load it."""
    return _pack_script(exercise, answer) if exercise.script else PackedAnswer(_pack_function(exercise, answer))


def _pack_function(exercise: Exercise, answer: Any) -> Callable[[], Any]:
    """Pickle a function, and return a call that unpickles it. Raise `UsageError` if it cannot be tried."""
    if not callable(answer):
        raise UsageError(f"pass the function itself, as in {exercise.call}, not {brief(answer)}.")
    if inspect.iscoroutinefunction(answer):
        raise UsageError("write a plain function, with `def` and not `async def`.")
    try:
        return partial(pickling.unpack, pickling.pack(answer))
    except UsageError as error:
        raise UsageError(f"could not be checked. {error}") from None


def _pack_script(exercise: Exercise, answer: Any) -> PackedAnswer:
    """Read a script and pack its text. Raise `UsageError` if Bash could not run it."""
    if not isinstance(answer, os.PathLike | str) or "\n" in str(answer):
        raise UsageError(f"pass the path of the script, as in {exercise.call}, not {brief(answer)}.")
    name = Path(answer).name
    if not os.path.isfile(answer):
        raise UsageError(f"there is no file {name}. Run the cell that begins with %%writefile, and check again.")
    try:
        with open(answer, "rb") as file:
            source = file.read(MAX_SCRIPT + 1)
    except OSError as error:
        raise UsageError(f"{name} cannot be read: {error.strerror}.") from None
    if fault := _unreadable(source):
        raise UsageError(f"{name} {fault}")
    source = _numbered_as_its_cell(source)
    if fault := _bad_syntax(source):
        raise UsageError(f"{name} {fault}")
    return PackedAnswer(partial(_unpack, exercise.script or name, source), not _SHARED.search(source))


def _unreadable(source: bytes) -> str | None:
    """Return why these bytes are not usable as a script, or None if they are."""
    if len(source) > MAX_SCRIPT:
        return f"is larger than the limit of {MAX_SCRIPT:,} bytes."
    if b"\0" in source or source.startswith(codecs.BOM_UTF8):
        return "is not plain text to Bash. Save it as UTF-8, without a byte order mark (BOM)."
    if re.search(rb"\r(\n|$)", source) or (b"\r" in source and b"\n" not in source):
        return "has CRLF line ends, and Bash takes each CR for part of a command. Save it with LF (Unix) line ends."
    if not re.search(rb"^\s*[^#\s]", source, re.MULTILINE):
        return "has no commands, so there is no answer yet."
    return None


def _numbered_as_its_cell(source: bytes) -> bytes:
    """Return the script with one more line on top, so that Bash numbers its lines as the cell does.

    The cell has `%%writefile` on that line.
    """
    shebang = source.partition(b"\n")[0] if source.startswith(b"#!") else b""  # It works only as the first line.
    return shebang + b"\n" + source


def _bad_syntax(source: bytes) -> str | None:
    """Return a description of the script's syntax error, or None if Bash finds none."""
    command = ["bash", "-O", "extglob", "-n"]
    parsed = subprocess.run(command, input=source, capture_output=True, env={"PATH": os.environ.get("PATH", "")})
    if parsed.returncode == 0:
        return None
    found = re.search(r"line (\d+): (?!warning)(.*)", parsed.stderr.decode(errors="replace"))
    number, complaint = (int(found[1]), found[2]) if found else (0, "Bash cannot read it")
    lines = source.decode(errors="replace").rstrip().split("\n")
    if 0 < number <= len(lines):
        return f"has a syntax error: {complaint[:200]}\n  at line {number}:  {lines[number - 1].strip()[:200]}"
    return f"has a syntax error: {complaint[:200]}\n  A quote, an if, a do or a {{ is never closed."


def _unpack(name: str, source: bytes) -> Path:
    """Write the script as an executable file in a new folder, and return its path."""
    path = spare_folder() / name
    path.write_bytes(source)
    path.chmod(0o755)
    return path
