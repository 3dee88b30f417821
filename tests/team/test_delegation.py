import asyncio
import threading

import pytest

import orkas_lab as ol
from tests.shop import eventually
from tests.team.parts import PATIENCE, agent, ask, children, clerk, last_said, relay, task_of


def test_a_result_comes_back_through_two_levels_and_events_name_their_parents(make_team):
    team = make_team(relay("lead", "editor"), relay("editor", "writer"), agent("writer", lambda p: task_of(p).upper()))
    run = team.run("lead", "a report", metadata={"ticket": 7})
    [editor] = children(team, run)
    [writer] = children(team, editor)
    assert (run.outcome, run.output, run.metadata) == ("finished", "A REPORT", {"ticket": 7})
    for one, parent, name in (run, None, "lead"), (editor, run.id, "editor"), (writer, editor.id, "writer"):
        stored = one.store.read(one.id)
        assert {(e.trace_id, e.parent_trace_id, e.agent_id) for e in stored} == {(one.id, parent, name)}
    assert team.tasks == {}
    assert [one.id for one in team.runs()] == [run.id, editor.id, writer.id]


def test_delegations_in_one_decision_run_side_by_side_and_hold_back_what_follows(make_team):
    count, arrived, everyone = 40, [], asyncio.Event()

    async def meet(prompt):
        arrived.append(task_of(prompt))
        if len(arrived) == count:
            everyone.set()
        await everyone.wait()
        return task_of(prompt)

    tally = ol.tool(lambda: len(arrived), name="tally", effect="read")
    lead = agent("lead", [*(ask("writer", str(n)) for n in range(count)), ol.Call("tally")], "done", tools=[tally])
    run = make_team(lead, agent("writer", meet), quota=None).run("lead", "go", timeout=PATIENCE)
    assert [seen.result for seen in run.state.observations] == [*map(str, range(count)), count]


def test_a_waiting_parent_holds_neither_a_worker_nor_a_claim(make_team):
    team = make_team(relay("lead", "clerk"), clerk([]), concurrency=1)
    runs = team.wait([team.submit("lead", str(n)) for n in range(3)], PATIENCE)
    assert len(team.inbox) == 3
    assert not any(run.store.is_claimed(run.id) for run in runs)
    assert {team.tasks[run.id].state for run in runs} == {"delegating"}
    assert "waits for clerk" in repr(runs[0])
    with pytest.raises(ol.RunStateError, match="handed to run"):
        runs[0].supply(runs[0].state.pending_calls[0], "made up")


def test_a_childs_failure_goes_to_the_parents_model(make_team):
    run = make_team(relay("lead", "writer"), agent("writer")).run("lead", "go")
    assert run.steps[0].calls[0].error["kind"] == "delegation"
    assert 'writer ended as "failed"' in run.output


def test_an_agent_reaches_only_those_it_may_delegate_to(make_team):
    agents = relay("lead", "clerk"), agent("writer", "hi", instructions="Writes prose.\nMore."), clerk([])
    team = make_team(*agents, delegates={"lead": "writer"})
    run = team.run("lead", "go")
    assert run.steps[0].calls[0].error["kind"] == "invalid_arguments"
    assert run.prompt_at(1).tools[0].parameters["properties"]["agent"]["description"].endswith("writer: Writes prose.")
    assert team["writer"].tools == agents[0].tools == ()


@pytest.mark.parametrize(
    ("run_grant", "middle_grant", "own_grant", "is_allowed"),
    [
        (None, None, ["book"], False),
        (["book"], None, [], False),
        (["book"], None, ["book"], True),
        (["book"], [], ["book"], False),
        (["book"], ["book"], ["book"], True),
    ],
)
def test_a_child_never_has_more_permissions_than_its_parent(make_team, run_grant, middle_grant, own_grant, is_allowed):
    booked = []
    last = clerk(booked, grant=own_grant)
    middle = relay("middle", "clerk", **{} if middle_grant is None else {"tools": last.tools, "grant": middle_grant})
    team = make_team(relay("lead", "middle"), middle, last)
    team.run("lead", "tea", grant=run_grant)
    assert (booked, len(team.inbox)) == ((["tea"], 0) if is_allowed else ([], 1))


