"""The course's puzzles on code, with a module for each subject. Those with settings are in `dials/`."""

from retrylab.puzzles import capstone, idempotency, locks, machines, markers, real_files, requests, scripts
from retrylab.puzzles.puzzle import Puzzle

_MODULES = idempotency, locks, markers, requests, capstone, real_files, scripts, machines
BY_ID: dict[str, Puzzle] = {each.id: each for module in _MODULES for each in module.PUZZLES}
