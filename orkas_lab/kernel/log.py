"""One run's events in memory, kept in step with its fold and its store."""

import asyncio
import os
import threading
import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from orkas_lab.errors import InputError, JournalError, RunBusyError
from orkas_lab.journal.conversion import to_json
from orkas_lab.journal.events import Event
from orkas_lab.journal.garbage import without_collection
from orkas_lab.journal.masking import Masker, may_hold_secret
from orkas_lab.journal.protocol import Claim, Store
from orkas_lab.kernel.fold import Checkpoint, Fold
from orkas_lab.kernel.machine import Trigger, transition

_STEPS_PER_CHECKPOINT = 4


def new_run_id() -> str:
    return os.urandom(8).hex()


class RunLog:
    """Events here are exactly as stored, masks included. Only `masker` knows the real values."""

    def __init__(self, run_id: str, store: Store | None, events: Iterable[Event] = ()) -> None:
        self.id = run_id
        self.store = store
        """None for a run that lives only in memory: an import, a replay or a sample."""
        self.agent_id = "agent"
        self.parent_trace_id: str | None = None
        self.masker = Masker()
        self.recording: RunLog | None = None
        """In a replay or a sample: the run that is being gone over."""
        self.listeners: list[Callable[[], None]] = []
        self.lock = threading.RLock()
        """Held while events are taken in. Hold it to read a consistent fold from another thread."""
        self._claim: Claim | None = None
        self._commit_due = self._must_sync = self._is_new = False
        self._reset(events)

    def _reset(self, events: Iterable[Event]) -> None:
        self.events: list[Event] = []
        self.fold = Fold()
        self._checkpoints = [Checkpoint(self.fold)]
        self._extend(events)

    def _extend(self, events: Iterable[Event]) -> None:
        try:
            for event in events:
                self._take(event)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"Event {event.position} of run {self.id} is no valid {event.event_type} ({error!r}). "
                "Was its file edited? Export or record the run again."
            ) from error
        finally:
            self._committed = len(self.events)
        if self.events:
            self.agent_id, self.parent_trace_id = self.events[-1].agent_id, self.events[-1].parent_trace_id

    def _take(self, event: Event) -> None:
        if event.event_type == "ModelRequested" and len(self.fold.steps) % _STEPS_PER_CHECKPOINT == 0:
            self.fold.close_step()
            self._checkpoints.append(Checkpoint(self.fold))
        self.fold.apply(event)
        self.events.append(event)

    def fold_at(self, position: int) -> Fold:
        """The fold over the first `position` events."""
        with self.lock:
            # A checkpoint is taken as its request is taken in, so it serves only the positions after it.
            nearest = max(bisect_right(self._checkpoints, position - 1, key=lambda c: c.position) - 1, 0)
            fold = self._checkpoints[nearest].restore()
            for event in self.events[fold.position : position]:
                fold.apply(event)
            return fold

    def prefix(self, position: int, run_id: str) -> "RunLog":
        """A log in memory that goes on from the first `position` events. It shares what can no longer change."""
        log = RunLog(run_id, None)
        with self.lock:
            log.events, log.fold, log._committed = self.events[:position], self.fold_at(position), position
            log._checkpoints = [checkpoint for checkpoint in self._checkpoints if checkpoint.position < position]
        log.masker, log.agent_id, log.parent_trace_id = self.masker.copy(), self.agent_id, self.parent_trace_id
        return log

    def step_end(self, steps: int) -> int:
        """The position after `steps` steps."""
        if steps:
            return self.fold.steps[steps - 1].end
        return self._checkpoints[1].position if len(self._checkpoints) > 1 else len(self.events)

    def sync(self) -> bool:
        """Take in what others have stored since. True if there was any."""
        with self.lock:
            if self.store is None or self._claim is not None:
                return False
            with nullcontext() if self.events else without_collection():
                if news := self.store.read(self.id, len(self.events)):
                    self._check_history(self.store)
                self._extend(news)
        if news:
            self.notify()
        return bool(news)

    def _check_history(self, store: Store) -> None:
        """A restored copy may hold less of the run than is known here, or may have gone on in another way."""
        if self.events:
            last = self.events[-1]
            if [event.timestamp for event in store.read(self.id, last.position)[:1]] != [last.timestamp]:
                raise JournalError(
                    f"The journal lacks part of run {self.id} that this process has seen. Was an older copy put in "
                    "its place? To go on from there, load the run again with ol.Journal(path).run(id, agent)."
                )

    def masked(self, payload: dict[str, Any]) -> dict[str, Any]:
        """A payload as it would be stored: a plain JSON copy, with credentials masked."""
        plain, data, _ = to_json(payload)
        stored: dict[str, Any] = self.masker.value(plain) if self.masker.has_secrets or may_hold_secret(data) else plain
        return stored

    def emit(self, event_type: str, payload: dict[str, Any]) -> Event:
        """Add an event. It is stored by the next `commit`, and at the latest when the caller next awaits."""
        return self.emit_masked(event_type, self.masked(payload))

    def emit_masked(self, event_type: str, payload: dict[str, Any]) -> Event:
        """`emit` for a payload that came from `masked`, or that holds nothing of the user's."""
        with self.lock:
            event = Event(
                len(self.events), event_type, payload, time.time(), self.id, self.parent_trace_id, self.agent_id
            )
            self._take(event)
        if self._claim is not None and not self._commit_due:
            self._commit_due = True
            asyncio.get_running_loop().call_soon(self._commit_idly)
        return event

    def move(self, trigger: Trigger, **details: str) -> None:
        payload = transition(self.fold.status, trigger)
        self.emit_masked("StateChanged", payload | self.masked(details) if details else payload)

    def commit(self, durable: bool = False) -> None:
        if self._committed < len(self.events):
            if self.store is not None and self._claim is not None:
                # An intent that could not be synced must not slip in with a later commit: its tool never ran.
                self._must_sync |= durable
                self.store.append(self._claim, self.events[self._committed :], self._must_sync)
                self._must_sync = False
            self._committed = len(self.events)
            self.notify()

    def _commit_idly(self) -> None:
        self._commit_due = False
        # A failure leaves the events uncommitted, and the driver's own next commit reports it.
        with suppress(JournalError):
            self.commit()

    def store_in(self, store: Store, parent: str | None = None) -> None:
        """Create the run in `store` from the events emitted so far."""
        store.create(self.events[self._committed :], parent)
        self.store, self._committed, self._is_new = store, len(self.events), True

    @property
    def claim(self) -> Claim | None:
        return self._claim

    @property
    def is_claimed_here(self) -> bool:
        return self._claim is not None

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Be the run's only writer. What could not be stored by the end is forgotten, so memory matches the store."""
        if self.store is None:
            yield
            self.commit()
            return
        if self._claim is not None:
            raise RunBusyError(f"Run {self.id} is running. Pause it or wait for it first.")
        claim = self.store.claim(self.id)
        try:
            with self.lock:
                if claim.position > len(self.events):
                    self.sync()
                elif claim.position < len(self.events) or not self._is_new:
                    self._check_history(self.store)
                self._claim, self._is_new = claim, False
            try:
                yield
            finally:
                self.commit()
        finally:
            with self.lock:
                if self._committed < len(self.events):
                    self._reset(self.events[: self._committed])
            try:
                self.store.release(claim)
            finally:
                self._claim = None  # Last, or another thread would take the store's claim for someone else's.

    def notify(self) -> None:
        for listener in self.listeners[:]:
            listener()
