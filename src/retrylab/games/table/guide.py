"""What clean runs have shown about a game: its code, the calls in each line, and how it should end."""

from dataclasses import dataclass, field
from typing import Any

from retrylab.games.cursor import Cursor
from retrylab.games.inside.narration import Spot
from retrylab.games.listing import register

Place = tuple[Spot | None, bool]


def place_of(cursor: Cursor) -> Place:
    """Return the cursor's statement, and whether it is at the end of a `with` block.

    The start of a `with` block and its end are on one line, and make different calls.
    """
    return cursor.spot, cursor.ends_a_block


@dataclass
class Guide:
    """What a game has learned from its clean runs."""

    first: dict[str, Cursor] = field(default_factory=dict)
    """Where each copy stands before its first step."""
    ran: dict[str, dict[Spot, None]] = field(default_factory=dict)
    """The statements that each copy ran."""
    paused_at: dict[str, dict[Spot, None]] = field(default_factory=dict)
    calls: dict[Place, tuple[str, ...]] = field(default_factory=dict)
    goes_on: set[tuple[Place, int]] = field(default_factory=set)
    """Pairs of a line and a number of calls made in it, from which it takes more than one step to leave the line."""
    written: dict[tuple[Spot | None, str], int] = field(default_factory=dict)
    """The size of the largest file that each Bash command wrote to."""
    most_steps: int = 0
    endings: list[Any] = field(default_factory=list)
    """The state after one clean run, after two, and so on."""
    any_succeeded: bool = False
    warning: str = ""
    """What is wrong with the job even when nobody interferes."""
    is_stuck: bool = False
    doubts: dict[str, None] = field(default_factory=dict)
    modules: tuple[str, ...] = ()
    """The modules that the job imports. A new sandbox imports them once, or else every copy would."""
    scripts: dict[str, str] = field(default_factory=dict)
    """The source of each Bash script, by the name under which it is registered."""

    def register_scripts(self) -> None:
        """Register the source of the game's Bash scripts, so that their lines can be quoted."""
        for path, source in self.scripts.items():
            register(path, source)
