"""Sends what a person has typed, once and unrepaired. `about` says which draft a form in the view stands for."""

import asyncio
import time
from concurrent.futures import Future
from typing import Any

from orkas_lab import background
from orkas_lab.analysis.mcp.frames import Json
from orkas_lab.api.mcp_trace import McpTrace
from orkas_lab.connectors.mcp.connector import McpConnector
from orkas_lab.errors import InputError
from orkas_lab.kernel.setup import Setup
from orkas_lab.widgets.inspecting import drafts
from orkas_lab.widgets.inspecting.detail import Tree
from orkas_lab.widgets.inspecting.forms import Form, as_text, read_json

NO_CONNECTOR = "To send this, open the recording with its server: ol.McpInspector(trace, connector=ol.mcp(...))."

Typed = dict[str, str] | str
"""The text of each field, or all of the values as JSON."""


class Sender:
    def __init__(self, trace: McpTrace, connector: Any) -> None:
        if connector is not None and not hasattr(connector, "arequest"):
            raise InputError(f"connector must be an ol.mcp(...), not a {type(connector).__name__}.")
        self._trace = trace
        self._connector = connector or (trace.connector if hasattr(trace.connector, "arequest") else None)

    def send(self, draft: drafts.Draft) -> Json:
        return background.wait(self._connector_for(draft).arequest(draft.method, draft.params()))  # type: ignore[no-any-return]

    def form(self, about: Json, typed: Typed | None) -> Json:
        draft, obstacle = self._draft(about, typed), None
        try:
            self._connector_for(draft)
        except InputError as error:
            obstacle = str(error)
        return {
            "fields": Form(draft.schema).fields(draft.values),
            "json": as_text(draft.values, indent=2),
            "may_write": draft.may_write,
            "cannot_send": obstacle,
        }

    def submit(self, about: Json, typed: Typed, anyway: bool, tree: Tree) -> Json | Future[Json]:
        """Values that do not fit the schema are sent only `anyway`, which is how a server's checks are tested."""
        draft = self._draft(about, typed)
        params = draft.params()
        if not anyway and (problem := draft.problem()):
            return {"problem": problem}
        return background.submit(self._outcome(self._connector_for(draft), draft.method, params, tree))

    def _draft(self, about: Json, typed: Typed | None) -> drafts.Draft:
        trace = self._trace
        draft = (
            drafts.recorded(trace, trace.wire.rows[about["row"]]) if "row" in about else drafts.fresh(trace, **about)
        )
        if isinstance(typed, str):
            draft.values = read_json(typed, "The request")
        elif typed is not None:
            draft.values = Form(draft.schema).read(typed)
        return draft

    def _connector_for(self, draft: drafts.Draft) -> Any:
        """The one that was given, or else the one by which the run's agent reaches the draft's server."""
        if self._connector is not None:
            return self._connector
        agent = getattr(self._trace.run, "agent", None)
        sources = agent.toolbox.sources if isinstance(agent, Setup) else []
        servers = [source for source in sources if isinstance(source, McpConnector)]
        named = [server for server in servers if self._trace.display.text(server.name) == draft.server]
        if len(named) > 1:
            raise InputError(
                f"The agent has several servers named {draft.server}, so this could go to the wrong one. "
                "Choose one: ol.McpInspector(run, connector=...)."
            )
        if not named:
            raise InputError(NO_CONNECTOR)
        return named[0]

    async def _outcome(self, connector: Any, method: str, params: Json, tree: Tree) -> Json:
        started = time.perf_counter()
        result = await connector.arequest(method, params)
        outcome = {"seconds": time.perf_counter() - started, "failed": result.get("isError") is True}

        def drawn() -> Any:
            with self._trace.lock:
                # Masking the request first has a password in it masked where the result repeats it.
                return tree(self._trace.display.value([params, result])[1])

        return outcome | {"result": await asyncio.to_thread(drawn)}
