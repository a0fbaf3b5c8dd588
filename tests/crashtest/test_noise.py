"""Telling noise from damage, on real runs. Each kind of noise has a twin in which it must not hide the damage."""

import json
import os
import shlex
import sys

import pytest

from tests.crashtest.scripts import answers

pytestmark = pytest.mark.slow
GIT = "export GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL}=a; set -e; cd repo; "
REPOSITORY = "git init -q --template= repo; cp input repo"
TAG = "echo 'Signature: 8a477f597d28d172789f06886806bc55' > aside; mkdir -p store; mv aside store/CACHEDIR.TAG; "
NOISE = {
    "a time, a PID and a duration": 'echo "$(date) $$ 0.$RANDOM$RANDOM" > out; cat input >> out',
    "an archive and its checksum": "cp input copy; tar czf out.tgz copy; sha256sum out.tgz > sum",
    "hard links": "ln -f input twin",
    "one secret in two files": "[ -s key ] || mktemp -u XXXXXXXXXX > key; echo token=$(cat key) > conf",
    "a tagged cache": f"{TAG} echo x >> store/data; cp input out",
    "a temporary file": "cp input $$; mv $$ out",
}
QUESTIONS = {
    "a log": ('echo "start $$" >> job.log; cp input out; echo end >> job.log', "--log job.log"),
    "a log for each day": ("date >> run-$(date +%F); cp input out", "--log run-*"),
    "a diary under any name": ("[ -e out ] && echo idle >> a || echo made >> a; touch out", "--log a"),
    "a log of errors": ("[ -e half ] && echo on >> errors.log; touch half; cp input out; rm half", "--log errors.log"),
    "a transcript for each run": ("exec > audit-$(date +%s%N).txt; cp -v input out", "--log audit-*.txt"),
    "a backup for each run": ("cp input aside; mv aside copy-$(date +%s%N)", "--series copy-*"),
    "an unlinked release": ("[ -L live ] && exit; mkdir r$$; cp input r$$; ln -s r$$ live", "--series r*"),
    "a list of backups": ("cp input aside; mv aside b-$(date +%s%N); ls b-* > list", "--series b-* --ignore list"),
    "a receipt": ('[ -e a ]; echo "made $?" > last_run.txt; touch a', "--ignore last_run.txt"),
    "an empty marker": ("[ -e made ] || { cp input out; date > made; }", "--ignore made"),
    "a time as an id": ("date +%s%N > batch; cp input out", "--random batch"),
    "a port for each run": ("echo port=$((20000 + RANDOM + $$)) > conf", "--random conf"),
    "a new random name": ("rm -f up-*.png; cp input up-$(mktemp -u XXXXXXXX).png", "--random up-*.png"),
    "a sign for another program": ("[ -s out ] && exit; touch closed; cp input out; rm closed", "--ignore closed"),
    "an id for each run": ("mktemp -u XXXXXXXXXX > build; cp input out", "--random build"),
}
DAMAGE = {
    "beside a time": ("[ -f out ] || { date > out; cat input >> out; }", "out is empty"),
    "inside an archive": (
        "[ -f out.tgz ] && exit; echo row >> rows; tar czf aside rows; rm rows; mv aside out.tgz",
        "rows in out.tgz repeats 1 line",
    ),
    "a stale checksum": (
        "[ -s sum ] && [ -f done ] && exit; date +%N > out; [ -s sum ] || sha256sum out > sum; touch done",
        "sum does not hold the checksum of out",
    ),
    "a torn backup": ("cat input > backup-$(date +%s%N)", "backup-<time> is empty"),
    "a batch sent twice": (
        "[ -s input ] || exit 0; cat input > aside; mv aside batch-$(date +%s%N); : > input",
        "batch-<time> matches 2 files, where a clean run leaves 1",
    ),
    "data in a log": ("cat input >> all.log; : > input", "all.log repeats 2 lines"),
    "a marker that is read": ("cat .done > out || { date +%F > .done; cp .done out; }", ".done is empty"),
    "a stale value": ("[ -e done ] && exit; touch done; sed -i s/one/$$$RANDOM/ input", "input differs"),
    "a hard link": ("[ -e done ] && exit; touch done; ln -f input twin", "twin is not a hard link to input"),
    "a mode": ("[ -e out ] || { touch out; chmod 600 out; }", "out has mode 644, and should have 600"),
    "two secrets for one": (
        "[ -s conf ] && exit; s=$(mktemp -u XXXXXXXXXX); [ -s key ] || echo $s > key; echo token=$s > conf",
        "conf no longer holds the same random value as key",
    ),
    "a journal beside no database": ("[ -e done ] || echo a >> twin-journal; touch done", None),
    "a repeat under a cache's name": ("[ -e done ] || echo a >> .cache; touch done", None),
    "lines on their way to a log": (
        "[ -s input ] || exit 0; cp input hold; : > input; sed 's/^/seen /' hold >> errors.log; rm hold",
        "hold is left behind, and holds the only copy of some lines",
    ),
    "a lock that outlives the work": (
        "[ -s out ] && exit; flock 9 9<input; [ -e busy ] && exit 3; cp input aside; mv aside out; touch busy; rm busy",
        "busy is left behind. It stops the next run that has work to do",
    ),
}


