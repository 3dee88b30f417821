"""Dates, times, durations and UUIDs, rewritten in the format that the schema declares. No part is ever guessed."""

import re
from collections.abc import Callable
from datetime import date

from orkas_lab.gateway.repair.numerals import CHINESE_DIGITS, read_chinese, read_numeral
from orkas_lab.gateway.repair.vocabulary import MONTHS, TIME_UNITS, WEEKDAYS
from orkas_lab.gateway.repair.words import plain

MAX_MOMENT = 100

_MONTHS = {name: number for number, names in enumerate(MONTHS, 1) for name in names}
_WEEKDAYS = {name: number for number, names in enumerate(WEEKDAYS) for name in names}
_WEEKDAY = re.compile(rf"\(?(?<![a-z])({'|'.join(_WEEKDAYS)})(?![a-z])[.,)]*")
_YEAR = r"(?P<year>[1-9]\d{3})"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH_NAME = r"(?P<month>[a-z]{3,9})\.?"
_DATES = [
    re.compile(pattern + r"(?!\d)", re.ASCII)
    for pattern in (
        rf"{_YEAR}(?P<gap>[-/.])(?P<month>\d\d?)(?P=gap){_DAY}",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_YEAR} ?[年년] ?(?P<month>\d\d?) ?[月월] ?{_DAY} ?[日号일]?",
        rf"{_MONTH_NAME}[ /-](?:the )?{_DAY}(?:, ?|[ /-]){_YEAR}",
        rf"(?:the )?{_DAY}(?: of |\.? |[/-])?{_MONTH_NAME}(?:, ?|[ /-])?{_YEAR}",
        rf"{_YEAR}[ /-]{_MONTH_NAME}[ /-]{_DAY}",
        rf"(?P<first>\d\d?)(?P<gap>[-/.])(?P<second>\d\d?)(?P=gap){_YEAR}",
    )
]
# Zones with one offset all year. EST, CST and IST name several, or are used loosely for summer time.
_NAMED_ZONES = {"z": "Z", "utc": "Z", "gmt": "Z", "北京时间": "+08:00", "jst": "+09:00"}
# A minus begins an offset only after seconds, a T or "UTC": 9:00-10:00 is a range, not nine o'clock in Hawaii.
_ZONE = re.compile(
    r"(?: ?\(?(?:utc|gmt) ?| ?(?=\+\d\d)|(?<=:\d\d:\d\d) ?(?=-\d\d)|(?<=\.\d{3})|(?<=\.\d{6})| (?=-0\d{3}$))"
    r"(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?\)?$"
    rf"| ?\(?(?P<name>{'|'.join(_NAMED_ZONES)})\)?$"
)
_CLOCK = re.compile(
    r"(?P<period>凌晨|早上|上午|中午|下午|傍晚|晚上)? ?(?P<hour>\d\d?)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>\.\d+)?)?|(?P<dian>[点时])(?:(?P<half>半)|整|"
    r"(?P<fen>\d\d?(?=分)|\d\d)分?(?:(?P<miao>\d\d?)秒)?)?)? ?(?:(?P<meridiem>[ap])\.?m\.?)?",
    re.ASCII,
)
_PERIOD_HOURS = {
    "凌晨": range(6),
    "早上": range(4, 12),
    "上午": range(5, 12),
    "中午": range(11, 14),
    "下午": range(12, 19),
    "傍晚": range(16, 21),
    "晚上": range(18, 24),
}
_SPANS = {name: names[0] for names in TIME_UNITS for name in names}
_DESIGNATORS = {"y": "Y", "month": "M", "w": "W", "d": "D", "h": "H", "min": "M", "s": "S"}
_SPAN = re.compile(r"(\d+(?:\.\d+)?) ?([^\d\s,.]+)(?:,? (?:and )?)?")


def reformat(text: str, name: str) -> str | None:
    if name not in _READERS or len(text) > MAX_MOMENT:
        return None
    return _READERS[name](" ".join(plain(text).split()))


def _with_digits(text: str) -> str:
    def digits(match: re.Match[str]) -> str:
        number = read_chinese(match[0]) if "十" in match[0] else None
        return match[0].translate(CHINESE_DIGITS) if number is None else str(number)

    return re.sub(r"(?<![周期])[〇零一二两三四五六七八九十]+", digits, text.lower())


def _leading_date(text: str) -> tuple[date, str] | None:
    """The date that the text starts with, and the rest."""
    text = re.sub(r"^(\d{4})[‐‑–](\d\d)[‐‑–]", r"\1-\2-", text.lower())
    weekday = _WEEKDAY.search(text)
    text = _with_digits(_WEEKDAY.sub("", text, count=1).strip())
    match = next(filter(None, (pattern.match(text) for pattern in _DATES)), None)
    if not match:
        return None
    parts = match.groupdict()
    if "first" in parts:
        month, day = sorted((int(parts["first"]), int(parts["second"])))
        if month != day <= 12:
            return None
    else:
        month, day = (
            int(parts["month"]) if parts["month"].isdigit() else _MONTHS.get(parts["month"], 0),
            int(parts["day"]),
        )
    try:
        found = date(int(parts["year"]), month, day)
    except ValueError:
        return None
    if weekday and _WEEKDAYS[weekday[1]] != found.weekday():
        return None
    return found, re.sub(r"^(?:t|,? *(?:at )?)", "", text[match.end() :])


