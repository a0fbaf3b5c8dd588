from pathlib import Path

import pytest

from retrylab.grading.fingerprint import code_digest
from tests.grading.handins import write

PACKAGE = {"checks/runner.py": b"", "curriculum/n05_stampede/cases.py": b""}


def digest(files=None):
    return code_digest(write(".", files or {}))


@pytest.mark.parametrize(
    ("file", "counts"),
    [
        ("checks/runner.py", True),
        ("a/new/folder/limits.py", True),
        ("stand_in.bash", True),
        ("curriculum/n05_stampede/cases.py", True),
        ("checks/__pycache__/runner.pyc", False),
    ],
)
def test_any_file_of_the_package_counts(file, counts):
    assert (digest(PACKAGE) != digest({file: b"changed"})) == counts


def test_a_moved_module_counts():
    before = digest(PACKAGE)
    Path("checks").rename("engine")
    assert digest() != before
