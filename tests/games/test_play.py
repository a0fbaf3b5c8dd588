import fcntl
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from retrylab.errors import UsageError
from retrylab.faults import Accounts, Script
from retrylab.play import play

pytestmark = pytest.mark.slow


def text(name="config"):
    return lambda: Path(name).read_text() if Path(name).exists() else None


def zero():
    Path("config").write_text("0")


def guarded_write():
    if not Path("config").exists():
        with open("config", "w") as file:
            file.write("a\n")
            print("b", file=file)


def count():
    number = int(Path("config").read_text())
    Path("config").write_text(str(number + 1))


def locked_count():
    with open("lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        count()


def script(source):
    Path("job.sh").write_text(source)
    return Script("job.sh")


def after(game, *moves):
    for move in moves:
        game.move(move)
    return game


def items(game):
    return {item["name"]: item for panel in game.view()["scene"]["panels"] for item in panel["items"]}


def test_a_step_is_a_line_and_a_killed_copy_starts_again():
    game = play(guarded_write, text(), kills=1)
    assert (game.options, game.state, game.won) == (["A", "kill A"], None, False)
    assert after(game, "A", "A", "A").state == ""
    assert items(game)["config"]["buffers"][0]["text"] == "a"
    assert after(game, "kill A").options == ["A"]
    assert items(game)["config"]["buffers"] == []
    assert after(game, "A").won
    assert game.options == []
    game.undo()
    game.undo()
    assert after(game, "A", "A", "A").state == "a\nb\n"
    assert (game.won, game.options) == (False, [])
    game.restart()
    game.undo()
    assert game.moves == []


def test_the_text_shows_the_next_line_and_what_each_test_gave():
    shown = repr(after(play(guarded_write, text()), "A"))
    assert 'if not Path("config").exists():  -> True' in shown
    assert '>         with open("config", "w") as file:' in shown


def test_a_line_with_two_calls_can_be_taken_one_call_at_a_time():
    game = after(play(count, text(), zero, copies=2), "A")
    assert game.options == ["A", "into A", "B"]
    assert after(game, "into A").state == ""
    assert "B raised ValueError" in repr(after(game, "B"))


def test_a_copy_waits_for_a_lock_until_it_is_free():
    game = after(play(locked_count, text(), zero, copies=2), "A", "A", "B", "B")
    assert game.options == ["A"]
    assert {"text": "locked by A", "kind": "lock"} in items(game)["lock"]["badges"]
    assert after(game, "A", "A", "A").options == ["B"]
    assert not items(game)["lock"]["badges"][0]["text"].startswith("locked")
    assert after(game, "B", "B", "B", "B").state == "2"
    assert game.solve() is None


def test_a_goal_is_asked_only_at_the_end():
    game = play(guarded_write, text(), kills=1, goal=lambda state: state == "")
    assert not after(game, "A", "A").won
    assert game.solve() == ["A", "A", "kill A", "A"]
    assert play(guarded_write, text(), kills=1, goal=lambda state: state == "a\n").solve() is None


def append():
    with open("config", "a") as file:
        file.write("line\n")


def in_one_line():
    Path("config").exists() or Path("config").write_text("whole")


def flushed_prints():
    if not Path("config").exists():
        with open("config", "x", buffering=1) as file:
            print("a", file=file)
            print("b", file=file)


def guarded_group():
    accounts = Accounts(Path("accounts"))
    if "web" not in accounts.groups():
        append()
        accounts.add_group("web")


def dated_marker():
    if not Path(f"{time.time() // 30}.done").exists():
        Path(f"{time.time() // 30}.done").touch()
        append()


@pytest.mark.parametrize(
    ("job", "settings", "length"),
    [
        pytest.param(append, {"kills": 1}, 7, id="a kill just before the exit"),
        pytest.param(in_one_line, {"kills": 1}, 4, id="a kill inside a line"),
        pytest.param(flushed_prints, {"kills": 1, "goal": lambda state: state == "a\n"}, 5, id="between two prints"),
        pytest.param(count, {"copies": 2, "setup": zero}, 4, id="a lost update"),
        pytest.param(guarded_group, {"copies": 2}, 10, id="a guard on accounts"),
        pytest.param(dated_marker, {"kills": 1, "goal": lambda state: state == "line\n" * 2}, 11, id="a minute later"),
        pytest.param(lambda: os.mkdir("config.d"), {"kills": 1}, 3, id="a rerun that fails"),
    ],
)
def test_solve_finds_a_shortest_win(job, settings, length):
    game = play(job, text(), **settings)
    moves = game.solve()
    assert len(moves) == length, moves
    assert after(game, *moves).won


@pytest.mark.parametrize("begin", ["BEGIN IMMEDIATE", "SELECT 1"])
def test_two_copies_of_a_transaction(begin):
    def sql(statement):
        with closing(sqlite3.connect("app.db", isolation_level=None)) as db:
            return db.execute(statement).fetchall()

    def add_one():
        with closing(sqlite3.connect("app.db", isolation_level=None)) as db, db:
            db.execute(begin)
            [(number,)] = db.execute("SELECT number FROM counter").fetchall()
            db.execute("UPDATE counter SET number = ?", [number + 1])

    game = play(
        add_one, lambda: sql("SELECT * FROM counter"), lambda: sql("CREATE TABLE counter AS SELECT 0 number"), 2
    )
    assert (game.solve() is None) == (begin == "BEGIN IMMEDIATE")
    after(game, *["A"] * 4)
    [table] = items(game)["app.db"]["tables"]
    assert table["rows"][0]["cells"] == ["0" if begin == "BEGIN IMMEDIATE" else "1"], "only committed rows are shown"


def test_a_script_can_be_killed_in_the_middle_of_a_command():
    game = play(script("set -eu\nname=config\nif [ ! -f $name ]; then\n  seq 1000 > $name\nfi\n"), text(), kills=1)
    assert after(game, "A").options == ["A", "kill A", "tear A", "half-tear A"]
    assert len(after(game, "half-tear A").state) == 1024
    assert game.solve() == ["A", "tear A", "A"]


@pytest.mark.parametrize(("lock", "is_safe"), [("exec 9>>lock\nflock 9\n", True), ("", False)])
def test_two_copies_of_a_script(lock, is_safe, needs):
    needs("flock")
    game = play(script(f"{lock}n=$(cat config)\necho $((n + 1)) > config\n"), text(), zero, copies=2)
    assert (game.solve() is None) == is_safe


def test_each_run_of_a_script_draws_its_own_random_numbers():
    game = play(script("touch key.$RANDOM\n"), lambda: len(os.listdir()), kills=1)
    assert game.solve() == ["A", "kill A", "A"]


def test_inspect_cannot_change_the_game():
    def meddle():
        Path("config").touch()
        return Path("config").read_text()

    assert after(play(guarded_write, meddle), "A", "A", "A", "A", "A").state == "a\nb\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((None, text()), "A job is a function"),
        ((count, "config"), "inspect must be a function"),
        ((count, text(), None, 0), "copies must be a whole number from 1 to 4"),
        ((count, text(), None, 1, True), "kills must be a whole number"),
        ((count, text(), None, 1, 0, "2"), "goal must be a function"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(UsageError, match=message):
        play(*arguments)


@pytest.mark.parametrize("move", ["B", "kill A", "a", None, ["A"]])
def test_a_move_that_is_not_possible_lists_those_that_are(move):
    game = play(guarded_write, text())
    with pytest.raises(UsageError, match=r"is not a move now. The possible moves are \['A'\]"):
        game.move(move)
    assert game.moves == []
