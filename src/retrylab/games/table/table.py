"""One play of a game, from its start: which moves are possible, and what each does."""

from contextlib import ExitStack
from dataclasses import dataclass

from retrylab.errors import UsageError
from retrylab.faults.shell import Script
from retrylab.games.bash_commands import may_call_a_server
from retrylab.games.cursor import Cursor
from retrylab.games.folder import Snapshot
from retrylab.games.inside.pausing import REQUEST, Setting
from retrylab.games.rules import A_MINUTE, MAX_STEPS, Copy, CopyMove, Facts, Fault, Move, Rules, Verb
from retrylab.games.table.guide import Guide, place_of
from retrylab.games.table.python_runs import PythonRun
from retrylab.games.table.referee import CannotGoOn, Referee
from retrylab.games.table.runs import Run
from retrylab.games.table.script_runs import ScriptRun
from retrylab.games.table.standing import Standing
from retrylab.games.table.world import World
from retrylab.sandbox.outcome import Outcome

_TEARS = {Verb.TEAR: 0, Verb.TEAR_LATE: 1}  # KiB. `ulimit` has no smaller unit.


@dataclass
class Seat:
    """A copy's place in a game. It holds one run after another, if the copy is killed."""

    copy: Copy
    run: Run | None = None
    killed: Cursor | None = None
    """Where its last run was killed, until the next one starts."""
    deaths: int = 0
    had_company: bool = False
    """Whether another copy has been running at the same time as this run. It matters only if there are kills."""
    has_exited: bool = False
    """Whether its run has exited. A run that has done everything can still be killed first, and is then run again."""

    @property
    def outcome(self) -> Outcome | None:
        """How this copy ended, or None if it has not exited."""
        return self.run.outcome if self.run and self.has_exited else None

    @property
    def has_failed_alone(self) -> bool:
        """Whether its run has failed, though no other copy was running at the same time."""
        return bool(self.outcome and not self.outcome.ok and not self.had_company)

    @property
    def can_step(self) -> bool:
        """Whether this copy can be started or moved on."""
        return not self.has_exited and (self.run is None or self.run.can_step)


