"""A cell as its top-level statements, with the names that each binds and reads. Nothing here runs the code."""

import ast
import dis
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from types import CodeType
from typing import Literal

from IPython.core.inputtransformer2 import TransformerManager

Kind = Literal["file", "import", "definition", "constant", "action"]
EVERYTHING = "*"
"""What a star import binds, as far as anyone can tell without running it."""

_WRITEFILE = re.compile(r"\s*%%(?:writefile|file) +(?P<append>(?:-a|--append) +)?(?P<path>\S[^\n]*)")
_SAVES_A_SCRIPT = re.compile(r"""(\w+\.sh)["']\s*(?:\)\s*\.write_|,\s*["']w)|> *(\w+\.sh)""")
_INSTALLERS = re.compile(r"pip[\d.]*|pipx|uv|conda|(micro)?mamba|apt|apt-get|brew")
_UNPARSABLE = (SyntaxError, ValueError, RuntimeError, MemoryError)


@dataclass(frozen=True, order=True)
class Statement:
    cell: int
    line: int
    index: int
    text: str
    kind: Kind = field(compare=False)
    binds: frozenset[str] = field(compare=False)
    """The global names that it binds, and the names of files that it writes."""
    reads: frozenset[str] = field(compare=False)
    """Global names that it may use, even later and from inside a function."""
    comments: tuple[str, str] = field(default=("", ""), compare=False)
    """The comments that come before `text`, and those that come after it."""

    @property
    def with_comments(self) -> str:
        """The statement's source, with the comments that stand before and after it."""
        return self.text.join(self.comments)

    @property
    def source(self) -> str:
        """The statement as a cell of its own, padded so that a verdict's line numbers match the student's."""
        return "#\n" * (self.line - 1) + self.text


@dataclass(frozen=True)
class Parsed:
    statements: list[Statement]
    error: str = ""
    """If the cell has a syntax error, that error. The statements are then those that still make sense."""


def parse(source: str, cell: int) -> Parsed:
    """Split a cell's source into statements. `cell` is the cell's index in its notebook."""
    if match := _WRITEFILE.match(source):
        name = re.split(r"[/\\]", match["path"].strip(" '\""))[-1]
        reads = frozenset([name] if match["append"] else [])
        option = "-a " if match["append"] else ""
        text = f"%%writefile {option}{name}{source[match.end() :]}"
        return Parsed([Statement(cell, 1, 0, text, "file", frozenset([name]), reads)])
    source = re.sub(r"\A\s*%%(time|capture|prun)\b.*", "#", source)  # Its body is plain Python.
    try:
        return Parsed(list(_split(source, cell, 0)))
    except _UNPARSABLE as error:
        return Parsed(list(_salvage(source, cell)), _describe(error, source))


def _describe(error: Exception, source: str) -> str:
    """Say why a cell cannot be parsed, in words that follow "its cell"."""
    if not isinstance(error, SyntaxError) or not error.lineno:
        return f"cannot be read as Python: {str(error) or 'it is too complex'}"
    line = "".join(source.lstrip("\n").split("\n")[error.lineno - 1 :][:1]).strip()
    return f"has a syntax error: {error.msg}\n  at line {error.lineno}:  {line[:200]}"


def _salvage(source: str, cell: int) -> Iterator[Statement]:
    """Yield the statements that can still be parsed in a cell with a syntax error.

    Another answer may need an import or a helper from a cell that was broken later.
    """
    offset = 0
    for block in re.split(r"(?m)^(?=def |class |import |from |\w+ *=[^=])", source)[:200]:
        with suppress(*_UNPARSABLE):
            yield from list(_split(block, cell, offset))
        offset += block.count("\n")


