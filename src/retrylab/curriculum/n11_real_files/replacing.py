"""The checks of `replace_file`."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from retrylab.checks.common.power import shown
from retrylab.checks.exercise import FORKING_LIMIT, Exercise, Failure, Picture, given, literal
from retrylab.curriculum.n11_real_files.contents import LARGE, NEW, OLD
from retrylab.curriculum.n11_real_files.two_writers import two_writer_races
from retrylab.faults.disks import full_disk, make_own_disk
from retrylab.faults.jobs import run_again
from retrylab.faults.kill_sweep import distinct_kills, folder_state, prepare
from retrylab.faults.power import Content, content_of
from retrylab.faults.stepping import Point, Stepped, unobserved
from retrylab.sandbox.process import Process
from retrylab.sandbox.scratch import here

REPLACE_FILE = Exercise(
    id="replace_file",
    points=4,
    stages={
        "Keep the mode and the link": (
            "writes_the_data",
            "keeps_the_file_s_mode",
            "gives_a_new_file_the_usual_mode",
            "writes_through_a_symbolic_link",
        ),
        "Survive a kill and a second writer": ("survives_a_kill_at_any_moment", "copes_with_a_second_writer"),
        "Keep private data private": ("never_shows_private_data_to_others",),
        "Fail cleanly": ("reports_a_full_disk_and_keeps_the_old_file", "leaves_no_temporary_file_behind"),
    },
    hints=(
        "A rename puts a new file under the old name, and the old file's mode is lost. "
        "Think about the temporary file: which folder is it in, what is its name, who can read it, and who removes it?",
        "Resolve the path first, and work beside the result. Each call needs a temporary name of its own, which "
        "nobody else can read: `tempfile` makes both files and folders like that. Set the mode before the rename, "
        "and clean up after any error. A file object's `write` finishes a short write, and `os.write` does not.",
        "`path = path.resolve()`, then `with tempfile.TemporaryDirectory(dir=path.parent) as folder:`. In there, "
        'write `Path(folder, "new")` with `write_bytes`, which gives it the usual mode. If `path` exists, '
        "`shutil.copymode(path, new)`. Last, `new.replace(path)`.",
    ),
    debrief="The data waits under a name that no other call uses and no other user can read, and takes the real "
    "name only once it is whole and has its mode. It is still a new file: other hard links keep the old data, and the "
    "owner and any ACL are not carried over. Of two writers the last wins, so to read, change and write back "
    "takes a lock.",
)

_CONFIG = Path("etc/app.conf")


@dataclass(frozen=True)
class _Scene:
    """The files before a call. The system's temp folder is `tmp`, so that whatever is put there can be seen."""

    old: Content = OLD
    mode: int = 0o640
    umask: int = 0o022
    links: dict[str, str] = field(default_factory=dict)
    file: Path = _CONFIG
    """The real file, to which any links lead."""

    def __call__(self) -> None:
        """Create the folders, the links and the old file."""
        os.umask(0o022)
        for path in _CONFIG, self.file, Path("tmp/any"), *map(Path, self.links):
            path.parent.mkdir(exist_ok=True)
        for link, target in self.links.items():
            Path(link).symlink_to(target)
        if self.old is not None:
            self.file.write_bytes(self.old)
            self.file.chmod(self.mode)

    def call(self, answer: Any, data: bytes) -> None:
        """Call the answer with this umask, and with the file's folder acting as a separate disk."""
        with unobserved():
            os.umask(self.umask)
            os.environ["TMPDIR"] = tempfile.tempdir = str(here("tmp"))
        make_own_disk(here(self.file.parts[0]))
        answer(here(*_CONFIG.parts), data)

    def umask_after(self, answer: Any, data: bytes) -> int:
        """Call the answer, and return the umask that it leaves."""
        self.call(answer, data)
        return os.umask(0)

    def announce(self, data: bytes, *more: str) -> None:
        """Describe the files and the data as the situation that a verdict shows."""
        links = [f"{link} is a symbolic link to {target}" for link, target in self.links.items()]
        before = f"no such file; the umask is {self.umask:03o}"
        if self.old is not None:
            before = f"{literal(self.old)}, mode {self.mode:03o}"
        given("\n".join([*links, f"{self.file} before:  {before}", f"data:  {literal(data)}", *more]))

    def fault(self, *allowed: Content) -> str | None:
        """Return what is wrong with the links, the file's content or its mode, or None if nothing is."""
        for link, target in self.links.items():
            if not Path(link).is_symlink():
                return f"{link} is no longer a symbolic link."
            if os.readlink(link) != target:
                return f"{link} now leads somewhere else."
        if (content := content_of(self.file)) not in allowed:
            return f"{self.file} now:  {shown(content)}\nexpected:  {' or '.join(map(shown, allowed))}"
        wanted = 0o666 & ~self.umask if self.old is None else self.mode
        if content is not None and (mode := stat.S_IMODE(self.file.stat().st_mode)) != wanted:
            return f"{self.file} now has mode {mode:03o}. Expected {wanted:03o}."
        return None

    def expect(self, *allowed: Content, when: str = "") -> None:
        """Fail unless the file is in order, and holds one of the `allowed` contents."""
        if fault := self.fault(*allowed):
            raise Failure(*filter(None, [when, fault]))

    def replace(self, answer: Any, data: bytes = NEW) -> None:
        """Run the answer on fresh files, and check the files and the umask afterwards."""
        prepare(self)
        self.announce(data)
        umask = Process(partial(self.umask_after, answer, data)).wait().result()
        self.expect(data)
        if umask != self.umask:
            raise Failure(f"The umask was {self.umask:03o}, and is now {umask:03o}. Later files get the wrong mode.")

    def watch(self, answer: Any, data: bytes = NEW) -> Iterator[Point]:
        """Run the answer on fresh files, and yield each point while the answer is paused there."""
        prepare(self)
        self.announce(data)
        with Stepped(partial(self.call, answer, data)) as job:
            while point := job.step():
                yield point
            job.wait().result()


