"""A request's timeout."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

_LAST_TURNS, _TURN_SECONDS = 50, 0.001


class Clock:
    """It stands still while a person is being asked, and rings early if the link is lost."""

    def __init__(self, timeout: asyncio.Timeout) -> None:
        self.started = False
        self.lost: str | None = None
        self._timeout = timeout
        self._now = asyncio.get_running_loop().time
        self._pauses = 0
        self._left = 0.0
        self._over = False

    def start(self, seconds: float) -> None:
        self.started = True
        deadline = self._now() + seconds
        self._move(min(deadline, self._timeout.when() or deadline))

    def stop(self) -> None:
        self._over = True

    def ring(self, lost: str) -> None:
        self.lost = lost
        self._move(None)
        self._ring_after(_LAST_TURNS)

    @contextmanager
    def paused(self) -> Iterator[None]:
        if not self._pauses and not self.lost:
            self._left = (self._timeout.when() or 0) - self._now()
            self._move(None)
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            if not self._pauses and not self.lost:
                self._move(self._now() + self._left)

    def _ring_after(self, turns: int) -> None:
        """An answer may still be on its way through the loop. One timer would run out while the process is held up."""
        if turns and not self._over:
            asyncio.get_running_loop().call_later(_TURN_SECONDS, self._ring_after, turns - 1)
        else:
            self._move(self._now())

    def _move(self, deadline: float | None) -> None:
        if not self._over and not self._timeout.expired():
            self._timeout.reschedule(deadline)
