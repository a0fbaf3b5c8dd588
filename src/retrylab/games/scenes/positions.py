"""A whole position as plain data, after a list of moves has been replayed."""

import re
import reprlib
from dataclasses import dataclass, field
from typing import Any

from retrylab.games.folder import Snapshot
from retrylab.games.inside.clock import START
from retrylab.games.rules import CopyMove, Fault, Move, Verb
from retrylab.games.scenes.copies import Actor, Data, Mood, card, ending, sentence, what_it_did
from retrylab.games.scenes.things import ServerView, changes_in, folder_panel, server_panel, text_of
from retrylab.games.table.guide import place_of
from retrylab.games.table.referee import CannotGoOn
from retrylab.games.table.standing import Standing, follow
from retrylab.games.table.table import Seat, Table
from retrylab.sandbox.outcome import without_random_places
from retrylab.text import clipped, counted, printable

_FAULTS = {
    Fault.LOST_REPLY: ("Lose the next reply", "The server will do the work of its next request, and lose the reply."),
    Fault.HANG: ("Hang the server", "The server will never answer its next request."),
    Fault.TIME: ("Let a minute pass", "A minute has passed, while every copy stood still."),
    Fault.FULL_DISK: ("Fill the disk", "The disk is full: no file can grow."),
    Fault.POWER: ("Cut the power", "The power has failed."),
}
_LOWEST_PID = 100  # A smaller number in a name is more likely to be something else.
_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 100


@dataclass(frozen=True)
class Position:
    """The state of a game after some moves: the scene to draw, the possible moves, and whether it is won."""

    scene: Data
    options: tuple[str, ...] = ()
    won: bool = False
    state: Any = None
    steps: tuple[object, ...] = ()
    """Where the copies were after each move. Every replay of these moves must find the same."""
    message: str = ""


def halted(message: str, last: Position | None = None) -> Position:
    """Return a position from which the game cannot go on. It shows the `last` one that was reached."""
    nothing: Data = {"copies": [], "panels": [], "faults": [], "events": [], "changes": [], "state": "", "kills": None}
    scene = last.scene if last else nothing
    message = printable(without_random_places(message))
    scene = scene | {"options": [], "message": message, "won": False, "is_over": True}
    return Position(scene, state=last.state if last else None, message=message)


def _describe_limits(table: Table) -> str:
    """Say what a search of this game covers."""
    rules = table.rules
    copies = "one copy" if len(rules.copies) == 1 else f"{len(rules.copies)} copies"
    kills = f"up to {counted(rules.kills, 'kill')}" if rules.kills else "no kill"
    faults = [f'"{_FAULTS[fault][0]}"' for fault in rules.faults]
    parts = [copies, kills, *faults]
    return f"{', '.join(parts[:-1])} and {parts[-1]}"


def shown(state: object) -> str:
    """Return a short, printable `repr` of a state."""
    return clipped(printable(without_random_places(_brief.repr(state))), 200)


