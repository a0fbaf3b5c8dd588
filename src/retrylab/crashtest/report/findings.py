"""Puts a bad trial into words: what happened, where the rerun was misled, and what to change."""

import os
from collections import Counter
from collections.abc import Sequence

from retrylab.crashtest.changes import Action, Point
from retrylab.crashtest.options import Fault
from retrylab.crashtest.outcomes import Damage, Harm, Trial, last_lines
from retrylab.crashtest.report import advice
from retrylab.crashtest.report.parts import Finding, printable
from retrylab.crashtest.trials.sweeps import Attempt

_LEFT_UNDONE = Harm.MISSING, Harm.EXTRA, Harm.LOST


def finding_of(cause: Sequence[Attempt], command: Sequence[str]) -> Finding:
    attempt, point, trial = cause[0], cause[0].point, cause[0].trial
    damage = trial.judgement.damage
    first = damage[0] if damage and trial.exit.ok else None
    detail = list(first.detail if first else last_lines(trial.exit.output))
    others = [each.clause for each in damage if each is not first]
    if others and (first or not detail):
        detail.append(f"Also, {'; '.join(others[:4])}{f'; and {len(others) - 4} more' if others[4:] else ''}.")
    line = point.line if point else None
    return Finding(
        fault=attempt.fault,
        file=line.file if line else None,
        line=line.number if line else None,
        program=point.moment.program if point else os.path.basename(command[0]),
        damage=sentence(attempt, trial),
        when=when(attempt),
        path=(damage[0].path if damage else None) or None,
        detail=tuple(detail),
        places=tuple(Counter(_short_place(each.point) for each in cause).items()),
        versions=first.versions if first else None,
        output=first.output if first else trial.exit.output,
        look=trial.look if _was_misled(trial) else None,
        lessons=_advice(attempt),
    )


def headline(attempt: Attempt) -> str:
    """Say in one line what a bad trial did."""
    place = f" at {_short_place(attempt.point)}" if attempt.point else ""
    return printable(f"{attempt.fault}{place}: {aftermath(attempt, attempt.trial)}")


def evidence(attempt: Attempt, damage: Damage) -> str:
    """Say in one line where a difference was seen."""
    place = _short_place(attempt.point)
    occasion = {
        Fault.AGAIN: "After a second run",
        Fault.KILL: f"After a kill at {place} and a rerun",
        Fault.RACE: f"In a race at {place}",
        Fault.FULL_DISK: f"After a full disk at {place}",
        Fault.POWER: f"After a power cut at {place} and a rerun",
    }[attempt.fault]
    return f"{occasion}, {damage.clause}" + (f": {damage.detail[-1]}" if damage.detail else ".")


def place(point: Point | None) -> str:
    if not point:
        return "a second run"
    return str(point.line) if point.line else point.deed


def _short_place(point: Point | None) -> str:
    return f"{point.line.file}:{point.line.number}" if point and point.line else f'"{place(point)}"'


def when(attempt: Attempt) -> str:
    if not (point := attempt.point):
        return ""
    where = place(point) if point.line else f"{point.deed}, in: {point.command[:100]}"
    match attempt.fault:
        case Fault.RACE:
            return f"One copy is paused just {'before' if attempt.early else 'after'} {where}"
        case Fault.FULL_DISK:
            return f"The disk fills {'part-way through' if attempt.part else 'at' if point.line else 'as'} {where}"
        case Fault.POWER:
            return f"The power fails just after {where}"
    return f"Killed just after {where}"


def aftermath(attempt: Attempt, trial: Trial) -> str:
    if not trial.exit.ok:
        return f"{'a copy' if attempt.fault is Fault.RACE else 'the next run'} {trial.exit}"
    return trial.judgement.damage[0].clause


def sentence(attempt: Attempt, trial: Trial) -> str:
    if attempt.fault is Fault.RACE:
        is_about_files = trial.exit.ok and trial.judgement.damage[0].harm is not Harm.CRASH
        return f"Another copy runs meanwhile, and {'in the end ' if is_about_files else ''}{aftermath(attempt, trial)}."
    run = "The second run" if attempt.fault is Fault.AGAIN else "The rerun"
    if attempt.fault is Fault.FULL_DISK:
        run = "That run" if trial.hidden else "With space again, the rerun"
    ending = f"{run} exits 0, and {aftermath(attempt, trial)}." if trial.exit.ok else f"{run} {trial.exit}."
    is_told = trial.exit.ok and trial.judgement.damage[0].harm is Harm.BLOCKS
    return f"{ending} It is stopped by the leftover {trial.blockers[0]}." if trial.blockers and not is_told else ending


def _was_misled(trial: Trial) -> bool:
    """Return whether what the rerun looked at can explain the damage. It cannot explain work that is repeated."""
    harms = [damage.harm for damage in trial.judgement.damage[:1] if trial.exit.ok]
    return harms not in ([Harm.REPEATED], [Harm.BLOCKS])


def _advice(attempt: Attempt) -> tuple[advice.Advice, ...]:
    trial, point = attempt.trial, attempt.point
    harms = [damage.harm for damage in trial.judgement.damage]
    if trial.blockers:
        return (advice.DYING_LOCK,)
    if attempt.fault is Fault.AGAIN and harms[:1] == [Harm.RANDOM]:
        return (advice.MAKE_ONCE,)
    by_fault = {Fault.AGAIN: advice.LOOK_FIRST, Fault.RACE: advice.ONE_LOCK, Fault.POWER: advice.SYNC_FIRST}
    if trial.hidden or attempt.fault in by_fault:
        return (by_fault.get(attempt.fault, advice.CHECK_WRITES),)
    assert point
    is_hit = any(damage.path == point.path and damage.harm is not Harm.REPEATED for damage in trial.judgement.damage)
    if point.is_rewrite and (is_hit or not trial.exit.ok or harms == [Harm.CHECK]):
        return (advice.NOT_IN_PLACE,)
    skips = bool(trial.exit.ok and trial.look and any(harm in _LEFT_UNDONE for harm in harms))
    if Harm.TORN in harms[:1] or (is_hit and point.moment.action is Action.CREATE and Harm.MODE not in harms[:1]):
        looked_elsewhere = trial.exit.ok and trial.look and trial.look.path != trial.judgement.damage[0].path
        return (advice.WRITE_ASIDE, advice.EACH_STEP) if skips or looked_elsewhere else (advice.WRITE_ASIDE,)
    if not trial.exit.ok or harms[0] in (Harm.CHECK, Harm.STRANDED):
        return (advice.FINISH_IT,)
    otherwise = advice.EACH_STEP if trial.look and trial.look.leaves_early else advice.LAST_STEP
    return ({Harm.REPEATED: advice.ONE_WRITE, Harm.MODE: advice.MODE_FIRST}.get(harms[0], otherwise),)
