"""`ol.load`, and the `Traces` that it returns."""

import threading
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orkas_lab.api.analyses import Analyses
from orkas_lab.arguments import explains_arguments
from orkas_lab.errors import InputError
from orkas_lab.files import PathLike, as_path
from orkas_lab.journal.masking import mask_text
from orkas_lab.traces.dataset import Dataset, add_up
from orkas_lab.traces.ingest import batch_of, ingest
from orkas_lab.traces.span import Span
from orkas_lab.traces.tables import TOTALS, ReportRow

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from orkas_lab.kernel.run import Run
    from orkas_lab.traces.database import Database, Parameters
    from orkas_lab.traces.lookup import Lookup

PROBLEMS_SHOWN = 5


@explains_arguments
def load(path: PathLike | Iterable[PathLike], *, workers: Any = None, progress: bool | None = None) -> "Traces":
    """Open a trace file, a folder, a glob, a journal or a list of those. The format is recognised from the content.

    `workers` is a number of processes or a `dask.distributed.Client`; by default a large source uses every core.
    What could not be read is listed in `.report`.
    """
    is_one = isinstance(path, str) or hasattr(path, "columns")
    paths: list[Any] = list(path) if isinstance(path, Iterable) and not is_one else [path]
    traces = Traces(ingest(paths, workers, progress))
    if not len(traces):
        raise InputError(" ".join([f"No runs were found in {', '.join(map(str, paths))}.", *traces.skipped()]))
    return traces


