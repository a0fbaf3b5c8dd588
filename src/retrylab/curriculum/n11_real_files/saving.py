"""The checks of `save_durably`."""

from functools import partial
from pathlib import Path
from typing import Any

from retrylab.checks.common.power import expect_lasting, expect_whole, shown
from retrylab.checks.exercise import FORKING_LIMIT, Exercise, Failure, given, literal
from retrylab.curriculum.n11_real_files.contents import LARGE, NEW, OLD
from retrylab.faults.disks import full_disk, make_own_disk
from retrylab.faults.jobs import run_again
from retrylab.faults.kill_sweep import distinct_kills, prepare
from retrylab.faults.power import Content, Cuts, content_of, every_cut
from retrylab.sandbox.process import Process
from retrylab.sandbox.scratch import fresh_folder, here

SAVE_DURABLY = Exercise(
    id="save_durably",
    points=3,
    stages={
        "Never leave half a file": (
            "writes_the_data",
            "leaves_a_whole_file_whenever_the_power_fails",
            "works_again_after_a_call_that_was_cut_short",
            "reports_a_full_disk_and_keeps_the_old_file",
        ),
        "Make a success last": ("keeps_the_new_data_once_it_has_returned",),
        "Make new folders last": (
            "makes_missing_folders_and_they_last_too",
            "does_not_report_success_when_a_sync_fails",
        ),
    },
    hints=(
        "The data passes through Python's buffer and the system's memory on its way to the disk. And a name is not "
        "part of its file: it is an entry in a folder. For each thing that you change, ask what sends it to the disk.",
        "The order is write, flush, sync the file, rename, sync the folder. A folder is synced through "
        "`os.open(folder, os.O_RDONLY)`. A new folder is a new name too, in the folder above it.",
        "Before `mkdir(parents=True, exist_ok=True)`, list the folders in `path.parents` that do not exist. Write a "
        "temporary file, call `file.flush()` and `os.fsync(file.fileno())`, and then rename it. "
        "Last, sync `path.parent`, and the parent of each folder in your list.",
    ),
    debrief="The first sync puts the data on the disk before any name leads to it. The other syncs put the names on "
    "the disk before you report success. On macOS, `fsync` is not enough, and you need F_FULLFSYNC. And after a kill, "
    "a folder may exist whose name was never synced, so a rerun cannot trust a folder just because it exists.",
)

_STATE = "var/state.json"


def _call(answer: Any, name: str, data: bytes) -> None:
    """Call the answer, with the folder `var` acting as a separate disk."""
    make_own_disk(here("var"))
    answer(here(name), data)


def _save(answer: Any, old: Content, data: bytes, name: str = _STATE, good_syncs: int | None = None) -> Cuts:
    """Run the answer in a fresh folder, check the file, and return what a power cut could leave at each point.

    With `good_syncs`, only that many syncs work, and each later one raises OSError.
    """
    fresh_folder()
    Path("var").mkdir()
    if old is not None:
        Path(name).write_bytes(old)
    facts = [f"{name} before:  {shown(old)}", f"data:  {literal(data)}"]
    if not Path(name).parent.exists():
        facts.append("The folder var exists, and is empty.")
    if good_syncs is not None:
        facts.append(f"The disk is failing. Sync number {good_syncs + 1} raises OSError, and so does each later one.")
    given("\n".join(facts))
    cuts = every_cut(partial(_call, answer, name, data), Path(name), failing_from=good_syncs)
    if good_syncs is None or not cuts.outcome.raised(OSError):
        cuts.outcome.result()
    if cuts.new != data and (cuts.outcome.ok or cuts.new != old):
        raise Failure(f"The call {cuts.outcome}", f"{name} now:  {shown(cuts.new)}", f"expected:  {shown(data)}")
    return cuts


