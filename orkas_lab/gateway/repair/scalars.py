"""Every reading of a scalar under one shape."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from orkas_lab.gateway.repair.moments import reformat
from orkas_lab.gateway.repair.quantities import read_quantity
from orkas_lab.gateway.repair.setting import Setting
from orkas_lab.gateway.repair.shapes import Shape
from orkas_lab.gateway.repair.words import MAX_WORD, match_option, plain, words_of

_SWITCH = re.compile(r"\w?|(?:enable|use|show|allow|include) \w+|(?:\w+ )?(?:enabled|active|on)|power|notify|verbose")
"""Names for which "off" is false. For `disable_alerts`, it may be said of the alerts."""
_BOOLEANS = dict.fromkeys(("true", "yes", "y", "1", "是", "真"), True)
_BOOLEANS |= dict.fromkeys(("false", "no", "n", "0", "否", "不是", "假"), False)
_NULLS = ("null", "Null", "NULL", "None", "nil")
"""In lower case, "none" may be no retries or no access, where null is the default."""
_ISO_DATE_PATTERNS = (r"^\d{4}-\d{2}-\d{2}$", "^[0-9]{4}-[0-9]{2}-[0-9]{2}$")


class Reading(NamedTuple):
    value: Any
    rule: str
    currencies: set[str] | None = None


def readings(value: Any, shape: Shape, setting: Setting) -> Iterator[Reading]:
    """The caller keeps those that are valid, and only if they agree."""
    options = [option for option in shape.options or () if isinstance(option, str)]
    if isinstance(value, str):
        yield from _of_text(value, shape, setting, options)
    elif isinstance(value, bool):
        for option in options:
            if option.lower() in (("true", "yes") if value else ("false", "no")):
                yield Reading(option, "enum_spelling")
    elif isinstance(value, int):
        if "string" in shape.types and value.bit_length() < 1000:
            yield Reading((shape.get("format") == "date" and reformat(str(value), "date")) or str(value), "text")
        if "boolean" in shape.types and value in (0, 1):
            yield Reading(bool(value), "boolean")
    elif isinstance(value, float) and repr(value) in options and f"{value}0" not in options:
        # Only an enum can confirm a float's text: 3.10 has become 3.1 by now.
        yield Reading(repr(value), "text")


def _of_text(text: str, shape: Shape, setting: Setting, options: list[str]) -> Iterator[Reading]:
    if len(text) > MAX_WORD:
        return
    word = plain(text)
    if "null" in shape.types and word in _NULLS:
        yield Reading(None, "null")
    if "boolean" in shape.types and word.lower() in _BOOLEANS:
        yield Reading(_BOOLEANS[word.lower()], "boolean")
    if (
        "boolean" in shape.types
        and word.lower() in ("on", "off")
        and _SWITCH.fullmatch(" ".join(words_of(setting.name)))
    ):
        yield Reading(word.lower() == "on", "boolean")
    if "integer" in shape.types and (quantity := read_quantity(text, shape, setting)):
        yield Reading(quantity.number, quantity.rule, quantity.currencies)
    if options:
        if match := match_option(text, options, setting.name):
            yield Reading(*match)
    elif "string" in shape.types:
        name = shape.get("format") or ("date" if shape.get("pattern") in _ISO_DATE_PATTERNS else "")
        if formatted := reformat(text, name):
            yield Reading(formatted, name)
        elif shape.get("pattern") and not name:
            yield Reading(word, "trim")
