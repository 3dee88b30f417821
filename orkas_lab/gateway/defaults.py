"""The values that a tool takes for the arguments that a call leaves out."""

from typing import Any


def defaults_of(schema: dict[str, Any]) -> dict[str, Any]:
    fields = schema.get("properties")
    if not isinstance(fields, dict):
        return {}
    return {name: field["default"] for name, field in fields.items() if isinstance(field, dict) and "default" in field}
