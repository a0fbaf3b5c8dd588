"""The command's Python imports this first. On SIGURG it writes its stack to a descriptor that only the tracer hears."""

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
    # Make way for the one that this hides.
    sys.path[:] = [each for each in sys.path if each != os.path.dirname(__file__)]
    _this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = _this
