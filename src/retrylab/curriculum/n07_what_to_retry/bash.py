"""The Bash exercise of lesson 07."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from retrylab.checks.common.bash import (
    attempt,
    command_for,
    expect_asked,
    expect_sleeps,
    expect_status,
    failure,
    script,
    script_on_its_own_disk,
)
from retrylab.checks.common.http import IMPATIENT, PATIENT, SLOW, TOO_SLOW, describe_server, described
from retrylab.checks.exercise import FORKING_LIMIT, Exercise, Failure, given
from retrylab.faults.api import ARTIFACT, FakeAPI
from retrylab.faults.api.listener import refusing_url
from retrylab.faults.kill_sweep import distinct_kills, prepare
from retrylab.faults.shell import Ran

FETCH = Exercise(
    id="fetch_sh",
    points=4,
    needs=("curl",),
    stages={
        "Download, and retry": (
            "downloads_the_file",
            "retries_a_transient_status",
            "retries_a_broken_connection",
            "stops_at_any_other_status",
            "retries_a_refused_connection",
            "takes_any_2xx_and_only_that_for_success",
            "gives_up_and_leaves_the_file_as_it_was",
        ),
        "Limit each attempt": ("limits_the_time_of_each_attempt", "gives_a_slow_server_all_of_its_time"),
        "Survive a kill": ("survives_a_kill_at_any_moment",),
    },
    hints=(
        "Each attempt gives you two facts: curl's exit status, and the HTTP status. Neither is enough alone.",
        "A body that is cut short has the status 200, and curl exits with 18. Download beside the target, and rename "
        "only when both facts are good. `curl --retry` does not retry a broken connection, so write the loop.",
        '`code=$(curl -sS -m "$TIMEOUT" -o "$file.part" -w \'%{http_code}\' "$url") || code=broken`. Then '
        "`case $code in`, with arms for `2??`, for `broken | 408 | 429 | 500 | 502 | 503 | 504`, and for `*`.",
    ),
    debrief="The file gets its name only after curl and the server have both said that it is whole. If a server "
    "sends no length, curl cannot tell that a body was cut short. A checksum is the real proof. And `mv` puts "
    "a new file in the old one's place: a symlink is replaced, and a private file (mode 600) becomes readable by "
    "all. For such a file, pass the link's target, and set `umask 077` first.",
)

_FILE = "my app.tar"
_OLD = b"release 41"


def _setup() -> None:
    """Write the old file that the download replaces."""
    Path(_FILE).write_bytes(_OLD)


def _held() -> bytes | None:
    """Return the content of the target file, or None if there is no such file."""
    return Path(_FILE).read_bytes() if Path(_FILE).is_file() else None


def _expect_file(ran: Ran, wanted: bytes | None) -> None:
    """Fail unless the downloaded file holds the `wanted` bytes. None stands for no file."""
    if _held() != wanted:
        raise failure(ran, f"the file:  {described(_held(), _OLD)}", f"expected:  {described(wanted, _OLD)}")


def _fetch(answer: Path, words: Sequence[str | int], attempts: int = 4, old: bytes | None = _OLD) -> None:
    """Run the script against a server that replies with `words`, and check its status, its file and its sleeps.

    The script must make exactly one request for each word.
    """
    prepare(_setup if old else None)
    with FakeAPI(*words) as api:
        job = script(answer, f"{api.url}/artifact", _FILE, ATTEMPTS=attempts, TIMEOUT=int(PATIENT))
        ran = attempt(job, describe_server(words))
    works = words[-1] in ("ok", 203, SLOW)
    expect_asked(ran, api, len(words))
    expect_status(ran, 0 if works else None)
    _expect_file(ran, ARTIFACT if works else old)
    expect_sleeps(ran, [min(8, 2**failed) for failed in range(len(words) - 1)])


@FETCH.case("downloads the file", limit=FORKING_LIMIT, gate=True)
def downloads(answer: Path) -> None:
    """Check that the script downloads the file from a working server."""
    _fetch(answer, ["ok"], old=None)
    _fetch(answer, ["ok"])


def _fetch_each(scripts: list[list[str | int]], answer: Path) -> None:
    """Test the script against a server that follows each of these lists of behaviours."""
    for words in scripts:
        _fetch(answer, words)


_SCRIPTS: dict[str, list[list[str | int]]] = {
    "retries a transient status": [[status, "ok"] for status in (503, "429:7", 408, 500, 502, 504)],
    "retries a broken connection": [[word, "ok"] for word in ("reset", "close", "truncate")],
    "stops at any other status": [[404], [401], [400], [409], [501], [503, 403]],
}
for _name, _scripts in _SCRIPTS.items():
    FETCH.case(_name, limit=FORKING_LIMIT)(partial(_fetch_each, _scripts))


@FETCH.case("retries a refused connection", limit=FORKING_LIMIT)
def refused(answer: Path) -> None:
    """Check that the script retries a refused connection, and keeps the old file when it gives up."""
    _setup()
    with refusing_url() as url:
        job = script(answer, f"{url}/artifact", _FILE, ATTEMPTS=2, TIMEOUT=IMPATIENT)
        ran = attempt(job, "The server is restarting, so every connection is refused.")
    expect_status(ran, None)
    expect_sleeps(ran, [1])
    _expect_file(ran, _OLD)


@FETCH.case("takes any 2xx, and only that, for success", limit=FORKING_LIMIT)
def only_2xx(answer: Path) -> None:
    """Check that the script accepts any 2xx status, and does not save a redirect as the file."""
    _fetch(answer, [203])
    _setup()
    with FakeAPI("redirect") as api:
        ran = attempt(
            script(answer, f"{api.url}/artifact", _FILE, ATTEMPTS=4, TIMEOUT=30), describe_server(["redirect", "ok"])
        )
    _expect_file(ran, _OLD if ran.status else ARTIFACT)
    expect_sleeps(ran, [])


@FETCH.case("gives up, and leaves the file as it was", limit=FORKING_LIMIT)
def gives_up(answer: Path) -> None:
    """Check that the script stops after the last attempt, and leaves the file as it was."""
    _fetch(answer, [503], attempts=1)
    _fetch(answer, [503, "truncate"], attempts=2)
    _fetch(answer, ["truncate", 503], attempts=2, old=None)
    _fetch(answer, [503] * 7, attempts=7)


@FETCH.case("limits the time of each attempt", limit=FORKING_LIMIT)
def times_out(answer: Path) -> None:
    """Check that the script ends each attempt that takes too long, and then retries."""
    for word in TOO_SLOW, "hang", "drip-headers:0.02", "drip-body:0.2":
        _setup()
        with FakeAPI(then=word) as api:
            job = script(answer, f"{api.url}/artifact", _FILE, ATTEMPTS=2, TIMEOUT=IMPATIENT)
            ran = attempt(job, describe_server([word]).removesuffix(".") + ", every time.")
        expect_status(ran, None)
        expect_sleeps(ran, [1])
        _expect_file(ran, _OLD)


@FETCH.case("gives a slow server all of its time", limit=FORKING_LIMIT)
def is_patient(answer: Path) -> None:
    """Check that the script waits for a slow server that answers within the time limit."""
    _fetch(answer, [SLOW], attempts=1)


@FETCH.case("survives a kill at any moment", limit=FORKING_LIMIT)
def kills(answer: Path) -> None:
    """Check that every kill leaves the old file or the whole download, and that a rerun works."""
    with FakeAPI() as api:
        job = script_on_its_own_disk(answer, f"{api.url}/artifact", _FILE, ATTEMPTS=4, TIMEOUT=30)
        given(f"$ {command_for(job)}")
        for dead in distinct_kills(job, _setup):
            killed = f"Killed {dead.history[-1]}"
            if _held() not in (_OLD, ARTIFACT):
                given(f"$ {command_for(job)}\n{killed}")
                raise Failure(f"the file:  {described(_held(), _OLD)}", "Expected the old file or the whole download.")
            ran = attempt(job, f"{killed}\nThen it is run again.")
            expect_status(ran, 0)
            _expect_file(ran, ARTIFACT)
