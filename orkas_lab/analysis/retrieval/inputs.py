"""From whatever was passed as queries and labels to the queries that a retriever is tried on."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from orkas_lab.analysis.retrieval import readers
from orkas_lab.analysis.retrieval.missed_labels import check_for_missed_labels
from orkas_lab.analysis.retrieval.queries import Query, Unlabelled, join, match_documents
from orkas_lab.analysis.retrieval.readers import Label
from orkas_lab.analysis.retrieval.retrievers import Retriever, SavedResults
from orkas_lab.analysis.retrieval.tables import as_path
from orkas_lab.errors import InputError
from orkas_lab.journal.masking import mask_text
from orkas_lab.memory.checks import digest


class Inputs:
    """They are read before the retriever is opened, so that a fault in them costs no embedding."""

    def __init__(self, source: Any, queries: Any, labels: Any, vectors: Any, split: str | None) -> None:
        if getattr(queries, "ndim", 0) == 2 and not hasattr(queries, "columns"):
            queries, vectors = None, queries
        if queries is None and (folder := as_path(source)) and (folder / "queries.jsonl").exists():
            queries = folder
        self.vectors = vectors
        self.identity = ""
        """Tells queries that have only numbers from others with the same numbers."""
        self._texts: dict[str, str] | None = None
        self._labels: list[Label] | None = None
        self._content: Any = None
        """What the texts were read from."""
        for given, name in ((queries, "queries"), (labels, "labels")):
            if given is None:
                continue
            if (folder := as_path(given)) and folder.is_dir():
                texts, self._labels = readers.read_beir(folder, split)
                self._texts = self._texts or texts
                continue
            content = readers.opened(given, name)
            if name == "labels" or (labels is None and readers.holds_labels(content)):
                self._labels = readers.read_labels(content)
            else:
                self._texts, self._content = readers.read_queries(content), content

    def queries(self, retriever: Retriever, unlabelled: Unlabelled | None, notes: list[str]) -> list[Query] | None:
        """None if nothing that was given names any."""
        if self._texts and self._labels is None and _is_answer_key(self._texts, retriever):
            self._texts, self._labels = None, readers.read_labels(self._texts)
        if self._texts and self._labels is None:
            check_for_missed_labels(self._content, self._texts.values(), retriever, notes)
        if (texts := self._own_texts(retriever) if self._texts is None else self._texts) is None:
            return None
        queries = join(texts, self._labels, unlabelled, notes)
        match_documents(queries, retriever.has, retriever.documents, notes)
        return queries

    def _own_texts(self, retriever: Retriever) -> dict[str, str] | None:
        texts = {label.query: label.text or label.query for label in self._labels or ()}
        if isinstance(retriever, SavedResults):
            labelled = set(map(mask_text, texts))
            return texts | {id: id for id in retriever.scores if id not in labelled}
        if self.vectors is not None and (not texts or _look_like_ids(texts.values())):
            self.identity = digest(np.asarray(self.vectors[:1], dtype=str).tolist())
            return {str(row): f"Query {row}" for row in range(len(self.vectors))}
        if texts and _look_like_ids(texts.values()):
            raise InputError(f"The labels name queries by id, such as {next(iter(texts))!r}. Give their texts too.")
        return None if self._labels is None else texts


def _is_answer_key(texts: dict[str, str], retriever: Retriever) -> bool:
    """Whether a dict is {query: document id}, and not the {id: query} that it was first taken for."""
    return not _look_like_ids(texts) and all(retriever.has(id) and id in retriever.texts for id in texts.values())


def _look_like_ids(texts: Iterable[str]) -> bool:
    return all(text.isascii() and " " not in text and any(map(str.isdigit, text)) for text in texts)
