"""The one writer of trace files: JSON Lines of `ts`, `direction` and `raw`, masked, and for their owner only."""

import logging
import os
import stat
import time
from typing import Any, Literal, NotRequired, TypedDict

import msgspec

from orkas_lab.errors import InputError
from orkas_lab.files import PathLike, as_path, private_folder
from orkas_lab.journal.masking import Masker, may_hold_secret

FORMAT_VERSION = 1

_ENCODER = msgspec.json.Encoder()

Direction = Literal["start", "client_to_server", "server_to_client", "stderr", "abandon", "close", "exit"]
"""A session opens with "start", after which request ids begin again. "close" is the client hanging up on purpose,
and "abandon" the client dropping the HTTP stream of the request whose id is in `raw`."""


class Frame(TypedDict):
    """One line of a trace. A writer may add fields."""

    ts: float
    direction: Direction
    raw: str
    format: NotRequired[int]
    """On "start", as is `server`."""
    server: NotRequired[str]
    connection: NotRequired[str]
    """Tells apart two connections that write to one file."""


def check_format(version: object, path: PathLike) -> None:
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise InputError(
            f"{path} is in trace format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade Orkas Lab."
        )


class FrameMaker:
    """Turns what crossed one link into masked frames. A secret seen once is masked wherever it comes again."""

    def __init__(self) -> None:
        self._masker = Masker()

    def __call__(self, direction: Direction, raw: bytes | str, ts: float | None = None, **fields: Any) -> Frame:
        data = (raw.encode(errors="backslashreplace") if isinstance(raw, str) else raw).rstrip(b"\r\n")
        ts = time.time() if ts is None else ts
        frame: Any = {"ts": ts, "direction": direction, "raw": self._masked(data)}
        if direction == "start":
            frame["format"] = FORMAT_VERSION
        if fields:
            frame.update(self._masker.value(fields))
        return frame  # type: ignore[no-any-return]

    def _masked(self, data: bytes) -> str:
        text = data.decode(errors="backslashreplace")
        if not self._masker.has_secrets and not may_hold_secret(data):
            return text
        # JSON is masked as a value, so that it stays JSON. A frame with nothing to hide keeps its own spelling.
        try:
            value = msgspec.json.decode(data)
            masked = self._masker.value(value)
            return text if masked == value else msgspec.json.encode(masked).decode()
        except (ValueError, RecursionError):
            return self._masker.text(text)


class TraceWriter:
    """Appends frames to a file, each at once and in one piece, from any thread.

    It never raises. The first failure is logged and kept in `error`, and recording stops.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = as_path(path).absolute()
        self.error: str | None = None
        self._make_frame = FrameMaker()
        self._descriptor: int | None = None
        try:
            self._open()
        except (OSError, ValueError) as error:
            self._give_up(error)

    def write(self, direction: Direction, raw: bytes | str, ts: float | None = None, **fields: Any) -> None:
        """Mask and record one line. Begin each session with `write("start", command_or_url, server=name)`."""
        if self._descriptor is not None:
            try:
                self.append(self._make_frame(direction, raw, ts, **fields))
            except Exception as error:
                self._give_up(error)

    def append(self, frame: Frame) -> None:
        """Record a frame that a FrameMaker has masked."""
        if (descriptor := self._descriptor) is not None:
            try:
                line = memoryview(_ENCODER.encode_lines([frame]))
                while line:
                    line = line[os.write(descriptor, line) :]
            except OSError as error:
                self._give_up(error)

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def _open(self) -> None:
        private_folder(self.path.parent)
        self._descriptor = os.open(self.path, os.O_CREAT | os.O_RDWR | os.O_APPEND, 0o600)
        status = os.fstat(self._descriptor)
        if stat.S_ISFIFO(status.st_mode):
            raise InputError("it is a pipe, which could hold up the link. Name a file.")
        if not stat.S_ISREG(status.st_mode):
            return
        if status.st_size:
            self._continue_file(self._descriptor)
        self.path.chmod(0o600)

    def _continue_file(self, descriptor: int) -> None:
        with self.path.open("rb") as file:
            first = file.readline(1 << 16)
            file.seek(-1, os.SEEK_END)
            cut_off = file.read() != b"\n"
        if b'"ts"' not in first or b'"direction"' not in first:
            raise InputError("it holds something other than a trace. Name a new file.")
        if b'"format":' in first:
            check_format(msgspec.json.decode(first).get("format", FORMAT_VERSION), self.path)
        if cut_off:
            os.write(descriptor, b"\n")

    def _give_up(self, error: Exception) -> None:
        self.error = f"Cannot record to {self.path}: {error}"
        logging.getLogger(__name__).warning(self.error)
        self.close()
