"""From files to a dataset.

Large sources take two passes, so that memory stays bounded. The first reads each piece: whole runs go straight to
Parquet, and spans to a scratch file, grouped by trace. The second brings each trace's spans together from wherever
they were, and makes its run.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from orkas_lab.errors import InputError
from orkas_lab.files import PathLike, as_path
from orkas_lab.journal.garbage import without_collection
from orkas_lab.traces import cache, limits, shuffle
from orkas_lab.traces.assemble import assemble
from orkas_lab.traces.batch import Batch, merge_types
from orkas_lab.traces.compression import is_compressed
from orkas_lab.traces.copied_calls import mark_copies, scan_logs
from orkas_lab.traces.dataset import MANIFEST, Dataset, Manifest, add_up, manifest_of, write_manifest, write_part
from orkas_lab.traces.pieces import Piece
from orkas_lab.traces.readers.base import Item
from orkas_lab.traces.reading import plan, problem, read_piece
from orkas_lab.traces.sealed import Scratch
from orkas_lab.traces.shuffle import Stretch
from orkas_lab.traces.sources import find_files
from orkas_lab.traces.span import Span
from orkas_lab.traces.tables import ReportRow
from orkas_lab.traces.workers import Workers

Part = tuple[Manifest, list[str]]
"""What one task wrote: its totals and its run ids."""
Thing = TypeVar("Thing")

_FILE_OVERHEAD = 8192
_PACKED_AT_ONCE = 500


def ingest(paths: list[PathLike], workers: Any = None, progress: bool | None = None) -> Dataset:
    files = find_files(paths)
    if len(paths) == 1 and (exported := as_path(paths[0]).resolve()) / MANIFEST in files:
        return Dataset.open(exported)
    try:
        is_small = _size_of(files) <= limits.IN_MEMORY and not workers and not any(map(is_compressed, files))
        folder = None if is_small else cache.folder_for(files)
        if folder and (folder / MANIFEST).exists():
            os.utime(folder)
            return Dataset.open(folder)
        with (
            tempfile.TemporaryDirectory(dir=folder and folder.parent) as scratch,
            closing(Workers(workers, progress)) as pool,
        ):
            return _ingest(files, folder, Scratch(Path(scratch)), pool)
    except OSError as error:
        raise InputError(
            f"The traces could not be loaded: {error}. If the disk is full, free some space, "
            "or set ORKAS_CACHE to a folder on another."
        ) from error


def batch_of(items: Iterable[Item]) -> Batch:
    """Some items in memory. The spans among them make one run for each trace id."""
    batch = Batch()
    return _assemble_into(batch, _by_trace(items, batch).values())


def _size_of(files: list[Path]) -> int:
    return sum(file.stat().st_size for file in files)


def _ingest(files: list[Path], folder: Path | None, scratch: Scratch, pool: Workers) -> Dataset:
    if pool.were_named or _size_of(files) > limits.PARALLEL:
        pool.spread()
    groups = _groups(((file.stat().st_size + _FILE_OVERHEAD, file) for file in files), limits.PIECE)
    planned = pool.map(_plan_files, [(size, (group, scratch)) for size, group in groups], "Opening")
    pieces = [piece for group in planned for found, _ in group for piece in found]
    report = [row for group in planned for _, rows in group for row in rows]
    if len(files) > 1:
        pieces = _with_copies_marked(pieces, pool)
    size = sum(piece.stop - piece.start for piece in pieces)
    if folder is None or (size <= limits.PIECE and not pool.were_named):
        with without_collection():
            batch = batch_of(_read(pieces, report))
        if folder is None or size <= limits.IN_MEMORY:
            return Dataset.in_memory(batch)
        written = [_write([batch], scratch, 0)]
    else:
        if size > limits.PARALLEL:
            pool.spread()
        written = _two_passes(pieces, report, scratch, pool)
    return _publish(written, scratch, folder)


def _with_copies_marked(pieces: list[Piece], pool: Workers) -> list[Piece]:
    whole_files = ((piece.stop, piece) for piece in pieces if not piece.start and not piece.is_lines)
    tasks = [(size, (group,)) for size, group in _groups(whole_files, limits.PIECE)]
    return mark_copies(pieces, [log for logs in pool.map(scan_logs, tasks, "Comparing") for log in logs])


def _two_passes(pieces: list[Piece], report: list[ReportRow], scratch: Scratch, pool: Workers) -> list[Part]:
    groups = list(_groups(((piece.stop - piece.start, piece) for piece in pieces), limits.PIECE)) or [(0, [])]
    tasks = [(size, (group, [] if number else report, scratch, number)) for number, (size, group) in enumerate(groups)]
    written = []
    traces: dict[str, list[Stretch]] = defaultdict(list)
    for part, stretches in pool.map(_first_pass, tasks, "Reading"):
        written.append(part)
        for trace_id, stretch in stretches.items():
            traces[trace_id].append(stretch)
    joined = _groups(
        ((sum(size for _, _, size in stretches), stretches) for stretches in traces.values()), limits.PIECE
    )
    second = [(size, (group, scratch, number)) for number, (size, group) in enumerate(joined, len(tasks))]
    return written + pool.map(_second_pass, second, "Joining spans")


def _groups(sized: Iterable[tuple[int, Thing]], limit: int) -> Iterator[tuple[int, list[Thing]]]:
    """Neighbours gathered up to a size."""
    total, group = 0, list[Thing]()
    for size, thing in sized:
        if group and total + size > limit:
            yield total, group
            total, group = 0, []
        total += size
        group.append(thing)
    if group:
        yield total, group


def _plan_files(files: list[Path], scratch: Scratch) -> list[tuple[list[Piece], list[ReportRow]]]:
    return [plan(file, scratch) for file in files]


def _read(pieces: list[Piece], report: list[ReportRow]) -> Iterator[Item]:
    return chain(report, *map(read_piece, pieces))


def _by_trace(items: Iterable[Any], batch: Batch) -> dict[str, list[Span]]:
    """Spans grouped by trace. Whatever else there is goes into the batch."""
    traces = defaultdict(list)
    for item in items:
        if type(item) is Span:
            traces[item.trace_id].append(item)
        else:
            batch.add(item)
    return traces


def _assemble_into(batch: Batch, traces: Iterable[list[Span]]) -> Batch:
    for spans in traces:
        try:
            batch.add(assemble(spans))
        except Exception as error:
            batch.add(problem(spans[0].source, f"trace {spans[0].trace_id}", error))
    return batch


def _first_pass(
    pieces: list[Piece], report: list[ReportRow], scratch: Scratch, number: int
) -> tuple[Part, dict[str, Stretch]]:
    batch, items = Batch(), _read(pieces, report)
    handfuls = iter(lambda: list(islice(items, _PACKED_AT_ONCE)), [])
    stretches = shuffle.put((_by_trace(handful, batch) for handful in handfuls), scratch, number)
    return _write([batch], scratch, number), stretches


def _second_pass(traces: list[list[Stretch]], scratch: Scratch, number: int) -> Part:
    handfuls = _groups(((sum(map(len, packed)), packed) for packed in shuffle.gather(traces, scratch)), limits.HANDFUL)
    return _write((_assemble_into(Batch(), map(shuffle.unpacked, group)) for _, group in handfuls), scratch, number)


def _write(batches: Iterable[Batch], scratch: Scratch, number: int) -> Part:
    chunks, parts = defaultdict(list), []
    for batch in batches:
        for name, table in batch.tables.items() if any(batch.rows.values()) else ():
            if len(table):
                chunks[name].append(table)
        parts.append((manifest_of(batch), [run.run_id for run in batch.rows["runs"]]))
    for name, tables in chunks.items():
        (scratch.folder / "tables").mkdir(mode=0o700, exist_ok=True)
        write_part(tables, scratch.folder / "tables" / f"{name}-{number:06}.parquet")
    return _merged(parts)


def _merged(parts: list[Part]) -> Part:
    manifests = [manifest for manifest, _ in parts]
    whole = Manifest(add_up([part.summary for part in manifests]), {}, sum(part.skipped for part in manifests))
    for part in manifests:
        whole.unknown += part.unknown
        merge_types(whole.metadata, part.metadata)
    return whole, [run_id for _, run_ids in parts for run_id in run_ids]


def _publish(written: list[Part], scratch: Scratch, folder: Path) -> Dataset:
    tables = scratch.folder / "tables"
    manifest, run_ids = _merged(written)
    if len(set(run_ids)) < len(run_ids):
        from orkas_lab.traces.collisions import separate_ids

        separate_ids(tables)
    write_manifest(manifest, tables)
    # Another process may have finished the same source first.
    with suppress(OSError):
        tables.rename(folder)
    cache.prune()
    return Dataset.open(folder)
