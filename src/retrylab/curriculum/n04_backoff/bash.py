"""The Bash exercise of lesson 04."""

from collections import Counter
from pathlib import Path

from retrylab.checks.common.bash import (
    AWKWARD_ARGUMENTS,
    attempt,
    expect_arguments,
    expect_calls,
    expect_sleeps,
    expect_status,
    failure,
    script,
)
from retrylab.checks.exercise import FORKING_LIMIT, Exercise, expect
from retrylab.faults.shell import Ran, Reply

RETRY = Exercise(
    id="retry_sh",
    points=3,
    hints=(
        'Save the first argument and `shift`. Then write one loop, with the command as `"$@"`.',
        "Every command replaces `$?`, even `[` and `echo`, so save it straight after the command that matters. "
        "Bash's numbers overflow at 2**63 with no error, so apply the cap each time that you double.",
        'In the loop: `"$@" && exit 0`, then `status=$?`, then the log line with `>&2`. If that was the last attempt, '
        '`exit "$status"`. Otherwise `sleep "$delay"`, and `delay=$((delay < 8 ? delay * 2 : 8))`. For a command '
        "that reads stdin, first save that in a file, and give each attempt the file.",
    ),
    debrief="The caller sees the command's own output and status, as if your script were not there. But it retries "
    "every failure, a mistyped command included, and whatever a failed attempt printed has already gone to stdout. "
    "The first attempt also uses up a piped stdin, so a retry can upload nothing and succeed. The check does not try "
    "that. The worked solution saves stdin, and gives it to each attempt.",
)


def _retry(answer: Path, attempts: int, statuses: list[int], *arguments: str, stdout: str = "") -> Ran:
    """Run the script on a `download` command that exits with each of `statuses` in turn, and then repeats the last."""
    left = iter(statuses)

    def download(_: list[str]) -> Reply:
        status = next(left, statuses[-1])
        return Reply(status, stdout=stdout if status == 0 else "", stderr="a warning\n" if stdout else "")

    told = ", then ".join(map(str, statuses)) + (" every time" if len(statuses) == 1 and statuses[0] else "")
    if stdout:
        told += f". When it works it prints {stdout!r}, and it always writes a warning to stderr"
    job = script(answer, attempts, "download", *arguments, commands={"download": download})
    return attempt(job, f"download exits with {told}.")


def _expect(answer: Path, attempts: int, statuses: list[int], *, calls: int) -> Ran:
    """Run the script, and expect this number of calls of `download`, and the exit status of the last call."""
    ran = _retry(answer, attempts, statuses)
    expect_calls(ran, "download", calls)
    expect_status(ran, statuses[min(calls, len(statuses)) - 1])
    return ran


@RETRY.case("runs a command that works once", limit=FORKING_LIMIT, gate=True)
def works(answer: Path) -> None:
    """Check that the script runs a working command once, and does not sleep."""
    for attempts in 3, 1:
        expect_sleeps(_expect(answer, attempts, [0], calls=1), [])


@RETRY.case("tries again until the command works", limit=FORKING_LIMIT)
def recovers(answer: Path) -> None:
    """Check that the script retries a failing command until it works."""
    _expect(answer, 5, [1, 0], calls=2)
    _expect(answer, 3, [7, 255, 0], calls=3)
    _expect(answer, 12, [1, 1, 1, 1, 1, 0], calls=6)


@RETRY.case("gives up with the last status", limit=FORKING_LIMIT)
def gives_up(answer: Path) -> None:
    """Check that the script stops after the last attempt, and exits with that attempt's status."""
    _expect(answer, 3, [7, 28, 22, 0], calls=3)
    _expect(answer, 1, [5, 0], calls=1)


@RETRY.case("waits 1, 2, 4, 8, 8 s, and not after the last attempt", limit=FORKING_LIMIT)
def waits(answer: Path) -> None:
    """Check that the waits double up to 8 s, and that there is none after the last attempt."""
    expect_sleeps(_retry(answer, 9, [1, 1, 0]), [1, 2])
    for attempts in 1, 3, 7, 70:
        expect_sleeps(_retry(answer, attempts, [1]), [min(8, 2**failed) for failed in range(attempts - 1)])


@RETRY.case("keeps the arguments intact", limit=FORKING_LIMIT)
def arguments(answer: Path) -> None:
    """Check that every attempt gets the arguments unchanged."""
    expect_arguments(_retry(answer, 3, [1, 0], *AWKWARD_ARGUMENTS), "download", AWKWARD_ARGUMENTS)
    job = script(answer, 1, "my download", commands={"my download": lambda _: Reply()})
    expect_calls(attempt(job, "The command has a space in its name."), "my download", 1)


@RETRY.case("logs each failure to stderr, and adds nothing to stdout", limit=FORKING_LIMIT)
def logs(answer: Path) -> None:
    """Check that the script logs each failure to stderr, and adds nothing to stdout."""
    for text in "app.tar\n\n", "no newline":
        expect("stdout", _retry(answer, 3, [1, 0], stdout=text).stdout, text)
    job = script(answer, 2, "download", commands={"download": lambda _: Reply(1, stdout="half\n")})
    expect("stdout", attempt(job, "download prints 'half' and exits with 1, every time.").stdout, "half\nhalf\n")
    good_day = Counter(_retry(answer, 1, [0]).stderr.splitlines())
    for attempts in 1, 4:
        ran = _retry(answer, attempts, [1])
        expect("stdout", ran.stdout, "")
        if (lines := len(ran.stderr.strip().splitlines())) < attempts:
            raise failure(ran, f"Failures: {attempts}. Lines on stderr: {lines}. Expected a line for each failure.")
        if not Counter(ran.stderr.splitlines()) - good_day:
            raise failure(ran, "It logs the same when download works. Expected a line that tells of the failure.")
