import pytest

from retrylab.games.bash_commands import gives_only_a_status, is_quiet, starts_a_background_job


@pytest.mark.parametrize(
    "command",
    [
        "set -euo pipefail",
        "a=1 b=$2",
        'x="$(cat "$file")"',
        "n=$((n * 2))",
        "((n > 3))",
        'echo "busy?" >&2',
        "step a b",
    ],
)
def test_a_command_that_touches_nothing_is_no_step(command):
    assert is_quiet(command, {"step"})


@pytest.mark.parametrize(
    "command",
    [
        '"$@"',
        "$command",
        "a=1 migrate",
        "x=$(< file)",
        "for f in *.log",
        ": > file",
        "step > out",
        "echo hi",
        "[ -e x ]",
    ],
)
def test_any_other_command_is_one(command):
    assert not is_quiet(command, {"step"})


def test_a_pattern_or_another_program_tells_more_than_a_status():
    assert gives_only_a_status('[ -f "$marker" ]')
    assert not gives_only_a_status("rm *.tmp")
    assert not gives_only_a_status("flock lock python job.py")


def test_only_a_lone_ampersand_starts_a_background_job():
    assert starts_a_background_job("sleep 5 & wait")
    assert not starts_a_background_job('a && b 2>&1 9>&- &>/dev/null "x & y"')
