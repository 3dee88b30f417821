"""Memory's costs: search beside bare FAISS, the window's time per step, and the prompt tokens that it saves."""

import argparse
import json
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import faiss
import numpy as np

import orkas_lab as ol
from orkas_lab.journal.values import Message, estimate_tokens
from orkas_lab.memory.window import Folding

DIMENSIONS = 384
QUERIES = 100
CHUNK = 50_000


def clustered(count, seed):
    """Unit vectors around 1,000 topics, since HNSW does unrealistically badly on pure noise."""
    topics, random = np.random.default_rng(0).standard_normal((1000, DIMENSIONS)), np.random.default_rng(seed)
    vectors = topics.astype(np.float32)[random.integers(1000, size=count)]
    vectors += random.standard_normal((count, DIMENSIONS), dtype=np.float32)
    faiss.normalize_L2(vectors)
    return vectors


def search(size, folder, kinds):
    """The embedder only looks its vectors up, and no query is asked twice. The two sides take turns, to share load."""
    known = {}

    def embedder(texts):
        return [known[text] if text in known else known.setdefault(text, clustered(1, len(known))[0]) for text in texts]

    path, flat = folder / f"{size}.db", faiss.IndexFlatIP(DIMENSIONS)
    with ol.Memory(path, embedder=embedder) as memory:
        for start in range(0, size, CHUNK):
            vectors = clustered(min(CHUNK, size - start), 10**6 + start)
            ids = range(start, start + len(vectors))
            texts = [f"Note {id}: the parcel for order {id * 7} was refunded after it arrived damaged." for id in ids]
            known.update(zip(texts[:3], vectors, strict=False))
            memory.add(texts, ids, vectors=vectors)
            flat.add(vectors)
    numbers, noise = cycle(range(size)), clustered(QUERIES, 1)
    for kind in kinds:
        with ol.Memory(path, embedder=embedder, index=kind) as memory:
            memory.search("Load the index")
            bare = flat if kind == "exact" else like_the_stores_graph(flat)
            for cutoff in ("auto", 0.5):
                ours, theirs = [], []
                for number in islice(numbers, QUERIES):
                    query = f"Was the damaged parcel for order {number} refunded?"
                    known[query] = flat.reconstruct(number) * 0.9 + noise[number % QUERIES] * 0.4
                    ours.append(seconds(memory.search, query, 5, cutoff))
                    theirs.append(seconds(bare.search, known[query][None], 5))
                name, ours, theirs = f"{size:,}, {kind}, cutoff {cutoff}", median(ours), median(theirs)
                print(f"| {name} | {ours * 1e3:.2f} | {theirs * 1e3:.2f} | {ours / theirs:.2f}x |", flush=True)


def like_the_stores_graph(flat):
    from orkas_lab.memory.index import new_graph

    graph = new_graph(DIMENSIONS)
    graph.add(flat.reconstruct_n())
    return graph


def seconds(call, *arguments, clock=time.perf_counter):
    began = clock()
    call(*arguments)
    return clock() - began


def overhead(steps, folder):
    @ol.tool(effect="read")
    def lookup(number: int) -> str:
        return f"Order ZX{number}Q. " + "The parcel left the depot on time. " * 29

    model = ol.ScriptedModel([*(ol.Call("lookup", {"number": number}) for number in range(steps - 1)), "Done"])
    memory = ol.Memory(folder / "steps.db")
    settings = [{}, {"window": True}, {"memory": memory}]
    agents = [ol.Agent(model, [lookup], max_steps=steps, journal=folder / "runs.db", **each) for each in settings]
    rounds = [[seconds(agent.run, "Look", clock=time.process_time) for agent in agents] for _ in range(5)]
    plain, window, full = np.min(rounds, axis=0) / steps * 1e6
    print(f"| {steps:,} | {plain:.0f} | {window:.0f} ({window / plain:.2f}x) | {full:.0f} ({full / plain:.2f}x) |")


def conversation(turns):
    for turn in turns:
        calls = [call["function"] for call in turn.get("tool_calls") or ()]
        calls = tuple(ol.Call(call["name"], call["arguments"]) for call in calls)
        if turn["role"] != "system":
            yield Message(turn["role"], turn["content"] or "", calls, tool=turn.get("name"))


def leaves(value):
    if isinstance(value, dict | list):
        return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in leaves(item)]
    return [value] if isinstance(value, str) and len(value) > 2 else []


def prompts(turns):
    """For each model call: its tokens without and with the window, and the argument values that each prompt held."""
    first, *rest = conversation(turns)
    messages, request, summary = [first], 0, ""
    folding = Folding(ol.Window(), messages)
    for message in rest:
        if message.role == "assistant":
            if (start := folding.next_start(request)) != folding.start:
                folding.start, summary = start, folding.default_summary(start)
            shown = [each for part in folding.parts(request) for each in messages[part["start"] : part["stop"]]]
            used = {leaf for call in message.calls for leaf in leaves(json.loads(call.arguments))}
            said, kept = (
                " ".join(m.content + "".join(c.arguments for c in m.calls) for m in ms) for ms in (messages, shown)
            )
            used = [value for value in used if value in said]
            yield (
                sum(each.estimated_tokens for each in messages),
                sum(each.estimated_tokens for each in shown) + estimate_tokens(summary),
                len(used),
                sum(value in kept or value in summary for value in used),
                sum(value in kept for value in used),
            )
        request = len(messages) if message.role == "user" else request
        messages.append(message)


def tokens(path):
    runs = [np.array(list(prompts(run["traj"]))) for run in json.loads(path.read_bytes())]
    print("\n| Conversations | Tokens, whole | With the window | Largest prompt | Values kept | Without the summary |")
    print("|---" * 6 + "|")
    for name, chosen in [("All", runs), ("Over 20 model calls", [run for run in runs if len(run) > 20])]:
        calls = np.concatenate(chosen)
        whole, windowed, used, kept, unsummarised = calls.sum(axis=0)
        print(
            f"| {name} ({len(chosen)}) | {whole:,} | {windowed:,} ({windowed / whole:.0%}) "
            f"| {calls[:, 0].max():,} to {calls[:, 1].max():,} | {kept / used:.1%} | {unsummarised / used:.1%} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vectors", type=int, nargs="*", default=[100_000], help="1000000 needs 6 GB of memory")
    parser.add_argument("--hnsw", action="store_true", help="also time HNSW, whose graph is slow to build")
    parser.add_argument("--steps", type=int, nargs="*", default=[100, 1000])
    parser.add_argument("--tau-bench", type=Path, help="a results file of tau-bench, such as gpt-4o-airline.json")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print("| Vectors | Search, ms | Bare FAISS, ms | Ratio |\n|---|---|---|---|")
        for size in options.vectors:
            search(size, Path(folder), ["exact", "hnsw"] if options.hnsw else ["exact"])
        print("\n| Steps | CPU µs per step | With the window | With a memory too |\n|---|---|---|---|")
        for steps in options.steps:
            overhead(steps, Path(folder))
    if options.tau_bench:
        tokens(options.tau_bench)


if __name__ == "__main__":
    main()
