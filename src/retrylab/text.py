"""Making a user's text safe and short enough to show."""


def printable(text: str) -> str:
    """Replace each character that a screen would obey or hide, such as an escape code. Line ends and tabs stay."""
    return "".join(each if each.isprintable() or each in "\n\t" else "?" for each in text)


def clipped(text: str, width: int) -> str:
    """Cut a text to at most `width` characters, and show where it was cut."""
    return text if len(text) <= width else f"{text[: width - 1]}…"


def counted(count: int, noun: str) -> str:
    """Return "1 move" or "2 moves"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
