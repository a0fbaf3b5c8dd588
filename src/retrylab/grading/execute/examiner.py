"""The grader's side of a rebuilt notebook. It runs in the kernel, before and after each candidate of an answer."""

import errno
import importlib
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from IPython.core.error import StdinNotImplementedError
from IPython.core.getipython import get_ipython

from retrylab.checks.exercise import Exercise
from retrylab.checks.runner import judge
from retrylab.checks.status import Status
from retrylab.checks.verdict import Verdict
from retrylab.errors import PlainError
from retrylab.grading.pictures import sketch
from retrylab.sandbox import child, scratch
from retrylab.sandbox.outcome import Outcome

REPORT_TYPE = "application/vnd.retrylab.verdict+json"

exercises: dict[str, Exercise] = {}
_shell: Any = None
_publish: Any = None
_untampered: list[tuple[dict[str, Any], dict[str, Any]]] = []
_folder: list[str] = []


class MachineFault(PlainError):
    """A cell failed for want of disk. The grader knows it by this class."""


def begin(setup: str, modules: dict[str, str]) -> None:
    """Reset the kernel for the next candidate.

    It gets only the names of the official set-up cell, and an empty folder. Its output cannot pile up.
    """
    global _shell, _publish
    _shell = get_ipython()
    _publish = _publish or _shell.display_pub.publish
    for name in _shell.user_ns.keys() - _shell.user_ns_hidden.keys():
        del _shell.user_ns[name]
    _shell.user_ns.update(exit=sys.exit, quit=sys.exit)  # IPython's own would let the cell run on.
    _shell.ast_node_interactivity = "none"
    _shell.display_pub.publish = lambda *arguments, **options: None
    _shell.showtraceback = _report
    sys.stdout, sys.stderr = child.stdout, child.stderr
    os.makedirs(tempfile.gettempdir(), exist_ok=True)
    scratch._root.cache_clear()
    scratch.fresh_folder()
    _shell.ex(setup)
    _folder[:] = [os.getcwd()]
    _install_modules(modules)
    ours = [vars(module) for name, module in sys.modules.items() if name.startswith(("retrylab", "builtins"))]
    _untampered[:] = [(names, dict(names)) for names in ours]


def _install_modules(modules: dict[str, str]) -> None:
    """Make the student's own modules importable. They go last on the path, so that none hides a library."""
    if modules:
        sys.path.append(str(folder := scratch.spare_folder()))
        for name, text in modules.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text.encode("latin-1"))
        importlib.invalidate_caches()


def _report(*_: Any, **__: Any) -> None:
    """Fail the cell with the current exception, described as a verdict would describe it."""
    error = sys.exception() or PlainError()
    outcome = Outcome.of_error(error)
    if isinstance(error, StdinNotImplementedError):
        outcome = Outcome("stopped", "called input(), but nobody is there to type", line=outcome.line)
    no_room = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    _shell._showtraceback(MachineFault if no_room else PlainError, str(outcome)[:2000], [])


def prove(exercise_id: str, target: str) -> None:
    """Run the official check, publish each case's result, and fail the cell unless all passed."""
    for names, before in _untampered:
        names.update(before)
    os.makedirs(_folder[0], exist_ok=True)  # The answer's cell may have left it, or deleted it.
    os.chdir(_folder[0])
    exercise = exercises[exercise_id]
    if exercise.script or target in _shell.user_ns:
        answer = _shell.user_ns.get(target) if target.isidentifier() else Path(target)
        verdict = judge(exercise, answer, with_advice=False)  # Advice changes no mark.
    else:
        verdict = Verdict(exercise, why_not_tried=f"its cell does not define {target}.", cause=Status.FAILED)
    waits = {name: f'\nThis earns nothing until "{other}" is fixed.' for name, other in verdict.blocked.items()}
    cases = [[each.id, each.status, each.detail + waits.get(each.name, "")] for each in verdict.results]
    report = {"exercise": exercise_id, "status": verdict.status, "cases": cases, "why_not_tried": verdict.why_not_tried}
    _publish({REPORT_TYPE: report | {"pictures": list(map(sketch, verdict.pictures))}})
    if not cases or any(status != "passed" for _, status, _ in cases):
        raise PlainError(f"{exercise_id} is not solved.")
