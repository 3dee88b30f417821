"""From what the user names (files, folders, globs) to a list of files."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from orkas_lab.errors import InputError
from orkas_lab.files import PathLike, as_path
from orkas_lab.journal.masking import MASK, mask_text

_IGNORED_FOLDERS = {".git", ".venv", ".ipynb_checkpoints", "__pycache__", "__MACOSX", "node_modules"}
_SQLITE_COMPANIONS = ("-wal", "-shm", "-journal", "-host")


def find_files(paths: Iterable[PathLike]) -> list[Path]:
    """Each file once, in a stable order."""
    found: dict[Path, None] = {}
    for given in paths:
        if not isinstance(given, str | os.PathLike):
            raise InputError(
                f"Traces are loaded from paths, not from a {type(given).__name__}. Name a file, a folder or a journal. "
                "For only some of its runs, add .filter(ids)."
            )
        path = as_path(given)
        matches = [path] if path.exists() else map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
        files = [file for match in matches for file in _files_in(match)]
        if not files:
            problem = "holds no files" if path.exists() else "names no file or folder"
            raise InputError(f"{path} {problem}. Check the path; the working folder is {Path.cwd()}.")
        found.update((file.resolve(), None) for file in files)
    return list(found)


def unmasked(source: str) -> Path:
    """The file that a `source` cell names. A credential in its path was masked, so it has to be looked for."""
    if not MASK.search(source):
        return Path(source)
    candidates = glob.iglob("*".join(map(glob.escape, MASK.split(source))))  # noqa: PTH207
    return Path(next((path for path in candidates if mask_text(path) == source), source))


def _files_in(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(set(folders) - _IGNORED_FOLDERS)
        files = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        yield from (file for file in files if file.is_file() and not file.name.endswith(_SQLITE_COMPANIONS))
