"""Every test here runs against a file and against a server."""

from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

import orkas_lab as ol
from tests.memory.toys import other_words, words

NOTES = {
    "cat": "ginger cat sleeps sofa",
    "refund": "refund order parcel damaged",
    "flight": "flight Lisbon delayed storm",
    7: "refund flight ticket cancelled",
}


def filled(memory):
    topics = [{"topic": "home"}, {"topic": "shop", "tags": ["money"]}, {"topic": "air"}, {"topic": "air", "n": 2}]
    memory.add(NOTES.values(), NOTES.keys(), metadata=topics)
    return memory


def ids(found):
    return [each.id for each in found]


def test_the_defaults(memory):
    assert (memory.top_k, memory.cutoff, len(memory), memory.search("anything")) == (5, "auto", 0, [])


def test_scores_are_cosines_and_a_number_is_a_plain_cutoff(memory):
    hits = filled(memory).search("refund order", cutoff=0.3)
    assert [(hit.id, hit.text) for hit in hits] == [("refund", NOTES["refund"]), (7, NOTES[7])]
    assert [hit.score for hit in hits] == pytest.approx([2 / 8**0.5, 1 / 8**0.5])
    assert ids(memory.search("refund order", cutoff=0.5)) == ["refund"]
    assert ids(memory.search("refund order", top_k=1, cutoff=0.3)) == ["refund"]
    assert len(memory.search("refund order", cutoff=None)) == 4


def test_auto_keeps_the_best_and_leaves_out_the_unrelated(memory):
    assert ids(filled(memory).search("refund damaged parcel")) == ["refund"]
    assert memory.search("quantum gravity") == memory.search("  ") == []


def test_a_ranking_gives_what_each_setting_would_find(memory):
    blank, ranking = filled(memory).rank(["", "refund flight"])
    assert blank.hits == []
    for top_k, cutoff in [(1, None), (3, 0.3), (5, 0.75), (5, "auto")]:
        assert ids(ranking.select(top_k, cutoff)[:1]) == ids(memory.search("refund flight", top_k, cutoff)[:1])
        assert len(ranking.select(top_k, cutoff)) == len(memory.search("refund flight", top_k, cutoff))
    assert ids(memory.rank(["refund order"], without=["refund", "absent"])[0].select(5, 0.1)) == [7]


@pytest.mark.parametrize("index", ["exact", "hnsw"])
def test_long_and_short_entries_come_back_whole(open_memory, index):
    memory, long = open_memory(index=index), "ginger cat " * 1000
    memory.add([long, "ginger cat sofa"], ["long", "short"], metadata=[{"n": 1}, {"n": 2}])
    found = [(hit.id, hit.text, hit.metadata) for hit in memory.search("ginger cat", cutoff=None)]
    assert found == [("long", long, {"n": 1}), ("short", "ginger cat sofa", {"n": 2})]
    open_memory().update("short", metadata={"n": 3})
    assert [hit.metadata for hit in memory.search("ginger cat", cutoff=None)] == [{"n": 1}, {"n": 3}]


def test_update_and_delete_reach_another_reader(open_memory):
    writer, reader = filled(open_memory()), open_memory(cutoff=0.3)
    assert ids(reader.search("ginger cat")) == ["cat"]
    writer.update("cat", "black dog barks", metadata={"age": 3})
    assert reader.search("ginger cat") == []
    assert [(hit.id, hit.metadata) for hit in reader.search("black dog")] == [("cat", {"topic": "home", "age": 3})]
    assert (writer.delete(["cat", "absent"]), writer.delete(where={"topic": "air"})) == (1, 2)
    assert ids(reader.search("black dog refund flight", cutoff=None)) == ["refund"]
    assert (writer.clear(), reader.search("refund"), reader.get("refund")) == (1, [], None)


