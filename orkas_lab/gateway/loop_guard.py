"""Tells when a model repeats a call that is getting it nowhere."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from orkas_lab.errors import InputError
from orkas_lab.gateway.defaults import defaults_of
from orkas_lab.journal.records import CallRecord, Configuration, Step, as_text, canonical, normalized

_WHOLE_FLOAT = re.compile(r"\.0(?=[,\]}])")


@dataclass(frozen=True)
class LoopGuard:
    """When a repeated call is refused. Give it to an agent as `loop_guard=`."""

    repeats: int = 2
    """How often a call may be made within `window` steps."""
    window: int = 5
    patience: int = 3
    """The run ends as "loop" once this many of the last `window` steps had a call refused."""
    embedder: Callable[[list[str]], Any] | None = None
    """Texts to vectors. With it, arguments that differ only in wording count as the same."""
    similarity: float = 0.9
    _vectors: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not all(isinstance(count, int) and count > 0 for count in (self.repeats, self.window, self.patience)):
            raise InputError("A loop guard's repeats, window and patience must be whole numbers above 0.")

    def earlier(self, call: CallRecord, steps: Sequence[Step]) -> list[CallRecord]:
        """Finished calls in the window before this call's step. A user's message or a mended tool starts afresh."""
        era = _era(steps[call.step - 1], call.tool)
        recent = [step for step in steps[max(0, call.step - self.window) : call.step] if _era(step, call.tool) == era]
        return [other for step in recent for other in step.calls if other.status == "done"]

    async def objection(self, call: CallRecord, steps: Sequence[Step]) -> str | None:
        """What to tell the model in place of running `call`, or None to run it."""
        call, *earlier = (_spelt_out(each, steps[each.step - 1]) for each in (call, *self.earlier(call, steps)))
        rivals = [other for other in earlier if other.asked.tool == call.asked.tool and other.step < call.step]
        mark = _fingerprint(call)
        same = [o for o in rivals if _fingerprint(o) == mark or (self.embedder and await self._reworded(o, call))]
        if len({other.step for other in same}) < self.repeats or _made_progress(call, same, earlier):
            return None
        wrote = any(other.effect == "write" and other.error is None for other in same)
        return (
            f"Not run: you are making no progress. You have already called {call.tool} like this in steps "
            f"{', '.join(map(str, dict.fromkeys(other.step for other in same)))}, "
            f"{'and it has been done' if wrote else 'and nothing has changed'}. "
            "Use the result you have, try something different, or answer."
        )

    def gives_up(self, steps: Sequence[Step]) -> bool:
        recent = [step for step in steps[-self.window :] if step.turn == steps[-1].turn]
        refused = [any(map(_was_refused, step.calls)) for step in recent]
        return refused[-1] and sum(refused) >= self.patience

    async def _reworded(self, a: CallRecord, b: CallRecord) -> bool:
        """Only prose may differ. Other ids, numbers or flags make another call, however near their vectors."""
        one, other = a.arguments, b.arguments
        if not isinstance(one, dict) or not isinstance(other, dict) or one.keys() != other.keys():
            return False
        pairs = [(one[key], other[key]) for key in one if one[key] != other[key]]
        if not all(_is_prose(x) and _is_prose(y) and _digits(x) == _digits(y) for x, y in pairs):
            return False
        return await asyncio.to_thread(lambda: all(self._cosine(x, y) >= self.similarity for x, y in pairs))

    def _cosine(self, *texts: str) -> float:
        import numpy as np

        assert self.embedder is not None
        if len(self._vectors) > 1000:
            self._vectors.clear()
        a, b = (self._vectors.get(text) for text in texts)
        if a is None or b is None:
            a, b = np.asarray(self.embedder(list(texts)), dtype=float)
            self._vectors.update(zip(texts, (a, b), strict=True))
        return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1.0))


class Sightings:
    """The steps in which one run made each call. Most calls are new, and this tells so without comparing them."""

    def __init__(self) -> None:
        self._steps: dict[int, list[int]] = {}
        self._noted = 0
        self._configuration: Configuration | None = None
        self._defaults: dict[str, dict[str, Any]] = {}
        """By tool, under that configuration."""
        self._latest: tuple[CallRecord | None, Any, int] = None, None, 0
        """The call that was last asked about, with its arguments and its mark then."""

    def are_enough_for(self, guard: LoopGuard, call: CallRecord, steps: Sequence[Step]) -> bool:
        """When it says no, the guard has no objection."""
        if guard.embedder:
            return True
        before_window = max(0, call.step - guard.window)
        latest, arguments, mark = self._latest
        for step in steps[max(self._noted, before_window) : call.step - 1]:
            for other in step.calls:
                is_latest = other is latest and other.arguments is arguments
                self._steps.setdefault(mark if is_latest else self._mark(other, step), []).append(step.number)
        self._noted = call.step - 1
        mark = self._mark(call, steps[call.step - 1])
        self._latest, seen = (call, call.arguments, mark), self._steps.get(mark, ())
        return len(seen) >= guard.repeats and seen[-guard.repeats] > before_window

    def _mark(self, call: CallRecord, step: Step) -> int:
        """The fingerprint of the call when it is spelt out."""
        if step.configuration is not self._configuration:
            self._configuration, self._defaults = step.configuration, {}
        if (defaults := self._defaults.get(tool := call.asked.tool)) is None:
            defaults = self._defaults[tool] = _defaults(step, tool)
        arguments = call.arguments
        return _normal_form(canonical(defaults | arguments if defaults and isinstance(arguments, dict) else arguments))


def _defaults(step: Step, tool: str) -> dict[str, Any]:
    return defaults_of(spec.parameters) if (spec := step.configuration.tool(tool)) else {}


def _spelt_out(call: CallRecord, step: Step) -> CallRecord:
    """With the defaults that it leaves out, since the tool cannot tell the two calls apart."""
    defaults = _defaults(step, call.tool)
    return replace(call, arguments=normalized(defaults | call.arguments)) if isinstance(call.arguments, dict) else call


def _era(step: Step, tool: str) -> tuple[int, str | None]:
    spec = step.configuration.tool(tool)
    return step.turn, spec.code if spec else None


def _made_progress(call: CallRecord, same: list[CallRecord], earlier: list[CallRecord]) -> bool:
    ran = [other for other in same if not _was_refused(other)]
    # A write that returns a new receipt each time is no poll, unless something else new was done in between.
    is_changing = len({other.whole_text if other.error else canonical(other.result) for other in ran}) > 1
    if is_changing and any(other.effect != "write" or other.error is not None for other in ran):
        return True
    spellings = {canonical(other.arguments) for other in same}
    if len(spellings) == 1 and canonical(call.arguments) not in spellings:
        return True  # The first change of case, spacing or wording may be the fix.
    # So may a new write, as when tests are run again after an edit.
    seen = set()
    for other in earlier:
        mark = (other.tool, _fingerprint(other))
        is_later = (other.step, other.index) > (same[-1].step, same[-1].index)
        is_other_write = other.effect != "read" and other.error is None and other.tool != call.tool
        if is_later and mark not in seen and (is_changing or is_other_write):
            return True
        seen.add(mark)
    return False


def _was_refused(call: CallRecord) -> bool:
    return call.error is not None and call.error["kind"] == "loop"


def _fingerprint(call: CallRecord) -> int:
    return _normal_form(canonical(call.arguments))


@lru_cache(maxsize=64)
def _normal_form(arguments: bytes) -> int:
    text = " ".join(arguments.decode().casefold().split()).replace('" ', '"').replace(' "', '"')
    return hash(_WHOLE_FLOAT.sub("", text) if ".0" in text else text)


def _is_prose(value: Any) -> bool:
    return isinstance(value, str) and (" " in value.strip() or not value.isascii())


def _digits(value: Any) -> str:
    return "".join(filter(str.isdigit, as_text(value)))
