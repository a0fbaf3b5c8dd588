"""A small pack that works, to start from."""

import re
from pathlib import Path

from retrylab.errors import UsageError
from retrylab.storage import write_whole
from retrylab.workspace.packs import SETTINGS, read_pack

_SAMPLE = Path(__file__).with_name("sample")


def write_sample(folder: Path) -> list[str]:
    """Write the sample pack, and return the names of its files.

    It refuses a folder that holds anything else, but it finishes a run that was cut short.
    """
    if not _SAMPLE.is_dir():
        raise UsageError("A student's bundle has no sample pack, since that holds solutions. Use the whole project.")
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Name a new folder for the pack.")
    name = re.sub(r"[^A-Za-z0-9]+", "-", folder.resolve().name).strip("-")[:50] or "pack"
    files = dict(read_pack(_SAMPLE).files)
    files[SETTINGS] = files[SETTINGS].replace(b'"sample"', f'"{name}"'.encode())
    there = (path for path in folder.rglob("*") if path.is_file() and path.relative_to(folder).parts[0][0] != ".")
    for path in there:
        if (own := files.get(path.relative_to(folder).as_posix())) is None or own != path.read_bytes():
            raise UsageError(
                f"{folder} is in use: it holds {path.relative_to(folder)}. Name a new folder for the pack."
            )
    for file, content in files.items():
        write_whole(folder / file, content)
    return sorted(files)
