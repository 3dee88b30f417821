"""What the Debugger shows and does, as plain Python."""

import asyncio
import copy
import json
import sys
import threading
from operator import methodcaller

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import orkas_lab as ol
from orkas_lab.demo import INSTRUCTIONS, TASK, SupportDesk, scripted_clerk
from orkas_lab.widgets.debugging.panes import PANES
from tests import needs
from tests.shop import LOOK, PAY, Shop, agent_with, eventually
from tests.traces.making import load_lines

SECRET = "sk-ant-api03-" + "Zq7" * 14


@pytest.fixture(autouse=True)
def _closed_afterwards():
    yield
    ol.Debugger.close_all()


@pytest.fixture
def desk():
    return SupportDesk()


@pytest.fixture
def clerk(desk):
    return ol.Agent(scripted_clerk(), desk.tools, instructions=INSTRUCTIONS, grant=["refund"])


def ask(debugger, name, **keywords):
    """What the view's request is answered with."""
    replies = []
    debugger.send = replies.append
    debugger._on_message(None, {"id": "1", "ask": name, "with": keywords}, None)
    [reply] = eventually(lambda: replies)
    return json.loads(reply["json"]) if "json" in reply else reply


def seen(debugger):
    debugger._changed()
    debugger._flush()
    assert debugger._problem == ""
    return json.loads(debugger._snapshot_json)


def test_stepping_back_shows_the_past_and_runs_nothing_again(shop):
    debugger = shop.agent(LOOK, PAY, "Done", grant=["pay"]).debug("Go")
    assert (debugger.step_number, debugger.prompt, shop.looked) == (0, None, [])
    states = [debugger.state]
    for _ in range(3):
        debugger.step()
        states.append(debugger.state)
    assert [state.status for state in states] == ["PLANNING", "OBSERVING", "OBSERVING", "TERMINATED"]
    for state in states[-2::-1]:
        debugger.back()
        assert debugger.state == state
    debugger.step()
    debugger.step()
    assert debugger.state == states[2]
    assert debugger.prompt.messages == debugger.run.prompt_at(2).messages
    assert (shop.looked, shop.paid) == ([1], [5])


def test_transitions_are_the_same_live_and_over_the_recording(shop):
    debugger = shop.agent(LOOK, ol.Call("missing"), "Done").debug("Go")

    def walk(move, times):
        return [move() or debugger.state.status for _ in range(times)]

    live = walk(debugger.next_transition, 7)
    assert live == ["ACTING", "OBSERVING", "PLANNING", "ACTING", "RETRYING", "PLANNING", "TERMINATED"]
    assert walk(debugger.previous_transition, 7) == [*live[-2::-1], "PLANNING"]
    assert walk(debugger.next_transition, 7) == live


@pytest.mark.parametrize(
    ("point", "step", "status"),
    [
        ({"tool": "pay"}, 3, "ACTING"),
        ({"error": True}, 2, "RETRYING"),
        ({"state": "observing"}, 1, "OBSERVING"),
        ({"when": lambda state: len(state.observations) == 3}, 3, "OBSERVING"),
    ],
)
def test_a_breakpoint_stops_a_live_run_and_its_recording_at_the_same_place(shop, point, step, status):
    debugger = shop.agent(LOOK, ol.Call("missing"), PAY, "Done", grant=["pay"]).debug("Go")
    debugger.break_on(**point)
    debugger.resume()
    live = debugger.state
    assert (live.step, live.status) == (step, status)
    while debugger.run.outcome is None:
        debugger.resume()
    debugger.go_to(0)
    debugger.resume()
    assert debugger.state == live
    assert seen(debugger)["paused_by"].startswith("Breakpoint")


def test_an_answer_goes_on_as_the_run_was_going(shop):
    debugger = shop.agent(PAY, PAY, LOOK, "Done").debug("Go")
    debugger.step()
    debugger.approve({"amount": 7})
    assert (debugger.step_number, debugger.waiting, shop.paid) == (1, None, [7])
    debugger.resume()
    debugger.reject("Once is enough")
    assert (debugger.run.output, shop.paid) == ("Done", [7])
    with pytest.raises(ol.RunStateError, match="No call is waiting"):
        debugger.approve()


