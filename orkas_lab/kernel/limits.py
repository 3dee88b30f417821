"""The limits that end a run. They are checked between steps; only the time budget also cuts a step short."""

import time

from orkas_lab.journal.values import Outcome
from orkas_lab.kernel.fold import Fold
from orkas_lab.kernel.machine import Status
from orkas_lab.kernel.setup import Setup


def limit_reached(fold: Fold, setup: Setup, deadline: float | None = None) -> tuple[Outcome, str] | None:
    """The outcome to end with, and why."""
    if fold.status is Status.RETRYING and setup.loop_guard and setup.loop_guard.gives_up(fold.steps):
        return "loop", "The model kept repeating a call after being told that it was making no progress."
    if len(fold.steps) - fold.turn_began >= setup.max_steps:
        return "max_steps", f"It took max_steps={setup.max_steps} steps without an answer."
    if reason := _out_of_tokens(fold, setup) or _out_of_money(fold, setup):
        return "budget", reason
    if deadline is not None and time.monotonic() >= deadline:
        return "budget", out_of_time(setup)
    return None


def out_of_time(setup: Setup) -> str:
    return f"It worked for max_seconds={setup.max_seconds:g}."


def _out_of_tokens(fold: Fold, setup: Setup) -> str | None:
    if setup.max_tokens is None or (spent := fold.spent.tokens) < setup.max_tokens:
        return None
    about = "an estimated " if fold.estimated_tokens else ""
    return f"It used {about}{spent:,} tokens, and max_tokens={setup.max_tokens}."


def _out_of_money(fold: Fold, setup: Setup) -> str | None:
    if setup.max_cost is None or not fold.steps:
        return None
    if (cost := fold.spent.cost) >= setup.max_cost:
        return f"It cost ${cost:.4f}, and max_cost={setup.max_cost}."
    last, model = fold.steps[-1], setup.model
    unpriced = last.decision.usage is None or last.decision.usage.cost is None
    if unpriced and last.source == "live" and last.configuration.model == model.name and not model.scripted:
        return f"max_cost cannot be kept, as {model.name} has no known price. Use max_tokens."
    return None
