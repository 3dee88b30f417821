"""Mistakes of structure: JSON sent as text, and a list or object too many or too few."""

import re
from collections.abc import Iterator
from typing import Any

from orkas_lab.gateway.repair.limits import Path, RefusedError, check_json
from orkas_lab.gateway.repair.parsing import parse_leniently
from orkas_lab.gateway.repair.shapes import Shape, Slot, json_type
from orkas_lab.gateway.repair.words import MAX_WORD, match_name

_CALL_WRAPPERS = {"arguments", "args", "kwargs", "parameters", "params", "input", "tool_input", "properties"}
_VALUE_WRAPPERS = {"value", "items", "item", "values"}
_CLOSED_FORMATS = {"date", "date-time", "time", "duration", "uuid", "email", "ipv4", "ipv6"}
_WORD = r"[A-Za-zÀ-ÖØ-öø-ž\d_]+"
_TOKEN = rf"{_WORD}(?:[-.]{_WORD})*"
_ONE_ITEM = re.compile(
    rf"[#@.]?{_TOKEN}|[\u4e00-\u9fff]{{1,2}}|{_TOKEN}(?:\+{_TOKEN})?@{_TOKEN}|https?://[\w./?=&%#~-]+(?::\d+[\w./-]*)?"
    rf"|(?:~|\.\.?)?(?:/\.?{_TOKEN})+/?|(?:{_TOKEN}/)+(?:{_WORD}-)*(?:{_WORD}|\*)(?:\.{_WORD})+|\*\.{_WORD}"
)
"""A word or id, an address, a URL or a path. "New York" cannot be told from "Alice Bob"."""
_NO_ITEM = {"null", "none", "nil", "undefined", "empty", "nothing", "all", "any", "true", "false"}
_NUMBER = r"-?(?:0|[1-9]\d*)(?:\.\d+)?"
_NUMBERS = re.compile(rf"{_NUMBER}(?:(?:, |; ?|、){_NUMBER})*")
_SMALL_INTEGERS = re.compile(r"\d\d?(?:, ?\d\d?)+")
"""After a bare comma, three digits may be thousands, and in a float any may be decimals."""


def reshapings(value: Any, slot: Slot, path: Path, name: str) -> Iterator[tuple[str, Any]]:
    """Each rule that may apply, with the value that it gives."""
    if not all(shape.typed for shape in slot.shapes):
        return
    types = {kind for shape in slot.shapes for kind in shape.types}
    lists = [shape for shape in slot.shapes if "array" in shape.types]
    items = [choice for shape in lists for choice in shape.item(0).shapes]
    # One value does not say how to fill a list of lists or a tuple, nor whether a flat list is a row or a column.
    flat = bool(lists) and bool(path) and isinstance(path[-1], str) and not breaks_constraint(value, slot)
    flat = flat and all(shape.item(0) is shape.item(1) for shape in lists)
    flat = flat and not any(choice.types == {"array"} for choice in items)
    # For free text, such as a file's content, the brackets may be part of what was meant.
    unwraps = not any(map(_is_free_text, slot.shapes))
    if isinstance(value, str):
        text = value.strip()
        if text.startswith(("[", "{", "(", "［", "｛", "`", '"', "'")):
            yield from _decoded(text, types)
            if flat and re.match(r"""(["'])[^"']*\1 *,""", text):
                yield from _decoded(f"[{text}]", types)
        elif flat:
            yield from _as_list(value, items)
    elif isinstance(value, list):
        if len(value) == 1 and unwraps and not lists and value[0] is not None:
            yield "unwrap_list", value[0]
    elif isinstance(value, dict):
        objects = [shape for shape in (*slot.shapes, *items) if "object" in shape.types]
        if len(value) == 1 and unwraps:
            ((key, inner),) = value.items()
            wrappers = {name, *_VALUE_WRAPPERS} if path else _CALL_WRAPPERS
            if key in wrappers and inner is not None and not any(key in shape.names for shape in objects):
                yield "unwrap_object" if path else "unwrap_call", inner
                return
        if flat and value and any(all(match_name(key, shape.names) for key in value) for shape in items):
            yield "wrap_list", [value]
        for shape in slot.shapes if not path else ():
            if (field := _sole_object_field(shape)) and not value.keys() & shape.names.keys():
                inner_names = {name for choice in shape.field(field).shapes for name in choice.names}
                if value and value.keys() <= inner_names:
                    yield "wrap_object", {field: value}
    elif flat and json_type(value) in ("integer", "number"):
        yield "wrap_list", [value]


def breaks_constraint(value: Any, slot: Slot) -> bool:
    """The invalid value has a type that is allowed. 500 over a maximum must not slip through as "500" or [500]."""
    return any(json_type(value) in shape.types and shape.options is None for shape in slot.shapes)


def _decoded(text: str, types: set[str]) -> Iterator[tuple[str, Any]]:
    try:
        parsed = parse_leniently(text)
        check_json(parsed)
    except RefusedError:
        return
    # Text that is too long or breaks a pattern is not another value for having brackets or quotes.
    if "string" not in types or (isinstance(parsed, dict | list) and json_type(parsed) in types):
        yield "json_text", parsed


def _is_free_text(shape: Shape) -> bool:
    return "string" in shape.types and shape.options is None and shape.get("format") not in _CLOSED_FORMATS


def _as_list(value: str, items: list[Shape]) -> Iterator[tuple[str, Any]]:
    """Text is one item or several. Only its own form, or items that cannot hold a separator, settle which."""
    text = value.strip()
    parts = [part.strip() for part in re.split("[,，、;]", text)]
    types = {kind for shape in items for kind in shape.types}
    if any(map(_is_free_text, items)):
        if len(text) <= 10 * MAX_WORD and _ONE_ITEM.fullmatch(text) and text.lower() not in _NO_ITEM:
            yield "wrap_list", [text]
    elif "integer" in types:
        if _NUMBERS.fullmatch(text) or ("number" not in types and _SMALL_INTEGERS.fullmatch(text)):
            yield "split_list" if len(parts) > 1 else "wrap_list", parts
    elif "null" not in types:
        yield "wrap_list", [value]
        if len(parts) > 1:
            yield "split_list", parts


def _sole_object_field(shape: Shape) -> str | None:
    """The field of a tool that takes one model, whose fields a model tends to send bare."""
    if len(shape.required) == 1:
        (name,) = shape.required
        if any(choice.names for choice in shape.field(name).shapes):
            return str(name)
    return None
