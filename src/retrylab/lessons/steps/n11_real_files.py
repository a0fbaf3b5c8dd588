"""The steps of lessons 11, 11b, 11c and 11d."""

import gzip
import os
import stat
from functools import partial
from pathlib import Path
from typing import Any

from retrylab.checks.common.bash import attempt, expect_status, failure, script
from retrylab.checks.common.power import expect_lasting, expect_whole
from retrylab.checks.exercise import Failure, expect, given
from retrylab.faults.disks import full_disk
from retrylab.faults.kill_sweep import prepare
from retrylab.faults.power import Cuts, content_of, every_cut
from retrylab.faults.shell import Ran, Reply
from retrylab.lessons.steps.step import step
from retrylab.lessons.steps.trying import column, database, expect_after_any_kill, with_database
from retrylab.sandbox.outcome import Outcome
from retrylab.sandbox.scratch import here

_OLD, _NEW = b"password=old\n", b"password=correct-horse\n"


def _expect_a_rename(answer: Any, path: Path) -> None:
    """Call the answer on a file that exists, and fail if it has written into that file."""
    with path.open("rb") as old_file:
        answer(path, _NEW)
        if old_file.read() != _OLD:
            raise Failure("Your code wrote into the old file, so a kill could leave it empty. Keep the rename.")


@step(
    "replaces the file that the link leads to",
    hints=("Start the function with `path = path.resolve()`, so that both the temporary file and the rename use it.",),
    old='temporary = path.with_suffix(".tmp")',
    new="""
        path = path.resolve()
        temporary = path.with_suffix(".tmp")
    """,
    why="The rename now replaces the real file, and the link still leads to it. "
    "The temporary file is also next to the real file, so both are on the same disk.",
)
def keep_the_link(answer: Any) -> None:
    """Check that the learner's function replaces the file that a link leads to, and keeps the link."""
    given("app.conf is a link to shared.conf, which is in another folder.")
    here("other").mkdir()
    here("other/shared.conf").write_bytes(_OLD)
    here("app.conf").symlink_to("other/shared.conf")
    os.utime(here(), (0, 0))
    _expect_a_rename(answer, here("app.conf"))
    expect("app.conf is still a link", here("app.conf").is_symlink(), True)
    expect("shared.conf", content_of(here("other/shared.conf")), _NEW)
    if here().stat().st_mtime:
        raise Failure(
            "The temporary file was next to the link. Put it next to shared.conf, which may be on another disk."
        )


@step(
    "keeps an old file's mode, and can create a new file",
    hints=("Call `copymode` only if `path.exists()`.",),
    old="shutil.copymode(path, temporary)",
    new="""
        if path.exists():
            shutil.copymode(path, temporary)
    """,
    why="An old file keeps its mode, and a new file gets the mode that `open` gives to any new file.",
)
def keep_the_mode(answer: Any) -> None:
    """Check that the learner's function keeps an old file's mode, and can also create a new file."""
    os.umask(0o022)
    here("old.conf").touch(0o600)
    here("old.conf").write_bytes(_OLD)
    for name, situation, mode in ("old.conf", "has mode 600", "600"), ("new.conf", "does not exist", "644"):
        given(f"{name} {situation}. The umask is 022.")
        if here(name).exists():
            _expect_a_rename(answer, here(name))
        else:
            answer(here(name), _NEW)
        expect("its content", content_of(here(name)), _NEW)
        expect("its mode", f"{stat.S_IMODE(here(name).stat().st_mode):o}", mode)


