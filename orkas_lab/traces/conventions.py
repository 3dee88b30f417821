"""What span attributes mean. No container is known here, and no convention is known anywhere else.

Covered: OpenTelemetry GenAI (old and new), OpenInference, OpenLLMetry, Vercel AI, Google ADK, Pydantic AI, Langfuse
and MLflow. One span may mix them.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from operator import itemgetter
from typing import Any

import msgspec

from orkas_lab.traces.fields import Json, objects_of, parsed, word_of
from orkas_lab.traces.tables import Kind

_CACHED = "gen_ai.usage.cache_{0}.input_tokens gen_ai.usage.cache_{0}_input_tokens gen_ai.usage.cache_{0}_tokens"
_KEYS = {
    "prompt": "gen_ai.input.messages ai.prompt.messages llm.input_messages gen_ai.prompt",
    "reply": "gen_ai.output.messages llm.output_messages gen_ai.completion",
    "input": """gen_ai.tool.call.arguments gen_ai.tool.args ai.toolCall.args ai.toolCall.input tool_arguments
        input.value langfuse.observation.input mlflow.spanInputs traceloop.entity.input ai.prompt
        gcp.vertex.agent.tool_call_args gcp.vertex.agent.llm_request mlflow.chat.messages""",
    "output": """gen_ai.tool.call.result ai.toolCall.result ai.toolCall.output tool_response gen_ai.output
        output.value langfuse.observation.output mlflow.spanOutputs traceloop.entity.output ai.response.text
        ai.response.object ai.result.text gcp.vertex.agent.tool_response gcp.vertex.agent.llm_response""",
    "calls": "ai.response.toolCalls ai.result.toolCalls",
    "instructions": "gen_ai.system_instructions",
    "tools": "gen_ai.tool.definitions ai.prompt.tools llm.tools llm.request.functions mlflow.chat.tools",
    "model": """gen_ai.response.model llm.model_name ai.response.model gen_ai.request.model ai.model.id
        langfuse.observation.model.name mlflow.llm.model""",
    "provider": "gen_ai.provider.name gen_ai.system llm.provider llm.system ai.model.provider mlflow.llm.provider",
    "input_tokens": """gen_ai.usage.input_tokens gen_ai.usage.prompt_tokens llm.token_count.prompt
        ai.usage.inputTokens ai.usage.promptTokens""",
    "output_tokens": """gen_ai.usage.output_tokens gen_ai.usage.completion_tokens llm.token_count.completion
        ai.usage.outputTokens ai.usage.completionTokens""",
    "cache_read_tokens": _CACHED.format("read")
    + """ llm.token_count.prompt_details.cache_read ai.usage.cachedInputTokens gen_ai.usage.input_tokens.cached
        ai.usage.inputTokenDetails.cacheReadTokens gen_ai.usage.details.cache_read_tokens""",
    "cache_write_tokens": f"{_CACHED.format('creation')} {_CACHED.format('write')}"
    + """ llm.token_count.prompt_details.cache_write ai.usage.inputTokenDetails.cacheWriteTokens
        gen_ai.usage.details.cache_write_tokens""",
    "reasoning_tokens": """gen_ai.usage.reasoning.output_tokens gen_ai.usage.reasoning_tokens
        llm.token_count.completion_details.reasoning llm.usage.reasoning_tokens ai.usage.reasoningTokens""",
    "usage": "langfuse.observation.usage_details mlflow.chat.tokenUsage",
    "cost": "gen_ai.usage.cost llm.cost.total operation.cost langfuse.observation.cost_details mlflow.llm.cost",
    "stop_reason": "gen_ai.response.finish_reasons ai.response.finishReason llm.finish_reason",
    "first_token": "gen_ai.response.time_to_first_chunk",
    "tool": "gen_ai.tool.name tool.name ai.toolCall.name traceloop.entity.name",
    "call_id": "gen_ai.tool.call.id ai.toolCall.id tool_call.id tool.id",
    "agent": "gen_ai.agent.name agent.name",
    "session": "gen_ai.conversation.id session.id langfuse.session.id gcp.vertex.agent.session_id",
    "error_kind": "error.type",
    "wait": "orkas.wait",
}
KEYS = {fact: keys.split() for fact, keys in _KEYS.items()}
"""The attributes that give each fact. The first that a span has wins."""

_KIND_VALUES: dict[str, dict[Kind, str]] = {
    "gen_ai.operation.name": {
        "model": "chat text_completion generate_content call_llm",
        "tool": "execute_tool",
        "agent": "invoke_agent",
    },
    "openinference.span.kind": {"model": "llm", "tool": "tool", "agent": "agent"},
    "llm.request.type": {"model": "chat completion"},
    "traceloop.span.kind": {"tool": "tool", "agent": "agent"},
    "ai.operationId": {"model": "dogenerate dostream", "tool": "toolcall"},
    "langfuse.observation.type": {"model": "generation", "tool": "tool", "agent": "agent"},
    "mlflow.spanType": {"model": "chat_model llm", "tool": "tool", "agent": "agent"},
}
_OTHER_OPERATIONS = """embedding embeddings embed embedmany doembed rerank reranker dorerank retrieval retriever chain
    workflow invoke_workflow create_agent task span event guardrail evaluator prompt parser memory generatetext
    streamtext generateobject streamobject unknown none"""
"""What the conventions define that is no model call, tool call or agent."""
_KNOWN = frozenset(key for keys in KEYS.values() for key in keys).union(_KIND_VALUES)
_FLATTENED = re.compile(
    r"(llm\.(?:input_messages|output_messages|tools|request\.functions)|gen_ai\.(?:prompt|completion))\.([0-9]{1,9}\..{1,200})"
)
_WRAPPING_NAMES = {"message", "message_content", "tool_call", "tool"}


class Facts(msgspec.Struct, gc=False):
    """What a span's attributes say, as they wrote it. The fields between the third and the last follow `KEYS`."""

    kind: Kind
    likely_kind: Kind | None
    """What a span that names no kind looks like."""
    rest: Json | None
    prompt: Any
    reply: Any
    input: Any
    output: Any
    calls: Any
    instructions: Any
    tools: Any
    model: Any
    provider: Any
    input_tokens: Any
    output_tokens: Any
    cache_read_tokens: Any
    cache_write_tokens: Any
    reasoning_tokens: Any
    usage: Any
    cost: Any
    stop_reason: Any
    first_token: Any
    tool: Any
    call_id: Any
    agent: Any
    session: Any
    error_kind: Any
    wait: Any
    unknown_operation: str | None = None


