"""Making a run go on, and answering the calls that wait for a person."""

from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from typing import Any, Self

from orkas_lab import background
from orkas_lab.errors import InputError, RunStateError
from orkas_lab.journal.protocol import Store
from orkas_lab.kernel import review
from orkas_lab.kernel.breakpoints import Breakpoints
from orkas_lab.kernel.driver import Driver, Until
from orkas_lab.kernel.forking import checked_text
from orkas_lab.kernel.log import RunLog
from orkas_lab.kernel.machine import Status
from orkas_lab.kernel.reading import ReadableRun
from orkas_lab.kernel.setup import Setup
from orkas_lab.kernel.state import ExecutionState, PendingCall

Action = Callable[[], object]


class DrivableRun(ReadableRun):
    """Each answer then runs on as far as `go`: to the "end", for a "step" or a "transition", or with None, not at all.

    A loaded run has no agent, so it needs `agent=` once in order to run on.
    """

    def __init__(self, store: Store, run_id: str, log: RunLog | None = None, agent: Setup | None = None) -> None:
        super().__init__(store, run_id, log)
        self.agent = agent
        self._driver = Driver(self._log)
        self._started: Future[Any] | None = None

    @property
    def breakpoints(self) -> Breakpoints:
        return self._driver.breakpoints

    @property
    def is_running(self) -> bool:
        """Whether this object is driving the run now."""
        return self._driver.task is not None or (self._started is not None and not self._started.done())

    @property
    def paused_by(self) -> str | None:
        return self._driver.paused_by

    @property
    def exceptions(self) -> dict[tuple[int, int], BaseException]:
        """What tools have lately raised in this process, by step and call index."""
        return dict(self._driver.exceptions)

    @property
    def streaming(self) -> str:
        """The reply so far, while a model streams it. Its last word is held back, since it may be half a credential."""
        planner = self._driver.planner
        text = "".join(planner.streamed) if planner else ""
        end = len(text)
        while end and text[end - 1].isascii() and not text[end - 1].isspace():
            end -= 1
        return self._log.masker.copy().text(text[:end])

    def resume(self, agent: Setup | None = None, go: Until = "end") -> Self:
        """Run on, and block until the run ends, waits for a person or meets a breakpoint."""
        return self._block(agent, go)

    async def aresume(self, agent: Setup | None = None, go: Until = "end") -> Self:
        await background.hop(self._driver.drive(self._setup(agent, go), go))
        return self

    def step(self, agent: Setup | None = None) -> ExecutionState:
        """Take one decision and act on it."""
        return self.resume(agent, "step").state

    async def run_step(self, agent: Setup | None = None) -> ExecutionState:
        """Take one decision and act on it."""
        return (await self.aresume(agent, "step")).state

    def start(self, go: Until = "end", agent: Setup | None = None) -> Future[None]:
        """Run on in the background, and return at once."""
        started = background.submit(self._driver.drive(self._setup(agent, go), go))
        if self._started is None or self._started.done():
            self._started = started
        started.add_done_callback(lambda _: self._log.notify())
        return started

    def wait(self, timeout: float | None = None) -> Self:
        """Block until what `start` began has stopped, and raise what it raised."""
        if (started := self._started) is not None:
            try:
                if wait([started], timeout).done and not started.cancelled():
                    started.result()
            except KeyboardInterrupt as interrupt:
                self._interrupted(interrupt)
                raise
        return self

    def pause(self) -> None:
        """Pause once the model call or tool call under way has ended."""

        def ask() -> None:
            self._driver.pause_wanted = self._driver.task is not None

        async def ask_in_turn() -> None:
            ask()

        ask()  # A busy loop takes several steps before its next turn.
        background.submit(ask_in_turn())  # For a drive that has been started but has not begun, or has just ended.

    def interrupt(self) -> None:
        """Pause at once. A model call or read is dropped, and a write is left to finish and report."""
        self.pause()
        background.wait(self._driver.halt())
        if self._started is not None:
            wait([self._started], 1)

    def stop(self, reason: str = "A person stopped it.") -> Self:
        """End the run as "cancelled"."""
        self.interrupt()
        return self._block(None, None, lambda: self._driver.end("cancelled", reason))

    def send(self, text: str, agent: Setup | None = None, go: Until | None = "end", pinned: bool = False) -> Self:
        """Add a user message. A pinned one is never folded into a summary."""
        return self._block(agent, go, self._sending(text, pinned))

    async def asend(self, text: str, agent: Setup | None = None, pinned: bool = False) -> Self:
        await background.hop(self._driver.drive(self._setup(agent, "end"), "end", self._sending(text, pinned)))
        return self

    def approve(
        self,
        call: PendingCall,
        arguments: dict[str, Any] | None = None,
        *,
        by: str | None = None,
        agent: Setup | None = None,
        go: Until | None = "end",
    ) -> Self:
        """Let this one call run once, with these `arguments` if any are given."""
        return self._block(agent, go, lambda: review.approve(self._log, call, arguments, review.person(by)))

    def reject(
        self,
        call: PendingCall,
        reason: str = "",
        *,
        by: str | None = None,
        agent: Setup | None = None,
        go: Until | None = "end",
    ) -> Self:
        """Do not run the call. The model is told the reason."""
        return self._block(agent, go, lambda: review.reject(self._log, call, reason, review.person(by)))

    def settle(
        self,
        call: PendingCall,
        happened: bool,
        result: Any = None,
        *,
        by: str | None = None,
        agent: Setup | None = None,
        go: Until | None = "end",
    ) -> Self:
        """Answer a write of unknown outcome: go on if it happened, and run it if it did not."""
        return self._block(agent, go, lambda: review.settle(self._log, call, happened, result, review.person(by)))

    def answer(
        self,
        call: PendingCall,
        value: Any,
        *,
        by: str | None = None,
        agent: Setup | None = None,
        go: Until | None = "end",
    ) -> Self:
        """Answer the question that a running tool has asked. None declines."""
        return self._block(agent, go, lambda: review.answer(self._log, call, value, review.person(by)))

    def supply(
        self,
        call: PendingCall,
        result: Any,
        *,
        by: str | None = None,
        agent: Setup | None = None,
        go: Until | None = "end",
    ) -> Self:
        """Give the model this result without running the call."""
        return self._block(agent, go, lambda: review.supply(self._log, call, result, review.person(by)))

    def edit(self, call: PendingCall, arguments: dict[str, Any], *, by: str | None = None) -> Self:
        """Change the arguments of a call that has not run. This does not approve it, and the run stays where it is."""
        return self._block(None, None, lambda: review.edit(self._log, call, arguments, review.person(by)))

    def _sending(self, text: str, pinned: bool) -> Action:
        payload = {"role": "user", "content": checked_text(text)} | ({"pinned": True} if pinned else {})

        def add() -> None:
            log = self._log
            if log.fold.status is Status.ACTING or log.fold.open_calls:
                raise RunStateError("A call has no result yet. Answer run.pending, or resume the run, and then send.")
            if log.fold.status in (Status.OBSERVING, Status.RETRYING):
                log.move("next")
            log.emit("MessageAdded", payload)
            if log.fold.status is Status.TERMINATED:
                log.move("message")

        return add

    def _own_agent(self, agent: Setup | None) -> Setup:
        if agent is not None and not isinstance(agent, Setup):
            raise InputError(f"agent= takes an ol.Agent, not {type(agent).__name__}.")
        if (agent := agent or self.agent) is None:
            raise RunStateError(f"Run {self.id} was loaded, so it has no model or tools. Pass yours as agent=.")
        return agent

    def _setup(self, agent: Setup | None, go: Until | None) -> Setup | None:
        if go is None:
            return None
        if go not in ("end", "step", "transition"):
            raise InputError(f'go must be "end", "step", "transition" or None, not {go!r}.')
        agent = self._own_agent(agent)
        setup = self._as_forked(agent)
        setup.context.check(self._log)
        self.agent = agent
        return setup

    def _as_forked(self, agent: Setup) -> Setup:
        """Instructions that a fork changed hold for as long as it goes on."""
        fork = self.log.fold.fork
        if fork is None or "instructions" not in fork.payload:
            return agent
        instructions = self._log.masker.reveal(fork.payload["instructions"])
        return agent if agent.instructions == instructions else agent.but(instructions=instructions)

    def _block(self, agent: Setup | None, go: Until | None, first: Action | None = None) -> Self:
        try:
            background.wait(self._driver.drive(self._setup(agent, go), go, first))
        except KeyboardInterrupt as interrupt:
            self._interrupted(interrupt)
            raise
        except CancelledError:
            pass  # `interrupt` or `stop` was called from elsewhere.
        return self

    def _interrupted(self, interrupt: KeyboardInterrupt) -> None:
        self.interrupt()
        interrupt.add_note(f"Run {self.id} is paused. agent.resume({self.id!r}) goes on, and ol.last_run() finds it.")
