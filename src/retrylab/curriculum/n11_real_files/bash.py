"""The Bash exercise of lesson 11."""

import gzip
import os
import shlex
import shutil
import stat
import zlib
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from retrylab.checks.common.bash import attempt, command_for, expect_status, failure, script_on_its_own_disk
from retrylab.checks.exercise import FORKING_LIMIT, Exercise, Failure, given
from retrylab.faults.disks import on_a_full_disk
from retrylab.faults.kill_sweep import distinct_kills, prepare
from retrylab.faults.shell import Ran, Reply, Script
from retrylab.text import counted

ROTATE = Exercise(
    id="rotate_sh",
    points=4,
    needs=("gzip",),
    stages={
        "Archive once a day": (
            "archives_the_day_s_lines",
            "rotates_once_for_each_day",
            "copes_with_a_missing_log",
            "rotates_an_empty_log",
        ),
        "Remove old archives": ("keeps_the_latest_archives_and_touches_nothing_else",),
        "Lose no line": (
            "loses_no_line_that_arrives_while_it_runs",
            "finishes_after_a_kill_at_any_moment",
            "finishes_a_killed_run_s_work_on_the_next_day",
            "reports_a_full_disk_and_loses_nothing",
        ),
    },
    hints=(
        "The service can add a line between any two of your commands. Which single command takes all the lines out of "
        "the log, and cannot lose a later one? What does the next run find, if you are killed just after that command?",
        "Do three things, and let each decide from the file names that it finds. Rename the log to a name with the "
        "day in it, unless that day has been started. Compress every file with such a name, whatever its day is. "
        "Then remove old archives.",
        'After `set -euo pipefail`: if "$log" exists, and neither "$log.$day" nor "$log.$day.gz" does, `mv` it to '
        '"$log.$day". Run `gzip -f` on each of "$log".????-??-?? that exists. A glob is sorted, so put '
        '"$log".????-??-??.gz in an array, and remove all but the last KEEP. Write [0-9] for each ?.',
    ),
    debrief="The day in the name makes each stage a goal that any later run can check, and no line is removed until "
    "its archive is whole. A service that holds its log open would go on writing to the renamed file: it must be told "
    "to reopen the log before you compress. Two rotations at once need a lock, and a power cut needs a sync.",
)

_LOG = "logs/app.log"
_EARLIER, _TODAY, _TOMORROW = ("2024-12-29", "2024-12-30", "2024-12-31"), "2025-01-01", "2025-01-02"
# These do not compress to less than 1 KiB, so an archive can be cut short part-way.
_LINES = "".join(f"request {n} {sha256(bytes([n])).hexdigest()}\n" for n in range(60))
_LATER = "a later line\n"


def _gzip(arguments: list[str]) -> Reply:
    """Stand in for `gzip`, and leave half an archive behind when its write is cut short, as a killed gzip does.

    The check cuts a write short by making it fail, and the real gzip would then remove its output.
    """
    real = shutil.which("gzip") or "false"
    options = [word for word in arguments if word.startswith("-")]
    files = [word for word in arguments if word not in options]
    letters = "".join(word for word in options if not word.startswith("--"))
    words = {word for word in options if word.startswith("--")}
    code = shlex.join(["exec", real, *arguments])
    if files and set(letters) <= set("-fknNqv123456789") and words <= {"--", "--force", "--keep", "--best", "--fast"}:
        torn = f"{shlex.join([real, '-c', '--', files[0]])} > {shlex.quote(files[0] + '.gz')}"
        code = f"case $(ulimit -f) in 0 | 1) {torn} || exit; rm {shlex.quote(files[0] + '.gz')} ;; esac\n{code}"
    return Reply(code=code)


def _rotate(answer: Path, day: str = _TODAY, keep: int = 3, log: str = _LOG, *, to_kill: bool = False) -> Script:
    """Return the answer as a script that is ready to run. With `to_kill`, it gets the stand-in `gzip`."""
    return script_on_its_own_disk(answer, log, day, keep, commands={"gzip": _gzip} if to_kill else {})


