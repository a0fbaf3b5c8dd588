"""What the zips share: the project's own files, templates, and a writer that replaces only its own work."""

import io
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

from retrylab.errors import UsageError
from retrylab.storage import write_whole
from retrylab.workspace.originals import course_root

_PACKAGE = Path(__file__).resolve().parents[1]
_WITH_SOLUTIONS = ("course", "authoring/sample")  # A pack may well have kept the sample's exercises.
_SCRIPTS = ("run", "setup.sh", "run_autograder", "stand_in.bash")
_MARK = b"Written by retrylab, format 1"


def template(name: str, **values: str) -> bytes:
    """Return a template's content, with each `@NAME@` replaced by its value."""
    text = (_PACKAGE / "distribute" / "templates" / name).read_text(encoding="utf-8")
    return re.sub(r"@([A-Z]+)@", lambda match: values[match[1]], text).encode()


def with_the_project(course_files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return the course's files, and what `./run` needs to install the package, which is on no package index."""
    code = [path.relative_to(_PACKAGE) for path in sorted(_PACKAGE.rglob("*")) if path.is_file()]
    files = {
        f"src/retrylab/{path}": (_PACKAGE / path).read_bytes()
        for path in code
        if not any(map(path.is_relative_to, _WITH_SOLUTIONS))
        and "__pycache__" not in path.parts
        and not path.name.startswith(".")
    }
    files |= {name: (course_root() / name).read_bytes() for name in ("run", "pyproject.toml", "requirements.txt")}
    files |= course_files
    present = {name.encode() for name in files} | {name.partition("/")[0].encode() for name in files}
    files["pyproject.toml"] = re.sub(
        rb'(?m)^"?([^"\s]+)"? = "retrylab/course/.*\n',  # The build fails on a missing one.
        lambda line: line[0] if line[1] in present else b"",
        files["pyproject.toml"],
    )
    return files


def write_zip(path: Path, files: Mapping[str, bytes]) -> None:
    """Write the files as a zip. An existing file is replaced only if retrylab wrote it."""
    if path.suffix.lower() != ".zip":
        raise UsageError(f"The file to write must end in .zip, and {path} does not.")
    if path.exists() and not (path.is_file() and path.read_bytes().endswith(_MARK)):
        raise UsageError(f"{path} exists, and retrylab did not write it. Choose another name.")
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.comment = _MARK
        for name, data in files.items():
            entry = zipfile.ZipInfo(name, (2026, 1, 1, 0, 0, 0))  # The same course always gives the same zip.
            entry.external_attr = (0o100755 if name.rpartition("/")[2] in _SCRIPTS else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    write_whole(path, content.getvalue())
