"""Cutting a large file into byte ranges that can be read apart."""

import io
import mmap
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec

from orkas_lab.errors import InputError
from orkas_lab.traces import limits
from orkas_lab.traces.sealed import Scratch

# The members that list independent records, in the formats whose files grow large.
_LISTS = {
    *("resourceSpans", "scopeSpans", "resource_spans", "scope_spans", "instrumentationLibrarySpans", "batches"),
    *("spans", "data", "traces", "samples", "result"),
}
_GAP = re.compile(rb"[\s,]*")
_VALUE_START = re.compile(rb"[{\[]")


class Piece(msgspec.Struct, frozen=True):
    path: str
    """The user's file."""
    expanded: tuple[Scratch, str] | None
    """Where its bytes are, if it was compressed."""
    start: int
    stop: int
    opening: bytes = b""
    closing: bytes = b""
    """What makes a range of items into a whole document again."""
    is_lines: bool = False
    reader: int | None = None
    """An index into `READERS`, when the start of the file has settled it."""
    copied: frozenset[str] = frozenset()
    """The ids of the replies that count in another file."""

    def open(self, buffer: int = io.DEFAULT_BUFFER_SIZE) -> BinaryIO:
        """The whole file's content."""
        if self.expanded is None:
            return Path(self.path).open("rb", buffering=buffer)
        scratch, name = self.expanded
        return scratch.read(name, buffer)

    def start_of_file(self, size: int) -> bytes:
        with self.open() as file:
            return file.read(size)

    def ends_file(self) -> bool:
        with self.open() as file:
            return self.stop >= file.seek(0, io.SEEK_END)

    def lines(self) -> Iterator[bytes]:
        with self.open(limits.MB) as file:
            left = self.stop - file.seek(self.start)
            while line := file.readline(min(left, limits.LARGEST_DOCUMENT)):
                left -= len(line)
                yield line

    def read(self) -> bytes:
        if self.stop - self.start > limits.LARGEST_DOCUMENT:
            raise InputError(
                f"It holds one record of over {limits.LARGEST_DOCUMENT // limits.MB} MB, which is the limit."
            )
        with self.open() as file:
            file.seek(self.start)
            return b"".join((self.opening, file.read(self.stop - self.start), self.closing))


def cut_lines(whole: Piece, reader: int) -> Iterator[Piece]:
    with whole.open() as file:
        while (start := file.tell()) < whole.stop:
            file.seek(start + limits.PIECE)
            while (rest := file.readline(limits.MB)) and not rest.endswith(b"\n"):
                pass
            yield Piece(whole.path, whole.expanded, start, min(file.tell(), whole.stop), is_lines=True, reader=reader)


def cut_value(whole: Piece) -> list[Piece]:
    """A file that is one JSON value. It is mapped and not read, so it may be larger than memory."""
    content = _mapped(whole)
    try:
        first = _VALUE_START.search(content, 0, 1024)
        return list(_cut(content, msgspec.structs.replace(whole, start=first.start()))) if first else [whole]
    except (ValueError, RecursionError):
        return [whole]


def _mapped(whole: Piece) -> mmap.mmap:
    with whole.open() as file:
        if whole.expanded is None:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        # This copy has no name, so it goes with the process.
        with tempfile.TemporaryFile(dir=whole.expanded[0].folder) as plain:
            shutil.copyfileobj(file, plain, limits.MB)
            plain.flush()
            return mmap.mmap(plain.fileno(), 0, access=mmap.ACCESS_READ)


def _cut(content: mmap.mmap, piece: Piece) -> Iterator[Piece]:
    view = memoryview(content)[piece.start : piece.stop]
    if len(view) <= limits.PIECE or view[0] not in b"{[":
        yield piece
    elif view[0] == ord("["):
        yield from _cut_array(content, piece, [len(item) for item in msgspec.json.decode(view, type=list[msgspec.Raw])])
    else:
        members = msgspec.json.decode(view, type=dict[str, msgspec.Raw])
        name = max(members, key=lambda key: len(members[key]), default="")
        if name not in _LISTS:
            yield piece
            return
        value = memoryview(members.pop(name))
        start = _offset(value, content)
        opening = msgspec.json.encode({**members, name: 0})[:-2]
        inner = Piece(
            piece.path, piece.expanded, start, start + len(value), piece.opening + opening, b"}" + piece.closing
        )
        yield from _cut(content, inner)


def _cut_array(content: mmap.mmap, array: Piece, sizes: list[int]) -> Iterator[Piece]:
    def items(start: int, stop: int) -> Piece:
        return Piece(array.path, array.expanded, start, stop, array.opening + b"[", b"]" + array.closing)

    first, stop = None, array.start + 1
    for size in sizes:
        start = _GAP.match(content, stop).end()  # type: ignore[union-attr]
        if first is not None and start + size - first > limits.PIECE:
            yield items(first, stop)
            first = None
        stop = start + size
        if size > limits.PIECE and content[start] == ord("{"):
            yield from _cut(content, items(start, stop))
        elif first is None:
            first = start
    if first is not None:
        yield items(first, stop)


def _offset(part: memoryview, whole: mmap.mmap) -> int:
    import pyarrow as pa

    return int(pa.py_buffer(part).address - pa.py_buffer(whole).address)
