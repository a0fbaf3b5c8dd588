"""One copy as plain data: its code with the next line marked, its calls, and its variables."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from retrylab.games.cursor import Cursor
from retrylab.games.inside.narration import Spot
from retrylab.games.inside.pausing import REQUEST
from retrylab.games.listing import Block, blocks_for, statement_at
from retrylab.sandbox.outcome import Outcome, without_random_places
from retrylab.text import clipped, printable

Data = dict[str, Any]
Mood = Literal["ready", "running", "inside", "waiting", "killed", "finished", "failed"]
_LONGEST_LINE = 300
_MOST_LINES = 400


@dataclass(frozen=True)
class Actor:
    """A copy at one moment."""

    name: str
    title: str
    mood: Mood
    status: str
    cursor: Cursor
    is_paused: bool
    """Whether it has a next line."""
    killed_at: Cursor | None = None
    all_calls: tuple[str, ...] = ()
    """The calls that its present line made in a clean run."""


def ending(outcome: Outcome) -> tuple[Mood, str]:
    """Describe how a run ended."""
    if outcome.ok:
        return "finished", "Finished"
    return "failed", sentence(outcome.summary)


def sentence(words: str) -> str:
    """Return the words ready to show: printable, with a capital first letter, and without a leading "is"."""
    words = printable(without_random_places(words)).removeprefix("is ")
    return words[:1].upper() + words[1:]


def call_name(cursor: Cursor, call: str) -> str:
    """Return a Python call as `open()`, and a Bash command as it is written."""
    if cursor.is_bash:
        return clipped(" ".join(call.split()), 60)
    return "an HTTP request" if call == REQUEST else f"{call}()"


def card(actor: Actor, ran: Iterable[Spot], paused_at: Iterable[Spot]) -> Data:
    """Return the card that shows one copy: its status, code, calls and variables.

    `ran` and `paused_at` are the statements of other runs. Their code is shown too, so that the card stays the same.
    """
    cursor = actor.cursor
    blocks = blocks_for([*ran, *cursor.results], [*paused_at, *filter(None, [cursor.spot])])
    return {
        "name": actor.name,
        "title": actor.title,
        "mood": actor.mood,
        "status": actor.status,
        "code": [_lines(block, actor) for block in blocks],
        "calls": _calls(actor) if actor.is_paused else [],
        "values": [[name, printable(without_random_places(value))] for name, value in cursor.memory.values]
        if actor.is_paused
        else [],
    }


def _calls(actor: Actor) -> list[Data]:
    """List the calls of the copy's present line, each marked as done, next or later."""
    cursor = actor.cursor
    known = (*cursor.done, cursor.call) if cursor.call else cursor.done
    later = actor.all_calls[len(known) :] if cursor.call and actor.all_calls[: len(known)] == known else ()
    states = ["done"] * len(cursor.done)
    if cursor.call:
        states.append("next")
    states += ["later"] * len(later)
    calls = zip((*known, *later), states, strict=True)
    return [{"name": printable(call_name(cursor, call)), "state": state} for call, state in calls][-12:]


def _lines(block: Block, actor: Actor) -> list[Data]:
    """Return a row for each line of a block, with the line's result and its mark."""
    cursor, rows = actor.cursor, []
    for number, text in enumerate(block.lines[:_MOST_LINES], block.first):
        spot = Spot(block.file, number)
        row = {
            "number": number,
            "text": clipped(printable(text), _LONGEST_LINE),
            "result": cursor.results.get(spot, ""),
        }
        row["mark"] = "ran" if spot in cursor.results else ""
        if actor.is_paused and spot in cursor.callers:
            row["mark"] = "caller"
        rows.append(row)
    marks = [("next", cursor if actor.is_paused else None), ("killed", actor.killed_at)]
    for mark, place in marks:
        if place and place.spot and place.spot.file == block.file:
            _mark(rows, place, mark)
    return rows


def _mark(rows: list[Data], cursor: Cursor, mark: str) -> None:
    """Mark the cursor's line. The end of a `with` block has no line, so a row is added for it."""
    assert cursor.spot
    numbers = [row["number"] for row in rows]
    if cursor.spot.line not in numbers:
        return
    row, body = rows[numbers.index(cursor.spot.line)], statement_at(cursor.spot).body
    if cursor.ends_a_block and cursor.call and body and body[-1] in numbers:
        indent = re.split(r"\S", row["text"])[0]
        text = f"{indent}(end of the with block: {call_name(cursor, cursor.call)})"
        rows.insert(numbers.index(body[-1]) + 1, {"number": None, "text": text, "result": "", "mark": mark})
        return
    if row["mark"] != "next":
        row["mark"] = mark
    if mark == "killed":
        row["result"] = f"killed after {call_name(cursor, cursor.done[-1])}" if cursor.done else "killed here"


def what_it_did(who: str, step: Cursor, results: Mapping[Spot, str], calls: Sequence[str]) -> str:
    """Describe a step, as in "A ran line 2: exists(). The condition was False"."""
    where = f"line {step.spot.line}" if step.spot else "a line"
    if step.ends_a_block:
        where = f"the end of the with block of {where}"
    names = ", ".join(printable(call_name(step, call)) for call in calls[:6])
    result = results.get(step.spot, "") if step.spot else ""
    gave = f" The condition was {result}." if result in ("True", "False") else ""
    return f"{who} ran {where}: {names}.{gave}" if names else f"{who} went on from {where}."
