"""PLANNING in an intercepted run: record the program's request, get a decision for it, and hand that back."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

import httpx2
import msgspec
from msgspec.structs import replace

from orkas_lab.attach.apis.base import Api, Entry, WholeReply, labelled
from orkas_lab.attach.exchange import Exchange
from orkas_lab.attach.program import Program
from orkas_lab.attach.transcript import LINK, Transcript
from orkas_lab.attach.upstream import NO_REPLY, Answer, Fetch
from orkas_lab.errors import InputError, ModelError
from orkas_lab.journal.records import Configuration
from orkas_lab.journal.values import Call, Decision, Effect
from orkas_lab.kernel.log import RunLog
from orkas_lab.kernel.planning import Planner
from orkas_lab.models.prices import list_price
from orkas_lab.traces.fields import Json, text_of, without
from orkas_lab.traces.messages import read_tools

# "mcp_servers" holds tokens for those servers.
_NO_SETTINGS = ("model", "messages", "input", "system", "instructions", "tools", "mcp_servers", LINK)


class Asker(Planner):
    """`exchange` is the request that is being answered, and `reply` its answer until the program has been given it."""

    api: Api
    """That of the latest request."""

    def __init__(self, log: RunLog, program: Program) -> None:
        super().__init__(log, program)
        self.program = program
        self.transcript = Transcript(log)
        self.exchange: Exchange | None = None
        self.reply: Json | None = None
        self.decision = Decision()
        """That of `reply`, with real values."""
        self.fetching: asyncio.Task[tuple[Fetch, WholeReply]] | None = None
        self._arriving = Answer()
        self._as_it_came: Answer | None = None
        self._instead: dict[tuple[str, Any], str] = {}
        """Edited instructions and models, by what they replace. Another agent of the program keeps its own."""
        self._began = 0.0

    @property
    def held(self) -> Exchange:
        assert self.exchange is not None
        return self.exchange

    def take(self, exchange: Exchange, entries: list[Entry]) -> None:
        self.exchange, self.api, self.reply = exchange, exchange.api, None
        self.program.model.name = text_of(exchange.body.get("model")) or self.program.model.name
        self.transcript.take(entries)
        self.configure()

    def effect_of(self, name: str) -> Effect | None:
        tool = self.program.wrapped.get(name)
        return tool.effect if tool and tool.effect else "read" if name in self.program.read_only else None

    def configure(self) -> None:
        log, body = self.log, self.held.body
        payload = {
            "model": self._instead.get(("model", text_of(body.get("model"))), text_of(body.get("model"))),
            "settings": without(body, *_NO_SETTINGS),
            "instructions": self._instead.get(("instructions", self.held.instructions), self.held.instructions),
        }
        configured = (payload, body.get("tools"), len(self.program.wrapped), len(self.program.read_only))
        if configured == self._configured:
            return
        specs = [replace(s, effect=self.effect_of(s.name)) for s in read_tools(body.get("tools"))]
        masked = log.masked(payload | {"tools": msgspec.to_builtins(specs)})
        if msgspec.convert(masked, Configuration) != log.fold.configuration:
            log.emit_masked("AgentConfigured", masked)
        self._configured = configured

    def announce(self) -> None:
        step, parts = len(self.log.fold.steps) + 1, self.transcript.parts()
        self.log.emit_masked("ModelRequested", {"step": step} if parts is None else {"step": step, "parts": parts})

    def edit_request(self, edits: Json, by: str) -> None:
        """`edits` come from `edits.resolve`."""
        log, exchange, transcript = self.log, self.held, self.transcript
        edits = log.masker.reveal(edits)
        log.emit("RequestEdited", edits | {"step": len(log.fold.steps) + 1, "by": by})
        for name, own in (("instructions", exchange.instructions), ("model", text_of(exchange.body.get("model")))):
            if name in edits:
                self._instead[name, own], transcript.is_changed = edits[name], True
        for index, text in edits.get("messages", ()):
            if index in transcript.prompt():
                entry = transcript.entry(index)
                is_error = dict(edits.get("is_error", ())).get(index, entry.message.is_error)
                log.emit("MessageEdited", {"message": index, "content": text, "is_error": is_error})
                entry = Entry(replace(entry.message, is_error=is_error), entry.items)
                transcript.override(index, exchange.api.reworded(entry, text))
        self.configure()

    def send(self, may_stream: bool, on_end: Callable[[], None]) -> None:
        """The call goes on by itself, so a pause does not throw away what is being paid for."""
        exchange, content = self.held, self.held.content
        if self.transcript.is_changed:
            body = self.transcript.rewritten(exchange, self._instead.get(("instructions", exchange.instructions)))
            model = self._instead.get(("model", text_of(body.get("model"))))
            content = msgspec.json.encode(body | {"model": model} if model else body)

        def on_progress(answer: Answer) -> None:
            if may_stream:
                exchange.release(answer, is_whole=False)

        reader = exchange.api.reader(self)
        fetched = Fetch(exchange.target, reader, on_progress)
        self._arriving = fetched.answer

        async def fetch() -> tuple[Fetch, WholeReply]:
            await fetched.run(content)
            return fetched, reader

        self.announce()
        self._began, self._first_text = time.monotonic(), None
        self.fetching = asyncio.create_task(fetch())
        self.fetching.add_done_callback(lambda _: on_end())

    def abandon_if_silent(self) -> None:
        """Give up a call of which nothing has come back, so that it is sent again."""
        if self.fetching is not None and not self._arriving.chunks and self.fetching.cancel():
            self.fetching = None
            self.retrying("The program stopped waiting for the upstream, and asked again.", 0)

    def receive(self, is_guarded: bool) -> None:
        """Record what `send` has brought. A failure is passed on to the program, and raised as a `ModelError`."""
        assert self.fetching is not None
        exchange, fetching, self.fetching, self.streamed = self.held, self.fetching, None, []
        try:
            fetched, reader = fetching.result()
        except httpx2.RequestError as error:
            status, message = exchange.target.unreachable(error)
            exchange.refuse(message, status)
            raise ModelError(message) from None
        problem = fetched.problem
        try:
            if problem is None:
                self.reply, decision = reader.body(), reader.decision()
        except NO_REPLY:
            problem = "The server sent something that is not a model's reply."
        if problem is not None:
            if is_guarded and fetched.answer.status == 200:  # It may hold a call that nobody has seen.
                exchange.refuse(problem, 502)
            exchange.release(fetched.answer)
            raise ModelError(problem)
        timing = {} if self._first_text is None else {"first_token": self._first_text - self._began}
        self._record(self._priced(decision, reader), timing)
        self._as_it_came = fetched.answer

    def answer(self, reply: Json, source: str) -> None:
        """Take a reply that no model is asked or paid for."""
        reader = self.api.reader(self)
        reader.add_whole(reply)
        self.announce()
        self.reply, self._as_it_came, self.streamed = reply, None, []
        self._record(replace(reader.decision(), usage=None), {"source": source})

    def written(self, decision: Decision) -> Json:
        """A person's decision as a reply, which keeps the ids of the calls that it only changes."""
        if unusable := [call.tool for call in decision.calls if not isinstance(call.arguments, dict)]:
            raise InputError(f"The arguments of {unusable[0]} must be a dict of names and values.")
        api, earlier = self.api, self.decision.calls if self.reply else ()
        ids = {(index, call.tool): call.id for index, call in enumerate(earlier)}
        real = self.log.masker.reveal
        calls = [Call(c.tool, real(c.arguments), c.id or ids.get((i, c.tool))) for i, c in enumerate(decision.calls)]
        reply = self.reply or api.blank_reply(str(self.log.fold.configuration.model))
        self.decision = replace(self.decision, text=real(decision.text), calls=labelled(calls))
        return api.with_decision(reply, self.decision)

    def edit_decision(self, decision: Decision, by: str) -> None:
        self.reply, self._as_it_came = self.written(decision), None
        step = len(self.log.fold.steps)
        self.log.emit("DecisionEdited", {"step": step, "decision": msgspec.to_builtins(self.decision), "by": by})

    def hand_over(self, changed: Json | None = None) -> None:
        """Give the program the reply, byte for byte if it is the model's own, or else `changed` in its place."""
        exchange, reply, step = self.held, changed or self.reply, self.log.fold.steps[-1]
        assert reply is not None
        if changed is None and self._as_it_came is not None:
            exchange.release(self._as_it_came)
        else:
            exchange.release_reply(reply)
            self.transcript.is_changed = True
        self.transcript.handed(step, exchange.api.reply_entry(reply), reply.get("id"))
        self.exchange = self.reply = self._as_it_came = None

    def drop(self, reason: str) -> None:
        if self.fetching is not None:
            self.fetching.cancel()
        if self.exchange is not None:
            self.exchange.refuse(reason)
        self.exchange = self.reply = self.fetching = None
        self.streamed = []

    def _record(self, decision: Decision, details: Json) -> None:
        """What to do about a reply that was cut off is for the program to decide, so it has no `problem` here."""
        self.decision, step = replace(decision, problem=None), len(self.log.fold.steps) + 1
        self.log.emit("ModelDecided", {"step": step, "decision": msgspec.to_builtins(self.decision), **details})
        self.log.emit("ReplyKept", {"step": step, "api": self.api.name, "reply": self.reply})

    def _priced(self, decision: Decision, reader: WholeReply) -> Decision:
        if decision.usage is None:
            return decision
        cost = list_price(
            decision.usage,
            [name for name in (decision.model, self.log.fold.configuration.model) if name],
            url=str(self.held.target.url),
            context=reader.price_context,
            long_cache_write_tokens=reader.long_cache_write_tokens,
        )
        return replace(decision, usage=replace(decision.usage, cost=cost))
