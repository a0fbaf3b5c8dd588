"""Two small scripts and a helper that many tests share."""

TORN = "echo starting\n[ -f out ] || cat input > out"
ASIDE = "set -e\n[ -f out ] && exit\necho text > out.$$\nmv out.$$ out"


def answers(arguments):
    """Turn suggested arguments into the keyword arguments of `crashtest`."""
    options = {}
    for flag, value in zip(arguments[::2], arguments[1::2], strict=True):
        options.setdefault(flag.removeprefix("--"), []).append(value)
    return options
