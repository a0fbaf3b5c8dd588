"""Gets positions from a sandbox. A position is only its list of moves, so no copy waits long for a learner."""

import importlib
import math
import pickle
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import cast

import cloudpickle

from retrylab.errors import UsageError
from retrylab.games.inside.clock import replace_time_functions
from retrylab.games.rules import Rules
from retrylab.games.scenes.positions import Position, Replay, halted
from retrylab.games.search import Finding, search
from retrylab.games.table.guide import Guide
from retrylab.games.table.referee import CannotGoOn, Referee
from retrylab.games.table.rehearsal import DIFFERENT_STEPS, rehearse
from retrylab.games.table.table import Table
from retrylab.sandbox import child, pickling
from retrylab.sandbox.interpreter import run_sandboxed

Moves = tuple[str, ...]
LINGER = 2.0
"""For how many seconds the sandbox waits for another click, once it has replayed the moves that could come next."""
_SANDBOX_LIMIT = 3600.0  # Each run in it has a limit of its own.
_FURTHER = 4
_QUICK_CLICK = 0.3  # Seconds for which the copies stay as they are after a move, in case another move follows.


@dataclass(frozen=True)
class _Request:
    """Asks the sandbox for the position after these moves."""

    moves: Moves
    further: int = 0
    """How many more times to repeat the last move. That costs far less than new replays would."""


class _Abandoned(BaseException):
    """Raised in the serving thread to end the sandbox, after `Replays.stop`."""

    pass


class Replays:
    """The positions of one game. Each is replayed once, and then remembered."""

    def __init__(self, make_rules: Callable[[], Rules]) -> None:
        self._packed = pickling.pack(make_rules)  # Now, so that later changes in the notebook do not reach this game.
        self._guide = b""
        self._known: dict[Moves, Position] = {}
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._is_serving = self._is_abandoned = False
        self._needed: _Request | None = None
        self._look_ahead_from: Moves | None = None
        """The moves of the position whose neighbours are replayed in the background, if there is one."""
        self._look_ahead_at = 0.0
        self._live: Moves | None = None
        """The moves that the sandbox's copies have made, if that is known."""

    def position(self, moves: Moves) -> Position:
        """Return the position after these moves. Unless `look_ahead` has been called, no process is left."""
        if moves not in self._known:
            try:
                with self._changed:
                    while moves not in self._known:
                        if self._look_ahead_from is not None:
                            self._look_ahead_from, self._look_ahead_at = (
                                moves,
                                math.inf,
                            )  # Until `look_ahead` is called.
                        self._needed = _Request(moves, _FURTHER if self._look_ahead_from is None else 0)
                        self._wake()
                        self._changed.wait()
            except BaseException:
                self.stop()
                raise
            if self._look_ahead_from is None and self._thread:
                self._thread.join()
        return self._known[moves]

    def look_ahead(self, moves: Moves) -> None:
        """Replay in the background each move that could come next, so that a click is answered at once."""
        with self._changed:
            self._look_ahead_from, self._look_ahead_at = moves, time.monotonic() + _QUICK_CLICK
            if self._is_serving or self._unknown_neighbour():
                self._wake()

    def stop(self) -> None:
        """End the sandbox now, with all its processes."""
        with self._changed:
            self._is_abandoned, self._look_ahead_from, self._needed = True, None, None
            self._changed.notify_all()
        if self._thread:
            self._thread.join()
        self._is_abandoned = False

    def search(self, limit: float, on_progress: Callable[[int], object]) -> Finding:
        """Search for a shortest win, in a new sandbox."""

        def report(count: int | None) -> None:
            if count:
                on_progress(count)

        self.stop()
        job = partial(_search, self._packed, self._guide, limit)
        outcome = run_sandboxed(job, _SANDBOX_LIMIT, report)
        return cast(Finding, outcome.value) if outcome.ok else Finding(doubt=f"The game {outcome}")

    def _wake(self) -> None:
        """Tell the serving thread that there is work, and start that thread if it is not running."""
        if not self._is_serving:
            self._is_serving = True
            self._thread = threading.Thread(target=self._serve, args=(self._thread,), daemon=True)
            self._thread.start()
        self._changed.notify_all()

    def _serve(self, earlier: threading.Thread | None) -> None:
        """Run a sandbox until it has no more requests. If it fails, the needed position shows why."""
        if earlier:
            earlier.join()
        try:
            outcome = run_sandboxed(partial(_answer_requests, self._packed, self._guide), _SANDBOX_LIMIT, self._hear)
            if outcome.ok:
                return
            trouble = f"The game {outcome}"
        except _Abandoned:
            trouble = ""
        except Exception as error:
            trouble = f"The game could not be run: {error}"
        with self._changed:
            if trouble and self._needed:
                self._known[self._needed.moves] = halted(trouble, self._known.get(self._needed.moves[:-1]))
            self._is_serving, self._needed, self._look_ahead_from = False, None, None
            self._changed.notify_all()

    def _hear(self, news: bytes | None) -> _Request | None:
        """Take what the sandbox has found, and tell it what to replay next. None tells it to end."""
        if self._is_abandoned:
            raise _Abandoned
        if news is None:
            return None
        self._guide, found = pickle.loads(news)
        with self._changed:
            for moves, position in found.items():
                self._accept(moves, position)
            self._changed.notify_all()
            give_up = time.monotonic() + (0 if self._look_ahead_from is None else LINGER)
            while not (request := self._next_request()) and not self._is_abandoned:
                if (left := give_up - time.monotonic()) <= 0:
                    break
                self._changed.wait(min(left, _QUICK_CLICK / 4))
            if not request:
                self._is_serving, self._look_ahead_from = False, None
            self._live = request.moves if request and not request.further else None
            return request

    def _accept(self, moves: Moves, position: Position) -> None:
        """Remember a position. If its replay took other steps than before, remember a halted position instead."""
        last = self._known.get(moves[:-1]) if moves else None
        if last and position.steps and position.steps[:-1] != last.steps:
            position = halted(DIFFERENT_STEPS, last)
        elif last and not position.scene["copies"]:
            position = halted(position.message, last)
        self._known.setdefault(moves, position)

    def _next_request(self) -> _Request | None:
        """Return what to replay next, if anything. A position that a caller waits for comes first."""
        if self._needed and self._needed.moves not in self._known:
            return self._needed
        self._needed = None
        if time.monotonic() >= self._look_ahead_at:
            return self._unknown_neighbour()
        is_behind = (
            self._look_ahead_from is not None and self._live != self._look_ahead_from and self._unknown_neighbour()
        )
        return _Request(self._look_ahead_from or ()) if is_behind else None

    def _unknown_neighbour(self) -> _Request | None:
        """Return a request for a position that is one move away and is not known yet, if there is one."""
        if self._look_ahead_from is None or self._look_ahead_from not in self._known:
            return None
        following = ((*self._look_ahead_from, option) for option in self._known[self._look_ahead_from].options)
        return next((_Request(moves, 1) for moves in following if moves not in self._known), None)


