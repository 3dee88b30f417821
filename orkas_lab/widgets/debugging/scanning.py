"""Going through a recording, a little at a time, to where a live run would have paused."""

import time
from collections.abc import Iterable, Iterator

from orkas_lab.kernel.breakpoints import Breakpoint, Breakpoints
from orkas_lab.kernel.log import RunLog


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
        breakpoints.after_transition(fold)  # What holds already is no news.
        for event in log.events[fold.position :] if breakpoints else ():
            fold.apply(event)
            if event.event_type == "StateChanged":
                calls = map(breakpoints.before_call, fold.open_calls)
                yield breakpoints.after_transition(fold) or next(filter(None, calls), None)
