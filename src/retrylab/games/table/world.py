"""Everything that the copies share: a folder, a clock, a disk and perhaps a server."""

import os
import shutil
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from retrylab.faults.kill_sweep import prepare
from retrylab.faults.power import Content, Disk
from retrylab.games.folder import Folder
from retrylab.games.inside.pausing import StepFaults
from retrylab.games.rules import A_MINUTE, Fault, Rules
from retrylab.sandbox.scratch import spare_folder

if TYPE_CHECKING:
    from retrylab.faults.api import FakeAPI

SERVER_FAULTS = {Fault.LOST_REPLY: "lose-reply", Fault.HANG: "hang"}
_PATIENCE = 60


class World(ExitStack):
    """The folder, clock, disk and server of one play.

    It starts in a fresh working directory, which is deleted at the end.
    """

    def __init__(self, rules: Rules) -> None:
        """Move to a fresh folder, run the game's set-up, and start its server and disk model if it has them."""
        super().__init__()
        prepare(rules.setup)
        self.scratch, self.home = tempfile.gettempdir(), str(spare_folder())
        for path in os.getcwd(), self.home:
            if path.startswith(f"{self.scratch}/"):  # `setup` may have moved somewhere else.
                self.callback(shutil.rmtree, path, ignore_errors=True)
        self.callback(os.chdir, self.scratch)
        self.folder = self.enter_context(Folder(self.home))
        self.server = self._start_server() if rules.has_server else None
        self.disk = self.enter_context(Disk()) if rules.power_file else None
        self._power_file = Path(rules.power_file)
        self.snapshot = self.folder.look()
        self.used: list[Fault] = []
        self.waiting_fault: Fault | None = None
        """The fault that the server's next request will meet."""
        self.commands: list[tuple[str, ...]] = []
        """Each call of a script's stand-ins, which may remember them."""
        self.steps: dict[str, int] = {}
        """How many steps each copy has completed."""
        self.doubts: dict[str, None] = {}
        """The reasons why a search may have missed something."""
        self.skipped = 0
        """The seconds that moves have added to the clock."""
        self._requests = 0

    def _start_server(self) -> "FakeAPI":
        """Start a fake API, which stops when the world closes."""
        from retrylab.faults.api import FakeAPI  # Most games have no server, and start sooner without it.

        return self.enter_context(FakeAPI())

    @property
    def url(self) -> str:
        """The address of the game's server, or an empty string if it has none."""
        return self.server.url if self.server else ""

    @property
    def order(self) -> StepFaults:
        """The faults that a copy must act on at its next step."""
        return StepFaults(self.skipped, Fault.FULL_DISK in self.used, self.waiting_fault is Fault.HANG)

    @property
    def summary(self) -> object:
        """All that a step could learn about the world. It is equal in two replays that have done the same."""
        return self.apart_from_locks, self.snapshot.locks

    @property
    def apart_from_locks(self) -> object:
        """The part of `summary` that is not about locks."""
        keys = [each.headers.get("idempotency-key") for each in self.server.log if each.charged] if self.server else []
        server = repr(self.server.ledger) if self.server else "", tuple(keys), self.waiting_fault
        return self.snapshot.contents, server, self.skipped, frozenset(self.used), tuple(sorted(self.commands))

    @property
    def after_a_power_cut(self) -> list[Content]:
        """List all that the file could hold if the power failed now, shortest first."""
        possible = self.disk.possible(self._power_file) if self.disk else ()
        return sorted(possible, key=lambda content: (len(content or b""), content is not None, content))

    def look(self, mover: str = "") -> None:
        """Take a new snapshot of the folder, and catch up with the disk and the server.

        `mover` is the copy that has just moved.
        """
        self.snapshot = self.folder.look(mover)
        if self.disk:
            self.disk.look()
        if self.server and len(self.server.log) > self._requests:
            self._requests, self.waiting_fault = len(self.server.log), None

    def wait_for_a_request(self) -> None:
        """Wait until the server has logged a new request.

        A client can give up on a hung server before the server has read its request.
        """
        give_up = time.monotonic() + _PATIENCE
        while self.server and len(self.server.log) == self._requests and time.monotonic() < give_up:
            time.sleep(0.001)

    def can_suffer(self, fault: Fault) -> bool:
        """Say whether a fault can be used now. Each is used once, and a server takes only one at a time."""
        return fault not in self.used and not (fault in SERVER_FAULTS and self.waiting_fault)

    def apply_fault(self, fault: Fault) -> None:
        """Mark a fault as used, and apply it if it concerns the clock or the server."""
        self.used.append(fault)
        if fault is Fault.TIME:
            self.skipped += A_MINUTE
        if self.server and fault in SERVER_FAULTS:
            self.server.play(SERVER_FAULTS[fault])
            self.waiting_fault = fault

    def keep_after_the_cut(self, content: Content) -> None:
        """Make the file hold what a power cut has left in it. None deletes the file."""
        if content is None:
            self._power_file.unlink(missing_ok=True)
        else:
            self._power_file.write_bytes(content)
        self.snapshot = self.folder.look()

    def doubt(self, reason: str) -> None:
        """Record a reason why a search may have missed something."""
        self.doubts[reason] = None
