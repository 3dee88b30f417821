"""Plugins: one tool composed from several connectors. It can do no more through them than it declares."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import TYPE_CHECKING, Any, Unpack, get_args, overload

from orkas_lab.arguments import explains_arguments
from orkas_lab.connectors.contract import Request, Settings
from orkas_lab.connectors.link import describe
from orkas_lab.errors import InputError, OutcomeUnknownError, ToolError
from orkas_lab.gateway.tool import Permission, Tool, ToolOptions, tool

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

    from orkas_lab.connectors.base import Connector

ENTRY_POINT_GROUP = "orkas_lab.plugins"

_STRICTNESS: tuple[Permission, ...] = get_args(Permission)


@dataclass
class _Composition:
    """One call of a plugin."""

    tool: Tool
    writes: list[str] = field(default_factory=list)

    @contextmanager
    def supervising(self, connector: "Connector", request: Request) -> Iterator[None]:
        name = request.operation
        if request.raw and name == "tools/call":
            name = str(request.arguments.get("name"))
        operation = connector.link.known and connector.link.known.operations.get(name)
        is_read = operation.effect == "read" if operation else name in connector.reading_methods
        refusal = f"The plugin {self.tool.name} did not send {name} to {connector.name}: "
        if not is_read and self.tool.effect == "read":
            raise ToolError(refusal + 'it is a write, and the plugin is a read. Declare it with effect="write".')
        held = "grant" if self.tool.effect != "read" and self.tool.permission == "open" else self.tool.permission
        if operation and _STRICTNESS.index(operation.permission) > _STRICTNESS.index(held):
            raise ToolError(refusal + f'declare the plugin with permission="{operation.permission}", as {name} is.')
        if is_read:
            yield
            return
        self.writes.append(write := f"{name} on {connector.name}")
        try:
            yield
        except ToolError as error:
            if not isinstance(error, OutcomeUnknownError):
                self.writes.remove(write)
            raise


_compositions: ContextVar[tuple[_Composition, ...]] = ContextVar("compositions", default=())


def supervised(connector: "Connector", request: Request) -> AbstractContextManager[object]:
    """Holds a request to the declaration of each plugin that is making it."""
    compositions = _compositions.get()
    return _supervised_by(compositions, connector, request) if compositions else nullcontext()


@contextmanager
def _supervised_by(compositions: tuple[_Composition, ...], connector: "Connector", request: Request) -> Iterator[None]:
    with ExitStack() as stack:
        for composition in compositions:
            stack.enter_context(composition.supervising(connector, request))
        yield


@contextmanager
def _composing(plugin_tool: Tool) -> Iterator[None]:
    composition = _Composition(plugin_tool)
    token = _compositions.set((*_compositions.get(), composition))
    try:
        yield
    except Exception as error:
        if not composition.writes:
            raise
        sent = ", ".join(composition.writes)
        # A plain failure would invite the model to call it again, and repeat those writes.
        raise OutcomeUnknownError(
            f"{plugin_tool.name} failed part of the way, after sending {sent}: {describe(error)}"
        ) from error
    finally:
        _compositions.reset(token)


@overload
def plugin(function: Callable[..., Any], /, **options: Unpack[ToolOptions]) -> Tool: ...
@overload
def plugin(**options: Unpack[ToolOptions]) -> Callable[[Callable[..., Any]], Tool]: ...
def plugin(
    function: Callable[..., Any] | None = None, /, **options: Unpack[ToolOptions]
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make one tool of a function that calls connectors. It takes `tool`'s options, and is a write by default."""
    if function is None:
        return lambda decorated: plugin(decorated, **options)
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InputError("A plugin returns its result. It cannot be a generator.")

    @wraps(function)
    def composed(*args: Any, **kwargs: Any) -> Any:
        with _composing(made):
            return function(*args, **kwargs)

    @wraps(function)
    async def composed_async(*args: Any, **kwargs: Any) -> Any:
        with _composing(made):
            return await function(*args, **kwargs)

    options["effect"] = options.get("effect") or "write"
    options.setdefault("timeout", Settings.connect_timeout + Settings.timeout)
    made = tool(composed_async if inspect.iscoroutinefunction(function) else composed, **options)
    return made


def installed_plugins() -> list[str]:
    """The names that `load_plugin` accepts. No plugin's code is run."""
    return sorted(_entry_points().names)


@explains_arguments
def load_plugin(name: str, /, **settings: Any) -> Tool:
    """An installed plugin. Its entry point names the plugin, or a function that takes `settings` and makes it."""
    found = _entry_points()
    if name not in found.names:
        raise InputError(f"No plugin {name!r} is installed. Installed: {', '.join(sorted(found.names)) or 'none'}.")
    try:
        made = found[name].load()
        if isinstance(made, Tool) and settings:
            raise InputError("It takes no settings.")
        made = made if isinstance(made, Tool) else made(**settings)
    except Exception as error:
        raise InputError(f"The plugin {name} ({found[name].value}) cannot be loaded: {describe(error)}") from error
    if not isinstance(made, Tool) or made.effect is None:
        raise InputError(f"{found[name].value} gives no plugin. Its author must decorate it with @ol.plugin.")
    return made


def _entry_points() -> "EntryPoints":
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINT_GROUP)
