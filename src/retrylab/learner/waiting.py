"""What a learner sees while a slow check runs."""

import sys
import textwrap
import time
from typing import Any, Self

from retrylab.checks.exercise import Exercise
from retrylab.checks.verdict import CaseResult

QUIET_FOR = 2.0


class Waiting:
    """Shows the progress of a slow check: the number of cases tried, and the first failure.

    It shows nothing for the first `QUIET_FOR` seconds. In a notebook, the verdict then replaces it.
    """

    def __init__(self, exercise: Exercise, shell: Any) -> None:
        self._exercise, self._shell, self._began = exercise, shell, time.monotonic()
        self._results: dict[str, CaseResult] = {}
        self._shown: set[str] = set()
        self._display: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Clear the progress display."""
        if self._display:
            self._display.update({"text/plain": ""}, raw=True)

    def __call__(self, result: CaseResult | None) -> None:
        """Take a case's result, if there is one, and show any progress that is new."""
        if result:
            self._results[result.id] = result
        if time.monotonic() - self._began < QUIET_FOR:
            return
        cases = self._exercise.cases
        known = (self._results[case.id] for case in cases if case.id in self._results)
        failures = [each for each in known if each.status == "failed"]
        parts = [f"{self._exercise.id}: {len(self._results)} of {len(cases)} cases tried so far"]
        parts += [f"FAILED  {each.name}\n{textwrap.indent(each.detail, '  ')}" for each in failures[:1]]
        if new := [part for part in parts if part not in self._shown]:
            self._shown.update(new)
            self._show(parts, new)

    def _show(self, parts: list[str], new: list[str]) -> None:
        """Show the results so far: in place in a notebook, or as new lines on stderr anywhere else."""
        if not self._shell:
            print(*new, sep="\n", file=sys.stderr, flush=True)
        elif self._display:
            self._display.update({"text/plain": "\n\n".join(parts)}, raw=True)
        elif self._shell.kernel._allow_stdin:  # It is false under nbval, which must not see output that varies.
            from IPython.display import display

            self._display = display({"text/plain": "\n\n".join(parts)}, raw=True, display_id=True)  # type: ignore[no-untyped-call]
