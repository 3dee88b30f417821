import itertools
from pathlib import Path

import pytest

import orkas_lab as ol
from tests.shop import LOOK, PAY, agent_with


def never(_):
    raise AssertionError("the model was called")


def test_unchanged_code_replays_without_a_model_or_a_tool(shop):
    script = [[LOOK, ol.Call("nothing")], PAY, PAY, ol.Call("look", {"key": "x"}), "One", LOOK, LOOK, LOOK, "Two"]
    run = shop.agent(*script).run("Go")
    run.approve(run.pending[0], {"amount": 2}).reject(run.pending[0], "No").send("Again")
    counts = len(shop.looked), len(shop.paid)
    replay = ol.Journal().run(run.id).replay(shop.agent(never))
    assert (replay.divergence, replay.steps) == (None, range(1, 10))
    assert (len(shop.looked), len(shop.paid), len(ol.Journal().runs())) == (*counts, 1)


def test_a_run_that_waits_replays_as_far_as_it_got(shop):
    assert shop.agent(LOOK, PAY).run("Go").replay().steps == range(1, 3)


@pytest.mark.parametrize(
    ("change", "step", "kind", "words"),
    [
        (lambda shop: {"instructions": "Be rude."}, 1, "prompt", "+Be rude."),
        (lambda shop: {"tools": [shop.look]}, 1, "tools", "pay is gone"),
        (lambda shop: {"tools": [ol.tool(shop.look, description="Other"), shop.pay]}, 1, "tools", "Other"),
        (lambda shop: {"tools": [ol.tool(shop.look, max_chars=5), shop.pay]}, 2, "tools", "read_result is new"),
        (lambda shop: {"max_steps": 2}, 3, "limit", "max_steps"),
        (lambda shop: {"loop_guard": ol.LoopGuard(repeats=1)}, 2, "arguments", "would now be refused"),
    ],
)
def test_the_first_divergence_is_named(shop, change, step, kind, words):
    agent = shop.agent(LOOK, LOOK, "Done", instructions="Be kind.")
    divergence = agent.run("Go").replay(agent.but(**change(shop))).divergence
    assert (divergence.step, divergence.kind) == (step, kind)
    assert words in str(divergence)


def test_a_result_shortened_differently_changes_the_prompt():
    def agent(limit):
        return agent_with(
            ol.tool(lambda: "x" * 5000, name="big", effect="read", max_chars=limit), ol.Call("big"), "Done"
        )

    run = agent(1000).run("Go")
    assert run.replay(agent(1000)).divergence is None
    assert "the result of big" in run.replay(agent(900)).divergence.message


def test_a_baseline_is_stable_and_fails_on_a_change(shop):
    agent = shop.agent(LOOK, ol.Call("look", {"key": None}), "Done", instructions="Be kind.")
    first = agent.run("Go").freeze("baselines/kind.jsonl").read_bytes()
    assert agent.run("Go").freeze("baselines/kind.jsonl").read_bytes() == first
    ol.check_baseline("baselines", agent)
    with pytest.raises(AssertionError, match=r"kind\.jsonl: Step 1: the instructions have changed"):
        ol.check_baseline("baselines/kind.jsonl", agent.but(instructions="Be rude."))


def test_a_forks_baseline_holds_only_once_its_fix_is_in_the_code(shop):
    agent = shop.agent(LOOK, LOOK, "Done")
    agent.run("Go").fork(1, instructions="Fixed").freeze("fix.jsonl")
    with pytest.raises(AssertionError, match="Step 2"):
        ol.check_baseline("fix.jsonl", agent)
    ol.check_baseline("fix.jsonl", agent.but(instructions="Fixed"))


def test_a_baseline_survives_windows_but_not_a_cut(shop):
    agent = shop.agent(LOOK, "Done")
    path = agent.run("Go").freeze("run.jsonl")
    lines = path.read_bytes().splitlines()
    path.write_bytes(b"\xef\xbb\xbf" + b"\r\n\r\n".join(lines))
    ol.check_baseline(path, agent)
    for content, complaint in [
        (lines[:-1], "cut off"),
        ([*lines[:-1], lines[-1][:9]], "cut off"),
        ([lines[0].replace(b'run":1', b'run":99'), *lines[1:]], "Upgrade"),
        ([line.replace(b'"task"', b'"tusk"') for line in lines], "RunStarted"),
        ([b"{}"], "no exported run"),
    ]:
        path.write_bytes(b"\n".join(content))
        with pytest.raises(ol.InputError, match=complaint):
            ol.check_baseline(path, agent)


def test_an_empty_folder_of_baselines_does_not_pass(shop):
    Path("none").mkdir()
    with pytest.raises(ol.InputError, match=r"no \.jsonl"):
        ol.check_baseline("none", shop.agent())


def test_samples_show_the_distribution_and_run_nothing(shop):
    replies = itertools.cycle([PAY, ol.Call("pay", {"amount": "5"}), ol.Call("pay", {"amount": 6}), "No"])
    run = shop.agent(LOOK, lambda prompt: "Fixed" if prompt.instructions else next(replies), "Done", grant=["pay"]).run(
        "Go"
    )
    events = run.events
    samples = run.sample(2, 8)
    commonest = samples.groups()[0]
    assert (commonest.decision, commonest.count, commonest.as_recorded) == ('pay({"amount":5})', 4, True)
    assert samples.table("tool").set_index("decision").share.to_dict() == {"pay": 0.75, "answer": 0.25}
    assert [group.decision for group in run.sample(2, 3, instructions="Fix").groups()] == ["answer: Fixed"]
    assert (shop.paid, shop.looked, run.events, len(ol.Journal().runs())) == ([5], [1], events, 1)


def test_a_mask_that_breaks_the_schema_is_no_divergence():
    schema = {"properties": {"tries": {"type": "integer"}, "password": {"pattern": "^[a-z]+$"}}}
    tool = ol.tool(lambda password, tries: "in", name="login", schema=schema)
    agent = agent_with(tool, ol.Call("login", {"password": "opensesame", "tries": "1"}), "Done")
    assert ol.Journal().run(agent.run("Go").id).replay(agent).steps == range(1, 3)


def test_samples_that_spell_out_a_default_are_one_decision():
    def pay(amount: int, to: str = "ann") -> None: ...

    replies = itertools.cycle([PAY, *(ol.Call("pay", {"amount": 5, "to": to}) for to in ("ann", "bob"))])
    run = agent_with(pay, lambda prompt: next(replies), "Done").run("Go")
    assert [(group.count, group.as_recorded) for group in run.sample(1, 6).groups()] == [(4, True), (2, False)]


def test_there_is_nothing_to_sample_after_the_answer_without_a_message(shop):
    run = shop.agent("Done", "More").run("Go")
    with pytest.raises(ol.InputError, match="ends with step 1"):
        run.sample(2)
    assert run.sample(2, 1, message="Again").decisions[0].text == "More"


def test_a_baseline_is_the_same_whoever_approved(shop):
    runs = [shop.agent(PAY, "Done").run("Go") for _ in range(2)]
    frozen = [
        run.approve(run.pending[0], by=by).freeze("pay.jsonl").read_text()
        for run, by in zip(runs, ("first", "second"), strict=True)
    ]
    assert frozen[0] == frozen[1]
    ol.check_baseline("pay.jsonl", shop.agent())
    with pytest.raises(ol.InputError, match=r"check_baseline\(path, agent\)"):
        ol.check_baseline(shop.agent(), "pay.jsonl")
