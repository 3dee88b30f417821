"""Our own journals and exported runs."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from orkas_lab.errors import InputError, JournalError
from orkas_lab.journal.database import APPLICATION_ID
from orkas_lab.traces.pieces import Piece
from orkas_lab.traces.readers.base import FileReader, Item
from orkas_lab.traces.tables import NoteRow, ReportRow

if TYPE_CHECKING:
    from orkas_lab.journal.archive import Archive
    from orkas_lab.journal.store import SqliteStore

JOURNAL = "orkas-journal"
EXPORTED_RUN = "orkas-run"
_ID_IN_HEADER = slice(68, 72)


class Journal(FileReader):
    @staticmethod
    def matches(start: bytes, path: Path) -> bool:
        # A journal that is being written for the first time has its header in the WAL.
        is_ours = int.from_bytes(start[_ID_IN_HEADER]) == APPLICATION_ID or Path(f"{path}-wal").exists()
        return start.startswith(b"SQLite format 3\0") and is_ours

    @staticmethod
    def read(piece: Piece) -> Iterable[Item]:
        from orkas_lab.journal.store import open_store

        return _runs(open_store(_plain(piece)), JOURNAL)


class ExportedRun(FileReader):
    @staticmethod
    def matches(start: bytes, path: Path) -> bool:
        return b'{"orkas_lab_run"' in start[:40].replace(b" ", b"")

    @staticmethod
    def read(piece: Piece) -> Iterable[Item]:
        from orkas_lab.journal.bundle import read_bundle

        return _runs(read_bundle(_plain(piece)), EXPORTED_RUN)


def _plain(piece: Piece) -> str:
    if piece.expanded:
        raise InputError(
            "It is a compressed journal or exported run. Unpack it, so that its runs can be opened in place."
        )
    return piece.path


def _runs(store: "SqliteStore | Archive", format: str) -> Iterable[Item]:
    from orkas_lab.traces.from_events import from_events

    for run_id in store.run_ids():
        try:
            recording = from_events(store.read(run_id), format)
        except JournalError as error:
            yield ReportRow(None, f"run {run_id}", "skipped", "unreadable", str(error))
            continue
        if format == EXPORTED_RUN:
            recording.notes = [NoteRow(run_id, note.step, note.text, note.label) for note in store.notes(run_id)]
        yield recording
