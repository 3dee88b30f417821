from pathlib import Path

import faiss
import numpy as np
import pandas as pd
import pytest

import orkas_lab as ol
from tests.memory.toys import words

RANDOM = np.random.default_rng(0)
DOCUMENTS = RANDOM.standard_normal((60, 16), dtype=np.float32) * 3
QUERIES = DOCUMENTS[:20] + RANDOM.standard_normal((20, 16), dtype=np.float32) / 3
LABELS = {row: [row] for row in range(20)}


def filled(description, metric, vectors=DOCUMENTS):
    index = faiss.index_factory(vectors.shape[1], description, metric)
    index.add(vectors)
    return index


@pytest.mark.parametrize(
    ("description", "metric", "passes"),
    [
        ("Flat", faiss.METRIC_L2, np.less_equal),
        ("HNSW16", faiss.METRIC_L2, np.less_equal),
        ("Flat", faiss.METRIC_L1, np.less_equal),
        ("Flat", faiss.METRIC_INNER_PRODUCT, np.greater_equal),
    ],
)
def test_a_cutoff_is_in_the_indexs_own_units_and_direction(description, metric, passes):
    index = filled(description, metric)
    tuning = ol.Tuning(index, QUERIES, LABELS)
    scores, found = index.search(QUERIES, 5)
    for row in tuning.sweep().query("top_k == 5").iloc[1::9].itertuples():
        kept = passes(scores.astype(float), row.cutoff)
        assert row.returned == pytest.approx(kept.sum() / 20)
        assert row.recall == pytest.approx((kept & (found == np.arange(20)[:, None])).sum() / 20)
    assert tuning.recommend().held_out.value > 0.7


def test_the_baseline_on_unit_vectors_is_the_same_for_both_metrics():
    documents, queries = (array / np.linalg.norm(array, axis=1, keepdims=True) for array in (DOCUMENTS, QUERIES + 2))
    l2, inner = (
        ol.Tuning(filled("Flat", metric, documents), queries, LABELS)
        for metric in (faiss.METRIC_L2, faiss.METRIC_INNER_PRODUCT)
    )
    assert (l2.cutoff, inner.cutoff) == (0.5, 0.75)
    assert l2.metrics() == inner.metrics()
    assert 0 < l2.metrics()["empty"] < 1


def test_ids_and_texts_come_from_the_index_or_the_corpus():
    texts = ["Refunds take five days", "Kettles need descaling"]
    mapped = faiss.IndexIDMap(faiss.IndexFlatL2(256))
    mapped.add_with_ids(words(texts), np.array([900, 800]))
    faiss.write_index(filled("Flat", faiss.METRIC_L2, words(texts)), "notes.faiss")
    for index, options in [
        (mapped, {"corpus": {800: texts[1], 900: texts[0]}}),
        (mapped, {"corpus": texts}),
        ("notes.faiss", {"corpus": pd.DataFrame({"id": [900, 800], "text": texts})}),
        ("notes.faiss", {"corpus": texts, "ids": [900, 800]}),
    ]:
        tuning = ol.Tuning(index, {"descaling kettles": 800}, embedder=words, **options)
        first = tuning.hits("descaling kettles").iloc[0]
        assert (first.id, first.text, first.score, first.relevant) == ("800", texts[1], 1, True)
        assert tuning.metrics(1, None)["tokens"] == 6


def test_an_inverted_index_with_ids_of_its_own():
    index = faiss.IndexIVFFlat(faiss.IndexFlatL2(16), 16, 1)
    index.train(DOCUMENTS)
    index.add_with_ids(DOCUMENTS, np.arange(60)[::-1] * 10)
    labels = {row: (59 - row) * 10 for row in range(20)}
    assert ol.Tuning(index, QUERIES, labels).metrics(1, None)["recall"] == 1


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda index: ol.Tuning(index, ["a query"]), "vectors=, or pass embedder="),
        (lambda index: ol.Tuning(index, ["a query"], embedder=words), "16 finite numbers"),
        (lambda index: ol.Tuning(index, QUERIES, corpus=["one"]), "60 vectors"),
        (lambda index: ol.Tuning(index, QUERIES).apply(), "Apply needs an ol.Memory"),
        (lambda index: ol.Tuning(index, QUERIES).metrics(5, "auto"), "needs an ol.Memory"),
        (lambda index: ol.Tuning(faiss.IndexBinaryFlat(16), QUERIES), "float vectors"),
        (lambda index: ol.Tuning("missing.db"), "There is no missing.db"),
        (lambda index: ol.Tuning(None), "must be"),
    ],
)
def test_what_cannot_be_tuned_says_why(use, message):
    with pytest.raises(ol.InputError, match=message):
        use(filled("Flat", faiss.METRIC_L2))


def test_results_with_a_distance_column_rank_the_nearest_first():
    results = pd.DataFrame({"query": "a query", "doc_id": ["far", "near"], "distance": [9.0, 2.0]})
    tuning = ol.Tuning(results, labels={"a query": "near"})
    assert list(tuning.hits("a query", 5, 3).query("returned").id) == ["near"]


def test_a_memory_is_opened_by_its_path_and_scope_with_whole_number_ids():
    with ol.Memory("memory.db", embedder=words, scope="ann") as memory:
        memory.add(["Refunds take five days", "Kettles need descaling"], [1, 2])
    tuning = ol.Tuning("memory.db", {"descaling kettles": [2]}, embedder=words, scope="ann")
    assert tuning.metrics(1, None)["recall"] == 1


def test_clicks_on_query_vectors_do_not_label_other_vectors():
    index = filled("Flat", faiss.METRIC_L2)
    ol.Tuning(index, QUERIES).label(0, 7)
    assert list(ol.Tuning(index, QUERIES).labels.doc_id) == ["7"]
    assert ol.Tuning(index, QUERIES[10:]).labels.empty


@pytest.mark.parametrize("name", ["first", "first.bak"])
def test_a_memory_is_told_from_a_run_by_what_it_holds(name):
    with ol.Memory(f"memory-{name}", embedder=words) as memory:
        memory.add("ginger cat", "cat")
    Path(name).write_text("cat Q0 cat 1 0.9 mine\n")
    assert ol.Tuning(name, labels={"cat": ["cat"]}).metrics(1, None)["recall"] == 1
    assert ol.Tuning(f"memory-{name}", labels={"cat": ["cat"]}, embedder=words).metrics(1, None)["recall"] == 1
