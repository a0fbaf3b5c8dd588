"""Reads a file as lines to compare. Archives, databases and JSON are opened, because their bytes vary for no reason."""

import hashlib
import io
import json
import os
import re
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import IO, Any

from retrylab.crashtest.compare.items import Item, Unit

SQLITE = b"SQLite format 3\0"
_TEXT_LIMIT = 2**23
"""The most bytes that are compared as text. Longer text is compared in blocks, as binary is."""
_DEEPEST = 4
_PEM = re.compile(r"-----BEGIN ([A-Z0-9 ]+)-----[A-Za-z0-9+/=\r\n]+-----END \1-----")
"""A key or a certificate. It is compared as one value, because its lines break in no steady place."""


def read(item: Item, kept: str, journals: Iterable[tuple[str, str]], scratch: str) -> list[Item]:
    """Return the item with its content, and then whatever it holds. A format is known by content, never by name."""
    with open(kept, "rb") as file:
        try:
            return _Reader(scratch, journals).read(item, file, 0)
        except MemoryError:
            raise
        except Exception:  # Each format has errors of its own, and a torn file can set off any of them.
            file.seek(0)
            return [item._replace(lines=tuple(_blocks(b"", file, 32)), unit=Unit.BLOCK, is_broken=True)]


class _Reader:
    """Reads one file into items, and opens any formats that are nested in it.

    The formats' modules are imported late, because a worker forks for every run, and a larger process forks more
    slowly.
    """

    def __init__(self, scratch: str, journals: Iterable[tuple[str, str]]) -> None:
        self._scratch, self._journals, self._room = scratch, journals, _TEXT_LIMIT

    def read(self, item: Item, stream: Any, depth: int) -> list[Item]:
        """Return the items in a stream. Its content is opened as a known format, or else read as text or blocks."""
        stream = stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream)
        head = stream.peek(512)
        if depth < _DEEPEST and (packing := _packing(head)):
            return list(self._inside(item._replace(packing=f"{item.packing} {packing}".strip()), stream, depth + 1))
        data = b"" if b"\0" in head else stream.read(self._room + 1)
        if b"\0" in head or b"\0" in data or len(data) > self._room:
            return [item._replace(lines=tuple(_blocks(data, stream, 4096 if item.home else 32)), unit=Unit.BLOCK)]
        self._room -= len(data)
        return [_text(item, data.decode(errors="surrogateescape"))]

    def _inside(self, item: Item, stream: IO[bytes], depth: int) -> Iterator[Item]:
        """Open a compressed file, an archive or a database, and yield the items that it holds."""
        match packing := item.packing.split()[-1]:
            case "gzip" | "bz2" | "lzma":
                with io.BufferedReader(__import__(packing).open(stream)) as plain:
                    yield from self.read(item, plain, depth)
                    while plain.read(2**20):  # The checksum is at the end.
                        pass
            case "zstd":
                with self._on_disk(stream) as path:
                    subprocess.run(["zstd", "-qd", path, "-o", f"{path}.out"], check=True, capture_output=True)
                    with open(f"{path}.out", "rb") as plain:
                        yield from self.read(item, plain, depth)
            case "tar":
                yield item
                with __import__("tarfile").open(fileobj=stream, mode="r|") as archive:
                    for each in archive:
                        mode = each.mode | (stat.S_IFDIR if each.isdir() else stat.S_IFREG)
                        member = _member(item, each.name, mode=mode, size=each.size, lines=(each.linkname,))
                        member = member._replace(owner=(each.uid, each.gid))
                        yield from self.read(member, archive.extractfile(each), depth) if each.isfile() else [member]
            case "zip":
                yield item
                with self._on_disk(stream) as path, __import__("zipfile").ZipFile(path) as archive:
                    for each in archive.infolist():
                        mode = each.external_attr >> 16 & 0o777 | stat.S_IFREG
                        member = _member(item, each.filename, mode=mode, size=each.file_size, lines=(f"{each.CRC}",))
                        is_encrypted = each.flag_bits & 1
                        yield from [member] if is_encrypted else self.read(member, archive.open(each), depth)
            case "sqlite":
                with self._on_disk(stream) as path:
                    yield from _tables(item, path)

    @contextmanager
    def _on_disk(self, stream: IO[bytes]) -> Iterator[str]:
        """Copy a stream and its journals to a temporary folder, and yield the path of the copy."""
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            with open(path := os.path.join(folder, "file"), "wb") as file:
                shutil.copyfileobj(stream, file)
            for suffix, kept in self._journals:
                shutil.copyfile(kept, path + suffix)
            yield path