def _split(source: str, cell: int, offset: int) -> Iterator[Statement]:
    """Yield the top-level statements of the source, with `offset` added to their line numbers."""
    with warnings.catch_warnings(action="ignore"):
        python = _without_installs(TransformerManager().transform_cell(source))  # type: ignore[no-untyped-call]
        lines = python.encode().split(b"\n")
        nodes = ast.parse(python).body
        for index, (node, comments) in enumerate(zip(nodes, _comments(nodes, lines), strict=True)):
            first = _first_line(node)
            own = lines[first - 1 : node.end_lineno]
            own[-1] = own[-1][: node.end_col_offset]
            text = b"\n".join(own)[node.col_offset :].decode()
            code = compile(text, "<cell>", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
            binds, reads = _names(code)
            kind = _kind(node)
            if re.match(r"from (__future__|\S+ import \*)", text):
                binds.add(EVERYTHING)
            if kind in ("action", "constant"):
                binds.update(one or other for one, other in _SAVES_A_SCRIPT.findall(text))
            yield Statement(cell, first + offset, index, text, kind, frozenset(binds), frozenset(reads), comments)


def _without_installs(python: str) -> str:
    """Put `None` in place of each `!` or `%` command that has a package installer's name as one of its words."""
    if "get_ipython" not in python:
        return python
    lines = python.encode().split(b"\n")
    calls = [node for node in ast.walk(ast.parse(python)) if isinstance(node, ast.Call) and _is_an_install(node)]
    for call in sorted(calls, key=lambda call: call.col_offset, reverse=True):
        line = lines[call.lineno - 1]
        lines[call.lineno - 1] = line[: call.col_offset] + b"None" + line[call.end_col_offset :]
    return b"\n".join(lines).decode()


def _is_an_install(call: ast.Call) -> bool:
    """Return whether a call is a one-line `!` or `%` command that runs an installer, such as pip."""
    match call.func:
        case ast.Attribute(ast.Call(ast.Name("get_ipython")), "system" | "getoutput" | "run_line_magic"):
            command = " ".join(str(each.value) for each in call.args if isinstance(each, ast.Constant))
            words = (word.rpartition("/")[2] for word in re.split(r"[\s;&|()]+", command))
            return call.lineno == call.end_lineno and any(map(_INSTALLERS.fullmatch, words))
    return False


def _first_line(node: ast.stmt) -> int:
    """Return the number of a statement's first line, counting its decorators."""
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])


def _comments(nodes: list[ast.stmt], lines: list[bytes]) -> Iterator[tuple[str, str]]:
    """Yield the comments before and after each statement.

    A comment belongs to the statement that it is beside or indented under. Any other belongs to the statement below
    it, if there is one.
    """
    above = lines[: _first_line(nodes[0]) - 1] if nodes else []
    for node, following in pairwise([*nodes, None]):
        assert node and node.end_lineno
        beside = lines[node.end_lineno - 1][node.end_col_offset :].removeprefix(b";")
        if not beside.lstrip().startswith(b"#"):
            beside = b""
        below = lines[node.end_lineno : _first_line(following) - 1 if following else None]
        own = len(below)
        if following:
            own = max((at for at, line in enumerate(below, 1) if re.match(rb"\s+#", line)), default=0)
        yield b"\n".join([*above, b""]).decode().lstrip(), b"\n".join([beside, *below[:own]]).decode().rstrip()
        above = below[own:]


def _kind(node: ast.stmt) -> Kind:
    """Return whether a statement is an import, a definition, a constant or an action."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        return "import"
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return "definition"
    calls_or_changes = any(
        isinstance(part, ast.Call) or (isinstance(part, ast.Attribute | ast.Subscript) and type(part.ctx) is ast.Store)
        for part in ast.walk(node)
    )
    plain = isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr | ast.Pass)
    return "constant" if plain and not calls_or_changes else "action"


def _names(code: CodeType, *, top: bool = True) -> tuple[set[str], set[str]]:
    """Return the global names that the code binds, and those that it reads.

    They come from the bytecode, because the compiler has already told globals from locals.
    """
    binds, reads = set(), set()
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FROM_DICT_OR_GLOBALS"):
            reads.add(step.argval)
        elif step.opname == "IMPORT_NAME":
            reads.add(f"{step.argval}.py")
        elif top and step.opname in ("STORE_NAME", "STORE_GLOBAL"):
            binds.add(step.argval)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            reads |= _names(inner, top=False)[1]
    return binds, reads
