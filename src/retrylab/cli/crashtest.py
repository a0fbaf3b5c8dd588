"""The command that tests whether a script is safe to run again."""

import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from retrylab.errors import UsageError

app = typer.Typer()
_STATUS = {"safe": 0, "unsafe": 1, "inconclusive": 3}
_QUIET_SECONDS = 10
"""How long to wait before findings go to a log file as they come. A shorter test prints only its report."""


@app.command(context_settings={"allow_interspersed_args": False})
def crashtest(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND [ARG]...", help="Any program, unmodified.")],
    folder: Annotated[Path, typer.Option("--dir", help="The command runs in a copy of this folder.")] = Path("."),
    faults: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="By default again, kill, race, full-disk and network. Also child and power."),
    ] = None,
    api: Annotated[bool, typer.Option("--api", help="Give the command the fake API, at 127.0.0.1:18090.")] = False,
    service: Annotated[
        list[str] | None, typer.Option(metavar="COMMAND", help="Start this server afresh for each trial.")
    ] = None,
    invariant: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="This must exit 0 at every moment, also before a rerun.")
    ] = None,
    check: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Replaces the comparison: exit 0 means the folder is fine.")
    ] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Do not compare these files.")] = None,
    log: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="These may gain any lines.")] = None,
    series: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="Any number of these files may exist, such as dated backups."),
    ] = None,
    random: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Their random values may change.")] = None,
    unordered: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Their lines are in any order.")] = None,
    keyed: Annotated[
        list[str] | None,
        typer.Option(metavar="ROUTE", help="The server acts only once on each Idempotency-Key, as in 'POST /orders'."),
    ] = None,
    refusal: Annotated[
        list[int] | None,
        typer.Option(metavar="STATUS", help="The exit status with which the command refuses to run twice at once."),
    ] = None,
    env: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Set this for the command.")] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="The limit for each run.")] = 30,
    jobs: Annotated[int | None, typer.Option(metavar="N", help="Trials at once. By default, one a core.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write it as a page.")] = None,
    uncontained: Annotated[bool, typer.Option("--uncontained", help="Run without bubblewrap.")] = False,
) -> None:
    """Say whether a script is safe to run again. Exits 0 if so, 1 if not, and 3 if it cannot tell.

    For example: retrylab crashtest --api --env URL=http://127.0.0.1:18090 -- bash deploy.sh
    """
    for setting in env or ():
        if "=" not in setting:
            raise UsageError(f"--env takes NAME=VALUE, not {setting!r}.")
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"Cannot write the report to {report}: the name must end in .html.")
    if report and (report.is_dir() or not os.access(report.parent, os.W_OK | os.X_OK)):
        raise UsageError(f"Cannot write the report to {report}: give it a file's name, in a folder that is writable.")
    settings = {name: value for name, _, value in (setting.partition("=") for setting in env or ())}
    with _own_errors_exit_2(), _stopped_by_signals() as stopped:
        from retrylab.crashtest import experiment
        from retrylab.storage import write_whole

        try:
            with _live_findings(is_for_a_program=as_json) as (progress, found):
                result = experiment.crashtest(
                    command,
                    dir=folder,
                    faults=faults,
                    check=check,
                    invariant=invariant,
                    api=api,
                    service=service or (),
                    ignore=ignore or (),
                    log=log or (),
                    series=series or (),
                    random=random or (),
                    unordered=unordered or (),
                    keyed=keyed or (),
                    refusal=refusal or (),
                    env=settings,
                    timeout=timeout,
                    jobs=jobs,
                    uncontained=uncontained,
                    progress=progress,
                    found=found,
                )
        except experiment.Interrupted as interruption:
            result = interruption.result
        result = replace(result, program=os.environ.get("RETRYLAB_PROGRAM", "retrylab"))
        # The next command can be pasted as it is. The page may be passed on, so it leaves out the variables' values.
        values = {f"{name}=...": f"{name}={value}" for name, value in settings.items()}
        arguments = [values.get(word, word) for word in result.arguments]
        if jobs:
            arguments += ["--jobs", str(jobs)]
        if report:
            arguments += ["--report", str(report)]
        print(
            result.json() if as_json else replace(result, arguments=tuple(arguments), command=tuple(command)),
            flush=True,
        )
        if report:
            write_whole(report, result.html().encode())
    raise typer.Exit(128 + stopped[0] if stopped else _STATUS[result.verdict])


@contextmanager
def _own_errors_exit_2() -> Iterator[None]:
    """Make an error of our own exit 2. Python and Typer would exit 1, which here means "unsafe"."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(2) from None
    except (UsageError, OSError):
        raise
    except Exception as error:
        traceback.print_exc()
        raise UsageError(f"crashtest itself has failed, so there is no verdict: {error!r}") from None


@contextmanager
def _stopped_by_signals() -> Iterator[list[int]]:
    """Turn each signal that ends a job into an interruption. The list gets the signal's number."""
    stopped: list[int] = []

    def stop(number: int, _: object) -> None:
        stopped.append(number)
        raise KeyboardInterrupt

    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, stop)
    yield stopped


@contextmanager
def _live_findings(*, is_for_a_program: bool) -> Iterator[tuple[Callable[[int, int], None], Callable[[str], None]]]:
    """Show findings on stderr as they come, and on a terminal, a progress bar."""
    is_watched, began = sys.stderr.isatty(), time.monotonic()
    waiting: list[str] = []
    with _progress_bar() if is_watched else nullcontext(None) as show:

        def progress(done: int, planned: int) -> None:
            if show:
                show(done, planned)
            is_due = is_watched or (not is_for_a_program and time.monotonic() - began > _QUIET_SECONDS)
            while waiting and is_due:
                print(f"Seen, and not yet confirmed: {waiting.pop(0)}", file=sys.stderr, flush=True)

        yield progress, waiting.append


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    """Show a progress bar on stderr, and yield a function that moves it."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("Clean runs", total=None)
        yield lambda done, planned: bar.update(task, description="Faults", completed=done, total=planned)
