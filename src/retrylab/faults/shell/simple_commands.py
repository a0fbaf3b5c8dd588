"""Telling whether a sweep sees all that one Bash command does to files."""

import re
import shlex

IN_A_TRAP = "a command in a trap"
"""What stands for a command whose text Bash does not report."""

# Each of these makes one change, or only writes its output, and a torn run covers that.
_SIMPLE = {
    *(":", "[", "[[", "cat", "chmod", "chown", "cp", "curl", "date", "echo", "grep", "head", "jq", "ln", "mkdir"),
    *("mktemp", "mv", "printf", "rm", "rmdir", "seq", "sort", "tail", "tee", "touch", "tr", "true"),
    *("useradd", "groupadd", "usermod", "gpasswd"),
}
_ASSIGNMENT = re.compile(r"\w+(\[.*\])?\+?=.*", re.DOTALL)
_SUBSTITUTION = re.compile(r"\$\(\([^()]*\)\)|\$\([^()]*\)|`[^`]*`")
_REDIRECTION = re.compile(r"(\d*|\{\w+\}|&)[<>]+[&|-]?(?P<target>.*)", re.DOTALL)


def is_simple(command: str) -> bool:
    """Return whether this command runs no program, or only one that is known to make one change.

    If in doubt, return False.
    """
    if command == IN_A_TRAP:
        return True
    command = command.partition("<<")[0]  # A here-document can hold any text.
    while _SUBSTITUTION.search(command):  # Bash pauses at the commands in there too, so they are judged on their own.
        command = _SUBSTITUTION.sub("_", command)
    try:
        return _runs_nothing_else(_without_redirections(shlex.split(command)))
    except ValueError:
        return False


def _without_redirections(words: list[str]) -> list[str]:
    """Return a command's words without its redirections and their targets."""
    kept, remaining = [], iter(words)
    for word in remaining:
        if not (redirection := _REDIRECTION.fullmatch(word)):
            kept.append(word)
        elif not redirection["target"] and not word.endswith("&-"):
            next(remaining, None)
    return kept


def _runs_nothing_else(words: list[str]) -> bool:
    """Return whether these words run no program, or only one of `_SIMPLE`, even through `env` or `flock`."""
    while words and _ASSIGNMENT.fullmatch(words[0]):
        words = words[1:]
    if not words:
        return True
    program = re.sub(r"^(/usr)?/s?bin/", "", words[0])
    if program in ("exec", "command", "env"):
        return _runs_nothing_else(words[1:])
    if program == "flock":  # What follows the lock's file is a command.
        operands = [word for word in words[1:] if not re.fullmatch(r"-.*|[\d.]+", word)]
        return _runs_nothing_else(operands[1:])
    return program in _SIMPLE
