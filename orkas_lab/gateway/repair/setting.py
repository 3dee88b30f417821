"""What a field's name, its description and the fields around it say that its number counts."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

from orkas_lab.gateway.repair.shapes import Shape
from orkas_lab.gateway.repair.vocabulary import CURRENCY_CODES, MEASURES, MONEY, NEUTRAL, OTHER_FIELDS, THINGS, UNITS
from orkas_lab.gateway.repair.words import MAX_WORD, words_of

_MOST_SIBLINGS = 100
_UNKNOWN = "?"
_MARKS = CURRENCY_CODES.keys() | UNITS.keys()
_KNOWN = _MARKS | MEASURES | MONEY | NEUTRAL | OTHER_FIELDS | THINGS
_CHINESE = "|".join(sorted((word for word in _KNOWN if not word.isascii()), key=len, reverse=True))
_TERM = re.compile(rf"{_CHINESE}|[a-z]+|\d+|[^\s.,:;()\[\]。]")
_EMPTY_PHRASE = re.compile(
    r"['’]s\b|\b(?:per|each) (?:night|hour|day|week|month|year|person|item|unit|share)\b"
    r"|\bunit (?=price|cost)|\bdefaults? (?:is|to) \d+(?=\. |\.?$| if )"
)
_DATE_OR_ADDRESS = re.compile(r"\d{4}-\d\d-\d\d.*|\S+@\S+")
_LABEL_FIELD = re.compile("currenc|ccy|units?$|scale|币|单位", re.IGNORECASE)


@lru_cache(maxsize=4096)
def _terms(text: str) -> frozenset[str]:
    """The words that may bear on a number. So do "in" before what is no known unit, and "a" before one that is."""
    words = _TERM.findall(_EMPTY_PHRASE.sub("", " ".join(words_of(text))))
    terms = {word if word in _KNOWN else word.removesuffix("s") for word in words if word != "in"}
    for word, following in pairwise([*words, ""]):
        if word == "in" and following not in _MARKS and following not in ("the", "us", "degrees"):
            terms.add(_UNKNOWN)
        if word in ("a", "an") and following in _MARKS:
            terms.add(_UNKNOWN)
    return frozenset(terms - NEUTRAL)


@dataclass
class Setting:
    name: str = ""
    description: str = ""
    siblings: dict[str, Any] = field(default_factory=dict)
    parent: Shape | None = None
    outer: "Setting | None" = None
    """That of the object which holds the field."""
    _described: dict[str, "Setting"] = field(default_factory=dict, init=False)

    def described(self, description: str) -> "Setting":
        """The items of a list get the same one, so that it is read once."""
        if description not in self._described:
            self._described[description] = replace(self, description=f"{self.description}. {description}")
        return self._described[description]

    @cached_property
    def own_terms(self) -> frozenset[str]:
        """Of its name and description. A name of one letter says nothing."""
        return _terms(f"{self.name if len(self.name) > 1 else ''}. {self.description}")

    @cached_property
    def terms(self) -> frozenset[str]:
        """With those of the objects that hold it and, unless it names its own currency or unit, of their fields."""
        terms, ask_siblings = set(self.own_terms), self.own_terms.isdisjoint(_MARKS)
        setting = self
        while setting.outer is not None:
            terms |= setting._labels if ask_siblings else set()
            setting = setting.outer
            terms |= setting.own_terms - OTHER_FIELDS - THINGS
        return frozenset(terms)

    @cached_property
    def _labels(self) -> set[str]:
        """The text in a field beside it may give the unit, unless that field is known to be about something else."""
        declared = self.parent.names if self.parent else {}
        if max(len(declared), len(self.siblings)) > _MOST_SIBLINGS:
            return {_UNKNOWN}
        labels: set[str] = set()
        for name in {*declared, *self.siblings} - {self.name}:
            shapes = self.parent.field(name).shapes if self.parent else []
            value = self.siblings.get(name, shapes[0].get("default") if shapes else None)
            is_label = isinstance(value, str) and len(value) <= MAX_WORD and not _DATE_OR_ADDRESS.fullmatch(value)
            label = str(value) if is_label else ""
            if _LABEL_FIELD.search(name) or (label and not _terms(name) <= _KNOWN):
                found = set(_terms(label)) or {_UNKNOWN}
            elif label.lower() in _MARKS or re.fullmatch("[A-Z]{3,4}", label):
                found = {label.lower()}
            else:
                continue
            # The "m" of a `size` or a `target_unit` casts doubt, and confirms nothing.
            gives_unit = words_of(name) in (("unit",), ("units",), ("单位",), (*words_of(self.name), "unit"))
            labels |= found if gives_unit or found <= CURRENCY_CODES.keys() else {_UNKNOWN}
        return labels
