"""The one way in: what a path, a pipe or a data frame is, and its table in parts.

To add a format of table, write its reader and give it a line in `FORMATS`.
"""

import math
import mimetypes
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, cast

import polars as pl

from radiofix.batch.parallel import PARTS_AHEAD, in_parallel
from radiofix.batch.spill import in_groups
from radiofix.errors import InputError, counted, log
from radiofix.io.captures.pcap import SIGNATURES
from radiofix.io.captures.reader import Captures
from radiofix.io.files import File, FilePath, Source, Sources, opened
from radiofix.io.phones import phyphox, sensor_logger, trace
from radiofix.io.tables import readers
from radiofix.io.tables.cells import Origin
from radiofix.io.tables.columns import OtherTable, Schema
from radiofix.io.tables.ledger import Ledger
from radiofix.io.tables.readers import Part, Reader
from radiofix.io.tables.table import Table

_DATA_SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".log", ".dat", ".mbd", ".jsonl", ".ndjson", ".json"),
    *(".parquet", ".xlsx", ".gz", ".zip", ".pcap", ".pcapng", ".cap"),
}
_SIGNATURE_BYTES = 16_384
SITE_SUFFIXES = (".toml", ".yaml", ".yml", ".geojson")


class Format(NamedTuple):
    recognises: Callable[[File], object]
    read: Reader | None = None  # None for what is no table: captures and site files
    kinds: Collection[str] = ()  # the only kinds of table that it is tried for, if not for all
    # Of a phone's recording: whether it has "motion" or "truth" beside its readings.
    brings: Callable[[Path, str], bool] | None = None

    def serves(self, kind: str) -> bool:
        return not self.kinds or kind in self.kinds

    def parts(self, file: File, schema: Schema) -> Iterable[Part]:
        read = self.read or readers.read_delimited  # which will say why this is no table
        return read(file, Origin(schema, file.name, file.stem))


def _starts(pattern: bytes) -> Callable[[File], object]:
    return lambda file: re.match(pattern, file.content[:_SIGNATURE_BYTES])


def _is_picture(file: File) -> bool:
    return (mimetypes.guess_type(file.name)[0] or "").startswith(("image/", "application/pdf"))


def _refuse_picture(file: File, _: Origin) -> NoReturn:
    raise OtherTable(
        f"{file.name} is a picture, not a table. To draw on a plan, name a PNG or JPEG of it in "
        'the site file, under [[floors]]: image = { file = "plan.png", bounds = [0, 0, 20, 12] }.'
    )


def _refuse_folder(file: File, _: Origin) -> NoReturn:
    raise InputError(f"Cannot read {file.name}: Is a directory.")


def _is_geojson(file: File) -> bool:
    suffix = file.path.suffix.lower()
    return suffix == ".geojson" or (suffix == ".json" and b'"features"' in file.whole())


_SITE, _APP = ("anchors",), ("readings", "motion")
FOLDER = Format(lambda file: file.path.is_dir(), _refuse_folder)
CAPTURE = Format(lambda file: file.content.startswith(SIGNATURES), kinds=("readings",))
TOML = Format(lambda file: file.path.suffix.lower() == ".toml", kinds=_SITE)
ESPRESENSE = Format(lambda file: file.path.suffix.lower() in (".yaml", ".yml"), kinds=_SITE)
GEOJSON = Format(_is_geojson, kinds=_SITE)
FORMATS = (  # The first that recognises a file reads it.
    Format(phyphox.is_export, phyphox.read, _APP, lambda *_: False),
    Format(sensor_logger.is_export, sensor_logger.read, _APP, sensor_logger.brings),
    FOLDER,
    CAPTURE,
    TOML,
    ESPRESENSE,
    GEOJSON,
    Format(_is_picture, _refuse_picture),
    Format(_starts(b"PK\x03\x04"), readers.read_workbook),
    Format(_starts(trace.START), trace.read, (*_APP, "truth", "times"), lambda *_: True),
    Format(_starts(b"PAR1"), readers.read_parquet),
    Format(readers.is_json, readers.read_json),
    Format(lambda _: True, readers.read_delimited),
)


def format_of(file: File, kind: str) -> Format:
    """Decide what a file is, given the kind of table that is wanted of it."""
    return next(f for f in FORMATS if f.serves(kind) and f.recognises(file))


