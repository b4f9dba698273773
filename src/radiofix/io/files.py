"""What a call may be given as an input, and a file's bytes and text."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl

from radiofix.errors import InputError

STANDARD_INPUT = "-"
MAX_UNPACKED_BYTES = 4 << 30  # for what must be read whole
MAX_PACKING = 500  # Logs pack about tenfold; a bomb, a thousandfold.
PART_BYTES = 16 << 20
HEAD_BYTES = 1 << 20
_LINES_IN_A_CELL = 100
_ENCODINGS = ["utf-8", "windows-1252"]  # after a byte-order mark, which also tells UTF-16


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


FilePath = str | PathLike[str]
Source = FilePath | pl.DataFrame | pl.LazyFrame | ArrowStream
Sources = Source | Sequence[Source]


class File:
    """An open file, which is unpacked as it is read. `content` is what has been read of it."""

    def __init__(self, path: FilePath, file: Any) -> None:
        piped = str(path) == STANDARD_INPUT
        self.path, self.name = Path(path), "standard input" if piped else str(path)
        self.stem = "device" if piped else Path(self.name.removesuffix(".gz")).stem
        self._packed = _Counted(file) if file.peek(2).startswith(b"\x1f\x8b") else None
        self._file = gzip.GzipFile(fileobj=self._packed) if self._packed else file
        self._unpacked, self._text = 0, b""
        self.content = self._read(self._file.read, HEAD_BYTES)
        self.has_more = len(self.content) == HEAD_BYTES
        self.is_plain = not (piped or self._packed) and self.path.is_file()  # Others can open it.

    def whole(self) -> bytes:
        parts = []
        for part in self.chunks():
            parts.append(part)
            self._limit(MAX_UNPACKED_BYTES)
        if self.has_more:
            self.content, self.has_more, self._text = b"".join(parts), False, b""
        return self.content

    def chunks(self) -> Iterator[bytes]:
        yield self.content
        while self.has_more and (chunk := self._read(self._file.read, PART_BYTES)):
            yield chunk

    def text(self) -> bytes:
        """Return the first lines, or all, as UTF-8."""
        if not self._text:
            if b"\0" in self.content or b"\n" not in self.content:
                self.whole()  # UTF-16 and old Macintosh lines cannot be cut at "\n".
            if self.has_more:
                self.content = self._to_end_of_row(self.content, quoting=False)
            self._text = as_utf8(self.content)
        return self._text

    def texts(self, *, quoting: bool) -> Iterator[tuple[int, bytes]]:
        """Yield whole rows as UTF-8, and how many lines came before them."""
        if not self.has_more:
            yield 0, self.text()
            return
        lines, part = 0, self.content + self._next_part()
        while part:
            yield lines, (text := as_utf8(self._to_end_of_row(part, quoting=quoting)))
            lines, part = lines + count_lines(text), self._next_part()

    def _next_part(self) -> bytes:
        """A plain file can find its line's end first, which saves a copy."""
        size = PART_BYTES
        if not self._packed and self._file.seekable():
            start = self._file.tell()
            self._file.seek(start + size)
            size += len(self._line())
            self._file.seek(start)
        return self._read(self._file.read, size)

    def _to_end_of_row(self, text: bytes, *, quoting: bool) -> bytes:
        """Return text with the rest of its last line, and of a quoted cell that is open there."""
        more = [b"" if text.endswith(b"\n") else self._line()]
        quotes = sum(part.count(b'"') for part in (text, *more) if quoting and b'"' in part)
        while quotes % 2 and len(more) <= _LINES_IN_A_CELL:
            more.append(self._line())
            quotes += more[-1].count(b'"')
        return text + b"".join(more)

    def _line(self) -> bytes:
        if len(line := self._read(self._file.readline, 16 * HEAD_BYTES)) == 16 * HEAD_BYTES:
            raise InputError(f"{self.name} has a line of over {len(line) >> 20} MiB.")
        return line

    def _read(self, read: Callable[[int], bytes], size: int) -> bytes:
        try:
            content = read(size)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self.name} is a damaged gzip file: {error}.") from None
        except OSError as error:
            raise _cannot_read(self.name, error) from None
        self._unpacked += len(content)
        self._limit(unpacked_limit(self._packed.count if self._packed else 0))
        return content

    def _limit(self, most: int) -> None:
        if self._packed and self._unpacked > most:
            raise InputError(
                f"{self.name} unpacks to over {most >> 20:,} MiB. Unpack it, or split it."
            )


class _Counted(io.BufferedIOBase):
    """A pipe cannot tell how much of it has been read."""

    def __init__(self, file: Any) -> None:
        self._file, self.count = file, 0

    def read(self, size: int | None = -1) -> bytes:
        content: bytes = self._file.read(size)
        self.count += len(content)
        return content


@contextmanager
def opened(path: FilePath) -> Iterator[File]:
    """Open a file, or for "-" standard input, and read its start. A folder has no content."""
    try:
        if str(path) == STANDARD_INPUT:
            source: Any = nullcontext(sys.stdin.buffer)
        else:
            is_folder = Path(path).is_dir()
            source = io.BufferedReader(io.BytesIO()) if is_folder else Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise _cannot_read(path, error) from None
    with source as file:
        yield File(path, file)


def read_bytes(path: FilePath) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise _cannot_read(path, error) from None


def as_utf8(content: bytes) -> bytes:
    """Return text that was saved as UTF-8, UTF-16 or Windows-1252, with newlines."""
    if not content.isascii():
        from bs4 import UnicodeDammit

        content = (UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup or "").encode()
    return content if b"\n" in content else content.replace(b"\r", b"\n")


def count_lines(content: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))


def unpacked_limit(packed_bytes: int) -> int:
    return max(MAX_PACKING * packed_bytes, 32 << 20)


def _cannot_read(path: object, error: OSError) -> InputError:
    return InputError(f"Cannot read {path}: {error.strerror}.")
