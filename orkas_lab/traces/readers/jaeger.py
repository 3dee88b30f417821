"""Jaeger's JSON: the query API's reply, the UI's download, or one trace."""

from collections.abc import Iterable
from typing import Any

from orkas_lab.traces.fields import Json, count_of, dig, objects_of, text_of, time_of, word_of
from orkas_lab.traces.readers.base import Reader
from orkas_lab.traces.span import Span, hex_id, required_id


class Jaeger(Reader):
    @staticmethod
    def matches(document: Any) -> bool:
        return any(
            "operationName" in span for trace in _traces(document) for span in objects_of(trace.get("spans"))[:1]
        )

    def read(self, document: Any) -> Iterable[Span]:
        return (_span(span, trace) for trace in _traces(document) for span in trace["spans"] or ())


def _traces(document: Any) -> list[Json]:
    return objects_of(dig(document, "data") or [document])


def _span(span: Json, trace: Json) -> Span:
    trace_id, tags = required_id(span.get("traceID") or trace.get("traceID"), 32), _tags(span.get("tags"))
    references = [
        link for link in objects_of(span.get("references")) if hex_id(link.get("traceID"), 32) in (trace_id, None)
    ]
    references.sort(key=lambda link: link.get("refType") != "CHILD_OF")
    started, duration = time_of(span.get("startTime")), count_of(span.get("duration"))
    failed = word_of(tags.get("error")) == "true" or word_of(tags.get("otel.status_code")) == "error"
    logs = [_tags(log.get("fields")) for log in objects_of(span.get("logs"))]
    return Span(
        trace_id,
        required_id(span.get("spanID"), 16),
        hex_id(references[0].get("spanID") if references else span.get("parentSpanID"), 16),
        str(span.get("operationName") or ""),
        started,
        None if started is None or duration is None else started + duration,
        tags,
        (text_of(tags.get("otel.status_description")) or "") if failed else None,
        [(str(log.get("event")), log) for log in logs],
        text_of(dig(span.get("process") or dig(trace, "processes", str(span.get("processID"))), "serviceName")),
        "jaeger",
    )


def _tags(tags: Any) -> Json:
    return {str(tag.get("key")): tag.get("value") for tag in objects_of(tags)}
