"""How an idle thread is woken. Rousing another core for it takes several times as long as a quick tool does."""

import ctypes
import os
import sys
import threading
from contextlib import suppress
from weakref import WeakSet, finalize

_MOST_DESCRIPTORS = 32


class Doorbell:
    def __init__(self) -> None:
        self._rung = threading.Lock()
        self._rung.acquire()

    def ring(self, caller_waits: bool) -> None:
        self._rung.release()

    def wait(self) -> None:
        self._rung.acquire()


if sys.platform == "linux":
    _current_core = ctypes.PyDLL(None).sched_getcpu

    class _SameCoreDoorbell(Doorbell):
        """A caller that is about to wait has no use for its core, so the thread wakes there."""

        def __init__(self) -> None:
            self._thread, self._cores = threading.get_native_id(), os.sched_getaffinity(0)
            self._is_confined = False
            # Unlike a lock, this is rung without the GIL, which the woken thread needs at once.
            self._descriptor = os.eventfd(0)
            finalize(self, os.close, self._descriptor).atexit = False

        def ring(self, caller_waits: bool) -> None:
            self._is_confined = caller_waits and _confine(self._thread, {_current_core()})
            os.eventfd_write(self._descriptor, 1)

        def wait(self) -> None:
            os.read(self._descriptor, 8)  # Unlike `eventfd_read`, it goes on waiting after a signal.
            if self._is_confined:
                _confine(0, self._cores)  # A tool, and all that it starts, may use every core.

    give_way = ctypes.CDLL(None).sched_yield
    """Lets a thread that was woken on this core run now. Unlike `os.sched_yield`, it frees the GIL."""

    def _confine(thread: int, cores: set[int]) -> bool:
        try:
            os.sched_setaffinity(thread, cores)
        except (OSError, ValueError):  # A sandbox may forbid it.
            return False
        return True

else:

    def give_way() -> None:
        pass


_with_descriptor: WeakSet[Doorbell] = WeakSet()


def new_doorbell() -> Doorbell:
    """For the calling thread to wait at."""
    if sys.platform == "linux" and hasattr(os, "eventfd") and len(_with_descriptor) < _MOST_DESCRIPTORS:
        with suppress(OSError):
            _with_descriptor.add(doorbell := _SameCoreDoorbell())
            return doorbell
    return Doorbell()
