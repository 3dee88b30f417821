"""Walk invalid arguments beside their schema. A value changes only when exactly one reading of it is valid."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from orkas_lab.gateway.repair.layers import breaks_constraint, reshapings
from orkas_lab.gateway.repair.limits import MAX_DEPTH, MAX_REPAIR_STEPS, Path, RefusedError, change
from orkas_lab.gateway.repair.scalars import readings
from orkas_lab.gateway.repair.setting import Setting
from orkas_lab.gateway.repair.shapes import Shape, Slot, closest_shape, json_type
from orkas_lab.gateway.repair.words import match_name

_OPTIONS_PER_STEP = 5


class Edit(NamedTuple):
    path: Path
    before: Any
    after: Any
    rule: str
    currencies: set[str] | None = None


class Mended(NamedTuple):
    value: Any
    edits: list[Edit]


class Mender:
    """The repair of one call."""

    def __init__(self) -> None:
        self._steps = 0
        self._depth = 0

    def mend_call(self, value: Any, slot: Slot) -> tuple[Any, list[dict[str, Any]]]:
        if value is None and slot.accepts({}):
            return {}, [change((), None, {}, "no_arguments")]
        mended = self._mend(value, slot, (), Setting())
        amounts = [edit.currencies for edit in mended.edits if edit.currencies]
        if amounts and not set.intersection(*amounts):
            raise RefusedError("The amounts are in different currencies. Send bare numbers, in the tool's currency.")
        return mended.value, [change(*edit[:4]) for edit in mended.edits]

    def _mend(self, value: Any, slot: Slot, path: Path, setting: Setting) -> Mended:
        """A valid value if there is just one. Otherwise what could be repaired, so that errors name only the rest."""
        if slot.accepts(value):
            return Mended(value, [])
        self._steps += sum(1 + len(shape.options or ()) // _OPTIONS_PER_STEP for shape in slot.shapes)
        if self._steps > MAX_REPAIR_STEPS:
            raise RefusedError(
                f"Too much is wrong to repair in {MAX_REPAIR_STEPS:,} steps. Send each value in the schema's own type."
            )
        if self._depth > 2 * MAX_DEPTH:
            return Mended(value, [])
        self._depth += 1
        try:
            return self._choose(value, slot, path, setting)
        finally:
            self._depth -= 1

    def _choose(self, value: Any, slot: Slot, path: Path, setting: Setting) -> Mended:
        if isinstance(value, int | float) and breaks_constraint(value, slot):
            return Mended(value, [])
        attempts = [(shape, found) for shape in slot.shapes for found in self._in_place(value, shape, path, setting)]
        valid = [found for _, found in attempts if slot.accepts(found.value)]
        reshaped = []
        if not valid:
            reshaped = list(self._reshaped(value, slot, path, setting))
            valid = [found for found in reshaped if slot.accepts(found.value)]
        if valid:
            agree = len(valid) == 1 or len({json.dumps(found.value, sort_keys=True) for found in valid}) == 1
            return valid[0] if agree else Mended(value, [])
        partial = [found for found in reshaped if found.edits[0].rule in ("json_text", "unwrap_call")]
        if isinstance(value, dict | list):
            closest = closest_shape(value, slot)
            partial += [found for shape, found in attempts if shape is closest]
        return partial[0] if partial else Mended(value, [])

    def _in_place(self, value: Any, shape: Shape, path: Path, setting: Setting) -> Iterator[Mended]:
        """Repairs that keep the value's structure."""
        if shape.description.strip():
            setting = setting.described(shape.description)
        if not isinstance(value, dict | list):
            for reading in readings(value, shape, setting) if shape.typed else ():
                yield Mended(reading.value, [Edit(path, value, *reading)])
        elif json_type(value) not in shape.types:
            return
        elif isinstance(value, dict):
            yield self._fields(value, shape, path, setting)
        else:
            items = [self._mend(item, shape.item(i), (*path, i), setting) for i, item in enumerate(value)]
            yield Mended([item.value for item in items], [edit for item in items for edit in item.edits])

    def _fields(self, value: dict[str, Any], shape: Shape, path: Path, outer: Setting) -> Mended:
        names = self._renames(value, shape)
        edits = [Edit((*path, name), key, name, "key_spelling") for key, name in names.items()]
        renamed = {names.get(key, key): item for key, item in value.items()}
        fields = {}
        for name, item in renamed.items():
            slot = shape.field(name)
            if slot.accepts(item):
                fields[name] = item
            elif item is None and name in shape.names and name not in shape.required:
                edits.append(Edit((*path, name), None, None, "drop_null"))
            else:
                fields[name], made = self._mend(item, slot, (*path, name), Setting(name, "", renamed, shape, outer))
                edits += made
        return Mended(fields, edits)

    def _renames(self, value: dict[str, Any], shape: Shape) -> dict[str, str]:
        names = {}
        for key in value:
            if key not in shape.names and self._steps <= MAX_REPAIR_STEPS:
                self._steps += 1 + len(shape.names) // _OPTIONS_PER_STEP
                name = match_name(key, shape.names)
                # An extra field that the schema allows may be meant as one, unless a required field is missing.
                if name and name not in value and (name in shape.required or shape.forbids(key)):
                    names[key] = name
        claims = Counter(names.values())
        return {key: name for key, name in names.items() if claims[name] == 1}

    def _reshaped(self, value: Any, slot: Slot, path: Path, setting: Setting) -> Iterator[Mended]:
        """Repairs that add or remove a layer, each followed by the repair of what it gives."""
        for rule, after in reshapings(value, slot, path, setting.name):
            if rule in ("wrap_list", "split_list", "wrap_object") and not slot.accepts(after):
                # In place only, or the layer just added could be taken off again without end.
                results = [found for shape in slot.shapes for found in self._in_place(after, shape, path, setting)]
            else:
                results = [self._mend(after, slot, path, setting)]
            for result in results:
                yield Mended(result.value, [Edit(path, value, after, rule), *result.edits])
