"""How long the site takes to build, and how large it is."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests import browser
from tests.benchmarks.course import timed
from tests.site.visiting import bytes_until_playable


def site():
    start_up = statistics.median(timed(subprocess.run, [sys.executable, "-c", "import numpy"]) for _ in range(9))
    with tempfile.TemporaryDirectory() as name:
        seconds = timed(
            subprocess.run, [sys.executable, "-m", "retrylab", "site", name], check=True, capture_output=True
        )
        measured = f"{seconds:.0f} s, {seconds / start_up:.0f}× starting Python with NumPy"
        yield "building the site", measured, "180 s", seconds <= 180
        size = sum(path.stat().st_size for path in Path(name).rglob("*") if path.is_file())
        yield "the whole site", f"{size / 1e6:.0f} MB", "40 MB", size < 40e6
        with browser.new_page() as page:
            size = bytes_until_playable(page, Path(name))
        yield "the first page, with its puzzle and its stampede", f"{size / 1e3:.0f} kB", "300 kB", size <= 300e3
