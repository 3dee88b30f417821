"""The `Traces` interface, our own journals, the exports and the command."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import orkas_lab as ol
from orkas_lab.cli.main import app
from orkas_lab.gateway.context import current_call
from orkas_lab.traces import limits
from tests.traces.making import FORMATS, conversation, load_lines, write_lines


@pytest.fixture
def trials():
    records = [{"task_id": n // 2, "reward": n % 2, "Name": "a'\"/b", **FORMATS["openai-chat"](n)[0]} for n in range(4)]
    return load_lines(*records)


def test_every_way_to_filter(trials):
    failed = trials.runs[~trials.runs.passed]
    for subset in (
        trials.filter("reward < ?", [1]),
        trials.filter(passed=False),
        trials.filter(trials.runs.reward == 0),
        trials.filter(failed),
        trials.filter(list(failed.run_id)),
    ):
        assert set(subset.spans.run_id) == set(subset.messages.run_id) == set(failed.run_id)
        assert subset.summary()["model_calls"] == 20
    assert len(trials.filter(passed=False).filter(task_id=[1, 7])) == 1
    assert trials.filter([]).summary() == {"runs": 0, **dict.fromkeys(list(trials.summary())[1:])}
    with pytest.raises(ol.InputError, match="colour"):
        trials.filter(colour="red")


def test_metadata_and_notes_are_columns(trials):
    assert set(trials.runs.metadata_Name) == {"a'\"/b"}
    order = list(trials.runs.run_id)
    trials.run(order[2]).note(3, "asks twice", label="loop")
    assert list(trials.runs.run_id) == order
    assert trials.filter(labels="loop").runs[["run_id", "notes"]].values.tolist() == [[order[2], "asks twice"]]
    assert ol.load("trace.jsonl").notes.step.tolist() == [3]


def test_sql_takes_frames_and_explains_mistakes(trials):
    wanted = pd.DataFrame({"task_id": ["1"]})
    assert trials.sql("SELECT sum(steps) AS n FROM runs JOIN wanted USING (task_id)", wanted=wanted).n[0] == 20
    with pytest.raises(ol.InputError, match="The tables are runs"):
        trials.sql("FROM calls")


def test_a_run_is_found_by_the_start_of_its_id(trials):
    run_id = trials.runs.run_id[0]
    assert trials.run(run_id[:-3]).id == run_id
    for wanted, cause in (("task", "Several"), ("nope", "no run"), (0, "is text")):
        with pytest.raises(ol.InputError, match=cause):
            trials.run(wanted)


@pytest.fixture
def forked():
    attempts = iter([ol.TransientError("busy"), None])

    @ol.tool(effect="read", backoff=0.001)
    def find(number: int) -> str:
        if error := next(attempts, None):
            raise error
        return "found"

    @ol.tool(effect="write")
    def refund(number: int) -> str:
        return "done"

    script = [ol.Call("find", {"number": 1}), ol.Call("refund", {"number": 1}), "Refunded"]
    run = ol.Agent(ol.ScriptedModel(script), tools=[find, refund], journal="runs.db").run("Refund 1")
    run.approve(run.pending[0])
    run.note(1, "slow", label="flaky")
    return run, run.fork(2)


def test_a_journal_gives_its_own_runs_and_counts_a_forks_past_once(forked):
    run, fork = forked
    traces = ol.load("runs.db")
    assert traces.runs[["run_id", "steps", "model_calls"]].values.tolist() == [[run.id, 3, 3], [fork.id, 3, 1]]
    assert (traces.runs.labels[0], traces.runs.forked_from[1]) == ("flaky", run.id)
    assert {"model", "tool", "retry", "human", "state"} <= set(traces.spans.kind)
    assert traces.run(fork.id).events == fork.events
    assert traces.run(fork.id).parent.id == run.id


def test_an_exported_run_opens_with_its_ancestor_and_notes(forked):
    run, fork = forked
    traces = ol.load(fork.export("shared.jsonl"))
    assert traces.filter([run.id]).notes.text.tolist() == ["slow"]
    assert traces.run(fork.id).events == fork.events


def test_parquet_opens_again_and_in_pandas(trials):
    trials.run(trials.runs.run_id[1]).note(1, "look here")
    subset = trials.filter(passed=True)
    again = ol.load(subset.to_parquet("out"))
    pd.testing.assert_frame_equal(again.runs, subset.runs)
    assert (again.summary(), conversation(again)) == (subset.summary(), conversation(subset))
    assert pd.read_parquet("out/runs.parquet").notes[0] == "look here"
    assert len(ol.load(again.filter(task_id=0).to_parquet("out2"))) == 1
    with pytest.raises(ol.InputError, match="something else"):
        trials.to_parquet(".")


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".pb"])
@pytest.mark.parametrize("name", ["otlp-json", "claude-code", "openai-chat"])
def test_otlp_opens_again(name, suffix):
    traces = load_lines(*FORMATS[name](3))
    again = ol.load(traces.to_otlp(f"out{suffix}"))
    assert (again.summary(), conversation(again)) == (traces.summary(), conversation(traces))
    assert again.report.empty


@pytest.mark.parametrize("in_memory", [limits.IN_MEMORY, 0])
def test_credentials_reach_no_table_run_cache_or_export(in_memory, monkeypatch):
    monkeypatch.setattr(limits, "IN_MEMORY", in_memory)
    key, password = "sk-" + "Ab1" * 10, "plain words here"
    call = {"id": "c", "function": {"name": "login", "arguments": json.dumps({"password": password})}}
    messages = [{"role": "user", "content": f"Use {key} and {password}"}, {"role": "assistant", "tool_calls": [call]}]
    traces = load_lines({"messages": messages, "api_key": key})
    shown = [traces.arrow(f"FROM {table}").to_pylist() for table in ("runs", "spans", "messages")]
    shown += [traces.run(traces.runs.run_id[0]).events, traces.to_otlp("out.jsonl").read_text()]
    assert key not in repr(shown)
    assert password not in repr(shown)
    assert json.loads(traces.spans.arguments[1])["password"].startswith("[masked:")


@pytest.mark.parametrize("in_memory", [0, limits.IN_MEMORY])
def test_a_credential_in_a_path_is_masked_and_its_runs_still_open_in_place(in_memory, monkeypatch):
    monkeypatch.setattr(limits, "IN_MEMORY", in_memory)
    key = "sk-" + "Ab1" * 10
    folder = Path(f"[x] {key}")
    stored = ol.Agent(ol.ScriptedModel(["Done"]), journal=folder / "runs.db").run("Stored")
    exported = ol.Agent(ol.ScriptedModel(["Done"])).run("Exported")
    exported.export(folder / "run.jsonl")
    (folder / "notes.txt").write_text("hello")
    traces = ol.load(folder)
    stored.note(1, "Later")
    assert key not in repr([traces.arrow(f"FROM {table}").to_pylist() for table in ("runs", "report")])
    assert list(traces.notes.text) == ["Later"]
    for opened in (traces, ol.load(traces.to_parquet("out"))):
        assert opened.run(stored.id).store is stored.store
        assert opened.run(exported.id).events == exported.events


def test_an_export_masks_names_as_well_as_content():
    secret = "named-" + os.urandom(8).hex()

    def note_it() -> None:
        current_call.get().record(f"Used {secret}", {})

    run = ol.Agent(ol.ScriptedModel([ol.Call("note_it"), "Done"]), [note_it], name=secret).run("Go")
    earlier = run.export("earlier.jsonl")
    assert secret in earlier.read_text()
    ol.add_secret(secret)
    assert secret not in run.export("run.jsonl").read_text() + run.freeze("frozen.jsonl").read_text()
    assert secret not in repr(ol.load(earlier).run(run.id).events)
    assert ol.load("run.jsonl").run(run.id).output == "Done"


def test_the_summary_command():
    write_lines("folder/t.jsonl", FORMATS["openai-chat"](1))
    Path("folder/\x1b[31mnotes.txt").write_text("hello")
    result = CliRunner().invoke(app, ["summary", "folder", "--json"])
    assert json.loads(result.stdout) == ol.load("folder").summary()
    assert "notes.txt" in result.stderr
    assert "\x1b" not in result.stderr
    assert "not recorded" in CliRunner().invoke(app, ["summary", "folder"]).stdout
