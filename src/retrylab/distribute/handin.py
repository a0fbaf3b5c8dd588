"""The zip that a student hands in: their saved exercise notebooks, and the modules that those import."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from retrylab.checks.course import Course
from retrylab.distribute.zips import write_zip
from retrylab.errors import UsageError
from retrylab.grading import batch
from retrylab.grading.intake import uploads
from retrylab.grading.intake.handins import read_work
from retrylab.grading.intake.submitters import File
from retrylab.grading.report.gradebook import Gradebook
from retrylab.workspace import Workspace
from retrylab.workspace.labels import label_of, with_label
from retrylab.workspace.lost_answers import LostAnswers
from retrylab.workspace.notebooks import decode, encode


@dataclass(frozen=True)
class Packed:
    notebooks: list[str]
    """The notebooks that the zip is for: those in it, and any others of their assignment."""
    added: list[str]
    """The exercises whose answers had passed, and are in the zip although they are not in the saved notebooks."""


def write_hand_in(course: Course, path: Path, workspace: Workspace, only: Sequence[str]) -> Packed:
    """Write the zip: by default, of every notebook that has been worked on. The workspace's files stay as they are."""
    folder, chosen = workspace.root / "exercises", course.choose(only)
    names = {f"exercises/{notebook}.ipynb": notebook for notebook in chosen or course.assignments}
    if damaged := [advice for name, advice in workspace.damaged().items() if name in names]:
        raise UsageError("\n\n".join(["No zip was written.", *damaged]))
    python = [File(each, each.path) for each in uploads.in_folder(folder) if each.path.endswith(".py")]
    originals, lost = workspace.originals(), LostAnswers(workspace.state)
    files: dict[str, bytes] = {}
    notebooks, added, assigned = [], [], set[str]()
    for name, notebook in names.items():
        if name not in originals.files and not (workspace.root / name).is_file():
            continue
        content, restored = workspace.with_lost_answers(name, original := course.originals.handout(name), lost)
        upload = uploads.Upload((Path(name).name,), len(content), partial(bytes, content))
        work = read_work(course, [File(upload, upload.path)], python)
        if work.unused:
            raise UsageError(f"{workspace.root / name} cannot be handed in: {work.unused[0].why}.")
        if worked_on := [each for each in work.hand_ins if not each.is_untouched]:
            notebooks.append(notebook)
            added += restored
            label, mine = label_of(decode(original)), decode(content)
            assigned.update(label.notebooks)
            # An editor may have dropped the label.
            files[name] = encode(with_label(mine, label)) if mine and label.notebooks else content
            files |= {f"exercises/{module}": (folder / module).read_bytes() for module in worked_on[0].modules}
    if not files:
        raise UsageError(
            f"There is no saved work{' for ' + ', '.join(chosen) if chosen else ''} in {folder}. "
            "Answer the exercises in the notebooks there, and save them. The warm-up in lesson 00 is not handed in."
        )
    write_zip(path, files)
    return Packed(chosen or sorted(assigned.union(notebooks)), added)


def rehearse(course: Course, path: Path, notebooks: Sequence[str], jobs: int) -> Gradebook:
    """Grade the zip, as the instructor will."""
    with tempfile.TemporaryDirectory(prefix="retrylab-") as folder:
        return batch.grade(path, Path(folder), packs=course.packs, only=notebooks, jobs=jobs, one_student=True)
