"""Two runs side by side, their steps aligned on tool calls."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, Literal

from msgspec.structs import replace
from rapidfuzz.distance import Indel

from orkas_lab.errors import InputError
from orkas_lab.journal.records import Configuration, Step, canonical
from orkas_lab.kernel.branches import arguments_key
from orkas_lab.kernel.forking import system_message
from orkas_lab.kernel.reading import ReadableRun
from orkas_lab.terminal import printable

if TYPE_CHECKING:
    import pandas as pd

Change = Literal["same", "wording", "result", "arguments", "tool", "only_a", "only_b"]
_MEANINGS: dict[Change, str] = {
    "wording": "the wording differs",
    "result": "the same call had another result",
    "arguments": "the arguments differ",
    "tool": "another action was chosen",
    "only_a": "only the first run has this step",
    "only_b": "only the second run has this step",
}
_SHOWN_ROWS = 200
_SHOWN_CHARACTERS = 300
Pair = tuple[Step | None, Step | None]


@dataclass(frozen=True)
class Row:
    a: Step | None
    b: Step | None
    change: Change
    """The weightiest difference. "wording" is in the model's text or in the user's message before it."""

    def __str__(self) -> str:
        sides = (
            f"{name}: step {step.number}, {summary(step)}" for name, step in (("a", self.a), ("b", self.b)) if step
        )
        return "\n  ".join([_MEANINGS.get(self.change, "no difference"), *map(printable, sides)])


@dataclass(frozen=True)
class Diff:
    a: ReadableRun
    b: ReadableRun
    rows: list[Row]
    divergence: Row | None
    """The first row that differs."""
    setup: list[str]
    """Which of "model", "settings", "instructions" and "tools" differ at that row, or else at the end."""
    totals: dict[str, tuple[float | None, float | None]]
    """Steps, tool calls, tokens, cost and seconds of work, for a and for b. None is "not recorded"."""

    @property
    def change(self) -> dict[str, float | None]:
        """Each total of b, less a's."""
        return {name: None if a is None or b is None else b - a for name, (a, b) in self.totals.items()}

    @property
    def table(self) -> "pd.DataFrame":
        return _table(self.rows)

    def __repr__(self) -> str:
        changes = ", ".join(f"{name} {value:+,.4g}" for name, value in self.change.items() if value)
        lines = [f"First divergence: {self.divergence}" if self.divergence else "No divergence."]
        lines += [f"Set up with other {', '.join(self.setup)}."] * bool(self.setup)
        return "\n".join(lines + [f"From a to b: {changes}."] * bool(changes))

    def _repr_html_(self) -> str:
        from html import escape

        first = max(self.rows.index(self.divergence) - 5, 0) if self.divergence else 0
        table = _table(self.rows[first : first + _SHOWN_ROWS]).astype("string").fillna("")
        # Without this class, Jupyter typesets the text between two dollar signs as mathematics.
        body = f"<pre>{escape(repr(self))}</pre>{table.to_html(index=False, justify='left', border=0)}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def diff(a: ReadableRun, b: ReadableRun, ignore_wording: bool = False) -> Diff:
    """Align two runs. Wording nearly always differs between real runs, so `ignore_wording` looks past it."""
    if not isinstance(a, ReadableRun) or not isinstance(b, ReadableRun):
        raise InputError("ol.diff takes two runs. Get one by its id with journal.run(id) or traces.run(id).")
    steps_a, steps_b = a.steps, b.steps
    said_a, said_b = _wording(a, steps_a), _wording(b, steps_b)
    rows = [
        Row(x, y, _change(x, y, x is not None and y is not None and said_a[x.number - 1] != said_b[y.number - 1]))
        for x, y in _align(steps_a, steps_b, [_calls, _tools])
    ]
    divergence = next(
        (row for row in rows if row.change != "same" and not (ignore_wording and row.change == "wording")), None
    )
    setup_a = _configuration(a, divergence.a if divergence else None)
    setup_b = _configuration(b, divergence.b if divergence else None)
    totals_a, totals_b = _totals(a), _totals(b)
    totals = {name: (totals_a[name], totals_b[name]) for name in totals_a}
    return Diff(a, b, rows, divergence, _setup_changes(setup_a, setup_b), totals)