def test_cancelling_ends_a_run_and_all_below_it(make_team):
    thinking = threading.Event()

    async def never(prompt):
        thinking.set()
        await asyncio.Event().wait()

    team = make_team(agent("lead", [ask("writer"), ask("clerk")]), agent("writer", never), clerk([]))
    run = team.submit("lead", "go")
    eventually(lambda: thinking.is_set() and team.inbox)
    with pytest.raises(TimeoutError, match="It goes on"):
        team.wait(run, 0.01)
    team.cancel(run, "No longer needed.")
    team.wait(timeout=PATIENCE)
    assert [one.outcome for one in (run, *children(team, run))] == ["cancelled"] * 3
    assert (run.reason, list(team.inbox), team.tasks) == ("No longer needed.", [], {})


def test_a_broadcast_reaches_every_agent_and_an_event_its_subscribers(make_team):
    team = make_team(*(agent(name, task_of) for name in "abc"), subscriptions={"a": "Sold", "b": ["Sold", "Lost"]})
    assert [(r.agent.name, r.output) for r in team.wait(team.broadcast("hi"))] == [(name, "hi") for name in "abc"]
    assert [(r.agent.name, r.output) for r in team.wait(team.publish("Lost", {"id": 7}))] == [("b", 'Lost: {"id":7}')]
    assert (len(team.publish("Sold")), team.publish("Other")) == (2, [])


def test_an_agent_hears_the_teams_own_events_but_not_of_its_own_work(make_team):
    heard = {"auditor": ["TaskCompleted", "TaskFailed", "NeedHumanReview"]}
    team = make_team(clerk([], grant=[]), agent("broken"), agent("auditor", task_of), subscriptions=heard)
    run = team.run("clerk", "tea")
    team.inbox.approve(run.pending[0])
    team.submit("broken", "go")
    team.wait(timeout=PATIENCE)
    audits = [one for one in team.runs() if one.agent.name == "auditor"]
    assert sorted(one.output.partition(":")[0] for one in audits) == ["NeedHumanReview", "TaskCompleted", "TaskFailed"]


def test_work_sent_by_a_tool_is_its_child_and_a_retry_does_not_send_it_again(make_team):
    booked, tries = [], []

    @ol.tool(effect="read", backoff=0.001)
    def order() -> str:
        team.publish("Ordered", "cake")
        tries.append(team.run("clerk", "tea").output)
        if len(tries) == 1:
            raise ol.TransientError("once more")
        return tries[-1]

    agents = agent("lead", ol.Call("order"), last_said, tools=[order]), clerk(booked), agent("cook", task_of)
    team = make_team(*agents, subscriptions={"cook": "Ordered"}, concurrency=1)
    run = team.run("lead", "go", grant=["book"], timeout=PATIENCE)
    team.wait(timeout=PATIENCE)
    assert (run.output, booked, len(tries)) == ("booked tea", ["tea"], 2)
    assert [one.events[0].parent_trace_id for one in team.runs()] == [None, run.id, run.id]


def test_a_credential_reaches_a_child_in_this_process_but_is_never_stored(make_team):
    booked, secret = [], "sk-" + "Ab1" * 10
    team = make_team(relay("lead", "clerk"), clerk(booked))
    run = team.run("lead", f"use {secret}", grant=["book"])
    assert (booked, run.output) == ([f"use {secret}"], f"booked use {secret}")
    assert not any(secret in repr(one.store.read(one.id)) for one in team.runs())


def test_a_credential_in_an_events_field_reaches_the_subscriber_but_is_never_stored(make_team):
    booked = []
    team = make_team(clerk(booked), subscriptions={"clerk": "Joined"})
    [run] = team.wait(team.publish("Joined", {"password": "planted words", "authorization": "planted-too"}), PATIENCE)
    assert booked == ['Joined: {"password":"planted words","authorization":"planted-too"}']
    assert "planted" not in repr(run.store.read(run.id))


def test_a_task_with_an_id_is_sent_once_even_by_a_team_made_from_the_rules(make_team):
    booked = []
    agents = relay("lead", "clerk"), clerk(booked)
    team = make_team(*agents, delegates={"lead": "clerk"}, exclusive="clerk", subscriptions={"lead": "Sold"}, quota=2)
    team.wait(team.submit_once("monday", "lead", "tea", grant=["book"]), PATIENCE)
    again = make_team(*agents, **team.rules)
    run = again.wait(again.submit_once("monday", "lead", "tea", grant=["book"]), PATIENCE)
    assert (run.id, run.output, booked) == ("monday", "booked tea", ["tea"])
    assert again.rules == {
        "delegates": {"lead": ["clerk"]},
        "subscriptions": {"lead": ["Sold"]},
        "exclusive": ["clerk"],
        "quota": 2,
        "detect_deadlocks": True,
    }


