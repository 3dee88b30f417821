"""Findings from a user's own checks."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from orkas_lab.analysis.traces.findings.finding import Finding
from orkas_lab.analysis.traces.findings.signatures import signature
from orkas_lab.analysis.traces.tables import Tables
from orkas_lab.errors import InputError
from orkas_lab.journal.masking import mask_text
from orkas_lab.journal.records import CallRecord, Step

if TYPE_CHECKING:
    from orkas_lab.kernel.run import Run

Check = Callable[["Run"], Any]
"""It yields or returns messages, each alone or as `(place, message)`, where a place is a step, its number or a call."""


def run_checks(tables: Tables, checks: Check | Iterable[Check]) -> Iterator[Finding]:
    checks = list(checks) if isinstance(checks, Iterable) else [checks]
    if not all(map(callable, checks)):
        raise InputError("checks takes a function of a run, or a list of them.")
    for run_id in tables.arrow("SELECT run_id FROM runs")["run_id"].to_pylist() if checks else ():
        run = tables.run(run_id)
        for check in checks:
            name = getattr(check, "__name__", "").strip("<>_").replace("lambda", "") or "check"
            try:
                for item in _items(check(run)):
                    yield _finding(run_id, name.replace("_", "-"), item)
            except Exception as error:
                error.add_note(f"In the check {name}, on the run {run_id}.")
                raise


def _items(result: Any) -> Iterable[Any]:
    if result is None:
        return ()
    return result if isinstance(result, list | Iterator) else [result]


def _finding(run_id: str, code: str, item: Any) -> Finding:
    place, message = item if isinstance(item, tuple) and len(item) == 2 else (None, item)
    if not isinstance(message, str) or not isinstance(place, CallRecord | Step | int | None):
        raise InputError(f"A check gives a message, (step, message) or (call, message), or None. It gave {item!r:.60}.")
    message = mask_text(message)
    if isinstance(place, CallRecord):
        return Finding(run_id, place.step, place.index, code, place.tool, message, signature(message))
    return Finding(
        run_id, place.number if isinstance(place, Step) else place, None, code, None, message, signature(message)
    )
