"""One call at a time for tools with `shared=False`."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Callable

from orkas_lab.errors import ToolError
from orkas_lab.gateway.tool import Tool


class LockError(ToolError):
    """The lock cannot be had. The call fails without running."""


class Locks:
    """Locks by tool name, for every run in this process."""

    def __init__(self) -> None:
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._taken: dict[str, float] = {}

    async def acquire(self, tool: Tool, run_id: str) -> Callable[[], None]:
        """Wait for the tool, and return the function that frees it. It is held until the call has really ended."""
        lock = self._locks[tool.name]
        turn = asyncio.ensure_future(lock.acquire())
        try:
            # A long queue is waited out, but not a holder that is past its own timeout.
            while not (await asyncio.wait([turn], timeout=tool.timeout))[0]:
                if tool.timeout is not None and time.monotonic() - self._taken[tool.name] > tool.timeout:
                    raise LockError(f"{tool.name} runs one call at a time, and an earlier call is hanging.")
        except BaseException:
            if not turn.cancel():
                lock.release()
            raise
        self._taken[tool.name] = time.monotonic()
        return lock.release


process_locks = Locks()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=process_locks._locks.clear)  # Their holders stay in the parent.
