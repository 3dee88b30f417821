"""Where a run is cut, and the edits that a fork or a sample makes there."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypedDict

from orkas_lab.errors import InputError, RunStateError
from orkas_lab.gateway.failures import describe
from orkas_lab.gateway.registry import ToolLike
from orkas_lab.kernel.executing import shaped
from orkas_lab.kernel.fold import Fold
from orkas_lab.kernel.log import RunLog, new_run_id
from orkas_lab.kernel.machine import Status
from orkas_lab.kernel.review import person
from orkas_lab.kernel.setup import SETTINGS, Setup
from orkas_lab.models.base import Model
from orkas_lab.models.scripted import Reply

if TYPE_CHECKING:
    from orkas_lab.memory.memory import Memory
    from orkas_lab.memory.window import Window

_PREPARING = ("AgentConfigured", "ContextAdded")


class Edits(TypedDict, total=False):
    message: str
    """New text for the latest user message. After a run's last answer, it is a further message."""
    messages: dict[int, str]
    """New text for any messages, by their index in the state's `messages`."""
    instructions: str
    decision: Reply
    """The next decision, in place of the model's: a text, an `ol.Call` or a list of those."""
    result: Any
    """Another result for a call of the last step that is kept. An exception makes that call a failure."""
    call: int
    """The index of that call, where the step has several."""
    model: str | Model
    tools: Iterable[ToolLike]
    memory: "Memory | None"
    """With other settings, such as `memory.but(top_k=3)`, it is searched afresh."""
    window: "Window | bool"


def check_steps(log: RunLog, steps: int) -> None:
    total = len(log.fold.steps)
    if isinstance(steps, bool) or not hasattr(steps, "__index__") or not 0 <= steps <= total:
        raise InputError(f"This run has {total} steps, so give a number from 0 to {total}, not {steps!r}.")


def fork_point(log: RunLog, steps: int) -> int:
    """The position just before the next decision was prepared. Messages that came in between lie before it."""
    check_steps(log, steps)
    fold = log.fold
    if steps < len(fold.steps):
        position = fold.steps[steps].start
    elif fold.open_calls and "imported_from" not in fold.start:
        raise RunStateError(f"Step {steps} has calls with no result yet. Answer them, or fork at {steps - 1}.")
    else:
        position = fold.request_began if fold.request is not None else len(log.events)
    while log.events[position - 1].event_type in _PREPARING:
        position -= 1
    return position


def edited_setup(log: RunLog, steps: int, setup: Setup, edits: Edits) -> Setup:
    """The agent for a fork. Instructions that belong in the run's system message move from it into `edits`."""
    if unknown := edits.keys() - Edits.__annotations__.keys():
        raise InputError(f"{min(unknown)} is not an edit. These are: {', '.join(Edits.__annotations__)}.")
    if not isinstance(edits.get("messages", {}), dict):
        raise InputError('messages= is a dict from index to new text, such as {0: "..."}.')
    if "call" in edits and ("result" not in edits or not hasattr(edits["call"], "__index__")):
        raise InputError("call= is the index, within its step, of the call that gets the new result=.")
    changed: dict[str, Any] = {name: edits.get(name) for name in SETTINGS if name in edits}
    if (system := system_message(log.fold)) is not None:
        setup = setup.but(**changed)
        if setup.instructions and log.masker.text(setup.instructions) != system:
            edits["instructions"] = setup.instructions
        return setup.but(instructions="")
    if "imported_from" in log.fold.start and not setup.instructions and log.fold.steps:
        recorded = log.fold.steps[min(steps, len(log.fold.steps) - 1)].configuration.instructions
        changed.setdefault("instructions", recorded or "")
    return setup.but(**changed) if changed else setup


def branch(parent: RunLog, position: int, setup: Setup, edits: Edits, own_instructions: bool = False) -> RunLog:
    """The events before `position` and the edits, as a new log that is ready for a decision and not stored yet."""
    log = parent.prefix(position, new_run_id())
    log.agent_id = setup.name
    forked: dict[str, Any] = {
        "parent": parent.id,
        "steps": len(log.fold.steps),
        "edits": [e for e in edits if e != "call"],
    }
    system = system_message(parent.fold)
    own_instructions |= system is not None  # Otherwise a resume would put its agent's before the system message.
    log.emit("RunForked", forked | {"instructions": setup.instructions} if own_instructions else forked)
    if system is not None and (instructions := edits.get("instructions", system)) != system_message(log.fold):
        _edit_message(log, 0, instructions)
    if "result" in edits:
        _edit_result(log, setup, edits["result"], edits.get("call"))
    for index, content in edits.get("messages", {}).items():
        _edit_message(log, index, content)
    if "message" in edits:
        _edit_latest_message(log, edits["message"])
    reopen(log)
    if "decision" in edits and log.fold.status is Status.TERMINATED:
        raise InputError(
            f"The run ends after step {len(log.fold.steps)}. To replace that decision, fork one step earlier."
        )
    return log


