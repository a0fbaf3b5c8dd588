"""Tries every order of moves, shortest first, on real processes.

A process cannot be copied, so reaching a position means replaying its moves. Two things keep that affordable. Positions
with the same `Standing.key` are tried once. And a replay goes on into new positions for as long as it finds any.
"""

import linecache
import os
import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from retrylab.games.rules import CopyMove, Fault, Move, Rules, Verb
from retrylab.games.table.guide import Guide
from retrylab.games.table.referee import CannotGoOn, Referee
from retrylab.games.table.rehearsal import DIFFERENT_STEPS
from retrylab.games.table.standing import Standing, follow
from retrylab.games.table.table import Table
from retrylab.games.table.world import SERVER_FAULTS

LIMIT = 30.0
"""The usual limit on a search, in seconds of CPU time. So a busy machine searches as far as an idle one."""
_FILE_TIMES = re.compile(r"[acm]time|-nt\b|-ot\b|-newer|-[acm]min|\bstat ")
_SPARE_STEPS = 12


@dataclass(frozen=True)
class Finding:
    """The result of a search."""

    moves: tuple[str, ...] | None = None
    """A shortest win, if there is one."""
    doubt: str = ""
    """The reason, if the search found no win and cannot be sure that there is none."""
    positions: int = 0


@dataclass(eq=False)
class _Node:
    """A position that the search has reached, with the moves that have been tried from it."""

    standing: Standing
    path: tuple[Move, ...]
    """The calls and other moves that first led here."""
    started: frozenset[str]
    next: dict[Move, "_Node"] = field(default_factory=dict)


def most_steps(guide: Guide) -> int:
    """Return how many steps a run may take, before it counts as going round a loop."""
    return 2 * guide.most_steps + _SPARE_STEPS


def keys_can_be_trusted(guide: Guide) -> bool:
    """Return False if the code may ask when a file was changed, because a key says nothing of that."""
    lines = (linecache.getline(*spot) for ran in guide.ran.values() for spot in ran)
    return not any(map(_FILE_TIMES.search, lines))


