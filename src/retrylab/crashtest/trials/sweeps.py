"""Plans the trials of each fault, has the workers make them, and confirms those that end badly."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from retrylab.crashtest.changes import Action, Point, Trouble
from retrylab.crashtest.compare.items import shape
from retrylab.crashtest.contain.pool import Job, Pool
from retrylab.crashtest.contain.states import State
from retrylab.crashtest.options import Fault, Options
from retrylab.crashtest.outcomes import BEFORE_A_RERUN, Harm, Trial
from retrylab.crashtest.trials import sampling
from retrylab.crashtest.trials.baseline import Baseline

_MOST_RACES, MOST_REQUESTS = 200, 40
_ALWAYS_KILLED = Action.TIMES, Action.EMPTY, Action.REQUEST, Action.TALK
_SEPARATE_HARMS = (*BEFORE_A_RERUN, Harm.SENT_TWICE)
"""The harms that get a finding of their own. Each needs its own fix, even where one line causes several."""


@dataclass
class PlannedTrial:
    """A planned trial of one fault at one point, with its outcome once it has been made."""

    fault: Fault
    point: Point | None
    job: Job
    real: Job | None = None
    """The same fault with a real kill, where `job` starts from a snapshot."""
    early: bool = False
    """In a race, whether the pause is before the change."""
    part: int = 0
    trouble: Trouble | None = None
    lasts: bool = False
    """Whether the trouble also meets every later request."""
    removed: tuple[str, ...] = ()
    """The leftovers that are removed before the rerun. Such a trial is made only after one that they have stopped."""
    trial: Trial = field(default_factory=Trial)
    is_made: bool = False
    unconfirmed: Trial | None = None
    """A bad end that did not recur when the trial was made again."""

    @property
    def symptom(self) -> Hashable:
        """A key that is the same for bad trials that went wrong in the same way."""
        trial = self.trial
        if not trial.exit.ok:
            return trial.exit.status, shape(trial.exit.output[-200:].strip().rpartition("\n")[2])
        first = trial.judgement.damage[0]
        return (
            trial.hidden,
            shape(first.path),
            first.harm if first.harm in (Harm.TORN, Harm.REPEATED, *_SEPARATE_HARMS) else None,
            shape("".join(first.detail)) if first.harm in (Harm.CHECK, Harm.CRASH) else "",
        )

    @property
    def site(self) -> Hashable:
        """A key for the place of the fault: its line, or else its command and action."""
        if not self.point:
            return None
        return self.point.line or (shape(self.point.command), self.point.moment.action)


def plans_for(fault: Fault, baseline: Baseline, options: Options) -> list[PlannedTrial]:
    """Plan the trials of one fault."""
    points = [point for point in baseline.points if point.moment.action not in (Action.SYNC, Action.START)]
    match fault:
        case Fault.AGAIN:
            return [PlannedTrial(fault, None, ("again", (baseline.second_runs,)))]
        case Fault.KILL | Fault.POWER:
            return _crash_plans(fault, baseline, has_services=bool(options.services))
        case Fault.RACE:
            # A pause after one change is worth trying only if the command may look at something before its next.
            races = []
            for point, following in zip(points, [*points[1:], None], strict=False):
                goes_on = following and (following.line, following.command, following.path) == (
                    point.line,
                    point.command,
                    point.path,
                )
                for early in (True,) if goes_on else (True, False):
                    races.append(PlannedTrial(fault, point, ("race", (point.moment, early)), early=early))
            return sampling.spread(
                races, _MOST_RACES, lambda each: (each.site, each.point and each.point.moment[:2], each.early)
            )
        case Fault.FULL_DISK:
            return [
                PlannedTrial(fault, point, ("full_disk", (point.moment, part)), part=part)
                for point in points
                if point.moment.action is Action.WRITE
                for part in sorted({0, point.part})
            ]
        case Fault.NETWORK:
            return _network_plans([point for point in points if point.moment.action is Action.REQUEST])
        case Fault.CHILD:
            deaths = (point for point in baseline.points if point.by_a_child and point.moment.action is not Action.SYNC)
            return [PlannedTrial(fault, point, ("child", (point.moment,))) for point in deaths]


def _network_plans(requests: Sequence[Point]) -> list[PlannedTrial]:
    """Plan the network trials, in which each request meets each trouble once.

    The first request to each route from each line also meets two outages.
    """

    def site(point: Point) -> Hashable:
        return point.line, shape(point.path)

    plans, sites = [], set()
    for point in sampling.spread(requests, MOST_REQUESTS, site):
        outages = () if site(point) in sites else (Trouble.UNAVAILABLE, Trouble.HANG)
        sites.add(site(point))
        for trouble, lasts in [*((each, False) for each in Trouble), *((each, True) for each in outages)]:
            job = "network", (point.moment, trouble, lasts)
            plans.append(PlannedTrial(Fault.NETWORK, point, job, trouble=trouble, lasts=lasts))
    return plans


def _crash_plans(fault: Fault, baseline: Baseline, *, has_services: bool) -> list[PlannedTrial]:
    """Plan a kill or a power cut after each change that leaves a new state.

    No snapshot holds a service, so with one each kill is real.
    """
    power = fault is Fault.POWER
    plans, last = [], None
    for point, state, sent in zip(
        baseline.points, baseline.cut if power else baseline.killed, baseline.sent, strict=True
    ):
        assert state is not None
        if point.moment.action is Action.START:
            continue
        if (outline := _outline(state)) != last or point.moment.action in _ALWAYS_KILLED:
            real = "kill", (point.moment, power)
            plans.append(PlannedTrial(fault, point, real if has_services else ("rerun", (state, sent)), real))
        last = outline
    return plans


def behind_the_leftovers(plans: Sequence[PlannedTrial]) -> list[PlannedTrial]:
    """Plan each kill again whose rerun a leftover has stopped, this time with the leftover removed.

    A stale lock would otherwise hide every other fault.
    """
    further = []
    for each in plans:
        if each.fault is Fault.KILL and each.real and (names := each.trial.blockers) and not each.trial.exit.ok:
            job, real = (("without_leftovers", (names, name, *arguments)) for name, arguments in (each.job, each.real))
            further.append(PlannedTrial(each.fault, each.point, job, real, removed=names))
    return further


def _outline(state: State) -> dict[str, object]:
    """Return a state without its times, so that two states can be compared."""
    return {path: (entry.mode, entry.owner, entry.content) if entry else None for path, entry in state.items()}


Tick = Callable[[PlannedTrial], object]


def make(pool: Pool, plans: Sequence[PlannedTrial], tick: Tick) -> None:
    """Have the workers make these trials, store each outcome in its plan, and call `tick` with it."""
    for place, trial in pool.share([(name, (*arguments, False)) for name, arguments in (each.job for each in plans)]):
        plans[place].trial, plans[place].is_made = trial, True
        tick(plans[place])


def _make_thoroughly(pool: Pool, plans: Sequence[PlannedTrial], tick: Tick) -> None:
    """Make bad trials again, with a real kill and the whole timeout.

    A trial that had been stopped for waiting is cleared if it now ends well. Any other that ends well this time is kept
    as unconfirmed, and so becomes a question.
    """
    for place, trial in pool.share(list(map(_thorough_job, plans))):
        plan = plans[place]
        was_cut_short = plan.trial.exit.status is None
        if trial.reached and (trial.is_bad or was_cut_short):
            plan.trial = trial
        elif trial.reached:
            plan.trial, plan.unconfirmed = trial, plan.trial
        tick(plan)


def _thorough_job(plan: PlannedTrial) -> Job:
    """Return the worker's job that repeats a bad trial in full, to confirm it."""
    name, arguments = plan.real or plan.job
    if plan.trial.exit.status is None:
        return "with_time_to_wait", (name, *arguments, True)
    return name, (*arguments, True)


