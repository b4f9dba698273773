"""One reader for every table: files of any kind, and polars, pandas or Arrow data frames."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import polars as pl

from radiofix.core.errors import InputError
from radiofix.formats.columns import Schema, plain_name
from radiofix.formats.containers import json_frame, parquet_frame, sheets_as_csv
from radiofix.formats.delimited import Header, as_utf8, find_header, read_cells
from radiofix.formats.files import File, Source, read_file
from radiofix.formats.headerless import holds_values, numbered
from radiofix.formats.sensor_logger import is_sensor_logger, sensor_logger_table
from radiofix.formats.table import LINE, Table
from radiofix.formats.trace import is_trace, trace_table


def read_table(source: Source | File, schema: Schema) -> Table:
    """Return the columns that `schema` knows, without the empty rows."""
    if isinstance(source, str | PathLike):
        if schema.kind == "readings" and is_sensor_logger(source):
            frame = sensor_logger_table(source, "readings")
            return _table(frame, frame.columns, schema, str(source), Path(source).stem)
        source = read_file(source, in_place=True)
    if isinstance(source, File):
        return _from_file(source, schema)
    frame = _as_polars(source, schema)
    return _table(frame, frame.columns, schema, f"the {schema.kind} table", "device")


def _from_file(file: File, schema: Schema) -> Table:
    name, stem, content, _ = file
    if content.startswith(b"PK\x03\x04"):
        return _from_workbook(file, schema)
    if schema.kind in ("readings", "truth", "times") and is_trace(content):
        frame = trace_table(content, name, "readings" if schema.kind == "readings" else "truth")
    elif (found := parquet_frame(file)) is not None or (
        found := json_frame(name, text := as_utf8(content))
    ) is not None:
        frame = found
    else:
        return _from_text(file._replace(content=text), schema)
    return _table(frame, frame.columns, schema, name, stem)


def _from_workbook(file: File, schema: Schema) -> Table:
    tables, failures = [], []
    for text in filter(bytes.strip, sheets_as_csv(file)):
        try:
            tables.append(_from_text(file._replace(content=text), schema))
        except InputError as failure:
            failures.append(failure)
    # A sheet of notes passes for wide scans until its values are looked at.
    tables = [table for table in tables if all(c in table for c in schema.required)] or tables[:1]
    if len(tables) > 1:
        raise InputError(
            f"{file.name} has {len(tables)} sheets of {schema.kind}. Save each by itself."
        )
    if not tables:
        raise failures[0] if failures else InputError(f"{file.name} is empty.")
    return tables[0]


def _from_text(file: File, schema: Schema) -> Table:
    name, stem, text, rest_at = file
    header = find_header(text, name, schema)
    named = schema.naming({}).candidates(header.cells).keys() & set(schema.required)
    if not named and holds_values(header.cells, schema):
        header = Header(
            header.line - 1, header.separator, [str(i + 1) for i in range(len(header.cells))]
        )
        cells = read_cells(rest_at or text, name, header)
        schema = numbered(cells, schema, name)
    else:
        columns = schema.for_header(header.cells).match(header.cells, f"{name}, line {header.line}")
        cells = read_cells(
            rest_at or text, name, header, {at.position: c for c, at in columns.items()}
        )
    return _table(cells, header.cells, schema, name, stem, header.line + 1, header.separator == ";")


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
    first_line: int | None = None,
    comma_is_decimal: bool = False,
) -> Table:
    schema = schema.for_header(header)
    columns = schema.match(header, name)
    cells = cells.rename(dict(zip(cells.columns, map(str, range(len(header))), strict=True)))
    cells = cells.with_row_index(LINE, offset=first_line or 1)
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
        line_word="line" if first_line else "row",
        comma_is_decimal=comma_is_decimal,
    )
