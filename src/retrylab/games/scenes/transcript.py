"""A game as text, for a terminal, a code host and nbval."""

import textwrap

from retrylab.games.scenes.copies import Data
from retrylab.text import counted

_MARKS = {"next": ">", "killed": "x"}
_WIDTH = 100


def transcript(view: Data) -> str:
    """Return a game's view as text."""
    briefing, scene = view["briefing"], view["scene"]
    par = f" It can be done in {counted(briefing['par'], 'move')}." if briefing["par"] else ""
    paragraphs = [briefing["title"], textwrap.fill(briefing["story"], _WIDTH)]
    paragraphs.append(textwrap.fill(f"Goal: {briefing['goal']}{par}", _WIDTH))
    paragraphs += _copies(scene["copies"])
    paragraphs += map(_panel, scene["panels"])
    paragraphs.append("\n".join(f"{number}. {event}" for number, event in enumerate(scene["events"], 1)))
    paragraphs.append(scene["message"])
    if scene["won"]:
        paragraphs.append(textwrap.fill(f"You broke it. {briefing['what_happened']}", _WIDTH))
    elif scene["options"]:
        paragraphs.append(f"Moves: {', '.join(scene['options'])}")
    return "\n\n".join(filter(None, paragraphs))


def _copies(cards: list[Data]) -> list[str]:
    """Return a paragraph for each copy, with its status and code. Copies that look the same are written once."""
    titles: dict[str, list[str]] = {}
    for card in cards:
        code = "\n".join(_code_line(row) for block in card["code"] for row in block)
        titles.setdefault(f"{card['status']}\n{code}", []).append(card["title"])
    return [f"{' and '.join(names)}: {text}" for text, names in titles.items()]


def _code_line(row: Data) -> str:
    """Return one line of code as text, with its mark and its result."""
    line = f"  {_MARKS.get(row['mark'], ' ')} {row['text']}"
    if row["result"]:
        line += f"  -> {row['result']}"
    return line.rstrip()


def _panel(panel: Data) -> str:
    """Return a panel as text."""
    lines = [f"{panel['title']}: {panel.get('warning', '')}".strip()]
    for item in panel["items"]:
        facts = [*(badge["text"] for badge in item["badges"]), item.get("remark"), item.get("change")]
        facts = [fact for fact in facts if fact]
        lines.append(f"  {item['name']}" + (f"  ({', '.join(facts)})" if facts else ""))
        lines += [f"    | {line}" for line in item.get("text", "").splitlines()]
        lines += [f"    in {each['who']}'s buffer: {each['text']!r}" for each in item.get("buffers", ())]
        for table in item.get("tables", ()):
            rows = "; ".join(", ".join(row["cells"]) for row in table["rows"]) or "no rows"
            lines.append(
                f"    {table['title']} ({', '.join(table['columns'])}): {rows}" if table["title"] else f"    {rows}"
            )
    return "\n".join(lines if panel["items"] else [f"{lines[0]} {panel['if_empty']}"])
