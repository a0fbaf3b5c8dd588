import functools
import subprocess
import sys

import pytest
from hypothesis import settings

from retrylab.faults.shell.tools import advice_if_missing
from retrylab.sandbox import forkserver
from tests import browser
from tests.quick_sandboxes import fork_server

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RETRYLAB_WORKSPACE", raising=False)


@pytest.fixture
def python():
    def run(*arguments, cwd=None):
        return subprocess.run([sys.executable, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)

    return run


@pytest.fixture
def retrylab(python):
    return functools.partial(python, "-m", "retrylab")


@pytest.fixture(scope="module")
def quick_sandboxes():
    with fork_server() as line, pytest.MonkeyPatch.context() as patch:
        patch.setattr(forkserver, "_line", line)
        yield


@pytest.fixture
def chromium():
    if not browser.CHROMIUM:
        pytest.skip("This needs Chromium, which this machine lacks.")
    with browser.new_page() as page:
        yield page


@pytest.fixture
def needs():
    def skip_without(*tools):
        if advice := advice_if_missing(*tools):
            pytest.skip(advice)

    return skip_without
