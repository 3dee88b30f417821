import asyncio

import pytest

import orkas_lab as ol
from orkas_lab.team.deadlocks import AWAITED
from tests.shop import eventually
from tests.team.parts import PATIENCE, agent, ask, clerk, last_said, relay, task_of


class Meeting:
    """Holds everyone until `size` have come."""

    def __init__(self, size):
        self.missing, self.complete = size, asyncio.Event()

    async def attend(self):
        self.missing -= 1
        if not self.missing:
            self.complete.set()
        await self.complete.wait()


def ring():
    """Three agents, each of which needs the next for its own task once all have begun."""
    meeting = Meeting(3)

    def one(name, following):
        async def begin(prompt):
            if task_of(prompt) != "own":
                return f"{name} helped"
            await meeting.attend()
            return ask(following)

        return agent(name, begin, last_said)

    return one("a", "b"), one("b", "c"), one("c", "a")


def test_a_task_that_comes_back_to_a_waiting_agent_is_a_cycle(make_team):
    team = make_team(relay("a", "b"), relay("b", "c"), relay("c", "a"))
    run = team.run("a", "go", timeout=PATIENCE)
    [deadlock] = team.deadlocks
    assert [(wait.agent, wait.holder_agent) for wait in deadlock.waits] == [("a", "b"), ("b", "c"), ("c", "a")]
    assert str(deadlock) in run.output
    closing = team.find(deadlock.waits[-1].run_id)
    assert closing.steps[0].calls[0].error["kind"] == "deadlock"
    assert "DeadlockDetected" in [event.event_type for event in closing.events]


def test_three_exclusive_agents_that_wait_for_each_other_are_freed_by_one_refusal(make_team):
    team = make_team(*ring(), exclusive=["a", "b", "c"])
    runs = team.wait([team.submit(name, "own") for name in "abc"], PATIENCE)
    [deadlock] = team.deadlocks
    assert {(wait.agent, wait.on, wait.name) for wait in deadlock.waits} == {
        (a, "agent", b) for a, b in ("ab", "bc", "ca")
    }
    assert {wait.run_id for wait in deadlock.waits} == {run.id for run in runs}
    assert sorted(run.output.endswith("helped") for run in runs) == [False, True, True]


def test_the_same_waits_among_agents_that_take_many_tasks_are_no_cycle(make_team):
    team = make_team(*ring())
    runs = team.wait([team.submit(name, "own") for name in "abc"], PATIENCE)
    assert ([run.output for run in runs], team.deadlocks) == (["b helped", "c helped", "a helped"], [])


def test_without_detection_the_cycle_stands_until_it_is_cancelled(make_team):
    team = make_team(*ring(), exclusive=["a", "b", "c"], detect_deadlocks=False)
    runs = [team.submit(name, "own") for name in "abc"]
    eventually(lambda: sorted(task.state for task in team.tasks.values()) == ["delegating"] * 3 + ["queued"] * 3)
    with pytest.raises(TimeoutError):
        team.wait(runs, 0.05)
    team.cancel(runs[0])
    assert [run.outcome for run in team.wait(runs, PATIENCE)] == ["cancelled", "finished", "finished"]
    assert team.deadlocks == []


def test_without_detection_endless_delegation_meets_a_limit(make_team):
    team = make_team(relay("a", "b"), relay("b", "a"), detect_deadlocks=False)
    assert "handed on 16 times" in team.run("a", "go", timeout=PATIENCE).output


def test_an_exclusive_agent_takes_its_tasks_in_turn_with_high_priority_first(make_team, monkeypatch):
    monkeypatch.setattr("orkas_lab.team.lines.LOW_DELAY", 1000)
    team = make_team(clerk(booked := []), exclusive="clerk")
    team.run("clerk", "first", grant=[])
    team.wait([team.submit("clerk", "batch"), team.submit("clerk", "urgent", priority="high")], PATIENCE)
    assert booked == []
    team.inbox.approve(team.inbox[0])
    team.wait(timeout=PATIENCE)
    assert booked == ["first", "urgent", "batch"]


def test_a_cycle_through_two_locks_is_reported(make_team):
    meeting = Meeting(2)

    def locked(name, other):
        async def use(alone: bool = False) -> str:
            if alone:
                return f"used {name}"
            await meeting.attend()
            return (await team.arun("helper", other)).output

        return ol.tool(use, name=name, effect="read", shared=False, timeout=None)

    tools = [locked("scanner", "printer"), locked("printer", "scanner")]
    user = agent("user", lambda prompt: ol.Call(task_of(prompt)), last_said, tools=tools)
    helper = agent("helper", lambda prompt: ol.Call(task_of(prompt), {"alone": True}), last_said, tools=tools)
    team = make_team(user, helper)
    runs = team.wait([team.submit("user", tool.name) for tool in tools], PATIENCE)
    [deadlock] = team.deadlocks
    assert [wait.on for wait in deadlock.waits] == ["result", "lock"] * 2
    assert sorted(run.output.startswith("used") for run in runs) == [False, True]


