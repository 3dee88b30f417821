"""One execution of a tool. It may outlive the wait for it, which is how a late result is caught."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextvars import Context, copy_context
from dataclasses import dataclass
from inspect import isawaitable
from itertools import islice
from typing import Any

from orkas_lab import background
from orkas_lab.gateway.context import current_call
from orkas_lab.gateway.threads import Handback, run_in_thread
from orkas_lab.gateway.tool import Tool
from orkas_lab.journal.conversion import to_json
from orkas_lab.journal.masking import mask_text

MAX_YIELDED = 1_000_000
_QUICK_SECONDS = 0.0003
_LAZY = (Iterator, range)
# Asking whether a value is awaitable or lazy goes through abstract classes, which is slow.
_READY = frozenset({str, dict, list, int, float, bool, type(None)})


@dataclass
class Question:
    message: str
    schema: dict[str, Any]
    answer: asyncio.Future[Any]


class Attempt:
    """Implements `CallContext`. All but `record` and `ask` belong to the background loop."""

    def __init__(
        self, tool: Tool, run_id: str, step: int, index: int, record: Callable[[str, dict[str, Any]], object]
    ) -> None:
        self.tool, self.run_id, self.step, self.index, self.timeout = tool, run_id, step, index, tool.timeout
        self.recorder = record
        self.ended = self._has_posted = False
        self.value: Any = None
        self.conversion: str | None = None
        self.error: BaseException | None = None
        self.questions: list[Question] = []
        self.on_end: list[Callable[[], object]] = []
        self._loop = asyncio.get_running_loop()
        self._context = copy_context()
        self._context.run(current_call.set, self)
        self._task: asyncio.Task[None] | None = None
        self._waiter: asyncio.Future[None] | None = None

    def start(self, args: list[Any], kwargs: dict[str, Any]) -> None:
        if self.tool.is_async:
            self._await(lambda: self.tool.function(*args, **kwargs))
        else:
            handback = Handback(lambda: self._loop.call_soon_threadsafe(self._returned))
            is_quick = self.tool.was_quick
            run_in_thread(lambda: self._context.run(self._call, args, kwargs), handback.send, is_quick)
            if not handback.arrives_within(_QUICK_SECONDS if is_quick else 0):
                return
            if self._has_posted:  # What the tool recorded is queued on the loop, and must come before its result.
                self._loop.call_soon(self._returned)
            else:
                self._returned()

    async def wait(self) -> None:
        """Until it ends, asks a question or runs out of time."""
        if self.ended or self.questions:
            return
        self._waiter = self._loop.create_future()
        timer = None if self.timeout is None else self._loop.call_later(self.timeout, self._wake)
        try:
            await self._waiter
        finally:
            if timer is not None:
                timer.cancel()

    def cancel(self) -> None:
        """Stops an async tool. A thread cannot be stopped, and is left to finish unheard."""
        if self._task is not None:
            self._task.cancel()

    def record(self, event_type: str, payload: dict[str, Any]) -> None:
        event_type, payload = mask_text(event_type), {**payload, "step": self.step, "index": self.index}
        if background.is_current():
            self.recorder(event_type, payload)
        else:
            self._has_posted = True
            self._loop.call_soon_threadsafe(self.recorder, event_type, payload)

    async def ask(self, message: str, schema: dict[str, Any]) -> Any:
        return await background.hop(self._ask(message, schema))

    async def _ask(self, message: str, schema: dict[str, Any]) -> Any:
        question = Question(message, schema, self._loop.create_future())
        self.questions.append(question)
        self._wake()
        try:
            return await question.answer
        finally:
            if question in self.questions:
                self.questions.remove(question)

    def _call(self, args: list[Any], kwargs: dict[str, Any]) -> None:
        began, self.tool.was_quick = time.monotonic(), False
        try:
            value = self.tool.function(*args, **kwargs)
            self.tool.was_quick = time.monotonic() - began < _QUICK_SECONDS / 3
            if type(value) in _READY:
                self._keep(value)
            elif isinstance(value, AsyncIterator):
                self.value = _gather(value)
            elif isawaitable(value):  # a plain wrapper around an async function
                self.value = value
            else:
                self._keep(value)
        except BaseException as error:  # sys.exit() in a tool must not end the thread unheard
            self.error = error

    def _returned(self) -> None:
        if type(self.value) not in _READY and isawaitable(self.value):
            self._await(lambda: self.value)
        else:
            self._end()

    def _await(self, begin: Callable[[], Awaitable[Any]]) -> None:
        async def run() -> None:
            try:
                self._keep(await begin())
            except BaseException as error:  # nor the loop
                self.value, self.error = None, error
            self._end()

        self._task = self._loop.create_task(run(), context=self._context)

    def _keep(self, value: Any) -> None:
        cut = None
        if type(value) not in _READY and isinstance(value, _LAZY):
            value = list(islice(value, MAX_YIELDED))
            cut = f"only the first {MAX_YIELDED:,} items were read" if len(value) == MAX_YIELDED else None
        self.value, _, loss = to_json(value)
        self.conversion = cut or loss

    def _end(self) -> None:
        self.ended = True
        self._context = Context()  # The old one points back here, and cycles keep the collector busy.
        self._wake()
        for callback in self.on_end:
            callback()

    def _wake(self) -> None:
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(None)


async def _gather(items: AsyncIterator[Any]) -> Iterator[Any]:
    gathered = []
    async for item in items:
        gathered.append(item)
        if len(gathered) == MAX_YIELDED:
            break
    return iter(gathered)
