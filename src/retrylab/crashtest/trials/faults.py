"""Makes one trial at a time in a worker's copy: one fault at one point."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Concatenate, ParamSpec

from retrylab.crashtest.changes import Moment, Sent, Trouble
from retrylab.crashtest.compare.judge import Judge, Knowledge
from retrylab.crashtest.compare.unpack import Folder
from retrylab.crashtest.contain.layout import within
from retrylab.crashtest.contain.states import State
from retrylab.crashtest.outcomes import Damage, Exit, Harm, Judgement, Trial, last_lines
from retrylab.crashtest.trace.power import Disk
from retrylab.crashtest.trace.runner import Pace, Runner
from retrylab.crashtest.trace.watchers import Checker, ChildKiller, DiskFiller, Looker, Pauser, Survey
from retrylab.crashtest.trials import baseline, network
from retrylab.crashtest.trials.leftovers import Leftovers
from retrylab.crashtest.trials.points import Speller
from retrylab.crashtest.trials.races import run_race
from retrylab.crashtest.trials.wording import judgement_of

_P = ParamSpec("_P")


def _trial(method: Callable[Concatenate["Trials", _P], Trial]) -> Callable[Concatenate["Trials", _P], Trial]:
    """Decorate a trial, so that it deletes the content that it kept, and reports its doubts and secrets.

    The output of a failed run is scrubbed, and any other output is dropped.
    """

    @functools.wraps(method)
    def tidy(self: "Trials", /, *arguments: _P.args, **named: _P.kwargs) -> Trial:
        with self._copy.contents.briefly():
            trial = method(self, *arguments, **named)
        said = trial.exit._replace(output="" if trial.exit.ok else self._speller.scrub(trial.exit.output))
        return trial._replace(exit=said, doubts=tuple(self.doubts()), secrets=self.secrets())

    return tidy


class Trials:
    """The jobs that a worker can be asked to do, as public methods that are called by name.

    A `thorough` trial waits for the whole timeout, and finds where the rerun looked at what the dead run had left.
    """

    def __init__(self, runner: Runner) -> None:
        self._runner, self._copy = runner, runner.copy
        self._removed: tuple[str, ...] = ()

    def baseline(self) -> baseline.Baseline | baseline.NoBaseline:
        """Make the clean runs, and return what they show, or why they cannot be used."""
        try:
            return baseline.measure(self._runner)
        except baseline.NoBaseline as reason:
            return reason

    def doubts(self) -> list[str]:
        """Return what the command has done that this test cannot judge, such as reaching outside its copy."""
        return list(self._runner.tracer.guard.doubts)

    def secrets(self) -> frozenset[str]:
        """Return the secret values that the command's requests have carried."""
        return self._runner.secrets

    def system_paths(self) -> set[str]:
        """Return the system paths that must be private for the changes that were refused."""
        return self._runner.tracer.guard.system_paths

    def with_time_to_wait(self, name: str, *arguments: object) -> Trial:
        """Make a trial on a clock that skips, so that a long wait has its chance to end.

        With a service the clock is left as it is, because a service needs real time.
        """
        self._runner.always_skips = not self._runner.options.services
        try:
            trial: Trial = getattr(self, name)(*arguments)
        finally:
            self._runner.always_skips = False
        return trial

    def without_leftovers(self, leftovers: tuple[str, ...], name: str, *arguments: object) -> Trial:
        """Make a trial in which these leftovers are removed before the rerun, as their owner would remove them."""
        self._removed = tuple(os.path.join(self._runner.layout.folder, each) for each in leftovers)
        try:
            trial: Trial = getattr(self, name)(*arguments)
        finally:
            self._removed = ()
        return trial._replace(judgement=Judgement(trial.judgement.damage))

    def prepare(self, known: Knowledge, pace: Pace, last_pid: int) -> None:
        """Take in what the clean runs have shown. This must be called before any trial."""
        runner = self._runner
        runner.pace = pace
        runner.use_up_pids(last_pid)
        self._judge = Judge(runner.layout, self._copy.base, known, runner.options.declared)
        self._effects = baseline.effect_judge(known, runner.options)
        self._speller = Speller(runner.layout, known.noise, runner.options.command)
        self._leftovers = Leftovers(runner, known, self._judgement)

    @_trial
    def inspect(self, is_finished: bool) -> Trial:
        """Try the user's own tests with no fault at all: the invariant before the job, or both after a clean run."""
        if not is_finished:
            self._runner.reset()
            return Trial(judgement=Judgement(self._failed_invariant()))
        baseline.return_to(self._runner, self._judge.known.ones[0], runs=1)
        return Trial(judgement=Judgement(self._failed_invariant() + self._failed_check()))

    @_trial
    def again(self, exits: list[Exit], thorough: bool) -> Trial:
        """Judge each second clean run against the first, and return the worst outcome."""
        judge, trials = self._judge, []
        for exit, one, two, run in zip(exits, judge.ones, judge.twos, judge.known.twos, strict=False):
            options, breach = self._runner.options, tuple[Damage, ...]()
            if options.check or options.invariant:
                baseline.return_to(self._runner, run, runs=2)
                breach = self._failed_invariant(Harm.CHECK)
            if options.check:
                files = Judgement(self._failed_check())
            else:
                files = judgement_of(judge.compare(two, one, is_second_run=True))
            trials.append(Trial(exit, _joined(self._effects.judge(run.sent), files, Judgement(breach))))
        return max(trials, key=lambda trial: (trial.is_bad, len(trial.judgement.asks)))

    @_trial
    def rerun(self, state: State, sent: Sequence[Sent], thorough: bool) -> Trial:
        """Restore the snapshot of a kill or a power cut, run the command again, and judge the end."""
        self._runner.reset(state, sent)
        return self._rerun([], thorough, later=False)  # The snapshot is from an earlier second already.

    @_trial
    def kill(self, moment: Moment, power: bool, thorough: bool) -> Trial:
        """Really kill the command just after a change, run it again, and judge the end.

        `rerun` does the same from a snapshot. With `power`, unsynced content is lost too.
        """
        self._runner.reset()
        disk = Disk(self._copy) if power else None
        run = self._runner.start(pauser := Pauser(moment, disk=disk))
        self._runner.wait(run, until=lambda: pauser.reached)
        self._runner.finish(run)
        if not pauser.reached:
            return Trial(reached=False)
        if disk:
            self._copy.restore(disk.after_a_cut(self._copy.state()))
        return self._rerun(pauser.changed, thorough)

    @_trial
    def race(self, moment: Moment, early: bool, thorough: bool) -> Trial:
        """Pause one copy at a change while another runs, and judge the end."""
        self._runner.reset()
        trial = run_race(
            self._runner, Pauser(moment, early=early), self._leftovers.locks, self._speller.scrub, thorough
        )
        if not (trial.reached and trial.exit.ok):
            return trial
        ended = self._ended(trial.exit)
        return ended._replace(judgement=_joined(ended.judgement, trial.judgement))

    @_trial
    def full_disk(self, moment: Moment, part: int, thorough: bool) -> Trial:
        """Run the command on a disk that fills up at one write, and judge that run and a rerun."""
        self._runner.reset()
        # One that waits for space is stopped, as its owner would stop it.
        exit = self._runner.run(filler := DiskFiller(moment, part), patient=False)
        return self._after_a_fault(exit, filler.changed, thorough) if filler.is_full else Trial(reached=False)

    @_trial
    def child(self, moment: Moment, thorough: bool) -> Trial:
        """Run the command while one child process is killed, and judge that run and a rerun."""
        self._runner.reset()
        exit = self._runner.run(killer := ChildKiller(moment), patient=False)
        return self._after_a_fault(exit, killer.changed, thorough) if killer.reached else Trial(reached=False)

    @_trial
    def network(self, moment: Moment, trouble: Trouble, lasts: bool, thorough: bool) -> Trial:
        """Run the command while a request fails, and judge that run and a rerun. Also record its retries."""
        runner, scrub = self._runner, self._judge.known.noise.scrub
        if not (troubled := network.run_in_trouble(runner, moment, trouble, scrub, lasts=lasts)):
            return Trial(reached=False)
        exit, changed, retries, damage = troubled
        trial = Trial(judgement=Judgement((damage,))) if damage else self._after_a_fault(exit, changed, thorough)
        if lasts and trouble is Trouble.UNAVAILABLE and retries.waits:
            retries = retries._replace(has_jitter=network.has_jitter(runner, moment, scrub, retries))
        return trial._replace(retries=retries)

    def _after_a_fault(self, exit: Exit, changed: Sequence[str], thorough: bool) -> Trial:
        """Judge a run that has lived through a fault. If it reports success, its result must be right already."""
        hidden = Judgement()
        if exit.ok:
            state = self._copy.state()
            if (hidden := self._judgement()).damage:
                return Trial(exit, hidden, hidden=True)
            if self._effects.judge(self._judge.known.twos[0].sent).damage:
                return Trial(exit, hidden)  # Any second run repeats its requests, with or without this fault.
            self._copy.restore(state)  # The check may have changed it.
        trial = self._rerun(changed, thorough)
        return trial._replace(judgement=trial.judgement._replace(asks=trial.judgement.asks + hidden.asks))

    def more_noise(self, runs: int) -> Knowledge | None:
        """Make fresh clean runs. If one differs from the others, learn from it, and return what is now known."""
        runner, known = self._runner, self._judge.known
        for _ in range(runs):
            self._runner.reset()
            first, second = Survey(runner.layout), Survey(runner.layout)
            if runner.run(first).ok and self._judgement() != Judgement():
                known.ones.append(baseline.clean_run(runner, first))
                runner.run(second, later=True)
                known.twos.append(baseline.clean_run(runner, second))
                Judge(runner.layout, self._copy.base, known, runner.options.declared).learn(contents=True)
                return known
        return None

    def _rerun(self, changed: Sequence[str], thorough: bool, *, later: bool = True) -> Trial:
        """Run the command again, and judge the end. `changed` has the paths that the dead run changed, in order."""
        runner = self._runner
        if breach := self._failed_invariant():
            return Trial(judgement=Judgement(breach))
        if self._removed:
            state = self._copy.state()
            kept = (path for path in state if not any(within(path, each) for each in self._removed))
            self._copy.restore({path: state[path] for path in kept})
        looker = Looker(set(changed), lines=runner.pace.takes_hooks) if thorough else None
        runner.wait(run := runner.start(looker, later=later), patient=thorough)
        trial = self._ended(runner.finish(run)[0])
        if not (looker and looker.looks and trial.is_bad):
            return trial
        # A look explains the damage if it is at the damaged file or at the last change, or if the rerun stops there.
        telling = [*trial.blockers, *(damage.path for damage in trial.judgement.damage[:1])]
        end = run.last_position if trial.exit.ok else None
        latest_first = [path for path in dict.fromkeys(reversed(changed)) if path in looker.looks]
        for path in sorted(
            latest_first, key=lambda each: (self._speller.name(each) not in telling, os.path.isdir(each))
        ):
            look = self._speller.look(path, *looker.looks[path], end)
            if look.path in telling or (trial.exit.ok and (look.leaves_early or not run.counts or path == changed[-1])):
                return trial._replace(look=look)
        return trial

    def _ended(self, exit: Exit) -> Trial:
        """Judge the folder as a run has just left it, and whatever is left over in it."""
        state = self._copy.state()
        breach = self._failed_invariant(Harm.CHECK)
        judgement = Judgement() if exit.status is None else _joined(self._judgement(), Judgement(breach))
        blocks = self._leftovers.find_blockers(state, patient=exit.ok)
        if exit.ok and not judgement.damage:
            judgement = Judgement(blocks, judgement.asks + self._leftovers.signs(state))
        blockers = tuple(damage.path for damage in blocks)
        return Trial(exit, judgement, litter=self._leftovers.litter(state), blockers=blockers)

    def _judgement(self) -> Judgement:
        """Judge the requests and the files as they are now. A check, if there is one, judges the files."""
        effects = self._effects.judge(self._runner.sent)
        if self._runner.options.check:
            files = Judgement(self._failed_check())
        else:
            files = judgement_of(self._judge.judge(Folder(self._runner.layout, self._copy.base, self._copy.state())))
        if any(each.harm is Harm.SENT_TWICE for each in effects.damage):  # It is the most telling damage.
            return _joined(effects, files)
        return _joined(files, effects)

    def _failed_check(self) -> tuple[Damage, ...]:
        """Run the user's check, if there is one, and return its failure as damage."""
        return self._failure("check", self._runner.options.check, Harm.CHECK)

    def _failed_invariant(self, harm: Harm = Harm.INVARIANT) -> tuple[Damage, ...]:
        """Run the invariant, if there is one, and return its failure as damage. Its changes to the copy are undone."""
        if not (invariant := self._runner.options.invariant):
            return ()
        state = self._copy.state()
        failure = self._failure("invariant", invariant, harm)
        self._copy.restore(state)
        return failure

    def _failure(self, name: str, command: Sequence[str], harm: Harm) -> tuple[Damage, ...]:
        """Run a check or an invariant, and return its failure as damage. Return () if it passes or is empty."""
        if not command or (exit := self._runner.run(Checker(), command)).ok:
            return ()
        said = self._speller.scrub(exit.output)
        return (Damage(harm, "", f"the {name} {exit}", last_lines(said), output=said),)


def _joined(*judgements: Judgement) -> Judgement:
    """Return one judgement with the damage and the questions of all these."""
    damage = tuple(each for judgement in judgements for each in judgement.damage)
    return Judgement(damage, tuple(each for judgement in judgements for each in judgement.asks))
