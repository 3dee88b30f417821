"""Read a model's raw text: as strict JSON, or as the sloppy JSON and Python literals that models also write."""

import json
import re
from typing import Any

from orkas_lab.gateway.repair.limits import MAX_DEPTH, MAX_REPAIR_STEPS, MAX_TEXT, TOO_DEEP, RefusedError, shorten, show


class NotJsonError(RefusedError):
    """The text breaks JSON's grammar, so a more lenient reading may still work."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    if len(merged) < len(pairs):
        for key, value in pairs:
            if value is not merged[key] and repr(value) != repr(merged[key]):
                raise RefusedError(f"The key {show(key)} appears twice with different values. Send it once.")
    return merged


_decode = json.JSONDecoder(object_pairs_hook=_object).decode


def parse_strictly(text: str) -> Any:
    if len(text) > MAX_TEXT:
        raise RefusedError(f"The arguments are longer than {MAX_TEXT:,} characters. Send less in one call.")
    try:
        return _decode(text)
    except RecursionError:
        raise RefusedError(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        if error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated string"):
            raise NotJsonError(_CUT_OFF) from None
        near = show(shorten(text[error.pos :], 30))
        raise NotJsonError(
            f"The arguments are not JSON: {error.msg.removesuffix(' at')} at character {error.pos}, near {near}. "
            "Send one JSON object and nothing else."
        ) from None
    except ValueError:
        raise RefusedError("A number in the arguments has too many digits. Send a shorter one.") from None


_CUT_OFF = "The arguments are cut off before the JSON ends. Send the whole object again, shorter if need be."
_LABEL = re.compile(r"(?:arguments|args|parameters|input|参数)[:：]|json\b", re.IGNORECASE)
# Only remarks known to be empty may go. Any other might quote the call, decline it or set a condition.
_REMARK_BEFORE = re.compile(
    r"(?:(?:sure|ok|okay|certainly|of course|好的)[,.!，。！] ?)?"
    r"(?:(?:here(?: is| are|['’]s) )?the (?:corrected |requested )?"
    r"(?:json|arguments|parameters|(?:tool |function )?call)"
    r"(?: object| arguments| are| is| you requested)?"
    r"|(?:i['’]ll call|i will call|let me call|calling) (?:the )?\w+(?: tool| function)?"
    r"(?: now| with(?: these| the following)?(?: arguments| parameters)?)?"
    r"|以下是(?:调用)?参数|参数如下)?[:：.。]?\s*(?=[`{])",
    re.IGNORECASE,
)
_REMARK_AFTER = re.compile(
    r"(?:let me know if you (?:need|have) (?:more|anything else|any (?:questions|changes))"
    r"|(?:i )?hope th(?:is|at) helps)[.!]?\s*",
    re.IGNORECASE,
)
_OPENING = re.compile(r"(`{3,}|~{3,})[A-Za-z]*5?|`|<(?:tool_call|arguments|json)>")
_CLOSING = re.compile(r"(?:[\s`~;}]|</(?:tool_call|function|arguments|json|s)>|<\|\w{1,30}\|>)*+")
_GAP = re.compile(r"[\s\u200b\ufeff]*+")
"""A comment is no gap: it may give a unit, or stand for something left out or made up."""
_STRINGS = {
    opening: re.compile(rf"{opening}((?:[^\\{opening}{closing}]++|\\.)*+){closing}", re.DOTALL)
    for opening, closing in ('""', "''", "“”", "‘’")
}
_NUMBER = re.compile(r"[+-]?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?(?![\w.])")
_WORD = re.compile(r"[^\W\d][\w-]*")
_LITERALS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None, "NULL": None}
_ESCAPE = re.compile(r"\\(u[\da-fA-F]{4}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "'": "'", "\\": "\\", "/": "/"}
_IN_PATTERNS = set("dDsSwW.()[]{}+*?|^$-")
_BRACKETS = {"{": "}", "｛": "｝", "[": "]", "［": "］", "(": ")"}


def parse_leniently(text: str) -> Any:
    """Never completes cut-off text, and never picks one of two values."""
    try:
        return parse_strictly(text)
    except NotJsonError as strict_error:
        try:
            return _SloppyReader(text).whole()
        except NotJsonError as error:
            if re.match(r'\s*[{\[]+\s*\\"', text):  # The inside of a JSON string, without its quotes.
                return parse_strictly(f'"{text.strip()}"')
            raise (error if error.args else strict_error) from None


class _SloppyReader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0
        self._steps = 0

    def whole(self) -> Any:
        self._peek()
        if not self._take(_LABEL):
            self._take(_REMARK_BEFORE)
        self._peek()
        self._take(_OPENING)
        self._peek()
        if self._text.startswith("{{", self._at):  # Left over from a prompt template.
            self._at += 1
        value = self._value(0)
        self._take(_GAP)
        self._take(_CLOSING)
        self._take(_REMARK_AFTER)
        if self._at < len(self._text):
            raise NotJsonError
        return value

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self._text, self._at)
        if match:
            self._at = match.end()
        return match

    def _peek(self) -> str:
        self._take(_GAP)
        if self._at == len(self._text):
            raise NotJsonError(_CUT_OFF)
        return self._text[self._at]

    def _skip(self, characters: str) -> bool:
        found = self._peek() in characters
        self._at += found
        return found

    def _value(self, depth: int) -> Any:
        self._steps += 1
        if depth > MAX_DEPTH or self._steps > MAX_REPAIR_STEPS:
            raise NotJsonError
        first = self._peek()
        if first in _BRACKETS:
            self._at += 1
            return self._container(_BRACKETS[first], depth + 1)
        if first in _STRINGS:
            return self._string(first)
        if number := self._take(_NUMBER):
            return parse_strictly(number[0].removeprefix("+"))
        if (word := self._take(_WORD)) and word[0] in _LITERALS:
            return _LITERALS[word[0]]
        raise NotJsonError

    def _container(self, closing: str, depth: int) -> Any:
        members: list[Any] = []
        is_object, separated = closing in "}｝", True
        while not self._skip(closing):
            if not separated:
                raise NotJsonError
            members.append(self._member(depth) if is_object else self._value(depth))
            end = self._at
            separated = self._skip(",，") or (is_object and self._text[end].isspace())
        if closing == ")" and len(members) == 1 and not separated:
            raise NotJsonError  # (100) is no tuple, and to an accountant it is -100.
        return _object(members) if is_object else members

    def _member(self, depth: int) -> tuple[str, Any]:
        if (first := self._peek()) in _STRINGS:
            key = self._string(first)
        elif word := self._take(_WORD):
            key = word[0]
        else:
            raise NotJsonError
        if not self._skip(":：="):
            raise NotJsonError
        return key, self._value(depth)

    def _string(self, quote: str) -> str:
        match = self._take(_STRINGS[quote])
        if not match:
            raise NotJsonError
        body = match[1]
        escapes = set(_ESCAPE.findall(body))
        is_path = re.match(r"[A-Za-z]:\\(?!\\)", body)
        if is_path or not all(escape in _ESCAPED or len(escape) > 1 for escape in escapes):
            # Backslashes stay only where none can be an escape, unlike those of C:\new\dir, \x41 or Markdown's \*.
            is_pattern = escapes <= _IN_PATTERNS and not escapes.isdisjoint("dDsSwW.")
            if is_pattern or (is_path and all(map(str.isalpha, escapes)) and escapes.isdisjoint("bfnrt")):
                return body
            raise NotJsonError
        if "/" in escapes and quote != '"':
            raise NotJsonError  # Python keeps this backslash, and JavaScript drops it.
        decoded = _ESCAPE.sub(lambda found: _ESCAPED.get(found[1]) or chr(int(found[1][1:], 16)), body)
        return decoded.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
