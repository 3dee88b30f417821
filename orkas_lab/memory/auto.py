"""The rule behind `cutoff="auto"`.

A cosine means nothing by itself: each embedder has its own scale, and the best score of an unrelated query rises with
the size and breadth of the store. So both are measured, with the questions and answers in reference.tsv, which
stand in for queries that have nothing to do with the store. No number here is a cosine: each is a quantile, or a
multiple of the spread that the embedder gives to unrelated texts.
"""

import math
from collections.abc import Sequence
from importlib.resources import files

import numpy as np

from orkas_lab.memory.embedder import Embedder, Vectors
from orkas_lab.memory.errors import EmbedderError
from orkas_lab.memory.words import holders

CANDIDATES = 50
"""How many of the best hits are weighed."""
STORE_SAMPLE = 64

_STRANGERS_LEFT_EMPTY = (0.85, 0.97)
_LOWEST_FLOOR = 0.98  # A quantile of unrelated pairs. It decides in a store of a few texts.
_HIGHEST_FLOOR = 0.6  # A quantile of related pairs. It decides in a store that has something on every subject.
_VAGUENESS_WEIGHT = 0.5
_WORD_WEIGHT = 2.0
_CROWD_WEIGHT = 0.3
_MARGIN = 0.7


class Scale:
    """What one embedder's cosines mean."""

    def __init__(self, embedder: Embedder) -> None:
        lines = files("orkas_lab.memory").joinpath("reference.tsv").read_text(encoding="utf-8").splitlines()
        questions, answers = zip(*(line.split("\t") for line in lines), strict=True)
        try:
            self.strangers, documents = embedder.embed(questions, "query"), embedder.embed(answers)
        except LookupError as error:
            raise EmbedderError(
                f'cutoff="auto" tries the embedder on texts of its own, and {embedder.name} does not know {error}. '
                "Give a number as the cutoff, or an embedder that takes any text."
            ) from error
        self._centre = documents.mean(axis=0)
        self._usual_vagueness = float((self.strangers @ self._centre).mean())
        scores = self.strangers @ documents.T
        unpaired = ~np.eye(len(lines), dtype=bool)
        unrelated = scores[unpaired]
        # Some embedders place any two documents closer together than a query and a document.
        self._document_bonus = float((documents @ documents.T)[unpaired].mean() - unrelated.mean())
        self._spread = float(unrelated.std())
        self._lowest = float(np.quantile(unrelated, _LOWEST_FLOOR))
        self._highest = float(np.quantile(scores.diagonal(), _HIGHEST_FLOOR))

    def store_floor(self, best_of_strangers: Vectors, nearest_neighbours: Vectors) -> float:
        """A score that few unrelated queries reach in this store.

        Where stored texts are far closer to each other than strangers come to them, a stricter floor costs nothing.
        """
        best = best_of_strangers - self.allowance(self.strangers)
        lenient, strict = np.quantile(best, _STRANGERS_LEFT_EMPTY)
        related = nearest_neighbours - self._document_bonus
        halfway = (np.median(best) + np.quantile(related, 0.25)) / 2 if len(related) else lenient
        return max(self._lowest, min(self._highest, float(np.clip(halfway, lenient, strict))))

    def allowance(self, queries: Vectors) -> Vectors:
        """What to add to the floor for each query: a vague one is a little like everything."""
        return np.asarray(_VAGUENESS_WEIGHT * (queries @ self._centre - self._usual_vagueness), dtype=np.float32)

    def keep(self, query: str, texts: Sequence[str], scores: Vectors, vectors: Vectors) -> list[int]:
        """The positions of the candidates that are nearly as convincing as the best, that one first."""
        # Small talk is close to all the other candidates, and so to any query, without answering it.
        crowd = (vectors @ vectors.sum(axis=0) - 1) / CANDIDATES
        evidence = scores - _CROWD_WEIGHT * crowd + self._spread * _WORD_WEIGHT * _rare_words_shared(query, texts)
        order = np.argsort(-evidence, kind="stable")
        return list(order[evidence[order] >= evidence[order[0]] - _MARGIN * self._spread - 1e-6].tolist())


def _rare_words_shared(query: str, texts: Sequence[str]) -> Vectors:
    """For each text, how many of the query's terms it has that the other candidates lack, damped for long queries."""
    shared, total = [0.0] * len(texts), 0.0
    rarest = math.log((len(texts) + 1) / 1.5)
    for positions in holders(query, texts).values():
        rarity = min(1.0, math.log((len(texts) + 1) / (len(positions) + 0.5)) / rarest)
        total += rarity
        for position in positions:
            shared[position] += rarity
    return np.array(shared, dtype=np.float32) / math.sqrt(max(total, 1.0))
