"""Patterns for what file names usually mean.

Only `suggest.py` reads this, so a name can raise a question and can never give a pass.
"""

import re


def _any_of(words: str) -> re.Pattern[str]:
    """Return a pattern that matches any of these words, but not inside a longer word."""
    return re.compile(rf"(?i)(?<![a-z])(?:{'|'.join(words.split())})(?![a-z])")


LOG = _any_of("logs? logfile err history audit activity runs journal trace debug (?<=\\.)out$")
RECEIPT = _any_of("last latest heartbeat status stats metrics prom summary")
MARKER = _any_of("done stamps? ok markers? flag sentinel success ready completed? finished installed")
CACHE = _any_of("caches? pycache")
LOCK = _any_of("(?:lock|lck|pid)(?:file|dir)? mutex")
COPY = _any_of("releases? backups? bak snaps? snapshots?")
MEASURE = _any_of("elapsed took duration runtime attempts? tries ms seconds")
SECRET = re.compile(r"(?i)secret|passw|token|salt|key|cert|crt|private|(?:machine|instance|node)[-_]?id")
