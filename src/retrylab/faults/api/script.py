"""The behaviours that a fake API's script can name, and the log entry for each request."""

import re
from dataclasses import dataclass, field
from typing import Self

from retrylab.errors import UsageError, unknown

MAX_SCRIPT = 10_000
_SECONDS = r"\d{1,6}(\.\d+)?"

BEHAVIOURS = {
    "ok": "The route's proper reply",
    "redirect": "302, back to the same address",
    "no-accept[:SECONDS]": "Connections go unanswered, for ever or for so long: even those to the controls",
    "hang": "Read the request, and never reply",
    "slow[:SECONDS]": "Take 1 s, or so long, over the work, and then reply",
    "drip-headers[:SECONDS]": "Send the headers a byte at a time, without end, 0.1 s or so long apart",
    "drip-body[:SECONDS]": "Send the body in 15 pieces, 0.1 s or so long apart",
    "close": "Close the connection without a reply",
    "reset": "Reset the connection without a reply",
    "truncate": "Promise the whole body, and send half",
    "overpromise": "Send the whole body, but promise one byte more",
    "not-http[:TEXT]": "A line of text, or this text, in place of a status line",
    "bad-gzip": "200 with a body that claims to be gzip, and is not",
    "bad-json": "A success whose body is broken JSON",
    "empty": "200 with no body",
    "not-ready": '200 with {"ready": false}',
    "body:TEXT": "200 with this body",
    "echo": "500 with a debug page that quotes the request and its headers",
    "lose-reply": "Do the work, then close the connection without a reply",
}
STATUSES = {
    "503": "That status, or any from 200 to 599",
    "429:2": "The status, with the header Retry-After: 2",
    "503:date+30": "The status with Retry-After as a date, 30 s ahead",
}
_ARGUMENTS = {re.split(r"[\[:]", usage)[0]: usage.partition(":")[2].rstrip("]") for usage in BEHAVIOURS}


@dataclass(frozen=True)
class Behaviour:
    """One word of a script, such as `hang`, `slow:2` or `429:5`."""

    name: str
    argument: str | None = None

    @classmethod
    def parse(cls, word: str | int) -> Self:
        """Read one word of a script, such as `503` or `drip-body:0.5`. Raise `UsageError` if it is not valid."""
        name, colon, argument = str(word).partition(":")
        if re.fullmatch(r"[0-9]+", name):
            if not re.fullmatch(r"[2-5]\d\d", name):
                raise UsageError(f"A status is from 200 to 599, not {name}.")
            if not (argument.isascii() and argument.isprintable()):
                raise UsageError(f"In {word!r}, the Retry-After value must be printable ASCII.")
            if argument.startswith("date") and not re.fullmatch(r"date[+-]\d{1,9}", argument):
                raise UsageError(f"In {word!r}, write a date as whole seconds from now, as in {name}:date+30.")
        elif name not in _ARGUMENTS:
            raise unknown("behaviour", name, _ARGUMENTS)
        elif colon and not _ARGUMENTS[name]:
            raise UsageError(f"In {word!r}, {name} takes nothing after it.")
        elif colon and _ARGUMENTS[name] == "SECONDS" and not re.fullmatch(_SECONDS, argument):
            raise UsageError(f"In {word!r}, expected a number of seconds, as in {name}:0.5.")
        return cls(name, argument if colon else None)

    def seconds(self, default: float) -> float:
        """Return the argument as a number of seconds, or `default` if there is no argument."""
        return default if self.argument is None else float(self.argument)

    def __str__(self) -> str:
        """Return the behaviour's name, and its argument if it has one."""
        return self.name if self.argument is None else f"{self.name}:{self.argument}"


@dataclass
class Request:
    """An entry in the log. Times are seconds since the server started, and `end` is None while it is open."""

    start: float
    behaviour: str
    method: str = ""
    path: str = ""
    status: int | None = None
    """The status that the server sent, if it got that far."""
    end: float | None = None
    charged: bool = False
    replayed: bool = False
    query: str = field(default="", repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    """The request's headers, with their names in lower case."""
    body: bytes = field(default=b"", repr=False)
    upstream_status: int | None = field(default=None, repr=False)
    """The status of the upstream's reply, if the request was passed on to one."""

    @property
    def label(self) -> str:
        """What happened, in a few words."""
        met = str(self.status or "ok") if self.behaviour == "ok" else self.behaviour
        if self.upstream_status not in (None, self.status):
            met += f", upstream {self.upstream_status}"
        if self.charged:
            met += ", charged"
        if self.replayed:
            met += ", replayed"
        return met

    def __str__(self) -> str:
        # The query and the headers are left out, because that is where secrets travel.
        """Return the method, the path and how the server replied."""
        return f"{self.method} {self.path} -> {self.label}".strip()
