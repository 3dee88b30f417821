import random

import pytest

from orkas_lab.memory.words import FEW_TERMS, holders, terms

PIECES = [
    "cat",
    "Cats",
    "catalogue",
    "tomcat",
    "the",
    "then",
    "ＣＡＴ",
    "Straße",
    "STRASSE",
    "退款",
    "需要退款了",
    "AB12",
    "12",
]
GAPS = [" ", " ", "\n", "-", "_", ", ", "\u00a0", ""]


def test_a_term_inside_another_word_is_not_held():
    assert holders("cats", ["tomcat", "a tomcat, a Cat.", "catalogue"]) == {"cat": [1]}


@pytest.mark.parametrize("padding", [0, FEW_TERMS])
def test_holders_are_the_texts_that_list_the_term(padding):
    chance = random.Random(0)

    def text():
        return "".join(chance.choice(PIECES) + chance.choice(GAPS) for _ in range(chance.randrange(5)))

    for _ in range(300):
        query, texts = text() + "".join(f" x{n}" for n in range(padding)), [text() for _ in range(8)]
        listed = {term: [n for n, each in enumerate(texts) if term in set(terms(each))] for term in terms(query)}
        assert holders(query, texts) == listed
