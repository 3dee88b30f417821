"""From whatever was passed as the thing to tune to its retriever."""

from pathlib import Path
from typing import Any

from orkas_lab.analysis.retrieval import readers
from orkas_lab.analysis.retrieval.retrievers import MemoryRetriever, Retriever, SavedResults
from orkas_lab.analysis.retrieval.tables import as_path
from orkas_lab.errors import InputError
from orkas_lab.memory.memory import IN_MEMORY, Memory
from orkas_lab.memory.resolve import EmbedderLike
from orkas_lab.memory.store import is_store


def open_retriever(source: Any, corpus: Any, ids: Any, embedder: EmbedderLike | None, vectors: Any) -> Retriever:
    texts = {} if corpus is None else _documents(corpus)
    is_address = isinstance(source, str) and "://" in source
    path = None if is_address else as_path(source)
    if path and not path.exists():
        raise InputError(f"There is no {path}. Give a memory's file, a BEIR folder, a FAISS index or a TREC run.")
    if hasattr(source, "ntotal") or (path and path.suffix in (".faiss", ".index")):
        from orkas_lab.analysis.retrieval.faiss_index import IndexRetriever, read_index

        return IndexRetriever(read_index(path) if path else source, texts, ids, embedder, vectors)
    if vectors is not None or ids is not None:
        raise InputError("vectors= and ids= go with a FAISS index. Leave them out, and give the queries as texts.")
    if isinstance(source, Memory):
        if embedder is not None or corpus is not None:
            raise InputError("A Memory has its own texts and embedder. To try another embedder, use compare().")
        return MemoryRetriever(source)
    if is_address or (path and _is_memory(path)):
        return MemoryRetriever(Memory(source, embedder=embedder))
    content = readers.opened(path / "corpus.jsonl" if path and path.is_dir() else source, "memory")
    if readers.holds_results(content):
        return SavedResults(path.name if path else "Results", readers.read_results(content), texts)
    memory, texts = Memory(IN_MEMORY, embedder=embedder), readers.read_documents(content)
    memory.add([text for text in texts.values() if text], [id for id, text in texts.items() if text])
    return MemoryRetriever(memory)


def _documents(corpus: Any) -> dict[str, str]:
    path = as_path(corpus)
    return readers.read_documents(readers.opened(path / "corpus.jsonl" if path and path.is_dir() else corpus, "corpus"))


def _is_memory(path: Path) -> bool:
    if path.is_dir():
        return (path / "memory.db").exists()
    return path.suffix.lower() in (".db", ".sqlite", ".sqlite3") or is_store(path)
