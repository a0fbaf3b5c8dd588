"""Pickling a function from a notebook, with all that it refers to, for another interpreter."""

import functools
import importlib
import io
import linecache
import marshal
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from types import CodeType, MethodType, ModuleType
from typing import Any, cast

import cloudpickle

from retrylab.errors import UsageError
from retrylab.sandbox import child
from retrylab.sandbox.source import is_own

_packing = threading.RLock()  # cloudpickle has one list, for all threads, of the modules that travel by value.
_CACHED = type(functools.cache(len))
_LOCKS: dict[type, Callable[[], object]] = {
    type(threading.Lock()): threading.Lock,
    type(threading.RLock()): threading.RLock,
}


def _new_lock(index: int) -> object:
    """Make a new lock, of the kind that is at this index in `_LOCKS`."""
    return list(_LOCKS.values())[index]()


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> object:
    """Wrap `function` in a new, empty `lru_cache` with these parameters."""
    return functools.lru_cache(**parameters)(function)


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """A pickler that also handles what belongs to one process, such as streams, locks and caches.

    Each of those arrives as a new process would have it.
    """

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._names: set[str] = set()
        self._modules: set[str] = set()

    def submodules(self) -> list[str]:
        """List the libraries' submodules that are loaded here, and that the code could reach as attributes.

        The other process must import them by name, because `import urllib` loads none of its submodules.
        """
        reachable = set(self._modules)
        for name in sorted(sys.modules.copy()):
            parent, _, last = name.rpartition(".")
            if last in self._names and (not parent or parent in reachable):
                reachable.add(name)
        files = {name: getattr(sys.modules.get(name), "__dict__", {}).get("__file__") for name in reachable}
        return sorted(name for name, file in files.items() if "." in name and file and not is_own(file))

    def _note_names(self, code: CodeType) -> None:
        """Remember every name that this code mentions, for `submodules`."""
        self._names.update(part for name in code.co_names for part in name.split("."))
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                self._note_names(constant)
            elif isinstance(constant, str) and constant.isidentifier():
                self._names.add(constant)

    def reducer_override(self, thing: Any) -> Any:
        """Say how to pickle the things that cloudpickle gets wrong or refuses, such as locks and `sys.stdout`."""
        if isinstance(thing, ModuleType):
            self._modules.add(thing.__name__)
        if type(thing) is CodeType:
            self._note_names(thing)
            return marshal.loads, (marshal.dumps(thing),)  # cloudpickle would drop the file name.
        if thing is sys.stdout or thing is sys.stderr:
            return getattr, (sys, "stdout" if thing is sys.stdout else "stderr")
        if type(thing).__module__ == "IPython.core.autocall":  # A notebook's `exit` and `quit`.
            return getattr, (sys, "exit")
        if isinstance(thing, MethodType) and thing.__name__ == "get_ipython":
            return functools.partial, (child.stop, "used a `!` or `%` command, which works only in the notebook itself")
        if type(thing).__name__ == "SSLContext":  # Every HTTP client has one.
            return sys.modules["ssl"].create_default_context, ()
        if type(thing) in _LOCKS:
            return _new_lock, (list(_LOCKS).index(type(thing)),)
        if type(thing) is _CACHED and is_own(getattr(sys.modules.get(thing.__module__), "__file__", None) or ""):
            return _cached, (thing.__wrapped__, thing.cache_parameters())
        return super().reducer_override(thing)


def pack(job: Callable[[], object]) -> bytes:
    """Pickle a job for another interpreter, with the text of the notebook's cells.

    That text exists only in this interpreter's memory.
    """
    with _packing:
        return _pack(job)


def _pack(job: Callable[[], object]) -> bytes:
    """Pickle a job with the notebook's source lines and the learner's own modules. Raise `UsageError` if that fails."""
    cells = {name: entry for name, entry in linecache.cache.items() if len(entry) == 4 and entry[1] is None}
    own = [
        module
        for name, module in sys.modules.copy().items()
        if name == getattr(module, "__name__", None)
        and name not in cloudpickle.list_registry_pickle_by_value()
        and isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str)
        and is_own(file)
    ]
    # The learner's own modules travel by value: what runs is then what they hold, not what is on disk by now.
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        packer = _Packer(packed := io.BytesIO())
        packer.dump((cells, job))
    except Exception as error:
        raise UsageError(
            f"This code runs in another process, and it uses something that cannot be sent there ({error}). "
            "Open files and connections inside the function, not at the top of a cell."
        ) from None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
    return pickle.dumps((packer.submodules(), packed.getvalue()))


def unpack(packed: bytes) -> Callable[[], object]:
    """Return the job that `pack` pickled, and restore the submodules and the cells' text that came with it."""
    submodules, content = pickle.loads(packed)
    for name in submodules:
        with suppress(ImportError):
            importlib.import_module(name)
    cells, job = pickle.loads(content)
    linecache.cache.update(cells)
    return cast(Callable[[], object], job)
