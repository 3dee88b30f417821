"""A request that a person is about to send: a fresh one for what a server offers, or a recorded one again."""

from dataclasses import dataclass
from typing import Any

from orkas_lab.analysis.mcp.frames import Json, Row
from orkas_lab.analysis.mcp.schemas import schema_checker
from orkas_lab.api.mcp_trace import McpTrace
from orkas_lab.errors import InputError
from orkas_lab.journal.masking import holds_mask
from orkas_lab.traces.fields import dig

_WITH_ARGUMENTS = {"tools/call": "tools", "prompts/get": "prompts"}
_PART_OF_CONNECTING = ("initialize", "subscriptions/listen")


@dataclass
class Draft:
    method: str
    name: str | None
    """The tool or prompt. With one, `values` are its arguments; without, they are the request's params."""
    values: Any
    offer: Json
    """The tool or prompt as its server listed it."""
    server: str | None

    @property
    def schema(self) -> Json:
        if type(schema := self.offer.get("inputSchema")) is dict:
            return schema
        if self.method != "prompts/get" or type(arguments := self.offer.get("arguments")) is not list:
            return {}
        named = {one["name"]: one for one in arguments if type(dig(one, "name")) is str}
        properties = {
            name: {"type": "string", "description": one.get("description") or ""} for name, one in named.items()
        }
        return {"properties": properties, "required": [name for name, one in named.items() if one.get("required")]}

    @property
    def may_write(self) -> bool:
        return self.method == "tools/call" and dig(self.offer, "annotations", "readOnlyHint") is not True

    def problem(self) -> str | None:
        return schema_checker(self.schema).problem(self.values)

    def params(self) -> Json:
        if type(self.values) is not dict:
            raise InputError(f"The {'arguments' if self.name else 'params'} must be a JSON object.")
        if holds_mask(self.values):
            raise InputError("A value was masked in the recording, and a mask is never sent. Put in the real value.")
        return self.values if self.name is None else {"name": self.name, "arguments": self.values}


def can_resend(trace: McpTrace, row: Row) -> bool:
    is_whole = trace.wire.frames[row.frame].gist is None and trace.wire.sessions[row.session].is_mcp
    return row.kind == "request" and row.sender == "client" and is_whole and row.method not in _PART_OF_CONNECTING


def fresh(trace: McpTrace, server: str | None, method: str, name: str) -> Draft:
    if method not in _WITH_ARGUMENTS:
        return Draft(method, None, {"uri": name}, {}, server)
    listed = dig(trace.servers().get(server or "server"), _WITH_ARGUMENTS[method]) or []
    return Draft(method, name, {}, next((one for one in listed if dig(one, "name") == name), {}), server)


def tool_call(trace: McpTrace, tool: str, arguments: Any) -> Draft:
    """For the one server in the trace that lists the tool, or the only server there is."""
    servers = trace.servers()
    listing = [name for name, said in servers.items() if any(dig(one, "name") == tool for one in said["tools"] or ())]
    likely = listing or list(servers)
    return Draft("tools/call", tool, arguments, {}, likely[0] if len(likely) == 1 else None)


def recorded(trace: McpTrace, row: Row) -> Draft:
    if not can_resend(trace, row):
        raise InputError(
            f"Frame {row.frame} cannot be sent again. Choose a client's MCP request that was recorded whole, "
            "other than the handshake."
        )
    message, server = trace.display.message(row.frame, row.member), trace.records.server(row)
    method, params = message["method"], dig(message, "params")
    params = params if type(params) is dict else {}
    if method in _WITH_ARGUMENTS and type(params.get("name")) is str:
        draft = fresh(trace, server, method, params["name"])
        draft.values = params.get("arguments", {})
        return draft
    return Draft(method, None, {key: value for key, value in params.items() if key != "_meta"}, {}, server)
