"""Each piece of advice, with the lesson that teaches it and the cheat sheet's code for it."""

from typing import NamedTuple


class Advice(NamedTuple):
    text: str
    notebook: str
    pattern: str
    """The heading of a section of the cheat sheet."""

    @property
    def lesson(self) -> str:
        """The lesson that teaches this advice, in words, such as "lesson 03"."""
        return f"lesson {self.notebook.removeprefix('notebooks/').partition('_')[0]}"

    def __str__(self) -> str:
        """Return the advice, and the lesson that teaches it."""
        return f"{self.text}\n  See {self.lesson} of the course: {self.notebook}"


_IDEMPOTENCY, _LOCKS = "notebooks/01_idempotency.ipynb", "notebooks/02_lockfiles.ipynb"
_MARKERS, _FILES = "notebooks/03_state_markers.ipynb", "notebooks/11_real_files.ipynb"
_WHOLE, _ALONE, _SKIP = "Write a file whole", "Run one at a time", "Skip what is done"

LOOK_FIRST = Advice(
    "Test whether each change has been made already, and skip it if so.", _IDEMPOTENCY, "Add a line once"
)
MAKE_ONCE = Advice(
    "Make the value only if there is none yet. If it is meant to change, say so with --random.", _IDEMPOTENCY, _SKIP
)
WRITE_ASIDE = Advice("Write to a temporary name, and rename the file once it is whole.", _IDEMPOTENCY, _WHOLE)
NOT_IN_PLACE = Advice(
    "Do not rewrite a file in place. Write the new content to a temporary name, and rename it over the old.",
    _IDEMPOTENCY,
    _WHOLE,
)
ONE_LOCK = Advice(
    "Take a lock, such as flock, before the job looks at any file. Hold it to the end, and never delete its file.",
    _LOCKS,
    _ALONE,
)
DYING_LOCK = Advice(
    "If this file is a lock, use flock instead, which ends with its holder. "
    "If it is only a temporary file, remove it when the job starts.",
    _LOCKS,
    _ALONE,
)
EACH_STEP = Advice(
    "Do not skip the rest because one step is done. Let each step test its own result, or make it safe to repeat.",
    _MARKERS,
    _SKIP,
)
LAST_STEP = Advice(
    "Change the order of the steps. The step that marks the work as done must come last.",
    _MARKERS,
    _SKIP,
)
FINISH_IT = Advice("Let the rerun expect what a dead run leaves here, and finish the work from it.", _MARKERS, _SKIP)
ONE_WRITE = Advice(
    "Do the step and record it in one write, or make it harmless to repeat.", _MARKERS, "Share work through a database"
)
MODE_FIRST = Advice("Set the mode and the owner before the rename.", _FILES, _WHOLE)
CHECK_WRITES = Advice("Check every write, and stop before the rename if one fails.", _FILES, _WHOLE)
_RETRIES = "notebooks/07_what_to_retry.ipynb"
SAME_KEY = Advice(
    "Send an Idempotency-Key that is the same in every attempt and in every run. The server must support it.",
    _RETRIES,
    "Retry a write",
)
CHECK_REPLIES = Advice(
    "Accept only a whole reply with a 2xx status. Otherwise stop before the next step.", _RETRIES, "Make one request"
)
TIME_LIMIT = Advice(
    "Give the request a time limit, such as curl's --max-time.", "notebooks/06_timeouts.ipynb", "Make one request"
)
GIVE_UP = Advice(
    "Limit the attempts, or the time that they may take.", "notebooks/04_backoff.ipynb", "Retry with backoff and jitter"
)
CHECK_STATUS = Advice("Test the status of every command. In Bash, start with set -euo pipefail.", _IDEMPOTENCY, "Start")
ONE_STEP = Advice(
    "Make the change in one step. Prepare it under another name, and rename that into place.", _IDEMPOTENCY, _WHOLE
)
SYNC_FIRST = Advice(
    "Sync a file before it is renamed or marked as done.", "notebooks/11b_power_cuts.ipynb", "Outlast a power cut"
)
