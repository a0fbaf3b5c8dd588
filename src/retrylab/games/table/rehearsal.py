"""Runs the copies one after another with nobody interfering, to learn what is normal."""

import sys
from dataclasses import replace

from retrylab.faults.values import NotInspected
from retrylab.games.rules import CopyMove, Rules, Verb
from retrylab.games.table.guide import Guide, place_of
from retrylab.games.table.referee import CannotGoOn, Referee, have_same_endings
from retrylab.games.table.runs import Run
from retrylab.games.table.script_runs import ScriptRun
from retrylab.games.table.table import Seat, Table, largest_write
from retrylab.sandbox.process import Process
from retrylab.sandbox.scratch import fresh_folder

DIFFERENT_STEPS = (
    "The code took different steps when the same moves were played again, so it cannot be played or searched. "
    "It may decide by chance, by the time, or by a file outside its folder."
)
_SETUP_LIMIT = 10.0


def rehearse(rules: Rules, referee: Referee) -> Guide:
    """Make the clean runs, and return the guide that they give. Raise `CannotGoOn` if there is no game to play."""
    loaded = set(sys.modules)
    if setup := rules.setup:

        def run_setup() -> None:
            """Call `setup` and drop its result, which may be impossible to send back."""
            setup()

        fresh_folder()
        with Process(run_setup, _SETUP_LIMIT) as setting_up:
            if not (outcome := setting_up.wait()).ok:
                raise CannotGoOn(f"setup {outcome}")
    guide, steps = _clean_runs(rules, referee)
    if not guide.is_stuck:
        again, steps_again = _clean_runs(rules, referee)
        if steps != steps_again:
            raise CannotGoOn(DIFFERENT_STEPS)
        if not (rules.goal or rules.breaks or have_same_endings(guide, again)):
            raise CannotGoOn("Two clean runs leave different states, so every ending would win. Give the game a goal.")
    for other in rules.other_situations:
        there = replace(rules, setup=other.setup, works=other.works)
        if not guide.warning and _clean_runs(there, Referee(there))[0].warning:
            guide.warning = other.warning
    guide.modules = tuple(sorted(sys.modules.keys() - loaded))
    return guide


def _clean_runs(rules: Rules, referee: Referee) -> tuple[Guide, list[object]]:
    """Run each copy to its end, one after another. Return a guide, and the steps that were taken."""
    guide, steps = Guide(), list[object]()
    with Table(replace(rules, kills=0), guide, referee) as table:
        at_first = table.world.summary
        has_changed = False
        for name, seat in table.seats.items():
            guide.first[name] = (run := table.start(seat)).cursor
            if isinstance(run, ScriptRun):
                guide.scripts[run.file] = run.source
            while seat.can_step and not table.trouble:
                _learn_from_a_step(table, seat, run)
                steps.append((run.cursor.spot, run.cursor.call))
                has_changed |= table.world.summary != at_first
            guide.ran[name] = dict.fromkeys(run.cursor.results)
            guide.most_steps = max(guide.most_steps, run.steps)
            if not seat.outcome:
                guide.is_stuck = True
                guide.warning = (
                    f"Even with nobody interfering, {table.trouble or f'{name} waits for ever at {run.place}'}"
                )
                break
            guide.endings.append(referee.state(table.world.snapshot))
        if not guide.is_stuck:
            _judge(table, guide, has_changed=has_changed)
        guide.doubts |= table.world.doubts
    for name in table.seats.keys() - guide.first.keys():
        guide.first[name] = guide.first[next(iter(guide.first))]
    return guide, steps


def _learn_from_a_step(table: Table, seat: Seat, run: Run) -> None:
    """Make one call, and add what it shows to the table's guide."""
    guide, cursor, before = table.guide, run.cursor, table.world.snapshot
    may_write = isinstance(run, ScriptRun) and run.may_write
    table.do(CopyMove(Verb.INTO, seat.copy.name))
    place = place_of(cursor)
    if cursor.spot:
        guide.paused_at.setdefault(run.who, {})[cursor.spot] = None
    if cursor.call and run.cursor.done and run.cursor.call:
        guide.goes_on.add((place, len(cursor.done)))
    guide.calls[place] = max(guide.calls.get(place, ()), run.last_step.done, key=len)
    if may_write:
        command = cursor.spot, cursor.call
        guide.written[command] = max(guide.written.get(command, 0), largest_write(before, table.world.snapshot))


def _judge(table: Table, guide: Guide, *, has_changed: bool) -> None:
    """Note in the guide whether any clean run succeeded, and add a warning or a doubt if something is wrong."""
    facts, works = table.facts(), table.rules.works
    failures = [f"{name} {outcome}" for name, outcome in facts.ended.items() if not outcome.ok]
    guide.any_succeeded = facts.succeeded > 0
    if failures and (works or not guide.any_succeeded):
        earlier = [name for name, outcome in facts.ended.items() if outcome.ok][:1]
        guide.warning = f"Even with nobody interfering, {failures[0]}"
        if earlier == list(table.seats)[:1]:
            guide.warning += f"\n{earlier[0]} had finished before it started. Did {earlier[0]} leave something behind?"
    elif works and not works(facts):
        guide.warning = "With nobody interfering, the code no longer does its job."
    elif isinstance(facts.state, NotInspected):
        guide.warning = f"After a clean run, inspect {facts.state.summary}."
    elif not has_changed:
        guide.doubts["The job changes nothing in its working directory, so there is nothing to break."] = None
