"""Turning any Python value into JSON, once, and saying what was lost."""

import dataclasses
import math
from collections import deque
from collections.abc import Mapping, MappingView
from enum import Enum
from os import PathLike
from typing import Any

import msgspec

MAX_DEPTH = 100


def to_json(value: Any) -> tuple[Any, bytes, str | None]:
    """A plain copy of `value`, its encoding, and what was lost, if anything. Never raises."""
    try:
        data = msgspec.json.encode(value)
        if type(value) is str:
            return value, data, None
        plain = msgspec.json.decode(data)
        if plain == value and not _too_deep(plain, data):
            return plain, data, None
    except Exception:  # A user's __eq__ can raise anything, and the slow path copes with all of it.
        pass
    losses: dict[str, None] = {}
    data = msgspec.json.encode(_convert(value, losses, ()))
    return msgspec.json.decode(data), data, "; ".join(list(losses)[:5]) or None


def _too_deep(value: Any, data: bytes) -> bool:
    if len(data) < 2 * MAX_DEPTH or data.count(b"[") + data.count(b"{") <= MAX_DEPTH:
        return False
    level = [value]
    for _ in range(MAX_DEPTH):
        items = (item for holder in level for item in (holder.values() if type(holder) is dict else holder))
        level = [item for item in items if type(item) in (dict, list)]
    return bool(level)


def _convert(value: Any, losses: dict[str, None], holders: tuple[int, ...]) -> Any:
    if isinstance(value, Enum):
        value = value.value
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        text = value.encode(errors="backslashreplace").decode()
        if len(text) != len(value):
            losses["invalid Unicode was escaped"] = None
        return text
    if isinstance(value, int) and value.bit_length() < 4096:
        return int(value)
    if isinstance(value, float):
        if math.isfinite(value):
            return float(value)
        losses[f"{float(value)} became null"] = None
        return None
    if id(value) in holders or len(holders) >= MAX_DEPTH:
        losses[f"a cycle, or nesting past {MAX_DEPTH} levels, was cut"] = None
        return "…"
    try:
        value, holders = _unwrap(value, losses), (*holders, id(value))
        if isinstance(value, Mapping):
            plain = {_key(key, losses, holders): _convert(item, losses, holders) for key, item in value.items()}
            if len(plain) == len(value):
                return plain
            losses["a mapping whose keys collide as text became a list of pairs"] = None
            value = list(value.items())
        if isinstance(value, list | tuple | set | frozenset | deque | range | MappingView):
            return [_convert(item, losses, holders) for item in value]  # type: ignore[union-attr]
        return _convert(value, losses, holders)
    except Exception:
        losses[f"{type(value).__name__} could not be read"] = None
        return f"<{type(value).__name__}>"


def _key(key: Any, losses: dict[str, None], holders: tuple[int, ...]) -> str:
    plain = _convert(key, losses, holders)
    return plain if isinstance(plain, str) else msgspec.json.encode(plain).decode()


def _unwrap(value: Any, losses: dict[str, None]) -> Any:
    """One step from an object towards containers and scalars."""
    name = type(value).__name__
    if isinstance(value, Mapping | list | tuple | set | frozenset | deque | range | MappingView):
        return value
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if hasattr(value, "to_dict") and hasattr(value, "columns"):
        losses["a DataFrame became a list of rows"] = None
        return (value if type(value.index).__name__ == "RangeIndex" else value.reset_index()).to_dict("records")
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "keys") and hasattr(value, "__getitem__"):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, PathLike):
        return str(value)
    if isinstance(value, bytes | bytearray):
        losses["bytes became text, with escapes for what is not UTF-8"] = None
        return value.decode(errors="backslashreplace")
    if name in ("Decimal", "UUID", "timedelta"):
        return str(value)
    losses[f"{name} became its text"] = None
    return str(value)
