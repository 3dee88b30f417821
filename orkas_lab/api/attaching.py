"""`capture`, `intercept` and `debug`: the workbench for agents that are built on something else."""

import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self

from orkas_lab.api.journal import Journal, remember_journal
from orkas_lab.arguments import explains_arguments
from orkas_lab.attach.capture import SpanStore
from orkas_lab.errors import InputError, missing_extra
from orkas_lab.files import PathLike
from orkas_lab.gateway.tool import Tool
from orkas_lab.journal.store import DEFAULT_JOURNAL, SqliteStore, open_store
from orkas_lab.kernel.run import Run

if TYPE_CHECKING:
    from orkas_lab.api.traces import Traces
    from orkas_lab.attach.interceptor import Interceptor
    from orkas_lab.gateway.naming import ToolNames
    from orkas_lab.widgets.debugger import Debugger
    from orkas_lab.widgets.trace_explorer import TraceExplorer

REFRESH_SECONDS = 0.5
_on_ports: dict[int, "Interceptor | Capture"] = {}


@explains_arguments
def intercept(
    upstream: str = "openai",
    *,
    paused: bool = False,
    read_only: "ToolNames" = (),
    tools: Iterable[Tool] = (),
    journal: PathLike | Journal = DEFAULT_JOURNAL,
    port: int = 0,
) -> "Interceptor":
    """Listen on loopback in place of a model API, and record each conversation that passes as a run.

    Args:
        upstream: "openai", "anthropic" or the base URL that the program would have used.
        paused: Hold each new conversation before its first request goes out.
        read_only: The tools that a fork or a replay may let the program run again unasked.
        tools: The `ol.tool` objects through which a program in this process calls its tools.
        journal: The SQLite file that records the runs.
        port: By default any that is free.
    """
    from orkas_lab.attach.interceptor import Interceptor

    _free(port)
    interceptor = Interceptor(upstream, _store(journal), read_only, tools, port, paused)
    if port:
        _on_ports[port] = interceptor
    return interceptor


def debug(
    function: Callable[..., Any],
    *args: Any,
    read_only: "ToolNames" = (),
    tools: Iterable[Tool] = (),
    journal: PathLike | Journal = DEFAULT_JOURNAL,
    recording: Run | None = None,
) -> "Debugger":
    """Run `function(*args)` in the background, and return a Debugger that is paused before its first model call.

    Args:
        function: Sync or async. A fork calls it again, so it should start a conversation afresh.
        read_only: The tools that a fork or a replay may let it run again unasked.
        tools: `ol.tool` objects that it calls. Each is also recognised from its first call on.
        journal: The SQLite file that records the runs.
        recording: An earlier intercepted run to show, fork or replay. The function is then not started yet.
    """
    from orkas_lab.attach.launching import launch
    from orkas_lab.attach.program import Program
    from orkas_lab.widgets.debugger import Debugger

    if not callable(function):
        raise InputError("ol.debug takes the function itself, not its result: ol.debug(lambda: agent.invoke(...)).")
    debugger = Debugger(launch(Program(partial(function, *args), _store(journal), read_only, tools), recording))
    return debugger if recording is not None else debugger.show("program")


@explains_arguments
def capture(provider: Any = None, *, receiver: bool = False, port: int = 0) -> "Capture":
    """Collect OpenTelemetry spans as runs, beside whatever else they are sent to.

    Args:
        provider: A `TracerProvider`. By default the global one, which is made if there is none.
        receiver: Also take OTLP over HTTP on loopback, at `.endpoint`. Naming a port implies it.
        port: By default any that is free.
    """
    _free(port)
    made = Capture(provider, receiver or bool(port), port)
    if port:
        _on_ports[port] = made
    return made


class Capture:
    """One run for each trace, in memory. `traces.to_otlp(path)` saves them."""

    def __init__(self, provider: Any, receives: bool, port: int) -> None:
        self._closers: list[Callable[[], None]] = []
        self._closed = threading.Event()
        self._explorers: dict[TraceExplorer, int] = {}
        """Each with the number of spans that it shows."""
        self._traces: tuple[int, Traces] | None = None
        self.endpoint: str | None = None
        """The value for another process's OTEL_EXPORTER_OTLP_ENDPOINT."""
        if find_spec("opentelemetry.sdk") is not None:
            from orkas_lab.attach import processor

            self._spans = SpanStore(open_store(), processor.read)
            self._closers.append(processor.attach(provider, self._spans.arrivals).shutdown)
        elif receives:
            self._spans = SpanStore(open_store(), lambda span: span)
        else:
            raise missing_extra("Capturing this process's spans", "otel")
        if receives:
            from orkas_lab.attach.receiver import Receiver

            receiver = Receiver(self._spans.arrivals, port)
            self.endpoint = receiver.endpoint
            self._closers.append(receiver.server.close)
        threading.Thread(target=self._follow, name="orkas-capture", daemon=True).start()

    @property
    def runs(self) -> list[Run]:
        """Oldest first. Each grows as its spans end, and so does a Debugger that shows it."""
        return [self._spans.run(trace_id) for trace_id in self._spans.trace_ids()]

    def run(self, run_id: str) -> Run:
        """By its trace id or a unique start of it."""
        found = [trace_id for trace_id in self._spans.trace_ids() if trace_id.startswith(run_id)]
        if len(found) != 1:
            raise InputError(f"{len(found)} captured runs have an id that starts with {run_id!r}. See .runs.")
        return self._spans.run(found[0])

    @property
    def traces(self) -> "Traces":
        """All that has been captured so far, as `ol.load` would give it."""
        from orkas_lab.api.traces import Traces

        received = self._spans.gather()
        if self._traces is None or self._traces[0] != received:
            self._traces = received, Traces.from_spans(self._spans.spans(self._spans.trace_ids()))
        return self._traces[1]

    def explore(self) -> "TraceExplorer":
        """A TraceExplorer that follows the capture."""
        from orkas_lab.widgets.trace_explorer import TraceExplorer

        received = self._spans.gather()
        explorer = TraceExplorer(self.traces, live=True, open_run=self.run)
        self._explorers[explorer] = received
        return explorer

    def close(self) -> None:
        """Stop collecting. What has been captured stays."""
        self._closed.set()
        for close in self._closers:
            close()

    def _follow(self) -> None:
        """It rests several times as long as it worked, so a big capture takes little from the traced program."""
        is_last, pause = False, REFRESH_SECONDS
        while not is_last:
            is_last, began = self._closed.wait(pause), time.monotonic()
            received = self._spans.gather()
            for explorer, shown in self._explorers.copy().items():
                if explorer.comm is None:
                    del self._explorers[explorer]
                elif shown != received:
                    self._explorers[explorer] = received
                    explorer.update(self.traces)
            pause = max(REFRESH_SECONDS, 4 * (time.monotonic() - began))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        dropped = f", {self._spans.dropped:,} older ones dropped" if self._spans.dropped else ""
        return f"<Capture: {len(self._spans.trace_ids()):,} runs{dropped}>"


def _store(journal: PathLike | Journal) -> SqliteStore:
    journal = journal if isinstance(journal, Journal) else Journal(journal)
    remember_journal(journal.path)
    return journal.store


def _free(port: int) -> None:
    """A cell that is run again takes its port back."""
    if port in _on_ports:
        _on_ports.pop(port).close()
