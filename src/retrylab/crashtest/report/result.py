"""The result of a crash test, in forms for a terminal, a program, a notebook and pytest."""

import html
import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from retrylab.crashtest.declarations import Flag
from retrylab.crashtest.options import Fault
from retrylab.crashtest.report.parts import Finding, Question, Sweep, printable
from retrylab.crashtest.report.timelines import Timeline
from retrylab.errors import PlainError
from retrylab.version import VERSION

if TYPE_CHECKING:
    from retrylab.plots import Chart

_SHOWN = 5


class Verdict(StrEnum):
    SAFE = "safe"
    UNSAFE = "unsafe"
    INCONCLUSIVE = "inconclusive"

    def __repr__(self) -> str:
        return repr(self.value)


class NotSafe(PlainError, AssertionError):
    """The error that `assert_safe` raises. Its message is the whole report."""


@dataclass(frozen=True, repr=False)
class Result:
    """The verdict of a crash test, with its findings, questions and notes. It is true only if the verdict is safe."""

    command: tuple[str, ...]
    sweeps: tuple[Sweep, ...] = ()
    findings: tuple[Finding, ...] = ()
    doubts: tuple[str, ...] = ()
    """What could not be judged."""
    questions: tuple[Question, ...] = ()
    notes: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    """The options with which the command line would make this test."""
    program: str = "retrylab"
    timelines: tuple[Timeline, ...] = ()

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why it cannot be called safe, even with no finding."""
        return (*self.doubts, *(f"{question.text} {question.evidence}" for question in self.questions))

    @property
    def suggested(self) -> list[str]:
        """The arguments that answer yes to every question."""
        answers = dict.fromkeys(answer for question in self.questions for answer in question.answer)
        return [str(word) for answer in answers for word in answer]

    @property
    def next_command(self) -> str:
        """The command line that repeats this test, with a yes to every question."""
        return printable(shlex.join([self.program, "crashtest", *self.arguments, *self.suggested, "--", *self.command]))

    @property
    def verdict(self) -> Verdict:
        """Unsafe if there is a finding, inconclusive if there is a doubt or a question, and otherwise safe."""
        if self.findings:
            return Verdict.UNSAFE
        return Verdict.INCONCLUSIVE if self.reasons else Verdict.SAFE

    @property
    def title(self) -> str:
        """The command that was tested, as one printable line."""
        return printable(shlex.join(self.command))

    def __bool__(self) -> bool:
        """Return whether the verdict is safe. An inconclusive result is false."""
        return self.verdict is Verdict.SAFE

    def assert_safe(self) -> None:
        """Fail a test, with the whole report, unless the verdict is safe."""
        __tracebackhide__ = True
        if not self:
            raise NotSafe(f"{self.title} is {self.verdict}\n{self}")

    def word_for(self, sweep: Sweep) -> str:
        """Return the verdict on one fault: "UNSAFE", "unsure" or "safe"."""
        if sweep.bad:
            return "UNSAFE"
        return "unsure" if self.reasons else "safe"

    def __str__(self) -> str:
        """Return the report as a terminal shows it."""
        doubts = [f"{'Not judged' if self.findings else 'INCONCLUSIVE'}: {doubt}" for doubt in self.doubts]
        blocks = [self._sweeps(), self._retries(), [*doubts, *self.notes], self._questions(), self._closing_line()]
        return printable("\n\n".join(filter(None, map("\n".join, blocks))))

    __repr__ = __str__

    def _sweeps(self) -> Iterator[str]:
        """Yield the report's line for each fault, followed by the findings of that fault."""
        explained: list[Finding] = []
        for sweep in self.sweeps:
            summary = sweep.summary or ("the reason is below" if self.reasons and not sweep.bad else "")
            yield f"{sweep.fault:<11}{self.word_for(sweep):<8}{summary}".rstrip()
            ours, blocks = [finding for finding in self.findings if finding.fault is sweep.fault], []
            for finding in ours[:_SHOWN]:
                blocks.append(finding.text_after(explained))
                explained.append(finding)
            if len(ours) > _SHOWN:
                blocks.append(f"And {len(ours) - _SHOWN} more causes, which --report and --json list.")
            yield from (f"  {line}".rstrip() for line in "\n\n".join(blocks).splitlines())
            if blocks and sweep is not self.sweeps[-1]:
                yield ""

    def _retries(self) -> Iterator[str]:
        """Yield the report's lines about how the command retries."""
        if self.timelines:
            yield "How it retries, if the server stays down:"
        yield from (f"  {line}" for timeline in self.timelines for line in timeline.lines())

    def _questions(self) -> Iterator[str]:
        """Yield the report's questions, and the command that answers yes to them."""
        for question in self.questions:
            yield f"{'Question' if self.findings else 'INCONCLUSIVE'}: {question.text}\n  {question.evidence}"
        if self.suggested:
            yield f"If {'an' if self.questions[1:] else 'the'} answer is no, the job needs a fix. Otherwise, run this:"
            yield f"  {self.next_command}"
            if misplaced := set(Flag).intersection(self.command):
                yield f"The command has {min(misplaced)} in it. If that is meant for crashtest, put it before the --."

    def _closing_line(self) -> Iterator[str]:
        """Yield the report's closing line, if there are several findings."""
        if self.findings[1:]:
            advice = "Start with the first, because one fix often removes several."
            yield f"UNSAFE, with {len(self.findings)} findings. {advice}"

    def json(self) -> str:
        """Return the result as JSON text, in format 1."""
        tried = {each.fault: {"trials": len(each.marks), "bad": each.bad} for each in self.sweeps}
        content: dict[str, object] = {"format": 1, "version": VERSION, "verdict": self.verdict}
        content |= {"findings": list(map(_plain, self.findings)), "tried": tried}
        content |= {"reasons": self.reasons, "notes": self.notes, "suggested": self.suggested}
        content |= {"retries": [timeline.plain() for timeline in self.timelines]}
        return json.dumps(content, indent=2)

    def chart(self, title: str | None = None) -> "Chart | None":
        """Return the crash strip, with a square for each trial. Return None if there were none."""
        from retrylab import plots

        strips = {
            f"{sweep.fault}: {sweep.summary}": [(printable(m.place), m.harm and printable(m.harm)) for m in sweep.marks]
            for sweep in self.sweeps
            if sweep.fault is not Fault.AGAIN and sweep.marks
        }
        return plots.fault_strips(strips, title or f"The verdict is {self.verdict}") if strips else None

    def retry_chart(self, title: str = "The attempts and the waits, if the server stays down") -> "Chart | None":
        """Return the retry timeline. Return None if no request met an outage."""
        if not (rows := {printable(name): spans for each in self.timelines for name, spans in each.rows().items()}):
            return None
        from retrylab import plots

        return plots.calls_and_waits(rows, title)

    def html(self) -> str:
        """Return a page that needs no other file."""
        from retrylab.crashtest.report.page import page

        return page(self, [lesson for finding in self.findings for lesson in finding.lessons])

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        """Return the report for a notebook to show: as text, and as HTML with its charts."""
        shown = f"<pre style='white-space:pre;overflow-x:auto'>{html.escape(str(self), quote=False)}</pre>"
        for strip in filter(None, [self.chart(), self.retry_chart()]):
            shown += (
                f'\n<img width="810" alt="{html.escape(strip.description)}" src="data:image/png;base64,{strip.png}">'
            )
        return {"text/plain": str(self), "text/html": shown}


def _plain(finding: Finding) -> dict[str, object]:
    """Return a finding as plain data for JSON."""
    names = "fault", "file", "line", "program", "damage", "when", "path", "detail", "advice", "points", "output"
    look = None
    if finding.look:
        look = finding.look._asdict() | {"lines": [line._asdict() for line in finding.look.lines]}
    more = {"versions": finding.versions._asdict() if finding.versions else None, "look": look}
    return {name: getattr(finding, name) for name in names} | more
