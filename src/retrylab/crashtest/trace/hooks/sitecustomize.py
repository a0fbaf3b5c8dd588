"""Makes the command's Python report its stack to the tracer.

Python imports this first. On SIGURG it writes its stack to a descriptor that only the tracer reads.
"""

import contextlib
import faulthandler
import os
import signal
import sys

_DESCRIPTOR = 999_983

if __name__ == "sitecustomize":
    with contextlib.suppress(OSError):
        os.write(_DESCRIPTOR, b"\n")
        faulthandler.register(signal.SIGURG, _DESCRIPTOR, all_threads=False)
    # This module hides any other sitecustomize, so import that one too.
    sys.path[:] = [each for each in sys.path if each != os.path.dirname(__file__)]
    _this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = _this
