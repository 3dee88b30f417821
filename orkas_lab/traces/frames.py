"""Between query results and pandas."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa

from orkas_lab.errors import InputError
from orkas_lab.traces.database import Database, Parameters, identifier

_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.int32(): pd.Int32Dtype(), pa.bool_(): pd.BooleanDtype()}


def to_pandas(table: pa.Table) -> pd.DataFrame:
    """Counts stay integers when some are missing."""
    # DuckDB gives the sum of integers as a decimal, which pandas would hold as objects.
    types = [
        (pa.float64() if kind.scale else pa.int64()) if pa.types.is_decimal(kind) else kind
        for kind in table.schema.types
    ]
    columns = [column.cast(kind) for column, kind in zip(table.columns, types, strict=True)]
    frame: pd.DataFrame = pa.table(columns, table.column_names).to_pandas(types_mapper=_NULLABLE.get)
    return frame


def select_runs(database: Database, which: Any, parameters: Parameters, equal: dict[str, Any]) -> pa.Array:
    """The ids of the runs that `Traces.filter` keeps."""
    if isinstance(which, pd.Series) and pd.api.types.is_bool_dtype(which):
        every_id = database.arrow("SELECT run_id FROM runs")["run_id"].to_pandas()
        which = every_id[which.index[which.fillna(False)]]
    elif isinstance(which, pd.DataFrame):
        if "run_id" not in (*which.columns, *which.index.names):
            raise InputError("A table that chooses runs needs a run_id column.")
        which = which["run_id"] if "run_id" in which else which.index.get_level_values("run_id")
    conditions, frames = [], {}
    if isinstance(which, str):
        conditions.append(f"({which})")
    elif which is not None:
        if not isinstance(which, Iterable):
            raise InputError(
                f"Choose runs by SQL, a boolean Series, a DataFrame or a list of ids, not by {type(which).__name__}."
            )
        equal = {**equal, "run_id": which}
    for number, (column, wanted) in enumerate(equal.items()):
        values = list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
        try:
            frames[f"wanted_{number}"] = pa.table({"value": pa.array(values, from_pandas=True)})
        except (pa.ArrowException, OverflowError) as error:
            raise InputError(f"{column} takes a plain value, or a list of values of one type: {error}") from None
        name = f"runs.{identifier(column)}"
        conditions.append(
            f"EXISTS (FROM wanted_{number} w WHERE cast_to_type(w.value, {name}) IS NOT DISTINCT FROM {name})"
        )
    query = f"SELECT run_id FROM runs WHERE {' AND '.join(conditions) or 'true'}"
    return database.arrow(query, parameters, **frames)["run_id"].combine_chunks()
