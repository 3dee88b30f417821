import asyncio
import itertools
import re
import threading
import time

import pytest

import orkas_lab as ol
from tests.shop import LOOK, PAY, agent_with

ACT = ol.Call("act")


def act(function, **options):
    return ol.tool(function, name="act", **options)


def test_defaults():
    tool = act(print)
    assert (tool.timeout, tool.retries, tool.cache) == (30, 2, None)


@pytest.mark.parametrize(
    ("error", "effect", "attempts"),
    [
        (ConnectionError, "read", 3),
        (ol.TransientError, "read", 3),
        (KeyError, "read", 1),
        (ConnectionRefusedError, None, 1),
    ],
)
def test_only_transient_failures_of_reads_are_retried(error, effect, attempts):
    tries = []

    def fail():
        tries.append(1)
        raise error

    run = agent_with(act(fail, effect=effect, backoff=0.001), ACT, "Done").run("Go")
    waits = [event.payload["wait"] for event in run.events if event.event_type == "CallRetried"]
    assert (len(tries), waits, run.output) == (attempts, [0.001, 0.002][: attempts - 1], "Done")


def test_a_hung_sync_tool_holds_up_nothing():
    release = threading.Event()
    run = agent_with(act(lambda: release.wait(), effect="read", timeout=0.02, backoff=0), ACT, "Done").run("Go")
    release.set()
    call = run.steps[0].calls[0]
    assert (call.error["kind"], call.retries, run.output) == ("timeout", 2, "Done")


def test_a_tool_that_turns_slow_still_times_out():
    release, count = threading.Event(), itertools.count()
    tool = act(lambda n: next(count) > 20 and release.wait(), effect="read", timeout=0.5, retries=0)
    run = agent_with(tool, *(ol.Call("act", {"n": n}) for n in range(22)), "Done").run("Go")
    release.set()
    assert (run.steps[21].calls[0].error["kind"], run.output) == ("timeout", "Done")


def test_a_large_result_is_shortened_kept_whole_and_can_be_read_on():
    text = "".join(f"line {n}\n" for n in range(20_000))

    def read_on(prompt):
        assert "read_result" in [tool.name for tool in prompt.tools]
        call = re.search(r'call="(.+?)"', prompt.messages[-1].content)[1]
        return ol.Call("read_result", {"call": call, "find": "line 12345\n"})

    run = agent_with(act(lambda: text, effect="read"), ACT, read_on, "Done").run("Go")
    first, more = (step.calls[0] for step in ol.last_run().steps[:2])
    assert (first.result, len(first.shown) <= 16_000, "line 12345" in first.shown) == (text, True, False)
    assert "line 12345\nline 12346" in more.shown
    assert run.replay().divergence is None


def test_a_summariser_writes_what_the_model_sees():
    tool = act(lambda: list(range(999)), effect="read", max_chars=100, summarize=lambda rows: f"{len(rows)} rows")
    run = agent_with(tool, ACT, lambda prompt: prompt.messages[-1].content, "Done").run("Go")
    assert run.output.startswith("999 rows")
    assert run.replay().divergence is None
    assert run.fork(0).output == run.output


def test_a_cache_is_opt_in_expires_and_is_cleared_by_a_write(shop, monkeypatch):
    def sources(look):
        agent = ol.Agent(ol.ScriptedModel([LOOK, LOOK, PAY, LOOK, "Done"]), [look, shop.pay], grant=["pay"])
        return [o.source for o in agent.run("Go").state.observations if o.tool == "look"]

    cached = ol.tool(shop.look, cache=600)
    assert sources(shop.look) == ["live"] * 3
    assert sources(cached) == ["live", "cached", "live"]
    assert sources(cached)[0] == "cached"
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 601)
    assert sources(cached)[0] == "live"


def test_an_unshared_tool_runs_for_one_task_at_a_time():
    inside, most = [], []

    async def use():
        inside.append(1)
        most.append(len(inside))
        await asyncio.sleep(0.02)
        inside.pop()

    agent = agent_with(act(use, effect="read", shared=False), [ACT, ACT], "Done")

    async def several():
        return await asyncio.gather(*(agent.arun("Go") for _ in range(3)))

    runs = asyncio.run(several())
    assert most == [1] * 6
    assert all(run.audit().lock_seconds.max() > 0.015 for run in runs)


def test_the_audit_table(shop):
    decision = ol.Decision(calls=(ol.Call("look", {"key": "1"}), PAY), usage=ol.Usage(10, 2))
    table = shop.agent(decision, "Done", grant=["pay"]).run("Go").audit()
    columns = ["tool", "asked_by", "raw_arguments", "arguments", "allowed_by", "result"]
    assert table[columns].to_numpy().tolist() == [
        ["look", "scripted", {"key": "1"}, {"key": 1}, "read", {"key": 1, "paid": 0}],
        ["pay", "scripted", {"amount": 5}, {"amount": 5}, "grant", "paid 5"],
    ]
    assert (table.decision_input_tokens.sum(), table.seconds.notna().all()) == (10, True)
    assert list(shop.agent("Done").run("Go").audit().columns) == list(table.columns)


def test_changing_a_result_in_a_cell_does_not_change_what_is_cached():
    agent = agent_with(act(lambda: {"stock": 3}, effect="read", cache=600), ACT, "Done")
    agent.run("Go").state.observations[0].result["stock"] = 0
    [again] = agent.run("Go").state.observations
    assert (again.source, again.result) == ("cached", {"stock": 3})
