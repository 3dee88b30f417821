"""Match a word to an enum's option or a field's name, only where it is another spelling of the same thing."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from orkas_lab.gateway.repair.typos import is_slip, one_edit_apart
from orkas_lab.gateway.repair.vocabulary import (
    COUNTABLE,
    DEGREES,
    EXTREMES,
    FAMILIES,
    KINDS,
    PEOPLE,
    SHORT_FORMS,
    UNIT_FAMILIES,
)

MAX_WORD = 200

_WIDTHS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {
    ord(wide): narrow for wide, narrow in zip("\u3000\u00a0\u202f\u2009−￥￡", "    -¥£", strict=True)
}
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W_])[\s_-]+(?=[^\W_])")
_LISTED = {word for family in (*FAMILIES, *UNIT_FAMILIES) for group in family for word in group}
_INTENSIFIER = re.compile(r"(?:(?:very|really|extremely|super)[ _-]|非常|很)(.+)", re.IGNORECASE)


def plain(text: str) -> str:
    """Trimmed, with full-width forms as ASCII. NFKC would go too far: it turns 10² into 102."""
    return text.translate(_WIDTHS).strip().strip("\u200b\ufeff")


@lru_cache(maxsize=4096)
def words_of(text: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD_BREAK.split(unicodedata.normalize("NFC", plain(text))))


@lru_cache(maxsize=4096)
def fold(text: str) -> str:
    """Without case or separators. Signs, other punctuation and breaks between digits stay: they carry meaning."""
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(words_of(text)))


def match_name(text: str, names: Iterable[str]) -> str | None:
    """The one field whose name differs only in case or separators, or by a typing slip."""
    names = list(names)
    if len(text) > MAX_WORD:
        return None
    return _only(_respellings(text, names) or _slips(text, names))


def match_option(text: str, options: list[str], field: str) -> tuple[str, str] | None:
    """The one option that the text stands for, and the rule. Two that fit equally mean no match."""
    if len(text) > MAX_WORD:
        return None
    text = plain(text)
    text = re.sub(r"^([\"'`])(.+)\1$|^([^\W\d_]{3,})[.。]$", lambda found: found[2] or found[3], text)
    searches = [
        ("enum_spelling", lambda: [option for option in options if option == text]),
        ("enum_spelling", lambda: _respellings(text, options)),
        ("enum_spelling", lambda: [option for option in options if _lacks_accents(text, option)]),
        ("enum_short_form", lambda: _same_meaning(text, options)),
        ("enum_wording", lambda: _without_filler(text, options, field)),
        ("enum_plural", lambda: [option for option in options if _is_plural_pair(text, option)]),
    ]
    if PEOPLE.isdisjoint(word.removesuffix("s") for word in words_of(field)[-1:]):
        searches.append(("enum_typo", lambda: [option for option in _slips(text, options) if _is_no_name(option)]))
    for rule, search in searches:
        if found := search():
            return (found[0], rule) if _only(found) is not None else None
    return None


def _is_no_name(option: str) -> bool:
    """A capital may begin a proper name, of which a near miss is another name."""
    return option[0].islower() or option.isupper() or fold(option) in _LISTED


def _only(found: list[str]) -> str | None:
    return found[0] if len(set(found)) == 1 else None


def _respellings(text: str, options: list[str]) -> list[str]:
    folded = fold(text)
    return [option for option in options if fold(option) == folded and _is_respelling(plain(text), option)]


def _is_respelling(text: str, option: str) -> bool:
    """Of two that fold alike. A break that the option lacks must part whole words: re-sign is not resign."""
    parts = re.split(r"[\s_-]+", text.lower())
    whole = len(parts) <= len(words_of(option)) or all(len(part) > 2 or not part.isalpha() for part in parts)
    return whole and (text.replace(" ", "") == option.replace(" ", "") or all(map(_is_caseless, (text, option))))


def _lacks_accents(text: str, option: str) -> bool:
    if option.isascii() or not text.isascii() or len(text) < 5:
        return False
    return fold(text) == fold(re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", option)))


def _is_caseless(text: str) -> bool:
    """Whether it is written as a word. In a symbol, case counts: 1m and 1M, Mb and MB, mW and MW, -r and -R."""
    letters = "".join(filter(str.isalpha, text))
    if len(letters) > 4:
        return True
    if {"m", "b"}.isdisjoint(letters.lower()):
        return not text.startswith("-")
    is_one_case = len(letters) > 1 and (letters.islower() or letters.isupper())
    return text[0].isalpha() and (is_one_case or (len(letters) > 2 and letters.istitle()))


def _same_meaning(text: str, options: list[str]) -> list[str]:
    folded = fold(text)
    by_fold = [(fold(option), option) for option in options]
    found = [option for group in SHORT_FORMS if folded in group for key, option in by_fold if key in group]
    if sum(key.startswith(folded) for key, _ in by_fold) > 1:
        return []
    for families, is_clear in ((FAMILIES, bool), (UNIT_FAMILIES, is_clear_unit)):
        for family in families if is_clear(text) else ():
            meant = [option for group in family if folded in group for key, option in by_fold if key in group]
            if meant and _is_of_family([key for key, _ in by_fold], family):
                found += filter(is_clear, meant)
    return found


def is_clear_unit(text: str) -> bool:
    """Whether it is the same unit in lower case."""
    return text.islower() or _is_caseless(text)


def _is_of_family(options: list[str], family: list[tuple[str, ...]]) -> bool:
    """Only among spans of time is "min" minutes. Single letters prove little: s, m and l are sizes."""
    members = [option for option in options if any(option in group for group in family)]
    return len(members) == len(options) > 1 or sum(len(member) > 1 for member in members) > 1


def _is_plural_pair(first: str, second: str) -> bool:
    one, many = sorted((fold(first), fold(second)), key=len)
    return one in COUNTABLE and many == f"{one}s"


def _without_filler(text: str, options: list[str], field: str) -> list[str]:
    """Reads "high priority" and "Priority.HIGH" for a priority, and "very high" where the scale ends there."""
    if intensified := _INTENSIFIER.fullmatch(text):
        base = fold(intensified[1])
        return _respellings(base, options) if base in EXTREMES and DEGREES.issuperset(map(fold, options)) else []
    own = KINDS.intersection(words_of(field))
    owner, dot, member = text.partition(".")
    if dot and field and fold(owner).endswith(fold(field)):
        return _respellings(member, options)
    words = words_of(text)
    if len(words) > 1 and words[-1] in own and not any(words[-1] in fold(option) for option in options):
        rest = " ".join(words[:-1])
        return _respellings(rest, options) or _same_meaning(rest, options)
    return []


def _slips(text: str, options: list[str]) -> list[str]:
    """The option that the text is a slip of, unless another is also one edit away."""
    typed = words_of(text)
    near = []
    for option in options:
        meant = words_of(option)
        if len(meant) == len(typed):
            differing = [pair for pair in zip(typed, meant, strict=True) if pair[0] != pair[1]]
            if len(differing) == 1 and one_edit_apart(*differing[0]):
                near.append((option, differing[0]))
    return [near[0][0]] if len(near) == 1 and is_slip(*near[0][1]) else []
