"""What the site plays: each puzzle as a graph, and the explorer's runs. All of it comes from real runs."""

import itertools
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

from retrylab.errors import UsageError
from retrylab.explorer.explorer import Explorer
from retrylab.explorer.run_data import run_data
from retrylab.explorer.settings import OF_A_SIDE, SHARED
from retrylab.games.recording import record
from retrylab.games.scenes.copies import Data
from retrylab.learner.dial_games import DialGame, Labels
from retrylab.learner.puzzle_games import briefing_of, rules_of
from retrylab.puzzles.dials.dial_puzzle import DialPuzzle
from retrylab.puzzles.puzzle import Puzzle
from retrylab.stampede import Scenario, simulate, strategies

SHARED_GRID = {"clients": (20, 40, 50, 60, 80, 240), "outage": (1, 10)}
SIDE_GRID = {"base": (1, 4), "cap": (2, 8, 32, 128)}
"""The values that each slider has on the site. The other settings keep their defaults."""


def code_graph(puzzle: Puzzle, *, is_repair: bool) -> Data:
    """Record a puzzle's code, or its repair. Refuse a recording that does not show what the puzzle promises."""
    recording = record(partial(rules_of, puzzle.id, puzzle.repair if is_repair else puzzle.code))
    moves, doubt = recording.finding.moves, recording.finding.doubt
    if doubt or (moves and len(moves)) != (None if is_repair else puzzle.par):
        raise UsageError(f"The puzzle {puzzle.id} does not play as it should on this machine. {doubt}".strip())
    repair = {"is_recorded": True, "is_edited": is_repair, "notice": ""}
    view = {"briefing": vars(briefing_of(puzzle, is_edited=is_repair)), "scene": recording.start, "repair": repair}
    nodes = [
        {move: {"node": edge.node, "view": {"scene": edge.scene}, "event": edge.event} for move, edge in edges.items()}
        for edges in recording.nodes
    ]
    return {"view": view, "nodes": nodes, "search": asdict(recording.finding)}


def dial_files(puzzle: DialPuzzle) -> Iterator[tuple[str, Data]]:
    """Run a puzzle with every choice of its settings. Each result has a file of its own, because some are large."""
    game = DialGame(puzzle)
    every = dict.fromkeys([game.start, *itertools.product(*(dial.values for dial in puzzle.dials))])
    edges: dict[Labels, Data] = {}
    for number, labels in enumerate(every):
        edges[labels] = {"node": number, "file": f"result-{puzzle.id}-{number}"}
        yield edges[labels]["file"], game.view_of(labels)
    nodes = [{move: edges[after] for move, after in game.neighbours(labels).items()} for labels in every]
    yield f"puzzle-{puzzle.id}", {"view": game.view(), "nodes": nodes, "search": {"moves": game.solve()}}


def explorer_files() -> Iterator[tuple[str, Data]]:
    """Yield the explorer's first view, and then each run under the name that `site_explorer.js` asks for."""
    explorer = Explorer({})
    view = explorer.view()
    shared = {name: asdict(SHARED[name]) | {"values": values} for name, values in SHARED_GRID.items()}
    own = {name: asdict(OF_A_SIDE[name]) | {"values": values} for name, values in SIDE_GRID.items()}
    sides = [side | {"sliders": own, "run": None} for side in view["sides"]]
    why_not = {name: explorer.why_no_sliders(name) for name in view["strategies"]}
    yield "explorer", {"view": view | {"sliders": shared, "sides": sides}, "why_not": why_not}

    for (clients, outage), strategy in itertools.product(itertools.product(*SHARED_GRID.values()), why_not):
        for waits in [()] if why_not[strategy] else itertools.product(*SIDE_GRID.values()):
            run = simulate(strategies(*waits)[strategy], Scenario(clients=clients, outage=outage))
            yield "-".join(map(str, ["run", strategy, clients, outage, *waits])), run_data(run)
