"""Match a word to an enum's option or a field's name, only where it is another spelling of the same thing."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from orkas_lab.gateway.repair.typos import is_slip, one_edit_apart
from orkas_lab.gateway.repair.vocabulary import FAMILIES, NOT_PLURALS, PEOPLE, PLAIN_DEGREES, SHORT_FORMS

MAX_WORD = 200

_WIDTHS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {
    ord(wide): narrow for wide, narrow in zip("\u3000\u00a0\u202f\u2009−￥￡", "    -¥£", strict=True)
}
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W_])[\s_-]+(?=[^\W_])")
_CASED_UNIT = re.compile(r"\d+ ?[mM]|[mM](?:W|Wh|Pa|V|Hz|J)|[KMGT][bB](?:ps|/s)?|-[A-Za-z]")
_BITS = re.compile(r"[KMGT]b")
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
    ]
    if PEOPLE.isdisjoint(word.removesuffix("s") for word in words_of(field)[-1:]):
        searches += [
            ("enum_plural", lambda: [option for option in options if _is_plural_pair(text, option)]),
            ("enum_typo", lambda: _slips(text, options)),
        ]
    for rule, search in searches:
        if found := [option for option in search() if not _case_matters(text, option)]:
            return (found[0], rule) if _only(found) is not None else None
    return None


def _only(found: list[str]) -> str | None:
    return found[0] if len(set(found)) == 1 else None


def _respellings(text: str, options: list[str]) -> list[str]:
    folded = fold(text)
    return [option for option in options if fold(option) == folded and not _case_matters(plain(text), option)]


def _lacks_accents(text: str, option: str) -> bool:
    if option.isascii() or not text.isascii() or len(text) < 5:
        return False
    return fold(text) == fold(re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", option)))


def _case_matters(text: str, option: str) -> bool:
    """1m is a minute and 1M a month; Mb is not MB, nor mW MW, nor -r -R."""
    both = _CASED_UNIT.fullmatch(text) and _CASED_UNIT.fullmatch(option)
    return bool(both) and text.replace(" ", "") != option.replace(" ", "")


def _same_meaning(text: str, options: list[str]) -> list[str]:
    if _BITS.fullmatch(text):
        return []  # Without its case, it would pass for bytes.
    folded = fold(text)
    by_fold = [(fold(option), option) for option in options]
    found = [option for group in SHORT_FORMS if folded in group for key, option in by_fold if key in group]
    if sum(key.startswith(folded) for key, _ in by_fold) > 1:
        return []
    if text == "M" and any(key.startswith("min") for key, _ in by_fold):
        return []  # In capitals it is a month.
    for family in FAMILIES:
        # "min" is minutes only among other spans of time, so a second option must belong to the family.
        if sum(any(key in group for key, _ in by_fold) for group in family) >= min(2, len(options)):
            found += [option for group in family if folded in group for key, option in by_fold if key in group]
    return found


def _is_plural_pair(first: str, second: str) -> bool:
    """Of single words only: delete_users is another action than delete_user."""
    one, many = sorted((fold(first), fold(second)), key=len)
    if len(words_of(second)) > 1 or len(one) < 4 or not one.isalpha() or many in NOT_PLURALS:
        return False
    return many == (one + "es" if one.endswith(("s", "x", "ch", "sh")) else re.sub(r"(?<![aeou])y$", "ie", one) + "s")


def _without_filler(text: str, options: list[str], field: str) -> list[str]:
    """Reads "high priority" and "Priority.HIGH" for a priority, and "very high" where the scale ends there."""
    if intensified := _INTENSIFIER.fullmatch(text):
        base = fold(intensified[1])
        ends_there = {fold(option) for option in options} - {base} <= PLAIN_DEGREES
        return _respellings(base, options) if ends_there else []
    own = set(words_of(field)) - {"no", "not", "non", "exclude", "without", "except"}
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
