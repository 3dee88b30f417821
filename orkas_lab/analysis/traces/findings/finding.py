"""One finding, and the thresholds that decide what counts as one."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import msgspec

from orkas_lab.analysis.traces.tables import Tables
from orkas_lab.errors import InputError


@dataclass(frozen=True)
class Thresholds:
    repeats: int = 3
    """A loop is the same call and result this often with nothing new between. So many like errors are one failure."""
    result_tokens: int = 10_000
    """A tool result is oversized from here on."""
    context_tokens: int = 50_000
    """A context has grown when it passes this, and is `context_factor` times what the run began with."""
    context_factor: float = 4
    stall_seconds: float = 30
    """A call has stalled when it takes this long, and `stall_factor` times as long as its like."""
    stall_factor: float = 10

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, Real) or not float(value) >= 0:
                raise InputError(f"The threshold {name} is a number, 0 or more, not {value!r:.60}.")


class Finding(msgspec.Struct, gc=False):
    run_id: str
    step: int | None
    call_index: int | None
    code: str
    tool: str | None
    message: str
    signature: str = ""
    """With the code and the tool, what findings of one kind have in common."""
    field: str | None = None
    expected: str | None = None
    actual: str | None = None
    reference: str | None = None
    """The passing run that this one was held against."""
    arguments: str | None = None
    cause: "Finding | None" = None
    knock_ons: int = 0


def select(tables: Tables, query: str, parameters: Any = None) -> list[Finding]:
    """The query's columns are named as a finding's fields."""
    return [Finding(**row) for row in tables.arrow(query, parameters).to_pylist()]
