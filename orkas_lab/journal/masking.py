"""The one masker. It runs before every store and display, and replaces each credential with a keyed digest."""

import hashlib
import os
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import msgspec
from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from orkas_lab.errors import InputError
from orkas_lab.files import replacing, state_folder
from orkas_lab.journal.conversion import to_json
from orkas_lab.terminal import shorten

MASK_PREFIX = "[masked:"
MASK = re.compile(r"\[masked:[0-9a-f]{12}\]")
SHORTEST_SECRET = 8
LONGEST_SECRET = 4000
"""How far past a cut to look for the end of a credential."""
_FEW_SECRETS = 16

_SURROGATE = re.compile("[\ud800-\udfff]")
_SECRET_VARIABLE = re.compile(r"(?:^|_)(?:(?:API)?KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASS|CREDENTIALS?|PAT)$", re.I)
# Page tokens and idempotency keys are ordinary arguments, so a bare "token" or "key" is not enough in a text.
_NAMES = r"(?:password|passwd|secret|secret[_-]?(?:access[_-]?)?key|api[_-]?key|(?:access|refresh|auth)[_-]?token)"
_SECRET_FIELD = re.compile(rf"(?:{_NAMES}|authorization)$", re.I)
_NAME_HINTS: tuple[str, ...] = ("passw", "secret", "api_key", "api-key", "apikey", "authorization")
_NAME_HINTS += tuple(f"{kind}{gap}token" for kind in ("access", "refresh", "auth") for gap in ("_", "-", ""))
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"

# Every match of a pattern begins with one of its lower-case hints, so it is tried only there. Group 1 is the secret.
_PATTERNS: list[tuple[tuple[str, ...], str]] = [
    (("-----begin ",), r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[^-]|-(?!----))*+(?:-----END [A-Z ]{0,31}-----)?)"),
    (
        ("sk-", "sk_live_", "sk_test_", "rk_live_", "rk_test_"),
        _WORD_START + r"(sk-(?=[\w-]{0,200}[0-9A-Z])[\w-]{20,}|[sr]k_(?:live|test)_\w{16,})",
    ),
    (("ghp_", "gho_", "ghs_", "ghu_", "github_pat_"), _WORD_START + r"(gh[posu]_\w{30,}|github_pat_\w{30,})"),
    (("glpat-", "xox", "hf_"), _WORD_START + r"(glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}|hf_[A-Za-z0-9]{30,})"),
    (("akia", "asia", "aiza"), _WORD_START + r"(A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35})"),
    (("eyj",), r"(?<![\w-])(eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,})"),
    (("bearer ",), r"(?i:bearer) ((?=[A-Za-z._~+/-]{0,200}[0-9])[\w.~+/-]{12,}=*)"),
    (("authorization",), r"(?i:authorization\\?[\"']?: ?\\?[\"']?(?:basic|token|bearer)) ([\w.~+/-]{8,}=*)"),
    (("://",), r"://[^\s:/@\"]{0,100}:([^\s/@\"]{3,200})@"),
    (_NAME_HINTS, rf"(?i:{_NAMES})\\?[\"']? ?[:=] ?\\?[\"']([^\s\"'\\]{{{SHORTEST_SECRET},}}+)\\?[\"']"),
    # Unquoted, it needs a digit: `password=user_password` in source code is no secret.
    (_NAME_HINTS, rf"(?i:{_NAMES})(?:=|: )((?=[^\s&]{{0,200}}[0-9])[\w.~+/!@#$%^*=-]{{{SHORTEST_SECRET},}}+)(?![(\[])"),
]
_OWNERS = [(hint, number) for number, (hints, _) in enumerate(_PATTERNS) for hint in hints]
_HINTS = BytesAhoCorasick([hint.encode() for hint, _ in _OWNERS], implementation=Implementation.DFA)
# Only a leftmost search uses SIMD, and it cannot report overlapping hints.
_ANY_HINT = BytesAhoCorasick(list({hint.encode() for hint, _ in _OWNERS}), matchkind=MatchKind.LeftmostFirst)

_known: tuple[str, ...] = ()
_known_as_json: tuple[bytes, ...] = ()


def add_secret(value: str) -> None:
    """Mask this exact text from now on, in this process. Values under eight characters are too common to mask."""
    global _known, _known_as_json
    if not isinstance(value, str):
        raise InputError(f"A secret is text, not {type(value).__name__}. Is its environment variable set?")
    value = value.strip()  # A key that was read from a file ends with a line break.
    if len(value) >= SHORTEST_SECRET and value not in _known and not _SURROGATE.search(value):
        _known = tuple(sorted((*_known, value), key=len, reverse=True))
        _known_as_json = tuple(msgspec.json.encode(known)[1:-1] for known in _known)


def known_secrets() -> tuple[str, ...]:
    """What `add_secret` has been given, for handing to a worker process."""
    return _known


def learn_environment() -> None:
    """Mask the values of environment variables whose names end like KEY, TOKEN, SECRET or PASSWORD."""
    for name in os.environ:
        if _is_secret_variable(name):
            add_secret(os.environ[name])


@cache
def _is_secret_variable(name: str) -> bool:
    return _SECRET_VARIABLE.search(name) is not None


def may_hold_secret(data: bytes) -> bool:
    """A quick test on UTF-8 text or encoded JSON. When it says no, there is nothing to mask."""
    return bool(_ANY_HINT.find_matches_as_indexes(data.lower())) or any(map(data.__contains__, _known_as_json))


