"""Where tables come from: files, and polars, pandas or Arrow data frames."""

import io
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Protocol

import polars as pl

from radiofix.core.errors import InputError
from radiofix.formats.columns import Schema, plain_name
from radiofix.formats.delimited import find_header, read_cells
from radiofix.formats.sensor_logger import is_sensor_logger, sensor_logger_table
from radiofix.formats.table import LINE, Table
from radiofix.formats.trace import is_trace, trace_table


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


_HEAD_BYTES = 16_384

FilePath = str | PathLike[str]
Source = FilePath | pl.DataFrame | pl.LazyFrame | ArrowStream
Sources = Source | Sequence[Source]


def listed(sources: Sources) -> list[Source]:
    if isinstance(sources, Sequence) and not isinstance(sources, str):
        return list(sources)
    return [sources]


def read_bytes(path: FilePath) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_table(source: Source, schema: Schema) -> Table:
    """Return the columns that `schema` knows, without the empty rows."""
    if not isinstance(source, str | PathLike):
        frame = _as_polars(source, schema)
        return _table(frame, frame.columns, schema, f"the {schema.kind} table", "device")
    name, stem = str(source), Path(source).stem
    if schema.kind == "readings" and is_sensor_logger(source):
        frame = sensor_logger_table(source, "readings")
        return _table(frame, frame.columns, schema, name, stem)
    content = read_bytes(source)
    if schema.kind in ("readings", "truth", "times") and is_trace(content):
        frame = trace_table(content, name, "readings" if schema.kind == "readings" else "truth")
        return _table(frame, frame.columns, schema, name, stem)
    if content.startswith(b"PAR1"):
        try:
            frame = pl.read_parquet(io.BytesIO(content))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise InputError(f"{name} is a damaged Parquet file: {error}") from None
        return _table(frame, frame.columns, schema, name, stem)
    if b"\n" not in content:
        content = content.replace(b"\r", b"\n")
    header = find_header(content, name, schema)
    schema.for_header(header.cells).match(header.cells, f"{name}, line {header.line}")
    cells = read_cells(content, name, header)
    return _table(cells, header.cells, schema, name, stem, header.line, header.separator == ";")


def _as_polars(source: object, schema: Schema) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if not hasattr(source, "__arrow_c_stream__"):
        raise InputError(
            f"The {schema.kind} must be a path or a polars, pandas or Arrow table, "
            f"not {type(source).__name__}."
        )
    return pl.DataFrame(source)


def _table(
    cells: pl.DataFrame,
    header: Sequence[str],
    schema: Schema,
    name: str,
    stem: str,
    header_line: int = 0,
    comma_is_decimal: bool = False,
) -> Table:
    schema = schema.for_header(header)
    columns = schema.match(header, name)
    cells = cells.rename(dict(zip(cells.columns, map(str, range(len(header))), strict=True)))
    cells = cells.with_row_index(LINE, offset=header_line + 1)
    own = {str(at.position): column for column, at in columns.items()}
    telling = list(own) if schema.required else cells.columns[1:]
    if telling and cells[telling[-1]].null_count():
        texts = (pl.selectors.by_name(telling) & ~pl.selectors.nested()).cast(pl.String)
        cells = cells.filter(pl.any_horizontal(texts.str.strip_chars().fill_null("") != ""))
    others = {cell: str(i) for i, cell in enumerate(header) if str(i) not in own and cell.strip()}
    if not schema.required and len(others) + len(own) < sum(bool(cell.strip()) for cell in header):
        twice = next(cell for cell in others if header.count(cell) > 1)
        raise InputError(f"{name} has two columns named {twice!r}.")
    return Table(
        name=name,
        stem=stem,
        frame=cells.select(LINE, **{column: key for key, column in own.items()}),
        units={column: at.unit for column, at in columns.items()},
        rest=cells.select(*others.values()).rename({key: cell for cell, key in others.items()}),
        guessed=frozenset(
            c
            for c, at in columns.items()
            if plain_name(header[at.position]) != c and c not in schema.named
        ),
        line_word="line" if header_line else "row",
        comma_is_decimal=comma_is_decimal,
    )


def is_trace_file(source: object) -> bool:
    if not (isinstance(source, str | PathLike) and Path(source).is_file()):
        return False
    with Path(source).open("rb") as file:
        return is_trace(file.read(_HEAD_BYTES))


def is_phone_recording(source: object) -> bool:
    """Whether a source of readings carries its own motion."""
    return is_trace_file(source) or (
        isinstance(source, str | PathLike) and is_sensor_logger(source)
    )
