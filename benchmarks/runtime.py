"""The agent loop beside LangGraph at its best: time per step, disk, loading one step's state, and start-up.

Run from the checkout: python -m benchmarks.runtime [--steps 10 100 1000 10000]
Each step is one scripted decision and one tool call with 1 KB of prose as its result,
with the journal on disk and all defaults. In each round, each contender makes runs that follow each other on one new
file. Each figure is a median over the rounds.
LangGraph has its SQLite saver at synchronous=NORMAL, a DeltaChannel, a bare function call for the tool, and for each
figure the better of two snapshot frequencies.
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from statistics import median
from typing import Annotated, TypedDict

os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

import orkas_lab as ol

# Real English, since the journal compresses what it stores.
PROSE = "".join(topics.values())
SNAPSHOT_FREQUENCIES = (100, 1000)
STARTS = {
    "Orkas Lab": "import orkas_lab as ol\ndef look(key: int): ...\nol.Agent('openai:gpt-4o', [look])",
    "LangGraph": "import langgraph.graph.state, langgraph.checkpoint.sqlite",
}


def look_up(key: int) -> str:
    """Look up one record."""
    return PROSE[(start := key * 1000 % (len(PROSE) - 1000)) : start + 1000]


async def look_up_async(key: int) -> str:
    return look_up(key)


SETTINGS = {
    "read": {"tools": ol.tool(look_up, effect="read")},
    "window": {"tools": ol.tool(look_up, effect="read"), "window": True},
    "async": {"tools": ol.tool(look_up_async, name="look_up", effect="read")},
    "write": {"tools": ol.tool(look_up, effect="write"), "grant": "look_up"},
}


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def size(folder):
    return sum(file.stat().st_size for file in folder.iterdir() if not file.name.endswith("-shm"))


def probes(steps):
    return [max(1, steps * tenth // 10) for tenth in range(1, 10, 2)]


def repeats(steps):
    return max(1, min(30, 1000 // steps))


def rounds(steps):
    return max(3, min(15, 7000 // steps))


def ours(steps, kind, folder):
    script = [*(ol.Call("look_up", {"key": key}) for key in range(steps - 1)), "Done"]
    agent = ol.Agent(ol.ScriptedModel(script), max_steps=steps, journal=folder / "j", **SETTINGS[kind])
    times = []
    for _ in range(repeats(steps)):
        seconds, run = timed(lambda: agent.run("Go"))
        assert run.outcome == "finished" and len(run.steps) == steps
        times.append(seconds)
    state = median(timed(lambda n=n: run.state_at(n))[0] for n in probes(steps))
    agent.journal.store.close_if_idle()
    return median(times) / steps, size(folder) / len(times), state


def peer_graph(steps, frequency, connection):
    def extend(messages, writes):
        return messages + [message for write in writes for message in write]

    class State(TypedDict):
        messages: Annotated[list, DeltaChannel(extend, snapshot_frequency=frequency)]

    def decide(state):
        step = len(state["messages"]) // 2
        call = {"name": "look_up", "args": {"key": step}, "id": str(step)}
        return {"messages": [AIMessage("", tool_calls=[call]) if step < steps - 1 else AIMessage("Done")]}

    def act(state):
        [call] = state["messages"][-1].tool_calls
        return {"messages": [ToolMessage(look_up(**call["args"]), tool_call_id=call["id"])]}

    graph = StateGraph(State).add_node("decide", decide).add_node("act", act)
    graph.add_edge(START, "decide").add_edge("act", "decide")
    graph.add_conditional_edges("decide", lambda state: "act" if state["messages"][-1].tool_calls else END)
    return graph.compile(checkpointer=SqliteSaver(connection))


def peer(steps, frequency, folder):
    connection = sqlite3.connect(folder / "j", check_same_thread=False)
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL")
    graph, times = peer_graph(steps, frequency, connection), []
    for thread in map(str, range(repeats(steps))):
        config = {"configurable": {"thread_id": thread}, "recursion_limit": 2 * steps + 5}
        seconds, result = timed(lambda c=config: graph.invoke({"messages": [HumanMessage("Go")]}, c))
        assert len(result["messages"]) == 2 * steps
        times.append(seconds)
    ids = connection.execute("SELECT checkpoint_id FROM checkpoints WHERE thread_id = '0' ORDER BY 1").fetchall()
    configs = [{"configurable": {"thread_id": "0", "checkpoint_id": ids[2 * n][0]}} for n in probes(steps)]
    state = median(timed(lambda c=config: graph.get_state(c))[0] for config in configs)
    connection.close()
    return median(times) / steps, size(folder) / len(times), state


def in_scratch(measure):
    with tempfile.TemporaryDirectory() as folder:
        return measure(Path(folder))


def start_up(code):
    script = f"import time\nstart = time.perf_counter()\n{code}\nprint(time.perf_counter() - start)"
    return median(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(7))


def across(combine, rows):
    return [combine(column) for column in zip(*rows, strict=True)]


def contest(steps):
    """Our figures for each of SETTINGS, and the peer's best. They take turns, since a machine's speed drifts."""
    contenders = [partial(ours, steps, kind) for kind in SETTINGS]
    contenders += [partial(peer, steps, frequency) for frequency in SNAPSHOT_FREQUENCIES]
    results = [[in_scratch(contender) for contender in contenders] for _ in range(rounds(steps))]
    medians = across(partial(across, median), results)
    return medians[: len(SETTINGS)], across(min, medians[len(SETTINGS) :])


def beside(mine, theirs, scale, digits=0):
    return f"{mine * scale:,.{digits}f} | {theirs * scale:,.{digits}f} | {theirs / mine:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, nargs="+", default=[10, 100, 1000, 10_000])
    ((my_start, *_), *_), (their_start, *_) = contest(1)
    print(f"A run that only answers, µs: {beside(my_start, their_start, 1e6)}")
    measures = ("µs a step", "After the first", "With the window", "KB on disk", "One state, ms")
    print("| Steps |", *(f"{measure} | LangGraph | Ratio |" for measure in measures), "Async, µs | Write, µs |")
    for steps in parser.parse_args().steps:
        ((step, disk, state), (window, *_), *others), (their_step, their_disk, their_state) = contest(steps)
        cells = [
            beside(step, their_step, 1e6),
            beside(step * steps - my_start, their_step * steps - their_start, 1e6 / (steps - 1)),
            beside(window, their_step, 1e6),
            beside(disk, their_disk, 1e-3),
            beside(state, their_state, 1e3, digits=2),
            *(f"{seconds * 1e6:.0f}" for seconds, *_ in others),
        ]
        print(f"| {steps:,} | {' | '.join(cells)} |", flush=True)
    mine, theirs = map(start_up, STARTS.values())
    print(f"Import and build an Agent {mine * 1e3:.0f} ms, import LangGraph {theirs * 1e3:.0f} ms: {theirs / mine:.1f}")


if __name__ == "__main__":
    main()
