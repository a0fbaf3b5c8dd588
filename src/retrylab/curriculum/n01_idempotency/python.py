"""The exercises of lesson 01."""

import errno
import os
import shlex
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from retrylab.checks.exercise import FORKING_LIMIT, Exercise, Failure, brief, expect, given, literal
from retrylab.faults.accounts import Accounts
from retrylab.faults.jobs import run_again
from retrylab.faults.kill_sweep import distinct_kills
from retrylab.sandbox.process import Process
from retrylab.sandbox.scratch import fresh_folder, here, spare_folder


def _put(path: Path, text: str | bytes | None) -> None:
    """Make the file's folder, and write the file unless `text` is None."""
    path.parent.mkdir(exist_ok=True)
    if text is not None:
        path.write_bytes(text.encode() if isinstance(text, str) else text)


def _read(path: Path) -> str | None:
    """Return a file's text with its line endings unchanged, or None if there is no file."""
    return path.read_bytes().decode(errors="replace") if path.exists() else None


def _show(text: str | bytes | None) -> str:
    """Return a short form of a file's content, for a verdict."""
    if text is None:
        return "no such file"
    return brief(text) + (f" ({len(text):,} characters)" if len(text) > 80 else "")


def _show_input(text: str | bytes | None) -> str:
    """Return a file's content as a literal that the learner can paste."""
    return "no such file" if text is None else literal(text)


ENSURE_LINE = Exercise(
    id="ensure_line",
    points=2,
    hints=(
        "Two questions, in order: does the file have this line? If not, what must be written so that it does?",
        "`line in text` finds a line inside a longer one. Compare with whole lines. And look at the last character "
        "of the file before you append: an editor may have left off the final newline.",
        'Read the text, or use "" if there is no file. If `line in text.splitlines()`, return False. Otherwise '
        'append `line + "\\n"`, with another "\\n" in front when the text is not empty and does not end in one.',
    ),
    debrief="Your guard tests the goal itself, so it does not matter who wrote the file. It does not help when the "
    "line changes: if you ensure timeout=60, an old timeout=30 stays. "
    "When a file belongs only to your script, write the whole file.",
)


def _expect_added(answer: Any, before: str | None, line: str) -> None:
    """Fail unless the answer adds `line` to a file that holds `before`, and returns True."""
    fresh_folder()
    path = here("etc", "app.conf")
    _put(path, before)
    given(f"app.conf before:  {_show(before)}\nline:             {line!r}")
    result = answer(path, line)
    wanted = (before.removesuffix("\n") + "\n" if before else "") + line
    if _read(path) not in (wanted, wanted + "\n"):
        raise Failure(f"app.conf after:   {_show(_read(path))}", f"expected:         {_show(wanted + chr(10))}")
    expect("returned", result, True)


def _expect_left_alone(answer: Any, path: Path, line: str, preface: str = "") -> None:
    """Fail unless the answer returns False, and does not write to the file."""
    before = _read(path)
    os.utime(path, ns=(0, 0))
    given(f"{preface}app.conf before:  {_show(before)}\nline:             {line!r}")
    result = answer(path, line)
    if _read(path) != before:
        raise Failure(f"app.conf after:   {_show(_read(path))}", "Expected no change: the line was there.")
    if path.stat().st_mtime_ns:
        raise Failure("The line was there, but the file's modification time changed: it was written or touched.")
    expect("returned", result, False)


@ENSURE_LINE.case("adds a missing line, once")
def adds_a_line(answer: Any) -> None:
    """Check that the answer adds a missing line, and that a second call does not add it again."""
    for line in "port=80", "  indented = yes ", "owner=Zoë", r"path=C:\1 (x86) [a+]*":
        _expect_added(answer, "host=web\n", line)
        _expect_left_alone(answer, here("etc", "app.conf"), line, "The first call added the line. Now a second call.\n")


@ENSURE_LINE.case("writes nothing when the line is there")
def writes_nothing(answer: Any) -> None:
    """Check that the answer does not touch a file that already has the line."""
    for text in (
        "port=80\n",
        "port=80\nhost=web\n",
        "a=1\nport=80\nb=2\n",
        "port=80\nport=80\n",
        "a=1\nport=80",
    ):
        _put(path := here("etc", "app.conf"), text)
        _expect_left_alone(answer, path, "port=80")


