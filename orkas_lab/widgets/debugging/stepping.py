"""Moving through a run: over what is recorded by a cursor, and past its end by driving the run."""

import operator
import threading
from concurrent import futures
from contextlib import nullcontext, suppress
from typing import Any, Self

from orkas_lab.arguments import explains_arguments
from orkas_lab.errors import InputError, JournalError, RunStateError
from orkas_lab.journal.archive import Archive
from orkas_lab.kernel.breakpoints import Breakpoint, Predicate
from orkas_lab.kernel.driver import Until
from orkas_lab.kernel.machine import Status
from orkas_lab.kernel.run import Run
from orkas_lab.kernel.setup import Setup
from orkas_lab.kernel.state import ExecutionState
from orkas_lab.widgets.base import Widget, request
from orkas_lab.widgets.debugging import notebook
from orkas_lab.widgets.debugging.cursor import Cursor
from orkas_lab.widgets.debugging.scanning import Scan
from orkas_lab.widgets.debugging.transcript import Marks

NO_AGENT = "This run was loaded, so it has no model or tools. Open it with yours: ol.Debugger(run, agent=agent)."
POLL_SECONDS = 0.4
QUICK_SECONDS = 0.015
"""A click waits this long for the run, so that a quick step is painted once and not twice."""
SCAN_SECONDS = 0.2
"""How often a long Continue over a recording shows where it has got."""


