"""The event format. A run is an append-only list of these; everything else is computed from it.

Payloads are plain JSON objects. Each TypedDict below is named after the `event_type` whose payload it describes.
Other parts add types of their own, which the fold keeps and skips.
"""

from typing import Any, Literal, NotRequired, TypedDict

import msgspec

from orkas_lab.journal.values import Effect, Outcome, Role

FORMAT_VERSION = 1

Source = Literal["live", "recorded", "supplied", "cached", "gateway"]
"""Where a result came from. "gateway" is a call that was refused without running."""


class Event(msgspec.Struct, frozen=True, gc=False):
    position: int
    """Its index in the run, from 0. A fork goes on counting from its fork point."""
    event_type: str
    payload: dict[str, Any]
    timestamp: float | None
    """Seconds since the epoch. An imported event may have none."""
    trace_id: str
    """The run that wrote it."""
    parent_trace_id: str | None = None
    """The run that delegated this one. A fork's parent is in `RunForked`."""
    agent_id: str = "agent"

    @property
    def span_id(self) -> str:
        """Unique within the run: "run", a step such as "3", or one of its calls such as "3.0"."""
        step, index = self.payload.get("step"), self.payload.get("index")
        return "run" if step is None else str(step) if index is None else f"{step}.{index}"

    @property
    def parent_span_id(self) -> str | None:
        step, dot, _ = self.span_id.partition(".")
        return step if dot else None if step == "run" else "run"


class RunStarted(TypedDict):
    """Always first. The run is PLANNING. The task also follows as a `MessageAdded`."""

    task: str
    metadata: NotRequired[dict[str, Any]]
    grant: NotRequired[list[str]]
    """The grants of this run, where they were given in place of its agent's."""
    delegated_by: NotRequired[list[str]]
    """The runs that handed work down to this one, from the first."""
    under_fork: NotRequired[bool]
    """One of them is a fork, so every write waits for approval."""
    intercepted: NotRequired[bool]
    """Another program runs the loop and the tools. The task is then empty, and is the first user message."""
    imported_from: NotRequired[str]
    """The name of the format, for a run that another tool recorded."""
    passed: NotRequired[bool]
    """That tool's verdict on the run."""


class RunForked(TypedDict):
    """A fork's first own event. Those before it are its parent's."""

    parent: str
    steps: int
    edits: list[str]
    instructions: NotRequired[str]
    """Changed instructions, which hold when the fork is resumed."""
    replayed: NotRequired[int]
    """In an intercepted run, `steps` is 0, and this many of the fork's own steps are answered from the parent."""


class AgentConfigured(TypedDict):
    """What later prompts are made with. Written again only when it changes, and stored once per journal, by hash.

    A key that is missing was not recorded.
    """

    model: NotRequired[str]
    scripted: NotRequired[bool]
    settings: NotRequired[dict[str, Any]]
    instructions: NotRequired[str]
    tools: NotRequired[list[dict[str, Any]]]
    """Each a `ToolSpec`."""


class MessageAdded(TypedDict):
    """A message from neither the model nor a tool."""

    role: Role
    content: str
    pinned: NotRequired[bool]


class MessageEdited(TypedDict):
    """In a fork: new text for one message."""

    message: int
    content: str
    is_error: NotRequired[bool]
    """For a tool's result in an intercepted run: whether it now counts as a failure."""


StateChanged = TypedDict(
    "StateChanged",
    {"from": str, "to": str, "trigger": str, "outcome": NotRequired[Outcome], "reason": NotRequired[str]},
)
"""One transition of the state machine."""


class ContextAdded(TypedDict):
    """Text from outside the conversation, such as a summary or a retrieval. Prompts point at it by position."""

    source: str
    """"summary", "experience", "knowledge", and so on."""
    content: str
    details: NotRequired[dict[str, Any]]


class PromptPart(TypedDict):
    """Either the messages from `start` up to `stop`, or the `ContextAdded` event at position `event`."""

    source: str
    start: NotRequired[int]
    stop: NotRequired[int]
    event: NotRequired[int]


class ModelRequested(TypedDict):
    """Written again for the same step if a crash or an interrupt left it unanswered. Steps count from 1."""

    step: int
    parts: NotRequired[list[PromptPart]]
    """Missing means the whole conversation so far."""


class ModelRetried(TypedDict):
    step: int
    error: str
    wait: float


class ModelFailed(TypedDict):
    step: int
    error: str


class ModelDecided(TypedDict):
    step: int
    decision: dict[str, Any]
    """A `Decision`."""
    source: NotRequired[Source]
    """Missing means "live"."""
    first_token: NotRequired[float]
    """Seconds from the request to the first streamed text."""
    estimated_tokens: NotRequired[int]
    """What a token budget was charged for a call that reported no usage."""


class DecisionEdited(TypedDict):
    """In an intercepted run: a person replaced the latest decision before the program got it. It is PLANNING again."""

    step: int
    decision: dict[str, Any]
    by: str


class CallEvent(TypedDict):
    step: int
    index: int


class CallRepaired(CallEvent):
    arguments: dict[str, Any]
    changes: list[dict[str, Any]]


class CallEdited(CallEvent):
    """A person changed the arguments. Any earlier approval lapses."""

    arguments: dict[str, Any]
    by: str


class NeedHumanReview(CallEvent):
    reason: Literal["approval", "fork", "masked", "input"]
    message: str
    related: NotRequired[list[dict[str, Any]]]
    """Writes by the same tool on other branches."""
    schema: NotRequired[dict[str, Any]]
    """For "input": the shape of the answer."""


class CallApproved(CallEvent):
    """Covers this call with these arguments. The next `CallStarted` uses it up."""

    arguments: dict[str, Any]
    by: str


class CallAnswered(CallEvent):
    """A person's answer to a question that the running tool asked. None declines."""

    answer: Any
    by: str


class LockWaited(CallEvent):
    seconds: float


class CallStarted(CallEvent):
    """The intent to run a tool. For anything but a read it is synced to disk first."""

    effect: Effect | None
    allowed_by: str
    """"read", "undeclared", "grant", or the name of the person who approved."""
    child: NotRequired[str]
    """For a handoff: the run that will answer it."""


class CallRetried(CallEvent):
    error: str
    wait: float


class CallInterrupted(CallEvent):
    """A write was cut off, and its outcome is unknown."""

    cause: str
    process: NotRequired[str]
    """The process in which the attempt is still running."""


class CallSettled(CallEvent):
    happened: bool
    by: str


class CallError(TypedDict):
    kind: str
    """"exception", "timeout", "unknown_tool", "invalid_arguments", "rejected", "loop", "busy" or "cancelled".

    A handoff fails as "delegation" or "deadlock".
    """
    message: str
    traceback: NotRequired[str]


class CallFinished(CallEvent):
    result: NotRequired[Any]
    error: NotRequired[CallError]
    source: NotRequired[Source]
    """Missing means "live"."""
    shown: NotRequired[str]
    """What the model saw, where that is not the result as text."""
    shortened: NotRequired[bool]
    conversion: NotRequired[str]
    """What was lost in turning the result into JSON."""
    recording: NotRequired[str]
    """For "recorded": the call that really ran, as "run:step.index"."""
    by: NotRequired[str]
    """For "supplied": who did."""
    code: NotRequired[str | None]
    """For a wrapped tool that another program called: the digest of its code, which is not known before."""
    late: NotRequired[bool]
    """It arrived after the write had been cut off."""


class ResultEdited(CallFinished):
    """In a fork: another result for a call that has finished."""