def test_a_tool_cannot_widen_its_runs_grant(make_team):
    booked = []

    def order() -> None:
        team.submit("clerk", "tea", grant=["book"])
        team.submit_once("own", "clerk", "jam", grant=["book"])

    team = make_team(agent("lead", ol.Call("order"), last_said, tools=[order]), clerk(booked))
    assert "use team.submit" in team.run("lead", "go", timeout=PATIENCE).output
    team.wait(timeout=PATIENCE)
    assert (booked, [call.arguments for call in team.inbox]) == ([], [{"entry": "tea"}])


def test_each_delegations_span_names_its_child():
    lead = agent("lead", [ask("clerk", "tea"), ask("clerk", "jam")], "done")
    with ol.Team([lead, clerk([])]) as team:
        run = team.run("lead", "go", grant=["book"], timeout=PATIENCE)
    calls = ol.load(team.journal.path).spans.query("kind == 'tool'")
    delegations = calls[calls.name == "delegate"].sort_values("call_index")
    assert [team.find(child).task for child in delegations.child_run_id] == ["tea", "jam"]
    assert delegations.run_id.tolist() == [run.id] * 2
    assert calls[calls.name == "book"].child_run_id.isna().tolist() == [True, True]


def test_a_team_made_again_takes_the_place_of_the_old_one(make_team):
    old = make_team(relay("lead", "clerk"), clerk(before := []))
    run = old.run("lead", "tea")
    new = make_team(relay("lead", "clerk"), clerk(after := []))
    new.inbox.approve(new.inbox[0])
    assert (new.wait(run, PATIENCE).output, before, after) == ("booked tea", [], ["tea"])
    with pytest.raises(ol.TeamError, match="replaced"):
        old.run("lead", "more")


def test_a_replaced_team_has_retired_by_the_time_that_an_answer_can_be_seen(make_team):
    old = make_team(clerk([], grant=[]))
    old.run("clerk", "tea")
    new, old_workers = make_team(clerk([], grant=[])), []
    [call] = new.inbox
    run = new.find(call.run_id)
    run.subscribe(lambda: old_workers.append(old._service._worker))
    new.wait(new.inbox.approve(call), PATIENCE)
    assert set(old_workers) == {None}


def test_a_closed_team_records_no_answer(make_team):
    team = make_team(clerk([], grant=[]))
    run = team.run("clerk", "tea")
    [call] = team.inbox
    team.close()
    with pytest.raises(ol.TeamError, match="is closed"):
        team.inbox.approve(call)
    assert run.pending == [call]


def test_a_further_message_and_the_async_forms(make_team):
    team = make_team(agent("lead", "hello", ask("writer"), last_said), agent("writer", "text"))
    run = asyncio.run(team.arun("lead", "hi"))
    assert team.wait(team.resume(run.send("write", go=None)), PATIENCE).output == "text"


@pytest.mark.parametrize(
    ("act", "complaint"),
    [
        (lambda a: ol.Team([]), "one or more"),
        (lambda a: ol.Team([a, a]), "2 agents are named"),
        (lambda a: ol.Team([agent("a:b")]), "cannot name"),
        (lambda a: ol.Team([a], delegates={"a": "b"}), "no agent 'b'"),
        (lambda a: ol.Team([a], exclusive="b"), "no agent 'b'"),
        (lambda a: ol.Team([a], subscriptions={"a": "task.result"}), "the team's own"),
        (lambda a: ol.Team([a], quota=0), "above 0"),
        (lambda a: ol.Team([a], bus="localhost"), "no Redis URL"),
        (lambda a: ol.Team([a], bus="unix:///x", journal="j.db"), "leave out journal"),
        (lambda a: ol.Team([a]).run("b", "go"), "Its agents are: a"),
        (lambda a: ol.Team([a]).run("a", 7), "must be text"),
        (lambda a: ol.Team([a]).run("a", "go", priority="urgent"), '"high" or "low"'),
        (lambda a: ol.Team([a]).run("a", "go", grant=["bok"]), "Cannot grant"),
    ],
)
def test_bad_input_is_named(act, complaint):
    with pytest.raises(ol.InputError, match=complaint):
        act(agent("a", "done"))
