"""The zip for students: lessons and exercises that run by themselves, without the solutions."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from retrylab.checks.course import Course
from retrylab.checks.pack_secrets import for_learners, label_for
from retrylab.distribute.zips import template, with_the_project, write_zip
from retrylab.workspace.labels import Label, with_label, with_points
from retrylab.workspace.notebooks import decode, encode
from retrylab.workspace.originals import FIRST_LESSON, PACKS, Originals, lesson_of

_LINK = r"\[([^][\n]+)\]\(([\w./]+\.ipynb)(?:#[^)\s]*)?\)"


def write_bundle(course: Course, path: Path, only: Sequence[str]) -> list[str]:
    """Write the zip for students, and return the notebooks in it.

    Any built-in lesson comes with all of its parts, and with lesson 00.
    """
    notebooks = course.choose(only) or course.whole_assignment()
    lessons = [name for name in notebooks if name in course.built_in]
    ours = Originals.of(course.root, lessons=[FIRST_LESSON, *lessons] if lessons else [])
    chosen = [name for name in ours.files if not name.startswith("solutions/")]
    label = label_for(course, notebooks) if only or course.packs else Label()  # The whole course is no one assignment.
    files = {name: _without_dead_links(name, _as_assigned(course, name, label), chosen) for name in chosen}
    files |= {f"{PACKS}/{name}.zip": content for name, content in for_learners(course, notebooks).items()}
    listed = []
    for name in notebooks:
        own = [each for each in (f"notebooks/{name}.ipynb", f"exercises/{name}.ipynb") if course.file(each)]
        if name in lessons:
            own[:1] = sorted(
                each for each in chosen if each.startswith("notebooks/") and lesson_of(each) == lesson_of(name)
            )
        listed.append(f"- {name}: " + ", then ".join(f"`my-course/{each}`" for each in own))
    has_hidden = any(case.hidden for name in notebooks for each in course.exercises_of(name) for case in each.cases)
    checks = "Grading also tries hidden cases" if has_hidden else "The checks that you see are the ones that grade you"
    files["README.md"] = template("bundle.md", LESSONS="\n".join(listed), CHECKS=checks)
    write_zip(path, {f"retrylab/{name}": content for name, content in with_the_project(files).items()})
    return notebooks


def _as_assigned(course: Course, name: str, label: Label) -> bytes:
    """Give an exercise notebook its points and its label. Any other file stays as it is."""
    content = course.originals.read(name)
    if not (name.startswith("exercises/") and (notebook := decode(content))):
        return content
    return encode(with_label(with_points(notebook, course.originals.points), label))


def _without_dead_links(name: str, content: bytes, present: Sequence[str]) -> bytes:
    """Return a file's content without links to notebooks that are not `present`.

    Each "Next" leads to the next lesson that is there, and any other such link becomes plain text.
    """

    def target(link: re.Match[str]) -> str:
        return posixpath.normpath(f"{name}/../{link[2]}")

    def onward(link: re.Match[str]) -> str:
        if target(link) in present:
            return link[0]
        later = sorted(each for each in present if each.startswith("notebooks/") and each > target(link))
        if not later:
            return "That is the last lesson in this copy of the course"
        number, _, words = Path(later[0]).stem.partition("_")
        path = posixpath.relpath(later[0], posixpath.dirname(name))
        return f"Next: [{number} {words.replace('_', ' ').capitalize()}]({path})"

    text = re.sub(f"Next: {_LINK}", onward, content.decode())
    return re.sub(_LINK, lambda link: link[0] if target(link) in present else link[1], text).encode()
