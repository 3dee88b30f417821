"""Inspect's .eval logs: a zip with a header and an entry, or a folder of chunks, for each sample."""

import re
import struct
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from orkas_lab.errors import InputError
from orkas_lab.traces import limits
from orkas_lab.traces.compression import check_expansion
from orkas_lab.traces.fields import Json, decode
from orkas_lab.traces.pieces import Piece
from orkas_lab.traces.readers.base import FileReader, Item
from orkas_lab.traces.readers.inspect_log import read_sample
from orkas_lab.traces.tables import ReportRow

_ZSTANDARD = 93
_SAMPLE = re.compile(r"samples/.*_epoch_\d+(?=\.json$|/)")
_CHUNK = re.compile(r"/(events|messages|attachments)/(\d+)\.json$")


class InspectEval(FileReader):
    @staticmethod
    def matches(start: bytes, path: Path) -> bool:
        return start.startswith(b"PK\x03\x04")

    @staticmethod
    def read(piece: Piece) -> Iterable[Item]:
        with piece.open() as file, zipfile.ZipFile(file) as archive:
            # A sample that was run again is written again, and the last entry of a name holds.
            entries = {entry.filename: entry for entry in archive.infolist()}
            header = entries.get("header.json") or entries.get("_journal/start.json")
            if header is None:
                raise InputError(
                    "It is a zip file but no Inspect log. If it holds traces, unpack it and load the folder."
                )
            check_expansion(Path(piece.path).stat().st_size, sum(entry.file_size for entry in entries.values()))
            spec = _json(archive, header)["eval"]
            samples = defaultdict(list)
            for name, entry in entries.items():
                if match := _SAMPLE.match(name):
                    samples[match[0]].append(entry)
            for name, parts in samples.items():
                if piece.start <= parts[0].header_offset < piece.stop:
                    try:
                        yield read_sample(_sample(archive, parts), spec)
                    except Exception as error:
                        yield ReportRow(None, name, "skipped", "unreadable", f"The sample is damaged ({error}).")

    @staticmethod
    def cut(whole: Piece) -> list[Piece]:
        cuts = [*range(0, whole.stop, limits.PIECE), whole.stop]
        return [replace(whole, start=start, stop=stop) for start, stop in pairwise(cuts)]


def _sample(archive: zipfile.ZipFile, parts: list[zipfile.ZipInfo]) -> Json:
    named = {part.filename.rpartition("/")[2]: part for part in parts}
    sample: Json = _json(archive, named.get("sample.json", parts[0]))
    if "sample.json" in named:
        chunks = {(match[1], int(match[2])): part for part in parts if (match := _CHUNK.search(part.filename))}
        joined: dict[str, list[Any]] = defaultdict(list)
        for (sequence, _), part in sorted(chunks.items()):
            joined[sequence] += _json(archive, part)
        sample |= {"events": joined["events"], "message_pool": joined["messages"]}
        sample["attachments"] = {str(index): text for index, text in enumerate(joined["attachments"])}
        sample["metadata"] = _json(archive, named["metadata.json"]) if "metadata.json" in named else {}
    return sample


def _json(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Any:
    if entry.file_size > limits.LARGEST_DOCUMENT:
        raise InputError(f"{entry.filename} is over {limits.LARGEST_DOCUMENT // limits.MB} MB, which is the limit")
    if entry.compress_type != _ZSTANDARD:
        with archive.open(entry) as file:
            return decode(file.read(entry.file_size))
    # zipfile knows Zstandard only from Python 3.14.
    import zstandard

    raw = archive.fp
    assert raw is not None
    raw.seek(entry.header_offset + 26)
    raw.seek(sum(struct.unpack("<HH", raw.read(4))), 1)
    reader = zstandard.ZstdDecompressor().stream_reader(raw.read(entry.compress_size), read_across_frames=True)
    return decode(reader.read(entry.file_size))