def _packing(head: bytes) -> str:
    """Return the name of the format that starts with these bytes, or "" if it is none that can be opened."""
    marks = {"gzip": rb"\x1f\x8b\x08", "bz2": rb"BZh[1-9]1AY", "lzma": rb"\xfd7zXZ\0", "zip": rb"PK\x03\x04"}
    marks |= {"zstd": rb"\x28\xb5\x2f\xfd", "tar": rb"(?s).{257}ustar", "sqlite": SQLITE}
    packing = next((name for name, mark in marks.items() if re.match(mark, head)), "")
    return "" if packing == "zstd" and not shutil.which("zstd") else packing


def _member(holder: Item, name: str, **fields: Any) -> Item:
    """Return an item for a member of an archive, or for a table of a database."""
    return Item(f"{holder.path}/{os.path.normpath(name).lstrip('/')}", home=holder.home or holder.path, **fields)


def _tables(item: Item, path: str) -> Iterator[Item]:
    """Yield an item for a SQLite database's schema, and then one for the rows of each table."""
    with closing(__import__("sqlite3").connect(path)) as database:
        database.text_factory = lambda data: data.decode(errors="replace")
        schema = database.execute("SELECT type, name, sql FROM sqlite_master WHERE name NOT GLOB 'sqlite_*'").fetchall()
        version = f"user_version {database.execute('PRAGMA user_version').fetchone()[0]}"
        is_broken = database.execute("PRAGMA integrity_check").fetchone()[0] != "ok"
        definitions = sorted(" ".join(sql.split()) for _, _, sql in schema)
        yield item._replace(lines=(version, *definitions), is_broken=is_broken)
        for kind, name, sql in schema:
            if kind == "table" and not sql.upper().startswith("CREATE VIRTUAL"):
                rows = database.execute('SELECT * FROM "{}"'.format(name.replace('"', '""')))
                columns = [each[0] for each in rows.description]
                lines = (", ".join(map("{}={!r}".format, columns, row)) for row in rows)
                yield _member(item, name, lines=tuple(lines), unit=Unit.ROW)


def _text(item: Item, text: str) -> Item:
    """Return the item with its text as lines, or as values if the text is JSON."""
    if text.lstrip()[:1] in ("{", "["):
        try:
            return item._replace(
                lines=tuple(_values(json.loads(text, object_pairs_hook=_Object, parse_float=_Number), "")),
                unit=Unit.VALUE,
            )
        except (ValueError, RecursionError):
            pass
    text = _PEM.sub(lambda found: f"{found[1]} {_short_hash(found[0].encode())}", text)
    return item._replace(lines=tuple(io.StringIO(text, newline="\n")))


class _Object(list[tuple[str, Any]]):
    """A JSON object, with any key that it holds twice."""


class _Number(str):
    """A JSON number, with every digit that it was written with."""


def _values(value: Any, place: str) -> Iterator[str]:
    """Yield a line for each value in a JSON document, with its place. An object's keys are sorted."""
    if isinstance(value, _Object) and value:
        for key, inner in sorted(value, key=lambda pair: pair[0]):
            yield from _values(inner, f"{place}.{key}".lstrip("."))
    elif isinstance(value, list) and value:
        for inner in value:
            yield f"{place}[]: {', '.join(_values(inner, ''))}"
    else:
        text = value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)
        yield f"{place}: {text}".removeprefix(": ")


def _short_hash(data: bytes) -> str:
    """Return the first 20 digits of the data's SHA-256 hash."""
    return hashlib.sha256(data).hexdigest()[:20]


def _blocks(start: bytes, rest: IO[bytes], smallest: int) -> Iterator[str]:
    """Yield a line for each block of binary content, with its size, offset and hash.

    Blocks are small at the start, where a header may hold a time, so that a mask hides little.
    """
    offset, first = 0, io.BytesIO(start)
    while True:
        size = min(max(smallest, offset // 16), 2**20)
        block = first.read(size)
        if not (block := block + rest.read(size - len(block))):
            return
        yield f"{len(block)} bytes at {offset}: {_short_hash(block)}"
        offset += size
