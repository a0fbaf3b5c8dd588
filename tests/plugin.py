"""A pytest plugin: `--quick`, and for notebooks, one worker each and a skip where a program is missing."""

import os

import pytest

from retrylab.faults.shell.tools import TOOLS, advice_if_missing
from retrylab.start_up import skip_slow_imports

skip_slow_imports()
_cut_short = {}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the notebooks, and the tests marked slow")


def pytest_configure(config):
    if config.getoption("--quick"):
        config.option.markexpr = f"not slow and ({config.option.markexpr or 'not slow'})"


def pytest_itemcollected(item):
    if item.path.suffix == ".ipynb":
        item.add_marker(pytest.mark.slow)
        item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}-{item.path.stem}"))


def pytest_runtest_setup(item):
    if reason := _cut_short.get(item.path):
        pytest.skip(reason)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """The cells after such a cell may depend on it, so they are skipped too."""
    report = yield
    for output in getattr(item, "test_outputs", None) or ():
        named = [tool for tool in TOOLS if tool in output.get("evalue", "")]
        if (
            report.failed
            and output.get("ename") in ("MissingTool", "CheckFailed")
            and (reason := advice_if_missing(*named))
        ):
            _cut_short[item.path] = reason
            report.outcome, report.longrepr = "skipped", (str(item.path), 0, reason)
    return report


def pytest_sessionfinish(session):
    """In CI every program is installed, so a skipped test is a test that has gone missing."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
