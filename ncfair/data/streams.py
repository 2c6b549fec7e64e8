"""A file or a pipe, read once from start to end: hashed, unzipped and checked to be text."""

from __future__ import annotations

import codecs
import gzip
import hashlib
import io
import os
import stat
import zlib
from typing import Any, BinaryIO

import numpy as np

from ncfair.data.faults import data_error, first_line
from ncfair.errors import DataError

HEAD_BYTES = 1 << 20
BLOCK_BYTES = 1 << 22
LONGEST_ROW = 1 << 25
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class _Stored:
    """The bytes as they are stored, which are the ones that a report's hash is of."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._unread = file.read(2)
        self.is_zipped = self._unread == b"\x1f\x8b"
        self.digest = hashlib.sha256()
        self.taken = 0

    def read(self, size: int) -> bytes:
        content, self._unread = self._unread[:size], self._unread[size:]
        content += self._file.read(size - len(content))
        self.digest.update(content)
        self.taken += len(content)
        return content


class ByteStream:
    """`head` is the beginning, and `read` goes on from there."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.name = name
        self._size = _size_of(file)
        self._stored = _Stored(file)
        stored: Any = self._stored
        self._content = gzip.GzipFile(fileobj=stored, mode="rb") if stored.is_zipped else stored
        self.is_plain_file = self._size is not None and not self._stored.is_zipped
        self.head = self.read(HEAD_BYTES)

    @property
    def share_done(self) -> float | None:
        return min(self._stored.taken / self._size, 1) if self._size else None

    def sha256(self) -> str:
        return self._stored.digest.hexdigest()

    def read(self, size: int) -> bytes:
        try:
            return bytes(self._content.read(size))
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise data_error(
                f"{self.name} is a gzip file that is cut short or damaged: {first_line(error)}",
                "copy or export it again",
            ) from error
        except OSError as error:
            raise unreadable_file(self.name, error) from error

    def whole(self) -> bytes:
        return b"".join([self.head, *iter(lambda: self.read(BLOCK_BYTES), b"")])


class TextStream:
    """The same as UTF-8 without a mark. `read` may stop inside a character."""

    def __init__(self, stream: ByteStream, encoding: str | None) -> None:
        self.name = stream.name
        self._stream = stream
        self._encoding = encoding
        self._decoder = codecs.getincrementaldecoder(encoding or "utf-8")()
        self._lines = 0
        self.newline = b"\n" if b"\n" in stream.head or b"\r" not in stream.head else b"\r"
        if encoding is None and (b"\0" in stream.head[:4] or stream.head.startswith(_UTF16_MARKS)):
            raise self._not_text("", "utf-16")
        self.is_all_in_head = len(stream.head) < HEAD_BYTES
        self.head = self._decoded(stream.head, self.is_all_in_head).removeprefix(codecs.BOM_UTF8)

    @property
    def share_done(self) -> float | None:
        return self._stream.share_done

    def read(self) -> bytes:
        """Empty only at the end."""
        while not self.is_all_in_head and (content := self._stream.read(BLOCK_BYTES)):
            if decoded := self._decoded(content, final=False):
                return decoded
        return self._decoded(b"", final=True)

    def lines_before(self, unused: bytes) -> int:
        """The lines that come before `unused`, the last bytes that were handed out."""
        return self._lines - self.count_lines(unused)

    def count_lines(self, content: bytes) -> int:
        return int(np.count_nonzero(np.frombuffer(content, np.uint8) == self.newline[0]))

    def _decoded(self, content: bytes, final: bool) -> bytes:
        try:
            if self._encoding or self._decoder.getstate()[0] or not content.isascii():
                content = self._decoder.decode(content, final).encode()
        except UnicodeDecodeError as error:
            line = self._lines + error.object.count(self.newline, 0, error.start) + 1
            raise self._not_text(f", line {line}", "cp1252") from error
        except UnicodeError as error:
            raise self._not_text("", "utf-16-le") from error
        self._lines += self.count_lines(content)
        return content

    def _not_text(self, place: str, likely: str) -> DataError:
        return data_error(
            f"{self.name}{place}: this is not {self._encoding or 'UTF-8'} text",
            f"name the file's encoding, as in `--encoding {likely}`, or save it as UTF-8",
        )


def unreadable_file(name: str, error: OSError) -> DataError:
    return data_error(f"cannot read {name}: {error.strerror or first_line(error)}")


def _size_of(file: BinaryIO) -> int | None:
    try:
        status = os.fstat(file.fileno())
    except io.UnsupportedOperation:
        return None
    return status.st_size if stat.S_ISREG(status.st_mode) else None
