import gc
import json
import weakref

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import orkas_lab as ol
from orkas_lab.journal.values import Call, Message, estimate_tokens
from orkas_lab.memory.digest import Digest
from orkas_lab.memory.window import Folding
from tests.shop import eventually


@ol.tool(effect="read")
def lookup(number: int) -> str:
    return f"{'filler ' * 60} the code is ZX{number:03}Q"


def watched(steps, **settings):
    """An agent that looks up one number a step, and the prompts that its model has been sent."""
    prompts = []

    def decide(prompt):
        prompts.append(prompt.messages)
        return ol.Call("lookup", {"number": prompt.step}) if prompt.step % steps else "Done"

    return ol.Agent(ol.ScriptedModel(decide), [lookup], max_steps=1000, **settings), prompts


def summaries(run):
    return [event.payload for event in run.events if event.event_type == "ContextAdded"]


def exchange(kind, size, calls):
    if kind != "calls":
        return [Message("assistant" if kind == "reply" else "user", "word " * size, pinned=kind == "pin")]
    return [Message("assistant", calls=(Call("tool"),) * calls), *[Message("tool", "数据" * size, tool="tool")] * calls]


exchanges = st.builds(
    exchange, st.sampled_from(["calls", "calls", "reply", "ask", "pin"]), st.integers(0, 200), st.integers(1, 4)
)


@settings(max_examples=60)
@given(st.lists(exchanges, min_size=10, max_size=40), st.integers(4, 24), st.integers(100, 3000))
def test_any_conversation_keeps_the_rules(additions, most_messages, most_tokens):
    messages, request = [Message("user", "The task")], 0
    folding = Folding(ol.Window(most_messages, most_tokens), messages)
    for addition in additions:
        request = len(messages) if addition[0].role == "user" else request
        messages += addition
        folding.start = start = folding.next_start(request)
        shown = [index for part in folding.parts(request) for index in range(part["start"], part["stop"])]
        folded = [index for span in folding.folded(start) for index in range(*span)]
        held = {0, request, *(index for index, message in enumerate(messages) if message.pinned)}
        assert shown == sorted(set(shown)) and held <= set(shown)
        assert {*shown, *folded} == set(range(len(messages)))
        assert messages[start].role != "tool" and start <= len(messages) - len(addition)
        few_held = (
            len(held) <= most_messages // 2 and sum(messages[i].estimated_tokens for i in held) <= most_tokens // 2
        )
        if few_held and folding.between(start, len(messages) - len(addition)):
            summary = folding.default_summary(start) if folded else ""
            assert len(shown) + bool(summary) <= most_messages
            assert sum(messages[index].estimated_tokens for index in shown) + estimate_tokens(summary) <= most_tokens


def test_a_flood_of_results_leaves_the_users_words_and_a_count():
    digest = Digest(300)
    digest.add(Message("user", "I am allergic to walnuts"))
    for number in range(500):
        digest.add(Message("assistant", calls=(Call("lookup", {"number": number}),)))
        digest.add(Message("tool", lookup(number), tool="lookup"))
    count, said, *calls = digest.text().splitlines()
    assert (count, said) == (f"Earlier still: {500 - len(calls)} calls of lookup.", "user: I am allergic to walnuts")
    assert "ZX499Q" in calls[-1] and estimate_tokens(digest.text()) <= 300


def test_the_window_is_off_unless_asked_for():
    for settings_, longest in [
        ({}, 59),
        ({"window": False}, 59),
        ({"window": True}, 20),
        ({"window": ol.Window(8)}, 8),
    ]:
        agent, prompts = watched(30, **settings_)
        assert len(agent.run("Look").state.messages) == 60
        assert max(map(len, prompts)) == longest


def test_the_summary_leads_and_holds_the_ids_of_what_was_folded():
    agent, prompts = watched(25, window=True)
    run = agent.run("Look them up")
    summary, task, *_ = prompts[-1]
    assert (summary.role, task.content) == ("system", "Look them up")
    assert all(any(f"ZX{number:03}Q" in message.content for message in prompts[-1]) for number in range(1, 25))
    details = summaries(run)[-1]["details"]
    assert (details["tier"], details["folded"]) == ("short", [[1, 49 - len(prompts[-1]) + 2]])
    assert details["tokens"] == summary.estimated_tokens < details["folded_tokens"]


def test_the_pinned_and_the_latest_request_stay():
    agent, prompts = watched(12, window=ol.Window(10))
    agent.run("Task").send("Never guess", pinned=True).send("Older request").send("Latest request")
    assert [message.content for message in prompts[-1] if message.role == "user"] == [
        "Task",
        "Never guess",
        "Latest request",
    ]
    assert "Older request" in prompts[-1][0].content


def test_a_resumed_run_sees_what_an_unbroken_one_does():
    agent, unbroken = watched(60, window=True)
    agent.run("Look")
    agent, before = watched(60, window=True)
    run = agent.start("Look")
    for _ in range(33):
        run.step()
    agent, after = watched(60, window=True)
    assert agent.resume(run.id).replay().divergence is None
    assert before + after == unbroken