class Table(ExitStack):
    """One play of a game, with its real processes.

    Leaving its `with` block kills the copies, and deletes their folder.
    """

    def __init__(self, rules: Rules, guide: Guide, referee: Referee, *, shows_memory: bool = False) -> None:
        """Set up a fresh world, with a seat for each copy. No copy is started yet."""
        super().__init__()
        self.rules, self.guide, self.referee = rules, guide, referee
        self.world = world = self.enter_context(World(rules))
        self.seats = {copy.name: Seat(copy) for copy in rules.copies}
        self.kills, self.notes, self.trouble = rules.kills, 0, ""
        self._forked: dict[str, Run] = {}
        self._setting = Setting(world.scratch, world.home, shows_memory, Fault.TIME in rules.faults, bool(world.disk))

    @property
    def is_over(self) -> bool:
        """Whether the game has ended, because every copy has exited or the power was cut."""
        return Fault.POWER in self.world.used or all(seat.has_exited for seat in self.seats.values())

    def facts(self) -> Facts:
        """Return the facts about the present position that a goal can test."""
        runs = [seat.run for seat in self.seats.values() if seat.run]
        return Facts(
            self.referee.state(self.world.snapshot),
            {name: seat.outcome for name, seat in self.seats.items() if seat.outcome},
            self.is_over,
            tuple(run.who for run in runs if run.note),
            tuple(run.who for run in runs if run.is_hung),
            len(self.world.server.ledger) if self.world.server else 0,
            self.notes,
            len(self.world.server.log) if self.world.server else 0,
            bool(self.rules.kills) and any(seat.has_failed_alone for seat in self.seats.values()),
        )

    def standing(self) -> Standing:
        """Return the summary of the present position that a search uses."""
        won = not self.trouble and self._is_won()
        runs = [seat.run for seat in self.seats.values() if seat.run]
        locks = self.world.snapshot.locks
        shared = self.world.apart_from_locks, self.kills, self.notes
        own = [
            hash((_seat_key(seat), *(lock for lock, who in locks if who == name))) for name, seat in self.seats.items()
        ]
        return Standing(
            key=hash((shared, locks, *own)),
            shape=hash((shared, *(lock for lock, _ in locks), *(sorted(own) if self.rules.are_alike else own))),
            options=() if won or self.trouble else tuple(self._options()),
            won=won,
            is_over=self.is_over,
            trouble=self.trouble,
            in_a_line=frozenset(run.who for run in runs if run.cursor.done and run.cursor.call and not run.is_waiting),
            steps=tuple(map(_place_or_ending, self.seats.values())),
            longest_run=max((run.steps for run in runs), default=0),
            may_call_the_server=self.rules.has_server and any(map(self._may_call_the_server, self.seats.values())),
        )

    def do(self, move: Move) -> None:
        """Make a move. A step makes one call, so use `follow` for a whole line."""
        try:
            if isinstance(move, Fault):
                self._apply_fault(move)
            elif move.verb in (Verb.STEP, Verb.INTO):
                self._step(self.seats[move.who])
            else:
                self._kill(self.seats[move.who], _TEARS.get(move.verb))
        except (CannotGoOn, UsageError) as error:
            self.trouble = str(error)

    def fork_early(self) -> None:
        """Let the Python copies start up side by side, which makes a search faster. None moves until it is stepped."""
        # A kill or a fault can move the clock, and a copy that was forked before that would have the wrong time.
        if not (self.rules.kills or self.rules.faults or self.guide.scripts):
            self._forked = {name: self._new_run(seat.copy) for name, seat in self.seats.items()}

    def _new_run(self, copy: Copy) -> Run:
        """Return a new run of a copy's function or script. It is killed when the table closes."""
        job = copy.job(self.world.url)
        if isinstance(job, Script):
            run: Run = ScriptRun(copy.name, self.world, job)
        else:
            assert callable(job)
            run = PythonRun(copy.name, self.world, job, self._setting)
        self.callback(run.process.kill)
        return run

    def start(self, seat: Seat) -> Run:
        """Start a new run in this seat, and pause it before its first call."""
        run = self._forked.pop(seat.copy.name, None) or self._new_run(seat.copy)
        run.start()
        others = [other for other in self.seats.values() if other.run and not other.run.outcome and self.rules.kills]
        for other in others:
            other.had_company = True
        seat.run, seat.killed, seat.had_company = run, None, bool(others)
        return run

    def cursor_of(self, seat: Seat) -> Cursor:
        """Return the cursor of the seat's run. With no run, return the cursor at which a new one would start."""
        return seat.run.cursor if seat.run else self.guide.first.get(seat.copy.name, Cursor())

    def _is_won(self) -> bool:
        """Return whether the goal is met now. If that cannot be judged, record why and return False."""
        if not (self.rules.breaks or self.is_over):
            return False
        try:
            return self.referee.is_won(self.facts(), self.world.snapshot, self.guide)
        except CannotGoOn as error:
            self.trouble = str(error)
            return False

    def _options(self) -> list[Move]:
        """List the moves that are possible now."""
        if Fault.POWER in self.world.used:
            return []
        options: list[Move] = []
        for name, seat in self.seats.items():
            options += [CopyMove(verb, name) for verb in self._verbs(seat)]
        faults = [fault for fault in self.rules.faults if fault is Fault.POWER or not self.is_over]
        return options + [fault for fault in faults if self.world.can_suffer(fault)]

    def _verbs(self, seat: Seat) -> list[Verb]:
        """List the kinds of move that are possible now on this seat's copy."""
        cursor, verbs = self.cursor_of(seat), []
        can_interfere = len(self.seats) > 1 or self.kills or self.rules.faults
        if seat.can_step:
            verbs.append(Verb.STEP)
            if can_interfere and cursor.call and (place_of(cursor), len(cursor.done)) in self.guide.goes_on:
                verbs.append(Verb.INTO)
        if self.kills and not (seat.has_exited or seat.killed):
            verbs.append(Verb.KILL)
            if seat.can_step and (size := self._size_written(seat)) is not None:
                verbs += [verb for verb, kibibytes in _TEARS.items() if size > 1024 * kibibytes]
        return verbs

    def _may_call_the_server(self, seat: Seat) -> bool:
        """Return whether this copy's next step might send a request."""
        cursor = self.cursor_of(seat)
        calls = cursor.call, *self.guide.calls.get(place_of(cursor), ())
        return seat.can_step and (any(map(may_call_a_server, calls)) if cursor.is_bash else REQUEST in calls)

    def _size_written(self, seat: Seat) -> int | None:
        """Return how much a script's next command wrote in clean runs. One that they never ran may write anything."""
        cursor = self.cursor_of(seat)
        is_new_to_us = isinstance(seat.run, ScriptRun) and seat.run.may_write
        return self.guide.written.get((cursor.spot, cursor.call), 1 if is_new_to_us else None)

    def _step(self, seat: Seat) -> None:
        """Let the seat's copy make one call, or exit if it has done everything. Start it first if it has no run."""
        is_exiting = bool(seat.run and seat.run.outcome)
        run = seat.run or self.start(seat)
        if not run.outcome:
            before, size = self.world.snapshot, self._size_written(seat)
            run.step()
            if run.note:
                self.notes += 1
            if self.kills and size == 0 and largest_write(before, self.world.snapshot):
                self.world.doubt(f"The game could not kill {run.who} in the middle of a write, before {run.place}")
        if (outcome := run.outcome) and outcome.ending in ("stuck", "stopped"):
            raise CannotGoOn(f"{run.who} {outcome}")
        if run.steps >= MAX_STEPS and not outcome:
            raise CannotGoOn(f"{run.who} was still going after {MAX_STEPS:,} steps\n  at {run.place}")
        seat.has_exited = bool(outcome and (is_exiting or not (outcome.ok and self.kills)))

    def _kill(self, seat: Seat, tear_at: int | None = None) -> None:
        """Kill the seat's run. With `tear_at`, first run its next command with files limited to that many KiB."""
        if tear_at is not None:
            run = seat.run or self.start(seat)
            assert isinstance(run, ScriptRun)
            calls = len(run.process.calls)
            run.tear(tear_at)
            self.world.commands += map(tuple, run.process.calls[calls:])
        if seat.run:
            seat.run.process.kill()
        seat.killed, seat.run = self.cursor_of(seat), None
        seat.deaths += 1
        self.kills -= 1
        self.world.skipped += A_MINUTE
        self.world.look()

    def _apply_fault(self, fault: Fault) -> None:
        """Apply a fault. A power cut also kills every copy, and decides what the disk has kept."""
        self.world.apply_fault(fault)
        if fault is not Fault.POWER:
            return
        possible = self.world.after_a_power_cut
        for seat in self.seats.values():
            if not seat.has_exited:
                self.kills += 1
                self._kill(seat)
        for content in possible:  # Assume the worst: the disk keeps the first version that meets the goal, if one does.
            self.world.keep_after_the_cut(content)
            if self._is_won():
                break


def largest_write(before: Snapshot, after: Snapshot) -> int:
    """Return the size of the largest file whose content has changed. A rename changes none."""
    old = {file.number: file.content for file in before.names.values()}
    return max((len(file.content) for file in after.names.values() if old.get(file.number) != file.content), default=0)


def _seat_key(seat: Seat) -> object:
    """Return everything about a seat that can affect the rest of the game, for the key of a position."""
    if not (run := seat.run):
        return seat.deaths
    if outcome := run.outcome:
        return seat.deaths, seat.has_exited, repr(outcome), outcome.ok or seat.had_company
    return seat.deaths, run.knowledge, seat.had_company, run.is_waiting, run.can_step


def _place_or_ending(seat: Seat) -> object:
    """Return where a seat's run is paused, or how it ended. Two replays are compared by this."""
    if not (run := seat.run):
        return None
    if outcome := run.outcome:
        return outcome.ending, outcome.error_types[:1]
    return run.cursor.spot, run.cursor.call, run.is_waiting
