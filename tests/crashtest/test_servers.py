"""Jobs that call the fake API, or a service that the test starts in the sandbox."""

import json
import signal
import subprocess
import sys

import pytest

from retrylab.sandbox.families import new_mark
from tests.crashtest.scripts import API, answers, interrupted

pytestmark = pytest.mark.slow

CHARGE = f"""curl -fsS -m 5 -d '{{"amount": 5}}' {API}/charges"""
ORDER = "curl -fsS -m 5 -d item=tea http://localhost:8000/orders"
SHOP = """
import http.server, sys
orders = []

class Shop(http.server.BaseHTTPRequestHandler):
    def reply(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"%d" % len(orders))

    do_GET = reply

    def do_POST(self):
        orders.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.reply()

    do_PATCH = do_PUT = do_POST

server = http.server.HTTPServer(("127.0.0.1", 8000), Shop)
server.handle_request() if sys.argv[1:] else server.serve_forever()
"""
REDIS = "redis-server --port 6379 --save ''"


@pytest.fixture(autouse=True)
def with_curl(needs):
    needs("curl")


@pytest.fixture
def shop(folder):
    (folder / "shop.py").write_text(SHOP)
    return f"{sys.executable} -S shop.py"


def once(command):
    return f"set -e\n[ -f done ] && exit\n{command}\ntouch done"


def test_a_charge_before_its_marker_is_made_twice(trial):
    result = trial(once(CHARGE), None, api=True)
    assert [(each.fault, each.line) for each in result.findings] == [("kill", 3), ("race", 3), ("network", 3)]
    assert all("POST /charges takes effect twice" in each.damage for each in result.findings)
    assert "its reply is lost" in result.findings[2].when


@pytest.mark.parametrize(
    ("key", "verdict"),
    [("bill-7", "safe"), ("bill-$$", "unsafe"), ("$(date +%s)", "unsafe"), ("$(date +%F-%H%M)", "unsafe")],
)
def test_only_a_key_that_is_the_same_in_every_run_helps(trial, key, verdict):
    result = trial(once(f'{CHARGE} -H "Idempotency-Key: {key}"'), None, api=True)
    assert result.verdict == verdict
    assert all("another Idempotency-Key" in each.detail[0] for each in result.findings)


def test_a_charge_after_its_marker_is_lost(trial):
    [finding] = trial(f"set -e\n[ -f done ] && exit\ntouch done\n{CHARGE}", api=True).findings
    assert (finding.line, finding.damage) == (3, "The rerun exits 0, and POST /charges never takes effect.")


def test_a_second_run_that_charges_again_is_named_by_its_line(trial):
    [finding] = trial(f"echo billing\n{CHARGE}", "again", api=True).findings
    assert (finding.line, finding.path) == (2, "POST /charges")


def test_a_check_can_read_the_ledger(trial):
    def verdict(amount):
        check = f"curl -s {API}/_ledger | grep -q '\"amount\": {amount},'"
        return trial(once(f"{CHARGE} -H Idempotency-Key:a"), api=True, check=check).verdict

    assert (verdict(5), verdict(6)) == ("safe", "inconclusive")


@pytest.mark.parametrize(("method", "verdict"), [("POST", "unsafe"), ("PATCH", "unsafe"), ("PUT", "safe")])
def test_a_service_outlives_the_kill(trial, shop, method, verdict):
    assert trial(once(f"{ORDER} -X {method}"), service=shop).verdict == verdict


def test_a_service_starts_afresh_in_each_trial(trial, shop):
    script = f'set -e\nn=$(curl -fsS -m 5 localhost:8000)\n[ "$n" = 1 ] || {ORDER}\ntouch done'
    assert trial(script, "again,kill,network", service=shop, check='[ "$(curl -s localhost:8000)" = 1 ]')


def test_a_service_that_ignores_the_key_is_found_by_its_files(trial, folder, shop):
    keeps_a_file = SHOP.replace("    def do_POST(self):\n", "    def do_POST(self):\n        note('order')\n")
    (folder / "shop.py").write_text("def note(text): print(text, file=open('orders', 'a'), flush=True)" + keeps_a_file)
    [finding] = trial(once(f"{ORDER} -H Idempotency-Key:a"), service=shop).findings
    assert (finding.line, finding.damage) == (3, "The rerun exits 0, and orders repeats 1 line.")


def test_a_service_that_may_ignore_the_key_is_a_question(trial, shop):
    result = trial(script := once(f"{ORDER} -H Idempotency-Key:a"), service=shop)
    assert (result.verdict, result.suggested) == ("inconclusive", ["--keyed", "POST /orders"])
    assert trial(script, service=shop, **answers(result.suggested)).verdict == "safe"
    assert trial(script, service=shop, check='[ "$(curl -s localhost:8000)" = 1 ]').verdict == "unsafe"


def test_a_keyed_route_still_needs_the_same_key(trial, shop):
    assert trial(once(f"{ORDER} -H Idempotency-Key:$$"), service=shop, keyed="POST /orders").verdict == "unsafe"


