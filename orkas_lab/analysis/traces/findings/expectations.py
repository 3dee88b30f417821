"""Runs held against what should have happened: their expected calls, or else a passing trial of the same task."""

import sys
import traceback
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

import pyarrow as pa

from orkas_lab.analysis.traces.findings.arguments import Made, differences, written
from orkas_lab.analysis.traces.findings.finding import Finding
from orkas_lab.analysis.traces.findings.writes import check_writes, unmatched, write_tools
from orkas_lab.analysis.traces.tables import IS_CALL, Tables
from orkas_lab.errors import InputError
from orkas_lab.journal.masking import Masker
from orkas_lab.journal.values import Call
from orkas_lab.traces.fields import parsed

Expected = Mapping[Any, Sequence[Call | Mapping[str, Any]]] | Literal[False] | None

RUNS_AT_ONCE = 20_000
MOST_PASSING = 20
"""How many passing trials of a task are searched for the one nearest to a failed trial."""

# Two benchmarks may number their tasks alike.
_JUDGED = """
    SELECT run_id, nullif(steps, 0) AS last_step, hash(format, coalesce(task_id, task), expected_calls) AS task_key
    FROM runs WHERE passed = ? AND coalesce(task_id, task) IS NOT NULL"""


def against_expectations(tables: Tables, writes: Iterable[str] | None, expected: Expected) -> Iterator[Finding]:
    wanted = _expected_calls(tables, expected)
    names = write_tools(tables, writes, also={call.tool for _, calls in wanted.values() for call in calls})
    if expected and writes is None and not names:
        raise InputError("No tool here is declared as a write. Name those that change something: writes=[...].")
    if wanted and writes is None and not names:
        hint = "These runs come with expected calls. To find missing, extra and wrong writes, name the tools that write"
        warnings.warn(f"{hint}: writes=[...]. Pass writes=[] to go without.", stacklevel=_callers_level())
    checked = list(wanted) if names else []
    for start in range(0, len(checked), RUNS_AT_ONCE):
        made = _calls(tables, some := checked[start : start + RUNS_AT_ONCE], names)
        for run_id in some:
            last_step, calls = wanted[run_id]
            yield from check_writes(run_id, last_step, [call for call in calls if call.tool in names], made[run_id])
    trials = [trial for trial in _trials(tables) if not (names and trial["run_id"] in wanted)]
    for start in range(0, len(trials), RUNS_AT_ONCE):
        yield from _against_trials(tables, trials[start : start + RUNS_AT_ONCE], names)


