"""A judge of the scripts in talking.toml, which call an HTTP server. It owes nothing to `crashtest`."""

import itertools
import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from retrylab.faults.api import FakeAPI

TIME_LIMIT = 15
PASSING_FAULTS = "503", "reset", "lose-reply", "truncate", "hang"
LASTING_FAULTS = "503", "hang", "lose-reply"  # The last stands for a kill just after a request.
FOR_GOOD = 10_000  # The longest script that a FakeAPI takes. Its `then` cannot be taken back for the rerun.


def outcomes(case, killer, scratch):
    """Yield whether the job passes each trial in turn. It is safe if it passes them all.

    The trials are two runs in a row, a kill after each change to a file, a fault at each request, and a fault from
    each request on. Every trial ends with a rerun against a healthy server, and then the job's check.
    """
    places = (scratch / str(nth) for nth in itertools.count(1))
    with ExitStack() as servers:

        def fresh(*script):
            return _Trial(case, next(places), servers.enter_context(FakeAPI(*script)))

        def kills():
            for nth in itertools.count(1):
                trial = fresh()
                status = trial.run(killer, str(nth), *trial.command)
                if status == 1:  # The job finished before its nth change.
                    return
                yield trial, status == 0
                if status != 0:
                    return

        def faults(fault, times):
            for healthy in range(requests):
                trial = fresh(*(["ok"] * healthy + [fault] * times)[:FOR_GOOD])
                yield trial, trial.ends_honestly()

        clean = fresh()
        worked = clean.succeeds()
        requests = len(clean.api.log)
        for batch in (
            [(clean, worked)],
            kills(),
            itertools.chain.from_iterable(faults(fault, 1) for fault in PASSING_FAULTS),
            itertools.chain.from_iterable(faults(fault, FOR_GOOD) for fault in LASTING_FAULTS),
        ):
            yield from _reruns(batch)
            servers.close()


def _reruns(batch):
    """Yield a verdict for each trial, given the trials and whether their first runs were acceptable."""
    waiting = []
    for trial, acceptable in batch:
        if acceptable:
            waiting.append(trial)
        else:
            yield False
    time.sleep(1.1)  # Or a key made from the time could be the same in the rerun.
    for trial in waiting:
        trial.api.play()
        yield trial.succeeds()


class _Trial:
    """One copy of a job, with a folder and a server of its own."""

    def __init__(self, case, place, api):
        self.api, self.command, self.check = api, shlex.split(case.command), case.check
        self.folder = case.make(place / "folder")
        (place / "temp").mkdir()
        self.environment = os.environ | {
            "API": api.url,
            "HOME": str(self.folder),
            "TMPDIR": str(place / "temp"),
            "no_proxy": "*",
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONDONTWRITEBYTECODE": "1",  # Or the killer would count a library's cache among the job's changes.
        }

    def succeeds(self):
        """Run the job, and say whether both it and its check exit 0."""
        return self.run(*self.command) == 0 and self.run(*self.check) == 0

    def ends_honestly(self):
        """Run the job, and say whether it ends in time, either with a failure or with its work done."""
        status = self.run(*self.command)
        return self.run(*self.check) == 0 if status == 0 else status is not None

    def run(self, *command):
        """Return the command's exit status, or None if it takes too long. Its process group is killed either way."""
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        with subprocess.Popen(command, cwd=self.folder, env=self.environment, process_group=0, **quiet) as process:
            try:
                return process.wait(TIME_LIMIT)
            except subprocess.TimeoutExpired:
                return None
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # What the killer traces dies with the killer.
