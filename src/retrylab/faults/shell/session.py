"""One run of a script. It asks before each command (see prelude.bash), so it can be paused, torn or killed there."""

import functools
import os
import random
import re
import selectors
import shlex
import socket
import subprocess
import textwrap
from collections import deque
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from retrylab.faults import trials
from retrylab.faults.accounts import Accounts
from retrylab.faults.clock import VirtualClock
from retrylab.faults.shell.account_commands import account_commands, trespass
from retrylab.faults.shell.invocation import Invocation, Ran
from retrylab.faults.shell.simple_commands import IN_A_TRAP
from retrylab.faults.shell.stand_ins import Reply, real
from retrylab.faults.shell.time_commands import epoch, time_commands
from retrylab.faults.shell.tools import require
from retrylab.faults.stepping import Point, Stepper
from retrylab.sandbox.families import kill_group, own_marks
from retrylab.sandbox.limits import Meter
from retrylab.sandbox.outcome import How, Mishap, Outcome
from retrylab.sandbox.scratch import here, spare_folder
from retrylab.sandbox.source import Line

MAX_COMMANDS = 10_000
KEPT_OUTPUT = 2**20
_HERE = Path(__file__).parent
_TICK = 0.02
# A `sleep` under `timeout` really waits, because a virtual one would never time out.
_TIMED_SLEEP = re.compile(r"timeout( +-\S+( +[A-Z\d]\S*)?)* +\S+ +sleep\b")
_COPYING_MV = "\n  (That file came from another disk. Between two disks, mv cannot rename, so it copies.)"
# How many commands a script may run around a signal. A script that polls for the end of its child would never block.
_MAX_COMMANDS_FOR_A_SIGNAL = 200


@dataclass(frozen=True)
class Command(Point):
    """The moment before a command or, in a torn run, the middle of it."""

    @property
    def name(self) -> str:
        """The command's text, as a message names it."""
        return self.call

    def __str__(self) -> str:
        """Say where in the script this point is."""
        place = str(self.line or self.call)
        if self.line and re.search(r";|&&|\|", self.line.text):  # The line has several commands, so say which.
            place = f"`{textwrap.shorten(self.call, 32, placeholder=' ...')}` in {place}"
        if self.when == "before":
            return f"just before {place}"
        return f"part-way through {place}{_COPYING_MV if self.call.split()[:1] == ['mv'] else ''}"


@functools.cache
def _stand_in_folder(names: frozenset[str]) -> Path:
    """Return a folder for `PATH`, with a link to stand_in.bash under each of these names."""
    folder = spare_folder()
    for name in names:
        (folder / name).symlink_to(_HERE / "stand_in.bash")
    return folder


def _read_question(connection: socket.socket) -> list[str]:
    """Read one question from the script, and return its words. Return an empty list if the asker has died.

    A question is a count and then that many words, each ended by NUL.
    """
    data = b""
    with suppress(OSError):
        while chunk := connection.recv(65536):
            data += chunk
            count, *words = data.split(b"\0")
            if words and len(words) > int(count):
                return [os.fsdecode(word) for word in words[:-1]]
    return []


