"""Naming a run by the start of its id, such as the Debugger shows."""

from collections.abc import Callable

from orkas_lab.errors import InputError

SHOWN = 4


def whole_id(start: object, starting_with: Callable[[str], list[str]]) -> str | None:
    """The one id that is `start` or begins with it. None if there is none."""
    if not isinstance(start, str):
        raise InputError(f"A run's id is text, such as run.id or traces.runs.run_id[0], not {type(start).__name__}.")
    found = starting_with(start) if start else []
    if start in found:
        return start
    if len(found) > 1:
        raise InputError(f"Several ids start with {start!r}, such as {', '.join(found[:SHOWN])}. Give more of the id.")
    return found[0] if found else None
