"""Scripts with known answers, and a judge of them that owes nothing to `crashtest`.

Each table in a batch is one job. `setup` makes its folder, and `check` exits 0 if the job has been done properly.
Under `safe` and `unsafe` are commands that do the job, each with the text of the file that its last word names.
"""

import itertools
import os
import shlex
import shutil
import subprocess
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
PATH = f"{os.environ['PATH']}:/usr/sbin"


@dataclass(frozen=True)
class Case:
    command: str
    text: str
    setup: str
    check: tuple[str, ...]
    is_safe: bool
    """Against a second run, and against a kill and a rerun."""

    def make(self, folder):
        folder.mkdir(parents=True)
        subprocess.run(["bash", "-ec", self.setup], cwd=folder, check=True)
        if self.text:
            (folder / self.command.split()[-1]).write_text(self.text)
        return folder


def batch(name):
    return [
        Case(command, text, job["setup"], ("bash", "-eo", "pipefail", "-c", job["check"]), label == "safe")
        for job in tomllib.loads((HERE / f"{name}.toml").read_text()).values()
        for label in ("unsafe", "safe")
        for command, text in job.get(label, {}).items()
    ]


def packages(name):
    """Return the Debian packages that a batch needs."""
    jobs = tomllib.loads((HERE / f"{name}.toml").read_text()).values()
    return {package for job in jobs for package in job["packages"].split()}


def build_killer(folder):
    subprocess.run(["cc", "-O", "-o", folder / "killer", HERE / "killer.c"], check=True)
    return folder / "killer"


def real_kills(case, killer, scratch):
    """For a kill after each change in turn, and lastly for no kill: whether a rerun and the job's check both pass."""
    start, live = case.make(scratch / "start"), scratch / "live"
    folder, temp = live / "folder", live / "temp"
    environment = os.environ | {"HOME": str(folder), "TMPDIR": str(temp), "PATH": PATH}

    def run(*command):
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        return subprocess.run(command, cwd=folder, env=environment, timeout=60, **quiet).returncode

    for last in itertools.count(1):
        temp.mkdir(parents=True)
        subprocess.run(["cp", "-a", start, folder], check=True)
        finished = run(killer, str(last), *shlex.split(case.command))
        live.rename(scratch / str(last))
        if finished:
            break
    time.sleep(1.1)  # Or a rerun could overwrite a file that has the time in its name.
    for nth in range(1, last + 1):
        (scratch / str(nth)).rename(live)
        yield run(*shlex.split(case.command)) == 0 and run(*case.check) == 0
        shutil.rmtree(live)
