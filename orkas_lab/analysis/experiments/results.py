"""What is kept of a trial, and to what a failure is put down."""

from collections.abc import Iterator, Sequence

import msgspec

from orkas_lab.analysis.experiments.checking import Failure
from orkas_lab.journal.events import CallError
from orkas_lab.journal.masking import masked_start
from orkas_lab.kernel.fold import Fold
from orkas_lab.kernel.run import Run
from orkas_lab.models.failures import says_overflow
from orkas_lab.team.values import DEADLOCK_PREFIX

STANDSTILL = "Every agent was waiting for another, so the experiment ended the task."
_LONGEST_DETAIL = 500


class Result(msgspec.Struct, frozen=True):
    runs: list[str]
    """The trial's own run, and then those that it led to."""
    passed: bool | None = None
    """None while it waits for a person."""
    cause: str | None = None
    detail: str | None = None
    steps: int | None = None
    tokens: int | None = None
    seconds: float | None = None
    deadlocks_broken: int | None = None
    scripted: bool = False


def measure(runs: Sequence[Run], failure: Failure | None, is_timed: bool) -> Result:
    """`failure` is the checker's word on a finished run. What went wrong on the way comes before it."""
    folds = [run.log.fold for run in runs]
    passed = folds[0].outcome == "finished" and failure is None
    if not passed and not (failure and failure.cause == "checker_error"):
        failure = next(_mishaps(folds), failure)
    is_counted = any(fold.steps for fold in folds) and not any(fold.calls_without_usage for fold in folds)
    began, ended = runs[0].log.events[0].timestamp, folds[0].last_time
    return Result(
        [run.id for run in runs],
        passed,
        failure.cause if failure else None,
        masked_start(failure.detail, _LONGEST_DETAIL) if failure else None,
        sum(len(fold.steps) for fold in folds),
        sum(fold.usage.total_tokens or 0 for fold in folds) if is_counted else None,
        ended - began if is_timed and began and ended else None,
        sum(event.event_type == "DeadlockDetected" for run in runs for event in run.log.events),
        any(fold.configuration.scripted for fold in folds),
    )


def _mishaps(folds: list[Fold]) -> Iterator[Failure]:
    """The most telling first."""
    ends = [(fold.outcome, fold.reason or "") for fold in folds if fold.outcome not in ("finished", None)]
    errors = [error for fold in folds for error in _never_put_right(fold)]
    yield from (Failure("deadlock", reason) for _, reason in ends if reason == STANDSTILL)
    yield from (
        Failure("context_overflow", reason) for end, reason in ends if end == "failed" and says_overflow(reason)
    )
    yield from (Failure("bad_arguments", error["message"]) for error in errors if error["kind"] == "invalid_arguments")
    yield from (Failure("deadlock", error["message"]) for error in errors if DEADLOCK_PREFIX in error["message"])
    for end, reason in ends:
        if not reason.startswith(DEADLOCK_PREFIX):
            yield Failure("model_error" if end == "failed" else str(end), reason)
    yield from (Failure("tool_error", error["message"]) for error in errors)


def _never_put_right(fold: Fold) -> list[CallError]:
    """The errors in the last step that used each tool. A refusal by the loop guard hides the error that it repeats."""
    latest: dict[str, list[CallError]] = {}
    for step in fold.steps:
        calls = [call for call in step.calls if not (call.error and call.error["kind"] == "loop")]
        latest |= {call.tool: [] for call in calls}
        for call in calls:
            if call.error:
                latest[call.tool].append(call.error)
    errors = [error for found in latest.values() for error in found]
    if fold.outcome == "finished":  # To answer without the refused wait is the way out of a deadlock.
        return [error for error in errors if DEADLOCK_PREFIX not in error["message"]]
    return errors
