"""Builds the result from all the trials: its findings, its questions, and notes on what was tried and left out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from retrylab.crashtest.changes import Action
from retrylab.crashtest.compare.suggest import declare, entangled
from retrylab.crashtest.declarations import Declaration, Flag
from retrylab.crashtest.options import Fault, Options
from retrylab.crashtest.outcomes import Harm, duration
from retrylab.crashtest.report import findings
from retrylab.crashtest.report.parts import Mark, Question, Sweep
from retrylab.crashtest.report.result import Result
from retrylab.crashtest.report.timelines import timelines_of
from retrylab.crashtest.trials.baseline import Baseline
from retrylab.crashtest.trials.sweeps import MOST_REQUESTS, PlannedTrial, by_cause
from retrylab.crashtest.trials.wording import damage_of
from retrylab.text import counted

_LISTED = 5
_UNSTEADY = "Its changes differ so much from run to run that"
_QUESTIONS = {
    Flag.LOG: "Is {} only a log, in which an extra or a missing line does no harm?",
    Flag.SERIES: "Is {} a series, in which one more whole copy does no harm?",
    Flag.IGNORE: "Can {} be left out, because nothing depends on what it holds?",
    Flag.RANDOM: "May the random values in {} change, because nothing else relies on them?",
    Flag.UNORDERED: "May the lines of {} come in any order?",
    Flag.KEYED: "Does the real server act only once when it gets {} twice with the same Idempotency-Key?",
    Flag.REFUSAL: "Is exit status {} how the job refuses to run beside another copy?",
}
_DECLARED = {
    Flag.LOG: "new lines in {}",
    Flag.SERIES: "how many there are of {}",
    Flag.IGNORE: "all of {}",
    Flag.RANDOM: "the random values in {}",
    Flag.UNORDERED: "the order of {}",
    Flag.KEYED: "repeats of {} with the same Idempotency-Key",
    Flag.REFUSAL: "exit status {} in a race",
}


def result_of(
    options: Options, baseline: Baseline, plans: Sequence[PlannedTrial], doubts: list[str], *, is_whole: bool = True
) -> Result:
    """Build the result from the trials. `is_whole` is false for a test that stopped early."""
    plans = sorted(plans, key=lambda plan: options.faults.index(plan.fault))
    order = {id(plan): place for place, plan in enumerate(plans)}
    causes = sorted(by_cause(plans), key=lambda cause: order[id(cause[0])])
    causes = [sorted(cause, key=lambda plan: order[id(plan)]) for cause in causes]
    numbers = {id(plan): number for number, cause in enumerate(causes, 1) for plan in cause}
    sweeps = []
    for fault in options.faults:
        ours = [plan for plan in plans if plan.fault is fault and not plan.removed]
        marks = tuple(_mark(each, numbers.get(id(each))) for each in ours if each.trial.reached)
        is_idle = fault is Fault.NETWORK and len(options.faults) > 1
        if ours or (is_whole and not is_idle):
            sweeps.append(Sweep(fault, marks, len(ours) - len(marks), has_invariant=bool(options.invariant)))
        doubts = [*doubts, *_untried(ours)]
    if is_whole and not plans and baseline.changes[Action.TALK]:
        doubts = [*doubts, "No fault could be tried. Add kill to --faults."]
    questions = [] if options.check else list(_about_noise(options, baseline, plans))
    notes = [
        *baseline.notes,
        *(_sampled(options, baseline, plans) if is_whole else ()),
        *_notes_on_what_is_left_out(options, baseline, plans),
    ]
    return Result(
        options.command,
        tuple(sweeps),
        tuple(findings.finding_of(cause, options.command, baseline.points) for cause in causes),
        tuple(doubts),
        (*_about_differences(plans), *questions),
        tuple(notes),
        options.arguments,
        timelines=tuple(timelines_of(plans)),
    )


def _mark(plan: PlannedTrial, finding: int | None) -> Mark:
    """Return a trial's mark for the chart."""
    harm = findings.aftermath(plan, plan.trial) if plan.trial.is_bad else None
    return Mark(findings.place(plan.point), harm, finding, bool(plan.trial.judgement.asks or plan.unconfirmed))


def _untried(plans: Sequence[PlannedTrial]) -> Iterator[str]:
    """Yield a doubt if too many trials of one fault never reached their point."""
    made = [plan for plan in plans if plan.trial.reached]
    sites = {plan.site for plan in made}
    if missed := next((plan for plan in plans if plan.site not in sites), None):
        yield f"{_UNSTEADY} {missed.fault} never reached {findings.place(missed.point)}"
    elif 4 * len(made) < 3 * len(plans):
        yield f"{_UNSTEADY} {made[0].fault} reached only {len(made)} of {len(plans)}."


def _about_differences(plans: Sequence[PlannedTrial]) -> Iterator[Question]:
    """Yield the questions that the trials raise, including one about damage that did not recur."""
    seen: dict[Declaration, str] = {}
    for plan in (each for each in plans if not each.trial.is_bad):
        for declaration, damage in plan.trial.judgement.asks:
            if declaration not in seen:
                seen[declaration] = findings.evidence(plan, damage)
    if any(damage.harm is Harm.CRASH for plan in plans for damage in plan.trial.judgement.damage):
        seen = {each: seen[each] for each in seen if each.flag is not Flag.REFUSAL}  # A yes would hide the crash.
    yield from _grouped(seen)
    flukes = [(each, each.unconfirmed) for each in plans if each.unconfirmed]
    if flukes and not any(plan.trial.is_bad for plan in plans):
        damaged = {each.path for _, trial in flukes for each in trial.judgement.damage}
        answer = tuple(filter(None, (declare(Flag.IGNORE, path) for path in sorted(damaged))))
        is_about_files = all(trial.exit.ok for _, trial in flukes) and len(answer) == len(damaged)
        text = f"Can {_listed(damaged)} be left out?" if is_about_files else "Does the job sometimes fail by chance?"
        seen_once = f"{findings.when(flukes[0][0])}\n  {findings.sentence(*flukes[0])} A second try did not show it."
        yield Question(f"{text} If not, judge it with --check.", answer if is_about_files else (), seen_once)


