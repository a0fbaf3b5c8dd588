"""The cheat sheet's two columns, and the lessons' versions of the same patterns, run as they are printed."""

import multiprocessing
import os
import re
import signal
import stat
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest

from retrylab.faults import Script, VirtualClock, crash_points, flaky, lock_races, power_cuts, races
from retrylab.faults.api import ARTIFACT, FakeAPI
from retrylab.sandbox.families import is_alive, marked, new_mark
from tests.course import judge
from tools.build_notebooks import ROOT, read

pytestmark = pytest.mark.slow


def column(language):
    page = (ROOT / "docs/cheat-sheet.md").read_text(encoding="utf-8")
    return "\n\n".join(re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL))


class InPython:
    def __init__(self):
        self.names, self.clock = {"__name__": "__main__"}, VirtualClock()
        exec(column("python"), self.names)
        self.names.update(time=SimpleNamespace(monotonic=self.clock.now, sleep=self.clock.sleep), DEADLINE=60)
        self.names["random"].seed(0)

    def succeeds(self, function, *arguments, **settings):
        self.names.update(settings)
        try:
            self.names[function](*arguments)
        except (self.names["Transient"], httpx.HTTPError, subprocess.TimeoutExpired, OSError, RuntimeError, ValueError):
            return False
        return True

    def waits_of_a_doomed_retry(self, **settings):
        def fail():
            raise self.names["Transient"]

        assert not self.succeeds("retry", fail, **settings)
        return self.clock.waits

    def ensure_line(self):
        return lambda: self.names["ensure_line"](Path("profile"), "b")

    def write(self, path, text):
        return self.succeeds("write_whole", Path(path), text)

    def add(self, path, line):
        return self.succeeds("ensure_line", Path(path), line)

    def run_once(self, marker, *command):
        return self.succeeds("once", Path(marker), lambda: self.names["limited"](*command))

    def once(self):
        return lambda: self.names["once"](Path("done"), Path("made").mkdir)

    def lock(self):
        return self.names["locked"]

    def download(self, url, **settings):
        def save():
            self.names["write_whole"](Path("app.tar"), self.names["request"]("GET", url).content)

        return self.succeeds("retry", save, **settings)


class InBash:
    def script(self, line, *arguments, commands=None, **settings):
        Path("sheet.sh").write_text("\n".join([column("bash"), *(f"{k}={v}" for k, v in settings.items()), line]))
        return Script("sheet.sh", *arguments, commands=commands or {})

    def succeeds(self, *words, **settings):
        return self.script('"$@"', *words, **settings).run().status == 0

    def waits_of_a_doomed_retry(self, **settings):
        ran = self.script("retry down", commands={"down": flaky(1000, status=75)}, **settings).run()
        assert ran.status == 75
        return ran.waits

    def ensure_line(self):
        return self.script("ensure_line profile b")

    def write(self, path, text):
        return self.succeeds("write_whole", path, "printf", "%s", text)

    def add(self, path, line):
        return self.succeeds("ensure_line", path, line)

    def run_once(self, marker, *command):
        return self.succeeds("once", marker, "limited", *command)

    def once(self):
        return self.script("once done mkdir made")

    def lock(self):
        return self.script('locked "$@"')

    def download(self, url, **settings):
        return self.succeeds("retry", "request", "app.tar", url, **settings)


