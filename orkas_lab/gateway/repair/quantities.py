"""Numbers sent as text, with a sign, a currency or a unit.

A currency, unit or scale is read only where every word said of the field is known. Any other might be "cents".
"""

import re
from dataclasses import dataclass
from decimal import Context, Decimal

from orkas_lab.gateway.repair.numerals import as_json_number, read_numeral
from orkas_lab.gateway.repair.setting import Setting
from orkas_lab.gateway.repair.shapes import Shape
from orkas_lab.gateway.repair.vocabulary import CURRENCY_CODES, MEASURES, MONEY, SURELY_MONEY, THINGS, UNITS, WHOLE_SUMS
from orkas_lab.gateway.repair.words import is_clear_unit, plain, words_of

MAX_NUMBER = 100

_EXACT = Context(prec=2 * MAX_NUMBER)
_SIGN = re.compile(r"(\+|-|minus |negative |负|) ?(.*)", re.DOTALL | re.IGNORECASE)
_SCALES = {"thousand": 3, "million": 6, "billion": 9, "千": 3, "万": 4, "百万": 6, "千万": 7, "亿": 8}
_SCALED = re.compile(rf"(.+?) ?({'|'.join(_SCALES)})")
_SIGNS = {"$", "€", "£", "¥", "₹", "₩", "₽", "元", "块", "円"}
_NAMELESS = {"value", "values", "min", "max"}
_CURRENCY = "|".join(map(re.escape, sorted(CURRENCY_CODES, key=len, reverse=True)))
_AMOUNT = re.compile(rf"(?:({_CURRENCY}) ?)?(-?)(.+?)(?: ?({_CURRENCY}))?")
_MEASURE = re.compile(r"(.*\d) ?(\D+)")
_POSITIONS = {"second", "minute", "hour", "day", "week", "month", "year"}
"""A field called `month` holds March, not three months."""


@dataclass
class Quantity:
    number: int | float
    rule: str
    currencies: set[str] | None = None


def read_quantity(text: str, shape: Shape, setting: Setting) -> Quantity | None:
    if len(text) > MAX_NUMBER:
        return None
    sign, text = _SIGN.fullmatch(plain(text)).groups()  # type: ignore[union-attr]  # It matches any text.
    negative = bool(sign) and sign != "+"
    rule, currencies = "number", None
    number = _magnitude(text.lower(), shape, setting)
    if number is None and (measure := _MEASURE.fullmatch(text)) and _is_own_unit(measure[2], shape, setting):
        rule, number = "unit", _magnitude(measure[1], shape, setting)
    elif number is None and (amount := _AMOUNT.fullmatch(text.lower())) and (amount[1] or amount[4]):
        before, minus, digits, after = amount.groups()
        rule, currencies = "amount", _agreed_currency([mark for mark in (before, after) if mark], shape, setting)
        # Where the euro sign follows the number, a comma is the decimal point and 1.000 is a thousand.
        unclear = re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}" if after == "€" else r"[1-9]\d{0,2}\.\d{3}", digits)
        if currencies and not unclear and not (sign and minus):
            number = _magnitude(re.sub(r"(?<=\d)k$", " thousand", digits), shape, setting)
            negative = negative or bool(minus)
    value = None if number is None else as_json_number(number.copy_negate() if negative else number)
    return None if value is None else Quantity(value, rule, currencies)


def _magnitude(text: str, shape: Shape, setting: Setting) -> Decimal | None:
    # The zero of a month or a minute is padding. That of a code would be lost.
    if re.fullmatch(r"0\d", text) and (
        "maximum" in shape.keywords or shape.options or _POSITIONS.intersection(words_of(setting.name)[-1:])
    ):
        text = text[1]
    if "number" not in shape.types and re.fullmatch(r"[1-9]\d{0,2}\.000", text):
        return None
    if not (scaled := _SCALED.fullmatch(text)):
        return read_numeral(text)
    is_plain = setting.terms - MONEY - MEASURES - THINGS <= CURRENCY_CODES.keys()
    if is_plain and (number := read_numeral(scaled[1])) is not None:
        return number.scaleb(_SCALES[scaled[2]], _EXACT)
    return None


def _agreed_currency(marks: list[str], shape: Shape, setting: Setting) -> set[str]:
    """The codes that fit the amount and all that its setting says. Only a bare sign needs no confirmation."""
    known = MONEY if SURELY_MONEY.isdisjoint(setting.own_terms) else MONEY | THINGS
    named = setting.terms - known
    if setting.own_terms <= known:
        is_nameless = len(setting.name) <= 1 or _NAMELESS.issuperset(words_of(setting.name))
        # Payment APIs count an integer `amount` or `price` in cents, which only a description would say.
        sums = MONEY if "number" in shape.types or shape.get("description") else WHOLE_SUMS
        is_sum = not sums.isdisjoint(setting.own_terms) or (is_nameless and not setting.own_terms)
        if not (is_sum and (named or _SIGNS.issuperset(marks))):
            return set()
    return set.intersection(*(CURRENCY_CODES.get(name, set()) for name in (*marks, *named)))


def _is_own_unit(unit: str, shape: Shape, setting: Setting) -> bool:
    if unit not in UNITS and unit.endswith("s") and words_of(setting.name) in ((unit,), ("num", unit), ("max", unit)):
        return setting.terms - {"number"} <= {unit, unit[:-1]}  # "3 nights" for `nights`
    meant = UNITS.get(unit.lower(), set()) if is_clear_unit(unit) else set()
    named = setting.terms - MEASURES - THINGS
    if meant == {"%"}:
        top = shape.get("maximum")
        is_out_of_100 = top == 100 or "100" in named or any(UNITS.get(word) == meant for word in words_of(setting.name))
        if top not in (None, 100) or not is_out_of_100:
            return False
        named -= {"0", "100"} | MONEY
    return bool(named - _POSITIONS and meant.intersection(*(UNITS.get(name, ()) for name in named)))
