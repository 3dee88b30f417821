"""What is refused before any schema is consulted, and how places and values are written in messages."""

import json
import reprlib
from math import isfinite
from typing import Any

from orkas_lab.journal.masking import LONGEST_SECRET, mask_field, masked_start

MAX_DEPTH = 64
MAX_VALUES = 1_000_000
MAX_KEY = 10_000
MAX_TEXT = 20_000_000
MAX_REPAIR_STEPS = 100_000
"""Bounds the work spent in Python on one invalid call: values tried against a schema, or tokens of sloppy JSON."""

TOO_DEEP = f"The arguments are nested more than {MAX_DEPTH} levels deep. Send a flatter value."

Path = tuple[str | int, ...]

_PLAIN = frozenset({int, bool, type(None)})


class RefusedError(Exception):
    """The value cannot be used. The message is a sentence for the model."""


def check_json(value: Any, max_depth: int = MAX_DEPTH) -> None:
    """Refuse what is not JSON or is past a limit. The validator recurses natively, so depth is checked first."""
    level = [value]
    room = MAX_VALUES
    for _ in range(max_depth + 1):
        below: list[Any] = []
        for item in level:
            if type(item) in _PLAIN or (type(item) is str and item.isascii()):
                continue
            if isinstance(item, dict):
                below += item.values()
                for key in item:
                    if not isinstance(key, str):
                        raise RefusedError(f"The key {reprlib.repr(key)} is not text. Put it in double quotes.")
                    if len(key) > MAX_KEY:
                        raise RefusedError(f"A key is longer than {MAX_KEY:,} characters. Send a shorter one.")
                    if not key.isascii():
                        _check_text(key)
            elif isinstance(item, str):
                _check_text(item)
            elif isinstance(item, list | tuple):
                below += item
            elif not (isfinite(item) if isinstance(item, float) else isinstance(item, int)):
                raise RefusedError(f"{reprlib.repr(item)} is not a JSON value. Send a finite number, text or null.")
            if len(below) > room:
                raise RefusedError(f"The arguments hold more than {MAX_VALUES:,} values. Send less in one call.")
        if not below:
            return
        room -= len(below)
        level = below
    raise RefusedError(TOO_DEEP)


def _check_text(text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise RefusedError("The arguments hold half of a surrogate pair. Send the whole character.") from None


def shorten(text: str, limit: int) -> str:
    return masked_start(text, limit).encode(errors="replace").decode()


def show(value: Any, limit: int = 80, field: str | int = "") -> str:
    if isinstance(value, str):
        value = value[: limit + LONGEST_SECRET]
    elif type(value) is list:
        value = value[:limit]
    return shorten(json.dumps(mask_field(str(field), value), ensure_ascii=False), limit)


def place(path: Path) -> str:
    """`items[0].price`, or an empty string for the arguments as a whole."""
    steps = (f".{step}" if str(step).isidentifier() else f"[{show(step)}]" for step in path)
    return "".join(steps).removeprefix(".")


def change(path: Path, before: Any, after: Any, rule: str) -> dict[str, Any]:
    return {"path": place(path), "before": before, "after": after, "rule": rule}
