"""The result of a check, and its text."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from retrylab.checks.exercise import ADVICE, Case, Exercise, Picture, id_for
from retrylab.checks.status import Status

CaseStatus = Literal["passed", "failed", "not run"]
WIDTH = 100
_NO_STAGE = "Other cases"
UNSEEN = "Grading also tries hidden cases, so read your answer against every rule of its statement."


@dataclass(frozen=True)
class CaseResult:
    name: str
    status: CaseStatus
    detail: str = ""
    picture: Picture | None = None
    id: str = ""
    """The id of the case. Marks from the first release have only the name."""
    hidden: bool = False

    def __post_init__(self) -> None:
        """Make the id from the name, if no id was given."""
        object.__setattr__(self, "id", self.id or id_for(self.name))

    @classmethod
    def of(cls, case: Case, status: CaseStatus, detail: str = "", picture: Picture | None = None) -> "CaseResult":
        """Return a result for this case. A hidden case gets no picture."""
        return cls(case.name, status, detail, None if case.hidden else picture, case.id, case.hidden)


@dataclass(frozen=True)
class Verdict:
    """The result of checking one answer. Its `str` is the text that the learner reads."""

    exercise: Exercise
    results: tuple[CaseResult, ...] = ()
    why_not_tried: str = ""
    """Why no case was tried, as when the starter is untouched."""
    cause: Status = Status.FAILED
    """The status to report if no case was tried."""
    advice: tuple[CaseResult, ...] = ()
    """After a pass, the advice cases that failed. They are not among the `results`, and count for nothing."""
    blocked: dict[str, str] = field(default_factory=dict)
    """Each case that could not pass because of another's fault, and the name of that other."""
    replayable: frozenset[str] = frozenset()
    """The ids of the cases that ended in a trial with a kill or a race, which can be stepped through."""

    @property
    def status(self) -> Status:
        """Passed or failed, or else the cause that kept the answer from being tried."""
        if self.why_not_tried:
            return self.cause
        return Status.PASSED if self.passed else Status.FAILED

    @property
    def passed(self) -> bool:
        """Whether there are results, and every one is a pass."""
        return bool(self.results) and all(result.status == "passed" for result in self.results)

    @property
    def properties(self) -> dict[str, bool]:
        """Whether each case that earns partial credit passed, by name. It is empty without partial credit."""
        cases = zip(self.exercise.cases, self.results, strict=False) if self.exercise.partial_credit else ()
        return {case.name: result.status == "passed" for case, result in cases if not case.gate}

    @property
    def score(self) -> int:
        """The points earned. They are all or nothing, unless the exercise gives points for each property."""
        if earned := self.properties:
            return self.exercise.points * sum(earned.values()) // len(earned)
        return self.exercise.points if self.passed else 0

    @property
    def pictures(self) -> list[Picture]:
        """The pictures to show: a scorecard if there is partial credit, and then `picture`."""
        pictures = []
        if self.properties:
            pictures.append(Picture("scorecard", (self.properties, self.headline)))
        if self.picture:
            pictures.append(self.picture)
        return pictures

    @property
    def failures(self) -> list[CaseResult]:
        """The cases that failed, with those of earlier stages first."""
        return [result for stage in self.stages.values() for result in stage if result.status == "failed"]

    @property
    def stages(self) -> dict[str, list[CaseResult]]:
        """The results in each stage. Cases that are in no stage, such as a pack's hidden ones, come last."""
        stage_of = {case: name for name, cases in self.exercise.stages.items() for case in cases}
        stages: dict[str, list[CaseResult]] = {name: [] for name in self.exercise.stages}
        for result in self.results:
            stages.setdefault(stage_of.get(result.id, _NO_STAGE), []).append(result)
        return stages

    @property
    def failures_on_show(self) -> list[CaseResult]:
        """The failures of the first stage that has any. Later ones may only be effects of these."""
        by_stage = ([result for result in stage if result.status == "failed"] for stage in self.stages.values())
        return next(filter(None, by_stage), [])

    @property
    def counterexample(self) -> CaseResult | None:
        """The first failure that can be stepped through."""
        return next((result for result in self.failures if result.id in self.replayable), None)

    @property
    def picture(self) -> Picture | None:
        """The picture of the first failure or, after a pass, of the first case that drew one."""
        return next((result.picture for result in self.failures[:1] or self.results if result.picture), None)

    @property
    def headline(self) -> str:
        """The first line of the verdict, such as "retry: 3 of 5 cases pass"."""
        if self.why_not_tried:
            return f"{self.exercise.id}: {self.why_not_tried}"
        if self.properties:
            return f"{self.exercise.id}: {self.score} of {self.exercise.points} points"
        if self.passed:
            return f"{self.exercise.id}: all {len(self.results)} cases pass"
        passes = sum(result.status == "passed" for result in self.results)
        return f"{self.exercise.id}: {passes} of {len(self.results)} cases pass"

    def __str__(self) -> str:
        """Return the whole verdict as the learner reads it."""
        paragraphs = [self.headline]
        if self.passed:
            paragraphs += [result.detail for result in self.results if result.detail]
            paragraphs.append(textwrap.fill(self.exercise.debrief, WIDTH))
            if self.exercise.has_unseen_cases:
                paragraphs.append(UNSEEN)
            paragraphs += [f"{ADVICE} {each.name}\n{textwrap.indent(each.detail, '  ')}" for each in self.advice]
        elif self.failures:
            paragraphs += self._about_the_failures()
        return "\n\n".join(filter(None, paragraphs))

    def _about_the_failures(self) -> Iterator[str]:
        """Yield the paragraphs that follow the headline of a failed verdict."""
        failures, stages = self.failures_on_show, list(enumerate(self.stages.items(), 1))
        if self.exercise.stages:
            [(number, name)] = [(number, name) for number, (name, results) in stages if failures[0] in results]
            yield f"Stage {number} fails: {name}"
        # With partial credit, a learner may work on any property, and needs to see why that one still fails.
        in_full = len(failures) if self.exercise.partial_credit else 1
        yield from (f"FAILED  {each.name}\n{textwrap.indent(each.detail, '  ')}" for each in failures[:in_full])
        rest = [f"FAILED  {each.name}" for each in failures[in_full:]]
        if rest:
            rest.append("Only the first failure is shown in full.")
        if not_run := sum(result.status == "not run" for result in self.results):
            rest.append(f"Cases not tried: {not_run}.")
        yield "\n".join(rest)
        if self.exercise.stages:
            yield "\n".join(
                f"{_stage_label(results, failures[0]):<9} Stage {number}: {name}" for number, (name, results) in stages
            )
        yield "\n".join(
            textwrap.fill(f'"{name}" earns nothing, even if it is right, until "{blocker}" is fixed.', WIDTH)
            for name, blocker in self.blocked.items()
        )
        if self.exercise.hints:
            yield f'For a hint, run hint("{self.exercise.id}").'


def _stage_label(stage: list[CaseResult], first_failure: CaseResult) -> str:
    """Return the label that says how a stage did, such as "passes" or "not tried"."""
    if first_failure in stage:
        return "FAILS"
    if any(result.status == "failed" for result in stage):
        return "fails too"
    return "passes" if stage and all(result.status == "passed" for result in stage) else "not tried"
