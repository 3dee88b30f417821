"""Which MCP server is meant: a command, a URL, or an entry of an `mcpServers` file."""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from orkas_lab.connectors.credentials import guard_arguments, guard_url, guard_values
from orkas_lab.connectors.naming import name_of_command
from orkas_lab.errors import InputError
from orkas_lab.files import PathLike, as_path

Source = PathLike | Sequence[PathLike] | Mapping[str, Any]

# A server is someone else's code, so it gets what a program needs to run and not the keys in this environment.
_INHERITED = re.compile(
    r"HOME|LOGNAME|PATH|SHELL|TERM|USER|LANG|LC_\w+|TZ|TMPDIR|TE?MP|(LOCAL)?APPDATA|COMSPEC|HOMEDRIVE|HOMEPATH|PATHEXT"
    r"|PROCESSOR_ARCHITECTURE|PROGRAMDATA|PROGRAMFILES.*|SYSTEMDRIVE|SYSTEMROOT|USERNAME|USERPROFILE|WINDIR"
)
_VARIABLE = re.compile(r"\$\{(?:env:)?([^{}:]+|input:[^{}]+)(?::-([^}]*))?\}")
_COMMENT_OR_TEXT = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.S)
_LAST_COMMA_OR_TEXT = re.compile(r'("(?:[^"\\]|\\.)*+"?)|,(?=\s*+[}\]])', re.S)
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts")


@dataclass
class Server:
    name: str
    target: str
    """The command line, or the URL without its credentials."""
    url: str | None = field(default=None, repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    command: list[str] = field(default_factory=list, repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: Path | None = None

    def environment(self) -> dict[str, str]:
        return {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)} | self.env

    def script_times(self) -> list[float]:
        """When each script in the command was last edited."""
        scripts = [Path(self.cwd or ".", part) for part in self.command if part.endswith(_SCRIPTS)]
        return [script.stat().st_mtime for script in scripts if script.is_file()]


def resolve(
    source: Source,
    name: str | None = None,
    env: Mapping[str, str] | None = None,
    cwd: PathLike | None = None,
    headers: Mapping[str, str] | None = None,
) -> Server:
    name, entry = _entry(source, name)
    if url := entry.get("url") or entry.get("serverUrl") or entry.get("httpUrl"):
        if str(entry.get("type")).lower() == "sse":
            raise InputError(f"{name or 'That server'} uses the older HTTP+SSE transport. Use its Streamable HTTP URL.")
        if env or cwd:
            raise InputError("env and cwd are for a command. A URL takes headers.")
        target = guard_url(url, "https", "http")
        sent = guard_values(entry.get("headers"), "headers") | guard_values(headers, "headers")
        return Server(name or urlsplit(url).hostname or target, target, url=url, headers=sent)
    if headers:
        raise InputError("headers are for a URL. A command takes env.")
    command = _command(entry)
    guard_arguments(command)
    variables = guard_values(entry.get("env"), "env") | guard_values(env, "env")
    folder = as_path(cwd or entry.get("cwd") or ".").absolute()
    return Server(name or name_of_command(command), shlex.join(command), command=command, env=variables, cwd=folder)


def _entry(source: Source, name: str | None) -> tuple[str | None, Mapping[str, Any]]:
    if isinstance(source, Mapping):
        return _choose(source, name, "The dict", Path.cwd())
    if isinstance(source, str | os.PathLike):
        text = os.fspath(source).strip()
        if re.match(r"\w+://", text):
            return name, {"url": text}
        path = Path(os.path.expanduser(text))  # noqa: PTH111  (it may be a command, and Path's raises on an unknown user)
        if text.lower().endswith((".json", ".jsonc")) and (" " not in text or os.path.isfile(path)):  # noqa: PTH113
            folder = path.absolute().parent
            workspace = folder.parent if folder.name in (".vscode", ".cursor") else folder
            try:
                return _choose(_read(path), name, str(path), workspace)
            except RecursionError:
                raise InputError(f"{path} is nested too deeply to be a list of servers. Check the path.") from None
        return name, {"command": text}
    if isinstance(source, Sequence) and source:
        return name, {"command": source[0], "args": list(source[1:])}
    raise InputError(f'An MCP server is a command, a URL or an "mcpServers" file, not {source!r}.')


def _read(path: Path) -> Any:
    try:
        text = path.read_text(encoding="utf-8-sig")
        # Editors allow comments and a last comma in these files.
        for pattern in (_COMMENT_OR_TEXT, _LAST_COMMA_OR_TEXT):
            text = pattern.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
        return json.loads(text)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not JSON in UTF-8: {error}.") from None


def _choose(config: Any, name: str | None, where: str, workspace: Path) -> tuple[str | None, Mapping[str, Any]]:
    if _is_entry(config):
        return name, _expand(config, workspace)
    for key in ("mcp", "mcpServers", "servers"):
        if isinstance(config, Mapping) and key in config and not _is_entry(config[key]):
            config = config[key]
    servers = {key: entry for key, entry in config.items() if _is_entry(entry)} if isinstance(config, Mapping) else {}
    if not servers:
        raise InputError(f'{where} names no server. It needs "mcpServers", each with a "command" or a "url".')
    if name is None and len(servers) == 1:
        [name] = servers
    if name not in servers:
        problem = "holds several servers" if name is None else f"has no server {name!r}"
        raise InputError(f"{where} {problem}. Name one of: {', '.join(servers)}.")
    return name, _expand(servers[name], workspace)


def _is_entry(value: Any) -> bool:
    keys = ("command", "url", "serverUrl", "httpUrl")
    return isinstance(value, Mapping) and any(isinstance(value.get(key), str | os.PathLike) for key in keys)


def _expand(value: Any, workspace: Path) -> Any:
    """Fill in `${NAME}`, `${NAME:-default}` and `${env:NAME}`, as the hosts do."""
    if isinstance(value, Mapping):
        return {key: _expand(item, workspace) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item, workspace) for item in value]

    def fill(found: re.Match[str]) -> str:
        known = {"workspaceFolder": str(workspace), "userHome": str(Path.home()), **os.environ}
        if (filled := known.get(found[1], found[2])) is None:
            raise InputError(f"The server's entry needs {found[0]}, which is not set. Set it, or write the value in.")
        return filled

    return _VARIABLE.sub(fill, value) if isinstance(value, str) else value


def _command(entry: Mapping[str, Any]) -> list[str]:
    program, arguments = str(entry["command"]), entry.get("args")
    if not program.strip():
        raise InputError("The server's command is empty.")
    if arguments is not None:
        if not isinstance(arguments, list | tuple):
            raise InputError('"args" must be a list, with one item for each argument.')
        return [program, *map(str, arguments)]
    if os.path.isfile(program):  # noqa: PTH113 - unlike Path.is_file, it accepts a text of any length
        return [program]
    try:
        return shlex.split(program if os.name == "posix" else program.replace("\\", "\\\\"))
    except ValueError as error:
        raise InputError(f"Cannot split the command into arguments: {error}. Give it as a list.") from None
