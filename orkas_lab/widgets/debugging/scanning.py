"""Going through a recording, a little at a time, to where a live run would have paused."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any, cast

from msgspec.structs import replace

from orkas_lab.kernel.breakpoints import Breakpoint, Breakpoints
from orkas_lab.kernel.fold import Fold
from orkas_lab.kernel.log import RunLog
from orkas_lab.kernel.machine import Status
from orkas_lab.kernel.state import ExecutionState


class Scan:
    def __init__(self, log: RunLog, position: int, points: Iterable[Breakpoint]) -> None:
        self.reason: str | None = None
        """Why it stopped, if at a breakpoint."""
        self.is_over = False
        self._fold, self._breakpoints = log.fold_at(position), Breakpoints()
        # Copies, since a breakpoint remembers what it last saw of the live run.
        self._copies = [
            (point, self._breakpoints.add(point.state, point.tool, point.error, point.when, point.label))
            for point in points
            if point.enabled
        ]
        self._reasons = self._walk(log)

    @property
    def position(self) -> int:
        return self._fold.position

    def advance(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for reason in self._reasons:
            if reason is not None:
                self.reason = reason
                break
            if time.monotonic() > deadline:
                return
        self.is_over = True
        for point, copy in self._copies:
            point.enabled &= copy.enabled

    def _walk(self, log: RunLog) -> Iterator[str | None]:
        """One answer for each change of state."""
        fold, breakpoints = self._fold, self._breakpoints
        moment = cast(Fold, _Moment(fold))
        breakpoints.after_transition(moment)  # What holds already is no news.
        for event in log.events[fold.position :] if breakpoints else ():
            fold.apply(event)
            if event.event_type == "StateChanged":
                calls = map(breakpoints.before_call, fold.open_calls)
                yield breakpoints.after_transition(moment) or next(filter(None, calls), None)


class _Moment:
    """What a breakpoint reads of a fold. Copying the conversation for each state would take quadratic time."""

    def __init__(self, fold: Fold) -> None:
        self._fold, self._messages, self._observations = fold, _Copy(), _Copy()

    @property
    def status(self) -> Status:
        return self._fold.status

    def state(self) -> ExecutionState:
        fold = self._fold
        messages, observations = self._messages.of(fold.messages), self._observations.of(fold.observations)
        return replace(
            replace(fold, messages=[], observations=[]).state(), messages=messages, observations=observations
        )


class _Copy:
    """A copy of a list that only grows. The last one is extended, unless a predicate has kept or changed it."""

    def __init__(self) -> None:
        self._source: list[Any] = []
        self._copy: list[Any] = []
        self._never_shared: list[Any] = []
        self._length = 0

    def of(self, source: list[Any]) -> list[Any]:
        is_kept = sys.getrefcount(self._copy) > sys.getrefcount(self._never_shared)
        end = self._length - 1
        if is_kept or source is not self._source or self._copy[end:] != source[end : self._length]:
            self._source, self._copy = source, []
        self._copy += source[len(self._copy) :]
        self._length = len(source)
        return self._copy
