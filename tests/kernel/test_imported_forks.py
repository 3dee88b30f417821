"""A tau-bench run holds its instructions as a system message. A fork of it has one system prompt, never two."""

import pytest

import orkas_lab as ol
from orkas_lab.models.conversation import arrange
from orkas_lab.widgets.debugging import what_if
from tests import needs


@pytest.fixture(scope="module")
def traces():
    return ol.load(needs.shared("data/traces/openai-chat/tau-bench"))


@pytest.fixture
def run(traces):
    return traces.run(traces.runs.run_id[0])


def policy(run):
    return run.state_at(0).messages[0].content


def echo(**settings):
    """An agent that answers with the system prompt that a provider would be sent."""
    return ol.Agent(ol.ScriptedModel(lambda prompt: arrange(prompt.instructions, prompt.messages)[0]), **settings)


@pytest.mark.parametrize(
    ("own", "edits", "expected"),
    [
        ("", {"instructions": "New"}, "New"),
        ("Own", {"instructions": "New"}, "New"),
        ("Own", {"instructions": ""}, ""),
        ("Own", {"messages": {0: "New"}}, "New"),
        ("Own", {}, "Own"),
    ],
)
def test_instructions_replace_the_recorded_ones(run, own, edits, expected):
    agent = echo(instructions=own)
    assert run.fork(2, agent, **edits).output == expected
    assert [decision.text for decision in run.sample(3, 2, agent, **edits).decisions] == [expected] * 2
    assert policy(run).startswith("# Airline Agent Policy")


def test_the_recorded_ones_stand_once_where_the_agent_has_none_or_the_same(run):
    forks = [run.fork(2, echo(instructions=own)) for own in ("", policy(run))]
    assert [fork.output for fork in forks] == [policy(run)] * 2
    assert [branch.edits for branch in forks[0].branches()] == [[], [], []]


def test_they_hold_after_a_restart_and_in_further_forks(run):
    agent = echo(instructions="Own")
    fork = run.fork(2, agent, instructions="New", go=None)
    assert [fork.fork(n).output for n in (1, 2)] == ["New", "New"]
    assert echo(instructions="Own").resume(fork.id).output == "New"


def test_replay_and_diff_see_them_as_instructions(run):
    fork = run.fork(2, echo(), instructions="New")
    assert fork.replay(echo(instructions="New")).divergence is None
    changed = fork.replay(echo(instructions="Newer")).divergence
    assert (changed.step, changed.recorded, changed.replayed) == (3, "New", "Newer")
    difference = ol.diff(run, fork)
    assert "instructions" in difference.setup
    assert [row.change for row in difference.rows[:2]] == ["same", "same"]


def test_the_debuggers_form_makes_the_same_edit(run):
    agent = echo(instructions="Own")
    kept, edits = what_if.read_form(run, 3, agent, "instructions", {"instructions": "New"})
    assert run.fork(kept, agent, **edits).output == "New"


def test_what_the_other_tool_spent_is_not_held_against_the_agent():
    traces = ol.load(needs.shared("data/traces"))
    run = traces.run(traces.runs.dropna(subset="input_tokens").sort_values("model_calls").run_id.iloc[-1])
    kept = len(run.steps) - 1
    assert kept > 30 and run.state_at(kept).usage.total_tokens > 1000

    def decide(prompt):
        return ol.Decision(calls=(ol.Call("unknown", {"n": prompt.step}),), usage=ol.Usage(300, 100))

    agent = ol.Agent(ol.ScriptedModel(decide))
    forks = [run.fork(kept, agent), run.fork(kept, agent.but(max_tokens=1000))]
    assert [(fork.outcome, len(fork.steps) - kept) for fork in forks] == [("max_steps", 30), ("budget", 3)]
