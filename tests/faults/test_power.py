import os
from pathlib import Path

import pytest

from retrylab import plots
from retrylab.errors import UsageError
from retrylab.faults import power_cuts
from retrylab.sandbox.outcome import Mishap

FILE, ASIDE = Path("file"), Path("aside")


def old_file():
    FILE.write_bytes(b"old")


def sync(path):
    os.fsync(os.open(path, os.O_RDONLY))


def steps(*names):
    actions = {
        "write": lambda: ASIDE.write_bytes(b"new"),
        "append": lambda: ASIDE.open("ab", buffering=0).write(b"er"),
        "sync": lambda: sync(ASIDE),
        "remove": FILE.unlink,
        "rename": lambda: ASIDE.replace(FILE),
        "sync late": lambda: sync(FILE),
        "sync folder": lambda: sync("."),
    }
    return lambda: [actions[name]() for name in names]


@pytest.mark.parametrize(
    ("names", "ever", "at_the_end"),
    [
        (["write", "rename"], {b"old", b"", b"new"}, {b"old", b"", b"new"}),
        (["write", "sync", "rename"], {b"old", b"new"}, {b"old", b"new"}),
        (["write", "rename", "sync folder"], {b"old", b"", b"new"}, {b"", b"new"}),
        (["write", "rename", "sync late", "sync folder"], {b"old", b"", b"new"}, {b"new"}),
        (["write", "sync", "sync folder", "rename"], {b"old", b"new"}, {b"old", b"new"}),
        (["write", "sync", "append", "rename", "sync folder"], {b"old", b"new", b"newer"}, {b"new", b"newer"}),
        (["write", "sync", "remove", "rename", "sync folder"], {b"old", None, b"new"}, {b"new"}),
        (["write", "sync", "rename", "sync folder"], {b"old", b"new"}, {b"new"}),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_only_what_was_synced_is_certain(names, ever, at_the_end):
    cuts = power_cuts(steps(*names), FILE, setup=old_file)
    assert (set().union(*(cut.possible for cut in cuts.all)), cuts.all[-1].possible) == (ever, at_the_end)
    assert bool(cuts.broken) == (names != ["write", "sync", "rename", "sync folder"])


def test_a_file_may_be_synced_before_it_has_a_name_here(tmp_path):
    def job():
        (outside := tmp_path / "outside").write_bytes(b"new")
        sync(outside)
        outside.replace(FILE)
        sync(".")

    assert not power_cuts(job, FILE, setup=old_file).broken


def test_the_strip_shows_each_line_and_names_the_damage():
    cuts = power_cuts(steps("write", "sync", "rename"), FILE, setup=old_file)
    chart = plots.power_strip(cuts, "title")
    axes = chart.figure.axes[0]
    rows = [row for squares in axes.lines[::2] for row in squares.get_ydata()]
    assert set(rows) == set(axes.get_yticks())
    assert len(rows) < len(cuts.all), "cuts in a row that have the same result share a square"
    assert "LOST" in chart.description and "BROKEN" not in chart.description


@pytest.mark.parametrize(
    ("job", "path", "message"),
    [
        (dict, FILE, "did not change file"),
        (dict, "/file", "inside"),
        (dict, "../file", "inside"),
        (1, FILE, "function"),
    ],
)
def test_an_experiment_that_could_show_nothing_is_refused(job, path, message):
    with pytest.raises((UsageError, Mishap), match=message):
        power_cuts(job, path)


def test_a_job_that_fails_gives_no_result():
    with pytest.raises(Mishap, match="FileNotFoundError"):
        power_cuts(steps("rename"), FILE)
