"""A workspace of an earlier release gets the new edition, and keeps all that the learner wrote."""

import nbformat
import pytest

from retrylab.curriculum import COURSE
from retrylab.workspace import Workspace, place
from retrylab.workspace.notebooks import is_blank
from retrylab.workspace.parts import parts_beside
from tests.editing import change, sources
from tests.released import RELEASES, unpack_workspace

NEW = ["11_real_files", "12_many_machines"]


def test_a_released_workspace_gains_the_new_notebooks_once():
    workspace = Workspace(unpack_workspace("old"))
    names = [f"{folder}/{name}.ipynb" for folder in ("exercises", "notebooks", "solutions") for name in NEW]
    assert not any((workspace.root / name).exists() for name in names)
    assert set(names) <= set(workspace.update().added)
    assert all(sources(workspace.root / name) == sources(COURSE.originals.files[name]) for name in names)
    assert workspace.update().added == []


def test_a_released_assignment_has_the_same_exercises_and_points():
    now = {name: {each.id: each.points for each in exercises} for name, exercises in COURSE.notebooks().items()}
    then = {"00_start_here": {"ensure_folder": 1}}
    for path in unpack_workspace("old").glob("exercises/*.ipynb"):
        marks = [cell.metadata.get("nbgrader", {}) for cell in nbformat.read(path, 4).cells]
        then[path.stem] = {
            each["grade_id"].removeprefix("check_"): each["points"] for each in marks if each.get("grade")
        }
    assert sum(sum(points.values()) for points in then.values()) == 122
    assert {name: now[name] for name in then} == then


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_notebook_keeps_its_cell_ids_in_their_order(release):
    root = unpack_workspace("old", release)
    for path in root.glob("*/*.ipynb"):
        name, then = str(path.relative_to(root)), list(sources(path))
        for part in parts_beside(name, COURSE.originals) or [name]:
            kept = [cell_id for cell_id in sources(COURSE.originals.files[part]) if cell_id in then]
            # A lesson's cell may have gone, or moved to another part. The tests below follow what was written in it.
            wanted = sorted(kept, key=then.index) if name.startswith("notebooks/") else then
            assert kept == wanted, part


def lesson_texts(root, name):
    return {part: list(sources(root / part).values()) for part in parts_beside(name, COURSE.originals)}


@pytest.mark.parametrize("release", RELEASES)
def test_every_note_and_every_edit_in_a_released_lesson_is_carried_once_and_in_order(release):
    root, written = unpack_workspace("old", release), {}
    for path in root.glob("notebooks/*.ipynb"):
        notebook = nbformat.read(path, 4)
        for cell in notebook.cells:
            cell.source += f"\n# my edit of {cell.id}"
        notes = [nbformat.v4.new_markdown_cell(f"my note under {cell.id}") for cell in notebook.cells]
        notebook.cells = [cell for pair in zip(notebook.cells, notes, strict=True) for cell in pair]
        nbformat.write(notebook, path)
        written[f"notebooks/{path.name}"] = [cell.source for cell in notebook.cells]
    assert Workspace(root).update().kept == []
    for name, mine in written.items():
        parts = lesson_texts(root, name)
        if name.startswith("notebooks/05"):  # Both of its parts were released, so each keeps its own cells.
            parts = {name: parts[name]}
        carried = [[text for text in texts if text in mine] for texts in parts.values()]
        assert sorted(text for texts in carried for text in texts) == sorted(mine), name
        assert all(texts == sorted(texts, key=mine.index) for texts in carried), name
    again = Workspace(root).update()
    assert (again.added, again.refreshed, again.carried) == ([], [], {})


def test_a_note_and_the_place_follow_their_cell_into_a_new_part():
    root, old, new = (
        unpack_workspace("old", "a6ebf6f"),
        "notebooks/12_many_machines.ipynb",
        "notebooks/12d_the_outbox.ipynb",
    )
    index = list(sources(root / old)).index("relay") + 1
    change(root / old, lambda notebook: notebook.cells.insert(index, nbformat.v4.new_markdown_cell("my note")))
    (workspace := Workspace(root)).update()
    assert [part for part, texts in lesson_texts(root, old).items() if "my note" in texts] == [new]
    cells = sources(root / new)
    assert list(cells.values())[list(cells).index("relay") + 1] == "my note"
    assert place.read(workspace.state) == place.Place(new, "relay")


def test_an_answer_stays_and_a_blank_starter_gives_way_to_the_new_one():
    root, name = unpack_workspace("old", "a6ebf6f"), "exercises/01_idempotency.ipynb"
    before = sources(root / name)
    Workspace(root).update()
    after, ours = sources(root / name), sources(COURSE.originals.files[name])
    assert is_blank(before["provision_sh"]) and not is_blank(ours["provision_sh"])
    assert after == ours | {"write_atomic": before["write_atomic"]}
