"""The limits that end a run. They are checked between steps; only the time budget also cuts a step short."""

import time

from orkas_lab.journal.values import Outcome
from orkas_lab.kernel.fold import Fold
from orkas_lab.kernel.machine import Status
from orkas_lab.kernel.setup import Setup
from orkas_lab.models.base import Model


def limit_reached(fold: Fold, setup: Setup, deadline: float | None = None) -> tuple[Outcome, str] | None:
    """The outcome to end with, and why."""
    if fold.status is Status.RETRYING and setup.loop_guard and setup.loop_guard.gives_up(fold.steps):
        return "loop", "The model kept repeating a call after being told that it was making no progress."
    if len(fold.steps) - fold.turn_began >= setup.max_steps:
        return "max_steps", f"It took max_steps={setup.max_steps} steps without an answer."
    if setup.max_tokens is not None and (reason := _out_of_tokens(fold, setup.max_tokens)):
        return "budget", reason
    if setup.max_cost is not None and (reason := _out_of_money(fold, setup.max_cost, setup.model)):
        return "budget", reason
    if deadline is not None and time.monotonic() >= deadline:
        return "budget", out_of_time(setup)
    return None


def out_of_time(setup: Setup) -> str:
    return f"It worked for max_seconds={setup.max_seconds:g}."


def _out_of_tokens(fold: Fold, max_tokens: int) -> str | None:
    if (spent := fold.spent.tokens) < max_tokens:
        return None
    about = "an estimated " if fold.estimated_tokens else ""
    return f"It used {about}{spent:,} tokens, and max_tokens={max_tokens}."


def _out_of_money(fold: Fold, max_cost: float, model: Model) -> str | None:
    if not fold.steps:
        return None
    if (cost := fold.spent.cost) >= max_cost:
        return f"It cost ${cost:.4f}, and max_cost={max_cost}."
    last = fold.steps[-1]
    unpriced = last.decision.usage is None or last.decision.usage.cost is None
    if unpriced and last.source == "live" and last.configuration.model == model.name and not model.scripted:
        return f"max_cost cannot be kept, as {model.name} has no known price. Use max_tokens."
    return None
