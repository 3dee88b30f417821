"""Finding and wording the first difference between a recorded step and its replay."""

from dataclasses import dataclass
from difflib import unified_diff
from itertools import islice, zip_longest
from typing import Any, Literal

import msgspec

from orkas_lab.journal.masking import MASK
from orkas_lab.journal.records import CallRecord, Configuration, canonical
from orkas_lab.journal.values import Message
from orkas_lab.terminal import printable_lines

_MOST_LINES = 40
_LONGEST_LINE = 300


@dataclass(frozen=True)
class Divergence:
    step: int
    kind: Literal["prompt", "tools", "arguments", "limit"]
    message: str
    recorded: Any = None
    replayed: Any = None

    @property
    def diff(self) -> str:
        lines = unified_diff(_lines(self.recorded), _lines(self.replayed), "recorded", "replayed", n=2, lineterm="")
        return "\n".join(islice(lines, _MOST_LINES))

    def __str__(self) -> str:
        return printable_lines(f"Step {self.step}: {self.message}\n{self.diff}".strip())


def in_instructions(step: int, recorded: str | None, replayed: str | None) -> Divergence | None:
    if recorded is None or _same(recorded, replayed):
        return None
    return Divergence(step, "prompt", "the instructions have changed.", recorded, replayed)


def in_configuration(step: int, recorded: Configuration, replayed: Configuration) -> Divergence | None:
    """What was not recorded cannot differ. Neither a tool's code nor the model is part of a prompt."""
    if divergence := in_instructions(step, recorded.instructions, replayed.instructions):
        return divergence
    if recorded.tools is None:
        return None
    before, after = (
        {tool.name: {"description": tool.description, "parameters": tool.parameters} for tool in side.tools or ()}
        for side in (recorded, replayed)
    )
    for name in before | after:
        if not _same(before.get(name), after.get(name)):
            change = "is new" if name not in before else "is gone" if name not in after else "is described differently"
            return Divergence(step, "tools", f"the tool {name} {change}.", before.get(name), after.get(name))
    return None


def in_messages(step: int, recorded: list[Message], replayed: list[Message], first: int) -> Divergence | None:
    """`first` is the index in the prompt of both lists' first message."""
    for index, (before, after) in enumerate(zip_longest(recorded, replayed), first):
        if before != after and not _same(before, after):
            known = before or after
            origin = f"the result of {known.tool}" if known.tool else f"from the {known.role}"
            change = "is new" if before is None else "is gone" if after is None else "has changed"
            message = f"message {index} of the prompt ({origin}) {change}."
            return Divergence(step, "prompt", message, before and before.content, after and after.content)
    return None


def in_call(recorded: CallRecord, replayed: CallRecord, was_repaired: bool) -> Divergence | None:
    """`was_repaired` is false for a recording whose arguments never passed through the gateway."""
    step, tool = recorded.step, recorded.tool
    if replayed.source == "gateway" and recorded.source != "gateway":
        kind: Any = "tools" if replayed.error and replayed.error["kind"] == "unknown_tool" else "arguments"
        return Divergence(step, kind, f"the call to {tool} would now be refused. {replayed.shown}")
    if recorded.source == "gateway" and replayed.source != "gateway":
        return Divergence(step, "arguments", f"the call to {tool} would now run. It was refused: {recorded.shown}")
    if was_repaired and not _same(recorded.arguments, replayed.arguments):
        return Divergence(
            step, "arguments", f"{tool} would get other arguments.", recorded.arguments, replayed.arguments
        )
    return None


def _same(a: Any, b: Any) -> bool:
    """Masks are keyed per user, so any two count as equal."""
    return MASK.sub("", canonical(a).decode()) == MASK.sub("", canonical(b).decode())


def _lines(value: Any) -> list[str]:
    text = "" if value is None else value if isinstance(value, str) else msgspec.json.format(canonical(value)).decode()
    # A long line is wrapped, so that the diff shows the part of it that differs.
    return [
        line[at : at + _LONGEST_LINE] for line in text.splitlines() for at in range(0, len(line) or 1, _LONGEST_LINE)
    ]
