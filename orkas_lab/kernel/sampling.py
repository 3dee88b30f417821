"""One decision asked for many times, with no tool run: was it a fluke, and does an edit fix it?"""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from orkas_lab.errors import InputError, ModelError, ModelSetupError
from orkas_lab.gateway.registry import Registry
from orkas_lab.journal.values import Call, Decision, ToolSpec, Usage
from orkas_lab.kernel.branches import arguments_key
from orkas_lab.kernel.log import RunLog
from orkas_lab.kernel.machine import Status
from orkas_lab.kernel.planning import Planner, current_tools
from orkas_lab.kernel.setup import Setup
from orkas_lab.models.base import Progress
from orkas_lab.models.scripted import as_decision

if TYPE_CHECKING:
    import pandas as pd

MAX_SAMPLES = 1_000
AT_ONCE = 5
Grouping = Literal["arguments", "tool"]


class Group(msgspec.Struct, frozen=True):
    decision: str
    count: int
    share: float
    as_recorded: bool
    """Whether the run itself decided so."""


@dataclass(frozen=True)
class Samples:
    step: int
    decisions: list[Decision]
    """Their arguments are repaired, as the gateway would. A failed model call is one with a `problem`."""
    recorded: Decision | None
    scripted: bool
    tools: dict[str, ToolSpec]

    def groups(self, by: Grouping = "arguments") -> list[Group]:
        """Commonest first. By "tool", arguments and the wording of answers are ignored."""
        if by not in ("arguments", "tool"):
            raise InputError(f'Group by "arguments" or "tool", not {by!r}.')
        counts = Counter(_name(decision, by, self.tools) for decision in self.decisions).most_common()
        recorded = self.recorded and _name(self.recorded, by, self.tools)
        return [Group(name, count, count / len(self.decisions), name == recorded) for name, count in counts]

    def table(self, by: Grouping = "arguments") -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(msgspec.to_builtins(self.groups(by)))

    @property
    def usage(self) -> Usage:
        return sum((decision.usage for decision in self.decisions if decision.usage), Usage())

    def __repr__(self) -> str:
        rows = (
            f"{group.count:>5}  {group.share:>4.0%}  {group.decision[:100]!r}{'  (as recorded)' * group.as_recorded}"
            for group in self.groups()[:20]
        )
        title = f"{len(self.decisions)} samples of step {self.step}{' from a scripted model' * self.scripted}"
        return "\n".join([title, *rows])


async def sample(log: RunLog, setup: Setup, count: int, recorded: Decision | None) -> Samples:
    """`log` is a scratch branch that is ready for the decision."""
    if isinstance(count, bool) or not hasattr(count, "__index__") or not 1 <= count <= MAX_SAMPLES:
        raise InputError(f"Ask for 1 to {MAX_SAMPLES:,} samples, not {count!r}.")
    if recorded is None and log.fold.status is Status.TERMINATED:
        steps = len(log.fold.steps)
        raise InputError(f"The run ends with step {steps}. Sample that one, or give a further message with message=.")
    prompt, registry = await Planner(log, setup).request(), await current_tools(log, setup)
    turns = asyncio.Semaphore(AT_ONCE)

    async def once() -> Decision:
        async with turns:
            try:
                return as_decision(await setup.model.decide(prompt, Progress()))
            except ModelSetupError:
                raise
            except ModelError as error:
                return Decision(problem=str(error))

    def comparable(decision: Decision) -> Decision:
        plain = msgspec.to_builtins(msgspec.structs.replace(decision, calls=_repaired(decision.calls, registry)))
        return msgspec.convert(log.masked(plain), Decision)

    tasks = [asyncio.ensure_future(once()) for _ in range(count)]
    try:
        decisions = await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
    tools = {name: tool.spec for name, tool in registry.tools.items()}
    return Samples(
        prompt.step, [*map(comparable, decisions)], recorded and comparable(recorded), setup.model.scripted, tools
    )


def _repaired(calls: Sequence[Call], registry: Registry) -> tuple[Call, ...]:
    def arguments(call: Call) -> Any:
        tool = registry.tools.get(call.tool)
        repaired = registry.repairer(tool).repair(call.arguments) if tool else None
        return call.arguments if repaired is None or repaired.errors else repaired.value

    return tuple(Call(call.tool, arguments(call), call.id) for call in calls)


def _name(decision: Decision, by: Grouping, tools: dict[str, ToolSpec]) -> str:
    if decision.problem is not None:
        return "unusable" if by == "tool" else f"unusable: {decision.problem}"
    if not decision.calls:
        return "answer" if by == "tool" else f"answer: {' '.join(decision.text.split())}"
    if by == "tool":
        return ", ".join(call.tool for call in decision.calls)
    return ", ".join(
        f"{call.tool}({arguments_key(call.arguments, tools.get(call.tool)).decode()})" for call in decision.calls
    )
