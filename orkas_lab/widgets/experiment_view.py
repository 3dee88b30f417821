"""The before-and-after table of an experiment, and the way from it to the tasks that got worse."""

from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from orkas_lab.analysis.experiments.tables import MEASURES, written
from orkas_lab.api.experiments import Experiment
from orkas_lab.arguments import explains_arguments
from orkas_lab.errors import InputError
from orkas_lab.widgets.base import Widget, request
from orkas_lab.widgets.debugger import Debugger
from orkas_lab.widgets.fallback import Fallback, one_line

if TYPE_CHECKING:
    import pandas as pd

    from orkas_lab.widgets.trace_explorer import TraceExplorer


@explains_arguments
class ExperimentView(Widget):
    """Asks for the tools, runs the experiment, and compares two of its configurations.

    Args:
        experiment: The experiment, whether it has run or not.
        before, after: Names of configurations. By default the first and the last.
        options: `concurrency` and `workers`, for the Run button.
    """

    _module = "experiment/experiment.js"

    def __init__(
        self, experiment: Experiment, before: str | None = None, after: str | None = None, **options: Any
    ) -> None:
        if not isinstance(experiment, Experiment):
            raise InputError(f"ExperimentView shows an ol.Experiment, not a {type(experiment).__name__}.")
        self.experiment, self._options = experiment, options
        self.before, self.after = experiment.sides(before, after)
        self._listed: pd.DataFrame | None = None
        self._asks = {} if experiment.is_running or experiment.done == experiment.total else experiment.asks
        super().__init__()
        experiment.listeners.append(self._changed)

    def show_runs(self, before_run: str, after_run: str) -> Debugger:
        """Show two runs of a task side by side, in a Debugger under the table."""
        debugger = Debugger(self.experiment.find(after_run))
        debugger.compare(self.experiment.find(before_run))
        self.open_below(debugger)
        return debugger

    def explore(self) -> "TraceExplorer":
        """Show every run in a TraceExplorer under the table."""
        from orkas_lab.widgets.trace_explorer import TraceExplorer

        self.open_below(explorer := TraceExplorer(self.experiment.traces, open_run=self.experiment.find))
        return explorer

    def close(self) -> None:
        if hasattr(self, "experiment") and self._changed in self.experiment.listeners:
            self.experiment.listeners.remove(self._changed)
        super().close()

    def _snapshot(self) -> dict[str, Any]:
        experiment = self.experiment
        if is_running := experiment.is_running:
            self._asks = {}
        return {
            "configurations": list(experiment.configurations),
            "before": self.before,
            "after": self.after,
            "done": experiment.done,
            "total": experiment.total,
            "running": is_running,
            "waiting": 0 if is_running else len(experiment.waiting),
            "asks": {} if experiment.done == experiment.total else self._asks,
            "caveats": [] if is_running else experiment.caveats,
            "scripted": experiment.is_scripted,
            "folder": experiment.folder.name,
        }

    def _headline(self) -> tuple[str, str]:
        experiment = self.experiment
        facts = f"{experiment.done:,} of {experiment.total:,} trials{', scripted' * experiment.is_scripted}"
        return f"From {self.before} to {self.after}", facts

    def _fallback(self) -> Fallback:
        if not self.experiment.done:
            return super()._fallback()
        rows = self.experiment.table(self.before, self.after, text=True)
        return Fallback(*self._headline(), list(rows.columns), rows.to_numpy().tolist())

    @request
    def _start(self) -> None:
        def report(work: Future[None]) -> None:
            if (error := work.exception()) is not None:
                self._show_error(error)

        self.experiment.start(list(self._asks), **self._options).add_done_callback(report)
        self._asks = {}

    @request
    def _stop(self) -> None:
        self.experiment.stop()

    @request
    def _table(self, before: str, after: str) -> list[dict[Any, Any]]:
        self.before, self.after = self.experiment.sides(before, after)
        table = self.experiment.table(before, after)
        return [
            {**row, "name": name, "text": text, "unit": MEASURES[name].unit}
            for name, row, text in zip(
                table.index, table.to_dict("records"), written(table).to_dict("records"), strict=True
            )
        ]

    @request
    def _choose(self, measure: str, direction: str) -> dict[str, int]:
        experiment = self.experiment
        moved = {
            "worse": experiment.worse(self.before, self.after, measure),
            "better": experiment.better(self.before, self.after, measure),
        }
        self._listed = moved[direction]
        return {name: len(tasks) for name, tasks in moved.items()}

    @request
    def _rows(self, start: int, stop: int) -> list[dict[Any, Any]]:
        assert self._listed is not None
        page = self._listed.iloc[start:stop]
        return page.assign(task=page["task"].map(one_line)).to_dict("records")

    @request
    def _open(self, before_run: str, after_run: str) -> None:
        self.show_runs(before_run, after_run)

    @request
    def _explore(self) -> None:
        self.explore()

    @request
    def _open_waiting(self) -> None:
        if waiting := self.experiment.waiting:
            self.open_below(Debugger(self.experiment.find(waiting[0].id)))
        self._changed()
