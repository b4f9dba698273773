"""What phones' recordings share: an export's files, and sensors that each keep their own time.

An export is a zip, a folder, or one file by itself.
"""

import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

import polars as pl

from radiofix.errors import InputError
from radiofix.io.tables.table import LINE, Table

LARGEST_UNPACKED_BYTES = 2**30  # of the files that one table is made from, together
DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError)
_HEAD_BYTES = 65_536
_STALE_S = 1.0


class Member(NamedTuple):
    name: str  # for messages
    file: str  # in lower case, without its folder
    size: int
    open: Callable[[], IO[bytes]]

    def head(self) -> bytes:
        with self.open() as stream:
            return stream.read(_HEAD_BYTES).lower()

    def header(self) -> bytes:
        return self.head().partition(b"\n")[0]

    def content(self) -> bytes:
        with self.open() as stream:
            return stream.read(self.size)  # No more than the size that was checked.

    def table(self, separator: str = ",") -> Table:
        """An app leaves an empty file for a sensor that reported nothing."""
        frame = pl.DataFrame()
        try:
            if (content := self.content()).strip():
                frame = pl.read_csv(
                    content,
                    separator=separator,
                    infer_schema=False,
                    encoding="utf8-lossy",
                    truncate_ragged_lines=True,
                )
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{self.name} is not CSV: {str(error).splitlines()[0]}") from None
        if frame.width:
            frame = frame.with_row_index(LINE, offset=2)
            frame = frame.filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()))
        return as_table(self.name, frame, "line")


def as_table(name: str, frame: pl.DataFrame, line_word: str) -> Table:
    return Table(
        name=name,
        stem=name,
        frame=frame,
        units=dict.fromkeys(column for column in frame.columns if column != LINE),
        rest=pl.DataFrame(),
        line_word=line_word,
        comma_is_decimal=True,  # An app writes no thousands.
    )


@contextmanager
def members_of(path: Path) -> Iterator[list[Member]]:
    if path.is_file() and path.suffix.lower() not in (".csv", ".json") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            yield [
                Member(
                    str(path / each.filename),
                    PurePosixPath(each.filename).name.lower(),
                    each.file_size,
                    partial(archive.open, each),
                )
                for each in archive.infolist()
            ]
        return
    files = [*sorted(path.iterdir()), path / "meta/time.csv"] if path.is_dir() else [path]
    yield [
        Member(str(file), file.name.lower(), file.stat().st_size, partial(io.FileIO, file))
        for file in files
        if file.is_file()  # Looking into a pipe would use it up.
    ]


def require_one_recording(path: Path, members: Iterable[Member]) -> None:
    """Refuse to read these files together if they are of several recordings, or too large."""
    files = [*members]
    if len({member.file for member in files}) < len(files):
        raise InputError(f"{path} holds several recordings. Unpack it and name each folder.")
    if (size := sum(member.size for member in files)) > LARGEST_UNPACKED_BYTES:
        raise InputError(
            f"{path} holds {size:,} bytes of sensor data, and the limit is "
            f"{LARGEST_UNPACKED_BYTES:,}. Record in shorter parts, or at a lower rate."
        )


def export_table(path: Path, rows_of: Callable[[list[Member]], pl.DataFrame]) -> pl.DataFrame:
    """Return a table that is made from an export's files, for a device named after the export."""
    try:
        with members_of(path) as members:
            rows = rows_of(members)
    except DAMAGE as error:
        raise InputError(f"Cannot read {path}: {error}. Export the recording again.") from None
    # One sensor's file is named after the sensor, and its folder after the recording.
    folder = path.resolve().parent if path.suffix.lower() == ".csv" else path.resolve()
    return of_device(rows, folder.name if folder.is_dir() else path.stem)


def of_device(rows: pl.DataFrame, device: str) -> pl.DataFrame:
    rows = rows.sort("time", maintain_order=True)
    return rows.select("time", pl.lit(device).alias("device"), pl.exclude("time"))


def with_latest(samples: pl.DataFrame, others: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Give each sample the other sensors' latest values, and never a later one."""
    samples = samples.sort("time", maintain_order=True)
    for other in others:
        if len(other):
            in_order = other.sort("time", maintain_order=True)
            samples = samples.join_asof(in_order, on="time", tolerance=_STALE_S)
    return samples