def test_a_late_click_neither_approves_the_next_call_nor_drives_the_run(shop):
    debugger = ol.Debugger(shop.agent(PAY, PAY, LOOK, "Done").run("Go"))
    first = seen(debugger)
    ask(debugger, "respond", call=first["waiting"]["call"], action="approve")
    debugger.wait()
    assert "answered already" in ask(debugger, "respond", call=first["waiting"]["call"], action="approve")["error"]
    debugger.run.reject(debugger.waiting, go="step")
    ask(debugger, "move", how="continue", seen=first["events"])
    debugger.wait()
    assert (shop.paid, shop.looked) == ([5], [])


def test_a_loaded_run_says_what_it_needs_and_goes_on_with_it(shop):
    agent = shop.agent(LOOK, "Done")
    agent.debug("Go").step()
    debugger = ol.Debugger(ol.last_run())
    for control in (debugger.step, lambda: debugger.say("Hello")):
        with pytest.raises(ol.RunStateError, match="agent=agent"):
            control()
    debugger = ol.Debugger(ol.last_run(), agent=agent)
    debugger.resume()
    assert (debugger.run.output, shop.looked) == ("Done", [1])


def test_a_run_that_another_driver_moves_is_followed():
    released = threading.Event()
    run = agent_with(ol.tool(lambda: released.wait(60), name="hold"), ol.Call("hold"), "Done").start("Go")
    debugger = ol.Debugger(ol.Journal().run(run.id))
    run.start()
    eventually(lambda: json.loads(debugger._snapshot_json)["activity"] == "hold")
    assert seen(debugger)["elsewhere"]
    assert debugger.waiting is None
    released.set()
    eventually(lambda: json.loads(debugger._snapshot_json)["outcome"] == "finished")


def test_closing_pauses_the_run_and_leaves_it_resumable():
    asked = threading.Event()

    async def think(prompt):
        asked.set()
        await asyncio.sleep(600)

    agent = ol.Agent(ol.ScriptedModel([think]))
    debugger = agent.debug("Go")
    debugger.resume(wait=False)
    assert asked.wait(60)
    assert debugger.prompt.messages[0].content == "Go"
    debugger.close()
    eventually(lambda: not debugger.run.is_running)
    assert debugger.run.resume(agent.but(model=ol.ScriptedModel(["Done"]))).output == "Done"


def test_fork_sample_and_compare_work_on_the_selected_step(clerk, desk):
    run = clerk.run(TASK)
    debugger = ol.Debugger(run, step=4)
    assert [group.as_recorded for group in debugger.sample(3).groups()] == [True]
    assert [group.as_recorded for group in debugger.sample(3, instructions="Refund the item.").groups()] == [False]
    assert len(debugger.samples) == 2
    fork = debugger.fork(instructions="Refund the item.")
    assert (debugger.run, debugger.waiting.arguments["amount"]) == (fork, 39)
    assert debugger.compare().divergence.b.number == 4
    assert [refund["amount"] for refund in desk.refunds()] == [86.5]

    changed = debugger.show_run(run, step=1).fork(result="Gone")
    assert changed.state.observations[0].result == "Gone"
    assert [branch["depth"] for branch in ask(debugger, "branches.tree")["branches"]] == [0, 1, 1]


def test_search_covers_messages_arguments_results_and_notes():
    look = ol.tool(lambda city: json.dumps({"天气": 'a "fine" day'}), name="look", effect="read")
    debugger = ol.Debugger(agent_with(look, ol.Call("look", {"city": "杭州"}), "It is FINE").run("Weather in 杭州?"))
    debugger.note("Fine by me", label="good")

    def places(text):
        return [(match.step, match.where) for match in debugger.search(text)]

    assert places("杭州") == [(0, "user"), (1, "arguments")]
    assert places("天气") == places('"fine"') == [(1, "result")]
    assert places("fine") == [(1, "result"), (2, "assistant"), (2, "note")]
    assert places("(") == places("") == []
    assert [(note.step, note.label) for note in ol.last_run().notes] == [(2, "good")]


def test_a_tools_exception_is_the_one_that_a_post_mortem_opens(monkeypatch):
    monkeypatch.setattr(sys, "last_value", None, raising=False)
    debugger = agent_with(ol.tool(lambda: 1 / 0, name="divide"), ol.Call("divide"), "Done").debug("Go")
    debugger.resume()
    assert isinstance(sys.last_value, ZeroDivisionError)
    with pytest.raises(ol.RunStateError, match="step 2"):
        debugger.post_mortem()
    debugger.next_failure()
    assert debugger.exception is sys.last_value


