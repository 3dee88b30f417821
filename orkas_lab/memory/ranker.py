"""From queries to ranked candidates in one scope: filters, fusion and the "auto" rule over an index."""

import math

import msgspec
import numpy as np

from orkas_lab.memory.auto import CANDIDATES, STORE_SAMPLE, Scale
from orkas_lab.memory.embedder import Vectors
from orkas_lab.memory.index import Mask, Positions, ScopeIndex
from orkas_lab.memory.store import Content, Store, to_json
from orkas_lab.memory.values import Hit, Ranking, Search, Where

WORD_SHARE = 0.3
"""BM25's part in a fused ranking."""
FUSION_DEPTH = 100
DRIFT = 200
"""The floor is measured again once one vector in this many has come or gone."""
MOST_FILTERS = 64
SAME_TEXT = 0.999
"""A score that no floor refuses."""

Found = tuple[Vectors, Positions]
"""One query's cosines and positions, best first."""
_NOTHING: Found = np.empty(0, dtype=np.float32), np.empty(0, dtype=np.int64)


class Ranker:
    def __init__(self, store: Store, scope: str, index: ScopeIndex) -> None:
        self._store, self._scope, self.index = store, scope, index
        self._filters: dict[str, tuple[int, Mask]] = {}
        self._floors: dict[str, tuple[int, float]] = {}
        """Both are by filter, each with the index's count of changes when it was worked out."""

    def rank(
        self, search: Search, vectors: Vectors, fusion: bool, scale: Scale | None, kept_only: bool
    ) -> list[Ranking]:
        """`kept_only` saves making a hit of each candidate that "auto" drops."""
        rankings = []
        for number, found in enumerate(self._find(search, vectors, fusion)):
            contents, scores = self.index.contents(found[1]), found[0].tolist()
            if scale is None or not contents:
                rankings.append(Ranking(list(map(_hit, contents, scores))))
                continue
            floor = float(self._floor(scale, search.where) + scale.allowance(vectors[number]))
            kept = self._weigh(scale, search.queries[number], contents, found, floor)
            shown = sorted(kept[: search.depth]) if kept_only else range(len(contents))
            hits = [_hit(contents[place], scores[place]) for place in shown]
            rankings.append(Ranking(hits, list(map(shown.index, kept[: len(shown)])), floor))
        return rankings

    def _find(self, search: Search, vectors: Vectors, fusion: bool) -> list[Found]:
        only = self._allowed(search)
        if not len(self.index) or (only is not None and not only.any()):
            return [_NOTHING] * len(vectors)
        depth = max(search.depth, CANDIDATES) if search.auto else search.depth
        scores, positions = self.index.search(vectors, max(depth, FUSION_DEPTH) if fusion else depth, only)
        found = [_unpadded(scores[number], positions[number]) for number in range(len(vectors))]
        if fusion:
            return [self._fuse(*asked, depth, only) for asked in zip(search.queries, vectors, found, strict=True)]
        return found

    def _weigh(self, scale: Scale, query: str, contents: list[Content], found: Found, floor: float) -> list[int]:
        """A key is worded like a query and would outscore every plain text, so the two kinds are weighed apart."""
        scores, positions = found
        kinds: dict[int, list[int]] = {}
        for place, (_, _, _, keyed) in enumerate(contents[:CANDIDATES]):
            kinds.setdefault(keyed, []).append(place)
        kept: list[tuple[int, int]] = []
        for places in kinds.values():
            among = np.array(places)
            own = scores[among]
            if (best := own.max()) > 0 and best >= min(floor, SAME_TEXT):
                texts, vectors = [contents[place][1] for place in places], self.index.vectors(positions[among])
                kept += enumerate(places[chosen] for chosen in scale.keep(query, texts, own, vectors))
        return [place for _, place in sorted(kept)]

    def _allowed(self, search: Search) -> Mask | None:
        """The positions that the search may return, or None for all."""
        matching = self._matching(search.where)
        if not search.without or not len(left_out := self._store.rows(self._scope, search.without, None)):
            return matching
        rest = ~np.isin(self.index.rows, left_out)
        otherwise = self.index.alive if matching is None else matching
        return rest if otherwise is None else rest & otherwise

    def _matching(self, where: Where | None) -> Mask | None:
        if not where:
            return None
        changes, mask = self._filters.get(key := to_json(where), (-1, None))
        if mask is None or changes != self.index.changes:
            if len(self._filters) >= MOST_FILTERS:
                self._filters.clear()
                self._floors.clear()
            mask = np.isin(self.index.rows, self._store.rows(self._scope, None, where))
            self._filters[key] = self.index.changes, mask
        return mask

    def _fuse(self, query: str, vector: Vectors, dense: Found, depth: int, only: Mask | None) -> Found:
        """Order the best by cosine and the best by BM25 on a weighted sum of the two, each scaled to end at 1."""
        scores, positions = dense
        by_words = self.index.search_words(query, max(depth, FUSION_DEPTH), only)
        if not by_words:
            return scores[:depth], positions[:depth]
        low, span = scores[:FUSION_DEPTH].min(), max(np.ptp(scores[:FUSION_DEPTH]), 1e-6)
        extra = np.setdiff1d(list(by_words), positions)
        scores = np.concatenate([scores, self.index.vectors(extra) @ vector])
        positions = np.concatenate([positions, extra])
        words = np.array([by_words.get(position, 0.0) for position in positions.tolist()])
        fused = (1 - WORD_SHARE) * (scores - low) / span + WORD_SHARE * words / words.max()
        order = np.argsort(-fused, kind="stable")[:depth]
        return scores[order], positions[order]

    def _floor(self, scale: Scale, where: Where | None) -> float:
        index, only = self.index, self._matching(where)
        changes, floor = self._floors.get(key := to_json(where), (-1, None))
        allowed = index.alive if only is None else only
        size = len(index.rows) if allowed is None else int(np.count_nonzero(allowed))
        if floor is None or index.changes - changes > size // DRIFT:
            positions = np.arange(size) if allowed is None else np.flatnonzero(allowed)
            sample = index.vectors(positions[:: -(-size // STORE_SAMPLE)])
            scores, _ = index.search(np.concatenate([scale.strangers, sample]), min(2, size), only)
            # A stored text finds itself first and its nearest neighbour second.
            floor = scale.store_floor(scores[: -len(sample), 0], scores[-len(sample) :, 1:].ravel())
            self._floors[key] = index.changes, floor
        return floor


def _unpadded(scores: Vectors, positions: Positions) -> Found:
    return (scores, positions) if positions[-1] >= 0 else (scores[positions >= 0], positions[positions >= 0])


def _hit(content: Content, score: float) -> Hit:
    id, text, metadata, keyed = content
    cosine = score if -1 <= score <= 1 else math.copysign(1, score)  # Rounding can leave it just outside.
    return Hit(id, text, cosine, msgspec.json.decode(metadata), keyed == 1)
