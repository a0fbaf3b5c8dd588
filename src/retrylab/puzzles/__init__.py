"""The course's puzzles on code, with a module for each subject. Those with settings are in `dials/`."""

from retrylab.puzzles import capstone, idempotency, locks, machines, markers, real_files, requests, scripts
from retrylab.puzzles.puzzle import Puzzle

SUBJECTS = idempotency, locks, markers, requests, capstone, real_files, scripts, machines
BY_ID: dict[str, Puzzle] = {each.id: each for module in SUBJECTS for each in module.PUZZLES}
