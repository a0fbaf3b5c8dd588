"""Tells from its text what a Bash command may do. When in doubt, a command may do anything."""

import re
from collections.abc import Collection

from retrylab.faults.shell.simple_commands import is_simple

TESTS = {"[", "[[", "test"}
_WRITE_NO_TEXT = {*TESTS, "chmod", "flock", "ln", "mkdir", "rm", "rmdir", "touch"}
_QUIET = {
    *(":", "break", "case", "continue", "declare", "exit", "export", "for", "hash", "local", "readonly", "return"),
    *("set", "shift", "shopt", "sleep", "trap", "true", "umask"),
}
_HARMLESS_REDIRECTION = re.compile(r" ?\d*(>&[\d-]|&?> ?/dev/null)")
_ONE_WORD = re.compile(r"""\$\(\([^()]*\)\)|\$\([^()]*\)|\$\{[^{}]*\}|\$[?*]|'[^']*'|"[^"(]*\"""")
_ASSIGNMENT = re.compile(r"\w+\+?=")


def program_of(command: str) -> str:
    """Return the first word of a command, or "" if it has none."""
    return next(iter(command.split()), "")


def _outline(command: str) -> str:
    """Replace each quotation and substitution by `_`. Bash pauses at the commands inside `$(...)` separately."""
    command = _HARMLESS_REDIRECTION.sub("", command)
    while _ONE_WORD.search(command):
        command = _ONE_WORD.sub("_", command)
    return command


def _reads_the_files(command: str) -> bool:
    """Say whether Bash itself looks at files for this command: for a pattern, or for `<`."""
    return "$(<" in command or bool(re.search(r"[<*?]|\S\[.+\]", _outline(command)))


def is_quiet(command: str, functions: Collection[str]) -> bool:
    """Say whether a command surely touches nothing outside its shell."""
    if command.startswith("(("):
        return True
    if ">" in _outline(command) or _reads_the_files(command):
        return False
    only_assigns = all(map(_ASSIGNMENT.match, _outline(command).split()))
    prints_a_message = program_of(command) in ("echo", "printf") and command.endswith(">&2")
    return only_assigns or prints_a_message or program_of(command) in {*_QUIET, *functions}


def may_write(command: str) -> bool:
    """Say whether a command may write content into a file."""
    return program_of(command) not in _WRITE_NO_TEXT or ">" in _outline(command)


def gives_only_a_status(command: str) -> bool:
    """Say whether its exit status is all that a script can learn from this command."""
    return program_of(command) in _WRITE_NO_TEXT and is_simple(command) and not _reads_the_files(command)


def may_wait_for_a_lock(command: str) -> bool:
    """Return whether a command mentions `flock` or `sqlite3`, which can wait for a lock."""
    return bool(re.search(r"\b(flock|sqlite3)\b", command))


def may_call_a_server(command: str) -> bool:
    """Return whether a command mentions `curl`, or is too complex to be sure that it calls no server."""
    return "curl" in command or not is_simple(command)


def starts_a_background_job(line: str) -> bool:
    """Return whether a line has an `&` that starts a background job."""
    return bool(re.search(r"(?<![&<>|])&(?![&>])", _outline(line)))


def functions_in(source: str) -> set[str]:
    """Return the names of the functions that a script defines."""
    return {a or b for a, b in re.findall(r"^\s*(?:function +([\w-]+)|([\w-]+) *\(\))", source, re.MULTILINE)}
