"""Choosing a setting on half of the labelled queries, and measuring it on the half that had no say."""

import hashlib
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from orkas_lab.analysis.intervals import Interval, bootstrap
from orkas_lab.analysis.retrieval.candidates import Numbers, Setting
from orkas_lab.analysis.retrieval.metrics import METRICS, Judged
from orkas_lab.analysis.retrieval.queries import Query
from orkas_lab.analysis.retrieval.sweep import Grid, sweep
from orkas_lab.analysis.retrieval.testbed import Testbed
from orkas_lab.errors import InputError
from orkas_lab.memory.values import Cutoff

AIMS = ("balanced", "f1", "precision", "recall", "ndcg", "mrr", "tokens")
FEWEST_ANSWERABLE = 10
_LIMITS = {"max_tokens": ("tokens", -1), "min_recall": ("recall", 1), "max_false_hits": ("false_hits", -1)}


class TooFewLabelsError(InputError):
    """There are not enough labelled queries to hold any out."""


@dataclass(frozen=True, repr=False)
class Recommendation:
    top_k: int
    cutoff: Cutoff
    fusion: bool
    aim: str
    held_out: Interval
    """The aim's mean on the queries that had no part in the choice, with its 95% interval."""
    gain: Interval
    """Its paired difference there from the setting named `against`."""
    against: str
    chosen_on: int
    tested_on: int
    settings: dict[str, Setting]
    """The recommended one and those that it is compared with, by name."""
    metrics: dict[str, dict[str, float | None]]
    """Each of those settings' metrics on the held-out queries."""

    @property
    def setting(self) -> Setting:
        return Setting(self.top_k, self.cutoff)

    @property
    def verdict(self) -> str:
        other = f"the {self.against} setting {self.settings[self.against]}"
        if self.setting == self.settings[self.against] and not any(self.gain):
            return f"That is the {self.against} setting already."
        gain = format(self.gain, f"+{METRICS[self.aim].written}")
        if self.gain.low <= 0 <= self.gain.high:
            return f"These queries cannot tell it from {other}: {gain}."
        is_better = (self.gain.value > 0) != (self.aim == "tokens")
        return f"It does {'better' if is_better else 'worse'} than {other}: {gain}."

    def to_dict(self) -> dict[str, Any]:
        intervals = {"held_out": self.held_out._asdict(), "gain": self.gain._asdict()}
        settings = {name: setting._asdict() for name, setting in self.settings.items()}
        return vars(self) | intervals | {"settings": settings, "verdict": self.verdict}

    def __repr__(self) -> str:
        metric = METRICS[self.aim]
        return (
            f"top_k={self.top_k}, cutoff={self.cutoff!r}, chosen on {self.chosen_on:,} queries.\n"
            f"{metric.title} on the other {self.tested_on:,}, with its 95% interval: "
            f"{self.held_out:{metric.written}}.\n{self.verdict}"
        )


def recommend(
    judged: Judged,
    testbed: Testbed,
    marks: Mapping[str, tuple[Judged, Setting]],
    *,
    fusion: bool,
    aim: str,
    limits: Mapping[str, float | None],
    seed: int,
) -> Recommendation:
    """`marks` are the settings to compare with, each on its own ranking: "baseline", and "saved" if there is one."""
    if (aim := str(aim).lower()) not in AIMS:
        raise InputError(f"aim must be one of {', '.join(AIMS)}, not {aim!r:.60}.")
    if aim == "tokens" and limits["min_recall"] is None:
        raise InputError("The fewest tokens are none at all. Give a lowest recall too, such as min_recall=0.8.")
    choosing, testing = halves(judged, testbed.queries, seed)
    setting = _best(sweep(judged.rows(choosing), testbed.depth), aim, limits)
    rivals = {"recommended": (judged, setting), **marks}
    tested = {name: (ranked.rows(testing), each) for name, (ranked, each) in rivals.items()}
    against = "saved" if "saved" in marks else "baseline"
    values, others = (ranked.per_query(each)[aim] for ranked, each in (tested["recommended"], tested[against]))
    held_out, gain = bootstrap(values), bootstrap(values - others)
    assert held_out and gain
    counts = [int(judged.counted(aim)[half].sum()) for half in (choosing, testing)]
    settings = {name: each for name, (_, each) in tested.items()}
    metrics = {name: ranked.means(each) for name, (ranked, each) in tested.items()}
    return Recommendation(*setting, fusion, aim, held_out, gain, against, counts[0], counts[1], settings, metrics)


def halves(judged: Judged, queries: Sequence[Query], seed: int) -> tuple[Numbers, Numbers]:
    """Each has half of the answerable queries and half of the unanswerable. Queries with one text stay together."""
    answerable, unanswerable = (
        {queries[row].text for row in np.flatnonzero(kind).tolist()} for kind in (judged.relevant, judged.unanswerable)
    )
    if len(answerable) < FEWEST_ANSWERABLE:
        raise TooFewLabelsError(
            f"A recommendation needs {FEWEST_ANSWERABLE} queries with a relevant document, and there are "
            f"{len(answerable)}. Label more."
        )

    def shuffled(text: str) -> bytes:
        return hashlib.blake2b(f"{seed} {text}".encode(errors="replace"), digest_size=8).digest()

    first = {text for kind in (answerable, unanswerable - answerable) for text in sorted(kind, key=shuffled)[::2]}
    chooses, labelled = np.array([query.text in first for query in queries]), judged.counted("balanced")
    return np.flatnonzero(labelled & chooses), np.flatnonzero(labelled & ~chooses)


def _best(grid: Grid, aim: str, limits: Mapping[str, float | None]) -> Setting:
    def values(name: str) -> Any:
        if name not in grid.values:
            needed = "the documents' texts, as corpus=" if name == "tokens" else "queries that have no answer"
            raise InputError(f"{METRICS[name].title} cannot be measured without {needed}.")
        return grid.values[name].ravel()

    cells, met = np.arange(len(values("recall"))), ""
    for name, limit in limits.items():
        if limit is None:
            continue
        metric, sign = _LIMITS[name]
        if not isinstance(limit, numbers.Real) or not 0 <= limit <= (np.inf if metric == "tokens" else 1):
            allowed = "0 or more" if metric == "tokens" else "a share from 0 to 1"
            raise InputError(f"{name} must be {allowed}, not {limit!r:.60}.")
        reached = sign * values(metric)[cells]
        if not len(cells := cells[reached >= sign * limit]):
            raise InputError(f"No setting meets {name}={limit:g}{met}. The nearest is {sign * reached.max():.3g}.")
        met += f" {'and' if met else 'with'} {name}={limit:g}"
    for name, sign in ((aim, -1 if aim == "tokens" else 1), (grid.cost, -1)):
        reached = sign * values(name)[cells]
        cells = cells[reached == reached.max()]
    # Of cutoffs that do equally well, the middle one is the least likely to tip over on other queries.
    equals = [setting for setting in map(grid.setting, cells.tolist()) if setting.top_k == grid.setting(cells[0]).top_k]
    return equals[-1] if equals[-1].cutoff == "auto" else equals[(len(equals) - 1) // 2]
