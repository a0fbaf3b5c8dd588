import re

import pytest

from retrylab import CheckFailed, check, play_answer, step_through
from retrylab.checks.common.bank import narrowed
from retrylab.checks.filming import scenes_of_a_failure
from retrylab.checks.packing import pack_answer
from retrylab.curriculum import COURSE
from retrylab.errors import UsageError
from retrylab.puzzles.for_answers import GAMES
from tests.answers import bank
from tests.course import judge

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_sandboxes")]


def sample(exercise_id, name):
    [answer] = [each for each in bank(exercise_id) if each.__name__ == name]
    return answer


def test_a_kill_is_offered_and_stepped_through_on_the_learners_own_lines(capsys):
    answer = sample("write_atomic", "renames_before_closing")
    with pytest.raises(CheckFailed):
        check("write_atomic", answer)
    assert 'step_through("write_atomic", write_atomic)' in capsys.readouterr().out
    film = step_through("write_atomic", answer)
    assert re.search(r"open\(\).*write\(\).*replace\(\).*renamed from.*killed", " ".join(film.steps))
    before, last = (scene["panels"][0]["items"][-1] for scene in film.scenes[-2:])
    assert (before["buffers"][0]["text"], last["buffers"], last["remark"]) == ("timeout=60", [], "empty")
    [killed] = [row for row in film.scenes[-1]["copies"][0]["code"][0] if row["mark"] == "killed"]
    assert "os.replace" in killed["text"]


def test_a_race_shows_the_very_trial_of_the_verdict():
    film = step_through("exclusive", sample("exclusive", "deletes_the_file"))
    inside = [card["name"] for card in film.scenes[-1]["copies"] if card["mood"] == "inside"]
    assert f"{' and '.join(inside)} are inside at the same time." in film.finding


@pytest.mark.parametrize(
    ("exercise_id", "name"),
    [
        ("ensure_account", "marks_before_it_works"),
        ("provision_sh", "copies_in_place"),
        ("exclusive", "pid_file"),
        ("locked_sh", "dies_of_term"),
        ("run_step", "json_in_place"),
        ("migrate", "records_after_the_commit"),
        ("idempotent_handler", "writes_in_place"),
        ("fetch_sh", "copies"),
        ("deploy_sh", "folder_lock"),
        ("replace_file", "shares_one_name"),
        ("with_lease", "does_not_wait_to_renew"),
        ("consume_once", "acknowledges_before_the_commit"),
        ("relay_outbox", "deletes_first"),
        ("drain", "has_no_handler"),
    ],
)
def test_each_kind_of_kill_and_race_can_be_stepped_through(exercise_id, name, needs):
    exercise, answer = COURSE.find(exercise_id), sample(exercise_id, name)
    needs(*exercise.needs)
    failure = judge(narrowed(exercise, answer), answer).counterexample
    [case] = [case for case in exercise.cases if case.id == failure.id]
    scenes = scenes_of_a_failure(case, pack_answer(exercise, answer))
    assert len(scenes) > 1
    assert any(
        row["mark"] == "next" for scene in scenes for card in scene["copies"] for block in card["code"] for row in block
    )


def test_a_failure_with_no_kill_or_race_offers_nothing(capsys):
    with pytest.raises(CheckFailed):
        check("ensure_line", lambda path, line: None)
    assert "step_through" not in capsys.readouterr().out
    with pytest.raises(UsageError, match="No kill and no race"):
        step_through("ensure_line", lambda path, line: None)
    with pytest.raises(UsageError, match="has no kills or races to play"):
        play_answer("ensure_line", print)


@pytest.mark.parametrize("exercise_id", GAMES)
def test_a_right_answer_can_be_played_to_its_end(exercise_id, needs):
    needs(*COURSE.find(exercise_id).needs)
    game = play_answer(exercise_id, next(each for each in bank(exercise_id) if each.fails is None))
    while steps := [move for move in game.options if move in ("A", "B")]:
        game.move(steps[0])
    assert (game.won, game.message) == (False, "")
    assert len(game.moves) > 1


@pytest.mark.parametrize(
    ("exercise_id", "right", "wrong"),
    [
        ("write_atomic", "sibling", "renames_before_closing"),
        ("mkdir_lock", "generator", "looks_then_creates"),
        ("run_step_sh", "marker", "marks_first"),
        ("migrate", "explicit_transaction", "records_after_the_commit"),
        ("fetch_sh", "by_case", "copies"),
    ],
)
def test_the_game_on_an_answer_agrees_with_its_check(exercise_id, right, wrong, needs):
    needs(*COURSE.find(exercise_id).needs)
    assert play_answer(exercise_id, sample(exercise_id, right)).solve() is None
    assert play_answer(exercise_id, sample(exercise_id, wrong)).solve()
