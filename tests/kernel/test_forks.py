import shutil
from functools import partial

import pytest

import orkas_lab as ol
from orkas_lab.journal.bundle import read_bundle
from tests.shop import LOOK, PAY, Shop, agent_with


def echo(prompt):
    return " | ".join([prompt.instructions, *(message.content for message in prompt.messages if message.content)])


def sources(run):
    return [observation.source for observation in run.state.observations]


def opened(path):
    archive = read_bundle(path)
    return ol.Run(archive, archive.run_ids()[-1])


def test_a_fork_answers_from_the_recording_and_leaves_its_parent_alone(shop):
    run = shop.agent(LOOK, PAY, LOOK, "Done", grant=["pay"]).run("Go")
    before = run.events
    fork = run.fork(0)
    assert (shop.paid, shop.looked, sources(fork)) == ([5], [1, 1], ["recorded"] * 3)
    assert [observation.result for observation in fork.state.observations] == [o.result for o in run.state.observations]
    assert ol.Journal().run(run.id).events == before
    assert (fork.parent.id, [other.id for other in run.forks]) == (run.id, [fork.id])


def test_each_recording_is_used_once(shop):
    run = shop.agent(PAY, "Done", grant=["pay"]).run("Go")
    fork = run.fork(0, agent=shop.agent(PAY, PAY, "Done", grant=["pay"]))
    assert (shop.paid, fork.pending[0].step) == ([5], 2)


def test_a_write_before_the_fork_point_is_no_recording(shop):
    run = shop.agent(PAY, "Done", grant=["pay"]).run("Go")
    assert run.fork(1, decision=PAY).pending[0].reason == "fork"
    assert shop.paid == [5]


def test_an_unmatched_write_waits_despite_a_grant_and_shows_the_other_branches(shop):
    agent = shop.agent(PAY, "Done", ol.Call("pay", {"amount": 7}), "Done", grant=["pay"])
    run = agent.run("Go")
    fork = run.fork(0, decision=ol.Call("pay", {"amount": 6}))
    [call] = fork.pending
    assert [(write["run_id"], write["arguments"]) for write in call.related] == [(run.id, {"amount": 5})]
    fork.approve(call)
    assert agent.resume(ol.Journal().run(fork.id).send("More", go=None).id).pending
    assert shop.paid == [5, 6]


def test_a_grandchild_cut_before_its_parents_fork_point_still_knows_every_ancestor(shop):
    run = shop.agent(LOOK, PAY, "Done", grant=["pay"]).run("Go")
    child = run.fork(1, decision="I give up")
    grandchild = child.fork(0)
    assert (grandchild.output, sources(grandchild), shop.paid) == ("Done", ["recorded"] * 2, [5])
    assert [(branch.run.id, branch.depth, branch.steps) for branch in child.branches()] == [
        (run.id, 0, None),
        (child.id, 1, 1),
        (grandchild.id, 2, 0),
    ]


def test_a_parent_asks_before_repeating_its_forks_write(shop):
    run = shop.agent(LOOK, PAY, "Done", grant=["pay"]).start("Go")
    run.step()
    fork = run.fork(1)
    fork.approve(fork.pending[0])
    assert (run.resume().pending[0].reason, shop.paid) == ("fork", [5])


def test_reads_go_live_after_a_live_write(shop):
    run = shop.agent("Nothing", LOOK, "Done").run("Go").send("Look")
    fork = run.fork(0, decision=PAY)
    fork.approve(fork.pending[0])
    assert fork.state.observations[1].result == {"key": 1, "paid": 5}


def test_a_changed_read_runs_live_and_a_changed_write_does_not(shop):
    run = shop.agent(LOOK, PAY, "Done", grant=["pay"]).run("Go")
    look = ol.tool(lambda key: "new", name="look", effect="read")
    pay = ol.tool(lambda amount: 1 / 0, name="pay", effect="write")
    fork = run.fork(0, tools=[look, pay])
    assert [(o.result, o.source) for o in fork.state.observations] == [("new", "live"), ("paid 5", "recorded")]


def test_an_undeclared_tool_is_a_write_in_a_fork():
    calls = []
    agent = ol.Agent(
        ol.ScriptedModel([ol.Call("act", {"n": 1}), "Done"]), [ol.tool(lambda n: calls.append(n), name="act")]
    )
    assert agent.run("Go").fork(0, decision=ol.Call("act", {"n": 2})).pending
    assert calls == [1]