def _setup(log: str = _LOG, days: tuple[str, ...] = _EARLIER, *, restored: bool = False) -> None:
    """Write the log, and an archive for each of `days`. With `restored`, the archives' times are in reverse order."""
    Path(log).parent.mkdir()
    Path(log).write_text(_LINES)
    for place, day in enumerate(days):
        Path(f"{log}.{day}.gz").write_bytes(gzip.compress(f"lines of {day}\n".encode(), mtime=0))
        modified = 1e9 + (-place if restored else place)
        os.utime(f"{log}.{day}.gz", (modified, modified))


def _append(text: str, log: str = _LOG) -> None:
    """Add text to the end of the log, as the service would."""
    with open(log, "a") as file:
        file.write(text)


def _text(path: Path) -> str | None:
    """Return the text of a log or an archive, or None if it cannot be read or unpacked."""
    with suppress(OSError, EOFError, zlib.error):
        data = path.read_bytes()
        if path.suffix != ".gz" or data:
            return (gzip.decompress(data) if path.suffix == ".gz" else data).decode(errors="replace")
    return None


def _listing(log: str) -> list[str]:
    """Return lines for a verdict that list the files in the log's folder."""

    def summary(path: Path) -> str:
        count = None if (text := _text(path)) is None else len(text.splitlines())
        return "cannot be unpacked" if count is None else counted(count, "line")

    paths = sorted(path for path in Path(log).parent.iterdir() if path.is_file())
    return ["The folder now has:", *(f"  {path.name}  ({summary(path)})" for path in paths[:16])]


def _fault(log: str, keep: int, earlier: tuple[str, ...], days: tuple[str, ...], later: str) -> str | None:
    """Return what is wrong with the log and its archives after a run for the last of `days`, or None.

    The lines in `later` may have reached an archive, or still be in the log.
    """
    archives = {day: path for day in (*earlier, *days) if (path := Path(f"{log}.{day}.gz")).exists()}
    if days[-1] not in archives:
        return f"There is no archive for {days[-1]}."
    if broken := [path.name for path in archives.values() if _text(path) is None]:
        return f"{broken[0]} is not a whole gzip file."
    if list(archives) != (wanted := sorted({*earlier, *archives})[-keep:]):
        return f"KEEP is {keep}. Expected the archives of these days, and no others: {', '.join(wanted)}."
    if changed := [day for day in earlier if day in archives and _text(archives[day]) != f"lines of {day}\n"]:
        return f"The archive of {changed[0]} has changed."
    archived = "".join(_text(archives[day]) or "" for day in days if day in archives)
    found, written = (archived + (_text(Path(log)) or "")).splitlines(), (_LINES + later).splitlines()
    if lost := [line for line in written if line not in found]:
        return (
            f"Lines that are in neither an archive nor the log: {len(lost)} of {len(written)}. One is {lost[0][:40]!r}."
        )
    if found != written:
        return "Some lines are there twice." if len(found) > len(written) else "The lines are out of order."
    if not archived.startswith(_LINES):
        return "Lines that were in the log before the run are still there, and not in an archive."
    return None


def _expect_rotated(
    ran: Ran,
    later: str = "",
    *,
    log: str = _LOG,
    keep: int = 3,
    earlier: tuple[str, ...] = _EARLIER,
    days: tuple[str, ...] = (_TODAY,),
) -> None:
    """Fail unless the script succeeded, and the log and its archives hold the right lines."""
    expect_status(ran, 0)
    if fault := _fault(log, keep, earlier, days, later):
        raise failure(ran, fault, *_listing(log))


def _situation(days: tuple[str, ...] = _EARLIER) -> str:
    """Return the sentences of a verdict that describe the files before the run."""
    return f"The log has 60 lines. Archives before: {', '.join(days) or 'none'}."


