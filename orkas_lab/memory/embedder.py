"""The contract between a store and whatever turns texts into vectors."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from orkas_lab.errors import InputError
from orkas_lab.memory.cache import DiskCache, ProcessCache, open_cache

Vectors = NDArray[np.float32]
Kind = Literal["document", "query"]


class Embedder:
    """Subclass it and write `compute` to use a model that treats queries and documents differently."""

    name: str = "embedder"
    permanent: bool = False
    """Whether the name alone fixes the vectors, so that they may be cached on disk."""
    spec: str | None = None
    """The text that `resolve_embedder` makes it from, if there is one."""

    def compute(self, texts: list[str], kind: Kind) -> Any:
        """One row of numbers for each text."""
        raise NotImplementedError(f"{type(self).__name__} must define `def compute(self, texts, kind)`.")

    def embed(self, texts: Sequence[str], kind: Kind = "document") -> Vectors:
        """Unit vectors, computed once for each distinct text."""
        known = self.cache.get(texts, kind)
        missing = [text for text in dict.fromkeys(texts) if text not in known]
        if missing:
            vectors = self.embed_afresh(missing, kind).astype("<f4", copy=False)
            fresh = {text: vectors[place].tobytes() for place, text in enumerate(missing)}
            self.cache.put(fresh, kind)
            if len(missing) == len(texts):
                return vectors
            known |= fresh
        return np.array([np.frombuffer(known[text], dtype="<f4") for text in texts], dtype=np.float32)

    def embed_afresh(self, texts: list[str], kind: Kind) -> Vectors:
        return unit_vectors(self.compute(texts, kind), len(texts), f"The embedder {self.name}")

    @cached_property
    def cache(self) -> DiskCache | ProcessCache:
        return open_cache(self.name, on_disk=self.permanent)

    def __repr__(self) -> str:
        return f"<Embedder {self.name}>"


class FunctionEmbedder(Embedder):
    """Any function from a list of texts to one vector for each."""

    def __init__(self, function: Callable[[list[str]], Any]) -> None:
        self.name = str(getattr(function, "__qualname__", type(function).__name__))
        self._function = function

    def compute(self, texts: list[str], kind: Kind) -> Any:
        try:
            return self._function(texts)
        except Exception as error:
            error.add_note(f"The embedder {self.name} is called with a list of texts, and must give a vector for each.")
            raise


def unit_vectors(rows: Any, count: int, source: str) -> Vectors:
    """Check that `rows` is `count` finite vectors, and scale each to length 1. A zero vector stays zero."""
    wanted = f"{source} must give one vector of numbers for each of the {count} texts, all of one length"
    try:
        vectors = np.array(rows, dtype=np.float32, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{wanted}: {error}") from error
    if vectors.ndim != 2 or len(vectors) != count or not vectors.shape[1]:
        raise InputError(f"{wanted}, but gave the shape {vectors.shape}.")
    lengths = np.sqrt(np.vecdot(vectors, vectors))[:, None]
    if not math.isfinite(lengths.sum()):
        raise InputError(f"{wanted}, but gave NaN or infinity.")
    np.divide(vectors, lengths, out=vectors, where=lengths > 0)
    return vectors
