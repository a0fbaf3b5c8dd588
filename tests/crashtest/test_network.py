"""The fault `network`, and the retry timeline that it reports."""

import json
import sys

import pytest

from tests.crashtest.scripts import API

pytestmark = pytest.mark.slow

FETCH = f"curl -fsS -m 5 -o app.$$ {API}/artifact"
RETRIES = """
    import os, random, time, {module}
    URL = "{api}/artifact"
    for attempt in range(4):
        try:
            data = {fetch}
            break
        except Exception:
            if attempt == 3:
                raise
            time.sleep({wait})
    with open("app.part", "wb") as file:
        file.write(data)
    os.replace("app.part", "app")
"""


@pytest.fixture
def network(trial, needs):
    needs("curl")
    return lambda script, **options: trial(script, "network", api=True, **options)


def retries_of(result):
    [retries] = json.loads(result.json())["retries"]
    return retries


@pytest.mark.parametrize(
    ("script", "when", "damage"),
    [
        (f"set -e\n{FETCH.replace('-fsS', '-sS')}\nmv app.$$ app", "gets a 503", "That run exits 0, and app differs."),
        (f"{FETCH} || true\ntouch done", "gets a 503", "That run exits 0, and"),
        (f"[ -f app ] || curl -fsS -m 5 -o app {API}/artifact", "gets only half", "the rerun exits 0, and app is cut"),
        (f"set -e\n{FETCH.replace(' -m 5', '')}\nmv app.$$ app", "is never answered", "waits with no time limit"),
        (f"until {FETCH}; do sleep 100; done\nmv app.$$ app", "The server stays down", "it does not give up"),
    ],
    ids=["error page", "ignored", "half", "no timeout", "no limit"],
)
def test_each_way_to_handle_trouble_badly(network, script, when, damage):
    finding = network(script).findings[0]
    assert when in finding.when
    assert damage in finding.damage


def test_the_timeline_of_a_fixed_wait(network):
    result = network(f"for wait in 30 60 0; do {FETCH} && exec mv app.$$ app; sleep $wait; done; exit 1", timeout=20)
    retries = retries_of(result)
    assert result.verdict == "safe"
    assert (retries["request"], retries["attempts"], retries["jitter"]) == ("GET /artifact, at job:1", 3, False)
    assert retries["waits"] == pytest.approx([30, 60], abs=0.01)
    assert 105 <= retries["worst_case"] < 105 + 20
    assert "on a 503:    3 attempts, after waits of 30, 60 s, with no jitter" in str(result)
    assert "3 calls" in result.retry_chart().description
    assert result.retry_chart().png in result.html()


def test_curls_own_retries_are_seen(network):
    retries = retries_of(network(f"set -e\n{FETCH} --retry 4\nmv app.$$ app"))
    assert (retries["attempts"], retries["jitter"]) == (5, False)
    assert retries["waits"] == pytest.approx([1, 2, 4, 8], abs=0.1)


@pytest.mark.parametrize(
    ("module", "fetch", "wait"),
    [
        ("urllib.request", "urllib.request.urlopen(URL, timeout=70).read()", "random.uniform(0, 100)"),
        ("httpx", "httpx.get(URL, timeout=70, verify=False).raise_for_status().content", "100"),
    ],
    ids=["urllib", "httpx"],
)
def test_pythons_retries_are_seen(network, module, fetch, wait):
    result = network(RETRIES.format(module=module, api=API, fetch=fetch, wait=wait), program=sys.executable)
    retries = retries_of(result)
    assert (result.verdict, retries["attempts"], retries["jitter"]) == ("safe", 4, "random" in wait)
    assert retries["worst_case"] >= 4 * 70


@pytest.mark.parametrize(("deadline", "verdict"), [(600, "safe"), ("float('inf')", "unsafe")])
def test_many_attempts_within_a_deadline_have_a_limit(network, deadline, verdict):
    script = f"""
        import time, urllib.request
        end = time.monotonic() + {deadline}
        while time.monotonic() < end:
            try:
                urllib.request.urlopen("{API}/ready", timeout=2).read()
            except Exception:
                time.sleep(0.1)
            else:
                raise SystemExit(open("ready", "w").close())
        raise SystemExit(1)
    """
    assert network(script, program=sys.executable).verdict == verdict


def test_a_limit_that_cannot_be_skipped_is_not_guessed(network):
    script = f"""
        import socket, struct
        with socket.create_connection(("127.0.0.1", {API.rpartition(":")[2]})) as link:
            link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("qq", 100, 0))
            link.sendall(b"GET /ready HTTP/1.1\\r\\nHost: api\\r\\n\\r\\n")
            assert b" 200 " in link.recv(100)
        open("ready", "w").close()
    """
    result = network(script, program=f"{sys.executable} -S", timeout=3)
    assert result.verdict == "inconclusive"
    assert "it is not known whether it gives up" in result.reasons[0]
