"""The puzzles that are won by choosing settings, and not by stepping code."""

from retrylab.puzzles.dials import backoff, crowds, replies
from retrylab.puzzles.dials.dial_puzzle import DialPuzzle

DIAL_PUZZLES: dict[str, DialPuzzle] = {
    each.id: each for module in (backoff, crowds, replies) for each in module.PUZZLES
}
