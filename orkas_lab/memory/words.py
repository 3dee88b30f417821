"""Matching by words: the terms of a text, and a BM25 index over them."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain

STEM_LETTERS = 5
MOST_QUERY_TERMS = 64
FEW_TERMS = 16
"""Up to this many, looking for each in a text is quicker than listing all the text's terms."""

# Han, kana, Hangul and Thai are written without spaces, or with particles attached, so they match by character pairs.
UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_RUNS = re.compile(rf"([{UNSPACED}]+)|([^\W{UNSPACED}_]{{2,}})")
_COMMON = frozenset(
    re.findall(
        r"\w+",
        """about after all also am an and any are as at be because been before being both but by can could did didn
        do does doesn doing don each for from had has have having he her here hers him his how if in into is isn it
        its just ll me more most my no not now of off on once only or other our out over own re same she should so
        some such than that the their them then there these they this those through to too under until up us ve very
        was we were what when where which while who whom why will with would you your yours""",
    )
)


def terms(text: str) -> Iterator[str]:
    """A word stands for all that start like it: a crude stem, but one that serves most languages. Codes stay whole."""
    return chain.from_iterable(map(_terms_between_spaces, _folded(text).split()))


def holders(query: str, texts: Sequence[str]) -> dict[str, list[int]]:
    """For each of the query's terms, the positions of the texts that have it."""
    found: dict[str, list[int]] = {term: [] for term in sorted(set(terms(query)))}
    if len(found) <= FEW_TERMS:
        padded = [f" {_folded(text)} " for text in texts]
        return {term: _holders_of(term, padded) for term in found}
    wanted = set(found)
    for place, text in enumerate(texts):
        for term in wanted.intersection(terms(text)):
            found[term].append(place)
    return found


def _holders_of(term: str, padded: list[str]) -> list[int]:
    """Texts that share a term mostly spell it alike, so the last spelling is tried first."""
    places, spelling = [], ""
    for place, text in enumerate(padded):
        if term in text and ((spelling and spelling in text) or (spelling := _spelling(term, text))):
            places.append(place)
    return places


def _spelling(term: str, padded: str) -> str:
    """The first piece, with its spaces, in which the term's letters stand as that term and not inside another."""
    end = 0
    while (start := padded.find(term, end)) >= 0:
        end = padded.find(" ", start)
        if term in _terms_between_spaces(piece := padded[padded.rfind(" ", 0, start) : end + 1]):
            return piece
    return ""


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


@lru_cache(maxsize=32_768)
def _terms_between_spaces(piece: str) -> tuple[str, ...]:
    found: list[str] = []
    for unspaced, word in _RUNS.findall(piece):
        if unspaced:
            found += [unspaced[start : start + 2] for start in range(max(1, len(unspaced) - 1))]
        elif word not in _COMMON:
            found.append(word.removesuffix("s")[:STEM_LETTERS] if word.isalpha() else word)
    return tuple(found)


class WordIndex:
    """BM25 by SQLite's FTS5, which takes new texts one at a time where other libraries index all again."""

    def __init__(self) -> None:
        self.size = 0
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute("CREATE VIRTUAL TABLE words USING fts5(terms, content='', tokenize='ascii')")

    def add(self, texts: Iterable[tuple[int, str]]) -> None:
        rows = ((position, " ".join(terms(text))) for position, text in texts)
        with self._db:
            self._db.executemany("INSERT INTO words (rowid, terms) VALUES (?, ?)", rows)

    def search(self, query: str) -> Iterator[tuple[int, float]]:
        """The position and BM25 score of each text that shares a term, best first."""
        wanted = " OR ".join(f'"{term}"' for term in list(dict.fromkeys(terms(query)))[:MOST_QUERY_TERMS])
        if wanted:
            yield from self._db.execute("SELECT rowid, -rank FROM words WHERE words MATCH ? ORDER BY rank", (wanted,))
