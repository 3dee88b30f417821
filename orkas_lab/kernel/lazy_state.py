"""A state for a breakpoint's predicate. Copying the conversation at each transition would take quadratic time."""

from collections import UserList
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from msgspec.structs import replace

from orkas_lab.kernel.fold import Fold
from orkas_lab.kernel.state import ExecutionState


def lazy_state(fold: Fold) -> ExecutionState:
    rest = replace(fold, messages=[], observations=[]).state()
    return replace(rest, messages=_LazyCopy(fold.messages), observations=_LazyCopy(fold.observations))


class _LazyCopy(UserList[Any]):
    """A list that only grows, as it is now. It is read in place, and copied when anything else needs `data`."""

    def __init__(self, source: list[Any]) -> None:
        self._source, self._length = source, len(source)

    @cached_property
    def data(self) -> list[Any]:  # type: ignore[override]
        return self._source[: self._length]

    def __len__(self) -> int:
        return len(self.data) if "data" in vars(self) else self._length

    def __getitem__(self, index: Any) -> Any:
        items, places = vars(self).get("data", self._source), range(len(self))[index]
        return [items[place] for place in places] if isinstance(index, slice) else items[places]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.data) if "data" in vars(self) else islice(self._source, self._length)

    def copy(self) -> Any:
        return list(self)

    __copy__ = copy
