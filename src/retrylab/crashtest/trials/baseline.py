"""The clean runs that come first: they give the states to expect, the noise, and a snapshot at each point."""

import math
import os
import stat
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from retrylab.crashtest.changes import NAMING, Action, Point, Sent
from retrylab.crashtest.compare.effects import EffectJudge
from retrylab.crashtest.compare.items import TIME, Item
from retrylab.crashtest.compare.judge import CleanRun, Judge, Knowledge
from retrylab.crashtest.compare.mask import Noise
from retrylab.crashtest.compare.suggest import may_be_a_lock
from retrylab.crashtest.compare.unpack import Folder
from retrylab.crashtest.contain.layout import within
from retrylab.crashtest.contain.states import Entry, State, digest
from retrylab.crashtest.declarations import Declared, Flag, lineage
from retrylab.crashtest.options import Fault, Options
from retrylab.crashtest.outcomes import Exit
from retrylab.crashtest.secrets import route_of
from retrylab.crashtest.trace.runner import LONGEST_WAIT, Pace, Runner, last_pid, wait_for_the_next_second
from retrylab.crashtest.trace.watchers import MOST_CHANGES, Recorder, Survey
from retrylab.crashtest.trials import sampling
from retrylab.crashtest.trials.points import Speller

_WORTH_SKIPPING = 0.5
"""The seconds that a clean run must wait before its waits are skipped.

The clock that skips makes every reading of the time slower.
"""


class NoBaseline(Exception):
    """The clean runs give nothing to compare with, so no fault can be judged.

    If `reason` is empty, either the guard has a doubt that explains it, or the command changes nothing.
    """

    def __init__(self, reason: str = "", output: str = "") -> None:
        super().__init__(reason, output)
        self.reason, self.output = reason, output


@dataclass
class Baseline:
    """All that the clean runs have shown, from which the trials are planned and judged."""

    known: Knowledge
    pace: Pace
    points: list[Point]
    killed: list[State]
    cut: list[State | None]
    sent: list[tuple[Sent, ...]]
    """The requests that have taken effect by each point. Like `killed` and `cut`, it has one entry for each."""
    changes: Counter[Action]
    """The count of all the changes that a clean run makes, of which the points may be a sample."""
    second_runs: list[Exit]
    last_pid: int
    changes_something: bool
    random_items: list[Item]
    """What a clean run leaves that holds random values, without the rest of its content."""
    notes: list[str]


def measure(runner: Runner) -> Baseline:
    """Make the clean runs, and return what they show. Raise `NoBaseline` if they cannot be used."""
    layout, copy, options = runner.layout, runner.copy, runner.options
    known = Knowledge(Noise(time.time(), map(layout.relative, copy.base)))

    survey, ended = _first_run(runner), time.time()
    _doubt_the_unseen(runner, survey)
    known.ones.append(clean_run(runner, survey))
    if not any(change.action is not Action.START for change in survey.changes):
        raise NoBaseline

    wait_for_the_next_second(ended)  # So that whatever holds the time differs.
    recorder = _record(runner, survey, known.ones[0].state)
    known.ones.append(clean_run(runner, recorder))
    timed = any(TIME in known.noise.spell(path) for path in survey.usage.changed - survey.usage.gone)
    runner.pace = runner.pace._replace(names_hold_times=timed or _names_differ(known), takes_hooks=recorder.wants_lines)
    runner.pace = runner.pace._replace(keys_may_hold_times=_keys_may_hold_times(known))

    second_runs: list[Exit] = []
    for one in reversed(known.ones):
        return_to(runner, one, runs=1)
        second = Survey(layout, reads=not second_runs)
        second_runs.insert(0, runner.run(second, later=True))
        known.twos.insert(0, clean_run(runner, second))
    runner.pace = runner.pace._replace(second_status=second_runs[0].status)
    judge = Judge(layout, copy.base, known, options.declared)
    judge.learn(contents=not options.check)
    effects = effect_judge(known, options)
    if not options.check:
        for doubt in effects.doubts():
            runner.tracer.guard.doubt(doubt)

    snapshots, speller = recorder.snapshots, Speller(layout, known.noise, options.command)
    rewritten = {path for path in survey.usage.emptied if judge.before.entry(path) and judge.ones[0].entry(path)}
    left = [] if options.check else judge.trees(*judge.ones[:2])[0]
    return Baseline(
        known,
        runner.pace,
        [speller.point(each, rewritten) for each in snapshots],
        [each.killed for each in snapshots],
        [each.cut for each in snapshots],
        [each.sent for each in snapshots],
        Counter(change.action for change in recorder.changes),
        second_runs,
        last_pid(),
        effects.has_any
        or any(each.action is Action.TALK for each in survey.changes)
        or _changes_something(judge, options),
        [item._replace(lines=()) for item in left if item.randoms],
        list(dict.fromkeys([*_notes(judge.before, judge.ones[0], survey, layout.folder), *_unjudged(judge, options)])),
    )


