"""Runs a crash test from start to end."""

import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from retrylab.crashtest.contain.pool import Pool, WorkerFailed, pool_for
from retrylab.crashtest.contain.sandbox import unavailable
from retrylab.crashtest.declarations import Flag
from retrylab.crashtest.options import TIMEOUT, Options, Servers, Text, Values, checked
from retrylab.crashtest.outcomes import BEFORE_A_RERUN, Harm, Judgement, Trial, last_lines
from retrylab.crashtest.report import findings
from retrylab.crashtest.report.result import Result
from retrylab.crashtest.report.summing_up import result_of
from retrylab.crashtest.secrets import masked
from retrylab.crashtest.trials import sweeps
from retrylab.crashtest.trials.baseline import Baseline, NoBaseline
from retrylab.errors import UsageError

_RELEARNINGS = 3
_NOTHING = "A clean run changes nothing in the folder. Give --dir a folder in which it has work to do."
_ALL_DECLARED = (
    "A clean run changes nothing in the folder that is compared. Narrow --ignore and --log, or give it work."
)


class Interrupted(KeyboardInterrupt):
    """The test was stopped. Its `result` has what was found until then, and is never safe."""

    def __init__(self, result: Result) -> None:
        super().__init__(str(result))
        self.result = result

    def _render_traceback_(self) -> list[str]:
        """Give IPython the message to show in place of a traceback."""
        return [str(self)]


def crashtest(
    command: str | Sequence[Text],
    *,
    dir: Text = ".",
    faults: str | Iterable[str] | None = None,
    check: str | Sequence[Text] | None = None,
    invariant: str | Sequence[Text] | None = None,
    api: bool = False,
    service: str | Iterable[str] = (),
    ignore: Values = (),
    log: Values = (),
    series: Values = (),
    random: Values = (),
    unordered: Values = (),
    keyed: Values = (),
    refusal: Values = (),
    env: Mapping[str, Text] | None = None,
    timeout: float = TIMEOUT,
    jobs: int | None = None,
    uncontained: bool = False,
    progress: Callable[[int, int], object] | None = None,
    found: Callable[[str], object] | None = None,
) -> Result:
    """Run `command` in a copy of `dir`, under each fault at each of its changes, and say whether it is safe to rerun.

    A `command` that is a string is split into words, and a `check`, an `invariant` or a `service` that is a
    string is given to a shell.
    `progress` is called with the number of trials done, and the number planned. `found` is called with one line about
    each new kind of damage as soon as it is seen, which is before it is confirmed.
    """
    if reason := unavailable(uncontained=uncontained):
        raise UsageError(reason)
    declared = {Flag.IGNORE: ignore, Flag.LOG: log, Flag.SERIES: series, Flag.RANDOM: random}
    declared |= {Flag.UNORDERED: unordered, Flag.KEYED: keyed, Flag.REFUSAL: refusal}
    options = checked(
        command, dir, faults, check, invariant, Servers(api, service), declared, env, timeout, jobs, uncontained
    )
    system_paths: set[str] = set()
    while True:
        day, experiment = _today(), _Experiment(options, progress, found)
        try:
            with pool_for(options, system_paths) as pool:
                result = experiment.run(pool)
                refused = set().union(*pool.each("system_paths")) - system_paths
        except WorkerFailed as error:
            cause, *output = str(error).split("\n")
            return experiment.so_far("\n".join([f"The test itself could not go on: {cause.rstrip('.')}.", *output]))
        except KeyboardInterrupt:
            raise Interrupted(experiment.so_far("The test was interrupted.")) from None
        if refused:  # Start again, with a private copy of those paths.
            system_paths |= refused
        elif result or day == _today():  # After midnight, a date in a name or a file would pass for damage.
            return result


def _today() -> tuple[int, int]:
    """Return the day of the year, in local time and in UTC."""
    return time.localtime().tm_yday, time.gmtime().tm_yday


