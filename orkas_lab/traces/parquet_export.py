"""The tables as a folder of Parquet files that any tool reads."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import duckdb

from orkas_lab.errors import InputError
from orkas_lab.files import replacing
from orkas_lab.traces.database import Database, literal
from orkas_lab.traces.dataset import MANIFEST, Manifest, write_manifest
from orkas_lab.traces.tables import FORMAT_VERSION, TABLES


@contextmanager
def exporting(path: Path) -> Iterator[Path]:
    """`replacing`, with failures explained."""
    try:
        with replacing(path) as scratch:
            yield scratch
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place, or free some space.") from error


def export_parquet(database: Database, source: Manifest, summary: dict[str, Any], folder: Path) -> Path:
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir()) and not (folder / MANIFEST).exists()):
        raise InputError(f"{folder} already holds something else. Name a new or empty folder.")
    options = (
        f"FORMAT parquet, COMPRESSION zstd, USE_TMP_FILE false, KV_METADATA {{orkas_lab_traces: '{FORMAT_VERSION}'}}"
    )
    # No table takes its place until all are written, so a full disk cannot mix two exports.
    with ExitStack() as written, database.cursor() as cursor:
        for table in TABLES:
            scratch = written.enter_context(exporting(folder / f"{table}.parquet"))
            try:
                cursor.execute(f"COPY {table} TO {literal(str(scratch))} ({options})")
            except duckdb.IOException as error:
                raise OSError(errno.EIO, str(error)) from error
            scratch.chmod(0o600)
        write_manifest(Manifest(summary, source.metadata, source.skipped, source.unknown), folder)
    return folder
