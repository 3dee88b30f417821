"""Each kind of mistake, with the traps beside it. A row is a schema, what it repairs, and what it must refuse."""

import json

import pytest

from orkas_lab.gateway.repair import repair

INTEGER, NUMBER, STRING, BOOLEAN, NULL = ({"type": t} for t in ("integer", "number", "string", "boolean", "null"))


def fields(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def enum(*options):
    return {"enum": list(options)}


def array(items):
    return {"type": "array", "items": items}


def any_of(*branches):
    return {"anyOf": list(branches)}


def text(name):
    return {"type": "string", "format": name}


def described(description, **more):
    return {"type": "number", "description": description, **more}


CAT = fields(["kind"], kind={"const": "cat"}, lives=INTEGER)
DOG = fields(["kind"], kind={"const": "dog"}, lives=STRING)
UUID = "123e4567-e89b-12d3-a456-426614174000"

# fmt: off
VALUES = {
    "numbers": (NUMBER, [
        ("1e3", 1000), ("+.5", 0.5), ("−3", -3), ("１２．５", 12.5), ("1 000", 1000), ("1_000", 1000),
        ("1.234,56", 1234.56), ("12,34,567", 1234567), ("1.5 million", 1500000), ("3.5万", 35000), ("二十三", 23),
        ("一百零五", 105), ("forty-two", 42), ("3.142", 3.142), (["7"], 7), ({"value": 7}, 7), ('"7"', 7),
    ], [
        "", "12,50", "0,500", "1,2345", "1,000,00", "10²", "1/2", "5k", "5-10", "~5", ">5", "about 5", "(100)", "--5",
        "inf", "1e999", "0x10", "0.12345678901234567890", "一百五", "三万五", "三四", "007", "N/A", None, [1, 2],
        {"value": 7, "unit": "km"}, "5 5", "5'110",
    ]),
    "integers": (INTEGER, [("5.0", 5), ("1,000", 1000), ("-0", 0), ("1" * 30, int("1" * 30))], ["1.000", "2.5", "08"]),
    "padded": ({"type": "integer", "maximum": 12}, [("08", 8)], ["13"]),
    "amounts": (NUMBER, [("-$5", -5), ("$-5", -5), ("￥1,200", 1200), ("99元", 99), ("$5k", 5000)],
                ["-$-5", "€1.000", "$5€", "5 EUR", "50¢", "$5/month"]),
    "dollars": (described("Price in USD"), [("$5", 5), ("5 usd", 5), ("5 dollars", 5)], ["€5", "5 CAD", "C$5", "5元"]),
    "kronor": (described("Price in SEK"), [], ["$5"]),
    "cents": (described("Amount in cents"), [("500", 500)], ["$5"]),
    "millions": (described("Revenue in millions of dollars"), [], ["$5", "5 million"]),
    "units": (described("Distance in kilometers."), [("5 km", 5), ("5公里", 5)], ["5 m", "5 miles", "5 km/h"]),
    "speeds": (described("Speed in km per hour"), [], ["5 km"]),
    "two units": (described("Minutes, or hours if long"), [], ["5 minutes"]),
    "percent": (described("Percent off, 0 to 100"), [("15%", 15)], ["15‰"]),
    "fraction": (described("Percentage as a decimal", maximum=1), [], ["15%", "0.5%"]),
    "booleans": (BOOLEAN, [(" TRUE", True), ("no", False), (1, True), ("0", False), ("是", True)],
                 ["", 2, "not true", "null", "yes?", 0.5, None]),
    "strings": (STRING, [(-7, "-7")], [["a"], 1.1, True, None, {"a": 1}, ["a", "b"], []]),
    "too long": ({"type": "string", "maxLength": 3}, [], ["abcd", '"abc"', "abc ", '["a"]']),
    "patterns": ({"type": "string", "pattern": r"^[0-9]{5}$"}, [(" 02134", "02134"), (90210, "90210")], [2134]),
    "untyped": ({"maximum": 5}, [], [6]),
    "nulls": (any_of(INTEGER, NULL), [("null", None), ("None", None)], ["", "unknown", []]),
    "bounds": (any_of({"type": "integer", "maximum": 5}, STRING, array(INTEGER)), [], [6]),
    "integer or boolean": (any_of(INTEGER, BOOLEAN), [("2", 2), ("true", True)], ["1"]),
    "one or many": (any_of(INTEGER, array(INTEGER)), [("2", 2), ("[2]", [2]), (["2"], [2])], []),
    "spelling": (enum("in_progress", "on-hold", "cancelled"), [
        ("inProgress", "in_progress"), ("ON HOLD", "on-hold"), ("canceled", "cancelled"), ("'on-hold'", "on-hold"),
        ("in_progess", "in_progress"),
    ], ["not in progress", "progress", "off-hold", "uncancelled", "-cancelled", "!cancelled", "", 0]),
    "twins": (enum("Open", "open"), [(" open", "open")], ["OPEN"]),
    "punctuation": (enum("C", "1-2", "v1.0"), [("c", "C")], ["C++", "C#", "12", "v10"]),
    "case that counts": (enum("1m", "MB", "MW"), [("mb", "MB")], ["1M", "Mb", "mW"]),
    "bits among bytes": (enum("MB", "gigabytes"), [("gb", "gigabytes")], ["Mb", "Gb"]),
    "real words": (enum("contract", "typical", "employee", "trial", "Nigeria", "starred", "mysql", "http"), [
        ("contarct", "contract"), ("employees", "employee"),
    ], ["contact", "atypical", "employer", "trail", "Niger", "started", "mssql", "https"]),
    "lengths": (enum("m", "km"), [("metres", "m")], ["minutes", "miles", "mm"]),
    "initials": (enum("meters", "miles"), [("mi", "miles")], ["m"]),
    "other kind": (enum("description", "min"), [], ["desc", "descending", "minutes"]),
    "scales": (enum("low", "high", "critical"), [], ["very high", "too high", "higher", "low or high"]),
    "number options": (enum(1, 2), [("2", 2)], [True, "3"]),
    "text options": (enum("1", "2.5", "3.1", "3.10"), [(1, "1"), (2.5, "2.5")], [3.1, True]),
    "dates": (text("date"), [(given, "2024-03-15") for given in (
        "2024/3/15", "2024.03.15", "20240315", 20240315, "15th of March, 2024", "Fri, 15 Mar 2024", "Mar. 15 2024",
        "15-MAR-2024", "3/15/2024", "15.03.2024", "二〇二四年三月十五日", "2024年3月15号 星期五",
        "2024-03-15T00:00:00Z",
    )], [
        "Monday, March 15, 2024", "15/03/24", "March 2024", "tomorrow", "2024-15-03", "2023-02-29", 1710460800,
        "2024-03-15T23:30:00-05:00", "2024-03-15 to 2024-03-16", "before 2024-03-15", "1.2.2024",
    ]),
    "times": (text("time"), [
        ("3:30 PM", "15:30:00"), ("12 a.m.", "00:00:00"), ("12pm", "12:00:00"), ("14:30", "14:30:00"),
        ("9:05", "09:05:00"), ("下午三点半", "15:30:00"), ("14:30 UTC+8", "14:30:00+08:00"), ("noon", "12:00:00"),
    ], ["3:30", "3", "三点", "晚上12点", "13 am", "25:00", "3pm EST", "9:00-10:00", "14:30-15:30", "midnight", 1430]),
    "date-times": (text("date-time"), [
        ("2024-03-15 14:30Z", "2024-03-15T14:30:00Z"), ("2024-03-15T14:30:00.5+0530", "2024-03-15T14:30:00.5+05:30"),
        ("Fri, 15 Mar 2024 14:30:00 GMT", "2024-03-15T14:30:00Z"), ("20240315T143000Z", "2024-03-15T14:30:00Z"),
        ("March 15, 2024 at 2:30 PM UTC-5", "2024-03-15T14:30:00-05:00"),
    ], ["2024-03-15", "2024-03-15 14:30", "2024-03-15 14:30 CST", "2024-03-15 09:00-10:00", "2024-02-30T10:00:00Z"]),
    "durations": (text("duration"), [
        ("1h30m", "PT1H30M"), ("2 days, 3 hours", "P2DT3H"), ("1.5 hours", "PT1H30M"), ("01:05:00", "PT1H5M"),
        ("pt5m", "PT5M"), ("30分钟", "PT30M"), ("6 months", "P6M"),
    ], [90, "90", "1:30", "1M", "1y 6m", "2 hours ago", "1-2 hours", "500ms", "1h 2h"]),
    "uuids": (text("uuid"), [(UUID.replace("-", ""), UUID), (f"{{{UUID}}}", UUID)], [UUID[:-1]]),
    "lists of integers": (array(INTEGER), [
        (5, [5]), ("1, 2,3", [1, 2, 3]), ("(1, 2)", [1, 2]), ("1、2", [1, 2]), ({"items": ["1"]}, [1]),
    ], ["1,000", "100,200", "1..5", "[1, 2", "1,,2", "100 200", "", None, [[1, 2], 3]]),
    "lists of numbers": (array(NUMBER), [("1.5, 2.5", [1.5, 2.5])], ["1,5", "1.500,2"]),
    "lists of strings": (array(STRING), [("['a', \"b\"]", ["a", "b"]), ("src/a.py", ["src/a.py"]), ([1], ["1"])],
                         ["a, b", "Alice Bob", '["a", "b', "[a, b]", "None", ""]),
    "lists of options": (array(enum("read", "write")), [("Read, WRITE", ["read", "write"])], ["read, not write"]),
    "lists of objects": (array(fields(a=INTEGER)), [({"a": "1"}, [{"a": 1}]), (['{"a": 1}'], [{"a": 1}])], [{}]),
    "lists of lists": (array(array(INTEGER)), [], [5, "1, 2"]),
    "tuples": ({"type": "array", "prefixItems": [INTEGER, STRING]}, [(["1", 2], [1, "2"])], []),
    "old tuples": ({"type": "array", "items": [INTEGER, STRING]}, [(["1", 2], [1, "2"])], []),
    "duplicates": ({**array(INTEGER), "uniqueItems": True}, [], [[1, 1], [1, "1"]]),
    "currencies in a list": (array(NUMBER), [(["$1", "$2"], [1, 2])], [["$1", "€2"]]),
    "maps": ({"type": "object", "additionalProperties": INTEGER}, [({"a": "1"}, {"a": 1})], [{"a": None}]),
    "tagged": ({"oneOf": [CAT, DOG]}, [({"kind": "Cat", "lives": "9"}, {"kind": "cat", "lives": 9})], [{"lives": 9}]),
    "untagged": (any_of(fields(a=INTEGER), fields(a=BOOLEAN)), [({"a": "no"}, {"a": False})], [{"a": "0"}]),
    "all of": ({"allOf": [INTEGER, {"minimum": 3}]}, [("3", 3)], ["2"]),
}

CALL = fields(["user_id"], user_id=INTEGER, note=STRING)
ONE = {"user_id": 1}
CALLS = {
    "keys": (CALL, [({"userId": 1}, ONE), ({"User ID": "1"}, ONE), ({"user_id": 1, "note": None}, ONE)],
             [{"user_id": 1, "userId": 2}, {"userId": 1, "UserID": 2}, {"id": 1}, {"user_ids": 1}, {"user_id": None}]),
    "open objects": ({"properties": {"a": INTEGER, "dry_run": BOOLEAN}}, [
        ({"a": "1", "dryRun": 1}, {"a": 1, "dryRun": 1}),
    ], []),
    "wrappers": (CALL, [({"arguments": ONE}, ONE), ({"kwargs": '{"user_id": "1"}'}, ONE), ("[{\"user_id\": 1}]", ONE)],
                 [{"not": ONE}, {"name": "other_tool", "arguments": ONE}, json.dumps([ONE, ONE]), "1"]),
    "missing wrapper": (fields(["request"], request=CALL), [(ONE, {"request": ONE})], [{}, {"other": 1}]),
    "syntax": (CALL, [
        ("{user_id: 1,}", ONE), ('\ufeff{"user_id": 1}}', ONE), ("{“user_id”：1}", ONE),
        (json.dumps(json.dumps(ONE)), ONE), (r"{\"user_id\": 1}", ONE), ('{"user_id": 1, "user_id": 1}', ONE),
        ('Here are the arguments:\n```json\n{"user_id": 1}\n```', ONE),
        ("{'user_id': 1, 'note': 'it\\'s True, // ok,}'}", {**ONE, "note": "it's True, // ok,}"}),
        ('{"user_id": 1\n"note": "a\nb"}', {**ONE, "note": "a\nb"}), ("{'user_id': 1, 'note': None}", ONE),
        (r'{"user_id": 1, "note": "\d+"}', {**ONE, "note": r"\d+"}),
    ], [
        '{"user_id": 1', '{"user_id": 1,', '{"user_id": 1, "user_id": 2}', "{'user_id': 1, 'user_id': True}",
        '{"user_id": 1}{"user_id": 2}', '{"user_id": 1}, "note": "x"}', 'Do not send {"user_id": 1}',
        '{"user_id": 1 + 1}', '{"user_id": 1,000}', '{"user_id": 010}', '{"user_id": NaN}', '{"user_id": 1, ...}',
        r'{"user_id": 1, "note": "C:\new\dir"}', '{"user_id": 1, "note": "say "hi""}', '{"user_id": 1, "note": x}',
        '{"user_id": 1} but ask first', 'Never send this: {"user_id": 1}', 'other: {"user_id": 1}',
        '{"user_id": 1 /* made up */}',
    ]),
    "currency field": (fields(amount=NUMBER, currency={"type": "string", "default": "EUR"}), [
        ({"amount": "$5", "currency": "USD"}, {"amount": 5, "currency": "USD"}), ({"amount": "€5"}, {"amount": 5}),
    ], [{"amount": "$5"}, {"amount": "€5", "currency": "GBP"}]),
    "unit field": (fields(length=NUMBER, unit=STRING), [
        ({"length": "5 m", "unit": "m"}, {"length": 5, "unit": "m"}),
    ], [{"length": "5 m", "unit": "ft"}, {"length": "5 m"}]),
    "no unit field": (fields(length=NUMBER, size=STRING, to_unit=STRING), [],
                      [{"length": "5 m", "size": "M"}, {"length": "5 m", "to_unit": "m"}]),
    "unit in the name": (fields(timeout_ms=INTEGER, price_cents=INTEGER), [
        ({"timeout_ms": "30ms"}, {"timeout_ms": 30}),
    ], [{"timeout_ms": "30s"}, {"price_cents": "$5"}]),
    "recursive": (fields(n=INTEGER, next={"$ref": "#"}), [
        ({"next": {"next": {"n": "1"}}}, {"next": {"next": {"n": 1}}}),
    ], []),
}
# fmt: on


def outcome(arguments, schema):
    """As JSON text, in which 1, 1.0 and true differ."""
    result = repair(arguments, schema)
    return "refused" if result.errors else json.dumps(result.value)


@pytest.mark.parametrize("kind", VALUES)
def test_values(kind):
    inner, repairs, traps = VALUES[kind]
    schema = fields(["x"], x=inner)
    got = {repr(given): outcome({"x": given}, schema) for given in [*(pair[0] for pair in repairs), *traps]}
    wanted = {repr(given): json.dumps({"x": value}) for given, value in repairs}
    assert got == wanted | dict.fromkeys(map(repr, traps), "refused")


@pytest.mark.parametrize("kind", CALLS)
def test_calls(kind):
    schema, repairs, traps = CALLS[kind]
    got = {repr(given): outcome(given, schema) for given in [*(pair[0] for pair in repairs), *traps]}
    wanted = {repr(given): json.dumps(value) for given, value in repairs}
    assert got == wanted | dict.fromkeys(map(repr, traps), "refused")


def test_each_change_is_recorded_in_order():
    schema = fields(rows=array(fields(unit_price=NUMBER)))
    raw = "{'rows': [{'unitPrice': '$5'}]}"
    assert repair(raw, schema).changes == [
        {"path": "", "before": raw, "after": {"rows": [{"unitPrice": "$5"}]}, "rule": "json_syntax"},
        {"path": "rows[0].unit_price", "before": "unitPrice", "after": "unit_price", "rule": "key_spelling"},
        {"path": "rows[0].unit_price", "before": "$5", "after": 5, "rule": "amount"},
    ]


def test_errors_name_only_what_is_still_wrong():
    schema = fields(["id"], id=INTEGER, n=INTEGER, order=enum("asc", "desc"), pets=array({"oneOf": [CAT, DOG]}))
    arguments = {"n": "1", "order": "up", "pets": [{"kind": "cat", "lives": 1.5}, {"kind": "fox"}], "force": True}
    assert repair(arguments, schema).errors == [
        "id: required but missing, expected an integer.",
        'order: got "up", expected one of "asc", "desc".',
        "pets[0].lives: got 1.5, expected an integer.",
        'pets[1]: got {"kind": "fox"}, expected an object (with "kind": "cat") or an object (with "kind": "dog").',
        'force: no such field. The fields are "id", "n", "order", "pets".',
    ]
