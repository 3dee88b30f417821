"""`serve`: put an agent, or some tools, where other agents can reach them over a WebSocket."""

from collections.abc import Iterable

from orkas_lab.api.agent import Agent
from orkas_lab.arguments import explains_arguments
from orkas_lab.connectors.websocket.running import caller
from orkas_lab.connectors.websocket.server import AgentServer
from orkas_lab.errors import OutcomeUnknownError, ToolError
from orkas_lab.gateway.registry import ToolLike
from orkas_lab.gateway.tool import Tool
from orkas_lab.kernel.run import Run


@explains_arguments
def serve(
    served: Agent | Iterable[ToolLike],
    *,
    port: int = 0,
    token: str | None = None,
    rate_limit: float | None = None,
    version: str | None = None,
) -> AgentServer:
    """Serve tools, or an agent as the one tool `ask`, on loopback. It returns at once, and serves until `close`."""
    tools = [_asking(served)] if isinstance(served, Agent) else served
    return AgentServer(tools, port=port, token=token, rate_limit=rate_limit, version=version)


def _asking(agent: Agent) -> Tool:
    async def ask(task: str) -> str | None:
        run = await Run.create(agent, task, parent_trace_id=caller.get().trace_id).aresume()
        if run.outcome is None:
            raise OutcomeUnknownError(f"Run {run.id} of {agent.name} waits for a person on its own side.")
        if run.outcome != "finished":
            raise ToolError(f"Run {run.id} of {agent.name} ended as {run.outcome}. {run.reason or ''}".strip())
        return run.output

    return Tool(ask, description=f"Give a task to the agent {agent.name}, and get its answer.", effect="write")