@pytest.fixture(autouse=True)
def old_files(folder):
    (folder / "errors.log").write_text("an old error\n")
    (folder / "twin").write_bytes((folder / "input").read_bytes())


@pytest.mark.parametrize("kind", NOISE)
def test_noise_is_passed_over(trial, kind):
    trial(NOISE[kind], "again,kill").assert_safe()


@pytest.mark.parametrize("kind", QUESTIONS)
def test_a_harmless_difference_is_asked_about_and_one_step_settles_it(trial, kind):
    script, arguments = QUESTIONS[kind]
    asked = trial(script, "again,kill")
    assert (asked.verdict, answers(asked.suggested)) == ("inconclusive", answers(arguments.split()))
    trial(script, "again,kill", **answers(asked.suggested)).assert_safe()


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_is_not_passed_over(trial, kind):
    script, words = DAMAGE[kind]
    result = trial(f"umask 022; {script}")
    assert result.verdict == ("unsafe" if words else "inconclusive")
    assert not words or f"The rerun exits 0, and {words}." in [each.damage for each in result.findings]
    assert "leaves behind" not in "".join(note for note in result.notes if "hold" in note or "busy" in note)


@pytest.mark.parametrize("name", ["payments.log", "sales-journal", "status", "db-wal", "job.lock", "x.tmp", "qzv"])
@pytest.mark.parametrize("line", ["paid 20", "$(date '+%F %T') INFO paid 20"])
def test_no_name_and_no_date_make_a_double_payment_safe(trial, name, line):
    result = trial(f'cp input out; echo "{line}" >> {name}', "again")
    assert result.verdict != "safe"
    assert name in str(result)


def test_a_date_that_moves_on_with_each_run_is_not_noise(trial):
    script = "read -r due < due || due=$(date +%s); echo $((due + 2592000)) > due"
    assert trial(script, "again").verdict != "safe"


def test_a_series_does_not_excuse_a_backup_that_is_lost(trial, folder):
    for day in 1, 2, 3:
        (folder / f"db-2020010{day}").write_text(f"day {day}")
    script = "ls db-* | sort | grep 2020 | head -1 | xargs rm; cp input aside; mv aside db-$(date +%Y%m%d%H%M%S)"
    assert trial(script, series="db-*").verdict == "unsafe"


def test_a_glob_that_matches_nothing_is_named(trial):
    assert "--log histroy matches no file" in str(trial("date >> history; cp input out", "again", log="histroy"))


def test_one_dated_comment_does_not_make_a_log(trial):
    assert trial("{ date '+# %F %T'; echo 'alias a=b'; } >> .bashrc", "again").verdict == "unsafe"


