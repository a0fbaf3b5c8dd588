"""Checks and lessons, run again. These take too long for `./run test`."""

import copy
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import psutil
from nbclient import NotebookClient

from retrylab.curriculum import COURSE
from retrylab.sandbox.families import marked, new_mark
from tests.answers import Bash, bank
from tests.course import judge
from tools.build_notebooks import ROOT, read

REPEATS = 10


def statuses(exercise_id, answer):
    return tuple((result.name, result.status) for result in judge(exercise_id, answer).results)


def is_steady(answer, verdicts):
    """All alike, and what the bank says that they should be."""
    [first, *_] = verdicts
    right = (answer.fails, "failed") in first if answer.fails else {status for _, status in first} == {"passed"}
    return right and len(set(verdicts)) == 1


def under_load(exercise_ids=()):
    """Every answer of the bank, ten times, with three checks at once for each core."""
    answers = [(name, each) for name in exercise_ids or COURSE.exercises() for each in bank(name)]
    ready = [(name, Path(each) if isinstance(each, Bash) else each) for name, each in answers]
    mark = new_mark()
    psutil.cpu_percent()
    with tempfile.TemporaryDirectory() as folder, chdir(folder), patch.dict(os.environ, mark, TMPDIR=folder):
        with ThreadPoolExecutor(3 * psutil.cpu_count()) as pool:
            rounds = [[pool.submit(statuses, *pair) for pair in ready] for _ in range(REPEATS)]
        files = os.listdir(folder)
        processes = marked(mark)
    busy = psutil.cpu_percent()
    flaky = 0
    for (name, answer), *futures in zip(answers, *rounds, strict=True):
        if not is_steady(answer, verdicts := [each.result() for each in futures]):
            flaky += 1
            failing = [[case for case, status in verdict if status == "failed"] for verdict in verdicts]
            yield f"{name}, {answer.__name__}", f"failed {failing}", "the same each time", False
    measured = f"{len(answers) - flaky} of {len(answers)}, with the cores {busy:.0f}% busy"
    yield f"answers with the same, right verdict {REPEATS} times", measured, "all", not flaky
    yield "left behind", f"{len(processes)} processes, {len(files)} files", "none", not (processes or files)


def shown(cell):
    texts = [output.get("text") or output.get("data", {}).get("text/plain") or output.ename for output in cell.outputs]
    return "".join(texts).replace("Overwriting", "Writing")


def cells_twice(names=("",)):
    """Each cell of each lesson is run twice in a row, and should show the stored output the second time too."""
    for path in sorted(each for each in ROOT.glob("notebooks/*.ipynb") if each.name.startswith(names)):
        lesson = read(path)
        stored = [cell for cell in lesson.cells if cell.cell_type == "code"]
        lesson.cells = [copy.deepcopy(cell) for cell in stored for _ in range(2)]
        NotebookClient(lesson, allow_errors=True, coalesce_streams=True).execute(cwd=path.parent)
        changed = [
            cell.id
            for cell, again in zip(stored, lesson.cells[1::2], strict=True)
            if (
                any(output.output_type == "error" for output in again.outputs)
                if "nbval-ignore-output" in cell.metadata.get("tags", [])
                else shown(again) != shown(cell)
            )
        ]
        yield path.stem, f"of {len(stored)} cells, these differ: {', '.join(changed) or 'none'}", "none", not changed
