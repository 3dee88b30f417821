"""Real worker processes that are killed, frozen and stopped."""

import os
import signal
import subprocess
import sys
from itertools import accumulate
from pathlib import Path

import pytest

import orkas_lab as ol
from benchmarks.team_trial import trial
from orkas_lab.cli.worker import load_team
from tests.shop import eventually
from tests.team.crew import hold, make, marks
from tests.team.parts import PATIENCE, children, on_redis


def hold_in(workers, tool, task):
    """A delegated task, and the worker in which it is stuck."""
    hold(tool).touch()
    team, worker = workers.team(), workers.start()
    run = team.submit("lead", task, grant=["pay"])
    eventually(lambda: f"{tool}:began" in marks())
    return team, run, worker


def kill(worker):
    worker.kill()
    worker.wait()


def test_a_dead_workers_task_is_resumed_and_not_restarted(workers):
    team, run, worker = hold_in(workers, "print", "pay print")
    kill(worker)
    hold("print").unlink()
    with team.serve():
        assert team.wait(run, PATIENCE).output == "print done"  # Its lock has lapsed too.
    assert marks() == ["pay:began", "pay:ended", "print:began", "print:began", "print:ended"]


def test_a_write_cut_off_by_a_takeover_waits_to_be_settled(workers):
    team, run, worker = hold_in(workers, "pay", "pay")
    kill(worker)
    hold("pay").unlink()
    with team.serve():
        team.wait(run, PATIENCE)
        [call] = team.inbox
        assert (call.reason, marks()) == ("unknown_outcome", ["pay:began"])
        team.inbox.settle(call, happened=False)
        assert team.wait(run, PATIENCE).output == "pay done"


@on_redis
def test_a_superseded_worker_that_wakes_reports_its_write_and_nothing_is_repeated(workers):
    workers.options["lease"] = 1.0
    team, run, worker = hold_in(workers, "pay", "pay look")
    worker.send_signal(signal.SIGSTOP)
    os.waitpid(worker.pid, os.WUNTRACED)  # Its threads run on until one of them has taken the signal.
    hold("pay").unlink()
    with team.serve():
        [call] = eventually(lambda: list(team.wait(run, PATIENCE) and team.inbox))
        with pytest.raises(ol.RunStateError, match="still running"):
            team.inbox.settle(call, happened=False)
        worker.send_signal(signal.SIGCONT)
        assert eventually(lambda: run.output) == "look done"
    assert marks() == ["pay:began", "pay:ended", "look:began", "look:ended"]
    assert children(team, run)[0].steps[0].calls[0].finish["late"]


def test_a_stopped_worker_puts_its_work_back(workers):
    team, run, worker = hold_in(workers, "look", "look")
    assert [info.agents for info in team.workers] == [("lead", "hand", "thinker")]
    worker.terminate()
    hold("look").unlink()
    assert worker.wait(PATIENCE) == 0
    assert (team.workers, "look:ended" in marks()) == ([], True)
    with team.serve():
        assert team.wait(run, PATIENCE).output == "look done"
    assert marks().count("look:began") == 1


def test_a_question_is_answered_and_a_run_cancelled_from_another_process(workers):
    team, run, _ = hold_in(workers, "look", "look")
    assert team.wait(team.cancel(run), PATIENCE).outcome == "cancelled"
    if team._bus.is_shared:
        team.serve()
    asking = team.wait([team.submit("lead", "confirm", grant=["confirm"]) for _ in range(3)], PATIENCE)
    with pytest.raises(ol.InputError, match="does not fit"):
        team.inbox.answer(team.inbox[0], {"count": "many"})
    for call in team.inbox:
        team.inbox.answer(call, {"count": "1,000"})
    assert [one.output for one in team.wait(asking, PATIENCE)] == ["1000"] * 3
    team.close()


@on_redis
def test_locks_and_the_quota_hold_across_workers(workers):
    team = workers.team()
    for _ in range(2):
        workers.start("--concurrency", "4", quota=2)
    runs = [team.submit(*task, priority="high") for task in [("hand", "print"), ("thinker", "go")] * 12]
    assert {run.outcome for run in team.wait(runs, PATIENCE)} == {"finished"}
    for name, most in ("print", 1), ("think", 2):
        changes = [1 if mark.endswith("began") else -1 for mark in marks() if mark.startswith(name)]
        assert (len(changes), max(accumulate(changes)) <= most) == (24, True)


@pytest.mark.parametrize("where", ["embedded"], indirect=True)
def test_a_task_that_kills_its_workers_is_set_aside_alone(workers):
    hold("look").touch()
    team = workers.team()
    bystander = team.submit("hand", "look")
    worker = workers.start()
    eventually(lambda: "look:began" in marks())
    team.submit("hand", "crash")
    while not team.dead_letters:
        if marks().count("crash") >= 2:
            hold("look").unlink(missing_ok=True)
        if worker.poll() is not None:
            worker = workers.start()
        eventually(lambda worker=worker: team.dead_letters or worker.poll() is not None)
    [letter] = team.dead_letters
    assert (team.find(letter.run_id).task, "died" in letter.error) == ("crash", True)
    assert team.wait(bystander, PATIENCE).output == "look done"


@pytest.mark.parametrize("where", ["embedded"], indirect=True)
def test_on_the_embedded_bus_one_process_serves_an_agent(workers):
    workers.start("--agent", "hand")
    with pytest.raises(ol.TeamError, match="already serves the agent hand"):
        workers.team().serve()
    with workers.team().serve("lead") as team:
        assert team.run("lead", "look", timeout=PATIENCE).output == "look done"


def test_an_outage_that_outlasts_the_patience_of_a_call_loses_nothing(start_redis, monkeypatch):
    monkeypatch.setattr("orkas_lab.team.redis_link.PATIENCE", 0.2)
    hold("pay").touch()
    with start_redis() as server, make(bus=server.url, lease=1.0) as team:
        run = team.submit("lead", "pay print", grant=["pay"])
        eventually(lambda: "pay:began" in marks())
        server.kill()
        hold("pay").unlink()
        eventually(lambda: team._bus._link.undone)
        with pytest.raises(ol.JournalError, match="does not answer"):
            team.submit("lead", "look")
        server.start()
        assert eventually(lambda: run.output) == "print done"
    assert marks() == ["pay:began", "pay:ended", "print:began", "print:ended"]


def test_the_trial_at_a_small_size(start_redis, tmp_path):
    with start_redis() as server:
        counts = trial(server, tmp_path, tasks=60, workers=2, faults=("kill", "redis", "kill"))
    assert (counts["kill"], counts["redis"], counts["runs"]) == (2, 1, 120)
    assert (counts["lost"], counts["repeated writes"]) == (0, 0)


def test_the_command_says_what_it_cannot_load(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    make_one = "ol.Team([ol.Agent(ol.ScriptedModel([]))], name={!r})"
    Path("two.py").write_text(f"import orkas_lab as ol\na = {make_one.format('a')}\nb = {make_one.format('b')}")
    Path("none.py").write_text("x = 1")
    assert load_team("two.py:b").name == "b"
    for target, complaint in [
        ("two.py", "two.py:a, two.py:b"),
        ("two.py:c", "no ol.Team named c"),
        ("none.py", "has no teams"),
        ("no_such_module:team", "Cannot load"),
    ]:
        with pytest.raises(ol.InputError, match=complaint):
            load_team(target)
    ran = subprocess.run([sys.executable, "-m", "orkas_lab.cli", "worker", "gone.py"], capture_output=True, text=True)
    assert (ran.returncode, "There is no file gone.py" in ran.stderr) == (2, True)
