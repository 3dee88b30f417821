"""Files as people really save them, files that are no traces, and the limits."""

import gzip
import json
import re
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

import orkas_lab as ol
from orkas_lab.traces import limits
from orkas_lab.traces.to_events import to_events
from tests.traces.making import FORMATS, SCRIPTED, codes, counts, load_lines, write_lines

SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf and blank lines": lambda text: ("\n" + text).replace("\n", "\r\n\r\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "zstd": lambda text: zstandard.compress(text.encode()),
    "array": lambda text: json.dumps(list(map(json.loads, text.splitlines())), indent=2).encode(),
    "printed": lambda text: "\n".join(json.dumps(json.loads(line), indent=2) for line in text.splitlines()).encode(),
    "fenced": lambda text: b"```json\n" + SAVED_AS["array"](text) + b"\n```\n",
    "nan and half a pair": lambda text: text.replace("}\n", ', "score": NaN, "cut": "\\ud83d"}\n').encode(),
}


@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.parametrize("name", ["otlp-json", "claude-code", "openai-chat"])
def test_the_way_a_file_was_saved_changes_nothing(name, way):
    clean = write_lines("clean.jsonl", FORMATS[name](1))
    Path("saved.txt").write_bytes(SAVED_AS[way](clean.read_text()))
    traces = ol.load("saved.txt")
    assert (traces.summary(), traces.skipped()) == (ol.load(clean).summary(), [])


def test_bad_lines_are_skipped_and_placed():
    line = json.dumps(FORMATS["otlp-json"](1)[0])
    Path("t.jsonl").write_text(f'{line[900:]}\n{line}\n{{"other": 1}}\n{line[:900]}')
    traces = ol.load("t.jsonl")
    assert counts(traces) == SCRIPTED
    assert traces.report[["place", "code"]].values.tolist() == [
        ["line 1", "invalid_json"],
        ["line 3", "unreadable"],
        ["line 4", "cut_off"],
    ]
    assert "3 skipped" in repr(traces)


def test_a_cut_off_gzip_keeps_what_it_has():
    whole = gzip.compress(write_lines("t.jsonl", [FORMATS["otlp-json"](n)[0] for n in range(20)]).read_bytes())
    Path("t.gz").write_bytes(whole[: len(whole) // 2])
    traces = ol.load("t.gz")
    assert 5 < len(traces) < 20
    assert "cut_off" in codes(traces)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no runs"),
        (b"[]", "holds no runs"),
        (b"name,age\nAnn,3\n", "not a trace"),
        (b"\x89PNG\r\n\x1a\n{\x00\xff", "not a trace"),
        (b'{"name": "app", "version": 2}', "fields name, version"),
        (b'{"jsonrpc": "2.0", "id": 1}', "ol.load_mcp"),
        (b'{"resourceSpans": [{"scopeSpans": [', "cut off"),
        (b'{"a":' * 100_000 + b"1" + b"}" * 100_000, "nested too deeply"),
        (b"\x1f\x8b\x08" + b"junk" * 9, "could not be read|ends early"),
    ],
    ids=range(9),
)
def test_a_file_that_is_no_trace_is_named_with_the_cause(content, cause):
    Path("odd.json").write_bytes(content)
    with pytest.raises(ol.InputError, match=rf"odd\.json.*({cause})"):
        ol.load("odd.json")


def test_a_missing_path_and_a_glob():
    with pytest.raises(ol.InputError, match="names no file"):
        ol.load("absent/*.json")
    for number in range(3):
        write_lines(f"a[1]/{number}/t.jsonl", FORMATS["atif"](number))
    assert (len(ol.load("a[1]")), len(ol.load("*/**/t.jsonl")), len(ol.load(["a[1]/0", "a[1]/0/t.jsonl"]))) == (3, 3, 1)


def test_a_path_with_a_nul():
    with pytest.raises(ol.InputError, match="NUL"):
        ol.load(Path("a\0b/*.json"))


@pytest.mark.parametrize("rest", ["", "{}", '{"summary": {}, "metadata": {}, "skipped": 0}'])
def test_an_emptied_manifest(rest):
    folder = ol.load(write_lines("t.jsonl", FORMATS["atif"](1))).to_parquet("out")
    (folder / "orkas-traces.json").write_text(rest)
    with pytest.raises(ol.InputError, match="is damaged"):
        ol.load(folder)


