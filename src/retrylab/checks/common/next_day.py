"""Running an answer as tomorrow's run of its script would, to expose a key that depends on the day or the process."""

import ast
import datetime
import inspect
import linecache
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, cast

from retrylab.sandbox import pickling
from retrylab.sandbox.interpreter import run_sandboxed
from retrylab.sandbox.outcome import Outcome
from retrylab.sandbox.source import is_own

DAY = 86_400
_KEY_PARTS = str, bytes, int, float, uuid.UUID, datetime.date


def on_another_day(trial: Callable[[Any], object], answer: Any, limit: float) -> Outcome:
    """Call `trial(answer)` in a new Python process, whose calendar is a day ahead."""
    return run_sandboxed(partial(_run, pickling.pack(lambda: (trial, answer))), limit)


def _run(packed: bytes) -> object:
    """Unpack a trial and its answer, move the calendar a day ahead, and run the trial.

    Each constant of the answer that comes out differently when it is worked out again gets its new value.
    """
    calendar = _Calendar()  # First, so that a name taken with `from datetime import ...` follows it too.
    trial, answer = cast(tuple[Any, Any], pickling.unpack(packed)())
    today = _recomputed_constants(answer)
    calendar.ahead = DAY
    for name, value in _recomputed_constants(answer).items():
        if value != today.get(name, value):
            answer.__globals__[name] = value
    return trial(answer)


def _recomputed_constants(answer: Any) -> dict[str, object]:
    """Work out again each constant of the answer's cell that the answer uses, and return them by name.

    Globals travel with an answer. Without this, `RUN = uuid.uuid4()` would be the same in the new process.
    """
    if not inspect.isfunction(answer):
        return {}
    names, found = answer.__globals__, dict[str, object]()
    for statement in _statements(answer.__code__.co_filename):
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                if isinstance(names.get(name), _KEY_PARTS):
                    with suppress(Exception):  # It needs something that did not travel, so it stays as it is.
                        found[name] = eval(ast.unparse(value), _imports_for(value, answer) | names | found)
    return found


def _statements(filename: str) -> list[ast.stmt]:
    """Return the top-level statements of a cell or a file, or none if it cannot be parsed."""
    with suppress(SyntaxError):
        return ast.parse("".join(linecache.getlines(filename))).body
    return []


def _imports_for(value: ast.expr, answer: Any) -> dict[str, Any]:
    """Run the learner's imports that this expression needs, and return the names that they define.

    A module that only the top of a cell uses is not packed with the answer. Any cell may have imported it.
    """
    wanted = {node.id for node in ast.walk(value) if isinstance(node, ast.Name)}
    imported: dict[str, Any] = {}
    for filename in [*filter(is_own, list(linecache.cache)), answer.__code__.co_filename]:
        for statement in _statements(filename):
            if isinstance(statement, ast.Import | ast.ImportFrom) and any(
                (each.asname or each.name.partition(".")[0]) in wanted for each in statement.names
            ):
                exec(ast.unparse(statement), imported)
    return imported


class _Calendar:
    """Patches `time` and `datetime`, so that this process sees a date that is `ahead` by so many seconds."""

    def __init__(self) -> None:
        """Replace this process's clock and calendar functions with ones that add `ahead` seconds."""
        self.ahead = 0
        now, now_ns, strftime, localtime, gmtime = time.time, time.time_ns, time.strftime, time.localtime, time.gmtime

        class Date(datetime.date):
            @classmethod
            def today(cls) -> Any:
                return cls.fromtimestamp(time.time())

        class DateTime(datetime.datetime):
            @classmethod
            def now(cls, tz: datetime.tzinfo | None = None) -> Any:
                return cls.fromtimestamp(time.time(), tz)

            @classmethod
            def utcnow(cls) -> Any:
                return cls.now(datetime.UTC).replace(tzinfo=None)

        vars(datetime).update(date=Date, datetime=DateTime)
        vars(time).update(
            time=lambda: now() + self.ahead,
            time_ns=lambda: now_ns() + self.ahead * 10**9,
            localtime=lambda seconds=None: localtime(time.time() if seconds is None else seconds),
            gmtime=lambda seconds=None: gmtime(time.time() if seconds is None else seconds),
            strftime=lambda pattern, moment=None: strftime(pattern, moment or time.localtime()),
        )
