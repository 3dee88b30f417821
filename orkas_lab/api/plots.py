"""`traces.plot`: each method takes the arguments of the table of the same name, and returns a matplotlib figure."""

from typing import Any

from orkas_lab.analysis.figures import Chart
from orkas_lab.analysis.traces import plots
from orkas_lab.analysis.traces.latency import Timed
from orkas_lab.analysis.traces.tables import By
from orkas_lab.analysis.traces.waterfall import Waterfall
from orkas_lab.api.analyses import Analyses
from orkas_lab.arguments import explains_arguments


@explains_arguments
class Plots:
    def __init__(self, traces: Analyses) -> None:
        self._traces = traces

    def latency(self, by: By = "tool", of: Timed | None = None) -> Chart:
        return plots.latency(self._traces.latency(by, of))

    def trend(self, every: str | None = None, by: By = None) -> Chart:
        return plots.trend(self._traces.trend(every, by))

    def time_split(self, by: By = "agent") -> Chart:
        return plots.time_split(self._traces.time_split(by))

    def waterfall(self, run_id: str) -> Chart:
        """With the critical path drawn through it."""
        return plots.waterfall(Waterfall(self._traces, run_id))

    def states(self, by: By = None) -> Chart:
        return plots.states(self._traces.states(by))

    def transitions(self) -> Chart:
        return plots.transitions(self._traces.transitions())

    def decisions(self, by: By = "model") -> Chart:
        return plots.decisions(self._traces.decisions(by))

    def tools(self, by: By = "tool") -> Chart:
        return plots.tools(self._traces.tools(by))

    def tokens(self, by: By = "model") -> Chart:
        return plots.tokens(self._traces.tokens(by), cost=False)

    def cost(self, by: By = "model") -> Chart:
        """The dollars of `traces.tokens()`."""
        return plots.tokens(self._traces.tokens(by), cost=True)

    def result_costs(self, by: By = "tool") -> Chart:
        return plots.result_costs(self._traces.result_costs(by or "tool"))

    def failures(self, *findings: Any, **options: Any) -> Chart:
        return plots.failures(self._traces.failures(*findings, **options))

    def compare(self, after: Analyses, *arguments: Any, **options: Any) -> Chart:
        return plots.comparison(self._traces.compare(after, *arguments, **options))

    def __repr__(self) -> str:
        return f"<Plots: call one of {', '.join(name for name in vars(Plots) if not name.startswith('_'))}>"