class Shell(Stepper):
    """A running script that is moved step by step, in a process group of its own.

    It runs no command until `step` lets it.
    """

    def __init__(self, script: Invocation) -> None:
        """Start Bash on the script. It waits before its first command."""
        require("bash")
        super().__init__()
        self.script = script
        self.last_status = 0
        """What `$?` is at the point where the script is paused."""
        self.clock = script.clock or VirtualClock()
        self._epoch = epoch()
        self.calls: list[list[str]] = []
        """Each call so far of one of the script's own `commands`."""
        self._stand_ins = (
            account_commands(script.accounts or Accounts(here("accounts")))
            | time_commands(self.clock, self._epoch)
            | script.commands
        )
        self._lines = script.path.read_text(encoding="utf-8", errors="replace").split("\n")
        self._line: Line | None = None
        self._last, self._asked = ("", 0), 0
        self._random = random.Random(script.seed)
        self._held: socket.socket | None = None
        self._reply, self._notes = "", deque[str]()
        self._chunks: list[tuple[IO[bytes], bytes]] = []
        self._kept = 0
        self._resources = ExitStack()
        self._start()

    def _start(self) -> None:
        """Start Bash on the script, with our prelude, the stand-in commands and a scratch home folder."""
        keep = self._resources.enter_context
        self._listener = keep(socket.create_server(("127.0.0.1", 0)))
        folder = _stand_in_folder(frozenset(self._stand_ins))
        environment = {
            "PATH": f"{folder}:{os.environ.get('PATH', os.defpath)}",
            **dict.fromkeys(("HOME", "TMPDIR"), str(spare_folder())),
            **{"LC_ALL": "C", "no_proxy": "*", "BASH_ENV": "$RETRYLAB_PRELUDE"},
            "RETRYLAB_PRELUDE": str(_HERE / "prelude.bash"),
            "RETRYLAB_PORT": str(self._listener.getsockname()[1]),
            "RETRYLAB_BIN": str(folder),
            "RETRYLAB_NAMES": " ".join(self._stand_ins),
            **own_marks(),
        }
        self._process = subprocess.Popen(
            ["bash", str(self.script.path), *self.script.arguments],
            env=environment | self.script.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self._selector = keep(selectors.DefaultSelector())
        self._selector.register(self._listener, selectors.EVENT_READ)
        for stream in filter(None, (self._process.stdout, self._process.stderr)):
            self._selector.register(keep(stream), selectors.EVENT_READ, stream)
        self.pid = self._process.pid
        self._meter = Meter(self.pid, self.script.limit)

    def step(self, *, patient: bool = True) -> Point | None:
        """Let the script run to its next command or note, and return that point.

        Return None if it ends first. If `patient` is false, also return None when it is blocked.
        """
        if self.outcome:
            return None
        if not self._notes:
            self._release()
            point = self._next(patient)
            if point is None and self.outcome and (verdict := self.script.verdicts.get(self._process.returncode)):
                point = Point("note", verdict)
        if self._notes:
            point = Point("note", self._notes.popleft())
        return self._reached(point)

    def limit_files(self, kibibytes: int) -> None:
        """Let no file grow beyond this size, starting with the command at which the script is paused."""
        if isinstance(self.history[-1], Command):
            self._reply += f"\ntrap '' XFSZ; ulimit -S -f {kibibytes}"

    def tear(self, kibibytes: int) -> None:
        """Let the next command write only this much of a file, and then kill the script."""
        self.limit_files(kibibytes)
        self._release()
        self._next(patient=True)
        self.history[-1] = replace(self.history[-1], when="during")
        trials.kill(self)

    def signal(self, number: int) -> None:
        """Signal the shell alone, and let it react. A stand-in that is held at a note stays there."""
        held, self._held = (self._held, self._reply, self._notes), None
        for send in False, True:
            if send and self._process.poll() is None:
                self._process.send_signal(number)
            self._notes = deque()
            for _ in range(_MAX_COMMANDS_FOR_A_SIGNAL):
                if self.outcome or not self._next(patient=False):
                    break
                self._release()
        self._held, self._reply, self._notes = held

    @property
    def holding(self) -> bool:
        """Whether the process that is paused at the last point is still alive."""
        with suppress(OSError), selectors.DefaultSelector() as selector:
            if self._held:
                selector.register(self._held, selectors.EVENT_READ)
                return not selector.select(0)
        return False

    def wait(self) -> Outcome:
        """Let the script run to its end, and return how it ended."""
        while not self.outcome:
            self.step()
        return self.outcome

    def finish(self) -> Ran:
        """Run to the end, and return the result.

        Any exit status is a result, but a script that had to be stopped raises `Mishap`.
        """
        outcome = self.wait()
        if not isinstance(outcome.value, Ran):
            raise Mishap(outcome)
        return outcome.value

    def kill(self) -> Outcome:
        """SIGKILL the whole group, with anything that has outlived the shell."""
        if self._listener.fileno() >= 0:
            kill_group(self._process.pid, reaped=self._process.returncode is not None)
            self._process.wait()
            self._selector.unregister(self._listener)
            # The streams close when the last process has died, and so has let go of its locks.
            while self._selector.get_map() and (events := self._selector.select(5)):
                self._collect(events)
            self._resources.close()
            if self._held:
                self._held.close()
        self.outcome = self.outcome or Outcome("killed", "was killed by SIGKILL")
        return self.outcome

    def _release(self) -> None:
        """Send the prepared reply to the paused process, if there is one, so that it goes on."""
        if self._held:
            if self.history and isinstance(self.history[-1], Command):
                self.done.append(self.history[-1])
            with self._held, suppress(OSError):
                self._held.sendall(os.fsencode(self._reply))
            self._held = None

    def _next(self, patient: bool) -> Point | None:
        """Answer the script's questions until one is a place to pause, and return that point.

        Return None if the script ends first or, unless `patient`, if it is blocked.
        """
        self._meter.restart_backstop()
        while not self.outcome:
            # Once the streams have closed, the exit is a moment away.
            tick = _TICK if len(self._selector.get_map()) > 1 else _TICK / 50
            events = self._selector.select(tick)
            if self._collect(events) and self._kept < KEPT_OUTPUT:
                continue  # Output first, so that it is in the order of the commands.
            if any(key.data is None for key, _ in events):
                if point := self._hear():
                    return point
                self._release()
            elif self._process.poll() is not None:
                self._collect(self._selector.select(0))
                self._end()
            if not self.outcome and (overrun := self._meter.overrun(0 if events else tick)):
                self._stop("stuck", overrun)
            elif not (self.outcome or patient or events) and self._is_blocked():
                break
        return None

    def _is_blocked(self) -> bool:
        """Return whether the script is alive and waiting, with nothing for us to read."""
        return self._meter.blocked and not self._selector.select(0) and self._process.poll() is None

    def _collect(self, events: list[tuple[selectors.SelectorKey, int]]) -> bool:
        """Read and keep the output that is ready. Return whether any stream was ready."""
        streams = [key.data for key, _ in events if key.data]
        for stream in streams:
            if not (chunk := os.read(stream.fileno(), 65536)):
                self._selector.unregister(stream)
            elif self._kept < KEPT_OUTPUT:
                self._chunks.append((stream, chunk))
                self._kept += len(chunk)
        return bool(streams)

    def _hear(self) -> Point | None:
        """Accept one question, and prepare its reply. Return a point if the script should pause there."""
        self._held, _ = self._listener.accept()
        self._held.settimeout(60)
        self._reply, self._asked = ":", self._asked + 1
        if self._asked > MAX_COMMANDS:
            self._stop("stuck", f"was still going after {MAX_COMMANDS:,} commands")
            return None
        match _read_question(self._held):
            case ["", place, source, command]:
                return self._before(command, source, *map(int, place.split()))
            case ["sleep", *arguments] if "sleep" not in self.script.commands and _TIMED_SLEEP.match(self._last[0]):
                self._reply = Reply(code=shlex.join(["exec", real("sleep"), *arguments])).as_bash()
            case [name, *arguments]:
                if name in self.script.commands:
                    self.calls.append([name, *arguments])
                try:
                    reply = self._stand_ins[name](arguments)
                except NotImplementedError as error:  # It ends the run, as it would a Python job.
                    self.kill()
                    self.outcome = replace(Outcome.of_error(error), line=self._line)
                    return None
                self._reply, self._notes = reply.as_bash(), deque(reply.notes)
                if self._notes:
                    return Point("note", self._notes[0])
        return None

    def _before(self, command: str, source: str, number: int, status: int, depth: int) -> Command | None:
        """Handle Bash's report that it is about to run a command, and return the point to pause at, if any."""
        now = self.clock.now()
        self._reply = (
            f"__retrylab_sync {int(now)} {self._random.randrange(1, 2**31 - 1)}\n"
            f"EPOCHSECONDS={self._epoch + int(now)} EPOCHREALTIME={self._epoch + now:.6f}"
        )
        (last_command, last_depth), self._last = self._last, (command, depth)
        # Bash reports a call again from inside the function. In a trap, it reports a stale command and line.
        if command == last_command and depth > last_depth:
            return None
        self.last_status = status
        if command == last_command and number == 1 and (not self._line or self._line.number != 1):
            return Command("before", IN_A_TRAP)
        if source == str(self.script.path) and 0 < number <= len(self._lines):
            self._line = Line(number, self._lines[number - 1].strip()[:200])
        if complaint := trespass(command):
            self._stop("stopped", complaint)
            return None
        return Command("before", command, self._line)

    def _text(self, *streams: IO[bytes] | None) -> str:
        """Return what the script has written to these streams, with its folder left out of any path."""
        data = b"".join(chunk for stream, chunk in self._chunks if stream in streams)
        return data.decode(errors="replace").replace(f"{self.script.path.parent}/", "")

    def _stop(self, ending: How, summary: str) -> None:
        """Kill the script for passing a limit or breaking a rule, and record that as its outcome."""
        self.kill()
        self._meter.clear_up()
        printed = self._text(self._process.stdout, self._process.stderr)[-2000:]
        self.outcome = Outcome(ending, summary, line=self._line, printed=printed)

    def _end(self) -> None:
        """Record the outcome of a script that has exited."""
        out, err, status = self._process.stdout, self._process.stderr, self._process.returncode
        texts = self._text(out), self._text(err), self._text(out, err)
        ran = Ran(128 - status if status < 0 else status, *texts, self.clock.waits, self.calls, self._line)
        ending: How = "returned" if status == 0 or status in self.script.verdicts else "exited"
        summary = f"exited with status {ran.status}"
        self.outcome = Outcome(ending, summary, ran, line=self._line, printed=ran.output[-2000:])