def summary(step: Step) -> str:
    """A step in one line."""
    calls = "; ".join(f"{call.tool}({canonical(call.arguments).decode()}) → {call.shown[:80]}" for call in step.calls)
    return " ".join((calls or step.decision.text)[:_SHOWN_CHARACTERS].split())


def _align(a: Sequence[Step], b: Sequence[Step], keys: list[Callable[[Step], Hashable]]) -> Iterator[Pair]:
    """The longest common subsequence by the first key, with its gaps aligned by the looser keys that follow."""
    if not (keys and a and b):
        yield from zip_longest(a, b)
        return
    numbers: dict[Hashable, int] = {}
    codes_a, codes_b = ([numbers.setdefault(keys[0](step), len(numbers)) for step in side] for side in (a, b))
    i = j = 0
    for block in Indel.opcodes(codes_a, codes_b).as_matching_blocks():
        yield from _align(a[i : block.a], b[j : block.b], keys[1:])
        i, j = block.a + block.size, block.b + block.size
        yield from zip(a[block.a : i], b[block.b : j], strict=True)


def _calls(step: Step) -> Hashable:
    return tuple((call.tool, arguments_key(call.arguments, step.configuration.tool(call.tool))) for call in step.calls)


def _tools(step: Step) -> Hashable:
    return tuple(call.tool for call in step.calls)


def _wording(run: ReadableRun, steps: list[Step]) -> list[list[str]]:
    messages = run.log.fold.messages
    starts = [0 if system_message(run.log.fold) is None else 1, *(step.message + 1 for step in steps)]
    return [
        [message.content for message in messages[start : step.message + 1] if message.role != "tool"]
        for start, step in zip(starts, steps, strict=False)
    ]


def _change(a: Step | None, b: Step | None, is_reworded: bool) -> Change:
    if a is None or b is None:
        return "only_a" if b is None else "only_b"
    if _tools(a) != _tools(b):
        return "tool"
    # An imported run may lack the schemas that tell which arguments are defaults.
    written_a, written_b = ([arguments_key(call.arguments, None) for call in step.calls] for step in (a, b))
    if written_a != written_b and _calls(a) != _calls(b):
        return "arguments"
    if [call.whole_text for call in a.calls] != [call.whole_text for call in b.calls]:
        return "result"
    return "wording" if is_reworded else "same"


def _configuration(run: ReadableRun, step: Step | None) -> Configuration:
    configuration = (step or run.log.fold).configuration
    system = system_message(run.log.fold)
    return configuration if system is None else replace(configuration, instructions=system)


def _setup_changes(a: Configuration, b: Configuration) -> list[str]:
    values = {name: (getattr(a, name), getattr(b, name)) for name in ("model", "settings", "instructions", "tools")}
    return [name for name, (x, y) in values.items() if x is not None and y is not None and x != y]


def _totals(run: ReadableRun) -> dict[str, float | None]:
    fold = run.log.fold
    is_timed = any(step.model_seconds is not None for step in fold.steps)
    return {
        "steps": len(fold.steps),
        "tool_calls": sum(len(step.calls) for step in fold.steps),
        "input_tokens": fold.usage.input_tokens,
        "output_tokens": fold.usage.output_tokens,
        "cost": fold.usage.cost,
        "seconds": fold.busy_seconds if is_timed else None,
    }


def _table(rows: list[Row]) -> "pd.DataFrame":
    import pandas as pd

    def side(step: Step | None) -> tuple[Any, Any]:
        return (None, None) if step is None else (step.number, summary(step))

    table = pd.DataFrame(
        [(row.change, *side(row.a), *side(row.b)) for row in rows], columns=["change", "step_a", "a", "step_b", "b"]
    )
    return table.astype({"step_a": "Int64", "step_b": "Int64"})