@ROTATE.case("archives the day's lines", limit=FORKING_LIMIT, gate=True)
def archives(answer: Path) -> None:
    """Check that the script moves the day's lines into an archive, and leaves no other copy of them."""
    _setup(days=())
    _expect_rotated(ran := attempt(_rotate(answer), _situation(())), earlier=())
    for path in Path("logs").rglob("*"):
        if path.name != f"app.log.{_TODAY}.gz" and _LINES in (_text(path) or ""):
            raise failure(ran, "A second copy of the lines is left behind.", *_listing(_LOG))


def _expect_once_a_day(answer: Path, keep: int) -> None:
    """Fail unless a second run on the same day leaves new lines in the log, and the next day's run archives them."""
    prepare(_setup)
    attempt(_rotate(answer, keep=keep), _situation())
    _append(_LATER)
    again = "This is the second run for the day. Since the first, the service has added a line."
    _expect_rotated(ran := attempt(_rotate(answer, keep=keep), again), _LATER, keep=keep)
    if _text(Path(_LOG)) != _LATER:
        raise failure(ran, "The day had been rotated, so the new line should have stayed in the log.", *_listing(_LOG))
    ran = attempt(_rotate(answer, _TOMORROW, keep), f"{_TODAY} has been rotated, and the log has one new line.")
    _expect_rotated(ran, _LATER, keep=keep, days=(_TODAY, _TOMORROW))


def _expect_no_archive_without_a_log(answer: Path, days: tuple[str, ...], keep: int) -> None:
    """Fail unless a run with no log succeeds, makes no archive, and keeps the latest `keep` archives."""
    prepare(None)
    _setup(days=days)
    Path(_LOG).unlink()
    ran = attempt(_rotate(answer, keep=keep), f"There is no log. Archives before: {', '.join(days) or 'none'}.")
    expect_status(ran, 0)
    if sorted(path.name for path in Path("logs").glob("*.gz")) != [f"app.log.{day}.gz" for day in days[-keep:]]:
        wanted = f"only the archives of {' and '.join(days[-keep:])}" if days else "no archive"
        raise failure(ran, f"Expected {wanted}.", *_listing(_LOG))


@ROTATE.case("rotates once for each day", limit=FORKING_LIMIT)
def once_a_day(answer: Path) -> None:
    """Check that the script rotates the log only once for each day."""
    _expect_once_a_day(answer, keep=10)  # Nothing has to be removed, because that is a later stage.


@ROTATE.case("keeps the latest archives, and touches nothing else", limit=FORKING_LIMIT)
def prunes(answer: Path) -> None:
    """Check that the script removes only this log's oldest archives, and touches no other file."""
    for log, keep in (_LOG, 2), ("my logs/web app.log", 1), (_LOG, 10):
        prepare(None)
        _setup(log, restored=True)
        others = [Path(log + ending) for ending in (".old.gz", ".0.gz", ".keep-it-so.gz", ".bak", ".2024-01-01.gz.sig")]
        others += [Path(log).with_name(name) for name in ("db.log.2024-01-01.gz", "db.log.2024-01-02")]
        others += [Path(log.replace(".", "-") + ".2024-01-01.gz"), Path(log.replace("/", "/saved/") + ".2024-01-01.gz")]
        content = gzip.compress(b"not yours\n", mtime=0)
        for path in others:
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
        more = "They were restored from a backup, so their times are out of order. There are other files too."
        ran = attempt(_rotate(answer, keep=keep, log=log), f"{_situation()}\n{more}")
        if gone := [path for path in others if not path.exists() or path.read_bytes() != content]:
            raise failure(ran, f"{gone[0]} is not one of this log's archives, and it has been removed or changed.")
        _expect_rotated(ran, log=log, keep=keep)
    _expect_once_a_day(answer, keep=3)
    _expect_no_archive_without_a_log(answer, _EARLIER, keep=2)


