import threading

import pytest

import orkas_lab as ol
from orkas_lab.gateway.context import current_call
from tests.shop import LOOK, PAY, agent_with, eventually


def test_an_ungranted_write_waits_across_a_restart(shop):
    agent = shop.agent(PAY, "Done")
    waiting = agent.run("Go")
    assert (waiting.status, waiting.outcome, shop.paid) == ("ACTING", None, [])
    assert waiting.events[-1].event_type == "NeedHumanReview"
    assert agent.resume(waiting.id).pending == waiting.pending

    loaded = ol.Journal().run(waiting.id)
    [call] = loaded.pending
    assert (call.tool, call.arguments) == ("pay", {"amount": 5})
    with pytest.raises(ol.RunStateError, match="agent="):
        loaded.approve(call)
    assert loaded.approve(call, agent=agent, by="ops").output == waiting.output == "Done"
    assert (shop.paid, loaded.audit().allowed_by.tolist()) == ([5], ["ops"])


def test_an_approval_covers_one_call_once(shop):
    run = shop.agent(PAY, PAY, "Done").run("Go")
    [first] = run.pending
    run.approve(first)
    with pytest.raises(ol.RunStateError, match="answered already"):
        run.approve(first)
    assert (shop.paid, [call.step for call in run.pending]) == ([5], [2])


def test_two_people_cannot_both_approve(shop):
    agent = shop.agent(PAY, "Done")
    run = agent.run("Go")
    other = ol.Journal().run(run.id, agent)
    [mine], [theirs] = run.pending, other.pending
    run.approve(mine)
    with pytest.raises(ol.RunStateError):
        other.approve(theirs)
    assert shop.paid == [5]


def test_an_approval_is_for_the_arguments_that_were_shown(shop):
    run = shop.agent(PAY, "Done").run("Go")
    [shown] = run.pending
    run.edit(shown, {"amount": 500})
    with pytest.raises(ol.RunStateError):
        run.approve(shown)
    [call] = run.resume().pending
    with pytest.raises(ol.InputError, match="do not fit pay"):
        run.approve(call, {"amount": "lots"})
    run.approve(call, {"amount": "3"})
    assert (shop.paid, run.steps[0].calls[0].raw_arguments) == ([3], {"amount": 5})


def test_a_rejection_goes_to_the_model(shop):
    run = shop.agent(PAY, lambda prompt: prompt.messages[-1].content).run("Go")
    assert "Too much." in run.reject(run.pending[0], "Too much.").output
    assert shop.paid == []


def test_grants_are_per_run_and_outlast_a_restart(shop):
    agent = shop.agent(PAY, "Done", grant=["pay"])
    refused = agent.start("Go", grant=[])
    assert shop.agent(PAY, "Done", grant=["pay"]).resume(refused.id).pending
    assert shop.agent(PAY, "Done").run("Go", grant=["pay"]).output == "Done"


@pytest.mark.parametrize(
    ("options", "grant", "waits"),
    [
        ({}, [], False),
        ({"effect": "read", "permission": "grant"}, [], True),
        ({"effect": "read", "permission": "grant"}, ["act"], False),
        ({"effect": "write", "permission": "review"}, ["act"], True),
    ],
)
def test_permission_levels(options, grant, waits):
    run = agent_with(ol.tool(lambda: 1, name="act", **options), ol.Call("act"), "Done", grant=grant).run("Go")
    assert bool(run.pending) is waits


def test_no_message_comes_between_a_call_and_its_result(shop):
    run = shop.agent(PAY, "Done").run("Go")
    with pytest.raises(ol.RunStateError, match="no result yet"):
        run.send("Hello?")


def test_a_write_that_times_out_is_not_run_again_while_it_lives():
    release, started = threading.Event(), []

    @ol.tool(effect="write", timeout=0.05)
    def slow() -> str:
        started.append(1)
        release.wait(60)
        return "late"

    run = agent_with(slow, ol.Call("slow"), "Done", grant=["slow"]).run("Go")
    [call] = run.pending
    assert call.reason == "unknown_outcome"
    with pytest.raises(ol.RunStateError, match="still running"):
        run.settle(call, happened=False)
    with pytest.raises(ol.RunStateError, match="settle"):
        run.approve(call)
    release.set()
    eventually(lambda: not run.pending)
    assert (run.resume().output, run.state.observations[0].result, started) == ("Done", "late", [1])


@pytest.mark.parametrize(("happened", "attempts", "result"), [(True, 1, "by hand"), (False, 2, "sent")])
def test_a_lost_connection_waits_to_be_settled(happened, attempts, result):
    tries = []

    @ol.tool(effect="write")
    def send() -> str:
        tries.append(1)
        if len(tries) == 1:
            raise ConnectionResetError
        return "sent"

    run = agent_with(send, ol.Call("send"), "Done", grant=["send"]).run("Go")
    run.settle(run.pending[0], happened=happened, result="by hand")
    assert (run.output, len(tries), run.state.observations[0].result) == ("Done", attempts, result)


def test_another_exception_from_a_write_goes_to_the_model_once():
    tries = []

    @ol.tool(effect="write")
    def send() -> None:
        tries.append(1)
        raise ol.TransientError("Busy.")

    run = agent_with(send, ol.Call("send"), "Done", grant=["send"]).run("Go")
    assert (run.output, tries, run.state.observations[0].error) == ("Done", [1], "Busy.")


def test_a_tool_can_ask_a_person():
    @ol.tool(effect="read")
    async def choose() -> dict:
        return await current_call.get().ask("How many?", {"type": "object", "properties": {"n": {"type": "integer"}}})

    run = agent_with(choose, ol.Call("choose"), "Done").run("Go")
    [call] = run.pending
    assert (call.reason, call.message) == ("input", "How many?")
    assert run.answer(call, {"n": "2"}).state.observations[0].result == {"n": 2}


def test_stopping_closes_the_calls_that_wait(shop):
    run = shop.agent([PAY, LOOK], "Again").run("Go").stop()
    assert (run.outcome, run.pending, shop.paid, shop.looked) == ("cancelled", [], [], [])
    assert run.send("Hello").output == "Again"


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (lambda run: run.reject("pay"), "entry of run.pending"),
        (lambda run: run.approve(run.pending[0], by=7), "by= takes"),
        (lambda run: run.approve(run.pending[0], {"amount": object()}), "not a JSON value"),
        (lambda run: run.state_at_event(-1), "give a number from 0"),
        (lambda run: run.state_at_event("last"), "give a number from 0"),
        (lambda run: run.agent.resume([run.id]), "id is text"),
        (lambda run: run.freeze(7), "path is text"),
    ],
)
def test_a_wrong_argument_is_named_and_changes_nothing(shop, mistake, complaint):
    run = shop.agent(PAY, "Done").run("Go")
    before = run.events
    with pytest.raises(ol.InputError, match=complaint):
        mistake(run)
    assert (ol.last_run().events, shop.paid) == (before, [])
