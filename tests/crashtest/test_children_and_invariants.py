"""The fault `child`, and `--invariant`."""

import pytest

pytestmark = pytest.mark.slow

DUMP = "[ -f dump.gz ] && exit\nsort input | gzip -n > dump.tmp\nmv dump.tmp dump.gz"


def test_without_pipefail_the_death_of_a_child_is_hidden(trial):
    [finding] = trial(f"set -e\n{DUMP}", "child").findings
    assert (finding.line, finding.program, finding.path) == (3, "sort", "dump.gz")
    assert finding.damage.startswith("That run exits 0")
    assert trial(f"set -eo pipefail\n{DUMP}", "child").verdict == "safe"


def test_a_childs_death_that_the_rerun_does_not_repair(trial):
    [finding] = trial("set -e\n[ -f out ] || cp input out\ntouch done", "child").findings
    assert (finding.line, finding.damage) == (2, "The rerun exits 0, and out is empty.")


@pytest.fixture
def releases(folder):
    for name in "r1", "r2":
        (folder / name).mkdir()
    (folder / "current").symlink_to("r1")


@pytest.mark.usefixtures("releases")
@pytest.mark.parametrize("faults", ["kill", "again"])
def test_an_invariant_must_hold_before_the_rerun(trial, faults):
    script = "rm -f current\nln -s r2 current"
    assert trial(script, faults).verdict == "safe"
    [finding] = trial(script, faults, invariant="test -e current").findings
    assert (finding.line, finding.damage) == (1, "At that moment, the invariant exits 1.")
    assert trial("set -e\nln -sfn r2 next\nmv -T next current", faults, invariant="test -e current")


@pytest.mark.parametrize(
    ("invariant", "when"), [("test -e out", "Before the job has started"), ("test ! -e out", "After a clean run")]
)
def test_an_invariant_that_is_false_with_no_fault_judges_nothing(trial, invariant, when):
    result = trial("touch out", invariant=invariant)
    assert result.verdict == "inconclusive"
    assert result.reasons[0].startswith(when)


def test_what_an_invariant_writes_is_undone(trial):
    assert trial("touch out", invariant="echo looked >> notes").verdict == "safe"
