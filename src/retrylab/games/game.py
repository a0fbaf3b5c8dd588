"""A game as its player sees it, with or without a browser."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from retrylab.errors import UsageError
from retrylab.games.replays import Moves, Replays
from retrylab.games.rules import Rules
from retrylab.games.scenes.copies import Data
from retrylab.games.scenes.positions import Position
from retrylab.games.scenes.transcript import transcript
from retrylab.games.search import LIMIT, Finding
from retrylab.games.shown import Shown
from retrylab.sandbox.outcome import without_random_places
from retrylab.text import printable


@dataclass(frozen=True)
class Briefing:
    """The text that is shown with a game: its goal, title, story and hints."""

    goal: str
    title: str = ""
    story: str = ""
    """What the player needs to know about the code."""
    hints: tuple[str, ...] = ()
    par: int | None = None
    what_happened: str = ""
    shows_state: bool = True
    """Whether the screen shows what `inspect` returns."""


class Game(Shown):
    """A game with real processes, which move only when you say so. A notebook shows it with buttons."""

    def __init__(self, make_rules: Callable[[], Rules], briefing: Briefing) -> None:
        self.briefing = briefing
        self._lock = threading.RLock()
        self._replays = Replays(make_rules)
        self._moves: Moves = ()
        self._finding: Finding | None = None

    @property
    def moves(self) -> list[str]:
        """The moves that have been made."""
        return list(self._moves)

    @property
    def options(self) -> list[str]:
        """The moves that are possible now."""
        return list(self._position.options)

    @property
    def state(self) -> Any:
        """What `inspect` returns now."""
        return self._position.state

    @property
    def won(self) -> bool:
        """Whether the goal is met."""
        return self._position.won

    @property
    def message(self) -> str:
        """What is wrong with the code or the game, if anything: for example, that a copy never ends."""
        return self._position.message

    def move(self, move: str) -> None:
        """Make one of the `options`."""
        with self._lock:
            if move not in (options := self.options):
                possible = f"The possible moves are {options}." if options else "No move is possible: undo one first."
                raise UsageError(" ".join(filter(None, [f"{move!r} is not a move now.", possible, self.message])))
            self._go_to((*self._moves, move))

    def undo(self) -> None:
        """Take back the last move, if there is one."""
        with self._lock:
            self._go_to(self._moves[:-1])

    def restart(self) -> None:
        """Take back every move."""
        with self._lock:
            self._go_to(())

    def solve(self, *, limit: float = LIMIT) -> list[str] | None:
        """Return a shortest list of moves that wins from the start, or None if every order was tried and none wins.

        Raises `UsageError` if it cannot try them all, within `limit` seconds of computing or for another reason.
        """
        if not (isinstance(limit, int | float) and 0 < limit < math.inf):
            raise UsageError(f"limit must be a number of seconds above 0, not {limit!r}.")
        if (finding := self.search(limit)).doubt:
            raise UsageError(f"The search cannot say whether some moves break this. {finding.doubt}")
        return None if finding.moves is None else list(finding.moves)

    def search(self, limit: float = LIMIT, on_progress: Callable[[int], object] = lambda count: None) -> Finding:
        """Search for a shortest win, and return the finding. Unlike `solve`, it raises no error if it is in doubt."""
        with self._lock:
            if not self._finding or self._finding.doubt:
                found = self._replays.search(limit, on_progress)
                self._finding = Finding(found.moves, printable(without_random_places(found.doubt)), found.positions)
                self._changed()
            return self._finding

    def view(self) -> Data:
        """Return the briefing, the moves, the present scene and any search result, as plain data for the browser."""
        with self._lock:
            search = None
            if found := self._finding:
                search = {"moves": found.moves, "doubt": found.doubt, "positions": found.positions}
            return {
                "briefing": vars(self.briefing),
                "moves": self.moves,
                "scene": self._position.scene,
                "search": search,
            }

    @property
    def _position(self) -> Position:
        """The position that the moves so far lead to."""
        with self._lock:
            return self._replays.position(self._moves)

    def _go_to(self, moves: Moves) -> None:
        """Make the position after these moves the present one."""
        self._replays.position(moves)
        self._moves = moves
        self._changed()

    def _changed(self) -> None:
        """Update the screen after a move or a search. A subclass can also save progress here."""
        self._refresh()

    def _change_rules(self, make_rules: Callable[[], Rules]) -> None:
        """Start the game again with other rules."""
        with self._lock:
            self._replays.stop()
            self._replays, self._finding = Replays(make_rules), None
            self._go_to(())

    def act(self, action: Data, on_progress: Callable[[int], object]) -> None:
        """Do what a screen asks for.

        A move that is not possible is ignored, since a quick second click may arrive too late.
        """
        with self._lock:
            match action:
                case {"do": "move", "move": str(move)} if move in self.options:
                    self.move(move)
                case {"do": "undo"}:
                    self.undo()
                case {"do": "restart"}:
                    self.restart()
                case {"do": "search"}:
                    self.search(on_progress=on_progress)
                case {"do": "show"} if self._finding and self._finding.moves is not None:
                    self._go_to(self._finding.moves)

    def prepare_for_a_click(self) -> None:
        """Start to work out the positions that are one move away, so that the next click is quick."""
        self._replays.look_ahead(self._moves)

    def __repr__(self) -> str:
        """Return the present position as plain text."""
        return transcript(self.view())
