"""A learner's own copy of the course, and their progress through it. The formats are in docs/workspace.md."""

from retrylab.workspace.copy import HAND_IN, Update, Workspace
from retrylab.workspace.originals import FIRST_LESSON

__all__ = ["FIRST_LESSON", "HAND_IN", "Update", "Workspace"]
