"""Experience and knowledge in an agent's prompts, from a file and from a server."""

import pytest

import orkas_lab as ol
from orkas_lab.kernel.recall import retrievals
from tests.memory.toys import words


@ol.tool(effect="read")
def find_order(number: int) -> dict:
    return {"number": number, "state": "damaged"}


SCRIPT = [["Check first", ol.Call("find_order", {"number": 7})], "Refunded", "Anything else?"]


def watched(memory, script=SCRIPT, **settings):
    """An agent, and the text that memory put in each of its prompts."""
    recalled = []

    def decide(prompt):
        recalled.append("\n".join(message.content for message in prompt.messages if message.role == "system"))
        return script[prompt.step - 1]

    return ol.Agent(ol.ScriptedModel(decide), **{"tools": [find_order], "memory": memory} | settings), recalled


def test_a_finished_run_is_recalled_for_a_like_task_only(memory):
    agent, recalled = watched(memory)
    first = agent.run("Refund the damaged parcel")
    [entry] = memory.entries({"run": first.id})
    assert entry.text.splitlines() == [
        "Goal: Refund the damaged parcel",
        "Conclusion: Refunded",
        "Outcome: finished",
        "Decisions:",
        "- Check first",
        "Steps:",
        '- find_order({"number":7}) -> {"number":7,"state":"damaged"}',
    ]
    assert recalled == ["", ""]
    [retrieval] = retrievals(agent.run("Refund another damaged parcel").events)
    assert entry.text in recalled[2] == recalled[3]
    assert [(item.source, item.score) for item in retrieval.items] == [(f"run {first.id}", pytest.approx(0.75))]
    agent.run("Plan holidays")
    agent.but(memory=memory.scoped("bob")).run("Refund the damaged parcel")
    assert recalled[4:] == [""] * 4


@pytest.mark.parametrize(
    ("steps", "remark", "saved"), [(10, "So far", []), (11, "", []), (11, "So far", ["max_steps"])]
)
def test_an_unfinished_run_is_saved_past_ten_steps_if_it_has_a_conclusion(memory, steps, remark, saved):
    script = [[remark, ol.Call("find_order", {"number": number})] for number in range(steps)]
    watched(memory, script, max_steps=steps)[0].run("Search")
    assert [entry.metadata["outcome"] for entry in memory.entries()] == saved


def test_a_long_run_is_saved_before_it_ends(memory):
    script = [["So far", ol.Call("find_order", {"number": number})] for number in range(12)]
    run = watched(memory, [*script, "Found"])[0].start("Search")
    for _ in script:
        run.step()
    assert [entry.metadata["outcome"] for entry in memory.entries()] == ["unfinished"]
    run.resume()
    assert [entry.metadata["conclusion"] for entry in memory.entries()] == ["Found"]


def test_forks_samples_and_replays_neither_write_nor_see_their_own_answer(memory):
    agent, recalled = watched(memory)
    run = agent.run("Refund the damaged parcel")
    before = memory.entries()
    run.fork(0).fork(0).send("Refund the damaged parcel again")
    run.sample(1, 2)
    assert run.replay().divergence is None
    assert memory.entries() == before and set(recalled) == {""}


def test_a_replay_reuses_what_was_recalled_and_a_fork_can_search_anew(memory):
    memory.add(["damaged parcel policy", "damaged goods form"], ["policy", "form"])
    rule = memory.knowledge.add("Be brief", "rule")
    agent, recalled = watched(memory.but(cutoff=0.6))
    run = agent.run("damaged parcel")
    [retrieval] = retrievals(run.events)
    assert retrieval.shown == ["policy"]
    assert [(item.id, item.why) for item in retrieval.missed] == [("form", "below the cutoff 0.6")]
    assert [hit.id for hit in retrieval.ranking.select(5, 0.3)] == ["policy", "form"]
    wider = run.fork(1, memory=memory.but(cutoff=0.3))
    assert retrievals(wider.events)[-1].shown == ["policy", "form"] and "goods form" in recalled[-1]
    memory.clear()
    run.fork(1)
    assert recalled[-1] == recalled[0]
    memory.knowledge.remove(rule)
    assert run.replay().divergence is None and wider.replay().divergence is None
    assert run.replay(agent.but(memory=None)).divergence.kind == "prompt"


def test_a_further_message_is_searched_for_too(memory):
    memory.add(["damaged parcel policy", "ginger cat Tripod"])
    agent, recalled = watched(memory)
    run = agent.run("damaged parcel").send("ginger cat")
    assert "Tripod" not in recalled[1] and "Tripod" in recalled[2] and "policy" in recalled[2]
    assert run.replay().divergence is None
    assert [entry.metadata["requests"] for entry in memory.entries({"kind": "experience"})] == [["ginger cat"]]


