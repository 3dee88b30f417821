"""Labels given one at a time, in a file that only grows. The latest click on a hit is the one that holds."""

from pathlib import Path
from typing import Literal

import msgspec

from orkas_lab.analysis.retrieval.retrievers import Retriever
from orkas_lab.errors import InputError
from orkas_lab.files import PathLike, private_file
from orkas_lab.memory.memory import store_file


class Click(msgspec.Struct, frozen=True):
    store: str
    """The `identity` of the retriever that it was made on."""
    query: str
    """Its text, which outlives its id."""
    document: str | None
    """None for a click on the query itself, where `relevant` is false if it has no answer."""
    relevant: bool | None
    """None takes the label back."""
    format: Literal[1] = 1


class Clicks:
    """Unless a `path` is given, they are kept beside a memory's file, or else under the working folder."""

    def __init__(self, path: PathLike | None, retriever: Retriever, notes: list[str], queries: str = "") -> None:
        memory = retriever.memory
        file = store_file(memory.path) if memory and "://" not in memory.path else None
        usual = file.with_name(f"{file.name}.clicks.jsonl") if file else ".orkas/clicks.jsonl"
        self.path = path = Path(path or usual).expanduser().resolve()
        self._store = retriever.identity() + queries
        self.saved: list[Click] = []
        try:
            lines = path.read_bytes().splitlines() if path.exists() else []
        except OSError as error:
            raise self._failure(error) from error
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    self._take(msgspec.json.decode(line, type=Click))
            except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
                if number == 1:
                    raise InputError(f"{path} is not a file of clicks: {error}. Give another as clicks=.") from error
                notes.append(f"Line {number} of {path.name} was skipped: {error}.")

    def queries(self, only_added: bool) -> list[str]:
        """Those that were clicked on. The first click on one that was added says nothing about it."""
        first = {click.query: click for click in reversed(self.saved)}
        added = {query for query, click in first.items() if click.document is None and click.relevant is None}
        return [
            query for query in dict.fromkeys(click.query for click in self.saved) if query in added or not only_added
        ]

    def save(self, query: str, document: str | None, relevant: bool | None) -> Click:
        click = Click(self._store, query, document, relevant)
        try:
            with private_file(self.path).open("ab") as file:
                # The line break comes first, so that a line cut off by a crash cannot swallow this one.
                file.write(b"\n" + msgspec.json.encode(click))
        except OSError as error:
            raise self._failure(error) from error
        self._take(click)
        return click

    def _take(self, click: Click) -> None:
        if click.store == self._store:
            self.saved.append(click)

    def _failure(self, error: OSError) -> InputError:
        return InputError(f"Clicks cannot be kept in {self.path}: {error.strerror}. Give another file as clicks=.")
