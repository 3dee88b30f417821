"""Runs one cleared call: lock, intent, timeout, retries, and the result, however late it comes."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from orkas_lab.errors import JournalError
from orkas_lab.gateway.attempt import Attempt
from orkas_lab.gateway.cache import results
from orkas_lab.gateway.failures import describe, is_cut_off, is_transient
from orkas_lab.gateway.locks import LockError, Locks
from orkas_lab.gateway.registry import Registry
from orkas_lab.gateway.shaping import shorten
from orkas_lab.gateway.tool import Tool
from orkas_lab.journal.events import CallError
from orkas_lab.journal.masking import MASK_PREFIX
from orkas_lab.journal.process import this_process
from orkas_lab.journal.records import CallRecord, as_text, canonical, finish_text
from orkas_lab.kernel.log import RunLog

_LONGEST_PAUSE = 5.0
_KEPT_EXCEPTIONS = 100

unfinished: dict[tuple[str, int, int], Attempt] = {}
"""Attempts that nobody is waiting for and whose outcome is not stored yet, by run, step and index."""
_tasks: set[asyncio.Task[None]] = set()


def at(call: CallRecord, **payload: Any) -> dict[str, Any]:
    return {"step": call.step, "index": call.index, **payload}


def finish(
    log: RunLog, call: CallRecord, outcome: dict[str, Any], tool: Tool | None = None, summary: str | None = None
) -> None:
    log.emit_masked("CallFinished", shaped(log, call, outcome, tool, summary))


def refuse(log: RunLog, call: CallRecord, kind: str, message: str) -> None:
    finish(log, call, {"error": {"kind": kind, "message": message}, "source": "gateway"})


def shaped(
    log: RunLog, call: CallRecord, outcome: dict[str, Any], tool: Tool | None, summary: str | None = None
) -> dict[str, Any]:
    return _within_limit(log, call, log.masked(at(call, **outcome)), tool, summary)


def _within_limit(
    log: RunLog, call: CallRecord, payload: dict[str, Any], tool: Tool | None, summary: str | None
) -> dict[str, Any]:
    """For a payload that is masked already, since half a credential would not be recognised."""
    limit = tool.max_chars if tool else Tool.max_chars
    if "shown" not in payload and len(text := finish_text(payload)) > limit:
        shown = shorten(
            text, payload.get("result"), limit, f"{call.step}.{call.index}", summary and log.masker.text(summary)
        )
        payload |= {"shown": shown, "shortened": True}
    return payload


def tool_of(log: RunLog, call: CallRecord, registry: Registry) -> Tool | None:
    """A recorded name is masked if it holds a secret, as postgres_query does where the password is "postgres"."""
    if MASK_PREFIX not in call.tool:
        return registry.tools.get(call.tool)
    return next((tool for tool in registry.tools.values() if log.masker.text(tool.name) == call.tool), None)


def still_running(log: RunLog, call: CallRecord, run_id: str | None = None) -> bool:
    """Whether an attempt that was given up on lives. `run_id` is for a call of another run than the claimed `log`."""
    process = (call.review or {}).get("process")
    if (run_id or log.id, call.step, call.index) in unfinished:
        return True
    return process is not None and process != this_process() and log.claim is not None and log.claim.is_alive(process)


class Executor:
    def __init__(self, log: RunLog, locks: Locks, exceptions: dict[tuple[int, int], BaseException]) -> None:
        self.log, self.locks, self.exceptions = log, locks, exceptions

    async def run(
        self,
        call: CallRecord,
        tool: Tool,
        bind: Callable[[], tuple[Any, Any]],
        allowed_by: str,
        is_held_back: Callable[[CallRecord, Tool], bool],
    ) -> None:
        """On return the call is done, or waits for a person. `is_held_back` is asked after a wait for a lock."""
        log = self.log
        if tool.cache and (cached := results.get(tool, canonical(call.arguments))):
            finish(log, call, cached | {"source": "cached"}, tool, await self.summary(tool, cached))
            return
        for retry in range(tool.retries + 1 if tool.effect == "read" else 1):
            try:
                release = None if tool.shared else await self._lock(call, tool)
            except LockError as error:
                refuse(log, call, "busy", str(error))
                return
            generation = results.generation
            try:
                if release and is_held_back(call, tool):
                    release()
                    return
                if not retry:
                    log.emit_masked("CallStarted", at(call, effect=tool.effect, allowed_by=allowed_by))
                log.commit(durable=tool.effect != "read")
                attempt = self._start(call, tool, release, *bind())
            except BaseException:
                if release:
                    release()
                raise
            if not (attempt.ended or await self._wait(call, attempt)):
                return
            failed = not attempt.ended or (attempt.error is not None and is_transient(attempt.error))
            if not failed or tool.effect != "read" or retry == tool.retries:
                break
            pause = tool.backoff * 2**retry
            log.emit("CallRetried", at(call, error=_outcome(attempt)["error"]["message"], wait=pause))
            await asyncio.sleep(pause)
        if tool.cache and attempt.ended and attempt.error is None:
            results.put(tool, canonical(call.arguments), _outcome(attempt), generation)
        await self._conclude(call, attempt)

    async def rejoin(self, call: CallRecord) -> bool:
        """Go on waiting for a tool whose question has been answered. False if it died with its process."""
        attempt = unfinished.pop((self.log.id, call.step, call.index), None)
        if attempt is None:
            return False
        attempt.recorder = self._record
        if await self._wait(call, attempt):
            await self._conclude(call, attempt)
        return True

    def _start(
        self, call: CallRecord, tool: Tool, release: Callable[[], None] | None, args: list[Any], kwargs: dict[str, Any]
    ) -> Attempt:
        attempt = Attempt(tool, self.log.id, call.step, call.index, self._record)
        if release:
            attempt.on_end.append(release)
        if tool.effect != "read":
            results.write_began()
            attempt.on_end.append(results.write_ended)
        attempt.start(args, kwargs)
        return attempt

    def _record(self, event_type: str, payload: dict[str, Any]) -> None:
        _when_claimed(self.log, lambda: self.log.emit(event_type, payload))

    async def _lock(self, call: CallRecord, tool: Tool) -> Callable[[], None]:
        began = time.monotonic()
        release = await self.locks.acquire(tool, self.log.id)
        self.log.emit_masked("LockWaited", at(call, seconds=time.monotonic() - began))
        return release

    async def _wait(self, call: CallRecord, attempt: Attempt) -> bool:
        """False if the call now waits for a person."""
        is_read = attempt.tool.effect == "read"
        try:
            await attempt.wait()
        except asyncio.CancelledError:
            if is_read:
                attempt.cancel()
            elif attempt.ended:
                self._store_write(call, attempt, None)
            else:
                self._abandon(call, attempt, "The run was interrupted while it ran")
            raise
        if attempt.ended:
            return True
        if attempt.questions:
            question = attempt.questions[0]
            self._leave(call, attempt)
            self.log.emit("NeedHumanReview", at(call, reason="input", message=question.message, schema=question.schema))
        elif is_read:
            attempt.cancel()
            return True
        else:
            self._abandon(call, attempt, f"It did not answer within {attempt.timeout:g} s")
        return False

    async def _conclude(self, call: CallRecord, attempt: Attempt) -> None:
        if attempt.error is not None:
            self.exceptions[call.step, call.index] = attempt.error
            if len(self.exceptions) > _KEPT_EXCEPTIONS:
                del self.exceptions[next(iter(self.exceptions))]
        summary = None
        try:
            if attempt.tool.summarize:
                summary = await self.summary(attempt.tool, _outcome(attempt))
        finally:
            if attempt.tool.effect == "read":
                _report(self.log, call, attempt, summary)
            else:
                self._store_write(call, attempt, summary)

    def _store_write(self, call: CallRecord, attempt: Attempt, summary: str | None) -> None:
        _report(self.log, call, attempt, summary)
        try:
            self.log.commit()
        except JournalError:
            self._leave(call, attempt)  # The outcome is known, so it is stored once the disk has room.
            raise

    async def summary(self, tool: Tool, outcome: dict[str, Any]) -> str | None:
        if tool.summarize is None or "error" in outcome or len(as_text(outcome["result"])) <= tool.max_chars:
            return None
        try:
            return str(await asyncio.wait_for(asyncio.to_thread(tool.summarize, outcome["result"]), tool.timeout))
        except Exception as error:  # The tool has run, and a failed summary must not hide that.
            return f"(Its summary failed: {error!r})\n{as_text(outcome['result'])}"

    def _abandon(self, call: CallRecord, attempt: Attempt, cause: str) -> None:
        """A write is never cancelled: that would lose its outcome without undoing it."""
        self._leave(call, attempt)
        self.log.emit("CallInterrupted", at(call, cause=cause, process=this_process()))

    def _leave(self, call: CallRecord, attempt: Attempt) -> None:
        log, key = self.log, (self.log.id, call.step, call.index)
        unfinished[key] = attempt

        def store() -> None:
            if unfinished.get(key) is not attempt:
                return
            # The log may have been folded afresh since, and a person may have settled the call.
            _report(log, log.fold.steps[call.step - 1].calls[call.index], attempt, None, late=True)
            log.commit()
            del unfinished[key]

        def arrived() -> None:
            if unfinished.get(key) is attempt:
                _when_claimed(log, store)

        if attempt.ended:
            asyncio.get_running_loop().call_soon(arrived)
        else:
            attempt.on_end.append(arrived)


def _outcome(attempt: Attempt) -> dict[str, Any]:
    if not attempt.ended:
        error: CallError = {
            "kind": "timeout",
            "message": f"{attempt.tool.name} did not answer within {attempt.timeout:g} s.",
        }
        return {"error": error}
    if attempt.error is not None:
        return {"error": describe(attempt.error)}
    return (
        {"result": attempt.value, "conversion": attempt.conversion} if attempt.conversion else {"result": attempt.value}
    )


def _report(log: RunLog, call: CallRecord, attempt: Attempt, summary: str | None, late: bool = False) -> None:
    outcome, tool = _outcome(attempt), attempt.tool
    if tool.effect != "read" and attempt.error is not None and is_cut_off(attempt.error):
        log.emit("CallInterrupted", at(call, cause=f"It was cut off ({outcome['error']['message']})"))
        return
    payload = at(call, **outcome, late=True) if late else at(call, **outcome)
    # The attempt's result is a plain copy already. Another is needed only if a cache or a summariser holds that one.
    needs_copy = "error" in outcome or tool.cache or tool.summarize
    payload = log.masked(payload) if needs_copy else log.masker.value(payload)
    log.emit_masked("CallFinished", _within_limit(log, call, payload, tool, summary))


def _when_claimed(log: RunLog, write: Callable[[], object]) -> None:
    """Write to a run that may be paused, or driven by someone else for now."""

    def attempt() -> None:
        if log.is_claimed_here:
            write()
        else:
            with log.claimed():
                write()

    async def keep_trying() -> None:
        pause = 0.05
        while True:
            await asyncio.sleep(pause := min(pause * 2, _LONGEST_PAUSE))
            try:
                return attempt()
            except JournalError:
                continue

    try:
        attempt()
    except JournalError:
        task = asyncio.create_task(keep_trying())
        _tasks.add(task)
        task.add_done_callback(_tasks.discard)
