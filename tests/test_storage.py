import errno
from pathlib import Path

import pytest

from retrylab import storage
from retrylab.storage import Record, keep_copy, write_whole

RECORD = Record(Path("record.json"), 1, lambda content: "value" in content)


def test_a_file_keeps_its_mode_and_its_link_and_so_does_its_copy():
    (target := Path("target")).write_text("old")
    target.chmod(0o640)
    (link := Path("link")).symlink_to(target)
    write_whole(link, b"new")
    assert link.is_symlink()
    assert target.read_text() == "new"
    assert {path.stat().st_mode & 0o777 for path in (target, keep_copy(link, "old"))} == {0o640}


def test_a_deleted_record_is_restored_and_reported_once(capsys):
    RECORD.write({"value": 3})
    RECORD.path.unlink()
    assert RECORD.peek() == RECORD.peek() == {"format": 1, "value": 3}
    assert capsys.readouterr().err.count("was missing, and has been restored") == 1


def test_a_deleted_record_with_a_damaged_spare_is_reported(capsys):
    Path("record.spare.json").write_text("{")
    assert RECORD.read() == RECORD.read() == {}
    assert capsys.readouterr().err.count("started afresh") == 1


@pytest.mark.parametrize("damaged", [False, True])
def test_looking_needs_no_right_to_write(damaged, monkeypatch):
    def refuse(state):
        raise OSError(errno.EROFS, "Read-only file system")

    RECORD.write({"value": 3})
    if damaged:
        RECORD.path.write_text("{")
    monkeypatch.setattr(storage, "locked", refuse)
    assert RECORD.peek()["value"] == 3