@explains_arguments
class Traces(Analyses):
    """Runs as tables: `runs`, `spans`, `messages`, `notes` and `report`. docs/traces.md explains each column."""

    def __init__(self, dataset: Dataset, run_ids: "pa.Array | None" = None) -> None:
        self._dataset = dataset
        self._run_ids = run_ids
        self._frames: dict[str, pd.DataFrame] = {}
        self._lock = threading.RLock()

    @classmethod
    def from_spans(cls, spans: Iterable[Span]) -> "Traces":
        """Spans held in memory, with one run for each trace id."""
        return cls(Dataset.in_memory(batch_of(spans)))

    @property
    def runs(self) -> "pd.DataFrame":
        """One row a run, with the source's own metadata and your notes and labels as columns."""
        return self._frame("runs")

    @property
    def spans(self) -> "pd.DataFrame":
        """One row for each model call, tool call, wait or other span. On a large dataset, prefer `sql`."""
        return self._frame("spans")

    @property
    def messages(self) -> "pd.DataFrame":
        """One row a message. Tool results are in `spans`."""
        return self._frame("messages")

    @property
    def notes(self) -> "pd.DataFrame":
        return self._frame("notes")

    @property
    def report(self) -> "pd.DataFrame":
        """What loading skipped, repaired or noted, each with its file, place and cause."""
        return self._frame("report")

    def sql(self, query: str, parameters: "Parameters" = None, **frames: Any) -> "pd.DataFrame":
        """Run DuckDB SQL over the tables. Each keyword adds a DataFrame or an Arrow table under that name."""
        from orkas_lab.traces.frames import to_pandas

        return to_pandas(self.arrow(query, parameters, **frames))

    def arrow(self, query: str, parameters: "Parameters" = None, **frames: Any) -> "pa.Table":
        """As `sql`, giving an Arrow table."""
        return self._current().arrow(query, parameters, **frames)

    def run(self, run_id: str) -> "Run":
        """One run, by its id or a unique start of it. A journal's runs are the stored runs themselves."""
        return self._lookup.run(run_id)

    def filter(self, which: Any = None, parameters: "Parameters" = None, /, **equal: Any) -> "Traces":
        """The same tables, cut down to some runs.

        `which` is a SQL condition on `runs`, a boolean Series over `.runs`, a DataFrame with a `run_id` column, or ids.
        Each keyword names a column of `runs`, and the value or list of values that it must have.
        """
        from orkas_lab.traces.frames import select_runs

        return Traces(self._dataset, select_runs(self._current(), which, parameters, equal))

    @property
    def unfiltered(self) -> "Traces":
        """All the runs that were loaded, whatever `filter` has left out."""
        return self if self._run_ids is None else self._whole

    def summary(self) -> dict[str, Any]:
        """Totals over all runs. One that no run records is None."""
        if self._run_ids is None:
            return dict(self._dataset.manifest.summary)
        sums = (
            f"sum({column})::{'DOUBLE' if column == 'seconds' else 'BIGINT'} AS {key}" for key, column in TOTALS.items()
        )
        return add_up(self.arrow(f"SELECT count(*) AS runs, {', '.join(sums)} FROM runs").to_pylist())

    def skipped(self) -> list[str]:
        """A line for each of the first files and lines that could not be read. `report` has them all."""
        return self._report_lines("action", "skipped") if self._dataset.manifest.skipped else []

    def unknown(self) -> list[str]:
        """As `skipped`, for the roles, operations and content blocks that were not known and so count as no call."""
        return self._report_lines("code", "unknown_") if self._dataset.manifest.unknown else []

    def _report_lines(self, column: str, start: str) -> list[str]:
        if isinstance(place := self._dataset.place, Path):
            rows = self._database.rows("report", f"starts_with({column}, ?)", [start])
        else:
            rows = [row for row in place.rows["report"] if getattr(row, column).startswith(start)]
        more = [f"... and {len(rows) - PROBLEMS_SHOWN} more."] if len(rows) > PROBLEMS_SHOWN else []
        return [*map(_describe, rows[:PROBLEMS_SHOWN]), *more]

    def to_parquet(self, folder: PathLike) -> Path:
        """Write one Parquet file for each table. `ol.load` opens the folder again."""
        from orkas_lab.traces.parquet_export import export_parquet

        return export_parquet(self._current(), self._dataset.manifest, self.summary(), as_path(folder))

    def to_otlp(self, path: PathLike) -> Path:
        """Write OTLP for Jaeger, Phoenix and the like: protobuf for ".pb", one object for ".json", else JSON Lines."""
        from orkas_lab.traces.otlp_export import export_otlp

        return export_otlp(self._lookup.every_run(), as_path(path))

    def __len__(self) -> int:
        return int(self._dataset.manifest.summary["runs"]) if self._run_ids is None else len(self._run_ids)

    def __repr__(self) -> str:
        totals = self.summary()
        known = {key: totals[f"{key}s"] for key in ("run", "model_call", "tool_call") if totals[f"{key}s"] is not None}
        counts = [f"{count:,} {key.replace('_', ' ')}{'' if count == 1 else 's'}" for key, count in known.items()]
        skipped = self._dataset.manifest.skipped
        return f"<Traces: {', '.join(counts)}{f'; {skipped:,} skipped, see .report' if skipped else ''}>"

    @cached_property
    def _whole(self) -> "Traces":
        return Traces(self._dataset)

    @cached_property
    def _database(self) -> "Database":
        from orkas_lab.traces.database import Database

        return Database(self._dataset, self._run_ids)

    @cached_property
    def _lookup(self) -> "Lookup":
        from orkas_lab.traces.lookup import Lookup

        return Lookup(self._database)

    def _current(self) -> "Database":
        """The database, with the notes that have been written since the last query."""
        with self._lock:
            if self._database.set_notes(self._lookup.notes()):
                self._frames.pop("runs", None)
                self._frames.pop("notes", None)
            return self._database

    def _frame(self, table: str) -> "pd.DataFrame":
        self._current()
        if table not in self._frames:
            self._frames[table] = self.sql(f"FROM {table}")
        return self._frames[table].copy(deep=False)


def _describe(row: ReportRow) -> str:
    run = f"run {row.run_id}" if row.action == "noted" else None
    line = mask_text(f"{', '.join(filter(None, (row.source, run, row.place)))}: {row.message}")
    return "".join(character if character.isprintable() else " " for character in line)
