"""Puts a bad trial into words: what happened, where the rerun was misled, and what to change."""

import os
from collections import Counter
from collections.abc import Sequence

from retrylab.crashtest.changes import Action, Point, Trouble
from retrylab.crashtest.options import Fault
from retrylab.crashtest.outcomes import BEFORE_A_RERUN, Damage, Harm, Trial, last_lines
from retrylab.crashtest.report import advice
from retrylab.crashtest.report.parts import Finding, printable
from retrylab.crashtest.trials.sweeps import PlannedTrial

_LEFT_UNDONE = Harm.MISSING, Harm.EXTRA, Harm.LOST, Harm.REQUEST
_TROUBLES = {
    Trouble.UNAVAILABLE: "gets a 503",
    Trouble.RESET: "has its connection reset",
    Trouble.LOST_REPLY: "does its work, and its reply is lost",
    Trouble.HALF_A_BODY: "gets only half of its reply",
    Trouble.HANG: "is never answered",
}
_RERUNS = {
    Fault.AGAIN: "The second run",
    Fault.FULL_DISK: "With space again, the rerun",
    Fault.NETWORK: "With a healthy server, the rerun",
}
_FOR_A_HARM = {
    Harm.SENT_TWICE: advice.SAME_KEY,
    Harm.NO_TIMEOUT: advice.TIME_LIMIT,
    Harm.NO_LIMIT: advice.GIVE_UP,
    Harm.INVARIANT: advice.ONE_STEP,
}
_FOR_A_FAULT = {Fault.AGAIN: advice.LOOK_FIRST, Fault.RACE: advice.ONE_LOCK, Fault.POWER: advice.SYNC_FIRST}
_FOR_A_HIDDEN_FAULT = {
    Fault.FULL_DISK: advice.CHECK_WRITES,
    Fault.NETWORK: advice.CHECK_REPLIES,
    Fault.CHILD: advice.CHECK_STATUS,
}


def finding_of(cause: Sequence[PlannedTrial], command: Sequence[str], points: Sequence[Point]) -> Finding:
    """Return the finding for the trials that share a cause. It describes the first of them."""
    plan, point, trial = cause[0], cause[0].point, cause[0].trial
    damage = trial.judgement.damage
    first = damage[0] if damage and trial.exit.ok else None
    detail = list(first.detail if first else last_lines(trial.exit.output))
    others = [each.clause for each in damage if each is not first]
    if others and (first or not detail):
        more = f"; and {len(others) - 4} more" if len(others) > 4 else ""
        detail.append(f"Also, {'; '.join(others[:4])}{more}.")
    sender = _sender_of(first, points) if first and not point else None
    origin = point or sender
    line = origin.line if origin else None
    return Finding(
        fault=plan.fault,
        file=line.file if line else None,
        line=line.number if line else None,
        program=point.moment.program if point else os.path.basename(command[0]),
        damage=sentence(plan, trial),
        when=f"The request is sent at {line}" if sender and line else when(plan),
        path=(damage[0].path if damage else None) or None,
        detail=tuple(detail),
        places=tuple(Counter(_short_place(each.point) for each in cause if each.removed == plan.removed).items()),
        versions=first.versions if first else None,
        output=first.output if first else trial.exit.output,
        look=trial.look if _was_misled(trial) else None,
        lessons=_advice(plan),
    )


def _sender_of(damage: Damage, points: Sequence[Point]) -> Point | None:
    """Return the first point that sends the request which this damage is about, if it is about one."""
    return next((each for each in points if each.moment.action is Action.REQUEST and each.path == damage.path), None)


def headline(plan: PlannedTrial) -> str:
    """Say in one line what a bad trial did."""
    place = f" at {_short_place(plan.point)}" if plan.point else ""
    return printable(f"{plan.fault}{place}: {aftermath(plan, plan.trial)}")


def evidence(plan: PlannedTrial, damage: Damage) -> str:
    """Say in one line where a difference was seen."""
    place = _short_place(plan.point)
    occasion = {
        Fault.AGAIN: "After a second run",
        Fault.KILL: f"After a kill at {place} and a rerun",
        Fault.RACE: f"In a race at {place}",
        Fault.FULL_DISK: f"After a full disk at {place}",
        Fault.NETWORK: f"After trouble with the request at {place}",
        Fault.CHILD: f"After the death of a child process at {place}",
        Fault.POWER: f"After a power cut at {place} and a rerun",
    }[plan.fault]
    return f"{occasion}, {damage.clause}" + (f": {damage.detail[-1]}" if damage.detail else ".")


