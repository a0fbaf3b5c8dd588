"""What an exercise is made of, and the helpers that its cases are written with."""

import itertools
import re
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from retrylab.faults import clock
from retrylab.faults.values import NotInspected, plain, same
from retrylab.sandbox import child
from retrylab.sandbox.limits import LIMIT
from retrylab.sandbox.outcome import Outcome, without_random_places

FORKING_LIMIT = 20.0
"""The time limit for a case that runs the answer in many processes, each of which has the usual limit."""
STARTER = "not_implemented"
"""The command that stands where a Bash answer should be."""
ADVICE = "Worth fixing, though it costs no points:"


@dataclass(frozen=True)
class Picture:
    """A call to a function in `retrylab.plots`, to be made later, and only if there is a notebook to show it."""

    plot: str
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Remark:
    """What a case has to show, beyond pass or fail."""

    text: str = ""
    picture: Picture | None = None
    blocked_by: str = ""
    """The name of another case, whose fault kept this one from being seen."""


class Failure(BaseException):
    """Raised by a case to fail the answer. The text says what happened, and does not give away the fix."""

    def __init__(self, *lines: str, picture: Picture | None = None, blocked_by: str = "") -> None:
        self.remark = Remark("\n".join(lines), picture, blocked_by)


Trial = TypeVar("Trial", bound=Callable[[Any], Remark | None])


@dataclass(frozen=True)
class Case:
    """One test of an answer. `trial` is called with the answer, and raises `Failure` if the answer is wrong."""

    id: str
    """The id under which marks for this case are stored. It stays when the name is reworded."""
    name: str
    trial: Callable[[Any], Remark | None]
    limit: float
    gate: bool
    """Whether later cases are skipped if this one fails, because they would mean nothing."""
    lane: str = ""
    """The name of a group of cases that are never tried at the same time, because they share some work."""
    hidden: bool = False
    """Whether a student is told only the case's name, and not what it tried."""
    place: tuple[str, int] | None = None
    """The file and line that add the case, if it comes from a pack."""


def id_for(name: str) -> str:
    """Return the id of a case that is given none. To reword the case's name, first pass this as `id`."""
    return re.sub(r"\W+", "_", name.lower()).strip("_")


@dataclass(frozen=True, kw_only=True)
class Exercise:
    """A task for the learner, with its points, its hints and the cases that judge an answer."""

    id: str
    points: int
    hints: tuple[str, ...] = ()
    """The hints in order: a question, then the idea, then nearly the code."""
    debrief: str = ""
    """Why a passing answer works, and where it stops working."""
    needs: tuple[str, ...] = ()
    """The programs that a Bash answer cannot do without, apart from Bash."""
    partial_credit: bool = False
    """Whether each case that is not a gate earns an equal share of the points. If not, it is all or nothing."""
    stages: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For a large exercise: the ids of each stage's cases, by the stage's name. A verdict shows one stage at a time."""
    cases: list[Case] = field(default_factory=list)
    advice: list[Case] = field(default_factory=list)
    """Cases that are tried only after a pass, and that cost nothing."""
    has_unseen_cases: bool = False
    """Whether the grader has hidden cases, which are not among `cases`."""

    @property
    def script(self) -> str | None:
        """The name of the answer's file, if it is a Bash script."""
        return f"{self.id.removesuffix('_sh')}.sh" if self.id.endswith("_sh") else None

    @property
    def call(self) -> str:
        """The line of code with which a notebook checks the answer."""
        return f"check({self.arguments})"

    @property
    def arguments(self) -> str:
        """What a notebook passes to `check`, `step_through` and `play_answer`."""
        answer = f'Path("{self.script}")' if self.script else self.id
        return f'"{self.id}", {answer}'

    def case(
        self, name: str, *, limit: float = LIMIT, gate: bool = False, lane: str = "", id: str = ""
    ) -> Callable[[Trial], Trial]:
        """Add a case. Put the simplest first: the first to fail is the one that a verdict shows in full."""

        def add(trial: Trial) -> Trial:
            self.cases.append(Case(id or id_for(name), name, trial, limit, gate, lane))
            return trial

        return add

    def advise(self, name: str, *, limit: float = LIMIT) -> Callable[[Trial], Trial]:
        """Add a case for a flaw too slight to cost a pass. A learner who fails it is shown what happened."""

        def add(trial: Trial) -> Trial:
            self.advice.append(Case(id_for(name), name, trial, limit, gate=False))
            return trial

        return add


def given(situation: str) -> None:
    """Describe what is about to be tried. Whatever goes wrong next, even a hang, is reported under this.

    The record of the answer's real sleeps starts again from here.
    """
    clock.real_sleeps.clear()
    child.parent.send(situation)


_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 64
_brief.maxlist = _brief.maxtuple = 12


def brief(value: object) -> str:
    """Return the repr of a value, shortened for a verdict."""
    return repr(value) if isinstance(value, NotInspected) else _brief.repr(value)


def literal(text: str | bytes) -> str:
    """Return an input as Python that can be pasted. Nothing is cut out of a long one: what repeats is multiplied."""
    if len(text) <= 64:
        return repr(text)
    lines = text.splitlines(keepends=True)
    if len(lines) > 1 and len(set(lines)) == 1:
        return f"({literal(lines[0])}) * {len(lines)}"
    runs = [(unit, len(list(run))) for unit, run in itertools.groupby(text[at : at + 1] for at in range(len(text)))]
    if len(runs) > 4:
        return repr(text)
    return " + ".join(f"{unit!r} * {count}" if count > 1 else repr(unit) for unit, count in runs)


def figure(number: float) -> str:
    """Format a number, with enough digits that two which a check tells apart also look different."""
    return f"{number:.12g}"


def expect(what: str, got: object, wanted: object) -> None:
    """Fail unless `got` equals `wanted`. True and False must be just that, and not 1, 0 or None.

    NumPy's values count as Python's, and arrays are compared by shape and content.
    """
    if not same(got, wanted) or (isinstance(plain(wanted), bool) and not isinstance(plain(got), bool)):
        width = max(len(what), len("expected")) + 1
        raise Failure(f"{what + ':':<{width}}  {brief(got)}", f"{'expected:':<{width}}  {brief(wanted)}")


def expect_raised(call: Callable[[], object], error: BaseException, origin: str) -> None:
    """Fail unless `call` lets out this very exception."""
    result = raised = None
    try:
        result = call()
    except BaseException as caught:
        raised = caught
    expect_same_error(result, raised, error, origin)


def expect_same_error(result: object, raised: BaseException | None, error: BaseException, origin: str) -> None:
    """Fail unless `raised` is the very exception `error`. `result` and `origin` are for the message."""
    if raised is error:
        return
    if isinstance(raised, Failure | NotImplementedError):
        raise raised
    if raised is None:
        ending = f"returned {brief(result)}."
    else:
        ending = "raised a copy of it." if repr(raised) == repr(error) else str(Outcome.of_error(raised))
    raise Failure(f"Your code {ending}", f"Expected {origin}, {error!r}, to come out.")


def last_printed(output: str) -> list[str]:
    """Return lines for a verdict that quote the end of an answer's output, if it had any."""
    lines = without_random_places(output[-2000:]).splitlines()[-5:]
    tame = ["".join(each if each.isprintable() else "?" for each in line.expandtabs()[:100]) for line in lines]
    return ["The last lines that it printed:", *(f"  | {line}" for line in tame)] if lines else []


def times(count: int) -> str:
    """Return a count in words: "once", "twice", "3 times" and so on."""
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")
