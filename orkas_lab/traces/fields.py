"""Loosely typed JSON fields as the values that the tables hold. What cannot be read is None."""

import hashlib
import json
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from orkas_lab.journal.values import Usage

Json = dict[str, Any]

SECOND = 1_000_000
LARGEST_COUNT = 10**12
_LATEST_TIME = 7_000_000_000 * SECOND
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder(enc_hook=str).encode


def decode(data: bytes | str) -> Any:
    """Parse JSON as programs really write it: Python adds NaN, and JavaScript cuts surrogate pairs in half."""
    try:
        return _decode(data)
    except ValueError:
        text = data if isinstance(data, str) else data.decode(errors="replace")
        value = json.loads(text, parse_constant=lambda _: None, strict=False)
        return _decode(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def parsed(value: Any) -> Any:
    """The object or array inside a string, however often it was encoded. Anything else comes back unchanged."""
    if type(value) is str and value.lstrip()[:1] in ("{", "[", '"'):
        try:
            return parsed(decode(value))
        except (ValueError, RecursionError):
            pass
    return value


def json_text(value: Any) -> str:
    return _encode(value).decode()


def text_of(value: Any) -> str | None:
    return value if value is None or type(value) is str else json_text(value)


def word_of(value: Any) -> str:
    """A role, a type or a status, in which letter case and padding mean nothing."""
    return str(value).strip().lower()


def object_of(value: Any) -> Json:
    return value if type(value) is dict else {}


def objects_of(value: Any) -> list[Json]:
    return [item for item in value if type(item) is dict] if type(value) is list else []


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        if type(value) is not dict:
            return None
        value = value.get(key)
    return value


def first(record: Json, *keys: str) -> Any:
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def without(record: Json, *keys: str) -> Json:
    return {key: value for key, value in record.items() if key not in keys}


def number_of(value: Any) -> float | None:
    if value is None or type(value) is bool:
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if abs(number) < 1e30 else None


def count_of(value: Any) -> int | None:
    number = value if type(value) is int else number_of(value)
    return int(number) if number is not None and 0 <= number < LARGEST_COUNT else None


def total(*counts: int | None) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def time_of(value: Any) -> int | None:
    """Microseconds from ISO 8601 (UTC unless it says), or from a count since the epoch in any usual unit."""
    number = number_of(value)
    if number is not None:
        if number >= 1e17:
            micros = (int(value) if str(value).isdigit() else int(number)) // 1000
        else:
            micros = round(number * (1 if number >= 1e14 else 1000 if number >= 1e11 else SECOND))
    elif type(value) is str:
        try:
            moment = datetime.fromisoformat(value.strip().upper())
        except ValueError:
            return None
        micros = ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND
    else:
        return None
    return plausible_time(micros)


def plausible_time(micros: int) -> int | None:
    """Zero stands for "not set" in most formats."""
    return micros if 0 < micros < _LATEST_TIME else None


def usage_of(usage: Any, cost: Any = None) -> Usage:
    """A provider's usage object. Anthropic leaves cached tokens out of `input_tokens`; OpenAI counts them in."""
    usage = object_of(usage)
    prompt = count_of(usage.get("prompt_tokens"))
    read = count_of(usage.get("cache_read_input_tokens"))
    written = count_of(usage.get("cache_creation_input_tokens"))
    if prompt is None:
        prompt = total(count_of(usage.get("input_tokens")), read, written)
    if read is None:
        details = first(usage, "prompt_tokens_details", "input_tokens_details")
        read = count_of(dig(details, "cached_tokens") if details else usage.get("cached_input_tokens"))
    if written is None:
        written = count_of(usage.get("cache_write_input_tokens"))
    details = first(usage, "completion_tokens_details", "output_tokens_details")
    reasoning = count_of(dig(details, "reasoning_tokens") if details else usage.get("reasoning_output_tokens"))
    output = count_of(first(usage, "completion_tokens", "output_tokens"))
    return Usage(prompt, output, read, written, reasoning, number_of(cost))


def content_id(label: Any, content: Any) -> str:
    """An id for a run that has none: the same wherever the file is moved and however it is formatted."""
    digest = hashlib.blake2b(msgspec.json.encode(content, order="sorted"), digest_size=6).hexdigest()
    return f"{label}-{digest}" if label else digest
