import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import orkas_lab as ol
from orkas_lab import background
from tests.needs import shared
from tests.shop import LOOK, agent_with


def search(**options):
    return ol.tool(lambda query: "Nothing found.", name="search", effect="read", **options)


def asking(*queries):
    return [ol.Call("search", {"query": query}) for query in queries]


def refused(run):
    return [call.step for step in run.steps for call in step.calls if call.error and call.error["kind"] == "loop"]


def test_a_third_repeat_is_not_run_and_persisting_ends_the_run(shop):
    run = shop.agent(LOOK, ol.Call("look", {"key": "1"}), *[LOOK] * 20).run("Go")
    assert (shop.looked, refused(run), run.outcome) == ([1, 1], [3, 4, 5], "loop")
    assert "no progress" in run.steps[2].calls[0].shown


def test_a_model_that_takes_the_hint_goes_on(shop):
    assert shop.agent(LOOK, LOOK, LOOK, "Done").run("Go").output == "Done"


def test_a_cycle_of_two_is_caught():
    run = agent_with(search(), *asking("a", "b") * 10).run("Go")
    assert (refused(run)[0], run.outcome) == (5, "loop")


def test_case_and_spacing_do_not_hide_a_loop():
    assert refused(agent_with(search(), *asking("red tea", "Red  tea", " RED tea"), "Done").run("Go")) == [3]


def test_polling_is_left_alone():
    progress = itertools.count()
    changing = ol.tool(lambda query: next(progress), name="search", effect="read")
    for tool in (changing, search(polling=True)):
        run = agent_with(tool, *asking("job") * 12, "Done").run("Go")
        assert (refused(run), run.output) == ([], "Done")


def test_an_embedder_catches_rewording_but_not_other_numbers():
    guard = ol.LoopGuard(embedder=lambda texts: [[1, 0] if "tea" in text else [0, 1] for text in texts])

    def stopped(*queries, **settings):
        return refused(agent_with(search(), *asking(*queries), "Done", **settings).run("Go"))

    assert stopped("cheap tea", "tea on sale", "low-cost tea", loop_guard=guard) == [3]
    assert stopped("cheap tea", "tea on sale", "low-cost tea") == []
    assert stopped("tea no. 1", "tea no. 2", "tea no. 3", loop_guard=guard) == []


def test_it_stops_no_successful_tau_bench_run():
    traces = ol.load(shared("data/traces/openai-chat/tau-bench"))
    passed = traces.runs.run_id[traces.runs.passed.fillna(False)]
    assert len(passed) >= 84

    async def objections(steps):
        return [call for step in steps for call in step.calls if await ol.LoopGuard().objection(call, steps)]

    assert [call for run_id in passed for call in background.wait(objections(traces.run(run_id).steps))] == []


def test_a_number_written_two_ways_does_not_hide_a_loop():
    assert refused(agent_with(search(), *asking(1, 1.0, 1), "Done").run("Go")) == [3]


@pytest.mark.parametrize(
    ("extras", "runs"),
    [
        ([{}, {"copies": 1}], 2),
        ([{}, {}, {"copies": 1}], 2),
        ([{"note": None}, {"paper": "a4"}, {"copies": 1.0}, {}], 2),
        ([{"paper": "A4"}, {"paper": "a4"}], 2),
        ([{}, {"copies": 2}], 4),
    ],
)
def test_a_default_that_is_spelt_out_does_not_hide_a_loop(extras, runs):
    printed = []

    @ol.tool(effect="write")
    def print_label(order: int, copies: int = 1, paper: str = "a4", note: str | None = None) -> str:
        printed.append(order)
        return "Printed"

    script = [ol.Call("print_label", {"order": 7, **extra}) for extra in extras * 10]
    run = agent_with(print_label, *script, grant=["print_label"]).run("Go")
    assert (len(printed), run.outcome) == (runs, "loop")


def test_a_write_that_returns_a_new_receipt_each_time_is_no_poll():
    def run(*queries):
        receipts = itertools.count()
        tool = ol.tool(lambda query: next(receipts), name="search", effect="write")
        return agent_with(tool, *asking(*queries), "Done", grant=["search"]).run("Go")

    stuck = run(*["refund"] * 20)
    assert (refused(stuck), stuck.outcome) == ([3, 4, 5], "loop")
    assert "it has been done" in stuck.steps[2].calls[0].shown
    assert refused(run("test", "edit a", "test", "edit b", "test", "edit c", "test")) == []


@given(st.lists(st.sampled_from([None, "a", "A ", "b", "c", "d"]), max_size=14), st.integers(1, 3), st.integers(1, 6))
def test_the_quick_look_lets_no_call_past_that_the_guard_objects_to(queries, repeats, window):
    guard = ol.LoopGuard(repeats, window, patience=99)
    tool = ol.tool(lambda query="a": "Nothing found.", name="search", effect="read")
    calls = [ol.Call("search", {"query": query} if query else {}) for query in queries]
    run = agent_with(tool, *calls, "Done", loop_guard=guard).run("Go")

    async def objected_to():
        before = [(call, run.steps[: call.step - 1]) for step in run.steps for call in step.calls]
        return [
            call.step
            for call, steps in before
            if await guard.objection(call, [*steps, replace(run.steps[call.step - 1], calls=[])])
        ]

    assert refused(run) == background.wait(objected_to())


def test_a_mended_tool_is_tried_again_in_a_fork_a_resume_and_their_replay():
    def broken(query):
        raise KeyError(query)

    model = ol.ScriptedModel(lambda prompt: "Done" if "Nothing" in prompt.messages[-1].content else asking("a"))
    before, after = ol.Agent(model, [ol.tool(broken, name="search", effect="read")]), ol.Agent(model, [search()])
    looped, paused = before.run("Go"), before.start("Go")
    paused.step()
    paused.step()
    mended = [looped.fork(2, after), looped.fork(4, after), after.resume(paused)]
    assert (looped.outcome, [run.output for run in mended]) == ("loop", ["Done"] * 3)
    assert [run.replay(after).divergence for run in mended] == [None] * 3


def test_a_result_whose_keys_change_order_has_not_changed():
    results = itertools.cycle([{"a": 1, "b": 2}, {"b": 2, "a": 1}])
    tool = ol.tool(lambda query: next(results), name="search", effect="read")
    assert refused(agent_with(tool, *asking("a", "a", "a"), "Done").run("Go")) == [3]
