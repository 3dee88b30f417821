import pytest

import orkas_lab as ol
from tests.shop import LOOK, PAY, agent_with


def changes(difference):
    return [(row.a and row.a.number, row.b and row.b.number, row.change) for row in difference.rows]


def test_steps_are_aligned_on_their_calls(shop):
    a = shop.agent(LOOK, PAY, "Done", grant=["pay"]).run("Go")
    shop.paid.clear()
    b = shop.agent(
        ["Hm.", LOOK], ol.Call("look", {"key": 2}), ol.Call("pay", {"amount": 6}), "Done", grant=["pay"]
    ).run("Go")
    difference = ol.diff(a, b)
    assert changes(difference) == [(1, 1, "wording"), (None, 2, "only_b"), (2, 3, "arguments"), (3, 4, "same")]
    assert (difference.divergence.b.number, ol.diff(a, b, ignore_wording=True).divergence.b.number) == (1, 2)
    assert difference.table.step_a.isna().tolist() == [False, True, False, False]


def test_an_unchanged_fork_does_not_diverge_and_an_edited_one_does(shop):
    run = shop.agent(LOOK, "Done").run("Go")
    assert ol.diff(run, run.fork(0)).divergence is None
    assert ol.diff(run, run.fork(1, result="other")).divergence.change == "result"
    assert ol.diff(run, run.fork(0, message="Other")).divergence.change == "wording"
    assert ol.diff(run, run.fork(0, decision="No")).divergence.change == "only_a"
    assert ol.diff(run, run.fork(0, instructions="New")).setup == ["instructions"]


def test_totals_are_right_or_absent(shop):
    a, b = (shop.agent(ol.Decision("<b>Done</b>", usage=ol.Usage(tokens, 1))).run("Go") for tokens in (10, 25))
    difference = ol.diff(a, b)
    assert (difference.change["input_tokens"], difference.change["cost"]) == (15, None)
    assert "<b>" not in difference._repr_html_()


def test_only_runs_can_be_compared():
    with pytest.raises(ol.InputError, match="two runs"):
        ol.diff("a", "b")


@pytest.mark.parametrize(
    ("arguments", "change"),
    [({"value": 1.0}, "same"), ({"value": 1, "to": "ann"}, "same"), ({"value": True}, "arguments")],
)
def test_arguments_differ_only_where_the_tool_can_tell(arguments, change):
    def send(value, to: str = "ann") -> None: ...

    a, b = (agent_with(send, ol.Call("send", each), "Done").run("Go") for each in ({"value": 1}, arguments))
    assert changes(ol.diff(a, b)) == [(1, 1, change), (2, 2, "same")]
