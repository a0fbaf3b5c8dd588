"""Ways to hurt code: kill it, race it, and lie to it about the time. Nothing here knows an exercise."""

import lazy_loader

# `__init__.pyi` lists the names. Each is imported when it is first used, so that a sandbox starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