@ROTATE.case("copes with a missing log", limit=FORKING_LIMIT)
def no_log(answer: Path) -> None:
    """Check that the script succeeds, and makes no archive, when there is no log."""
    _expect_no_archive_without_a_log(answer, (), keep=2)
    _expect_no_archive_without_a_log(answer, _EARLIER, keep=10)


@ROTATE.case("rotates an empty log", limit=FORKING_LIMIT)
def empty_log(answer: Path) -> None:
    """Check that the script makes an empty archive from an empty log."""
    _setup(days=())
    Path(_LOG).write_text("")
    expect_status(ran := attempt(_rotate(answer), "The log exists, and is empty."), 0)
    if _text(Path(f"{_LOG}.{_TODAY}.gz")) != "":
        raise failure(ran, f"Expected an archive for {_TODAY}, with no lines in it.", *_listing(_LOG))


@ROTATE.case("loses no line that arrives while it runs", limit=FORKING_LIMIT)
def busy_service(answer: Path) -> None:
    """Check that no line is lost when the service writes one before each of the script's commands."""
    _setup()
    job, later = _rotate(answer), ""
    given(f"$ {command_for(job)}\n{_situation()}\nThe service adds a line before each of your commands.")
    with job.start() as shell:
        while point := shell.step():
            _append(line := f"{len(shell.history)}: before {f'line {point.line.number}' if point.line else 'a trap'}\n")
            later += line
        ran = shell.finish()
    _expect_rotated(ran, later)


def _expect_recovery(answer: Path, days: tuple[str, ...]) -> None:
    """Kill the script at each point, and expect a run for the last of `days` to finish the work."""
    job = _rotate(answer, to_kill=True)
    given(f"$ {command_for(job)}\n{_situation()}")
    for dead in distinct_kills(job, _setup):
        _append(_LATER)
        killed = f"Earlier, a run for {_TODAY} was killed {dead.history[-1]}"
        story = f"{_situation()}\n{killed}\nSince then, the service has added a line."
        _expect_rotated(attempt(_rotate(answer, days[-1]), story), _LATER, days=days)


@ROTATE.case("finishes after a kill at any moment", limit=FORKING_LIMIT)
def killed(answer: Path) -> None:
    """Check that a rerun on the same day finishes the rotation after any kill."""
    _expect_recovery(answer, (_TODAY,))


@ROTATE.case("finishes a killed run's work on the next day", limit=FORKING_LIMIT)
def killed_yesterday(answer: Path) -> None:
    """Check that the next day's run finishes the rotation after any kill."""
    _expect_recovery(answer, (_TODAY, _TOMORROW))


@ROTATE.case("reports a full disk, and loses nothing", limit=FORKING_LIMIT)
def disk_fills(answer: Path) -> None:
    """Check that the script fails on a full disk, and that a later run finishes with no line lost."""
    for kibibytes in 0, 1:
        prepare(_setup)
        job, full = _rotate(answer), f"The disk is full once a file has {1024 * kibibytes:,} bytes."
        given(f"$ {command_for(job)}\n{_situation()}\n{full}")
        expect_status(on_a_full_disk(job, kibibytes).run(), None)
        _append(_LATER)
        _expect_rotated(attempt(job, f"A first run failed. {full}\nNow there is room, and one more line."), _LATER)


@ROTATE.advise("keeps a private log private", limit=FORKING_LIMIT)
def private(answer: Path) -> None:
    """Check that others cannot read the archive of a log that they cannot read."""
    os.umask(0o022)
    _setup()
    Path(_LOG).chmod(0o600)
    attempt(_rotate(answer), "The log has mode 600, so only its owner can read it.")
    if (mode := stat.S_IMODE(Path(f"{_LOG}.{_TODAY}.gz").stat().st_mode)) & 0o044:
        raise Failure(f"The archive has mode {mode:03o}, so others can read it.")
