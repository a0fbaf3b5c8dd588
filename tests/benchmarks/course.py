import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import chdir

from nbclient import NotebookClient

from retrylab.checks import runner
from retrylab.curriculum import COURSE
from retrylab.lessons.steps import all_steps
from tests.answers import bank
from tests.course import judge
from tests.lessons import STEP_CELLS, answer_from, solved
from tools.build_notebooks import ROOT, read

PART_TWO = {each.id for name in ("11_real_files", "12_many_machines") for each in COURSE.exercises_of(name)}


def timed(function, *arguments, **options):
    began = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - began


def kind_of(name):
    if name.partition(",")[0] in PART_TWO:
        return "part two check"
    return "capstone check" if name.startswith("deploy") else "Bash check" if "_sh," in name else "Python check"


def checks():
    start_up = statistics.median(timed(subprocess.run, [sys.executable, "-c", "import numpy"]) for _ in range(9))
    times = {
        f"{exercise_id}, {answer.__name__}": timed(judge, exercise_id, answer)
        for exercise_id in COURSE.exercises()
        for answer in bank(exercise_id)
    }
    kinds = {"Python check": 5, "Bash check": 15, "capstone check": 20, "part two check": 5}
    rows = []
    for kind, target in kinds.items():
        own = {name: seconds for name, seconds in times.items() if kind_of(name) == kind}
        if kind == "Python check":
            rows.append((f"median of {len(own)} Python checks", statistics.median(own.values()), 1))
        slowest = max(own, key=own.get)
        rows.append((f"slowest of {len(own)} {kind}s ({slowest})", own[slowest], target))
    for what, seconds, target in rows:
        measured = f"{seconds:.2f} s, {seconds / start_up:.1f}× starting Python with NumPy"
        yield what, measured, f"{target} s", seconds <= target


def steps():
    start_up, times = [], []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for step in all_steps().values():
            start_up.append(timed(subprocess.run, [sys.executable, "-c", "import numpy"]))
            for source in STEP_CELLS[step.id][0], solved(step):
                times.append(timed(runner.judge, step, answer_from(step, source)))
    median = statistics.median(times)
    ratio = median / statistics.median(start_up)
    measured = f"{median:.2f} s, {ratio:.1f}× starting Python with NumPy. The slowest took {max(times):.1f} s"
    yield f"median of {len(times)} checks of steps", measured, "2.5×", ratio <= 2.5


def like_macos():
    """The answers that lean most on telling blocked from busy, each judged here and then as if on a Mac."""
    program = (
        "import sys; from tests.course import judge; from tests.answers import bank\n"
        "[answer] = [each for each in bank(sys.argv[1]) if each.__name__ == sys.argv[2]]\n"
        "print([(each.name, each.status) for each in judge(sys.argv[1], answer).results])"
    )

    def run(names, **settings):
        began = time.perf_counter()
        verdict = subprocess.check_output([sys.executable, "-c", program, *names], env=os.environ | settings, cwd=ROOT)
        return verdict, time.perf_counter() - began

    leaning = "mkdir_lock", "exclusive", "acquire_within", "locked_sh", "idempotent_handler", "deploy", "deploy_sh"
    answers = [(name, bank(name)[0].__name__) for name in leaning]
    for names in *answers, ("locked_sh", "dies_of_term"), ("exclusive", "waits"):
        (here, usual), (there, seconds) = run(names), run(names, PYTHONPATH=str(ROOT / "tests/like_macos"))
        measured = f"{'the same' if here == there else 'ANOTHER'} in {seconds:.1f} s, {seconds / usual:.2f}× Linux"
        yield ", ".join(names), measured, "the same, within 2×", here == there and seconds <= 2 * usual


def lessons():
    def run(notebook):
        return timed(NotebookClient(notebook, extra_arguments=["--log-level=ERROR"]).execute, cwd=ROOT / "notebooks")

    paths = sorted(ROOT.glob("notebooks/*.ipynb"))
    empty = read(paths[0])
    empty.cells = []
    start_up = run(empty)
    for path in paths:
        seconds = run(read(path))
        yield path.stem, f"{seconds:.1f} s, {seconds / start_up:.1f}× an empty notebook", "30 s", seconds <= 30
