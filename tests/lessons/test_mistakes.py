"""Model-written answers to steps: likely mistakes that must fail, and other right answers that must pass."""

from dataclasses import replace

import pytest

from retrylab.checks.runner import judge
from retrylab.lessons.steps import find
from tests.lessons import answer_from, solved

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_sandboxes")]

# Each text takes the place of the step's own answer.
WRONG = [
    ("new_user_sh", "useradd deploy || true"),
    ("careful_lock", "if path.exists():\n    raise BlockingIOError\ntry:\n    path.mkdir()"),
    ("unlocking_lock", "path.unlink()"),
    ("wait_for_lock", "if clock() == deadline:\n    raise TimeoutError\nsleep(1)"),
    ("wait_on_time", "sleep(0.5)"),
    ("trap_lock_sh", """trap 'rmdir "$lock"' EXIT\n"$@"\nrmdir "$lock\""""),
    ("flock_lock_sh", """exec 9>>"$lock"\nflock -n 9 || exit 75\ntrap 'rm "$lock"' EXIT"""),
    ("service_lock_sh", '"$@"\nrm -f deploy.lock'),
    ("patient_lock_sh", """trap 'exit 143' EXIT\n"$@" 9>&-"""),
    ("mark_a_success", "marker.touch()\ntry:\n    action()\nexcept BaseException:\n    marker.unlink()\n    raise"),
    ("rebuild", "try:\n    action()\nexcept Exception:\n    marker.unlink(missing_ok=True)\n    raise"),
    ("load_once", 'if not added.rowcount:\n    return\ndb.executemany("INSERT INTO sales VALUES (?, ?)", rows)'),
    ("run_once_sh", "$@ || exit"),
    ("random_wait_sh", "ms=$((RANDOM % window * window / 32768))"),
    ("is_a_surprise", "return real not in range(min(simulated), max(simulated) + 1)"),
    ("time_to_finish", "return math.inf if len(finishing_times) < clients / 2 else max(finishing_times)"),
    ("seconds_per_attempt", "return (budget - sum(waits)) // attempts"),
    ("next_action", 'if status >= 500 or status in {408, 429}:\n    return "retry"\nif status >= 300:'),
    ("register_release", "key = str(hash(release))"),
    ("register_release", "key = release + str(datetime.now().date())"),
    ("keep_the_link", "return path.write_bytes(data)"),
    ("keep_the_link", 'temporary, path = path.with_suffix(".tmp"), path.resolve()'),
    ("keep_the_mode", "return path.write_bytes(data)"),
    ("sync_every_folder", "sync_folder(path.parent)\nsync_folder(path.parent.parent)"),
    ("compress_once_sh", "gzip -nc app.js > app.tmp\nfi\nif true; then\nmv app.tmp app.js.gz"),
    (
        "load_once",
        'db.execute("COMMIT")\ndb.execute("BEGIN")\n'
        'if added.rowcount:\n    db.executemany("INSERT INTO sales VALUES (?, ?)", rows)',
    ),
    ("guard_the_day_sh", 'if [ ! -e "$log.$day" ] && [ ! -e "$log.$day.gz" ]; then'),
    ("give_back", 'db.execute("UPDATE leases SET expires = 0 WHERE token = ?", [token])'),
    ("fenced_write", 'db.execute("UPDATE live SET version = ?1, token = ?2 WHERE version <= ?1", [version, token])'),
    (
        "three_tries",
        "if message.deliveries > 3:\n    return queue.dead_letter(message)\nelse:\n    handle(message)",
    ),
    ("go_live", """if changed:\n    db.execute("INSERT INTO outbox (key) VALUES ('42')")\n    db.execute("COMMIT")"""),
]
RIGHT = [
    ("new_user_sh", "if ! getent passwd deploy >/dev/null; then useradd deploy; fi"),
    ("rebuild", 'marker.write_text("")\naction()'),
    ("register_release", "key = hashlib.sha256(release.encode()).hexdigest()"),
    ("renew", "return result.rowcount"),
    ("write_it_all", 'with open(temporary, "wb", 0) as file:\n    assert file.write(data) == len(data)'),
]


def verdict_on(name, lines, needs):
    needs(*(step := find(name)).needs)
    return judge(step, answer_from(step, solved(replace(step, new=lines))))


@pytest.mark.parametrize(("name", "lines"), WRONG, ids=[name for name, _ in WRONG])
def test_a_likely_mistake_fails(name, lines, needs):
    verdict = verdict_on(name, lines, needs)
    assert verdict.failures and not verdict.why_not_tried
    assert "NameError" not in str(verdict), "it should fail for its mistake"


@pytest.mark.parametrize(("name", "lines"), RIGHT, ids=[name for name, _ in RIGHT])
def test_another_right_answer_passes(name, lines, needs):
    assert (verdict := verdict_on(name, lines, needs)).passed, verdict
