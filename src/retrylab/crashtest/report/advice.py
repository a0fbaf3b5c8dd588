"""Each piece of advice, with the part of a lesson that teaches it."""

from typing import NamedTuple


class Advice(NamedTuple):
    text: str
    notebook: str
    cell: str
    """The id of the cell that opens the section."""

    @property
    def lesson(self) -> str:
        return f"lesson {self.notebook.removeprefix('notebooks/')[:2]}"

    def __str__(self) -> str:
        return f"{self.text}\n  See {self.lesson} of the course: {self.notebook}"


_IDEMPOTENCY, _LOCKS = "notebooks/01_idempotency.ipynb", "notebooks/02_lockfiles.ipynb"
_MARKERS, _FILES = "notebooks/03_state_markers.ipynb", "notebooks/11_real_files.ipynb"

LOOK_FIRST = Advice("Look at what is there, and change only what is missing.", _IDEMPOTENCY, "text-09")
MAKE_ONCE = Advice(
    "Make the value only if there is none yet. If it is meant to change, say so with --random.", _IDEMPOTENCY, "text-09"
)
WRITE_ASIDE = Advice("Write to a temporary name, and rename the file once it is whole.", _IDEMPOTENCY, "write-aside")
NOT_IN_PLACE = Advice(
    "Do not rewrite a file in place. Write the new content to a temporary name, and rename it over the old.",
    _IDEMPOTENCY,
    "write-aside",
)
ONE_LOCK = Advice(
    "Take a lock, such as flock, before the job looks at any file, and hold it until the job ends.", _LOCKS, "text-22"
)
DYING_LOCK = Advice(
    "If it is a lock, use one that ends with its holder, such as flock. If not, remove it when the job starts.",
    _LOCKS,
    "text-22",
)
EACH_STEP = Advice(
    "Do not skip the rest because one step is done. Let each step test its own result, or make it safe to repeat.",
    _MARKERS,
    "write-it-down",
)
LAST_STEP = Advice(
    "Change the order of the steps. The one that tells a rerun that no work is left must come last.",
    _MARKERS,
    "text-12",
)
FINISH_IT = Advice(
    "Let the rerun expect what a dead run leaves here, and finish the work from it.", _MARKERS, "text-12"
)
ONE_WRITE = Advice("Do the step and record it in one write, or make it harmless to repeat.", _MARKERS, "text-20")
MODE_FIRST = Advice("Set the mode and the owner before the rename.", _FILES, "predict-two-writers")
CHECK_WRITES = Advice("Check every write, and stop before the rename if one fails.", _FILES, "predict-full-disk")
SYNC_FIRST = Advice("Sync a file before it is renamed or marked as done.", _FILES, "power")
