"""Tests whether a command is safe to run again. See docs/crashtest.md."""

import lazy_loader

# `__init__.pyi` lists the names. Each is imported when it is first used, so that a sandbox starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
