import asyncio
from types import SimpleNamespace

import pytest

import orkas_lab as ol
from orkas_lab import background
from tests.shop import eventually
from tests.team.parts import PATIENCE, agent, task_of


class Gate:
    """A model that stays in its call until the test lets it go."""

    def __init__(self):
        self.inside, self.most, self._open = [], 0, asyncio.Event()

    async def __call__(self, prompt):
        self.inside.append(task_of(prompt))
        self.most = max(self.most, len(self.inside))
        await self._open.wait()
        self.inside.remove(task_of(prompt))
        return "done"

    def open(self):
        background.loop().call_soon_threadsafe(self._open.set)


def test_five_calls_run_at_once_and_batch_work_leaves_room_for_interactive_work(make_team):
    team = make_team(agent("a", gate := Gate()))
    for _ in range(10):
        team.submit("a", "batch")
    eventually(lambda: gate.inside == ["batch"] * 3)
    for _ in range(10):
        team.submit("a", "urgent", priority="high")
    eventually(lambda: gate.inside == ["batch"] * 3 + ["urgent"] * 2)
    gate.open()
    team.wait(timeout=PATIENCE)
    assert gate.most == 5


def test_interactive_work_gets_a_worker_that_is_full_of_batch_work(make_team):
    team = make_team(agent("slow", gate := Gate()), agent("quick", "done"), concurrency=2)
    for _ in range(5):
        team.submit("slow", "batch")
    eventually(lambda: len(gate.inside) == 2)
    assert (team.run("quick", "go", timeout=PATIENCE).output, gate.most) == ("done", 2)


def test_batch_work_ends_under_a_flood_that_never_lets_up(make_team, monkeypatch):
    monkeypatch.setattr("orkas_lab.team.quota.LOW_DELAY", 0.1)

    async def think(prompt):
        await asyncio.sleep(0.002)
        return ol.Call("again", {"n": prompt.step}) if task_of(prompt) == "flood" else "done"

    team = make_team(ol.Agent(ol.ScriptedModel(think), name="a", max_steps=10**9), quota=1)
    flood = [team.submit("a", "flood", priority="high") for _ in range(8)]
    eventually(lambda: all(run.steps for run in flood))
    assert {run.output for run in team.wait([team.submit("a", "batch") for _ in range(5)], PATIENCE)} == {"done"}
    assert {run.outcome for run in flood} == {None}


def test_a_rate_limit_halves_the_quota_and_good_calls_win_it_back(make_team):
    class Limited(ol.Model):
        async def decide(self, prompt, progress):
            if task_of(prompt) == "refused":
                progress.retrying("api.example is rate limiting (HTTP 429: slow down).", 0.01)
            return ol.Decision("done")

    team = make_team(ol.Agent(Limited(), name="a"), quota=6)
    team.run("a", "refused")
    assert team.quota.limit == 3
    eventually(lambda: team.run("a", "fine") and team.quota.limit == 6)


@pytest.mark.parametrize(("later", "limit"), [(1.2, 5), (6.0, 4)])
def test_calls_that_grow_slow_lower_the_quota(make_team, monkeypatch, later, limit):
    clock = SimpleNamespace(now=0.0, time=lambda: 1000.0, monotonic=lambda: clock.now)
    monkeypatch.setattr("orkas_lab.team.quota.time", clock)

    def take_time(prompt):
        clock.now += float(task_of(prompt))
        return "done"

    team = make_team(agent("a", take_time))
    for seconds in [1.0] * 3 + [later] * 3:
        team.run("a", str(seconds))
    assert team.quota.limit == limit