@step(
    "reports a full disk, and keeps the old file",
    hints=("`write_bytes` opens the file, writes all the data, and closes the file.",),
    old="""
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT, 0o666)
        os.write(descriptor, data)
        os.close(descriptor)
    """,
    new="temporary.write_bytes(data)",
    why="The write now raises an OSError, so the rename never happens. The deploy fails, and the old config is whole.",
)
def write_it_all(answer: Any) -> None:
    """Check that the learner's function raises an error on a full disk, and keeps the old file."""
    (path := here("app.conf")).write_bytes(_OLD)
    given(f"The data has {len(_NEW)} bytes, and there is room for 12.")
    with full_disk(12):
        ended = Outcome.of_call(lambda: answer(path, _NEW))
    expect("app.conf", content_of(path), _OLD)
    if ended.ok:
        raise Failure(f"Your code {ended}", "Expected an error, because the data was not saved.")
    given("There is enough room.")
    answer(path, _NEW)
    expect("app.conf", content_of(path), _NEW)


def _cuts(answer: Any, name: str, *, exists: bool = True) -> Cuts:
    """Run the answer, expect a whole file after any power cut, and return what each cut could leave."""
    given(f"{name} holds 'old'." if exists else f"The folder var exists. The path is {name}.")
    Path("var").mkdir()
    if exists:
        Path(name).write_text("old")
    cuts = every_cut(partial(answer, here(name), "new"), Path(name))
    cuts.outcome.result()
    expect("the file after the call", cuts.new, b"new")
    expect_whole(cuts)
    return cuts


@step(
    "leaves a whole file after any power cut",
    hints=("Where is the text at the moment of the sync? The system cannot save what it has not been given.",),
    old="os.fsync(file.fileno())",
    new="""
        file.flush()
        os.fsync(file.fileno())
    """,
    why="`flush` gives the text to the system, and `fsync` puts it on the disk. Only then does the name lead to it.",
    forks=True,
)
def sync_the_file(answer: Any) -> None:
    """Check that the learner's function leaves a whole file after any power cut."""
    _cuts(answer, "var/app.conf")


@step(
    "keeps the new text after it has returned",
    hints=("A sync saves only the changes that have already been made. Which line changes the name?",),
    old="""
        sync_folder(path.parent)
        os.replace(f"{path}.tmp", path)
    """,
    new="""
        os.replace(f"{path}.tmp", path)
        sync_folder(path.parent)
    """,
    why="The file is synced before the rename, and the folder after it. Now a success means that the change will stay.",
    forks=True,
)
def sync_the_name(answer: Any) -> None:
    """Check that the new text survives a power cut once the learner's function has returned."""
    expect_lasting(_cuts(answer, "var/app.conf"))


@step(
    "keeps the new folder too",
    hints=("The new folder's name is in the folder above it, which is `path.parent.parent`.",),
    old="sync_folder(path.parent)",
    new="""
        sync_folder(path.parent)
        sync_folder(path.parent.parent)
    """,
    why="Every name on the way to the file is now on the disk.",
    forks=True,
)
def sync_a_new_folder(answer: Any) -> None:
    """Check that a new folder survives a power cut once the learner's function has returned."""
    expect_lasting(_cuts(answer, "var/app/state.json", exists=False))


@step(
    "keeps any number of new folders",
    hints=("Write `for folder in path.parents:`, and sync `folder` inside that loop.",),
    old="sync_folder(path.parent)",
    new="""
        for folder in path.parents:
            sync_folder(folder)
    """,
    why="It also syncs the folders that were already there. That is useful, because a run that was killed may have "
    "made them, and never synced them.",
    forks=True,
)
def sync_every_folder(answer: Any) -> None:
    """Check that several new folders survive a power cut once the learner's function has returned."""
    expect_lasting(_cuts(answer, "var/lib/my/app/state.json", exists=False))


