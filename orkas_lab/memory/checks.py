"""Checks on what users pass to a memory. Texts leave here masked."""

import hashlib
import numbers
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any
from uuid import UUID

import msgspec

from orkas_lab.errors import InputError
from orkas_lab.journal.masking import mask_text, mask_value
from orkas_lab.memory.values import Entry, Id, Where

MOST_CHARACTERS = 1_000_000
MOST_HITS = 100_000
# The built-in types come first, since checking against an abstract one takes ten times as long.
_WHOLE, _REAL = int | numbers.Integral, float | numbers.Real


def checked_settings(**given: Any) -> dict[str, Any]:
    """The settings that were given, as plain Python values."""
    settings = {name: value for name, value in given.items() if value is not msgspec.UNSET}
    if "top_k" in settings:
        settings["top_k"] = checked_count(settings["top_k"], "top_k")
    cutoff = settings.get("cutoff")
    if isinstance(cutoff, _REAL) and not isinstance(cutoff, bool) and -1 <= float(cutoff) <= 1:
        settings["cutoff"] = float(cutoff)
    elif cutoff not in ("auto", None):
        raise InputError(f'cutoff must be "auto", a cosine from -1 to 1, or None for no cutoff, not {cutoff!r}.')
    if settings.get("index", "exact") not in ("exact", "hnsw"):
        raise InputError(f'index must be "exact" or "hnsw", not {settings["index"]!r}.')
    if not isinstance(settings.get("fusion", False), bool):
        raise InputError(f"fusion must be True or False, not {settings['fusion']!r}.")
    return settings


def checked_count(count: Any, name: str) -> int:
    if isinstance(count, bool) or not isinstance(count, _WHOLE) or not 1 <= int(count) <= MOST_HITS:
        raise InputError(f"{name} must be a whole number from 1 to {MOST_HITS:,}, not {count!r}.")
    return int(count)


def checked_scope(scope: Any) -> str:
    if isinstance(scope, bool) or not isinstance(scope, str | numbers.Integral | UUID) or scope == "":
        raise InputError(f"A scope is a name, such as a user's id, not {scope!r}.")
    # Masking would not do: a mask differs between users' machines, where the scope would then seem empty.
    if mask_text(name := _encodable(str(scope))) != name:
        raise InputError("A scope's name is stored as it is, and this one holds a credential. Use the user's id.")
    return name


def checked_texts(texts: Any, noun: str, *, blank: bool = False) -> list[str]:
    if isinstance(texts, Mapping) or hasattr(texts, "columns"):
        raise InputError(f"Give each {noun} as a string, in a list or one column of a table.")
    listed = _listed(texts)
    for place, text in enumerate(listed):
        if not isinstance(text, str) or not (blank or text.strip()):
            raise InputError(f"The {noun} at position {place} is {text!r:.60}. Each must be a string with words in it.")
        if len(text) > MOST_CHARACTERS:
            raise InputError(f"The {noun} at position {place} is over {MOST_CHARACTERS:,} characters. Split it.")
    return list(mask_value(list(map(_encodable, listed))))


def checked_query(query: Any) -> str:
    if not isinstance(query, str):
        raise InputError(f"search takes one string, not {query!r:.60}. rank() takes many queries at once.")
    if len(query) > MOST_CHARACTERS:
        raise InputError(f"The query is over {MOST_CHARACTERS:,} characters. Split it.")
    return str(mask_value(_encodable(query)))


def _encodable(text: str) -> str:
    """A lone surrogate, as in half an emoji, cannot be stored or tokenised."""
    return str(text) if text.isascii() else text.encode(errors="replace").decode()


def checked_ids(ids: Any) -> list[Id]:
    checked: list[Id] = []
    for id in _listed(ids):
        if isinstance(id, str) and "\0" in id:  # SQLite's JSON would cut it there, and find another entry.
            raise InputError(f"The id {id!r:.60} holds a NUL character. Remove it.")
        if isinstance(id, str | UUID):
            checked.append(_encodable(str(id)))
        elif isinstance(id, numbers.Integral) and not isinstance(id, bool) and int(id).bit_length() < 64:
            checked.append(int(id))
        else:
            raise InputError(f"An id is a string, a UUID or a 64-bit whole number, not {id!r:.60}.")
    return list(mask_value(checked))


def checked_where(where: Any) -> Where | None:
    if where is None:
        return None
    fields = checked_fields(where, "where")
    for key, wanted in fields.items():
        if any(item is None or isinstance(item, dict | list) for item in _listed(wanted)):
            raise InputError(f"where[{key!r}] must be a text, a number, a boolean, or a list of those to match any of.")
    return fields


def checked_fields(fields: Any, name: str) -> dict[str, Any]:
    try:
        encoded = msgspec.json.encode(fields, enc_hook=_plain)
        return dict(mask_value(msgspec.json.decode(encoded, type=dict)))
    except (msgspec.MsgspecError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{name} must be a dict of JSON values: {error}") from error


def _plain(value: Any) -> Any:
    """What pandas and NumPy hand out: timestamps, scalars and arrays."""
    if isinstance(value, date):
        return value.isoformat() if value == value else None  # NaT is a date that equals none.
    if not hasattr(value, "tolist"):
        raise TypeError(f"it holds a {type(value).__name__}")
    return value.tolist()


def checked_entries(texts: Any, ids: Any, metadata: Any, keys: Any) -> list[Entry]:
    """Without ids, each is a digest of its entry, so that running a cell twice stores nothing twice."""
    texts = checked_texts(texts, "text")
    if metadata is None or isinstance(metadata, Mapping):
        fields = [checked_fields(metadata or {}, "metadata")] * len(texts)
    else:
        rows = metadata.to_dict("records") if hasattr(metadata, "columns") else _listed(metadata)
        fields = [checked_fields(each, "metadata") for each in rows]
    ids = None if ids is None else checked_ids(ids)
    keys = [None] * len(texts) if keys is None else checked_texts(keys, "key")
    for name, values in (("ids", ids), ("metadata", fields), ("keys", keys)):
        if values is not None and len(values) != len(texts):
            raise InputError(f"There are {len(texts)} texts and {len(values)} {name}. Give one for each text.")
    entries = list(map(Entry, ids or map(digest, texts, fields, keys), texts, fields, keys))
    first: dict[Id, Entry] = {}
    for entry in entries:
        if first.setdefault(entry.id, entry) != entry:
            raise InputError(f"The id {entry.id!r} is given to two different texts. Give each its own.")
    return entries


def digest(*values: Any) -> str:
    return hashlib.blake2b(msgspec.json.encode(values, order="deterministic"), digest_size=8).hexdigest()


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes | dict) else [value]
