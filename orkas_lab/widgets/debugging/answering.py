"""A person's part in a run: answers to the calls that wait, and further messages."""

from collections.abc import Callable
from typing import Any

from orkas_lab.arguments import explains_arguments
from orkas_lab.errors import RunStateError
from orkas_lab.kernel.state import PendingCall
from orkas_lab.widgets.base import request
from orkas_lab.widgets.debugging.editing import editable, read_json, read_result
from orkas_lab.widgets.debugging.stepping import NO_AGENT, Stepper


@explains_arguments
class Answerer(Stepper):
    """Each answer is for `waiting`. The run then goes on as it was going: for one step, or to the end."""

    @property
    def waiting(self) -> PendingCall | None:
        """The call that waits for a person, or else the one that the run is paused before."""
        run = self.run
        with run.log.lock:
            calls = run.log.fold.open_calls
            if not calls or self._obstacle() in ("recording", "running"):
                return None
            if pending := run.pending:
                return pending[0]
            return PendingCall.of(run.id, calls[0]) if calls[0].status == "queued" else None

    def approve(self, arguments: dict[str, Any] | None = None, wait: bool = True) -> None:
        """Let the call run once, with these `arguments` if any are given."""
        self._answered(lambda call: self.run.approve(call, arguments, go=None), wait)

    def edit(self, arguments: dict[str, Any]) -> None:
        """Change the call's arguments. This does not approve it, and the run stays paused."""
        self.run.edit(self._waiting_call(), arguments)

    def reject(self, reason: str = "", wait: bool = True) -> None:
        """Do not run the call. The model is told the reason."""
        self._answered(lambda call: self.run.reject(call, reason, go=None), wait)

    def supply(self, result: Any, wait: bool = True) -> None:
        """Give the model this result without running the call."""
        self._answered(lambda call: self.run.supply(call, result, go=None), wait)

    def settle(self, happened: bool, result: Any = None, wait: bool = True) -> None:
        """Answer a write of unknown outcome: go on if it happened, and run it if it did not."""
        self._answered(lambda call: self.run.settle(call, happened, result, go=None), wait)

    def answer(self, value: Any, wait: bool = True) -> None:
        """Answer the question that a running tool has asked. None declines."""
        self._answered(lambda call: self.run.answer(call, value, go=None), wait)

    def say(self, text: str, wait: bool = True) -> None:
        """Add a user message, and go on."""
        if self.run.agent is None and not self._is_recording:
            raise RunStateError(NO_AGENT)
        self.run.send(text, go=None)
        self._go_on(wait)

    def _waiting_call(self) -> PendingCall:
        if (call := self.waiting) is None:
            raise RunStateError("No call is waiting. To pause before one, set a breakpoint: break_on(tool=NAME).")
        return call

    def _answered(self, answer: Callable[[PendingCall], object], wait: bool) -> None:
        answer(self._waiting_call())
        self._go_on(wait)

    def _go_on(self, wait: bool) -> None:
        """Without an agent the answer is stored, and the run waits for whoever resumes it."""
        self._cursor.to_end()
        if self._obstacle() is None:
            self._drive(self._go, wait)
        self._moved()

    def _waiting_view(self) -> dict[str, Any] | None:
        if (call := self.waiting) is None:
            return None
        return {
            "call": [call.run_id, call.step, call.index, call.since],
            "step": call.step,
            "tool": call.tool,
            "reason": call.reason,
            "message": call.message,
            "arguments": self._tree(self.run.log.fold.steps[call.step - 1].calls[call.index].arguments),
            "editable": editable(call.arguments),
            "schema": call.schema and self._tree(call.schema),
            "blank": call.schema and editable(_blank(call.schema)),
            "related": [write | {"arguments": self._tree(write["arguments"], 200)} for write in call.related],
        }

    @request
    def _respond(self, call: list[Any], action: str, text: str | None = None) -> None:
        """`call` names the wait that the view showed, so that a late click never answers the next one."""
        waiting = self.waiting
        if waiting is None or call != [waiting.run_id, waiting.step, waiting.index, waiting.since]:
            raise RunStateError("That call has been answered already.")
        match action:
            case "approve":
                self.approve(None if text is None else read_json(text, "The arguments"), wait=False)
            case "edit":
                self.edit(read_json(text or "", "The arguments"))
            case "reject":
                self.reject(text or "", wait=False)
            case "supply":
                self.supply(read_result(text or ""), wait=False)
            case "happened" | "not_happened":
                self.settle(action == "happened", read_result(text) if text else None, wait=False)
            case "answer":
                self.answer(read_result(text or ""), wait=False)

    @request
    def _say(self, text: str) -> None:
        self.say(text, wait=False)


def _blank(schema: dict[str, Any]) -> Any:
    """An answer of the right shape, to be filled in."""
    if isinstance(fields := schema.get("properties"), dict):
        return {name: _blank(field) if isinstance(field, dict) else None for name, field in fields.items()}
    return schema.get("default", {"boolean": False, "integer": 0, "number": 0}.get(str(schema.get("type")), ""))
