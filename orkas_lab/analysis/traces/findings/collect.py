"""Every check's findings as one table, and that table grouped into kinds of failure."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

import pandas as pd
import pyarrow as pa

from orkas_lab.analysis.traces.findings import errors, excess
from orkas_lab.analysis.traces.findings.custom import Check, run_checks
from orkas_lab.analysis.traces.findings.expectations import Expected, against_expectations
from orkas_lab.analysis.traces.findings.finding import Finding, Thresholds
from orkas_lab.analysis.traces.findings.folding import fold
from orkas_lab.analysis.traces.findings.loops import loops
from orkas_lab.analysis.traces.tables import Tables
from orkas_lab.errors import InputError
from orkas_lab.traces.frames import to_pandas

EXAMPLES = 3

_FIELDS = ("run_id", "step", "call_index", "code", "tool", "message", "signature", "knock_ons")
_DETAILS = ("field", "expected", "actual", "reference")
_NUMBERS = {"step", "call_index", "knock_ons", "cause"}


def findings(
    tables: Tables,
    writes: Iterable[str] | None,
    expected: Expected,
    checks: Check | Iterable[Check],
    thresholds: Thresholds,
    knock_ons: bool,
) -> pd.DataFrame:
    by_run: dict[str, list[Finding]] = defaultdict(list)
    for finding in chain(
        errors.failed_calls(tables),
        errors.bad_arguments(tables),
        errors.unfinished(tables),
        errors.failed_runs(tables),
        loops(tables, thresholds),
        excess.oversized_results(tables, thresholds),
        excess.context_growth(tables, thresholds),
        excess.stalls(tables, thresholds),
        against_expectations(tables, writes, expected),
        run_checks(tables, checks),
    ):
        by_run[finding.run_id].append(finding)
    run_ids = tables.arrow("SELECT run_id FROM runs")["run_id"].to_pylist()
    folded = (finding for run_id in run_ids if run_id in by_run for finding in fold(by_run[run_id], thresholds))
    kept = [finding for finding in folded if knock_ons or finding.cause is None]
    columns = {name: [getattr(finding, name) for finding in kept] for name in (*_FIELDS, *_DETAILS)}
    if knock_ons:
        rows = {id(finding): row for row, finding in enumerate(kept)}
        columns["cause"] = [rows.get(id(finding.cause)) for finding in kept]
    schema = pa.schema([(name, pa.int64() if name in _NUMBERS else pa.string()) for name in columns])
    return to_pandas(pa.table(columns, schema))


def by_kind(found: pd.DataFrame) -> pd.DataFrame:
    """The findings, with an error that a run repeated under the same code as one that came once."""
    return found.assign(code=found["code"].replace("repeated-failure", "tool-error"))


def failures(tables: Tables, found: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(found, pd.DataFrame) or not set(_FIELDS) <= set(found.columns):
        raise InputError("failures takes rows of traces.findings(), with all of their columns.")
    return tables.sql(
        f"""
        WITH judged AS MATERIALIZED (SELECT run_id, passed FROM runs),
        hit AS (
            SELECT code, tool, signature, run_id, passed, count(*) AS findings, sum(knock_ons) AS knock_ons,
                arg_min(message, (step, message)) AS message
            FROM found JOIN judged USING (run_id) GROUP BY ALL)
        SELECT code, tool, signature, count(*) AS runs, sum(findings) AS findings, sum(knock_ons) AS knock_ons,
            count(*) FILTER (NOT passed) / (SELECT nullif(count(*), 0) FROM judged WHERE NOT passed) AS rate_in_failed,
            count(*) FILTER (passed) / (SELECT nullif(count(*), 0) FROM judged WHERE passed) AS rate_in_passed,
            arg_min(message, (passed IS true, run_id)) AS example,
            list(run_id ORDER BY passed IS true, run_id)[:{EXAMPLES}] AS example_runs
        FROM hit GROUP BY code, tool, signature
        ORDER BY count(*) FILTER (passed IS NOT true) DESC, runs DESC, code, tool, signature""",
        found=pa.Table.from_pandas(by_kind(found)[list(_FIELDS)]),
    )
