"""`orkas-lab worker`: one more process for a team."""

import logging
import signal
import sys
import threading
from contextlib import suppress
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated

import typer

from orkas_lab.errors import InputError
from orkas_lab.files import as_path
from orkas_lab.terminal import printable

if TYPE_CHECKING:
    from orkas_lab.api.team import Team


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def worker(
    team: Annotated[str, typer.Argument(help="A Python file or module that makes an ol.Team: team.py or app:NAME.")],
    agent: Annotated[list[str] | None, typer.Option(help="Serve only this agent. It can be repeated.")] = None,
    concurrency: Annotated[int | None, typer.Option(min=1, help="Runs at once, for each priority.")] = None,
    grace: Annotated[float, typer.Option(min=0, help="Seconds that runs get to end after Ctrl+C or SIGTERM.")] = 30,
) -> None:
    """Run a team's tasks until stopped. On a Redis bus, start as many as you need, on any machine."""
    found = load_team(team)
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    logger = logging.getLogger("orkas_lab.team")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        found.serve(agent or None, concurrency)
        print(printable(f"Serving {', '.join(agent or found.agents)} on {found.address}. Ctrl+C stops it."), flush=True)
        threading.Event().wait()
    logger.info("Stopping. Runs get %g s to end; press Ctrl+C again to leave them to another worker now.", grace)
    with suppress(KeyboardInterrupt):
        found.close(grace)


def load_team(target: str) -> "Team":
    from orkas_lab.api.team import Team

    source, _, name = target.rpartition(":")
    if not (source and name.isidentifier()):
        source, name = target, ""
    path = as_path(source).resolve()
    is_file = source.endswith(".py")
    if is_file and not path.is_file():
        raise InputError(f"There is no file {source}. Name the Python file that makes your ol.Team.")
    sys.path.insert(0, str(path.parent if is_file else Path.cwd()))
    try:
        values = vars(_import_file(path) if is_file else import_module(source))
    except ModuleNotFoundError as error:
        raise InputError(f"Cannot load {source}: {error}. Check the name, and install what it imports.") from None
    teams = {key: value for key, value in values.items() if isinstance(value, Team)}
    if name in teams or (not name and len(teams) == 1):
        return teams[name or next(iter(teams))]
    advice = f"Name one of: {', '.join(f'{source}:{key}' for key in teams)}." if teams else "Make one at its top level."
    problem = f"has no ol.Team named {name}" if name else f"has {len(teams) or 'no'} teams"
    raise InputError(f"{source} {problem}. {advice}")


def _import_file(path: Path) -> ModuleType:
    spec = spec_from_file_location(path.stem, path)
    assert spec is not None and spec.loader is not None
    module = module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)  # Dataclasses and hints look their module up by name.
    spec.loader.exec_module(module)
    return module