def prepare(packed: bytes, packed_guide: bytes = b"") -> tuple[Rules, Guide, Referee]:
    """Unpack a game in its sandbox. Without a guide, make the clean runs that give one."""
    replace_time_functions()
    rules = cast(Rules, pickling.unpack(packed)())
    referee = Referee(rules)
    if not packed_guide:
        return rules, rehearse(rules, referee), referee
    guide: Guide = pickle.loads(packed_guide)
    guide.register_scripts()
    for name in guide.modules:
        with suppress(Exception):
            importlib.import_module(name)
    return rules, guide, referee


def _answer_requests(packed: bytes, packed_guide: bytes) -> None:
    """Replay each request from the parent, until it sends no more. This runs in the sandbox."""
    replay: Callable[[_Request], dict[Moves, Position]]
    with ExitStack() as tables:
        try:
            rules, guide, referee = prepare(packed, packed_guide)
            packed_guide, replay = cloudpickle.dumps(guide), _Replayer(rules, guide, referee, tables).replay
        except (CannotGoOn, UsageError) as error:
            replay = partial(_refuse, str(error))
        found: dict[Moves, Position] = {}
        while request := child.ask(cloudpickle.dumps((packed_guide, found))):
            found = replay(request)


def _refuse(reason: str, request: _Request) -> dict[Moves, Position]:
    """Answer a request with a halted position, which gives the reason."""
    return {request.moves: halted(reason)}


class _Replayer:
    """Replays requests in the sandbox.

    It keeps its last table, so a request that only adds moves needs no new replay.
    """

    def __init__(self, rules: Rules, guide: Guide, referee: Referee, tables: ExitStack) -> None:
        self._new_table = partial(Table, rules, guide, referee, shows_memory=True)
        self._is_stuck, self._tables = guide.is_stuck, tables
        self._last: Replay | None = None

    def replay(self, request: _Request) -> dict[Moves, Position]:
        """Return the position that was asked for and any `further` ones, each under its list of moves."""
        replay, moves = self._last, request.moves
        if not replay or list(moves[: len(replay.moves)]) != replay.moves:
            self._tables.close()
            self._last = replay = Replay(self._tables.enter_context(self._new_table()))
        if not all(map(replay.make, moves[len(replay.moves) :])):
            return _refuse(DIFFERENT_STEPS, request)
        found = {moves: replay.position()}
        for _ in range(0 if self._is_stuck else request.further):
            if not (moves and replay.make(moves[-1])):
                break
            found[moves := (*moves, moves[-1])] = replay.position()
        return found


def _search(packed: bytes, packed_guide: bytes, limit: float) -> Finding:
    """Search a packed game, and send the parent a count of the positions as it grows. This runs in the sandbox."""
    told = time.monotonic()

    def tell(count: int) -> None:
        nonlocal told
        if time.monotonic() - told > 0.25:
            told = time.monotonic()
            child.parent.send(child.News(count))

    try:
        return search(*prepare(packed, packed_guide), limit, tell)
    except (CannotGoOn, UsageError) as error:
        return Finding(doubt=str(error))
