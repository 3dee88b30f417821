"""What a field's name, its description and the fields around it say that its number counts."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

from orkas_lab.gateway.repair.shapes import Shape
from orkas_lab.gateway.repair.vocabulary import CURRENCY_CODES, UNITS
from orkas_lab.gateway.repair.words import plain, words_of

_MOST_SIBLINGS = 100
_LONGEST_LABEL = 20
_ANNOUNCED = re.compile(
    r"(?:\bin (?:degrees |whole )?|\bnumber of |\bhow many |\bunits?(?::| is| are) |[(\[]|^)(?=(°?[a-z]+)\b(.?))"
)
_ANNOUNCED_IN_CHINESE = re.compile(r"(?:单位[为是:]? ?|\()([\u4e00-\u9fff]+)")
_POSITIONS = {"second", "minute", "hour", "day", "week", "month", "year"}
"""A field called `month` holds March, not three months."""


@dataclass
class Setting:
    name: str = ""
    description: str = ""
    siblings: dict[str, Any] = field(default_factory=dict)
    parent: Shape | None = None
    outer: "Setting | None" = None
    """That of the object which holds the field."""
    _said: dict[re.Pattern[str], bool] = field(default_factory=dict, init=False)
    _described: dict[str, "Setting"] = field(default_factory=dict, init=False)

    def described(self, description: str) -> "Setting":
        """The items of a list get the same one, so that it is read once."""
        if description not in self._described:
            self._described[description] = replace(self, description=f"{self.description} {description}")
        return self._described[description]

    @cached_property
    def text(self) -> str:
        return f"({' '.join(words_of(self.name))}) {plain(self.description).lower()}"

    @cached_property
    def labels(self) -> list[str]:
        """The single words in the fields beside it, such as the "percentage" of a `type`."""
        values = (value for name, value in islice(self.siblings.items(), _MOST_SIBLINGS) if name != self.name)
        words = (value for value in values if isinstance(value, str) and len(value) <= _LONGEST_LABEL)
        return [word.lower() for word in words if word.replace("_", "").isalpha() or word == "%"]

    def says(self, pattern: re.Pattern[str]) -> bool:
        """Anywhere around the value. That is enough to refuse a reading, but not to confirm one."""
        if pattern not in self._said:
            here = any(map(pattern.search, (self.text, *self.labels)))
            self._said[pattern] = here or (self.outer is not None and self.outer.says(pattern))
        return self._said[pattern]

    def chosen_by_sibling(self, kinds: str) -> list[str]:
        """The values, or defaults, of fields such as `currency` or `unit`. One that has neither gives ""."""
        declared = self.parent.names if self.parent else {}
        chosen = []
        for name in {*declared, *islice(self.siblings, _MOST_SIBLINGS)}:
            if name != self.name and re.search(kinds, name.lower()):
                shapes = self.parent.field(name).shapes if self.parent else []
                value = self.siblings.get(name, shapes[0].get("default") if shapes else None)
                chosen.append(plain(value).lower() if isinstance(value, str) else "")
        return chosen

    @cached_property
    def currencies(self) -> list[set[str]]:
        """Each of the nearest mentions of a currency, as the codes that it may stand for."""
        named = [name for name in re.findall(r"[a-z]+|[$€£¥₹₩₽]", self.text) if name in CURRENCY_CODES]
        named += re.findall(r"[美欧日港]元|英镑|人民币|港币|(?<![美欧日港单])元(?!素)", self.text)
        named += re.findall(r"(?:\b[Ii]n |\()([A-Z]{3})\b", self.description)
        named += self.chosen_by_sibling("currency|ccy|币种|货币")
        named = named or [label for label in self.labels if label in CURRENCY_CODES]
        if not named and self.outer is not None:
            return self.outer.currencies
        return [CURRENCY_CODES.get(name.lower(), {name.lower()}) for name in named]

    @cached_property
    def announced_units(self) -> set[str]:
        """Those given as the field's own, as by `timeout_ms` or "in seconds", and not by "at most one hour"."""
        name, description = words_of(self.name), plain(self.description).lower()
        named = [
            word
            for at, word in enumerate(name)
            if (0 < at == len(name) - 1 or _is_only_a_unit(word)) and not (at and name[at - 1].isdigit())
        ]
        named += [word for word, after in _ANNOUNCED.findall(description) if _is_only_a_unit(word) or after in ")].,"]
        named += _ANNOUNCED_IN_CHINESE.findall(self.text)
        return _units([word for word in named if word not in _POSITIONS])

    @cached_property
    def mentioned_units(self) -> set[str]:
        return self.announced_units | _units([*filter(_is_only_a_unit, re.findall(r"[a-z]+|°[cf]", self.text))])


def _is_only_a_unit(word: str) -> bool:
    """False for the short names that are also words or letters."""
    return len(word) > 1 and word not in ("in", "min")


def _units(names: list[str]) -> set[str]:
    return {unit for name in names for unit in UNITS.get(name, ()) if name != "m" or unit == "m"}