class _Layout(msgspec.Struct):
    """Worked out once for each set of attribute names, since one program writes few such sets."""

    pick_facts: Callable[[tuple[Any, ...]], tuple[Any, ...]]
    """Every field of `Facts`, from its first three, the attributes' values (unflattened ones last) and a None."""
    kind_keys: tuple[str, ...]
    rest: list[str]
    flattened: list[tuple[str, list[str]]]
    likely_kind: Kind | None


def read_facts(name: str, attributes: Json, events: list[tuple[str, Json]] | None) -> Facts:
    if "events" in attributes and (listed := objects_of(parsed(attributes["events"]))):
        # Pydantic AI once kept its message events in an attribute.
        events = [*(events or ()), *((str(event.get("event.name")), event) for event in listed)]
    if events:
        attributes = {**_from_events(events), **attributes}
    layout = _layout(tuple(attributes))
    if layout.flattened:
        attributes = {**attributes, **_unflatten(attributes, layout.flattened)}
    kind: Kind = "other"
    for key in layout.kind_keys:
        kind = _kind(key, str(attributes[key]), kind)
    rest = {key: attributes[key] for key in layout.rest} if layout.rest else None
    facts = Facts(*layout.pick_facts((kind, layout.likely_kind, rest, *attributes.values(), None)))
    if kind == "other" and name == "call_llm":
        facts.kind = "model"
    elif kind == "tool" and facts.tool == "(merged tools)":
        facts.kind = "other"  # Google ADK sums up parallel calls in one more span.
    elif facts.wait in ("retry", "lock", "queue", "human"):
        facts.kind = facts.wait
    elif kind == "other" and layout.kind_keys:
        named = [str(attributes[key]) for key in layout.kind_keys]
        facts.unknown_operation = named[0] if all(map(_is_unknown, named)) else None
    return facts


