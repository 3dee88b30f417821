"""A schema as the repairer reads it: each place in the arguments is a Slot, with the Shapes it may take.

This view only guides the search. Whether a value is valid is always the validator's decision.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from typing import Any
from urllib.parse import unquote

from orkas_lab.gateway.repair.compiler import Compiled
from orkas_lab.gateway.repair.limits import RefusedError
from orkas_lab.gateway.repair.patterns import mismatch

MAX_SHAPES = 512

_TYPES: dict[type, str] = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    dict: "object",
    list: "array",
    tuple: "array",
    type(None): "null",
}
_IMPLIED_TYPES = {"properties": "object", "items": "array", "format": "string", "pattern": "string"}


def json_type(value: Any) -> str:
    return _TYPES.get(type(value)) or next(name for kind, name in _TYPES.items() if isinstance(value, kind))


@dataclass(frozen=True)
class Node:
    """A subschema and its JSON pointer."""

    pointer: str
    schema: Any

    def get(self, keyword: str, default: Any = None) -> Any:
        return self.schema.get(keyword, default) if isinstance(self.schema, dict) else default

    def at(self, *steps: Any) -> "Node":
        pointer, schema = self.pointer, self.schema
        for step in steps:
            pointer += "/" + str(step).replace("~", "~0").replace("/", "~1")
            schema = schema[int(step) if isinstance(schema, list) else step]
        return Node(pointer, schema)


class Slots:
    """The slots of one schema, each built once."""

    def __init__(self, compiled: Compiled) -> None:
        self.compiled = compiled
        self._top = Node("#", compiled.schema)
        self._known: dict[tuple[str, ...], Slot] = {}
        self.root = self.of([self._top])

    def of(self, nodes: list[Node]) -> "Slot":
        unique = {node.pointer: node for node in nodes}
        key = tuple(unique)
        if key not in self._known:
            self._known[key] = Slot(self, list(unique.values()))
        return self._known[key]

    def follow(self, reference: str) -> Node | None:
        """The target of a pointer. An anchor or an $id is validated through, but not repaired through."""
        start, *steps = unquote(reference).split("/")
        try:
            steps = [step.replace("~1", "/").replace("~0", "~") for step in steps]
            return self._top.at(*steps) if start == "#" else None
        except (LookupError, ValueError, TypeError):
            return None


class Slot:
    """A place whose value must satisfy all of some subschemas."""

    def __init__(self, slots: Slots, nodes: list[Node]) -> None:
        self.slots = slots
        self.nodes = nodes
        self.validators = [found for node in nodes if (found := slots.compiled.parts.get(node.pointer))]

    def accepts(self, value: Any) -> bool:
        for validator in self.validators:  # noqa: SIM110 (the repairer's innermost loop)
            if not validator.is_valid(value):
                return False
        return True

    @cached_property
    def shapes(self) -> list["Shape"]:
        """The alternatives left once $ref and allOf are merged and anyOf and oneOf are multiplied out."""
        expanded: dict[str, list[list[Node]]] = {}

        def expand(node: Node) -> list[list[Node]]:
            if node.pointer not in expanded:
                expanded[node.pointer] = [[]]  # A reference back to this node adds nothing.
                factors = [[[node]]]
                if (reference := node.get("$ref")) and (target := self.slots.follow(reference)):
                    factors.append(expand(target))
                factors += [expand(node.at("allOf", i)) for i in range(len(node.get("allOf", ())))]
                for keyword in ("anyOf", "oneOf"):
                    if branches := [node.at(keyword, i) for i in range(len(node.get(keyword, ())))]:
                        factors.append([parts for branch in branches for parts in expand(branch)])
                expanded[node.pointer] = _multiply(factors)
            return expanded[node.pointer]

        shapes = (Shape(self.slots, parts) for parts in _multiply([expand(node) for node in self.nodes]))
        return [shape for shape in shapes if shape.types]


def _multiply(factors: list[list[list[Node]]]) -> list[list[Node]]:
    choices = list(islice(product(*factors), MAX_SHAPES + 1))
    if len(choices) > MAX_SHAPES:
        raise RefusedError(f"The arguments match none of the schema's more than {MAX_SHAPES} alternatives.")
    return [list({node.pointer: node for parts in choice for node in parts}.values()) for choice in choices]


class Shape:
    """One alternative of a slot: subschemas that all apply."""

    def __init__(self, slots: Slots, parts: list[Node]) -> None:
        self._slots = slots
        self._parts = parts
        self._fields: dict[str, Slot] = {}
        self._items: dict[int, Slot] = {}
        self.keywords: dict[str, Any] = {}
        for part in reversed(parts):
            self.keywords.update(part.schema if isinstance(part.schema, dict) else {})
        self.options: list[Any] | None = [self.get("const")] if "const" in self.keywords else self.get("enum")
        self.names = dict.fromkeys(name for part in parts for name in part.get("properties", ()))
        self.required = dict.fromkeys(name for part in parts for name in part.get("required", ()))
        notes = [part.get("description") for part in parts]
        notes += [part.get("title") for part in parts if part.pointer != "#"]  # The root's is only the tool's name.
        self.description = ". ".join(str(note) for note in notes if note)[:2000]
        self.types = set() if any(part.schema is False for part in parts) else set(_TYPES.values())
        declared = [part.get("type") for part in parts if part.get("type")]
        if self.options is not None:
            declared.append([json_type(option) for option in self.options])
        elif not declared:
            declared += [name for keyword, name in _IMPLIED_TYPES.items() if keyword in self.keywords][:1]
        self.typed = bool(declared)
        """False if any type will do. A change of type would then only dodge a constraint."""
        for names in declared:
            allowed = {names} if isinstance(names, str) else set(names)
            self.types &= allowed | {"integer"} if "number" in allowed else allowed
        self._positions = max((len(part.get(_prefix_keyword(part), ())) for part in parts), default=0)

    def get(self, keyword: str, default: Any = None) -> Any:
        return self.keywords.get(keyword, default)

    def branches_accept(self, value: Any) -> bool:
        """Whether the value fits the branches chosen here, whatever it makes of the others."""
        chosen = [part for part in self._parts if not (part.get("oneOf") or part.get("$ref"))]
        return self._slots.of(chosen).accepts(value)

    def field(self, name: str) -> Slot:
        if name in self._fields:
            return self._fields[name]
        nodes = []
        for part in self._parts:
            own = [part.at("properties", name)] if name in part.get("properties", ()) else []
            patterns = part.get("patternProperties", ())
            own += [part.at("patternProperties", p) for p in patterns if mismatch(p, name) is None]
            if not own and part.get("additionalProperties") is not None:
                own.append(part.at("additionalProperties"))
            nodes += own
        if not nodes:
            nodes = [p.at("unevaluatedProperties") for p in self._parts if p.get("unevaluatedProperties") is not None]
        slot = self._slots.of(nodes)
        if name in self.names:
            self._fields[name] = slot
        return slot

    def forbids(self, name: str) -> bool:
        return not self.field(name).shapes

    def item(self, index: int) -> Slot:
        index = min(index, self._positions)
        if index not in self._items:
            nodes = []
            for part in self._parts:
                prefix = _prefix_keyword(part)
                rest = "additionalItems" if prefix == "items" else "items"
                if index < len(part.get(prefix, ())):
                    nodes.append(part.at(prefix, index))
                elif part.get(rest) is not None:
                    nodes.append(part.at(rest))
            self._items[index] = self._slots.of(nodes)
        return self._items[index]

    def slot(self, key: str | int) -> Slot:
        return self.field(key) if isinstance(key, str) else self.item(key)


def _prefix_keyword(part: Node) -> str:
    return "items" if isinstance(part.get("items"), list) else "prefixItems"


def closest_shape(value: Any, slot: Slot) -> Shape | None:
    """The alternative that an invalid object or array was most likely meant for, if one stands out."""
    shapes = [shape for shape in slot.shapes if json_type(value) in shape.types]
    if len(shapes) < 2 or not isinstance(value, dict):
        return shapes[0] if len(shapes) == 1 else None

    def fit(shape: Shape) -> tuple[int, int]:
        known = [name for name in shape.names if name in value]
        tags = [name for name in known if any(choice.options for choice in shape.field(name).shapes)]
        return sum(shape.field(name).accepts(value[name]) for name in tags), len(known)

    best, second = sorted(shapes, key=fit, reverse=True)[:2]
    return best if fit(best) > fit(second) else None
