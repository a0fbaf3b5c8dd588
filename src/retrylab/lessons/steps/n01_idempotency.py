"""The steps of lesson 01."""

from pathlib import Path
from typing import Any

from retrylab.checks.common.bash import attempt, expect_status, failure, script
from retrylab.checks.exercise import expect, given
from retrylab.faults.accounts import Accounts
from retrylab.faults.shell import Reply
from retrylab.lessons.steps.step import step
from retrylab.lessons.steps.trying import expect_after_any_kill, expect_results
from retrylab.sandbox.scratch import here


@step(
    "matches only a whole line",
    hints=("In a string, `in` finds any piece of text. In a list, it finds only a whole item.",),
    old="return line in text",
    new="return line in text.splitlines()",
    why="A line that is commented out, or that only starts in the same way, no longer counts. "
    "The guard now tests the goal itself.",
)
def has_line(answer: Any) -> None:
    """Check that the learner's function matches only a whole line."""
    texts = {"port=80\n": True, "# port=80\n": False, "port=8080\n": False, "a=1\nport=80\nb=2\n": True}
    texts |= {"a=1\nport=80": True, "": False}
    expect_results(answer, "has_line", [((text, "port=80"), wanted) for text, wanted in texts.items()])


@step(
    "puts the new line on a line of its own",
    hints=(
        "Write an extra newline first, but only when the old text does not end with one.",
        "An empty file does not end with a newline either, and it needs no extra one. `if text` is false for it.",
    ),
    old='file.write(line + "\\n")',
    new="""
        if text and not text.endswith("\\n"):
            file.write("\\n")
        file.write(line + "\\n")
    """,
    why="Without the extra newline, the append damages the last line. "
    "And the guard never finds the new line, so every run appends it again.",
)
def append_line(answer: Any) -> None:
    """Check that the learner's function appends on a new line, even if the file has no final newline."""
    for before, after in ("a=1\n", "a=1\nb=2\n"), ("a=1", "a=1\nb=2\n"), ("", "b=2\n"):
        given(f"The file holds {before!r}, and the line is 'b=2'.")
        here("profile").write_text(before)
        answer(here("profile"), "b=2")
        expect("the file now", here("profile").read_text(), after)


@step(
    "leaves a whole config after any kill",
    hints=(
        "Open the temporary file in place of `path`.",
        "Call `os.replace` after the `with` block has ended, so that the file is closed first.",
    ),
    old="""
        with open(path, "w") as file:
            file.write(text)
    """,
    new="""
        with open(f"{path}.tmp", "w") as file:
            file.write(text)
        os.replace(f"{path}.tmp", path)
    """,
    why="The check killed your function at each file operation. "
    "The name led to the old file until one rename made it lead to the new file.",
    forks=True,
)
def save_config(answer: Any) -> None:
    """Check that the learner's function leaves the whole old config or the whole new one after any kill."""
    old, new, path = "timeout=30\n", "timeout=60\n", Path("config.ini")
    expect_after_any_kill(
        lambda: answer(path, new),
        "config.ini",
        lambda: path.read_text() if path.exists() else None,
        show=lambda text: "no such file" if text is None else repr(text),
        finished=new,
        meanwhile=(old, new),
        setup=lambda: path.write_text(old),
    )


@step(
    "can run twice, and adds the user only if that is needed",
    hints=("The line for the group has a guard. The line for the user needs one of the same form, with `id`.",),
    old="useradd deploy",
    new="id deploy >/dev/null 2>&1 || useradd deploy",
    why="Each change now has its own guard, or needs none. So a run can continue from wherever the last one stopped.",
)
def new_user_sh(answer: Path) -> None:
    """Check that the learner's script can run twice, and calls `useradd` only when the user is missing."""
    for situation in "This is the first run.", "This is the second run.":
        expect_status(attempt(script(answer), situation), 0)
        expect("accounts", str(Accounts(here("accounts"))), "groups: web; users: deploy (in web)")
    ran = attempt(script(answer, commands={"useradd": lambda _: Reply(9)}), "The user exists already.")
    if ran.calls:
        raise failure(ran, "`useradd` ran, and its error was ignored. That would hide a real error too. Test first.")
