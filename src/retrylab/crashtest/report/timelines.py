"""How the command retries each request, as the outages of the `network` fault have shown."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from retrylab.crashtest.changes import Trouble
from retrylab.crashtest.outcomes import Retries, duration
from retrylab.crashtest.trials.sweeps import PlannedTrial
from retrylab.text import counted

_LISTED, _DRAWN = 8, 40
_NO_WAIT = 0.005


class Timeline(NamedTuple):
    """How the command retries one request in each of two outages."""

    request: str
    """Its route, and the line that sends it."""
    refused: Retries
    """The attempts when every one gets a 503."""
    hung: Retries
    """The attempts when none is answered."""

    @property
    def worst_case(self) -> float | None:
        """The seconds until the command ends, in the longer of the two outages. It is None if no end was seen."""
        return max(self.refused.seconds, self.hung.seconds) if self.refused.ends and self.hung.ends else None

    def lines(self) -> list[str]:
        """Return the timeline as lines of the text report."""
        refused, hung = self.refused, self.hung
        jitter = ""
        if _waits(refused):
            jitter = ", with jitter" if refused.has_jitter else ", with no jitter"
        limit = f"with a time limit of {duration(max(hung.calls))}" if hung.ends or hung.waits else "with no time limit"
        worst = "no end was seen" if self.worst_case is None else f"the job ends after {duration(self.worst_case)}"
        if refused.has_jitter and hung.ends:
            worst += ", and jitter can make that longer"
        return [
            self.request,
            f"  on a 503:    {_attempts(refused)}{_waits(refused)}{jitter}",
            f"  on a hang:   {_attempts(hung)}, {limit}",
            f"  worst case:  {worst}",
        ]

    def rows(self) -> dict[str, list[tuple[str, float]]]:
        """Return its two outages in the form that `plots.calls_and_waits` draws."""
        name = self.request.replace(", at ", "\n")
        outages = {"503": self.refused, "hang": self.hung}
        return {f"{name}, {label}{_caveat(each)}": list(_spans(each)) for label, each in outages.items()}

    def plain(self) -> dict[str, object]:
        """Return the timeline as plain data for JSON."""
        return {
            "request": self.request,
            "attempts": len(self.refused.calls) if self.refused.ends and not self.refused.has_more else None,
            "waits": [round(wait, 3) for wait in self.refused.waits],
            "jitter": self.refused.has_jitter,
            "worst_case": None if self.worst_case is None else round(self.worst_case, 1),
        }


def timelines_of(plans: Sequence[PlannedTrial]) -> Iterator[Timeline]:
    """Yield a timeline for each request that met both outages."""
    outages = {(each.point, each.trouble): each.trial.retries for each in plans if each.lasts}
    for (point, trouble), refused in outages.items():
        if point and trouble is Trouble.UNAVAILABLE and refused and (hung := outages.get((point, Trouble.HANG))):
            place = f"{point.line.file}:{point.line.number}" if point.line else point.moment.program
            yield Timeline(f"{point.path}, at {place}", refused, hung)


def _attempts(retries: Retries) -> str:
    """Say how many attempts there were."""
    if retries.waits and not retries.ends:
        return "attempts without end"
    count = counted(len(retries.calls), "attempt")
    return f"over {count}" if retries.has_more else count


def _waits(retries: Retries) -> str:
    """Return a phrase that lists the waits between the attempts, or "" if there were none."""
    if not any(wait > _NO_WAIT for wait in retries.waits):
        return ""
    listed = ", ".join(duration(wait).removesuffix(" s") for wait in retries.waits[:_LISTED])
    return f", after waits of {listed}{', …' if retries.waits[_LISTED:] else ''} s"


def _caveat(retries: Retries) -> str:
    """Return a note for the chart's label if the chart does not show all the attempts, or else ""."""
    if not retries.ends:
        return " (no end)"
    return f" (first {_DRAWN})" if retries.calls[_DRAWN:] else ""


def _spans(retries: Retries) -> Iterator[tuple[str, float]]:
    """Yield the length of each call and each sleep to draw, in order."""
    for number, call in enumerate(retries.calls[:_DRAWN]):
        if number:
            yield "sleep", retries.waits[number - 1]
        yield "call", call
