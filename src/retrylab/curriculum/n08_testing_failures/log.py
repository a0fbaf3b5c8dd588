"""The rules for the log of `wait_ready`, which are the same in Python and in Bash."""

import re
from collections.abc import Sequence

from retrylab.faults.api import FakeAPI
from retrylab.faults.api.routes import Response
from retrylab.faults.api.script import Request

KEY = "sk-test-4f9a27c1"
QUOTED = "Each reply quotes the key, in its body and in a header."
QUOTING_SCRIPTS: list[list[str | int]] = [[401], [400, 404, 429, 503, 202, 403]]


class QuotingAPI(FakeAPI):
    """A fake server that quotes the API key in every reply, as a careless server's errors do.

    Its script holds only statuses.
    """

    def control(self, request: Request) -> Response:
        """Answer a request with the next scripted status, and quote its API key in the body and in a header."""
        request.status = int(self.begin(request).name)
        self.finish(request)
        complaint = f"{request.headers.get('authorization')} was not accepted"
        body = Response.of(request.status, dict.fromkeys(("error", "message", "detail"), complaint)).body
        return Response(request.status, body, {"WWW-Authenticate": complaint})


def _lines_of(attempt: int, log: str) -> list[str]:
    """Return the lines of the log that name this attempt, in lower case."""
    return [line for line in log.lower().split("\n") if re.search(rf"attempt {attempt}\b", line)]


def missing_cause(log: str, causes: Sequence[str]) -> str | None:
    """Return a message about the first attempt that has no log line with its cause, or None if each has one.

    An empty cause asks only for the line.
    """
    for attempt, cause in enumerate(causes, 1):
        if not any(cause in line for line in _lines_of(attempt, log)):
            return f"No line on stderr has 'attempt {attempt}'" + (f" and {cause!r}." if cause else ".")
    return None


def false_timeout(log: str, attempts: int, log_of_a_timeout: str) -> str | None:
    """Return a message if the log reports a timeout for one of these attempts, none of which timed out, or else None.

    A log may name its settings, as in "(timeout=30)", or list several causes before it says which one applies. So each
    attempt's lines are compared with those in `log_of_a_timeout`.
    """

    def mentions(lines: list[str]) -> int:
        return len(re.findall(r"(?<!non-)(?<!no )(?<!not a )timeout(?!\s*(?:=|:?\s*\d))", "\n".join(lines)))

    for attempt in range(1, attempts + 1):
        if mentions(_lines_of(attempt, log)) >= max(1, mentions(_lines_of(1, log_of_a_timeout))):
            return f"The line for attempt {attempt} gives `timeout` as its cause, but that attempt did not time out."
    return None
