"""Reading one file, or one piece of it: choosing the reader, and reporting what could not be read."""

import errno
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from itertools import chain, islice
from pathlib import Path

from orkas_lab.errors import InputError, OrkasError
from orkas_lab.journal.masking import masked_start
from orkas_lab.traces import compression, limits
from orkas_lab.traces.documents import Document, as_utf8, documents, has_whole_lines, lines
from orkas_lab.traces.fields import decode, dig
from orkas_lab.traces.pieces import Piece, cut_lines, cut_value
from orkas_lab.traces.readers.base import FileReader, Item
from orkas_lab.traces.readers.registry import FILE_READERS, READERS
from orkas_lab.traces.recording import Recording
from orkas_lab.traces.sealed import Scratch
from orkas_lab.traces.tables import ReportRow

START_BYTES = 4096
SNIFFED_DOCUMENTS = 200
PLACES_LISTED = 20
NOT_A_TRACE = "It is not a trace in any format that Orkas Lab reads."
MCP_TRACE = "It is an MCP trace and holds no agent runs. Open it with ol.load_mcp."
_MCP_HOST_LINE = re.compile(
    r"^ *+\d{4}-\d\d-\d\d.{1,300}?\]\s"
    r"(?:Message\sfrom\sclient:|Initializing\sserver\.|\[editor\s->\sserver\]|Connection\sstate:)",
    re.MULTILINE,
)
"""What Claude Desktop and VS Code log about a server, and other programs' logs do not."""
_NEXT_VALUE = re.compile(rb"\}\r?\n\{")
"""Within one JSON value, a comma would stand between the two."""


def plan(path: Path, scratch: Scratch) -> tuple[list[Piece], list[ReportRow]]:
    """The pieces of a file. A compressed one is expanded into `scratch`."""
    report, name = [], str(path).encode(errors="replace").decode()
    try:
        if name != str(path):
            raise InputError("Its name holds bytes that are not text. Rename it.")
        whole = Piece(name, None, 0, path.stat().st_size)
        if compression.is_compressed(path):
            with scratch.write(stored := f"{os.urandom(8).hex()}.expanded") as sink:
                if not compression.expand(path, sink):
                    report.append(ReportRow(name, None, "skipped", "cut_off", "The compressed file ends early."))
                whole = Piece(name, (scratch, stored), 0, sink.tell())
        return [whole] if whole.stop <= limits.PIECE else _cut(whole), report
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        return [], [problem(name, None, error)]


def _cut(whole: Piece) -> list[Piece]:
    start = whole.start_of_file(limits.PIECE)
    if file_reader := _file_reader(start[:START_BYTES], Path(whole.path)):
        return file_reader.cut(whole)
    if b"\0" in start[:START_BYTES]:
        return [whole]
    pieces = [whole] if _NEXT_VALUE.search(start) else cut_value(whole)
    if len(pieces) > 1:
        reader = _choose(islice(documents(pieces[0].read()), SNIFFED_DOCUMENTS))
        return [whole] if reader is not None and READERS[reader].is_log else pieces
    is_lines = has_whole_lines(start) or b"\n" not in start
    reader = _choose(islice(lines(BytesIO(start)), SNIFFED_DOCUMENTS)) if is_lines else None
    return [whole] if reader is None or READERS[reader].is_log else list(cut_lines(whole, reader))


def read_piece(piece: Piece) -> Iterator[Item]:
    path, found = Path(piece.path), False
    try:
        for item in _read(piece, path):
            found = True
            (item.run if isinstance(item, Recording) else item).source = piece.path
            yield item
    except Exception as error:
        yield problem(piece.path, None, error)
    else:
        if not found and not piece.start:
            yield ReportRow(piece.path, None, "skipped", "empty", "It holds no runs.")