def test_a_fork_summarises_again_what_it_edits_and_may_change_the_window():
    agent, prompts = watched(25, window=True)
    run = agent.run("Look")
    run.fork(24, messages={2: "corrected"})
    assert "corrected" in prompts[-1][0].content and "ZX001Q" not in prompts[-1][0].content
    run.fork(24, window=ol.Window(100, 100_000))
    assert len(prompts[-1]) == 49
    assert run.replay(agent.but(window=ol.Window(10))).divergence.step == 6


def test_a_models_summaries_build_on_each_other_and_a_replay_reuses_them():
    asked = []

    def summarise(prompt):
        asked.append(prompt.messages[0].content)
        return f"Notes {len(asked)}"

    agent, prompts = watched(20, window=ol.Window(summarizer=ol.ScriptedModel(summarise)))
    run = agent.run("Look")
    assert "ZX001Q" in asked[0] and "Notes 1" in asked[1] and "ZX001Q" not in asked[1]
    assert prompts[-1][0].content.endswith(f"Notes {len(summaries(run))}")
    run.sample(11, 2)
    assert run.replay().divergence is None and len(asked) == len(summaries(run))


def unreachable(prompt):
    raise ConnectionError("refused")


@pytest.mark.parametrize("script", [[], [""], unreachable])
def test_a_failed_summariser_is_named_and_nothing_is_dropped(script):
    agent, prompts = watched(12, window=ol.Window(summarizer=ol.ScriptedModel(script)))
    assert "scripted failed" in summaries(agent.run("Look"))[0]["details"]["summarizer"]
    assert "ZX001Q" in prompts[-1][0].content


@pytest.mark.parametrize("text", ["Notes", ""])
@pytest.mark.parametrize("budget", [{"max_tokens": 1_000_000}, {"max_cost": 1.0}])
def test_what_a_summariser_uses_counts_towards_the_budgets(budget, text):
    summarizer = ol.ScriptedModel([ol.Decision(text, usage=ol.Usage(600_000, 10, cost=0.6))])
    run = watched(28, window=ol.Window(summarizer=summarizer), **budget)[0].run("Look")
    assert (run.outcome, len(summaries(run))) == ("budget", 2)


def test_a_summariser_that_reports_no_usage_is_estimated():
    window = ol.Window(summarizer=ol.ScriptedModel(["word " * 800_000]))
    run = watched(28, window=window, max_tokens=1_000_000)[0].run("Look")
    assert (run.outcome, len(summaries(run))) == ("budget", 1)
    assert "estimated" in run.state.reason


def test_the_journal_grows_in_step_with_the_run():
    small, large = (
        len(json.dumps([event.payload for event in watched(steps, window=True)[0].run("Look").events]))
        for steps in (100, 1000)
    )
    assert large < 12 * small


def test_the_window_is_released_when_the_run_ends():
    run = watched(3, window=True)[0].start("Look")
    run.step()
    held = weakref.ref(run.agent.context._held[run.log])
    run.resume()
    gc.collect()
    assert held() is None


def test_a_chat_digests_each_message_about_once_and_lets_go_with_its_run(monkeypatch):
    digested, add = [], Digest.add
    monkeypatch.setattr(Digest, "add", lambda self, message: (digested.append(message), add(self, message)))
    agent = ol.Agent(ol.ScriptedModel(lambda prompt: "Noted."), window=True)
    run = agent.run("Hello")
    for number in range(100):
        run.send(f"Message {number}")
    assert 150 < len(digested) <= len(run.state.messages)
    held = weakref.ref(agent.context._held[run.log])
    del run
    assert eventually(lambda: (gc.collect(), held() is None)[1])


def test_small_talk_does_not_push_out_what_the_user_said_with_a_code():
    digest = Digest(1000)
    digest.add(Message("user", "My booking is ZX81QK, and I am allergic to walnuts."))
    for number in range(500):
        digest.add(Message("user", f"Say something nice about day {number}, please."))
        digest.add(Message("assistant", "It was a fine day."))
    text = digest.text()
    assert "ZX81QK, and I am allergic to walnuts" in text and "day 499" in text and estimate_tokens(text) <= 1000


def test_a_flood_of_codes_leaves_room_for_the_users_other_words():
    digest = Digest(1000)
    for number in range(500):
        digest.add(Message("user", "Be brief." if number == 400 else f"Look at order ZX{number:03}Q."))
    assert "Be brief." in digest.text() and "ZX499Q" in digest.text()


@pytest.mark.parametrize("make", [lambda: ol.Window(0), lambda: ol.Window(tokens="4k"), lambda: watched(1, window=20)])
def test_a_bad_window_is_refused(make):
    with pytest.raises(ol.InputError, match="window"):
        make()
