"""The repairer on the shared cases and on real tool schemas."""

import json
from itertools import islice, product
from pathlib import Path

import jsonschema_rs

from orkas_lab.gateway.repair import Repairer, repair
from tests.needs import shared

BFCL_TYPES = {"dict": "object", "float": "number", "tuple": "array"}


def lines(relative):
    return [json.loads(line) for line in shared(f"data/arguments/{relative}").read_text("utf-8").splitlines()]


def standard(schema):
    mapped = dict(schema)
    if (name := mapped.pop("type", "any")) != "any":
        mapped["type"] = BFCL_TYPES.get(name, name)
    if "properties" in mapped:
        mapped["properties"] = {key: standard(value) for key, value in mapped["properties"].items()}
    if "items" in mapped:
        mapped["items"] = standard(mapped["items"])
    return mapped


def accepted(allowed):
    """Calls made from an answer, which lists the allowed values of each argument, also inside objects."""
    if isinstance(allowed, list):
        return [[accepted(item)[0] for item in allowed]]
    if not isinstance(allowed, dict):
        return [allowed]
    choices = [[c for v in vs for c in accepted(v)] if isinstance(vs, list) else [vs] for vs in allowed.values()]
    calls = (zip(allowed, values, strict=True) for values in islice(product(*choices), 20))
    return [{key: value for key, value in call if value != ""} for call in calls] or [{}]


def bfcl_calls():
    for name in ("BFCL_v4_simple_python.json", "BFCL_v4_multiple.json"):
        for task, answer in zip(lines(f"bfcl/{name}"), lines(f"bfcl/possible_answer/{name}"), strict=True):
            ((tool, allowed),) = answer["ground_truth"][0].items()
            schema = standard(next(f["parameters"] for f in task["function"] if f["name"] == tool))
            validator = jsonschema_rs.validator_for(schema)
            yield Repairer(schema), [call for call in accepted(allowed) if validator.is_valid(call)]


def check(cases):
    for case in cases:
        result = repair(case["arguments"], case["schema"])
        if result.errors and case.get("missed"):
            continue
        assert json.dumps(None if result.errors else result.value) == json.dumps(case["expect"]), case


def test_every_shared_case():
    check(lines("cases.jsonl"))


def test_every_case_of_the_accuracy_rounds():
    """They are model-labelled. Where `expect` is null, any repair would be a guess. One marked `missed` may go back."""
    check(map(json.loads, Path(__file__).with_name("repair_cases.jsonl").read_bytes().splitlines()))


def test_no_valid_bfcl_call_changes():
    checked = 0
    for repairer, calls in bfcl_calls():
        for call in calls:
            for result in (repairer.repair(call), repairer.repair(json.dumps(call))):
                assert (result.value, result.changes, result.errors) == (call, [], [])
            checked += 1
    assert checked > 1500


def test_bfcl_calls_come_back_from_python_syntax_with_every_value_as_text():
    restored = total = 0
    for repairer, calls in bfcl_calls():
        for call in calls[:1]:
            spoilt = {key: value if isinstance(value, str) else str(value) for key, value in call.items()}
            if repairer.validate(spoilt).errors:
                result = repairer.repair(f"```python\n{spoilt!r}\n```")
                assert result.errors or result.value == call
                restored += not result.errors
                total += 1
    assert restored > 0.98 * total > 400
