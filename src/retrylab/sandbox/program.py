"""A function that stands for a whole program, and so ends as one does."""

import atexit
import threading
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Program:
    """A function that ends as a whole Python program does.

    An exit with status 0 counts as success. Unless it is killed, its threads are joined and its `atexit` handlers run.
    """

    main: Callable[[], object]

    def __call__(self) -> object:
        """Call the function. Then wait for its threads and run its exit handlers, as Python does when it exits."""
        atexit._clear()  # Drop the handlers of the process that forked this one.
        try:
            return self.main()
        except SystemExit as error:
            if error.code not in (0, None):
                raise
            return None
        finally:
            threading._shutdown()  # type: ignore[attr-defined]
            atexit._run_exitfuncs()