class _Finder:
    """Looks for the secrets that a masker has met. One table of users can bring thousands."""

    def __init__(self, met: tuple[str, ...]) -> None:
        self.count = len(met)
        self._secrets = sorted((secret for secret in met if len(secret) >= SHORTEST_SECRET), key=len, reverse=True)
        self._search = None
        if len(self._secrets) > _FEW_SECRETS:
            starts = [secret[:100].encode(errors="replace") for secret in self._secrets]
            self._search = BytesAhoCorasick(starts, implementation=Implementation.NoncontiguousNFA)

    def candidates(self, text: str) -> list[str]:
        """Those that `text` may hold, longest first."""
        if self._search is None:
            return self._secrets
        found = self._search.find_matches_as_indexes(text.encode(errors="replace"), overlapping=True)
        return [self._secrets[number] for number in sorted({number for number, _, _ in found})]


_NO_SECRETS = _Finder(())


class Masker:
    """Masks values, and remembers what each mask stands for so that a live run can still use the real one."""

    def __init__(self) -> None:
        self._real: dict[str, str] = {}
        self._finder = _NO_SECRETS

    def copy(self) -> "Masker":
        copied = Masker()
        copied._real, copied._finder = dict(self._real), self._finder
        return copied

    def text(self, text: str) -> str:
        self._update_finder()
        return self._text(text)

    def _update_finder(self) -> None:
        if self._finder.count != len(self._real):
            self._finder = _Finder(tuple(self._real.values()))

    def _text(self, text: str) -> str:
        if len(text) < SHORTEST_SECRET:
            return text
        for secret in (*_known, *self._finder.candidates(text)):
            if secret in text:
                text = text.replace(secret, self._mask(secret))
        if not _has_match(text):
            return text
        lowered = text.lower()
        for hints, pattern in _compiled_patterns():
            if any(map(lowered.__contains__, hints)):
                text = pattern.sub(self._mask_match, text)
        return text

    def value(self, value: Any) -> Any:
        """Mask every text in a JSON value, and whatever a field such as "password" holds."""
        if not self._real and not may_hold_secret(msgspec.json.encode(value)):
            return value
        self._update_finder()
        masked = _map_texts(value, self._field)
        if self._finder.count == len(self._real):
            return masked
        self._update_finder()  # A secret just found may also stand, unlabelled, elsewhere in the value.
        return _map_texts(masked, self._field)

    def reveal(self, value: Any) -> Any:
        """Put back the real value of each mask that this masker made."""
        if not self._real:
            return value
        return _map_texts(value, lambda _, text: MASK.sub(lambda mask: self._real.get(mask[0], mask[0]), text))

    @property
    def has_secrets(self) -> bool:
        return bool(self._real)

    def _field(self, name: str, text: str) -> str:
        if text and _SECRET_FIELD.search(name[-30:]) and MASK_PREFIX not in text:
            return self._mask(text)
        return self._text(text)

    def _mask_match(self, match: re.Match[str]) -> str:
        if "masked:" in match[0]:
            return match[0]
        return (
            match.string[match.start() : match.start(1)]
            + self._mask(match[1])
            + match.string[match.end(1) : match.end()]
        )

    def _mask(self, secret: str) -> str:
        digest = hashlib.blake2b(secret.encode(errors="replace"), key=_key(), digest_size=6).hexdigest()
        mask = f"{MASK_PREFIX}{digest}]"
        self._real[mask] = secret
        return mask


def mask_text(text: str) -> str:
    """Mask a text for good."""
    return Masker().text(text)


def masked_start(text: str, limit: int) -> str:
    """At most `limit` characters. It masks before it cuts, since half a credential would not be recognised."""
    return shorten(mask_text(text[: limit + LONGEST_SECRET]), limit)


def mask_value(value: Any) -> Any:
    """Mask a JSON value for good."""
    return Masker().value(value)


def mask_field(name: str, value: Any) -> Any:
    """Mask any value for good, as JSON. The name of its field may tell that it is a credential."""
    [masked] = mask_value(to_json({name: value})[0]).values()
    return masked


def holds_mask(value: Any) -> bool:
    return MASK_PREFIX.encode() in (data := msgspec.json.encode(value)) and MASK.search(data.decode()) is not None


def _has_match(text: str) -> bool:
    """A pattern takes 30 µs to scan each kilobyte, and most texts that hold a hint hold no secret."""
    lowered = text.encode("ascii", errors="replace").lower()  # One byte for each character, so that places agree.
    found = _HINTS.find_matches_as_indexes(lowered, overlapping=True)
    return any(_compiled_patterns()[_OWNERS[hint][1]][1].match(text, start) for hint, start, _ in found)


def _map_texts(value: Any, change: Callable[[str, str], str], name: str = "") -> Any:
    if isinstance(value, str):
        return change(name, value)
    if isinstance(value, dict):
        return {_map_texts(key, change): _map_texts(item, change, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_texts(item, change) for item in value]
    return value


@cache
def _compiled_patterns() -> list[tuple[tuple[str, ...], re.Pattern[str]]]:
    return [(hints, re.compile(pattern, re.ASCII)) for hints, pattern in _PATTERNS]


@cache
def _key() -> bytes:
    """The user's own key. It stays out of journals, so a shared file gives no way to test guesses at a password."""
    path = state_folder() / "mask.key"
    key = secrets.token_bytes(32)
    # Without a writable home, masks still hide; they only differ from one process to the next.
    with suppress(OSError):
        if not path.exists():
            with replacing(path) as scratch:
                scratch.write_bytes(key)
        key = path.read_bytes()
    return key


learn_environment()
