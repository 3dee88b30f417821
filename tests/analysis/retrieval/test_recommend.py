import numpy as np
import pytest

import orkas_lab as ol


def scored(count=200, seed=0):
    """Each query's answer scores from 0.5 up, and no other hit does. Every fourth query has no answer."""
    random = np.random.default_rng(seed)
    results = {f"q{row}": {f"d{id}": random.uniform(0, 0.4) for id in range(8)} for row in range(count)}
    labels = {query: [] if row % 4 == 0 else ["d0", "d1"] for row, query in enumerate(results)}
    for query, ids in labels.items():
        results[query] |= {id: random.uniform(0.5, 0.9) for id in ids}
    return ol.Tuning(results, labels=labels, corpus={f"d{id}": "word" * 10 for id in range(8)})


def test_it_finds_the_gap_between_answers_and_the_rest():
    found = scored().recommend()
    assert (found.top_k, found.cutoff) == (2, pytest.approx(0.45, abs=0.011))
    assert (found.held_out, found.chosen_on, found.tested_on) == ((1, 1, 1), 100, 100)
    assert found.gain.value == pytest.approx(1 - found.metrics["baseline"]["balanced"])
    assert "better than the baseline" in found.verdict


def test_limits_hold_on_the_queries_that_chose():
    tuning = scored()
    assert tuning.recommend("recall", max_tokens=8).metrics["recommended"]["recall"] == pytest.approx(0.5, abs=0.1)
    assert tuning.recommend("tokens", min_recall=1).held_out.value == pytest.approx(15, abs=0.3)
    assert tuning.recommend("recall", max_false_hits=0).metrics["recommended"]["false_hits"] == 0


def test_the_held_out_figure_is_not_flattered_by_the_choice():
    """Scores here say nothing about relevance, so whatever wins on one half won by luck."""
    shortfalls = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        results = {f"q{row}": {f"d{id}": random.uniform() for id in range(6)} for row in range(20)}
        tuning = ol.Tuning(results, labels=dict.fromkeys(results, "d0"))
        found = tuning.recommend("precision", seed=seed)
        on_choosing_half = 2 * tuning.metrics(*found.setting)["precision"] - found.held_out.value
        shortfalls.append(on_choosing_half - found.held_out.value)
    assert np.mean(shortfalls) > 0.05


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (8, {}, "needs 10 queries with a relevant document, and there are 6"),
        (40, {"aim": "speed"}, "aim must be one of"),
        (40, {"aim": "Tokens"}, "min_recall"),
        (40, {"min_recall": 80}, "a share from 0 to 1"),
        (40, {"max_tokens": 1, "min_recall": 0.9}, "No setting meets min_recall=0.9 with max_tokens=1"),
    ],
)
def test_it_says_why_there_is_no_recommendation(count, options, message):
    with pytest.raises(ol.InputError, match=message):
        scored(count).recommend(**options)
