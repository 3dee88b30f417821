"""Tell a typing slip from another word. A small edit distance alone proves nothing: Austria is not Australia."""

from functools import cache, lru_cache
from itertools import zip_longest
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spellchecker import SpellChecker

_VOWELS = set("aeiouy")
_ALIKE = ({"c", "s"}, {"s", "z"}, {"c", "k"})


def one_edit_apart(first: str, second: str) -> bool:
    """One letter added, dropped or changed, or two neighbours swapped."""
    if abs(len(first) - len(second)) > 1:
        return False
    at = _first_difference(first, second)
    a, b = first[at:], second[at:]
    return a[1:] in (b, b[1:]) or a == b[1:] or a == b[1::-1] + b[2:]


@lru_cache(maxsize=4096)
def is_slip(typed: str, meant: str) -> bool:
    """Whether `meant` is the one English word that a likely slip turns into `typed`, which is no word itself.

    Both are in lower case and one edit apart. Jargon is left alone: it is dense with near neighbours (mysql, mssql).
    """
    letters = typed + meant
    if not (letters.isascii() and letters.isalpha() and _is_likely_edit(typed, meant)):
        return False
    english = _english()
    near = english.known(english.edit_distance_1(typed))
    return typed not in english and {word for word in near if _is_likely_edit(typed, word)} == {meant}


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
        return doubled or (typed == shorter and at < len(shorter) and len(longer) > 5)
    if typed[at + 1 :] != meant[at + 1 :]:
        return True  # Two neighbours are swapped.
    changed = {typed[at], meant[at]}
    # Only a vowel in the middle is neither a prefix's (macro, micro) nor a suffix's (sulfite, sulfate).
    if changed <= _VOWELS:
        return 3 <= at < len(typed) - 3
    return changed in _ALIKE and len(typed) > 5 and at < len(typed) - 1


@cache
def _english() -> "SpellChecker":
    from spellchecker import SpellChecker  # Slow to load, and needed only once a near miss is found.

    return SpellChecker()
