"""The learner's source, as statements and as blocks that can be shown."""

import ast
import functools
import linecache
import re
import textwrap
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from retrylab.games.inside.narration import Spot

WHOLE = "<game> "
"""The prefix of the file name of a puzzle's code. Such code is shown whole, as a script is."""
_BASH_TEST = re.compile(r"(if|elif|while) .*; *(then|do) *(#.*)?")
_SCRIPT = f"{WHOLE}script "


@dataclass(frozen=True)
class Statement:
    """A simple statement, or the head of a compound one."""

    first: int
    last: int
    body: range = range(0)
    is_a_test: bool = False
    """Whether it is an `if` or a `while`, whose result can be told from the line that runs next."""

    def __contains__(self, line: int) -> bool:
        """Return whether the line with this number is part of the statement."""
        return self.first <= line <= self.last


@dataclass(frozen=True)
class Block:
    """Consecutive lines of one file, which are shown together."""

    file: str
    first: int
    lines: tuple[str, ...]


def register(file: str, source: str) -> None:
    """Put source into `linecache` under this file name, for code that Python cannot read from a file by itself."""
    linecache.cache[file] = len(source), None, [f"{line}\n" for line in source.split("\n")], file


def script_file(path: Path) -> str:
    """Return the name under which a script is registered. It leaves out the folder, which differs between sandboxes."""
    return f"{_SCRIPT}{path.name}"


def has_source(spot: Spot) -> bool:
    """Return whether the source of this place's file can be read."""
    return bool(linecache.getlines(spot.file))


def text_at(spot: Spot) -> str:
    """Return the line of source at this place, without its indentation."""
    return linecache.getline(spot.file, spot.line).strip()


@functools.cache
def _nodes(file: str) -> list[ast.AST]:
    """List the file's nodes, each before those inside it."""
    with suppress(SyntaxError, ValueError):
        return list(ast.walk(ast.parse("".join(linecache.getlines(file)))))
    return []


@functools.cache
def statement_at(spot: Spot) -> Statement:
    """Return the innermost statement that includes this line."""
    if spot.file.startswith(_SCRIPT):
        return _bash_statement(spot)
    found = Statement(spot.line, spot.line)
    for node in _nodes(spot.file):
        if isinstance(node, ast.stmt) and spot.line in (head := _head_of(node)):
            found = head
    return found


def _head_of(node: ast.stmt) -> Statement:
    """Return a node as a `Statement`. For a compound statement, `first` and `last` cover only its head."""
    if not (body := getattr(node, "body", None)):
        return Statement(node.lineno, node.end_lineno or node.lineno)
    lines = range(body[0].lineno, (body[-1].end_lineno or 0) + 1)
    is_a_test = isinstance(node, ast.If | ast.While) and not isinstance(node.test, ast.Constant)
    return Statement(node.lineno, max(node.lineno, lines.start - 1), lines, is_a_test and lines.start > node.lineno)


def _bash_statement(spot: Spot) -> Statement:
    """Return the statement on this line of a script.

    The body of a test is taken to be the lines that are indented under it.
    """
    lines = linecache.getlines(spot.file)
    if not _BASH_TEST.fullmatch(text_at(spot)):
        return Statement(spot.line, spot.line)
    end = spot.line
    while end < len(lines) and (not lines[end].strip() or _indent(lines[end]) > _indent(lines[spot.line - 1])):
        end += 1
    has_no_function_call = re.match(r"\w+ (! )?(\[|test |\(\()", text_at(spot))  # A call would run other lines next.
    return Statement(
        spot.line, spot.line, range(spot.line + 1, end + 1), bool(has_no_function_call) and end > spot.line
    )


def _indent(line: str) -> int:
    """Return the number of blank characters at the start of a line."""
    return len(line) - len(line.lstrip())


def start_of(spot: Spot) -> Spot:
    """Return the spot at which this line's statement starts."""
    return Spot(spot.file, statement_at(spot).first)


@functools.cache
def _span_around(spot: Spot) -> tuple[int, int, bool]:
    """Return the first and last line of the function that holds this spot, and whether there is such a function."""
    if spot.file.startswith(WHOLE):
        return 1, len(linecache.getlines(spot.file)), True
    statement = statement_at(spot)
    span = statement.first, statement.last, False
    if any(isinstance(node, ast.Lambda) and node.lineno == spot.line for node in _nodes(spot.file)):
        return span
    for node in _nodes(spot.file):
        if isinstance(node, ast.FunctionDef):
            first, last = min([node.lineno, *(each.lineno for each in node.decorator_list)]), node.end_lineno or 0
            if first <= spot.line <= last:
                span = first, last, True
    return span


def blocks_for(ran: Iterable[Spot], paused_at: Iterable[Spot]) -> list[Block]:
    """Return the functions that ran. A `lambda` is left out unless it touches the world itself."""
    spans = {(spot.file, *_span_around(spot)): None for spot in ran if _span_around(spot)[2]}
    spans |= {(spot.file, *_span_around(spot)): None for spot in paused_at}

    def is_inside_another(file: str, first: int, last: int) -> bool:
        return any(file == f and a <= first and last <= b and (a, b) != (first, last) for f, a, b, _ in spans)

    return [_block(*span[:3]) for span in spans if not is_inside_another(*span[:3])]


def _block(file: str, first: int, last: int) -> Block:
    """Return these lines of a file as a block, without their common indentation."""
    lines = linecache.getlines(file)[first - 1 : last] or ["(Python has no source for this line.)"]
    # A first line that is blank, or the same as the second, only takes the place of the cell's `%%writefile` line.
    if file.startswith(_SCRIPT) and len(lines) > 1 and lines[0] in ("\n", lines[1]):
        first, lines = first + 1, lines[1:]
    return Block(file, first, tuple(textwrap.dedent("".join(lines)).rstrip().split("\n")))
