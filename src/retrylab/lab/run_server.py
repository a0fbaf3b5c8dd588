"""Runs a Jupyter server as `python -m MODULE` would, but without a slow import that it does not need.

python -m retrylab.lab.run_server MODULE [OPTION ...]
"""

import runpy
import sys

from retrylab.start_up import skip_slow_imports

if __name__ == "__main__":
    skip_slow_imports()
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
