import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orkas_lab.journal.values import Message
from orkas_lab.memory.codes import _CODE, codes
from orkas_lab.memory.digest import Digest

IDS = ["ZX81QK", "SO-2027-88123", "abcdefab-e29b-41d4-a716-446655440000", "us-east-1", "#48213", "Müller-12", "PENDING"]
AMOUNTS = ["-250.75", "-$40.00", "€1.299,50", "¥12,800", "$5", "US$1,200,000.50", "3.5万元", "15%", ".1250", "1 299,50"]
DATES = ["2027年3月15日", "03/15/2027", "2027-03-15T14:30:00+08:00", "March 15, 2027", "15 March 2027", "Sept. 3rd"]
VALUES = [*IDS, *AMOUNTS, *DATES, "12.5 million", "14:30", "+8613800138000", "first.last+news@example.com"]
SETTINGS = ["{}", "It is {}, I think.", "See ({}).", "订单是{}。请查看", '{{"a":"x\\n{}"}}', "a={}; b", "wait... {}?"]


@pytest.mark.parametrize("value", VALUES)
def test_a_value_is_kept_whole_wherever_it_stands(value):
    assert [codes(setting.format(value)) for setting in SETTINGS] == [[value]] * len(SETTINGS)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (json.dumps({"ids": [1001, 1002], "n": 3}, separators=(",", ":")), ["1001", "1002"]),
        ("https://shop.example/orders/A1234?page=2", ["A1234"]),
        ("Maybe 3 of the 12 well-known ones, @here", []),
        ("a1" * 40, []),
        ("word " * 799 + "SO-2027-88123 ORD-7781", ["SO-2027-88123"]),
    ],
)
def test_neighbours_are_parted_and_the_rest_is_left_out(text, found):
    assert codes(text) == found


def test_a_shrunk_line_keeps_what_the_user_asked_for():
    digest = Digest(1000)
    digest.add(Message("user", "Please " * 30 + "refund $12,800 by March 15 for INV-2024-0042."))
    for _ in range(200):
        digest.add(Message("user", "Say something nice about the day, please."))
    assert "[also: $12,800 | March 15 | INV-2024-0042]" in digest.text()


@given(st.lists(st.sampled_from([*"aZ7_@.:-$#/\\ \n,é中€", "SHOUT", "May ", "2027-01-04", "word " * 9]), max_size=60))
def test_skipping_prose_finds_what_a_scan_of_all_would(pieces):
    text = "".join(pieces)
    whole = [code for code in dict.fromkeys(_CODE.findall(text)) if 4 <= len(code) <= 64]
    assert [code for code in codes(text) if len(code) >= 4] == whole
