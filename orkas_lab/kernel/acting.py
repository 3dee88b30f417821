"""ACTING: every call takes this one path. Registry, repair, loop guard, recordings, permission, then the tool."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from orkas_lab.errors import InputError, RunStateError, ToolError
from orkas_lab.gateway.loop_guard import Sightings
from orkas_lab.gateway.registry import Registry
from orkas_lab.gateway.shaping import page, reader
from orkas_lab.gateway.tool import Tool
from orkas_lab.journal.masking import holds_mask
from orkas_lab.journal.records import CallRecord
from orkas_lab.kernel.branches import Branches
from orkas_lab.kernel.executing import Executor, at, finish, refuse, tool_of
from orkas_lab.kernel.handoff import Handoff
from orkas_lab.kernel.log import RunLog
from orkas_lab.kernel.permission import MASKED, permission
from orkas_lab.kernel.planning import current_tools
from orkas_lab.kernel.setup import Setup

MAX_OVERLAP = 32
Job = Callable[[], Awaitable[None]]


class Actor:
    def __init__(
        self,
        log: RunLog,
        setup: Setup,
        executor: Executor,
        branches: Branches,
        pause_before: Callable[[CallRecord], bool],
    ) -> None:
        self.log, self.setup, self.executor = log, setup, executor
        self.branches, self.pause_before = branches, pause_before
        self._sightings = Sightings()

    async def act(self) -> bool:
        """Run the open calls. Adjacent reads overlap; a write holds back what follows. False if any is left open."""
        log = self.log
        registry = await current_tools(log, self.setup)
        together: list[Job] = []
        are_handoffs = False
        for call in log.fold.open_calls:
            tool = tool_of(log, call, registry)
            is_handoff = isinstance(tool, Handoff)
            is_write = tool is not None and tool.effect != "read" and not is_handoff
            is_full = len(together) == MAX_OVERLAP and not is_handoff
            if together and (is_write or is_full or is_handoff != are_handoffs):
                await _overlap(together)
                together = []
                if log.fold.open_calls[:1] != [call]:
                    return False
            are_handoffs = is_handoff
            if call.status == "done":
                continue
            if call.status in ("review", "unknown") or (call.status == "queued" and self.pause_before(call)):
                break
            job = (
                partial(self._rejoin, call, tool, registry)
                if call.status == "running"
                else await self._clear(call, tool, registry)
            )
            if job is not None and not is_write:
                together.append(job)
                continue
            if job is not None:
                await job()
            if call.status != "done":  # type: ignore[comparison-overlap]
                break
        if together:
            await _overlap(together)
        step = log.fold.open_step
        assert step is not None
        if log.fold.observed < len(step.calls):
            return False
        log.move("failed" if step.failed else "succeeded")
        return True

    async def _rejoin(self, call: CallRecord, tool: Tool | None, registry: Registry) -> None:
        """Only a read gets to start again: `recover` has marked every write whose attempt is gone."""
        if call.child is not None:
            if not isinstance(tool, Handoff):
                raise RunStateError(f"The run waits for {call.tool}, which this agent lacks. Resume it with its team.")
            await tool.run(self.log, self.setup, call)
        elif not await self.executor.rejoin(call) and (job := await self._clear(call, tool, registry)):
            await job()

    async def _clear(self, call: CallRecord, tool: Tool | None, registry: Registry) -> Job | None:
        """What will run the call, or None if it has been answered without running or waits for a person."""
        log = self.log
        arguments, errors = self._repair(call, tool, registry)
        is_masked, bound = holds_mask(arguments), []
        if tool is not None and not (errors or is_masked):
            try:
                bound.append(tool.signature.bind(arguments))
            except InputError as error:
                errors = [str(error)]
        is_approved = call.status == "approved" and tool is not None and not self.branches.outdate_approval(call, tool)
        if objection := await self._loop_objection(call, tool):
            refuse(log, call, "loop", objection)
        elif tool is None:
            refuse(log, call, "unknown_tool", registry.explain_unknown(call.tool))
        elif errors and not is_masked:
            refuse(log, call, "invalid_arguments", f"Invalid arguments for {tool.name}. {' '.join(errors)}")
        elif tool is reader:
            self._read_more(call, arguments)
        elif not is_approved and (recorded := self.branches.recording(call, tool, registry)):
            finish(log, call, recorded, tool, await self.executor.summary(tool, recorded))
        else:
            verdict = MASKED if is_masked else permission(call, tool, is_approved, self.setup.grant, self.branches)
            if isinstance(verdict, str) and isinstance(tool, Handoff):
                return partial(tool.run, log, self.setup, call, verdict)
            if isinstance(verdict, str):
                # Each retry gets values of its own, since a tool may change them.
                def bind() -> tuple[list[Any], dict[str, Any]]:
                    return bound.pop() if bound else tool.signature.bind(arguments)

                return partial(self.executor.run, call, tool, bind, verdict, self._hold_back)
            log.emit("NeedHumanReview", at(call, **verdict))
        return None

    def _hold_back(self, call: CallRecord, tool: Tool) -> bool:
        """Ask a person after all if another branch has made the write since it was allowed."""
        if not self.branches.outdate_approval(call, tool):
            return False
        verdict = permission(call, tool, False, self.setup.grant, self.branches)
        if isinstance(verdict, str):
            return False
        self.log.emit("NeedHumanReview", at(call, **verdict))
        return True

    async def _loop_objection(self, call: CallRecord, tool: Tool | None) -> str | None:
        guard = self.setup.loop_guard
        if guard is None or call.status != "queued" or call.edited_by is not None or (tool and tool.polling):
            return None
        steps = self.log.fold.steps
        return await guard.objection(call, steps) if self._sightings.are_enough_for(guard, call, steps) else None

    def _repair(self, call: CallRecord, tool: Tool | None, registry: Registry) -> tuple[Any, list[str]]:
        arguments = self.log.masker.reveal(call.arguments)
        if tool is None:
            return arguments, []
        repairer = registry.repairer(tool)
        repaired = repairer.repair(arguments) if self.setup.repair else repairer.validate(arguments)
        if repaired.errors:
            return arguments, repaired.errors
        if repaired.changes or isinstance(arguments, str):
            self.log.emit("CallRepaired", at(call, arguments=repaired.value, changes=repaired.changes))
        return repaired.value, []

    def _read_more(self, call: CallRecord, arguments: dict[str, Any]) -> None:
        log = self.log
        step, _, index = arguments["call"].partition(".")
        earlier = log.fold.steps[int(step) - 1 : int(step)] if step.isdecimal() else []
        wanted = [other for found in earlier for other in found.calls if str(other.index) == (index or "0")]
        log.emit_masked("CallStarted", at(call, effect="read", allowed_by="read"))
        try:
            if not wanted or wanted[0].status != "done":
                raise ToolError(f"There is no result {arguments['call']!r}. Use the one named in the shortened result.")
            finish(
                log,
                call,
                {"result": page(wanted[0].whole_text, int(arguments.get("offset", 0)), arguments.get("find"))},
            )
        except ToolError as error:
            finish(log, call, {"error": {"kind": "exception", "message": str(error)}})


def _overlap(jobs: list[Job]) -> Awaitable[None]:
    return jobs[0]() if len(jobs) == 1 else _in_tasks(jobs)


async def _in_tasks(jobs: list[Job]) -> None:
    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job())  # type: ignore[arg-type]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
