"""Threads for sync tools. They are daemons and there is always one more, so a hung tool holds up nothing."""

import os
import threading
from collections.abc import Callable

from orkas_lab.gateway.doorbell import Doorbell, give_way, new_doorbell

_MOST_IDLE = 32
Job = tuple[Callable[[], None], Callable[[], object]]
_idle: list[tuple[list[Job], Doorbell]] = []


class Handback:
    """Brings the end of a thread's work to the event loop, once.

    Waking the loop through its socket costs more than a quick tool does, so the loop may first wait for it directly.
    """

    def __init__(self, wake_loop: Callable[[], object]) -> None:
        self._wake_loop = wake_loop
        self._first = threading.Lock()
        self._done = threading.Lock()
        self._done.acquire()

    def send(self) -> None:
        if self._first.acquire(False):
            self._done.release()
        else:
            self._wake_loop()

    def arrives_within(self, seconds: float) -> bool:
        """If not, the loop is woken when it does."""
        if seconds and self._done.locked():
            give_way()  # A loop that sleeps instead may be woken on another core, with cold caches.
        return self._done.acquire(True, seconds) or not self._first.acquire(False)


def run_in_thread(work: Callable[[], None], then: Callable[[], object], caller_waits: bool = False) -> None:
    """Run `work`, which must not raise, and call `then` once its thread is free for the next job."""
    try:
        inbox, doorbell = _idle.pop()
    except IndexError:
        threading.Thread(target=_serve, args=([(work, then)],), name="orkas-tool", daemon=True).start()
    else:
        inbox.append((work, then))
        doorbell.ring(caller_waits)


def _serve(inbox: list[Job]) -> None:
    doorbell, process = new_doorbell(), os.getpid()
    while True:
        work, then = inbox.pop()
        work()
        if os.getpid() != process:
            return  # The tool forked, and its child ends with this thread.
        if is_wanted := len(_idle) < _MOST_IDLE:
            _idle.append((inbox, doorbell))
        then()
        del work, then
        if not is_wanted:
            return
        doorbell.wait()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
