"""The `retrylab` command: arguments in, one call out. Imports are late so that each command starts quickly."""

import io
import shlex
import sys
from typing import Annotated

import typer

from retrylab.cli import author, crashtest, history, hub, instructor, laboratory, learner, site, submit
from retrylab.errors import Question, UsageError
from retrylab.start_up import skip_slow_imports
from retrylab.storage import explain
from retrylab.version import VERSION

app = typer.Typer(
    help="A course on scripts that are safe to run again.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for commands in learner, history, submit, laboratory, crashtest, instructor, site, author, hub:
    app.add_typer(commands.app)


def _print_the_version(is_wanted: bool) -> None:
    """Print the version and exit, if `--version` was given."""
    if is_wanted:
        print(f"retrylab {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_the_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the `retrylab` command. Print a usage error or a question without a traceback, and exit with status 2."""
    skip_slow_imports()
    if isinstance(sys.stdout, io.TextIOWrapper):  # There is none if the caller has closed it.
        sys.stdout.reconfigure(errors="backslashreplace")  # For a name that the terminal cannot show.
    try:
        app(prog_name="retrylab")
    except Question as question:
        commands = (shlex.join(["retrylab", *sys.argv[1:], *answer]) for answer in question.answers)
        print(f"retrylab: {question} For example:", *commands, sep="\n  ", file=sys.stderr)
        sys.exit(2)
    except (UsageError, OSError) as error:
        print(f"retrylab: {explain(error) if isinstance(error, OSError) else error}", file=sys.stderr)
        sys.exit(2)