_LINKED = _Scene(links={"etc/app.conf": "../srv/live.conf"}, file=Path("srv/live.conf"))


def _files() -> Iterator[tuple[Path, os.stat_result]]:
    """Yield the path and the status of each regular file in the case's folder."""
    for name in folder_state():
        with suppress(OSError):
            if stat.S_ISREG((status := os.lstat(name)).st_mode):
                yield Path(name), status


def _holds(path: Path, data: bytes) -> bool:
    """Return whether the file starts with the first ten bytes of this data."""
    return path.read_bytes().startswith(data[:10])


def _others_can_read(path: Path, mode: int) -> bool:
    """Return whether a user other than the owner could reach and read a file with this mode."""
    return any(
        mode & read and all(folder.stat().st_mode & enter for folder in path.parents[:-1])
        for read, enter in ((stat.S_IRGRP, stat.S_IXGRP), (stat.S_IROTH, stat.S_IXOTH))
    )


@REPLACE_FILE.case("writes the data", limit=FORKING_LIMIT, gate=True)
def writes_the_data(answer: Any) -> None:
    """Check that the answer writes exactly the given bytes, whatever the file held before."""
    for old, data in (OLD, NEW), (NEW, NEW), (OLD, b""), (OLD, b"\xff\x00\r\n"), (b"\xff", LARGE):
        prepare(scene := _Scene(old))
        scene.announce(data)
        Process(partial(scene.call, answer, data)).wait().result()
        if (content := content_of(_CONFIG)) != data:
            raise Failure(f"{_CONFIG} now:  {shown(content)}", f"expected:  {shown(data)}")


@REPLACE_FILE.case("keeps the file's mode", limit=FORKING_LIMIT)
def keeps_the_mode(answer: Any) -> None:
    """Check that the file keeps its permissions."""
    for mode in 0o600, 0o644, 0o755, 0o666:
        _Scene(mode=mode).replace(answer)


@REPLACE_FILE.case("gives a new file the usual mode", limit=FORKING_LIMIT)
def usual_mode(answer: Any) -> None:
    """Check that a new file gets the permissions that the umask allows."""
    for umask, data in (0o022, NEW), (0o077, NEW), (0o002, b""):
        _Scene(None, umask=umask).replace(answer, data)


@REPLACE_FILE.case("writes through a symbolic link", limit=FORKING_LIMIT)
def follows_links(answer: Any) -> None:
    """Check that the answer replaces the target of a symbolic link, and keeps the link."""
    _LINKED.replace(answer)
    _Scene(links={"etc/app.conf": "current", "etc/current": "../srv/v2.conf"}, file=Path("srv/v2.conf")).replace(answer)
    _Scene(None, links=_LINKED.links, file=_LINKED.file).replace(answer)


@REPLACE_FILE.case("never shows private data to others", limit=FORKING_LIMIT)
def keeps_a_secret(answer: Any) -> None:
    """Act as another user, who opens every file that they may read and keeps it open."""
    opened: dict[int, tuple[BinaryIO, str]] = {}
    with ExitStack() as stack:
        for point in _Scene(mode=0o600).watch(answer, LARGE):
            for path, status in _files():
                if status.st_ino not in opened and _others_can_read(path, mode := stat.S_IMODE(status.st_mode)):
                    how = f"Another user opens a file with mode {mode:03o}, {point}"
                    opened[status.st_ino] = stack.enter_context(path.open("rb")), how
            for file, how in opened.values():
                if os.pread(file.fileno(), 10, 0) == LARGE[:10]:
                    raise Failure(how, f"They keep it open, and read the data {point}")


