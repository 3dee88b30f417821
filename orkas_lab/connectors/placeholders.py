"""`{name}` in a command's arguments or a URL's path, and the schema that such names call for."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from orkas_lab.errors import InputError

# Other braces are left alone, since they belong to awk, jq, find and the like.
_PLACEHOLDER = re.compile(r"\{(\{[^\W\d]\w*\})\}|(?<![$%@])\{([^\W\d]\w*)\}")


def names_in(templates: Iterable[str]) -> list[str]:
    found = (match[2] for template in templates for match in _PLACEHOLDER.finditer(template))
    return list(dict.fromkeys(filter(None, found)))


def fill(template: str, text_of: Callable[[str], str]) -> str:
    """Replace each `{name}` in one pass, so a value's own braces stay text. `{{name}}` gives `{name}`."""
    return _PLACEHOLDER.sub(lambda match: match[1] or text_of(match[2]), template)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def schema_for(names: list[str], given: dict[str, Any] | None, *, closed: bool) -> dict[str, Any]:
    """`given`, once it is seen to describe every name, or else a schema that requires each."""
    if given is None:
        properties = {name: {"type": ["string", "number"]} for name in names}
        return {"type": "object", "properties": properties, "required": names, "additionalProperties": not closed}
    if missing := [name for name in names if name not in given.get("properties", {})]:
        raise InputError(f'The schema does not describe {{{missing[0]}}}. Add it under "properties".')
    return given
