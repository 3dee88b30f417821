"""Expanding gzip and zstd files, within the limits."""

import gzip
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import Any, BinaryIO

from orkas_lab.errors import InputError
from orkas_lab.traces import limits

_GZIP, _ZSTD = b"\x1f\x8b\x08", b"\x28\xb5\x2f"


def is_compressed(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(3) in (_GZIP, _ZSTD)
    return False


def expand(path: Path, sink: BinaryIO) -> bool:
    """Write the content of `path` to `sink`. False if the file was cut off, in which case what there is is kept."""
    with path.open("rb") as packed, _opened(packed) as source:
        try:
            while block := source.read1(limits.MB):
                sink.write(block)
                check_expansion(packed.tell(), sink.tell())
        except EOFError:
            return False
    return True


def _opened(packed: BufferedReader) -> Any:
    if packed.peek(3).startswith(_GZIP):
        return gzip.open(packed)
    import zstandard

    return zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)


def check_expansion(packed: int, expanded: int) -> None:
    if expanded > max(limits.FREE_EXPANSION, packed * limits.MOST_EXPANSION):
        raise InputError(
            f"It expands to over {limits.MOST_EXPANSION} times its size, which is the limit. "
            "If you trust it, unpack it yourself and load the result."
        )
