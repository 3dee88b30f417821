"""From a row of `runs` to the `Run`, and to the notes that people have written since it was loaded."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from orkas_lab.errors import InputError, JournalError
from orkas_lab.journal.records import Note
from orkas_lab.journal.store import open_store
from orkas_lab.traces.batch import COPY_MARK
from orkas_lab.traces.database import Database
from orkas_lab.traces.readers.journal import EXPORTED_RUN, JOURNAL
from orkas_lab.traces.run_ids import SHOWN, whole_id
from orkas_lab.traces.sources import unmasked
from orkas_lab.traces.tables import NoteRow, RunRow, RunRows
from orkas_lab.traces.to_events import to_events

if TYPE_CHECKING:
    from orkas_lab.kernel.run import Run

RUNS_AT_ONCE = 2000


class Lookup:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._notes_store = open_store()
        sources = database.arrow("SELECT DISTINCT source FROM runs WHERE format = ? ORDER BY 1", [JOURNAL])
        self._stores = [self._notes_store, *(open_store(unmasked(path)) for path in sources["source"].to_pylist())]

    def notes(self) -> list[NoteRow]:
        latest: dict[tuple[str, int], Note] = {}
        for store in self._stores:
            # A damaged journal in the working folder is no reason to refuse a query on other files.
            with suppress(JournalError):
                latest |= {(run_id, note.step): note for run_id, note in store.all_notes()}
        return [NoteRow(run_id, note.step, note.text, note.label) for (run_id, _), note in latest.items()]

    def run(self, wanted: str) -> "Run":
        from orkas_lab.journal.bundle import read_bundle
        from orkas_lab.kernel.run import Run

        row = self._row(wanted)
        stored_id = row.run_id.partition(COPY_MARK)[0]
        if row.format == JOURNAL and row.source and (store := open_store(unmasked(row.source))).has(stored_id):
            return Run(store, stored_id)
        if row.format == EXPORTED_RUN and row.source and (path := unmasked(row.source)).exists():
            return Run(read_bundle(path, self._notes_store), stored_id)
        return Run.from_events(to_events(*next(self._with_rows([row]))), notes_store=self._notes_store)

    def every_run(self) -> Iterator[RunRows]:
        """Each run with its rows, a few at a time."""
        ids = self._database.arrow("SELECT run_id FROM runs")["run_id"].to_pylist()
        for start in range(0, len(ids), RUNS_AT_ONCE):
            yield from self._with_rows(self._database.rows_of("runs", ids[start : start + RUNS_AT_ONCE]))

    def _with_rows(self, runs: list[RunRow]) -> Iterator[RunRows]:
        found: dict[str, RunRows] = {run.run_id: (run, [], []) for run in runs}
        for span in self._database.rows_of("spans", list(found)):
            found[span.run_id][1].append(span)
        for message in self._database.rows_of("messages", list(found)):
            found[message.run_id][2].append(message)
        return iter(found.values())

    def _row(self, wanted: str) -> RunRow:
        if (run_id := whole_id(wanted, self._ids_starting_with)) is None:
            raise InputError(f"There is no run {wanted!r} here. traces.runs lists the ids.")
        row: RunRow = self._database.rows_of("runs", [run_id])[0]
        return row

    def _ids_starting_with(self, start: str) -> list[str]:
        query = f"SELECT run_id FROM runs WHERE starts_with(run_id, ?) ORDER BY length(run_id), run_id LIMIT {SHOWN}"
        found: list[str] = self._database.arrow(query, [start])["run_id"].to_pylist()
        return found
