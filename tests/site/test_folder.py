"""The command never touches a file that it did not write."""

from pathlib import Path

import pytest

from retrylab.errors import UsageError
from retrylab.site.folder import RECORD, write_site


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_second_build_replaces_the_first():
    write_site(Path("a/site"), {"index.html": b"old", "data/old.js": b""})
    write_site(Path("a/site"), {"index.html": b"new", "data/new.js": b""})
    assert files_in("a/site") == {RECORD, "index.html", "data/new.js"}
    assert Path("a/site/index.html").read_bytes() == b"new"


def test_a_build_that_was_stopped_can_be_made_again():
    with pytest.raises(TypeError):
        write_site(Path("site"), {"first.html": b"", "second.html": None})
    write_site(Path("site"), {"index.html": b""})
    assert files_in("site") == {RECORD, "index.html"}


@pytest.mark.parametrize("has_a_site", [False, True])
@pytest.mark.parametrize("name", ["notes.txt", ".git/HEAD", "data/mine.js"])
def test_a_folder_with_other_files_is_refused_at_once(retrylab, has_a_site, name):
    if has_a_site:
        write_site(Path("site"), {"index.html": b""})
    (mine := Path("site", name)).parent.mkdir(parents=True, exist_ok=True)
    mine.write_text("mine")
    before, done = files_in("site"), retrylab("site", "site")
    assert (done.returncode, files_in("site"), mine.read_text()) == (2, before, "mine")
    assert f"holds files that this command did not write: {name}" in done.stderr


def test_nothing_is_written_through_a_link():
    write_site(Path("site"), {"index.html": b""})
    Path("precious").write_text("mine")
    Path("site/index.html").unlink()
    Path("site/index.html").symlink_to("../precious")
    with pytest.raises(UsageError, match="did not write"):
        write_site(Path("site"), {"index.html": b"ours"})
    assert Path("precious").read_text() == "mine"


def test_a_record_cannot_name_a_file_outside():
    Path("site").mkdir()
    Path("precious").touch()
    Path("site", RECORD).write_text('{"format": 1, "files": ["../precious"]}')
    write_site(Path("site"), {})
    assert Path("precious").exists()


@pytest.mark.parametrize(("path", "message"), [("site", "is a file"), (f"site/{RECORD}", "is damaged")])
def test_bad_input(path, message):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(b"\xff{")
    with pytest.raises(UsageError, match=message):
        write_site(Path("site"), {})
