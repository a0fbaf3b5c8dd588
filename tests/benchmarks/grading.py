import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from retrylab.sandbox.families import family, usage
from tests.benchmarks.course import timed
from tests.grading.handins import Notebook, students, write
from tests.grading.peer import autograde, nbgrader_course, nbgrader_scores

LAB = "04_backoff"
MISTAKES = {
    1: ("backoff_delay", "min(cap, math.ldexp(base, attempt))", "base * attempt"),
    3: ("retry", "attempts - 1", "attempts"),
}


def hand_in(number):
    """Two in five have a mistake. No two have the same code, or the grader would run only one of them."""
    notebook = Notebook(LAB)
    if mistake := MISTAKES.get(number % 5):
        name, old, new = mistake
        notebook.set(name, notebook.source(name).replace(old, new))
    for cell in notebook.cells:
        if cell["metadata"].get("nbgrader", {}).get("solution"):
            cell["source"] = "".join(cell["source"]).replace("### BEGIN", f"# {number}").replace("### END", "#")
    return notebook


def grade(folder):
    """Seconds, and the peak of the megabytes that all of its processes hold."""
    command = [sys.executable, "-m", "retrylab", "grade", folder / "submitted", "--out", folder / "out"]
    began, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as grader:
        while True:
            with suppress(subprocess.TimeoutExpired):
                assert grader.wait(1) == 0
                return time.perf_counter() - began, peak / 1e6
            peak = max(peak, usage(family(grader.pid)).resident)


def grading():
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        nbgrader_course(small, LAB, {f"s{number:03}": hand_in(number) for number in range(30)})
        peer, (ours, memory) = timed(autograde, small), grade(small)
        scores, theirs = {name: each["score"] for name, each in students(small / "out").items()}, nbgrader_scores(small)
        measured = f"{peer / ours:.1f}× as fast as nbgrader, {ours:.0f} s against {peer:.0f} s"
        yield "30 hand-ins", measured, "2.5×", peer >= 2.5 * ours
        same = sum(theirs[name] == score for name, score in scores.items())
        yield "scores that agree with nbgrader's", f"{same}, with {len(set(scores.values()))} values", "30", same == 30
        again, _ = grade(small)
        yield "an unchanged regrade", f"{ours / again:.0f}× as fast, {again:.1f} s", "10×", ours >= 10 * again
        shutil.rmtree(small)
        write(large / "submitted", {f"s{number:03}/{LAB}.ipynb": hand_in(number) for number in range(300)})
        seconds, most = grade(large)
    yield "300 hand-ins", f"{seconds / ours:.1f}× the time of 30, {seconds:.0f} s", "11×", seconds <= 11 * ours
    measured = f"{most / memory:.2f}× that of 30, {most:.0f} MB against {memory:.0f} MB"
    yield "peak memory for 300", measured, "1.25×", most <= 1.25 * memory