@ENSURE_LINE.case("starts a missing or empty file")
def starts_a_file(answer: Any) -> None:
    """Check that the answer adds the line to a missing or empty file."""
    _expect_added(answer, None, "port=80")
    _expect_added(answer, "", "port=80")


@ENSURE_LINE.case("matches whole lines only")
def matches_whole_lines(answer: Any) -> None:
    """Check that the answer does not take a similar line for the wanted one."""
    for other in (
        "#port=80",
        "port=8080",
        "export=80",
        "# port=80",
        "port=8",
        " port=80",
        "port=80 ",
        "PORT=80",
    ):
        _expect_added(answer, f"{other}\n", "port=80")
    _expect_added(answer, "host=a-b\n", "host=a.b")


@ENSURE_LINE.case("copes with a file that has no final newline")
def no_final_newline(answer: Any) -> None:
    """Check that the answer puts the line on its own when the file has no final newline."""
    _expect_added(answer, "host=web", "port=80")


@ENSURE_LINE.case("leaves other lines as they were")
def leaves_other_lines(answer: Any) -> None:
    """Check that the answer keeps the file's other lines exactly as they were."""
    for text in "b=2\na=1\n", "a=1\na=1\n", "a=1\n\nb=2\n", "\n  a=1\t\n", "a=1\n\n", "\n", "# café\n":
        _expect_added(answer, text, "port=80")


WRITE_ATOMIC = Exercise(
    id="write_atomic",
    points=3,
    hints=(
        "Opening a file for writing empties it at once. Which operation swaps a whole file in a single step?",
        "Write the text under another name in the same folder. Rename it only when it is closed, because until "
        "then the text may be in Python's buffer. An earlier, killed run may have left that other name behind.",
        '`temporary = path.with_name(path.name + ".tmp")`, then `temporary.write_text(text, encoding="utf-8")`, then '
        "`temporary.replace(path)`. For real files, also begin with `path = path.resolve()`, so that a symbolic link "
        "stays a link. And give the temporary file the old file's mode before you write to it.",
    ),
    debrief="The name leads to the old file until one rename makes it lead to the new file, so a kill cannot leave "
    "half a file. This check does not try three other dangers, which lesson 11 covers. A rename replaces a symbolic "
    "link. It can make a private file (mode 600) readable by everyone. And a power cut needs `fsync`. "
    "The worked solution keeps the link and the mode. Two writers at once need a lock.",
)

_NAME, _OLD, _NEW = "config.ini", "timeout=30\n", "timeout=60\n"


def _config(name: str = _NAME) -> Path:
    """Return the path of the config file."""
    return here("etc", name)


def _expect_written(answer: Any, old: str | bytes | None, new: str) -> None:
    """Fail unless a file that held `old` holds `new` after the answer is called."""
    fresh_folder()
    _put(_config(), old)
    given(f"config.ini before:  {_show_input(old)}\ntext:               {_show_input(new)}")
    answer(_config(), new)
    if _read(_config()) != new:
        raise Failure(f"config.ini after:   {_show(_read(_config()))}", f"expected:           {_show(new)}")


def _expect_atomic(answer: Any, old: str | None, new: str, next_text: str, name: str = _NAME) -> None:
    """Kill the answer at each point, and expect the old text or the new one.

    Then expect a rerun to write `next_text`.
    """
    config = partial(_config, name)
    given(f"{name} before:  {_show_input(old)}\ntext:               {_show_input(new)}")
    for dead in distinct_kills(lambda: answer(config(), new), lambda: _put(config(), old)):
        killed = f"Killed {dead.history[-1]}"
        if (left := _read(config())) not in (old, new):
            wanted = "no file" if old is None else "the whole old text"
            raise Failure(killed, f"{name} after:   {_show(left)}", f"Expected {wanted} or the whole new text.")
        rerun = run_again(lambda: answer(config(), next_text))
        if not rerun.ok:
            raise Failure(killed, f"The rerun {rerun}")
        if _read(config()) != next_text:
            raise Failure(killed, f"Then a run with the text {_show(next_text)} left {_show(_read(config()))}.")


