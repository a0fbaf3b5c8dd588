"""The clock skips ahead over waits. Each job here would take minutes on a real clock, and has a limit of 20 s."""

import sys

import pytest

from tests.crashtest.scripts import API, ASIDE, TORN

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("script", "verdict"), [(ASIDE, "safe"), (TORN, "unsafe")], ids=["safe", "unsafe"])
def test_a_job_that_sleeps_is_judged(trial, script, verdict):
    result = trial(f"sleep 45; sleep 30; sleep 60\n{script}", None, timeout=20)
    assert result.verdict == verdict
    assert "The clock skipped ahead over those waits" in str(result)


@pytest.mark.parametrize(
    "script",
    [
        "while ((SECONDS < 90)); do sleep 30; done",
        "began=$(date +%s); sleep 90; (($(date +%s) - began >= 90))",
        "mkfifo /tmp/$$; ! read -t 90 <> /tmp/$$; rm /tmp/$$",
        "timeout 60 sleep 500 || [ $? = 124 ]",
        "for n in 1 2 3 4 5; do timeout 100 sh -c 'sleep 60; seq 20000 | sort | cksum'; done",
        "sleep 900; touch /tmp/$$; sleep 1; (($(date +%s) - $(stat -c %Y /tmp/$$) < 60)); rm /tmp/$$",
    ],
    ids=["SECONDS", "date", "read", "a watchdog fires", "no watchdog fires early", "a new file is young"],
)
def test_bash_sees_the_time_pass(trial, script):
    assert trial(f"set -e\n{script}\ntouch out", "again,kill", timeout=20).verdict == "safe"


@pytest.mark.parametrize(
    "wait",
    [
        "time.sleep(90)",
        "threading.Event().wait(90)",
        "select.select([], [], [], 90)",
        "asyncio.run(asyncio.sleep(90))",
        "signal.signal(signal.SIGALRM, lambda *_: None); signal.alarm(90); signal.pause()",
    ],
)
def test_python_sees_the_time_pass(trial, wait):
    script = f"""
        import asyncio, select, signal, threading, time
        began = time.time(), time.monotonic()
        {wait}
        assert 90 <= time.time() - began[0] < 120 and 90 <= time.monotonic() - began[1] < 120
        open("out", "w").close()
    """
    assert trial(script, program=sys.executable, timeout=20).verdict == "safe"


TIMERS = """
import ctypes, os, signal, time
libc, rings = ctypes.CDLL("librt.so.1"), []
signal.signal(signal.SIGALRM, lambda *_: rings.append(1))

def start_timer(seconds):
    libc.timer_create(time.CLOCK_MONOTONIC, None, ctypes.byref(timer := ctypes.c_void_p()))
    libc.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 0, seconds, 0), None)
    return timer

def seconds_left(timer):
    libc.timer_gettime(timer, setting := (ctypes.c_long * 4)())
    return setting[2]

open("out", "w").close()
time.sleep(45)
"""


@pytest.mark.parametrize(
    "script",
    [
        "signal.setitimer(0, 90, 7); left, interval = signal.setitimer(0, 0); assert 60 < left <= 90 and interval == 7",
        "signal.alarm(90); time.sleep(30); assert 30 < signal.getitimer(0)[0] <= 60",
        "timer = start_timer(90); time.sleep(30); assert 30 < seconds_left(timer) <= 60",
        "signal.alarm(30); start_timer(60); start_timer(90); time.sleep(200); assert len(rings) == 3",
        "libc.timer_delete(start_timer(30)); time.sleep(200); assert not rings",
        "start_timer(30); os.execvp('sleep', ['sleep', '200'])",
    ],
    ids=["the old setting", "getitimer", "timer_gettime", "three at once", "deleted", "ended by exec"],
)
def test_timers_behave_as_the_kernels_do(trial, script):
    assert trial(TIMERS + script, "again", program=sys.executable, timeout=20).verdict == "safe"


def test_a_wait_without_end_is_named(trial):
    assert "waits for more than 60 minutes" in trial("touch out; sleep 1d", timeout=20).reasons[0]


BUSY_CLIENT = r"""
exec 3<>/dev/tcp/127.0.0.1/18090
deadline=$((SECONDS + 30))
printf 'GET /ready HTTP/1.0\r\n\r\n' >&3
awk 'BEGIN { for (i = 0; i < 3e6; i++) total += i }'
((SECONDS < deadline))
read -r -t 30 <&3
touch out
"""
"""A client that is still computing when it is paused, as any client may be on a busy machine."""


@pytest.mark.parametrize(
    "work",
    [
        f"""curl -fsS -m 5 -H Idempotency-Key:a -d '{{"amount": 5}}' {API}/charges""",
        "timeout 10 touch out",
        BUSY_CLIENT,
    ],
    ids=["request", "watchdog", "busy client"],
)
def test_a_time_limit_that_runs_out_in_our_own_pause_is_no_crash(trial, needs, work):
    needs("curl")
    result = trial(f"set -e\nsleep 45\nexec 9>>lock\nflock -n 9 || exit 75\n{work}", "race", api=True, timeout=20)
    assert result.verdict == "safe"
