"""Arguments of the wrong type, and text that no file or query can hold."""

import asyncio
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import orkas_lab as ol
from tests.traces.making import FORMATS, load_lines

HALF = "a\ud800"


@pytest.fixture
def made():
    agent = ol.Agent(ol.ScriptedModel(["Done"]), name="a")
    run = agent.run("Go")
    with ol.Team([agent]) as team:
        yield SimpleNamespace(agent=agent, run=run, team=team, traces=load_lines(*FORMATS["otlp-json"](1)))
    ol.Debugger.close_all()


TAKE_A_PATH = {
    "load": lambda made, path: ol.load(path),
    "load_mcp": lambda made, path: ol.load_mcp(path),
    "Journal": lambda made, path: ol.Journal(path),
    "Experiment": lambda made, path: ol.Experiment(["Go"], {"a": made.agent}, path),
    "cwd": lambda made, path: ol.mcp("cat", cwd=path),
    "trace": lambda made, path: ol.mcp("cat", trace=path),
    "export": lambda made, path: made.run.export(path),
    "to_html": lambda made, path: made.traces.to_html(path),
    "to_otlp": lambda made, path: made.traces.to_otlp(path),
    "to_parquet": lambda made, path: made.traces.to_parquet(path),
}


@pytest.mark.parametrize("name", TAKE_A_PATH)
def test_a_path_that_can_name_no_file_is_refused(made, name):
    Path("loop").symlink_to("loop")
    causes = {HALF: "half of a character", "a\0": "NUL", "x" * 5000: "too long", "~no one/x": "no known user"}
    for path, cause in (causes | {"loop": "symbolic links", 7: r"int\b|7"}).items():
        with pytest.raises(ol.InputError, match=cause):
            TAKE_A_PATH[name](made, path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda made: made.traces.filter(name=HALF), "An argument holds half of a character"),
        (lambda made: made.traces.filter([HALF]), "which holds half of a character"),
        (lambda made: made.traces.filter(name=[1, "a"]), "values of one type"),
        (lambda made: made.traces.filter(7), "not by int"),
        (lambda made: made.traces.filter(pd.DataFrame({"id": [1]})), "needs a run_id column"),
        (lambda made: made.traces.sql("SELECT ?", 7), "a list or a dict, not int"),
        (lambda made: made.traces.latency(7), r"by takes text or a list \(each value text\) or None, not 7"),
        (lambda made: made.traces.findings(checks="loops"), "a function of a run"),
        (lambda made: made.traces.findings(thresholds={"repeats": 2}), "takes Thresholds or None, not dict"),
        (lambda made: made.traces.failures("tool-error"), r"rows of traces.findings\(\)"),
        (lambda made: ol.Thresholds(repeats="3"), "repeats is a number"),
        (lambda made: made.agent.journal.run(HALF), "run_id holds half of a character"),
        (lambda made: ol.Team([made.agent], delegates=["a"]), "delegates takes a dict"),
        (lambda made: made.team.wait(7), "not by int"),
        (lambda made: asyncio.run(made.team.arun("a", "Go", metadata="x")), "metadata takes a dict or None, not str"),
        (lambda made: ol.Debugger(made.run, index="0"), "index takes a whole number or None, not str"),
        (lambda made: ol.Debugger(made.run).go_to_event(1.5), "position takes a whole number, not 1.5"),
        (lambda made: ol.Debugger(made.run).search(7), "text takes text, not 7"),
    ],
)
def test_the_argument_at_fault_is_named(made, call, message):
    with pytest.raises(ol.InputError, match=message):
        call(made)


def test_what_stands_in_for_a_type_still_works_and_other_errors_pass_unchanged(made):
    assert ol.Debugger(made.run, np.int64(1), np.int64(0)).step_number == 1
    with pytest.raises(TypeError, match="has no len"):
        made.traces.findings(checks=lambda run: len(7), writes=("a",), knock_ons=1)
    with pytest.raises(TypeError, match="unexpected keyword argument 'bye'"):
        made.traces.latency(bye="tool")


def test_a_message_about_a_name_that_is_not_text_can_be_printed():
    with pytest.raises(ol.InputError) as raised:
        ol.load("caf\udce9")
    assert rb"caf\udce9 names no file" in str(raised.value).encode()
