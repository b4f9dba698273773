"""What a call may be given as an input, and the files in a folder."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Protocol, cast

import polars as pl

from radiofix.errors import InputError, counted, log
from radiofix.io.phones.sensor_logger import has_acceleration, is_sensor_logger
from radiofix.io.phones.trace import is_trace
from radiofix.io.streams import cannot_read

_DATA_SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".log", ".dat", ".mbd", ".jsonl", ".ndjson", ".json"),
    *(".parquet", ".xlsx", ".gz", ".zip", ".pcap", ".pcapng", ".cap"),
}
_HEAD_BYTES = 16_384


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


FilePath = str | PathLike[str]
Source = FilePath | pl.DataFrame | pl.LazyFrame | ArrowStream
Sources = Source | Sequence[Source]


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
        raise cannot_read(path, error) from None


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
        isinstance(source, str | PathLike) and is_sensor_logger(source) and has_acceleration(source)
    )


def _data_in(folder: Path) -> list[Source]:
    shown = [*_shown_in(folder)]
    others = [
        path
        for path in shown
        if path.is_file() and (path.suffix.lower() not in _DATA_SUFFIXES or not path.stat().st_size)
    ]
    data: list[Source] = [*sorted(set(shown) - set(others))]
    if not data:
        raise InputError(f"The folder {folder} holds no table and no capture.")
    if others:
        skipped = counted(len(others), "file")
        log.info(
            f"Skipped {skipped} in {folder}, empty or of another kind, such as {others[0].name}."
        )
    return data


def _shown_in(folder: Path) -> Iterator[Path]:
    """Yield the files that are not hidden. A phone's recording is one, though it is a folder."""
    for path in sorted(folder.glob("[!.~]*")):
        if path.is_file() or (path.is_dir() and is_sensor_logger(path)):
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _shown_in(path)