def test_bad_arguments_are_named(shop):
    run = shop.agent("Done").run("Go")
    for make, complaint in [
        (lambda: ol.Debugger(run.id), "takes one run"),
        (lambda: ol.Debugger(run, step=2), "no step 2"),
        (lambda: ol.Debugger(run, agent="openai:x"), "takes an ol.Agent"),
        (lambda: ol.Debugger(run).show("nothing"), "prompt, state"),
        (lambda: ol.Debugger(run).compare(), "no fork"),
    ]:
        with pytest.raises(ol.InputError, match=complaint):
            make()


def test_a_step_from_a_table_selects_that_step(shop):
    run = shop.agent(LOOK, [LOOK, LOOK], "Done").run("Go")
    row = run.audit().iloc[-1]
    shown = seen(ol.Debugger(run, step=row["step"], index=row["index"]))
    assert (shown["step"], shown["call"]) == (2, 1)


def test_no_credential_reaches_the_view_and_a_fork_keeps_the_real_one():
    sent = []
    model = ol.ScriptedModel(lambda prompt: sent.append(prompt.instructions) or "Done")
    debugger = ol.Agent(model, instructions=f"Use {SECRET}").debug(f"Mine is {SECRET}")
    shown = [seen(debugger), ask(debugger, "what_if_form", agent="")]
    debugger.step()
    form = ask(debugger, "what_if_form", agent="")
    values = {"instructions": form["instructions"] + " twice"}
    ask(debugger, "what_if", action="sample", step=1, agent="", kind="instructions", values=values, n=1)
    eventually(lambda: debugger.samples)
    shown += [form, debugger._repr_mimebundle_(), *(seen(debugger.show(pane.name)) for pane in PANES)]
    assert SECRET not in str(shown)
    assert sent == [f"Use {SECRET}", f"Use {SECRET} twice"]


def test_what_is_sent_stays_small_for_a_huge_result_and_a_long_run():
    huge = ol.tool(lambda n: {"rows": ["x" * 1000] * 5000} if n == 1 else n, name="fetch", effect="read")
    calls = [ol.Call("fetch", {"n": n}) for n in range(1, 1500)]
    debugger = ol.Debugger(agent_with(huge, *calls[:1000], calls[1000:], "y" * 10**6, max_steps=2000).run("Go"))
    for step in (1, 2, 1001, 1002):
        debugger.go_to(step)
        assert max(len(json.dumps(seen(debugger.show(pane.name)))) for pane in PANES) < 150_000
    static = debugger._repr_mimebundle_()[0]["text/html"]
    assert len(static) < 30_000
    assert "more. Run the cell" in static


def test_the_static_view_is_the_transcript_as_text():
    run = ol.Agent(ol.ScriptedModel(["<script>alert(1)</script> \x1b[31m好"])).run("From $5 to $7")
    data, _ = ol.Debugger(run)._repr_mimebundle_()
    assert "&lt;script&gt;" in data["text/html"]
    assert "From $5 to $7" in data["text/html"]
    assert "好" in data["text/plain"]
    assert "\x1b" not in data["text/plain"]


REPLIES = st.sampled_from(
    ["Done", LOOK, PAY, [LOOK, PAY], ol.Call("missing"), ol.Call("look", "{key: '2'"), ol.Decision(problem="Cut off")]
)
MOVES = st.sampled_from(["step", "back", "next_transition", "previous_transition", "resume", "answer", "say", "fork"])


@settings(max_examples=25)
@given(st.lists(REPLIES, max_size=6), st.lists(MOVES, min_size=4, max_size=12))
def test_every_pane_can_show_every_moment_of_any_run(script, moves):
    debugger = Shop().agent(*script).debug("Go")
    for move in moves:
        if move == "answer":
            debugger.waiting and debugger.approve()
        elif move == "say":
            debugger.run.outcome and debugger.say("More")
        else:
            getattr(debugger, move)()
    show_every_moment(debugger)
    debugger.close()


