"""The course's puzzles, with a module for each subject."""

from retrylab.errors import UsageError, unknown
from retrylab.puzzles import capstone, idempotency, locks, machines, markers, real_files, requests
from retrylab.puzzles.puzzle import Puzzle

_MODULES = idempotency, locks, markers, requests, capstone, real_files, machines
BY_ID: dict[str, Puzzle] = {each.id: each for module in _MODULES for each in module.PUZZLES}


def find(puzzle_id: str) -> Puzzle:
    if not isinstance(puzzle_id, str):
        raise UsageError(f'Give the name of the puzzle in quotes, as in puzzle("half_config"), not {puzzle_id!r}.')
    if puzzle_id not in BY_ID:
        raise unknown("puzzle", puzzle_id, BY_ID)
    return BY_ID[puzzle_id]