def test_edits_reach_the_prompt(shop):
    run = shop.agent(LOOK, echo, echo, instructions="Old").run("Go")
    assert run.fork(1, message="Stay", instructions="New", result="mine").output == "New | Stay | mine"
    assert run.fork(1, messages={-1: "text"}).output == "Old | Go | text"
    assert run.fork(1, model=ol.ScriptedModel(["", "Other"])).output == "Other"
    assert run.fork(2, message="More").output.endswith(" | More")
    assert run.fork(2).output == run.output
    assert run.fork(1, result="mine").state_at(1).observations[0].source == "supplied"


def test_changed_instructions_hold_after_a_restart_and_in_children(shop):
    agent = shop.agent(LOOK, echo, instructions="Old")
    paused = agent.run("Go").fork(1, instructions="New", go=None)
    resumed = agent.resume(paused.id)
    assert resumed.output.startswith("New")
    assert agent.resume(resumed.fork(0, go=None).id).output.startswith("New")
    assert resumed.fork(0, agent=agent).output.startswith("Old")


def test_a_fork_keeps_the_message_that_follows_an_answer(shop):
    run = shop.agent("One", echo).run("Go").send("Again")
    assert (run.fork(1).output, run.fork(1, message="Other").output) == (run.output, " | Go | One | Other")


def test_a_run_that_hit_a_limit_can_be_forked_at_its_end(shop):
    run = shop.agent(LOOK, "Done", max_steps=1).run("Go")
    assert run.fork(1, agent=shop.agent(LOOK, "Done")).output == "Done"


@pytest.mark.parametrize(
    ("n", "edits", "complaint"),
    [
        (3, {}, "from 0 to 2"),
        (1, {"mesage": "x"}, "not an edit"),
        (1, {"result": 1}, "call=0 for look, call=1 for look"),
        (0, {"result": 1}, "has none"),
        (1, {"messages": {9: "x"}}, "no message 9"),
        (2, {"decision": "x"}, "one step earlier"),
        (1, {"decision": 5}, "A decision is"),
    ],
)
def test_a_bad_fork_is_refused_and_stores_nothing(shop, n, edits, complaint):
    run = shop.agent([LOOK, LOOK], "Done").run("Go")
    with pytest.raises(ol.InputError, match=complaint):
        run.fork(n, **edits)
    assert len(ol.Journal().runs()) == 1


def test_a_fork_takes_the_same_disk_however_late_it_is(shop):
    model = ol.ScriptedModel(lambda prompt: ol.Call("look", {"key": prompt.step}))
    run = ol.Agent(model, [shop.look], max_steps=2000).run("Go")

    def stored():
        return run.store._select("SELECT sum(length(events)) FROM commits")[0][0]

    sizes = [
        stored(),
        *(run.fork(n, decision="Done", agent=shop.agent(max_steps=9999)) and stored() for n in (10, 1999)),
    ]
    assert sizes[2] - sizes[1] < sizes[1] - sizes[0] + 30 < 1000


def test_an_export_carries_ancestors_and_notes_and_forks_safely_elsewhere(shop):
    run = shop.agent(LOOK, PAY, "Done", grant=["pay"]).run("Go")
    fork = run.fork(1, decision="No")
    run.note(2, "太多", "wrong amount")
    received = opened(fork.export("fork.jsonl"))
    assert (received.events, received.parent.events) == (fork.events, run.events)
    assert [(note.step, note.text, note.label) for note in received.parent.notes] == [(2, "太多", "wrong amount")]

    elsewhere = Shop()
    agent = elsewhere.agent(LOOK, PAY, "Done", grant=["pay"], journal="other.db")
    with pytest.raises(ol.RunStateError, match="Fork it"):
        received.send("Hello", agent)
    assert [received.fork(1, agent).output for _ in range(2)] == ["Done", "Done"]
    assert (elsewhere.paid, len(agent.journal.runs())) == ([], 4)


def test_two_files_may_use_one_run_id(shop, tmp_path):
    for folder in ("a", "b"):
        shop.agent(echo).run(folder).freeze(tmp_path / folder / "same.jsonl")
    outputs = [opened(f"{folder}/same.jsonl").fork(0, shop.agent(echo)).output for folder in ("a", "b", "b")]
    assert outputs == [" | a", " | b", " | b"]


