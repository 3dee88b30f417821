"""The values that a tool takes for the arguments that a call leaves out."""

from typing import Any

from orkas_lab.journal.values import ToolSpec


def defaults_of(spec: ToolSpec | None) -> dict[str, Any]:
    fields = spec.parameters.get("properties") if spec else None
    if not isinstance(fields, dict):
        return {}
    return {name: field["default"] for name, field in fields.items() if isinstance(field, dict) and "default" in field}