@SAVE_DURABLY.case("writes the data", limit=FORKING_LIMIT, gate=True)
def writes_the_data(answer: Any) -> None:
    """Check that the answer writes exactly the given bytes, whatever the file held before."""
    for old, data in (OLD, NEW), (None, NEW), (NEW, NEW), (OLD, b""), (None, b""), (OLD, b"\xff\x00\r\n"):
        _save(answer, old, data)


@SAVE_DURABLY.case("leaves a whole file, whenever the power fails", limit=FORKING_LIMIT)
def stays_whole(answer: Any) -> None:
    """Check that a power cut at any point leaves the whole old file or the whole new one."""
    for old, data in (OLD, NEW), (None, NEW), (OLD, LARGE):
        expect_whole(_save(answer, old, data))


@SAVE_DURABLY.case("keeps the new data, once it has returned", limit=FORKING_LIMIT)
def lasts(answer: Any) -> None:
    """Check that a power cut after the call has returned leaves the new data."""
    for old, data in (OLD, NEW), (None, NEW), (OLD, b""):
        expect_lasting(_save(answer, old, data))


@SAVE_DURABLY.case("makes missing folders, and they last too", limit=FORKING_LIMIT)
def new_folders(answer: Any) -> None:
    """Check that the answer creates missing folders, and that they too survive a power cut."""
    for name in "var/app/state.json", "var/app/releases/42/state.json":
        expect_whole(cuts := _save(answer, None, NEW, name))
        expect_lasting(cuts)


@SAVE_DURABLY.case("does not report success when a sync fails", limit=FORKING_LIMIT)
def failing_disk(answer: Any) -> None:
    """Check that the answer does not return as if the data were safe after a sync has failed."""
    for old, name in (OLD, _STATE), (None, "var/app/state.json"):
        if (healthy := _save(answer, old, NEW, name)).broken:
            raise Failure("It can lose data even when every sync works, so a failing one was not tried.")
        for good_syncs in range(min(healthy.syncs, 16)):
            expect_whole(cuts := _save(answer, old, NEW, name, good_syncs))
            expect_lasting(cuts)


def _old_state() -> None:
    """Write the state file with its old content."""
    Path("var").mkdir()
    Path(_STATE).write_bytes(OLD)


def _expect_state(wanted: bytes, *story: str) -> None:
    """Fail unless the state file holds the `wanted` bytes."""
    if (content := content_of(Path(_STATE))) != wanted:
        raise Failure(*story, f"{_STATE} now:  {shown(content)}", f"expected:  {shown(wanted)}")


@SAVE_DURABLY.case("works again after a call that was cut short", limit=FORKING_LIMIT)
def after_a_cut(answer: Any) -> None:
    """Check that the next call works after any kill."""
    given(f"A call with {len(LARGE):,} bytes is cut short. The next call's data:  {literal(NEW)}")
    for dead in distinct_kills(partial(_call, answer, _STATE, LARGE), _old_state):
        cut = f"The first call stopped {dead.history[-1]}"
        if not (outcome := run_again(partial(_call, answer, _STATE, NEW))).ok:
            raise Failure(cut, f"The next call {outcome}")
        _expect_state(NEW, cut)


def _call_with_room(answer: Any, data: bytes, room: int) -> None:
    """Call the answer on a disk that is full once a file has `room` bytes."""
    with full_disk(room):
        _call(answer, _STATE, data)


@SAVE_DURABLY.case("reports a full disk, and keeps the old file", limit=FORKING_LIMIT)
def disk_fills(answer: Any) -> None:
    """Check that the answer raises `OSError` on a full disk, and keeps the old file."""
    for data, room in (NEW, 4), (LARGE, 4096):
        prepare(_old_state)
        given(f"data:  {literal(data)}\nThe disk is full once a file has {room:,} bytes.")
        outcome = Process(partial(_call_with_room, answer, data, room)).wait()
        _expect_state(OLD, f"The call {outcome}")
        if not outcome.raised(OSError):
            raise Failure(f"The call {outcome}", "Expected an OSError, since the data was not saved.")
