"""The reader contract. A new format is one subclass in one file, and a line in `registry`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

from orkas_lab.traces.fields import decode
from orkas_lab.traces.pieces import Piece
from orkas_lab.traces.recording import Recording
from orkas_lab.traces.span import Span
from orkas_lab.traces.tables import ReportRow

Item = Recording | Span | ReportRow
"""A finished run, a span that joins the others of its trace wherever they are, or a line for the report."""


class Reader:
    """Made once per file, and given its JSON documents: its lines, the items of its array, or the one object.

    An exception from `read` skips that document, and the report says where and why.
    """

    is_log: ClassVar[bool] = False
    """Whether the documents of a file make one run together. If so, this reader gets them all, in order."""
    copied: frozenset[str] = frozenset()
    """The ids of this file's replies that count in another file."""
    place: str | None = None
    """Where in the file the present document is."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @staticmethod
    def matches(document: Any) -> bool:
        raise NotImplementedError

    @staticmethod
    def matches_start(start: bytes) -> bool:
        """For a reader that can tell from a document's first bytes, which saves parsing it twice."""
        return False

    def read_bytes(self, data: bytes) -> Iterable[Item]:
        return self.read(decode(data))

    def read(self, document: Any) -> Iterable[Item]:
        raise NotImplementedError

    def finish(self) -> Iterable[Item]:
        """What is left when the file ends."""
        return ()


class FileReader:
    """For a format that is not JSON text."""

    @staticmethod
    def matches(start: bytes, path: Path) -> bool:
        raise NotImplementedError

    @staticmethod
    def read(piece: Piece) -> Iterable[Item]:
        raise NotImplementedError

    @staticmethod
    def cut(whole: Piece) -> list[Piece]:
        """A large file as pieces that can be read apart, if the format allows."""
        return [whole]
