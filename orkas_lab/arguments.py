"""Naming the argument that made a public call fail, where Python would only say what broke deep inside.

Arguments are looked at only after a failure. So a call costs no more, and whatever works, such as a NumPy integer or a
pandas Index, goes on working.
"""

import inspect
import numbers
import typing
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import wraps
from types import NoneType, UnionType
from typing import Any, TypeVar, cast

from orkas_lab.errors import InputError, OrkasError

Public = TypeVar("Public", bound=Callable[..., Any])

_SYMPTOMS = (TypeError, AttributeError, ValueError)
_STAND_INS: dict[object, type] = {int: numbers.Integral, float: numbers.Real, bool: object, Sequence: Collection}
_WORDS: dict[object, str] = {
    str: "text",
    int: "a whole number",
    float: "a number",
    NoneType: "None",
    Callable: "a function",
    **dict.fromkeys((Mapping, dict), "a dict"),
    **dict.fromkeys((Iterable, Sequence, list), "a list"),
}


def explains_arguments(public: Public) -> Public:
    """For a function, or for the constructor and public methods of a class."""
    if isinstance(public, type):
        for name, member in list(vars(public).items()):
            if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
                setattr(public, name, explains_arguments(member))
        return public

    @wraps(public)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return public(*args, **kwargs)
        except _SYMPTOMS as error:
            _blame(public, args, kwargs, error)
            raise

    @wraps(public)
    async def acall(*args: Any, **kwargs: Any) -> Any:
        try:
            return await public(*args, **kwargs)
        except _SYMPTOMS as error:
            _blame(public, args, kwargs, error)
            raise

    return cast(Public, acall if inspect.iscoroutinefunction(public) else call)


def _blame(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], error: Exception) -> None:
    """Raises only if an argument is at fault."""
    if isinstance(error, OrkasError):
        return
    signature = inspect.signature(function)
    try:
        given = signature.bind(*args, **kwargs).arguments
    except TypeError:
        return
    for name, value in given.items():
        parameter = signature.parameters[name]
        is_several = parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        if parameter.annotation is not parameter.empty and not is_several and not _fits(value, parameter.annotation):
            shown = repr(value) if isinstance(value, numbers.Real | None) else type(value).__name__
            raise InputError(f"{name} takes {_in_words(parameter.annotation)}, not {shown}.") from error
        if _holds_half_a_character(value):
            name = "An argument" if is_several else name
            raise InputError(
                f"{name} holds half of a character (a lone surrogate), as text does that was cut or wrongly decoded. "
                'Mend it with text.encode(errors="replace").decode().'
            ) from error


def _fits(value: Any, annotation: Any) -> bool:
    """True also where the annotation does not tell."""
    kind, parts = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if kind in (typing.Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if kind is Any or not isinstance(kind, type) or getattr(kind, "_is_protocol", False):
        return True
    if not isinstance(value, _STAND_INS.get(kind, kind)):
        return False
    if isinstance(value, dict) and len(parts) == 2:
        return all(_fits(item, parts[1]) for item in value.values())
    return (
        not isinstance(value, list | tuple | set | bytes) or len(parts) != 1 or all(_fits(one, *parts) for one in value)
    )


def _in_words(annotation: Any) -> str:
    kind, parts = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if kind in (typing.Union, UnionType):
        return " or ".join(dict.fromkeys(map(_in_words, parts)))
    words = _WORDS.get(kind) or str(getattr(kind, "__name__", None) or getattr(kind, "__forward_arg__", kind))
    holds = parts[-1] if parts and words in ("a list", "a dict") else Any
    return words if holds is Any else f"{words} (each value {_in_words(holds)})"


def _holds_half_a_character(value: Any, depth: int = 3) -> bool:
    if isinstance(value, str):
        return not value.isascii() and value.encode(errors="replace").decode() != value
    inside = [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return depth > 0 and any(_holds_half_a_character(one, depth - 1) for one in inside)
