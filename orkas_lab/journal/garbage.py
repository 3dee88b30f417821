"""Holding off the garbage collector while much JSON is read."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_OBJECTS = 100_000
_GRACE_SECONDS = 0.5
_collection: threading.Timer | None = None


@contextmanager
def without_collection() -> Iterator[None]:
    """Parsed JSON has no cycles, and looking for them would take longer than the parsing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if gc.get_count()[0] > _MANY_OBJECTS and not gc.get_freeze_count():
                _collect_later()
            gc.enable()


def _collect_later() -> None:
    """One collection once the data is on screen, in place of up to three before that."""
    global _collection
    gc.freeze()
    gc.unfreeze()  # All is now old, but uncounted, so the collector would not come by itself.
    if _collection is None or not _collection.is_alive():
        _collection = threading.Timer(_GRACE_SECONDS, gc.collect)
        _collection.daemon = True
        _collection.start()
