"""From a path to bytes: folders, standard input and gzip."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Protocol, cast

import numpy as np
import polars as pl

from radiofix.core.errors import InputError, counted, log
from radiofix.formats.sensor_logger import is_sensor_logger
from radiofix.formats.trace import is_trace

MAX_UNPACKED_BYTES = 4 << 30
MAX_PACKING = 500  # Logs pack about tenfold; a bomb, a thousandfold.
STANDARD_INPUT = "-"
_DATA_SUFFIXES = {
    ".csv",
    ".tsv",
    ".txt",
    ".log",
    ".dat",
    ".mbd",
    ".parquet",
    ".xlsx",
    ".gz",
    ".zip",
}
_DATA_SUFFIXES |= {".jsonl", ".ndjson", ".json", ".pcap", ".pcapng", ".cap"}
_LARGE_BYTES = 4 << 20
_HEAD_BYTES = 16_384


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


FilePath = str | PathLike[str]
Source = FilePath | pl.DataFrame | pl.LazyFrame | ArrowStream
Sources = Source | Sequence[Source]


class File(NamedTuple):
    name: str
    stem: str
    content: bytes
    rest_at: Path | None = None  # With this, `content` is only the start of a large, plain CSV.


def listed(sources: Sources) -> list[Source]:
    """Return the sources one by one, with each folder's data files in place of the folder."""
    several = isinstance(sources, Sequence) and not isinstance(sources, str)
    found: list[Source] = []
    for source in cast(Sequence[Source], sources if several else [sources]):
        if (
            isinstance(source, str | PathLike)
            and Path(source).is_dir()
            and not is_sensor_logger(source)
        ):
            found += _data_in(Path(source))
        else:
            found.append(source)
    return found


def read_bytes(path: FilePath) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_file(path: FilePath, *, in_place: bool = False) -> File:
    """Return a file's content, unpacked. "-" is standard input."""
    if str(path) == STANDARD_INPUT:
        name, stem, content = "standard input", "device", sys.stdin.buffer.read()
    elif in_place and (head := _head_of_plain_csv(Path(path))):
        return File(str(path), Path(path).stem, head, Path(path))
    else:
        name, stem, content = str(path), Path(str(path).removesuffix(".gz")).stem, read_bytes(path)
    if not content.startswith(b"\x1f\x8b"):
        return File(name, stem, content)
    most = unpacked_limit(len(content))
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(most + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file: {error}.") from None
    if len(content) > most:
        raise InputError(f"{name} unpacks to over {most >> 20:,} MiB. Unpack it, or split it.")
    return File(name, stem, content)


def unpacked_limit(packed_bytes: int) -> int:
    return min(MAX_UNPACKED_BYTES, max(MAX_PACKING * packed_bytes, 16 << 20))


def is_trace_file(source: object) -> bool:
    if not (isinstance(source, str | PathLike) and Path(source).is_file()):
        return False
    try:
        with Path(source).open("rb") as file:
            return is_trace(file.read(_HEAD_BYTES))
    except OSError:
        return False  # Reading it in earnest will say why.


def is_phone_recording(source: object) -> bool:
    """Whether a source of readings carries its own motion."""
    return is_trace_file(source) or (
        isinstance(source, str | PathLike) and is_sensor_logger(source)
    )


def _head_of_plain_csv(path: Path) -> bytes | None:
    """Copying a large file into memory takes as long as parsing it, so polars is to map it."""
    if path.suffix.lower() not in (".csv", ".tsv") or not os.access(path, os.R_OK):
        return None
    if not path.is_file() or path.stat().st_size < _LARGE_BYTES:
        return None
    content = np.memmap(path, mode="r")
    head = content[: _LARGE_BYTES // 4].tobytes()
    return head if content.max() < 128 and b"\n" in head and b"{" not in head[:100] else None


def _data_in(folder: Path) -> list[Source]:
    shown = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(part[0] in ".~" for part in path.relative_to(folder).parts)
    ]
    data: list[Source] = [path for path in shown if path.suffix.lower() in _DATA_SUFFIXES]
    if not data:
        raise InputError(f"The folder {folder} holds no table and no capture.")
    if len(data) < len(shown):
        other = next(path for path in shown if path.suffix.lower() not in _DATA_SUFFIXES)
        log.info(
            f"Skipped {counted(len(shown) - len(data), 'file')} in {folder}, such as {other.name}."
        )
    return data
