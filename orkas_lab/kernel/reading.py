"""Everything that can be read from a run. It is always current, even while another process drives the run."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orkas_lab.errors import InputError, JournalError
from orkas_lab.files import PathLike
from orkas_lab.journal.events import Event
from orkas_lab.journal.prompt import Prompt
from orkas_lab.journal.protocol import Store
from orkas_lab.journal.records import Note, Step
from orkas_lab.journal.values import Outcome, Usage
from orkas_lab.kernel import sharing
from orkas_lab.kernel.audit import audit_table
from orkas_lab.kernel.driver import CRASHED, lost_its_attempt
from orkas_lab.kernel.fold import Fold
from orkas_lab.kernel.forking import check_steps, checked_text, missing_from
from orkas_lab.kernel.log import RunLog
from orkas_lab.kernel.machine import Status
from orkas_lab.kernel.prompting import assemble
from orkas_lab.kernel.state import ExecutionState, PendingCall

if TYPE_CHECKING:
    import pandas as pd


class ReadableRun:
    def __init__(self, store: Store, run_id: str, log: RunLog | None = None) -> None:
        self.id = run_id
        self.store = store
        self._log = log or RunLog(run_id, store)

    @property
    def log(self) -> RunLog:
        """The events in memory with their fold. They are read from the store on first use."""
        if not self._log.events:
            self._log.sync()
        return self._log

    def refresh(self) -> bool:
        """Take in what another process has stored. True if there was any."""
        return self._log.sync()

    def subscribe(self, listener: Callable[[], None]) -> Callable[[], None]:
        """Call `listener`, on any thread, whenever the run changes here. Returns the function that unsubscribes."""
        self._log.listeners.append(listener)
        return lambda: self._log.listeners.remove(listener)

    def _catch_up(self) -> None:
        log = self.log
        with suppress(JournalError):  # What has been read stays readable if its file is deleted.
            log.sync()

    @property
    def _fold(self) -> Fold:
        self._catch_up()
        return self.log.fold

    @property
    def task(self) -> str:
        return self._fold.task

    @property
    def metadata(self) -> dict[str, Any]:
        return dict(self._fold.start.get("metadata", {}))

    @property
    def status(self) -> Status:
        return self._fold.status

    @property
    def outcome(self) -> Outcome | None:
        return self._fold.outcome

    @property
    def reason(self) -> str | None:
        """Why it ended, for any outcome but "finished"."""
        return self._fold.reason

    @property
    def output(self) -> str | None:
        """The final answer. In the process that made the run, credentials in it are not masked."""
        answer: str | None = self.log.masker.reveal(self._fold.answer)
        return answer

    @property
    def usage(self) -> Usage:
        return self._fold.usage

    @property
    def steps(self) -> list[Step]:
        return self._fold.steps[:]

    @property
    def events(self) -> list[Event]:
        position = self._fold.position
        return self.log.events[:position]

    @property
    def state(self) -> ExecutionState:
        with self.log.lock:
            return self._fold.state()

    @property
    def pending(self) -> list[PendingCall]:
        """The calls that wait for a person."""
        log = self.log
        with log.lock:
            was_driven = any(call.status == "running" for call in self._fold.open_calls) and self._is_driven()
            # Read again, since the driver may have finished the call just before it let go.
            waiting = []
            for call in self._fold.open_calls:
                if call.status in ("review", "unknown"):
                    waiting.append(PendingCall.of(self.id, call))
                elif not was_driven and lost_its_attempt(log, call) and not self._is_driven():
                    waiting.append(PendingCall.of(self.id, call).cut_off(CRASHED))
            return [] if "imported_from" in log.fold.start and log.fold.fork is None else waiting

    def _is_driven(self) -> bool:
        return self.log.is_claimed_here or self.store.is_claimed(self.id)

    @property
    def missing(self) -> list[str]:
        """For an imported run: what its source did not record, and what a fork does about that."""
        return missing_from(self.log)

    def state_at(self, n: int) -> ExecutionState:
        """The state after `n` steps."""
        log = self.log
        with log.lock:
            if not (isinstance(n, int) and 0 <= n < len(log.fold.steps)):
                self._catch_up()  # Only the last step can have changed elsewhere.
            check_steps(log, n)
            return log.fold_at(log.step_end(n)).state()

    def state_at_event(self, position: int) -> ExecutionState:
        """The state after the first `position` events."""
        total = self._fold.position
        if not hasattr(position, "__index__") or not 0 <= position <= total:
            raise InputError(f"This run has {total} events, so give a number from 0 to {total}, not {position!r}.")
        return self.log.fold_at(position).state()

    def prompt_at(self, step: int) -> Prompt:
        """What the model was sent for the decision of `step`, counted from 1."""
        log = self.log
        return assemble(log.fold_at(self._step(step).requested + 1), log.events)

    def _step(self, number: int) -> Step:
        steps = self._fold.steps
        if not hasattr(number, "__index__") or not 1 <= number <= len(steps):
            raise InputError(f"This run has steps 1 to {len(steps)}, so there is no step {number!r}.")
        return steps[number - 1]

    def audit(self) -> "pd.DataFrame":
        """One row per tool call."""
        return audit_table(self.id, self.steps)

    @property
    def notes(self) -> list[Note]:
        return self.store.notes(self.id)

    def note(self, step: int, text: str = "", label: str = "") -> None:
        """Save a remark and a label on a step, or on the start as step 0. With neither, remove the step's note."""
        self.log.sync()  # It raises if the journal no longer has the run, whose note nobody could then find.
        check_steps(self.log, step)
        words = self.log.masked({"text": checked_text(text), "label": checked_text(label)})
        self.store.save_note(self.id, Note(int(step), **words))

    def export(self, path: PathLike) -> Path:
        """Write one file that `ol.load` opens.

        All of the run's messages, prompts, arguments and results go with it, as do its fork ancestors' and the notes.
        """
        return sharing.export(self.store, self.id, path)

    def freeze(self, path: PathLike) -> Path:
        """Write a baseline for `ol.check_baseline`: a small file for git, with the run's messages and results."""
        return sharing.freeze(self.store, self.id, path)
