"""Scratch files in which spans wait for the rest of their trace."""

import json
from collections import defaultdict
from collections.abc import Iterable

import msgspec

from orkas_lab.traces.fields import json_text
from orkas_lab.traces.sealed import Scratch
from orkas_lab.traces.span import Span

Stretch = tuple[int, int, int]
"""Some spans of one trace: a scratch file's number, an offset and a size."""

_encode_spans = msgspec.msgpack.Encoder().encode
_decode_spans = msgspec.msgpack.Decoder(list[list[Span]]).decode


def put(handfuls: Iterable[dict[str, list[Span]]], scratch: Scratch, number: int) -> dict[str, Stretch]:
    """Spans are packed a few at a time, while they are in the processor's cache. A trace still takes one stretch."""
    traces = defaultdict(list)
    for handful in handfuls:
        for trace_id, spans in handful.items():
            traces[trace_id].append(msgspec.Raw(_packed(spans)))
    stretches, offset = {}, 0
    with scratch.write(f"{number}.spans") as file:
        for trace_id, packed in traces.items():
            size = file.write(_encode_spans(packed))
            stretches[trace_id] = number, offset, size
            offset += size
    return stretches


def gather(traces: list[list[Stretch]], scratch: Scratch) -> list[list[bytes]]:
    """Each trace's spans, still packed."""
    by_file = defaultdict(list)
    for index, stretches in enumerate(traces):
        for number, offset, size in stretches:
            by_file[number].append((offset, size, index))
    gathered: list[list[bytes]] = [[] for _ in traces]
    for number, wanted in sorted(by_file.items()):
        with scratch.read(f"{number}.spans") as file:
            for offset, size, index in wanted:
                file.seek(offset)
                gathered[index].append(file.read(size))
    return gathered


def unpacked(trace: list[bytes]) -> list[Span]:
    return [span for data in trace for spans in _decode_spans(data) for span in spans]


def _packed(spans: list[Span]) -> bytes:
    try:
        return _encode_spans(spans)
    except OverflowError:
        # JSON has room for integers that MessagePack has not, so they travel as text.
        for span in spans:
            loose = json.loads(json_text([span.attributes, span.events, span.metadata]), parse_int=_int_or_text)
            span.attributes, span.events, span.metadata = loose
        return _encode_spans(spans)


def _int_or_text(digits: str) -> int | str:
    return int(digits) if len(digits) < 19 else digits