def place(point: Point | None) -> str:
    """Describe a point by its line, or by its change if the line is not known."""
    if not point:
        return "a second run"
    return str(point.line) if point.line else point.deed


def _short_place(point: Point | None) -> str:
    """Describe a point as file:line, or by its change in quotes if the line is not known."""
    return f"{point.line.file}:{point.line.number}" if point and point.line else f'"{place(point)}"'


def when(plan: PlannedTrial) -> str:
    """Say where the fault struck, such as "Killed just after" and the line."""
    if not (point := plan.point):
        return ""
    where = place(point) if point.line else f"{point.deed}, in: {point.command[:100]}"
    match plan.fault:
        case Fault.RACE:
            return f"One copy is paused just {'before' if plan.early else 'after'} {where}"
        case Fault.FULL_DISK:
            if plan.part:
                return f"The disk fills part-way through {where}"
            return f"The disk fills {'at' if point.line else 'as'} {where}"
        case Fault.NETWORK if plan.trouble:
            start = "The server stays down. Each " if plan.lasts else ""
            return f"{start}{point.path} {_TROUBLES[plan.trouble]}, at {where}"
        case Fault.CHILD:
            deed = f"just after it has {point.moment.action} {point.path}"
            moment = "as it starts" if point.moment.action is Action.START else deed
            return f"{point.moment.program} alone is killed {moment}, at {where}"
        case Fault.POWER:
            return f"The power fails just after {where}"
    is_a_request = point.line and point.moment.action is Action.REQUEST
    return f"Killed just after {f'{point.path}, at ' if is_a_request else ''}{where}"


def aftermath(plan: PlannedTrial, trial: Trial) -> str:
    """Return a clause that says what went wrong: how the run failed, or else the first damage."""
    if not trial.exit.ok:
        return f"{'a copy' if plan.fault is Fault.RACE else 'the next run'} {trial.exit}"
    return trial.judgement.damage[0].clause


def sentence(plan: PlannedTrial, trial: Trial) -> str:
    """Say in whole sentences what happened after the fault."""
    if trial.exit.ok and (first := trial.judgement.damage[0]).harm in BEFORE_A_RERUN:
        return f"{'At that moment,' if first.harm is Harm.INVARIANT else 'Then'} {first.clause}."
    if plan.fault is Fault.RACE:
        is_about_files = trial.exit.ok and trial.judgement.damage[0].harm is not Harm.CRASH
        return f"Another copy runs meanwhile, and {'in the end ' if is_about_files else ''}{aftermath(plan, trial)}."
    run = "That run" if trial.hidden else _RERUNS.get(plan.fault, "The rerun")
    if plan.removed:
        run = f"If someone then removes {plan.removed[0]}, the rerun"
    ending = f"{run} exits 0, and {aftermath(plan, trial)}." if trial.exit.ok else f"{run} {trial.exit}."
    is_told = trial.exit.ok and trial.judgement.damage[0].harm is Harm.BLOCKS
    return f"{ending} It is stopped by the leftover {trial.blockers[0]}." if trial.blockers and not is_told else ending


def _was_misled(trial: Trial) -> bool:
    """Return whether what the rerun looked at can explain the damage. It cannot explain work that is repeated."""
    harms = [damage.harm for damage in trial.judgement.damage[:1] if trial.exit.ok]
    return harms not in ([Harm.REPEATED], [Harm.BLOCKS], [Harm.SENT_TWICE])


def _advice(plan: PlannedTrial) -> tuple[advice.Advice, ...]:
    """Choose the advice for a bad trial."""
    trial, point = plan.trial, plan.point
    harms = [damage.harm for damage in trial.judgement.damage]
    if trial.blockers:
        return (advice.DYING_LOCK,)
    if plan.fault is Fault.AGAIN and harms[:1] == [Harm.RANDOM]:
        return (advice.MAKE_ONCE,)
    if trial.exit.ok and harms[0] in _FOR_A_HARM:
        for_the_harm = _FOR_A_HARM[harms[0]]
        return (advice.ONE_LOCK, for_the_harm) if plan.fault is Fault.RACE else (for_the_harm,)
    if trial.hidden:
        return (_FOR_A_HIDDEN_FAULT[plan.fault],)
    if plan.fault in _FOR_A_FAULT:
        return (_FOR_A_FAULT[plan.fault],)
    assert point
    return _advice_on_a_rerun(trial, point, harms)


def _advice_on_a_rerun(trial: Trial, point: Point, harms: list[Harm]) -> tuple[advice.Advice, ...]:
    """Choose the advice for damage that a rerun did not repair."""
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
