"""A team for worker processes. Each tool leaves its marks in a file, and waits while its `hold` file exists."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import orkas_lab as ol
from orkas_lab.gateway.context import current_call


def mark(what):
    with Path("marks").open("a") as file:
        file.write(f"{what}\n")


def marks():
    return Path("marks").read_text().split() if Path("marks").exists() else []


def hold(name):
    return Path(f"{name}.hold")


async def work(name):
    mark(f"{name}:began")
    await asyncio.sleep(0.02)
    while hold(name).exists():
        await asyncio.sleep(0.01)
    mark(f"{name}:ended")
    return f"{name} done"


async def confirm():
    schema = {"type": "object", "properties": {"count": {"type": "integer"}}}
    return (await current_call.get().ask("How many?", schema))["count"]


async def think(prompt):
    return await work("think")


def crash():
    mark("crash")
    os._exit(1)


def make(**options):
    def tool(name, **how):
        async def function():
            return await work(name)

        return ol.tool(function, name=name, timeout=None, **how)

    tools = [
        tool("pay", effect="write"),
        tool("look", effect="read"),
        tool("print", effect="read", shared=False),
        ol.tool(confirm, effect="write"),
        ol.tool(crash, effect="read"),
    ]

    def follow_the_task(prompt):
        calls = prompt.messages[0].content.split()
        return ol.Call(calls[prompt.step - 1]) if prompt.step <= len(calls) else prompt.messages[-1].content

    lead = [
        lambda prompt: ol.Call("delegate", {"agent": "hand", "task": prompt.messages[0].content}),
        lambda prompt: prompt.messages[-1].content,
    ]
    agents = [
        ol.Agent(ol.ScriptedModel(lead), name="lead"),
        ol.Agent(ol.ScriptedModel(follow_the_task), tools, grant=["pay", "confirm"], name="hand"),
        ol.Agent(ol.ScriptedModel(think), name="thinker"),
    ]
    return ol.Team(agents, **options)


class Workers:
    """Starts `orkas-lab worker` processes. `team` is the test's own view, which does no work."""

    def __init__(self, where, folder):
        self.options, self._folder, self._processes = where | {"lease": 60.0}, folder, []

    def team(self, **options):
        return make(**self.options | {"work": False} | options)

    def start(self, *arguments, **options):
        process = subprocess.Popen(
            [sys.executable, "-m", "orkas_lab.cli", "worker", __file__, *arguments],
            env=os.environ | {"CREW": json.dumps(self.options | options)},
            cwd=self._folder,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._processes.append(process)
        assert process.stdout.readline().startswith("Serving") or "crash" in marks()
        return process

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()
            process.communicate()


if "CREW" in os.environ:
    team = make(**json.loads(os.environ["CREW"]))
