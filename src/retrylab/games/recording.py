"""Records a game as a graph of real positions, so that it can be played where nothing can be run."""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, cast

from retrylab.games.replays import prepare
from retrylab.games.rules import CopyMove, Rules, Verb
from retrylab.games.scenes.copies import Data
from retrylab.games.scenes.positions import Position, Replay
from retrylab.games.search import LIMIT, Finding, keys_can_be_trusted, most_steps, search
from retrylab.games.table.guide import Guide
from retrylab.games.table.referee import CannotGoOn, Referee
from retrylab.games.table.rehearsal import DIFFERENT_STEPS
from retrylab.games.table.table import Table
from retrylab.sandbox import pickling
from retrylab.sandbox.interpreter import run_sandboxed

MOST_MOVES = 450
"""The number of moves that are recorded for one game. Those nearest to its start come first."""
_SANDBOX_LIMIT = 3600.0


class Edge(NamedTuple):
    """What one move leads to. The scene belongs to the move, because it marks what that move has changed."""

    node: int
    scene: Data
    event: str


class Recording(NamedTuple):
    """A game's first scene, its graph of positions, and the result of its search."""

    start: Data
    nodes: list[dict[str, Edge]]
    """The moves from each position. The first is the start. A move that was not recorded is left out."""
    finding: Finding


@dataclass(eq=False)
class _Node:
    options: tuple[str, ...]
    edges: dict[str, Edge] = field(default_factory=dict)


class _Recorder:
    """Builds the graph of a game's positions, by playing moves on real processes."""

    def __init__(self, rules: Rules, guide: Guide, referee: Referee) -> None:
        """Start the graph with the game's first position."""
        self._new_table = partial(Table, rules, guide, referee, shows_memory=True)
        self._trusts_keys, self._most_steps = keys_can_be_trusted(guide), most_steps(guide)
        self._numbers: dict[Hashable, int] = {}
        self.nodes: list[_Node] = []
        self.takes_single_calls = False
        self._single_calls = {str(CopyMove(Verb.INTO, copy.name)) for copy in rules.copies}
        self._moves_left = MOST_MOVES
        with self._new_table() as table:
            position = (replay := Replay(table)).position()
            self.start = position.scene
            self._number_of(replay, position)

    def record(self, moves: Sequence[str]) -> None:
        """Play these moves from the start, and record those that are new.

        Then go on for as long as an untried move can be reached, because that needs no new replay.
        """
        with self._new_table() as table:
            replay, node, waiting = Replay(table), self.nodes[0], deque(moves)
            while waiting or (waiting := self.way_to_a_new_move(node)):
                if not replay.make(move := waiting.popleft()):
                    raise CannotGoOn(DIFFERENT_STEPS)
                if move not in node.edges:
                    position = replay.position()
                    scene: Data = position.scene | {"events": []}
                    node.edges[move] = Edge(self._number_of(replay, position), scene, replay.events[-1])
                    self._moves_left -= 1
                node = self.nodes[node.edges[move].node]

    def way_to_a_new_move(self, start: _Node) -> deque[str]:
        """Return the shortest list of moves from `start` that ends in an untried one. It is empty if there is none."""
        if self._moves_left <= 0:
            return deque()
        ways: dict[_Node, tuple[str, ...]] = {start: ()}
        waiting = deque([start])
        while waiting:
            node = waiting.popleft()
            for move in node.options:
                if move not in node.edges and (self.takes_single_calls or move not in self._single_calls):
                    return deque([*ways[node], move])
            for move, edge in node.edges.items():
                if (reached := self.nodes[edge.node]) not in ways:
                    ways[reached] = (*ways[node], move)
                    waiting.append(reached)
        return deque()

    def _number_of(self, replay: Replay, position: Position) -> int:
        """Return the number of this position's node, and add the node if it is new.

        Two positions are one node if they have the same future, and their copies look the same.
        """
        standing = replay.standing
        key = (standing.key, repr(position.scene["copies"])) if self._trusts_keys else tuple(replay.moves)
        if key not in self._numbers:
            self._numbers[key] = len(self.nodes)
            goes_round = standing.longest_run > self._most_steps
            self.nodes.append(_Node(() if goes_round else position.options))
        return self._numbers[key]


def _record(packed: bytes) -> Recording:
    """Search and record a packed game. This runs in the sandbox."""
    game = prepare(packed)
    finding, recorder = search(*game, LIMIT, lambda count: None), _Recorder(*game)
    recorder.record(finding.moves or ())
    for takes_single_calls in False, True:  # Few players press "One call", so those moves come last.
        recorder.takes_single_calls = takes_single_calls
        while way := recorder.way_to_a_new_move(recorder.nodes[0]):
            recorder.record(way)
    return Recording(recorder.start, [node.edges for node in recorder.nodes], finding)


def record(make_rules: Callable[[], Rules]) -> Recording:
    """Search a game, and record its positions in a sandbox. A shortest win is always among them."""
    return cast(Recording, run_sandboxed(partial(_record, pickling.pack(make_rules)), _SANDBOX_LIMIT, bool).result())
