"""The search skips positions that it takes to be the same. A model that skips none must agree with it."""

import random
from pathlib import Path

import pytest

from retrylab.play import play

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_sandboxes")]
NAMES = "xy"


def random_program(seed):
    """Each instruction is one call: look for a file, or touch or delete one, perhaps depending on that look."""
    draw = random.Random(seed)
    changes = [
        (draw.choice(["touch", "delete"]), draw.choice(NAMES), draw.choice([None, True, False])) for _ in range(3)
    ]
    changes.insert(draw.randrange(2), ("look", draw.choice(NAMES), None))
    return [*changes, ("touch", "done", None)][draw.randrange(2) :]


def run(program):
    saw = False
    for verb, name, condition in program:
        if condition not in (None, saw):
            continue
        if verb == "look":
            saw = Path(name).exists()
        elif verb == "touch":
            Path(name).touch()
        else:
            Path(name).unlink(missing_ok=True)


def endings(program, copies, kills):
    """Return the fewest moves to each set of files that can be left. A seat is None once its copy has exited."""

    def skip(at, saw):
        while at < len(program) and program[at][2] not in (None, saw):
            at += 1
        return at, saw

    found, level, moves = {}, {(frozenset(), (skip(0, False),) * copies, kills)}, 0
    while level:
        following = set()
        for files, seats, left in level:
            if not any(seats):
                found.setdefault(files, moves)
            for index, seat in ((index, seat) for index, seat in enumerate(seats) if seat):
                (at, saw), now, new = seat, files, None
                if at < len(program):
                    verb, name, _ = program[at]
                    now = files | {name} if verb == "touch" else files - {name} if verb == "delete" else files
                    new = skip(at + 1, name in files if verb == "look" else saw)
                    new = new if left or new[0] < len(program) else None
                following.add((now, (*seats[:index], new, *seats[index + 1 :]), left))
                if left:
                    following.add((files, (*seats[:index], skip(0, False), *seats[index + 1 :]), left - 1))
        level, moves = following, moves + 1
    return found


@pytest.mark.parametrize(("seed", "copies", "kills"), [(seed, 1 + seed % 2, 2 - 2 * (seed % 2)) for seed in range(10)])
def test_the_search_and_the_model_find_the_same_endings_in_the_same_number_of_moves(seed, copies, kills):
    program = random_program(seed)
    expected = endings(program, copies, kills)
    for ending in (frozenset({"done", *names}) for names in ("", "x", "y", "xy")):
        game = play(
            lambda: run(program), lambda: {path.name for path in Path().iterdir()}, None, copies, kills, ending.__eq__
        )
        moves = game.solve()
        assert (None if moves is None else len(moves)) == expected.get(ending), (program, ending, moves)
