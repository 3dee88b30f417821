"""What holds for any schema and any arguments."""

import copy
import json

import jsonschema_rs
from hypothesis import given, settings
from hypothesis import strategies as st

from orkas_lab.gateway.repair import Repairer, repair
from orkas_lab.gateway.repair.formats import CHECKS
from tests.gateway.test_repair import CALLS, VALUES, any_of, array, fields

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)

ROWS = [(schema, [pair[0] for pair in repairs] + traps) for schema, repairs, traps in VALUES.values()]
ROWS = [row for row in ROWS if row[1] and not isinstance(row[0].get("items"), list)]
MISTAKES = [mistake for _, repairs, traps in CALLS.values() for mistake in [pair[0] for pair in repairs] + traps]

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)
cases = st.recursive(
    st.sampled_from(ROWS).flatmap(lambda row: st.tuples(st.just(row[0]), st.sampled_from(row[1]) | json_values)),
    lambda inner: (
        inner.map(lambda case: (array(case[0]), [case[1]]))
        | inner.map(lambda case: (array(case[0]), case[1]))
        | inner.map(lambda case: (fields(my_key=case[0]), json.dumps({"myKey": case[1]})))
        | st.tuples(inner, inner).map(lambda two: (any_of(two[0][0], two[1][0]), two[0][1]))
    ),
    max_leaves=3,
)


@seeded
@given(cases)
def test_repair_is_sound_and_settles(case):
    schema, arguments = fields(x=case[0]), {"x": case[1]}
    original = copy.deepcopy((schema, arguments))
    is_valid = jsonschema_rs.validator_for(schema, validate_formats=True, formats=CHECKS).is_valid
    repairer = Repairer(schema)
    result = repairer.repair(arguments)
    assert (schema, arguments) == original
    assert bool(result.errors) != is_valid(result.value)
    assert "cannot be checked" not in str(result.errors)
    assert bool(result.changes) == (json.dumps(result.value) != json.dumps(arguments))
    if is_valid(arguments):
        assert result.value is arguments
    if not result.errors:
        again = repairer.repair(result.value)
        assert (again.value, again.changes, again.errors) == (result.value, [], [])


@seeded
@given(st.dictionaries(st.text(max_size=3), json_values, max_size=3), st.data())
def test_sloppy_text_keeps_its_value_and_cut_off_text_is_refused(value, data):
    repairer = Repairer({"type": "object"})
    text = json.dumps(value, ensure_ascii=data.draw(st.booleans()))
    fenced = repairer.repair(f"```json\n{text}\n```")
    # In sloppy text, \b and \f are more often the start of a formula's \beta or \frac.
    assert fenced.value == value or (fenced.errors and ("\\b" in text or "\\f" in text))
    literal = repairer.repair(repr(value))
    assert literal.errors or literal.value == value
    assert repairer.repair(text[: data.draw(st.integers(1, len(text) - 1))]).errors


@seeded
@given(st.sampled_from(MISTAKES).map(str), st.integers(0, 40), st.text(max_size=3), json_values)
def test_never_raises(text, at, noise, junk):
    for schema in (CALLS["keys"][0], {"properties": {"user_id": junk}}, {"properties": {"user_id": {"enum": [junk]}}}):
        result = repair(text[:at] + noise + text[at + 1 :], schema)
        json.dumps([result.value, result.changes, result.errors])
