"""Where tables come from: files, and polars, pandas or Arrow data frames."""

import io
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Protocol

import polars as pl

from radiofix.core.errors import InputError
from radiofix.formats.columns import Schema
from radiofix.formats.delimited import find_header, read_cells
from radiofix.formats.table import LINE, Table


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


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
    name, stem, content = str(source), Path(source).stem, read_bytes(source)
    if content.startswith(b"PAR1"):
        try:
            frame = pl.read_parquet(io.BytesIO(content))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise InputError(f"{name} is a damaged Parquet file: {error}") from None
        return _table(frame, frame.columns, schema, name, stem)
    if b"\n" not in content:
        content = content.replace(b"\r", b"\n")
    header = find_header(content, name, schema)
    schema.match(header.cells, f"{name}, line {header.line}")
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
    columns = schema.match(header, name)
    frame = cells.select(pl.nth(at.position).alias(column) for column, at in columns.items())
    frame = frame.with_row_index(LINE, offset=header_line + 1)
    if frame[schema.required[-1]].null_count():
        blank = pl.col(*columns).cast(pl.String).str.strip_chars().fill_null("") == ""
        frame = frame.filter(~pl.all_horizontal(blank))
    used = {at.position for at in columns.values()}
    return Table(
        name=name,
        stem=stem,
        frame=frame,
        units={column: at.unit for column, at in columns.items()},
        unused=tuple(cell for i, cell in enumerate(header) if i not in used and cell.strip()),
        line_word="line" if header_line else "row",
        comma_is_decimal=comma_is_decimal,
    )
