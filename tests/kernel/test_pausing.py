import asyncio
import os
import signal
import threading

import pytest

import orkas_lab as ol
from tests.shop import LOOK, PAY, agent_with, eventually, main_thread_waits


def test_a_tool_breakpoint_pauses_before_the_call(shop):
    run = shop.agent(LOOK, LOOK, PAY, "Done", grant=["pay"]).start("Go")
    run.breakpoints.add(tool="look")
    assert (run.resume().paused_by, shop.looked) == ("Breakpoint before look", [])
    run.edit(run.state.pending_calls[0], {"key": 9}).resume()
    assert (shop.looked, len(run.steps)) == ([9], 2)
    run.supply(run.state.pending_calls[0], "mine")
    assert (run.output, shop.looked, run.state.observations[1].source) == ("Done", [9], "supplied")


@pytest.mark.parametrize(
    ("point", "status", "steps"),
    [
        ({"state": "observing"}, "OBSERVING", 1),
        ({"error": True}, "RETRYING", 2),
        ({"when": lambda state: len(state.observations) == 2}, "RETRYING", 2),
    ],
)
def test_other_breakpoints(shop, point, status, steps):
    run = shop.agent(LOOK, ol.Call("nothing"), "Done").start("Go")
    run.breakpoints.add(**point)
    assert (run.resume().status, len(run.steps)) == (status, steps)
    assert run.resume().output == "Done"


def test_a_broken_predicate_pauses_once_and_says_so(shop):
    run = shop.agent(LOOK, "Done").start("Go")
    run.breakpoints.add(when=lambda state: state.nothing)
    assert "AttributeError" in run.resume().paused_by
    assert run.resume().output == "Done"


def test_one_transition_at_a_time(shop):
    run = shop.agent(LOOK, "Done").start("Go")
    assert [run.resume(go="transition").status for _ in range(4)] == ["ACTING", "OBSERVING", "PLANNING", "TERMINATED"]


def test_pause_and_stop_a_run_in_the_background(shop):
    model = ol.ScriptedModel(lambda prompt: asyncio.sleep(0.001, ol.Call("look", {"key": prompt.step})))
    run = ol.Agent(model, [shop.look], max_steps=10**6).start("Go")
    run.start()
    with pytest.raises(ol.RunBusyError):
        run.resume()
    run.pause()
    assert (run.wait().paused_by, run.is_running, run.outcome) == ("Paused", False, None)
    run.start()
    eventually(lambda: len(run.steps) > 3)
    assert run.stop().outcome == ol.Journal().run(run.id).outcome == "cancelled"


@pytest.mark.parametrize("halt", ["pause", "interrupt", "stop"])
def test_no_call_begins_after_a_halt_that_comes_while_the_loop_is_busy(shop, halt):
    deciding = threading.Event()

    def decide(prompt):
        deciding.set()
        eventually(lambda: run._driver.pause_wanted, 10)
        return PAY

    run = ol.Agent(ol.ScriptedModel(decide), [shop.pay], grant=["pay"]).start("Go")
    run.start()
    assert deciding.wait(60)
    getattr(run, halt)()
    assert (len(run.wait().steps), shop.paid) == (1, [])
    assert run.outcome == ("cancelled" if halt == "stop" else None)


def test_an_interrupt_pauses_the_run_and_keeps_the_writes_result():
    release, calls = threading.Event(), []

    @ol.tool(effect="write")
    def send() -> str:
        calls.append(1)
        eventually(main_thread_waits)
        os.kill(os.getpid(), signal.SIGINT)
        release.wait(60)
        return "sent"

    agent = agent_with(send, ol.Call("send"), "Done", grant=["send"])
    with pytest.raises(KeyboardInterrupt) as caught:
        agent.run("Go")
    run = ol.last_run()
    assert run.id in caught.value.__notes__[0]
    assert run.pending[0].reason == "unknown_outcome"
    release.set()
    eventually(lambda: not run.pending)
    eventually(lambda: not run.store.is_claimed(run.id))
    assert (agent.resume(run.id).output, calls) == ("Done", [1])


def test_streamed_text_never_shows_part_of_a_credential():
    proceed = threading.Event()

    class Streaming(ol.Model):
        async def decide(self, prompt, progress):
            progress.text("你好 the key is sk-Abc123")
            await asyncio.to_thread(proceed.wait, 60)
            return ol.Decision("Done")

    run = ol.Agent(Streaming()).start("Go")
    run.start()
    assert eventually(lambda: run.streaming) == "你好 the key is "
    proceed.set()
    assert (run.wait().output, run.streaming) == ("Done", "")
