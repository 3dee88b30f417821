"""A write of another program that a person has settled."""

import orkas_lab as ol
from tests.attach.loop import converse


class CutOff(BaseException):
    pass


def test_a_fork_reuses_it_as_supplied_and_does_not_repeat_it(api):
    paid = []

    @ol.tool(effect="write")
    def pay(amount: int) -> str:
        paid.append(amount)
        raise CutOff

    def program():
        try:
            return converse(api.url, [pay])
        except CutOff:
            raise RuntimeError("Cut off") from None

    api.model = ol.ScriptedModel([ol.Call("pay", {"amount": 3}), lambda prompt: prompt.messages[-1].content])
    run = ol.debug(program).run.resume()
    run.settle(run.pending[0], happened=True, result="paid by hand")
    fork = run.fork(0)
    assert (fork.result, fork.steps[0].calls[0].source, paid) == ("paid by hand", "supplied", [3])
