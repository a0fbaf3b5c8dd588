"""Right and subtly wrong versions of `wait_ready`, for a learner's tests to tell apart."""

import http.client
import json
import sys
from collections.abc import Callable
from urllib.parse import urlsplit

FLAWS = {
    "trusts_status": "takes any 200 for ready",
    "truthy": 'takes a `ready` that is not `true`, such as the text "false", for ready',
    "crashes_on_json": "raises an exception when the body is not JSON",
    "crashes_on_drop": "raises an exception when the connection breaks",
    "no_timeout": "ignores `timeout`, and waits for a silent server",
    "exits_0": "returns 0 when it has run out of attempts",
    "extra_attempt": "makes one attempt too many",
    "last_sleep": "sleeps after its last attempt",
    "ignores_budget": "carries on past its budget",
    "retries_401": "keeps trying after a 401",
    "retries_403": "keeps trying after a 403",
    "hides_cause": "leaves the status out of its log",
    "uses_stdout": "prints a message on stdout",
    "silent": "logs nothing about a failed attempt",
    "leaks_key": "logs the body of an error, even when that quotes the API key",
}
SLIGHT_FLAWS = {
    "no_key": "never sends the Authorization header",
    "hides_timeout": "does not log a timeout as one",
}
"""Flaws that a learner's tests may miss, and get only advice. The statement asks only for the fifteen in `FLAWS`."""
_HANG = 0.3  # How much longer than its timeout `no_timeout` waits before it counts as hung.


class Hung(BaseException):
    """Raised in place of waiting for ever. It counts as a failed test, as it would under a test runner's time limit."""


def _get(url: str, headers: dict[str, str], timeout: float) -> tuple[int, bytes]:
    """Send one GET request, and return its status and body."""
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.netloc, timeout=timeout)
    try:
        connection.request("GET", address.path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def _probe(url: str, api_key: str, timeout: float, flaw: str) -> tuple[int | None, str]:
    """Make one attempt, and return the exit status (None means try again) and the cause of any failure."""
    headers = {} if flaw == "no_key" else {"Authorization": f"Bearer {api_key}"}
    try:
        status, body = _get(url, headers, timeout + _HANG if flaw == "no_timeout" else timeout)
    except TimeoutError:
        if flaw == "no_timeout":
            raise Hung from None
        return None, "no reply" if flaw == "hides_timeout" else "timeout"
    except (OSError, http.client.HTTPException) as error:
        if flaw == "crashes_on_drop":
            raise
        return None, type(error).__name__
    if status != 200:
        fatal = status in (401, 403) and flaw != f"retries_{status}"
        causes = {"leaks_key": f"status {status} {body!r}", "hides_cause": "bad status"}
        return 2 if fatal else None, causes.get(flaw, f"status {status}")
    if flaw == "trusts_status":
        return 0, ""
    try:
        content = json.loads(body)
    except ValueError:
        if flaw == "crashes_on_json":
            raise
        return None, "not JSON"
    ready = content.get("ready") if isinstance(content, dict) else None
    return 0 if ready is True or (ready and flaw == "truthy") else None, "not ready"


def waiter(flaw: str = "", *, wordy: bool = False, capitals: bool = False) -> Callable[..., int]:
    """Return a `wait_ready` that has this flaw, or a right one if no flaw is given.

    `wordy` and `capitals` change its log in ways that the contract allows.
    """

    def wait_ready(
        url: str,
        api_key: str,
        *,
        attempts: int,
        timeout: float,
        budget: float,
        clock: Callable[[], float],
        sleep: Callable[[float], object],
    ) -> int:
        deadline, attempts = clock() + budget, attempts + (flaw == "extra_attempt")
        if wordy:
            print("Waiting for the service.", file=sys.stderr)
        for attempt in range(1, attempts + 1):
            status, cause = _probe(url, api_key, timeout, flaw)
            if status != 0 and flaw != "silent":
                line = (
                    f"WARNING {cause}, on attempt {attempt} (at most {attempts})"
                    if wordy
                    else f"attempt {attempt}: {cause}"
                )
                print(line.upper() if capitals else line, file=sys.stderr)
            if status != 0 and flaw == "uses_stdout":
                print("Not ready yet.")
            if status is not None:
                return status
            if clock() + 1 > deadline and flaw != "ignores_budget":
                break
            if attempt < attempts or flaw == "last_sleep":
                sleep(1)
        if wordy:
            print("Giving up.", file=sys.stderr)
        return 0 if flaw == "exits_0" else 1

    return wait_ready
