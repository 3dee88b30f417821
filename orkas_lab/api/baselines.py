"""Frozen runs as regression tests."""

from pathlib import Path

from orkas_lab.errors import InputError
from orkas_lab.files import PathLike
from orkas_lab.journal.bundle import read_bundle
from orkas_lab.kernel.run import Run
from orkas_lab.kernel.setup import Setup


def check_baseline(path: PathLike, agent: Setup) -> None:
    """Replay a file that `run.freeze` wrote, or each .jsonl file of a folder. A divergence fails the assertion."""
    __tracebackhide__ = True
    if not isinstance(agent, Setup):
        raise InputError(f"Call it as check_baseline(path, agent), with an ol.Agent and not {type(agent).__name__}.")
    place = Path(path).expanduser()
    files = sorted(place.rglob("*.jsonl")) if place.is_dir() else [place]
    if not files:
        raise InputError(f"{place} holds no .jsonl files. Make one with run.freeze('{place}/name.jsonl').")
    failures = []
    for file in files:
        archive = read_bundle(file)
        replay = Run(archive, archive.run_ids()[-1]).replay(agent)
        if replay.divergence is not None:
            failures.append(f"{file}: {replay.divergence}")
        elif not replay.steps:
            raise InputError(f"{file} has no step of its own to check. Freeze a run that has taken a decision.")
    if failures:
        raise AssertionError("\n\n".join([*failures, "If the change is intended, run the task and freeze it again."]))
