"""OTLP protobuf: one message, or the length-prefixed messages of the collector's file exporter."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from orkas_lab.traces import limits
from orkas_lab.traces.fields import Json, plausible_time, text_of
from orkas_lab.traces.pieces import Piece
from orkas_lab.traces.readers.base import FileReader, Item
from orkas_lab.traces.span import Span
from orkas_lab.traces.tables import ReportRow

_RESOURCE_SPANS = 0x0A
_STATUS_ERROR = 2
_PREFIX_BYTES = 4


class OtlpProtobuf(FileReader):
    @staticmethod
    def matches(start: bytes, path: Path) -> bool:
        # A span begins with its trace id: field 1, of 16 bytes. Text never holds the second of those bytes.
        return b"\x0a\x10" in start and _RESOURCE_SPANS in (*start[:1], *start[_PREFIX_BYTES:][:1])

    @staticmethod
    def read(piece: Piece) -> Iterable[Item]:
        for _, first, last in _records(piece):
            if last > piece.stop:
                yield ReportRow(None, f"byte {first}", "skipped", "cut_off", "The last protobuf message is cut off.")
                return
            yield from spans_in(replace(piece, start=first, stop=last).read())

    @staticmethod
    def cut(whole: Piece) -> list[Piece]:
        cuts = [0]
        for start, _, _ in _records(whole):
            if start - cuts[-1] >= limits.PIECE:
                cuts.append(start)
        return [replace(whole, start=start, stop=stop) for start, stop in pairwise([*cuts, whole.stop])]


def spans_in(message: bytes) -> Iterator[Span]:
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    for resource in TracesData.FromString(message).resource_spans:
        service = text_of(_attributes(resource.resource.attributes).get("service.name"))
        yield from (_span(span, service) for scope in resource.scope_spans for span in scope.spans)


def _records(piece: Piece) -> Iterator[tuple[int, int, int]]:
    """Where each record starts, and the range that parses as a message. A resource's spans do so on their own."""
    start = piece.start
    with piece.open() as file:
        while start < piece.stop:
            file.seek(start)
            head = file.read(11)
            if head[0] == _RESOURCE_SPANS:
                size = used = 0
                for used, byte in enumerate(head[1:], 1):
                    size |= (byte & 0x7F) << 7 * (used - 1)
                    if byte < 0x80:
                        break
                first, last = start, start + 1 + used + size
            else:
                first = start + _PREFIX_BYTES
                last = first + int.from_bytes(head[:_PREFIX_BYTES])
            yield start, first, last
            start = last


def _span(span: Any, service: str | None) -> Span:
    return Span(
        span.trace_id.hex(),
        span.span_id.hex(),
        span.parent_span_id.hex() if any(span.parent_span_id) else None,
        span.name,
        plausible_time(span.start_time_unix_nano // 1000),
        plausible_time(span.end_time_unix_nano // 1000),
        _attributes(span.attributes),
        span.status.message if span.status.code == _STATUS_ERROR else None,
        [(event.name, _attributes(event.attributes)) for event in span.events],
        service,
        "otlp-protobuf",
    )


def _attributes(pairs: Iterable[Any]) -> Json:
    return {pair.key: (value := pair.value).string_value or _plain(value) for pair in pairs}


def _plain(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_plain(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return _attributes(value.kvlist_value.values)
    return kind and getattr(value, kind)
