"""A person's changes to a request, checked and put in one form."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypedDict

from orkas_lab.errors import InputError
from orkas_lab.journal.conversion import to_json
from orkas_lab.journal.records import Step, finish_text
from orkas_lab.journal.values import Message
from orkas_lab.kernel.forking import checked_text, edited_outcome
from orkas_lab.traces.fields import Json


class RequestEdits(TypedDict, total=False):
    instructions: str
    model: str
    """Another model of the same upstream."""
    message: str
    """New text for the latest user message."""
    messages: dict[int, str]
    """New text for any messages of the prompt, by their index in the state's `messages`."""
    result: Any
    """What the model is shown as the result of a call of the last step. An exception makes it a failure."""
    call: int
    """The index of that call, where the step has several."""


def resolve(edits: Mapping[str, Any], messages: Sequence[Message], prompt: Collection[int], last: Step | None) -> Json:
    """As the payload of a `RequestEdited`: any of "instructions", "model", "messages" and "is_error".

    The last two are lists of pairs, each of a message's index and its new value.
    """
    if unknown := edits.keys() - RequestEdits.__annotations__.keys():
        known = ", ".join(RequestEdits.__annotations__)
        raise InputError(f"{min(unknown)} cannot be changed in another program's request. These can: {known}.")
    resolved: Json = {}
    if "instructions" in edits:
        resolved["instructions"] = checked_text(edits["instructions"])
    if "model" in edits:
        if not isinstance(model := edits["model"], str) or not model:
            raise InputError("The request still goes to the program's own upstream, so model= takes a model's name.")
        resolved["model"] = model.removeprefix("openai:").removeprefix("anthropic:")
    texts = {
        index + len(messages) if isinstance(index, int) and index < 0 else index: checked_text(text)
        for index, text in edits.get("messages", {}).items()
    }
    if "message" in edits:
        if not (said := [index for index in prompt if messages[index].role == "user"]):
            raise InputError("That request has no user message. Name another by its index: messages={0: ...}.")
        texts[said[-1]] = checked_text(edits["message"])
    if "result" in edits:
        index, outcome = _result_index(last, edits.get("call")), to_json(edited_outcome(edits["result"]))[0]
        texts[index], resolved["is_error"] = finish_text(outcome), [[index, "error" in outcome]]
    if absent := [index for index in texts if index not in prompt]:
        raise InputError(f"Message {absent[0]!r} is not in that request's prompt, so it cannot be changed.")
    return resolved | ({"messages": [[*pair] for pair in texts.items()]} if texts else {})


def _result_index(step: Step | None, index: int | None) -> int:
    if step is None or not step.calls:
        raise InputError("result= changes a result of the step before the request, and that step has none.")
    if index is None and len(step.calls) == 1:
        index = 0
    if index not in range(len(step.calls)):
        choices = ", ".join(f"call={call.index} for {call.tool}" for call in step.calls)
        raise InputError(f"Say which result of step {step.number} to change: {choices}.")
    return step.message + 1 + int(index or 0)