@pytest.mark.parametrize("index", ["exact", "hnsw"])
def test_filters(open_memory, index):
    memory = filled(open_memory(cutoff=None, index=index))
    assert ids(memory.search("refund", where={"topic": "air"})) == [7, "flight"]
    assert ids(memory.search("refund", where={"topic": "air", "n": 2})) == [7]
    assert ids(memory.search("refund", where={"tags": "money"})) == ["refund"]
    assert ids(memory.entries({"topic": ["home", "shop"]})) == ["cat", "refund"]
    assert memory.search("refund", where={"topic') OR 1 --": "air"}) == []


def test_scopes_are_apart(memory):
    ann, bob = memory.scoped("ann"), memory.scoped("bob")
    ann.add("refund for ann", "same")
    bob.add("refund for bob", "same")
    assert [hit.text for hit in ann.search("refund for bob", cutoff=None)] == ["refund for ann"]
    assert memory.search("refund", cutoff=None) == []
    bob.delete("same")
    assert memory.scopes() == {"ann": 1}


def test_adding_twice_stores_once(memory):
    texts = pd.Series(["first note", "second note", "first note"], index=[5, 6, 7])
    assert memory.add(texts) == memory.add(texts)
    assert len(memory) == 2
    assert memory.add(["third note"], np.array([3])) == [3]


def test_the_columns_of_a_table_go_in_as_they_are(memory):
    user, ids = UUID(int=1), [UUID(int=2), UUID(int=3)]
    table = pd.DataFrame({"text": ["ginger cat", "black dog"], "seen": pd.to_datetime(["2026-05-01", None])})
    memory.scoped(user).add(table.text, ids, metadata=table[["seen"]])
    own = memory.scoped(str(user))
    assert [own.get(id).metadata for id in ids] == [{"seen": "2026-05-01T00:00:00"}, {"seen": None}]
    assert [hit.id for hit in own.search("cat", cutoff=None, where={"seen": table.seen[0]})] == [str(ids[0])]


def test_an_id_with_a_nul_cannot_stand_for_another(memory):
    with pytest.raises(ol.InputError, match="NUL"):
        filled(memory).delete("cat\0alogue")
    assert memory.get("cat")


def test_an_entry_is_found_by_its_key(memory):
    memory.add("Thirty days.", "answer", keys="refund deadline")
    memory.update("answer", "Sixty days.")
    for store in (memory, memory.copy(embedder=other_words)):
        assert [hit.text for hit in store.search("refund deadline", cutoff=0.99)] == ["Sixty days."]


def test_saved_settings_hold_unless_given(open_memory):
    first = open_memory(top_k=9)
    first.configure(top_k=2, cutoff=0.4)
    assert [(m.top_k, m.cutoff) for m in (first, open_memory(), open_memory(top_k=3))] == [(2, 0.4), (2, 0.4), (3, 0.4)]
    assert (first.but(cutoff="auto").cutoff, first.cutoff) == ("auto", 0.4)


def test_fusion_finds_words_that_the_embedder_misses(open_memory):
    memory = open_memory(top_k=1, cutoff=None)
    memory.add(["天气很好", "订单已经退款", "猫在睡觉"], ["weather", "refund", "cat"])
    assert ids(memory.but(fusion=True).search("退款")) == ["refund"] != ids(memory.search("退款"))
    memory.update("cat", "退款 退款")
    assert ids(memory.but(fusion=True).search("退款")) == ["cat"]


def test_given_vectors_must_be_the_embedders_own(memory):
    memory.add(["ginger cat"], vectors=words(["ginger cat"]) * 3)
    assert memory.search("ginger cat")[0].score == pytest.approx(1)
    with pytest.raises(ol.EmbedderError, match="not made by"):
        memory.add(["black dog"], vectors=other_words(["black dog"]))


def test_credentials_are_masked_before_they_are_stored(memory, tmp_path):
    secret = "sk-" + "A1b2" * 8
    memory.add(f"the key is {secret}", metadata={"note": secret}, keys=f"key {secret}")
    memory.knowledge.add(f"use {secret}")
    assert not any(secret.encode() in file.read_bytes() for file in tmp_path.glob("memory.db*"))