def _date(text: str) -> str | None:
    """A time of day is dropped only when it is the midnight that libraries pad a date with."""
    found = _leading_date(text)
    if found and (not found[1] or re.fullmatch(r"[.。]|00:00(:00(\.0+)?)?(z|\+00:00)?", found[1])):
        return found[0].isoformat()
    return None


def _date_time(text: str) -> str | None:
    found = _leading_date(text)
    if not found:
        return None
    rest = re.sub(r"^(\d\d:\d\d)(?=-)", r"\1:00", found[1]) if re.search(r"\dT\d", text) else found[1]
    clock, offset = _split_zone(re.sub(r"^(\d\d)(\d\d)(\d\d)(?=[z+-])", r"\1:\2:\3", rest))
    time = _clock(clock)
    return f"{found[0].isoformat()}T{time}{offset}" if time and offset else None


def _time(text: str) -> str | None:
    clock, offset = _split_zone(_with_digits(text))
    time = _clock(clock)
    return time + offset if time else None


def _split_zone(text: str) -> tuple[str, str]:
    zone = _ZONE.search(text := text.replace("+00:00z", "+00:00"))
    if not zone:
        return text, ""
    offset = _NAMED_ZONES.get(zone["name"]) or f"{zone['sign']}{int(zone['hours']):02}:{zone['minutes'] or '00'}"
    if zone["sign"] and int(zone["hours"]) > (14 if zone["sign"] == "+" else 12):
        return text, ""  # No place has that offset, so it is the end of a range.
    return text[: zone.start()], offset


def _clock(text: str) -> str | None:
    text = re.sub(r"^(\d\d?)(?:h|\.(?=\d\d ?[ap]))(?=\d\d)", r"\1:", text)
    match = _CLOCK.fullmatch("12:00" if text in ("noon", "12 noon") else text)
    if not match or not (match["minute"] or match["dian"] or match["meridiem"]):
        return None
    hour = int(match["hour"])
    if match["meridiem"]:
        if match["period"] or not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if match["meridiem"] == "p" else 0)
    elif match["period"]:
        fitting = [h for h in (hour, hour + 12) if h in _PERIOD_HOURS[match["period"]]]
        if not fitting:
            return None
        hour = fitting[0]
    elif 0 < hour < (12 if match["dian"] else 9) and not match["hour"].startswith("0"):
        return None  # "3:30" and "7:30" are as likely to be after noon.
    minute = 30 if match["half"] else int(match["minute"] or match["fen"] or 0)
    return f"{hour:02}:{minute:02}:{int(match['second'] or match['miao'] or 0):02}{match['fraction'] or ''}"


def _spelt_count(word: re.Match[str]) -> str:
    return "1" if word[0] in ("a", "an") else str(read_numeral(word[0]) or word[0])


def _duration(text: str) -> str | None:
    if text[:1] in ("p", "P"):
        return text.upper()
    if clock := re.fullmatch(r"(\d+):([0-5]\d):([0-5]\d)", text):
        text = "{}h{}m{}s".format(*clock.groups())
    text = re.sub(r"\b[a-z-]+(?= [a-z])", _spelt_count, text)
    spans = _SPAN.findall(text)
    if not spans or _SPAN.sub("", text) or any(unit == "M" for _, unit in spans):
        return None
    amounts = {_SPANS.get(unit.lower(), ""): amount for amount, unit in spans}
    if len(amounts) < len(spans) or not amounts.keys() <= _DESIGNATORS.keys():
        return None
    if any(unit == "m" for _, unit in spans) and amounts.keys() & {"y", "w", "d"} and "h" not in amounts:
        return None  # Beside days or years, m may be months.
    if amounts.keys() == {"h"} and amounts["h"].endswith(".5"):
        amounts = {"h": amounts["h"][:-2], "min": "30"}
    written = {unit: re.sub(r"^0+(?=\d)", "", amount) + _DESIGNATORS[unit] for unit, amount in amounts.items()}
    days, time = (
        "".join(written[unit] for unit in units if unit in amounts and float(amounts[unit]))
        for units in (("y", "month", "w", "d"), ("h", "min", "s"))
    )
    return f"P{days}T{time}".removesuffix("T") if days or time else "PT0S"


def _uuid(text: str) -> str | None:
    bare = re.sub(r"^urn:uuid:|^\{(.*)\}$", r"\1", text, flags=re.IGNORECASE)
    match = re.fullmatch(r"(\w{8})-?(\w{4})-?(\w{4})-?(\w{4})-?(\w{12})", bare)
    return "-".join(match.groups()) if match else None


def _address(text: str) -> str:
    return re.sub(r"^<(\S+)>$", r"\1", text)


_READERS: dict[str, Callable[[str], str | None]] = {
    "date": _date,
    "date-time": _date_time,
    "time": _time,
    "duration": _duration,
    "uuid": _uuid,
    **dict.fromkeys(("email", "uri", "hostname", "ipv4", "ipv6"), _address),
}
