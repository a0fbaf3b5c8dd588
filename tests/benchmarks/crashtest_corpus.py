"""How often `crashtest`, with no checker, agrees with each job's own check."""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from retrylab.crashtest import crashtest
from tests.crashtest import corpus
from tests.crashtest.corpus import talking
from tests.crashtest.scripts import API, answers

TOOLS = "busybox cc curl flock git jq make node openssl perl rsync ruby savelog sqlite3 unzip xz zip"
TUNED = "first", "second", "third"


class Score(NamedTuple):
    command: str
    truth: str
    verdict: str
    after_yes: str
    """The verdict once every suggested argument is added."""


def _score(case, truth, run):
    first = run()
    is_asked = first.verdict == "inconclusive" and first.suggested
    return Score(
        case.command, truth, str(first.verdict), str((run(**answers(first.suggested)) if is_asked else first).verdict)
    )


def _kills(killer, case):
    with tempfile.TemporaryDirectory() as name:
        truth = "safe" if all(corpus.real_kills(case, killer, Path(name))) else "unsafe"
        return _score(case, truth, _runner(case, Path(name, "start"), "again,kill"))


def _others(case):
    """Here the faults are crashtest's own both times, and only the judgement of the folder is independent."""
    with tempfile.TemporaryDirectory() as name:
        run = _runner(case, case.make(Path(name, "start")), "race,full-disk")
        return _score(case, _score(case, "", partial(run, check=case.check)).after_yes, run)


def _talking(killer, case):
    with tempfile.TemporaryDirectory() as name:
        with closing(talking.outcomes(case, killer, Path(name))) as outcomes:
            truth = "safe" if all(outcomes) else "unsafe"
        settings = {"PATH": f"{Path(sys.executable).parent}:{corpus.PATH}", "API": API}
        run = _runner(case, case.make(Path(name, "start")), "again,kill,network")
        return _score(case, truth, partial(run, api=True, env=settings))


def _runner(case, folder, faults):
    return partial(crashtest, case.command, dir=folder, faults=faults, env={"PATH": corpus.PATH}, jobs=1)


def _figures(what, scores):
    safe, unsafe = ([each for each in scores if each.truth == truth] for truth in ("safe", "unsafe"))

    def share(among, is_counted):
        names = [each.command for each in among if is_counted(each)]
        listed = f" ({'; '.join(names)})" if 0 < len(names) < 10 else ""
        return len(names), f"{len(names)} of {len(among)}{listed}"

    missed, words = share(unsafe, lambda each: each.verdict == "safe")
    yield f"{what}: unsafe called safe", words, "0", missed == 0
    alarms, words = share(safe, lambda each: "unsafe" in (each.verdict, each.after_yes))
    yield f"{what}: safe called unsafe", words, "1 in 20", 20 * alarms <= len(safe)
    asked = [share(among, lambda each: each.verdict == "inconclusive")[0] for among in (safe, unsafe)]
    misled = share(unsafe, lambda each: each.verdict != "safe" and each.after_yes == "safe")[1]
    words = f"{asked[0]} of {len(safe)} safe and {asked[1]} of {len(unsafe)} unsafe; a wrong yes would clear {misled}"
    yield f"{what}: questions asked", words, "none set", True
    unsettled, words = share(safe, lambda each: each.after_yes != "safe")
    yield f"{what}: safe, but not settled in one step", words, "1 in 10", 10 * unsettled <= len(safe)


def _lacking():
    """A program that cannot run would look unsafe to both judges, and count as agreement."""
    packages = sorted(corpus.packages("real"))
    absent = (each for each in packages if subprocess.run(["dpkg", "-s", each], capture_output=True).returncode)
    return [*(tool for tool in TOOLS.split() if not shutil.which(tool, path=corpus.PATH)), *absent]


def accuracy(parts=("tuned", "real", "blind", "others", "talking")):
    if lacking := _lacking():
        sys.exit(f"The corpus needs {', '.join(lacking)}, which this machine lacks.")
    corpora = {"tuned": TUNED, "real": ("debian", "real"), "blind": ("fourth",)}
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(2 * os.cpu_count()) as pool:
        judge = partial(_kills, killer := corpus.build_killer(Path(name)))
        for part in parts:
            cases = [case for batch in corpora.get(part, TUNED) for case in corpus.batch(batch)]
            if part in corpora:
                yield from _figures(f"{part}, again and kill", list(pool.map(judge, cases)))
            elif part == "talking":
                scores = pool.map(partial(_talking, killer), corpus.batch(part))
                yield from _figures("talking, again, kill and network", list(scores))
            else:
                safe = [case for case in cases if case.is_safe]
                yield from _figures("tuned safe scripts, race and full-disk", list(pool.map(_others, safe)))
