"""A function's JSON Schema, from its hints and docstring, and JSON arguments as the Python values it expects."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import CodeType
from typing import Annotated, Any, ClassVar, get_type_hints

import msgspec
from docstring_parser import parse
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaWarningKind

from orkas_lab.errors import InputError
from orkas_lab.journal.masking import mask_field

_SCALARS = (str, int, float, bool)


class _PlainSchema(GenerateJsonSchema):
    ignored_warning_kinds: ClassVar[set[JsonSchemaWarningKind]] = {"skipped-choice", "non-serializable-default"}  # type: ignore[misc]

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # A title repeats the name and costs tokens in every prompt.

    def decimal_schema(self, schema: Any) -> dict[str, Any]:
        """Pydantic's own takes any text, so "$1,000.10" would count as valid and never be repaired."""
        found = super().decimal_schema(schema)
        for alternative in found.get("anyOf", ()):
            if alternative.get("type") == "string":
                alternative["pattern"] = r"^-?[0-9]+(\.[0-9]+)?$"
        return found


class Signature:
    def __init__(self, function: Callable[..., Any], name: str, schema: dict[str, Any] | None) -> None:
        inner = inspect.unwrap(getattr(function, "func", function))
        doc = parse(inspect.getdoc(inner) or "")
        if not (inspect.isroutine(inner) or inspect.isclass(inner)):
            inner = type(inner).__call__
        self.description = (doc.description or "").strip()
        self.code_digest = _digest(inner, function)
        self._model: type[BaseModel] | None = None
        self._scalars: dict[str, type] | None = None
        """Each parameter's type, where all are bare scalars that are passed by name."""
        # What a partial has bound, such as a connection or the user's id, is not the model's to choose.
        self._bound = set(function.keywords if isinstance(function, partial) else ())
        if schema is not None:
            self.schema = schema
            return
        parameters = [p for p in inspect.signature(function).parameters.values() if p.name not in self._bound]
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        self._places = [(p.name, p.kind is p.POSITIONAL_ONLY, isinstance(p.default, FieldInfo)) for p in named]
        notes = {param.arg_name: param.description for param in doc.params}
        try:
            hints = get_type_hints(inner, localns=_caller_names(inner), include_extras=True) if named else {}
            # Fields are numbered, since a parameter may be called "schema" or "_x", which pydantic reserves.
            fields: dict[str, Any] = {
                f"field{number}": _field(parameter, hints.get(parameter.name, Any), notes.get(parameter.name))
                for number, parameter in enumerate(named)
            }
            takes_more = any(p.kind is p.VAR_KEYWORD for p in parameters)
            config = ConfigDict(extra="allow" if takes_more else "forbid")
            self._model = create_model(name, __config__=config, **fields)
            self.schema = self._model.model_json_schema(schema_generator=_PlainSchema)
        except (NameError, PydanticUserError) as error:
            cause = str(error).split(". ")[0]
            raise InputError(
                f"Tool {name}: its hints give no JSON Schema ({cause}). Use JSON types, dataclasses or pydantic models "
                "defined at the top level, or pass schema= to ol.tool."
            ) from error
        self.schema.pop("title", None)
        if all(hints.get(name) in _SCALARS and not any(special) for name, *special in self._places):
            self._scalars = {name: hints[name] for name, *_ in self._places}

    def bind(self, arguments: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """Fresh values for valid arguments, which the tool is free to change.

        Raises `InputError` if a validator of the hints objects.
        """
        if self._scalars is not None and [*map(type, arguments.values())] == [*map(self._scalars.get, arguments)]:
            return [], arguments.copy()
        if self._bound and (fixed := self._bound & arguments.keys()):
            raise InputError(f"{min(fixed)}: no such field. Leave it out.")
        data = msgspec.json.encode(arguments)
        if self._model is None:
            return [], msgspec.json.decode(data)
        try:
            values = self._model.__pydantic_validator__.validate_json(data)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:10])
            raise InputError("; ".join(problems)) from None
        except Exception as error:  # from the user's own validator
            raise InputError(f"{type(error).__name__}: {error}") from None
        args, kwargs = [], values.__pydantic_extra__ or {}
        for (name, is_positional, has_field_default), value in zip(self._places, values.__dict__.values(), strict=True):
            if is_positional:
                args.append(value)
            elif name in arguments or has_field_default:
                kwargs[name] = value
        return args, kwargs


def _field(parameter: inspect.Parameter, hint: Any, note: str | None) -> tuple[Any, Any]:
    if note and not any(getattr(extra, "description", None) for extra in getattr(hint, "__metadata__", ())):
        hint = Annotated[hint, Field(description=note)]
    default = ... if parameter.default is parameter.empty else parameter.default
    return Annotated[hint, Field(validation_alias=parameter.name)], default


def _caller_names(function: Any) -> dict[str, Any]:
    """Names that a postponed hint may use beside the function's globals."""
    with suppress(TypeError, ValueError):
        return dict(inspect.getclosurevars(function).nonlocals)
    return {}


def _digest(function: Any, outer: Any) -> str | None:
    """Of what the function's own body does, and of what a partial binds. Comments and docstrings do not count."""
    code = getattr(function, "__code__", None)
    if code is None:
        return None

    def describe(value: Any) -> Any:
        if isinstance(value, CodeType):
            constants = [describe(None if c is function.__doc__ else c) for c in value.co_consts]
            return value.co_code, value.co_names, constants
        if isinstance(value, frozenset):
            return sorted(map(repr, value))
        return value if isinstance(value, str | bytes | int | float | tuple | None) else type(value).__name__

    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    if isinstance(outer, partial):
        # Masked, or the digest would let anyone who has the run test guesses at a bound password.
        for name, value in [*enumerate(outer.args), *sorted(outer.keywords.items())]:
            defaults += [name, mask_field(str(name), value) if type(value) is str else value]
    text = repr([describe(code), [describe(value) for value in defaults]])
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