def reopen(log: RunLog) -> None:
    """Bring a run that was cut between two steps to PLANNING, unless its last word is the model's answer."""
    fold = log.fold
    if fold.status is Status.TERMINATED and (fold.outcome != "finished" or not _ends_with_answer(log)):
        log.move("message")
    if fold.status is Status.ACTING:  # an imported step whose calls were never answered
        log.move("failed")
    if fold.status in (Status.OBSERVING, Status.RETRYING):
        log.move("next")


def _ends_with_answer(log: RunLog) -> bool:
    return bool(log.fold.messages) and log.fold.messages[-1].role == "assistant"


def _edit_latest_message(log: RunLog, content: str) -> None:
    fold = log.fold
    said = fold.user_messages()
    if said and not (fold.status is Status.TERMINATED and _ends_with_answer(log)):
        _edit_message(log, said[-1], content)
    else:
        log.emit("MessageAdded", {"role": "user", "content": checked_text(content)})


def _edit_message(log: RunLog, index: int, content: str) -> None:
    count = len(log.fold.messages)
    if not isinstance(index, int) or not -count <= index < count:
        raise InputError(f"The fork has messages 0 to {count - 1}, so there is no message {index!r} to change.")
    log.emit("MessageEdited", {"message": index % count, "content": checked_text(content)})


def _edit_result(log: RunLog, setup: Setup, result: Any, index: int | None) -> None:
    steps = log.fold.steps
    calls = {call.index: call for call in steps[-1].calls if call.status == "done"} if steps else {}
    if not calls:
        raise InputError(f"result= changes a result of the last step kept, and step {len(steps)} has none.")
    if index is None and len(calls) == 1:
        [index] = calls
    if index not in calls:
        choices = ", ".join(f"call={call.index} for {call.tool}" for call in calls.values())
        raise InputError(f"Say which result of step {len(steps)} to change: {choices}.")
    call = calls[index]
    tool = next((tool for tool in setup.toolbox.functions if tool.name == call.tool), None)
    outcome = edited_outcome(result) | {"source": "supplied", "by": person(None)}
    log.emit_masked("ResultEdited", shaped(log, call, outcome, tool))


def edited_outcome(result: Any) -> dict[str, Any]:
    """What `result=` makes of a call. An exception is a failure."""
    return {"error": describe(result)} if isinstance(result, Exception) else {"result": result}


def checked_text(message: object) -> str:
    if not isinstance(message, str):
        raise InputError(f"A message must be text, not {type(message).__name__}.")
    return message


def system_message(fold: Fold) -> str | None:
    """The instructions of an imported run and of its forks, which hold them as their first message."""
    return fold.messages[0].content if fold.messages and fold.messages[0].role == "system" else None


def missing_from(log: RunLog) -> list[str]:
    """What a recording lacks, and what a fork of it does about that."""
    fold = log.fold
    if "imported_from" not in fold.start:
        return []
    configurations = [step.configuration for step in fold.steps]
    checks = [
        (
            all(c.tools is None for c in configurations),
            "Tool schemas were not recorded. A fork offers your agent's tools.",
        ),
        (
            all(c.instructions is None for c in configurations) and system_message(fold) is None,
            "Instructions were not recorded. A fork uses your agent's.",
        ),
        (
            not any(message.role == "user" for message in fold.messages),
            "No user message was recorded. Give one with message=.",
        ),
        (
            any(not (step.decision.text or step.calls or step.decision.problem) for step in fold.steps),
            "Some replies were not recorded, and a fork sees them as empty.",
        ),
        (
            any("result" not in call.finish and call.error is None for step in fold.steps for call in step.calls),
            "Some calls have no recorded result. If a fork repeats one, a read runs live and a write asks first.",
        ),
    ]
    return [sentence for lacks, sentence in checks if lacks]