def _callers_level() -> int:
    """So that a warning points at the user's line, by whichever method it was reached."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe(1)))
    return next((level for level, name in enumerate(modules, 1) if not name.startswith("orkas_lab.")), 1)


def nearest_passing(tables: Tables, run_id: str) -> str:
    found = [trial["passing"] for trial in _trials(tables) if trial["run_id"] == run_id]
    if not found:
        raise InputError(
            f"{run_id} is not a failed run of a task that another run passed. Try ol.diff on any two runs."
        )
    made = _calls(tables, [run_id, *found[0]], set())
    return _nearest(made[run_id], {other: made[other] for other in found[0]})


def needs_writes(tables: Tables) -> bool:
    """Whether there are expected calls that cannot be checked until someone names the write tools."""
    has_expected = len(tables.arrow("SELECT 1 FROM runs WHERE expected_calls IS NOT NULL LIMIT 1")) > 0
    return has_expected and not write_tools(tables, None)


def _trials(tables: Tables) -> list[dict[str, Any]]:
    """Each failed run with the runs that passed its task, which a filter may have left out."""
    failed = tables.arrow(_JUDGED, [False])
    if not len(failed):
        return []
    query = f"""
        SELECT run_id, last_step, passing FROM failed
        JOIN (SELECT task_key, min(run_id, {MOST_PASSING}) AS passing FROM ({_JUDGED}) GROUP BY 1) USING (task_key)
        ORDER BY task_key"""
    trials: list[dict[str, Any]] = tables.unfiltered.arrow(query, [True], failed=failed).to_pylist()
    return trials


def _expected_calls(tables: Tables, expected: Expected) -> dict[str, tuple[int | None, list[Made]]]:
    """The last step and the expected calls of each run that has any. `expected` is by run id or task id."""
    if expected is False:
        return {}
    if expected is None:
        query = "SELECT run_id, nullif(steps, 0), expected_calls FROM runs WHERE expected_calls IS NOT NULL"
        rows = zip(*tables.arrow(query).to_pydict().values(), strict=True)
        return {run_id: (step, [_made(call) for call in parsed(calls)]) for run_id, step, calls in rows}
    if not isinstance(expected, Mapping) or not all(isinstance(calls, Iterable) for calls in expected.values()):
        raise InputError(
            "expected is a dict from a run's id or task id to its calls: {'7': [ol.Call('refund', {...})]}."
        )
    given = {str(key): [_made(call) for call in calls] for key, calls in expected.items()}
    rows = zip(*tables.arrow("SELECT run_id, nullif(steps, 0), task_id FROM runs").to_pydict().values(), strict=True)
    found = {
        run_id: (step, given[key])
        for run_id, step, task_id in rows
        if (key := run_id if run_id in given else task_id) in given
    }
    if given and not found:
        raise InputError(f"No key of expected, such as {next(iter(given))!r}, is the run_id or task_id of a run here.")
    return found


def _made(call: Call | Mapping[str, Any]) -> Made:
    """The traces are masked, so what they are held against must be too."""
    if isinstance(call, Call):
        return Made(call.tool, Masker().value(call.arguments))
    if not isinstance(call, Mapping) or not (tool := call.get("tool", call.get("name"))):
        raise InputError(f"An expected call is ol.Call(tool, arguments) or a dict with those keys, not {call!r:.60}.")
    return Made(tool, Masker().value(call.get("arguments", call.get("kwargs", {}))))


def _calls(tables: Tables, run_ids: Iterable[str], only: set[str]) -> dict[str, list[Made]]:
    """Each run's calls of the tools in `only`, or of all. A fork's include those that it inherited."""
    rows = tables.unfiltered.arrow(
        f"""
        WITH RECURSIVE forks AS MATERIALIZED (
            SELECT run_id, forked_from, fork_step FROM runs WHERE forked_from IS NOT NULL),
        lineage AS (
            SELECT run_id AS heir, run_id, NULL::BIGINT AS kept FROM wanted
            UNION SELECT heir, forked_from, least(kept, fork_step) FROM lineage JOIN forks USING (run_id))
        SELECT heir, name, arguments, step, call_index, status IS NOT DISTINCT FROM 'error' AS failed
        FROM spans JOIN lineage ON spans.run_id = lineage.run_id AND coalesce(step <= kept, true)
        WHERE {IS_CALL} AND (len($only::VARCHAR[]) = 0 OR name IN $only::VARCHAR[]) ORDER BY step, call_index""",
        {"only": sorted(only)},
        wanted=pa.table({"run_id": pa.array(run_ids, pa.string())}),
    )
    made = defaultdict(list)
    for run_id, tool, arguments, *rest in zip(*rows.to_pydict().values(), strict=True):
        made[run_id].append(Made(tool, parsed(arguments), *rest))
    return made


def _against_trials(tables: Tables, trials: list[dict[str, Any]], writes: set[str]) -> Iterator[Finding]:
    made = _calls(tables, {each for trial in trials for each in (trial["run_id"], *trial["passing"])}, writes)
    for trial in trials:
        run_id, passing = trial["run_id"], {other: _effective(made[other]) for other in trial["passing"]}
        reference = _nearest(made[run_id], passing)
        if writes:
            found = list(check_writes(run_id, trial["last_step"], passing[reference], made[run_id]))
        else:
            found = _divergence(run_id, trial["last_step"], _effective(made[run_id]), passing[reference], passing)
        for finding in found:
            finding.reference = reference
            yield finding


def _effective(calls: list[Made]) -> list[Made]:
    return [call for call in calls if not call.failed]


def _nearest(calls: list[Made], passing: dict[str, list[Made]]) -> str:
    return min(passing, key=lambda other: sum(map(len, unmatched(_effective(passing[other]), _effective(calls)))))


def _divergence(
    run_id: str, last_step: int | None, calls: list[Made], nearest: list[Made], passing: dict[str, list[Made]]
) -> list[Finding]:
    """With no word on which tools write, the last call that no passing trial made: lookups come first, deeds last."""
    missing, _ = unmatched(nearest, calls)
    _, unique = unmatched([call for trial in passing.values() for call in trial], calls)
    if unique:
        call = unique[-1]
        rivals = (list(differences(other.arguments, call.arguments)) for other in missing if other.tool == call.tool)
        finding = Finding(run_id, call.step, call.call_index, "diverged", call.tool, "", "in no passing trial")
        finding.message = f"No passing trial makes this call: {written(call.arguments)}"
        if found := min(filter(None, rivals), key=len, default=None):
            finding.field, finding.expected, finding.actual = found[0].field, *map(written, found[0][1:])
            finding.message = f"{finding.field} is {finding.actual}, where a passing trial has {finding.expected}."
            finding.signature = "other arguments than a passing trial"
        return [finding]
    if missing:
        message = f"A passing trial makes this call, and this run never does: {written(missing[-1].arguments)}"
        return [
            Finding(run_id, last_step, None, "diverged", missing[-1].tool, message, "left out, unlike a passing trial")
        ]
    return []
