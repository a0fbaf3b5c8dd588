"""What a search needs to know about a position, and how a step over a whole line is made of single calls."""

from collections.abc import Callable
from dataclasses import dataclass

from retrylab.games.rules import CopyMove, Move, Verb


@dataclass(frozen=True)
class Standing:
    """The summary of a position that a search uses."""

    key: int
    """A hash of the position. Two positions with the same key have the same future."""
    shape: int
    """Like `key`, but it stays the same if two copies swap their names."""
    options: tuple[Move, ...]
    won: bool
    is_over: bool
    trouble: str
    """Why the game cannot go on."""
    in_a_line: frozenset[str]
    """The copies that have made some of a line's calls, and can make the next."""
    steps: object
    """Where each copy is. A replay must find the same."""
    longest_run: int
    may_call_the_server: bool
    """Whether some copy's next step could be a request."""


def follow(move: Move, standing: Standing, do: Callable[[Move], Standing]) -> Standing:
    """Make a move with `do`, which makes one call at a time. A step goes on to the end of its line."""
    if not (isinstance(move, CopyMove) and move.verb is Verb.STEP):
        return do(move)
    into = CopyMove(Verb.INTO, move.who)
    goes_on = into in standing.options
    while True:
        before, standing = standing, do(into)
        if not (goes_on and standing is not before and move.who in standing.in_a_line and move in standing.options):
            return standing