@step(
    "keeps the old export when the fetch fails",
    hints=(
        "The option is called `pipefail`. `set -o NAME` turns an option on.",
        "Without the `o`, Bash takes `pipefail` for an argument, and says nothing.",
    ),
    old="set -e",
    new="set -euo pipefail",
    why="A failure anywhere in the pipeline now stops the script before the `mv`.",
)
def whole_export_sh(answer: Path) -> None:
    """Check that the learner's script keeps the old export when the start of its pipeline fails."""
    for reply, situation in (
        (Reply(stdout="lin\nada\n"), "fetch_customers prints two names."),
        (Reply(1, stdout="lin\n"), "The export has two names. Now fetch_customers prints one name, and then fails."),
    ):
        ran = attempt(script(answer, commands={"fetch_customers": lambda _, reply=reply: reply}), situation)
        expect("export.txt", content_of(here("export.txt")), b"ada\nlin\n")
        expect_status(ran, None if reply.status else 0)


def _unpacked(name: str) -> str:
    """Return the text in an archive, or else say what is wrong with it."""
    if not (data := content_of(Path(name))):
        return "(no such file)" if data is None else "(an empty file)"
    try:
        return gzip.decompress(data).decode(errors="replace")
    except (OSError, EOFError):
        return "(not a whole archive)"


@step(
    "leaves a whole archive after any kill",
    hints=("Send the output to `app.js.gz.tmp`. On the next line, rename that with `mv`.",),
    old="gzip -nc app.js > app.js.gz",
    new="""
        gzip -nc app.js > app.js.gz.tmp
        mv app.js.gz.tmp app.js.gz
    """,
    why="The target now gets its name only when it is complete. The same two lines fix the rule in the Makefile.",
    needs=("gzip",),
)
def compress_once_sh(answer: Path) -> None:
    """Check that the learner's script ends with a whole archive, after any kill and a rerun."""
    expect_after_any_kill(
        script(answer),
        "the text in app.js.gz",
        partial(_unpacked, "app.js.gz"),
        finished="start();",
        show=str,
        meanwhile=(),
        setup=lambda: Path("app.js").write_text("start();"),
    )


@step(
    "loads each file only once",
    hints=(
        "`added` itself always counts as true. Test `added.rowcount`.",
        "Put the `executemany` under `if added.rowcount:`.",
    ),
    old='db.executemany("INSERT INTO sales VALUES (?, ?)", rows)',
    new="""
        if added.rowcount:
            db.executemany("INSERT INTO sales VALUES (?, ?)", rows)
    """,
    why="The ledger's row and the sales are committed together. So it no longer matters when the file is moved.",
    forks=True,
)
def load_once(answer: Any) -> None:
    """Check that the learner's function loads each file's rows only once, even after a kill."""

    def setup() -> None:
        database("CREATE TABLE ledger (name PRIMARY KEY)", "CREATE TABLE sales (item, cents)").close()

    def count() -> int:
        return len(column("SELECT item FROM sales"))

    setup()
    teas = [("tea", 300), ("tea", 300)]
    for name, situation, rows in ("monday", "is loaded", 2), ("monday", "is loaded again", 2), ("tuesday", "is new", 4):
        given(f"The file {name!r} has two sales, and {situation}.")
        with_database(answer, name, teas)
        expect("rows in sales", count(), rows)
    given("The file 'monday' has two sales.")
    job = partial(with_database, answer, "monday", teas)
    expect_after_any_kill(job, "rows in sales", count, finished=2, meanwhile=(), setup=setup)


def _lines_in(name: str) -> list[str]:
    """Return the lines of a file in the scratch folder, or an empty list if it is missing."""
    return (content_of(here(name)) or b"").decode(errors="replace").splitlines()


