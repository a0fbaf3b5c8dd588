import json
import logging
import re
import sys
import urllib.request
from http.client import IncompleteRead

import httpx
import requests
import urllib3

from retrylab.curriculum.n08_testing_failures.mutants import waiter
from tests.answers import advised, right, wrong

CONTENT = "goes by the content, not the status"
UNREADABLE = "copes with a reply that cannot be read"


def is_ready(response):
    body = response.json()
    return isinstance(body, dict) and body.get("ready") is True


def say(line):
    print(line, file=sys.stderr)


def poll(
    url,
    api_key,
    attempts,
    timeout,
    budget,
    clock,
    sleep,
    is_ready=is_ready,
    log=say,
    show=repr,
    catch=httpx.HTTPError,
    cause=lambda error: type(error).__name__,
):
    deadline = clock() + budget
    for attempt in range(1, attempts + 1):
        try:
            response = httpx.get(url, headers={"Authorization": f"Bearer {api_key}"}, timeout=timeout)
            if response.status_code == 200 and is_ready(response):
                return 0
            log(f"attempt {attempt}: {show(response)}")
            if response.status_code in (401, 403):
                return 2
        except (catch, ValueError) as error:
            log(f"Attempt {attempt} failed: {cause(error)}")
        if attempt == attempts or clock() + 1 > deadline:
            return 1
        sleep(1)


@advised("keeps the API key out of an exception's text")
def logs_the_exception(url, api_key, **settings):
    return poll(url, api_key, **settings, cause=lambda error: f"{type(error).__name__}: {error}")


@right
def with_httpx(url, api_key, **settings):
    return poll(url, api_key, **settings)


@right
def with_logging_and_redaction(url, api_key, **settings):
    def show(response):
        return f"{response.status_code} {response.text.replace(api_key, '***')!r}"

    return poll(url, api_key, **settings, log=logging.getLogger("deploy").warning, show=show)


@right
def with_http_client(url, api_key, **settings):
    return waiter(wordy=True)(url, api_key, **settings)


@wrong(CONTENT)
def trusts_the_status(url, api_key, **settings):
    return poll(url, api_key, **settings, is_ready=lambda response: True)


@wrong(CONTENT)
def assumes_an_object(url, api_key, **settings):
    return poll(url, api_key, **settings, is_ready=lambda response: response.json().get("ready") is True)


@wrong(CONTENT)
def searches_the_text(url, api_key, **settings):
    return poll(url, api_key, **settings, is_ready=lambda response: "true" in response.text)


@wrong("never shows the API key")
def logs_the_body(url, api_key, **settings):
    return poll(url, api_key, **settings, show=lambda response: f"{response.status_code} {response.text}")


@wrong("logs each failure, with its cause")
def logs_to_stdout(url, api_key, **settings):
    return poll(url, api_key, **settings, log=print)


@wrong("keeps to its budget")
def no_budget(url, api_key, *, budget, **settings):
    return poll(url, api_key, **settings, budget=1e9)


@wrong("times out, and says so")
def default_timeout(url, api_key, *, timeout, **settings):
    return poll(url, api_key, **settings, timeout=5)


@wrong("returns 0 when the service is ready")
def returns_a_bool(url, api_key, **settings):
    return poll(url, api_key, **settings) == 0


@wrong(UNREADABLE)
def only_transport_errors(url, api_key, **settings):
    return poll(url, api_key, **settings, catch=httpx.TransportError)


@wrong(UNREADABLE)
def misses_a_bad_status_line(url, api_key, *, attempts, timeout, budget, clock, sleep):
    deadline, request = clock() + budget, urllib.request.Request(url, headers={"Authorization": f"Bearer {api_key}"})
    for attempt in range(1, attempts + 1):
        try:
            with urllib.request.urlopen(request, timeout=timeout) as reply:
                body, cause = json.load(reply), reply.status
            if cause == 200 and isinstance(body, dict) and body.get("ready") is True:
                return 0
        except (OSError, ValueError, IncompleteRead) as error:
            cause = getattr(error, "code", repr(error))
        say(f"attempt {attempt}: {cause}")
        if cause in (401, 403):
            return 2
        if attempt == attempts or clock() + 1 > deadline:
            return 1
        sleep(1)


@wrong("times out, and says so")
def names_only_a_read_timeout(url, api_key, **settings):
    return poll(url, api_key, **settings, log=lambda line: say(line.replace("ConnectTimeout", "no connection")))


@wrong("logs each failure, with its cause")
def announces_success(url, api_key, **settings):
    if (status := poll(url, api_key, **settings)) == 0:
        print("Ready.")
    return status


@wrong("never shows the API key")
def logs_the_parsed_body(url, api_key, **settings):
    def show(response):
        return f"not ready: {response.json()}" if response.status_code == 200 else response.status_code

    return poll(url, api_key, **settings, show=show)


@wrong("never shows the API key")
def logs_why_it_was_refused(url, api_key, **settings):
    def show(response):
        return f"401 {response.text[:80]}" if response.status_code == 401 else response.status_code

    return poll(url, api_key, **settings, show=show)


@wrong("times out, and says so")
def every_error_is_a_timeout(url, api_key, **settings):
    return poll(url, api_key, **settings, log=lambda line: say(re.sub("failed: .*", "timeout", line)))


@right
def logs_its_settings(url, api_key, **settings):
    return poll(url, api_key, **settings, log=lambda line: say(f"{line} (timeout={settings['timeout']})"))


@wrong("tries again after a bad status or connection", "tries again after a refused connection")
def catches_only_a_read_timeout(url, api_key, **settings):
    return poll(url, api_key, **settings, catch=httpx.ReadTimeout)


@wrong("returns 1 when the attempts run out", "returns 2 at once when the key is refused")
def swaps_the_statuses(url, api_key, **settings):
    return (0, 2, 1)[poll(url, api_key, **settings)]


def poll_with_requests(url, api_key, is_a_timeout, *, attempts, timeout, budget, clock, sleep):
    deadline = clock() + budget
    for attempt in range(1, attempts + 1):
        try:
            response = requests.get(url, headers={"Authorization": f"Bearer {api_key}"}, timeout=timeout)
            if response.status_code == 200 and is_ready(response):
                return 0
            say(f"attempt {attempt}: {response.status_code}")
            if response.status_code in (401, 403):
                return 2
        except requests.RequestException as error:
            say(f"attempt {attempt}: {'timeout' if is_a_timeout(error) else 'connection error'}")
        if attempt == attempts or clock() + 1 > deadline:
            return 1
        sleep(1)


@right
def with_requests(url, api_key, **settings):
    def is_a_timeout(error):
        return isinstance(error, requests.Timeout) or isinstance(error.__context__, urllib3.exceptions.TimeoutError)

    return poll_with_requests(url, api_key, is_a_timeout, **settings)


@wrong("times out, and says so")
def calls_a_stalled_body_a_connection_error(url, api_key, **settings):
    return poll_with_requests(url, api_key, lambda error: isinstance(error, requests.Timeout), **settings)
