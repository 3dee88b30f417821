"""Mistakes of structure: JSON sent as text, and a list or object too many or too few."""

import re
from collections.abc import Iterator
from typing import Any

from orkas_lab.gateway.repair.limits import Path, RefusedError, check_json
from orkas_lab.gateway.repair.parsing import parse_leniently
from orkas_lab.gateway.repair.scalars import is_null_word
from orkas_lab.gateway.repair.shapes import Shape, Slot, json_type
from orkas_lab.gateway.repair.words import match_name, words_of

_CALL_WRAPPERS = {"arguments", "args", "kwargs", "parameters", "params", "input", "tool_input", "properties"}
_VALUE_WRAPPERS = {"value", "items", "item", "values"}
_LIST_SEPARATOR = re.compile(r"[,，、;；|\n]")
_SEVERAL = re.compile(r"\s(?:and|or|&|\+)\s|\s(?:(?:--?|[#@])\w|[./]+\w|\w+://)|@[^\s@]+\s+[^\s@]+@|^[.…]+$")
"""Text without a separator that is still no one item: two addresses or paths, a command line, an ellipsis."""
_WORD_LISTS = {
    *("command", "cmd", "args", "argv", "arguments", "flags", "scopes", "ids"),
    *("files", "paths", "columns", "fields", "keys", "tags", "symbols", "tickers", "packages", "extensions"),
}
"""Lists whose items are single words as a rule, so that a space parts them."""


def reshapings(value: Any, slot: Slot, path: Path, name: str) -> Iterator[tuple[str, Any]]:
    """Each rule that may apply, with the value that it gives."""
    if not all(shape.typed for shape in slot.shapes):
        return
    types = {kind for shape in slot.shapes for kind in shape.types}
    lists = [shape for shape in slot.shapes if "array" in shape.types]
    items = [choice for shape in lists for choice in shape.item(0).shapes]
    # One value does not say how to fill a list of lists.
    flat = bool(path and lists) and not any(choice.types == {"array"} for choice in items)
    flat = flat and not breaks_constraint(value, slot)
    if isinstance(value, str):
        text = value.strip()
        if text.startswith(("[", "{", "(", "［", "｛", "`", '"', "'")):
            yield from _decoded(text, types)
            if flat and re.match(r"""(["'])[^"']*\1 *,""", text):
                yield from _decoded(f"[{text}]", types)
        elif flat and text and not is_null_word(text) and text.lower() not in ("n/a", "undefined"):
            yield from _as_list(value, items, name)
    elif isinstance(value, list):
        if len(value) == 1 and not lists and value[0] is not None:
            yield "unwrap_list", value[0]
    elif isinstance(value, dict):
        objects = [shape for shape in (*slot.shapes, *items) if "object" in shape.types]
        if len(value) == 1:
            ((key, inner),) = value.items()
            wrappers = {name, *_VALUE_WRAPPERS} if path else _CALL_WRAPPERS
            if key in wrappers and inner is not None and not any(key in shape.names for shape in objects):
                yield "unwrap_object" if path else "unwrap_call", inner
                return
        if flat and any(match_name(key, shape.names) for shape in items for key in list(value)[:20]):
            yield "wrap_list", [value]
        for shape in slot.shapes if not path else ():
            if (field := _sole_object_field(shape)) and not value.keys() & shape.names.keys():
                inner_names = {name for choice in shape.field(field).shapes for name in choice.names}
                if value and value.keys() <= inner_names:
                    yield "wrap_object", {field: value}
    elif value is not None and flat:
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


def _as_list(text: str, items: list[Shape], name: str) -> Iterator[tuple[str, Any]]:
    """Text with a separator is one item or several. Only items that cannot hold a separator settle which."""
    parts = [part.strip() for part in _LIST_SEPARATOR.split(text.strip())]
    numeric = any("integer" in shape.types for shape in items)
    if numeric and re.search(r"\d \d", text):
        return  # "100 200" is two numbers or one.
    if len(parts) == 1:
        is_words = " " in parts[0] and _WORD_LISTS.intersection(words_of(name)[-1:])
        if not (is_words or _SEVERAL.search(parts[0])):
            yield "wrap_list", [text]
    elif not any("string" in shape.types and not (shape.options or shape.get("format")) for shape in items):
        if not numeric:
            yield "wrap_list", [text]
        decimal_comma = any("number" in shape.types for shape in items) and re.search(
            r"(?<![\d.])\d+,\d+(?![\d.])", text
        )
        if not (decimal_comma or re.search(r"(?<![\d.])\d{1,3},\d{3}(?!\d)", text)):
            yield "split_list", parts


def _sole_object_field(shape: Shape) -> str | None:
    """The field of a tool that takes one model, whose fields a model tends to send bare."""
    if len(shape.required) == 1:
        (name,) = shape.required
        if any(choice.names for choice in shape.field(name).shapes):
            return str(name)
    return None
