"""Sentences that tell a model where its arguments are wrong and what would be valid."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from orkas_lab.gateway.repair.formats import EXAMPLES
from orkas_lab.gateway.repair.limits import Path, place, shorten, show
from orkas_lab.gateway.repair.patterns import TOO_COSTLY, mismatch
from orkas_lab.gateway.repair.shapes import Shape, Slot, closest_shape, json_type

MAX_ERRORS = 10
MAX_ERROR_LENGTH = 600

_NOUNS = {
    "object": "an object",
    "array": "an array",
    "string": "a string",
    "number": "a number",
    "integer": "an integer",
    "boolean": "true or false",
    "null": "null",
}
_BOUNDS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "a multiple of {}",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
    "pattern": "matching {}",
    "minItems": "at least {} items",
    "maxItems": "at most {} items",
    "minProperties": "at least {} fields",
    "maxProperties": "at most {} fields",
}
_FLAGS = {"uniqueItems": "no item twice"}
_QUOTED = ("not", "contains", "propertyNames", "dependentRequired", "dependencies", "if", "then", "else")


def explain(value: Any, slot: Slot) -> list[str]:
    errors = [shorten(error, MAX_ERROR_LENGTH) for error in islice(_errors(value, slot, ()), MAX_ERRORS + 1)]
    if len(errors) > MAX_ERRORS:
        errors[MAX_ERRORS - 1 :] = ["There are more errors. Check the rest of the arguments against the schema."]
    return errors


def _errors(value: Any, slot: Slot, path: Path) -> Iterator[str]:
    shape = closest_shape(value, slot) if isinstance(value, dict | list) else None
    explained = False
    for error in _errors_inside(value, shape, path) if shape else ():
        explained = True
        yield error
    if not explained:
        got = show(value, field=path[-1] if path else "")
        yield f"{_label(path)}: got {got}, expected {_expected(slot)}.{_hint(value, slot)}"


def _errors_inside(value: Any, shape: Shape, path: Path) -> Iterator[str]:
    if isinstance(value, dict):
        for name in shape.required:
            if name not in value:
                yield f"{_label((*path, name))}: required but missing, expected {_expected(shape.field(name))}."
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(key, str) and shape.forbids(key):
            allowed = f"The fields are {_listed(shape.names)}" if shape.names else "Leave it out"
            yield f"{_label((*path, key))}: no such field. {allowed}."
        elif not shape.slot(key).accepts(item):
            yield from _errors(item, shape.slot(key), (*path, key))


def _label(path: Path) -> str:
    return shorten(place(path), 150) or "arguments"


def _listed(values: Iterable[Any], room: int = 300) -> str:
    shown = [show(value) for value in values]
    kept = 0
    while kept < len(shown) and (room := room - len(shown[kept]) - 2) > 0:
        kept += 1
    return ", ".join(shown[:kept]) + (f" and {len(shown) - kept} more" if kept < len(shown) else "")


def _expected(slot: Slot, nested: bool = False) -> str:
    return " or ".join(dict.fromkeys(_describe(shape, nested) for shape in slot.shapes[:20])) or "nothing here"


def _describe(shape: Shape, nested: bool) -> str:
    if shape.options is not None:
        return f"one of {_listed(shape.options)}" if len(shape.options) > 1 else _listed(shape.options)
    types = shape.types - {"integer"} if "number" in shape.types else shape.types
    nouns = [noun for name, noun in _NOUNS.items() if name in types]
    noun = "any value" if shape.types == set(_NOUNS) else " or ".join(nouns)
    details = [text.format(shape.get(keyword)) for keyword, text in _BOUNDS.items() if keyword in shape.keywords]
    details += [text for keyword, text in _FLAGS.items() if shape.get(keyword)]
    details += [f"{keyword} {show(shape.get(keyword), 120)}" for keyword in _QUOTED if keyword in shape.keywords]
    if name := shape.get("format"):
        details.append(f'{name} such as "{EXAMPLES[name]}"' if name in EXAMPLES else f"format {name}")
    if fields := shape.required or shape.names:
        details.append("with " + ", ".join(_field(shape, name) for name in islice(fields, 12)))
    if types == {"array"} and not nested and isinstance(shape.get("items"), dict) and not shape.get("prefixItems"):
        details.append(f"each item {_expected(shape.item(0), nested=True)}")
    return f"{noun} ({'; '.join(details)})" if details else noun


def _field(shape: Shape, name: str) -> str:
    """A field's name, and its value when that is what tells one alternative from another."""
    choices = shape.field(name).shapes
    options = choices[0].options if len(choices) == 1 else None
    return f"{show(name)}: {show(options[0])}" if options and len(options) == 1 else show(name)


def _hint(value: Any, slot: Slot) -> str:
    """What the expectation alone does not make plain."""
    shapes = [shape for shape in slot.shapes if json_type(value) in shape.types]
    if isinstance(value, str):
        if not shapes and any("integer" in shape.types for shape in slot.shapes):
            return " Write the number bare, with no quotes, separators or unit."
        if any(mismatch(shape.get("pattern", ""), value) == TOO_COSTLY for shape in shapes):
            return f" {TOO_COSTLY}"
    if sum(shape.branches_accept(value) for shape in shapes if shape.get("oneOf")) > 1:
        return " It must fit exactly one of these, and fits several."
    return ""
