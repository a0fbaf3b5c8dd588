"""Pieces of HTML for outputs that must also work with no widgets, as on a code host."""

from html import escape


def prose(text: str) -> str:
    """Escape a text, and show the parts of it that are between backticks as code."""
    parts = escape(text, quote=False).split("`")
    # JupyterLab would take the text between two dollar signs for mathematics, unless it is in a `code`.
    return "".join(f"<code>{part}</code>" if index % 2 else part for index, part in enumerate(parts))


def fold(label: str, html: str) -> str:
    """Return HTML that stays hidden until its label is clicked.

    The `data-lm-suppress-shortcuts` attribute keeps JupyterLab from taking the Enter key.
    """
    summary = (
        f'<summary data-lm-suppress-shortcuts="true" style="cursor:pointer;padding:3px 0">{escape(label)}</summary>'
    )
    return f"<details>{summary}{html}</details>"


def block(text: str) -> str:
    """Return a text as preformatted HTML."""
    return f'<pre style="margin:4px 0 8px;white-space:pre-wrap">{escape(text, quote=False)}</pre>'
