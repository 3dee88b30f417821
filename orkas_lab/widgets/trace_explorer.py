"""The TraceExplorer: many runs at once, narrowed down to the step that went wrong."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from orkas_lab.analysis.traces.findings.writes import tool_names, write_tools
from orkas_lab.api.traces import Traces, load
from orkas_lab.arguments import explains_arguments
from orkas_lab.errors import InputError
from orkas_lab.files import PathLike
from orkas_lab.traces.sources import unmasked
from orkas_lab.widgets.base import Widget, request
from orkas_lab.widgets.exploring import overview
from orkas_lab.widgets.exploring.index import RunIndex, records
from orkas_lab.widgets.exploring.run_view import RunView
from orkas_lab.widgets.exploring.selection import Selection
from orkas_lab.widgets.exploring.study import Failure, Study
from orkas_lab.widgets.fallback import MAX_ROWS, Fallback

if TYPE_CHECKING:
    from orkas_lab.kernel.run import Run

FIRST_ROWS = 100


@explains_arguments
class TraceExplorer(Widget):
    """Shows an overview of some traces, their runs and their findings. A bar or a finding opens in the Debugger.

    Args:
        traces: What `ol.load` returns, or anything that it reads.
        live: Whether more runs are to come, through `update`.
        open_run: From a run's id to the `Run` that the Debugger is given. By default `traces.run`.
        options: Those of `Traces.findings`, such as `writes`.
    """

    _module = "explorer/explorer.js"

    def __init__(
        self,
        traces: Traces | PathLike | Iterable[PathLike],
        *,
        live: bool = False,
        open_run: Callable[[str], "Run"] | None = None,
        **options: Any,
    ) -> None:
        traces = traces if isinstance(traces, Traces) else load(traces)
        # The findings are worked out later, on another thread. A mistake in their options should fail this cell.
        signature(traces.findings).bind(**options)
        if options.get("writes"):
            write_tools(traces, options["writes"])
        self._live, self._open_run = live, open_run
        self._selection = self._fresh(RunIndex(traces), options)
        self._run: RunView | None = None
        self._edition = self._jumps = 0
        # Changes queue on one thread, so they need no lock, and neither they nor the analyses hold up the kernel.
        self._changes = ThreadPoolExecutor(1, "orkas-explorer")
        self._analyses = ThreadPoolExecutor(1, "orkas-explorer-analyses")
        super().__init__()

    @property
    def traces(self) -> Traces:
        return self._selection.index.traces

    @property
    def selected(self) -> Traces:
        """The runs that pass the filters, ready for any analysis."""
        return self._selection.traces

    @property
    def selection(self) -> pd.DataFrame:
        """Their rows of `traces.runs`, in the table's order."""
        selection = self._selection
        return self.traces.runs.iloc[selection.order].reset_index(drop=True)

    @property
    def findings(self) -> pd.DataFrame:
        """Their findings."""
        return self._within(self._selection.study.findings())

    @property
    def filters(self) -> dict[str, Any]:
        """What `filter` would need to select the same runs."""
        return dict(self._selection.conditions)

    @property
    def run_id(self) -> str | None:
        """The run whose waterfall is shown."""
        return self._run.run_id if self._run else None

    def sql(self, query: str, parameters: Any = None) -> pd.DataFrame:
        """Run DuckDB SQL over the tables of all the traces. The table `selection` holds the selected runs' ids."""
        selection = self._selection
        return self.traces.sql(query, parameters, selection=selection.index.runs.loc[selection.shown, ["run_id"]])

    def filter(self, query: str = "", **conditions: Any) -> None:
        """Keep the runs that hold a text and meet every condition. With nothing, keep all.

        `seconds`, `steps`, `tokens`, `tool_calls` and `started` take `(least, most)`, where either may be None.
        `verdict` is "passed", "failed" or an outcome, `tool` a tool that was called, and `where` SQL on `runs`.
        Any other name is a column of `runs`, with the value or the list of values that it must have.
        """
        self._narrow({**dict.fromkeys(self._selection.conditions), "query": query, **conditions}).result()

    def sort(self, column: str, descending: bool = False) -> None:
        """Order the table by one of its columns."""
        self._sort(column, descending).result()

    def select(self, run_id: str) -> None:
        """Show a run's waterfall."""
        self._jumps += 1
        self._select(run_id).result()

    @request
    def debug(self, run_id: str, step: int | None = None, index: int | None = None) -> None:
        """Open a run in a Debugger under the Explorer, at a step and one of its calls. It is `explorer.below`."""
        from orkas_lab.widgets.debugger import Debugger

        run = (self._open_run or self.traces.run)(run_id)
        # A model call that never answered has a number, and is no step.
        is_step = step is not None and 1 <= step <= len(run.steps)
        debugger = Debugger(run, step=step if is_step else None, index=index if is_step else None)
        if (study := self._selection.study).counts is not None:  # Finding them now would hold up the click.
            debugger.show_findings(study.findings())
        self.open_below(debugger)

    def update(self, traces: Traces) -> None:
        """Show newer traces, with the same filters, order and selected run. Any thread may call it."""
        if self.comm is not None:
            self._change(lambda old: self._rebuilt(old, RunIndex(traces), old.study.options)).result()

    def close(self) -> None:
        for workers in filter(None, [getattr(self, name, None) for name in ("_changes", "_analyses")]):
            workers.shutdown(wait=False)
        super().close()

    def _fresh(self, index: RunIndex, options: dict[str, Any]) -> Selection:
        return Selection(index, Study(index, options, self._changed))

    def _rebuilt(self, old: Selection, index: RunIndex, options: dict[str, Any]) -> Selection:
        return replace(self._fresh(index, options), sort=old.sort).narrowed(old.conditions)

    def _change(self, change: Callable[[Selection], Selection]) -> Future[None]:
        def apply() -> None:
            old, run_id = self._selection, self.run_id
            new, run = change(old), self._run
            if new.sort and new.sort[0] == "findings":
                new.study.findings()
            if run_id is None or not (new.index.among([run_id]) & new.shown).any():
                run = None
            elif new.study is not old.study or new.conditions.get("query") != old.conditions.get("query"):
                run = RunView(new, run_id)
            with self._lock:
                self._selection, self._run = new, run
                self._edition += new.masks is not old.masks
                self._publish()

        return self._changes.submit(apply)

    def _publish(self) -> None:
        self._changed()
        self._flush()

    def _within(self, found: pd.DataFrame) -> pd.DataFrame:
        selection = self._selection
        return found[found["run_id"].isin(selection.index.runs["run_id"][selection.shown])].reset_index(drop=True)

    @request
    def _narrow(self, changes: dict[str, Any]) -> Future[None]:
        return self._change(lambda selection: selection.narrowed(changes))

    @request
    def _brush(self, name: str, bins: list[int] | None) -> Future[None]:
        return self._narrow({name: bins and self._selection.index.histograms[name].bounds(*bins)})

    @request
    def _sort(self, column: str, descending: bool) -> Future[None]:
        if column not in (columns := [*self._selection.index.runs.columns, "findings"]):
            raise InputError(f"The table has no column {column!r}. It has: {', '.join(columns)}.")
        return self._change(lambda selection: replace(selection, sort=(column, descending)))

    @request
    def _select(self, run_id: str) -> Future[None]:
        def show() -> None:
            self._run = RunView(self._selection, run_id)
            self._publish()

        return self._changes.submit(show)

    @request
    def _runs(self, start: int, stop: int) -> list[dict[str, Any]]:
        return self._selection.rows(start, stop)

    @request
    def _spans(self, start: int, stop: int) -> list[dict[str, Any]]:
        return self._run.rows(start, stop) if self._run else []

    @request
    def _section(self, name: str, **arguments: Any) -> Future[Any]:
        section = overview.SECTIONS[name]
        return self._analyses.submit(lambda: section(self._selection, **arguments))

    @request
    def _instances(self, failure: Failure, start: int, stop: int) -> Future[Any]:
        study = self._selection.study
        return self._analyses.submit(lambda: records(self._within(study.findings_of(failure)).iloc[start:stop]))

    @request
    def _inspect(self, place: int) -> None:
        from orkas_lab.widgets.mcp_inspector import McpInspector

        self.open_below(McpInspector(unmasked(self._selection.index.mcp_traces[place])))

    @request
    def _write_tools(self) -> dict[str, bool]:
        chosen = write_tools(self.traces, self._selection.study.options.get("writes"))
        return {name: name in chosen for name in tool_names(self.traces)}

    @request
    def _set_writes(self, names: list[str]) -> Future[None]:
        return self._change(lambda old: self._rebuilt(old, old.index, {**old.study.options, "writes": names}))

    def _snapshot(self) -> dict[str, Any]:
        selection, index, run = self._selection, self._selection.index, self._run
        places = np.flatnonzero(index.among([run.run_id] if run else [])[selection.order])
        return {
            "edition": self._edition,
            "jumps": self._jumps,
            "live": self._live,
            "total": len(index.runs),
            "shown": len(selection.order),
            "conditions": selection.conditions,
            "sort": selection.sort,
            "verdicts": selection.verdicts(),
            "histograms": selection.histograms(),
            "totals": selection.totals(),
            "recorded": index.recorded,
            "groups": index.groups,
            "skipped": index.skipped,
            "mcp_traces": [Path(source).name for source in index.mcp_traces],
            "needs_writes": index.needs_writes and not selection.study.options.get("writes"),
            "studied": selection.study.counts is not None,
            "first": selection.rows(0, FIRST_ROWS),
            "run": run and {**run.head(), "row": places[0] if len(places) else -1},
        }

    def _headline(self) -> tuple[str, str]:
        return "Traces", f"{len(self._selection.order):,} of {len(self._selection.index.runs):,} runs"

    def _fallback(self) -> Fallback:
        selection, columns = self._selection, ["run_id", "verdict", "steps", "tool_calls", "errors", "seconds", "task"]
        rows = ([row[name] for name in columns] for row in selection.rows(0, MAX_ROWS))
        return Fallback(*self._headline(), columns, rows, len(selection.order))
