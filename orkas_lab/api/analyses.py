"""The questions that `Traces` answers. docs/analysis.md explains each table. pandas loads with the first of them."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orkas_lab.analysis.traces.findings.finding import Thresholds
from orkas_lab.analysis.traces.tables import By, Tables, whole_id
from orkas_lab.arguments import explains_arguments
from orkas_lab.errors import InputError
from orkas_lab.files import PathLike, as_path

if TYPE_CHECKING:
    import pandas as pd

    from orkas_lab.analysis.diff import Diff
    from orkas_lab.analysis.traces.findings.custom import Check
    from orkas_lab.analysis.traces.findings.expectations import Expected
    from orkas_lab.analysis.traces.latency import Timed
    from orkas_lab.api.plots import Plots


@explains_arguments
class Analyses(Tables):
    """`by` names one or more columns of `runs`, or "tool", "model" or "agent". Times are in seconds."""

    def latency(self, by: By = "tool", of: "Timed | None" = None) -> "pd.DataFrame":
        """p50, p95 and p99, slowest first. `of` is the kind of span, or "run"; by default it follows from `by`."""
        from orkas_lab.analysis.traces.latency import latency

        return latency(self, by, of)

    def trend(self, every: str | None = None, by: By = None) -> "pd.DataFrame":
        """Runs, their percentiles and their error rates, for each period such as "1h" in which any began."""
        from orkas_lab.analysis.traces.latency import trend

        return trend(self, every, by)

    def time_split(self, by: By = "run_id") -> "pd.DataFrame":
        """Wall time as model, tool, retry, lock, queue, human and other time. The parts add up to it."""
        from orkas_lab.analysis.traces.time_split import time_split

        return time_split(self, by)

    def waterfall(self, run_id: str) -> "pd.DataFrame":
        """One run's spans as a tree, each with its self time and its time on the critical path."""
        from orkas_lab.analysis.traces.waterfall import Waterfall

        return Waterfall(self, run_id).table()

    def critical_path(self, run_id: str) -> "pd.DataFrame":
        """What one run was waiting for, stretch by stretch, from its start to its end."""
        from orkas_lab.analysis.traces.waterfall import Waterfall

        return Waterfall(self, run_id).critical_path()

    def states(self, by: By = None) -> "pd.DataFrame":
        """Visits to each state and the time spent in it. `inferred` marks runs that recorded only their steps."""
        from orkas_lab.analysis.traces.behaviour import states

        return states(self, by)

    def transitions(self, by: By = None) -> "pd.DataFrame":
        """How often each state led to each other."""
        from orkas_lab.analysis.traces.behaviour import transitions

        return transitions(self, by)

    def decisions(self, by: By = None) -> "pd.DataFrame":
        """The shares of decisions that answer, that call a tool, and that only repeat calls already made."""
        from orkas_lab.analysis.traces.behaviour import decisions

        return decisions(self, by)

    def tools(self, by: By = "tool") -> "pd.DataFrame":
        """Calls, errors and the success rate with its 95% interval."""
        from orkas_lab.analysis.traces.behaviour import tools

        return tools(self, by)

    def tokens(self, by: By = "model") -> "pd.DataFrame":
        """Tokens and dollars as fresh input, cache reads, cache writes and output.

        `cost_estimated` marks list prices in place of a recorded cost, and `lower_bound` an incomplete total.
        """
        from orkas_lab.analysis.traces.tokens import tokens

        return tokens(self, by)

    def result_costs(self, by: By = None) -> "pd.DataFrame":
        """An estimate of what each tool result cost over the later model calls that carried it."""
        from orkas_lab.analysis.traces.tokens import result_costs

        return result_costs(self, by)

    def search(self, text: str) -> "pd.DataFrame":
        """Each message, call, result and note that holds `text`, whatever its case."""
        from orkas_lab.analysis.traces.search import search

        return search(self, text)

    def findings(
        self,
        *,
        writes: Iterable[str] | None = None,
        expected: "Expected" = None,
        checks: "Check | Iterable[Check]" = (),
        thresholds: Thresholds | None = None,
        knock_ons: bool = False,
    ) -> "pd.DataFrame":
        """What went wrong, each with a `code` and the step to look at. Empty when all is well.

        Args:
            writes: The tools that change something, by name or as "update_*". By default, those declared as writes.
            expected: The calls that should have been made, by run id or task id. By default, the source's own.
                Without any, or with False, a failed run is held against a passing trial of its task.
            checks: Functions of a `Run` that yield a message, `(step, message)` or `(call, message)`.
            thresholds: What counts as a loop, a stall and so on.
            knock_ons: Also list the errors that follow from another, with the row of their `cause`.
        """
        from orkas_lab.analysis.traces.findings.collect import findings

        return findings(self, writes, expected, checks, thresholds or Thresholds(), knock_ons)

    def failures(self, findings: "pd.DataFrame | None" = None, **options: Any) -> "pd.DataFrame":
        """Findings grouped by signature and ranked, with their rates in failed and in passed runs.

        Give the findings, or the options with which to find them.
        """
        from orkas_lab.analysis.traces.findings.collect import failures

        return failures(self, self.findings(**options) if findings is None else findings)

    def contrast(self, run_id: str) -> "Diff":
        """The passing trial that is most like a failed run, and that run, aligned step by step."""
        from orkas_lab.analysis.diff import diff
        from orkas_lab.analysis.traces.findings.expectations import nearest_passing

        failed = whole_id(self, run_id)
        return diff(self.unfiltered.run(nearest_passing(self, failed)), self.run(failed), ignore_wording=True)

    def compare(
        self,
        after: "Analyses",
        measures: Sequence[str] | None = None,
        pair_by: str | None = "task_id",
        confidence: float = 0.95,
    ) -> "pd.DataFrame":
        """The mean of each measure here and `after`, and an interval for the change.

        `measures` are columns of `runs`. Runs are paired if both sides hold the same values of `pair_by`.
        """
        from orkas_lab.analysis.traces.compare import compare

        if not isinstance(after, Analyses):
            raise InputError(f"Traces are compared with other traces, not a {type(after).__name__}. Try ol.load(path).")
        return compare(self, after, measures, pair_by, confidence)

    @property
    def plot(self) -> "Plots":
        """The analyses as matplotlib figures, such as `traces.plot.latency()`."""
        from orkas_lab.api.plots import Plots

        return Plots(self)

    def to_html(self, path: PathLike, title: str = "Trace report", **options: Any) -> Path:
        """Write a report as one file that needs no network and holds no script. `options` are those of `findings`."""
        from orkas_lab.api.report import write_report

        return write_report(self, as_path(path), title, options)
