import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

import orkas_lab as ol
from orkas_lab.gateway.context import current_call
from orkas_lab.journal import masking
from orkas_lab.journal.commits import unpack
from orkas_lab.journal.masking import MASK, mask_text, mask_value
from tests.shop import agent_with

KEY = "sk-proj-" + "Ab3" * 12


def stored_text():
    with closing(sqlite3.connect(".orkas/journal.db")) as db:
        commits = [unpack(*row) for row in db.execute("SELECT checksum, events FROM commits")]
        return repr([commits, *db.execute("SELECT * FROM definitions"), *db.execute("SELECT * FROM notes")])


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        (f"key {KEY}.", KEY),
        ("Authorization: Bearer abc.def-123456789", "abc.def-123456789"),
        ("postgres://app:hunter2pass@db/main", "hunter2pass"),
        ('{"api_key": "plain-words-only"}', "plain-words-only"),
        ("PASSWORD=correct9horse", "correct9horse"),
        ("id AKIA" + "A1" * 8, "A1" * 8),
        ("-----BEGIN RSA PRIVATE KEY-----\nMIIabc\n-----END RSA PRIVATE KEY-----", "MIIabc"),
    ],
)
def test_credentials_are_masked_the_same_each_time(text, secret):
    masked = mask_text(text)
    assert secret not in masked and MASK.search(masked)
    assert mask_text(text) == mask_text(masked) == masked == mask_value([text])[0]


@pytest.mark.parametrize(
    "value",
    [
        "a task-oriented-dialogue-system-for-tea",
        "password=user_password",
        {"page_token": "abcdef123456"},
        "the bearer of news",
    ],
)
def test_ordinary_text_is_left_alone(value):
    assert mask_value(value) == value


def test_the_live_run_keeps_real_values_and_nothing_stored_does(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "a value from the environment")
    got = []

    def log_in(password: str) -> str:
        got.append(password)
        raise ValueError(f"{password} and a value from the environment")

    script = (
        ol.Call("log_in", {"password": "tr0ub4dor"}),
        lambda prompt: f"{prompt.instructions} {prompt.messages[0].content}",
    )
    run = agent_with(log_in, *script, instructions=f"Use {KEY}").run(f"Mine is {KEY}")
    run.note(1, f"It leaked {KEY}")
    assert (got, run.output) == (["tr0ub4dor"], f"Use {KEY} Mine is {KEY}")
    exported = run.export("run.jsonl").read_text()
    for secret in (KEY, "tr0ub4dor", "from the environment"):
        assert secret not in stored_text() + exported + repr(run) + repr(run.state) + run.audit().to_csv()
    assert Path("run.jsonl").stat().st_size > 500


def test_a_mask_is_never_sent_to_a_tool():
    got = []
    agent = agent_with(
        ol.tool(lambda key: got.append(key), name="use", effect="read"), ol.Call("use", {"key": KEY}), "Done"
    )
    loaded = ol.Journal().run(agent.start("Go").resume(go="transition").id).resume(agent)
    [call] = loaded.pending
    with pytest.raises(ol.InputError, match="never sent"):
        loaded.approve(call)
    assert (call.reason, loaded.approve(call, {"key": KEY}).output, got) == ("masked", "Done", [KEY])
    assert KEY not in stored_text()


@pytest.fixture
def no_known_secrets(monkeypatch):
    """What a test registers must not reach the next."""
    monkeypatch.setattr("orkas_lab.journal.masking._known", ())
    monkeypatch.setattr("orkas_lab.journal.masking._known_as_json", ())


def test_each_of_many_secrets_is_masked_where_it_stands_unlabelled():
    secrets = [f"hash-{number:04}" for number in range(3000)] + ["hash-0001-longer"]
    masked = mask_value({"log": [f"saw {secret}." for secret in secrets], "users": [{"password": s} for s in secrets]})
    assert masked["log"] == [f"saw {user['password']}." for user in masked["users"]]
    assert "hash-" not in str(masked)


def test_a_secret_may_have_several_lines_and_a_final_line_break(no_known_secrets):
    ol.add_secret("first line\nsecond line\n")
    assert MASK.fullmatch(mask_value(["first line\nsecond line"])[0])


def test_a_tool_whose_name_holds_a_password_still_runs_and_forks(monkeypatch, no_known_secrets):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    tool = ol.tool(lambda: "saved", name="postgres_save", effect="write")
    run = agent_with(tool, ol.Call("postgres_save"), "Done").run("Go", grant=["postgres_save"])
    found = [(o.result, o.source) for branch in (run, run.fork(0)) for o in branch.state.observations]
    assert found == [("saved", "live"), ("saved", "recorded")]
    assert "postgres" not in stored_text()


def test_a_secret_registered_after_the_run_stays_out_of_shared_files(shop, no_known_secrets):
    run = shop.agent("Done").run("Use plainwordsonly")
    run.note(1, "plainwordsonly \ud800")
    ol.add_secret("plainwordsonly")
    assert "plainwordsonly" not in run.export("run.jsonl").read_text() + run.freeze("baseline.jsonl").read_text()


def test_the_type_of_a_tools_own_event_is_masked():
    tool = ol.tool(lambda: current_call.get().record(f"Used {KEY}", {}), name="act", effect="read")
    agent_with(tool, ol.Call("act"), "Done").run("Go")
    assert "Used [masked:" in stored_text() and KEY not in stored_text()


LONG = "Zq9" * 50


@pytest.mark.parametrize(
    "arguments",
    [
        {"n": f"pg://u:{LONG}@h"},
        {"n": {"password": LONG}},
        {"n": ["x" * 60, f"pg://u:{LONG}@h"]},
        {"n": 1, "api_key": LONG},
        {"n": 1, f"pg://u:{LONG}@h": 1},
        f'{{"n": pg://u:{LONG}@h}}',
    ],
)
def test_a_complaint_about_arguments_quotes_no_part_of_a_credential(arguments):
    def act(n: int, api_key: int = 0): ...

    run = agent_with(act, ol.Call("act", arguments), "Done").run("Go")
    assert run.steps[0].calls[0].error["kind"] == "invalid_arguments"
    assert "Zq9" not in stored_text()


def test_the_digest_of_a_tool_with_a_bound_password_depends_on_the_users_key(monkeypatch):
    def digests():
        bound = [partial(lambda password, table: 1, password="plain-words"), partial(lambda table: 1, table="orders")]
        return [ol.tool(function, name="act").spec.code for function in bound]

    with_password, without = digests()
    monkeypatch.setattr(masking, "_key", lambda: b"another user's key")
    assert [with_password != digests()[0], without == digests()[1]] == [True, True]
