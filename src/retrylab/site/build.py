"""Builds the whole site: the pages, the screens' script, and the recordings."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from retrylab.checks.course import Course
from retrylab.errors import UsageError, unknown
from retrylab.faults.shell import require
from retrylab.learner.activities import Kind
from retrylab.play import PUZZLES
from retrylab.puzzles import BY_ID
from retrylab.puzzles.dials import DIAL_PUZZLES
from retrylab.site import folder, pages, recordings
from retrylab.site.scripts import data_script, screens_script
from retrylab.widgets.screen import style_sheet


def build_site(
    course: Course, target: Path, source: str, on_progress: Callable[[int, int], object]
) -> dict[str, bytes]:
    """Write the site into `target`, and return its files. Nothing is written until all of them are ready.

    `on_progress` is called with the number of games that are recorded, and the number in all.
    """
    if source and not source.startswith(("https://", "http://")):
        raise UsageError(f"--source takes a web address that starts with https://, not {source!r}.")
    converted = pages.read_pages(course.originals)
    for name in {name for page in converted for name in page.ids_of(Kind.PUZZLE)} - set(PUZZLES):
        raise unknown("puzzle", name, PUZZLES)
    require("bash", *sorted({tool for puzzle in BY_ID.values() for tool in puzzle.needs}))

    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8) + 1)  # Each thread only waits for a sandbox.
    try:
        graphs = {
            f"{kind}-{puzzle.id}": pool.submit(recordings.code_graph, puzzle, is_repair=kind == "repair")
            for puzzle in BY_ID.values()
            for kind in ("puzzle", "repair")
        }
        files = dict(pages.page_files(converted, source))
        data = dict(recordings.explorer_files())
        for each in DIAL_PUZZLES.values():
            data.update(recordings.dial_files(each))
        for done, (name, graph) in enumerate(graphs.items(), 1):
            data[name] = graph.result()
            on_progress(done, len(graphs))
    finally:
        pool.shutdown(cancel_futures=True)

    files |= {f"data/{name}.js": data_script(value) for name, value in data.items()}
    files["site.js"] = screens_script()
    files["site.css"] = style_sheet().encode() + (pages.TEMPLATES / "site.css").read_bytes()
    folder.write_site(target, files)
    return files
