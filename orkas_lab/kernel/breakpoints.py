"""Where a run pauses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from orkas_lab.errors import InputError
from orkas_lab.journal.records import CallRecord
from orkas_lab.kernel.fold import Fold
from orkas_lab.kernel.lazy_state import lazy_state
from orkas_lab.kernel.machine import Status
from orkas_lab.kernel.state import ExecutionState

Predicate = Callable[[ExecutionState], object]


@dataclass
class Breakpoint:
    """One of: on entering a state, before a tool runs, after a failure, or when a predicate becomes true."""

    state: Status | None = None
    tool: str | None = None
    error: bool = False
    when: Predicate | None = None
    label: str = field(default="", compare=False)
    enabled: bool = field(default=True, compare=False)
    _held: bool = field(default=False, compare=False, repr=False)

    def __str__(self) -> str:
        if self.when is not None:
            return self.label or f"when {getattr(self.when, '__name__', 'a condition')} holds"
        return f"on {self.state}" if self.state else f"before {self.tool}" if self.tool else "on an error"


class Breakpoints:
    def __init__(self) -> None:
        self._all: list[Breakpoint] = []
        self._passed: set[tuple[int, int]] = set()

    def add(
        self,
        state: str | None = None,
        tool: Any = None,
        error: bool = False,
        when: Predicate | None = None,
        label: str = "",
    ) -> Breakpoint:
        if sum(map(bool, (state, tool, error, when))) != 1:
            raise InputError("Give a breakpoint one of state=, tool=, error=True or when=.")
        if state and state.upper() not in Status.__members__:
            raise InputError(f"{state!r} is no state. The states are {', '.join(Status)}.")
        if when is not None and not callable(when):
            raise InputError("when= takes a function of the state, such as `lambda state: state.step > 3`.")
        name = getattr(tool, "name", None) or getattr(tool, "__name__", tool)
        point = Breakpoint(Status(state.upper()) if state else None, name, error, when, label)
        if point not in self._all:
            self._all = [*self._all, point]
        return self._all[self._all.index(point)]

    def remove(self, point: Breakpoint) -> None:
        self._all = [other for other in self._all if other != point]

    def clear(self) -> None:
        self._all = []

    def __iter__(self) -> Iterator[Breakpoint]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)

    def before_call(self, call: CallRecord) -> str | None:
        """Why to pause before this call. It is asked once per call, so that going on gets past it."""
        for point in self._all:
            if point.enabled and point.tool == call.tool and (call.step, call.index) not in self._passed:
                self._passed.add((call.step, call.index))
                return f"Breakpoint {point}"
        return None

    def after_transition(self, fold: Fold) -> str | None:
        reason = None
        for point in self._all:
            if not point.enabled:
                continue
            hit = point.state is fold.status or (point.error and fold.status is Status.RETRYING)
            if point.when is not None:
                held = point._held
                try:
                    point._held = bool(point.when(lazy_state(fold)))
                except Exception as error:
                    point.enabled = False
                    return f"Breakpoint {point} raised {error!r} and is now off"
                hit = point._held and not held
            if hit:
                reason = reason or f"Breakpoint {point}"
        return reason
