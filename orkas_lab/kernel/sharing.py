"""Taking runs out of their journal, and bringing in those that came from a file."""

import hashlib
from pathlib import Path

import msgspec
from msgspec.structs import replace

from orkas_lab.errors import RunStateError
from orkas_lab.files import PathLike, as_path
from orkas_lab.journal.bundle import write_bundle
from orkas_lab.journal.events import Event
from orkas_lab.journal.lineage import ancestors, own_events
from orkas_lab.journal.protocol import Store
from orkas_lab.journal.records import canonical

_VARYING = frozenset({"traceback", "first_token", "seconds", "process"})


def export(store: Store, run_id: str, path: PathLike) -> Path:
    run_ids = [*reversed(ancestors(store, run_id)), run_id]
    events = [event for member in run_ids for event in own_events(store, member)]
    return write_bundle(path, events, [(member, note) for member in run_ids for note in store.notes(member)])


def freeze(store: Store, run_id: str, path: PathLike) -> Path:
    """One line of events under one name, without times, tracebacks, run ids or people, so git shows real changes."""
    events = store.read(run_id)
    if not any(event.event_type == "ModelDecided" for event in events):
        raise RunStateError(f"Run {run_id} has no steps, so there is nothing to freeze.")
    people = {event.payload["by"] for event in events if "by" in event.payload}
    return write_bundle(path, [_steady(event, as_path(path).stem, people) for event in events], [])


def _steady(event: Event, name: str, people: set[str]) -> Event:
    payload = {key: value for key, value in event.payload.items() if key not in (*_VARYING, "recording", "related")}
    if isinstance(payload.get("error"), dict):
        payload["error"] = {key: value for key, value in payload["error"].items() if key not in _VARYING}
    payload |= {key: "a person" for key in ("by", "allowed_by") if payload.get(key) in people}
    if event.event_type == "RunForked":
        payload["parent"] = name
    elif event.event_type == "LockWaited":
        payload["seconds"] = 0.0
    return replace(event, payload=payload, timestamp=None, trace_id=name, parent_trace_id=None)


def adopt(source: Store, run_id: str, target: Store) -> str:
    """Copy a run and its ancestors into `target`, so that a fork there can point at it. Returns its id there."""
    parent = None
    for member in [*reversed(ancestors(source, run_id)), run_id]:
        events, name = own_events(source, member), member
        # Other tools' ids are not unique: two files may each have a run "0".
        if target.has(member) and _digest(own_events(target, member)[: len(events)]) != _digest(events):
            name = f"{member}~{_digest(events)}"
        if not target.has(name):
            events = [replace(event, trace_id=name) for event in events]
            if parent is not None:
                events[0] = replace(events[0], payload=events[0].payload | {"parent": parent})
            target.create(events, parent)
        parent = name
    return name


def _digest(events: list[Event]) -> str:
    content = [(event.event_type, msgspec.to_builtins(event.payload)) for event in events]
    return hashlib.blake2b(canonical(content), digest_size=4).hexdigest()
