"""Rows as Arrow tables, with credentials masked."""

import typing
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, reduce
from itertools import product
from operator import iadd
from typing import Any

import pyarrow as pa
from msgspec.structs import astuple, fields

from orkas_lab.journal.masking import Masker, mask_text, may_hold_secret
from orkas_lab.traces.fields import json_text, parsed
from orkas_lab.traces.tables import FORMAT_VERSION, JSON_COLUMNS, TABLES, TIME_COLUMNS, ReportRow

_TYPES = {int: pa.int64(), float: pa.float64(), bool: pa.bool_(), list[int]: pa.list_(pa.int32())}
_IDS = {"run_id", "span_id", "parent_id", "parent_run_id", "child_run_id", "forked_from", "source"}
_KEYS = {*_IDS, "kind", "status"}
_UNFIT = (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError)

Rows = dict[str, list[Any]]


@cache
def schema_of(table: str) -> pa.Schema:
    def arrow_type(name: str, annotation: Any) -> pa.DataType:
        if name in TIME_COLUMNS:
            return pa.timestamp("us", "UTC")
        options = (annotation, *typing.get_args(annotation))
        return next((_TYPES[option] for option in options if option in _TYPES), pa.string())

    columns = [(field.name, arrow_type(field.name, field.type)) for field in fields(TABLES[table])]
    return pa.schema(columns, {"orkas_lab_traces": str(FORMAT_VERSION)})


def to_arrow(rows: Rows) -> dict[str, pa.Table]:
    try:
        tables = _tables(rows)
    except _UNFIT:
        rows["report"] += list(_blank_unfit_cells(rows))
        tables = _tables(rows)
    return _tables(rows) if _mask_ids(rows, tables) | _mask(rows, tables) else tables


def _blank_unfit_cells(rows: Rows) -> Iterator[ReportRow]:
    """One value of the wrong type or size, as in a file edited by hand, must not cost every other run."""
    for name in TABLES:
        for field, row in product(schema_of(name), rows[name]):
            try:
                pa.scalar(getattr(row, field.name), field.type)
            except _UNFIT:
                setattr(row, field.name, None)
                message = f"A value does not fit {name}.{field.name}, which holds {field.type}. It is left empty."
                yield ReportRow(None, None, "repaired", "unfit_value", message, row.run_id)


def _tables(rows: Rows) -> dict[str, pa.Table]:
    return {name: _table(name, rows[name]) for name in TABLES}


def _table(name: str, rows: list[Any]) -> pa.Table:
    schema = schema_of(name)
    if not rows:
        return _empty_table(name)
    # Slicing one list takes half the time of zipping the rows.
    cells: list[Any] = reduce(iadd, map(astuple, rows), [])
    columns = (cells[index :: len(schema)] for index in range(len(schema)))
    return pa.Table.from_arrays(list(map(_array, columns, schema.types)), schema=schema)


@cache
def _empty_table(name: str) -> pa.Table:
    return schema_of(name).empty_table()


def _array(values: list[Any], kind: pa.DataType) -> pa.Array:
    is_empty = values[0] is None and values[-1] is None and values.count(None) == len(values)
    return pa.nulls(len(values), kind) if is_empty else pa.array(values, kind)


def _suspects(table: pa.Table, rows: list[Any], column: str) -> Iterator[Any]:
    """The rows whose cell may hold a credential. Most columns are cleared by one scan of their bytes."""
    chunks = (chunk for chunk in table[column].chunks if chunk.null_count < len(chunk))
    if any(may_hold_secret(chunk.buffers()[2].to_pybytes()) for chunk in chunks):
        yield from (row for row in rows if (text := getattr(row, column)) and may_hold_secret(text.encode()))


def _mask_ids(rows: Rows, tables: dict[str, pa.Table]) -> bool:
    """True if any may have changed. Each is masked by its own text alone, so that the tables still join."""
    changed = False
    for name, table in tables.items():
        for column in _IDS.intersection(table.column_names):
            for row in _suspects(table, rows[name], column):
                setattr(row, column, mask_text(getattr(row, column)))
                changed = True
    return changed


def _mask(rows: Rows, tables: dict[str, pa.Table]) -> bool:
    """True if it found any credential."""
    maskers: dict[str | None, Masker] = defaultdict(Masker)
    for name, table in tables.items():
        for column in _text_columns(name):
            for row in _suspects(table, rows[name], column):
                _mask_cell(row, column, maskers[row.run_id])
    # A credential that is labelled in one place may stand bare elsewhere in its run.
    leaky = {run_id: masker for run_id, masker in maskers.items() if masker.has_secrets}
    for name in TABLES if leaky else ():
        for row in rows[name]:
            for column in _text_columns(name) if row.run_id in leaky else ():
                if text := getattr(row, column):
                    setattr(row, column, leaky[row.run_id].text(text))
    return bool(leaky)


def _mask_cell(row: Any, column: str, masker: Masker) -> None:
    text = getattr(row, column)
    if column in JSON_COLUMNS and type(value := parsed(text)) in (dict, list):
        try:
            masked = masker.value(value)
        except RecursionError:
            masked = value
        text = text if masked == value else json_text(masked)
    setattr(row, column, masker.text(text))


@cache
def _text_columns(table: str) -> list[str]:
    return [field.name for field in schema_of(table) if field.type == pa.string() and field.name not in _KEYS]
