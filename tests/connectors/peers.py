"""The peers that these tests start, and waiting for what they do."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests import needs
from tests.shop import eventually

ODD = [sys.executable, "-I", "-S", str(Path(__file__).with_name("odd_server.py"))]
NOTES = [sys.executable, "-m", "orkas_lab.demo.mcp_server"]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def free_port():
    """It is left in TIME_WAIT, so for a minute a server can ask for it by number, but nobody is given it by chance."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]


def on_loopback(program):
    """A Node program that would otherwise listen on every interface."""
    return [needs.program("node"), "-r", str(needs.shared("tools/loopback.cjs")), needs.program(program)]


@contextmanager
def listening(command, port, **env):
    def accepts():
        assert process.poll() is None, "The server exited."
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | env, **quiet) as process:
        try:
            eventually(accepts)
            yield process
        finally:
            process.kill()
