import sys
from pathlib import Path

import pytest

from retrylab.faults import BlindSpot, Script, crash_points
from retrylab.faults.shell.simple_commands import is_simple


@pytest.mark.parametrize(
    "command",
    [
        *("X=1", "X='a b' Y=$(date +%s) mv a b", '/bin/cp "$a" b', "> file", "exec 9>> lock", "exec 9>&-"),
        *('flock -n -w 5 "$fd"', "flock lock mv a b", "cat > f <<END\nit's\nEND", "2> /dev/null rm f", "n=$((n + 1))"),
    ],
)
def test_a_command_that_makes_one_change_is_simple(command):
    assert is_simple(command)


@pytest.mark.parametrize(
    "command",
    [
        *("X=1 python3 edit.py", "X='a mv' python3 edit.py", "env X=1 make", "exec python3 edit.py", "> log make"),
        *("flock -n lock python3 edit.py", "./sort.py", "tools/cp a b", "date-the-files", "command make", "mv 'a"),
    ],
)
def test_any_other_program_is_not(command):
    assert not is_simple(command)


@pytest.mark.parametrize("prefix", ["", "X=1 "])
def test_a_variable_in_front_does_not_hide_a_blind_spot(prefix):
    Path("job.sh").write_text(f"""{prefix}'{sys.executable}' -c 'open("file", "w").write("text")'\n""")
    with pytest.warns(BlindSpot, match="A subprocess changed files"):
        crash_points(Script("job.sh"), Path("file").exists)
