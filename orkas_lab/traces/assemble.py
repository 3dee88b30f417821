"""One trace's spans as a run."""

from contextlib import suppress

from orkas_lab.traces.conventions import Facts
from orkas_lab.traces.fields import json_text, object_of, parsed, text_of
from orkas_lab.traces.messages import read_messages, result_text
from orkas_lab.traces.model_spans import ModelSpans
from orkas_lab.traces.recording import Recording, fail
from orkas_lab.traces.span import Span
from orkas_lab.traces.span_tree import Node, build_tree
from orkas_lab.traces.tables import SpanRow


def assemble(spans: list[Span]) -> Recording:
    """`spans` share a trace id, and may come in any order and more than once."""
    run_id = spans[0].trace_id
    recording = Recording(run_id, spans[0].format)
    nodes = build_tree(spans, recording)
    models = ModelSpans(recording)
    for node in nodes:
        span, facts = node.span, node.facts
        kind = facts.kind
        row = SpanRow(run_id, span.span_id, node.parent_id, kind, span.name, span.started, span.ended, "ok")
        row.agent, recording.place = node.agent, f"span {span.span_id}"
        if facts.rest:
            row.attributes = json_text(facts.rest)
        if span.error is not None:
            message = span.error or object_of(facts.rest).get("exception.message") or facts.output
            fail(row, text_of(message), text_of(facts.error_kind))
        elif span.ended is None and span.started is not None:
            row.status = "unfinished"
            recording.note("noted", "unfinished_span", "A span has no end. It adds no time.")
        try:
            if kind == "model":
                recording.spans.append(row)
                models.add(row, facts)
            elif kind == "tool":
                _fill_tool(row, facts)
                recording.ran(row, len(recording.calls))
            else:
                recording.spans.append(row)
                if facts.unknown_operation:
                    recording.note_unknown("operation", facts.unknown_operation)
                row.step = len(recording.calls) or None
                row.arguments, row.result = text_of(facts.input), text_of(facts.output)
        except RecursionError:
            recording.note("skipped", "too_deep", "A span's content is nested too deeply, and is left out.")
    with suppress(RecursionError):
        _describe(recording, nodes)
    recording.finish()
    _leave_out_unrecorded(recording)
    return recording


def _fill_tool(row: SpanRow, facts: Facts) -> None:
    row.name = text_of(facts.tool) or row.name.removeprefix("execute_tool ")
    row.call_id, row.arguments = text_of(facts.call_id), text_of(facts.input)
    if (output := facts.output) is not None:
        is_plain = type(output) is str and output[:1] not in ('"', "[")
        row.result = output if is_plain else result_text(parsed(output))


def _describe(recording: Recording, nodes: list[Node]) -> None:
    run = recording.run
    roots = [node for node in nodes if node.span.parent_id is None] or [
        node for node in nodes if node.parent_id is None
    ]
    root = max(roots, key=lambda node: (node.span.ended or 0) - (node.span.started or 0))
    run.name, run.source, run.agent = root.span.name, root.span.source, root.agent
    if root.span.error is not None:
        run.error = text_of(root.span.error or object_of(root.facts.rest).get("exception.message")) or "error"
    if root.span.service:
        recording.metadata["service"] = root.span.service
    recording.metadata |= object_of(parsed(object_of(root.facts.rest).get("metadata")))
    for node in nodes:
        if node.span.metadata:
            recording.metadata |= node.span.metadata
        if node.facts.session and not run.session_id:
            run.session_id = text_of(node.facts.session)
    recording.judge(recording.metadata)
    run.task_id = text_of(recording.metadata.get("task_id"))
    if not any(message.role == "user" for message in recording.messages):
        asked = read_messages(root.facts.prompt or root.facts.input)
        run.task = next((message.content for message in asked if message.role == "user"), None)
    if not any(message.is_reply for message in recording.messages):
        run.output = text_of(parsed(root.facts.output))
    if root.span.ended is not None and not run.error:
        run.outcome = "finished"


def _leave_out_unrecorded(recording: Recording) -> None:
    """A trace with no span of some kind may come from a program that records none."""
    run = recording.run
    if not run.model_calls:
        run.model_calls = None
    if not run.tool_calls and any(recording.calls):
        run.tool_calls = run.errored_tool_calls = None
