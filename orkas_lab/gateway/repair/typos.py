"""Tell a typing slip from another word. A small edit distance alone proves nothing: Austria is not Australia."""

from collections.abc import Container
from functools import cache
from itertools import zip_longest

_VOWELS = set("aeiouy")
_ALIKE = ({"c", "s"}, {"s", "z"}, {"c", "k"})
_LONG = 8


def one_edit_apart(first: str, second: str) -> bool:
    """One letter added, dropped or changed, or two neighbours swapped."""
    if abs(len(first) - len(second)) > 1:
        return False
    at = _first_difference(first, second)
    a, b = first[at:], second[at:]
    return a[1:] in (b, b[1:]) or a == b[1:] or a == b[1::-1] + b[2:]


def is_slip(typed: str, meant: str) -> bool:
    """Whether a word in lower case, one edit away from `meant`, is a misspelling of it and no word of its own."""
    letters = typed + meant
    if not (letters.isascii() and letters.isalpha() and _is_likely_edit(typed, meant)):
        return False
    # Short jargon is dense with near neighbours (mysql, mssql), none of which the dictionary would know.
    return typed not in _english() and (meant in _english() or len(meant) >= _LONG)


def _first_difference(first: str, second: str) -> int:
    return next((i for i, (a, b) in enumerate(zip_longest(first, second)) if a != b), len(first))


def _is_likely_edit(typed: str, meant: str) -> bool:
    """The first letter is left alone because prefixes negate, and the last because suffixes change the sense."""
    shorter, longer = sorted((typed, meant), key=len)
    at = _first_difference(typed, meant)
    if len(longer) < 4 or at == 0:
        return False
    if len(shorter) < len(longer):
        doubled = longer[at] == longer[at - 1] and len(longer) > 4
        return doubled or (at < len(shorter) and len(longer) > 5)
    if typed[at + 1 :] != meant[at + 1 :]:
        return True  # Two neighbours are swapped.
    changed = {typed[at], meant[at]}
    # A vowel near the end is a suffix's: butanal is not butanol, nor a sulfite a sulfate.
    suffix = 3 if changed <= _VOWELS else 1
    return (changed <= _VOWELS or changed in _ALIKE) and len(typed) > 5 and at < len(typed) - suffix


@cache
def _english() -> Container[str]:
    from spellchecker import SpellChecker  # Slow to load, and needed only once a near miss is found.

    return frozenset(SpellChecker().word_frequency.dictionary)