def test_calls_that_overlap_on_two_locks_are_no_cycle(make_team):
    inside = []

    def locked(name):
        async def use() -> int:
            inside.append(name)
            await asyncio.sleep(0.005)
            together = inside.count(name)
            inside.remove(name)
            return together

        return ol.tool(use, name=name, effect="read", shared=False)

    user = agent("user", lambda prompt: [*map(ol.Call, task_of(prompt))], "done", tools=[locked("x"), locked("y")])
    team = make_team(user)
    runs = team.wait([team.submit("user", order) for order in ("xy", "yx") * 4], PATIENCE)
    assert ({seen.result for run in runs for seen in run.state.observations}, team.deadlocks) == ({1}, [])


def hands_on(team_of, to, name="hand_on", **options):
    """A tool that submits its task and then waits for it."""

    def hand_on(task: str = "help") -> str:
        return team_of().wait(team_of().submit(to, task)).output

    return ol.tool(hand_on, name=name, effect="read", timeout=None, **options)


def first_time(call):
    return lambda prompt: call if task_of(prompt) == "own" else "helped"


def test_a_tool_that_submits_to_its_own_exclusive_agent_and_waits_is_refused(make_team):
    solo = agent("a", first_time(ol.Call("hand_on")), last_said, tools=[hands_on(lambda: team, "a")])
    team = make_team(solo, exclusive="a")
    run = team.run("a", "own", timeout=PATIENCE)
    [deadlock] = team.deadlocks
    assert sorted(wait.on for wait in deadlock.waits) == ["agent", "result"]
    assert str(deadlock) in run.output
    assert "DeadlockDetected" in [event.event_type for event in run.events]
    team.wait(timeout=PATIENCE)
    assert (team.runs()[1].output, team._bus.entries(AWAITED)) == ("helped", {})


def test_a_delegation_back_to_an_exclusive_agent_whose_tool_waits_is_a_cycle(make_team):
    lead = agent("a", first_time(ol.Call("hand_on")), last_said, tools=[hands_on(lambda: team, "b")])
    team = make_team(lead, relay("b", "a"), exclusive="a")
    run = team.run("a", "own", timeout=PATIENCE)
    [deadlock] = team.deadlocks
    assert {(wait.agent, wait.on, wait.name) for wait in deadlock.waits} == {("a", "result", "b"), ("b", "agent", "a")}
    assert str(deadlock) in run.output


def test_a_tool_that_waits_while_it_holds_the_lock_that_is_needed_is_a_cycle(make_team):
    def use(task: str) -> str:
        return team.wait(team.submit("user", "help")).output if task == "own" else "used"

    locked = ol.tool(use, effect="read", shared=False, timeout=None)
    team = make_team(agent("user", lambda prompt: ol.Call("use", {"task": task_of(prompt)}), last_said, tools=[locked]))
    run = team.run("user", "own", timeout=PATIENCE)
    [deadlock] = team.deadlocks
    assert sorted(wait.on for wait in deadlock.waits) == ["lock", "result"]
    assert str(deadlock) in run.output


def test_two_tools_that_wait_for_each_other_are_freed_by_one_refusal(make_team):
    meeting = Meeting(2)

    async def follow(other: str) -> str:
        await meeting.attend()
        await team.await_(other)
        return "followed"

    script = lambda prompt: ol.Call("follow", {"other": task_of(prompt)}), last_said
    team = make_team(agent("a", *script, tools=[ol.tool(follow, effect="read", timeout=None)]))
    runs = team.wait([team.submit_once("x", "a", "y"), team.submit_once("y", "a", "x")], PATIENCE)
    assert (sorted(run.output == "followed" for run in runs), len(team.deadlocks)) == ([False, True], 1)


def test_tools_that_wait_leave_room_for_the_runs_that_they_wait_for(make_team):
    lead = agent("a", ol.Call("hand_on"), last_said, tools=[hands_on(lambda: team, "b")])
    team = make_team(lead, relay("b", "c"), agent("c", "helped"), concurrency=1)
    runs = team.wait([team.submit("a", "own") for _ in range(3)], PATIENCE)
    assert ([run.output for run in runs], team.deadlocks) == (["helped"] * 3, [])


def test_a_tool_cannot_wait_for_the_whole_team(make_team):
    team = make_team(agent("a", ol.Call("rest"), last_said, tools=[ol.tool(lambda: team.wait(), name="rest")]))
    assert "includes its own run" in team.run("a", "go", timeout=PATIENCE).output
