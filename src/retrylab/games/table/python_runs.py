"""A run of a Python function."""

from functools import partial

from retrylab.faults.jobs import Action
from retrylab.faults.power import Sync
from retrylab.faults.stepping import Stepped
from retrylab.games.inside.pausing import REQUEST, Call, Setting, UnseenHelper, run_as_a_copy
from retrylab.games.table.runs import Run
from retrylab.games.table.world import World

_MAY_WAIT = {"flock", "lockf", "fcntl", "execute", "executemany", "executescript", "commit"}
_BUFFERED = {"write", "writelines", "print"}
_MOST_WRITES = 20
# These tell the code nothing, unless they raise an error.
_TELL_NOTHING = {
    *(*_BUFFERED, "flush", "close", "fsync", "fdatasync", "flock", "lockf", "kill"),
    *("chmod", "link", "mkdir", "remove", "rename", "replace", "rmdir", "symlink", "unlink", "utime"),
}


class PythonRun(Run):
    process: Stepped

    def __init__(self, who: str, world: World, job: Action, setting: Setting) -> None:
        """Fork the process that will run the function."""
        super().__init__(who, world, Stepped(partial(run_as_a_copy, job, setting, world.order), notes_only=True))
        self._trail_is_whole, self._sizes = True, 0

    def start(self) -> None:
        """Run the function up to its first call that touches the world."""
        self.point = self.process.step()
        self._read_reports()

    def _step(self) -> None:
        """Make the next call.

        A write that only fills a buffer is no step by itself, if its line goes on to another call.
        """
        for _ in range(_MOST_WRITES):
            before, call = self.world.snapshot, self.cursor.call
            self._one_call()
            if not (call in _BUFFERED and self.world.snapshot == before and self.cursor.done and self.point):
                return

    def _one_call(self) -> None:
        """Make exactly one call, and record what the run could have learned from it.

        Also record a doubt if the call did something that the game cannot follow.
        """
        world, call, place = self.world, self.point, self.place
        before, known, self.process.order = world.snapshot, world.summary, world.order
        name = self.cursor.call
        if isinstance(call, Sync) and world.disk:
            world.disk.sync(call)
        if not self._make_the_call(may_wait=name in _MAY_WAIT):
            return
        self.last_step = self.cursor = self.cursor.having_made_its_call()
        result = self.point if isinstance(call, Call) and isinstance(self.point, Call) else None
        if name != REQUEST:
            world.look(self.who)
        made = world.snapshot
        if result:
            self.point = self.process.step()
        if name == REQUEST and world.order.server_hangs:
            world.wait_for_a_request()
        world.look(self.who)
        self._read_reports()
        answer = result.answer if result else None
        is_told_all = self._trail_is_whole and (answer is not None or name in _TELL_NOTHING or not name)
        self._sizes = hash((self._sizes, before.contents))
        if name == "open":  # It learns which file has the name. Only `tell` could show how long that file then was.
            known = tuple((each, file.number, file.mode) for each, file in before.names.items())
        self._learn(name, answer if is_told_all else known, self._sizes if name in ("tell", "seek") else None)

        if result and result.ran_a_program:
            self._doubt_if_several_changes(before, place)
        if name == REQUEST and not world.server:
            world.doubt(f"The job calls a server at {place}\nThe game cannot see that server, or reset it.")
        if result and made.contents != world.snapshot.contents and not (name in _BUFFERED and made == before):
            world.doubt(
                f"A file changes after {place}\nThe game cannot pause before that change. "
                "One cause is a file that the code leaves open, and that Python closes later."
            )

    def _read_reports(self) -> None:
        """Move the cursor past the lines that the process has reported, and on to its next call."""
        asides, self.process.asides = self.process.asides, []
        reports = [each for each in asides if not isinstance(each, UnseenHelper)]
        self._trail_is_whole = all(report.is_whole for report in reports)
        for report in reports:
            self.cursor = self.cursor.after(report)
            self._learn(report.trail, report.stack)
        if (point := self.point) and point.when != "note":
            self.cursor = self.cursor.before(point.call, ends_a_block=isinstance(point, Call) and point.ends_a_block)
        if len(reports) < len(asides):
            self.world.doubt("The job starts a thread, or a process that runs beside it. The game cannot step those.")