@lru_cache(maxsize=512)
def _layout(names: tuple[str, ...]) -> _Layout:
    flattened = [(name, path) for name in names if (path := _path(name))]
    present = dict.fromkeys([*names, *(path[0] for _, path in flattened)])
    chosen = {fact: next((key for key in keys if key in present), None) for fact, keys in KEYS.items()}
    rest = [name for name in names if name not in _KNOWN and not _path(name)]
    is_model = chosen["model"] and chosen["output_tokens"] and not chosen["agent"]
    likely: Kind | None = "model" if is_model else "tool" if chosen["tool"] == "gen_ai.tool.name" else None
    kind_keys = tuple(key for key in _KIND_VALUES if key in present)
    places = {name: place for place, name in enumerate([*present, None], 3)}
    pick_facts = itemgetter(0, 1, 2, *(places[key] for key in chosen.values()))
    return _Layout(pick_facts, kind_keys, rest, flattened, None if kind_keys else likely)


@lru_cache(maxsize=8192)
def _path(name: str) -> list[str] | None:
    match = _FLATTENED.fullmatch(name)
    if match is None:
        return None
    *inner, last = match[2].split(".")
    return [match[1], *(part for part in inner if part not in _WRAPPING_NAMES), last]


@lru_cache(maxsize=256)
def _kind(key: str, value: str, so_far: Kind) -> Kind:
    """What one more attribute makes of a span's kind. Where attributes disagree, the most specific kind wins."""
    word = _operation(value)
    order: tuple[Kind, ...] = ("tool", "model", "agent")
    for kind in order:
        if kind == so_far or word in _KIND_VALUES[key].get(kind, "").split():
            return kind
    return "other"


@lru_cache(maxsize=256)
def _is_unknown(value: str) -> bool:
    return _operation(value) not in _OTHER_OPERATIONS.split()


def _operation(value: str) -> str:
    """It may be encoded as JSON, or written with its enum's class."""
    return word_of(value.strip('"')).rpartition(".")[2]


def _unflatten(attributes: Json, flattened: list[tuple[str, list[str]]]) -> Json:
    """From "llm.input_messages.0.message.role" and its like to lists of objects."""
    tree: Json = {}
    for name, path in flattened:
        node = tree
        for part in path[:-1]:
            if type(node.get(part)) is not dict:
                node[part] = {}
            node = node[part]
        node[path[-1]] = attributes[name]
    return {name: _with_lists(node) for name, node in tree.items()}


def _with_lists(node: Json) -> Any:
    for key, value in node.items():
        if type(value) is dict and value:
            node[key] = _with_lists(value)
    if all(map(str.isdecimal, node)):
        return [node[key] for key in sorted(node, key=int)]
    return node.get("json_schema", node)


def _from_events(events: list[tuple[str, Json]]) -> Json:
    """Older GenAI conventions put each message in an event."""
    found: Json = {}
    prompt, reply = [], []
    for name, attributes in events:
        if name == "gen_ai.choice":
            message = parsed(attributes.get("message", attributes.get("content")))
            reply.append({"role": "assistant", **(message if type(message) is dict else {"content": message})})
            found["gen_ai.tool.call.result"] = attributes.get("message")
        elif name.startswith("gen_ai.") and name.endswith(".message"):
            content = attributes.get("content")
            is_blocks = type(content) is str and content.startswith('[{"')
            prompt.append(
                {**attributes, "role": name.split(".")[1], "content": parsed(content) if is_blocks else content}
            )
            found["gen_ai.tool.call.arguments"] = content
        elif name.startswith("gen_ai."):
            found |= attributes
        elif name == "exception":
            found |= {
                "exception.message": attributes.get("exception.message"),
                "error.type": attributes.get("exception.type"),
            }
    listed = {"gen_ai.input.messages": prompt, "gen_ai.output.messages": reply}
    return {key: value for key, value in (listed | found).items() if value}
