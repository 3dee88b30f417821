import _thread
import asyncio
import shutil
import signal
import stat
import subprocess
import sys
import threading

import pandas as pd
import pytest

import orkas_lab as ol
from tests.analysis.experiments.payroll import NAMES, paid, payer
from tests.needs import ROOT
from tests.shop import eventually, main_thread_waits


def parrot(**settings):
    return ol.Agent(ol.ScriptedModel(lambda prompt: prompt.messages[0].content), **settings)


def test_it_asks_once_by_name_for_all_but_plain_reads_even_with_a_grant():
    tools = [
        ol.tool(lambda: 1, name="look", effect="read"),
        ol.tool(lambda: 1, name="peek", effect="read", permission="grant"),
        ol.tool(lambda: 1, name="vague"),
    ]
    configurations = {"a": payer("book").but(grant=["pay"]), "b": parrot(tools=tools)}
    experiment = ol.Experiment(NAMES, configurations, "folder")
    assert experiment.asks == {"pay": "write", "peek": "needs a grant", "vague": "undeclared"}
    with pytest.raises(ol.NotAllowedError, match=r"allow=\['pay', 'peek', 'vague'\]"):
        experiment.run()
    with pytest.raises(ol.NotAllowedError, match=r"allow=\['vague'\]"):
        experiment.run(["pay", tools[1]])
    assert (paid("book"), experiment.done) == ([], 0)
    assert experiment.run("vague").trials.passed.all() and paid("book") == NAMES
    assert ol.Experiment(NAMES, configurations, "folder").asks == {}
    assert len(ol.Experiment(NAMES, configurations).asks) == 3


def test_a_tool_that_only_a_later_task_has_is_asked_about_before_it_runs():
    experiment = ol.Experiment(NAMES, {"a": lambda trial: payer("book") if trial.task.text == "cy" else parrot()})
    with pytest.raises(ol.NotAllowedError, match="pay"):
        experiment.run(concurrency=1)
    assert (experiment.done, paid("book")) == (2, [])
    assert (experiment.run("pay").done, paid("book")) == (6, ["cy"])


def test_an_mcp_servers_writes_are_asked_about():
    with ol.mcp([sys.executable, "-m", "orkas_lab.demo.mcp_server"]) as server:
        effects = {name: one.effect for name, one in server.capabilities().operations.items()}
        asks = ol.Experiment(["Hi"], {"a": parrot(tools=[server])}).asks
    assert asks and set(asks) == {name for name, effect in effects.items() if effect != "read"} != set(effects)


def test_concurrency_is_reached_and_never_passed():
    inside, most, barrier = set(), [], asyncio.Barrier(3)

    async def decide(prompt):
        inside.add(prompt)
        most.append(len(inside))
        await barrier.wait()
        inside.remove(prompt)
        return "Done."

    ol.Experiment(NAMES, {"a": ol.Agent(ol.ScriptedModel(decide))}, repeats=2).run(concurrency=3)
    assert (max(most), len(most)) == (3, 12)


def test_the_bar_counts_trials(capsys):
    ol.Experiment(NAMES, {"a": parrot()}).run(progress=True)
    assert "6/6" in capsys.readouterr().err


def test_an_interrupt_lets_the_write_finish_and_a_second_run_repeats_none():
    release = threading.Event()

    def interrupt(name):
        if name == "cy":
            eventually(main_thread_waits)
            _thread.interrupt_main()
            release.wait(60)

    experiment = ol.Experiment(NAMES, {"a": payer("book", then=interrupt)})
    with pytest.raises(KeyboardInterrupt):
        experiment.run("pay", concurrency=1)
    assert (experiment.done, experiment.is_running) == (2, False)
    [held] = experiment.run().waiting
    assert (held.pending[0].reason, experiment.done) == ("unknown_outcome", 5)
    release.set()
    eventually(lambda: not held.pending)
    trials = experiment.run().trials
    assert trials.passed.all() and paid("book") == NAMES
    assert trials.seconds.isna().tolist() == [name == "cy" for name in NAMES]


@pytest.mark.parametrize("maker", ["payer", "payroll_team"])
def test_after_kill_9_it_goes_on_and_a_cut_off_write_waits_for_a_person(maker):
    build = f"ol.Experiment(NAMES, {{'a': {maker}('book', dies_after='bob', dies_in='di')}}, 'folder')"
    imports = "import orkas_lab as ol; from tests.analysis.experiments.payroll import *"
    script = f"import sys; sys.path.append({str(ROOT)!r}); {imports}; {build}.run('pay', concurrency=1)"
    for expected in (NAMES[:2], NAMES[:4]):
        assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
        assert paid("book") == expected
    exec(f"{imports}; experiment = {build}", names := {})
    experiment = names["experiment"].run()
    [run] = experiment.waiting
    assert experiment.done == 5 and "1 waiting for a person" in repr(experiment)
    assert experiment.summary().trials["a"] == 5
    run.settle(run.pending[0], happened=True, go=None)
    assert experiment.run().trials.passed.tolist() == [True] * 6
    assert paid("book") == NAMES


