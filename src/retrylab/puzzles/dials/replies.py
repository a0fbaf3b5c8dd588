"""A puzzle in which the player is the server, and chooses each reply that a real script gets."""

import os
import subprocess
import sys

from retrylab.puzzles.dials.dial_puzzle import Dial, DialPuzzle, Result, Target
from retrylab.sandbox.outcome import without_random_places

_KEY = "sk-live-8c41d7"
_SCRIPT = """\
import os, sys, urllib.request

url = f"{sys.argv[1]}?key={os.environ['API_KEY']}"
for attempt in range(2):
    try:
        urllib.request.urlopen(url)
        sys.exit(0)
    except OSError:
        print(f"could not reach {url}")
sys.exit(1)
"""
_REPLIES = {"200, ready": "ok", "200, not ready": "not-ready", "503": "503"}


def _answer_the_script(*replies: str) -> Result:
    """Run the script against a server that gives these replies, and return which targets are met."""
    from retrylab.faults.api import FakeAPI

    environment = os.environ | {"API_KEY": _KEY, "no_proxy": "*"}
    with FakeAPI(*replies) as api:
        command = [sys.executable, "-I", "-c", _SCRIPT, f"{api.url}/ready"]
        ran = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    given, log = replies[: len(api.log)], without_random_places(ran.stdout)
    targets = [
        Target("The script reports success", f"exit status {ran.returncode}", ran.returncode == 0),
        Target("No reply said ready", "one did" if "ok" in given else "none did", "ok" not in given),
        Target("The API key is in the log", "it is" if _KEY in log else "it is not", _KEY in log),
    ]
    return Result(targets, {"text": log or "(nothing)", "caption": f"The script's log. Requests made: {len(given)}."})


PUZZLES = [
    DialPuzzle(
        id="lying_server",
        title="You are the server",
        story="This script asks whether a service is ready. Exit status 0 sends customers to the service. "
        "`urlopen` raises an `OSError` for a status such as 503. You choose the server's replies.",
        goal="Make the script report success for a service that is not ready, and print its secret key too.",
        hints=("Does the script read what a 200 reply says?", "The script prints only after a failed attempt."),
        par=2,
        what_happened="After the 503, the script logged its whole address, which holds the key. "
        "Then it took a 200 for ready, though the body said that the service was not.",
        code=_SCRIPT,
        dials=(
            Dial("first reply", "to the first request", _REPLIES, "200, ready"),
            Dial("second reply", "if there is a second request", _REPLIES, "200, ready"),
        ),
        run=_answer_the_script,
    )
]
