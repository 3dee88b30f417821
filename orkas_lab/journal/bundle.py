"""A run as one JSON Lines file, for a colleague or for git. docs/formats.md describes it."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from orkas_lab.errors import InputError
from orkas_lab.files import PathLike, as_path, replacing
from orkas_lab.journal.archive import Archive
from orkas_lab.journal.events import FORMAT_VERSION, Event
from orkas_lab.journal.masking import Masker, learn_environment, mask_text
from orkas_lab.journal.protocol import Store
from orkas_lab.journal.records import Note

NOTICE = "This file holds the run's messages, prompts, tool arguments and results. Recognised credentials are masked."
_SQLITE_START = b"SQLite format 3"

Notes = list[tuple[str, Note]]
"""Each with its run's id."""


class _Header(msgspec.Struct):
    orkas_lab_run: int
    run_id: str = ""
    events: int = 0
    notice: str = ""
    notes: Notes = []


class _Line(msgspec.Struct, omit_defaults=True):
    """An event. Its position and who wrote it are given only where they do not follow from the line before."""

    type: str
    payload: dict[str, Any]
    time: float | None = None
    at: tuple[str, int, str | None, str] | None = None
    """trace_id, position, parent_trace_id and agent_id."""


def write_bundle(path: PathLike, events: Sequence[Event], notes: Notes) -> Path:
    path = as_path(path)
    # Masked again, for a secret that was registered only after someone saw it in the run.
    learn_environment()
    try:
        events, notes = _masked(events, notes)
    except RecursionError:
        raise InputError(
            "The run holds a value that is nested too deeply to mask; the limit is about 400 levels. "
            "Export its tables with traces.to_parquet."
        ) from None
    header = _Header(FORMAT_VERSION, events[-1].trace_id, len(events), NOTICE, notes)
    try:
        if _is_database(path):
            raise InputError(f"{path} is a journal or another database, and would be lost. Name a .jsonl file.")
        with replacing(path) as scratch:
            scratch.write_bytes(msgspec.json.Encoder().encode_lines([header, *_lines(events)]))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name a file in a folder you can write to.") from error
    return path


def _masked(events: Sequence[Event], notes: Notes) -> tuple[list[Event], Notes]:
    """A tool may name an event's type, and a user a run or an agent. Each name is masked alike wherever it stands."""
    masker, name = Masker(), cache(mask_text)
    events = [
        replace(
            event,
            payload=masker.value(event.payload),
            event_type=name(event.event_type),
            trace_id=name(event.trace_id),
            parent_trace_id=event.parent_trace_id and name(event.parent_trace_id),
            agent_id=name(event.agent_id),
        )
        for event in events
    ]
    return events, [
        (name(run), Note(note.step, masker.text(note.text), masker.text(note.label))) for run, note in notes
    ]


def _is_database(path: Path) -> bool:
    """A journal is known without opening it, since closing the file would drop this process's locks on it."""
    if not path.is_file():
        return False
    if Path(f"{path.resolve()}-host").exists():
        return True
    with path.open("rb") as file:
        return file.read(len(_SQLITE_START)) == _SQLITE_START


def read_bundle(path: PathLike, notes_store: Store | None = None) -> Archive:
    try:
        data = as_path(path).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {path}: {error}. Give a file that run.export or run.freeze wrote.") from error
    return parse_bundle(data, str(path), notes_store)


def parse_bundle(text: str, name: str, notes_store: Store | None = None) -> Archive:
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()] or [(1, "")]
    header: _Header = _decode(*lines[0], _Header, name)
    if header.orkas_lab_run > FORMAT_VERSION:
        raise InputError(
            f"{name} has format version {header.orkas_lab_run}, and this Orkas Lab reads up to {FORMAT_VERSION}. "
            "Upgrade Orkas Lab to open it."
        )
    events: list[Event] = []
    lengths: dict[str, int] = {}
    for number, raw in lines[1:]:
        line: _Line = _decode(number, raw, _Line, name)
        run_id, position, parent_trace_id, agent_id = line.at or (_after(events[-1]) if events else ("", -1, None, ""))
        if run_id not in lengths and line.type == "RunForked":
            fits = 0 < position <= lengths.get(str(line.payload.get("parent")), 0)
        else:
            fits = position == lengths.get(run_id, 0) and (line.type == "RunStarted") == (position == 0)
        if not fits:
            raise InputError(f"{name}, line {number}: events are missing or out of order. Export the run again.")
        lengths[run_id] = position + 1
        events.append(Event(position, line.type, line.payload, line.time, run_id, parent_trace_id, agent_id))
    if len(events) != header.events or not events:
        raise InputError(f"{name} has {len(events)} of its {header.events} events, so it was cut off. Copy it again.")
    return Archive(*_masked(events, header.notes), notes_store)


def _lines(events: Sequence[Event]) -> Iterator[_Line]:
    expected = None
    for event in events:
        at = event.trace_id, event.position, event.parent_trace_id, event.agent_id
        yield _Line(event.event_type, event.payload, event.timestamp, None if at == expected else at)
        expected = _after(event)


def _after(event: Event) -> tuple[str, int, str | None, str]:
    return event.trace_id, event.position + 1, event.parent_trace_id, event.agent_id


def _decode(number: int, line: str, kind: type, name: str) -> Any:
    try:
        return msgspec.json.decode(line, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        problem = "is no exported run" if kind is _Header else "is cut off or damaged"
        raise InputError(f"{name} {problem} (line {number}: {error}). Export the run again.") from None
