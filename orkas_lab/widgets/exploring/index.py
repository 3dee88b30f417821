"""A few columns of every run, in memory, so that a brush or a sort need not go back to the files."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from orkas_lab.analysis.traces.findings.expectations import needs_writes
from orkas_lab.api.traces import Traces
from orkas_lab.traces.tables import RunRow
from orkas_lab.widgets.exploring.histograms import Histogram, Mask

MEASURES = ("seconds", "steps", "tokens", "started", "tool_calls")
MOST_HISTOGRAMS = 4
GROUPS = ("model", "agent", "task_id", "outcome", "format", "source", "labels")

_RUNS = """
    SELECT run_id, left(coalesce(nullif(task, ''), name), 160) AS task,
        CASE WHEN NOT passed OR outcome IN ('failed', 'max_steps', 'loop', 'budget') THEN 'failed'
            WHEN passed THEN 'passed' ELSE coalesce(outcome, 'open') END AS verdict,
        passed, epoch(started) AS started, seconds, steps, tool_calls, errored_tool_calls AS errors,
        input_tokens + coalesce(output_tokens, 0) AS tokens, usage_partial
    FROM runs"""
_SKIPPED = """
    SELECT concat_ws(', ', parse_filename(source), place) || ': ' || message AS place FROM report
    WHERE action = 'skipped' AND code != 'mcp_trace' LIMIT 20"""
_MCP_TRACES = "SELECT source FROM report WHERE code = 'mcp_trace' ORDER BY 1 LIMIT 200"


class RunIndex:
    def __init__(self, traces: Traces) -> None:
        self.traces = traces
        self.runs = traces.sql(_RUNS)
        self.ids = pa.array(self.runs["run_id"], pa.string())
        self.everything: Mask = np.ones(len(self.runs), bool)
        self.verdicts: dict[str, Mask] = {
            verdict: (self.runs["verdict"] == verdict).to_numpy() for verdict in sorted(self.runs["verdict"].unique())
        }
        self.recorded = [name for name in (*MEASURES, "errors") if self.runs[name].notna().any()]
        varied = [name for name in MEASURES if name in self.recorded and self.runs[name].min() < self.runs[name].max()]
        self.histograms = {name: Histogram(name, self.runs[name]) for name in varied[:MOST_HISTOGRAMS]}
        self.skipped = traces.arrow(_SKIPPED)["place"].to_pylist()
        self.mcp_traces: list[str] = traces.arrow(_MCP_TRACES)["source"].to_pylist()
        """The files among the sources that are for the McpInspector."""
        self.needs_writes = needs_writes(traces)
        columns = traces.arrow("FROM runs LIMIT 0").column_names
        self.groups = [
            *GROUPS,
            *(name for name in columns if name not in (*RunRow.__struct_fields__, "notes", "labels")),
        ]

    def among(self, run_ids: Iterable[str]) -> Mask:
        return np.asarray(pc.is_in(self.ids, pa.array(run_ids, pa.string())))

    def between(self, measure: str, least: float | None, most: float | None) -> Mask:
        values = self.runs[measure].to_numpy(float, na_value=np.nan)
        return (values >= (-np.inf if least is None else least)) & (values <= (np.inf if most is None else most))


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for a view, with None for what is missing."""
    rows: list[dict[str, Any]] = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1).to_pylist()
    return rows
