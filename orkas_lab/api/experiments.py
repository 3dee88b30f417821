"""An experiment: tasks with checkers, run under several configurations. pandas loads with the first table."""

import asyncio
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, wait
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from msgspec.structs import replace

from orkas_lab import background
from orkas_lab.analysis.experiments.cluster import Cluster
from orkas_lab.analysis.experiments.performing import recording_in, require_allowed
from orkas_lab.analysis.experiments.plan import Plan
from orkas_lab.analysis.experiments.results import Result
from orkas_lab.analysis.experiments.scheduling import work_through
from orkas_lab.analysis.experiments.subjects import Configuration, build
from orkas_lab.analysis.experiments.tasks import TaskLike, Trial
from orkas_lab.arguments import explains_arguments
from orkas_lab.errors import InputError, RunStateError
from orkas_lab.files import PathLike, as_path
from orkas_lab.gateway.naming import tool_names
from orkas_lab.journal.store import DEFAULT_JOURNAL
from orkas_lab.kernel.run import Run
from orkas_lab.kernel.setup import Grant, Setup
from orkas_lab.team.membership import checked_count

if TYPE_CHECKING:
    import pandas as pd

    from orkas_lab.api.traces import Traces

T = TypeVar("T")

DEFAULT_CONCURRENCY = 8
_BAR_SECONDS = 0.1
_DOUBTFUL = {"checker_error": "a checker broke", "model_error": "the model gave no reply"}