@pytest.mark.parametrize("name", ["runs.db", "copy.db"])
def test_an_export_never_replaces_a_journal(shop, name):
    run = shop.agent("Done", journal="runs.db").run("Go")
    shutil.copy("runs.db", "copy.db")
    for write in (run.export, run.freeze):
        with pytest.raises(ol.InputError, match="would be lost"):
            write(name)
    assert ol.Journal(name).run(run.id).output == "Done"


def test_an_exception_as_the_result_makes_the_call_a_failure(shop):
    run = shop.agent(LOOK, lambda prompt: f"{prompt.messages[-1].is_error} {prompt.messages[-1].content}").run("Go")
    fork = run.fork(1, result=ol.ToolError("No such key"))
    assert (fork.output, fork.steps[0].calls[0].source) == ("True Error: No such key", "supplied")
    assert ol.Journal().run(fork.id).state == fork.state
    assert run.steps[0].calls[0].error is None


def test_each_late_step_of_a_long_run_can_be_read_and_forked(shop):
    run = shop.agent(*(ol.Call("look", {"key": key}) for key in range(1020)), "Done", max_steps=2000).run("Go")
    for loaded in (run, ol.Journal().run(run.id, run.agent)):
        for n in range(995, 1020):
            state = loaded.state_at(n)
            assert (state.step, len(state.messages), state.observations[-1].result["key"]) == (n, 2 * n + 1, n - 1)
    fork = run.fork(1011, result="Changed")
    assert fork.state == ol.Journal().run(fork.id).state and fork.state_at(1011).observations[-1].result == "Changed"
    assert run.state_at(1011).observations[-1].result["key"] == 1010 and len(shop.looked) == 1020


@pytest.mark.parametrize(("user", "source"), [("ann", "recorded"), ("bob", "live")])
def test_what_a_partial_binds_counts_as_the_tools_code(user, source):
    def inbox(user: str):
        return f"Mail for {user}"

    run = agent_with(ol.tool(partial(inbox, user="ann"), effect="read"), ol.Call("inbox"), "Done").run("Go")
    [seen] = run.fork(0, tools=[ol.tool(partial(inbox, user=user), effect="read")]).state.observations
    assert (seen.result, seen.source) == (f"Mail for {user}", source)


@pytest.mark.parametrize(("given", "used"), [("Old", "Fixed"), ("New", "New")])
def test_a_loaded_forks_instructions_pass_to_its_fork_unless_the_agent_has_new_ones(shop, given, used):
    agent = shop.agent(LOOK, "Done", instructions="Old")
    loaded = ol.Journal().run(agent.run("Go").fork(0, instructions="Fixed").id)
    assert loaded.fork(1, agent=agent.but(instructions=given)).prompt_at(2).instructions == used


@pytest.mark.parametrize("call", [LOOK, PAY])
def test_an_edited_result_stays_supplied_in_the_forks_that_reuse_it(shop, call):
    agent = shop.agent(call, "Done", grant=["pay"])
    edited = agent.run("Go").fork(1, result="mine")
    child = edited.fork(0)
    for run in (child, child.fork(0)):
        [reused] = run.steps[0].calls
        assert (reused.result, reused.source) == ("mine", "supplied")
        assert reused.finish["by"] == edited.steps[0].calls[0].finish["by"]
        assert run.replay(agent).divergence is None
    assert child.fork(0, agent=shop.agent(PAY, PAY, "Done", grant=["pay"])).pending
    assert len(shop.looked + shop.paid) == 1


def test_a_recorded_write_keeps_the_defaults_that_it_ran_with():
    def paying_in(default):
        def pay(amount: int, currency: str = default):
            return f"paid {amount} {currency}"

        return ol.tool(pay, effect="write")

    run = ol.Agent(ol.ScriptedModel([ol.Call("pay", {"amount": 1}), "Done"]), [paying_in("USD")], grant="pay").run("Go")
    dollars, euros = (
        run.fork(0, tools=[paying_in("EUR")], decision=ol.Call("pay", {"amount": 1, "currency": currency}))
        for currency in ("USD", "EUR")
    )
    assert [(seen.result, seen.source) for seen in dollars.state.observations] == [("paid 1 USD", "recorded")]
    assert [write["same_arguments"] for write in euros.pending[0].related] == [False]
