import json
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import pytest

import orkas_lab as ol
from orkas_lab.journal.host_lock import HostLock
from tests.needs import ROOT
from tests.shop import LOOK, eventually

PREAMBLE = f"import sys; sys.path.insert(0, {str(ROOT)!r})\nimport orkas_lab as ol\nfrom tests.shop import *\n"


def python(code):
    return subprocess.Popen([sys.executable, "-c", PREAMBLE + textwrap.dedent(code)], stdout=subprocess.PIPE, text=True)


def test_two_hundred_kills_lose_no_event_and_repeat_no_write():
    output = subprocess.check_output([sys.executable, Path(__file__).with_name("crashing.py"), "200"])
    result = json.loads(output)
    assert set(result["outcomes"]) == {"finished"}
    runs = range(len(result["outcomes"]))
    assert result["ledger"] == [f"{run}-{step}" for run in runs for step in range(1, result["steps"])]
    assert result["unknown"] > 0


def test_a_run_is_readable_but_not_drivable_until_its_owner_dies(shop):
    with python("import asyncio; Shop().agent(LOOK, lambda _: asyncio.sleep(600)).run('Go')") as owner:
        try:
            [run] = eventually(lambda: ol.Journal().runs())
            eventually(lambda: run.state.observations)
            with pytest.raises(ol.RunBusyError, match=f"process {owner.pid}"):
                shop.agent(LOOK, "Done").resume(run.id)
        finally:
            owner.kill()
    assert (shop.agent(LOOK, "Done").resume(run.id).output, run.output, shop.looked) == ("Done", "Done", [])


def test_several_processes_write_one_new_journal():
    code = "agent = Shop().agent(LOOK, PAY, 'Done', grant=['pay'])\nfor _ in range(15): agent.run('Go')"
    writers = [python(code) for _ in range(4)]
    assert [writer.communicate() and writer.returncode for writer in writers] == [0] * 4
    assert [run.output for run in ol.Journal().runs()] == ["Done"] * 60


def test_a_second_host_is_refused_while_the_first_has_it_open(shop):
    code = """
        import socket, time
        socket.gethostname = lambda: "elsewhere"
        run = Shop().agent("Done").run("Go")
        print(run.id, flush=True)
        time.sleep(600)
    """
    with python(code) as first:
        try:
            run_id = first.stdout.readline().strip()
            with pytest.raises(ol.JournalError, match="open on the host elsewhere"):
                shop.agent("Done").run("Go")
        finally:
            first.kill()
    assert ol.Journal().run(run_id).output == "Done"


def test_opening_waits_for_a_process_that_is_slow_to_close(shop):
    closer = HostLock(Path("runs.db"))
    assert closer.is_last()
    threading.Timer(1.5, closer.close).start()
    assert shop.agent("Done", journal="runs.db").run("Go").output == "Done"


def test_a_run_that_is_being_let_go_is_not_taken_for_one_driven_elsewhere(shop, monkeypatch):
    run = shop.agent("Done").start("Go")
    release, seen = run.store.release, []

    def look_and_release(claim):
        seen.append((run.store.is_claimed(run.id), run.log.is_claimed_here))
        release(claim)

    monkeypatch.setattr(run.store, "release", look_and_release)
    run.resume()
    assert (seen, run.log.is_claimed_here) == ([(True, True)], False)


def test_a_full_disk_harms_nothing_and_the_run_goes_on_later():
    code = """
        import os, resource, signal
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        paid = []
        pay = ol.tool(lambda n: paid.append(n) or os.urandom(2000).hex(), name="pay", effect="write")
        model = ol.ScriptedModel(lambda prompt: ol.Call("pay", {"n": prompt.step}) if prompt.step <= 200 else "Done")
        agent = ol.Agent(model, [pay], grant=["pay"], max_steps=999)
        run = agent.start("Go")
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[-1]), -1))
        try:
            run.resume()
        except ol.JournalError as error:
            print(error)
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        eventually(lambda: all(call.status == "queued" for call in run.state.pending_calls))
        eventually(lambda: not run.log.is_claimed_here)
        print(run.resume().output, paid == list(range(1, 201)))
    """
    for limit in (150_000, 160_000, 170_000):
        error, result = python(code.replace("sys.argv[-1]", str(limit))).communicate()[0].splitlines()
        assert "disk is probably full" in error
        assert result == "Done True"