def _read(piece: Piece, path: Path) -> Iterable[Item]:
    start = piece.start_of_file(START_BYTES)
    if file_reader := _file_reader(start, path):
        return file_reader.read(piece)
    if not start.startswith((b"{", b"[")) and _is_mcp_host_log(piece):
        return [ReportRow(None, None, "skipped", "mcp_trace", MCP_TRACE)]
    if start.strip(b"[] \t\r\n") and b"{" not in start and piece.reader is None:
        return [ReportRow(None, None, "skipped", "not_a_trace", NOT_A_TRACE)]
    found = lines(piece.lines()) if piece.is_lines else documents(as_utf8(piece.read()))
    if piece.reader is not None:
        return _read_documents(piece, piece.reader, found)
    first = list(islice(found, SNIFFED_DOCUMENTS))
    reader = _choose(first)
    if reader is None:
        return [_explain(first)] if first else []
    return _read_documents(piece, reader, chain(first, found))


def _is_mcp_host_log(piece: Piece) -> bool:
    return _MCP_HOST_LINE.search(piece.start_of_file(limits.MB).decode("utf-8-sig", "replace")) is not None


def _read_documents(piece: Piece, chosen: int, found: Iterable[Document]) -> Iterator[Item]:
    reader = READERS[chosen](Path(piece.path))
    reader.copied = piece.copied
    problems: list[ReportRow] = []
    cut_off = None
    for kind, number, document in found:
        place = f"{kind} {number} after byte {piece.start}" if piece.start else f"{kind} {number}"
        reader.place = None if kind == "file" else place
        try:
            yield from reader.read_bytes(document)
            cut_off = None
        except Exception as error:
            if len(problems) < PLACES_LISTED:
                problems.append(problem(None, reader.place, error))
                cut_off = problems[-1] if document.count(b"{") > document.count(b"}") else None
            elif len(problems) == PLACES_LISTED:
                problems.append(problem(None, f"{place} and later", error))
                cut_off = None
            else:
                problems[-1].count += 1
    if cut_off and cut_off.code == "invalid_json" and piece.ends_file():
        cut_off.code, cut_off.message = "cut_off", "It is cut off: the file ends in the middle of it."
    yield from problems
    yield from reader.finish()


def _file_reader(start: bytes, path: Path) -> type[FileReader] | None:
    return next((reader for reader in FILE_READERS if reader.matches(start, path)), None)


def _choose(candidates: Iterable[Document]) -> int | None:
    for _, _, data in candidates:
        for index, reader in enumerate(READERS):
            if reader.matches_start(data[:START_BYTES]):
                return index
        with suppress(ValueError, RecursionError):
            document = decode(data)
            for index, reader in enumerate(READERS):
                if reader.matches(document):
                    return index
    return None


def _explain(first: list[Document]) -> ReportRow:
    """Why no reader took the file."""
    data = first[0][2].lstrip()
    try:
        document = decode(data)
    except (ValueError, RecursionError) as error:
        if data[:1] in (b"{", b"["):
            return problem(None, None, error)
        document = None
    message = NOT_A_TRACE
    is_frame = type(document) is dict and {"direction", "raw"} <= document.keys()
    if is_frame or dig(document, "jsonrpc") or dig(document, "message", "jsonrpc"):
        return ReportRow(None, None, "skipped", "mcp_trace", MCP_TRACE)
    if type(document) is dict and document:
        message += f" Its JSON has the fields {', '.join(masked_start(key, 40) for key in islice(document, 8))}."
    return ReportRow(None, None, "skipped", "not_a_trace", message)


def problem(source: str | None, place: str | None, error: Exception) -> ReportRow:
    if isinstance(error, RecursionError):
        code, message = "too_deep", "Its JSON is nested too deeply; the limit is some hundreds of levels."
    elif type(error).__name__ == "JSONDecodeError":
        code, message = "invalid_json", f"It is not valid JSON, and may be cut off: {error}."
    elif isinstance(error, OrkasError):
        code, message = "refused", str(error)
    else:
        code, message = "unreadable", f"It could not be read ({type(error).__name__}: {masked_start(str(error), 200)})."
    return ReportRow(source, place, "skipped", code, message)
