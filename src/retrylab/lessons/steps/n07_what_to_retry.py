"""The steps of lesson 07."""

from functools import partial
from pathlib import Path
from typing import Any

from retrylab.checks.common.bash import attempt, expect_status, script
from retrylab.checks.common.next_day import on_another_day
from retrylab.checks.exercise import FORKING_LIMIT, Failure, expect, given, literal
from retrylab.lessons.steps.step import step
from retrylab.lessons.steps.trying import expect_results
from retrylab.sandbox.process import Process
from retrylab.sandbox.scratch import here


@step(
    "sorts each status as the table does",
    hints=(
        "Two statuses below 500 are worth a retry. And a redirect is not a success.",
        "Change the two conditions. The first lists the six statuses to retry. The second catches 300 and above.",
    ),
    old="""
        if status >= 500:
            return "retry"
        if status >= 400:
    """,
    new="""
        if status in {408, 429, 500, 502, 503, 504}:
            return "retry"
        if status >= 300:
    """,
    why="The shortcut gave up on 408 and 429, which ask you to come back. And it took a redirect for the download.",
)
def next_action(answer: Any) -> None:
    """Check that the learner's function sorts each HTTP status into success, retry or stop."""
    table = {
        "success": (200, 201),
        "retry": (503, 500, 502, 504, 429, 408),
        "stop": (404, 400, 401, 403, 422, 302, 301, 501),
    }
    expect_results(answer, "next_action", [((status,), action) for action, some in table.items() for status in some])


@step(
    "falls back on the backoff",
    hints=("A missing header is `None`, which has no `isdecimal`. So test `header` itself first, with `and`.",),
    old="return int(header)",
    new="""
        if header and header.isdecimal():
            return int(header)
        return backoff
    """,
    why="A strange header can no longer crash your retry loop. In the exercises, you also read dates.",
)
def next_wait(answer: Any) -> None:
    """Check that the learner's function uses `Retry-After` if it is a number, and otherwise the backoff."""
    examples = {"120": 120, "0": 0, "soon": 4, None: 4, "-5": 4, "": 4}
    expect_results(answer, "next_wait", [((header, 4), wanted) for header, wanted in examples.items()])


@step(
    "charges once for each release",
    hints=("What is the same in both runs, and different for the next release?",),
    old="key = str(uuid.uuid4())",
    new='key = f"register-{release}"',
    why="The key now names the operation, and not the run. "
    "If nothing names your operation, make a random key and save it in a file before the first attempt.",
    forks=True,
)
def register_release(answer: Any) -> None:
    """Check that the learner's function charges once for each release, even after a lost reply or a rerun."""
    from retrylab.faults.api import FakeAPI

    with FakeAPI("lose-reply") as api:
        for situation, release, charges in (
            ("Release '42' is registered, and the first reply is lost.", "42", 1),
            ("Release '42' has been registered. Now the script runs for release '43'.", "43", 2),
        ):
            given(situation)
            Process(partial(_for_its_effect, answer, api.url, release)).wait().result()
            expect("charges in all", len(api.ledger), charges)
        given("Releases '42' and '43' have been registered. On the next day, a new Python process runs it for '42'.")
        on_another_day(partial(_for_its_effect, url=api.url, release="42"), answer, FORKING_LIMIT).result()
        expect("charges in all", len(api.ledger), 2)


def _for_its_effect(answer: Any, url: str, release: str) -> None:
    """Call the answer and drop its result, which may be something that cannot leave its process."""
    answer(url, release)


@step(
    "gives each key a safe name of its own",
    hints=("Put the fingerprint after the `/`, in place of `key`.",),
    old="return state_dir / key",
    new="return state_dir / hashlib.sha256(key.encode()).hexdigest()",
    why="Whatever the client sends, the name stays inside your folder. Never use a client's text as a file name.",
)
def folder_for_key(answer: Any) -> None:
    """Check that the learner's function gives each key a safe folder name of its own."""
    names, state = dict[Path, str](), here("state")
    for key in "order-17", "../../etc", "order/17", "order_17", "é" * 255:
        given(f"key:  {literal(key)}")
        path = Path(answer(state, key))
        if path.resolve().parent != state:
            raise Failure(f"The path is {path.relative_to(here())}, which is not directly inside the folder `state`.")
        if len(path.name.encode()) > 255:
            raise Failure(f"The name has {len(path.name.encode())} bytes. A file name can have at most 255.")
        if names.setdefault(path, key) != key:
            raise Failure(f"It gets the same name as the key {names[path]!r}.")
        expect("a second call gives the same name", Path(answer(state, key)) == path, True)


@step(
    "keeps the old file when a download is cut off",
    hints=("Put `|| code=broken` at the very end of the first line, after the closing parenthesis.",),
    old="""code=$(curl --silent --max-time 10 --output app.part --write-out '%{http_code}' "$1")""",
    new="""code=$(curl --silent --max-time 10 --output app.part --write-out '%{http_code}' "$1") || code=broken""",
    why="The file gets its real name only when curl and the server both say that it is whole.",
    needs=("curl",),
)
def whole_download_sh(answer: Path) -> None:
    """Check that the learner's script keeps the old file when a download is cut off."""
    from retrylab.faults.api import ARTIFACT, FakeAPI

    for behaviour, situation in ("ok", "The download works."), ("truncate", "The next download is cut off half-way."):
        with FakeAPI(behaviour) as api:
            ran = attempt(script(answer, f"{api.url}/artifact"), situation)
        expect("bytes in app.tar", here("app.tar").exists() and here("app.tar").stat().st_size, len(ARTIFACT))
        expect_status(ran, 0 if behaviour == "ok" else None)
