import shutil
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import orkas_lab as ol
from orkas_lab.kernel.recall import retrievals
from tests.memory.toys import noise, words
from tests.needs import ROOT

NOTES = pd.read_csv(ROOT / "datasets/support-notes.csv")
LABELS = ROOT / "datasets/support-labels.csv"
BROKEN = "The handle of my kettle wobbles."


@pytest.fixture
def memory():
    with ol.Memory("memory.db", embedder=words) as memory:
        memory.add(NOTES.text, NOTES.id)
        yield memory


@pytest.mark.parametrize("setting", [(3, 0.215, False), (4, "auto", False), (6, 0.2, True), (2, "auto", True)])
def test_after_apply_the_memory_returns_what_the_tuner_showed(memory, setting):
    def never_tied(texts):
        return words(texts, 32) + np.array(noise(texts)) / 100

    memory.reembed(never_tied)
    tuning = ol.Tuning(memory, LABELS)
    tuning.top_k, tuning.cutoff, tuning.fusion = setting
    assert (memory.top_k, memory.settings.fusion) == (5, False)
    tuning.apply()
    with ol.Memory("memory.db", embedder=never_tied) as reopened:
        assert (reopened.top_k, reopened.cutoff, reopened.settings.fusion) == setting
        found = {query: reopened.search(query) for query in tuning.results()["query"]}
    assert list(tuning.results().tokens) == [sum(hit.tokens for hit in hits) for hits in found.values()]
    assert list(tuning.hits(BROKEN).query("returned").id) == [hit.id for hit in found[BROKEN]] != []


def test_a_recommendation_is_compared_with_what_is_saved_and_can_be_applied(memory):
    tuning = ol.Tuning(memory, LABELS)
    plain = tuning.recommend()
    tuning.fusion = True
    fused = tuning.recommend("ndcg")
    assert fused.metrics["saved"] == plain.metrics["saved"]
    tuning.fusion = False
    tuning.apply(fused)
    assert (memory.top_k, memory.cutoff, memory.settings.fusion) == (*fused.setting, True)
    assert tuning.recommend("ndcg").verdict == "That is the saved setting already."


def test_without_labels_there_are_scores_empty_share_and_tokens(memory):
    metrics = ol.Tuning(memory, [BROKEN, "zz"]).metrics(1, 0.1)
    assert {name for name, value in metrics.items() if value is not None} == {"empty", "returned", "tokens"}
    assert (metrics["empty"], metrics["tokens"]) == (0.5, memory.search(BROKEN, 1, 0.1)[0].tokens / 2)


def test_clicks_count_at_once_and_come_back(memory):
    tuning = ol.Tuning(memory, ["zz"])
    tuning.label(tuning.add_query(BROKEN), "kettle-recall")
    tuning.label(BROKEN, "invoice")
    tuning.label(BROKEN, "invoice", None)
    tuning.label(BROKEN, "kettle-scale", False)
    assert tuning.metrics(50, None)["recall"] == 1
    clicks = Path("memory.db.clicks.jsonl")
    assert stat.S_IMODE(clicks.stat().st_mode) == 0o600
    clicks.write_bytes(clicks.read_bytes() + b'\n{"store": "cut o')
    tuning.no_answer("zz")

    again = ol.Tuning(memory, ["zz"])
    pd.testing.assert_frame_equal(again.labels, tuning.labels)
    assert list(again.labels.relevance) == [0, 1, 0]
    assert "was skipped" in again.notes[0]
    assert set(ol.Tuning(memory).results()["query"]) == {"zz", BROKEN}
    assert ol.Tuning(memory.scoped("another user")).results().empty


def test_a_hit_that_is_not_relevant_does_not_make_its_query_unanswerable(memory):
    tuning = ol.Tuning(memory, [BROKEN])
    tuning.label(BROKEN, "invoice", False)
    assert tuning.metrics()["false_hits"] is None


def test_stores_without_a_file_do_not_share_clicks():
    ol.Tuning(["one note", "another"], embedder=words).add_query("a note")
    assert len(ol.Tuning(["one note", "another", "a third"], embedder=words).results()) == 1
    assert ol.Tuning(["other notes"], embedder=words).results().empty


def test_a_file_of_labels_is_never_taken_for_clicks(memory):
    Path("labels.csv").write_text("query,doc_id\n")
    with pytest.raises(ol.InputError, match="not a file of clicks"):
        ol.Tuning(memory, clicks="labels.csv")


def test_a_credential_in_a_query_is_neither_shown_nor_saved(memory):
    key = "sk-ant-api03-" + "a1B2" * 20
    tuning = ol.Tuning(memory, {f"my key {key} fails": ["invoice"]})
    tuning.label(f"my key {key} fails", "newsletter")
    tuning.add_query(f"and {key}")
    assert key not in tuning.labels.to_csv() + tuning.results().to_csv() + Path("memory.db.clicks.jsonl").read_text()


