"""`retrylab author build`: write a pack's exercises/, once it has been proved."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from retrylab.authoring import proof
from retrylab.checks.course import Course
from retrylab.checks.pack_rules import require_sound, starters
from retrylab.checks.pack_secrets import require_no_solution_shows
from retrylab.errors import UsageError
from retrylab.storage import digest, write_whole
from retrylab.workspace.notebooks import decode, texts
from retrylab.workspace.packs import Pack, read_pack

PROOF = ".proof.json"


def build(course: Course, folder: Path, *, prove: bool = True, tell: Callable[[str], None] = print) -> list[str]:
    """Write a pack's exercises/ from its solutions, and return the names of the files that changed.

    With `prove`, the pack must pass its proof first. The course's own root can be the `folder`.
    """
    if folder.resolve() == course.root:
        pack, answers = _as_a_pack(course), "tests/answers"
    elif folder.is_file():
        raise UsageError(f"{folder} is a file. Name the folder of a pack.")
    else:
        pack, answers = read_pack(folder), "answers"
        require_sound(course := course.with_packs([pack]), pack)
    made = starters(course, pack)
    built = replace(pack, files={**pack.files, **made})
    if course.packs:
        require_no_solution_shows(course, pack)
    if prove:
        course = course.with_packs([built] if course.packs else [])
        if faults := list(proof.faults(course, built, answers, tell)):
            raise UsageError("\n\n".join(["The pack is not proved, so exercises/ is as it was.", *map(str, faults)]))
    changed = [name for name, content in made.items() if content != pack.files.get(name)]
    for name in changed:
        write_whole(folder / name, made[name])
    if prove and course.packs:
        write_whole(folder / PROOF, _proof_of(built))
    return changed


def require_proved(course: Course, tell: Callable[[str], None]) -> None:
    """Prove each pack's folder that has changed since it was last proved. A pack's zip was proved when it was made."""
    for pack in (each for each in course.packs if each.source.is_dir()):
        record = pack.source / PROOF
        if record.is_file() and record.read_bytes() == _proof_of(pack):
            continue
        tell(f"{pack.source} has not been proved as it is now, so that comes first.")
        if faults := list(proof.faults(course, pack, "answers", lambda line: None)):
            raise UsageError("\n\n".join([f"{pack.source} fails its proof, so it was not used.", *map(str, faults)]))
        with suppress(OSError):  # In a folder that is read-only, the next command proves it again.
            write_whole(record, _proof_of(pack))


def _proof_of(pack: Pack) -> bytes:
    """Return the content of .proof.json: a digest of all that a proof depends on. Lessons and outputs do not count."""
    parts = {
        name: texts(notebook) if (notebook := decode(content)) else digest(content)
        for name, content in pack.files.items()
        if not name.startswith("notebooks/")
    }
    return json.dumps({"format": 1, "proved": digest(json.dumps(parts, sort_keys=True).encode())}).encode() + b"\n"


def _as_a_pack(course: Course) -> Pack:
    """Return the course's own files and answer bank as a `Pack`, so that they can be built like any pack."""
    files = {name: course.originals.read(name) for name in course.originals.files}
    files |= {f"tests/answers/{path.name}": path.read_bytes() for path in course.root.glob("tests/answers/*.py")}
    return Pack(course.root, files, "retrylab", (), {}, ())
