"""`ol.mcp`, which keeps one connector for each server so that running a cell again starts no second process."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Unpack

from orkas_lab import background
from orkas_lab.arguments import explains_arguments
from orkas_lab.connectors.contract import Options
from orkas_lab.connectors.mcp.config import Server, Source, resolve
from orkas_lab.connectors.mcp.connector import Ask, McpConnector
from orkas_lab.files import PathLike, as_path


@dataclass(eq=False)
class _Made:
    server: Server
    variant: object
    connector: McpConnector
    cell: str | None = None
    execution: str | None = None
    """The cell that last asked for it, and which run of that cell."""


_latest: list[_Made] = []


def _running_cell() -> tuple[str | None, str | None]:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    request = shell.get_parent() if hasattr(shell, "get_parent") else {}  # type: ignore[union-attr]
    return request.get("metadata", {}).get("cellId"), request.get("header", {}).get("msg_id")


@explains_arguments
def mcp(
    server: Source,
    name: str | None = None,
    *,
    env: Mapping[str, str] | None = None,
    cwd: PathLike | None = None,
    headers: Mapping[str, str] | None = None,
    auth: Any = None,
    protocol_version: str | None = None,
    ask: Ask | None = None,
    **options: Unpack[Options],
) -> McpConnector:
    """An MCP server, from a command, a URL, or an `mcpServers` file or dict and the `name` of an entry in it.

    Asking again for the same server gives the same connector. If the options or the server's script have changed,
    or a cell is run again with other arguments for it, the earlier connector hangs up and a new one is made.
    Give each a `name` to keep two side by side.
    """
    resolved = resolve(server, name, env, cwd, headers)
    trace = options.get("trace")
    variant = (auth, protocol_version, ask, dict(options), trace and as_path(trace).absolute(), resolved.script_times())
    cell, execution = _running_cell()
    made = next((one for one in _latest if (one.server, one.variant) == (resolved, variant)), None)
    if made is None:
        connector = McpConnector(resolved, auth=auth, protocol_version=protocol_version, ask=ask, **options)
        for earlier in list(_latest):
            cell_is_rerun = cell is not None and earlier.cell == cell and earlier.execution != execution
            if earlier.server == resolved or (cell_is_rerun and earlier.server.name == resolved.name):
                _latest.remove(earlier)
                background.submit(earlier.connector.link.close_when_idle())
        _latest.append(made := _Made(resolved, variant, connector))
    made.cell, made.execution = cell, execution
    return made.connector


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_latest.clear)