@pytest.fixture(params=[InPython, InBash])
def sheet(request, needs, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    if request.param is InBash:
        needs("curl", "flock", "jq", "timeout")
    return request.param()


@pytest.fixture
def umask():
    before = os.umask(0o022)
    yield os.umask
    os.umask(before)


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def plain_bash(text, *arguments, **options):
    """Outside the laboratory, which gives every script /dev/null as its input."""
    return subprocess.run(["bash", "-c", text, "script", *arguments], capture_output=True, text=True, **options)


@pytest.mark.parametrize(
    ("language", "linter"),
    [("python", ["ruff", "check", "--config", ROOT / "pyproject.toml", "-"]), ("bash", ["shellcheck", "-"])],
)
def test_a_column_passes_its_linter(language, linter):
    program = Path(sys.executable).with_name(linter[0])
    done = subprocess.run([program, *linter[1:]], input=column(language), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_a_line_is_added_once_whenever_the_kill_comes(sheet):
    profile = Path("profile")
    crashes = crash_points(sheet.ensure_line(), profile.read_text, setup=lambda: profile.write_text("ab"))
    assert (crashes.expected, list(crashes.broken)) == ("ab\nb\n", [])
    assert len(crashes.all) > 4


@pytest.mark.parametrize("how", ["write", "add"])
@pytest.mark.parametrize("bits", [0o600, 0o664, 0o755], ids=oct)
def test_a_file_keeps_its_mode_and_its_links(sheet, umask, how, bits):
    Path("real").mkdir()
    (target := Path("real/my settings")).touch()
    target.chmod(bits)
    Path("real/near").symlink_to("my settings")
    Path("far").symlink_to("real/near")
    assert getattr(sheet, how)("far", "new")
    assert (target.read_text().split(), mode(target)) == (["new"], bits)
    assert (os.readlink("far"), os.readlink("real/near")) == ("real/near", "my settings")
    assert sorted(os.listdir("real")) == ["my settings", "near"]


def test_a_file_keeps_its_owner_and_group(sheet):
    owners = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), max([os.getegid(), *os.getgroups()]))
    Path("config").touch()
    os.chown("config", *owners)
    assert sheet.write("config", "new")
    assert (os.stat("config").st_uid, os.stat("config").st_gid) == owners


@pytest.mark.parametrize("how", ["write", "add"])
@pytest.mark.parametrize("mask", [0o022, 0o077], ids=oct)
def test_a_new_file_follows_the_umask(sheet, umask, how, mask):
    umask(mask)
    assert getattr(sheet, how)("new", "b")
    assert mode("new") == 0o666 & ~mask


def test_a_secret_is_never_readable_by_others_on_the_way(sheet):
    def secret_profile():
        Path("profile").touch(0o600)
        Path("profile").write_text("secret")

    def copies():
        """For each file that holds the secret, whether its mode or its folder's keeps others out."""
        found = [path for path in Path().rglob("*") if path.is_file() and b"secret" in path.read_bytes()]
        return [not mode(path) & 0o077 or (len(path.parts) > 1 and not mode(path.parent) & 0o077) for path in found]

    seen = [crash.after_kill for crash in crash_points(sheet.ensure_line(), copies, setup=secret_profile).all]
    assert all(map(all, seen))
    assert max(map(len, seen)) == 2


def test_what_is_not_a_file_is_not_replaced(sheet):
    os.mkfifo("pipe")
    Path("folder").mkdir()
    assert not sheet.write("pipe", "new") and not sheet.write("folder", "new")
    assert Path("pipe").is_fifo() and os.listdir("folder") == []


def test_a_command_that_fails_leaves_the_old_file_and_no_litter():
    Path("config").write_text("old")
    assert InBash().script("write_whole config sh -c 'echo half; exit 3'").run().status == 3
    assert (Path("config").read_text(), list(Path().glob(".aside*"))) == ("old", [])


@pytest.mark.parametrize("name", ["env=prod", "-n"])
@pytest.mark.parametrize(
    ("before", "added"),
    [
        (b"", b"-b\\n*\n"),
        (b"# -b\\n*", b"\n-b\\n*\n"),
        (b"a\r\n-b\\n*\r\n", b""),
        (b"caf\xe9\r\n\x0c\x00\n\n", b"-b\\n*\n"),
    ],
)
def test_adding_a_line_changes_no_other_byte(sheet, name, before, added):
    Path(name).write_bytes(before)
    assert sheet.add(name, r"-b\n*") and sheet.add(name, r"-b\n*")
    assert Path(name).read_bytes() == before + added


def test_two_lines_are_refused(sheet):
    Path("profile").write_text("a\n")
    assert not sheet.add("profile", "a\nb")
    assert Path("profile").read_text() == "a\n"


