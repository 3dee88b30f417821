"""DuckDB over a dataset's tables."""

import glob
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import msgspec
import pyarrow as pa

from orkas_lab.errors import InputError
from orkas_lab.files import cache_folder
from orkas_lab.traces.columns import schema_of
from orkas_lab.traces.dataset import Dataset
from orkas_lab.traces.tables import TABLES, TIME_COLUMNS, NoteRow, RunRow

Parameters = Sequence[Any] | dict[str, Any] | None

_RUNS = "SELECT *, NULL::VARCHAR AS notes, NULL::VARCHAR AS labels{metadata} FROM stored.runs WHERE {chosen}"
_RUNS_WITH_NOTES = """
    SELECT * EXCLUDE place{metadata}
    FROM (SELECT *, row_number() OVER () AS place FROM stored.runs) r
    LEFT JOIN (
        SELECT run_id, string_agg(nullif(text, ''), chr(10) ORDER BY step) AS notes,
            string_agg(DISTINCT nullif(label, ''), ', ' ORDER BY nullif(label, '')) AS labels
        FROM notes GROUP BY run_id) USING (run_id)
    WHERE {chosen} ORDER BY r.place"""


class Database:
    """Each table is a view named as in `TABLES`, cut down to `run_ids` where those are given. Any thread may query."""

    def __init__(self, dataset: Dataset, run_ids: pa.Array | None = None) -> None:
        spill = cache_folder() / "traces" / f"tmp-sql-{id(self):x}{threading.get_native_id()}"
        self._connection = duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": str(spill), "TimeZone": "UTC"}
        )
        self._connection.execute("CREATE SCHEMA stored")
        self._store(dataset)
        chosen = "true"
        if run_ids is not None:
            self._create("chosen", pa.table({"run_id": run_ids}))
            chosen = "run_id IN (FROM stored.chosen)"
        self._notes: list[NoteRow] | None = None
        self._metadata = dataset.manifest.metadata
        self._chosen = chosen
        self.set_notes([])
        self._connection.execute(f"""
            CREATE VIEW spans AS FROM stored.spans WHERE {chosen};
            CREATE VIEW messages AS FROM stored.messages WHERE {chosen};
            CREATE VIEW report AS FROM stored.report WHERE run_id IS NULL OR {chosen};""")

    def _store(self, dataset: Dataset) -> None:
        place = dataset.place
        if not isinstance(place, Path):
            for name, table in place.tables.items():
                self._create(name, table)
            return
        self._connection.execute("SET GLOBAL parquet_metadata_cache = true")
        for name in TABLES:
            if not any(place.glob(f"{name}*.parquet")):
                self._create(name, schema_of(name).empty_table())
                continue
            files = literal(f"{glob.escape(str(place))}/{name}*.parquet")
            columns = ", ".join(map(identifier, schema_of(name).names))
            with self.cursor() as cursor:
                cursor.execute(
                    f"CREATE VIEW stored.{name} AS SELECT {columns} FROM read_parquet({files}, hive_partitioning=false)"
                )

    def _create(self, name: str, table: pa.Table) -> None:
        with self.cursor() as cursor:
            cursor.register("given", table).execute(f"CREATE OR REPLACE TABLE stored.{name} AS FROM given")

    def set_notes(self, notes: list[NoteRow]) -> bool:
        """The notes that journals hold now. They take the place of stored ones on the same step. True if changed."""
        if notes == self._notes:
            return False
        self._notes = notes
        self._create("live_notes", pa.Table.from_pylist(msgspec.to_builtins(notes), schema_of("notes")))
        with self.cursor() as cursor:
            cursor.execute(f"""
                CREATE OR REPLACE VIEW notes AS
                FROM (FROM stored.live_notes UNION ALL
                    FROM stored.notes ANTI JOIN stored.live_notes USING (run_id, step))
                WHERE run_id IN (SELECT run_id FROM stored.runs WHERE {self._chosen})""")
            has_notes = cursor.execute("FROM notes LIMIT 1").fetchone() is not None
            runs = _RUNS_WITH_NOTES if has_notes else _RUNS
            metadata = "".join(f", {column}" for column in _metadata_columns(self._metadata))
            cursor.execute("CREATE OR REPLACE VIEW runs AS " + runs.format(metadata=metadata, chosen=self._chosen))
        return True

    @contextmanager
    def cursor(self) -> Iterator[duckdb.DuckDBPyConnection]:
        try:
            with self._connection.cursor() as cursor:
                yield cursor
        except duckdb.Error as error:
            raise InputError(
                f"{error}\nThe tables are {', '.join(TABLES)}; DESCRIBE lists a table's columns."
            ) from None

    def arrow(self, query: str, parameters: Parameters = None, **frames: Any) -> pa.Table:
        with self.cursor() as cursor:
            if not isinstance(parameters, Collection | None):
                raise InputError(f"A query's parameters are a list or a dict, not {type(parameters).__name__}.")
            for name, frame in frames.items():
                if frame is None:
                    raise InputError(f"{name} takes a DataFrame or an Arrow table, not None.")
                cursor.register(name, frame)
            result = cursor.sql(query, params=parameters)
            return pa.table({}) if result is None else result.to_arrow_table()

    def rows_of(self, table: str, run_ids: list[str]) -> list[Any]:
        return self.rows(table, f"run_id IN ({', '.join('?' * len(run_ids))})", run_ids)

    def rows(self, table: str, where: str, parameters: Parameters = None) -> list[Any]:
        """Stored rows as the structs that they were written from."""
        kind = TABLES[table]
        columns = (f"epoch_us({name})" if name in TIME_COLUMNS else identifier(name) for name in kind.__struct_fields__)
        with self.cursor() as cursor:
            found = cursor.execute(f"SELECT {', '.join(columns)} FROM stored.{table} WHERE {where}", parameters)
            return [kind(*row) for row in found.fetchall()]


def _metadata_columns(types: dict[str, str]) -> Iterator[str]:
    taken = {*RunRow.__struct_fields__, "notes", "labels"}
    for key, kind in types.items():
        name = key.replace("\0", "")
        while not name or name.lower() in taken:
            name = f"metadata_{name}"
        taken.add(name.lower())
        pointer = literal("/" + key.replace("~", "~0").replace("/", "~1").replace("\0", ""))
        if kind in ("BOOLEAN", "BIGINT", "DOUBLE", "VARCHAR"):
            yield f"try_cast(try(json_extract_string(metadata, {pointer})) AS {kind}) AS {identifier(name)}"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
