"""What every model behind an HTTP API does: prepare, send, retry, read and price."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import msgspec
from msgspec.structs import replace

from orkas_lab.arguments import explains_arguments
from orkas_lab.errors import InputError
from orkas_lab.journal.addresses import public_url
from orkas_lab.journal.prompt import Prompt
from orkas_lab.journal.values import Decision, Reasoning
from orkas_lab.models.base import Model, Progress
from orkas_lab.models.conversation import Aliases, Conversation, Turn, arrange, label_calls
from orkas_lab.models.endpoint import Endpoint, Provider, find_endpoint
from orkas_lab.models.failures import RequestRefusedError
from orkas_lab.models.json_mode import as_text, ask_for_json, read_json_decision
from orkas_lab.models.prices import list_price
from orkas_lab.models.reply import EMPTY, Reply
from orkas_lab.models.retries import with_retries

if TYPE_CHECKING:
    from orkas_lab.models.transport import Connection

_REASONING_REFUSED = re.compile(
    r"(?:invalid|corrupted).{0,30}signature|thinking.{0,60}cannot be modified|invalid.{0,20}redacted_thinking"
    r"|reasoning(?:_content|_details)?\W.{0,20}(?:unsupported|not permitted|not allowed)",
    re.I,
)
_NOT_SETTINGS = {
    "messages": "The agent writes the messages.",
    "system": "Give the agent instructions=.",
    "tools": "Give the agent tools=.",
    "max_retries": "Write retries=.",
    "default_headers": "Write headers=.",
    "extra_headers": "Write headers=.",
    "api_base": "Write base_url=.",
    "key": "Write api_key=.",
}


@explains_arguments
class RemoteModel(Model, ABC):
    provider: ClassVar[Provider]
    path: ClassVar[str]
    reply_type: ClassVar[type[Reply]]
    strict_argument_names: ClassVar[bool] = False
    demands: ClassVar[Mapping[str, str]]
    """What only some servers insist on, each with the pattern of the refusal by which a server makes it known."""

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        headers: Mapping[str, str] | None = None,
        tool_calls: Literal["native", "json"] = "native",
        stream: bool = True,
        timeout: float | None = 300.0,
        retries: int = 4,
        max_wait: float = 60.0,
        priced_as: str | None = None,
        extra_body: Mapping[str, Any] | None = None,
        **request: Any,
    ) -> None:
        """
        Args:
            model: The model's name on that server.
            base_url: A compatible server's address. It needs no key, and gets none from the environment.
            api_key: By default, the provider's usual environment variable.
            headers: Sent with each request. Their values are masked wherever they appear.
            tool_calls: "json" serves a model that has no native tool calls.
            stream: False asks for whole replies.
            timeout: The longest silence, in seconds, before or during a reply.
            retries: Further attempts after a rate limit, a server error or a broken connection.
            max_wait: The longest wait before one. A server that asks for more fails the request.
            priced_as: The provider whose list prices apply, for a gateway at an address of its own.
            extra_body: Request settings whose names clash with these.
            request: Goes into each request as it is, such as `max_tokens=1000`. None leaves a setting out.
        """
        if not isinstance(model, str) or not model.strip():
            raise InputError(f"{type(self).__name__} needs the model's name, not {model!r}.")
        if tool_calls not in ("native", "json"):
            raise InputError(f'tool_calls must be "native" or "json", not {tool_calls!r}.')
        if (timeout is not None and timeout <= 0) or retries < 0 or max_wait < 0:
            raise InputError("timeout must be above 0, and retries and max_wait at least 0.")
        if base_url is not None and not str(base_url).strip():
            raise InputError("base_url is empty. Give the server's address, or leave it out to use the provider's own.")
        self.model = model.strip()
        self.name = f"{self.provider.name}:{self.model}"
        self.tool_calls, self.stream, self.priced_as = tool_calls, stream, priced_as
        self.timeout, self.retries, self.max_wait = timeout, retries, max_wait
        self.request = _request_settings({**request, **(extra_body or {})})
        self._base_url, self._api_key, self._headers = base_url and str(base_url), api_key, dict(headers or {})
        self._demanded: frozenset[str] = frozenset()
        self._refused_reasoning: deque[tuple[int, int]] = deque(maxlen=64)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.model} at {public_url(self.provider.address(self._base_url))}>"

    @property
    def settings(self) -> dict[str, Any]:
        url = self.provider.address(self._base_url)
        address = {} if url == self.provider.url else {"base_url": public_url(url)}
        return {**address, **({"tool_calls": "json"} if self.tool_calls == "json" else {}), **self.request}

    def check(self) -> None:
        self._endpoint()

    @abstractmethod
    def write_request(self, conversation: Conversation, demanded: frozenset[str]) -> dict[str, Any]:
        """The request's body, with the user's settings in it."""

    async def decide(self, prompt: Prompt, progress: Progress) -> Decision:
        endpoint = self._endpoint()
        link = await asyncio.to_thread(_connect, self.provider.name, endpoint, asyncio.get_running_loop())
        source = self._source(endpoint)
        aliases = Aliases(prompt.tools, for_arguments=self.strict_argument_names)

        def prepare(demanded: frozenset[str]) -> tuple[Conversation, dict[str, Any]]:
            conversation = self._conversation(prompt, aliases, source, demanded)
            return conversation, self._body(conversation, demanded)

        async def attempt() -> Reply:
            while True:
                conversation, body = prepare(self._demanded)
                reply = self.reply_type(progress, source)
                try:
                    await link.exchange(self.path, body, reply, self.timeout)
                except RequestRefusedError as refusal:
                    demanded = self._learn(str(refusal), conversation)
                    if prepare(demanded)[1] == body:
                        raise
                    self._demanded = demanded
                    progress.retrying(f"{refusal} Sending it again in the form that this server takes.", 0)
                else:
                    return reply

        reply = await with_retries(attempt, progress, self.retries, self.max_wait)
        decision = _checked(reply.decision())
        if self.tool_calls == "native":
            decision = replace(decision, calls=tuple(map(aliases.incoming, decision.calls)))
        elif prompt.tools:
            decision = read_json_decision(decision)
        if decision.usage is None:
            return decision
        cost = await asyncio.to_thread(
            list_price,
            decision.usage,
            [name for name in (reply.model, self.model) if name],
            url=public_url(endpoint.url),
            provider=self.priced_as,
            context=reply.price_context,
            long_cache_write_tokens=reply.long_cache_write_tokens,
        )
        return replace(decision, usage=replace(decision.usage, cost=cost))

    def _endpoint(self) -> Endpoint:
        return find_endpoint(self.provider, self._base_url, self._api_key, self._headers)

    def _source(self, endpoint: Endpoint) -> str:
        """Servers that share an API still refuse each other's reasoning."""
        return self.provider.name + ("" if endpoint.url == self.provider.url else f"@{endpoint.server}")

    def _conversation(self, prompt: Prompt, aliases: Aliases, source: str, demanded: frozenset[str]) -> Conversation:
        system, turns = arrange(prompt.instructions, prompt.messages)
        if self.tool_calls == "json":
            if prompt.tools:
                return ask_for_json(system, turns, prompt.tools)
            return Conversation(system, as_text(turns, wrap_answers=False))
        for turn in turns:
            turn.calls = [aliases.outgoing(call) for call in turn.calls]
            turn.reasoning = tuple(block for block in turn.reasoning if block.provider == source and block.raw)
        label_calls(turns, keep="short_ids" not in demanded)
        conversation = Conversation(system, turns, aliases.tools)
        for length, digest in self._refused_reasoning:
            if length <= len(turns) and digest == _digest(conversation, turns[:length]):
                for turn in turns[:length]:
                    turn.reasoning = ()
        return conversation

    def _body(self, conversation: Conversation, demanded: frozenset[str]) -> dict[str, Any]:
        body = {"model": self.model, "stream": self.stream, **self.write_request(conversation, demanded)}
        # Both APIs refuse settings about tools in a request that has none.
        unwanted = () if conversation.tools else ("tool_choice", "parallel_tool_calls")
        return {key: value for key, value in body.items() if value is not None and key not in unwanted}

    def _learn(self, refusal: str, conversation: Conversation) -> frozenset[str]:
        """Note reasoning that the server refused, and return all that it has demanded."""
        turns = conversation.turns
        if _REASONING_REFUSED.search(refusal) and any(turn.reasoning for turn in turns):
            # A signature covers what came before it, which a fork or a summary changes. Only this branch loses it.
            self._refused_reasoning.append((len(turns), _digest(conversation, turns)))
        return self._demanded | {name for name, pattern in self.demands.items() if re.search(pattern, refusal, re.I)}