def lock_in_lesson(name, cell_id, function):
    [cell] = [cell for cell in read(ROOT / f"notebooks/{name}.ipynb").cells if cell.id == cell_id]
    exec(f"import fcntl\nfrom contextlib import contextmanager\n{cell.source}", names := {})
    return names[function]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(
    "find_lock",
    [
        lambda: partial(InPython().lock(), "lock"),
        lambda: lock_in_lesson("10_capstone", "code-03", "lock"),
    ],
    ids=["cheat sheet", "lesson 10"],
)
def test_a_forked_worker_does_not_keep_the_lock(find_lock):
    lock, worker = find_lock(), multiprocessing.get_context("fork").Process(target=time.sleep, args=[60])
    with lock():
        worker.start()
    try:
        with lock():
            assert worker.is_alive()
    finally:
        worker.kill()
        worker.join()


def test_a_forked_worker_that_leaves_the_block_does_not_free_the_lock(python):
    program = """
with locked("lock"):
    if not os.fork():
        sys.exit()
    os.wait()
    with locked("lock"):
        pass
"""
    assert "BlockingIOError" in python("-c", column("python") + program).stderr


@pytest.mark.parametrize(("call", "tool"), [("locked lock true", "flock"), ("wait_ready nowhere", "jq")])
def test_a_missing_tool_is_named_and_is_not_transient(call, tool):
    done = plain_bash(f"{column('bash')}\nPATH=$PWD\n{call}")
    assert (done.returncode, tool in done.stderr) == (1, True)


def test_the_lock_lets_one_in_and_is_freed_by_a_kill(sheet):
    assert {len(race.result) for race in lock_races(sheet.lock(), after_kill=True)} == {1}


def test_a_step_is_never_lost_and_only_the_gap_repeats_it(sheet):
    crashes = crash_points(sheet.once(), Path("made").exists)
    assert all(crash.after_rerun for crash in crashes.all if crash.rerun.ok)
    assert 0 < len(crashes.broken) < len(crashes.all)  # A repeat fails, because mkdir is not idempotent.


def test_only_a_step_that_succeeds_is_marked_and_its_folder_is_made(sheet):
    assert not sheet.run_once("state/42/step", "false") and not Path("state/42/step").exists()
    assert sheet.run_once("state/42/step", "true") and Path("state/42/step").exists()


def script_in_lesson(name, file):
    cells = [cell.source.partition("\n") for cell in read(ROOT / f"notebooks/{name}.ipynb").cells]
    [text] = [text for magic, _, text in cells if magic == f"%%writefile {file}"]
    return text


@pytest.mark.parametrize("lesson", [None, "04_backoff", "05_stampede"])
@pytest.mark.parametrize("redirection", ["cat app.tar |", "< app.tar"])
def test_a_retry_never_succeeds_on_input_that_is_used_up(lesson, redirection):
    Path("retry.sh").write_text(script_in_lesson(lesson, "retry.sh") if lesson else column("bash") + 'retry "$@"')
    Path("app.tar").write_text("release")
    Path("upload").write_text("cat > uploaded; [ -e tried ] || { touch tried; exit 75; }")
    done = plain_bash(f"{redirection} bash retry.sh sh upload")
    assert done.returncode != 0 and "cannot replay stdin" in done.stderr
    Path("tried").unlink()
    assert plain_bash("bash retry.sh sh -c 'sh upload < app.tar' < /dev/null").returncode == 0
    assert Path("uploaded").read_text() == "release"


def test_a_function_that_is_retried_keeps_its_own_variables():
    ran = InBash().script('n=0; step() { n=$((n + 1)); ((n == 3)) || return 75; }; retry step; echo "$n"').run()
    assert (ran.stdout, len(ran.waits)) == ("3\n", 2)


