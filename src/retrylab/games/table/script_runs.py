"""A run of a Bash script. Each command that may touch the world is one call."""

import copy
from dataclasses import replace
from pathlib import Path

from retrylab.faults.clock import VirtualClock
from retrylab.faults.shell import Command, Script, Shell
from retrylab.faults.shell.simple_commands import is_simple
from retrylab.games import bash_commands as commands
from retrylab.games.cursor import Cursor
from retrylab.games.inside.narration import Event, Report, Spot
from retrylab.games.listing import register, script_file, statement_at
from retrylab.games.table.runs import Run
from retrylab.games.table.world import World


def cursor_at(cursor: Cursor, path: Path, point: Command) -> Cursor:
    """Move a cursor to a command of a script."""
    if point.line:
        spot = Spot(script_file(path), point.line.number)
        cursor = cursor.after(Report((spot,), (Event(spot, 0),)))
    return replace(cursor, is_bash=True).before(point.call)


class ScriptRun(Run):
    process: Shell

    def __init__(self, who: str, world: World, script: Script) -> None:
        """Start the script, with its own random seed and the game's clock."""
        self.file, self.source = script_file(script.path), script.path.read_text(encoding="utf-8", errors="replace")
        register(self.file, self.source)
        script = copy.copy(script)
        script.seed += 1000 * ord(who[0]) + world.skipped  # Each run draws its own `$RANDOM`.
        script.clock = script.clock or VirtualClock(world.skipped)
        super().__init__(who, world, script.start())
        self._script, self._functions = script, commands.functions_in(self.source)

    @property
    def may_write(self) -> bool:
        """Whether its next command may write content into a file."""
        return bool(self.cursor.call) and commands.may_write(self.cursor.call)

    def start(self) -> None:
        """Run the script up to its first command that may touch the world."""
        self.point = self.process.step()
        self._pass_quiet_commands()

    def tear(self, kibibytes: int) -> None:
        """Run the next command with each file limited to this size, and then kill the script."""
        self.process.tear(kibibytes)
        self.last_step = self.cursor.having_made_its_call()

    def _step(self) -> None:
        """Let the script run its next command, and record what that changed and what the script could learn from it."""
        world, command, place, calls = self.world, self.cursor.call, self.place, len(self.process.calls)
        before, known = world.snapshot, world.summary
        if world.order.disk_is_full:
            self.process.limit_files(0)
        if not self._make_the_call(may_wait=commands.may_wait_for_a_lock(command)):
            return
        world.look(self.who)
        world.commands += map(tuple, self.process.calls[calls:])
        status = self.process.last_status if isinstance(self.point, Command) else 0
        if status and self.cursor.spot and not statement_at(self.cursor.spot).is_a_test:
            self.cursor = self.cursor.with_result(f"status {status}")
        self.last_step = self.cursor = self.cursor.having_made_its_call()
        program = commands.program_of(command)
        self._learn(status, None if commands.gives_only_a_status(command) or not command else known)

        is_known = program in self._script.commands or program in self._functions or len(self.process.calls) > calls
        if command and not (is_known or is_simple(command)):
            self._doubt_if_several_changes(before, place)
        made = before if program in commands.TESTS else world.snapshot
        self._pass_quiet_commands()
        if made.contents != world.snapshot.contents:
            world.doubt(f"A redirection changes a file after {place}\nThe game cannot pause before that change.")

    def _pass_quiet_commands(self) -> None:
        """Run on through the commands that touch nothing outside the shell, and pause before the next that may."""
        while isinstance(point := self.point, Command):
            results, self.cursor = self.cursor.results, cursor_at(self.cursor, self._script.path, point)
            if (spot := self.cursor.spot) and self.cursor.done and results.get(spot):
                self.cursor = self.cursor.with_result(results[spot])
            self._learn(point, self.process.last_status)
            if point.line and commands.starts_a_background_job(point.line.text):
                self.world.doubt(f"A command runs in the background at {point.line}\nThe game cannot step it.")
            if not commands.is_quiet(point.call, self._functions):
                break
            self.cursor = self.cursor.before("")
            self.point = self.process.step()
        if self.process.outcome and self.point is None:
            self.cursor = self.cursor.after(Report((), (Event(Spot(self.file, 0), 0),)))
            self.process.kill()  # Whatever it has left running.
        self.world.look(self.who)