@dataclass(slots=True)
class Input(PathLike[str]):
    """A path that keeps its format from the first time that it is opened."""

    path: str
    format: Format | None = None

    @classmethod
    def of(cls, path: FilePath) -> "Input":
        return path if isinstance(path, Input) else cls(os.fspath(path))

    def __fspath__(self) -> str:
        return self.path

    __str__ = __fspath__

    @property
    def is_recording(self) -> bool:
        return bool(self.format and self.format.brings)

    @contextmanager
    def opened(self, kind: str) -> Iterator[tuple[File, Format]]:
        with opened(self.path) as file:
            if not (self.format and self.format.serves(kind)):
                self.format = format_of(file, kind)
            yield file, self.format


def listed(sources: Sources) -> list[Source]:
    """Return the sources one by one, with each folder's data files in place of the folder."""
    found: list[Source] = []
    several = isinstance(sources, Sequence) and not isinstance(sources, str)
    for source in cast(Sequence[Source], sources if several else [sources]):
        if isinstance(source, str | PathLike):
            given = Input.of(source)
            found += _data_in(Path(given)) if _is_folder(given) else [given]
        else:
            found.append(source)
    return found


def bringing(kind: str, readings: Sequence[Source]) -> list[Source]:
    """Of listed sources that have been read, return the recordings with "motion" or "truth"."""
    return [
        given
        for given in readings
        if isinstance(given, Input) and given.format and given.format.brings
        if Path(given).is_file() or Path(given).is_dir()  # A pipe cannot be read twice.
        if given.format.brings(Path(given), kind)
    ]


def _is_folder(given: Input) -> bool:
    """A phone's recording is none, though it may be kept as one."""
    if not Path(given).is_dir():
        return False
    with given.opened("readings") as (_, found):
        return found is FOLDER


def _data_in(folder: Path) -> list[Input]:
    data, others = list[Input](), list[Path]()
    for given in _shown_in(folder):
        path = Path(given)
        if path.is_dir() or (path.suffix.lower() in _DATA_SUFFIXES and path.stat().st_size):
            data.append(given)
        else:
            others.append(path)
    if not data:
        raise InputError(f"The folder {folder} holds no table and no capture.")
    if others:
        skipped = counted(len(others), "file")
        log.info(
            f"Skipped {skipped} in {folder}, empty or of another kind, such as {others[0].name}."
        )
    return data


def _shown_in(folder: Path) -> Iterator[Input]:
    for path in sorted(folder.glob("[!.~]*")):
        if _is_folder(given := Input.of(path)):
            yield from () if path.is_symlink() else _shown_in(path)
        elif path.is_file() or path.is_dir():
            yield given


def parts_of(source: Source, schema: Schema, captures: Captures | None = None) -> Iterator[Part]:
    """Yield a table in one part or more. A capture is added to the others instead."""
    if not isinstance(source, str | PathLike):
        origin = Origin(replace(schema, nameable=False), f"the {schema.kind} table", "device")
        yield from readers.read_frame(_as_polars(source, schema), origin)
        return
    with Input.of(source).opened(schema.kind) as (file, found):
        if captures and found is CAPTURE:
            captures.add(file.name.removesuffix(".gz"), file.chunks())
        else:
            yield from found.parts(file, schema)


def read_table(source: Source, schema: Schema) -> Table:
    """Return the columns that `schema` knows, without the empty rows."""
    (table,) = tables_of(parts_of(source, schema))
    return table


def tables_of(parts: Iterable[Part], rows: float = math.inf) -> Iterator[Table]:
    """Parse parts into tables of about so many rows, and log what is left out."""

    def parsed() -> Iterator[Table]:
        ledger = Ledger()
        for table in in_parallel(lambda part: part(), parts, ahead=PARTS_AHEAD):
            ledger.add(table.settled())
            yield table
        ledger.close()

    return map(Table.joined, in_groups(parsed(), rows, len))


def _as_polars(source: Any, schema: Schema) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if not hasattr(source, "__arrow_c_stream__"):
        raise InputError(
            f"The {schema.kind} must be a path or a polars, pandas or Arrow table, "
            f"not {type(source).__name__}."
        )
    if hasattr(source, "reset_index"):  # A pandas index is data, if it has a name or holds times.
        if source.index.name is None and source.index.dtype.kind in "mM":
            source = source.rename_axis("time")
        levels = [name for name in source.index.names if name not in (None, *source.columns)]
        source = source.reset_index(levels) if levels else source
    return pl.DataFrame(source)
