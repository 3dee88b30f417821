"""Scratch files that only the load which wrote them can read.

They hold traces that are not masked yet, since a credential may be recognised only once its whole run is together.
A killed process leaves them behind, so they are encrypted, with a key that is never stored.
"""

import hashlib
import io
import os
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

_BLOCK = 16


class Scratch(msgspec.Struct, frozen=True):
    folder: Path
    key: bytes = msgspec.field(default_factory=lambda: os.urandom(32))

    def write(self, name: str) -> BinaryIO:
        return io.BufferedWriter(self._raw(name, "wb"), 1 << 20)

    def read(self, name: str, buffer: int = io.DEFAULT_BUFFER_SIZE) -> BinaryIO:
        return io.BufferedReader(self._raw(name, "rb"), buffer)

    def _raw(self, name: str, mode: str) -> "_Sealed":
        own_key = hashlib.blake2b(name.encode(), key=self.key, digest_size=16).digest()
        return _Sealed(io.FileIO(self.folder / name, mode), own_key)


class _Sealed(io.RawIOBase):
    """AES in counter mode, which keeps every byte in its place, so that any range can be read alone."""

    def __init__(self, file: io.FileIO, key: bytes) -> None:
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

        self._file = file
        self._cipher = Cipher(algorithms.AES(key), modes.CTR(bytes(_BLOCK))).encryptor()

    def readinto(self, buffer: Any) -> int:
        self._align()
        return self._cipher.update_into(self._file.read(len(buffer)), buffer)

    def write(self, data: Any) -> int:
        self._align()
        return self._file.write(self._cipher.update(data))

    def _align(self) -> None:
        block, inside = divmod(self._file.tell(), _BLOCK)
        self._cipher.reset_nonce(block.to_bytes(_BLOCK))
        self._cipher.update(bytes(inside))

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def seekable(self) -> bool:
        return True

    def readable(self) -> bool:
        return self._file.readable()

    def writable(self) -> bool:
        return self._file.writable()

    def close(self) -> None:
        self._file.close()
        super().close()