def test_threads_share_a_memory(memory):
    def work(number):
        memory.add(f"note word{number}", number)
        return number in ids(memory.search(f"note word{number}", cutoff=0.99))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(40)))
    assert len(memory) == 40


def test_bad_input_is_explained_and_stores_nothing(memory):
    for misuse, cause in [
        (lambda: memory.add(["fine", float("nan")]), "position 1"),
        (lambda: memory.add(["fine", " "]), "position 1"),
        (lambda: memory.add(["one", "two"], ["a"]), "2 texts and 1 ids"),
        (lambda: memory.add(["one", "two"], ["a", "a"]), "two different texts"),
        (lambda: memory.add("x" * 1_000_001), "Split it"),
        (lambda: memory.add("one", metadata={"when": object()}), "JSON"),
        (lambda: memory.add(pd.DataFrame({"text": ["one"]})), "one column"),
        (lambda: memory.search("one", cutoff=75), "from -1 to 1"),
        (lambda: memory.search("one", top_k=0), "top_k"),
        (lambda: memory.search(["one"]), "one string"),
        (lambda: memory.update("absent", "text"), "no entry"),
        (memory.delete, "what to delete"),
        (lambda: memory.knowledge.admit("absent"), "no knowledge entry"),
    ]:
        with pytest.raises(ol.InputError, match=cause):
            misuse()
    assert len(memory) == 0


def test_knowledge_counts_only_once_admitted(memory):
    knowledge = memory.knowledge
    seat = knowledge.propose("Aisle", "preference", subject="seat", source="a survey")
    wrong = knowledge.propose("Refunds are unlimited", source="a guess")
    assert knowledge.for_task("fly").entries == []
    knowledge.admit(seat, by="ann")
    knowledge.reject(wrong, "untrue")
    assert [(e.text, e.source, e.reviewed_by) for e in knowledge.for_task("fly").entries] == [
        ("Aisle", "a survey", "ann")
    ]
    assert knowledge.propose("Refunds are unlimited", source="again").status == "rejected"
    knowledge.add("Window", "preference", subject="seat")
    assert [entry.text for entry in knowledge.entries("admitted")] == ["Window"]


def test_a_reviewers_number_or_a_truthy_flag_leaves_knowledge_readable(memory):
    knowledge = memory.knowledge
    knowledge.admit(knowledge.propose("Aisle seat", source="chat"), by=42)
    knowledge.add("Be brief", "rule", shared=np.True_)
    first, second = knowledge.entries("admitted")
    assert (first.reviewed_by, second.shared) == ("42", True)
    with pytest.raises(ol.InputError, match="one of proposed, admitted"):
        knowledge.entries("pending")


def test_a_tool_can_review(memory):
    def checker(entry):
        return {"true": True, "false": False}.get(entry.text)

    for text in ("true", "false", "unsure"):
        memory.knowledge.propose(text, source="test")
    reviewed = memory.knowledge.verify(checker)
    assert [(e.status, e.reviewed_by) for e in reviewed] == [("admitted", "tool checker"), ("rejected", "tool checker")]
    assert [entry.text for entry in memory.knowledge.pending()] == ["unsure"]


def test_knowledge_keeps_to_its_scope_unless_shared(memory):
    memory.scoped("ann").knowledge.add("Likes tea", "preference")
    rule = memory.knowledge.add("Be brief", "rule", shared=True)
    assert memory.scoped("bob").knowledge.entries() == [rule]
    memory.knowledge.remove(rule)
    assert memory.scoped("bob").knowledge.entries() == []


def test_when_facts_do_not_fit_the_nearest_are_chosen(memory):
    for number in range(12):
        memory.knowledge.add(f"topic{number} " * 60)
    rule = memory.knowledge.add("Be brief", "rule")
    selection = memory.knowledge.for_task("about topic11")
    assert selection.entries[0] == rule and selection.entries[1].text.startswith("topic11")
    assert selection.left_out and len(selection.entries) + len(selection.left_out) == 13
