import pytest

LIST = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); "
HEAVY = {"numpy", "matplotlib", "IPython", "httpx", "jupyter_server", "nbformat", "psutil", "cloudpickle", "jinja2"}


def test_importing_the_faults_loads_none_of_them(python):
    loaded = set(python("-c", f"{LIST}import retrylab.faults").stderr.split())
    assert {name for name in loaded if name.startswith("retrylab")} == {"retrylab", "retrylab.faults"}
    assert not loaded & HEAVY


@pytest.mark.parametrize("arguments", [["--help"], ["reset", "1"], ["answers"]])
def test_a_command_loads_no_library_that_it_does_not_use(python, retrylab, arguments):
    retrylab("start", "--no-launch")
    result = python("-c", f"{LIST}from retrylab.cli import main; main()", *arguments)
    assert result.returncode == 0
    assert not HEAVY.intersection(result.stderr.split())


def test_jupyter_still_refuses_a_bad_notebook_without_the_slow_import(python):
    program = """
from retrylab.start_up import skip_slow_imports
skip_slow_imports()
import nbformat
nbformat.validate(nbformat.v4.new_notebook())
try:
    nbformat.validate(nbformat.v4.new_notebook() | {"cells": [{"id": "a", "cell_type": "other"}]})
except nbformat.ValidationError:
    print("refused")
"""
    result = python("-c", LIST + program)
    assert result.stdout == "refused\n"
    assert "lark" not in result.stderr.split()
