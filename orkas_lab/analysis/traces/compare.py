"""Two sets of runs, measure by measure, with an interval for each change."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import pandas as pd

from orkas_lab.analysis.intervals import Interval, bootstrap, wilson
from orkas_lab.analysis.traces.tables import Tables, require_run_columns
from orkas_lab.errors import InputError

MEASURES = {
    "passed": "passed",
    "finished": "outcome = 'finished'",
    "had_tool_error": "errored_tool_calls > 0",
    **{name: name for name in ("seconds", "steps", "tool_calls", "input_tokens", "output_tokens", "cost")},
}
FEWEST = 5
"""Resampling fewer values than this gives an interval that is far too narrow."""
MOST_RESAMPLED = 2000
"""Past this a mean is as good as normal."""
COLUMNS = ["measure", "before", "after", "change", "low", "high", "verdict", "runs_before", "runs_after", "pairs"]


def compare(
    before: Tables, after: Tables, measures: Sequence[str] | None, pair_by: str | None, confidence: float
) -> pd.DataFrame:
    from orkas_lab.traces.database import identifier

    names = [measures] if isinstance(measures, str) else list(measures or MEASURES)
    columns = [f"{MEASURES.get(name, identifier(name))} AS {identifier(name)}" for name in names]
    columns += [f"{identifier(pair_by)}::VARCHAR AS {identifier(pair_by)}"] if pair_by else []
    frames = []
    for tables in (before, after):
        require_run_columns(tables, [*names, *filter(None, [pair_by])], also=list(MEASURES))
        frames.append(tables.sql(f"SELECT {', '.join(columns)} FROM runs"))
    return compare_frames(frames[0], frames[1], names, pair_by or None, confidence)


def compare_frames(
    before: pd.DataFrame,
    after: pd.DataFrame,
    measures: Sequence[str],
    pair_by: str | None = None,
    confidence: float = 0.95,
) -> pd.DataFrame:
    """Each frame has a row a run, and a column of numbers or booleans for each measure.

    If both sides hold the same values of `pair_by`, such as tasks, each value counts once and is set against itself.
    That takes out how tasks differ, and repeated trials of one task do not pass for independent evidence.
    """
    if not 0 < confidence < 1:
        raise InputError(f"confidence is {confidence}. Give a share between 0 and 1, such as 0.95.")
    rows = []
    for measure in measures:
        old, new = before[before[measure].notna()], after[after[measure].notna()]
        if old.empty and new.empty:
            continue
        a, b = _numbers(old, measure), _numbers(new, measure)
        if is_paired := pair_by is not None and _same_keys(old[pair_by], new[pair_by]):
            a, b = a.groupby(old[pair_by]).mean(), b.groupby(new[pair_by]).mean()
            change = _paired(b - a, confidence, is_share=pd.api.types.is_bool_dtype(old[measure]))
        else:
            change = _difference(_estimate(old[measure], confidence), _estimate(new[measure], confidence))
        low, high = (change.low, change.high) if change else (math.nan, math.nan)
        verdict = "too few runs" if not change else "higher" if low > 0 else "lower" if high < 0 else "no clear change"
        sizes = len(old), len(new), len(a) if is_paired else None
        rows.append([measure, a.mean(), b.mean(), b.mean() - a.mean(), low, high, verdict, *sizes])
    return pd.DataFrame(rows, columns=COLUMNS).astype({"pairs": "Int64"})


def _numbers(runs: pd.DataFrame, measure: str) -> "pd.Series[float]":
    try:
        return runs[measure].astype(float)
    except (ValueError, TypeError):
        raise InputError(f"The column {measure!r} holds neither numbers nor booleans, so it has no mean.") from None


def _same_keys(a: pd.Series, b: pd.Series) -> bool:
    return not (a.hasnans or b.hasnans) and a.nunique() >= FEWEST and set(a) == set(b)


def _paired(changes: "pd.Series[float]", confidence: float, is_share: bool) -> Interval | None:
    """When a share moves alike in every pair, resampling would claim certainty. Wilson bounds the pairs unseen."""
    alike = wilson(0, len(changes), confidence)
    if is_share and alike and changes.nunique() == 1:
        change = changes.iloc[0]
        return Interval(change, change - alike.high * (1 + change), change + alike.high * (1 - change))
    return _estimate(changes, confidence)


def _estimate(values: pd.Series, confidence: float) -> Interval | None:
    if pd.api.types.is_bool_dtype(values):
        return wilson(int(values.sum()), len(values), confidence)
    numbers = values.astype(float)
    if len(numbers) <= MOST_RESAMPLED:
        return bootstrap(numbers, confidence) if len(numbers) >= FEWEST else None
    mean, reach = numbers.mean(), NormalDist().inv_cdf((1 + confidence) / 2) * numbers.std() / math.sqrt(len(numbers))
    return Interval(mean, mean - reach, mean + reach)


def _difference(a: Interval | None, b: Interval | None) -> Interval | None:
    """Newcombe's way of joining two independent intervals."""
    if a is None or b is None:
        return None
    change = b.value - a.value
    below, above = math.hypot(b.value - b.low, a.high - a.value), math.hypot(b.high - b.value, a.value - a.low)
    return Interval(change, change - below, change + above)
