"""One reader for every table: files of any kind, and polars, pandas or Arrow data frames.

A large table comes in parts. Each is a function, so that any thread can do the parsing.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from radiofix.core.errors import InputError, log
from radiofix.core.parallel import in_parallel
from radiofix.formats import containers, streams
from radiofix.formats.columns import Schema, plain_name
from radiofix.formats.delimited import Header, as_utf8, find_header, is_cut_short, read_cells
from radiofix.formats.files import Source
from radiofix.formats.headerless import holds_values, numbered
from radiofix.formats.sensor_logger import is_sensor_logger, sensor_logger_table
from radiofix.formats.streams import File, opened
from radiofix.formats.table import LINE, Table
from radiofix.formats.trace import is_trace, trace_table

PART_ROWS = 500_000
PARTS_AHEAD = 3  # polars spreads each part over the cores by itself.

Part = Callable[[], Table]


class _Origin(NamedTuple):
    schema: Schema
    name: str
    stem: str
    line_word: str = "row"
    comma_is_decimal: bool = False


def read_table(source: Source | File, schema: Schema) -> Table:
    """Return the columns that `schema` knows, without the empty rows."""
    (table,) = read_tables(source, schema, math.inf)
    return table


def read_tables(source: Source | File, schema: Schema, rows: float) -> Iterator[Table]:
    """Yield a table in one piece or more, of about so many rows."""
    parts: list[Table] = []
    for table in in_parallel(lambda part: part(), parts_of(source, schema), ahead=PARTS_AHEAD):
        if sum(map(len, parts)) >= rows:
            yield _joined(parts)
            parts = []
        parts.append(table)
    yield _joined(parts)


def _joined(parts: list[Table]) -> Table:
    if len(parts) == 1:
        return parts[0]
    return replace(
        parts[0],
        frame=pl.concat([part.frame for part in parts], how="diagonal_relaxed"),
        rest=pl.concat([part.rest for part in parts], how="diagonal_relaxed"),
    )


def parts_of(source: Source | File, schema: Schema) -> Iterator[Part]:
    """Yield one part or more."""
    with ExitStack() as stack:
        if isinstance(source, str | PathLike):
            if schema.kind == "readings" and is_sensor_logger(source):
                origin = _Origin(schema, str(source), Path(source).stem)
                yield from _frame_parts(sensor_logger_table(source, "readings"), origin)
                return
            source = stack.enter_context(opened(source))
        if isinstance(source, File):
            yield from _file_parts(source, schema)
        else:
            origin = _Origin(schema, f"the {schema.kind} table", "device")
            yield from _frame_parts(_as_polars(source, schema), origin)


def _file_parts(file: File, schema: Schema) -> Iterator[Part]:
    origin = _Origin(schema, file.name, file.stem)
    if file.content.startswith(b"PK\x03\x04"):
        yield partial(_from_workbook, file.whole(), schema)
    elif schema.kind in ("readings", "truth", "times") and is_trace(file.content):
        content = file.whole().content
        kind = "readings" if schema.kind == "readings" else "truth"
        yield lambda: _frame_table(origin, 0, trace_table(content, file.name, kind))  # type: ignore[arg-type]
    elif file.content.startswith(b"PAR1"):
        parquet = containers.Parquet(file)
        for start, rows in _spans(parquet.rows, parquet.columns, schema):
            yield partial(_parquet_table, origin, parquet, start, rows)
    else:
        yield from _text_parts(file, origin)


def _spans(rows: int, header: Sequence[str], schema: Schema) -> Iterable[tuple[int, int]]:
    if _is_wide(header, schema) or rows <= PART_ROWS:
        return [(0, rows)]
    return ((start, PART_ROWS) for start in range(0, rows, PART_ROWS))


def _is_wide(header: Sequence[str], schema: Schema) -> bool:
    """Such a table is not cut, since all its rows together tell which columns are anchors."""
    return schema.for_header(header) is not schema


def _frame_parts(frame: pl.DataFrame, origin: _Origin) -> Iterator[Part]:
    for start, rows in _spans(len(frame), frame.columns, origin.schema):
        yield partial(_frame_table, origin, start, frame.slice(start, rows))


def _frame_table(origin: _Origin, start: int, frame: pl.DataFrame) -> Table:
    return _table(frame, frame.columns, origin, start + 1)


def _parquet_table(origin: _Origin, parquet: containers.Parquet, start: int, rows: int) -> Table:
    return _frame_table(origin, start, parquet.slice(start, rows))


def _text_parts(file: File, origin: _Origin) -> Iterator[Part]:
    if b"\0" in file.content or b"\n" not in file.content or containers.is_json_array(file.content):
        file = file.whole()  # UTF-16, old Macintosh lines and JSON arrays cannot be cut at "\n".
    if file.rest:
        file = file._replace(content=file.rest.to_end_of_row(file.content, quoting=False))
    head = as_utf8(file.content)
    if containers.is_json(head):
        wide = bool(file.rest) and _is_wide(_json_table(origin, 0, head).columns, origin.schema)
        for lines, text in _texts(file.whole() if wide else file, quoting=False):
            yield partial(_json_part, origin, lines, text)
        return
    header, origin, fields = _layout(head, origin)
    file = file.whole() if _is_wide(header.cells, origin.schema) else file
    for lines, text in _texts(file, quoting=True):
        yield partial(_delimited_table, origin, header, fields, lines, text)


def _texts(file: File, *, quoting: bool) -> Iterator[tuple[int, bytes]]:
    """Yield whole rows of text, and how many lines came before them."""
    if not file.rest:
        yield 0, file.content
        return
    lines, text = 0, file.content + file.rest.lines(streams.PART_BYTES)
    while text:
        text = file.rest.to_end_of_row(text, quoting=quoting)
        yield lines, text
        lines += int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
        text = file.rest.lines(streams.PART_BYTES)


def _json_table(origin: _Origin, lines: int, text: bytes) -> pl.DataFrame:
    return containers.json_frame(origin.name, as_utf8(text), lines)


def _json_part(origin: _Origin, lines: int, text: bytes) -> Table:
    return _frame_table(origin, lines, _json_table(origin, lines, text))


def _layout(text: bytes, origin: _Origin) -> tuple[Header, _Origin, dict[int, str]]:
    """From the start of delimited text, find its header and which field each column holds."""
    schema, name = origin.schema, origin.name
    header = find_header(text, name, schema)
    origin = origin._replace(line_word="line", comma_is_decimal=header.separator == ";")
    named = schema.naming({}).candidates(header.cells).keys() & set(schema.required)
    if not named and holds_values(header.cells, schema):
        numbers = [str(i + 1) for i in range(len(header.cells))]
        header = Header(header.line - 1, header.separator, numbers)
        schema = numbered(read_cells(text, name, header), schema, name)
        return header, origin._replace(schema=schema), {}
    columns = schema.for_header(header.cells).match(header.cells, f"{name}, line {header.line}")
    return header, origin, {at.position: column for column, at in columns.items()}


def _delimited_table(
    origin: _Origin, header: Header, fields: dict[int, str], lines: int, text: bytes
) -> Table:
    text, first_line = as_utf8(text), (lines or header.line) + 1
    cells = read_cells(text, origin.name, header, fields, lines_before=lines)
    table = _table(cells, header.cells, origin, first_line)
    is_log = origin.schema.kind == "readings" and "rssi" in table and len(table) > 1
    return _without_torn_row(table) if is_log and is_cut_short(text, header) else table


def _without_torn_row(table: Table) -> Table:
    """A short last row is kept if it says when, who and where."""
    last = table.frame.row(-1, named=True)
    if all(last[column] is not None for column in ("time", "device", "anchor") if column in last):
        return table
    log.warning(f"Set aside {table.where(-1)}, which is cut short.")
    return replace(table, frame=table.frame.head(-1), rest=table.rest.head(-1))


def _from_workbook(file: File, schema: Schema) -> Table:
    tables, failures = [], []
    for text in filter(bytes.strip, containers.sheets_as_csv(file)):
        try:
            header, origin, fields = _layout(text, _Origin(schema, file.name, file.stem))
            tables.append(_delimited_table(origin, header, fields, 0, text))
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


def _as_polars(source: object, schema: Schema) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if not hasattr(source, "__arrow_c_stream__"):
        raise InputError(
            f"The {schema.kind} must be a path or a polars, pandas or Arrow table, "
            f"not {type(source).__name__}."
        )
    return pl.DataFrame(_with_index(source) if hasattr(source, "reset_index") else source)


def _with_index(frame: Any) -> Any:
    """A pandas index is data too, if it has a name or holds times."""
    if frame.index.name is None and frame.index.dtype.kind in "mM":
        frame = frame.rename_axis("time")
    levels = [name for name in frame.index.names if name not in (None, *frame.columns)]
    return frame.reset_index(levels) if levels else frame


def _table(cells: pl.DataFrame, header: Sequence[str], origin: _Origin, first_line: int) -> Table:
    schema, name = origin.schema.for_header(header), origin.name
    columns = schema.match(header, name)
    cells = cells.rename(dict(zip(cells.columns, map(str, range(len(header))), strict=True)))
    cells = cells.with_row_index(LINE, offset=first_line)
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
        stem=origin.stem,
        frame=cells.select(LINE, **{column: key for key, column in own.items()}),
        units={column: at.unit for column, at in columns.items()},
        rest=cells.select(*others.values()).rename({key: cell for cell, key in others.items()}),
        guessed=frozenset(
            c
            for c, at in columns.items()
            if plain_name(header[at.position]) != c and c not in schema.named
        ),
        line_word=origin.line_word,
        comma_is_decimal=origin.comma_is_decimal,
    )
