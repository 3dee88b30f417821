"""`os.fork`, as multiprocessing uses it, while runs are under way. Each case has a process of its own."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="This system has no os.fork.")

BESIDE_A_BUSY_RUN = """
import os, signal, time
import orkas_lab as ol

tool = ol.tool(lambda n: time.sleep(0.0005), name="nap", effect="read", shared=False)

def agent(steps):
    model = ol.ScriptedModel(lambda prompt: ol.Call("nap", {"n": prompt.step}) if prompt.step < steps else "Done")
    return ol.Agent(model, [tool], max_steps=steps)

agent(2).run("First")
busy = agent(10**6).start("Busy")
busy.start()
for _ in range(20):
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(agent(3).run("Child").output != "Done")
    assert os.waitpid(child, 0)[1] == 0
busy.pause()
busy.wait()
assert ol.Journal().run(busy.id).events == busy.events
print([run.output for run in ol.Journal().runs()].count("Done"))
"""
IN_A_TOOL = """
import os, signal, sys
import orkas_lab as ol

def spawn():
    if not (child := os.fork()):
        signal.alarm(20)
        sys.exit()
    return os.waitpid(child, 0)[1]

print(ol.Agent(ol.ScriptedModel([ol.Call("spawn"), "Done"]), [spawn]).run("Go").state.observations[0].result)
"""


def printed_by(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


def test_children_of_a_busy_process_run_agents_on_its_journal():
    assert printed_by(BESIDE_A_BUSY_RUN) == "21"


def test_a_child_that_a_tool_forks_can_exit():
    assert printed_by(IN_A_TOOL) == "0"