def _first_run(runner: Runner) -> Survey:
    """Make the first clean run, and learn its pace. If it turns out to wait, start it again on a clock that skips."""

    def attempt(*, skips: bool = False, most_idle: float = math.inf) -> tuple[Survey, Exit]:
        runner.reset(skips=skips)
        began, survey = time.monotonic(), Survey(runner.layout, reads=True, starts=Fault.CHILD in runner.options.faults)
        run = runner.start(survey)
        runner.wait(run, until=lambda: run.status is None and run.idle > most_idle)
        pace = Pace(time.monotonic() - began, run.idle, skipped=clock.ahead, skips=clock.skips)
        paces.append(pace)
        return survey, runner.finish(run)[0]

    clock, paces = runner.tracer.clock, list[Pace]()
    survey, exit = attempt(most_idle=_WORTH_SKIPPING)
    if exit.status is None and paces[-1].idle > _WORTH_SKIPPING:
        survey, exit = attempt(skips=True)
        if not exit.ok and runner.options.services:  # It may be waiting for a service, whose clock does not skip.
            survey, exit = attempt()
            paces[-1] = paces[-1]._replace(needs_real_time=True)
    _require_clean(runner, exit)
    runner.pace = paces[-1]
    return survey


def return_to(runner: Runner, clean: CleanRun, *, runs: int) -> None:
    """Put the copy and the servers as they were after so many clean runs.

    No snapshot holds a service, so with one the runs are made again.
    """
    if not runner.options.services:
        runner.reset(clean.state, clean.sent)
        return
    runner.reset()
    for number in range(runs):
        runner.run(later=number > 0)


def effect_judge(known: Knowledge, options: Options) -> EffectJudge:
    """Return a judge that compares requests with those of the clean runs."""
    clean = [run.sent for run in known.ones]
    return EffectJudge(clean, known.noise.scrub, options.declared, has_check=bool(options.check))


def clean_run(runner: Runner, survey: Survey) -> CleanRun:
    """Return what the run that has just ended did, and what it left."""
    state, usage = runner.copy.state(), survey.usage
    paths = {path: os.path.join(runner.layout.folder, path) for path in usage.changed - {"."}}
    usage.gone = {name for name, path in paths.items() if not state.get(path) and path not in runner.copy.base}
    return CleanRun(state, usage, Folder(runner.layout, runner.copy.base, state).repositories, runner.sent)


def _names_differ(known: Knowledge) -> bool:
    """Return whether two clean runs leave names that may hold a time of day, such as backup-093012."""
    first, second = (run.usage.changed - run.usage.gone for run in known.ones)
    return any(sum(map(str.isdigit, os.path.basename(path))) >= 6 for path in first - second)


def _keys_may_hold_times(known: Knowledge) -> bool:
    """Return whether the requests' idempotency keys differ between clean runs, or hold a time."""
    first, second = ({each.key for each in run.sent} for run in known.ones)
    return first != second or any(TIME in known.noise.scrub(key) for key in first)


def _require_clean(runner: Runner, exit: Exit) -> None:
    """Raise `NoBaseline` unless the run exited 0 and the guard has no doubts."""
    if exit.status is None and runner.tracer.clock.is_exhausted:
        raise NoBaseline(
            f"A clean run does not finish: it waits for more than {LONGEST_WAIT // 60} minutes.", exit.output
        )
    if exit.status is None:
        limit = f"{runner.options.timeout:g} s"
        raise NoBaseline(
            f"A clean run does not finish in {limit}. Raise --timeout, or give it less to do.", exit.output
        )
    if not exit.ok:
        raise NoBaseline(f"A clean run {exit}, so there is nothing to compare with.", exit.output)
    if runner.tracer.guard.doubts:
        raise NoBaseline


def _doubt_the_unseen(runner: Runner, survey: Survey) -> None:
    """Record a doubt for each way in which the run changed files that the tracer could not follow."""
    doubt = runner.tracer.guard.doubt
    for path in sorted(survey.mapped):
        if not path.endswith(("-shm", " (deleted)")):  # SQLite's index, which it rebuilds after a crash.
            doubt(f"writes to {path} through mmap, which makes no call at which to try a fault.")
    if not runner.options.services and (unseen := runner.copy.unseen()):
        doubt(f"changed {runner.layout.relative(unseen[0])} in a way that cannot be seen.")
    if len(survey.changes) >= MOST_CHANGES:
        doubt(f"makes more than {MOST_CHANGES:,} changes, and only those were sampled. Give it less to do.")


