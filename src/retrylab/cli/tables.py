"""The one look that the commands' tables share."""

from rich import box
from rich.console import Console
from rich.table import Column, Table


def table_of(*headers: str, numbers: tuple[str, ...] = ()) -> Table:
    """Return an empty table with these columns. The columns of `numbers` come last, aligned to the right."""
    columns = [*map(Column, headers), *(Column(header, justify="right") for header in numbers)]
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)


def show_table(table: Table) -> None:
    """Print a table, and treat all of its cells as plain text."""
    Console(markup=False, highlight=False, emoji=False).print(table)
