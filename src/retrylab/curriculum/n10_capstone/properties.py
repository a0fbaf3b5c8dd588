"""The checks of the properties that a finished deploy must have, with one function for each line of the scorecard."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from retrylab.checks.common.http import IMPATIENT, TOO_SLOW, described
from retrylab.checks.common.locks import BUSY
from retrylab.checks.exercise import Exercise, Failure, brief, figure, given, times
from retrylab.curriculum.n10_capstone.deploys import (
    MIGRATED,
    MIGRATING,
    RELEASES_THE_LOCK,
    Deploy,
    Site,
    Words,
    artifact,
    site,
)
from retrylab.curriculum.n10_capstone.kills import recoveries
from retrylab.curriculum.n10_capstone.races import one_at_a_time
from retrylab.faults.api import ARTIFACT

CAP = 8
_SLACK = 1  # Bash's clock has whole seconds.
_LIMIT = 40.0
_ALL = "download", "migrate", "register"


def good_day(answer: Any) -> None:
    """Expect a run in which nothing fails to download, migrate once, and register the release."""
    with site(answer) as place:
        run = place.run()
    run.expect_success()
    run.expect_steps(*_ALL)
    if artifact() != ARTIFACT or run.bad_file:
        raise run.failure(run.bad_file or f"42.tar is {described(artifact())}.")
    if [(each.get("release"), each["amount"]) for each in place.api.ledger] != [("42", 500)]:
        raise run.failure(f"The server registered {brief(place.api.ledger)}. Expected release '42', for 500.")
    if (migrations := run.notes.count(MIGRATING)) != 1:
        raise run.failure(f"It ran the migration {times(migrations)}.")


def skips(answer: Any) -> None:
    """Expect a rerun to skip the steps that have finished."""
    with site(answer) as place:
        place.run()
        _expect_not_repeated(place.run(), *_ALL)
        place.run(release="4")
        _expect_not_repeated(place.run(), *_ALL)
    with site(answer) as place:
        place.run(migration_fails=True)
        _expect_not_repeated(place.run(), "download")
    for each in recoveries(answer):
        if each.had_registered:
            _expect_not_repeated(each.rerun, "download", "migrate")
        elif MIGRATING in each.notes:
            _expect_not_repeated(each.rerun, "download")


def _expect_not_repeated(run: Deploy, *finished: str) -> None:
    """Fail if the deploy ran one of the `finished` steps again."""
    if repeated := [step for step in run.steps if step in finished]:
        raise run.failure(f"The last run repeats {' and '.join(repeated)}, which had finished.")


def retries(answer: Any) -> None:
    """Expect the deploy to try again after a transient status, a broken connection or a timeout."""
    scripts: list[Words] = [
        [503, "ok"],
        ["reset", "truncate", 408, 500, "ok"],
        ["ok", 429, 502, "close", 504, 409, "ok"],
    ]
    for words in scripts:
        with site(answer) as place:
            run = place.run(*words)
        run.expect_success()
        if (downloads := run.requests.count("GET")) <= words.index("ok"):
            raise run.failure(f"It asked for the download {times(downloads)}, and never got the whole of it.")
    with site(answer, then="hang") as place:
        # curl's own limit on silence is no use here: it is in whole seconds.
        fault, what = (TOO_SLOW, "takes 0.6 s") if isinstance(answer, Path) else ("hang", "gets no reply")
        situation = f"The download {what} once, and the registration gets no reply, ever. Timeout: {IMPATIENT} s."
        run = place.run(fault, "ok", situation=situation, budget=4, timeout=IMPATIENT)
    run.expect_failure()
    if run.requests[:2] == ["GET", "POST"]:
        raise run.failure("It let the download run on past its timeout.")
    if len(run.waits) < 2:
        raise run.failure(f"It gave up after the {'second' if run.waits else 'first'} timeout.")
    if not isinstance(answer, Path):  # curl has one time limit for both connecting and reading.
        with site(answer) as place:
            situation = f"The server never accepts the connection. Timeout: {IMPATIENT} s."
            run = place.run("no-accept", situation=situation, budget=2, timeout=IMPATIENT)
        if not run.waits:
            raise run.failure("It gave up after the first timeout.")


def _waits(answer: Any, downloads: int, registrations: int) -> tuple[Deploy, list[float]]:
    """Run a deploy whose download and registration fail this many times, and return the run and the download's waits.

    Fail unless there is one wait for each failure, and each wait is inside its window.
    """
    situation = f"The download fails {times(downloads)}, and then the registration {times(registrations)}."
    situation += " Each failure is a 503 with Retry-After: 30."
    with site(answer) as place:
        run = place.run(*["503:30"] * downloads, "ok", *["503:30"] * registrations, situation=situation)
    failures = [*range(downloads), *range(registrations)]
    steps = ["download"] * downloads + ["registration"] * registrations
    for step, failed, wait in zip(steps, failures, run.waits, strict=False):
        if wait > (window := min(CAP, 2**failed)):
            raise run.failure(
                f"After the {step} had failed {times(failed + 1)}, it slept {figure(wait)} s. "
                f"The most allowed is {window} s."
            )
    if len(run.waits) != len(failures):
        raise run.failure(f"It slept {times(len(run.waits))}. Expected a sleep for each of {len(failures)} failures.")
    return run, run.waits[:downloads]


def _expect_wide_first_windows(answer: Any, runs: list[list[float]]) -> None:
    """Fail if the first three waits are never in the upper half of their windows.

    Half of all right waits are in the upper half. More runs are made only while no such wait has been seen.
    """
    while not any(wait > 2**failed / 2 for waits in runs for failed, wait in enumerate(waits[:3])):
        run, waits = _waits(answer, 3, 1)
        if len(runs) == 12:  # A right answer gets here with a chance of 2**-36.
            longest = ", ".join(f"{max(each[failed] for each in runs):.3g}" for failed in range(3))
            raise run.failure(f"In 12 runs, its first three waits were at most {longest} s. Expected: up to 1, 2, 4 s.")
        runs = [*runs, waits]


def _expect_leading_zeros(answer: Any, waits: list[float]) -> None:
    """Fail if the waits never have a 0 straight after the point, as happens when a script formats them with `%d.%d`.

    A tenth of all right waits are like 3.045, so more runs are rarely needed.
    """
    while True:
        thousandths = [round(wait * 1000) % 1000 for wait in waits]
        if any(0 < each < 100 for each in thousandths) or not any(each % 100 for each in thousandths):
            return
        run, more = _waits(answer, 48, 1)
        if len(waits) > 240:  # A right answer gets here with a chance of about e**-25.
            raise run.failure(
                f"In {len(waits)} waits over several runs, none had a 0 straight after the point, as 3.045 s has.",
                "Expected about one in ten. What does it write for 3 s and 45 ms?",
            )
        waits = waits + more


def _expect_no_restarts(answer: Any, waits: list[float]) -> None:
    """Fail if the backoff starts again from its shortest windows after a fixed number of failures.

    Three right waits at the cap look like a fresh start one time in 64. More runs are made only while all of them do.
    """
    for period in range(4, len(waits) // 2):
        starts, seen, latest = range(period, len(waits) - 2, period), 0, waits
        while all(latest[start + failed] <= 2**failed for start in starts for failed in range(3)):
            seen += len(starts)
            run, latest = _waits(answer, len(waits), 1)
            if seen >= 6:  # A right answer gets here with a chance of 2**-36.
                raise run.failure(
                    f"After every {period} failures, its next three waits were at most 1, 2 and 4 s, as at the start.",
                    f"Expected each to be drawn from 0 to {CAP} s.",
                )


def jitter(answer: Any) -> None:
    """Expect random waits, in a window that doubles up to the cap."""
    run, short = _waits(answer, 4, 10)
    if len(set(run.waits[7:])) == 1:
        raise run.failure(f"Each of the registration's later waits was {run.waits[-1]:g} s. Expected: 0 to {CAP} s.")
    run, long = _waits(answer, 70, 1)
    # In Bash, 2**64 is 0. Six right waits are all this short with a chance of about e**-30.
    if max(long[64:]) < 0.05:
        raise run.failure(f"From failure number 64 on, it slept at most {max(long[64:]):g} s. Expected: 0 to {CAP} s.")
    late = long[3:]  # They all miss one third of the window with a chance of about 1e-12.
    if not (min(late) < CAP / 3 and max(late) > CAP * 2 / 3):
        raise run.failure(f"Its later waits ran from {min(late):.3g} to {max(late):.3g} s. Expected: 0 to {CAP} s.")
    if len(set(late)) < len(late) / 2:
        commonest = f"The commonest was {max(late, key=late.count):g} s."
        raise run.failure(f"Its {len(late)} later waits had only {len(set(late))} different lengths. {commonest}")
    if short == long[:4]:
        raise run.failure("Its first four waits were the same in two runs, so a herd would stay in step.")
    _expect_no_restarts(answer, long)
    _expect_wide_first_windows(answer, [short, long])
    if isinstance(answer, Path):
        _expect_leading_zeros(answer, short + long)


def within_budget(answer: Any) -> None:
    """Expect the deploy to give up when its time budget runs out, and not much sooner."""
    for budget, takes in (20, 0), (45, 30), (12, 0), (36, 30), (16, 0):
        situation = f"The migration takes {takes} s. The registration" if takes else "The download"
        first_replies = ["ok"] if takes else []
        with site(answer, then=503) as place:
            run = place.run(
                *first_replies,
                situation=f"The budget is {budget} s. {situation} gets 503 every time.",
                budget=budget,
                migration_takes=takes,
            )
        run.expect_failure()
        if (spent := takes + sum(run.waits)) > budget + _SLACK:
            raise run.failure(f"Its last sleep ended {spent:.1f} s after the start.")
        if spent < budget - CAP - _SLACK:
            raise run.failure(f"It gave up {spent:.1f} s after the start, with room for another wait.")


def stops(answer: Any) -> None:
    """Expect the deploy to stop at a permanent status or a failed migration, and to take any 2xx for a success."""
    scripts: list[Words] = [[404], [401], ["ok", 403], ["ok", 422], ["ok", 501]]
    for words in scripts:
        with site(answer) as place:
            run = place.run(*words)
        if len(run.requests) > len(words):
            raise run.failure(f"It made another request after the {words[-1]}.")
        run.expect_steps(*_ALL[: 1 if len(words) == 1 else 3])
        run.expect_failure()
        if run.waits:
            raise run.failure(f"It slept after the {words[-1]}.")
    with site(answer) as place:
        if (run := place.run(203, 202)).status or run.waits:
            raise run.failure("Expected the deploy to succeed, with no retry: any 2xx is a success.")
    with site(answer) as place:
        if (run := place.run("redirect")).requests.count("GET") == 1:  # It did not follow.
            run.expect_steps("download")
            run.expect_failure()
    with site(answer) as place:
        run = place.run(migration_fails=True)
    run.expect_steps("download", "migrate")
    run.expect_failure()
    if (migrations := run.notes.count(MIGRATING)) > 1:
        raise run.failure(f"It ran the migration {times(migrations)}.")


def _expect_whole_or_missing(run: Deploy, content: bytes | None, when: str) -> None:
    """Fail unless the downloaded file is whole or missing."""
    if content not in (None, ARTIFACT):
        raise run.failure(f"{when}, 42.tar is {described(content)}.")
    if run.bad_file and content is not None:  # Going on without the file is the fault of a marker.
        raise run.failure(run.bad_file)


def atomic(answer: Any) -> None:
    """Expect the downloaded file to be whole or missing, after any kill or failed download."""
    for each in recoveries(answer, locked_out=True):
        if each.file_after_kill not in (None, ARTIFACT):
            given(each.story.partition("\n")[0])
            raise Failure(f"After the kill, 42.tar is {described(each.file_after_kill)}.")
        _expect_whole_or_missing(each.rerun, each.file_after_rerun, "After the rerun")
    scripts: list[Words] = [[404], ["redirect"], ["truncate", 404], ["truncate", 503, "ok"]]
    for words in scripts:
        with site(answer) as place:
            run = place.run(*words)
        _expect_whole_or_missing(run, artifact(), "Afterwards")


def _expect_charges(run: Deploy, charges: int, wanted: int = 1) -> None:
    """Fail unless the server has made the `wanted` number of charges."""
    if charges != wanted:
        raise run.failure(f"Charges on the server: {charges}. Expected: {wanted}.")


def registers_once(answer: Any) -> None:
    """Expect one charge for each release, even after a lost reply or a kill."""
    lost = "The registration is charged, but its reply is lost"
    with site(answer) as place:
        _expect_charges(place.run("ok", "lose-reply", "lose-reply", situation=f"{lost}, twice."), len(place.api.ledger))
        _expect_charges(place.run(release="43"), len(place.api.ledger), 2)
    with site(answer) as place:
        place.run("ok", "lose-reply", 403, situation=f"{lost}. Its retry gets 403.")
        _expect_charges(place.run(next_day=True), len(place.api.ledger))
    for each in recoveries(answer):
        if each.charges > 1:
            _expect_charges(each.rerun, each.charges)


def _expect_finished(run: Deploy, notes: list[str], content: bytes | None, charges: int) -> None:
    """Fail unless the deploy succeeded, and some run has really finished each step."""
    run.expect_success()
    left = {"download": content is None, "migrate": MIGRATED not in notes + run.notes, "register": not charges}
    if undone := [step for step, is_undone in left.items() if is_undone]:
        raise run.failure(f"The last run reports success, but no run has finished this step: {undone[0]}.")


def _after_each_failure(answer: Any, expect: Callable[[Deploy, Deploy, Site], None]) -> None:
    """Make each step fail in turn, run the deploy again, and call `expect` with both runs and their site."""
    failures: list[tuple[Words, bool]] = [([], True), ([404], False), (["ok", 403], False)]
    for words, migration_fails in failures:
        with site(answer) as place:
            expect(place.run(*words, migration_fails=migration_fails), place.run(), place)


def marks_after_success(answer: Any) -> None:
    """Expect a step to be skipped only if it has succeeded for this release."""
    with site(answer) as place:
        for release in "42", "4", "4.2":
            place.run(release=release).expect_steps(*_ALL)
    _after_each_failure(
        answer, lambda first, second, place: _expect_finished(second, first.notes, artifact(), len(place.api.ledger))
    )
    for each in recoveries(answer):
        _expect_finished(each.rerun, each.notes, each.file_after_rerun, each.charges)


def _expect_let_in(run: Deploy) -> None:
    """Fail if the deploy was refused as busy."""
    if run.status == BUSY:
        raise Failure("The last run is refused, though no other is running.", *run.ending_lines)


def releases(answer: Any) -> None:
    """Expect the lock to be free after a success, a failure or a kill."""
    with site(answer) as place:
        place.run()
        _expect_let_in(place.run(release="43"))
    _after_each_failure(answer, lambda first, second, place: _expect_let_in(second))
    for each in recoveries(answer, locked_out=True):
        _expect_let_in(each.rerun)


PROPERTIES = {
    "lets one run at a time": one_at_a_time,
    RELEASES_THE_LOCK: releases,
    "skips finished steps": skips,
    "marks only after success": marks_after_success,
    "downloads atomically": atomic,
    "retries transient failures": retries,
    "stops at a permanent failure": stops,
    "backs off with capped jitter": jitter,
    "keeps to its budget": within_budget,
    "registers exactly once": registers_once,
}
_USE_RECOVERIES = releases, skips, marks_after_success, atomic, registers_once


def add(exercise: Exercise) -> None:
    """Add the first case, and a case for each property, to the exercise."""
    exercise.case("works on a good day", limit=_LIMIT, gate=True)(good_day)
    for name, trial in PROPERTIES.items():
        exercise.case(name, limit=_LIMIT, lane="kills" if trial in _USE_RECOVERIES else "")(trial)
