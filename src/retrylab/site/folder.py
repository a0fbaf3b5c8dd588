"""Writes the site into a folder, and never touches a file that it did not write."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path

from retrylab.errors import UsageError
from retrylab.storage import write_whole

RECORD = ".retrylab-site.json"
"""It lists the files that a build has written, or was about to write when it was stopped."""


def own_files(folder: Path) -> set[str]:
    """Return the files that an earlier build left here. Raise `UsageError` if the folder holds anything else."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Name a new folder, or one that holds an earlier build of the site.")
    found = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    present = {path.relative_to(folder).as_posix(): path for path in found}
    listed = {*_listed(folder / RECORD), RECORD} if RECORD in present else set()
    present.pop(f".{RECORD}.tmp", None)  # A build was stopped as it wrote the record.
    if strangers := sorted(name for name, path in present.items() if name not in listed or path.is_symlink()):
        more = f" and {len(strangers) - 1:,} more" if strangers[1:] else ""
        advice = "Name a new or an empty folder."
        raise UsageError(f"{folder} holds files that this command did not write: {strangers[0]}{more}. {advice}")
    return present.keys() - {RECORD}


def write_site(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write the site's files, and delete those of an earlier build that it no longer has."""
    old = own_files(folder)
    folder.mkdir(parents=True, exist_ok=True)
    _record(folder, {*old, *files})
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    for name in old - files.keys():
        (folder / name).unlink()
    _record(folder, files)


def _record(folder: Path, names: Collection[str]) -> None:
    """Store the names of the files that are ours."""
    write_whole(folder / RECORD, json.dumps({"format": 1, "files": sorted(names)}, indent=0).encode())


def _listed(record: Path) -> list[str]:
    """Return the names that the record of an earlier build lists."""
    try:
        match json.loads(record.read_bytes()):
            case {"format": 1, "files": list(names)}:
                return list(map(str, names))
    except ValueError:
        pass
    raise UsageError(f"{record} is damaged, or is from a later release. Delete its folder, or name a new one.")
