"""Judges the temporary files that are still there after a rerun.

Each is harmless litter, unless it would stop a later run.
"""

import os
from collections.abc import Callable, Hashable

from retrylab.crashtest.compare.items import shape
from retrylab.crashtest.compare.judge import Knowledge
from retrylab.crashtest.compare.suggest import declare
from retrylab.crashtest.contain.layout import within
from retrylab.crashtest.contain.states import State
from retrylab.crashtest.declarations import Flag, lineage
from retrylab.crashtest.outcomes import Ask, Damage, Harm, Judgement
from retrylab.crashtest.trace.runner import Runner


class Leftovers:
    def __init__(self, runner: Runner, known: Knowledge, judge: Callable[[], Judgement]) -> None:
        """Work out from the clean runs which temporary files act as locks, and which are never used."""
        self._runner, self._known, self._judge = runner, known, judge
        self._stops: dict[Hashable, bool] = {}
        claimed = {path for run in known.ones for path in run.usage.claimed & run.usage.gone}
        self.locks = {os.path.join(runner.layout.folder, path) for path in claimed if known.noise.spell(path) == path}
        """The temporary files that a clean run treats as it would a lock."""
        usage = known.ones[0].usage
        self._unused = usage.gone - usage.read - usage.moved

    def litter(self, state: State) -> tuple[str, ...]:
        """Return the names of the leftovers in the user's own folder."""
        return tuple({self._name(path) for path in self._find(state) if within(path, self._runner.layout.folder)})

    def signs(self, state: State) -> tuple[Ask, ...]:
        """Return a question for each leftover file that the job never reads or renames, such as "maintenance".

        It has a fixed name, so it may be a sign for another program. With a check, nothing is asked.
        """
        if self._runner.options.check:
            return ()
        layout, declared, asks = self._runner.layout, self._runner.options.declared, []
        for path in self._find(state):
            name, entry = self._name(path), state[path]
            is_a_sign = entry and entry.is_file and name in self._unused and name == layout.relative(path) != path
            if is_a_sign and not declared.find(Flag.IGNORE, name) and (offer := declare(Flag.IGNORE, name)):
                asks.append(Ask(offer, Damage(Harm.EXTRA, name, f"{name} is still there, and a clean run removes it")))
        return tuple(asks)

    def find_blockers(self, state: State, *, patient: bool) -> tuple[Damage, ...]:
        """Run the job with each leftover, and return a `Damage` for each one that stops it. This may change the copy.

        The rerun cannot show it, because the dead run may have done all the work. So each leftover is put in a fresh
        copy of the folder, as if there were new work on the next day. A name that differs in each run stops nothing.
        """
        fixed = (path for path in self._find(state) if self._name(path) == self._runner.layout.relative(path))
        names = [self._name(path) for path in fixed if self._stops_a_run(path, state, patient)]
        words = "is left behind. It stops the next run that has work to do"
        return tuple(Damage(Harm.BLOCKS, name, f"{name} {words}") for name in names)

    def _stops_a_run(self, path: str, state: State, patient: bool) -> bool:
        """Return whether a leftover stops a run in a fresh copy. The answer is cached for similar leftovers."""
        planted = {each: entry._replace(twin="") for each, entry in state.items() if entry and within(each, path)}
        key = patient, frozenset((shape(each), bool(entry.size)) for each, entry in planted.items())
        if key not in self._stops:
            # It may need folders that the job makes. If those alone stop the job, the leftover is not to blame.
            folders = {each: state[each] for each in lineage(path)[:-1] if self._is_new(each, state)}
            stops = self._is_stopped(folders | planted, patient)
            self._stops[key] = stops and not (folders and self._is_stopped(folders, patient))
        return self._stops[key]

    def _is_stopped(self, start: State, patient: bool) -> bool:
        """Return whether a run from this start fails, or leaves some of its work untouched."""
        copy = self._runner.copy
        self._runner.reset(start)
        if not self._runner.run(patient=patient).ok:
            return True
        touched = set(map(self._name, copy.state()))
        return any(damage.path not in touched for damage in self._judge().damage)

    def _find(self, state: State) -> list[str]:
        """Return the outermost paths that clean runs make and then remove."""
        paths = {path for path in state if self._is_new(path, state) and self._name(path) in self._known.temporary}
        return sorted(path for path in paths if paths.isdisjoint(lineage(path)[:-1]))

    def _is_new(self, path: str, state: State) -> bool:
        """Return whether a path exists in this state, and was not in the folder as it was given."""
        return bool(state.get(path)) and path not in self._runner.copy.base

    def _name(self, path: str) -> str:
        """Return a path relative to the folder, with its varying parts masked."""
        return self._known.noise.spell(self._runner.layout.relative(path))