def _about_noise(options: Options, baseline: Baseline, plans: Sequence[PlannedTrial]) -> Iterator[Question]:
    """Yield the questions about files that differ between clean runs."""
    unsettled = {
        declaration: f"Between clean runs, {damage_of(difference).clause}. If it is a result, judge it with --check."
        for declaration, difference in baseline.known.unsettled.items()
    }
    yield from _grouped(unsettled)
    asked = (ask.declaration for plan in plans for ask in plan.trial.judgement.asks)
    names, are_secrets = entangled(baseline.random_items, options.declared.plus([*unsettled, *asked]))
    seen = "They hold random values, which are masked. So the comparison cannot tell whether they belong together."
    if are_secrets:
        yield Question(f"Do {_listed(names)} have to match? Give a --check that tests that they do.", (), seen)
    elif names:
        answer = tuple(dict.fromkeys(filter(None, (declare(Flag.RANDOM, name) for name in names))))
        yield Question(f"Are {_listed(names)} independent of each other? If not, give a --check.", answer, seen)


def _grouped(seen: dict[Declaration, str]) -> Iterator[Question]:
    """Yield a question for each declaration, or one for all of a kind if there are too many to read."""
    kinds = defaultdict(list)
    for declaration in seen:
        kinds[declaration.flag].append(declaration)
    for flag, each in kinds.items():
        groups = [[one] for one in each] if len(each) <= _LISTED else [each]
        for group in groups:
            subject = f"each of {_listed(one.value for one in group)}" if group[1:] else group[0].value
            yield Question(_QUESTIONS[flag].format(subject), tuple(group), seen[group[0]])


def _listed(paths: Iterable[str]) -> str:
    """Join names in sorted order, as in "a, b and c". A long list ends with a count of the rest."""
    names = sorted(paths)
    names = [*names[:_LISTED], f"{len(names) - _LISTED:,} more"] if names[_LISTED:] else names
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _sampled(options: Options, baseline: Baseline, plans: Sequence[PlannedTrial]) -> Iterator[str]:
    """Yield the notes that say how many of a clean run's changes the trials cover."""
    if options.faults == (Fault.AGAIN,):
        return
    made = baseline.changes.total() - baseline.changes[Action.SYNC] - baseline.changes[Action.START]
    points = [point for point in baseline.points if point.moment.action not in (Action.SYNC, Action.START)]
    if len(points) >= made:
        yield f"A clean run makes {counted(made, 'change')}, and the trials cover every one."
    else:
        covers = "every line and program that changes a file"
        covers = covers if all(point.line for point in points) else "every program, though not all its lines are known"
        sample = f"a sample of {len(points)}, which covers {covers}"
        yield f"A clean run makes {made:,} changes. Faults were tried at {sample}."

    if Fault.NETWORK in options.faults and (requests := baseline.changes[Action.REQUEST]) > MOST_REQUESTS:
        yield f"Network faults were tried at a sample of its {requests:,} requests, which covers every line and route."
    if Fault.NETWORK in options.faults and baseline.changes[Action.TALK]:
        yield "Network faults are tried only on plain HTTP, so none was tried on the rest of its traffic."
    kills = sum(each.fault is Fault.KILL and not each.removed for each in plans)
    if Fault.KILL in options.faults and (alike := len(points) - kills) > 0:
        yield f"No kill was needed after {counted(alike, 'change')} that left every file as it was."


def _notes_on_what_is_left_out(options: Options, baseline: Baseline, plans: Sequence[PlannedTrial]) -> Iterator[str]:
    """Yield the notes that say what was not compared, and what the test has assumed."""
    declared = options.declared
    is_declared = (Flag.LOG, Flag.IGNORE)
    masked = [
        name for name in baseline.known.noise.masked if not any(declared.find(flag, name) for flag in is_declared)
    ]
    if masked:
        yield f"Not compared, because it differs between clean runs too: a part of {_listed(masked)}."
    flags = [Flag.REFUSAL] if options.check else list(_DECLARED)
    if parts := [_DECLARED[flag].format(_listed(declared.values[flag])) for flag in flags if declared.values[flag]]:
        yield f"Not compared, as you declared: {'; '.join(parts)}."
    trials = [plan.trial for plan in plans]
    stranded = (each.path for trial in trials for each in trial.judgement.damage if each.harm is Harm.STRANDED)
    harmful = {*stranded, *(name for trial in trials for name in trial.blockers)}
    harmful.update(ask.damage.path for trial in trials for ask in trial.judgement.asks)
    if litter := {name for trial in trials if not trial.is_bad for name in trial.litter} - harmful:
        yield f"Temporary files that a rerun leaves behind, which do not block the job: {_listed(litter)}."
    if baseline.pace.skipped:
        yield f"A clean run waits for {duration(baseline.pace.skipped)}. The clock skipped ahead over those waits."
    if Fault.POWER in options.faults:
        yield "The power cut is a model of one common outcome: every name stays, and unsynced content is gone."
