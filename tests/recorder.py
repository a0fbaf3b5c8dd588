"""Record which test is running, and the most memory and processes that it has held.

Each worker writes its own file, and syncs every line. So if the machine stops, the last lines name the tests that
were running.
"""

import os
import threading
import time

import psutil
import pytest

from retrylab.sandbox.families import family, memory_in_all, usage

FOLDER = "running"
_GAP = 0.5
_GROWTH = 1.1
"""Exact memory is slow to measure, so that is done only when the sum of the resident sizes has grown by this factor."""
_STEP = 200e6
"""While a test runs, a line is written each time that its peak has grown by so many bytes."""


class Recorder:
    def __init__(self, path):
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def _write(self, event, test, memory=0, processes=0):
        free = psutil.virtual_memory().available
        fields = time.strftime("%T"), event, f"{memory / 1e6:.0f} MB", f"{processes} processes"
        os.write(self._file, "\t".join([*fields, f"{free / 1e6:.0f} MB free", f"{test}\n"]).encode())
        os.fsync(self._file)

    def _watch(self, test, ended):
        memory = processes = written = measured_at = 0
        while not ended.wait(_GAP):
            everyone = family(os.getpid())
            processes = max(processes, len(everyone))
            if (resident := usage(everyone).resident) > measured_at * _GROWTH:
                memory, measured_at = max(memory, memory_in_all(everyone)), resident
            if memory > written + _STEP:
                self._write("peak", test, written := memory, processes)
        self._write("end", test, memory, processes)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        self._write("start", item.nodeid)
        watcher = threading.Thread(target=self._watch, args=(item.nodeid, ended := threading.Event()), daemon=True)
        watcher.start()
        try:
            return (yield)
        finally:
            ended.set()
            watcher.join()


def pytest_sessionstart(session):
    if cache := getattr(session.config, "cache", None):
        worker = getattr(session.config, "workerinput", {}).get("workerid")
        for path in () if worker else cache.mkdir(FOLDER).glob("*.log"):
            path.replace(path.with_suffix(".previous"))
        session.config.pluginmanager.register(Recorder(cache.mkdir(FOLDER) / f"{worker or 'main'}.log"))


def pytest_terminal_summary(terminalreporter, config):
    logs = config.cache.mkdir(FOLDER).glob("*.log") if hasattr(config, "cache") else ()
    lines = [line.split("\t") for path in logs for line in path.read_text().splitlines()]
    for column, what in (2, "memory"), (3, "processes"):
        if most := max(lines, key=lambda line: int(line[column].split()[0]), default=None):
            terminalreporter.write_line(f"Most {what} in one test: {most[column]}, in {most[-1]}")