def test_new_tasks_and_configurations_run_and_changed_ones_are_refused():
    agent = payer("book")
    ol.Experiment(NAMES[:3], {"a": agent}, "folder").run("pay")
    grown = ol.Experiment(NAMES, {"a": agent, "b": parrot()}, "folder")
    assert grown.done == 3 and grown.run().done == 12 and paid("book") == NAMES
    with pytest.raises(ol.InputError, match=r"'a' has changed.*: instructions, repair\."):
        ol.Experiment(NAMES, {"a": agent.but(instructions="Hurry.", repair=False)}, "folder").run()
    with pytest.raises(ol.InputError, match=r"'a' has changed.*: tools\."):
        ol.Experiment(NAMES, {"a": lambda trial: agent.but(tools=[ol.tool(agent.tools[0], timeout=1)])}, "folder").run()
    with pytest.raises(ol.InputError, match="Task 1 had another text"):
        ol.Experiment(NAMES[1:], {"a": agent}, "folder").run()
    assert paid("book") == NAMES


def test_a_changed_configuration_is_refused_before_its_old_results_are_shown():
    ol.Experiment(NAMES, {"a": parrot()}, "folder").run()
    with pytest.raises(ol.InputError, match="'a' has changed"):
        ol.Experiment(NAMES, {"a": parrot(max_steps=2)}, "folder").summary()


def test_a_deleted_folder_starts_afresh_and_asks_again():
    experiment = ol.Experiment(["ann"], {"a": payer("book")}).run("pay")
    assert not stat.S_IMODE(experiment.folder.stat().st_mode) & 0o077
    shutil.rmtree(experiment.folder)
    assert experiment.asks == {"pay": "write"}
    assert experiment.run("pay").done == 1 and paid("book") == ["ann", "ann"]


def test_recheck_runs_only_the_checkers():
    first = ol.Experiment([(name, "Sent") for name in NAMES], {"a": payer("book")}, "folder").run("pay").trials
    again = ol.Experiment([(name, "Paid") for name in NAMES], {"a": payer("book")}, "folder").run(recheck=True).trials
    assert not first.passed.any() and again.passed.all() and paid("book") == NAMES
    assert again.seconds.tolist() == first.seconds.tolist()


def test_an_exception_stops_it_and_names_the_trial():
    broken = {"bob"}

    def decide(prompt):
        if prompt.messages[0].content in broken:
            raise KeyError("oops")
        return "Done."

    experiment = ol.Experiment(NAMES, {"a": ol.Agent(ol.ScriptedModel(decide))})
    with pytest.raises(KeyError, match="stopped at task 2 under 'a'"):
        experiment.run()
    broken.clear()
    assert experiment.run().trials.passed.all()


def test_a_run_can_be_forked_and_the_agents_own_journal_stays_empty():
    agent = parrot()
    experiment = ol.Experiment(["Hi"], {"a": agent}).run()
    assert experiment.find(experiment.trials.run_id[0]).fork(0, message="Ho").output == "Ho"
    assert agent.journal.runs() == []


def test_credentials_reach_neither_the_tables_nor_the_folder():
    ol.add_secret(secret := "planted-experiment-secret")

    def check(run):
        raise AssertionError(f"It said {run.output}")

    experiment = ol.Experiment([(f"Use {secret}", check)], {"a": parrot()}).run()
    assert "It said Use" in experiment.trials.detail[0] and secret not in experiment.trials.to_csv()
    assert not any(secret.encode() in file.read_bytes() for file in experiment.folder.iterdir())


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda a: ol.Experiment("Hi", {"a": a}), "as a list"),
        (lambda a: ol.Experiment(pd.DataFrame({"text": ["Hi"]}), {"a": a}), "not as a DataFrame"),
        (lambda a: ol.Experiment([], {"a": a}), "no tasks"),
        (lambda a: ol.Experiment([{"text": "Hi"}], {"a": a}), "Task 1 is a dict"),
        (lambda a: ol.Experiment([("Hi", float("nan"))], {"a": a}), "check must be"),
        (lambda a: ol.Experiment([ol.Task("Hi", id=2), "Ho"], {"a": a}), "2 tasks have the id '2'"),
        (lambda a: ol.Experiment(["Hi"], [a]), "Name each configuration"),
        (lambda a: ol.Experiment(["Hi"], {"a": "openai:gpt-4o"}), "is a str"),
        (lambda a: ol.Experiment(["Hi"], {"a": lambda trial: None}).run(), "must return an ol.Agent"),
        (lambda a: ol.Experiment(["Hi"], {"a": lambda: a}).run(), "takes the trial"),
        (lambda a: ol.Experiment(["Hi"], {"a": a}, repeats=10**7), "Split it"),
        (lambda a: ol.Experiment(["Hi"], {"a": a}, __file__), "is a file"),
        (lambda a: ol.Experiment(["Hi"], {"a": a}).run(concurrency=0), "concurrency must be"),
        (lambda a: ol.Experiment(["Hi"], {"a": a}).run(True), "each tool by name"),
        (lambda a: ol.Experiment(["Hi"], {"a": a}).run(workers=4), "distributed.Client"),
        (lambda a: ol.Experiment(["Hi"], {"a": a, "b": a}).table(), r"run\(\) first"),
        (lambda a: ol.Experiment(["Hi"], {"a": a}).run().table(), "needs two"),
        (lambda a: ol.Experiment(["Hi"], {"a": a, "b": a}).run().table("c"), "no configuration 'c'"),
        (lambda a: ol.Experiment(["Hi"], {"a": a, "b": a}).run().worse(measure="speed"), "no measure"),
    ],
)
def test_bad_input_names_its_cause(make, complaint):
    with pytest.raises(ol.OrkasError, match=complaint):
        make(parrot())
