import os
import signal
import sqlite3
import subprocess
import sys
import threading
from weakref import WeakSet

import psutil
import pytest

import orkas_lab as ol
from orkas_lab.gateway import attempt, doorbell
from orkas_lab.gateway.threads import run_in_thread
from tests.shop import agent_with, eventually

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lets a program choose a thread's core.")


@pytest.fixture(autouse=True)
def _every_call_is_quick(monkeypatch):
    monkeypatch.setattr(attempt, "_QUICK_SECONDS", 60)


def results_of(function, calls):
    script = [ol.Call("act", {"n": n}) for n in range(calls)]
    run = agent_with(ol.tool(function, name="act", effect="read"), *script, "Done").run("Go")
    return [observation.error or observation.result for observation in run.state.observations]


@on_linux
def test_a_quick_tool_and_its_children_may_use_every_core():
    def cores(n):
        code = "import os; print(len(os.sched_getaffinity(0)))"
        return int(subprocess.check_output([sys.executable, "-c", code])) if n == 9 else len(os.sched_getaffinity(0))

    assert results_of(cores, 10) == [len(os.sched_getaffinity(0))] * 10


@on_linux
def test_tools_run_where_choosing_a_core_is_forbidden(monkeypatch):
    def forbidden(*_):
        raise PermissionError

    monkeypatch.setattr(os, "sched_setaffinity", forbidden)
    assert results_of(lambda n: n, 5) == [0, 1, 2, 3, 4]


def test_one_call_after_another_keeps_its_thread():
    connections = []

    def query(n):
        connections[:] = connections or [sqlite3.connect(":memory:")]
        answer = connections[0].execute("SELECT ?", (n,)).fetchone()[0]
        if n == 4:
            connections.pop().close()
        return answer

    assert results_of(query, 5) == [0, 1, 2, 3, 4]


@on_linux
def test_an_idle_thread_survives_a_signal(monkeypatch):
    doorbells, heard, woken = [], [], []

    def idle():
        doorbells.append(doorbell.new_doorbell())
        doorbells[0].wait()
        woken.append(1)

    def is_waiting():
        frame = sys._current_frames()[thread.ident]
        return frame.f_code.co_name == "wait" and psutil.Process(thread.native_id).status() == psutil.STATUS_SLEEPING

    monkeypatch.setattr(doorbell, "_with_descriptor", WeakSet())  # Earlier threads may have all that are allowed.
    (thread := threading.Thread(target=idle, daemon=True)).start()
    eventually(is_waiting)
    before = signal.signal(signal.SIGUSR1, lambda *_: heard.append(1))
    try:
        signal.pthread_kill(thread.ident, signal.SIGUSR1)
        eventually(lambda: heard)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert woken == []
    doorbells[0].ring(False)
    thread.join(60)
    assert woken == [1]


@on_linux
def test_many_hung_tools_do_not_use_up_file_descriptors():
    before, release, ended = psutil.Process().num_fds(), threading.Event(), []
    for number in range(200):
        run_in_thread(release.wait, lambda number=number: ended.append(number))
    held = psutil.Process().num_fds() - before
    release.set()
    eventually(lambda: len(ended) == 200)
    assert held <= 40