def test_files_that_expand_hugely_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION", limits.MB)
    content = b" " * (40 * limits.MB)
    Path("bomb.gz").write_bytes(gzip.compress(content))
    Path("bomb.zst").write_bytes(zstandard.compress(content))
    with zipfile.ZipFile("bomb.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", content)
    for name in ("bomb.gz", "bomb.zst", "bomb.eval"):
        with pytest.raises(ol.InputError, match="250 times"):
            ol.load(name)


def test_deep_nesting_in_one_run_spares_the_others():
    deep = "[" * 5000 + "]" * 5000
    [document] = FORMATS["otlp-json"](1)
    for span in document["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for pair in span["attributes"]:
            if pair["key"].endswith(("messages", "arguments", "result")):
                pair["value"] = {"stringValue": deep}
    traces = load_lines(document, *FORMATS["otlp-json"](2))
    assert traces.summary()["model_calls"] == 20
    assert [len(traces.run(run_id).steps) for run_id in traces.runs.run_id] == [10, 10]


def places(value):
    for key, inner in value.items() if type(value) is dict else enumerate(value) if type(value) is list else ():
        yield value, key
        yield from places(inner)


ODD_VALUES = [
    None,
    True,
    -1,
    0,
    2**70,
    1e300,
    "",
    "x",
    "[]",
    "{",
    "\0",
    [],
    [None],
    [[]],
    [{}],
    {},
    {"a": {}},
    '{"type":[]}',
]


@settings(max_examples=25)
@given(st.randoms(use_true_random=False))
@pytest.mark.parametrize("name", FORMATS)
def test_a_field_of_any_type_never_breaks_a_load(name, random):
    documents = FORMATS[name](1)
    found = list(places(documents))
    for holder, key in random.choices(found, k=6):
        holder[key] = random.choice(ODD_VALUES)
    write_lines("fuzzed.jsonl", documents)
    with suppress(ol.InputError):
        batch = ol.load("fuzzed.jsonl")._dataset.place
        assert len(batch.tables["runs"]) == len(batch.rows["runs"]) > 0
        for run in batch.rows["runs"]:
            rows = ([row for row in batch.rows[table] if row.run_id == run.run_id] for table in ("spans", "messages"))
            assert len(ol.Run.from_events(to_events(run, *rows)).steps) == run.steps


@pytest.mark.parametrize("name", FORMATS)
def test_the_letter_case_of_roles_and_types_changes_nothing(name):
    clean = write_lines("clean.jsonl", FORMATS[name](1))
    named = r'("(?:role|type|event|source|gen_ai.operation.name)": ")(\w+)'
    Path("other.jsonl").write_text(re.sub(named, lambda found: found[1] + found[2].swapcase(), clean.read_text()))
    assert ol.load("other.jsonl").summary() == ol.load(clean).summary()


@pytest.mark.parametrize(
    ("name", "known", "code"),
    [
        ("otlp-json", '"execute_tool"', "unknown_operation"),
        ("langfuse", '"GENERATION"', "unknown_operation"),
        ("claude-code", '"assistant"', "unknown_role"),
        ("codex", '"assistant"', "unknown_role"),
        ("mini-swe-agent", '"assistant"', "unknown_role"),
    ],
)
def test_an_unknown_role_or_operation_is_reported_by_name(name, known, code):
    path = write_lines("t.jsonl", FORMATS[name](1))
    assert code not in codes(ol.load(path))
    path.write_text(path.read_text().replace(known, '"oracle"'))
    assert "'oracle'" in ol.load(path).report.set_index("code").message[code]


def test_the_report_masks_what_it_quotes_before_cutting_it():
    address = f"postgres://user:{'hunter2' * 9}@db"
    write_lines("mixed/role.json", [[{"role": "user", "content": "a"}, {"role": address, "content": "b"}]])
    write_lines("mixed/field.json", [{address: 1}])
    messages = ol.load("mixed").report.message
    assert [message.count("user:[masked:") for message in messages] == [1, 1]
