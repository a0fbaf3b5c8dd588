"""The commands that need no notebook: the doctor, the stampede and the fake API."""

import json
import math
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retrylab.cli.tables import show_table, table_of

if TYPE_CHECKING:
    from retrylab.doctor import Finding
    from retrylab.faults.api import Request
    from retrylab.stampede import Sweep

app = typer.Typer()


@app.command()
def doctor() -> None:
    """Say what this machine lacks, and how to get it."""
    from retrylab.doctor import examine

    findings = examine()
    show_findings(findings)
    raise typer.Exit(0 if all(finding.ok or finding.optional for finding in findings) else 1)


@app.command()
def stampede(
    clients: Annotated[int, typer.Option(help="How many clients need the download.")] = 80,
    runs: Annotated[
        int | None, typer.Option(help="Runs for each strategy. By default 1,000, or fewer above 80 clients.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The first run's seed.")] = 0,
    plot: Annotated[Path | None, typer.Option(help="Also draw it, to a .png, .svg or .pdf file.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the medians as JSON.")] = False,
) -> None:
    """Compare five retry strategies after a 10 s outage."""
    from retrylab.stampede import Scenario, compare, fixed, full, simulate

    scenario = Scenario(clients=clients)
    if plot:
        from retrylab import plots

        plots.require_picture_path(plot)
    if runs is None:
        runs = 1000 if clients <= 80 else max(1, 10_000 // clients)
    sweeps = compare(scenario=scenario, runs=runs, seed=seed)
    if as_json:
        show_sweeps_as_json(sweeps)
    else:
        show_sweeps(sweeps)
    if plot:
        pair = {"Without jitter": fixed(), "With full jitter": full()}
        examples = {name: simulate(policy, scenario, seed=seed) for name, policy in pair.items()}
        plots.overview(examples, sweeps).save(plot)


@app.command()
def serve(
    script: Annotated[
        list[str] | None, typer.Argument(metavar="[BEHAVIOUR]...", help="What each request meets, in turn: 503 hang")
    ] = None,
    port: Annotated[int, typer.Option(help="The port on 127.0.0.1. 0 picks a free one.")] = 18090,
    then: Annotated[str, typer.Option(help="What requests meet once the script has run out.")] = "ok",
    upstream: Annotated[
        str | None, typer.Option(metavar="URL", help="Put the faults in front of this server of yours.")
    ] = None,
) -> None:
    """Run the fake API until Ctrl-C, for curl in another terminal. It lists its routes and behaviours."""
    from retrylab.faults.api import FakeAPI

    stops = {signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, stops)  # Before any thread starts, so that only sigwait sees them.
    api = FakeAPI(*script or (), then=then, port=port, on_request=show_request, remember=10_000, upstream=upstream)
    with api:
        print_api_guide(api.url, api.upstream.url if api.upstream else None)
        signal.sigwait(stops)


def show_findings(findings: "list[Finding]") -> None:
    """Print one line for each of the doctor's findings."""
    for finding in findings:
        mark = "ok" if finding.ok else "absent" if finding.optional else "PROBLEM"
        print(f"{mark:<8}{finding.subject:<12}{finding.detail}".replace("\n", "\n" + " " * 18))


def show_sweeps(sweeps: "dict[str, Sweep]") -> None:
    """Print a table with the median results of each retry strategy."""
    first = next(iter(sweeps.values()))
    scenario = first.scenario
    print(
        f"{scenario.clients:,} clients, a {scenario.outage:g} s outage, runs of each strategy: {len(first.attempts):,}."
    )
    print(f"Figures are medians. No strategy can finish before {scenario.floor_s:g} s.\n")
    table = table_of("Strategy", numbers=("Last done, s", "5th–95th", "Attempts", "Peak in flight", "Gave up"))
    for name, sweep in sweeps.items():
        low, median, high = (_seconds(sweep.percentile("finished_s", percent)) for percent in (5, 50, 95))
        counts = (f"{sweep.median(measure):,}" for measure in ("attempts", "peak_in_flight", "gave_up"))
        table.add_row(name, median, low if low == high else f"{low}–{high}", *counts)
    show_table(table)


def show_sweeps_as_json(sweeps: "dict[str, Sweep]") -> None:
    """Print the median results of each retry strategy as JSON."""
    from retrylab.stampede.results import MEASURES

    medians = {
        name: {measure: value if math.isfinite(value := sweep.median(measure)) else None for measure in MEASURES}
        for name, sweep in sweeps.items()
    }
    print(json.dumps(medians, indent=2))


def print_api_guide(url: str, upstream: str | None) -> None:
    """Print the fake API's address, routes and behaviours, for someone who has just started it."""
    from retrylab.faults.api.routes import CONTROLS, ROUTES
    from retrylab.faults.api.script import BEHAVIOURS, STATUSES

    print(f"The fake API is at {url}. Ctrl-C stops it.")
    print("It follows a script: each request, whatever its path, meets the next behaviour. Then it behaves.")
    routes = {"All but the controls": f"Passed on to {upstream}"} if upstream else ROUTES
    controls = {name: meaning for name, meaning in CONTROLS.items() if not (upstream and name == "GET /_ledger")}
    for heading, entries in ("Routes", routes), ("Controls", controls), ("Behaviours", STATUSES | BEHAVIOURS):
        print(f"\n{heading}", *(f"  {name:<24}{meaning}" for name, meaning in entries.items()), sep="\n")
    print(f"\nTry:\n  curl --noproxy '*' -X PUT {url}/_script -d '[503, \"truncate\"]'")
    print(f"  curl --noproxy '*' -i {url}/{'' if upstream else 'ready'}\n", flush=True)


def show_request(request: "Request") -> None:
    """Print one request that the fake API got, with its time."""
    told = str(request).encode("unicode_escape").decode()  # A client must not send escape codes to the terminal.
    print(f"{request.start:8.2f} s  {told}\n", end="", flush=True)


def _seconds(value: float) -> str:
    """Return a number of seconds as text, or "never" if it is infinite."""
    return f"{value:,.1f}" if math.isfinite(value) else "never"
