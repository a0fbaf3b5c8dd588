"""An earlier release's source, to measure against. It needs the repository's history."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
LAST_RELEASE = "a6ebf6f"


@contextmanager
def checkout_of(commit):
    """Yield a folder with that commit's files. Put its `src` on PYTHONPATH."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        yield Path(folder)
