"""A person's answers about one call. Each runs under the run's claim, so it is checked against the stored state."""

import getpass
from typing import Any

from orkas_lab.errors import InputError, RunStateError
from orkas_lab.journal.conversion import to_json
from orkas_lab.journal.masking import holds_mask
from orkas_lab.journal.records import CallRecord, canonical
from orkas_lab.kernel.driver import CRASHED
from orkas_lab.kernel.executing import at, finish, still_running, unfinished
from orkas_lab.kernel.log import RunLog
from orkas_lab.kernel.state import PendingCall

NO_RESULT = "A person confirmed that this happened. Its result was not recorded."


def person(by: str | None) -> str:
    if not isinstance(by, str | None):
        raise InputError(f"by= takes a person's name as text, not {type(by).__name__}.")
    try:
        return by or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "user"


def edit(log: RunLog, pending: PendingCall, arguments: dict[str, Any], by: str) -> None:
    call = _unstarted(log, pending)
    log.emit("CallEdited", at(call, arguments=_valid(log, call, arguments), by=by))


def approve(log: RunLog, pending: PendingCall, arguments: dict[str, Any] | None, by: str) -> None:
    call = _unstarted(log, pending)
    if arguments is None and canonical(pending.arguments) != canonical(call.arguments):
        raise InputError(
            "Those are not the arguments that were asked for. To change them: approve(call, arguments={...})."
        )
    if holds_mask(log.masker.reveal(call.arguments if arguments is None else to_json(arguments)[0])):
        raise InputError("A mask is never sent to a tool. Pass the real value: run.approve(call, arguments={...}).")
    if arguments is not None:
        edit(log, pending, arguments, by)
    log.emit("CallApproved", at(call, arguments=call.arguments, by=by))


def reject(log: RunLog, pending: PendingCall, reason: str, by: str) -> None:
    if _asks_a_question(_waiting(log, pending)):
        return answer(log, pending, None, by)
    message = "A person rejected this call, so it was not run." + (f" Their reason: {reason}" if reason else "")
    outcome = {"error": {"kind": "rejected", "message": message}, "source": "supplied", "by": by}
    return finish(log, _unstarted(log, pending), outcome)


def supply(log: RunLog, pending: PendingCall, result: Any, by: str) -> None:
    finish(log, _unstarted(log, pending), {"result": result, "source": "supplied", "by": by})


def settle(log: RunLog, pending: PendingCall, happened: bool, result: Any, by: str) -> None:
    if not isinstance(happened, bool):
        raise InputError(f"happened must be True or False, not {happened!r}.")
    if _find(log, pending).finish.get("late"):
        return  # The tool has answered after all, and its own word counts.
    call = _waiting(log, pending)
    if call.status != "unknown":
        raise RunStateError(f"{call.tool} has not started, so there is nothing to settle. Approve or reject it.")
    if not happened and still_running(log, call):
        raise RunStateError(
            f"The first attempt at {call.tool} is still running, so it may yet happen. Its result will be recorded "
            "when it arrives. To be rid of it, restart the process that runs it."
        )
    log.emit("CallSettled", at(call, happened=happened, by=by))
    if happened:
        finish(log, call, {"result": NO_RESULT if result is None else result, "source": "supplied", "by": by})
    elif log.fold.outcome is not None:
        finish(
            log, call, {"error": {"kind": "cancelled", "message": "It did not happen."}, "source": "supplied", "by": by}
        )


def answer(log: RunLog, pending: PendingCall, value: Any, by: str) -> None:
    call = _waiting(log, pending)
    if call.review is None or not _asks_a_question(call):
        raise RunStateError(f"{call.tool} has asked no question. Approve, reject or settle it.")
    if value is not None:
        value = fitted_answer(value, call.review["schema"])
    log.emit("CallAnswered", at(call, answer=value, by=by))
    attempt = unfinished.get((log.id, call.step, call.index))
    if attempt is not None and attempt.questions:
        attempt.questions.pop(0).answer.set_result(value)
    elif attempt is None and call.effect != "read":
        log.emit("CallInterrupted", at(call, cause=CRASHED))


def fitted_answer(value: Any, schema: dict[str, Any]) -> Any:
    return _repaired(value, schema, "That answer does not fit")


def _asks_a_question(call: CallRecord) -> bool:
    return call.review is not None and call.review.get("reason") == "input"


def _find(log: RunLog, pending: PendingCall) -> CallRecord:
    if not isinstance(pending, PendingCall):
        raise InputError(f"Name the call with an entry of run.pending, not {pending!r}.")
    if pending.run_id != log.id:
        raise InputError(f"That call belongs to run {pending.run_id}, not {log.id}. Take one from this run's .pending.")
    return log.fold.steps[pending.step - 1].calls[pending.index]


def _waiting(log: RunLog, pending: PendingCall) -> CallRecord:
    call = _find(log, pending)
    if call.status in ("done", "approved") or call.since != pending.since:
        raise RunStateError(f"That call to {call.tool} has been answered already. run.pending has those that wait now.")
    return call


def _unstarted(log: RunLog, pending: PendingCall) -> CallRecord:
    call = _waiting(log, pending)
    if call.child is not None:
        raise RunStateError(f"That call has been handed to run {call.child}. Answer or stop that run.")
    if call.status == "unknown":
        raise RunStateError(f"{call.tool} may have happened already. Check, then call run.settle(call, happened=...).")
    if (log.id, call.step, call.index) in unfinished or _asks_a_question(call):
        raise RunStateError(f"{call.tool} is running and has asked a question. Reply with run.answer(call, value).")
    return call


def _valid(log: RunLog, call: CallRecord, arguments: dict[str, Any]) -> Any:
    if not isinstance(arguments, dict):
        raise InputError(f"Arguments are a dict of names and values, not {type(arguments).__name__}.")
    spec = log.fold.steps[call.step - 1].configuration.tool(call.tool)
    real = log.masker.reveal(arguments)
    if spec is None:
        return real
    return _repaired(real, log.masker.reveal(spec.parameters), f"Those arguments do not fit {call.tool}")


def _repaired(value: Any, schema: dict[str, Any], complaint: str) -> Any:
    from orkas_lab.gateway.repair import repair

    repaired = repair(value, schema)
    if repaired.errors:
        raise InputError(f"{complaint}, so nothing was changed. {' '.join(repaired.errors)}")
    return repaired.value