def _record(runner: Runner, survey: Survey, end: State) -> Recorder:
    """Make a clean run that takes a snapshot at each chosen change, and at a change from every line and program."""
    power = Fault.POWER in runner.options.faults
    changes = [change for change in survey.changes if power or change.action is not Action.SYNC]
    size = sum(entry.size for entry in end.values() if entry)
    has_points = runner.options.faults != (Fault.AGAIN,) or runner.options.has_servers
    chosen = sampling.choose(changes, size) if has_points else set()

    def attempt(*, lines: bool) -> tuple[Recorder, Exit]:
        runner.reset()
        recorder = Recorder(
            runner.layout,
            runner.copy,
            lambda: runner.sent,
            chosen,
            power=power,
            lines=lines,
            starts=survey.wants_starts,
        )
        return recorder, runner.run(recorder)

    def steps(run: Survey) -> Counter[tuple[str, Action]]:
        """Count the changes that add or remove a name, by program and action."""
        return Counter(change.moment[:2] for change in run.changes if change.action in NAMING)

    recorder, exit = attempt(lines=has_points)
    if has_points and (not exit.ok or steps(recorder) != steps(survey)):
        # The hooks that name lines can change what a script does, as `set -T` does to a RETURN trap.
        recorder, exit = attempt(lines=False)
    if has_points and exit.ok and (left_out := recorder.left_out()):
        chosen |= left_out  # Lines are known only now, so the first choice could not go by them.
        recorder, exit = attempt(lines=recorder.wants_lines)
        if recorder.left_out():
            runner.tracer.guard.doubt("takes its steps in another order on each run, so some lines could not be tried.")
    if not exit.ok:
        raise NoBaseline(f"One clean run exits 0, but another from the same start {exit}.", exit.output)
    return recorder


def _changes_something(judge: Judge, options: Options) -> bool:
    """Return whether a clean run does any work. A lock, a log, a cache or a folder for those does not count."""
    before, one = judge.before, judge.ones[0]
    parents = set(map(os.path.dirname, one.changed))
    for path in (each for each in one.changed if one.stands_for(each) and not judge.is_scratch(each)):
        old, new = before.entry(path), one.entry(path)
        if not options.check and any(options.declared.find(flag, path) for flag in (Flag.IGNORE, Flag.LOG)):
            continue
        if new and not old and (path in parents or may_be_a_lock(Item(path, size=new.size, name=path))):
            continue
        if not (old and new and _are_alike(old, new)):
            return True
    return False


def _are_alike(old: Entry, new: Entry) -> bool:
    """Return whether two entries have the same mode, owner, hard link and content."""
    if (old.mode, old.owner, old.size, old.twin) != (new.mode, new.owner, new.size, new.twin):
        return False
    return digest(old.content) == digest(new.content) if old.is_file else old.content == new.content


def _unjudged(judge: Judge, options: Options) -> Iterator[str]:
    """Name each glob that matches nothing, each cache that is left out, and a second run that is not judged."""
    if options.check:
        return
    one, runs = judge.ones[0], judge.known.ones + judge.known.twos
    paths = {path for run in runs for path in run.usage.changed | run.usage.read}
    paths |= {route_of(each.method, each.path) for run in runs for each in run.sent}
    for each in options.declared.each:
        is_inside_a_file = any(entry and entry.is_file for entry in map(one.entry, lineage(each.value)[:-1]))
        if each.flag is not Flag.REFUSAL and not (
            is_inside_a_file or any(Declared([each]).find(each.flag, path) for path in paths)
        ):
            yield f"{each.flag} {each.value} matches no file that a clean run uses. Is it spelt correctly?"
    hidden = {path for path in one.changed if not one.stands_for(path)}
    for cache in sorted(path for path in hidden if one.stands_for(os.path.dirname(path)) or "/" not in path)[:5]:
        yield f"Not compared, because it has a CACHEDIR.TAG: all of {cache}."
    if Fault.AGAIN not in options.faults and (damage := judge.compare(judge.twos[0], one).damage):
        yield f"A second clean run changes {damage[0].item.name}, so a trial may do so too. To judge that, add `again`."


def _notes(before: Folder, one: Folder, survey: Survey, folder: str) -> Iterator[str]:
    """Say what a clean run does that its author may not have meant. No comparison with a clean run could show it."""
    for path in sorted(one.changed & survey.usage.replaced):
        if (old := before.entry(path)) and (new := one.entry(path)):
            if old.is_link and not new.is_link:
                yield f"A clean run replaces the symbolic link {path} with {Item(path, mode=new.mode).kind}."
            elif old.is_file and new.is_file and old.mode != new.mode:
                modes = f"{stat.S_IMODE(old.mode):03o} to {stat.S_IMODE(new.mode):03o}"
                yield f"A clean run changes the mode of {path} from {modes}."
            elif old.owner != new.owner:
                yield "A clean run changes the owner of {} from {}:{} to {}:{}.".format(path, *old.owner, *new.owner)
    for change in survey.changes:
        if change.action is Action.RENAME and within(change.path, folder) and not within(change.source, folder):
            yield "It renames from the temp folder. That is one step only where both are on one file system, as here."
