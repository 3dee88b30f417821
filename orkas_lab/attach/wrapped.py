"""An `ol.tool` that another framework calls: its result is recorded, and in a fork a recording may answer for it."""

import copy
import inspect
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from orkas_lab import background
from orkas_lab.attach.handover import Handed
from orkas_lab.attach.origins import current, is_ours, sessions_here
from orkas_lab.attach.relay import Relay
from orkas_lab.attach.session import Session
from orkas_lab.errors import RunStateError, ToolError
from orkas_lab.gateway.failures import describe
from orkas_lab.gateway.tool import Tool
from orkas_lab.journal.conversion import to_json
from orkas_lab.journal.records import as_text
from orkas_lab.kernel.branches import is_reused

KEPT_OUTCOMES = 10_000

declaring: list[Session] = []
"""Those of the open interceptors. Their programs have only the wrapped tools that were named to them."""
_is_inside: ContextVar[bool] = ContextVar("is_inside", default=False)


def go_between(tool: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if _is_inside.get() or is_ours():
        return tool.function(*args, **kwargs)
    here = sessions_here()
    declared = (each for root in declaring if tool.name in root.program.wrapped for each in root.with_forks())
    sessions = here if current.get() else [*here, *declared]
    if not sessions:
        return tool.function(*args, **kwargs)
    call = _Call(tool, args, kwargs, sessions)
    return call.amake() if tool.is_async else call.make()


class _Call:
    def __init__(self, tool: Tool, args: tuple[Any, ...], kwargs: dict[str, Any], sessions: list[Session]) -> None:
        self.tool, self.args, self.kwargs, self.sessions = tool, args, kwargs, sessions
        self.taken: tuple[Relay, Handed] | None = None
        self.value: Any = None

    def make(self) -> Any:
        if background.wait(self._take()):
            return self._recorded()
        with self._recording():
            self.value = self.tool.function(*self.args, **self.kwargs)
        return self.value

    async def amake(self) -> Any:
        if await background.hop(self._take()):
            return self._recorded()
        with self._recording():
            self.value = await self.tool.function(*self.args, **self.kwargs)
        return self.value

    async def _take(self) -> bool:
        """Find the model's call that this is for. True if a recording answers it."""
        tool = self.tool
        out = [
            (r, handed) for session in self.sessions for r in session.relays.values() for handed in r.handover.handed
        ]
        named = [(relay, handed) for relay, handed in out if handed.call.tool == tool.name and not handed.is_taken]
        if not named:
            # An approved tool of another name may be a thin layer over this one.
            is_approved = any(
                handed.call.status == "running" and _is_approved(handed) and not handed.is_taken for _, handed in out
            )
            if not is_approved:
                self._refuse_in_fork("no decision that was approved or recorded asks for it")
            return False
        given = self._given()
        scores = [_likeness(handed.arguments, given) for _, handed in named]
        best = [pair for pair, score in zip(named, scores, strict=True) if score == max(scores)]
        if any(handed.arguments != best[0][1].arguments for _, handed in best):
            self._refuse_in_fork("its arguments do not show which of the model's calls it is")
        relay, handed = self.taken = best[0]
        handed.is_taken, relay.session.program.wrapped[tool.name] = True, tool
        if handed.call.status == "running" and relay.log.fold.is_under_fork and not _is_approved(handed):
            if relay.asker.effect_of(tool.name) != "read":
                self._refuse_in_fork("it was handed over as a read")
            with relay.writing():
                relay.handover.answer_from_recording(handed.call, tool)
        return is_reused(handed.call)

    def _refuse_in_fork(self, reason: str) -> None:
        tool = self.tool
        forks = [session for session in self.sessions if session.is_fork and session.is_open]
        if forks and tool.effect != "read" and (tool.effect or tool.name not in forks[-1].program.read_only):
            raise RunStateError(f"{tool.name} was not run. In a fork it could repeat a write, and {reason}.")

    def _given(self) -> dict[str, Any]:
        with suppress(TypeError, ValueError):
            return {**inspect.signature(self.tool.function).bind_partial(*self.args).arguments, **self.kwargs}
        return self.kwargs

    def _recorded(self) -> Any:
        assert self.taken is not None
        relay, call = self.taken[0], self.taken[1].call
        if (kept := relay.session.program.outcomes.get(call.finish["recording"])) is not None:
            if kept[1] is not None:
                raise kept[1]
            return _copied(kept[0])
        if call.error is not None:
            raise ToolError(relay.log.masker.reveal(call.error["message"]))
        return relay.log.masker.reveal(copy.deepcopy(call.result))

    @contextmanager
    def _recording(self) -> Iterator[None]:
        inside = _is_inside.set(True)
        try:
            yield
        except Exception as error:
            self._keep({"error": describe(error)}, error)
            raise
        else:
            value, _, loss = to_json(self.value)
            self._keep({"result": value} | ({"conversion": loss} if loss else {}), None)
        finally:
            _is_inside.reset(inside)

    def _keep(self, outcome: dict[str, Any], error: BaseException | None) -> None:
        if self.taken is None:
            return
        relay, handed = self.taken
        handed.outcome = outcome | {"code": relay.handover.stand_in(self.tool).spec.code}
        outcomes = relay.session.program.outcomes
        outcomes[f"{relay.log.id}:{handed.call.step}.{handed.call.index}"] = _copied(self.value), error
        if len(outcomes) > KEPT_OUTCOMES:
            del outcomes[next(iter(outcomes))]


def _is_approved(handed: Handed) -> bool:
    return handed.call.allowed_by not in (None, "read", "undeclared")


def _likeness(asked: Any, given: dict[str, Any]) -> int:
    """The framework may have turned "7" into 7, or a dict into a model, and added arguments of its own."""
    if not isinstance(asked, dict):
        return 0
    plain = {name: to_json(given[name])[0] for name in asked.keys() & given.keys()}
    same = sum(asked[name] == value or as_text(asked[name]) == as_text(value) for name, value in plain.items())
    return 2 * same - len(asked)


def _copied(value: Any) -> Any:
    try:
        return copy.deepcopy(value)
    except Exception:  # It holds a lock or a connection, say.
        return value
