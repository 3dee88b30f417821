"""Tests a connector alone, with no agent, and raises the load on it to find where it breaks."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from orkas_lab.connectors.contract import Capabilities
from orkas_lab.connectors.link import describe
from orkas_lab.connectors.metrics import distribution
from orkas_lab.connectors.placeholders import as_text
from orkas_lab.errors import InputError, OrkasError, ToolError
from orkas_lab.journal.masking import masked_start
from orkas_lab.terminal import printable_lines

if TYPE_CHECKING:
    from orkas_lab.connectors.base import Connector

LONGEST_DETAIL = 200

Probe = Callable[[], Awaitable[Any]]


@dataclass
class Step:
    name: str
    ok: bool
    milliseconds: float
    detail: str


@dataclass
class Level:
    """How the peer did with this many requests in flight."""

    concurrency: int
    requests: int
    errors: int
    per_second: float
    """Successful requests only, as is the latency."""
    latency_ms: dict[str, float | None]
    first_error: str | None


@dataclass(repr=False)
class Report:
    target: str
    steps: list[Step] = field(default_factory=list)
    levels: list[Level] = field(default_factory=list)

    @property
    def breaks_at(self) -> int | None:
        """The lowest concurrency at which a request failed."""
        return next((level.concurrency for level in self.levels if level.errors), None)

    @property
    def ok(self) -> bool:
        return all(step.ok for step in self.steps) and self.breaks_at is None

    def __repr__(self) -> str:
        lines = [self.target]
        for step in self.steps:
            detail = step.detail.replace("\n", "\n      ")
            lines.append(f"{'ok' if step.ok else 'FAIL':<6}{step.name} ({step.milliseconds:,.1f} ms): {detail}")
        if self.levels:
            lines += ["", "at once  requests  errors  per second   p50 ms   p95 ms", *map(_row, self.levels), ""]
            last = self.levels[-1]
            verdict = f"It breaks at {last.concurrency} at once: {last.first_error}"
            lines.append(verdict if last.errors else f"No request failed, up to {last.concurrency} at once.")
        return printable_lines("\n".join(lines))


def _row(level: Level) -> str:
    p50, p95 = ("-" if (ms := level.latency_ms[rank]) is None else f"{ms:,.1f}" for rank in ("p50", "p95"))
    return f"{level.concurrency:>7}{level.requests:>10,}{level.errors:>8,}{level.per_second:>12,.0f}{p50:>9}{p95:>9}"


async def check(
    connector: "Connector",
    operation: str | None = None,
    arguments: Mapping[str, Any] | None = None,
    *,
    concurrency: int | None = None,
    requests: int = 50,
    repeat_writes: bool = False,
) -> Report:
    """The load is `requests` calls of `operation`, or else health checks, at 1, 2, 4 and so on up to `concurrency`."""
    if requests < 1 or (concurrency is not None and concurrency < 1):
        raise InputError("concurrency and requests must be at least 1.")
    if concurrency and concurrency > connector.capacity:
        remedy = "Raise its max_pending." if connector.multiplexes else "It does not multiplex."
        raise InputError(f"{connector.name} sends at most {connector.capacity} at a time. {remedy}")
    report = Report(connector.target)
    if not await _step(report, "connect", partial(_greet, connector)):
        return report
    capabilities = await connector.acapabilities()
    await _step(report, "schemas", partial(_compile_schemas, capabilities))
    probe: Probe = partial(_ask_health, connector)
    usable = await _step(report, "health", probe)
    if operation is not None:
        if operation not in capabilities.operations:
            raise connector.no_such_operation(operation, capabilities)
        if concurrency and capabilities.operations[operation].effect == "write" and not repeat_writes:
            raise InputError(
                f"{operation} is a write, and a load test would repeat it many times. "
                "Choose a read, or allow it with --repeat-writes (repeat_writes=True)."
            )
        probe = partial(connector.acall, operation, arguments)
        usable = await _step(report, f"call {operation}", probe)
    if usable and concurrency:
        for width in sorted({min(2**power, concurrency) for power in range(concurrency.bit_length() + 1)}):
            report.levels.append(await _load(probe, width, max(requests, 2 * width)))
            if report.breaks_at:
                break
    return report


async def _step(report: Report, name: str, probe: Probe) -> bool:
    started = time.perf_counter()
    try:
        ok, detail = True, masked_start(as_text(await probe()), LONGEST_DETAIL)
    except OrkasError as error:
        ok, detail = False, describe(error)
    report.steps.append(Step(name, ok, 1000 * (time.perf_counter() - started), detail))
    return ok


async def _greet(connector: "Connector") -> str:
    await connector.connect()
    offered = await connector.acapabilities()
    reads = sum(operation.effect == "read" for operation in offered.operations.values())
    protocol = f"protocol {offered.protocol_version}; " if offered.protocol_version else ""
    return f"{protocol}operations: {reads} read, {len(offered.operations) - reads} write"


async def _compile_schemas(capabilities: Capabilities) -> str:
    faults = {name: operation.checker.schema_error for name, operation in capabilities.operations.items()}
    if unusable := [f"{name}: {fault}" for name, fault in faults.items() if fault]:
        raise ToolError("\n".join(unusable))
    return "all usable"


async def _ask_health(connector: "Connector") -> str:
    if not await connector.health_check():
        raise ToolError(connector.health_problem)
    return "answered"


async def _load(probe: Probe, width: int, requests: int) -> Level:
    seconds: list[float] = []
    errors: list[str] = []
    turns = iter(range(requests))

    async def work() -> None:
        for _ in turns:
            started = time.perf_counter()
            try:
                await probe()
            except OrkasError as error:
                errors.append(describe(error))
            else:
                seconds.append(time.perf_counter() - started)
            if errors:  # Going on would only restart a dead peer, or wait out more timeouts.
                return

    started = time.perf_counter()
    await asyncio.gather(*(work() for _ in range(width)))
    rate = len(seconds) / (time.perf_counter() - started)
    return Level(width, len(seconds) + len(errors), len(errors), rate, distribution(seconds), next(iter(errors), None))