def show_every_moment(debugger, stride=1):
    run = debugger.run
    for position in range(0, len(run.events), stride):
        debugger.go_to_event(position)
        assert debugger.state == run.state_at_event(position + 1)
        for pane in PANES:
            assert seen(debugger.show(pane.name))["step"] == debugger.step_number == debugger.state.step
        assert ask(debugger, "what_if_form", agent=None)["step"] == max(debugger.step_number, 1)
    assert len(ask(debugger, "event_rows", start=0, stop=10**6)) == len(run.events)
    assert len(ask(debugger, "step_rows", start=0, stop=10**6)) == len(run.steps) + 1
    assert len(ask(debugger, "audit.rows", start=0, stop=10**6)) == len(run.audit())
    said = [message.content for message in run.state.messages if message.role == "user"]
    blocks = ask(debugger, "blocks", start=0, stop=10**6)
    lines = [line for block in blocks for line in block["said"] + block.get("after", [])]
    notices = sum(step.decision.problem is not None for step in run.steps)
    assert sum(line["role"] == "user" for line in lines) == len(said) - notices


def test_every_recorded_format_opens():
    traces = ol.load(needs.shared("data/traces"))
    longest = traces.sql("SELECT arg_max(run_id, steps) AS id FROM runs WHERE steps < 20 GROUP BY format").id
    assert len(longest) > 5
    for run_id in longest:
        show_every_moment(ol.Debugger(traces.run(run_id)), stride=7)


def test_an_error_that_is_the_whole_result_is_shown_once():
    call = {"id": "1", "function": {"name": "find", "arguments": "{}"}}
    messages = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Error: no"},
    ]
    traces = load_lines({"messages": [{"role": "user", "content": "Go"}, *messages]})
    [card] = seen(ol.Debugger(traces.run(traces.runs.run_id[0]), step=1))["content"]["calls"]
    assert card["error"]["message"] == "Error: no"
    assert "result" not in card


def recorded(steps):
    looks = [ol.Call("look", {"n": n}) for n in range(steps)]
    look = ol.tool(lambda n: n, name="look", effect="read")
    return ol.Agent(ol.ScriptedModel([*looks, "Done"]), [look], max_steps=steps + 1).run("Look")


@pytest.mark.parametrize("treat", [copy.copy, lambda kept: kept, methodcaller("reverse"), methodcaller("append", 0)])
def test_a_predicate_may_keep_or_change_its_state(treat):
    run, seen, kept = recorded(5), [], []
    debugger = ol.Debugger(run, step=0)
    debugger.break_on(when=lambda state: seen.append(state.messages[:]) or kept.append(treat(state.messages)))
    start = debugger.position
    debugger.resume()
    moments = [start, *(event.position + 1 for event in run.events[start:] if event.event_type == "StateChanged")]
    assert seen == [run.state_at_event(moment).messages for moment in moments]
    assert kept[0] is None or kept == seen


def test_a_predicate_that_raises_over_a_recording_is_switched_off():
    debugger = ol.Debugger(recorded(5), step=0)
    point = debugger.break_on(when=lambda state: 1 / (state.step - 2) == 7)
    debugger.resume()
    assert (debugger.step_number, point.enabled) == (2, False)


@pytest.mark.parametrize(
    ("act", "stops_at"),
    [
        (lambda debugger: None, 4),
        (ol.Debugger.pause, 0),
        (ol.Debugger.close, 0),
        (lambda debugger: debugger.go_to(1), 1),
        (lambda debugger: debugger.show_run(debugger.run, 2), 2),
    ],
)
def test_a_slow_search_for_a_breakpoint_leaves_the_caller_free(act, stops_at, monkeypatch):
    monkeypatch.setattr("orkas_lab.widgets.debugging.stepping.QUICK_SECONDS", -1)
    debugger, go_on, caller = ol.Debugger(recorded(5), step=0), threading.Event(), threading.current_thread()
    debugger.break_on(when=lambda state: threading.current_thread() is not caller and go_on.wait() and state.step == 4)
    debugger.resume(wait=False)
    assert debugger._snapshot()["scanning"]
    stops_at = stops_at or debugger.step_number
    act(debugger)
    go_on.set()
    debugger.wait()
    assert (debugger.step_number, debugger._snapshot()["scanning"]) == (stops_at, False)


def test_a_request_that_is_interrupted_is_answered(shop, monkeypatch):
    def interrupted():
        raise KeyboardInterrupt

    debugger = shop.agent("Done").debug("Go")
    monkeypatch.setattr(debugger, "_handler", lambda name: interrupted)
    assert "interrupted" in ask(debugger, "step")["error"]
