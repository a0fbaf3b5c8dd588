"""`check_step`: the check of a small change that a lesson asks for."""

import sys
import textwrap
from dataclasses import dataclass
from typing import Any

from retrylab.checks.runner import judge
from retrylab.checks.verdict import WIDTH, Verdict
from retrylab.games.scenes.copies import Data
from retrylab.learner.calls import CheckInterrupted, kernel_shell
from retrylab.learner.markup import block, fold, prose
from retrylab.learner.practice_log import remember
from retrylab.lessons.steps import find
from retrylab.lessons.steps.step import Step

_PASSED, _NOT_YET = "#0072B2", "#E69F00"
_OURS = "Our answer, and why it works:"
"""The heading over our answer. The explanation is about our code, and may not be true of another that passes."""


@dataclass(frozen=True, repr=False)
class _Report:
    """The verdict on a step, as text or as HTML."""

    step: Step
    verdict: Verdict

    @property
    def _heading(self) -> str:
        """The first line of the report, which says whether the step is done."""
        goal = self.step.cases[0].name
        if self.verdict.why_not_tried:
            return self.verdict.headline
        return f"✓ Done. It {goal}." if self.verdict.passed else f"Not yet. The check wants code that {goal}."

    def __repr__(self) -> str:
        """Return the result of the step as plain text. After a pass, it includes our own answer."""
        if self.verdict.passed:
            ours = textwrap.indent(self.step.new, "  ")
            return "\n".join([self._heading, _OURS, ours, textwrap.fill(self.step.debrief, WIDTH)])
        return "\n".join([self._heading, *(textwrap.indent(each.detail, "  ") for each in self.verdict.failures)])

    def _repr_mimebundle_(self, **options: Any) -> Data:
        """Return the report as HTML. A pass shows why the change works, and a failure shows hints and an answer."""
        step, passed = self.step, self.verdict.passed
        parts = [block(self._heading) if self.verdict.why_not_tried else f"<p><b>{prose(self._heading)}</b></p>"]
        if passed:
            parts.append(f"{_OURS}{block(step.new)}<p>{prose(step.debrief)}</p>")
        else:
            parts += [block(each.detail) for each in self.verdict.failures]
            parts += [fold(f"Hint {number}", f"<p>{prose(hint)}</p>") for number, hint in enumerate(step.hints, 1)]
            parts.append(fold("Show an answer", f"Replace this:{block(step.old)}with this:{block(step.new)}"))
        style = f"border-left:5px solid {_PASSED if passed else _NOT_YET};padding:4px 10px"
        return {"text/html": f'<div style="{style}">{"".join(parts)}</div>'}


def check_step(step_id: str, answer: Any) -> None:
    """Check a step of a lesson, and show what happened. A step earns no points, so a failure raises no error."""
    __tracebackhide__ = True
    try:
        verdict = judge(step := find(step_id), answer)
    except KeyboardInterrupt:
        raise CheckInterrupted from None
    if verdict.passed and (warning := remember(lambda record: record.steps.update({step_id: True}))):
        print(warning, file=sys.stderr)
    if not (shell := kernel_shell()):
        print(_Report(step, verdict))
        return
    from IPython.display import display

    display(_Report(step, verdict))  # type: ignore[no-untyped-call]
    if verdict.counterexample and shell.kernel._allow_stdin:  # Under nbval, nobody is there to press a button.
        from retrylab.learner.own_answers import offer

        offer(verdict, answer, shell)
