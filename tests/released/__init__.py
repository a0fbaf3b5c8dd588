"""What earlier releases stored, which every later one must open.

`6fcd878.zip` is a workspace of that commit. In it, `backoff_delay` has a model-written answer that passed,
and one hint for `retry` was seen. Each lesson has been opened and saved, without its pictures.

In `a6ebf6f.zip`, `write_atomic` has a model-written answer that passed, and the learner stopped in lesson 12.
"""

import shutil
from pathlib import Path

RELEASES = "6fcd878", "a6ebf6f"


def unpack_workspace(folder, release="6fcd878"):
    shutil.unpack_archive(Path(__file__).with_name(f"{release}.zip"), folder)
    return Path(folder).resolve()
