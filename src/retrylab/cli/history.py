"""The command that lists, shows and restores earlier versions of a learner's files."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from retrylab.cli.learner import WorkspaceOption, say_to_reload, workspace_holding
from retrylab.errors import UsageError
from retrylab.text import counted, printable
from retrylab.workspace import Workspace, history
from retrylab.workspace.history import Reason, Version

app = typer.Typer()
_MOST_LINES = 6
_REASONS = {
    Reason.SAVED: "saved",
    Reason.OVERWRITTEN: "overwritten by a tab that had not seen it",
    Reason.UNSENT: "typed in a browser, and not saved",
    Reason.SET_ASIDE: "kept before a reset or a restore",
}


@app.command("history")
def show_history(
    notebook: Annotated[
        str | None, typer.Argument(help="A name as for reset, or a file. By default, list the files with a history.")
    ] = None,
    show: Annotated[
        int | None, typer.Option(metavar="N", help="Print the cells of this version that your file lacks.")
    ] = None,
    restore: Annotated[
        int | None, typer.Option(metavar="N", help="Go back to this version. What you have now is kept.")
    ] = None,
    folder: WorkspaceOption = None,
) -> None:
    """List the earlier versions of a notebook, print one, or go back to one."""
    workspace = workspace_holding(notebook, folder)
    if show is not None and restore is not None:
        raise UsageError("Give either --show or --restore, and not both.")
    if notebook is None:
        if show is not None or restore is not None:
            raise UsageError("Name the notebook too, as in: retrylab history 4 --show 2")
        _list_files(workspace)
        return
    name = workspace.find(notebook, history.names(workspace.state))
    if show is not None:
        _show(workspace, name, _version(workspace, name, show))
    elif restore is not None:
        _restore(workspace, name, _version(workspace, name, restore))
    else:
        _list_versions(workspace, name)


def _command(name: str) -> str:
    """Return the `retrylab history` command for a file."""
    return f"retrylab history {shlex.quote(name.removesuffix('.ipynb'))}"


def _version(workspace: Workspace, name: str, number: int) -> Version:
    """Return the kept version of a file that has this number, or raise `UsageError`."""
    found = {each.number: each for each in history.versions(workspace.state, name)}
    if number not in found:
        raise UsageError(f"{name} has no version {number}. To list those that it has, type: {_command(name)}")
    return found[number]


def _present(workspace: Workspace, name: str) -> list[str]:
    """Return the texts that the file has now, or none if it is missing or damaged."""
    path = workspace.root / name
    if not path.is_file():
        return []
    return history.texts_of(name, path.read_bytes()) or []


def _list_files(workspace: Workspace) -> None:
    """Print each file that has earlier versions, with their number."""
    if not (names := history.names(workspace.state)):
        print("No earlier versions are kept yet.")
        return
    for name in names:
        found = history.versions(workspace.state, name)
        print(f"{name}: {counted(len(found), 'version')}, the last from {found[-1].when}")
    print(f"\nTo list the versions of one, name it, as in: {_command(names[0])}")


def _list_versions(workspace: Workspace, name: str) -> None:
    """Print each kept version of a file, with the lines that the file no longer has."""
    if not (found := history.versions(workspace.state, name)):
        print(f"No earlier version of {name} is kept.")
        return
    present, shown = _present(workspace, name), set[str]()
    print(f"The versions of {name}, oldest first.")
    print("A line that your file lacks now is shown under the first version that has it.\n")
    for version in found:
        texts = history.texts_of(name, version.read())
        print(f"{version.number:>4}  {version.when}  {'damaged' if texts is None else _REASONS[version.reason]}")
        lacking = [line for line in history.lines_only_in(texts or [], present) if line not in shown]
        shown.update(lacking)
        for line in lacking[:_MOST_LINES]:
            print(f"        | {printable(line[:100])}")
        if len(lacking) > _MOST_LINES:
            print(f"        and {len(lacking) - _MOST_LINES} more")
    print(f"\nTo read one:        {_command(name)} --show N\nTo go back to one:  {_command(name)} --restore N")


def _show(workspace: Workspace, name: str, version: Version) -> None:
    """Print the cells of a version that the file lacks now."""
    if (texts := history.texts_of(name, version.read())) is None:
        raise UsageError(f"Version {version.number} of {name} is damaged. Choose another.")
    present = _present(workspace, name)
    different = [(number, text) for number, text in enumerate(texts, 1) if text.strip() and text not in present]
    print(f"# Version {version.number} of {name}, from {version.when}: {_REASONS[version.reason]}")
    for number, text in different:
        print(f"\n# Cell {number}" if name.endswith(".ipynb") else "", printable(text.rstrip()), sep="\n")
    if not different:
        print("# Your file has all of this text now.")


def _restore(workspace: Workspace, name: str, version: Version) -> None:
    """Put an earlier version of a file back, and print how to undo that."""
    kept = workspace.restore(name, version)
    print(f"{name} is back at version {version.number}, from {version.when}.")
    if isinstance(kept, Path):
        print(f"The file that was there is kept beside it as {kept.name}.")
    elif kept:
        print(f"What you had is kept as version {kept.number}. To undo this: {_command(name)} --restore {kept.number}")
    say_to_reload()
