from pathlib import Path

import pytest

from retrylab.checks.common.bash import expect_arguments, expect_calls, script
from retrylab.checks.exercise import Failure
from retrylab.faults.shell.stand_ins import Reply


def test_the_calls_of_one_command_are_not_counted_for_another():
    Path("job.sh").write_text("fetch a\nsend b\nsend b\n")
    ran = script(Path("job.sh").resolve(), commands={"fetch": lambda _: Reply(), "send": lambda _: Reply()}).run()
    expect_calls(ran, "fetch", 1)
    expect_arguments(ran, "send", ["b"])
    with pytest.raises(Failure, match="send ran twice"):
        expect_calls(ran, "send", 3)