@WRITE_ATOMIC.case("writes the text")
def writes_the_text(answer: Any) -> None:
    """Check that the answer writes exactly the given text, whatever the file held before."""
    for old, new in (
        (None, _NEW),
        (_OLD, _NEW),
        (_OLD, "a=1"),
        (_OLD, ""),
        (None, ""),
        (_NEW, _NEW),
        (_OLD, " é\n\n"),
        ("a=1\r\n", "a=1\n"),
        ("é".encode("latin-1"), _NEW),
    ):
        _expect_written(answer, old, new)


@WRITE_ATOMIC.case("survives a kill at any moment", limit=FORKING_LIMIT)
def survives_a_kill(answer: Any) -> None:
    """Check that every kill leaves the whole old text or the whole new text."""
    _expect_atomic(answer, _OLD, _NEW, _NEW)


@WRITE_ATOMIC.case("survives a kill while creating the file", limit=FORKING_LIMIT)
def survives_a_kill_when_new(answer: Any) -> None:
    """Check that every kill during the first write leaves no file or a whole one."""
    _expect_atomic(answer, None, _NEW, _NEW)


@WRITE_ATOMIC.case("survives a kill during a large write", limit=FORKING_LIMIT)
def survives_a_kill_when_large(answer: Any) -> None:
    """Check that a write larger than Python's buffer is still all or nothing."""
    old, new = ("a" * 999 + "\n") * 200, ("b" * 999 + "\n") * 140  # Larger than Python's write buffer.
    _expect_atomic(answer, old, new, "timeout=5\n")
    fresh_folder()
    _put(_config(), old)
    with _config().open() as old_file:
        Process(lambda: answer(_config(), new)).wait().result()
        if old_file.read() != old:
            raise Failure(
                "The new text was written into the old file, by a program or a call that the check cannot pause.",
                "A kill in the middle of that would leave neither the old text nor the new.",
            )


def _record_mv() -> Callable[[], list[tuple[Path, Path]]]:
    """Put an `mv` on the PATH that logs its source and target, and return a function that lists those moves.

    The check cannot otherwise see a rename that another program makes.
    """
    folder, real = spare_folder(), shutil.which("mv") or "false"
    (log := folder / "log").touch()
    (folder / "mv").write_text(
        f"#!/bin/sh\nfor word; do source=$target target=$word; done\n"
        f'printf "%s\\n" "$PWD" "$source" "$target" >>{shlex.quote(str(log))}\nexec {shlex.quote(real)} "$@"\n'
    )
    (folder / "mv").chmod(0o755)
    os.environ["PATH"] = f"{folder}:{os.environ.get('PATH', os.defpath)}"

    def moves() -> list[tuple[Path, Path]]:
        lines = iter(log.read_text().splitlines())
        rows = zip(lines, lines, lines, strict=False)
        return [(Path(cwd, source).resolve(), Path(cwd, target).resolve()) for cwd, source, target in rows]

    return moves


