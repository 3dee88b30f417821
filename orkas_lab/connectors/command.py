"""A command-line program as a connector. Each call runs it once, from an argument list and with no shell."""

import asyncio
import os
import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Unpack

from orkas_lab.arguments import explains_arguments
from orkas_lab.connectors.base import Connector
from orkas_lab.connectors.contract import MAX_MESSAGE_BYTES, Operation, Options, Request
from orkas_lab.connectors.credentials import guard_arguments, guard_values
from orkas_lab.connectors.output import Output
from orkas_lab.connectors.placeholders import as_text, fill, names_in, schema_for
from orkas_lab.connectors.process import Child, find_program
from orkas_lab.errors import InputError, OutcomeUnknownError, ToolError
from orkas_lab.files import PathLike, as_path
from orkas_lab.gateway.defaults import defaults_of
from orkas_lab.journal.values import Effect

LONGEST_FAILED_OUTPUT = 2_000

_SHELL = re.compile(r"(ba|da|z|k|fi|t?c)?sh|cmd|powershell|pwsh", re.I)
_SCRIPT_OPTION = re.compile(r"-[a-z]*c|/c|-command", re.I)


@dataclass
class Invocation:
    arguments: list[str]
    stdin: bytes = b""


@explains_arguments
class CommandConnector(Connector):
    """One program as one tool. Each `{name}` in `arguments` or `stdin` is an argument of the tool."""

    multiplexes = True

    def __init__(
        self,
        arguments: Sequence[PathLike],
        name: str | None = None,
        *,
        description: str = "",
        effect: Effect = "write",
        schema: dict[str, Any] | None = None,
        stdin: str = "",
        encoding: str = "utf-8",
        success_codes: Collection[int] = (0,),
        health: Sequence[str] | None = None,
        env: Mapping[str, str] | None = None,
        cwd: PathLike | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._template = _checked(arguments)
        try:
            "".encode(encoding)
        except (LookupError, ValueError):
            raise InputError(f'{encoding!r} is not a text encoding. Try "utf-8", "gbk" or "cp1252".') from None
        self._stdin, self._encoding, self._success_codes = stdin, encoding, success_codes
        self._health = None if health is None else _checked(health)
        self._env, self._cwd = guard_values(env, "env"), as_path(cwd or ".").absolute()
        super().__init__(name or Path(self._template[0]).stem, target=shlex.join(self._template), **options)
        self.trace_fields = {"protocol": "command"}
        schema = schema_for(names_in([*self._template, stdin]), schema, closed=True)
        self.operations = [Operation(self.name, description or f"Runs {self.target}", schema, effect)]
        self._running: set[Child] = set()

    async def connect(self) -> None:
        find_program(self._template[0], self._environment(), self._cwd)

    async def disconnect(self) -> None:
        await asyncio.gather(*(child.stop(at_once=True) for child in self._running))

    def prepare(self, request: Request) -> None:
        values = defaults_of(self.operations[0].schema) | request.arguments
        values = {name: value for name, value in values.items() if value is not None}
        arguments = []
        for place, template in enumerate(self._template):
            names = names_in([template])
            if all(name in values for name in names):
                arguments += (texts := _expand(template, names, values))
                if names and not template.startswith("-") and "--" not in self._template[:place]:
                    self._refuse_options(texts, names[0], values[names[0]])
        if any("\0" in argument for argument in arguments):
            raise InputError(f"An argument of {self.name} cannot hold a NUL character.")
        try:
            stdin = fill(self._stdin, lambda name: as_text(values.get(name, "")))
            request.state = Invocation(arguments, stdin.encode(self._encoding) if stdin else b"")
        except UnicodeEncodeError as error:
            raise InputError(f"{error.object[error.start]!r} cannot be written in {self._encoding}.") from None

    async def send(self, request: Request) -> None:
        """The program is started, read and stopped in one place, so that a timeout cannot leave it running."""
        request.state = await self._run(request.state, request.on_chunk)

    async def receive(self, request: Request) -> str:
        child, text = request.state
        if child.flooded or child.exit_code < 0:
            raise OutcomeUnknownError(f"{self.name} {child.obituary}")
        if child.exit_code not in self._success_codes:
            said = f"\nIts output ended with:\n{text[-LONGEST_FAILED_OUTPUT:]}" if text.strip() else ""
            raise ToolError(f"{self.name} {child.obituary}{said}")
        return str(text)

    async def health_check(self) -> bool:
        """Runs `health`. Without one it only looks for the program, since any run of it might have an effect."""
        if self._health is None:
            return bool(find_program(self._template[0], self._environment(), self._cwd))
        child, _ = await self._run(Invocation(self._health), None)
        return child.exit_code == 0

    def _refuse_options(self, texts: list[str], name: str, value: Any) -> None:
        schema = self.operations[0].schema["properties"][name]
        if any(text.startswith("-") for text in texts) and not _is_vetted(value, schema):
            raise InputError(
                f'{name} starts with "-", so {self.name} would take it for an option, and it was not run. '
                f'To allow such values, put "--" before {{{name}}} in the command, or join it to its option.'
            )

    def _environment(self) -> dict[str, str]:
        return {**os.environ, **self._env, **self.credentials}

    async def _run(self, invocation: Invocation, on_chunk: Callable[[str], object] | None) -> tuple[Child, str]:
        output = Output(self._encoding, on_chunk)

        def on_output(data: bytes) -> None:
            output.feed(data)
            if output.size > MAX_MESSAGE_BYTES:
                child.stop_flood()

        def record_stderr(direction: str, text: str) -> None:
            if direction == "stderr":  # Its exit is the end of one call, and in a trace would mean the connection's.
                self.record("stderr", text)

        child = Child(record_stderr, on_output=on_output, encoding=self._encoding)
        self._running.add(child)
        try:
            await child.start(invocation.arguments, self._environment(), self._cwd)
            child.write(invocation.stdin)
            child.close_input()
            await asyncio.wait([child.ended])
        finally:
            await child.stop(at_once=True)
            self._running.discard(child)
        return child, output.finish()


def _checked(arguments: Sequence[PathLike]) -> list[str]:
    if isinstance(arguments, str) or not isinstance(arguments, Sequence) or not arguments:
        raise InputError('A command is a list with one item for each argument, such as ["wc", "-l", "{path}"].')
    template = [str(argument) for argument in arguments]
    if names_in(template[:1]):
        raise InputError("The program cannot be a placeholder. Make one command for each program.")
    if any(_SHELL.fullmatch(Path(word).name.removesuffix(".exe")) for word in template):
        for before, argument in pairwise(template):
            if _SCRIPT_OPTION.fullmatch(before) and names_in([argument]):
                raise InputError(
                    "A placeholder inside a shell script would be run as code. "
                    """Pass it as an argument: ["sh", "-c", 'echo "$1"', "--", "{text}"]."""
                )
    guard_arguments([argument for argument in template if not names_in([argument])])
    return template


def _expand(template: str, names: list[str], values: dict[str, Any]) -> list[str]:
    """A list given for an argument's only placeholder repeats the argument."""
    if len(names) == 1 and isinstance(items := values[names[0]], list):
        return [text for item in items for text in _expand(template, names, {names[0]: as_text(item)})]
    return [fill(template, lambda name: as_text(values[name]))]


def _is_vetted(value: Any, schema: Any) -> bool:
    """Whether the schema's author foresaw a leading dash: in a number, or in one of a fixed set."""
    if not isinstance(schema, dict):
        return False
    if isinstance(value, list):
        return all(_is_vetted(item, schema.get("items")) for item in value)
    return "enum" in schema or schema.get("type") in ("integer", "number")


command = CommandConnector
