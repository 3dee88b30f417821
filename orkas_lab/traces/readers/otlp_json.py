"""OTLP JSON, as collectors, Tempo and Jaeger's version 3 API write it. It is the bulk format, so it is typed."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from orkas_lab.traces.fields import Json, decode, dig, object_of, objects_of, plausible_time, text_of, time_of, word_of
from orkas_lab.traces.readers.base import Item, Reader
from orkas_lab.traces.span import Span, hex_id
from orkas_lab.traces.tables import ReportRow

_NOTHING = msgspec.Raw(b"[]")
_NO_PARENT = "0" * 16
_FAILED = ("2", "status_code_error", "error")
_START = re.compile(rb'\s*\{\s*"(?:resourceSpans|resource_spans)"')
_SNAKE_CASE = re.compile(r"_([a-z])")


class _Status(msgspec.Struct, gc=False):
    code: int | str | None = None
    message: str | None = None


class _Span(msgspec.Struct, rename="camel", gc=False):
    trace_id: str = ""
    span_id: str = ""
    parent_span_id: str | None = None
    name: str | None = None
    start_time_unix_nano: Any = None
    end_time_unix_nano: Any = None
    attributes: msgspec.Raw = _NOTHING
    events: list[Json] | None = None
    status: _Status | None = None


class _Scope(msgspec.Struct, gc=False):
    spans: list[_Span] | None = None


class _Attributed(msgspec.Struct, gc=False):
    attributes: msgspec.Raw = _NOTHING


class _Resource(msgspec.Struct, rename="camel", gc=False):
    resource: _Attributed | None = None
    scope_spans: list[_Scope] | None = None
    instrumentation_library_spans: list[_Scope] | None = None


class _Export(_Resource, rename="camel", gc=False):
    resource_spans: list[_Resource] | None = None
    batches: list[_Resource] | None = None
    data: "_Export | None" = None
    trace: "_Export | None" = None
    result: "_Export | None" = None

    def resources(self) -> list[_Resource]:
        inner = self.data or self.trace or self.result
        return self.resource_spans or self.batches or (inner.resources() if inner else [self])


class _Value(msgspec.Struct, rename="camel", gc=False, forbid_unknown_fields=True):
    string_value: str | None = None
    int_value: int | None = None
    double_value: float | None = None
    bool_value: bool | None = None
    array_value: Any = None


class _Attribute(msgspec.Struct, gc=False):
    key: str
    value: _Value


_decode_export = msgspec.json.Decoder(_Export).decode
_decode_attributes = msgspec.json.Decoder(list[_Attribute], strict=False).decode


class OtlpJson(Reader):
    _resource = b""
    _service: str | None = None

    @staticmethod
    def matches_start(start: bytes) -> bool:
        return _START.match(start) is not None

    @staticmethod
    def matches(document: Any) -> bool:
        lists = ("resourceSpans", "resource_spans", "scopeSpans", "scope_spans", "instrumentationLibrarySpans")
        places = [document, *(dig(document, key) for key in ("data", "trace", "result"))]
        places += objects_of(dig(document, "batches"))[:1]
        return any(type(dig(place, key)) is list for place in places for key in lists)

    def read_bytes(self, data: bytes) -> Iterable[Item]:
        try:
            found = self._spans(_decode_export(data))
        except ValueError:
            found = []
        return found or self.read(decode(data))

    def read(self, document: Any) -> Iterable[Item]:
        if not self.matches(document) and document != {}:
            raise ValueError("it holds no OTLP spans")
        return self._spans(_decode_export(msgspec.json.encode(_camel_case(document))))

    def _spans(self, export: _Export) -> list[Item]:
        found: list[Item] = []
        for resource in export.resources():
            if (packed := bytes(resource.resource.attributes) if resource.resource else b"[]") != self._resource:
                self._resource, self._service = packed, text_of(unpack(packed).get("service.name"))
            for scope in resource.scope_spans or resource.instrumentation_library_spans or ():
                found += [_span(span, self._service) for span in scope.spans or ()]
        return found


def _span(span: _Span, service: str | None) -> Item:
    trace_id, span_id, parent_id, status = span.trace_id, span.span_id, span.parent_span_id, span.status
    trace = trace_id.lower() if len(trace_id) == 32 else hex_id(trace_id, 32)
    own = span_id.lower() if len(span_id) == 16 else hex_id(span_id, 16)
    if trace is None or own is None:
        return ReportRow(None, None, "skipped", "no_id", f"The span {span.name!r} has no trace id or no span id.")
    return Span(
        trace,
        own,
        parent_id.lower() if parent_id and len(parent_id) == 16 and parent_id != _NO_PARENT else hex_id(parent_id, 16),
        span.name or "",
        _micros(span.start_time_unix_nano),
        _micros(span.end_time_unix_nano),
        {},
        status.message or "" if status and status.code and word_of(status.code) in _FAILED else None,
        span.events and [(str(event.get("name")), read_attributes(event.get("attributes"))) for event in span.events],  # type: ignore[arg-type]
        service,
        packed=bytes(span.attributes),
    )


def _micros(nanoseconds: Any) -> int | None:
    try:
        return plausible_time(int(nanoseconds) // 1000)
    except (TypeError, ValueError):
        return time_of(nanoseconds)


def unpack(packed: bytes) -> Json:
    """A list of OTLP attributes, from its JSON."""
    try:
        return {
            pair.key: value.string_value or value.int_value or _rarer(value)
            for pair in _decode_attributes(packed)
            for value in (pair.value,)
        }
    except ValueError:
        return read_attributes(decode(packed))


def _rarer(value: _Value) -> Any:
    if value.array_value is not None:
        return _plain({"arrayValue": value.array_value})
    return next((field for field in msgspec.structs.astuple(value) if field is not None), None)


def read_attributes(pairs: Any) -> Json:
    if type(pairs) is dict:
        return pairs
    return {str(pair.get("key")): _plain(pair.get("value")) for pair in objects_of(pairs)}


def _plain(value: Any) -> Any:
    if type(value) is not dict:
        return value
    for kind, inner in value.items():
        if kind == "arrayValue":
            return [_plain(item) for item in objects_of(dig(inner, "values"))]
        if kind == "kvlistValue":
            return read_attributes(dig(inner, "values"))
        if kind == "intValue" and type(inner) is str and inner.removeprefix("-").isdecimal():
            return int(inner[:20])
        if inner is not None:
            return inner
    return None


def _camel_case(value: Any) -> Any:
    """Protobuf's JSON may keep the field names of the schema."""
    if type(value) is list:
        return [_camel_case(item) for item in value]
    if type(value) is not dict:
        return value
    return {
        _SNAKE_CASE.sub(lambda match: match[1].upper(), key): (
            item if key == "attributes" and object_of(item) else _camel_case(item)
        )
        for key, item in value.items()
    }
