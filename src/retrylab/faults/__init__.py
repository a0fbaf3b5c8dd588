"""Faults to inject into code: kills, races and false clocks. Nothing here knows about an exercise."""

import lazy_loader

# `__init__.pyi` lists the names. Each is imported when it is first used, so that a sandbox starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