def test_the_waits_grow_to_the_cap_and_end_with_the_attempts(sheet):
    waits = sheet.waits_of_a_doomed_retry(ATTEMPTS=70, DEADLINE=10**6)
    assert len(waits) == 69
    assert all(wait <= min(32, 2**attempt) for attempt, wait in enumerate(waits))
    assert min(waits[5:]) < 8 and max(waits) > 24


def test_the_waits_end_by_the_deadline(sheet):
    assert 60 - 33 < sum(sheet.waits_of_a_doomed_retry(ATTEMPTS=1000)) <= 61


def test_a_program_that_ends_in_time_succeeds(sheet):
    assert sheet.succeeds("limited", "true")


def test_a_hung_program_is_stopped_with_its_helper(sheet):
    mark = new_mark()
    assert not sheet.succeeds("limited", "sh", "-c", f"{'='.join(*mark.items())} tail -f /dev/null & wait", LIMIT=0.3)
    assert not any(map(is_alive, psutil.wait_procs(marked(mark), 10)[1]))


def test_a_download_rides_out_transient_faults(sheet):
    with FakeAPI(503, 429, "reset", "truncate") as api:
        assert sheet.download(f"{api.url}/artifact", DEADLINE=10**6)
    assert (len(api.log), Path("app.tar").read_bytes()) == (5, ARTIFACT)


@pytest.mark.parametrize("fault", [404, "redirect"])
def test_a_download_stops_at_a_permanent_fault(sheet, fault):
    with FakeAPI(then=fault) as api:
        assert not sheet.download(f"{api.url}/artifact")
    assert (len(api.log), Path("app.tar").exists()) == (1, False)


def test_a_failed_download_leaves_the_old_file_and_a_good_one_keeps_its_mode(sheet):
    Path("app.tar").touch(0o600)
    Path("app.tar").write_text("old")
    with FakeAPI("truncate", 404) as api:
        assert not sheet.download(f"{api.url}/artifact")
        assert Path("app.tar").read_text() == "old"
        assert sheet.download(f"{api.url}/artifact")
    assert (Path("app.tar").read_bytes(), mode("app.tar")) == (ARTIFACT, 0o600)


def test_a_malformed_address_is_not_retried():
    python, ran = InPython(), InBash().script("retry request app.tar htp://127.0.0.1").run()
    assert not python.download("htp://127.0.0.1")
    assert (python.clock.waits, ran.waits, ran.status) == ([], [], 1)


def test_a_conflict_is_retried_only_with_a_key(sheet):
    with FakeAPI(409, 409) as api:
        assert not sheet.download(f"{api.url}/artifact")
        assert sheet.succeeds("register", f"{api.url}/charges", "42")
    assert (len(api.log), len(api.ledger)) == (3, 1)


def test_the_request_script_of_lesson_07_retries_a_conflict_only_with_a_key(needs):
    needs("curl")
    Path("request.sh").write_text(script_in_lesson("07_what_to_retry", "request.sh"))
    with FakeAPI(409, 409) as api:
        charge = ["request.sh", "receipt", f"{api.url}/charges", "--data", '{"amount": 5}']
        assert Script(*charge).run().status == 1
        assert Script(*charge, "--header", "Idempotency-Key: 42").run().status == 0
    assert (len(api.log), len(api.ledger)) == (3, 1)


def test_the_download_script_of_lesson_06_keeps_the_good_file(needs):
    needs("curl")
    Path("download.sh").write_text(script_in_lesson("06_timeouts", "download.sh"))
    with FakeAPI("redirect", "ok", then="truncate") as api:
        statuses = [Script("download.sh", f"{api.url}/artifact").run().status for _ in range(2)]
    assert (statuses, Path("app.tar").read_bytes()) == ([0, 1], ARTIFACT)


def test_a_drip_meets_the_total_limit(sheet):
    with FakeAPI(then="drip-headers") as api:
        assert not sheet.download(f"{api.url}/artifact", LIMIT=0.3, ATTEMPTS=1)


def test_a_lost_reply_and_a_rerun_make_one_charge(sheet):
    with FakeAPI("lose-reply") as api:
        assert all(sheet.succeeds("register", f"{api.url}/charges", "42") for _ in range(2))
    assert (len(api.log), len(api.ledger)) == (3, 1)