@explains_arguments
class Experiment:
    """Runs every task under every configuration, and compares them task by task.

    Args:
        tasks: Each an `ol.Task`, a text, or `(text, check)`.
        configurations: By name: an `ol.Agent`, an `ol.Team`, or a function that makes one for a trial.
        folder: Where it is recorded. The same folder goes on from where it stopped. By default a new one.
        repeats: How often each task is run under each configuration.
    """

    def __init__(
        self,
        tasks: Iterable[TaskLike],
        configurations: Mapping[str, Configuration],
        folder: PathLike | None = None,
        *,
        repeats: int = 1,
    ) -> None:
        if folder is None:
            folder = DEFAULT_JOURNAL.parent / "experiments" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
        self._plan = plan = Plan(tasks, configurations, repeats, as_path(folder).resolve())
        self.tasks, self.configurations, self.folder = plan.tasks, plan.configurations, plan.folder
        self.listeners: list[Callable[[], None]] = []
        """Each is called, on any thread, when a trial ends and when work starts or stops."""
        self._starting = threading.Lock()
        self._work: Future[None] | None = None
        self._stop_wanted: asyncio.Event | None = None
        self._load()
        if self._results:  # They must not be shown under a name that now means something else.
            background.wait(plan.survey())

    @property
    def asks(self) -> dict[str, str]:
        """The tools that must be allowed before it can run, each with the reason."""
        asks, allowed = background.wait(self._plan.survey()), self._plan.ledger.read("allowed", bool)
        return {name: why for name, why in asks.items() if name not in allowed}

    def run(
        self,
        allow: Grant = (),
        *,
        concurrency: int = DEFAULT_CONCURRENCY,
        workers: Any = None,
        recheck: bool = False,
        progress: bool | None = None,
    ) -> Self:
        """Run the trials that have no result yet, and block until each has one or waits for a person.

        Args:
            allow: The tools, other than reads, that may run. They stay allowed for this folder.
            concurrency: The most trials under way at once.
            workers: A `dask.distributed.Client`. By default the trials run in this process.
            recheck: Also put the runs that have ended through their checkers again.
            progress: Whether to draw a bar. By default it does in a notebook or a terminal.
        """
        from tqdm.auto import tqdm

        work = self.start(allow, concurrency=concurrency, workers=workers, recheck=recheck)
        shown = (sys.stderr.isatty() or "ipykernel" in sys.modules) if progress is None else progress
        try:
            with tqdm(total=self.total, initial=self.done, unit="trial", disable=not shown) as bar:
                while not wait([work], _BAR_SECONDS).done:
                    bar.update(self.done - bar.n)
                bar.update(self.done - bar.n)
        except KeyboardInterrupt as interrupt:
            self.stop()
            interrupt.add_note(f"The experiment is stopped. run() goes on, as does a new one in {self.folder}.")
            raise
        work.result()
        for caveat in self.caveats:
            warnings.warn(caveat, stacklevel=2)
        return self

    def start(
        self, allow: Grant = (), *, concurrency: int = DEFAULT_CONCURRENCY, workers: Any = None, recheck: bool = False
    ) -> Future[None]:
        """As `run`, in the background."""
        checked_count(concurrency, "concurrency")
        with self._starting:
            if self.is_running:
                raise RunStateError("This experiment is running. Wait for it, or call experiment.stop().")
            asks, ledger = background.wait(self._plan.survey()), self._plan.ledger
            ledger.write("allowed", dict.fromkeys(tool_names(allow, "allow"), True))
            require_allowed(asks, allowed := ledger.read("allowed", bool))
            cluster = None if workers is None else Cluster(workers, self.configurations)
            self._load()
            trials = [trial for trial in self._plan.trials if recheck or trial.id not in self._ended]
            self._stop_wanted = asyncio.Event()
            job = partial(work_through, self._plan, trials, allowed, concurrency, cluster, self._record)
            self._work = work = background.submit(_until(self._stop_wanted, job))
        work.add_done_callback(lambda _: self._notify())
        self._notify()
        return work

    def stop(self) -> None:
        """Pause the trials under way. A write is left to finish and report."""
        if self._work is not None and self._stop_wanted is not None:
            background.loop().call_soon_threadsafe(self._stop_wanted.set)
            wait([self._work])

    @property
    def is_running(self) -> bool:
        return self._work is not None and not self._work.done()

    @property
    def total(self) -> int:
        return len(self._plan.trials)

    @property
    def done(self) -> int:
        """How many trials have a result."""
        return len(self._ended)

    @property
    def is_scripted(self) -> bool:
        """Whether any result comes from a scripted model."""
        return any(result.scripted for result in list(self._results.values()))

    @property
    def caveats(self) -> list[str]:
        """The failures that may be no fault of an agent, although the tables count them."""
        sentences = []
        for cause, what in _DOUBTFUL.items():
            if found := [result for result in list(self._results.values()) if result.cause == cause]:
                sentences.append(f"{len(found):,} of the trials failed because {what}. The first: {found[0].detail}")
        return sentences

    @property
    def waiting(self) -> list[Run]:
        """The runs that wait for a person. Answer their `pending` calls with `go=None`, and call `run` again."""
        held = [(trial, result) for trial, result in self._recorded() if result.passed is None]
        runs = (Run(self._plan.store_of(trial), run_id) for trial, result in held for run_id in result.runs)
        return [run for run in runs if run.pending]

    @property
    def trials(self) -> "pd.DataFrame":
        """One row for each trial that has ended or waits, with its verdict and the cause of a failure."""
        from orkas_lab.analysis.experiments.tables import trial_table

        return self._cached("trials", lambda: trial_table(self._recorded())).copy(deep=False)

    @property
    def traces(self) -> "Traces":
        """Every run, with `configuration`, `task_id`, `task_kind`, `trial`, `passed` and `cause` as columns."""
        from orkas_lab.analysis.experiments.tracing import dataset_of
        from orkas_lab.api.traces import Traces

        self._some_trials()
        return self._cached("traces", lambda: Traces(dataset_of(self._plan, self._recorded())))

    def summary(self, by: str | None = None) -> "pd.DataFrame":
        """Each measure for each configuration. `by="kind"` splits it by the kind of task."""
        from orkas_lab.analysis.experiments.tables import summary

        return summary(self._some_trials(), by)

    def table(self, before: str | None = None, after: str | None = None, *, text: bool = False) -> "pd.DataFrame":
        """Each measure before and after, with 95% intervals. `text` writes the numbers out for reading."""
        from orkas_lab.analysis.experiments.tables import before_and_after, written

        table = before_and_after(self._some_trials(), *self.sides(before, after))
        return written(table) if text else table

    def sides(self, before: str | None = None, after: str | None = None) -> tuple[str, str]:
        """The two configurations that a comparison takes. By default the first and the last."""
        names = list(self.configurations)
        if len(names) < 2:
            raise InputError("A comparison needs two configurations. experiment.summary() measures one.")
        for name in (before, after):
            if name is not None and name not in names:
                raise InputError(f"There is no configuration {name!r}. These are: {', '.join(names)}.")
        before = before or next(name for name in names if name != after)
        return before, after or next(name for name in reversed(names) if name != before)

    def worse(self, before: str | None = None, after: str | None = None, measure: str = "success") -> "pd.DataFrame":
        """The tasks that got worse, each with its two runs."""
        return self._moved(before, after, measure, for_the_worse=True)

    def better(self, before: str | None = None, after: str | None = None, measure: str = "success") -> "pd.DataFrame":
        """The tasks that got better, each with its two runs and why it failed before."""
        return self._moved(before, after, measure, for_the_worse=False)

    def find(self, run_id: str) -> Run:
        """One of the runs. Unless it is a team's, it has its agent, so it can be forked."""
        trial = next((trial for trial, result in self._recorded() if run_id in result.runs), None)
        if trial is None:
            raise InputError(f"No trial has the run {run_id!r}. experiment.trials.run_id lists them.")
        store, built = self._plan.store_of(trial), build(self.configurations[trial.configuration], trial)
        return Run(store, run_id, agent=recording_in(store, built) if isinstance(built, Setup) else None)

    def __repr__(self) -> str:
        held = sum(result.passed is None for _, result in self._recorded())
        notes = ", scripted" * self.is_scripted + ", running" * self.is_running
        notes += f", {held:,} waiting for a person (see .waiting)" * bool(held)
        names = ", ".join(self.configurations)
        return f"<Experiment of {names}: {self.done:,} of {self.total:,} trials done{notes}, in {self.folder}>"

    def _moved(self, before: str | None, after: str | None, measure: str, for_the_worse: bool) -> "pd.DataFrame":
        from orkas_lab.analysis.experiments.tables import moved

        return moved(self._some_trials(), *self.sides(before, after), measure, for_the_worse)

    def _some_trials(self) -> "pd.DataFrame":
        if not self._results:
            raise RunStateError("No trial has ended yet. Call experiment.run() first.")
        return self.trials

    def _load(self) -> None:
        stored = self._plan.ledger.results()
        self._results = {trial.id: stored[trial.id] for trial in self._plan.trials if trial.id in stored}
        self._ended = {trial_id for trial_id, result in self._results.items() if result.passed is not None}
        self._cache: dict[str, Any] = {}

    def _record(self, trial: Trial, result: Result) -> None:
        if trial.id in self._ended:
            result = replace(result, seconds=self._results[trial.id].seconds)
        self._plan.ledger.write("results", {trial.id: result})
        self._results[trial.id], self._cache = result, {}
        if result.passed is not None:
            self._ended.add(trial.id)
        self._notify()

    def _recorded(self) -> list[tuple[Trial, Result]]:
        return [(trial, result) for trial in self._plan.trials if (result := self._results.get(trial.id))]

    def _cached(self, name: str, make: Callable[[], T]) -> T:
        cache = self._cache  # A result that arrives meanwhile replaces it.
        if name not in cache:
            cache[name] = make()
        return cast(T, cache[name])

    def _notify(self) -> None:
        for listener in self.listeners[:]:
            listener()


async def _until(stop_wanted: asyncio.Event, job: Callable[[], Any]) -> None:
    """Returns only once the job has let go of its runs, which cancelling a future would not wait for."""
    working, stopping = asyncio.create_task(job()), asyncio.create_task(stop_wanted.wait())
    try:
        await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
    finally:
        stopping.cancel()
        working.cancel()
        await asyncio.wait([working])
    if not working.cancelled():
        working.result()
