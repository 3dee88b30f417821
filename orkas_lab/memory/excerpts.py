"""Short stand-ins for long texts."""

import re

from orkas_lab.journal.values import Call, estimate_tokens

MOST_CODES = 16
_SCANNED_CHARACTERS = 4000
_CODE = re.compile(r"\b(?:[A-Za-z_]*+\d(?:[@.:-]?\w)*+|[A-Z]{5,}\b)", re.ASCII)
_CODE_LENGTHS = range(4, 65)
_STRETCH = 200
# Each character as its kind: a digit, a capital, another that a code may hold, or a gap.
_KINDS = bytes(
    ord("0" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() or c in "_@.:-" else " ")
    for c in map(chr, range(128))
).ljust(256)


def excerpt(text: str, characters: int) -> str:
    """The start of a text, on one line."""
    for stop in (characters * 5 // 4, characters * 2):  # Only a text with much indentation needs the second.
        line = " ".join(text[:stop].split())
        if len(line) > characters:
            break
        if len(text) <= stop:
            return line
    return line[: characters - 3] + "..."


def within_tokens(text: str, tokens: int) -> str:
    while (size := estimate_tokens(text)) > tokens:
        text = text[: len(text) * tokens // size]
    return text


def call_excerpt(call: Call, characters: int) -> str:
    return f"{call.tool}({excerpt(call.arguments_text, characters)})"


def codes(text: str) -> list[str]:
    """What looks like an id, a date or an amount: the parts of a text that a later call is likely to need."""
    # The pattern is slow on prose, so it is tried only from a word with a digit or five capitals.
    kinds = text[:_SCANNED_CHARACTERS].encode("ascii", "replace").translate(_KINDS).replace(b"AAAAA", b"00000") + b" "
    found: list[str] = []
    stop = 0
    while (hint := kinds.find(b"0", stop)) >= 0:
        start, stop = kinds.rfind(b" ", 0, hint) + 1, kinds.find(b" ", hint)
        if stop - start >= _CODE_LENGTHS.start:
            stop = kinds.find(b" ", kinds.rfind(b"0", hint, hint + _STRETCH))
            found += _CODE.findall(text, start, stop)
    return found and [code for code in dict.fromkeys(found) if len(code) in _CODE_LENGTHS]


def with_codes(line: str, found: list[str]) -> str:
    missing = [code for code in found if code not in line][:MOST_CODES]
    return f"{line} [also: {' '.join(missing)}]" if missing else line
