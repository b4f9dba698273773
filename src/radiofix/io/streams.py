"""A file's bytes, unpacked as they are read."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

from radiofix.errors import InputError

STANDARD_INPUT = "-"
MAX_UNPACKED_BYTES = 4 << 30  # for what must be read whole
MAX_PACKING = 500  # Logs pack about tenfold; a bomb, a thousandfold.
PART_BYTES = 16 << 20
HEAD_BYTES = 1 << 20
_LINES_IN_A_CELL = 100


class Stream:
    def __init__(self, name: str, file: Any) -> None:
        self._name, self._unpacked = name, 0
        self._packed = _Counted(file) if file.peek(2).startswith(b"\x1f\x8b") else None
        self._file = gzip.GzipFile(fileobj=self._packed) if self._packed else file
        self.is_packed = self._packed is not None

    def read(self, size: int) -> bytes:
        return self._checked(self._file.read, size)

    def lines(self, size: int) -> bytes:
        """Read about so much. A plain file can find its line's end first, which saves a copy."""
        if not self.is_packed and self._file.seekable():
            start = self._file.tell()
            self._file.seek(start + size)
            size += len(self._line())
            self._file.seek(start)
        return self.read(size)

    def to_end_of_row(self, text: bytes, *, quoting: bool) -> bytes:
        """Return text with the rest of its last line, and of a quoted cell that is open there."""
        more = [b"" if text.endswith(b"\n") else self._line()]
        quotes = text.count(b'"') if quoting and b'"' in text else 0
        quotes += more[0].count(b'"') if quoting else 0
        while quotes % 2 and len(more) <= _LINES_IN_A_CELL:
            more.append(self._line())
            quotes += more[-1].count(b'"')
        return text + b"".join(more)

    def to_end(self, head: bytes) -> bytes:
        parts = [head]
        while part := self.read(PART_BYTES):
            parts.append(part)
            if self._packed and self._unpacked > MAX_UNPACKED_BYTES:
                self._refuse(MAX_UNPACKED_BYTES)
        return b"".join(parts)

    def _line(self) -> bytes:
        if len(line := self._checked(self._file.readline, 16 * HEAD_BYTES)) == 16 * HEAD_BYTES:
            raise InputError(f"{self._name} has a line of over {len(line) >> 20} MiB.")
        return line

    def _checked(self, read: Callable[[int], bytes], size: int) -> bytes:
        try:
            content = read(size)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self._name} is a damaged gzip file: {error}.") from None
        except OSError as error:
            raise cannot_read(self._name, error) from None
        self._unpacked += len(content)
        if self._packed and self._unpacked > (most := unpacked_limit(self._packed.count)):
            self._refuse(most)
        return content

    def _refuse(self, most: int) -> None:
        raise InputError(
            f"{self._name} unpacks to over {most >> 20:,} MiB. Unpack it, or split it."
        )


class _Counted(io.BufferedIOBase):
    """A pipe cannot tell how much of it has been read."""

    def __init__(self, file: Any) -> None:
        self._file, self.count = file, 0

    def read(self, size: int | None = -1) -> bytes:
        content: bytes = self._file.read(size)
        self.count += len(content)
        return content


class File(NamedTuple):
    name: str
    stem: str
    content: bytes
    rest: Stream | None = None  # With this, `content` is only the start.
    path: Path | None = None  # where a file that is not packed can be opened again

    def whole(self) -> Self:
        return (
            self._replace(content=self.rest.to_end(self.content), rest=None) if self.rest else self
        )

    def chunks(self) -> Iterator[bytes]:
        yield self.content
        while self.rest and (chunk := self.rest.read(PART_BYTES)):
            yield chunk


@contextmanager
def opened(path: str | PathLike[str]) -> Iterator[File]:
    """Open a file, or for "-" standard input, and read its start."""
    piped = str(path) == STANDARD_INPUT
    name = "standard input" if piped else str(path)
    try:
        source = nullcontext(sys.stdin.buffer) if piped else Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise cannot_read(path, error) from None
    with source as file:
        stream = Stream(name, file)
        head = stream.read(HEAD_BYTES)
        yield File(
            name=name,
            stem="device" if piped else Path(name.removesuffix(".gz")).stem,
            content=head,
            rest=stream if len(head) == HEAD_BYTES else None,
            path=Path(path) if not (piped or stream.is_packed) and Path(path).is_file() else None,
        )


def read_file(path: str | PathLike[str]) -> File:
    with opened(path) as file:
        return file.whole()


def unpacked_limit(packed_bytes: int) -> int:
    return max(MAX_PACKING * packed_bytes, 32 << 20)


def cannot_read(path: object, error: OSError) -> InputError:
    return InputError(f"Cannot read {path}: {error.strerror}.")