@WRITE_ATOMIC.case("works when its folder is on a disk of its own", limit=FORKING_LIMIT)
def works_across_disks(answer: Any) -> None:
    """Check that the write is still all or nothing when the temporary folder is on another disk."""

    def refuse_to_cross(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("os.rename", "os.link") and arguments[2:] == (-1, -1):  # -1: no dir_fd was given.
            source, target = (Path(os.fsdecode(each)).resolve() for each in arguments[:2])
            if target.is_relative_to(_config().parent) and not source.is_relative_to(_config().parent):
                crossed.append(source)
                raise OSError(errno.EXDEV, "the two names are on different disks, and a rename cannot cross")

    crossed: list[Path] = []
    sys.addaudithook(refuse_to_cross)
    moves = _record_mv()
    _expect_written(answer, _OLD, _NEW)
    for source, target in moves():
        if _config() in (target, target / source.name) and not source.is_relative_to(_config().parent):
            raise Failure(
                "It ran `mv` to bring config.ini from another disk, where `mv` has to copy.",
                "A kill in the middle of that would leave neither the old text nor the new.",
            )
    if crossed:  # It fell back on something else, as shutil.move does.
        _expect_atomic(answer, _OLD, _NEW, _NEW)


@WRITE_ATOMIC.advise("survives a kill when the file has the name of your temporary file", limit=FORKING_LIMIT)
def any_name_will_do(answer: Any) -> None:
    """Check that the write is still safe when the target has the name of the answer's own temporary file."""

    def note_rename(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "os.rename":
            sources.append(Path(os.fsdecode(arguments[0])).name)

    sources = [_NAME]
    sys.addaudithook(note_rename)
    for _ in range(2):
        given(f"The file is called {sources[-1]}.")
        _put(path := _config(sources[-1]), _OLD)
        answer(path, _NEW)
    if sources[-1] == path.name != _NAME:
        _expect_atomic(answer, _OLD, _NEW, _NEW, path.name)


ENSURE_ACCOUNT = Exercise(
    id="ensure_account",
    points=2,
    hints=(
        "There are three facts to make true. A killed run may have left any of them true and the rest false.",
        "Give each of the three changes its own guard. "
        "With one guard for all three, a rerun sees the first change and skips the other two.",
        "Start with `changed = False`. If the group is not in `accounts.groups()`, add it and set `changed`. Do the "
        "same for the user, and last for the membership, with `accounts.groups_of(user)`.",
    ),
    debrief="Each change has its own guard, so a run can continue from wherever the last one stopped. "
    "But a second deploy can still act between your test and your change. Lesson 02 prevents that with a lock.",
)


def _accounts(*facts: str, read_only: bool = False) -> Accounts:
    """Write an accounts file that holds these facts, and return it as `Accounts`."""
    here("accounts").write_text("".join(f"{fact}\n" for fact in facts))
    return Accounts(here("accounts"), read_only)


def _expect_account(answer: Any, *facts: str, user: str = "deploy", group: str = "web") -> None:
    """Run the answer on accounts that hold these facts, and expect it to add exactly what is missing."""
    wanted = str(_accounts(*facts, f"group:{group}", f"user:{user}", f"member:{user}:{group}"))
    accounts = _accounts(*facts)
    before = str(accounts)
    given(f"Asked for user {user!r} in group {group!r}.\nbefore:    {before}")
    result = answer(accounts, user, group)
    if str(accounts) != wanted:
        raise Failure(f"after:     {accounts}", f"expected:  {wanted}")
    expect("returned", result, before != wanted)


@ENSURE_ACCOUNT.case("creates the group, the user and the membership")
def creates_an_account(answer: Any) -> None:
    """Check that the answer creates the group, the user and the membership when none exists."""
    _expect_account(answer)
    _expect_account(answer, user="app", group="app")


@ENSURE_ACCOUNT.case("changes nothing the second time")
def changes_nothing(answer: Any) -> None:
    """Check that the answer changes nothing when the account is complete."""
    _expect_account(answer, "group:web", "user:deploy", "member:deploy:web")


@ENSURE_ACCOUNT.case("adds only what is missing")
def adds_what_is_missing(answer: Any) -> None:
    """Check that the answer adds only the missing parts of an account."""
    _expect_account(answer, "group:web")
    _expect_account(answer, "user:deploy")
    _expect_account(answer, "group:web", "user:deploy")
    _expect_account(answer, "group:backup", "group:web", "user:deploy", "member:deploy:backup")
    _expect_account(answer, "group:web", "user:deploy2", "member:deploy2:web", "user:web", "group:deploy")


@ENSURE_ACCOUNT.case("lets a real error out")
def lets_an_error_out(answer: Any) -> None:
    """Check that the answer does not hide a `PermissionError`."""
    for facts in (), ("group:web",), ("group:web", "user:deploy"):
        accounts = _accounts(*facts, read_only=True)
        given(f"Every change is refused with PermissionError.\nbefore:  {accounts}")
        try:
            result = answer(accounts, "deploy", "web")
        except PermissionError:
            continue
        raise Failure(f"The call returned {brief(result)}, though a change was still needed. Expected the error.")


@ENSURE_ACCOUNT.case("finishes after a kill at any moment", limit=FORKING_LIMIT)
def finishes_after_a_kill(answer: Any) -> None:
    """Check that a rerun completes the account after any kill."""

    def job() -> None:
        answer(Accounts(here("accounts")), "deploy", "web")

    wanted = str(_accounts("group:web", "user:deploy", "member:deploy:web"))
    given("Asked for user 'deploy' in group 'web', where neither exists.")
    for dead in distinct_kills(job):
        rerun, accounts = run_again(job), Accounts(here("accounts"))
        if not rerun.ok or str(accounts) != wanted:
            raise Failure(f"Killed {dead.history[-1]}", f"The rerun {rerun}", f"after:  {accounts}")
