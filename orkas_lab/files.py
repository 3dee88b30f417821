"""Where files go, and creating them so that only their owner can read them."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orkas_lab.errors import InputError

PathLike = str | os.PathLike[str]


def as_path(given: PathLike) -> Path:
    """A path that a user gave, with any ~ expanded. One that can name no file is refused."""
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"A path is text or a pathlib.Path, not {type(given).__name__}.")
    shown = repr(str(given)[:200])
    try:
        path = Path(given).expanduser()
        name = os.fsencode(path)
    except RuntimeError:
        raise InputError(f"The path {shown} starts with the home of no known user. Put ./ before it.") from None
    except UnicodeError:
        raise InputError(f"The path {shown} holds half of a character, which no file's name can. Remove it.") from None
    if b"\0" in name:
        raise InputError(f"The path {shown} holds a NUL character, which no file's name can. Remove it.")
    try:
        path.stat()
    except OSError as error:
        if error.errno in (errno.ENAMETOOLONG, errno.ELOOP, errno.EACCES):
            raise InputError(f"The path {shown} cannot be used: {error.strerror}. Check it.") from None
    return path


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def cache_folder() -> Path:
    """For what can be made again. ORKAS_CACHE moves it."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("ORKAS_CACHE") or user_cache_path("orkas-lab"))


def state_folder() -> Path:
    """For the little that belongs to the user and not to a project."""
    from platformdirs import user_state_path

    return user_state_path("orkas-lab")


def private_file(path: Path) -> Path:
    """Create an empty file, unless it is there.

    An existing file is not opened: closing any descriptor drops the locks that SQLite holds on it in this process.
    """
    if not path.exists():
        private_folder(path.parent)
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    return path


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a private scratch file that takes the place of `path` only once the block has succeeded."""
    target = Path(path).expanduser()
    descriptor, name = tempfile.mkstemp(dir=private_folder(target.parent), prefix=f".{target.name}.")
    os.close(descriptor)
    scratch = Path(name)
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
