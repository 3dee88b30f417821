import orkas_lab as ol
from orkas_lab.widgets.base import describe


def test_a_long_error_is_masked_before_it_is_cut_and_shows_the_cut():
    shown = describe(ol.InputError(f"{'x ' * 985}postgres://user:{'hunter2' * 9}@db {'y' * 500}"))
    assert (len(shown), shown[-1], "hunter2" in shown) == (2000, "…", False)
