"""Every reading of a scalar under one shape."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from orkas_lab.gateway.repair.moments import reformat
from orkas_lab.gateway.repair.quantities import read_quantity
from orkas_lab.gateway.repair.setting import Setting
from orkas_lab.gateway.repair.shapes import Shape
from orkas_lab.gateway.repair.words import MAX_WORD, match_option, plain, words_of

_BOOLEANS = dict.fromkeys(("true", "yes", "y", "on", "1", "是", "真"), True)
_BOOLEANS |= dict.fromkeys(("false", "no", "n", "off", "0", "否", "不是", "假"), False)
_NEGATIONS = {"no", "not", "disable", "disabled", "skip", "hide", "mute", "suppress", "ignore", "without", "off"}
_ISO_DATE_PATTERNS = (r"^\d{4}-\d{2}-\d{2}$", "^[0-9]{4}-[0-9]{2}-[0-9]{2}$")


class Reading(NamedTuple):
    value: Any
    rule: str
    currencies: set[str] | None = None


def is_null_word(text: str) -> bool:
    return plain(text[:MAX_WORD]).lower() in ("null", "none", "nil")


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


def _is_double_negative(word: str, setting: Setting) -> bool:
    """For `disable_alerts`, "off" may be said of the alerts."""
    return word.lower() in ("on", "off") and not _NEGATIONS.isdisjoint(words_of(setting.name))


def _of_text(text: str, shape: Shape, setting: Setting, options: list[str]) -> Iterator[Reading]:
    if len(text) > MAX_WORD:
        return
    word = plain(text)
    # "None" is Python's. "none" may be no retries or no access, where null is the default.
    if "null" in shape.types and is_null_word(text) and word != "none":
        yield Reading(None, "null")
    if "boolean" in shape.types and word.lower() in _BOOLEANS and not _is_double_negative(word, setting):
        yield Reading(_BOOLEANS[word.lower()], "boolean")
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
