import json

import pytest

from retrylab import puzzle
from retrylab.errors import UsageError
from retrylab.puzzles.dials import DIAL_PUZZLES
from tests.games.test_puzzles import sentences


@pytest.mark.slow
@pytest.mark.parametrize("chosen", DIAL_PUZZLES.values(), ids=DIAL_PUZZLES)
def test_a_puzzle_with_settings_is_won_at_par_and_no_sooner(chosen):
    assert (sentences(chosen.goal), sentences(chosen.what_happened), bool(chosen.hints)) == (1, 2, True)
    game = puzzle(chosen.id)
    moves = game.solve()
    assert len(moves) == chosen.par
    for move in moves:
        assert not game.won
        game.move(move)
    assert game.won and game.moves == moves
    json.dumps(game.view(), allow_nan=False)
    again = puzzle(chosen.id)
    again.act({"do": "show"}, print)
    assert again.state == game.state


def test_undo_and_restart_bring_back_the_earlier_results():
    game = puzzle("two_outages")
    start = game.state
    game.undo()
    game.move("first wait 0.1 s")
    first = game.state
    game.move("growth × 2")
    assert start != first != game.state
    game.undo()
    assert (game.state, game.moves) == (first, ["first wait 0.1 s"])
    game.restart()
    assert (game.state, game.moves) == (start, [])


@pytest.mark.parametrize("move", ["first wait 3 s", "A", None])
def test_a_move_that_is_not_offered_is_refused(move):
    with pytest.raises(UsageError, match="The possible moves are"):
        puzzle("two_outages").move(move)