def test_embedders_and_fusion_are_compared_without_changing_the_memory(memory):
    tuning = ol.Tuning(memory, LABELS)
    table = tuning.compare(noise).set_index(["embedder", "fusion"])
    assert table.ndcg["words", False] == tuning.metrics(10, None)["ndcg"]
    assert table.gain_high["noise", False] < 0
    assert table.ndcg["noise", True] > table.ndcg["noise", False]
    assert (memory.embedder_name, memory.settings.fusion) == ("words", False)


@pytest.mark.parametrize("setting", [(2, 0.2), (5, "auto"), (30, None)])
def test_a_fork_gets_the_prompt_that_was_foreseen(memory, setting):
    agent = ol.Agent(ol.ScriptedModel(["Done"]), memory=memory.but(top_k=1, cutoff=0.2), journal="runs.db")
    run = agent.run(BROKEN)
    tuning = ol.Tuning(memory, agent=agent)
    assert f"run-{run.id}" not in set(tuning.hits(BROKEN).id)
    assert tuning.affected(1, 0.2).empty
    tuning.set(*setting)
    [change] = tuning.affected().itertuples()
    [before], [after] = retrievals(run.events), retrievals(tuning.fork(change.run_id).events)
    assert set(after.shown) == {*before.shown, *change.added} - set(change.removed)
    assert change.tokens == sum(item.tokens for item in after.items) - sum(item.tokens for item in before.items)
    assert change.basis == ("recorded" if setting == (2, 0.2) else "searched again")
    assert memory.top_k == 5


def test_a_conversation_is_forked_at_the_message_whose_memories_change(memory):
    agent = ol.Agent(ol.ScriptedModel(["Hello", "Done"]), memory=memory.but(cutoff=0.99))
    run = agent.run("zz").send(BROKEN)
    tuning = ol.Tuning(memory, runs=run)
    [change] = tuning.affected(1, 0.2).itertuples()
    assert (change.step, change.query) == (2, BROKEN)
    fork = tuning.fork(run, top_k=1, cutoff=0.2)
    assert (fork.output, retrievals(fork.events)[-1].shown) == ("Done", change.added)


def test_a_fork_stays_in_its_runs_scope_and_other_stores_are_left_out(memory):
    theirs = memory.scoped("ann").but(cutoff=0.99)
    theirs.add("Ann's kettle wobbles", "private")
    model = ol.ScriptedModel(["Done"])
    run = ol.Agent(model, memory=theirs).run(BROKEN)
    elsewhere = ol.Agent(model, memory=ol.Memory("other.db", embedder=words)).run(BROKEN)
    tuning = ol.Tuning(memory, runs=[run, elsewhere])
    assert retrievals(tuning.fork(run, cutoff=0.1).events)[0].shown == ["private"]
    assert "another store" in tuning.notes[0]
    with pytest.raises(ol.InputError, match="agent="):
        ol.Tuning(memory, runs=ol.Journal()).fork(run.id)


def test_every_chart_is_a_figure(memory):
    asked = r"is $5 or $\frac{ right 退款"
    tuning = ol.Tuning(memory, LABELS)
    tuning.label(tuning.add_query(asked), "invoice")
    tuning.set(3, 0.333)
    figures = [tuning.plot_scores(), tuning.plot_heatmap(), tuning.plot_frontier(), tuning.plot_comparison()]
    [current] = [line for line in figures[2].axes[0].lines if line.get_label() == "current (3, 0.333)"]
    assert current.get_xydata()[0] == pytest.approx([tuning.metrics()["tokens"], tuning.metrics()["recall"]])
    assert asked in {text.get_text() for text in tuning.plot_hits(asked).findobj(Text)}
    unlabelled = ol.Tuning(memory.scoped("empty"), [BROKEN])
    for figure in [*figures, unlabelled.plot_scores(), unlabelled.plot_heatmap(), unlabelled.plot_frontier()]:
        figure.draw_without_rendering()


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda tuning: tuning.set(0), "top_k must be"),
        (lambda tuning: tuning.set(51), "higher depth="),
        (lambda tuning: tuning.set(5, 75), "a cosine from -1 to 1"),
        (lambda tuning: tuning.hits("unheard of"), "add_query"),
        (lambda tuning: tuning.label(BROKEN, "nowhere"), "No document has the id"),
        (lambda tuning: tuning.affected(), "no runs"),
        (lambda tuning: tuning.compare(), "needs queries with a relevant document"),
        (lambda tuning: tuning.plot_heatmap("f1"), "empty, returned, tokens"),
    ],
)
def test_a_mistake_names_the_next_move(memory, use, message):
    with pytest.raises(ol.InputError, match=message):
        use(ol.Tuning(memory, [BROKEN]))


def test_runs_of_another_store_with_the_same_name_are_left_out_unless_it_has_moved():
    with ol.Memory("ann/memory.db", embedder=words) as ann:
        run = ol.Agent(ol.ScriptedModel(["Done"]), memory=ann).run("My private question")
    with ol.Memory("bob/memory.db", embedder=words) as bob:
        assert ol.Tuning(bob, runs=run).summary()["queries"] == 0
    shutil.move("ann", "elsewhere")
    with ol.Memory("elsewhere", embedder=words) as moved:
        assert list(ol.Tuning(moved, runs=run).results()["query"]) == ["My private question"]
