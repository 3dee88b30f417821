import threading

import pytest

import orkas_lab as ol
from tests.shop import eventually
from tests.team.parts import PATIENCE, agent, ask, children, clerk, last_said, relay


def test_one_inbox_holds_every_agents_calls_and_each_answer_runs_on(make_team):
    booked = []
    lead = agent("lead", [ask("a", "tea"), ask("b", "jam"), ask("a", "bun")], "done")
    team = make_team(lead, clerk(booked, "a"), clerk(booked, "b"))
    run = team.run("lead", "go")
    calls = {call.arguments["entry"]: call for call in team.inbox}
    assert "b <Call 1.0 book" in repr(team.inbox)
    team.inbox.approve(calls["tea"], {"entry": "green tea"}, by="ann")
    team.inbox.reject(calls["jam"], "Too sweet.")
    assert team.wait(run, PATIENCE).outcome is None
    team.inbox.supply(team.inbox[0], "sold out")
    first, second, third = (seen.result for seen in team.wait(run, PATIENCE).state.observations)
    assert (first, "Too sweet." in second, third) == ("booked green tea", True, "sold out")
    assert (booked, len(team.inbox)) == (["green tea"], 0)
    with pytest.raises(ol.RunStateError, match="answered already"):
        team.inbox.approve(calls["tea"])


@pytest.mark.parametrize("go", ["end", None])
def test_an_answer_given_on_the_child_itself_reaches_the_parent(make_team, go):
    team = make_team(relay("lead", "clerk"), clerk([]))
    run = team.run("lead", "tea")
    [child] = children(team, run)
    child.approve(child.pending[0], go=go)
    assert team.wait(run, PATIENCE).output == "booked tea"


def test_a_child_that_a_person_is_stepping_through_is_left_alone(make_team):
    team = make_team(relay("lead", "clerk"), clerk([]))
    run = team.run("lead", "tea")
    [child] = children(team, run)
    child.approve(child.pending[0], go="step")
    assert (team.wait(run, PATIENCE).outcome, len(child.steps)) == (None, 1)
    child.stop("Enough.")
    assert "Enough." in team.wait(run, PATIENCE).output


def test_a_late_result_of_a_write_sets_the_run_going_again(make_team):
    go_on = threading.Event()
    slow = ol.tool(lambda: go_on.wait(PATIENCE), name="slow", effect="write", timeout=0.01)
    team = make_team(relay("lead", "hand"), agent("hand", ol.Call("slow"), last_said, tools=[slow], grant=[slow]))
    run = team.run("lead", "go", grant=[slow])
    with pytest.raises(ol.RunStateError, match="still running"):
        team.inbox.settle(team.inbox[0], happened=False)
    go_on.set()
    assert eventually(lambda: run.output) == "true"


def test_a_message_that_keeps_failing_is_set_aside_and_can_be_tried_again(make_team):
    replies = {}
    team = make_team(relay("lead", "writer"), agent("writer", lambda prompt: replies["draft"]))
    with pytest.raises(ol.TeamError, match="failed 5 times and was set aside: KeyError: 'draft'"):
        team.run("lead", "go")
    [letter] = team.dead_letters
    assert (letter.agent, "Traceback" in letter.error, "task.delegate" in letter.message) == ("writer", True, True)
    replies["draft"] = "fixed"
    team.resume(letter.run_id)
    team.wait(timeout=PATIENCE)
    assert (team.runs()[0].output, team.dead_letters) == ("fixed", [])


def test_discarding_a_dead_letter_tells_the_parent(make_team):
    team = make_team(relay("lead", "writer"), agent("writer", lambda prompt: 1 / 0))
    run = team.wait(team.submit("lead", "go"), PATIENCE)
    team.discard(team.dead_letters[0])
    assert "ZeroDivisionError" in team.wait(run, PATIENCE).output
    assert team.dead_letters == []