@dataclass
class Replay:
    """A table, with the moves that have been made on it and a description of each."""

    table: Table
    moves: list[str] = field(default_factory=list)
    events: list[str] = field(default_factory=list)
    steps: list[object] = field(default_factory=list)

    def __post_init__(self) -> None:
        """Record the first position, so that the first move can be compared with it."""
        self.standing: Standing = self.table.standing()
        self._pids: dict[int, tuple[Seat, int]] = {}
        self._before = self._world()

    def make(self, name: str) -> bool:
        """Make a move. Return False if it is not possible here."""
        if not (move := next((each for each in self.standing.options if str(each) == name), None)):
            return False
        self._before, calls = self._world(), list[str]()

        def do(single: Move) -> Standing:
            seat = self.table.seats[single.who] if isinstance(single, CopyMove) else None
            known = len(self.table.cursor_of(seat).done) if seat else 0
            self.table.do(single)
            if seat and seat.run:
                self._pids[seat.run.process.pid] = seat, seat.deaths
                calls.extend(seat.run.last_step.done[known:])
            return self.table.standing()

        was_exiting = isinstance(move, CopyMove) and bool((run := self.table.seats[move.who].run) and run.outcome)
        self.standing = follow(move, self.standing, do)
        self.events.append(self._describe_move(move, calls, was_exiting=was_exiting))
        self.steps.append(self.standing.steps)
        self.moves.append(name)
        return True

    def position(self) -> Position:
        """Return the table's present position: the scene to draw, the possible moves, and whether the game is won."""
        table, standing = self.table, self.standing
        try:
            state, trouble = table.referee.state(table.world.snapshot), standing.trouble
        except CannotGoOn as error:
            state, trouble = None, str(error)
        options = () if trouble else tuple(map(str, standing.options))
        panels, message = self._panels(), printable(without_random_places(trouble or self._message()))
        scene = {
            "copies": [self._card(seat) for seat in table.seats.values()],
            "panels": panels,
            "faults": [{"move": str(fault), "label": _FAULTS[fault][0]} for fault in table.rules.faults],
            "kills": table.kills if table.rules.kills else None,
            "allows": _describe_limits(table),
            "options": list(options),
            "events": list(self.events),
            "changes": changes_in(panels),
            "state": shown(state),
            "clean_state": shown(table.guide.endings[-1]) if table.guide.endings else "",
            "won": standing.won,
            "is_over": not options,
            "message": message,
        }
        return Position(scene, options, standing.won, state, tuple(self.steps), message)

    def _world(self) -> tuple[Snapshot, ServerView]:
        """Return the folder and the server as they are now, with stable labels in place of PIDs."""
        world = self.table.world
        server = ServerView.of(world.server) if world.server else ServerView()
        names = {self._with_stable_pids(name): file for name, file in world.snapshot.names.items()}
        deleted = {
            number: (self._with_stable_pids(name), file) for number, (name, file) in world.snapshot.deleted.items()
        }
        ledger = tuple((what, self._with_stable_pids(key)) for what, key in server.ledger)
        return Snapshot(names, deleted), ServerView(server.requests, ledger)

    def _with_stable_pids(self, name: str) -> str:
        """Replace each copy's PID in a name with a label such as `pid1`.

        Each replay has new processes, so a name with a real PID in it would keep changing.
        """
        numbers = {str(pid): f"pid{index}" for index, pid in enumerate(self._pids, 1) if pid >= _LOWEST_PID}
        return re.sub(r"\d+", lambda found: numbers.get(found[0], found[0]), name)

    def _message(self) -> str:
        """Return the warning to show with this position, or "" if there is none."""
        table = self.table
        if not (self.standing.won or table.is_over or any(seat.can_step for seat in table.seats.values())):
            return "No copy can go on: each one that has not finished is waiting for ever."
        return table.guide.warning

    def _describe_move(self, move: Move, calls: list[str], *, was_exiting: bool) -> str:
        """Tell the player, in a sentence or two, what the latest move did."""
        if isinstance(move, Fault):
            return _FAULTS[move][1]
        seat, who = self.table.seats[move.who], move.who
        if not (run := seat.run):
            how = "" if move.verb is Verb.KILL else " in the middle of a command"
            return f"{who} was killed{how}."
        if run.is_waiting:
            return f"{who} has to wait for a lock."
        did = "" if was_exiting else what_it_did(who, run.last_step, run.cursor.results, calls)
        if seat.outcome:
            return f"{did} {who} {'finished' if seat.outcome.ok else printable(seat.outcome.summary)}.".strip()
        return f"{did} {who} {printable(str(run.point))}." if run.note or run.is_hung else did

    def _card(self, seat: Seat) -> Data:
        """Return the card that shows this seat's copy, with the names of its moves."""
        guide, name, cursor = self.table.guide, seat.copy.name, self.table.cursor_of(seat)
        is_paused = not (seat.run and seat.run.outcome) and Fault.POWER not in self.table.world.used
        title = seat.copy.title + (f", run {seat.deaths + 1}" if seat.deaths and seat.run else "")
        actor = Actor(
            name, title, *self._status(seat), cursor, is_paused, seat.killed, guide.calls.get(place_of(cursor), ())
        )
        others = [name] if name in guide.ran and not self.table.rules.are_alike else list(guide.ran)
        ran = [spot for other in others for spot in guide.ran[other]]
        data = card(actor, ran, [spot for other in others for spot in guide.paused_at.get(other, ())])
        return data | {"moves": {verb.name.lower(): str(CopyMove(verb, name)) for verb in Verb}}

    def _status(self, seat: Seat) -> tuple[Mood, str]:
        """Return how to style a copy's card, and the words that say what the copy is doing."""
        if not (run := seat.run):
            if Fault.POWER in self.table.world.used:
                return "killed", "Stopped by the power cut"
            return ("killed", "Killed. Its next step starts it again") if seat.killed else ("ready", "Not started")
        if run.outcome:
            return ending(run.outcome) if seat.has_exited else ("running", "Has done everything, and is about to exit")
        if run.is_hung:
            return "waiting", "Waiting for ever for a reply"
        if run.is_waiting:
            return "waiting", "Can try the lock again" if run.can_step else "Waiting for a lock"
        return ("inside", sentence(run.note)) if run.note else ("running", "Paused")

    def _panels(self) -> list[Data]:
        """Return the panel for the folder, and those for the server, the clock and the disk if the game has them."""
        table, world = self.table, self.table.world
        (snapshot, server), (old_snapshot, old_server) = self._world(), self._before
        runs = [seat.run for seat in table.seats.values() if seat.run and not seat.run.outcome]
        alive = {run.process.pid for run in runs}
        pids = {
            pid: f"{seat.copy.name}, which {'is running' if pid in alive else 'has ended'}"
            if deaths == seat.deaths
            else f"a run of {seat.copy.name} that was killed"
            for pid, (seat, deaths) in self._pids.items()
        }
        panels = [folder_panel(snapshot, old_snapshot, {run.who: run.cursor.memory for run in runs}, pids)]
        if Fault.FULL_DISK in world.used:
            panels[0]["warning"] = _FAULTS[Fault.FULL_DISK][1]
        if world.server:
            panels.append(
                server_panel(server, old_server, _FAULTS[world.waiting_fault][1] if world.waiting_fault else "")
            )
        if Fault.TIME in table.rules.faults:
            item = {"name": "time.time()", "badges": [], "text": f"{START + world.skipped:g}"}
            panels.append({"title": "The clock", "items": [item]})
        if world.disk and Fault.POWER not in world.used:
            versions = enumerate(world.after_a_power_cut)
            items = [{"name": "or" if index else "this", "badges": [], **text_of(each)} for index, each in versions]
            panels.append({"title": f"After a power cut now, {table.rules.power_file} could hold", "items": items})
        return panels
