import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import orkas_lab as ol
from orkas_lab import background
from orkas_lab.connectors import command
from orkas_lab.connectors.output import Output
from tests.connectors.peers import is_gone
from tests.shop import eventually


def python(code, *arguments, **options):
    return ol.command([sys.executable, "-uS", "-c", f"import os, sys; {code}", *arguments], "run", **options)


def test_an_agent_runs_a_read_and_waits_for_a_write():
    Path("a b.txt").write_text("one\ntwo\n")
    tools = [ol.command(["wc", "-l", "{path}"], effect="read"), ol.command(["rm", "--", "{path}"])]
    script = [ol.Call("wc", {"path": "a b.txt"}), ol.Call("rm", {"path": "a b.txt"}), "Done"]
    run = ol.Agent(ol.ScriptedModel(script), tools).run("Go")
    assert run.steps[0].calls[0].result.split()[0] == "2" and Path("a b.txt").exists()
    assert run.approve(run.pending[0]).outcome == "finished" and not Path("a b.txt").exists()


@pytest.mark.parametrize("text", ["a b; touch made", "$(touch made) `touch made` *", "{other} {{text}}", "", "汉字\n"])
def test_a_value_is_one_argument_and_stays_text(text):
    echo = python("print(ascii(sys.argv[1:]))", "{text}", "<{other}>", "{print $1} {} ${HOME} {{text}}")
    expected = [text, "<7>", "{print $1} {} ${HOME} {text}"]
    assert echo.call("run", {"text": text, "other": 7}).strip() == ascii(expected)
    assert not Path("made").exists()


def test_a_value_cannot_become_an_option():
    with pytest.raises(ol.InputError, match="take it for an option"):
        ol.command(["ls", "{path}"]).call("ls", {"path": "-la"})
    for arguments in (["--", "{x}"], ["--name={x}"]):
        assert python("print(sys.argv[-1])", *arguments).call("run", {"x": "-la"}).endswith("-la\n")


def test_a_schema_allows_lists_defaults_optional_arguments_and_negative_numbers():
    properties = {"n": {"type": "integer", "default": -1}, "tag": {"type": "string"}, "files": {"type": "array"}}
    run = python("print(*sys.argv[1:], sep='|')", "{n}", "--tag={tag}", "{files}", schema={"properties": properties})
    assert run.call("run", {"files": ["a b", "c"]}) == "-1|a b|c\n"
    assert run.call("run", {"n": 2, "tag": "t"}) == "2|--tag=t\n"
    with pytest.raises(ol.InputError, match="option"):
        run.call("run", {"files": ["a", "-r"]})


def test_the_stated_encoding_holds_for_input_output_and_errors():
    copy = python(
        "data = sys.stdin.buffer.read(); os.write(1, data + data.hex().encode())", stdin="{t}", encoding="gbk"
    )
    assert copy.call("run", {"t": "订单"}) == "订单b6a9b5a5"
    with pytest.raises(ol.InputError, match="cannot be written in gbk"):
        copy.call("run", {"t": "😀"})
    with pytest.raises(ol.ToolError, match=r"(?s)exited with code 2.*订单.*partial"):
        python("print('partial'); os.write(2, bytes.fromhex('b6a9b5a5')); sys.exit(2)", encoding="gbk").call("run")


@given(st.text("a订单\n"), st.sampled_from(["gbk", "utf-8", "utf-16"]), st.integers(1, 5))
def test_chunks_may_split_a_character(text, encoding, size):
    chunks, data = [], text.encode(encoding)
    output = Output(encoding, chunks.append)
    for start in range(0, len(data), size):
        output.feed(data[start : start + size])
    assert output.finish() == "".join(chunks) == text


@pytest.mark.parametrize("end", ["cancel", "close"])
def test_output_comes_while_it_runs_and_its_children_end_with_the_call(end):
    chunks = []
    sleeper = ol.command(["sh", "-c", "sleep 600 & echo $!; wait"])
    call = background.submit(sleeper.acall("sh", on_chunk=chunks.append))
    pid = int(eventually(lambda: chunks)[0])
    assert not is_gone(pid)
    call.cancel() if end == "cancel" else sleeper.close()
    eventually(lambda: is_gone(pid))


def test_exit_codes_signals_timeouts_and_floods(monkeypatch):
    assert python("sys.exit(1)", success_codes=[0, 1]).call("run") == ""
    with pytest.raises(ol.OutcomeUnknownError, match="SIGKILL"):
        python("os.kill(os.getpid(), 9)").call("run")
    with pytest.raises(ol.OutcomeUnknownError, match="did not answer"):
        ol.command(["sleep", "600"], timeout=0.05).call("sleep")
    monkeypatch.setattr(command, "MAX_MESSAGE_BYTES", 100_000)
    with pytest.raises(ol.OutcomeUnknownError, match="sent more than"):
        ol.command(["yes"]).call("yes")


def test_large_input_that_is_read_or_ignored():
    text = "x" * 5_000_000
    assert ol.command(["cat"], stdin="{text}").call("cat", {"text": text}) == text
    assert ol.command(["true"], stdin="{text}").call("true", {"text": text}) == ""


def test_health():
    assert ol.command(["rm", "{path}"], health=["true"]).healthy()
    assert not ol.command(["rm", "{path}"], health=["false"]).healthy()
    installed = ol.command([shutil.copy(shutil.which("true"), "./mine")])
    assert installed.healthy()
    Path("mine").unlink()
    assert not installed.healthy()


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ("wc -l {path}", {}, "is a list"),
        (["{program}"], {}, "cannot be a placeholder"),
        (["bash", "-lc", "echo {text}"], {}, "run as code"),
        (["cat"], {"encoding": "gbkk"}, "not a text encoding"),
        (["cat", "{path}"], {"schema": {"type": "object"}}, "does not describe {path}"),
    ],
)
def test_bad_commands_are_explained(arguments, options, message):
    with pytest.raises(ol.InputError, match=message):
        ol.command(arguments, **options)
