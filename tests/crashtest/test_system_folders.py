"""Writes under /tmp, /etc, /opt and /var are judged like the folder, and never reach the machine."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.crashtest.scripts import API

pytestmark = pytest.mark.slow


@pytest.fixture
def name():
    """A name that the machine does not have, before the test or after it."""
    name = f"retrylab-{uuid.uuid4().hex}"
    yield name
    assert [root for root in ("/tmp", "/etc", "/opt", "/var/lib") if os.path.lexists(f"{root}/{name}")] == []


@pytest.mark.parametrize("root", ["/tmp", "/etc", "/opt", "/var/lib"])
def test_a_torn_file_is_found_and_its_repair_is_safe(trial, root, name):
    start = f"set -e\nmkdir -p {root}/{name}; cd {root}/{name}\n"
    [finding] = trial(f"{start}[ -f conf ] || echo a=1 > conf").findings
    assert (finding.line, finding.path) == (3, f"{root}/{name}/conf")
    assert trial(f"{start}new=$(mktemp); echo a=1 > $new; mv $new conf").verdict == "safe"


@pytest.mark.parametrize("as_root", [True, False], ids=["as it is", "as another user"])
def test_a_file_of_the_machine_is_changed_only_in_its_copy(folder, needs, as_root):
    needs("unshare")
    before = Path("/etc/hosts").read_bytes()
    (folder / "job").write_text("set -e\ngrep -q localhost /etc/hosts\necho '127.0.0.9 demo' >> /etc/hosts\n")
    user = [] if as_root else ["unshare", "--user", "--map-user=1234", "--map-group=1234"]
    command = [*user, sys.executable, "-m", "retrylab", "crashtest", "--json", "--faults", "again", "bash", "job"]
    [finding] = json.loads(subprocess.run(command, cwd=folder, capture_output=True).stdout)["findings"]
    assert "/etc/hosts repeats 1 line" in finding["damage"]
    assert Path("/etc/hosts").read_bytes() == before


def test_a_log_there_can_be_declared(trial, name):
    script = f"echo ran >> /var/lib/{name}.log; touch out"
    assert trial(script, "again").suggested == ["--log", f"/var/lib/{name}.log"]
    assert trial(script, "again", log=f"/var/lib/{name}.log")


def test_a_deploy_with_its_state_in_tmp(trial, needs, name):
    needs("curl", "flock")
    script = f"""
        set -euo pipefail
        mkdir -p /tmp/{name} /opt/{name}
        LOCK
        [ -e /tmp/{name}/fetched ] && exit
        for wait in 10 20 40; do
            curl -fsS -m 5 -o /opt/{name}/app.tar {API}/artifact && touch /tmp/{name}/fetched && exit
            sleep $wait
        done
        exit 1
    """
    stale = trial(script.replace("LOCK", f"mkdir /tmp/{name}/lock || exit 75; trap 'rmdir /tmp/*/lock' EXIT"), api=True)
    assert (stale.findings[0].line, stale.findings[0].fault) == (3, "kill")
    assert f"stopped by the leftover /tmp/{name}/lock" in stale.findings[0].damage
    assert trial(script.replace("LOCK", f"exec 9>>/tmp/{name}/lock; flock -n 9 || exit 75"), None, api=True)