def _connect(sdk_name: str, endpoint: Endpoint, loop: asyncio.AbstractEventLoop) -> "Connection":
    from orkas_lab.models.transport import connection

    return connection(sdk_name, endpoint, loop)


def _request_settings(settings: dict[str, Any]) -> dict[str, Any]:
    checked = {}
    for name, value in settings.items():
        if name in _NOT_SETTINGS:
            raise InputError(f"{name} is not a request setting. {_NOT_SETTINGS[name]}")
        try:
            checked[name] = msgspec.to_builtins(value)
        except TypeError:
            raise InputError(f"The request setting {name} must be JSON, not {type(value).__name__}.") from None
    return checked


def _digest(conversation: Conversation, turns: Sequence[Turn]) -> int:
    said = [(turn.text, turn.calls, turn.results) for turn in turns]
    return hash(msgspec.json.encode((conversation.system, conversation.tools, said)))


def _checked(decision: Decision) -> Decision:
    """A reply with a problem runs no call. The calls that it began stay in view as text."""
    if decision.problem is None and (decision.calls or decision.text.strip()):
        return decision
    begun = (f"{call.tool}({call.arguments_text})" for call in decision.calls)
    return replace(
        decision,
        text="\n".join(filter(None, (decision.text, *begun))),
        calls=(),
        reasoning=tuple(Reasoning(block.text) for block in decision.reasoning if block.text),
        problem=decision.problem or EMPTY,
    )
