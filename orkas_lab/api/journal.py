"""Stored runs, and finding the latest after a restart."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from orkas_lab.arguments import explains_arguments
from orkas_lab.errors import InputError, JournalError
from orkas_lab.files import PathLike, as_path, replacing, state_folder
from orkas_lab.journal.store import DEFAULT_JOURNAL, open_store
from orkas_lab.kernel.run import Run
from orkas_lab.kernel.setup import Setup
from orkas_lab.traces.run_ids import whole_id

_remembered: tuple[str, Path] | None = None


@explains_arguments
class Journal:
    """The runs in one SQLite file. It can be read while other processes write to it."""

    def __init__(self, path: PathLike = DEFAULT_JOURNAL) -> None:
        if not isinstance(path, str | os.PathLike) or str(path) in ("", ":memory:"):
            raise InputError(f'A journal is a file, such as "runs.db", so {path!r} cannot name one.')
        self.store = open_store(as_path(path))
        self.path = self.store.path

    def runs(self, agent: Setup | None = None) -> list[Run]:
        """Oldest first. A run's events are read when first needed."""
        return [Run(self.store, run_id, agent=agent) for run_id in self.store.run_ids()]

    def run(self, run_id: str, agent: Setup | None = None) -> Run:
        """One run, by its id or a unique start of it, such as the Debugger shows."""
        run = Run(self.store, whole_id(run_id, self._ids_starting_with) or run_id, agent=agent)
        run.refresh()
        return run

    def _ids_starting_with(self, start: str) -> list[str]:
        return [start] if self.store.has(start) else [one for one in self.store.run_ids() if one.startswith(start)]

    def __fspath__(self) -> str:
        """So that whatever takes a journal's path, such as `ol.load`, takes the journal too."""
        return str(self.path)

    def __repr__(self) -> str:
        return f"<Journal {self.path}: {len(self.store.run_ids()):,} runs>"


@explains_arguments
def last_run(journal: PathLike | Journal | None = None, agent: Setup | None = None) -> Run:
    """The run that was last worked on, in `journal`, else the agent's, else the one last used from this folder."""
    found = getattr(agent, "journal", None) if journal is None else journal
    found = found if isinstance(found, Journal) else Journal(found or _last_journal())
    if (run_id := found.store.latest()) is None:
        raise JournalError(f"{found.path} has no runs. If yours are in another file, name it: ol.last_run('runs.db').")
    return found.run(run_id, agent)


def remember_journal(path: Path) -> None:
    global _remembered
    with suppress(OSError):
        if _remembered != (here := (os.getcwd(), path)):  # noqa: PTH109  (on every run; Path.cwd is slower)
            _remembered = here
            with replacing(_pointer()) as scratch:
                scratch.write_bytes(os.fsencode(path))


def _last_journal() -> Path:
    with suppress(OSError):
        if (path := Path(os.fsdecode(_pointer().read_bytes()))).exists():
            return path
    return DEFAULT_JOURNAL


def _pointer() -> Path:
    return state_folder() / "journals" / hashlib.blake2b(os.fsencode(Path.cwd()), digest_size=12).hexdigest()
