"""What `crashtest` costs, against running the same command with no tool at all."""

import os
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from retrylab.crashtest import crashtest
from retrylab.faults.api import FakeAPI
from retrylab.sandbox.families import family, usage
from tests.benchmarks.release import LAST_RELEASE, ROOT, checkout_of
from tests.crashtest import corpus

EXAMPLES = {"backup": "bash backup.sh", "etl": f"{sys.executable} etl.py", "make": "make"}
REPEATS, UNTOUCHED, FILES = 3, 200, 300
LOOP = 'for n in $(seq $1); do echo "row $n" > $n.txt; done'
BILLING = """set -e
curl -fsS -m 5 -o app.part "$1/artifact"
mv app.part app.tar
for n in $(seq 8); do
    curl -fsS -m 5 -o receipt.part -H "Idempotency-Key: bill-$n" -d "{\\"amount\\": $n}" "$1/charges"
    mv receipt.part "receipt-$n"
done
"""
GIGABYTE = "set -e; head -c 1G /dev/zero > big.tmp; mv big.tmp big"


def cpu():
    """Of this process, and of all that it has waited for."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def plain_run(command, start):
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["cp", "-a", start, folder := f"{scratch}/folder"], check=True)
        began = cpu()
        subprocess.run(shlex.split(command), cwd=folder, capture_output=True, check=True)
        return cpu() - began


def cost(command, folder, faults, repeats=REPEATS, **options):
    """The median CPU seconds and cores kept busy, and the number of trials."""
    samples = []
    for _ in range(repeats):
        began, clock = cpu(), time.monotonic()
        [sweep] = crashtest(command, dir=folder, faults=faults, **options).sweeps
        samples.append((cpu() - began, (cpu() - began) / (time.monotonic() - clock)))
    return *map(statistics.median, zip(*samples, strict=True)), len(sweep.marks)


def add_untouched(folder, count):
    for number in range(count):
        (path := folder / "untouched" / str(number // 50) / str(number)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(2000))


def sweeps(scratch):
    subprocess.run(["bash", corpus.HERE.parent / "examples" / "make-folders", scratch], check=True)
    for job, command in EXAMPLES.items():
        once = statistics.median(plain_run(command, scratch / job) for _ in range(5 * REPEATS))
        whole, _, states = cost(command, scratch / job, "kill")
        ratio, before = whole / (states * once), cost(command, scratch / job, "again")[0]
        measured = f"{ratio:.2f}× the CPU of {states} plain runs of {1000 * once:.0f} ms"
        measured += (
            f"; {(whole - before) / (states * once):.2f}× without the {before:.2f} s of setting up and clean runs"
        )
        yield f"kill sweep of {job}", measured, "1.5×", ratio <= 1.5


def with_the_api(folder):
    """The peer is the same job with no tool, against a fake API in this process."""
    folder.mkdir()
    (folder / "job").write_text(BILLING)
    with FakeAPI() as api:
        once = statistics.median(plain_run(f"bash job {api.url}", folder) for _ in range(5 * REPEATS))
    for fault in "kill", "network":
        whole, _, trials = cost("bash job http://127.0.0.1:18090", folder, fault, api=True)
        runs = trials * (2 if fault == "network" else 1)  # Such a trial is a run that meets trouble, and a rerun.
        ratio = whole / (runs * once)
        measured = f"{ratio:.2f}× the CPU of {runs} plain runs of {1000 * once:.0f} ms"
        yield f"{fault} sweep of a billing job, with --api", measured, "2×", ratio <= 2


def against_the_release(scratch, release):
    """Each sweep is made by the release and by this code in turn, each time in a new process."""

    def sweep(source, job):
        began, command = cpu(), [sys.executable, "-m", "retrylab", "crashtest", "--faults", "kill", "--"]
        settings = os.environ | {"PYTHONPATH": str(source / "src")}
        done = subprocess.run(
            [*command, *shlex.split(EXAMPLES[job])], cwd=scratch / job, env=settings, capture_output=True
        )
        assert b"UNSAFE" in done.stdout, done
        return cpu() - began

    rounds = [[[sweep(source, job) for source in (release, ROOT)] for job in EXAMPLES] for _ in range(2 * REPEATS)]
    old, new = (
        sum(statistics.median(each[job][side] for each in rounds) for job in range(len(EXAMPLES))) for side in (0, 1)
    )
    yield (
        f"the three kill sweeps against {LAST_RELEASE}",
        f"{new / old:.2f}×: {new:.1f} s of CPU against {old:.1f} s",
        "1×",
        new <= old,
    )


def untouched(folder):
    costs = []
    for count in UNTOUCHED, 10 * UNTOUCHED:
        add_untouched(folder, count)
        costs.append(cost(EXAMPLES["backup"], folder, "kill")[0])
    ratio = costs[1] / costs[0]
    yield f"{10 * UNTOUCHED:,} untouched files against {UNTOUCHED}", f"{ratio:.2f}× the CPU", "2×", ratio <= 2


def many_changes(folder):
    """Both jobs make more changes than the cap on trials."""
    folder.mkdir()
    (folder / "job").write_text(LOOP)
    (few, _, trials), (many, _, more) = (cost(f"bash job {count}", folder, "kill", 1) for count in (FILES, 10 * FILES))
    measured = f"{many / few:.1f}× the CPU, for {more} trials against {trials}"
    yield f"{20 * FILES:,} changes against {2 * FILES}", measured, "11×", many <= 11 * few


def cores(folder):
    ticks = []
    crashtest(
        EXAMPLES["etl"], dir=folder, faults="kill", progress=lambda done, planned: ticks.append(_tick(done, planned))
    )
    sweep = [each[1:] for each in ticks if each[0]]
    (start, used), (end, used_later) = sweep[0], sweep[-2]
    busy, there_are = (used_later - used) / (end - start), len(os.sched_getaffinity(0))
    yield "cores busy during the sweep of etl", f"{busy:.1f} of {there_are}", "three quarters", busy >= 0.75 * there_are


def _tick(done, planned):
    return done < planned, time.monotonic(), usage(family(os.getpid())[1:]).cpu


def memory(folder):
    folder.mkdir()
    command = [sys.executable, "-m", "retrylab", "crashtest", "--timeout", "300", "--", "sh", "-c", GIGABYTE]
    peak, began = 0, time.monotonic()
    with subprocess.Popen([*command[:4], "--faults", "kill", *command[4:]], cwd=folder, stdout=subprocess.PIPE) as test:
        while test.poll() is None:
            peak = max(peak, usage(family(test.pid)).resident)
            time.sleep(0.05)
        said = " ".join(test.stdout.read().decode().split())
    measured = f"{peak / 2**20:.0f} MB in all its processes, {time.monotonic() - began:.0f} s ({said})"
    yield "a script that writes 1 GB", measured, "500 MB", peak < 500 * 2**20 and test.returncode == 0


def speed():
    with tempfile.TemporaryDirectory() as name:
        yield from sweeps(scratch := Path(name))
        yield from with_the_api(scratch / "billing")
        with checkout_of(LAST_RELEASE) as release:
            yield from against_the_release(scratch, release)
        yield from cores(scratch / "etl")
        yield from untouched(scratch / "backup")
        yield from many_changes(scratch / "loop")
        yield from memory(scratch / "large")
