"""On PYTHONPATH, this makes the second tick between any two readings of Python's wall clock."""

import itertools
import time

_now, _ticks = time.time, itertools.count()
time.time = lambda: _now() + next(_ticks)