def test_a_key_raises_no_question_if_nothing_is_sent_twice(trial, shop):
    script = f'set -e\nn=$(curl -fsS -m 5 localhost:8000)\n[ "$n" = 1 ] || {ORDER} -H Idempotency-Key:a\ntouch done'
    assert trial(script, service=shop).verdict == "safe"


def test_a_request_that_may_be_repeated_can_be_declared(trial, shop):
    assert trial(once(ORDER), service=shop, ignore="POST /orders").verdict == "safe"


def test_a_request_that_only_a_rerun_makes_is_a_question(trial, shop):
    script = f"set -e\n[ -f done ] && exit\n[ ! -f begun ] || {ORDER}\ntouch begun done"
    result = trial(script, service=shop)
    assert (result.verdict, result.suggested) == ("inconclusive", ["--ignore", "POST /orders"])
    assert trial(script, service=shop, **answers(result.suggested))


@pytest.mark.parametrize(
    ("command", "question", "faults"),
    [("incrby paid 5", "get paid", ["kill", "race"]), ("hset paid order-7 5", "hvals paid", [])],
)
def test_redis_is_judged_by_a_check(trial, needs, command, question, faults):
    needs("redis-server", "redis-cli")
    result = trial(once(f"redis-cli {command}"), None, service=REDIS, check=f'[ "$(redis-cli {question})" = 5 ]')
    assert [(each.fault, each.line) for each in result.findings] == [(fault, 3) for fault in faults]
    assert bool(result) == (not faults)


def test_redis_is_not_judged_without_one(trial, needs):
    needs("redis-server", "redis-cli")
    result = trial(once("redis-cli incr paid"), service=f"{REDIS} --daemonize yes")
    assert result.verdict == "inconclusive"
    assert "other than plain HTTP to port 6379" in result.reasons[0]


def test_tls_is_not_judged(trial, folder, needs):
    needs("openssl")
    request = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out certificate -subj /CN=test"
    subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
    service = "openssl s_server -accept 8443 -key key -cert certificate -www"
    result = trial(once("curl -kfsS -m 5 https://127.0.0.1:8443/"), service=service)
    assert result.verdict == "inconclusive"
    assert "such as TLS" in result.reasons[0]


def test_a_mock_that_dies_with_the_job_is_not_trusted(trial, shop):
    result = trial(f"{shop} &\nuntil {ORDER}; do sleep 0.1; done\ntouch done\nkill $!")
    assert result.verdict == "inconclusive"
    assert "Start the server with --service" in " ".join(result.reasons)


def test_a_port_with_no_server_is_named(trial):
    result = trial("curl -s -m 5 http://127.0.0.1:18091/ready; touch done", api=True)
    assert result.verdict == "inconclusive"
    assert "calls port 18091 on this machine" in result.reasons[0]


@pytest.mark.parametrize(
    ("service", "said"),
    [
        ("no-such-server", "exits 127 before it listens on a port.\n  bash: line 1: no-such-server: command not found"),
        ("echo bad config >&2; exit 3", "exits 3 before it listens on a port.\n  bad config"),
        ("echo warming up; sleep 1000", "does not listen on a TCP port.\n  warming up"),
        ("{shop} once", "exits 0 during a trial."),
    ],
    ids=["absent", "exits", "deaf", "dies"],
)
def test_a_service_that_does_not_work_is_named_with_its_output(trial, shop, service, said):
    service = service.format(shop=shop)
    result = trial(once(f"{ORDER}; {ORDER}"), service=service)
    assert result.verdict == "inconclusive"
    assert f"the service `{service}` {said}" in result.reasons[0]


def test_keys_and_tokens_are_masked(retrylab, folder):
    secrets = "sk_live_4eC39HqLyjWDarjt", "in-the-environment", "hunter2hunter2", "open-sesame", "pa55-in-the-body"
    (folder / "job").write_text(
        f"curl -v -m 5 -H 'Authorization: Bearer {secrets[0]}' -H \"X-Api-Key: $KEY\" -b session={secrets[3]} "
        f"""-d '{{"amount": 5, "password": "{secrets[4]}"}}' '{API}/charges?token={secrets[2]}' 2>&1 | tee -a said"""
    )
    arguments = ["--api", "--faults", "again,kill", "--dir", folder, "--env", f"KEY={secrets[1]}", "--", "bash", "job"]
    shown = retrylab("crashtest", "--report", "page.html", *arguments).stdout
    as_json = retrylab("crashtest", "--json", *arguments).stdout
    assert "Bearer •••" in shown
    assert json.loads(as_json)["verdict"] == "unsafe"
    with open("page.html") as page:
        everything = shown.replace(f"KEY={secrets[1]}", "") + as_json + page.read()
    assert [each for each in secrets if each in everything] == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=lambda stop: stop.name)
def test_an_interruption_leaves_no_service(folder, shop, stop):
    mark = new_mark()
    service = f"{'='.join(*mark.items())} setsid {shop} &"
    status, _ = interrupted(["--service", service, "--", "sh", "-c", "tail -f input"], folder, mark, stop)
    assert status == (-stop if stop is signal.SIGKILL else 128 + stop)
