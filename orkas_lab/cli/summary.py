"""`orkas-lab summary`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from orkas_lab.terminal import printable


def summary(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Trace files, folders, globs or journals, or one MCP trace.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Count the runs, calls, tokens and time in some traces."""
    from orkas_lab.api.traces import Traces
    from orkas_lab.cli.opening import read

    traces = read(paths)
    totals = traces.summary()
    if isinstance(traces, Traces):
        notes = [f"Skipped {line}" for line in traces.skipped()] + [f"Noted {line}" for line in traces.unknown()]
    else:
        notes = traces.notes
    for line in notes:
        print(printable(line), file=sys.stderr)
    if as_json:
        print(json.dumps(totals))
        return
    for key, value in totals.items():
        shown = "not recorded" if value is None else f"{round(value, 3):,}"
        print(f"{key.replace('_', ' ').capitalize():<20}{shown:>14}")