class _Experiment:
    """One pass through the test: the clean runs, the trials, and the confirmation of what they find."""

    def __init__(
        self, options: Options, progress: Callable[[int, int], object] | None, found: Callable[[str], object] | None
    ) -> None:
        self._options, self._progress, self._found = options, progress, found
        self._baseline: Baseline | None = None
        self._plans: list[sweeps.PlannedTrial] = []
        self._done = 0
        self._announced: set[Hashable] = set()
        self._secrets: set[str] = set()

    def run(self, pool: Pool) -> Result:
        """Run the test, and return its result with the secrets masked."""
        return masked(self._run(pool), self._secrets)

    def _run(self, pool: Pool) -> Result:
        """Make the clean runs and then the trials of every fault, and return the result."""
        options = self._options
        baseline: Baseline | NoBaseline = pool.first("baseline")
        doubts: list[str] = pool.first("doubts")
        self._secrets |= pool.first("secrets")
        if isinstance(baseline, NoBaseline):
            said = last_lines(baseline.output.replace(f"{options.folder}/", ""))
            reasons = [f"The command {doubt}" for doubt in doubts[:3]]
            if baseline.reason:
                reasons.append("\n  ".join([baseline.reason, *said]))
            return Result(options.command, doubts=tuple(reasons or [_NOTHING]))
        pool.each("prepare", baseline.known, baseline.pace, baseline.last_pid)
        for is_finished, when in (
            (False, "Before the job has started"),
            (True, "After a clean run, with no fault at all"),
        ):
            clean: Trial = pool.first("inspect", is_finished) if options.check or options.invariant else Trial()
            for damage in clean.judgement.damage:
                reason = "\n  ".join([f"{when}, {damage.clause}.", *damage.detail])
                return Result(options.command, doubts=(reason,), notes=tuple(baseline.notes))

        self._baseline = baseline
        self._plans = [each for fault in options.faults for each in sweeps.plans_for(fault, baseline, options)]
        sweeps.make(pool, self._plans, self._tick)
        further = sweeps.behind_the_leftovers(self._plans)
        self._plans += further
        sweeps.make(pool, further, self._tick)
        reasons = [] if options.check else self._rule_out_noise(pool, baseline)
        sweeps.confirm(pool, self._plans, self._tick)
        if not baseline.changes_something:
            reasons.append(_ALL_DECLARED if options.declared.each else _NOTHING)
        doubts += [doubt for plan in self._plans for doubt in plan.trial.doubts]
        reasons += [f"The command {doubt}" for doubt in list(dict.fromkeys(doubts))[:3]]
        return result_of(options, baseline, self._plans, reasons)

    def so_far(self, reason: str) -> Result:
        """Return what has been found, for a test that cannot go on."""
        if not (self._baseline and (made := [plan for plan in self._plans if plan.is_made])):
            return masked(Result(self._options.command, doubts=(reason,)), self._secrets)
        extent = f"It made {len(made):,} of {len(self._plans):,} trials, and what they found is not confirmed."
        result = result_of(
            self._options, self._baseline, made, [reason + ("\n  " if "\n" in reason else " ") + extent], is_whole=False
        )
        return masked(result, self._secrets)

    def _tick(self, plan: sweeps.PlannedTrial) -> None:
        """Count a finished trial, and report the progress and any new kind of damage."""
        self._done += 1
        self._secrets |= plan.trial.secrets
        if self._found and plan.trial.is_bad and (cause := (plan.fault, plan.symptom)) not in self._announced:
            self._announced.add(cause)
            self._found(masked(findings.headline(plan), self._secrets))
        if self._progress:
            self._progress(self._done, max(self._done, len(self._plans)))

    def _rule_out_noise(self, pool: Pool, baseline: Baseline) -> list[str]:
        """Make more clean runs, and repeat the trials whose damage may be only noise.

        Two clean runs can agree by chance, so a difference counts as damage only if fresh ones do not show it. Return a
        reason for doubt if the clean runs keep differing in new ways.
        """
        for _ in range(_RELEARNINGS):
            harms = {harm for each in self._plans if each.trial.exit.ok for harm in _may_be_noise(each.trial)}
            if harms & {Harm.CHANGED, Harm.REORDERED}:
                runs = 6
            elif harms:
                runs = 1
            else:
                runs = 0
            if not (known := pool.first("more_noise", runs)):
                return []
            baseline.known = known
            pool.each("prepare", known, baseline.pace, baseline.last_pid)
            sweeps.make(pool, [each for each in self._plans if _may_be_noise(each.trial)], self._tick)
        for plan in self._plans:
            plan.trial = plan.trial._replace(judgement=Judgement())
        baseline.known.unsettled = {}
        return ["Clean runs keep differing from one another in new ways. Say what a good folder is with --check."]


def _may_be_noise(trial: Trial) -> list[Harm]:
    """Return the first damage to a file, or else each difference that raised a question about a number or an order."""
    damage, asks = trial.judgement
    if damage:
        return [] if damage[0].harm in (Harm.CRASH, Harm.BLOCKS, Harm.SENT_TWICE, *BEFORE_A_RERUN) else [damage[0].harm]
    return [ask.damage.harm for ask in asks if ask.declaration.flag in (Flag.IGNORE, Flag.UNORDERED)]
