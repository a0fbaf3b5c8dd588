"""Running a rebuilt notebook under nbval, in a contained kernel that is watched.

Alone, nbval notices a dead kernel only at its timeout, measures that on the wall clock, and obeys comments in a cell.
"""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import Empty
from typing import Any

import cloudpickle
import ipykernel.kernelapp  # noqa: F401  This saves its bytecode, which a contained kernel could not.
import nbformat
import nbval.kernel
import nbval.plugin
import pytest
from jupyter_client.manager import KernelManager

from retrylab.checks.exercise import Exercise
from retrylab.grading.execute import EXERCISES
from retrylab.grading.execute.containment import KILLED, Containment
from retrylab.grading.execute.examiner import REPORT_TYPE, MachineFault
from retrylab.sandbox.limits import WHOLE_SANDBOX, Meter

_TICK = 0.2
_PATIENCE = 300
_LAUNCHER = [sys.executable, "-m", "retrylab.grading.execute.launcher"]
_KERNEL_OPTIONS = [
    *("-f", "kernel.json"),
    *("--IPKernelApp.capture_fd_output=False", "--HistoryManager.enabled=False", "--IPKernelApp.parent_handle=0"),
]

nbformat.v4.new_code_cell()  # type: ignore[no-untyped-call]  # Compiles the schema once, and not in every worker.


@dataclass(frozen=True)
class Step:
    """One cell of a rebuilt notebook."""

    source: str
    limit: float | None = None
    """A new time limit, in seconds spent computing or blocked. With None, the previous limit goes on counting."""


@dataclass(frozen=True)
class StepResult:
    error: str = ""
    """Why nbval failed the cell, if it did."""
    fatal: bool = False
    """Whether the kernel is gone, so that no later cell was run."""
    report: Any = None
    machine_fault: bool = False
    """Whether the machine caused the error, which then says nothing about the code."""


class _Stopped(Exception):
    """The code ended its kernel, or passed a limit."""


class _Lost(Exception):
    """Something else ended the kernel."""


def _error_for_dead_kernel(process: Any) -> Exception:
    """Return the exception that says whether the kernel was killed from outside, or was ended by its own code."""
    if process.returncode == KILLED or process.returncode < 0:
        return _Lost("its kernel was killed")
    return _Stopped("made Python exit, or crash")


class _Watch:
    """A pytest plugin that keeps each cell's result."""

    def __init__(self, steps: Sequence[Step], still_wanted: Callable[[], None]) -> None:
        self.steps, self.still_wanted = steps, still_wanted
        self.results: list[StepResult] = []
        self.process: Any = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: Any) -> None:
        """Start to watch the kernel's limits, just before nbval runs a cell."""
        item.options = defaultdict(bool)
        kernel = item.parent.kernel
        self.process = kernel.km.provisioner.process
        if limit := self.steps[item.cell_num].limit:
            self.meter = Meter(kernel.km.provisioner.pid, limit, room=WHOLE_SANDBOX, from_now=True)
        kernel.get_message = partial(self._get_message, kernel)

    def _get_message(self, kernel: Any, stream: str, timeout: float) -> Any:
        """Wait for the kernel's next message. Raise an error if the kernel dies or passes a limit."""
        while True:
            try:
                return type(kernel).get_message(kernel, stream, _TICK)
            except Empty:
                self.still_wanted()
                if not kernel.is_alive():
                    raise _error_for_dead_kernel(self.process) from None
                if overrun := self.meter.overrun(_TICK):
                    raise _Stopped(f"{overrun}, which is the limit") from None

    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        """Record the result of a cell, and stop the notebook if its kernel is gone."""
        error = call.excinfo.value if call.excinfo else None
        if call.when != "call" and (call.when == "teardown" or not error):
            return
        outputs = item.test_outputs or []
        reports = [output.data[REPORT_TYPE] for output in outputs if REPORT_TYPE in output.get("data", {})]
        errors = [output for output in outputs if output.output_type == "error"]
        fatal = bool(error) and not errors
        if fatal and not isinstance(error, _Stopped | _Lost):
            died = self.process and self.process.poll() is not None  # Between two cells.
            error = _error_for_dead_kernel(self.process) if died else _Lost(f"its kernel was lost: {error}")
        if not error:
            why = ""
        elif errors:
            why = errors[0].evalue or errors[0].ename
        else:
            why = str(error)
        machine_fault = isinstance(error, _Lost) or any(each.ename == MachineFault.__name__ for each in errors)
        self.results.append(StepResult(why, fatal, reports[0] if len(reports) == 1 else None, machine_fault))
        if fatal:
            item.session.shouldstop = why


def run(
    steps: Sequence[Step], exercises: Sequence[Exercise], containment: Containment, still_wanted: Callable[[], None]
) -> list[StepResult]:
    """Run the steps in a new kernel, and return a result for each, up to the first that is fatal.

    The working directory must be a scratch folder.
    """
    Path(EXERCISES).write_bytes(cloudpickle.dumps(list(exercises)))

    class Manager(KernelManager):
        def __init__(self, **options: Any) -> None:
            # Socket files reach into a sandbox that has no network, and need no free port.
            super().__init__(transport="ipc", ip="socket", connection_file="kernel.json", **options)

        def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
            return containment.command(Path.cwd(), *_LAUNCHER, *_KERNEL_OPTIONS)

    nbval.kernel.KernelManager = Manager
    cells = [nbformat.v4.new_code_cell(step.source) for step in steps]  # type: ignore[no-untyped-call]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), "rebuilt.ipynb")  # type: ignore[no-untyped-call]
    options = ["--nbval-lax", "--nbval-current-env", f"--nbval-kernel-startup-timeout={_PATIENCE}"]
    options += ["-c", os.devnull, "--rootdir=.", "--noconftest", "--disable-plugin-autoload", "--assert=plain"]
    options += ["-s", "--tb=no", "rebuilt.ipynb"]
    options += [f"-pno:{plugin}" for plugin in ("cacheprovider", "faulthandler", "unraisableexception")]
    watch = _Watch(steps, still_wanted)
    pytest.main(options, plugins=[nbval.plugin, watch])
    if len(watch.results) < len(steps) and not any(each.fatal for each in watch.results):
        still_wanted()
        raise RuntimeError(f"nbval ran {len(watch.results)} of {len(steps)} cells")
    return watch.results