def test_only_proof_counts_as_ready(sheet):
    replies = ["not-ready", "empty", "bad-json", 'body:{"ready": "false"}', "body:[]"]
    with FakeAPI(*replies) as api:
        assert sheet.succeeds("wait_ready", f"{api.url}/ready", DEADLINE=10**6)
    assert len(api.log) == len(replies) + 1


def test_write_whole_survives_a_second_writer_and_a_full_disk():
    verdict = judge("replace_file", InPython().names["write_whole"])
    assert verdict.passed, str(verdict)


@pytest.mark.parametrize(("function", "survives"), [("write_whole", False), ("write_durably", True)])
def test_only_the_durable_write_outlasts_a_power_cut(function, survives):
    write, config = InPython().names[function], Path("config")
    cuts = power_cuts(lambda: write(config, "new"), config, setup=lambda: config.write_text("old"))
    assert (cuts.new, not cuts.broken) == (b"new", survives)


def test_bash_syncs_the_whole_content_before_the_rename_and_again_after_it():
    Path("config").write_text("old\n")
    spy = "shopt -s nullglob; sync() { cat config .aside.*/new >> seen; echo synced >> seen; }"
    assert InBash().script(f"{spy}; write_durably config echo new").run().status == 0
    assert Path("seen").read_text().split() == ["old", "new", "synced", "new", "synced"]


@pytest.mark.parametrize(("items", "status", "finished"), [("a b", 0, "a b"), ("a stop b", 143, "a stop")])
def test_sigterm_lets_the_item_in_hand_finish_and_no_other_begin(python, items, status, finished):
    in_python = """
def handle(item):
    if item == "stop":
        signal.raise_signal(signal.SIGTERM)
    print(item)
until_stopped(handle, sys.argv[1:])
"""
    in_bash = '\nhandle() { if [ "$1" = stop ]; then kill $$; fi; echo "$1"; }; until_stopped handle "$@"'
    words = items.split()
    for done in python("-c", column("python") + in_python, *words), plain_bash(column("bash") + in_bash, *words):
        assert (done.returncode, done.stdout.split()) == (status, finished.split())


def test_a_failed_item_ends_the_loop_and_sigterm_is_no_longer_held_off():
    done = plain_bash(column("bash") + '\nuntil_stopped eval "(exit 3)" "echo next" || echo $?; kill $$; echo alive')
    assert (done.returncode, done.stdout) == (-signal.SIGTERM, "3\n")
    before = signal.getsignal(signal.SIGTERM)
    assert not InPython().succeeds("until_stopped", int, ["x"])
    assert signal.getsignal(signal.SIGTERM) == before


def test_a_key_takes_effect_once_through_kills_and_races():
    names = InPython().names

    def query(statement):
        with names["transaction"]("app.db") as db:
            return db.execute(statement).fetchall()

    job = partial(names["once_per_key"], "app.db", "42", lambda db: db.execute("INSERT INTO bills VALUES (5)"))
    bills, setup = partial(query, "SELECT * FROM bills"), partial(query, "CREATE TABLE bills (cents)")
    crashes = crash_points(job, bills, setup=setup)
    assert (crashes.expected, crashes.broken) == ([(5,)], [])
    assert {tuple(race.result) for race in races(job, bills, setup=setup)} == {((5,),)}


def test_a_lease_expires_and_its_former_holder_cannot_release_it():
    sheet = InPython()
    sheet.names["time"].time = sheet.clock.now
    lease = partial(sheet.names["leased"], "app.db", "deploy", 30)
    stalled = lease()
    assert stalled.__enter__() == 1
    sheet.clock.sleep(29)
    with pytest.raises(BlockingIOError), lease():
        pass
    sheet.clock.sleep(2)
    with lease() as second:
        stalled.__exit__(None, None, None)
        with pytest.raises(BlockingIOError), lease():
            pass
    with lease() as third:
        assert (second, third) == (2, 3)