class _Search:
    def __init__(self, rules: Rules, guide: Guide, referee: Referee, on_progress: Callable[[int], object]) -> None:
        """Start the search with the game's first position."""
        self._new_table = partial(Table, rules, guide, referee)
        self._rules, self._on_progress = rules, on_progress
        self._most_steps = most_steps(guide)
        self.doubts = dict(guide.doubts)
        self._trusts_keys = keys_can_be_trusted(guide)
        with self._new_table() as table:
            self._root = _Node(table.standing(), (), frozenset())
        self.nodes = {self._root.standing.key: self._root}
        self._first_of_shape: dict[int, _Node] = {}
        self._give_up = 0.0

    def shortest_win(self, limit: float) -> tuple[Move, ...] | None:
        """Return a shortest list of moves that wins, or None. Raise `CannotGoOn` if the search cannot finish."""
        self._give_up = _cpu_seconds() + limit
        routes: dict[_Node, tuple[Move, ...]] = {self._root: ()}
        waiting, shapes = deque([self._root]), {self._root.standing.shape}
        if self._root.standing.won:
            return ()
        while waiting:
            node = waiting.popleft()
            if node.standing.trouble:
                raise CannotGoOn(_after(routes[node], node.standing.trouble))
            for move in self._worth_trying(node):
                reached = self._follow(node, move)
                if (shape := reached.standing.shape if self._trusts_keys else id(reached)) not in shapes:
                    shapes.add(shape)
                    routes[reached] = (*routes[node], move)
                    if reached.standing.won:
                        return routes[reached]
                    waiting.append(reached)
            if self._is_stalled(node):
                self.doubts[_after(routes[node], "every copy that has not finished waits for ever.")] = None
        return None

    def _is_stalled(self, node: _Node) -> bool:
        """Say whether the game is not over, and yet no copy can take a step that changes anything."""
        steps = [move for move in node.standing.options if isinstance(move, CopyMove) and move.verb is Verb.STEP]
        return not node.standing.is_over and all(node.next.get(_one_call(move)) is node for move in steps)

    def _worth_trying(self, node: _Node) -> list[Move]:
        """Return the moves to try from a node.

        Leave out the moves that can reach nothing new, or nothing sooner than another move can. If a copy is going
        round a loop, record a doubt and return no moves.
        """
        if node.standing.longest_run > self._most_steps:
            self.doubts["A copy can go round a loop again and again, so the orders of moves never end."] = None
            return []
        fresh = [copy.name for copy in self._rules.copies if copy.name not in node.started]

        def is_needless(move: Move) -> bool:
            if isinstance(move, Fault):
                return move in SERVER_FAULTS and not node.standing.may_call_the_server
            starts_out_of_turn = self._rules.are_alike and move.who in fresh[1:]
            return starts_out_of_turn or (move.verb is Verb.KILL and move.who in fresh)

        return [move for move in node.standing.options if not is_needless(move)]

    def _follow(self, node: _Node, move: Move) -> _Node:
        """Return the node that a move leads to. Calls that have not been tried yet are played first."""

        def do(single: Move) -> Standing:
            nonlocal node
            if single not in node.next:
                self._explore(node, single)
            node = node.next[single]
            return node.standing

        follow(move, node.standing, do)
        return node

    def _explore(self, node: _Node, move: Move) -> None:
        """Replay the path to a node, and try a move. Then go on with untried moves, for as long as there are any."""
        if _cpu_seconds() > self._give_up:
            raise CannotGoOn(
                f"There are too many orders of moves: {len(self.nodes):,} positions were tried, and none won. "
                "Use fewer copies or kills, or give solve() a larger limit."
            )
        self._on_progress(len(self.nodes))
        with self._new_table() as table:
            table.fork_early()
            for earlier in node.path:
                table.do(earlier)
            if table.standing().steps != node.standing.steps:
                raise CannotGoOn(DIFFERENT_STEPS)
            untried = [move]
            while untried:
                if (reached := self._record(node, untried[0], table)) is node:
                    break
                node = reached
                if self._first_of_shape.setdefault(node.standing.shape, node) is not node:
                    break  # It is another position with the copies' names swapped, and only one of those is searched.
                untried = [each for each in map(_one_call, self._worth_trying(node)) if each not in node.next]

    def _record(self, node: _Node, move: Move, table: Table) -> _Node:
        """Make a move on the table, link `node` to the node that it leads to, and return that node."""
        before = table.world.summary
        table.do(move)
        run = table.seats[move.who].run if isinstance(move, CopyMove) and move.who in node.started else None
        if run and run.is_waiting and table.world.summary == before:
            node.next[move] = node  # To wait for a lock is the same as not to have asked for it yet.
            return node
        standing, path = table.standing(), (*node.path, move)
        self.doubts |= table.world.doubts
        if standing.trouble:
            raise CannotGoOn(_after(_as_played(self._root, path), standing.trouble))
        started = node.started
        if isinstance(move, CopyMove):
            started = started | {move.who}
        key = standing.key if self._trusts_keys else hash(path)
        node.next[move] = reached = self.nodes.setdefault(key, _Node(standing, path, started))
        if reached.standing.steps != standing.steps:
            raise CannotGoOn(DIFFERENT_STEPS)
        return reached


def _one_call(move: Move) -> Move:
    """Turn a step over a whole line into a move that makes one call. Any other move stays as it is."""
    return CopyMove(Verb.INTO, move.who) if isinstance(move, CopyMove) and move.verb is Verb.STEP else move


def _as_played(node: _Node, path: tuple[Move, ...]) -> tuple[Move, ...]:
    """Name each single call as a player would: it is a plain step wherever its line has no more calls."""
    played = []
    for move in path:
        is_a_step = isinstance(move, CopyMove) and move.verb is Verb.INTO and move not in node.standing.options
        played.append(CopyMove(Verb.STEP, move.who) if isinstance(move, CopyMove) and is_a_step else move)
        node = node.next.get(move, node)
    return tuple(played)


def _after(moves: tuple[Move, ...], trouble: str) -> str:
    """Return a message about some trouble, which starts with the moves that led to it."""
    return f"After the moves {', '.join(map(str, moves))}: {trouble}" if moves else trouble


def _cpu_seconds() -> float:
    """Return the CPU seconds that this process and its finished children have used."""
    return sum(os.times()[:4])


def search(rules: Rules, guide: Guide, referee: Referee, limit: float, on_progress: Callable[[int], object]) -> Finding:
    """Find a shortest win. No win and no doubt means that every position was tried."""
    if guide.is_stuck or (rules.works and guide.warning):  # Moves that break a repair which never works teach nothing.
        return Finding(doubt=guide.warning)
    searching = _Search(rules, guide, referee, on_progress)
    try:
        moves = searching.shortest_win(limit)
    except CannotGoOn as error:
        return Finding(doubt=str(error), positions=len(searching.nodes))
    if moves is not None:
        return Finding(tuple(map(str, moves)), positions=len(searching.nodes))
    return Finding(doubt=guide.warning or next(iter(searching.doubts), ""), positions=len(searching.nodes))
