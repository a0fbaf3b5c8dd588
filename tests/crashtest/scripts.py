"""Small scripts and helpers that many tests share."""

import time

API = "http://127.0.0.1:18090"
TORN = "echo starting\n[ -f out ] || cat input > out"
ASIDE = "set -e\n[ -f out ] && exit\necho text > out.$$\nmv out.$$ out"


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def answers(arguments):
    """Turn suggested arguments into the keyword arguments of `crashtest`."""
    options = {}
    for flag, value in zip(arguments[::2], arguments[1::2], strict=True):
        options.setdefault(flag.removeprefix("--"), []).append(value)
    return options