@step(
    "loses no line",
    hints=("One `mv` can replace both commands inside the `if`.",),
    old="""
        cp app.log "app.log.$day"
        : > app.log
    """,
    new='mv app.log "app.log.$day"',
    why="Each line now goes into the file before the rename, or into a new log after it. "
    "There is no moment in between.",
)
def take_the_lines_sh(answer: Path) -> None:
    """Check that the learner's script loses no line while a service writes to the log."""
    given("The service adds a line to app.log before each of your commands.")
    written: list[str] = []
    for _ in range(2):
        with script(answer, "monday").start() as shell:
            while point := shell.step():
                written.append(f"{len(written) + 1} {point}")
                with here("app.log").open("a") as log:
                    print(written[-1], file=log)
            expect_status(shell.finish(), 0)
        taken, left = _lines_in("app.log.monday"), _lines_in("app.log")
        if lost := [line for line in written if line not in taken + left]:
            raise Failure(
                f"The service wrote to the log {lost[0].partition(' ')[2]}", "What it wrote is in neither file."
            )
        if written[0] not in taken or taken + left != written:
            raise Failure(
                f"Of {len(written)} lines, app.log.monday has {len(taken)} and app.log has {len(left)}.",
                "Expected the old lines in app.log.monday, and no line twice.",
            )
        given("This is a second run for the same day. The service adds a line before each of your commands.")


def _expect_files(ran: Ran, wanted: list[str]) -> None:
    """Fail unless the script succeeded, and the folder holds exactly the `wanted` files."""
    expect_status(ran, 0)
    if (found := sorted(os.listdir())) != sorted(wanted):
        raise failure(ran, f"files now:  {', '.join(found) or 'none'}", f"expected:   {', '.join(sorted(wanted))}")


def _lay_out(names: list[str]) -> str:
    """Create these files in a fresh folder, and return a line for the verdict that lists them."""
    prepare(None)
    for name in names:
        Path(name).write_text("a line\n")
    return f"files before:  {', '.join(names)}"


@step(
    "compresses every day's file, and nothing else",
    hints=(
        "Add the line `shopt -s nullglob` above the loop.",
        "In the `for` line, put the pattern in place of the `*`.",
    ),
    old="for file in app.log.*; do",
    new="""
        shopt -s nullglob
        for file in app.log.[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]; do
    """,
    why="The script now finishes the work of any earlier run, and it touches only names that it could have made.",
    needs=("gzip",),
)
def compress_the_days_sh(answer: Path) -> None:
    """Check that the learner's script compresses each day's file, and nothing else."""
    _expect_files(attempt(script(answer), _lay_out(["app.log"])), ["app.log"])
    days, others = ["app.log.2025-01-01", "app.log.2025-01-02"], ["app.log.2024-12-31.gz", "app.log.notes"]
    _expect_files(attempt(script(answer), _lay_out(days + others)), [f"{day}.gz" for day in days] + others)


@step(
    "keeps the newest archives, however often it runs",
    hints=("`${#archives[@]}` is the number of archives. Inside `(( ))`, you can subtract `count` from it.",),
    old="for ((i = 0; i < count; i++)); do",
    new="for ((i = 0; i < ${#archives[@]} - count; i++)); do",
    why='"Keep two" is a goal, so a second run finds nothing to do. "Delete two" was a command for every run.',
)
def delete_old_sh(answer: Path) -> None:
    """Check that the learner's script keeps the newest archives, however often it runs."""
    names = [f"app.log.2025-01-0{day}.gz" for day in range(1, 6)]
    for before in names, names[-2:], names[-1:]:
        _expect_files(attempt(script(answer, 2), _lay_out(before)), before[-2:])


@step(
    "takes the log only if there is one, and the day has no file yet",
    hints=('One new test is `[ -e "$log" ]`. The other is like the one that is there, with `.gz` at the end.',),
    old='if [ ! -e "$log.$day" ]; then',
    new='if [ -e "$log" ] && [ ! -e "$log.$day" ] && [ ! -e "$log.$day.gz" ]; then',
    why="The guard now knows both names that a day's lines can have. So a second run never replaces the first archive.",
)
def guard_the_day_sh(answer: Path) -> None:
    """Check that the learner's script takes the log only if there is one, and the day has no file yet."""
    log, taken = "my app.log", "my app.log.monday"
    for before, after in ([log], [taken]), ([log, f"{taken}.gz"], None), ([log, taken], None), (["notes"], None):
        _expect_files(attempt(script(answer, log, "monday"), _lay_out(before)), after or before)
