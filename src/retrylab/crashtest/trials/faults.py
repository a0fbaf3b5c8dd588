"""One fault at one point, in one worker's copy."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Concatenate, ParamSpec

from retrylab.crashtest.changes import Moment
from retrylab.crashtest.compare.judge import Judge, Knowledge
from retrylab.crashtest.compare.unpack import Folder
from retrylab.crashtest.contain.states import State
from retrylab.crashtest.outcomes import Damage, Exit, Harm, Judgement, Trial, last_lines
from retrylab.crashtest.trace.power import Disk
from retrylab.crashtest.trace.runner import Pace, Runner
from retrylab.crashtest.trace.watchers import DiskFiller, Looker, Pauser, Survey
from retrylab.crashtest.trials import baseline
from retrylab.crashtest.trials.leftovers import Leftovers
from retrylab.crashtest.trials.points import Speller
from retrylab.crashtest.trials.races import run_race
from retrylab.crashtest.trials.wording import judgement_of

_P = ParamSpec("_P")


def _trial(method: Callable[Concatenate["Trials", _P], Trial]) -> Callable[Concatenate["Trials", _P], Trial]:
    @functools.wraps(method)
    def tidy(self: "Trials", /, *arguments: _P.args, **named: _P.kwargs) -> Trial:
        with self._copy.contents.briefly():
            trial = method(self, *arguments, **named)
        said = trial.exit._replace(output="" if trial.exit.ok else self._speller.scrub(trial.exit.output))
        return trial._replace(exit=said, doubts=tuple(self.doubts()))

    return tidy


class Trials:
    """Its public methods are what a worker can be asked to do.

    A `thorough` trial waits for the whole timeout, and finds where the rerun looked at what the dead run had left.
    """

    def __init__(self, runner: Runner) -> None:
        self._runner, self._copy = runner, runner.copy

    def baseline(self) -> baseline.Baseline | baseline.NoBaseline:
        try:
            return baseline.measure(self._runner)
        except baseline.NoBaseline as reason:
            return reason

    def doubts(self) -> list[str]:
        return list(self._runner.tracer.guard.doubts)

    def prepare(self, known: Knowledge, pace: Pace, last_pid: int) -> None:
        runner = self._runner
        runner.pace = pace
        runner.use_up_pids(last_pid)
        self._judge = Judge(runner.layout, self._copy.base, known, runner.options.declared)
        self._speller = Speller(runner.layout, known.noise, runner.options.command)
        self._leftovers = Leftovers(runner, known, self._judgement)

    @_trial
    def inspect(self, state: State) -> Trial:
        self._copy.restore(state)
        return Trial(judgement=self._judgement())

    @_trial
    def again(self, exits: list[Exit], thorough: bool) -> Trial:
        judge, trials = self._judge, []
        for exit, one, two, run in zip(exits, judge.ones, judge.twos, judge.known.twos, strict=False):
            if self._runner.options.check:
                self._copy.restore(run.state)
                trials.append(Trial(exit, self._judgement()))
            else:
                trials.append(Trial(exit, judgement_of(judge.compare(two, one, is_second_run=True))))
        return max(trials, key=lambda trial: (trial.is_bad, len(trial.judgement.asks)))

    @_trial
    def rerun(self, state: State, thorough: bool) -> Trial:
        self._copy.restore(state)
        return self._rerun([], thorough, later=False)  # The snapshot is from an earlier second already.

    @_trial
    def kill(self, moment: Moment, power: bool, thorough: bool) -> Trial:
        """Kill it for real, where `rerun` starts from a snapshot."""
        self._copy.restore({})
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
        self._copy.restore({})
        trial = run_race(
            self._runner, Pauser(moment, early=early), self._leftovers.locks, self._speller.scrub, thorough
        )
        if not (trial.reached and trial.exit.ok):
            return trial
        ended, (crashes, asks) = self._ended(trial.exit), trial.judgement
        return ended._replace(judgement=Judgement(ended.judgement.damage + crashes, ended.judgement.asks + asks))

    @_trial
    def full_disk(self, moment: Moment, part: int, thorough: bool) -> Trial:
        self._copy.restore({})
        # One that waits for space is stopped, as its owner would stop it.
        exit = self._runner.run(filler := DiskFiller(moment, part), patient=False)
        if not filler.is_full:
            return Trial(reached=False)
        hidden = Judgement()
        if exit.ok:
            state = self._copy.state()
            if (hidden := self._judgement()).damage:
                return Trial(exit, hidden, hidden=True)
            self._copy.restore(state)  # The check may have changed it.
        trial = self._rerun(filler.changed, thorough)
        return trial._replace(judgement=trial.judgement._replace(asks=trial.judgement.asks + hidden.asks))

    def more_noise(self, runs: int) -> Knowledge | None:
        """Make fresh clean runs. If one differs from the others, learn from it, and return what is now known."""
        runner, known = self._runner, self._judge.known
        for _ in range(runs):
            self._copy.restore({})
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
        judgement = Judgement() if exit.status is None else self._judgement()
        blocks = self._leftovers.blocks(state, patient=exit.ok)
        if exit.ok and not judgement.damage:
            judgement = Judgement(blocks, judgement.asks + self._leftovers.signs(state))
        blockers = tuple(damage.path for damage in blocks)
        return Trial(exit, judgement, litter=self._leftovers.litter(state), blockers=blockers)

    def _judgement(self) -> Judgement:
        if not (check := self._runner.options.check):
            return judgement_of(self._judge.judge(Folder(self._runner.layout, self._copy.base, self._copy.state())))
        if (exit := self._runner.run(command=check)).ok:
            return Judgement()
        said = self._speller.scrub(exit.output)
        return Judgement((Damage(Harm.CHECK, "", f"the check {exit}", last_lines(said), output=said),))
