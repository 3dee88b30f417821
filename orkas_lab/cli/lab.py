"""`orkas-lab` and `orkas-lab open`: JupyterLab on a notebook."""

import glob
import hashlib
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from orkas_lab.errors import InputError
from orkas_lab.files import as_path

Browser = Annotated[bool, typer.Option(help="Open a browser. Without one, the address is printed.")]
Port = Annotated[int | None, typer.Option(min=0, max=65535, help="JupyterLab's port on loopback.")]

TOUR = "notebooks/01-tour.ipynb"
WORKSPACE = Path("orkas-lab")
_PACKAGE = Path(__file__).resolve().parents[1]
# JupyterLab would otherwise fetch news, updates and a list of extensions.
_OFFLINE = (
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
)


def open_tour(browser: bool, port: int | None) -> None:
    _launch(place_examples() / TOUR, browser, port)


def open_path(
    path: Annotated[
        str, typer.Argument(help="A trace file, folder or glob, a journal, an exported run or an MCP trace.")
    ],
    browser: Browser = True,
    port: Port = None,
) -> None:
    """Open traces in JupyterLab, in a notebook made for them."""
    _launch(notebook_for(path), browser, port)


def place_examples() -> Path:
    """The folder that holds notebooks/ and datasets/. Files that are there already are never replaced."""
    source = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
    if Path.cwd() == source:
        return Path()
    target = Path() if Path.cwd().name == WORKSPACE.name and Path(TOUR).exists() else WORKSPACE
    try:
        for file in (*source.glob("notebooks/*.ipynb"), *source.glob("datasets/**/*.*")):
            copy = target / file.relative_to(source)
            if file.is_file() and file.suffix != ".pyc" and not os.path.lexists(copy):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
    except OSError as error:
        raise InputError(
            f"Cannot copy the notebooks to {target.resolve()}: {error.strerror}. Start in another folder."
        ) from error
    return target


def notebook_for(path: str) -> Path:
    """The notebook that opens `path`. One that exists is kept, with the user's edits."""
    import nbformat

    from orkas_lab.cli.opening import cells_for

    source = as_path(path).absolute()
    if not source.exists() and not glob.glob(str(source), recursive=True):  # noqa: PTH207  (the pattern is absolute)
        raise InputError(f"There is no file or folder {path}. Check the path; a glob needs quotes.")
    digest = hashlib.blake2b(os.fsencode(source), digest_size=3).hexdigest()
    notebook = Path(f"{re.sub(r'[^-_0-9A-Za-z]+', '', source.stem)[:40] or 'traces'}-{digest}.ipynb")
    if not notebook.exists():
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        cells = [nbformat.v4.new_code_cell(code) for code in cells_for(source)]
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), notebook)
    return notebook


def _launch(notebook: Path, browser: bool, port: int | None) -> None:
    from jupyterlab.labapp import LabApp

    arguments = [*_OFFLINE, "--ip=127.0.0.1", f"--LabApp.default_url=/lab/tree/{quote(notebook.as_posix())}"]
    arguments += [f"--ServerApp.root_dir={Path.cwd()}", "--ServerApp.allow_root=True"]
    arguments += [] if browser else ["--no-browser"]
    arguments += [] if port is None else [f"--port={port}"]
    # A kernel spec starts plain "python", which must be this environment's even when it is not activated.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    print(f"Opening {notebook}. Run its cells with Shift+Enter, and stop the server with Ctrl+C.", file=sys.stderr)
    LabApp.launch_instance(arguments)
