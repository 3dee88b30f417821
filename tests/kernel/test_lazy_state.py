"""The state that a breakpoint's predicate is given."""

import copy
import pickle
import tracemalloc

import pytest

import orkas_lab as ol
from orkas_lab.kernel.breakpoints import Breakpoints
from orkas_lab.kernel.fold import Fold
from orkas_lab.kernel.lazy_state import lazy_state
from tests.shop import LOOK, PAY


def test_kept_states_never_change_and_changed_ones_do_no_harm(shop):
    run, kept = shop.agent(LOOK, PAY, "Done", grant=["pay"]).start("Go"), []
    start = len(run.events)
    run.breakpoints.add(when=lambda state: state.messages.clear() or state.observations.append(0))
    run.breakpoints.add(when=kept.append)
    run.resume()
    moments = [event.position + 1 for event in run.events[start:] if event.event_type == "StateChanged"]
    states = [run.state_at_event(moment) for moment in moments][: len(kept)]
    assert len(kept) >= 6
    assert [[*state.messages] for state in kept] == [state.messages for state in states]
    assert [ol.ExecutionState.from_json(state.to_json()) for state in kept] == kept == states
    assert run.state == ol.Journal().run(run.id).state


@pytest.mark.parametrize(
    "use",
    [
        len,
        repr,
        copy.copy,
        copy.deepcopy,
        lambda items: pickle.loads(pickle.dumps(items)),
        lambda items: (items[0], items[-1], items[-2:], items[::-1], items[1:99], [*reversed(items)]),
        lambda items: (3 in items, 4 in items, items.count(4), items * 2),
        lambda items: (items.pop(), items.insert(0, 9), items.sort(), items[-1], len(items), [*items]),
    ],
)
def test_its_lists_act_as_copies(use):
    fold = Fold(messages=[1, 2, 3])
    state = lazy_state(fold)
    fold.messages.append(4)
    with pytest.raises(IndexError):
        state.messages[3]
    assert (use(state.messages), fold.messages) == (use([1, 2, 3]), [1, 2, 3, 4])


def test_a_look_at_the_end_of_a_long_run_copies_nothing():
    fold, breakpoints = Fold(messages=[0] * 10**6, observations=[0] * 10**6), Breakpoints()
    breakpoints.add(when=lambda state: state.messages and state.messages[-2:] == [state.observations[-1]] * 2)
    tracemalloc.start()
    try:
        assert breakpoints.after_transition(fold)
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()
