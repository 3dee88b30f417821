"""What looks like an id, a date, an amount or an address: the parts of a text that a later call is likely to need.

Each is taken whole and as written, since a part of one, or an amount without its sign, is another value.
"""

import re

MOST_CODES = 16
_SCANNED_CHARACTERS = 4000
_SHORTEST, _LONGEST = 4, 64

# Chinese and Japanese set no spaces around a code, so their characters are no letters here.
_LETTER = "A-Za-z_À-ÖØ-öø-ԯ"
_WORD = f"[{_LETTER}0-9]"
_CURRENCY = "[$€£¥￥₹₩]"
_UNIT = "[年月日号时点分秒万亿千百元%€]"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:r?uary|ch|il|e|y|ust|t|(?:t?em|o)?ber)?\b"
_DAY = r"[0-3]?[0-9](?:st|nd|rd|th)?\b(?![.,:/-][0-9])"
_CODE = re.compile(
    rf"""
    (?: (?<!{_WORD}|\\) (?<!{_WORD}[.@+-]) | (?<=\\[nrt]) )  # the start of a word, also in JSON
    (?: (?: {_MONTH}\.?[ ]{_DAY} | {_DAY}[ ]{_MONTH} ) (?:,?[ ][0-9]{{4}}\b)?
      | [-−+\#]? (?:[A-Z]{{0,2}}{_CURRENCY}-?)? (?:(?<!\.)\.(?=[0-9]))?
        (?: [{_LETTER}]++[.+-] )*+ (?: [A-Z]{{5}} | [{_LETTER}]*+ (?:[0-9] | (?<={_WORD})@(?={_WORD})) )
        (?: [.@+-]?{_WORD} | (?<=[0-9]) (?: [:/][0-9] | ,[0-9]{{1,3}}\b | [ \xa0\u202f][0-9]{{3}}\b | {_UNIT}++ ) )*+
        (?: [ ](?:thousand|million|billion)\b )?
    )""".replace(r"\b", f"(?!{_WORD})"),
    re.VERBOSE,
)
_IS_AMOUNT = re.compile(f"{_CURRENCY}|{_UNIT}").search
# Each character as its kind: one that marks a code, a capital, another that a code may begin with, or a gap.
_KINDS = bytes(
    ord("0" if c.isdigit() or c == "@" else "A" if c.isupper() else "a" if c.isalpha() or c in "_.+-$#?" else " ")
    for c in map(chr, range(128))
).ljust(256)


def codes(text: str) -> list[str]:
    # The pattern is slow on prose, so it is tried only near a digit, an @ or five capitals.
    kinds = text[:_SCANNED_CHARACTERS].encode("ascii", "replace").translate(_KINDS).replace(b"AAAAA", b"00000")
    found: dict[str, None] = {}
    stop = 0
    while (hint := kinds.find(b"0", stop)) >= 0:
        start = kinds.rfind(b" ", stop, hint) + 1
        if start == hint > 0:  # The word before may be a month.
            start = kinds.rfind(b" ", stop, hint - 1) + 1
        match = _CODE.search(text, max(start, stop), 2 * _SCANNED_CHARACTERS)
        if match is None or match.start() >= _SCANNED_CHARACTERS:
            break
        code, stop = match[0], match.end()
        if len(code) <= _LONGEST and (len(code) >= _SHORTEST or _IS_AMOUNT(code)):
            found[code] = None
    return list(found)


def with_codes(line: str, found: list[str]) -> str:
    missing = [code for code in found if code not in line][:MOST_CODES]
    return f"{line} [also: {' | '.join(missing)}]" if missing else line