@explains_arguments
class Stepper(Widget):
    """Each control blocks until the run has stopped, unless `wait=False`."""

    run: Run
    """The run that is shown."""

    def __init__(self, run: Run, step: int | None, index: int | None, agent: Setup | None) -> None:
        if agent is not None and not isinstance(agent, Setup):
            raise InputError(f"agent= takes an ol.Agent, not {type(agent).__name__}.")
        self._runs: dict[str, Run] = {}
        self._set_going: set[Run] = set()
        self._closed = threading.Event()
        self._scanner: threading.Thread | None = None
        self._show(run, step, index, agent)
        super().__init__()
        self._unsubscribe = run.subscribe(self._changed)
        notebook.cells.add(self)
        threading.Thread(target=self._poll, name="orkas-debugger", daemon=True).start()

    def _show(self, run: Run, step: int | None, index: int | None, agent: Setup | None) -> None:
        if not isinstance(run, Run):
            raise InputError(
                f"The Debugger takes one run, not {type(run).__name__}. Get one from agent.start(task), "
                "ol.last_run(), ol.Journal(path).run(id) or ol.load(path).run(id)."
            )
        cursor, index = Cursor(run.log), _checked_index(index)
        _catch_up(run)
        if step is not None:
            cursor.to_step(step)
        run.agent = agent or run.agent
        self.run, self._cursor, self._call, self._marks = run, cursor, index, Marks()
        self._runs[run.id] = run
        self._go: Until = "end"
        self._recorded_stop: str | None = None

    def show_run(self, run: Run, step: int | None = None, index: int | None = None) -> Self:
        """Show another run here, such as a branch."""
        with self._lock:
            self._show(run, step, index, None)
            self._unsubscribe()
            self._unsubscribe = run.subscribe(self._changed)
        self._changed()
        return self

    @property
    def runs(self) -> list[Run]:
        """Every run that has been shown here."""
        return list(self._runs.values())

    @property
    def state(self) -> ExecutionState:
        """The state at the selected moment."""
        _catch_up(self.run)
        with self.run.log.lock:
            return self._cursor.fold().state()

    @property
    def step_number(self) -> int:
        """The selected step, from 1. The start of the run is 0."""
        with self.run.log.lock:
            return self._cursor.step

    @property
    def position(self) -> int:
        """How many events lie before the selected moment."""
        return self._cursor.position

    def go_to(self, step: int, index: int | None = None) -> None:
        """Select the end of a step, and with `index` one of its calls. -1 is the last step."""
        index = _checked_index(index)
        _catch_up(self.run)
        self._cursor.to_step(step)
        self._moved(index)

    def go_to_event(self, position: int) -> None:
        """Select the moment just after the event at `position`."""
        self._cursor.seek(operator.index(position) + 1)
        self._moved(self.run.log.events[self.position - 1].payload.get("index"))

    def step(self, wait: bool = True) -> None:
        """One step on. Past what is recorded, the agent takes one decision and acts on it."""
        if self._cursor.at_end:
            self._drive("step", wait)
            return
        self._cursor.forward()
        self._moved()

    def back(self) -> None:
        """One step back. Nothing is undone: the run stays as it is."""
        self._cursor.back()
        self._moved()

    def next_transition(self, wait: bool = True) -> None:
        if self._cursor.at_end:
            self._drive("transition", wait)
            return
        self._cursor.next_transition()
        self._moved()

    def previous_transition(self) -> None:
        self._cursor.previous_transition()
        self._moved()

    def resume(self, wait: bool = True) -> None:
        """Continue to a breakpoint, a call that waits for a person, or the end."""
        if self._cursor.at_end:
            self._drive("end", wait)
            return
        scan = self._cursor.scan = Scan(self.run.log, self.position, self.run.breakpoints)
        if not self._scan_for(QUICK_SECONDS, scan, wait):
            return
        if wait:
            self._scan_on(scan, wait)
        else:
            self._scanner = threading.Thread(target=self._scan_apart, args=[scan], name="orkas-scan", daemon=True)
            self._scanner.start()

    def next_failure(self, backwards: bool = False) -> None:
        """Select the nearest step with a failed call or an unusable reply, if there is one."""
        with self.run.log.lock:
            self._marks.of(self.run.log.fold)
        step = self._marks.failure(self.step_number, backwards)
        if step is None:
            return
        self.go_to(step, next((call.index for call in self.run.log.fold.steps[step - 1].calls if call.error), None))

    @request
    def pause(self) -> None:
        """Pause once the model call or tool call under way has ended."""
        self._halt()
        self.run.pause()

    @request
    def interrupt(self) -> None:
        """Pause at once. A model call or a read is dropped, and a write is left to finish."""
        self._halt()
        for run in self.runs:
            if run.is_running:
                run.interrupt()

    @request
    def stop(self) -> None:
        """End the run as "cancelled"."""
        self.run.stop()
        self.go_to(-1 if self.run.log.fold.steps else 0)

    def wait(self, timeout: float | None = None) -> None:
        """Block until the run has stopped."""
        if self._scanner is not None:
            self._scanner.join(timeout)
        self.run.wait(timeout)

    def break_on(
        self, state: str | None = None, tool: Any = None, error: bool = False, when: Predicate | None = None
    ) -> Breakpoint:
        """Pause on entering a state, before a tool runs, after a failure, or when `when(state)` turns true."""
        point = self.run.breakpoints.add(state, tool, error, when)
        self._changed()
        return point

    def close(self) -> None:
        """Also pause the runs that were set going from here."""
        if hasattr(self, "_unsubscribe") and not self._closed.is_set():
            self._closed.set()
            self._unsubscribe()
            notebook.cells.remove(self)
            self._let_go()
        super().close()

    def _let_go(self) -> None:
        self._halt()
        for run in self._set_going.copy():
            if run.is_running:
                run.interrupt()

    @property
    def _is_recording(self) -> bool:
        fold = self.run.log.fold
        return isinstance(self.run.store, Archive) or ("imported_from" in fold.start and fold.fork is None)

    @property
    def _is_driven_elsewhere(self) -> bool:
        run = self.run
        return not (run.is_running or run.log.is_claimed_here) and run.store.is_claimed(run.id)

    def _obstacle(self) -> str | None:
        """Why the run cannot be set going."""
        if self._is_recording:
            return "recording"
        if self.run.is_running or self._is_driven_elsewhere:
            return "running"
        if self.run.log.fold.status is Status.TERMINATED:
            return "ended"
        return "no_agent" if self.run.agent is None else None

    def _moved(self, call: int | None = None) -> None:
        self._call, self._recorded_stop = call, None
        self._changed()

    def _scan_for(self, seconds: float, scan: Scan, wait: bool) -> bool:
        """True if there is more to go through. Past the recording's end, the run itself goes on."""
        scan.advance(seconds)
        # A click must not show another run just before this one is set going.
        with nullcontext() if wait else self._lock:
            if not self._cursor.follow(scan):
                return False
            self._call, self._recorded_stop = None, scan.reason
            self._changed()
            if scan.is_over and scan.reason is None and self._obstacle() is None:
                self._drive("end", wait)
        return not scan.is_over

    def _scan_on(self, scan: Scan, wait: bool) -> None:
        try:
            while self._scan_for(SCAN_SECONDS, scan, wait):
                pass
        finally:
            if self._cursor.scan is scan:
                self._halt()

    def _scan_apart(self, scan: Scan) -> None:
        try:
            self._scan_on(scan, wait=False)
        except Exception as error:
            self._show_error(error)

    def _halt(self) -> None:
        if self._cursor.scan is not None:
            self._cursor.halt()
            self._changed()

    def _drive(self, go: Until, wait: bool) -> None:
        run, obstacle = self.run, self._obstacle()
        if obstacle == "no_agent":
            raise RunStateError(NO_AGENT)
        self._cursor.to_end()
        self._moved()
        if obstacle is not None:
            return
        self._go, self._problem = go, ""
        self._set_going.add(run)
        earlier, started = run.exceptions, run.start(go)

        def stopped(_: object = None) -> None:
            if raised := [error for call, error in run.exceptions.items() if call not in earlier]:
                notebook.offer_to_debug(raised[-1])
            if not started.cancelled() and (error := started.exception()) is not None:
                self._show_error(error)

        if wait:
            run.wait()
            stopped()
        else:
            started.add_done_callback(stopped)
            futures.wait([started], QUICK_SECONDS)

    def _poll(self) -> None:
        """Another process, or another object for the same run, can only be heard of through the store."""
        seen: object = None
        while not self._closed.wait(POLL_SECONDS):
            run = self.run
            _catch_up(run)
            with suppress(JournalError):
                now = self._is_driven_elsewhere, run.is_running, run.notes, [*map(repr, run.breakpoints)]
                if seen != (seen := now):
                    self._changed()

    @request
    def _move(self, how: str, seen: int | None) -> None:
        """`seen` is the run's length in the view. A click that was queued behind a busy cell must not drive the run."""
        if seen == len(self.run.log.events) or not self._cursor.at_end:
            {"step": self.step, "transition": self.next_transition, "continue": self.resume}[how](wait=False)

    @request
    def _move_back(self, how: str) -> None:
        {"step": self.back, "transition": self.previous_transition}[how]()

    @request
    def _select(self, step: int, index: int | None = None) -> None:
        self.go_to(step, index)

    @request
    def _select_event(self, position: int) -> None:
        self.go_to_event(position)

    @request
    def _select_failure(self, backwards: bool) -> None:
        self.next_failure(backwards)


def _checked_index(index: int | None) -> int | None:
    """At once, since a wrong one would only fail the next paint."""
    return None if index is None else operator.index(index)


def _catch_up(run: Run) -> None:
    with suppress(JournalError):  # What has been read stays on show if its file goes away.
        run.refresh()
