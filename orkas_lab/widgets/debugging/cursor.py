"""The moment of a run that the Debugger shows, and the moments to which it can move."""

from bisect import bisect_left
from collections.abc import Sequence

from orkas_lab.errors import InputError
from orkas_lab.journal.events import Event
from orkas_lab.kernel.fold import Fold
from orkas_lab.kernel.log import RunLog
from orkas_lab.widgets.debugging.scanning import Scan


class Cursor:
    """A position counts the events that have happened. At the run's end, the cursor moves on as the run does."""

    def __init__(self, log: RunLog) -> None:
        self.log = log
        self._position: int | None = None
        self.scan: Scan | None = None
        """The search for a breakpoint that is moving the cursor."""

    @property
    def position(self) -> int:
        return len(self.log.events) if self._position is None else min(self._position, len(self.log.events))

    @property
    def at_end(self) -> bool:
        return self.position == len(self.log.events)

    @property
    def step(self) -> int:
        """How many decisions have been taken."""
        steps, position = self.log.fold.steps, self.position
        asked = bisect_left(steps, position, key=lambda step: step.requested)
        return asked if asked == 0 or position >= steps[asked - 1].end else len(self.fold().steps)

    def fold(self) -> Fold:
        """Hold the log's lock while reading it, since at the end it is the live one."""
        return self.log.fold if self.at_end else self.log.fold_at(self.position)

    def seek(self, position: int) -> None:
        with self.log.lock:
            self._position, self.scan = None if position >= len(self.log.events) else max(position, 1), None

    def to_end(self) -> None:
        with self.log.lock:
            self._position = self.scan = None

    def halt(self) -> None:
        with self.log.lock:
            self.scan = None

    def to_step(self, number: int) -> None:
        steps = len(self.log.fold.steps)
        if not hasattr(number, "__index__") or not -steps <= number <= steps:
            raise InputError(f"This run goes from step 0, its start, to step {steps}, so there is no step {number!r}.")
        number = int(number if number >= 0 else steps + 1 + number)
        if number == steps:
            self.to_end()
        else:
            self.seek(self.log.step_end(number))

    def forward(self) -> None:
        """To the end of this step, or of the next."""
        step = self.step
        is_inside = self.position < self.log.step_end(step)
        self.to_step(min(step if is_inside else step + 1, len(self.log.fold.steps)))

    def back(self) -> None:
        self.to_step(max(self.step - 1, 0))

    def next_transition(self) -> None:
        found = _first_transition(self.log.events, range(self.position, len(self.log.events)))
        self.seek(len(self.log.events) if found is None else found.position + 1)

    def previous_transition(self) -> None:
        found = _first_transition(self.log.events, range(self.position - 2, -1, -1))
        self.seek(self.log.step_end(0) if found is None else found.position + 1)

    def last_transition(self) -> Event | None:
        return _first_transition(self.log.events, range(self.position - 1, -1, -1))

    def follow(self, scan: Scan) -> bool:
        """Go to where the scan has got. False if it has been called off, as by any other move."""
        with self.log.lock:
            if self.scan is not scan:
                return False
            self.seek(len(self.log.events) if scan.is_over and scan.reason is None else scan.position)
            self.scan = None if scan.is_over else scan
            return True


def _first_transition(events: Sequence[Event], positions: range) -> Event | None:
    return next((events[at] for at in positions if events[at].event_type == "StateChanged"), None)
