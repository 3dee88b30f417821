"""Numbers as people write them, read exactly."""

import re
from decimal import Decimal

_PLAIN = re.compile(r"(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+", re.ASCII)
_SCIENTIFIC = re.compile(r"(?:0|[1-9]\d{0,2})(?:(?:\.\d{1,3})?e\+?|(?:\.\d+)?e-)\d{1,3}", re.ASCII)
"""A large one with more digits is a float that was printed, such as an id that has lost its end."""
_GROUPED = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<whole>[1-9]\d{0,2}(?P<gap>[,_])\d{3}(?:(?P=gap)\d{3})*)(?:\.(?P<part>\d+))?",
        r"(?P<whole>[1-9]\d{0,2}(?: \d{3})* 0\d\d)(?:\.(?P<part>\d+))?",  # "101 102" is as likely two numbers.
        r"(?P<whole>[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(?P<part>\d+))?",
        r"(?P<whole>[1-9]\d{0,2}(?P<gap>[. ])\d{3}(?:(?P=gap)\d{3})*),(?P<part>\d+)",
        r"(?P<whole>[1-9]\d{0,2}(?:\.\d{3}){2,})(?P<part>)",
    )
]
_ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
_SMALL = {word: n for n, word in enumerate((_ONES + "seventeen eighteen nineteen").split())}
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_ENGLISH = _SMALL | {tens: 20 + 10 * i for i, tens in enumerate(_TENS)}
_ENGLISH |= {f"{tens} {one}": _ENGLISH[tens] + n for tens in _TENS for one, n in _SMALL.items() if 0 < n < 10}

CHINESE_DIGITS = str.maketrans("〇零一二两三四五六七八九", "001223456789")
# A last digit counts as ones only after 十 or 零: in speech 一百五 is 150.
_CHINESE = re.compile(r"(?:([1-9])百0?)?(?:([1-9]?)十)?(?:(?<!百)(\d))?")


def read_numeral(text: str) -> Decimal | None:
    """An unsigned number in lower case, in digits, English words or Chinese. None if it has no one reading."""
    if _PLAIN.fullmatch(text) or _SCIENTIFIC.fullmatch(text):
        return Decimal(text)
    for pattern in _GROUPED:
        if match := pattern.fullmatch(text):
            return Decimal(re.sub(r"\D", "", match["whole"]) + "." + (match["part"] or ""))
    spelt = _english(text.replace("-", " ")) if text.isascii() else read_chinese(text)
    return None if spelt is None else Decimal(spelt)


def _english(text: str) -> int | None:
    if match := re.fullmatch(r"(\w+) hundred(?: (?:and )?(.+))?", text):
        count, rest = 1 if match[1] == "a" else _SMALL.get(match[1]), _ENGLISH.get(match[2] or "zero")
        return None if not count or rest is None else count * 100 + rest
    return _ENGLISH.get(text)


def read_chinese(text: str) -> int | None:
    match = _CHINESE.fullmatch(text.translate(CHINESE_DIGITS))
    if not text or not match:
        return None
    hundreds, tens, ones = match.groups()
    return int(hundreds or 0) * 100 + int(tens or tens == "") * 10 + int(ones or 0)


def as_json_number(number: Decimal) -> int | float | None:
    """None if a float would lose digits."""
    if number == number.to_integral_value():
        return int(number) if number.adjusted() < 308 else None
    return float(number) if Decimal(repr(float(number))) == number else None
