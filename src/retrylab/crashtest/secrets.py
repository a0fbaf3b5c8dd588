"""Finds the keys and tokens in a request, so that a report can leave them out."""

import base64
import dataclasses
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote

MASK = "•••"
_PLAIN_HEADERS = re.compile(r"accept.*|content-.*|host|user-agent|connection|expect|transfer-encoding|idempotency-key")
_TOKEN = re.compile(r"(?=[^/]*\d)(?=[^/]*[A-Za-z])[\w:~+=%-]{16,}")
"""A long word with both digits and letters."""
_NAMED = re.compile(r"""(?i)(?:key|token|secret|pass\w*|signature)["']?\s*[:=]\s*["']?([^\s"'&,;}]+)""")
_SHORTEST = 6
"""The length of the shortest secret that is masked. A shorter one would also match ordinary words of the report."""
_T = TypeVar("_T")


def route_of(method: str, path: str) -> str:
    """Return a request's method and path, with any token in the path masked."""
    return f"{method} {_TOKEN.sub(MASK, path)}"


def secrets_in(path: str, query: str, headers: Mapping[str, str], body: bytes) -> set[str]:
    """Return the values in a request that may be keys, tokens or passwords."""
    text = body[: 2**16].decode(errors="replace")
    found = [*_TOKEN.findall(f"{path} {text}"), *_NAMED.findall(f"{query} {text}")]
    found += [value for _, value in parse_qsl(query) if _TOKEN.fullmatch(value)]
    for name, value in headers.items():
        if not _PLAIN_HEADERS.fullmatch(name):
            found += _values_in(value)
    return {form for each in found for form in (each, unquote(each)) if len(form) >= _SHORTEST}


def _values_in(header: str) -> Iterator[str]:
    """Yield the parts of a header's value that may be secret, including the password of Basic authentication."""
    scheme, _, rest = header.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = base64.b64decode(rest).decode().partition(":")
            yield password or user
    for part in (rest if rest and scheme.isalpha() else header).split(";"):
        yield from (part.strip(), part.partition("=")[2].strip())


def masked(value: _T, secrets: Collection[str]) -> _T:
    """Return a copy of some text, or of tuples and dataclasses that hold text, with each secret replaced."""
    pattern = re.compile("|".join(map(re.escape, sorted(secrets, key=len, reverse=True))))

    def mask(each: Any) -> Any:
        if type(each) is str:
            return pattern.sub(MASK, each)
        if isinstance(each, tuple):
            parts = map(mask, each)
            return each._make(parts) if hasattr(each, "_make") else tuple(parts)
        if dataclasses.is_dataclass(each) and not isinstance(each, type):
            return type(each)(*(mask(getattr(each, field.name)) for field in dataclasses.fields(each)))
        return each

    return mask(value) if secrets else value