@REPLACE_FILE.case("survives a kill at any moment", limit=FORKING_LIMIT)
def survives_a_kill(answer: Any) -> None:
    """Check that every kill leaves the whole old data or the whole new data, and that the next call works."""
    for scene, data in (_Scene(), LARGE), (_Scene(None), NEW), (_LINKED, NEW):
        scene.announce(data)
        for dead in distinct_kills(partial(scene.call, answer, data), scene):
            killed = f"Killed {dead.history[-1]}"
            scene.expect(scene.old, data, when=killed)
            if not (rerun := run_again(partial(scene.call, answer, b"a=1\n"))).ok:
                raise Failure(killed, f"The next call {rerun}")
            scene.expect(b"a=1\n", when=f"{killed}\nThen it was called again, with other data.")
    _expect_a_rename_on_one_disk(answer)


def _expect_a_rename_on_one_disk(answer: Any) -> None:
    """Fail if the data was written into the old file, or moved in from another disk.

    The check cannot kill another program, such as `cp` or `mv`, half-way. So it looks at where the final file came
    from.
    """
    outsiders: set[tuple[int, int]] = set()
    first = None
    for _ in _LINKED.watch(answer):
        if not first:
            first = _LINKED.file.stat().st_ino
        outsiders |= {(each.st_ino, each.st_mtime_ns) for path, each in _files() if path.parts[0] != "srv"}
    last = _LINKED.file.stat()
    if last.st_ino == first or (last.st_ino, last.st_mtime_ns) in outsiders:
        how = "written into the old file" if last.st_ino == first else "moved in from another disk, which takes a copy"
        raise Failure(
            f"The data was {how}.", "A kill in the middle of that would leave neither the old data nor the new."
        )


@REPLACE_FILE.case("copes with a second writer", limit=FORKING_LIMIT)
def second_writer(answer: Any) -> None:
    """Check that two writers at once both succeed, and that the file is always whole."""
    other, scene = b"timeout=90\nretries=10\nworkers=4\n", _Scene()
    scene.announce(NEW, f"That call is process A. Process B calls it at the same time, with {other!r}.")
    calls = partial(scene.call, answer, NEW), partial(scene.call, answer, other)
    for race in two_writer_races(*calls, lambda: not scene.fault(OLD, NEW, other), scene):
        errors = [f"{who} {outcome}" for who, outcome in race.outcomes.items() if not outcome.ok]
        if fault := "\n".join(errors) or scene.fault(*([NEW, other] if race.result else [OLD, NEW, other])):
            raise Failure(str(race), fault, picture=Picture("interleaving", (race, "Two writers at once")))


def _call_with_room(scene: _Scene, answer: Any, data: bytes, room: int) -> None:
    """Call the answer on a disk that is full once a file has `room` bytes."""
    with full_disk(room):
        scene.call(answer, data)


@REPLACE_FILE.case("reports a full disk, and keeps the old file", limit=FORKING_LIMIT)
def disk_fills(answer: Any) -> None:
    """Check that the answer raises `OSError` on a full disk, and keeps the old file."""
    for scene, data, room in (
        (_Scene(), NEW, 0),
        (_Scene(), LARGE, 4096),
        (_Scene(), LARGE, len(LARGE) - 1),
        (_Scene(None), NEW, 4),
    ):
        prepare(scene)
        scene.announce(data, f"The disk is full once a file has {room:,} bytes.")
        outcome = Process(partial(_call_with_room, scene, answer, data, room)).wait()
        scene.expect(scene.old, when=f"The call {outcome}")
        if not outcome.raised(OSError):
            raise Failure(f"The call {outcome}", "Expected an OSError, since the data was not saved.")


@REPLACE_FILE.case("leaves no temporary file behind", limit=FORKING_LIMIT)
def tidies_up(answer: Any) -> None:
    """Check that the answer leaves no temporary file, whether it succeeds or the disk is full."""
    for room, situation in (2 * len(LARGE), "The disk has room."), (4096, "The disk is full after 4,096 bytes."):
        prepare(scene := _Scene())
        scene.announce(LARGE, situation)
        names = []
        for _ in range(2):
            Process(partial(_call_with_room, scene, answer, LARGE, room)).wait()
            names.append(folder_state().keys())
            for path, status in _files():
                if path != _CONFIG and (_holds(path, LARGE) or _holds(path, OLD)):
                    raise Failure(f"Afterwards, there is an extra file of {status.st_size:,} bytes in {path.parts[0]}.")
        if names[1] - names[0]:  # A lock file may stay, and has the same name each time.
            raise Failure("Each call leaves one more file or folder behind.")
