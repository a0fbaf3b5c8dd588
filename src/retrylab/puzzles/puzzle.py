"""The `Puzzle` type, which holds a puzzle's code and turns it into the rules of a game."""

import ast
import importlib
import subprocess
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import CodeType

from retrylab.errors import UsageError
from retrylab.faults.jobs import Action, Runnable
from retrylab.faults.shell import Script
from retrylab.faults.shell.stand_ins import StandIn
from retrylab.faults.stepping import unobserved
from retrylab.games.listing import WHOLE, register
from retrylab.games.rules import Copy, Facts, Fault, Rules, Situation, alike
from retrylab.puzzles import props
from retrylab.sandbox.scratch import spare_folder

MAX_CODE = 20_000


@dataclass(frozen=True, kw_only=True)
class Puzzle:
    """A short piece of code that the player breaks with moves, and then repairs."""

    id: str
    title: str
    story: str
    goal: str
    """What the player must make happen, in one sentence."""
    hints: tuple[str, ...]
    par: int
    """The fewest moves that win."""
    what_happened: str
    """The explanation that the player gets after a win, in two sentences."""
    code: str
    job: str
    """What a repair must still do, after the words "It must still"."""
    repair_hints: tuple[str, ...]
    repair: str
    """One repair that no moves break."""
    inspect: Action
    """Describes the working folder. What it returns becomes `Facts.state`."""
    breaks: Callable[[Facts], object]
    """Whether the goal is met. It is asked in the middle of a game too, so test `is_over` if only the end counts."""
    works: Callable[[Facts], object]
    """Whether runs with no fault have done the job. It stops code that does nothing from counting as a repair."""
    setup: Action | None = None
    """Fills the empty working folder before a game."""
    other_situations: tuple[Situation, ...] = ()
    """More starting states in which a repair must work."""
    actor: str = "deploy"
    """The word for one copy. In Python, it is also the name of the function that each copy calls."""
    copies: int = 1
    """How many copies of the code the player can step."""
    arguments: tuple[tuple[object, ...], ...] = ()
    """The arguments of each copy, if the copies differ."""
    kills: int = 0
    """How many times the player may kill a copy."""
    faults: tuple[Fault, ...] = ()
    """The other faults that the player may cause, once each."""
    has_server: bool = False
    """Whether the game has a fake API. The code finds its address in `URL`."""
    power_file: str = ""
    """The file that a power cut can damage."""
    props: Mapping[str, Action] = field(default_factory=dict)
    """Names that the code can use. Each copy makes its own value by calling the function."""
    is_bash: bool = False
    commands: Mapping[str, StandIn] = field(default_factory=dict)
    needs: tuple[str, ...] = ()
    """The programs that a Bash puzzle needs."""

    def __post_init__(self) -> None:
        """Remove the indentation and the outer blank lines from the puzzle's code and its repair."""
        for name in "code", "repair":
            object.__setattr__(self, name, textwrap.dedent(getattr(self, name)).lstrip("\n").rstrip() + "\n")

    def checked(self, code: object) -> str:
        """Return a learner's version of the code as it will be run, or raise `UsageError` if it cannot be."""
        if not isinstance(code, str):
            raise UsageError(f"Give the code as a string, not {code!r}.")
        if len(code) > MAX_CODE:
            raise UsageError(f"The code has {len(code):,} characters, and the limit is {MAX_CODE:,}.")
        code = textwrap.dedent(code.removeprefix("\ufeff").replace("\r\n", "\n")).strip("\n") + "\n"
        if "\0" in code or code.encode(errors="replace").decode() != code:
            raise UsageError("The code has a character in it that is not text.")
        if self.is_bash:
            _require_bash(code)
        else:
            _require_python(code, self.actor)
        return code

    def rules(self, code: str) -> Rules:
        """Return the rules of a game that is played on this code. Call this in the sandbox."""
        title = self.actor.capitalize()
        if self.is_bash:
            (path := spare_folder() / f"{self.actor}.sh").write_text(code, encoding="utf-8")
            copies = alike(lambda url: Script(path, commands=self.commands, url=url, limit=4), self.copies, title)
        else:
            register(file := f"{WHOLE}{self.id}", code)
            names = {name: importlib.import_module(name) for name in (*props.MODULES, "httpx") if name in code}
            job = partial(self._job, compile(code, file, "exec"), names)
            copies = alike(partial(job, ()), self.copies, title)
            if self.arguments:
                pairs = zip(copies, self.arguments, strict=False)
                copies = tuple(Copy(copy.name, partial(job, each), copy.title) for copy, each in pairs)
        settings = {
            name: getattr(self, name) for name in ("breaks", "works", "other_situations", "has_server", "power_file")
        }
        return Rules(
            copies, self.inspect, self.setup, self.kills, self.faults, are_alike=not self.arguments, **settings
        )

    def _job(self, code: CodeType, modules: Mapping[str, object], arguments: tuple[object, ...], url: str) -> Runnable:
        """Return the job of one copy, which runs the code and then calls the function that `actor` names."""

        def run() -> object:
            with unobserved():
                names = {"__name__": "__main__", "URL": url, **modules, **props.NAMES}
                names |= {name: make() for name, make in self.props.items()}
            exec(code, names)
            return names[self.actor](*arguments)  # type: ignore[operator]

        return run


def _require_python(code: str, function: str) -> None:
    """Raise `UsageError` unless the code is valid Python, and defines this function."""
    try:
        compile(code, "<code>", "exec")
    except (SyntaxError, RecursionError, MemoryError) as error:
        where = f" in line {error.lineno}:  {(error.text or '').strip()}" if isinstance(error, SyntaxError) else ""
        raise UsageError(
            f"Python cannot read this code: {getattr(error, 'msg', 'it is nested too deeply')}{where}"
        ) from None
    if not any(isinstance(each, ast.FunctionDef) and each.name == function for each in ast.parse(code).body):
        raise UsageError(f"The code must define a function called {function}, because that is what each copy calls.")


def _require_bash(code: str) -> None:
    """Raise `UsageError` unless Bash can parse the code. The code is not run."""
    parsed = subprocess.run(["bash", "-n"], input=code, capture_output=True, encoding="utf-8", errors="replace")
    if parsed.returncode:
        raise UsageError(f"Bash cannot read this code: {parsed.stderr.removeprefix('bash: ').splitlines()[0]}")