def test_a_key_and_its_certificate_need_a_check(trial, needs):
    needs("openssl")
    script = """
        [ -s cert ] && exit
        openssl genpkey -algorithm ed25519 > key.$$ && mv key.$$ key
        openssl req -new -key key -subj /CN=app > cert.$$ && mv cert.$$ cert
    """
    asked = trial(script, "race")
    assert (asked.verdict, asked.suggested) == ("inconclusive", [])
    assert "Do cert and key have to match? Give a --check" in asked.reasons[0]
    match = '[ "$(openssl req -in cert -noout -pubkey)" = "$(openssl pkey -in key -pubout)" ]'
    assert trial(script, "race", check=match).verdict == "unsafe"


def test_an_owner_that_is_set_after_the_rename(trial):
    result = trial("set -e; [ -f out ] && exit; cp input aside; mv aside out; chown 1234:99 out")
    if os.getuid() == 0:
        assert result.findings[0].damage.endswith("out has owner and group 0:0, and should have 1234:99.")
        assert trial("set -e; cp input aside; chown 1234:99 aside; mv aside out", check="[ ! -O out ]")
    else:  # Only root may give a file away.
        assert "A clean run exits 1" in result.reasons[0]


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ("git add .; git diff --cached --quiet || git commit -qm saved", "safe"),
        ("git add .; git commit --allow-empty -qm saved", "unsafe"),
    ],
)
def test_a_repository_is_compared_by_its_commits(trial, folder, needs, script, verdict):
    needs("git")
    assert os.system(f"cd {shlex.quote(str(folder))}; {REPOSITORY}") == 0
    assert trial(GIT + script, "again").verdict == verdict


def test_a_table_can_be_a_log(trial):
    script = """
        import sqlite3, time
        with sqlite3.connect("db") as db:
            db.executescript("CREATE TABLE IF NOT EXISTS runs (at); CREATE TABLE IF NOT EXISTS sales (item UNIQUE)")
            db.execute("INSERT INTO runs VALUES (?)", [time.time()])
            db.execute("INSERT OR IGNORE INTO sales VALUES ('tea')")
    """
    assert trial(script, "again", sys.executable).suggested == ["--log", "db/runs"]
    assert trial(script, "again", sys.executable, log="db/runs")
    [finding] = trial(script.replace(" UNIQUE", ""), "again", sys.executable, log="db/runs").findings
    assert (finding.path, finding.detail) == ("db", ("+ sales: item='tea'",))


def test_an_order_matters_unless_it_is_declared_not_to(trial):
    script = """
        [ -e done ] && exit
        [ -e out ] && order="b a"
        for word in ${order:-a b}; do grep -qs $word out || echo $word >> out; done
        touch done
    """
    assert trial(script).suggested == ["--unordered", "out"]
    assert trial(script, unordered="out")


def test_the_printed_command_settles_it(retrylab, folder):
    (folder / "my job").write_text('date >> "$NAME.log"; cp input out')
    asked = retrylab("crashtest", "--dir", folder, "--faults", "again", "--env", "NAME=a b", "--", "bash", "my job")
    program, *arguments = shlex.split(asked.stdout.splitlines()[-1])
    assert (asked.returncode, program) == (3, "retrylab")
    settled = retrylab(arguments[0], "--json", *arguments[1:])
    assert (settled.returncode, json.loads(settled.stdout)["suggested"]) == (0, [])


def test_a_variables_value_stays_out_of_the_page_and_the_message(trial):
    result = trial("date >> job.log; cp input out", "again", env={"TOKEN": "hunter2"})
    assert "--env TOKEN=... --log job.log" in str(result)
    assert "hunter2" not in str(result) + result.html() + result.json()


def test_it_says_what_it_passed_over(trial):
    script = "date >> job.log; echo $$ > who; echo x >> count; echo text > out.$$; mv out.$$ out"
    assert trial(script, "again,kill", ignore="cou*", log="job.log").notes == (
        "A clean run makes 9 changes, and the trials cover every one.",
        "Not compared, because it differs between clean runs too: a part of who.",
        "Not compared, as you declared: new lines in job.log; all of cou*.",
        "Temporary files that a rerun leaves behind, which do not block the job: out.*.",
    )
