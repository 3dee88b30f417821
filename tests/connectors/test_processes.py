"""Nothing that a connector started outlives it."""

import os
import signal
import subprocess
import sys

import psutil
import pytest
from jupyter_client.manager import run_kernel

import orkas_lab as ol
from orkas_lab import background
from tests import needs
from tests.connectors.peers import ODD, is_gone
from tests.shop import eventually

CYCLES = """
import os, signal, psutil, orkas_lab as ol
from tests.connectors.peers import ODD, is_gone
from tests.shop import eventually

def cycle(number):
    pid = server.call("pid")["pid"]
    grandchild = server.call("spawn")["pid"] if number % 10 == 0 else pid
    if number % 4 == 3:
        server.close()
    else:
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: is_gone(pid) and is_gone(grandchild) and not server.link.up)

server, me = ol.mcp(ODD, trace="cycles.jsonl"), psutil.Process()
cycle(3)
descriptors = me.num_fds()
for number in range(100):
    cycle(number)
server.close()
print(server.metrics()["connections"] - 1, me.children(recursive=True), me.num_fds() - descriptors)
"""

OWNER = """
import sys, orkas_lab as ol
server = ol.mcp(sys.argv[1:])
print(server.call("pid")["pid"], server.call("spawn")["pid"], flush=True)
input()
"""


def test_100_connect_and_kill_cycles_leave_no_process_or_descriptor():
    environment = os.environ | {"PYTHONPATH": str(needs.ROOT)}
    done = subprocess.run([sys.executable, "-c", CYCLES], capture_output=True, text=True, env=environment)
    assert (done.stdout, done.stderr) == ("100 [] 0\n", "")


def test_closing_ends_a_server_and_a_detached_grandchild_that_both_ignore_sigterm(odd):
    server = odd("stubborn")
    pids = [server.call(tool)["pid"] for tool in ("pid", "spawn")]
    server.close()
    assert all(map(is_gone, pids))


@pytest.mark.parametrize("killed", [False, True])
def test_nothing_outlives_the_kernel(killed):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", OWNER, *ODD, "stubborn"], **pipes) as owner:
        named = [int(pid) for pid in owner.stdout.readline().split()]
        family = [child.pid for child in psutil.Process(owner.pid).children(recursive=True)]
        assert len(named) == 2 and set(named) < set(family)
        owner.kill() if killed else owner.communicate("\n")
    eventually(lambda: all(map(is_gone, family)))


def test_a_server_works_across_notebook_cells_and_ends_with_the_kernel():
    def execute(cell, code):
        content = {"code": code, "silent": False, "user_expressions": {"pid": "pid"}}
        client.shell_channel.send(sent := client.session.msg("execute_request", content, metadata={"cellId": cell}))
        while (reply := client.get_shell_msg(timeout=200))["parent_header"]["msg_id"] != sent["msg_id"]:
            pass
        return int(reply["content"]["user_expressions"]["pid"]["data"]["text/plain"])

    def opening(*arguments):
        return f"import orkas_lab as ol; server = ol.mcp({[*ODD, *arguments]!r}); pid = server.call('pid')['pid']"

    with run_kernel(startup_timeout=200) as client:
        first = execute("a", opening())
        assert execute("a", opening()) == execute("b", "pid = (await server.acall('pid'))['pid']") == first
        other = execute("c", opening("elsewhere"))
        edited = execute("a", opening("edited"))
        eventually(lambda: is_gone(first))
        assert not is_gone(other) and not is_gone(edited)
    eventually(lambda: is_gone(other) and is_gone(edited))


def test_a_server_is_out_of_reach_of_the_notebooks_interrupt(odd):
    assert os.getpgid(odd().call("pid")["pid"]) != os.getpgid(0)


def test_a_killed_server_is_named_with_its_signal(odd):
    server = odd()
    pid = server.call("pid")["pid"]
    call = background.submit(server.acall("hang"))
    eventually(lambda: any('"hang"' in frame["raw"] for frame in server.frames[-1:]))
    server.call("echo")
    os.kill(pid, signal.SIGKILL)
    with pytest.raises(ol.OutcomeUnknownError, match=r"exited with code -9 \(SIGKILL\)"):
        call.result()
