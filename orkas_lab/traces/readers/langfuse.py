"""Langfuse: the UI's downloads and exports (camelCase), and the API's and SDK's traces and observations."""

from collections.abc import Iterable
from typing import Any

from orkas_lab.traces.fields import (
    SECOND,
    Json,
    dig,
    first,
    number_of,
    object_of,
    objects_of,
    parsed,
    text_of,
    time_of,
    word_of,
)
from orkas_lab.traces.readers.base import Reader
from orkas_lab.traces.span import Span


class Langfuse(Reader):
    @staticmethod
    def matches(document: Any) -> bool:
        return any(_is_observation(record) or _is_trace(record) for record in _records(document)[:1])

    def read(self, document: Any) -> Iterable[Span]:
        for record in _records(document):
            if _is_observation(record):
                span = _span(record, {})
                span.metadata = {key: record[key] for key in ("trace_name", "user_id") if record.get(key)}
                yield span
                continue
            trace = object_of(record.get("trace")) or record
            # The UI lists each observation twice, and only the outer list has the inputs and outputs.
            listed = [*objects_of(trace.get("observations")), *objects_of(record.get("observations"))]
            observations = {item.get("id"): item for item in listed}.values() or [_as_observation(trace)]
            spans = [_span(observation, trace) for observation in observations]
            spans[0].metadata = _metadata(trace)
            yield from spans


def _records(document: Any) -> list[Json]:
    return objects_of(
        dig(document, "data") or dig(document, "traces") or (document if type(document) is list else [document])
    )


def _is_observation(record: Json) -> bool:
    return {"id", "type"} <= record.keys() and any(
        keys <= record.keys() for keys in ({"traceId", "startTime"}, {"trace_id", "start_time"})
    )


def _is_trace(record: Json) -> bool:
    trace = object_of(record.get("trace")) or record
    is_listed = "tags" in trace and not trace.keys().isdisjoint(("projectId", "project_id"))
    return {"id", "timestamp"} <= trace.keys() and ("observations" in record or "observations" in trace or is_listed)


def _as_observation(trace: Json) -> Json:
    """Listings and session downloads hold traces without their observations."""
    started, seconds = time_of(trace["timestamp"]), number_of(trace.get("latency"))
    ended = started and started + round(max(seconds or 0, 0) * SECOND)
    return {**trace, "id": f"trace-{trace['id']}", "type": "SPAN", "startTime": started, "endTime": ended}


def _span(item: Json, trace: Json) -> Span:
    started, ended = time_of(first(item, "startTime", "start_time")), time_of(first(item, "endTime", "end_time"))
    first_token = time_of(first(item, "completionStartTime", "completion_start_time"))
    metadata = object_of(parsed(item.get("metadata")))
    original = object_of(parsed(metadata.get("attributes")))
    parent_id = text_of(first(item, "parentObservationId", "parent_observation_id")) or None
    kind, failed = word_of(item.get("type")), word_of(item.get("level")) == "error"
    is_root = parent_id is None and kind in ("span", "agent", "chain")
    whole = trace if is_root else {}
    attributes = {
        "langfuse.observation.type": item.get("type"),
        "langfuse.observation.input": item.get("input") or whole.get("input"),
        "langfuse.observation.output": item.get("output") or whole.get("output"),
        "langfuse.observation.model.name": first(item, "model", "providedModelName", "provided_model_name"),
        "langfuse.observation.usage_details": _usage(item),
        "langfuse.observation.cost_details": first(item, "costDetails", "cost_details")
        or first(item, "calculatedTotalCost", "calculated_total_cost")
        or None,
        "gen_ai.response.time_to_first_chunk": (first_token - started) / SECOND if first_token and started else None,
        "gen_ai.tool.definitions": metadata.get("tools"),
        "session.id": first(trace or item, "sessionId", "session_id"),
        **{key: original.get(key) for key in ("gen_ai.tool.name", "gen_ai.tool.call.id", "gen_ai.agent.name")},
    }
    return Span(
        str(first(item, "traceId", "trace_id") or trace["id"]),
        str(item["id"]),
        parent_id,
        str(item.get("name") or item.get("type")),
        started,
        started if kind == "event" else ended,
        {key: value for key, value in attributes.items() if value is not None},
        (text_of(first(item, "statusMessage", "status_message")) or "") if failed else None,
        format="langfuse",
    )


def _usage(item: Json) -> Json | None:
    """Where nothing was reported, the older fields hold zeros."""
    if details := object_of(parsed(first(item, "usageDetails", "usage_details"))):
        return details
    usage = object_of(item.get("usage"))
    counts = {
        "input": usage.get("input") or first(item, "inputUsage", "promptTokens", "prompt_tokens"),
        "output": usage.get("output") or first(item, "outputUsage", "completionTokens", "completion_tokens"),
    }
    return counts if any(counts.values()) and usage.get("unit") in (None, "TOKENS") else None


def _metadata(trace: Json) -> Json:
    own = {"trace_name": trace.get("name"), "user_id": first(trace, "userId", "user_id")}
    own |= {key: trace.get(key) for key in ("tags", "release", "version", "environment")}
    for score in objects_of(trace.get("scores")):
        own[str(score.get("name"))] = first(score, "stringValue", "string_value", "value")
    metadata = {**object_of(parsed(trace.get("metadata"))), **own}
    return {key: value for key, value in metadata.items() if value not in (None, [])}