def test_an_agents_proposal_enters_a_prompt_only_once_admitted(memory):
    script = [ol.Call("propose_knowledge", {"text": "Aisle seats", "kind": "preference"}), "Noted"]
    agent, recalled = watched(memory.but(cutoff=1), script, tools=[ol.proposal_tool(memory)])
    run = agent.run("first")
    agent.run("second")
    assert set(recalled) == {""}
    [entry] = memory.knowledge.pending()
    assert entry.source == f"run {run.id}, call 1.0"
    assert run.fork(0, decision=ol.Call("propose_knowledge", {"text": "From a fork"})).pending
    memory.knowledge.admit(entry)
    events = agent.run("third").events
    assert recalled[-1] == "The user's preferences:\n- Aisle seats"
    details = next(event.payload["details"] for event in events if event.payload.get("source") == "knowledge")
    assert (details["tier"], details["items"][0]["source"]) == ("long", entry.source)


def test_a_memory_turns_the_window_on():
    assert watched("memory.db")[0].window == ol.Window(20, 4000)
    agent, recalled = watched(ol.Memory(":memory:", embedder=words), window=False)
    agent.run("damaged parcel")
    assert agent.window is None and agent.run("damaged parcel").output == "Refunded" and "Goal" in recalled[-1]


def test_a_run_that_cannot_be_saved_is_still_returned():
    memory = ol.Memory("memory.db", embedder=words)
    run = watched(memory)[0].start("Refund")
    run.step()
    memory.close()
    with pytest.warns(RuntimeWarning, match="not saved"):
        assert run.resume().output == "Refunded"


def test_experience_does_not_crowd_out_a_note_that_bears_on_the_task(memory):
    memory.add(["damaged parcel policy: ask for photos", "ginger cat Tripod"], ["policy", "cat"])
    agent, _ = watched(memory.but(top_k=2))
    shown = [retrievals(agent.run("Refund damaged parcel").events)[0].shown for _ in range(4)]
    assert all("policy" in ids and "cat" not in ids for ids in shown)
    assert [len(ids) for ids in shown] == [1, 2, 2, 2]


def test_a_run_is_returned_although_its_embedder_fails_at_the_end():
    def embed(texts):
        if answered:
            raise ConnectionError("The embedder is down.")
        return words(texts)

    def answer(prompt):
        answered.append(prompt)
        return "Refunded"

    answered = []
    agent = ol.Agent(ol.ScriptedModel(answer), memory=ol.Memory("memory.db", embedder=embed))
    with pytest.warns(RuntimeWarning, match="not saved.*embedder is down"):
        assert agent.run("Refund").output == "Refunded"


def test_a_run_cannot_go_on_in_another_scope(memory):
    ann, bob = memory.scoped("ann"), memory.scoped("bob")
    paid = []
    pay = ol.tool(lambda: paid.append(1), name="pay", effect="write")
    agent = ol.Agent(ol.ScriptedModel([ol.Call("pay"), "Paid"]), [pay], memory=ann)
    run = ol.Journal().run(agent.run("Pay my rent").id)
    with pytest.raises(ol.InputError, match="scope 'ann'"):
        run.approve(run.pending[0], agent=agent.but(memory=bob))
    assert not paid
    run.approve(run.pending[0], agent=agent)
    assert (len(ann), len(bob), paid) == (1, 0, [1])


def test_a_fork_changes_scope_only_when_it_is_asked_to(memory):
    agent, _ = watched(memory.scoped("ann"))
    run = agent.run("Refund my parcel")
    agent.memory = memory.scoped("bob")
    for travel in (lambda: run.fork(0), lambda: run.sample(1, 1), lambda: run.send("Thanks")):
        with pytest.raises(ol.InputError, match="scope 'ann'"):
            travel()
    fork = run.fork(1, memory=agent.memory)
    assert retrievals(fork.events)[-1].scope == "bob"
    with pytest.raises(ol.InputError, match="scope 'bob'"):
        fork.send("Thanks", agent=agent.but(memory=memory.scoped("ann")))


def test_an_agent_cannot_propose_into_another_scope(memory):
    agent, _ = watched(memory, tools=[ol.proposal_tool(memory)])
    with pytest.raises(ol.InputError, match="into the scope 'default'"):
        agent.but(memory=memory.scoped("bob")).run("I sit on the aisle")
    assert ol.Journal().runs() == []


def test_a_sample_with_another_memory_has_that_memorys_knowledge(memory):
    ann, bob = memory.scoped("ann"), memory.scoped("bob")
    ann.knowledge.add("Aisle", "preference")
    bob.knowledge.add("Window", "preference")
    agent, recalled = watched(ann)
    run = agent.run("Book a seat")
    ann.knowledge.add("Economy", "rule")
    for edits, known in [
        ({}, ["Aisle"]),
        ({"memory": ann}, ["Aisle", "Economy"]),
        ({"memory": bob}, ["Window"]),
        ({"agent": agent.but(memory=ol.Memory("empty.db", embedder=words, scope="ann"))}, []),
    ]:
        run.sample(2, 1, **edits)
        assert [word for word in ("Aisle", "Economy", "Window") if word in recalled[-1]] == known


def test_a_subject_is_the_same_in_any_case_and_spacing(memory):
    memory.knowledge.add("Aisle", "preference", subject="plane seat")
    memory.knowledge.add("Window", "preference", subject="Plane  Seat ")
    assert [entry.text for entry in memory.knowledge.entries("admitted")] == ["Window"]
