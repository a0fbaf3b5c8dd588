"""`./run bench [PART ...]`. Each figure is printed beside its target. The method is in docs/benchmarks.md."""

import platform
import sys

import psutil

from tests.benchmarks import (
    course,
    crashtest,
    crashtest_corpus,
    grading,
    hub,
    laboratory,
    repeats,
    simulator,
    site,
    widgets,
)

PARTS = {
    "sweep": simulator.sweep,
    "engine": simulator.against_the_release,
    "scale": simulator.scale,
    "games": widgets.games,
    "explorer": widgets.explorer,
    "sockets": laboratory.sockets,
    "checks": course.checks,
    "steps": course.steps,
    "lessons": course.lessons,
    "grading": grading.grading,
    "crashtest": crashtest.speed,
    "site": site.site,
}
ON_REQUEST = {
    "corpus": crashtest_corpus.accuracy,
    "load": repeats.under_load,
    "twice": repeats.cells_twice,
    "macos": course.like_macos,
    "hub": hub.hub,
}


def main(names):
    parts = PARTS | ON_REQUEST
    if strangers := set(names) - set(parts):
        sys.exit(f"There is no benchmark called {strangers.pop()!r}. Choose from: {', '.join(parts)}.")
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}, {psutil.cpu_count()} cores")
    all_met = True
    for name in names or PARTS:
        for what, measured, target, met in parts[name]():
            print(f"{'met' if met else 'MISSED':<7}{what}: {measured} (target: {target})", flush=True)
            all_met &= met
    sys.exit(not all_met)


main(sys.argv[1:])
