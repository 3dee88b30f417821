"""Pieces, the cache, processes and Dask. The limits are shrunk, so that small files take the paths of large ones."""

import gzip
import json
import random
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import orkas_lab as ol
from orkas_lab.traces import cache, ingest, limits
from orkas_lab.traces.sealed import Scratch
from tests.traces.making import FORMATS, write_lines

RUNS = 12


@pytest.fixture
def shrink(monkeypatch):
    def apply():
        monkeypatch.setattr(limits, "IN_MEMORY", 0)
        monkeypatch.setattr(limits, "PIECE", 9_000)

    return apply


def resources():
    return [FORMATS["otlp-json"](number)[0]["resourceSpans"][0] for number in range(RUNS)]


def all_spans():
    return [span for resource in resources() for span in resource["scopeSpans"][0]["spans"]]


def scattered():
    """One span a line, shuffled over two files, some of them twice."""
    spans = all_spans() + all_spans()[:30]
    random.Random(1).shuffle(spans)
    lines = [{"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]} for span in spans]
    write_lines("source/a.jsonl", lines[:100])
    write_lines("source/b.jsonl", lines[100:])


def one_value(value):
    Path("source").mkdir()
    Path("source/all.json").write_text(json.dumps(value, indent=1), encoding="utf-8-sig")


SOURCES = {
    "scattered lines": scattered,
    "one object": lambda: one_value({"resourceSpans": resources()}),
    "one list of spans": lambda: one_value([{"resourceSpans": [{"scopeSpans": [{"spans": all_spans()}]}]}]),
    "an array of conversations": lambda: one_value([FORMATS["openai-chat"](n % 5)[0] for n in range(RUNS)]),
    "a log": lambda: write_lines("source/log.jsonl", FORMATS["claude-code"](1)),
    "protobuf": lambda: ol.load(write_lines("x.jsonl", [{"resourceSpans": resources()}])).to_otlp("source/all.pb"),
}


def contents(traces):
    return [traces.arrow(f"FROM {table} ORDER BY ALL").to_pylist() for table in ("spans", "messages")], traces.summary()


@pytest.mark.parametrize("source", SOURCES)
def test_pieces_give_what_the_whole_gives(source, shrink):
    SOURCES[source]()
    whole = ol.load("source")
    shrink()
    in_pieces = ol.load("source")
    assert contents(in_pieces) == contents(whole)
    assert not in_pieces.skipped()
    assert source == "a log" or len(list(in_pieces._dataset.place.glob("runs-*"))) > 1


def test_processes_and_a_dask_cluster_give_the_same(shrink):
    from distributed import Client, LocalCluster

    scattered()
    write_lines("source/c.jsonl", FORMATS["codex"](99))
    expected = contents(ol.load("source"))
    shrink()
    assert contents(ol.load("source", workers=2)) == expected
    Path("source/c.jsonl").touch()
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        assert contents(ol.load("source", workers=client)) == expected
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > RUNS


def test_an_unchanged_source_is_not_read_again(shrink, monkeypatch):
    shrink()
    path = write_lines("t.jsonl", FORMATS["otlp-json"](1))
    first = ol.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(ingest, "read_piece", None)
        assert len(ol.load(path).spans) == 20
    write_lines(path, [*FORMATS["otlp-json"](1), *FORMATS["otlp-json"](2)])
    assert (len(ol.load(path).runs), len(first.runs)) == (2, 1)
    assert not list(cache.root().glob("tmp*/*.spans"))
    assert {stat.S_IMODE(file.stat().st_mode) for file in first._dataset.place.iterdir()} == {0o600}


def test_integers_too_large_for_the_scratch_files(shrink):
    spans = FORMATS["otel-span-dump"](1)
    spans[0]["attributes"]["serial"] = 2**100
    shrink()
    assert str(2**100) in ol.load(write_lines("t.jsonl", spans)).spans.attributes.dropna().iloc[0]


def test_progress_is_shown(shrink, capsys, monkeypatch):
    monkeypatch.setattr("orkas_lab.traces.workers.PROGRESS_DELAY", 0)
    scattered()
    shrink()
    ol.load("source", progress=True)
    assert "Reading" in capsys.readouterr().err


def test_a_small_file_is_summed_up_without_heavy_imports():
    write_lines("t.jsonl", FORMATS["otlp-json"](1))
    code = "import sys, orkas_lab as ol; ol.load('t.jsonl').summary(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "pyarrow", "duckdb", "loky"} & set(loaded)


@pytest.mark.parametrize("source", SOURCES)
def test_a_compressed_source_in_pieces_gives_the_same(source, shrink):
    SOURCES[source]()
    expected = contents(ol.load("source"))
    for file in Path("source").iterdir():
        file.write_bytes(gzip.compress(file.read_bytes()))
    shrink()
    in_pieces = ol.load("source")
    assert (contents(in_pieces), in_pieces.skipped()) == (expected, [])
    assert source == "a log" or len(list(in_pieces._dataset.place.glob("runs-*"))) > 1


KILLED_WHILE_LOADING = """
import os, orkas_lab as ol
from orkas_lab.traces import ingest, limits
limits.IN_MEMORY, limits.PIECE = 0, 9_000
ingest._publish = lambda *_: os.kill(os.getpid(), 9)
ol.load("source")
"""


def test_a_killed_load_leaves_no_credential_behind():
    key, spans = "sk-" + "Ab1" * 10, all_spans()
    for span in spans:
        span["name"] += f" {key}"
    lines = write_lines("source/lines.gz", [{"resourceSpans": [{"scopeSpans": [{"spans": [one]}]}]} for one in spans])
    value = write_lines("source/value.gz", [{"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}])
    for file in (lines, value):
        file.write_bytes(gzip.compress(file.read_bytes()))
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_LOADING], check=False).returncode == -9
    left = [file for file in cache.root().glob("tmp*/**/*") if file.is_file()]
    assert {file.suffix for file in left} == {".expanded", ".spans", ".parquet"}
    assert not [file for file in left if key.encode() in file.read_bytes()]


@given(st.lists(st.binary(max_size=50), max_size=5), st.integers(0, 200), st.integers(0, 200))
def test_any_range_of_a_scratch_file_reads_back(chunks, start, size):
    with tempfile.TemporaryDirectory() as folder:
        scratch = Scratch(Path(folder))
        with scratch.write("a") as file:
            for chunk in chunks:
                file.write(chunk)
                file.flush()
        with scratch.read("a", buffer=7) as file:
            file.seek(start)
            assert file.read(size) == b"".join(chunks)[start : start + size]
