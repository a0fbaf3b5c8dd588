import json
import re
from pathlib import Path

import pytest

from retrylab import puzzle
from retrylab.errors import UsageError
from retrylab.play import PUZZLES
from retrylab.puzzles import BY_ID, SUBJECTS
from retrylab.puzzles.dials import DIAL_PUZZLES
from tests.games.test_play import after

pytestmark = pytest.mark.usefixtures("quick_sandboxes")


def sentences(text):
    return len(re.findall(r"[.?](?: |$)", re.sub(r"`[^`]*`", "", text)))


def test_there_are_twenty_puzzles_from_one_move_up():
    pars = [each.par for each in BY_ID.values()]
    assert len(PUZZLES) >= 20
    assert min(pars) == 1
    assert max(pars) >= 10


@pytest.mark.parametrize("chosen", BY_ID.values(), ids=BY_ID)
def test_a_puzzle_has_a_goal_in_one_sentence_hints_and_two_sentences_on_what_happened(chosen):
    assert (sentences(chosen.goal), sentences(chosen.what_happened)) == (1, 2)
    for hints in chosen.hints, chosen.repair_hints:
        assert hints and isinstance(hints, tuple), 'a single hint needs a comma, as in ("text",)'


@pytest.mark.parametrize("chosen", BY_ID.values(), ids=BY_ID)
def test_a_puzzle_has_an_id_of_its_own(chosen):
    ids = [each.id for module in SUBJECTS for each in module.PUZZLES] + list(DIAL_PUZZLES)
    assert ids.count(chosen.id) == 1


@pytest.mark.slow
@pytest.mark.parametrize("chosen", BY_ID.values(), ids=BY_ID)
def test_a_puzzle_is_won_at_par_and_its_repair_cannot_be_beaten(chosen, needs):
    needs(*chosen.needs)
    game = puzzle(chosen.id)
    chosen.checked(chosen.code)  # This names the fault in code that cannot run.
    moves = game.solve()
    assert moves, "no moves meet the goal"
    assert len(moves) == chosen.par
    assert game.message == ""
    assert after(game, *moves).won
    assert chosen.what_happened in " ".join(repr(game).split())
    assert "retrylab-" not in json.dumps(game.view()), "a scratch folder's name is showing"
    assert "has no source" not in repr(game)
    game.edit(chosen.repair)
    assert game.moves == []
    assert game.solve() is None


@pytest.mark.slow
@pytest.mark.parametrize("chosen", BY_ID.values(), ids=BY_ID)
def test_code_that_does_nothing_is_no_repair(chosen, needs):
    needs(*chosen.needs)
    game = puzzle(chosen.id)
    game.edit(":" if chosen.is_bash else f"def {chosen.actor}(*arguments):\n    pass")
    assert "no longer does its job" in game.message
    assert game.search().doubt == game.message


@pytest.mark.slow
@pytest.mark.parametrize("name", ["half_config", "rename_too_soon", "torn_copy"])
def test_code_that_overwrites_an_edited_config_is_no_repair(name):
    game = puzzle(name)
    always = 'def deploy():\n    Path("config.ini").write_text("port=80\\ntimeout=30\\n")'
    game.edit("cp template.ini config.ini" if BY_ID[name].is_bash else always)
    with pytest.raises(UsageError, match="must leave that file alone"):
        game.solve()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("check_then_create", "    lock.touch()\n", "    if not lock.exists():\n        lock.touch()\n"),
        ("stale_lock", "lock.mkdir()", "lock.mkdir(exist_ok=True)"),
        ("half_config", 'file.write("port=80\\n")', 'file.write("port=80\\n"); file.flush()'),
        (
            "empty_config",
            'with open("config.ini", "w") as file:\n        file.write(',
            'Path("config.ini").write_text(',
        ),
        ("new_key_each_run", "uuid.uuid4().hex", "str(int(time.time()))"),
        ("power_cut", '\\n")\n', '\\n")\n        os.fsync(file.fileno())\n'),
        ("deploy_in_bash", "deploy-$$", "deploy-$RANDOM"),
        ("deploy_in_bash", "deploy-$$", "deploy-$(date +%s)"),
    ],
)
def test_a_likely_false_repair_is_still_broken(name, old, new, needs):
    needs(*BY_ID[name].needs)
    game = puzzle(name)
    assert old in game.code
    game.edit(game.code.replace(old, new))
    assert game.solve()


@pytest.mark.parametrize(
    ("name", "code", "message"),
    [
        ("half_config", "def deploy(:", "Python cannot read this code: .* in line 1"),
        ("half_config", "def main(): pass", "a function called deploy"),
        ("half_config", "#" * 30_000, "the limit is 20,000"),
        ("half_config", None, "as a string"),
        ("torn_copy", "if true; then", "Bash cannot read this code"),
    ],
)
def test_code_that_cannot_run_is_refused_and_the_game_stays(name, code, message):
    game = puzzle(name)
    with pytest.raises(UsageError, match=message):
        game.edit(code)
    assert game.code == BY_ID[name].code


@pytest.mark.slow
def test_pasted_code_with_windows_line_ends_and_an_indent_plays():
    game = puzzle("torn_copy")
    game.edit("\ufeff" + "".join(f"  {line}\r\n" for line in game.puzzle.repair.splitlines()))
    assert game.solve() is None


def test_an_unknown_puzzle_suggests_the_nearest():
    with pytest.raises(UsageError, match="Did you mean 'half_config'"):
        puzzle("half-config")


@pytest.mark.slow
def test_a_win_a_draft_and_a_repair_are_kept_in_the_workspace(retrylab, python):
    retrylab("start", "course", "--no-launch")
    first = """
from retrylab import puzzle
game = puzzle("empty_config")
game.move("A")
game.act({"do": "edit", "code": game.puzzle.repair}, print)
game.solve()
game.act({"do": "draft", "code": "def deploy(: half typed"}, print)
"""
    assert python("-c", first, cwd="course/notebooks").stderr == ""
    kept = json.loads(Path("course/.retrylab/practice.json").read_text())
    assert (kept["format"], kept["won"]) == (1, {"empty_config": 1})
    assert kept["repairs"] == {"empty_config": BY_ID["empty_config"].repair}
    again = "from retrylab import puzzle; print(puzzle('empty_config').view()['repair']['draft'])"
    assert python("-c", again, cwd="course/notebooks").stdout == "def deploy(: half typed\n"
