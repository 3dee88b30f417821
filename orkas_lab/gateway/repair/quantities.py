"""Numbers sent as text, with a sign, a currency or a unit. A unit is dropped only when it is the field's own."""

import re
from dataclasses import dataclass
from decimal import Context, Decimal

from orkas_lab.gateway.repair.numerals import as_json_number, read_numeral
from orkas_lab.gateway.repair.setting import Setting
from orkas_lab.gateway.repair.shapes import Shape
from orkas_lab.gateway.repair.vocabulary import CURRENCY_CODES, UNITS
from orkas_lab.gateway.repair.words import plain, words_of

MAX_NUMBER = 100

_EXACT = Context(prec=2 * MAX_NUMBER)
_SIGN = re.compile(r"(\+|-|minus |negative |负|) ?(.*)", re.DOTALL | re.IGNORECASE)
_SCALES = {"thousand": 3, "million": 6, "billion": 9, "万": 4, "百万": 6, "千万": 7, "亿": 8}
_SCALED = re.compile(rf"(.+?) ?({'|'.join(_SCALES)})")
_IN_MULTIPLES = re.compile(r"thousand|million|billion|lakh|crore|\b(?:k|mm|mn|bn|000s)\b|[千万亿]")
_MINOR_UNITS = re.compile(
    r"\b(?:cents?|pence|pennies|minor|smallest|micros|satoshis?|wei|fen|paise"
    r"|gwei|denomination|subunits?)\b|[为位(:] ?分|\d (?:for|=|is|means|represents|to charge) [$€£]"
)
_COMPOUND = re.compile(r"\b(?:per|square|squared|cubic|sq|nautical)\b|\w/\w|[²³^每]|平方|立方")
_PERCENT = re.compile(r"percent|\bpct\b|%|百分")
_NOT_MONEY = re.compile(
    r"\b(?:bps|basis points|number of|how many)\b|\bin (?!the |an? |this |your )|\d ?(?:-|to|and) ?\d"
)
"""A count, a scale, or a sum "in" something that is no known currency."""
_FRACTION = re.compile(r"decimal|fraction|ratio\b|0\.\d|\b0 ?(?:-|to|and) ?1\b|小数")

_SIGNS = {"$", "€", "£", "¥", "₹", "₩", "₽", "元", "块", "円"}
_COUNTS = {
    *("count", "quantity", "qty", "shares", "units", "points", "id", "age", "nights", "credits", "tokens", "coins"),
    "discount",  # As often a percentage as a sum.
}
_NAMELESS = {"value", "values", "val", "number", "num", "min", "max"}
_MONEY_WORDS = re.compile(
    r"\b(?:amount|amt|price|cost|fee|total|subtotal|sum|budget|salary|wage|income|revenue|profit|balance|pay|payment"
    r"|payout|refund|charge|deposit|principal|loan|fare|rent|tip|tax|bid|spend|expense|bill|money|cash|donation"
    r"|investment|premium|bonus|debt|saving|worth|value of)s?\b|[额价费款薪]|预算|工资"
)
_MONEY = "|".join(map(re.escape, sorted(CURRENCY_CODES, key=len, reverse=True)))
_AMOUNT = re.compile(rf"(?:({_MONEY}) ?)?(-?)(.+?)(?: ?({_MONEY}))?")

_OTHER_UNITS = {"M", "K", "Mm", "Mg", "ML", "Kb", "Mb", "Gb", "Tb"}
"""In lower case these would pass for a different unit."""
_UNIT_FIELDS = "units?$|单位"
_PADDED_FIELDS = {"month", "day", "hour", "minute", "second"}
_MEASURE = re.compile(r"(.*\d) ?(\D+)")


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
    if number is None and (amount := _AMOUNT.fullmatch(text.lower())) and (amount[1] or amount[4]):
        before, minus, digits, after = amount.groups()
        rule, currencies = "amount", _agreed_currency([mark for mark in (before, after) if mark], setting)
        # Where the euro sign follows the number, a comma is the decimal point and 1.000 is a thousand.
        unclear = re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}" if after == "€" else r"[1-9]\d{0,2}\.\d{3}", digits)
        if currencies and not unclear and not (sign and minus):
            number = _magnitude(re.sub(r"(?<=\d)k$", " thousand", digits), shape, setting)
            negative = negative or bool(minus)
    elif number is None and (measure := _MEASURE.fullmatch(text)) and _is_own_unit(measure[2], shape, setting):
        rule, number = "unit", _magnitude(measure[1], shape, setting)
    value = None if number is None else as_json_number(number.copy_negate() if negative else number)
    return None if value is None else Quantity(value, rule, currencies)


def _magnitude(text: str, shape: Shape, setting: Setting) -> Decimal | None:
    is_padded = "maximum" in shape.keywords or shape.options or _PADDED_FIELDS.intersection(words_of(setting.name)[-1:])
    if re.match(r"0\d", text) and not (len(text) == 2 and is_padded):
        return None  # The zeros of a code would be lost. Those of a month or a minute are padding.
    if re.fullmatch(r"[1-9]\d\d( [1-9]\d\d)+", text):
        return None  # "101 102" is as likely two numbers.
    if "number" not in shape.types and re.fullmatch(r"[1-9]\d{0,2}\.000", text):
        return None
    if (number := read_numeral(text)) is not None:
        return number
    scaled = _SCALED.fullmatch(text)
    if scaled and not setting.says(_IN_MULTIPLES) and (number := read_numeral(scaled[1])) is not None:
        return number.scaleb(_SCALES[scaled[2]], _EXACT)
    return None


def _agreed_currency(marks: list[str], setting: Setting) -> set[str]:
    """The codes that fit the amount and all that its setting says. Only a bare sign needs no confirmation."""
    if any(map(setting.says, (_MINOR_UNITS, _IN_MULTIPLES, _PERCENT))):
        return set()
    if not setting.currencies and not (_is_money(setting) and _SIGNS.issuperset(marks)):
        return set()
    return set.intersection(*(CURRENCY_CODES[mark] for mark in marks), *setting.currencies)


def _is_money(setting: Setting) -> bool:
    """Whether a field that names no currency is called money, or nothing at all. $20 is not 20 `credits`."""
    name = words_of(setting.name)
    if _NOT_MONEY.search(setting.text) or any(unit in UNITS for unit in setting.chosen_by_sibling(_UNIT_FIELDS)):
        return False
    if "per" not in name and (setting.announced_units or not _COUNTS.isdisjoint(name[-1:])):
        return False
    return setting.says(_MONEY_WORDS) or all(len(word) <= 1 or word in _NAMELESS for word in name)


def _is_own_unit(unit: str, shape: Shape, setting: Setting) -> bool:
    if unit.lower() in ("%", "percent"):
        top = shape.get("maximum")
        if setting.says(_FRACTION) or top not in (None, 100) or not _PERCENT.search(setting.text):
            return False
        return top == 100 or bool(
            _PERCENT.search(" ".join(words_of(setting.name))) or re.search(r"\b100\b", setting.text)
        )
    if _COMPOUND.search(setting.text) or setting.says(_IN_MULTIPLES) or unit in _OTHER_UNITS:
        return False
    if unit not in UNITS and unit.endswith("s") and words_of(setting.name) in ((unit,), ("num", unit), ("max", unit)):
        return True  # "3 nights" for `nights`
    chosen = setting.chosen_by_sibling(_UNIT_FIELDS)
    own = set.intersection(*(UNITS.get(name, set()) for name in chosen)) if chosen else setting.announced_units
    return len(own) == 1 and setting.mentioned_units <= own and own <= UNITS.get(unit.lower(), set())
