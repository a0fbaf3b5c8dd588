"""The parts of the sandbox that lessons import from `retrylab.faults`."""

from retrylab.sandbox.interpreter import in_new_process
from retrylab.sandbox.outcome import Outcome
from retrylab.sandbox.scratch import fresh_folder

__all__ = ["Outcome", "fresh_folder", "in_new_process"]