def by_symptom(plans: Sequence[PlannedTrial]) -> list[list[PlannedTrial]]:
    """Group the bad trials by their fault and their symptom."""
    groups = defaultdict(list)
    for plan in plans:
        if plan.trial.is_bad:
            groups[plan.fault, plan.symptom].append(plan)
    return list(groups.values())


def by_cause(plans: Sequence[PlannedTrial]) -> list[list[PlannedTrial]]:
    """Group the bad trials by cause, which is the site at which their symptom first appears.

    A loop gives one symptom for each file, but all of them start on the same line.
    """
    causes: dict[Hashable, list[PlannedTrial]] = defaultdict(list)
    for group in by_symptom(plans):
        first = group[0].trial
        apart = [each.harm for each in first.judgement.damage[:1] if each.harm in _SEPARATE_HARMS and first.exit.ok]
        causes[group[0].fault, group[0].site, first.exit.ok, *apart] += group
    return list(causes.values())


def confirm(pool: Pool, plans: Sequence[PlannedTrial], tick: Tick) -> None:
    """Make the first trial of each cause again, thoroughly.

    If that ends well, the next trial of the cause becomes its first, and is made again too.
    """
    trusted: set[int] = set()

    while causes := [cause for cause in by_cause(plans) if cause[0].point and id(cause[0]) not in trusted]:
        firsts = [cause[0] for cause in causes]
        _make_thoroughly(pool, firsts, tick)
        # A wait that ended once is likely to end for the others, and they can then be made side by side.
        rest = [each for cause in causes if not cause[0].trial.is_bad for each in cause[1:]]
        slow = [each for each in rest if each.trial.exit.status is None]
        _make_thoroughly(pool, slow, tick)
        trusted.update(map(id, firsts + slow))
