"""Makes our own programs start sooner. A learner's kernel does not use this."""

import sys


def skip_slow_imports() -> None:
    """Stop jsonschema from importing rfc3987_syntax. Call this before anything imports Jupyter's libraries.

    That import builds parsers, which takes longer than all the rest of JupyterLab's imports. jsonschema works without
    it, and then does not check the format of an IRI. No schema of a notebook or of a Jupyter event has one.
    """
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
