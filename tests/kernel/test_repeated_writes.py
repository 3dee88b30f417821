"""Ways in which two branches could both make one write."""

import threading

import pytest

import orkas_lab as ol
from orkas_lab import background
from tests.shop import LOOK, PAY, agent_with, eventually


def test_a_fork_uses_the_write_that_its_parent_made_while_it_waited(shop):
    run = shop.agent(PAY, "Done", grant=["pay"]).start("Go")
    fork = run.fork(0)
    [call] = fork.pending
    run.resume()
    assert (fork.approve(call).state.observations[0].source, shop.paid) == ("recorded", [5])


@pytest.mark.parametrize("last", ["parent", "sibling"])
def test_an_approval_is_asked_for_again_if_another_branch_has_made_the_write_since(shop, last):
    run = shop.agent(PAY, "Done").run("Go")
    first, waiting = run.fork(0), run if last == "parent" else run.fork(0)
    first.approve(first.pending[0])
    [again] = waiting.approve(waiting.pending[0]).pending
    assert (shop.paid, again.related[0]["run_id"]) == ([5], first.id)
    assert "has already made that write" in again.message
    assert (waiting.approve(again).output, shop.paid) == ("Done", [5, 5])


def test_approving_at_a_breakpoint_does_not_repeat_a_recorded_write(shop):
    fork = shop.agent(LOOK, PAY, "Done", grant=["pay"]).run("Go").fork(0, go=None)
    fork.breakpoints.add(tool="pay")
    [call] = fork.resume().state.pending_calls
    assert (fork.approve(call).output, shop.paid) == ("Done", [5])


def test_a_fork_cannot_make_a_write_while_its_parents_attempt_lives():
    release, attempts = threading.Event(), []

    @ol.tool(effect="write", timeout=0.01)
    def send():
        attempts.append(1)
        return release.wait(60) and "sent"

    run = agent_with(send, ol.Call("send"), "Done", grant=["send"]).run("Go")
    fork = run.fork(0)
    [call] = fork.approve(fork.pending[0]).pending
    assert "making that write now" in call.message
    release.set()
    eventually(lambda: not run.pending)
    assert (fork.approve(call).state.observations[0].result, attempts) == ("sent", [1])


@pytest.mark.parametrize("respelt", [{"amount": 39.0}, {"amount": 39, "note": None}])
def test_a_write_is_the_same_however_its_numbers_and_defaults_are_spelt(respelt):
    paid = []

    @ol.tool(effect="write")
    def pay(amount: float, note: str | None = None):
        paid.append(amount)

    agent = agent_with(pay, ol.Call("pay", {"amount": 39}), "Done", grant=["pay"])
    assert (agent.run("Go").fork(0, decision=ol.Call("pay", respelt)).output, paid) == ("Done", [39])

    run = agent.start("Go")
    fork = run.fork(0, decision=ol.Call("pay", respelt))
    fork.approve(fork.pending[0])
    assert (run.resume().pending[0].reason, paid) == ("fork", [39, 39])


def test_two_branches_that_queue_for_one_lock_make_the_write_once(shop):
    pay = ol.tool(shop.pay, shared=False)
    run = agent_with(pay, PAY, "Done", grant=["pay"]).start("Go")
    fork = run.fork(0)
    fork.approve(fork.pending[0], go=None)
    release = background.wait(run.agent.locks.acquire(pay, "another run"))
    run.start()
    fork.start()
    background.loop().call_soon_threadsafe(background.loop().call_later, 0, release)
    assert (len(run.wait().pending + fork.wait().pending), shop.paid) == (1, [5])


@pytest.mark.parametrize(("first", "paid_again"), [("parent", "recorded"), ("sibling", None)])
def test_editing_a_call_into_another_branchs_write_does_not_repeat_it(shop, first, paid_again):
    run = shop.agent(PAY, "Done").run("Go")
    payer = run if first == "parent" else run.fork(0)
    payer.approve(payer.pending[0], {"amount": 3})
    fork = run.fork(0)
    fork.approve(fork.pending[0], {"amount": 3})
    assert (fork.steps[0].calls[0].source, shop.paid) == (paid_again, [3])


def test_a_retry_after_a_made_up_failure_shows_the_write_that_did_happen(shop):
    run = shop.agent(PAY, "Done", grant=["pay"]).run("Go")
    [call] = run.fork(1, result=RuntimeError("Declined"), decision=PAY).pending
    assert [(write["run_id"], write["happened"]) for write in call.related] == [(run.id, True)]
    assert "has already made that write" in call.message
    assert run.fork(1, decision=PAY).pending[0].related == []
