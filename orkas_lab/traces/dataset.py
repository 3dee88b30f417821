"""A dataset at rest: rows in memory, or a folder of Parquet files with a manifest."""

from pathlib import Path
from typing import Any

import msgspec

from orkas_lab.errors import InputError
from orkas_lab.files import private_file, replacing
from orkas_lab.journal.masking import mask_text
from orkas_lab.traces.batch import Batch
from orkas_lab.traces.fields import LARGEST_COUNT
from orkas_lab.traces.tables import FORMAT_VERSION, TIME_COLUMNS, TOTALS

MANIFEST = "orkas-traces.json"


class Manifest(msgspec.Struct):
    summary: dict[str, Any]
    metadata: dict[str, str]
    """The SQL type of each metadata key that is a column."""
    skipped: int
    """How many lines and files the report lists as skipped."""
    unknown: int = 0
    """How many roles, operations and blocks it lists as unknown."""
    format: int = FORMAT_VERSION


class Dataset(msgspec.Struct):
    manifest: Manifest
    place: Batch | Path

    @classmethod
    def in_memory(cls, batch: Batch) -> "Dataset":
        return cls(manifest_of(batch), batch)

    @classmethod
    def open(cls, folder: Path) -> "Dataset":
        try:
            manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
        except (ValueError, RecursionError) as error:
            raise _damaged(folder, error) from error
        if manifest.format > FORMAT_VERSION:
            raise InputError(f"{folder} has table format {manifest.format}. Upgrade Orkas Lab to read it.")
        if not _is_summary(manifest.summary):
            raise _damaged(folder, "its totals are missing or are not numbers")
        return cls(manifest, folder)


def _is_summary(summary: dict[str, Any]) -> bool:
    has_totals = all(isinstance(summary.get(key, "missing"), int | float | None) for key in TOTALS)
    return has_totals and type(runs := summary.get("runs")) is int and 0 <= runs < LARGEST_COUNT


def _damaged(folder: Path, cause: object) -> InputError:
    return InputError(f"{folder / MANIFEST} is damaged ({cause}). Export the traces again.")


def manifest_of(batch: Batch) -> Manifest:
    runs = batch.rows["runs"]
    summary = add_up([{"runs": 1, **{key: getattr(run, column) for key, column in TOTALS.items()}} for run in runs])
    metadata = {mask_text(key): kind for key, kind in batch.metadata.items()}
    skipped = sum(row.count for row in batch.rows["report"] if row.action == "skipped")
    unknown = sum(row.count for row in batch.rows["report"] if row.code.startswith("unknown_"))
    return Manifest(summary, metadata, skipped, unknown)


def add_up(summaries: list[dict[str, Any]]) -> dict[str, Any]:
    """A total is None only when nothing recorded it."""
    known = {key: [summary[key] for summary in summaries if summary[key] is not None] for key in TOTALS}
    totals = {key: round(sum(values), 6) if values else None for key, values in known.items()}
    return {"runs": sum(summary["runs"] for summary in summaries), **totals}


def write_manifest(manifest: Manifest, folder: Path) -> None:
    with replacing(folder / MANIFEST) as scratch:
        scratch.write_bytes(msgspec.json.encode(manifest))


def write_part(chunks: list[Any], path: Path) -> None:
    """Some Arrow tables of one schema, as one file."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.concat_tables(chunks)
    # Dictionaries and statistics cost time on long texts, and gain nothing there. Nor do dictionaries on times.
    short = [name for name in table.column_names if name not in _LONG_TEXTS]
    repeating = [name for name in short if name not in {*TIME_COLUMNS, "seconds"}]
    pq.write_table(table, private_file(path), compression="lz4", use_dictionary=repeating, write_statistics=short)


_LONG_TEXTS = {
    "span_id",
    "call_id",
    "arguments",
    "result",
    "shown",
    "attributes",
    "text",
    "reasoning",
    "task",
    "output",
}
